"""Decide what a stored file may have us import, call or read. Its author may be a stranger.

Each such thing is described by a sentence, called a use, which includes the path of the file
behind it. The user consents to a use by training with it, or with `--trust`. No file can consent.
`formats.config_from` is the only way from a run's files to a config, and asks here before it
imports anything. Workers and Ray get configs, never files, so the rule covers them too.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

import platformdirs

from marl_epc.config import Config, learner_package
from marl_epc.envs.adapters.naming import source_of
from marl_epc.envs.registry import REGISTRY
from marl_epc.errors import UsageError
from marl_epc.utils.importing import location_of
from marl_epc.utils.literals import to_stored
from marl_epc.utils.options import Options, options_of
from marl_epc.utils.textfiles import user_path

OUR_LEARNERS = ("mappo_epc", "maddpg_epc", "qmix_epc")
PRETRAINED = "pretrained:"
_ARGUMENTS = ("env_args", "team_size_arg", "growing_args")

_consent: ContextVar[tuple[bool, str | None]] = ContextVar("consent", default=(False, None))
"""What the user has allowed for the current command: whether they gave `--trust`, and the
environment that they named themselves, if any."""
_known: set[str] = set()
"""Descriptions of the code and files that stored runs may use in this process, whether or not the
user's consent to them is recorded on disk."""


@contextlib.contextmanager
def consenting(trust: bool, env: str | None = None) -> Iterator[None]:
    """Set what stored run files may import or read within this `with` block. With `trust`, any code
    or file that they name is allowed, and that consent is saved for later commands.

    `env` is an environment that the user has named, which files may therefore name too.
    """
    if not isinstance(trust, bool):
        raise UsageError(f"trust must be True or False, not {trust!r}.")
    trusted, named = _consent.get()
    token = _consent.set((trust or trusted, env or named))
    try:
        yield
    finally:
        _consent.reset(token)


def refuse_trust_in(options: Options) -> None:
    """Raise a `UsageError` if a settings file's `options` include "trust", since only the user may
    allow a file to import code. The key is tolerated if the user has given `--trust` too."""
    if any(key.lower() == "trust" for key in options) and not _consent.get()[0]:
        raise UsageError("trust cannot be set in a file. Remove it, and give --trust instead.")


def _use(kind: str, name: str, location: str | None) -> str:
    """Describe something that a stored file would have us import or read, such as `the network
    "nets:Big" at "/home/me/nets.py"`. The user's consent is recorded for this exact text."""
    # JSON escapes whatever could mislead in a terminal.
    return f"the {kind} {json.dumps(name)}" + (f" at {json.dumps(location)}" if location else "")


def _learner_uses(algorithm: str) -> list[str]:
    """Describe the import of a learner's package, for the user to consent to. The list is empty for
    our own learners, which need no consent."""
    package = learner_package(algorithm)
    return [] if package in OUR_LEARNERS else [_use("learner", package, location_of(package))]


def _option_uses(cls: type, options: Options, named_env: str | None = None) -> list[str]:
    """Describe each network, environment and map file that a run's options would have us import or
    read, for the user to consent to. `named_env` is left out, since the user named it."""
    uses = [
        _use("network", options[name], location_of(options[name].partition(":")[0]))
        for name, declared in options_of(cls).items()
        if declared.rule.is_import and options.get(name)
    ]
    env = options.get("env", "")
    if entry := REGISTRY.get(env.strip().lower()):
        if file := getattr(entry.parse(options.get("env_args", {})), "file", None):
            uses.append(_use("file", file, os.path.realpath(user_path(file))))
    elif ":" in env and env != named_env:
        arguments = {name: to_stored(options[name]) for name in _ARGUMENTS if options.get(name)}
        given = f" with {json.dumps(arguments, sort_keys=True, default=str)}" if arguments else ""
        uses.append(_use("environment", env, source_of(env)) + given)
    return uses


def _warm_start_uses(start: str | None) -> list[str]:
    """Describe the reading of the team that `--warm_start` names, for the user to consent to. The
    list is empty if there is no such team, or if it comes with the package."""
    if start is None or start.lower().startswith(PRETRAINED):
        return []
    return [_use("team", start, os.path.realpath(user_path(start)))]


def _record(use: str) -> Path:
    """Return the path of the file whose presence says that the user has consented to `use`, a
    description of some code or file."""
    name = hashlib.sha256(use.encode()).hexdigest()
    return platformdirs.user_data_path("marl-epc", appauthor=False) / "trusted" / name


def _remember(uses: list[str], lasting: bool = True) -> None:
    """Note the user's consent to the code and files that `uses` describe. If `lasting`, also record
    it on disk for later commands."""
    _known.update(uses)
    for use in uses if lasting else ():
        with contextlib.suppress(OSError):
            _record(use).parent.mkdir(parents=True, exist_ok=True)
            _record(use).write_text(use + "\n")


def _require(uses: list[str], source: Path) -> None:
    """Raise a `UsageError` unless the user has consented, earlier or now with `--trust`, to all the
    code and files that `uses` describe. `source` is the stored file that asks for them."""
    new = [use for use in uses if use not in _known and not os.path.isfile(_record(use))]
    if new and not _consent.get()[0]:
        raise UsageError(
            f"{source} would import or use {' and '.join(use[:800] for use in new)}, which you "
            "have not trained with. That can run any code. If you trust it, give --trust once "
            "(trust=True in Python)."
        )
    _remember(new)


def remember(config: Config, lasting: bool = True) -> None:
    """Record the user's consent to all the code and files that a config names, since they are
    training with it. Consent that is not `lasting` ends with this process."""
    uses = _learner_uses(config.algorithm) + _option_uses(type(config), config.as_options())
    _remember(uses + _warm_start_uses(config.warm_start), lasting)


def check_learner(algorithm: str, source: Path) -> None:
    """Raise a `UsageError` unless the file `source` may have this learner's package imported."""
    _require(_learner_uses(algorithm), source)


def check_options(cls: type, options: Options, source: Path) -> None:
    """Raise a `UsageError` if the `options` read from the file `source` name a network, environment
    or map file that the user has not consented to import or read. `cls` is their config class."""
    _require(_option_uses(cls, options, named_env=_consent.get()[1]), source)


def check_warm_start(start: str | None, source: Path) -> None:
    """Raise a `UsageError` if the stored config file `source` names a team to start from, at the
    path `start`, that the user has not consented to read. A team within that config's own folder
    needs no consent."""
    if start and not user_path(start).resolve().is_relative_to(source.resolve().parent):
        _require(_warm_start_uses(start), source)

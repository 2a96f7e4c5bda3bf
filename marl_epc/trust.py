"""What a stored file may have imported, called or read. Its author may be a stranger.

`formats.config_from` is the only way from a file to a config, and asks here before it imports
anything. Workers and Ray get configs, never files, so the rule covers them too.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import platformdirs

from marl_epc.config import Config, learner_package
from marl_epc.envs.registry import REGISTRY
from marl_epc.errors import UsageError
from marl_epc.utils.options import options_of

_OUR_LEARNERS = ("mappo_epc", "maddpg_epc", "qmix_epc")
_ARGUMENTS = ("env_args", "team_size_arg", "growing_args")

_consent: ContextVar[tuple[bool, str | None]] = ContextVar("consent", default=(False, None))
_known: set[Path] = set()
"""The records that this process has made, also those that could not be written."""


@contextlib.contextmanager
def consenting(trust: bool, env: str | None = None) -> Iterator[None]:
    """Meanwhile, trust whatever files name, and for good; or only the `env` that the user named."""
    if not isinstance(trust, bool):
        raise UsageError(f"trust must be True or False, not {trust!r}.")
    trusted, named = _consent.get()
    token = _consent.set((trust or trusted, env or named))
    try:
        yield
    finally:
        _consent.reset(token)


def _learner_uses(algorithm: str) -> list[str]:
    package = learner_package(algorithm)
    return [] if package in _OUR_LEARNERS else [f"the learner {json.dumps(package)}"]


def _option_uses(cls: type, options: Mapping[str, Any], named: str | None = None) -> list[str]:
    """In words. JSON escapes whatever could mislead in a terminal."""
    imports = (name for name, each in options_of(cls).items() if each.rule.is_import)
    uses = [f"the network {json.dumps(options[name])}" for name in imports if options.get(name)]
    env = options.get("env", "")
    if entry := REGISTRY.get(env.strip().lower()):
        if file := getattr(entry.parse(options.get("env_args", {})), "file", None):
            uses.append(f"the file {json.dumps(file)}")
    elif ":" in env and env != named:
        arguments = {name: options[name] for name in _ARGUMENTS if options.get(name)}
        given = f" with {json.dumps(arguments, sort_keys=True, default=str)}" if arguments else ""
        uses.append(f"the environment {json.dumps(env)}{given}")
    return uses


def _record(use: str) -> Path:
    name = hashlib.sha256(use.encode()).hexdigest()
    return platformdirs.user_data_path("marl-epc", appauthor=False) / "trusted" / name


def _remember(uses: list[str]) -> None:
    for use in uses:
        _known.add(record := _record(use))
        with contextlib.suppress(OSError):
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(use + "\n")


def _require(uses: list[str], source: Path) -> None:
    def is_known(record: Path) -> bool:
        with contextlib.suppress(OSError):
            return record in _known or record.is_file()
        return False

    new = [use for use in uses if not is_known(_record(use))]
    if new and not _consent.get()[0]:
        raise UsageError(
            f"{source} would import or use {' and '.join(use[:500] for use in new)}, which you "
            "have not trained with. That can run any code. If you trust it, give --trust once "
            "(trust=True in Python)."
        )
    _remember(new)


def remember(config: Config) -> None:
    """The user trains with this."""
    _remember(_learner_uses(config.algorithm) + _option_uses(type(config), config.as_options()))


def check_learner(algorithm: str, source: Path) -> None:
    _require(_learner_uses(algorithm), source)


def check_options(cls: type, options: Mapping[str, Any], source: Path) -> None:
    """They must be parsed already, so that each has its declared name."""
    _require(_option_uses(cls, options, named=_consent.get()[1]), source)

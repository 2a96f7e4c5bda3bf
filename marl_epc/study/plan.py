"""Read a study's TOML file, and list the runs that it asks for: one for each seed of each
condition, which is a named set of options."""

import dataclasses
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from marl_epc.config import Config, config_class
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.config.layers import Earlier
from marl_epc.epc.preflight import check_memory, prepared
from marl_epc.errors import UsageError, nearest
from marl_epc.formats import CONFIG
from marl_epc.migrations import since
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.sweep import expand
from marl_epc.trust import refuse_trust_in, remember
from marl_epc.utils import console
from marl_epc.utils.options import Options, OptionValue, errors_in, options_of, parse_pairs
from marl_epc.utils.textfiles import read_table, user_path

_KEYS = ("seeds", "folder", "defaults", "conditions", "analysis")
_OUTPUTS = ("results.csv", "results.md", "runs.csv", "marl-eval.json")
"""The files that a study writes in its folder, whose names a condition therefore cannot have."""


@dataclass(frozen=True)
class Entry:
    """One run of a study: one of its conditions (named sets of options), trained with one seed."""

    condition: str
    config: Config
    folder: RunFolder
    given_env_args: Options = field(default_factory=dict)
    """The environment's arguments as the study file gives them, for the tables. In `config` the
    name of a map file has been replaced by that file's whole contents."""


def _lowered(table: OptionValue, what: str) -> Options:
    """Return a TOML table with its keys in lower case and with underscores for dashes. Raise a
    `UsageError`, in which `what` names the table, if it is no table or two keys become the same."""
    if not isinstance(table, dict):
        raise UsageError(f"{what} must be a table, such as [{what}].")
    lowered = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise UsageError(f"{what} has two names that differ only in case. Rename one.")
    return lowered


def _check_name(name: str, most: int = 100) -> None:
    """Raise a `UsageError` unless the name of a study's condition can also be the name of its
    folder, and has at most `most` bytes."""
    refused_by_windows = r"\||^(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)"
    if console.WINDOWS and re.search(refused_by_windows, name, re.I):
        raise UsageError(
            f"the condition name {name!r} cannot be a folder's name on Windows. Leave out | and "
            "the names of devices, such as CON."
        )
    has_bad_character = any(c in '/\\:*?"<>' or unicodedata.category(c) == "Cc" for c in name)
    has_bad_length = not 0 < len(name.encode()) <= most
    if has_bad_character or has_bad_length or name != name.strip(" .") or name.lower() in _OUTPUTS:
        raise UsageError(
            f"the condition name {name!r} cannot be a folder's name. Use up to {most} bytes, "
            'none of / \\ : * ? " < >, and no dot or space at either end.'
        )


def _seeds(seeds: OptionValue) -> list[int]:
    """Parse a study file's list of seeds, or raise a `UsageError` if it is empty, or holds a bad
    seed or the same one twice."""
    if not isinstance(seeds, list) or not seeds:
        raise UsageError("seeds must be a list, such as seeds = [0, 1, 2].")
    parsed = [options_of(Config)["seed"].parse(seed, "a seed") for seed in seeds]
    if len(set(parsed)) < len(parsed):
        raise UsageError("seeds holds a seed twice. Keep one.")
    return parsed


def _earlier_defaults(folder: Path) -> Options:
    """If `folder` holds runs from an earlier release, return their values of the options that have
    been added or given new defaults since. Further seeds must use those values to be comparable
    with them."""
    for path in sorted(folder.glob(f"seed-*/{CONFIG}")):
        stored = RunFolder(path.parent).read_config().as_options()
        if steps := since(read_table(path)["format_version"]):
            names = {name for step in steps for name in (*step.lacking, *step.retuned)}
            return {name: value for name, value in stored.items() if name in names}
    return {}


def _condition(folder: Path, layers: list[Options], execution: Options) -> tuple[Config, list[int]]:
    """Build and check the config of one condition of a study, and return it with the condition's
    seeds.

    `layers` holds the study's defaults and then the condition's own options. `folder` is where the
    condition's runs go, and `execution` holds the command's flags, such as `workers`.
    """
    merged = {key: value for layer in layers for key, value in layer.items()}
    if banned := [key for key in ("seed", *EXECUTION_OPTIONS) if key in merged]:
        raise UsageError(
            f"{banned[0]} cannot be set here. Use seeds, folder, or the command's flags."
        )
    refuse_trust_in(merged)
    if "sweep" in merged:
        raise UsageError("a sweep belongs to one condition, as [conditions.NAME.sweep].")
    options = [
        {k: v for k, v in layer.items() if k not in ("algorithm", "seeds", "trust")}
        for layer in layers
    ]
    cls = config_class(merged.get("algorithm", "mappo"))
    config = prepared(cls, *options, execution)
    remember(config, lasting=False)  # so that the condition's earlier runs can be read
    if earlier := _earlier_defaults(folder):
        config = prepared(cls, Earlier(earlier | {"env": config.env}), *options, execution)
    check_memory(config)
    return config, _seeds(merged.get("seeds"))


def _conditions(tables: Options) -> dict[str, tuple[str, Options]]:
    """Expand the `[conditions.NAME]` sections of a study's TOML file into conditions, which are
    named sets of options. A section with a sweep gives one for each combination of the swept
    values.

    The result maps each condition's name to its section's NAME and its options.
    """
    conditions: dict[str, tuple[str, Options]] = {}
    for name, table in tables.items():
        _check_name(name)
        with errors_in(f"condition {name!r}"):
            options = _lowered(table, "a condition")
            found = {name: options}
            if "sweep" in options:
                sweep = _lowered(options.pop("sweep"), "sweep")
                found = {key: options | each for key, each in expand(name, options, sweep).items()}
        for key, own in found.items():
            _check_name(key, most=200)
            if key.lower() in map(str.lower, conditions):
                raise UsageError(f"two conditions would share the folder {key!r}. Rename one.")
            conditions[key] = name, own
    return conditions


def read_study(
    path: Path, folder: str | None, execution: Options, only: Container[str] | None = None
) -> tuple[Path, list[Entry]]:
    """Read and check the study file at `path`, and return the study's folder and the list of its
    runs.

    `folder` overrides the folder that the file names. `execution` holds options that cannot change
    results, such as `workers`. If `only` is given, just the conditions with those names are
    included.
    """
    table, entries = read_table(path), []
    seen: dict[str, str] = {}
    with errors_in(path):
        table = _lowered(table, "the file")
        if unknown := [key for key in table if key not in _KEYS]:
            raise UsageError(f"{unknown[0]} is not known. {nearest(unknown[0], _KEYS)}")
        if not _lowered(table.get("conditions", {}), "conditions"):
            raise UsageError("it has no conditions. Add a table such as [conditions.baseline].")
        if not isinstance(home := folder or table.get("folder", f"runs/{path.stem}"), str):
            raise UsageError("folder must be text in quotes.")
        defaults = {"seeds": table.get("seeds")} | _lowered(table.get("defaults", {}), "defaults")
        for name, (source, own) in _conditions(table["conditions"]).items():
            if only is not None and name not in only:
                continue
            with errors_in(f"condition {name!r}"):
                config, seeds = _condition(user_path(Path(home, name)), [defaults, own], execution)
                if seen.setdefault(repr((source, config)), name) != name:
                    raise UsageError("its sweep gives the same settings twice. Keep one value.")
            tables = (each.get("env_args", {}) for each in (defaults, own))
            given = {k: v for each in tables for k, v in parse_pairs(each, "env_args").items()}
            for seed in seeds:
                run = RunFolder(Path(home, name, f"seed-{seed}"))
                entries.append(Entry(name, dataclasses.replace(config, seed=seed), run, given))
    return user_path(home), entries

"""Read a study file into the runs that it asks for."""

import dataclasses
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
from marl_epc.utils.options import Options, options_of, parse_pairs
from marl_epc.utils.textfiles import read_table, user_path

_KEYS = ("seeds", "folder", "defaults", "conditions", "analysis")
_OUTPUTS = ("results.csv", "results.md", "runs.csv", "marl-eval.json")


@dataclass(frozen=True)
class Entry:
    """One seed of one condition."""

    condition: str
    config: Config
    folder: RunFolder
    given_env_args: Options = field(default_factory=dict)
    """The arguments as the study file has them. In `config` a map's file is its whole drawing."""


def _lowered(table: Any, what: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"{what} must be a table, such as [{what}].")
    lowered = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise UsageError(f"{what} has two names that differ only in case. Rename one.")
    return lowered


def _check_name(name: str, most: int = 100) -> None:
    """A name is also a folder."""
    if console.WINDOWS and re.search(
        r"\||^(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)", name, re.I
    ):
        raise UsageError(
            f"the condition name {name!r} cannot be a folder's name on Windows. Leave out | and "
            "the names of devices, such as CON."
        )
    odd = any(c in '/\\:*?"<>' or unicodedata.category(c) == "Cc" for c in name)
    if (
        odd
        or name != name.strip(" .")
        or not 0 < len(name.encode()) <= most
        or name.lower() in _OUTPUTS
    ):
        raise UsageError(
            f"the condition name {name!r} cannot be a folder's name. Use up to {most} bytes, "
            'none of / \\ : * ? " < >, and no dot or space at either end.'
        )


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, list) or not seeds:
        raise UsageError("seeds must be a list, such as seeds = [0, 1, 2].")
    parsed = [options_of(Config)["seed"].parse(seed, "a seed") for seed in seeds]
    if len(set(parsed)) < len(parsed):
        raise UsageError("seeds holds a seed twice. Keep one.")
    return parsed


def _as_begun(folder: Path) -> dict[str, Any]:
    """The defaults of the release that began a condition, which all its seeds must share."""
    for path in sorted(folder.glob(f"seed-*/{CONFIG}")):
        stored = RunFolder(path.parent).read_config().as_options()
        if steps := since(read_table(path)["format_version"]):
            names = {name for step in steps for name in (*step.lacking, *step.retuned)}
            return {name: value for name, value in stored.items() if name in names}
    return {}


def _condition(
    folder: Path, layers: list[dict[str, Any]], execution: dict[str, Any]
) -> tuple[Config, list[int]]:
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
    if earlier := _as_begun(folder):
        config = prepared(cls, Earlier(earlier | {"env": config.env}), *options, execution)
    check_memory(config)
    return config, _seeds(merged.get("seeds"))


def _conditions(tables: dict[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """With the sweeps expanded: each condition's table in the file, and its options."""
    conditions: dict[str, tuple[str, dict[str, Any]]] = {}
    for name, table in tables.items():
        _check_name(name)
        try:
            options = _lowered(table, "a condition")
            found = {name: options}
            if "sweep" in options:
                sweep = _lowered(options.pop("sweep"), "sweep")
                found = {key: options | each for key, each in expand(name, options, sweep).items()}
        except UsageError as error:
            raise UsageError(f"condition {name!r}: {error}") from None
        for key, own in found.items():
            _check_name(key, most=200)
            if key.lower() in map(str.lower, conditions):
                raise UsageError(f"two conditions would share the folder {key!r}. Rename one.")
            conditions[key] = name, own
    return conditions


def read_study(
    path: Path, folder: str | None, execution: dict[str, Any], only: Container[str] | None = None
) -> tuple[Path, list[Entry]]:
    """The study's folder and its runs, all checked; or those of `only` these conditions."""
    table, entries = read_table(path), []
    seen: dict[str, str] = {}
    try:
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
            try:
                config, seeds = _condition(user_path(Path(home, name)), [defaults, own], execution)
                if seen.setdefault(repr((source, config)), name) != name:
                    raise UsageError("its sweep gives the same settings twice. Keep one value.")
            except UsageError as error:
                raise UsageError(f"condition {name!r}: {error}") from None
            tables = (each.get("env_args", {}) for each in (defaults, own))
            given = {k: v for each in tables for k, v in parse_pairs(each, "env_args").items()}
            entries += [
                Entry(
                    name,
                    dataclasses.replace(config, seed=seed),
                    RunFolder(Path(home, name, f"seed-{seed}")),
                    given,
                )
                for seed in seeds
            ]
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return user_path(home), entries

"""Reads the defaults.toml of a learner, and the one beside this file, which holds for them all.

A section's name lists the facts that must all hold for it to apply, as in "batched, shared
weights". Sections apply in the order of their last fact in `FACTS`, the more special ones later.
`like` copies another section of the same file.
"""

import functools
import inspect
import tomllib
from collections.abc import Container
from pathlib import Path
from typing import Any

from marl_epc.envs import spec_of
from marl_epc.envs.options import EnvOptions
from marl_epc.utils.options import TUNED, options_of, parse_options

GENERAL = "general"
FACTS = (
    GENERAL,
    "own environment",
    "no crossing",
    "shared weights",
    "batched",
    "task",
    "crowded",
    "continuous",
    "preset",
)


def _file_of(cls: type) -> Path | None:
    if "algorithm" not in vars(cls) or cls.__module__ == "__main__":
        return None
    file = Path(inspect.getfile(cls)).with_name("defaults.toml")
    return file if file.is_file() else None


def _rank(section: str) -> tuple[int, int]:
    facts = section.split(", ")
    places = [place for place, kind in enumerate(FACTS) for f in facts if f.startswith(kind)]
    return max(places), len(facts)


@functools.cache
def sections_of(cls: type) -> list[tuple[str, dict[str, Any]]]:
    """All sections in order, with checked values."""
    sections = []
    for file in filter(None, map(_file_of, reversed(cls.__mro__))):
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        for name, table in tables.items():
            values = tables.get(table.pop("like", None), {}) | table
            sections.append((name, parse_options(cls, values, f"{file}, [{name}]: ")))
    return sorted(sections, key=lambda section: _rank(section[0]))


def sections_for(cls: type, facts: Container[str]) -> list[tuple[str, dict[str, Any]]]:
    return [each for each in sections_of(cls) if all(f in facts for f in each[0].split(", "))]


def general_defaults(cls: type) -> dict[str, Any]:
    values = {name: each.default for name, each in options_of(cls).items()}
    for _, section in sections_for(cls, [GENERAL]):
        values |= section
    return values | redeclared_defaults(cls)


def redeclared_defaults(cls: type) -> dict[str, Any]:
    """Those of a user's subclass, which outrank the files of the classes that it derives from."""
    names: set[str] = set()
    for each in cls.__mro__:
        if _file_of(each):
            break
        names |= inspect.get_annotations(each).keys() & vars(each).get("__dataclass_fields__", {})
    defaults = {name: each.default for name, each in options_of(cls).items() if name in names}
    return {name: value for name, value in defaults.items() if value is not TUNED}


def environment_facts(config: EnvOptions, sizes: list[int], from_scratch: bool) -> set[str]:
    """Another package's environment is played for a moment, once. A built-in one is not made."""
    if (entry := config.built_in) is None:
        spec = spec_of(config, config.num_agents)
        holds = {"own environment": True, "batched": spec.is_vector, "continuous": bool(spec.box)}
    else:
        holds = {
            "crowded": from_scratch and entry.is_crowded(config.env_args, sizes),
            "continuous": getattr(entry.parse(config.env_args), "actions", "") == "continuous",
        }
    return {fact for fact, is_so in holds.items() if is_so}

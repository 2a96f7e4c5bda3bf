"""Read the default values of options from a learner's defaults.toml, and from the defaults.toml
beside this module, which holds for all learners.

A section's name lists the facts about a run that must all be true for it to apply, as in "batched,
shared weights". Where several sections apply, the later one wins. They are ordered by whichever of
their facts comes last in `FACTS`, and then by their number of facts. The key `like` copies the
values of another section of the same file.
"""

import functools
import inspect
import tomllib
from collections.abc import Container
from pathlib import Path

from marl_epc.envs import spec_of
from marl_epc.envs.options import EnvOptions
from marl_epc.utils.options import TUNED, Options, options_of, parse_options

GENERAL = "general"
FACTS = (
    GENERAL,
    "own environment",
    "no crossing",
    "shared weights",
    "grow_to",
    "batched",
    "task",
    "crowded",
    "continuous",
    "preset",
)
"""The kinds of fact about a run that can name a section of a defaults.toml, such as "shared
weights". Sections for facts later in this list override those for earlier ones."""


def _file_of(cls: type) -> Path | None:
    """Return the defaults.toml beside the module of a config class. Return None if there is none,
    or if the class only inherits its `algorithm` rather than setting it."""
    if "algorithm" not in vars(cls) or cls.__module__ == "__main__":
        return None
    file = Path(inspect.getfile(cls)).with_name("defaults.toml")
    return file if file.is_file() else None


def _rank(section: str) -> tuple[int, int]:
    """Return the sort key of a section of defaults.toml, given its name, such as "batched, shared
    weights". Sections with higher keys are more specific, and override the others."""
    facts = section.split(", ")
    places = [place for place, kind in enumerate(FACTS) for f in facts if f.startswith(kind)]
    return max(places), len(facts)


@functools.cache
def sections_of(cls: type) -> list[tuple[str, Options]]:
    """Read every section of the defaults.toml files of a config class and its base classes. Return
    (name, parsed values) pairs, ordered so that later sections override earlier ones."""
    sections = []
    for file in filter(None, map(_file_of, reversed(cls.__mro__))):
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        for name, table in tables.items():
            values = tables.get(table.pop("like", None), {}) | table
            sections.append((name, parse_options(cls, values, f"{file}, [{name}]: ")))
    return sorted(sections, key=lambda section: _rank(section[0]))


def sections_for(cls: type, facts: Container[str]) -> list[tuple[str, Options]]:
    """Return the (name, values) pairs of those sections of a config class's defaults.toml files
    that apply to a run. A section applies if each comma-separated part of its name is among
    `facts`, the labels that describe the run, such as "shared weights"."""
    return [each for each in sections_of(cls) if all(f in facts for f in each[0].split(", "))]


def general_defaults(cls: type) -> Options:
    """Return the default of every option of a config class, before any tuning for a particular task
    or preset is applied."""
    values = {name: each.default for name, each in options_of(cls).items()}
    for _, section in sections_for(cls, [GENERAL]):
        values |= section
    return values | redeclared_defaults(cls)


def redeclared_defaults(cls: type) -> Options:
    """Return the defaults that a user's subclass of a learner's `Config` declares in its own body.
    These override the values in the learner's defaults.toml."""
    names: set[str] = set()
    for each in cls.__mro__:
        if _file_of(each):
            break
        names |= inspect.get_annotations(each).keys() & vars(each).get("__dataclass_fields__", {})
    defaults = {name: each.default for name, each in options_of(cls).items() if name in names}
    return {name: value for name, value in defaults.items() if value is not TUNED}


def environment_facts(config: EnvOptions, sizes: list[int], from_scratch: bool) -> set[str]:
    """Return the labels that describe a run's environment, such as "batched" (vectorised) or
    "continuous" (Box actions). They select the sections of defaults.toml that apply to the run.

    `sizes` holds each stage's team size, and `from_scratch` is false if the run starts from a
    trained team. A user's own environment is played briefly, and a built-in one is not constructed.
    """
    if (entry := config.built_in) is None:
        spec = spec_of(config, config.num_agents)
        holds = {"own environment": True, "batched": spec.is_vector, "continuous": bool(spec.box)}
    else:
        holds = {
            "crowded": from_scratch and entry.is_crowded(config.env_args, sizes),
            "continuous": getattr(entry.parse(config.env_args), "actions", "") == "continuous",
        }
    return {fact for fact, is_so in holds.items() if is_so}

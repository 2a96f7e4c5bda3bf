"""The one place where an option gets its value. Sources are named layers, and later ones win:

the sections of defaults.toml that apply, a preset, the command's own, a file, flags
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from marl_epc.config.curriculum import matings
from marl_epc.config.defaults import (
    GENERAL,
    environment_facts,
    general_defaults,
    redeclared_defaults,
    sections_for,
    sections_of,
)
from marl_epc.envs.adapters.naming import name_of
from marl_epc.errors import UsageError
from marl_epc.utils.options import idle_options, no_effect, parse_options

DEFAULT, FLAG = "default", "flag"
PRESETS = ("original", "paper")


class Layer(dict[str, Any]):
    """Options from one source. A plain mapping is taken as a layer of Python's keywords."""

    source = "keyword"
    is_chosen = True
    """Whether the user asked for its values, so that one without effect is an error."""

    @classmethod
    def named(cls, source: str, values: Mapping[str, Any]) -> Self:
        layer = cls(values)
        layer.source = source
        return layer


class Defaults(Layer):
    """Values that nobody asked for."""

    is_chosen = False


class Earlier(Defaults):
    """The options of an earlier run. Those that have no effect any more are dropped."""

    source = "config"


@dataclass
class Origin:
    """How a config came about."""

    layers: list[Layer] = field(default_factory=list)
    """The user's, from which it can be made again."""
    sources: dict[str, str] = field(default_factory=dict)
    """By option, unless it has its general default."""
    chosen: set[str] = field(default_factory=set)
    """The options that the user gave."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """What each would be if the user's layers did not give it."""
    notes: list[str] = field(default_factory=list)
    """On what the user gave and a later layer dropped."""


def resolve(cls: Any, layers: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], Origin]:
    """Every option of a `Config` class, from the user's layers and the defaults that they bring."""
    given = [parsed(cls, layer) for layer in layers]
    env = next((each["env"] for each in reversed(given) if "env" in each), cls.env)
    facts = {GENERAL, f"task {env}"}
    draft = cls(**_merged(cls, given, facts)[0])
    facts |= environment_facts(draft, draft.team_sizes, draft.warm_start is None)
    if getattr(draft, "critic", None) == "local":
        facts.discard("crowded")  # such a critic cannot tell the others' doing from its own
    if draft.survivors == 1:
        facts.add("no crossing")
    if _merged(cls, given, facts)[0]["share_parameters"]:
        facts.add("shared weights")

    values, origin = _merged(cls, given, facts)
    config = cls(**values)
    for name, lack in idle_options(config).items():
        is_off = name in origin.chosen and values[name] == 0  # to switch it off twice is no error
        if values[name] not in (origin.defaults[name], general_defaults(cls)[name]) and not is_off:
            if name in origin.chosen:
                raise no_effect(name, lack)
            values[name] = origin.defaults[name]
    for name, (value, reason) in config.implied_options(origin).items():
        values[name], origin.sources[name] = value, reason
    return values, origin


def parsed(cls: Any, layer: Mapping[str, Any]) -> Layer:
    """With checked values under their declared names."""
    given = {
        key: name_of(value) if key.lower() == "env" and not isinstance(value, str | None) else value
        for key, value in layer.items()
        if key.lower() != "preset"
    }
    values = parse_options(cls, given)
    if ":" not in values.get("env", ":"):
        values["env"] = values["env"].strip().lower()
    for key, value in layer.items():
        if key.lower() == "preset" and value is not None:
            values["preset"] = str(value).strip().lower()
            known = [name for name in PRESETS if f"preset {name}" in dict(sections_of(cls))]
            if values["preset"] not in known:
                raise UsageError(f"--preset cannot be {value!r}. Choose from: {', '.join(known)}.")
    kind = type(layer) if isinstance(layer, Layer) else Layer
    return kind.named(getattr(layer, "source", Layer.source), values)


def _in_order(cls: Any, given: list[Layer], facts: set[str]) -> list[Layer]:
    """The user's layers, with the defaults that they bring."""
    sections = [each for each in sections_for(cls, facts) if each[0] != GENERAL]
    beneath: list[Layer] = [Defaults.named(*each) for each in sections]
    if not any(each.get("team_size_arg") for each in given) and any(":" in f for f in facts):
        beneath.append(Defaults.named("no --team_size_arg to grow by", {"stages": 1}))
    beneath.append(Defaults.named(f"class {cls.__name__}", redeclared_defaults(cls)))
    above: list[Layer] = []
    for layer in given:
        if name := layer.get("preset"):
            own = [s for s in sections_for(cls, facts | {f"preset {name}"}) if "preset" in s[0]]
            # `original` also overrides the layers before the one that names it.
            (above if name == "original" else beneath).extend(Defaults.named(*s) for s in own)
        above.append(layer)
    return beneath + above


def _merged(cls: Any, given: list[Layer], facts: set[str]) -> tuple[dict[str, Any], Origin]:
    values, origin = general_defaults(cls), Origin(given, defaults=general_defaults(cls))
    for layer in _in_order(cls, given, facts):
        _lay_over(values, origin, layer)
        if type(layer) is Defaults:
            origin.defaults |= {name: values[name] for name in layer if name in values}
    if values["first_games"] and not any("first_games" in each for each in given):
        # A preset starts with as many games as its later stages play.
        draft = cls(**values | {"first_games": None})
        values["first_games"] = draft.pairs or matings(draft.survivors, draft.has_sides)
    return values, origin


def _lay_over(values: dict[str, Any], origin: Origin, layer: Layer) -> None:
    """Where two options say the same thing in two ways, the later way replaces the earlier."""
    new = {name: value for name, value in layer.items() if name != "preset"}
    dropped = []
    if new.get("total_steps") or new.get("episodes"):
        dropped += ["total_steps", "episodes"]
    if sizes := new.get("sizes"):
        implied = {"num_agents": sizes[0], "stages": len(sizes)}
        if any(new.get(name) not in (None, value) for name, value in implied.items()):
            raise UsageError("--sizes takes the place of --num_agents and --stages. Keep one way.")
        new |= implied
    elif new.keys() & {"num_agents", "stages"}:
        dropped.append("sizes")
    for name in dropped:
        values[name] = None
        origin.sources.pop(name, None)

    if new.get("env", values["env"]) != values["env"]:
        if values["env_args"] and "env_args" in origin.chosen:
            origin.notes.append(
                f"The env_args of the {origin.sources['env_args']} are for {values['env']}, so "
                f"they are not used in {new['env']}."
            )
        values |= {"env_args": origin.defaults["env_args"], "growing_args": {}}
    origin.sources |= dict.fromkeys(new, layer.source)
    origin.chosen = origin.chosen | layer.keys() if layer.is_chosen else origin.chosen - new.keys()
    for name in new.keys() & {"env_args", "growing_args"}:
        new[name] = values[name] | new[name]
    values |= new

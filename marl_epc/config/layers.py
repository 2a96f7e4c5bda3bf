"""Work out the value of every option of a run, from all its sources.

Each source is a layer, and later layers override earlier ones. In order, they are the sections of
defaults.toml that apply, a preset, the command's own defaults, the file of `--config`, and the
flags.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from marl_epc.config import defaults
from marl_epc.config.curriculum import matings
from marl_epc.config.growth import growing_sizes
from marl_epc.envs.adapters.naming import name_of
from marl_epc.errors import UsageError
from marl_epc.utils.options import Options, OptionValue, idle_options, no_effect, parse_options

DEFAULT, FLAG = "default", "flag"
PRESETS = ("original", "paper")
ConfigClass: TypeAlias = Any
"""A subclass of `Config`. That class imports this module, so it cannot be named here."""


class Layer(Options):
    """The values of options that come from one source, such as the flags or a settings file."""

    source = "keyword"
    """Words for where these values come from, which `--explain` prints beside each."""
    is_chosen = True
    """Whether the user asked for these values. If so, a value that can have no effect is an
    error."""

    @classmethod
    def named(cls, source: str, values: Mapping[str, OptionValue]) -> Self:
        """Make a layer of option values, with `source` as the words for where they come from."""
        layer = cls(values)
        layer.source = source
        return layer


class Defaults(Layer):
    """Option values that the user did not ask for, such as a section of defaults.toml."""

    is_chosen = False


class Earlier(Defaults):
    """The option values of an earlier run, reused for a new one. Any that have no effect in the new
    run are reset to their defaults, rather than refused."""

    source = "config"


@dataclass
class Origin:
    """A record of where each option of a config got its value, for `--explain` and for error
    messages."""

    layers: list[Layer] = field(default_factory=list)
    """The option values that the user gave, one mapping for each source, from which the config can
    be made again."""
    sources: dict[str, str] = field(default_factory=dict)
    """Words for the source of each option's value, such as "flag", by the option's name. Options
    that still have their general default are absent."""
    chosen: set[str] = field(default_factory=set)
    """The names of the options that the user gave."""
    defaults: Options = field(default_factory=dict)
    """The value that each option would have if the user had not given it."""
    notes: list[str] = field(default_factory=list)
    """Messages for the user about values that they gave but that are not used, such as a file's
    `env_args` after a flag has named another environment."""


def resolve(
    cls: ConfigClass, layers: Sequence[Mapping[str, OptionValue]]
) -> tuple[Options, Origin]:
    """Work out the value of every option of the config class `cls`, and record where each came
    from.

    `layers` holds what the user gave, with later mappings overriding earlier ones. The rest comes
    from defaults.toml. Which of its sections apply depends on the options themselves, such as the
    environment, so a draft config is made first. An option that the user changed but that can have
    no effect raises a `UsageError`.
    """
    given = [parsed(cls, layer) for layer in layers]
    env = next((each["env"] for each in reversed(given) if "env" in each), cls.env)
    facts = {defaults.GENERAL, f"task {env}"}
    draft = cls(**_merged(cls, given, facts)[0])
    if draft.grow_to and not draft.sizes:
        planned = {"grow_to": draft.grow_to, "sizes": growing_sizes(draft, draft.grow_to)}
        given.append(Earlier.named("--grow_to", planned))
        draft = cls(**_merged(cls, given, facts)[0])
    facts |= defaults.environment_facts(draft, draft.team_sizes, draft.warm_start is None)
    if getattr(draft, "critic", None) == "local":
        facts.discard("crowded")  # such a critic cannot tell the others' doing from its own
    if draft.survivors == 1:
        facts.add("no crossing")
    if draft.grow_to:
        facts.add("grow_to")
    if _merged(cls, given, facts)[0]["share_parameters"]:
        facts.add("shared weights")

    values, origin = _merged(cls, given, facts)
    config = cls(**values)
    # An option without effect is an error if the user changed it, and is otherwise reset.
    for name, lack in idle_options(config).items():
        is_off = name in origin.chosen and values[name] == 0  # to switch it off twice is no error
        is_default = values[name] in (origin.defaults[name], defaults.general_defaults(cls)[name])
        if not (is_default or is_off):
            if name in origin.chosen:
                raise no_effect(name, lack)
            values[name] = origin.defaults[name]
    for name, (value, reason) in config.implied_options(origin).items():
        values[name], origin.sources[name] = value, reason
    return values, origin


def parsed(cls: ConfigClass, layer: Mapping[str, OptionValue]) -> Layer:
    """Check one source's option values against the config class `cls`, and return them converted to
    their types, under their declared names. The key "preset" is allowed too."""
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
            sections = dict(defaults.sections_of(cls))
            known = [name for name in PRESETS if f"preset {name}" in sections]
            if values["preset"] not in known:
                raise UsageError(f"--preset cannot be {value!r}. Choose from: {', '.join(known)}.")
    kind = type(layer) if isinstance(layer, Layer) else Layer
    return kind.named(getattr(layer, "source", Layer.source), values)


def _in_order(cls: ConfigClass, given: list[Layer], facts: set[str]) -> list[Layer]:
    """List all sources of option values, from the lowest priority to the highest: the sections of
    defaults.toml that match the run's `facts` (labels such as "shared weights"), any presets, and
    the values `given` by the user in files and flags."""
    sections = [each for each in defaults.sections_for(cls, facts) if each[0] != defaults.GENERAL]
    beneath: list[Layer] = [Defaults.named(*each) for each in sections]
    if not any(each.get("team_size_arg") for each in given) and any(":" in f for f in facts):
        beneath.append(Defaults.named("no --team_size_arg to grow by", {"stages": 1}))
    beneath.append(Defaults.named(f"class {cls.__name__}", defaults.redeclared_defaults(cls)))
    above: list[Layer] = []
    for layer in given:
        if name := layer.get("preset"):
            sections = defaults.sections_for(cls, facts | {f"preset {name}"})
            preset = [Defaults.named(*each) for each in sections if "preset" in each[0]]
            # `original` also overrides the layers before the one that names it.
            (above if name == "original" else beneath).extend(preset)
        above.append(layer)
    return beneath + above


def _merged(cls: ConfigClass, given: list[Layer], facts: set[str]) -> tuple[Options, Origin]:
    """Merge the general defaults, the sections of defaults.toml that match the run's `facts`, and
    the option values `given` by the user. `facts` holds labels such as "shared weights". Return
    every option's value, and a record of where each came from."""
    values = defaults.general_defaults(cls)
    origin = Origin(given, defaults=defaults.general_defaults(cls))
    for layer in _in_order(cls, given, facts):
        _lay_over(values, origin, layer)
        if type(layer) is Defaults:
            origin.defaults |= {name: values[name] for name in layer if name in values}
    if values["first_games"] and not any("first_games" in each for each in given):
        # A preset starts with as many games as its later stages play.
        draft = cls(**values | {"first_games": None})
        values["first_games"] = draft.pairs or matings(draft.survivors, draft.has_sides)
    return values, origin


def _lay_over(values: Options, origin: Origin, layer: Layer) -> None:
    """Override `values` with the options from one more source, `layer`, such as the flags, in
    place, and note their source in `origin`.

    Some options say the same thing in two ways, such as `total_steps` and `episodes`, or `sizes`,
    `stages` and `grow_to`. A layer that uses one way clears the other. The dicts `env_args` and
    `growing_args` are merged key by key.
    """
    new = {name: value for name, value in layer.items() if name != "preset"}
    dropped = []
    if new.get("total_steps") or new.get("episodes"):
        dropped += ["total_steps", "episodes"]
    if new.get("grow_to") and layer.is_chosen:
        if new.get("sizes") or "stages" in new:
            raise UsageError("--grow_to takes the place of --sizes and --stages. Keep one way.")
        dropped += ["sizes", "num_agents"] if values["sizes"] else []
        if not values["grow_to"] and "total_steps" not in origin.chosen:  # they were for one game
            dropped += ["total_steps", "episodes"]
    elif new.get("sizes") or "stages" in new:
        dropped.append("grow_to")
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

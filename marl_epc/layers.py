"""Options come in layers: a command's defaults, a preset, a file, flags. Later ones win."""

from collections.abc import Mapping, Sequence
from typing import Any

from marl_epc.envs.external.naming import name_of
from marl_epc.envs.registry import REGISTRY
from marl_epc.errors import UsageError
from marl_epc.utils.options import options_of, parse_options, without_idle


class Earlier(dict[str, Any]):
    """The options of an earlier run. Like a preset's, they may have no effect in this one."""


def matings(survivors: int, has_sides: bool) -> int:
    """Every unordered pair of survivors; with two sides, every such pair against every other."""
    return (survivors * (survivors + 1) // 2) ** (1 + has_sides)


def _named(key: str, value: Any) -> Any:
    """An environment's class or factory as the text that finds it again."""
    return name_of(value) if key.lower() == "env" and not isinstance(value, str | None) else value


def merge_layers(cls: Any, layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The options for a `Config` class."""
    parsed = [
        parse_options(cls, {k: _named(k, v) for k, v in each.items() if k.lower() != "preset"})
        for each in layers
    ]
    env = next((each["env"] for each in reversed(parsed) if "env" in each), cls.env)
    beneath: list[tuple[dict[str, Any], bool]] = []  # each with whether the user chose its values
    above: list[tuple[dict[str, Any], bool]] = []
    if ":" in env:
        grows = any(each.get("team_size_arg") for each in parsed)
        beneath.append((cls.outside | ({} if grows else {"stages": 1}), False))
    for layer, given in zip(layers, parsed, strict=True):
        for name in (v for k, v in layer.items() if k.lower() == "preset" and v is not None):
            name = str(name).strip().lower()
            values = parse_options(cls, cls.preset(name, env.strip().lower()))
            values |= {"env": env} if "env_args" in values else {}
            if ":" in env:  # a preset stands on the plain defaults
                declared = options_of(cls)
                plain = {name: declared[name].default for name in cls.outside if name not in values}
                beneath.append((plain, False))
            # As released, this one preset overrides the layers before the one that names it.
            (above if name == "original" else beneath).append((values, False))
        above.append((given, not isinstance(layer, Earlier)))

    merged: dict[str, Any] = {}
    chosen: set[str] = set()
    for values, is_chosen in beneath + above:
        _lay_over(merged, values, cls.env)
        chosen = chosen | values.keys() if is_chosen else chosen - values.keys()
    if "first_games" in merged and not any("first_games" in given for given in parsed):
        kept = merged["parallel_games"] or 1  # a preset's stands for "as many as in later stages"
        entry = REGISTRY.get(env.strip().lower())
        has_sides = bool(entry.sides if entry else merged.get("sides"))
        merged["first_games"] = merged.get("pairs") or matings(kept, has_sides)
    wanted = chosen | without_idle(cls, merged).keys()
    return {name: value for name, value in merged.items() if name in wanted}


def _lay_over(merged: dict[str, Any], values: dict[str, Any], default_env: str) -> None:
    """Where two options say the same thing in two ways, the later way replaces the earlier."""
    if values.get("total_steps") or values.get("episodes"):
        merged |= {"total_steps": None, "episodes": None}
        merged.pop("budgets", None)
    if sizes := values.get("sizes"):
        implied = {"num_agents": sizes[0], "stages": len(sizes)}
        if any(values.get(name) not in (None, value) for name, value in implied.items()):
            raise UsageError("--sizes takes the place of --num_agents and --stages. Keep one way.")
        values = values | implied
    elif values.keys() & {"num_agents", "stages"}:
        merged.pop("sizes", None)
    env = merged.get("env", default_env)
    kept = merged if values.get("env", env) == env else {}
    tables = ["env_args", *values.keys() & {"growing_args"}]
    merged |= values | {name: kept.get(name, {}) | values.get(name, {}) for name in tables}

"""Options come in layers: a command's defaults, a preset, a file, flags. Later ones win."""

from collections.abc import Mapping, Sequence
from typing import Any

from marl_epc.errors import UsageError
from marl_epc.utils.options import parse_options, without_idle


def merge_layers(cls: Any, layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The options for a `Config` class. A preset gives way to the layer that names it."""
    presets = [next((v for k, v in each.items() if k.lower() == "preset"), None) for each in layers]
    parsed = [
        parse_options(cls, {key: value for key, value in each.items() if key.lower() != "preset"})
        for each in layers
    ]
    env = next((each["env"] for each in reversed(parsed) if "env" in each), cls.env)
    merged: dict[str, Any] = {}
    from_preset: set[str] = set()
    for preset, given in zip(presets, parsed, strict=True):
        if preset is not None:
            values = parse_options(
                cls, cls.preset(str(preset).strip().lower(), env.strip().lower())
            )
            _lay_over(merged, values | ({"env": env} if "env_args" in values else {}), cls.env)
            from_preset |= values.keys()
        _lay_over(merged, given, cls.env)
        from_preset -= given.keys()
    if "first_games" in from_preset:  # it stands for "as many as in every later stage"
        kept = merged["parallel_games"] or 1
        merged["first_games"] = merged.get("pairs") or kept * (kept + 1) // 2
    # A preset may set what has no effect in this run. Only the user's own options may not.
    idle = from_preset - without_idle(cls, merged).keys()
    return {name: value for name, value in merged.items() if name not in idle}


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
    kept = merged.get("env_args", {}) if values.get("env", env) == env else {}
    merged |= values | {"env_args": kept | values.get("env_args", {})}

"""`--size_scaling`: options that follow a power of the team's size."""

import numbers
from collections.abc import Mapping
from typing import Any

from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import options_of

ABOVE = "above"


def check_size_scaling(cls: type, rule: Mapping[str, Any]) -> None:
    known = {name for name, each in options_of(cls).items() if each.rule.search} - {"team_reward"}
    known |= {ABOVE, "rollout_steps", "minibatches"}
    for name, power in rule.items():
        if name not in known:
            raise UsageError(f"--size_scaling cannot scale {name!r}. {nearest(name, known)}")
        low, high = (1, 10**6) if name == ABOVE else (-4, 4)
        if not (isinstance(power, numbers.Real) and low <= float(power) <= high):
            raise UsageError(f"--size_scaling {name} must be from {low} to {high}, not {power!r}.")
    if rule and ABOVE not in rule:
        raise UsageError(f"--size_scaling needs {ABOVE}=SIZE, the largest team that is not scaled.")


def scaled_by_size(config: Any, rule: Mapping[str, Any], num_agents: int) -> dict[str, Any]:
    """Each option that the rule names, times (above / N) to its power, within its range."""
    cls: type = type(config)
    share, scaled = min(rule.get(ABOVE, 1) / num_agents, 1), {}
    for name, power in rule.items():
        if name != ABOVE:
            declared, value = options_of(cls)[name], getattr(config, name)
            value = value * share**power if power > 0 else value / share**-power
            value = min(value, declared.rule.high or value)
            scaled[name] = max(round(value), 1) if declared.kind is int else value
    return scaled

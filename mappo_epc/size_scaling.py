"""Scale hyperparameters, such as the critics' learning rate, by a power of the team's size, so that
values tuned on small teams suit large ones. `--size_scaling` gives the powers."""

import numbers
from collections.abc import Mapping

from marl_epc.config import Config
from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import Options, options_of

ABOVE = "above"


def check_size_scaling(cls: type, rule: Mapping[str, object]) -> None:
    """Raise a `UsageError` unless `rule` is a valid way to scale hyperparameters with the team's
    size, such as {"above": 6, "value_lr": 1}. "above" is the largest team that is not scaled, and
    each other key is an option of the config class `cls`, with its exponent."""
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


def scaled_by_size(config: Config, rule: Mapping[str, float], num_agents: int) -> Options:
    """Return the scaled value of each option to which `rule` gives an exponent P.

    For a team of N agents, the option is multiplied by (M / N)^P, where M is `rule["above"]`. A
    team of at most M agents keeps the config's values.
    """
    cls: type = type(config)
    share, scaled = min(rule.get(ABOVE, 1) / num_agents, 1), {}
    for name, power in rule.items():
        if name != ABOVE:
            declared, value = options_of(cls)[name], getattr(config, name)
            value = value * share**power if power > 0 else value / share**-power
            value = min(value, declared.rule.high or value)
            scaled[name] = max(round(value), 1) if declared.kind is int else value
    return scaled

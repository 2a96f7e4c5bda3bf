"""Expand a condition's sweep into one condition per combination of its values."""

import itertools
import math
import re
from typing import Any

from marl_epc.errors import UsageError

MOST_COMBINATIONS = 256
_TABLES = ("env_args", "growing_args")


def _axes(sweep: dict[str, Any]) -> dict[tuple[str, ...], Any]:
    """Values by option, or by option and key, as in env_args.observations = [...]."""
    axes: dict[tuple[str, ...], Any] = {}
    for name, values in sweep.items():
        if name in _TABLES and isinstance(values, dict) and values:
            axes |= {(name, key): each for key, each in values.items()}
        else:
            axes[name,] = values
    return axes


def _word(value: Any) -> str:
    """As part of a folder's name."""
    if isinstance(value, dict):
        value = [f"{key}={_word(each)}" for key, each in value.items()]
    text = "_".join(map(_word, value)) if isinstance(value, list) else str(value)
    return re.sub(r"[^\w.=-]", "_", text.lower() if isinstance(value, bool) else text)


def expand(name: str, options: dict[str, Any], sweep: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The options that each combination adds, by its name: NAME+option=value+option=value."""
    axes = _axes(sweep)
    if not axes:
        raise UsageError("its sweep is empty. Give lists, such as policy_lr = [1e-3, 1e-2].")
    for (option, *keys), values in axes.items():
        label, fixed = ".".join([option, *keys]), options.get(option)
        if option in ("seed", "seeds", "sweep"):
            raise UsageError(
                f"{option} cannot be swept. Every combination is run on all the seeds."
            )
        if not isinstance(values, list) or not values:
            raise UsageError(f"{label} in a sweep must be a list of values, such as [1, 2].")
        if option in options and (not keys or (isinstance(fixed, dict) and keys[0] in fixed)):
            raise UsageError(f"{label} is both set and swept. Keep one.")
        if len({_word(value).lower() for value in values}) < len(values):
            raise UsageError(f"the sweep of {label} has two values that read alike. Keep one.")
    if (count := math.prod(map(len, axes.values()))) > MOST_COMBINATIONS:
        raise UsageError(
            f"its sweep has {count:,} combinations, and the limit is {MOST_COMBINATIONS}. Shorten "
            "the lists, or search with mutate."
        )
    combinations = {}
    for values in itertools.product(*axes.values()):
        layer: dict[str, Any] = {}
        for (option, *keys), value in zip(axes, values, strict=True):
            layer[option] = layer.get(option, {}) | {keys[0]: value} if keys else value
            if keys and isinstance(options.get(option), dict):
                layer[option] = options[option] | layer[option]
        words = (f"{_word(axis[-1])}={_word(v)}" for axis, v in zip(axes, values, strict=True))
        combinations["+".join([name, *words])] = layer
    return combinations

"""Tell teams apart by evaluations, which are noisy and cost steps."""

import math
from typing import Any, cast

import numpy as np

from marl_epc.formats import Evaluation

EVALUATION_SHARE = 0.15
"""Under `--selection race`: a stage's evaluation steps, over its training steps."""
FEWEST_EPISODES = 8


def steps_of(evaluation: Evaluation) -> int:
    return round(evaluation["episodes"] * evaluation["mean_length"])


def succeeds(evaluation: Evaluation) -> bool:
    return bool(evaluation["success_rate"])


def standing(evaluation: Evaluation) -> tuple[bool, float]:
    """Higher is better. No return makes up for never succeeding."""
    return succeeds(evaluation), evaluation["mean_return"]


def lead(first: Evaluation, second: Evaluation) -> float:
    """How far the first stands above the second, in standard errors of the difference."""
    if succeeds(first) != succeeds(second):
        return math.inf if succeeds(first) else -math.inf
    gap = first["mean_return"] - second["mean_return"]
    error = math.hypot(*(each["std_return"] / each["episodes"] ** 0.5 for each in (first, second)))
    return gap / error if error else math.copysign(math.inf, gap) if gap else 0.0


def pooled(first: Evaluation, second: Evaluation) -> Evaluation:
    """As if their episodes had been played together."""
    return cast(Evaluation, _pooled([first, second], [first["episodes"], second["episodes"]]))


def _pooled(parts: list[Any], counts: list[int]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in parts[0].items():
        values = [each.get(name, value) for each in parts]
        if isinstance(value, dict):
            result[name] = _pooled(values, counts)
        else:
            result[name] = None if value is None else np.average(values, 0, counts).tolist()
    if "std_return" in result:
        gaps = [[each["std_return"], each["mean_return"] - result["mean_return"]] for each in parts]
        result["std_return"] = math.sqrt(np.average(np.square(gaps).sum(axis=1), weights=counts))
    return result | ({"episodes": sum(counts)} if "episodes" in result else {})

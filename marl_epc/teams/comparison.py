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
    parts: list[Any] = [first, second]
    counts = [each["episodes"] for each in parts]
    result = {
        name: None
        if value is None
        else np.average([each[name] for each in parts], 0, counts).tolist()
        for name, value in first.items()
    }
    spreads = [[each["std_return"], each["mean_return"] - result["mean_return"]] for each in parts]
    deviation = math.sqrt(np.average(np.square(spreads).sum(axis=1), weights=counts))
    return cast(Evaluation, result | {"episodes": sum(counts), "std_return": deviation})

"""Tell teams apart by evaluations, which are noisy and cost steps."""

import math
from typing import Any, cast

import numpy as np

from marl_epc.envs.episodes import CUT_SHORT
from marl_epc.formats import Evaluation

EVALUATION_SHARE = 0.15
"""Under `--selection race`: a stage's evaluation steps, over its training steps."""
FEWEST_EPISODES = 8


def steps_of(evaluation: Evaluation) -> int:
    return round(evaluation["episodes"] * evaluation["mean_length"])


def succeeds(evaluation: Evaluation) -> bool:
    return bool(evaluation["success_rate"])


def is_proven(evaluation: Evaluation) -> bool:
    """Whether its successes are more than luck: at least two, and a tenth of its episodes."""
    rate = evaluation["success_rate"] or 0
    return rate >= 0.1 and round(rate * evaluation["episodes"]) >= 2


def outclasses(first: Evaluation, second: Evaluation) -> bool:
    """No return makes up for never succeeding where the other team often does. A lucky success
    counts for nothing: an untrained clone has those, far behind a team that nearly gets there."""
    return is_proven(first) and not succeeds(second)


def standard_error(evaluation: Evaluation) -> float:
    return evaluation["std_return"] / max(evaluation["episodes"] - 1, 1) ** 0.5


def lead(first: Evaluation, second: Evaluation) -> float:
    """How far the first stands above the second, in standard errors of the difference."""
    if outclasses(first, second) or outclasses(second, first):
        return math.inf if succeeds(first) else -math.inf
    gap = first["mean_return"] - second["mean_return"]
    error = math.hypot(standard_error(first), standard_error(second))
    return gap / error if error else math.copysign(math.inf, gap) if gap else 0.0


def pooled(first: Evaluation, second: Evaluation) -> Evaluation:
    """As if their episodes had been played together."""
    return cast(Evaluation, _pooled([first, second], [first["episodes"], second["episodes"]]))


def _pooled(parts: list[Any], counts: list[int]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in (parts[1] | parts[0]).items():
        values = [each.get(name, 0 if name == CUT_SHORT else value) for each in parts]
        lost = [each.get("not_finite", {}).get(name, 0) for each in parts]
        if name == "not_finite":
            shares = [each.get(name, {}) for each in parts]
            zeros = dict.fromkeys(shares[0] | shares[1], 0)
            result[name] = _pooled([zeros | each for each in shares], counts)
        elif isinstance(value, dict):
            result[name] = _pooled(values, counts)
        elif all(each is None for each in values):
            result[name] = None
        else:
            weights = np.multiply(counts, 1 - np.array(lost))
            result[name] = np.average([0 if x is None else x for x in values], 0, weights).tolist()
    if "std_return" in result:
        gaps = [[each["std_return"], each["mean_return"] - result["mean_return"]] for each in parts]
        result["std_return"] = math.sqrt(np.average(np.square(gaps).sum(axis=1), weights=counts))
    return result | ({"episodes": sum(counts)} if "episodes" in result else {})

"""Compare teams by their evaluations, taking the noise of those evaluations into account."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from marl_epc.envs.episodes import CUT_SHORT
from marl_epc.formats import Evaluation

EVALUATION_SHARE = 0.15
"""The environment steps that a curriculum stage may spend on evaluating its teams, as a fraction of
its training steps. `--selection even` ignores this limit."""
FEWEST_EPISODES = 8


def steps_of(evaluation: Evaluation) -> int:
    """Count the environment steps that an evaluation took, over all its episodes."""
    return round(evaluation["episodes"] * evaluation["mean_length"])


def succeeds(evaluation: Evaluation) -> bool:
    """Whether at least one episode of the evaluation was a success."""
    return bool(evaluation["success_rate"])


def is_proven(evaluation: Evaluation) -> bool:
    """Whether an evaluation has too many successes for them to be luck: at least two, and at least
    a tenth of its episodes."""
    rate = evaluation["success_rate"] or 0
    return rate >= 0.1 and round(rate * evaluation["episodes"]) >= 2


def standard_error(evaluation: Evaluation) -> float:
    """Return the standard error of an evaluation's mean return."""
    return evaluation["std_return"] / max(evaluation["episodes"] - 1, 1) ** 0.5


def lead(first: Evaluation, second: Evaluation) -> float:
    """Measure how far the first evaluation's mean return is above the second's, in standard errors
    of the difference.

    The lead is infinite if one team often succeeds and the other never does, since no return makes
    up for that. A rare success does not count, because even an untrained team can be lucky.
    """
    if succeeds(first) != succeeds(second) and (is_proven(first) or is_proven(second)):
        return math.inf if succeeds(first) else -math.inf
    gap = first["mean_return"] - second["mean_return"]
    error = math.hypot(standard_error(first), standard_error(second))
    return gap / error if error else math.copysign(math.inf, gap) if gap else 0.0


def pooled(first: Evaluation, second: Evaluation) -> Evaluation:
    """Combine two evaluations of a team into the one that all their episodes together would have
    given."""
    counts = np.array([first["episodes"], second["episodes"]])
    total = _pooled_means([first, second], counts) | {"episodes": int(counts.sum())}
    return cast(Evaluation, total)


def _pooled_means(parts: list[Mapping[str, Any]], counts: np.ndarray) -> dict[str, Any]:
    """Merge the metrics of several evaluations, or of one side in each, into means that are
    weighted by the `counts` of their episodes. The standard deviation of the return is that over
    all the episodes."""
    if any(CUT_SHORT in part for part in parts):  # a share of 0 is left out of an evaluation
        parts = [{**part, CUT_SHORT: part.get(CUT_SHORT, 0)} for part in parts]
    result: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        if name == "sides":
            by_side = {side: [part[name][side] for part in parts] for side in parts[0][name]}
            result[name] = {side: _pooled_means(each, counts) for side, each in by_side.items()}
        elif name not in ("reported_in", "not_finite"):
            # A measure's mean is over the episodes that had a finite value for it.
            reported = [part.get("reported_in", {}).get(name, name in part) for part in parts]
            lost = [part.get("not_finite", {}).get(name, 0) for part in parts]
            weights = counts * (np.array(reported, float) - lost)
            known = [part.get(name) or 0 for part in parts]
            is_known = any(part.get(name) is not None for part in parts)
            result[name] = np.average(known, 0, weights).tolist() if is_known else None
            if not all(share == 1 for share in reported):
                result.setdefault("reported_in", {})[name] = float(np.average(reported, 0, counts))
            if any(lost):
                result.setdefault("not_finite", {})[name] = float(np.average(lost, 0, counts))
    gaps = [[part["std_return"], part["mean_return"] - result["mean_return"]] for part in parts]
    result["std_return"] = math.sqrt(np.average(np.square(gaps).sum(axis=1), weights=counts))
    return result

"""Estimates over seeds, with seeded percentile-bootstrap intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A statistic and its 95% interval, which is NaN for a single seed."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def interquartile_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean without the lowest and the highest quarter, each rounded down."""
    return stats.trim_mean(values, 0.25, axis=axis)


def estimate(values: ArrayLike, statistic: Callable[..., np.ndarray] = np.mean) -> Estimate:
    """Over the first axis, which holds the seeds."""
    seeds = np.asarray(values, dtype=float)
    value = statistic(seeds, axis=0)
    if len(seeds) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    result = stats.bootstrap(
        (seeds,),
        statistic,
        n_resamples=RESAMPLES,
        method="percentile",
        axis=0,
        rng=np.random.default_rng(0),
    )
    return Estimate(value, *result.confidence_interval)

"""Estimates with 95% intervals."""

import warnings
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


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean of independent values, with Student's interval."""
    sample = np.asarray(values, dtype=float)
    mean, count = sample.mean(), len(sample)
    reach = stats.t.ppf(0.975, count - 1) * sample.std(ddof=1) / count**0.5 if count > 1 else np.nan
    return Estimate(mean, mean - reach, mean + reach)


def estimate(values: ArrayLike, statistic: Callable[..., np.ndarray] = np.mean) -> Estimate:
    """Over the first axis, which holds the seeds, with a seeded percentile bootstrap."""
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


def difference(first: ArrayLike, second: ArrayLike, paired: bool = False) -> Estimate:
    """Of two means, with Student's interval for pairs, or else Welch's.

    With a handful of seeds a bootstrap interval is too narrow to decide a comparison.
    """
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if paired:
        return mean_interval(a - b)
    gap = a.mean() - b.mean()
    if min(len(a), len(b)) < 2:
        return Estimate(gap, gap * np.nan, gap * np.nan)
    if not (np.ptp(a) or np.ptp(b)):
        return Estimate(gap, gap, gap)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one is constant
        return Estimate(gap, *stats.ttest_ind(a, b, equal_var=False).confidence_interval())


def probability_of_improvement(first: ArrayLike, second: ArrayLike) -> float:
    """That a run of the first beats a run of the second. A tie counts as half."""
    return float(np.mean(np.sign(np.subtract.outer(first, second))) + 1) / 2

"""Estimates with 95% intervals."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A statistic and its 95% interval, which is NaN for a single seed."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def within(self, low: float, high: float) -> "Estimate":
        """The estimate with its interval cut to a range, though never past the statistic."""
        ends = np.maximum(self.low, low), np.minimum(self.high, high)
        return Estimate(
            self.value, np.minimum(ends[0], self.value), np.maximum(ends[1], self.value)
        )


def estimate(values: ArrayLike, trim: float = 0, may_fail: bool = False) -> Estimate:
    """The mean over the first axis, which holds independent values, with Student's interval.

    `trim` leaves out that share at each end, rounded down, and the interval is then Yuen's.
    `may_fail` is for rates of success. Seeds that all succeed have no spread, though the next may
    fail outright, so the interval then also spans Clopper and Pearson's for a count of seeds.
    """
    sample = np.sort(np.asarray(values, dtype=float), axis=0)
    count, cut = len(sample), int(trim * len(sample))
    middle = sample[cut : count - cut]
    mean, kept = middle.mean(axis=0), len(middle)
    if count < 2:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    squares = count * sample.clip(middle[0], middle[-1]).var(axis=0)
    reach = stats.t.ppf(0.975, kept - 1) * np.sqrt(squares / (kept * (kept - 1)))
    if not may_fail:
        return Estimate(mean, mean - reach, mean + reach)
    won = sample.sum(axis=0).clip(1e-9, count - 1e-9)
    rates = stats.beta.ppf(0.025, won, count - won + 1), stats.beta.ppf(0.975, won + 1, count - won)
    low, high = ((rate - cut / count) * count / kept for rate in rates)
    return Estimate(
        mean, *np.clip([np.minimum(low, mean - reach), np.maximum(high, mean + reach)], 0, 1)
    )


def difference(first: ArrayLike, second: ArrayLike, paired: bool = False) -> Estimate:
    """Of two means, with Student's interval for pairs, or else Welch's."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if paired:
        return estimate(a - b)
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

"""Estimate means, and differences between means, with 95% confidence intervals."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A statistic and the two ends of its 95% confidence interval. The ends are NaN if there was
    only one sample."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def within(self, low: float, high: float) -> "Estimate":
        """Clip the interval to the range from `low` to `high`, but keep the statistic inside it."""
        low_end = np.minimum(np.maximum(self.low, low), self.value)
        high_end = np.maximum(np.minimum(self.high, high), self.value)
        return Estimate(self.value, low_end, high_end)


def estimate(values: ArrayLike, trim: float = 0, may_fail: bool = False) -> Estimate:
    """Estimate the mean of independent samples, along the first axis, with Student's 95% interval.

    `trim` is the fraction of samples to leave out at each end, rounded down; 0.25 gives the
    interquartile mean. The interval is then Yuen's.

    Set `may_fail` if the samples are success rates, one for each seed. Seeds that all succeed have
    no spread, although the next may fail outright. So the interval is widened to cover the
    Clopper-Pearson interval for the number of seeds that succeeded.
    """
    sample = np.sort(np.asarray(values, dtype=float), axis=0)
    count, cut = len(sample), int(trim * len(sample))
    middle = sample[cut : count - cut]
    mean, kept = middle.mean(axis=0), len(middle)
    if count < 2:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    winsorised_squares = count * sample.clip(middle[0], middle[-1]).var(axis=0)
    half_width = stats.t.ppf(0.975, kept - 1) * np.sqrt(winsorised_squares / (kept * (kept - 1)))
    if not may_fail:
        return Estimate(mean, mean - half_width, mean + half_width)
    successes = sample.sum(axis=0).clip(1e-9, count - 1e-9)
    rate_low = stats.beta.ppf(0.025, successes, count - successes + 1)
    rate_high = stats.beta.ppf(0.975, successes + 1, count - successes)
    low, high = ((rate - cut / count) * count / kept for rate in (rate_low, rate_high))
    ends = [np.minimum(low, mean - half_width), np.maximum(high, mean + half_width)]
    return Estimate(mean, *np.clip(ends, 0, 1))


def difference(first: ArrayLike, second: ArrayLike, paired: bool = False) -> Estimate:
    """Estimate the mean of `first` minus the mean of `second`. The 95% interval is Student's if the
    samples are `paired`, and Welch's otherwise."""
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
    """Return the probability that a score drawn from `first` is higher than one drawn from
    `second`. A tie counts as half."""
    return float(np.mean(np.sign(np.subtract.outer(first, second))) + 1) / 2

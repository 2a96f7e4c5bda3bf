"""The study's statistical tests. They use ranks and permutations, because runs often either work
or fail outright."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy import stats

LEVEL = 0.05
PERMUTATIONS = 9_999
Key = TypeVar("Key")
Sample = Sequence[float]


@dataclass(frozen=True)
class Finding:
    """The estimated difference between two methods, and the p-value of the test that it is 0."""

    gap: float
    p: float
    interval: tuple[float, float] | None = None
    """The gap's confidence interval, at 95% or more, with no correction for other tests."""

    def verdict(self, margin: float) -> str:
        """Say whether the first method is higher or lower. If neither is shown, it has no gain if
        a gap of `margin` is ruled out."""
        if self.p < LEVEL:
            return "higher" if self.gap > 0 else "lower"
        return "no gain" if self.interval and self.interval[1] < margin else "undecided"


def by_ranks(first: Sample, second: Sample) -> Finding:
    """Compare two groups of runs by Wilcoxon's exact rank-sum test. The gap is the median of all
    differences between the groups, and its interval holds the shifts that the test does not reject
    (Hodges and Lehmann)."""
    gaps = np.sort(np.subtract.outer(first, second), axis=None)

    def p_of(a: Sample, b: Sample) -> float:
        return float(stats.mannwhitneyu(a, b, method="exact").pvalue)

    def is_rejected(wins: int) -> bool:
        """Whether the test rejects if the first group wins only so many of the pairs."""
        beaten = np.clip(wins - len(second) * np.arange(len(first)), 0, len(second))
        return p_of((beaten - 0.5).tolist(), range(len(second))) < LEVEL

    cut = sum(1 for _ in itertools.takewhile(is_rejected, range(len(gaps))))
    interval = (float(gaps[cut - 1]), float(gaps[-cut])) if cut else None
    return Finding(float(np.median(gaps)), p_of(first, second), interval)


def with_holm(family: dict[Key, Finding]) -> dict[Key, Finding]:
    """Correct each p-value by Holm's method, which limits the chance of any false effect in the
    whole family of tests."""
    order = sorted(family, key=lambda key: family[key].p)
    scaled = (min((len(order) - rank) * family[key].p, 1) for rank, key in enumerate(order))
    adjusted = dict(zip(order, itertools.accumulate(scaled, max), strict=True))
    return {key: replace(found, p=adjusted[key]) for key, found in family.items()}


def _shuffles(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the values as they are in the first row, and a random order of them in each other."""
    return np.vstack([values, rng.permuted(np.tile(values, (PERMUTATIONS, 1)), axis=1)])


def _pooled(statistics: list[np.ndarray]) -> tuple[list[float], Finding]:
    """Finish a permutation test over several tasks, from each task's statistic for the rows of
    `_shuffles`. Return each task's own statistic, and the one-sided test that their mean is
    high."""
    means = np.mean(statistics, axis=0)
    p = float(np.mean(means >= means[0]))
    return [float(each[0]) for each in statistics], Finding(float(means[0]), p)


def by_spread(tasks: Sequence[Sequence[Sample]]) -> tuple[list[float], Finding]:
    """Test whether the first of two methods varies less from run to run, over several tasks.

    A task's statistic is the logarithm of the second's standard deviation over the first's. The
    runs' deviations from their own method's mean are shuffled between the methods, which makes the
    test approximate.
    """
    rng, statistics = np.random.default_rng(0), []
    for first, second in tasks:
        # A small group's deviations from its own mean are too small by a known factor.
        deviations = [
            np.subtract(each, np.mean(each)) * np.sqrt(len(each) / (len(each) - 1))
            for each in (first, second)
        ]
        groups = np.split(_shuffles(np.concatenate(deviations), rng), [len(first)], axis=1)
        ours, theirs = (group.std(axis=1, ddof=1) + 1e-12 for group in groups)
        statistics.append(np.log(theirs / ours))
    return _pooled(statistics)


def unexplained(parents: Sample, children: Sample) -> np.ndarray:
    """Return how far each child lies above the straight line that best predicts it from its
    parent."""
    return children - np.polynomial.Polynomial.fit(parents, children, 1)(np.asarray(parents))


def by_siblings(tasks: Sequence[tuple[Sample, Sample, Sample]]) -> tuple[list[float], Finding]:
    """Test whether some teams are better parents than their own scores show, over several tasks.

    Each task has the scores of some parents, and those of two independent children of each. If a
    parent's score told all, one child's luck would say nothing of the other's. So the statistic is
    the correlation between what that score leaves `unexplained` of the two children.
    """
    rng, statistics = np.random.default_rng(0), []
    for parents, *children in tasks:
        first, second = (unexplained(parents, each) for each in children)
        size = np.linalg.norm(first) * np.linalg.norm(second) + 1e-12
        statistics.append(_shuffles(second, rng) @ first / size)
    return _pooled(statistics)

"""Numbers over seeds, as the text of a table's cell."""

from collections.abc import Sequence

import numpy as np

from marl_epc.utils import statistics
from marl_epc.utils.statistics import estimate

MISSING, TOO_FEW = "not run", "one seed"
SHARES = ("success_rate", "coverage")


def number(value: float, measure: str, beside: float = 0) -> str:
    """Shares in per cent; anything else to three digits, or whole, but no finer than `beside`."""
    value = 100 * value if measure in SHARES else value
    size = max(abs(value), abs(beside))
    digits = 0 if measure in SHARES or size >= 200 else 1 if size >= 2 else 2
    return f"{round(value, digits) + 0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def mean(values: Sequence[float], measure: str) -> str:
    return number(float(np.mean(values)), measure) if len(values) else ""


def _bracketed(value: float, low: float, high: float, measure: str) -> str:
    largest = max(abs(low), abs(high))
    return "{} [{}, {}]".format(*(number(x, measure, largest) for x in (value, low, high)))


def interval(values: Sequence[float], measure: str) -> str:
    """The mean and its bootstrap 95% interval, which one seed or equal values do not have."""
    if len(set(values)) < 2:
        return mean(values, measure) or MISSING
    value, low, high = map(float, estimate(values))
    return _bracketed(value, low, high, measure)


def each(values: Sequence[float], measure: str) -> str:
    return ", ".join(number(value, measure) for value in values) or MISSING


def welch(first: Sequence[float], second: Sequence[float]) -> tuple[float, float, float] | None:
    """The difference of two means and its 95% interval; None with too few seeds."""
    if min(len(first), len(second)) < 2:
        return None
    gap, low, high = map(float, statistics.difference(first, second))
    return gap, low, high


def difference(first: Sequence[float], second: Sequence[float], measure: str) -> str:
    if result := welch(first, second):
        return _bracketed(*result, measure)
    return TOO_FEW if len(first) and len(second) else MISSING


def millions(steps: float) -> str:
    return f"{steps / 1e6:.2f}"

"""Numbers as the text of a table's cell."""

from collections.abc import Collection
from statistics import fmean

from report.inference import LEVEL, Finding

Table = list[list[str]]
"""Rows of text, the heading first."""
MISSING = "not run"
SHARES = ("success_rate", "coverage", "relative_return")


def number(value: float, measure: str, beside: float = 0) -> str:
    """Shares in per cent; anything else to three digits, or whole, but no finer than `beside`."""
    value = 100 * value if measure in SHARES else value
    size = max(abs(value), abs(beside))
    digits = 0 if measure in SHARES or size >= 100 else 1 if size >= 2 else 2
    return f"{round(value, digits) + 0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def mean(values: Collection[float], measure: str) -> str:
    return number(fmean(values), measure) if values else MISSING


def means_alike(groups: Collection[Collection[float]], measure: str) -> list[str]:
    """Each group's mean, all to the same precision."""
    largest = max((abs(fmean(group)) for group in groups if group), default=0)
    return [number(fmean(group), measure, largest) if group else MISSING for group in groups]


def each(values: Collection[float], measure: str) -> str:
    texts = means_alike([[value] for value in values], measure)
    return (", " if measure in SHARES else "; ").join(texts) or MISSING


def solved(success_rates: Collection[float]) -> str:
    """How many seeds succeed in at least 95% of episodes."""
    return f"{sum(rate >= 0.95 for rate in success_rates)} of {len(success_rates)}"


def ahead(differences: Collection[float]) -> str:
    """In how many pairs the first method leads."""
    return f"{sum(each > 0 for each in differences)} of {len(differences)}" if differences else ""


def millions(steps: Collection[float]) -> str:
    return f"{fmean(steps) / 1e6:.1f}" if steps else MISSING


def _probability(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.{3 if p < 0.0995 else 2}f}"


def finding(found: Finding | None, measure: str) -> dict[str, str]:
    if found is None:
        return {"pairs": "", "gap": "", "p_alone": "", "p": "", "verdict": MISSING}
    gap = means_alike([[float(x)] for x in found.gap], measure)
    if measure in SHARES and found.bound < 0.1:
        gap = [number(100 * float(x), "", beside=2) for x in found.gap]
    return {
        "pairs": str(found.pairs),
        "gap": "{} [{}, {}]".format(*gap),
        "p_alone": _probability(found.p_alone),
        "p": _probability(found.p),
        "verdict": found.verdict,
    }


def correlation(tested: tuple[float, float] | None) -> dict[str, str]:
    if tested is None:
        return finding(None, "")
    gap, p = number(tested[0], ""), _probability(tested[1])
    verdict = "higher" if tested[1] < LEVEL else "undecided"
    return {"pairs": "", "gap": gap, "p_alone": p, "p": p, "verdict": verdict}

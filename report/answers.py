"""The declared comparisons. None is made until all its runs are in."""

from statistics import fmean, stdev

from report import inference
from report.inference import Finding
from report.plan import Comparison, Question, part_of
from report.results import RETURN, SCORE, Results, Run, span_of

RELATIVE = "relative_return"
"""A difference in return, as a share of the second method's mean return."""


def paired_so_far(results: Results, comparison: Comparison, measure: str) -> list[float]:
    """The differences on the seeds that are in."""
    differences = []
    for part in comparison.parts:
        sizes = results.plan.sizes_compared(part, comparison)
        first, second = (
            results.values(part, method, size, RETURN if measure == RELATIVE else measure)
            for method, size in zip((comparison.first, comparison.second), sizes, strict=True)
        )
        unit = abs(fmean(second.values())) if measure == RELATIVE and second else 1
        differences += [each / unit for each in inference.paired(first, second)]
    return differences


def _differences(results: Results, comparison: Comparison, measure: str) -> list[float]:
    complete = all(map(results.is_complete, comparison.parts))
    return paired_so_far(results, comparison, measure) if complete else []


def answers(results: Results, question: Question) -> dict[Comparison, Finding]:
    family = {each: _differences(results, each, question.measure) for each in question.comparisons}
    return inference.tested(family, question.margin)


def _deviation(run: Run, stage: int) -> float:
    """Of the returns of a stage's games; with two sides, that of each side's fitness, summed."""
    if not run.config.has_sides:
        return stdev(game[RETURN] for game in run.scores[stage]["games"] if game)
    sides = [game["sides"] for game in run.summary["stages"][stage]["games"]]
    return sum(stdev(each[side]["fitness"] or 0 for each in sides) for side in sides[0])


def spread_and_gain(results: Results, part: str) -> tuple[float, float]:
    """How far the games of one of EPC's stages differ, and its lead over vanilla, as scores."""
    runs = results.runs_of(part, "epc", results.plan.sizes(part)[0])
    spreads = [
        _deviation(run, stage) / span
        for run in runs
        for stage, size in enumerate(run.config.team_sizes)
        if (span := span_of(results.figures(part, run.config.seed, size)))
    ]
    gains = paired_so_far(results, Comparison((part,), "epc", "vanilla"), SCORE)
    return fmean(spreads or [0]), fmean(gains)


def spread(results: Results) -> tuple[float, float] | None:
    """Over the tasks, the rank correlation of those two and its p."""
    if not all(map(results.is_complete, parts := results.plan.spread_parts)):
        return None
    return inference.rank_test(*zip(*(spread_and_gain(results, p) for p in parts), strict=True))


def heredity(results: Results) -> dict[str, Finding]:
    parts = results.plan.heredity_parts
    if not all(map(results.is_complete, parts)):
        return {}
    return inference.heredity(
        [
            (
                run.summary["stages"],
                [[game and game[RETURN] for game in stage["games"]] for stage in run.scores],
            )
            for run in results.runs
            if part_of(run.entry) in parts
        ]
    )

"""Answer the questions that the study declares, by running their tests on its results."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from scipy import stats

from report import cells
from report.inference import Finding, by_ranks, by_siblings, by_spread, with_holm
from report.plan import Comparison, Question
from report.results import Results

Answer = dict[str, dict[str, str]]
"""A question's results as text. There is an entry for each comparison, named "PART SIZE", and one
named "all" for the question as a whole."""


class Family(NamedTuple):
    """The scores of some parent teams, and of two children that were fine-tuned from each."""

    parents: list[float]
    first_children: list[float]
    second_children: list[float]


def family(results: Results, each: Comparison) -> Family:
    """Collect the scores of both methods' teams, and of their parents at the size before. Two teams
    with the same seed have the same parent."""
    sizes = results.plan.parts[each.part].sizes
    return Family(
        results.scores(each.part, each.first, sizes[sizes.index(each.size) - 1]),
        results.scores(each.part, each.first, each.size),
        results.scores(each.part, each.second, each.size),
    )


def _samples(results: Results, question: Question, each: Comparison) -> list[list[float]]:
    """Return both methods' results, on the scale on which the question states its gap."""
    methods = each.first, each.second
    if question.test != "returns":
        return [results.scores(each.part, method, each.size) for method in methods]
    returns = [results.values(each.part, method, each.size) for method in methods]
    return [[100 * value / abs(fmean(returns[1])) for value in own] for own in returns]


def overall(verdicts: Sequence[str]) -> str:
    """Judge the claim that one method is better, from the verdicts of its comparisons."""
    if {"higher", "lower"} <= set(verdicts):
        return "mixed"
    if "higher" in verdicts:
        return "holds" if set(verdicts) == {"higher"} else "holds in part"
    return "undecided" if set(verdicts) == {"undecided"} else "not found"


def _compared(results: Results, question: Question) -> Answer:
    found = {each: by_ranks(*_samples(results, question, each)) for each in question.comparisons}
    answer: Answer = {}
    for each, finding in with_holm(found).items():
        ends = ", ".join(cells.number(end, 1) for end in finding.interval or ())
        answer[f"{each.part} {each.size}"] = {
            "gap": cells.number(finding.gap, 1),
            "interval": f"[{ends}]" if ends else "",
            "p": cells.probability(finding.p),
            "verdict": finding.verdict(results.plan.margin),
        }
    return answer | {"all": {"verdict": overall([each["verdict"] for each in answer.values()])}}


def _with_pooled_test(question: Question, rows: list[dict[str, str]], pooled: Finding) -> Answer:
    names = (f"{each.part} {each.size}" for each in question.comparisons)
    verdict = overall([pooled.verdict(margin=0)])
    whole = {"p": cells.probability(pooled.p), "verdict": verdict}
    return dict(zip(names, rows, strict=True)) | {"all": whole}


def _spread(results: Results, question: Question) -> Answer:
    tasks = [_samples(results, question, each) for each in question.comparisons]
    deviations = ([cells.number(stats.tstd(own), 1) for own in task] for task in tasks)
    rows = [{"first": first, "second": second} for first, second in deviations]
    return _with_pooled_test(question, rows, by_spread(tasks)[1])


def _parents(results: Results, question: Question) -> Answer:
    families = [family(results, each) for each in question.comparisons]
    correlations, pooled = by_siblings(families)
    rows = []
    for (parents, *children), correlation in zip(families, correlations, strict=True):
        inherited = stats.spearmanr(parents, list(map(fmean, zip(*children, strict=True))))
        both = {"siblings": correlation, "inherited": inherited.statistic}
        rows.append({name: cells.number(value, 2) for name, value in both.items()})
    return _with_pooled_test(question, rows, pooled)


def answers(results: Results) -> dict[str, Answer]:
    """Answer each question, by its name. One whose runs are not all there is left out."""
    tests = {"returns": _compared, "scores": _compared, "spread": _spread, "parents": _parents}
    return {
        name: tests[question.test](results, question)
        for name, question in results.plan.questions.items()
        if all(map(results.is_complete, question.parts))
    }

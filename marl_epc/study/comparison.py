"""Does one condition do better than another?"""

import math
from pathlib import Path
from typing import Any

from marl_epc.errors import UsageError, nearest
from marl_epc.formats import first_difference
from marl_epc.records.finding import find_runs
from marl_epc.records.integrity import missing_metrics
from marl_epc.study.results import figures_of
from marl_epc.utils.statistics import difference, probability_of_improvement

ENOUGH_SEEDS = 3


class _Condition:
    """Each seed's figure, and the seeds that have none."""

    def __init__(self, path: str | Path, measure: str, trust: bool):
        folders = find_runs([path], trust)
        self.config = folders[0].read_config()
        self.gaps = [line for folder in folders for line in missing_metrics(folder)]
        self.values: dict[int, float] = {}
        self.failed: list[int] = []
        for folder in folders:
            config = folder.read_config()
            if config.seed in (*self.values, *self.failed) or first_difference(
                config, self.config, but="seed"
            ):
                raise UsageError(
                    f"{path} holds runs with different settings, or a seed twice. Give one "
                    "condition's folder."
                )
            figures = figures_of(folder.read_summary()) if folder.finished else {measure: math.nan}
            if measure not in figures:
                raise UsageError(
                    f"--measure: {path} has no {measure!r}. {nearest(measure, figures)}"
                )
            if math.isfinite(figures[measure]):
                self.values[config.seed] = figures[measure]
            else:
                self.failed.append(config.seed)
        if not self.values:
            raise UsageError(f"{path} has no finished run with a {measure}. Finish its runs first.")

    def about(self) -> dict[str, Any]:
        seeds = sorted(self.values)
        values = [self.values[seed] for seed in seeds]
        mean = sum(values) / len(values)
        return {"mean": mean, "seeds": seeds, "values": values, "failed_seeds": self.failed}


def compare(
    a: str | Path, b: str | Path, measure: str = "return", *, trust: bool = False
) -> dict[str, Any]:
    """A less B in the final evaluation, with a 95% interval over seeds; NaN with a single one.

    Runs are paired if both conditions have the same seeds. `notes` says what weakens the result.
    """
    conditions = [_Condition(path, measure, trust) for path in (a, b)]
    first, second = (each.about() for each in conditions)
    paired, fewest = (
        first["seeds"] == second["seeds"],
        min(len(first["seeds"]), len(second["seeds"])),
    )
    gap, low, high = map(float, difference(first["values"], second["values"], paired))
    notes = [
        f"Seeds {', '.join(map(str, each.failed))} of {path} have no result, and are left out."
        for path, each in zip((a, b), conditions, strict=True)
        if each.failed
    ]
    notes += [line for each in conditions for line in each.gaps]
    if fewest < ENOUGH_SEEDS:
        notes.append(f"Too few seeds to tell: {fewest}. Run at least {ENOUGH_SEEDS}, or better 5.")
    if not paired and set(first["seeds"]) & set(second["seeds"]):
        notes.append("Only some seeds are shared, so the runs are not paired.")
    tasks = [(each.config.env, each.config.team_sizes[-1]) for each in conditions]
    if tasks[0] != tasks[1]:
        notes.append("The environments or the final team sizes differ, and so do their scales.")
    if any(each.config.has_sides for each in conditions):
        notes.append("Each run was scored against its own other side. A tournament is fairer.")
    return {
        "measure": measure,
        "difference": gap,
        "low": low,
        "high": high,
        "probability_of_improvement": probability_of_improvement(first["values"], second["values"]),
        "paired": paired,
        "enough_seeds": fewest >= ENOUGH_SEEDS,
        "a": first,
        "b": second,
        "notes": notes,
    }

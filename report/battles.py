"""The runs of examples/tasks on StarCraft battles. They are no part of the declared study."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

from marl_epc.records.archive import Archive, ArchivedRun
from report import cells
from report.cells import Table

PUBLISHED = {"2s3z": 95, "5m_vs_6m": 10, "10m_vs_11m": 67, "27m_vs_30m": 80}
"""Per cent won after 10 million steps, read by eye from Mava's plots."""
MARINES = ("5m_vs_6m", "10m_vs_11m", "27m_vs_30m")
"""The stages of one curriculum."""


class Battles:
    """An archive of MAP/seed-S, whose last stage is on that map, and of scratch-MAP/seed-S."""

    def __init__(self, path: Path):
        archive = Archive(path)
        self._runs = archive.runs()
        self._seconds: dict[str, list[float]] = json.loads(archive.read("seconds.json"))

    def runs(self, name: str) -> list[ArchivedRun]:
        return [run for run in self._runs if run.path.parent.name == name]

    def _so_far(self, name: str) -> tuple[str, ...]:
        return MARINES[: MARINES.index(name) + 1] if name in MARINES else (name,)

    def minutes(self, name: str) -> str:
        """Of one core, for the whole commands of this stage and those before it."""
        return f"{sum(fmean(self._seconds[each]) for each in self._so_far(name)) / 60:.0f}"

    def steps(self, name: str) -> str:
        last = (self.runs(each)[0].read_summary()["stages"][-1] for each in self._so_far(name))
        return cells.millions([sum(stage["games"][0]["env_steps"] for stage in last)])

    def won(self, name: str, evaluation: str = "evaluation") -> str:
        summaries: list[Any] = [run.read_summary() for run in self.runs(name)]
        return ", ".join(f"{100 * each[evaluation]['success_rate']:.1f}" for each in summaries)

    def table(self) -> Table:
        rows = [["Map", "Steps, M", "Minutes", "Won by seed, %", "Greedy", "Published, 10M steps"]]
        for name in (*PUBLISHED, *(f"scratch-{each}" for each in MARINES[1:])):
            own = name.removeprefix("scratch-")
            label = name if name == own else f"{own}, scratch"
            published = f"About {PUBLISHED[name]}" if name == own else ""
            wins = self.won(name), self.won(name, "greedy_evaluation")
            rows.append([label, self.steps(name), self.minutes(name), *wins, published])
        return rows

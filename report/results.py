"""The archived runs of the study, and each method's figures by seed."""

import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any

from marl_epc.config import Config
from marl_epc.errors import UsageError
from marl_epc.formats import CONFIG, Summary
from marl_epc.records.archive import Archive, ArchivedRun
from marl_epc.study.plan import Entry
from marl_epc.teams.comparison import is_proven
from report.plan import BEST, Plan, clone_of, method_of, part_of

SCORES = "scores.json"
RETURN, SUCCESS, SCORE, RANDOM = "mean_return", "success_rate", "score", "random"
STEPS = ("env_steps", "evaluation_steps")


def home_of(entry: Entry) -> PurePosixPath:
    """A run's folder in its part's archive."""
    return PurePosixPath(entry.condition, entry.folder.path.name)


def tournament_of(seed: int) -> str:
    return f"tournaments/seed-{seed}.json"


@dataclass(frozen=True)
class Run:
    entry: Entry
    folder: ArchivedRun

    @functools.cached_property
    def config(self) -> Config:
        return self.folder.read_config()

    @functools.cached_property
    def summary(self) -> Summary:
        return self.folder.read_summary()

    @functools.cached_property
    def scores(self) -> list[dict[str, Any]]:
        """Per stage, what `scoring.scores` measured."""
        return self.folder.read_table(self.folder.path / SCORES)["stages"]

    def stage_of(self, size: int) -> int:
        """The last with at most this many agents."""
        return max(n for n, each in enumerate(self.entry.config.team_sizes) if each <= size)

    def winner(self, size: int) -> dict[str, float]:
        stage = self.stage_of(size)
        return self.scores[stage]["games"][self.summary["stages"][stage]["winner"]]

    def spent(self, size: int, *keys: str) -> float:
        """The sum of these counts over all games up to that size."""
        stages: list[Any] = self.summary["stages"][: self.stage_of(size) + 1]
        return sum(game[key] for stage in stages for game in stage["games"] for key in keys)


class Results:
    """As much of a plan as the archives in a folder hold."""

    def __init__(self, plan: Plan, folder: Path):
        self.plan, self.folder, self._runs = plan, folder, {}
        self.figures = functools.cache(self._figures)
        paths = {part: folder / f"{part}.zip" for part in plan.parts}
        self._archives = {part: Archive(path) for part, path in paths.items() if path.exists()}
        for entry in plan.entries:
            archive = self._archives.get(part_of(entry))
            if archive and f"{home_of(entry)}/{CONFIG}" in archive.names:
                self._runs[home_of(entry)] = run = Run(entry, ArchivedRun(archive, home_of(entry)))
                _check_declared(run, plan.declared[entry.condition])

    def run(self, entry: Entry) -> Run | None:
        return self._runs.get(home_of(entry))

    @property
    def runs(self) -> list[Run]:
        return list(self._runs.values())

    def is_complete(self, part: str) -> bool:
        return all(map(self.run, self.plan.entries_of(part)))

    def teams(self, part: str, seed: int, size: int) -> dict[str, list[Run]]:
        """The methods whose runs are all in."""
        return {
            method: [self._runs[home_of(entry)] for entry in entries]
            for method, entries in self.plan.teams(part, seed, size).items()
            if all(map(self.run, entries))
        }

    def _blocks(self, part: str, method: str, size: int) -> list[list[Run]]:
        blocks = (self.teams(part, seed, size) for seed in self.plan.seeds(part))
        return [teams[method] for teams in blocks if method in teams]

    def runs_of(self, part: str, method: str, size: int) -> list[Run]:
        """Those whose teams are the method's."""
        return [run for runs in self._blocks(part, method, size) for run in _kept(method, runs)]

    def spent(self, part: str, method: str, size: int, *keys: str) -> list[float]:
        """What each of the method's teams took up to that size."""
        total: Any = sum if method == BEST else fmean
        blocks = self._blocks(part, method, size)
        return [total(run.spent(size, *keys) for run in runs) for runs in blocks]

    def steps(self, part: str, method: str, size: int) -> list[float]:
        """With the evaluations."""
        return self.spent(part, method, size, *STEPS)

    def first_games(self, part: str) -> list[float]:
        """The return of every game in EPC's first stage, on all seeds of a part with one side."""
        runs = self.runs_of(part, "epc", self.plan.sizes(part)[0])
        return [game[RETURN] for run in runs for game in run.scores[0]["games"] if game]

    def _tournament(self, part: str, seed: int, size: int) -> dict[str, Any]:
        return json.loads(self._archives[part].read(tournament_of(seed)))[str(size)]

    def head_to_head(self, part: str, first: str, second: str) -> list[float]:
        """Per seed, the first method's lead in its matches with the second, at the largest size."""
        size = self.plan.sizes(part)[-1]
        return [
            lead(self._tournament(part, seed, size), first, second)
            for seed in self.plan.seeds(part)
            if {first, second} <= self.teams(part, seed, size).keys()
        ]

    def _measured(self, teams: dict[str, list[Run]], size: int) -> dict[str, dict[str, float]]:
        """With one side. A method with several runs has their mean."""
        figures = {}
        for method, runs in teams.items():
            if method == clone_of(method_of(runs[0].entry)):
                stage = self.plan.clone_sizes(runs[0].entry).index(size)
                played = [run.scores[stage]["clone"]["team"] for run in runs]
                figures[RANDOM] = runs[0].scores[stage]["clone"][RANDOM]
            else:
                played = [run.winner(size) for run in _kept(method, runs)]
                figures[RANDOM] = runs[0].scores[runs[0].stage_of(size)][RANDOM]
            figures[method] = {key: fmean(each[key] for each in played) for key in played[0]}
        return figures

    def _figures(self, part: str, seed: int, size: int) -> dict[str, dict[str, float]]:
        """The measures of each method's best team, and of random play.

        A `score` is the return on a scale from random play, 0, to the best of these teams, 1.
        There is none until all of them are in.
        """
        if not (teams := self.teams(part, seed, size)):
            return {}
        if self.plan.block(part, seed)[0].config.has_sides:
            figures = tournament_figures(self._tournament(part, seed, size))
        else:
            figures = self._measured(teams, size)
        if len(teams) < len(self.plan.teams(part, seed, size)):
            return figures
        floor, span = figures[RANDOM][RETURN], span_of(figures)
        return {
            method: each | {SCORE: (each[RETURN] - floor) / span if span else 0.0}
            for method, each in figures.items()
        }

    def values(self, part: str, method: str, size: int, measure: str) -> dict[int, float]:
        """By seed."""
        blocks = {seed: self.figures(part, seed, size) for seed in self.plan.seeds(part)}
        own = {seed: each.get(method, {}) for seed, each in blocks.items()}
        return {seed: each[measure] for seed, each in own.items() if measure in each}


def _check_declared(run: Run, declared: Iterable[str]) -> None:
    """What the study leaves to the defaults may differ, since those can change after a run."""
    stored, wanted = (json.loads(json.dumps(c.identity())) for c in (run.config, run.entry.config))
    for name in sorted(wanted.keys() & {*declared, "algorithm", "env", "seed"}):
        if stored.get(name) != wanted[name]:
            raise UsageError(
                f"{run.folder.path} was run with {name} = {stored.get(name)}, but the study now "
                f"says {wanted[name]}. Rename the condition, or move that archive away."
            )


def _kept(method: str, runs: list[Run]) -> list[Run]:
    """The best run is chosen as EPC would, by its own evaluation and not by the study's."""

    def merit(run: Run) -> tuple[bool, float]:
        return is_proven(run.summary["evaluation"]), run.summary["evaluation"]["mean_return"]

    return [max(runs, key=merit)] if method == BEST else runs


def span_of(figures: dict[str, dict[str, float]]) -> float:
    """The return between random play and the best team: a score of 1."""
    return max(each[RETURN] for each in figures.values()) - figures[RANDOM][RETURN]


def lead(tournament: dict[str, Any], first: str, second: str) -> float:
    """One entrant's return minus another's where they meet, summed over the two sides."""
    one, other = (tournament["runs"].index(name) for name in (first, second))
    sides = (table["matches"] for table in tournament["sides"].values())
    return sum(matches[one][other][RETURN] - matches[other][one][RETURN] for matches in sides)


def tournament_figures(tournament: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Each entrant's SIDE/MEASURE as means over the trained opponents, and its two returns' sum."""
    names, figures = tournament["runs"], {}
    for row, name in enumerate(names):
        own: dict[str, float] = {}
        for side, table in tournament["sides"].items():
            matches = [m for m, other in zip(table["matches"][row], names, strict=True)
                       if other != RANDOM]  # fmt: skip
            own |= {f"{side}/{key}": fmean(match[key] for match in matches) for key in matches[0]}
        figures[name] = own | {RETURN: sum(own[f"{side}/{RETURN}"] for side in tournament["sides"])}
    return figures

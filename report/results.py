"""Read the study's archived runs, and collect each method's outcomes."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import NamedTuple

import numpy as np

from marl_epc.errors import UsageError
from marl_epc.formats import CONFIG, SUMMARY, Summary
from marl_epc.records.archive import Archive, ArchivedRun
from marl_epc.utils.options import Options
from report.plan import GROUP, TWIN, VANILLA, Declared, Plan
from report.scoring import CLONE, FITNESS, RANDOM, RETURN, SUCCESS, TEAM, Metrics, Scores

SCORES = "scores.json"
BEST = "best"
"""The method that picks the best of a group of vanilla curricula."""


class Cost(NamedTuple):
    """The training of all games in some stages of a run. Seconds are those of one core."""

    env_steps: float
    agent_steps: float
    seconds: float


@dataclass(frozen=True)
class Run:
    """A finished run's records."""

    folder: ArchivedRun
    config: Options
    summary: Summary
    scores: Scores

    def cost(self, size: int) -> Cost:
        """Add up the training of the stages with at most `size` agents."""
        stages = [each for each in self.summary["stages"] if each["num_agents"] <= size]
        games = [(each["num_agents"], game) for each in stages for game in each["games"]]
        return Cost(
            sum(game["env_steps"] for _, game in games),
            sum(agents * game["env_steps"] for agents, game in games),
            sum(game["seconds"] for _, game in games),
        )

    def curve(self, measure: str, points: int) -> np.ndarray:
        """Return the learning curve of the final team in its last stage, as (2, `points`) steps and
        values. The steps are evenly spaced on a logarithmic axis. A value is the mean over the
        training episodes that ended near its step, and is NaN before any has ended."""
        stages = self.summary["stages"]
        rows = self.folder.read_metrics(len(stages) - 1, stages[-1]["winner"])
        logged = np.unique([0, *(row["step"] for row in rows)])
        # A row sums up the steps since the row before, so it stands for the middle of those.
        middle = dict(zip(logged[1:], (logged[:-1] + logged[1:]) / 2, strict=True))
        steps, values, episodes = np.transpose(
            [
                (middle[row["step"]], dict(row["train"])[measure], row["train"]["episodes"])
                for row in rows
                if "train" in row
            ]
        )
        grid = np.geomspace(logged[1] / 2, logged[-1], points)
        counts, step_sums, value_sums = (
            np.histogram(steps, [0, *grid], weights=episodes * each)[0]
            for each in (1, steps, values)
        )
        known = counts > 0
        mean_steps, means = (sums[known] / counts[known] for sums in (step_sums, value_sums))
        return np.stack([grid, np.interp(grid, mean_steps, means, left=np.nan)])

    def steps_to_success(self, rate: float) -> float:
        """Return the environment steps that the final team took at its own size until this share of
        its training episodes succeeded, or infinity if they never did."""
        steps, rates = self.curve(SUCCESS, 200)
        return float(np.min(steps[rates >= rate], initial=np.inf))


class Outcome(NamedTuple):
    """A team's metrics on fresh episodes, with the run that gave it and what it cost."""

    run: Declared
    metrics: Metrics
    cost: Cost


def _read(archive: Archive, run: Declared, declared: Options) -> Run:
    """Read a run, and raise a `UsageError` if it had other values of the `declared` options. Those
    left to the defaults may differ, since defaults can change after a study."""
    config, summary, scores = (
        json.loads(archive.read(f"{run.home}/{name}")) for name in (CONFIG, SUMMARY, SCORES)
    )
    stored = config | {"algorithm": config["algorithm"].removesuffix("_epc")}
    for name, wanted in (declared | {"seed": run.seed}).items():
        found = stored.get(name)
        is_same = found in (wanted, [wanted]) or (
            isinstance(wanted, dict) and wanted.items() <= (found or {}).items()
        )
        if name not in ("seeds", "preset") and not is_same:
            raise UsageError(
                f"{archive.path / run.home} was run with {name} = {found}, but the study now says "
                f"{wanted}. Rename the condition, or move that archive away."
            )
    return Run(ArchivedRun(archive, PurePosixPath(run.home)), config, summary, scores)


def _best_of(group: list[Outcome]) -> Outcome:
    """Pick the fittest of several teams, at the cost of them all. With two sides, each is picked
    separately, as EPC does."""
    metrics: Metrics = {}
    sides = [name.removesuffix(FITNESS) for name in group[0].metrics if name.endswith(FITNESS)]
    for side in sides:  # such as "sheep/", or "" for a whole team
        fittest = max(group, key=lambda each: each.metrics[side + FITNESS])
        metrics |= {name: x for name, x in fittest.metrics.items() if name.startswith(side)}
    metrics[RETURN] = sum(metrics[side + RETURN] for side in sides)
    cost = Cost(*map(sum, zip(*(each.cost for each in group), strict=True)))
    return Outcome(group[0].run, metrics, cost)


class Results:
    """As many of a plan's runs as the archives in a folder hold."""

    def __init__(self, plan: Plan, folder: Path):
        self.plan, self.folder = plan, folder
        self.runs: dict[Declared, Run] = {}
        self._outcomes: dict[tuple[str, str, int], list[Outcome]] = defaultdict(list)
        for part in plan.parts:
            if (path := plan.archive(folder, part)).exists():
                archive = Archive(path)
                for run in plan.runs_of(part):
                    if f"{run.home}/{CONFIG}" in archive.names:
                        self._add(run, _read(archive, run, plan.options[run.condition]))

    def _add(self, declared: Declared, run: Run) -> None:
        self.runs[declared] = run
        for key, players in run.scores.items():
            size = int(key)
            methods = {TEAM: (declared.method, size), RANDOM: (RANDOM, 0)}
            if declared.method == VANILLA:
                methods[CLONE] = CLONE, size - 1
            for player, (method, trained_to) in methods.items():
                if player in players:
                    outcome = Outcome(declared, players[player], run.cost(trained_to))
                    self._outcomes[declared.part, method, size].append(outcome)

    def is_complete(self, part: str) -> bool:
        return all(run in self.runs for run in self.plan.runs_of(part))

    def first_run(self, condition: str) -> Run | None:
        return self.runs.get(Declared(condition, self.plan.options[condition]["seeds"][0]))

    def teams_of(self, part: str) -> list[tuple[str, int]]:
        """List each method and size at which a part has results, size by size."""
        trained = dict.fromkeys(run.method for run in self.plan.runs_of(part))
        methods = dict.fromkeys((RANDOM, "scratch", *trained, CLONE, BEST))
        pairs = ((method, size) for size in self.plan.parts[part].sizes for method in methods)
        return [pair for pair in pairs if self.outcomes(part, *pair)]

    def outcomes(self, part: str, method: str, size: int) -> list[Outcome]:
        """List a method's teams of one size. A method of another part is named "PART-METHOD"."""
        if "-" in method:
            part, method = method.split("-")
        if method == BEST:
            return [_best_of(group) for group in self.groups(part, size)]
        if method == "scratch" and (part, method, size) not in self._outcomes:
            # The first stage of the vanilla curriculum is a training from scratch.
            lines = self.outcomes(part, VANILLA, size)
            return [each for each in lines if self.runs[each.run].config["num_agents"] == size]
        return self._outcomes.get((part, method, size), [])

    def groups(self, part: str, size: int) -> list[list[Outcome]]:
        """Sort the vanilla curricula's teams of one size into their groups of seeds."""
        groups = defaultdict(list)
        for outcome in self.outcomes(part, VANILLA, size):
            groups[outcome.run.seed % GROUP].append(outcome)
        return [group for group in groups.values() if len(group) > 1]

    def values(self, part: str, method: str, size: int, measure: str = RETURN) -> list[float]:
        return [each.metrics[measure] for each in self.outcomes(part, method, size)]

    def solved(self, part: str, method: str, size: int) -> list[bool]:
        return [rate >= self.plan.solved for rate in self.values(part, method, size, SUCCESS)]

    def scores(self, part: str, method: str, size: int) -> list[float]:
        """Put a method's returns on the scale from random play, 0, to the mean of the best method
        of that part and size, 100."""
        values = self.values(part, method, size)
        if not values:
            return []
        floor = fmean(self.values(part, RANDOM, size))
        methods = {run.method for run in self.plan.runs_of(part)} - {TWIN}
        best = max(fmean(own) for name in methods if (own := self.values(part, name, size)))
        return [100 * (value - floor) / (abs(best - floor) or 1) for value in values]

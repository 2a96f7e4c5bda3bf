"""What a run prints."""

import shutil
import time
from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np

from marl_epc.config import Config
from marl_epc.config.plan import agent_steps
from marl_epc.envs import spec_of
from marl_epc.envs.episodes import CUT_SHORT
from marl_epc.envs.registry import SHOWN_MEASURES, SHOWN_SHARES
from marl_epc.formats import Evaluation, StageResult, Summary, proven_options
from marl_epc.records.opening import changes, notes
from marl_epc.records.rows import flat_row
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.comparison import standard_error
from marl_epc.training.jobs import Job, Report
from marl_epc.utils.console import is_terminal, quoted, say

Callback = Callable[[dict[str, Any]], object]

LOG_SECONDS = 5
"""The time between progress lines where the output is not a terminal."""
WORDS = {
    "team": 'one candidate. Its training is called a "game", as in the progress lines',
    "steps": "those of the environment that it trained on",
    "episodes": "how many tested it. Teams that are hard to tell apart play more",
    "return before": "that of the parents' copy, before any training at this size",
    "return": "the reward of all agents in an episode, as a mean +- its standard error",
    "success": "the share of these test episodes in which the team finished its task",
    "coverage": "the share of targets that an agent covers at an episode's end",
    "throughput": "the goals that all robots reach in one step",
    "parents": "the teams of the stage before whose agents were copied into this one",
    "wins": "the stage's best, or one of those that tie",
    "survives": "also a parent in the next stage, as the winner is",
    "explored again": "the parents' copy failed, as is usual if new agents have new jobs, so it "
    "was made more random",
    "training did not help": "the parents' copy did better, and is kept",
}
"""Each is explained under the first table that has it."""
SIDES_WORDS = {
    word: WORDS[word]
    for word in ("team", "steps", "parents", "wins", "survives", "training did not help")
} | {"return": "a side's reward in an episode, as a mean over opponents +- its standard error"}


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _measures(result: Mapping[str, Any]) -> dict[str, str]:
    found = {name: result[name] for name in SHOWN_MEASURES if result.get(name) is not None}
    return {
        name: f"{x:.{1 if 0.95 < x < 1 else 0}%}" if name in SHOWN_SHARES else f"{x:.2f}"
        for name, x in found.items()
    }


def describe(result: Mapping[str, Any]) -> str:
    """An evaluation in one line."""
    parts = [] if result["success_rate"] is None else [f"success {result['success_rate']:.0%}"]
    parts += [f"{name} {text}" for name, text in _measures(result).items()]
    returns = {f"{side} ": each for side, each in result.get("sides", {}).items()} or {"": result}
    parts += [f"{side}return {each['mean_return']:.2f}" for side, each in returns.items()]
    return ", ".join([*parts, f"length {result['mean_length']:.1f}"])


def caveats(result: Mapping[str, Any]) -> list[str]:
    """What an evaluation's figures leave out."""
    lines = [
        f"{name} was NaN or infinite in {share:.0%} of the episodes, which its mean leaves out."
        for name, share in result.get("not_finite", {}).items()
    ]
    lines += [
        f"{name} was reported in {share:.0%} of the episodes, and its mean is over those."
        for name, share in result.get("reported_in", {}).items()
    ]
    if share := result.get(CUT_SHORT):
        lines.append(
            f"We cut {share:.0%} of the episodes, which had not ended by our own limit. "
            "--max_steps gives another."
        )
    return lines


def table(rows: list[list[str]], left: Container[int] = ()) -> str:
    """Indented columns, aligned right but for those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def _side_cells(stage: StageResult, index: int, is_last: bool) -> dict[str, str]:
    """The same with two sides. A side's fitness is its mean return against all of the others."""
    game, cells, notes = stage["games"][index], {"team": str(index)}, []
    for name, side in game["sides"].items():
        cells[f"{name} parents"] = " and ".join(map(str, dict.fromkeys(side["parents"])))
        known = [each for each in side["against"] if each is not None]
        error = f" +- {np.std(known, ddof=1) / len(known) ** 0.5:.2f}" if len(known) > 1 else ""
        cells[f"{name} return"] = f"{side['fitness']:.2f}{error}" if known else "-"
        if index == stage.get("winners", {}).get(name):
            notes.append(f"{name} wins")
        elif side["selected"] and not is_last:
            notes.append(f"{name} survives")
    notes += ["training did not help a side"] * (game["kept"] == "inherited")
    cells |= {name: f"{value:g}" for name, value in game["options"].items()}
    note = ", ".join(notes) if game["evaluation"] else "diverged to NaN"
    return cells | {"steps": f"{game['env_steps']:,}", "": note or " "}


def _game_cells(stage: StageResult, index: int, is_last: bool) -> dict[str, str]:
    """A row of the stage table, by heading. A column that is empty for all games is left out."""
    game = stage["games"][index]
    evaluation, start = game["evaluation"], game.get("start_fitness")
    notes = []
    if index == stage.get("winner"):
        notes.append("wins")
    elif game["selected"] and not is_last:
        notes.append("survives")
    if game["fine_tuning"] == "bold":
        notes.append("explored again")
    if game["kept"] == "inherited":
        notes.append("training did not help")
    return {
        "team": str(index),
        "parents": " and ".join(map(str, dict.fromkeys(game["parents"]))),
        **{name: f"{value:g}" for name, value in game["options"].items()},
        "steps": f"{game['env_steps']:,}",
        "return before": "" if start is None else f"{start:.2f}",
        "return": _with_error(evaluation) if evaluation else "-",
        "success": percent(evaluation["success_rate"]) if evaluation else "",
        **_measures(evaluation or {}),
        "episodes": str(evaluation["episodes"]) if evaluation else "-",
        "": (", ".join(notes) if evaluation else "diverged to NaN") or " ",
    }


def _with_error(evaluation: Evaluation) -> str:
    error = f" +- {standard_error(evaluation):.2f}" if evaluation["episodes"] > 1 else ""
    return f"{evaluation['mean_return']:.2f}{error}"


class Progress:
    def __init__(self, config: Config, quiet: bool = False, callback: Callback | None = None):
        self.config, self.quiet, self.callback = config, quiet, callback
        self.told: dict[tuple[int, int], int] = {}
        self.work = [agent_steps(config, stage) for stage in range(config.stages)]
        """In one game of each stage. The time taken roughly follows it."""
        self.total = sum(work * config.games_in(stage) for stage, work in enumerate(self.work))
        size = config.team_sizes[-1]  # the final evaluation plays both sampled and greedily
        self.total += 2 * size * config.eval_episodes * config.episode_length(spec_of(config, size))
        self.shares: dict[tuple[int, int], float] = {}
        self.latest = ""
        self._latest: dict[tuple[int, int], str] = {}
        self._has_told_of_cuts = False
        self._explained: set[str] = set()
        self.origin: tuple[float, float] | None = None
        self.printed_at = 0.0

    def say(self, text: str) -> None:
        if not self.quiet:
            say(("\r\x1b[K" if is_terminal() else "") + text)

    def opening(self, folder: RunFolder) -> None:
        config = self.config
        name = config.algorithm.removesuffix("_epc").upper()
        sizes = " -> ".join(map(str, config.team_sizes))
        self.say(f"{name} on {config.env}, {sizes} agents, seed {config.seed}, in {folder.path}")
        for line in (*notes(config), *changes(config)):
            self.say(line)

    def skip(self, job: Job) -> None:
        self.shares[job.stage, job.game] = 1

    def update(self, job: Job, report: Report) -> None:
        name = f"stage {job.stage} game {job.game}"
        self.latest = self._latest.get(job.place, "")
        for line in report.episodes:
            self.say(f"{name} {line}")
        for row in report.rows:
            # A game that starts again from a checkpoint reports its earlier rows too.
            if self.callback and row["step"] > self.told.get(job.place, 0):
                self.told[job.place] = row["step"]
                self.callback(flat_row(self.config, job.stage, job.game, row))
            if "train" in row:
                self.latest = self._latest[job.place] = describe(row["train"])
                if CUT_SHORT in row["train"] and not self._has_told_of_cuts:
                    self._has_told_of_cuts = True
                    self.say(caveats(row["train"])[-1])
            if self.config.verbose:
                means = (f"{k} {np.mean(v):.4g}" for k, v in row["learner"].items())
                self.say(f"{name} step {row['step']}: {', '.join([self.latest, *means])}")

        is_new = (job.stage, job.game) not in self.shares
        self.shares[job.stage, job.game] = report.progress
        now, done = time.monotonic(), self._done()
        if self.origin is None:
            self.origin = now, done
        elif is_new:  # a resumed game brings along work that took no time
            self.origin = self.origin[0], self.origin[1] + report.progress * self.work[job.stage]
        gained = done - self.origin[1]
        if gained <= 0 or not self._latest:  # there is nothing to tell yet
            return
        eta = duration((self.total - done) * (now - self.origin[0]) / gained)
        parts = [f"{done / self.total:4.0%} ETA {eta}", f"{name}, {job.num_agents} agents"]
        self._status(" | ".join([*parts, self.latest or "no episode has ended yet"]))

    def selection(self, stage: int, played: int, matches: int) -> None:
        share = self._done() / self.total
        self._status(f"{share:4.0%} | stage {stage} selection, match {played} of {matches}")

    def concluding(self) -> None:
        self._status(f"{self._done() / self.total:4.0%} | the final evaluation")

    def _status(self, line: str) -> None:
        """It replaces the one before in a terminal, and is printed now and then elsewhere."""
        if not self.quiet and is_terminal():
            say("\r\x1b[K" + line[: shutil.get_terminal_size().columns - 1], end="")
        elif (now := time.monotonic()) - self.printed_at >= LOG_SECONDS:
            self.printed_at = now
            self.say(line)

    def _done(self) -> float:
        return sum(share * self.work[stage] for (stage, _), share in self.shares.items())

    def stage_table(self, number: int, stage: StageResult) -> None:
        row_of = _side_cells if self.config.has_sides else _game_cells
        is_last = number == self.config.stages - 1
        games = [row_of(stage, index, is_last) for index in range(len(stage["games"]))]
        columns = [name for name in max(games, key=len) if any(each.get(name) for each in games)]
        rows = [columns, *([cells.get(name, "") for name in columns] for cells in games)]
        lines = [f"\nStage {number}: {stage['num_agents']} agents", table(rows, [len(columns) - 1])]
        shown = [*columns, *(cells[""] for cells in games)]
        for word, meaning in (SIDES_WORDS if self.config.has_sides else WORDS).items():
            if word not in self._explained and any(word in each for each in shown):
                self._explained.add(word)
                lines.append(f"  {word}: {meaning}")
        if not all(game["updated"] for game in stage["games"]):
            lines.append("  The budget ended before the first update, so nothing was learned.")
        self.say("\n".join(line.rstrip() for line in lines) + "\n")

    def closing(self, folder: RunFolder, summary: Summary) -> None:
        time_taken = duration(summary["wall_seconds"])
        if not np.isfinite(
            [summary["evaluation"]["mean_return"], summary["greedy_evaluation"]["mean_return"]]
        ).all():
            self.say(
                "The final evaluation diverged: the environment gave a reward that is not finite. "
                "The team is saved, and summary.json has null for that return."
            )
        for line in caveats(summary["evaluation"]):
            self.say(line)
        greedy = summary["greedy_evaluation"]
        ways = [f"  greedy:  {describe(greedy)}"]
        if greedy["episodes"] < summary["evaluation"]["episodes"]:
            ways[0] += f", on only {greedy['episodes']} episodes"
        if CUT_SHORT in greedy:
            ways[0] += f"; {greedy['cut_short']:.0%} did not end, and were cut short"
        meaning = "  Greedy agents take their best action"
        if not summary.get("plays_greedily"):
            ways.insert(0, f"  sampled: {describe(summary['evaluation'])}")
            meaning += "; sampled ones draw it, as in training"
        self.say(
            f"Final team of {summary['num_agents']}, on {summary['evaluation']['episodes']} fresh "
            "episodes (length is an episode's steps):\n" + "\n".join([*ways, f"{meaning}."])
        )
        self.say(
            f"{summary['env_steps']:,} environment steps in {time_taken}. Next:\n"
            f"  {folder.command('replay')}\n"
            f"  {folder.command('evaluate')} --episodes 1000\n"
            f"  {folder.command('plot')} --out curves.png\n"
            f"  tensorboard --logdir={quoted(str(folder.path))}"
        )
        games = [stage["games"] for stage in summary["stages"]]
        if options := proven_options(games, summary["stages"][-1]["winner"]):
            flags = " ".join(f"--{name} {value:g}" for name, value in options.items())
            self.say(f"The winner's settings: {flags}")

"""The commands that play or export a trained team."""

from __future__ import annotations

import io
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from marl_epc.envs import spec_of
from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.registry import SHOWN_MEASURES
from marl_epc.epc.crossing import resized
from marl_epc.errors import UsageError, as_run_error
from marl_epc.formats import Evaluation
from marl_epc.records.finding import find_team, unfinished_note
from marl_epc.records.wording import caveats, describe, table
from marl_epc.teams.comparison import standard_error
from marl_epc.teams.genome import Genome
from marl_epc.utils.console import output_to_stderr, say
from marl_epc.utils.options import Options, check_fields, option
from marl_epc.utils.storage import check_output, to_json, write_output

if TYPE_CHECKING:  # it imports torch, which bad input should not wait for
    from marl_epc.teams.team import Team

RANDOM = "random"
_RUN = "a run folder, or a team that comes with the package, such as pretrained:NAME"

_BY_SEAT = {
    "furthest_room": "the highest that each agent reached, from 0",
    "plate_held": "the share of steps that each plate stayed down, once pressed",
}


def _stored_team(run: str) -> Genome:
    """The team that a RUN argument names. It says so if the run is unfinished."""
    genome = find_team(Path(run))
    if note := unfinished_note(Path(run), genome):
        print(note, file=sys.stderr)
    return genome


def _team(genome: Genome, num_agents: int | None, env_args: Options | None = None) -> Team:
    from marl_epc.teams.team import Team

    return Team.from_genome(resized(genome, num_agents, env_args or {}))


def _team_in(run: str, num_agents: int | None, env_args: Options, max_steps: int | None) -> Team:
    """A run's team at this size, in its environment with other arguments or another time limit."""
    team = _team(_stored_team(run), num_agents, env_args)
    if not (env_args or max_steps):
        return team
    from marl_epc.teams.evaluation import moved

    team, setting = moved(team, None, env_args, max_steps)
    return type(team)(setting, spec_of(setting, team.num_agents), team.policy)


def _figures(figures: dict[str, float]) -> str:
    shown = {k.removeprefix("mean_"): v for k, v in figures.items() if k != "std_return"}
    return ", ".join(f"{name} {value:.2f}" for name, value in shown.items())


@dataclass(frozen=True)
class Play:
    """The options of the commands that play a team."""

    target: ClassVar[tuple[Any, ...]] = ("RUN", _RUN)
    seed: int = option(0, "fixes the episodes", low=0, high=2**32 - 1)
    greedy: bool = option(False, "take the likeliest action instead of sampling")
    num_agents: int | None = option(None, "clone the team to this size", low=1, high=MAX_AGENTS)

    def team(self, run: str) -> Team:
        return _team(_stored_team(run), self.num_agents)


@dataclass(frozen=True)
class Evaluate(Play):
    """Play a run's final team and print its results."""

    num_agents: tuple[int, ...] | None = option(  # type: ignore[assignment]
        None, "clone the team to this size, or to each of these", low=1, high=MAX_AGENTS
    )
    episodes: int = option(100, "episodes to play", low=1, high=10**7)
    json: bool = option(False, "print one JSON object, or a list for several sizes, and no more")
    env: str | None = option(None, "play in another environment that has the same spaces")
    env_args: dict[str, Any] = option({}, "arguments of the environment")
    max_steps: int | None = option(None, "time limit (default: the run's)", low=1, high=10**6)
    opponent: str | None = option(
        None, f"each side meets the other side of this run, or of {RANDOM}"
    )
    out: str | None = option(None, "also plot the results by size in this .png, .svg or .pdf file")

    def __call__(self, run: str) -> None:
        if self.out:
            check_output(self.out, (".png", ".svg", ".pdf"))
        given: Any = self.num_agents
        sizes = given if isinstance(given, tuple) else (given,)
        with output_to_stderr(), as_run_error("The evaluation"):  # environments may print
            own = {} if self.env else self.env_args
            genome = _stored_team(run)
            teams = [_team(genome, size, own) for size in sizes]
            from marl_epc.teams.evaluation import moved

            for team in teams:  # so that a bad size fails at once
                moved(team, self.env, self.env_args, self.max_steps)
            results = [self._result(team, size) for team, size in zip(teams, sizes, strict=True)]
        if self.out:
            from marl_epc.plots import save
            from marl_epc.plots.sizes import of_one_team

            save(lambda: of_one_team(results), self.out)
        if self.json:
            print(to_json(results if len(results) > 1 else results[0]))
            return
        for team, result in zip(teams, results, strict=True):
            self._tell(team, result)
        if results[0]["success_rate"] is None and not teams[0].spec.sides:
            print("This environment has no measure of success.")
        if self.out:
            say(f"Wrote {self.out}")

    def _result(self, team: Any, size: int | None) -> dict[str, Any]:
        from marl_epc.teams.evaluation import evaluate

        other: Any = self.opponent
        other = other if other in (None, RANDOM) else _team(_stored_team(other), size)
        where = self.env, self.env_args, self.max_steps
        return evaluate(team, self.episodes, self.seed, self.greedy, *where, other)

    def _tell(self, team: Any, result: dict[str, Any]) -> None:
        play = "greedy" if result["greedy"] else "sampled"
        play += f", against {self.opponent}" if self.opponent else ""
        say(f"{team.num_agents} agents, {self.episodes} episodes, {play}: {describe(result)}")
        for key, whose in (("sides", ""), ("opponent_sides", "the opponent's ")):
            for side, figures in result.get(key, {}).items():
                say(f"  {whose}{side}: {_figures(figures)}")
        for name, values in result.items():
            if isinstance(values, float) and name not in (
                *Evaluation.__annotations__,
                *SHOWN_MEASURES,
            ):
                say(f"  {name}: {values:.4g}")
            elif isinstance(values, list):
                words = _BY_SEAT.get(name, "one for each agent")
                say(f"  {name} ({words}): {' '.join(f'{value:.2f}' for value in values)}")
        for line in caveats(result):
            say(line)


@dataclass(frozen=True)
class Replay(Play):
    """Show an episode in a window or the terminal, or record it."""

    out: str | None = option(None, "write this .gif file instead of showing")
    env_args: dict[str, Any] = option({}, "arguments of the environment")
    max_steps: int | None = option(None, "time limit (default: the run's)", low=1, high=10**6)

    def __call__(self, run: str) -> None:
        path = check_output(self.out, (".gif",)) if self.out else None
        team = _team_in(run, self.num_agents, self.env_args, self.max_steps)
        from marl_epc.teams import video

        with as_run_error("The episode"):
            if path is None:
                return video.show(team, self.seed, self.greedy)
            buffer = io.BytesIO()
            video.film(team, self.seed, self.greedy, buffer)
        write_output(path, buffer.getvalue())
        return say(f"Wrote {path}")


@dataclass(frozen=True)
class Tournament(Play):
    """Play every run's sides against every run's, and print the table."""

    target: ClassVar = ("RUN", f"runs of one game with two sides, or {RANDOM}", True)
    episodes: int = option(200, "episodes of each match", low=2, high=10**6)
    json: bool = option(False, "print one JSON object and nothing else")
    out: str | None = option(None, "also draw the table in this .png, .svg or .pdf file")

    def __call__(self, runs: list[str]) -> None:
        if self.out:
            check_output(self.out, (".png", ".svg", ".pdf"))
        if len(set(runs)) < len(runs):
            raise UsageError("A run is named twice. Keep one: each also meets its own other side.")
        with output_to_stderr(), as_run_error("The tournament"):
            teams = {run: None if run == RANDOM else self.team(run) for run in runs}
            from marl_epc.teams.tournament import tournament

            result = tournament(teams, self.episodes, self.seed, self.greedy)
        say(to_json(result) if self.json else self._tables(result))
        if self.out:
            from marl_epc.plots import save
            from marl_epc.plots.table import tournament_table

            save(lambda: tournament_table(result, runs), self.out)

    def _tables(self, result: dict[str, Any]) -> str:
        lines = [f"{result['num_agents']} agents, {self.episodes} episodes a match."]
        for side, part in result["sides"].items():
            usual = (
                "mean_return",
                "low",
                "high",
                "normalised",
                "normalised_low",
                "normalised_high",
            )
            measures = [name for name in part["scores"][0] if name not in usual]
            opponents = [f"v {number}" for number in range(1, len(result["runs"]) + 1)]
            rows = [["", "run", *opponents, "mean [95%]", "normalised", *measures]]
            for index, (cells, score) in enumerate(
                zip(part["matches"], part["scores"], strict=True)
            ):
                mean, low, high, scaled = (f"{score[name]:.2f}" for name in usual[:4])
                rows.append([str(index + 1), result["runs"][index]])
                rows[-1] += [f"{cell['mean_return']:.2f}" for cell in cells]
                rows[-1] += [f"{mean} [{low}, {high}]", scaled.replace("nan", "-")]
                rows[-1] += [f"{score[name]:.2f}" for name in measures]
            lines += [f"\nReturn of each run's {side} side, by opponent:", table(rows, [1])]
        lines.append("\nIntervals are over episodes, not over seeds of training.")
        return "\n".join(lines + result["notes"])


@dataclass(frozen=True)
class Crossplay(Tournament):
    """Play half of each run's team with half of every other's, and print the table."""

    target: ClassVar = ("RUN", "runs of one game with one side", True)

    def __call__(self, runs: list[str]) -> None:
        if self.out:
            check_output(self.out, (".png", ".svg", ".pdf"))
        if len(set(runs)) < len(runs):
            raise UsageError("A run is named twice. Keep one: each also plays with itself.")
        with output_to_stderr(), as_run_error("The cross-play"):
            teams = {run: self.team(run) for run in runs}
            from marl_epc.teams.crossplay import crossplay

            result = crossplay(teams, self.episodes, self.seed, self.greedy)
        say(to_json(result) if self.json else self._tables(result))
        if self.out:
            from marl_epc.plots import save
            from marl_epc.plots.table import crossplay_table

            save(lambda: crossplay_table(result), self.out)

    def _tables(self, result: dict[str, Any]) -> str:
        numbers, gap = [str(n) for n in range(1, len(result["runs"]) + 1)], result["gap"]
        rows = [["", "first half from", *(f"with {number}" for number in numbers)]]
        for number, run, returns in zip(numbers, result["runs"], result["returns"], strict=True):
            rows.append([number, run, *(f"{each:.2f}" for each in returns)])
        lines = [
            f"Team return, {result['num_agents']} agents, {self.episodes} episodes a pair:",
            table(rows, [1]),
            f"With itself less with strangers: {gap['value']:.2f}, 95% interval "
            f"[{gap['low']:.2f}, {gap['high']:.2f}] over {gap['over']}.",
        ]
        return "\n".join(lines + result["notes"])


@dataclass(frozen=True)
class Export:
    """Write a team as ONNX, from its environment's observations to actions."""

    target: ClassVar = ("RUN", _RUN)
    out: str | None = option(None, "the .onnx file to write (required)")
    num_agents: int | None = option(None, "clone the team to this size", low=1, high=MAX_AGENTS)
    per_agent: bool = option(False, "one agent's graph, for any batch and any size of its sets")
    seat: int | None = option(
        None,
        "the agent to export, where they are of several kinds",
        low=0,
        needs=("--per_agent", lambda export: export.per_agent),
    )
    sampled: bool = option(
        False, "the graph samples its actions (default: unless greedy is clearly better)"
    )
    greedy: bool = option(False, "the graph takes the likeliest actions")
    episodes: int = option(100, "episodes on which each way is scored", low=1, high=10**7)
    env_args: dict[str, Any] = option({}, "arguments of the environment in which they are scored")
    max_steps: int | None = option(None, "time limit (default: the run's)", low=1, high=10**6)

    def __call__(self, run: str) -> None:
        check_fields(self)
        if self.out is None:
            raise UsageError("--out is missing. Name an .onnx file.")
        if self.sampled and self.greedy:
            raise UsageError("--sampled and --greedy both say how to act. Keep one.")
        path = check_output(self.out, (".onnx",))
        team = _team_in(run, self.num_agents, self.env_args, self.max_steps)
        from marl_epc.deploy.export import exported
        from marl_epc.deploy.sets import has_free_sets

        way = self.greedy if self.greedy or self.sampled else None
        with output_to_stderr(), as_run_error("The export"):
            graph, greedy, scores, opset = exported(
                team, self.episodes, way, self.per_agent, self.seat
            )
        write_output(path, graph)
        words = {True: "greedy", False: "sampled"}
        say(f"Wrote {path}. Its actions are {words[greedy]}: {describe(scores[greedy])}")
        if self.episodes > 1:
            error = f"{standard_error(scores[greedy]):.2f}"
            say(f"That is over {self.episodes} episodes. The return's standard error is {error}.")
        else:
            say("That is one episode, which says nothing of how much the return varies.")
        if other := scores.get(not greedy):
            say(f"With --{words[not greedy]} it would be: {describe(other)}")
        say(f"It needs a runtime with ONNX opset {opset}.")
        if self.per_agent and team.spec.inputs.has_sets and not has_free_sets(team):
            say(
                f"It takes the whole observation of a team of {team.num_agents}, since this team's "
                "sets are worked out from that. --num_agents exports for another size."
            )

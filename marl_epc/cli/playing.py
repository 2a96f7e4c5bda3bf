"""The commands that play or export a trained team."""

from __future__ import annotations

import abc
import io
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.registry import REGISTRY, SHOWN_MEASURES, HeatMap, make_built_in
from marl_epc.epc.crossing import resized
from marl_epc.errors import UsageError, as_run_error
from marl_epc.formats import Evaluation
from marl_epc.records.finding import find_team, unfinished_note
from marl_epc.records.wording import caveats, describe, table
from marl_epc.teams.comparison import standard_error
from marl_epc.teams.genome import Genome
from marl_epc.utils.console import output_to_stderr, say
from marl_epc.utils.options import Options, check_fields, option
from marl_epc.utils.storage import JsonObject, check_output, to_json, write_output

if TYPE_CHECKING:  # these are slow to import, which bad input should not wait for
    from marl_epc.teams.evaluation import Watcher
    from marl_epc.teams.team import Team

RANDOM: Literal["random"] = "random"
_RESIZE = "clone the team to this size, with no further training"
_FIGURES = (".png", ".svg", ".pdf")
_EPISODES = "(default: 100, or 10 if they are long ones that reach a steady state)"

_BY_SEAT = {
    "furthest_room": "the furthest room that each agent reached, counted from 0",
    "plate_held": "the share of steps that each plate stayed down, once pressed",
}
"""Explanations of the results that have a value for each agent, which `evaluate` prints beside
them."""


def _stored_team(run: str) -> Genome:
    """Read the team that a command's RUN argument names. If that is an unfinished run, warn that
    the team is only its best so far."""
    genome = find_team(Path(run))
    if note := unfinished_note(Path(run), genome):
        print(note, file=sys.stderr)
    return genome


def _playable(genome: Genome, num_agents: int | None, env_args: Options | None = None) -> Team:
    """Build a team that can act from the stored weights `genome`. With `num_agents`, the trained
    agents are copied to fill a team of that size. `env_args` changes the environment's arguments
    for that resizing, as when more agents need a larger map."""
    from marl_epc.teams.team import Team

    return Team.from_genome(resized(genome, num_agents, env_args or {}))


def _usual_episodes(setting: Config, num_agents: int) -> int:
    """The number of episodes to play in this environment, if the user gives none."""
    long = setting.built_in and setting.built_in.long_episode
    return 10 if long and setting.episode_length(spec_of(setting, num_agents)) >= long else 100


@dataclass(frozen=True)
class _Playing:
    """The options of the commands that play episodes with a trained team."""

    seed: int = option(0, "the episodes' random seed", low=0, high=2**32 - 1)
    greedy: bool = option(False, "take the likeliest action instead of sampling")


@dataclass(frozen=True)
class _OneTeam:
    """The options of the commands that take one trained team, and may change its environment."""

    target: ClassVar = ("RUN", "a run folder, or pretrained:NAME for a team in the package")
    env_args: Options = option({}, "arguments of the environment (default: the run's)")
    max_steps: int | None = option(None, "time limit (default: the run's)", low=1, high=10**6)

    def team(self, run: str, num_agents: int | None) -> Team:
        """Load a run's team at this size, in its environment as changed by this command's
        `--env_args` and `--max_steps`."""
        team = _playable(_stored_team(run), num_agents, self.env_args)
        if not (self.env_args or self.max_steps):
            return team
        from marl_epc.teams.evaluation import moved

        team, setting = moved(team, None, self.env_args, self.max_steps)
        return type(team)(setting, spec_of(setting, team.num_agents), team.policy)


@dataclass(frozen=True)
class Evaluate(_Playing, _OneTeam):
    """Play a run's final team and print its results."""

    num_agents: tuple[int, ...] | None = option(
        None, "clone the team to each of these sizes", low=1, high=MAX_AGENTS
    )
    episodes: int | None = option(None, f"episodes to play {_EPISODES}", low=1, high=10**7)
    json: bool = option(False, "print only JSON: one object, or a list for several sizes")
    env: str | None = option(None, "play in another environment that has the same spaces")
    opponent: str | None = option(None, f"with two sides, the run to play against, or {RANDOM}")
    out: str | None = option(None, "also plot the results by size in this .png, .svg or .pdf file")
    heat_map: str | None = option(
        None, "also draw where robots waited on their floor, in this .png, .svg or .pdf file"
    )

    def __call__(self, run: str) -> None:
        for flag, name in (("--out", self.out), ("--heat_map", self.heat_map)):
            if name:
                check_output(name, _FIGURES, flag)
        if self.out and self.out == self.heat_map:
            raise UsageError("--out and --heat_map name one file. Give each its own.")
        sizes = self.num_agents or (None,)
        with output_to_stderr(), as_run_error("The evaluation"):  # environments may print
            genome = _stored_team(run)
            own = self.env_args if self.env in (None, genome.config.env) else {}
            teams = [_playable(genome, size, own) for size in sizes]
            from marl_epc.teams.evaluation import moved

            entry = REGISTRY.get((self.env or genome.config.env).strip().lower())
            steps = self.max_steps or (entry.long_episode if entry and len(sizes) > 1 else None)
            # All are moved first, so that a bad size fails at once.
            settings = [moved(team, self.env, self.env_args, steps)[1] for team in teams]
            maps = [entry.heat_map() for _ in sizes] if entry and entry.heat_map else []
            if self.heat_map and not maps:
                raise UsageError("--heat_map needs robots on a floor plan. Drop it here.")
            watchers = [each.count for each in maps] if self.heat_map else [None] * len(sizes)
            results = list(map(self._result, teams, sizes, settings, watchers))
        self._draw(results, maps)
        if self.json:
            print(to_json(results if len(results) > 1 else results[0]))
            return
        for result in results:
            self._print(result)
        if entry and entry.conclusion and len(sizes) > 1:
            say(entry.conclusion(results))
        elif results[0]["success_rate"] is None and not teams[0].spec.sides:
            print("This environment has no measure of success.")
        for name in filter(None, (self.out, self.heat_map)):
            say(f"Wrote {name}")

    def _result(
        self, team: Team, size: int | None, setting: Config, watch: Watcher | None
    ) -> JsonObject:
        """Evaluate a team in the environment of `setting`, as this command's flags say. Any
        opponent is resized to `size` agents."""
        from marl_epc.teams.evaluation import evaluate

        opponent: Team | Literal["random"] | None = RANDOM if self.opponent else None
        if self.opponent and self.opponent != RANDOM:
            opponent = _playable(_stored_team(self.opponent), size)
        episodes = self.episodes or _usual_episodes(setting, team.num_agents)
        where = self.env, self.env_args, setting.max_steps
        return evaluate(team, episodes, self.seed, self.greedy, *where, opponent, watch=watch)

    def _draw(self, results: list[JsonObject], maps: list[HeatMap]) -> None:
        """Write the figures that `--out` and `--heat_map` ask for."""
        if not (self.out or self.heat_map):
            return
        from marl_epc.plots import save, sizes

        if self.out:
            save(lambda: sizes.of_one_team(results), self.out)
        if self.heat_map:
            save(lambda: sizes.heat_maps(results, maps), self.heat_map)

    def _print(self, result: JsonObject) -> None:
        """Print a team's evaluation: a line of main results, then those of each competing side, the
        environment's other measures, and any warnings."""
        play, count = "greedy" if result["greedy"] else "sampled", result["episodes"]
        play += f", against {self.opponent}" if self.opponent else ""
        say(f"{result['num_agents']} agents, {count} episodes, {play}: {describe(result)}")
        for key, whose in (("sides", ""), ("opponent_sides", "the opponent's ")):
            for side, metrics in result.get(key, {}).items():
                means = {k.removeprefix("mean_"): metrics[k] for k in metrics if k != "std_return"}
                say(f"  {whose}{side}: " + ", ".join(f"{k} {v:.2f}" for k, v in means.items()))
        described = (*Evaluation.__annotations__, *SHOWN_MEASURES)
        for name, values in result.items():
            if isinstance(values, float) and name not in described:
                say(f"  {name}: {values:.4g}")
            elif isinstance(values, list):
                words = _BY_SEAT.get(name, "one for each agent")
                say(f"  {name} ({words}): {' '.join(f'{value:.2f}' for value in values)}")
        for line in caveats(result):
            say(line)


@dataclass(frozen=True)
class Replay(_Playing, _OneTeam):
    """Show one episode of a trained team in a window or the terminal, or record it as a GIF."""

    num_agents: int | None = option(None, _RESIZE, low=1, high=MAX_AGENTS)
    out: str | None = option(None, "write this .gif file instead of showing")

    def __call__(self, run: str) -> None:
        path = check_output(self.out, (".gif",)) if self.out else None
        team = self.team(run, self.num_agents)
        from marl_epc.teams import video

        with as_run_error("The episode"):
            if path is None:
                return video.show(team, self.seed, self.greedy)
            buffer = io.BytesIO()
            video.film(team, self.seed, self.greedy, buffer)
        write_output(path, buffer.getvalue())
        return say(f"Wrote {path}")


@dataclass(frozen=True)
class _Matches(_Playing):
    """The base of the commands that play the teams of several runs in every pairing, and print a
    table of the returns. A subclass plays the matches, and formats their results."""

    num_agents: int | None = option(None, _RESIZE, low=1, high=MAX_AGENTS)
    episodes: int = option(200, "episodes of each match", low=2, high=10**6)
    json: bool = option(False, "print one JSON object and nothing else")
    out: str | None = option(None, "also draw the table in this .png, .svg or .pdf file")

    def __call__(self, runs: list[str]) -> None:
        if self.out:
            check_output(self.out, _FIGURES)
        if len(set(runs)) < len(runs):
            raise UsageError("A run is named twice. Keep one: each is also paired with itself.")
        with output_to_stderr(), as_run_error(f"The {type(self).__name__.lower()}"):
            result = self.play(runs)
        say(to_json(result) if self.json else "\n".join(self.lines(result) + result["notes"]))
        if self.out:
            from marl_epc.plots import save
            from marl_epc.plots.table import of_matches

            save(lambda: of_matches(result), self.out)

    def team(self, run: str) -> Team:
        """Load a run's team, at the size that this command's `--num_agents` gives."""
        return _playable(_stored_team(run), self.num_agents)

    @abc.abstractmethod
    def play(self, runs: list[str]) -> JsonObject:
        """Load the teams of these runs, play every pairing of them, and return the results."""

    @abc.abstractmethod
    def lines(self, result: JsonObject) -> list[str]:
        """Format the results of all the matches as lines of text for the terminal."""


class Tournament(_Matches):
    """In a task with two competing sides, play every run against every run, and print returns."""

    target: ClassVar = ("RUN", f"runs of one task with two sides, or {RANDOM}", True)

    def play(self, runs: list[str]) -> JsonObject:
        teams = {run: None if run == RANDOM else self.team(run) for run in runs}
        from marl_epc.teams.tournament import tournament

        return tournament(teams, self.episodes, self.seed, self.greedy)

    def lines(self, result: JsonObject) -> list[str]:
        lines = [f"{result['num_agents']} agents, {self.episodes} episodes a match."]
        returns = ("mean_return", "low", "high", "normalised")
        opponents = [f"v {number}" for number in range(1, len(result["runs"]) + 1)]
        for side, part in result["sides"].items():
            not_measures = (*returns, "normalised_low", "normalised_high")
            measures = [name for name in part["scores"][0] if name not in not_measures]
            rows = [["", "run", *opponents, "mean [95%]", "normalised", *measures]]
            for index, score in enumerate(part["scores"]):
                mean, low, high, scaled = (f"{score[name]:.2f}" for name in returns)
                row = [str(index + 1), result["runs"][index]]
                row += [f"{match['mean_return']:.2f}" for match in part["matches"][index]]
                row += [f"{mean} [{low}, {high}]", scaled.replace("nan", "-")]
                rows.append(row + [f"{score[name]:.2f}" for name in measures])
            lines += [f"\nReturn of each run's {side} side, by opponent:", table(rows, [1])]
        lines.append("\nThe normalised return is 0 for the worst run and 1 for the best.")
        return [*lines, "Intervals are over episodes, not over seeds of training."]


class Crossplay(_Matches):
    """Play teams that join half of one run's agents with half of another's, and print returns."""

    target: ClassVar = ("RUN", "runs of one cooperative task", True)

    def play(self, runs: list[str]) -> JsonObject:
        teams = {run: self.team(run) for run in runs}
        from marl_epc.teams.crossplay import crossplay

        return crossplay(teams, self.episodes, self.seed, self.greedy)

    def lines(self, result: JsonObject) -> list[str]:
        numbers, gap = [str(n) for n in range(1, len(result["runs"]) + 1)], result["gap"]
        rows = [["", "first half from", *(f"with {number}" for number in numbers)]]
        for number, run, returns in zip(numbers, result["runs"], result["returns"], strict=True):
            rows.append([number, run, *(f"{each:.2f}" for each in returns)])
        return [
            f"Team return, {result['num_agents']} agents, {self.episodes} episodes a pair:",
            table(rows, [1]),
            f"Return with its own other half, minus that with strangers: {gap['value']:.2f}, "
            f"95% interval [{gap['low']:.2f}, {gap['high']:.2f}] over {gap['over']}.",
        ]


@dataclass(frozen=True)
class Export(_OneTeam):
    """Export a team as an ONNX graph that maps its environment's observations to actions."""

    out: str | None = option(None, "the .onnx file to write (required)")
    num_agents: int | None = option(None, _RESIZE, low=1, high=MAX_AGENTS)
    per_agent: bool = option(False, "export one agent, for any batch size and number of entities")
    seat: int | None = option(
        None,
        "the index of the agent to export, if the agents are of several kinds",
        low=0,
        needs=("--per_agent", lambda export: export.per_agent),
    )
    sampled: bool = option(
        False, "the graph samples its actions (default: unless greedy is clearly better)"
    )
    greedy: bool = option(False, "the graph takes the likeliest actions")
    episodes: int | None = option(
        None, f"episodes to score sampled and greedy play {_EPISODES}", low=1, high=10**7
    )

    def __call__(self, run: str) -> None:
        check_fields(self)
        if self.out is None:
            raise UsageError("--out is missing. Name an .onnx file.")
        if self.sampled and self.greedy:
            raise UsageError("--sampled and --greedy both say how to act. Keep one.")
        path = check_output(self.out, (".onnx",))
        team = self.team(run, self.num_agents)
        from marl_epc.deploy.export import exported
        from marl_epc.deploy.sets import has_free_sets

        asked_greedy = self.greedy if self.greedy or self.sampled else None
        config = team.config
        episodes = self.episodes or _usual_episodes(config, team.num_agents)
        with output_to_stderr(), as_run_error("The export"):
            graph, greedy, scores, opset = exported(
                team, episodes, asked_greedy, self.per_agent, self.seat
            )
        write_output(path, graph)
        words = {True: "greedy", False: "sampled"}
        say(f"Wrote {path}. Its actions are {words[greedy]}: {describe(scores[greedy])}")
        if episodes > 1:
            error = f"{standard_error(scores[greedy]):.2f}"
            say(f"That is over {episodes} episodes. The return's standard error is {error}.")
        else:
            say("That is one episode, which says nothing of how much the return varies.")
        if other := scores.get(not greedy):
            say(f"With --{words[not greedy]} it would be: {describe(other)}")
        say(f"It needs a runtime with ONNX opset {opset}.")
        env = config.built_in and make_built_in(config.env, config.env_args, team.num_agents, 1, 0)
        if arrays := env and env.controller_data():
            np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
            write_output(beside := path.with_suffix(".floor.npz"), buffer.getvalue())
            say(f"Wrote {beside}, with the floor and its lanes for {team.num_agents} robots.")
        if self.per_agent and team.spec.inputs.has_sets and not has_free_sets(team):
            say(
                f"It takes the whole observation of a team of {team.num_agents}, since this team's "
                "sets are worked out from that. --num_agents exports for another size."
            )

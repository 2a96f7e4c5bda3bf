"""Plot evaluation scores against team size."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from marl_epc.envs.registry import SHOWN_MEASURES, HeatMap
from marl_epc.epc.loading import stage_winners
from marl_epc.errors import UsageError, nearest
from marl_epc.plots import drawing, groups
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.results import figures_of, figures_of_play
from marl_epc.teams.team import Team
from marl_epc.teams.tournament import tournament

_SIZE_OPTIONS = ("num_agents", "sizes", "stages", "total_steps", "max_steps")
"""The options that change along with the team size. Runs that differ only in these belong to one
line of the plot."""
Scores = dict[int, dict[str, float]]
"""One run's metrics, by team size."""
Line = dict[int, list[dict[str, float]]]
"""The metrics of each run of a group, by team size."""


def _recorded(folder: RunFolder) -> Scores:
    """Read a run's evaluations: that of its final team, and at each smaller size that of the
    stage's best team."""
    summary = folder.read_summary()
    winners = {each["num_agents"]: each["games"][each["winner"]] for each in summary["stages"]}
    scores = {size: figures_of_play(won["evaluation"] or {}) for size, won in winners.items()}
    return scores | {summary["num_agents"]: figures_of(summary)}


def against_the_same_opponents(
    folders: Sequence[RunFolder], episodes: int, seed: int
) -> list[Scores]:
    """Score the runs of a task with two sides, each at all of its team sizes.

    A side's return against its own training partner says nothing about another run's. So at each
    size, both sides of every run's best team meet the opposite sides of all those teams. A metric
    is named "SIDE/NAME", and is the mean over these matches.
    """
    winners = [{each.num_agents: each for each in stage_winners(folder)} for folder in folders]
    scores: list[Scores] = [{} for _ in folders]
    for size in sorted({size for run in winners for size in run}):
        entrants = [index for index, run in enumerate(winners) if size in run]
        teams = {str(index): Team.from_genome(winners[index][size]) for index in entrants}
        sides = tournament(teams, episodes, seed)["sides"]
        for place, index in enumerate(entrants):
            scores[index][size] = {
                f"{side}/{name.removeprefix('mean_')}": value
                for side, results in sides.items()
                for name, value in results["scores"][place].items()
            }
    return scores


def _lines(folders: list[RunFolder], episodes: int, seed: int) -> dict[str, Line]:
    """Score the runs of one task, and pool those that differ only in their seeds and sizes."""
    if folders[0].read_config().has_sides:
        played = against_the_same_opponents(folders, episodes, seed)
        scores = dict(zip(folders, played, strict=True))
    else:
        scores = {folder: _recorded(folder) for folder in folders}
    lines: dict[str, Line] = {}
    for name, members in groups.groups_of(folders, _SIZE_OPTIONS).items():
        stages: dict[tuple[int, int], dict[str, float]] = {}  # by team size and seed
        finals = {}
        for folder in members:
            config = folder.read_config()
            stages |= {(size, config.seed): each for size, each in scores[folder].items()}
            if (final := (config.team_sizes[-1], config.seed)) in finals:
                raise UsageError(
                    f"{folder.path} and another run differ only in their budgets or earlier "
                    "stages, so they would be one point. Plot one of them."
                )
            finals[final] = stages[final]
        for (size, _), metrics in sorted((stages | finals).items()):
            seeds = lines.setdefault(name, {}).setdefault(size, [])
            seeds.append(groups.with_agent_returns(metrics, size))
    return lines


def _without_task(lines: dict[str, Line]) -> dict[str, Line]:
    """Drop the words with which the names of all of a task's lines begin, such as "food-", so that
    a method has the same name in every task."""
    start = re.sub(r"[^-_ ]*$", "", os.path.commonprefix(list(lines)))  # noqa: RUF071
    return {name.removeprefix(start): line for name, line in lines.items()}


def _measures(
    lines: dict[str, Line], asked: Sequence[str] | None, size: Sequence[float] | None
) -> list[str]:
    """Choose a task's panels: those of the `asked` metrics that all its runs have, or else the
    usual ones for a figure of this `size`."""
    finals = [line[max(line)][0] for line in lines.values()]
    found = [name for name in asked or () if all(name in each for each in finals)]
    if asked and not found:
        raise UsageError(
            f"--measure: not every run has {asked[0]!r}. {nearest(asked[0], finals[0])}"
        )
    return found or groups.default_measures(finals, size)


def _values(line: Line, measure: str) -> dict[int, list[float]]:
    """Collect the seeds' values of one metric, at each team size that has any."""
    found = {n: [run[measure] for run in runs if measure in run] for n, runs in line.items()}
    return {size: values for size, values in found.items() if values}


def by_size(
    folders: list[RunFolder],
    measures: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    size: Sequence[float] | None = None,
    episodes: int | None = None,
    seed: int = 0,
) -> Figure:
    """Plot finished runs' scores against team size, with one panel per task and metric, and one
    line per group of runs that differ only in seed and team size.

    `size` is the figure's size in inches. With two sides the teams play a tournament, for which
    `episodes` and `seed` give the episodes of each match.
    """
    finished = [folder for folder in folders if folder.finished]
    if not finished:
        raise folders[0].unfinished("has not finished")
    configs = {folder: folder.read_config() for folder in finished}
    has_sides = any(config.has_sides for config in configs.values())
    if (episodes or seed) and not has_sides:
        raise UsageError("--episodes and --seed are for tasks with two sides here. Drop them.")
    by_env = {c.env: [f for f in finished if configs[f].env == c.env] for c in configs.values()}
    tasks = {env: _lines(own, episodes or groups.EPISODES, seed) for env, own in by_env.items()}
    if len(tasks) > 1:
        tasks = {env: _without_task(lines) for env, lines in tasks.items()}
    names = groups.relabelled({name: name for lines in tasks.values() for name in lines}, labels)
    panels = {env: _measures(lines, measures, size) for env, lines in tasks.items()}
    if lacking := set(measures or ()).difference(*panels.values()):
        raise UsageError(f"--measure: not every run has {min(lacking)!r}. Leave it out.")

    figure, columns = drawing.make_grid(list(map(len, panels.values())), len(names), size)
    handles = {}
    for (env, lines), axes in zip(tasks.items(), columns, strict=True):
        axes[0].set_title(env if len(tasks) > 1 else "")
        for axis, measure in zip(axes, panels[env], strict=True):
            for index, (label, name) in enumerate(names.items()):
                if seeds := _values(lines.get(name, {}), measure):
                    shift = 1.03 ** (index - (len(names) - 1) / 2)  # The lines stand side by side.
                    places, values = np.array(list(seeds)) * shift, seeds.values()
                    handles[label] = drawing.error_bars(axis, places, values, measure, index)
            drawing.set_size_ticks(axis, sorted({n for line in lines.values() for n in line}))
            drawing.format_axes(axis, measure, "agents")
    notes = [f"Means, with {drawing.INTERVALS}."]
    if has_sides:
        notes.append("Each side is scored against the opposite sides of all runs at that size.")
    if any(len(set(each.team_sizes)) > 1 and not each.has_sides for each in configs.values()):
        notes.append("For a curriculum, smaller sizes show the fitness of each stage's best team.")
    if len(finished) < len(folders):
        notes.append(f"{len(folders) - len(finished)} failed or unfinished runs are left out.")
    drawing.add_legend(figure, [handles[label] for label in names], list(names), notes)
    return figure


def of_one_team(results: Sequence[Mapping[str, Any]]) -> Figure:
    """Plot one team's evaluations at several team sizes, one entry of `results` per size. The
    panels show the task's own metrics, or the return if it has none."""
    rows = sorted(results, key=lambda result: result["num_agents"])
    shown = [name for name in ("success_rate", *SHOWN_MEASURES) if rows[0].get(name) is not None]
    figure, axes = drawing.make_panels(len(shown) or 1, 0, None)
    for axis, name in zip(axes, shown or ["mean_return"], strict=True):
        sizes, values = ([row[key] for row in rows] for key in ("num_agents", name))
        axis.plot(sizes, values, marker="o", ms=4, **drawing.line_style(0))
        axis.update_datalim([(0, 0)])
        axis.autoscale_view()
        drawing.format_axes(axis, name.removeprefix("mean_"), "agents")
    return figure


def heat_maps(results: Sequence[Mapping[str, Any]], maps: Sequence[HeatMap]) -> Figure:
    """Draw where one team's agents waited, with a panel for each of its evaluations."""
    figure = Figure((5.5 * len(maps), 4.5))
    for index, (result, heat_map) in enumerate(zip(results, maps, strict=True), 1):
        heat_map.draw(
            figure.add_subplot(1, len(maps), index, title=f"{result['num_agents']} agents")
        )
    return figure

"""Plot evaluation scores against team size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from marl_epc.envs.registry import SHOWN_MEASURES, HeatMap
from marl_epc.errors import UsageError, nearest
from marl_epc.plots import drawing
from marl_epc.plots.groups import default_measures, groups_of, relabelled, with_agent_returns
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.results import figures_of

_SIZE_OPTIONS = ("num_agents", "sizes", "stages", "total_steps", "max_steps")
"""The options that change along with the team size. Runs that differ only in these belong to one
line of the plot."""


def _scores(folders: list[RunFolder]) -> dict[int, list[dict[str, float]]]:
    """Collect each seed's evaluation metrics by team size. They are those of a run's final team if
    one has that size, and otherwise those of the best team of the curriculum stage with that size.
    """
    # Both are keyed by (team size, seed).
    finals: dict[tuple[int, int], dict[str, float]] = {}
    winners: dict[tuple[int, int], dict[str, float]] = {}
    for folder in folders:
        summary, config = folder.read_summary(), folder.read_config()
        for stage in [] if config.has_sides else summary["stages"]:
            evaluation = stage["games"][stage["winner"]]["evaluation"]
            of_winner = {**summary, "evaluation": evaluation, "greedy_evaluation": {}}
            winners[stage["num_agents"], config.seed] = figures_of(of_winner)
        if (summary["num_agents"], config.seed) in finals:
            raise UsageError(
                f"{folder.path} and another run differ only in their budgets or earlier stages, so "
                "they would be one point. Plot one of them."
            )
        finals[summary["num_agents"], config.seed] = figures_of(summary)
    scores: dict[int, list[dict[str, float]]] = {}
    for (size, _), metrics in sorted((winners | finals).items()):
        scores.setdefault(size, []).append(with_agent_returns(metrics, size))
    return scores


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


def by_size(
    folders: list[RunFolder],
    measures: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    size: Sequence[float] | None = None,
) -> Figure:
    """Plot finished runs' scores against team size, with one panel per metric and one line per
    group of runs that differ only in seed and team size. `size` is the figure's size in inches."""
    finished = [folder for folder in folders if folder.finished]
    if not finished:
        raise folders[0].unfinished("has not finished")
    named = relabelled(groups_of(finished, _SIZE_OPTIONS), labels)
    groups = {name: _scores(members) for name, members in named.items()}
    finals = [scores[max(scores)][0] for scores in groups.values()]
    measures = measures or default_measures(finals, size)
    for measure in measures:
        if not all(measure in each for each in finals):
            hint = nearest(measure, finals[0])
            raise UsageError(f"--measure: not every run has {measure!r}. {hint}")
    figure, axes = drawing.make_panels(len(measures), len(groups), size)
    ticks = sorted({agents for scores in groups.values() for agents in scores})
    for axis, measure in zip(axes, measures, strict=True):
        handles = []
        for index, scores in enumerate(groups.values()):
            seeds = {n: [run[measure] for run in scores[n] if measure in run] for n in scores}
            seeds = {agents: values for agents, values in seeds.items() if values}
            places = np.array(list(seeds)) * 1.03 ** (index - (len(groups) - 1) / 2)  # side by side
            handles.append(drawing.error_bars(axis, places, seeds.values(), measure, index))
        drawing.set_size_ticks(axis, ticks)
        drawing.format_axes(axis, measure, "agents")
    notes = [f"Means, with {drawing.INTERVALS}."]
    if any(len(set(f.read_config().team_sizes)) > 1 for f in finished):
        notes.append("For a curriculum, smaller sizes show the fitness of each stage's best team.")
    if len(finished) < len(folders):
        notes.append(f"{len(folders) - len(finished)} failed or unfinished runs are left out.")
    drawing.add_legend(figure, handles, list(groups), notes)
    return figure

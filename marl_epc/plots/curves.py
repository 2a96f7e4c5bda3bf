"""Plot learning curves. Runs that differ only in their seed are averaged into one line, with a
confidence interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from scipy.signal import savgol_filter

from marl_epc.errors import UsageError, nearest
from marl_epc.formats import Row
from marl_epc.plots import drawing
from marl_epc.plots.fitting import OPTIONAL
from marl_epc.plots.groups import default_measures, groups_of, relabelled, with_agent_returns
from marl_epc.records.integrity import missing_metrics
from marl_epc.records.rows import scalars
from marl_epc.records.run_folder import RunFolder

POINTS_PER_STAGE = 50
X_AXES = {
    "total_steps": "total environment steps",
    "agent_steps": "total steps of all agents",
    "steps_per_game": "environment steps per game",
    "seconds": "training seconds of all games",
}
"""The measures of training cost that a learning curve can have on its x axis, with their labels."""


class _Stage(NamedTuple):
    """The training logs of one curriculum stage of one run, and the stage's length on the
    x axis."""

    games: list[list[dict[str, float]]]
    """For each team trained in the stage, its logged rows. A row maps "step" and each metric's
    TensorBoard tag to a value."""
    cost: float

    def curve(self, tag: str, shares: np.ndarray) -> np.ndarray | None:
        """Interpolate the metric `tag` at these fractions of the stage's length, averaged over its
        teams.

        A team that stopped early keeps its last value. Returns None if no team logged the metric.
        """
        end = max(rows[-1]["step"] for rows in self.games)
        values = []
        for rows in self.games:
            if log := [(row["step"] / end, row[tag]) for row in rows if tag in row]:
                times, logged = np.transpose(log)
                values.append(np.interp(shares, times, logged, left=np.nan))
        return np.mean(values, axis=0) if values else None


def _finite_metrics(row: Row, agents: int) -> dict[str, float]:
    """Flatten one log entry into a dict of its step and its finite metrics, by TensorBoard tag.
    Each return is also given divided by the number of `agents`, under a tag that ends in
    "_per_agent"."""
    values = {tag: value for tag, value in scalars(row) if math.isfinite(value)}
    return {"step": row["step"]} | with_agent_returns(values, agents)


def _read_stages(folder: RunFolder, x: str) -> list[_Stage]:
    """Read the training logs of each curriculum stage that a run has begun, with the stage's length
    along the plot's x axis. `x` names that axis's unit, such as "total_steps" or "seconds"."""
    config, stages = folder.read_config(), []
    closed = folder.read_summary()["stages"] if folder.finished else []
    for stage in range(config.stages):
        games = range(config.games_in(stage))
        logs = [folder.read_metrics(stage, g) for g in games if folder.has_metrics(stage, g)]
        if not (logs := [rows for rows in logs if rows]):
            break
        record = closed[stage] if closed else folder.read_stage(stage)
        evaluated = sum(game["evaluation_steps"] for game in record["games"]) if record else 0
        costs = {
            "total_steps": sum(rows[-1]["step"] for rows in logs) + evaluated,
            "steps_per_game": max(rows[-1]["step"] for rows in logs),
            "seconds": sum(rows[-1]["seconds"] for rows in logs),
        }
        costs["agent_steps"] = costs["total_steps"] * config.team_sizes[stage]
        flat = [[_finite_metrics(row, config.team_sizes[stage]) for row in rows] for rows in logs]
        stages.append(_Stage(flat, costs[x]))
    return stages


def _tags(run: list[_Stage]) -> dict[str, float]:
    """Collect the tags of all metrics that a run has logged, as the keys of a dict."""
    return {tag: 0 for stage in run for rows in stage.games for row in rows for tag in row}


def _resolve_tags(
    measures: Sequence[str] | None,
    phase: str,
    known: list[dict[str, float]],
    size: Sequence[float] | None,
) -> dict[str, str]:
    """Map each requested metric's name to the TensorBoard tag under which all runs log it.

    For example, "return" becomes "train/return" if `phase` is "train". `known` holds the tags of
    each group of runs. With no `measures`, defaults are chosen for a figure of this `size`.
    """
    prefix = f"{phase}/"
    short = [{t.removeprefix(prefix): 0.0 for t in tags if t.startswith(prefix)} for tags in known]
    tags = {}
    for name in measures or default_measures(short, size):
        candidates = (prefix + name, name, f"learner/{name}", f"speed/{name}")
        found = next((tag for tag in candidates if all(tag in each for each in known)), None)
        if found is None or found == "step":
            hint = nearest(name, [*short[0], *known[0]])
            raise UsageError(f"--measure: not every run logs {name!r}. {hint}")
        tags[name] = found
    return tags


def _smoothed(curves: np.ndarray, amount: float) -> np.ndarray:
    """Smooth (seeds, points) curves by fitting a straight line around each point, over up to half a
    stage at an `amount` of 1. Unlike a running mean, that neither lags nor flattens the ends."""
    window = min(1 + 2 * math.ceil(amount * POINTS_PER_STAGE / 4), curves.shape[1])
    if window < 3:
        return curves
    return savgol_filter(curves, window, polyorder=1).clip(curves.min(), curves.max())


def _draw_group(
    axis: Axes,
    runs: list[list[_Stage]],
    sizes: Sequence[int],
    measure: str,
    tag: str,
    x: str,
    index: int,
    smooth: float,
) -> None:
    """Draw one learning curve: the mean over `runs` of the metric `measure`, logged under `tag`.

    The curriculum's stages are laid end to end along the x axis, whose unit `x` names. Each is
    labelled with its team size from `sizes`. `index` picks the line's style. A curve that is
    smoothed is also drawn faintly as it was.
    """
    style, offset = drawing.line_style(index), 0.0
    shares, colour = np.linspace(0, 1, POINTS_PER_STAGE + 1), style["color"]
    for number in range(max(map(len, runs))):
        stages = [run[number] for run in runs if number < len(run)]
        costs = np.array([stage.cost for stage in stages])
        # A run that stopped early, as on success, keeps its last value.
        spans = costs.max() / costs if x != "seconds" else np.ones_like(costs)
        cost = costs.max() if x != "seconds" else costs.mean()
        found = [stage.curve(tag, shares * span) for stage, span in zip(stages, spans, strict=True)]
        if seeds := [curve for curve in found if curve is not None]:
            known = np.isfinite(seeds).all(axis=0)
            raw, positions = np.array(seeds)[:, known], offset + cost * shares[known]
            mean, low, high = drawing.mean_and_interval(measure, _smoothed(raw, smooth))
            axis.plot(positions, mean, linewidth=1.5, **style)
            if smooth:
                axis.plot(positions, raw.mean(axis=0), color=colour, alpha=0.25, linewidth=0.8)
            axis.fill_between(positions, low, high, color=colour, alpha=0.2, linewidth=0)
            if len(set(sizes)) > 1 and known.any():
                middle = positions[len(mean) // 2], mean[len(mean) // 2]
                text = axis.annotate(
                    str(sizes[number]), middle, (0, -5), textcoords="offset points"
                )
                text.set(color=colour, gid=OPTIONAL, ha="center", va="top", fontsize=7)
        offset += cost


def _describe_group(runs: list[list[_Stage]], sizes: Sequence[int], with_sizes: bool) -> str:
    """Describe one line's runs for the caption, as in "3 seeds, 1 ending early, 2 to 8 agents"."""
    parts = [f"{len(runs)} seeds" if len(runs) > 1 else "1 seed"]
    if early := sum(len(run) < max(map(len, runs)) for run in runs):
        parts.append(f"{early} ending early")
    if with_sizes:
        first, last = sizes[0], sizes[-1]
        parts.append(f"{first} agents" if first == last else f"{first} to {last} agents")
    return ", ".join(parts)


def curves(
    folders: list[RunFolder],
    measures: Sequence[str] | None = None,
    phase: str = "train",
    x: str = "total_steps",
    labels: Sequence[str] | None = None,
    size: Sequence[float] | None = None,
    smooth: float | None = None,
) -> Figure:
    """Draw learning curves, with one panel per metric and one line per group of seeds.

    `phase` chooses between metrics from training ("train") and from evaluations ("eval"). `x` names
    the cost on the x axis, `labels` renames the lines, and `size` is the figure's size in inches.
    `smooth` runs from 0 to 1. By default only training curves are smoothed, which have many points.
    """
    smooth = (0.5 if phase == "train" else 0) if smooth is None else smooth
    groups, sizes, left_out = {}, {}, []
    for name, members in relabelled(groups_of(folders), labels).items():
        runs = [_read_stages(folder, x) for folder in members]
        runs = [run for run in runs if f"{phase}/return" in _tags(run)]
        if len(runs) < len(members):  # they diverged at once, or have only just begun
            left_out.append(f"{len(members) - len(runs)} of {name}")
        if runs:
            groups[name], sizes[name] = runs, members[0].read_config().team_sizes
    if not groups:
        raise UsageError(
            f"{folders[0].path} has no episodes to plot. It diverged, needs more training, or has "
            "lost its metrics."
        )
    tags = _resolve_tags(measures, phase, [_tags(runs[0]) for runs in groups.values()], size)
    figure, axes = drawing.make_panels(len(tags), len(groups), size)
    for axis, (measure, tag) in zip(axes, tags.items(), strict=True):
        for index, (name, runs) in enumerate(groups.items()):
            _draw_group(axis, runs, sizes[name], measure, tag, x, index, smooth)
        when = {"train": " in training", "eval": " in evaluation"}.get(tag.partition("/")[0], "")
        metric = measure.removeprefix("train/").removeprefix("eval/")
        drawing.format_axes(axis, metric, X_AXES[x], when)
        axis.set_xlim(0)
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
        axis.locator_params(axis="x", nbins=5)

    sizes_differ = len({agents for each in sizes.values() for agents in each}) > 1
    names = [f"{n} ({_describe_group(groups[n], sizes[n], sizes_differ)})" for n in groups]
    notes = [f"Lines are means over the teams of each stage: {'; '.join(names)}."]
    if any(len(runs) > 1 for runs in groups.values()):
        notes.append("Seeds are averaged, and bands are 95% confidence intervals (Student's t).")
    if smooth:
        notes.append("Lines are smoothed, with the raw means faint behind them.")
    if any(len(set(each)) > 1 for each in sizes.values()):
        notes.append("Each stage has a line of its own, with its team size below it.")
    if lacking := sum(bool(missing_metrics(folder)) for folder in folders):
        notes.append(f"{lacking} run(s) lack some games' metrics.")
    if left_out:
        notes.append(f"Runs with no episodes to draw: {', '.join(left_out)}.")
    handles = [Line2D([], [], **drawing.line_style(index)) for index in range(len(groups))]
    drawing.add_legend(figure, handles, list(groups), notes)
    return figure

"""The report's figures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, PercentFormatter

from marl_epc import load_team
from marl_epc.plots import STYLE
from marl_epc.plots.attention import attention
from marl_epc.plots.family import family_tree
from marl_epc.teams import video
from marl_epc.utils.palette import COLOURS
from marl_epc.utils.statistics import estimate
from report import cells
from report.runs import FAMILIES, FAMILY_NAMES, METHODS, Run, Study, condition_of, score_of
from report.tables import ABLATIONS, RETURN, SUCCESS

WIDTH = 7.2
COLOUR = dict(zip(METHODS, (COLOURS[i] for i in (3, 2, 0, 5, 1)), strict=True))
MARKER = dict(zip(METHODS, "v^osD", strict=True))


def _legend(figure: Figure, axes: Sequence[Axes]) -> None:
    handles: dict[str, Artist] = {}
    for axis in axes:
        handles |= dict(zip(*reversed(axis.get_legend_handles_labels()), strict=True))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=5)  # type: ignore[call-overload]


def _as_shares(axes: Sequence[Axes], name: str) -> None:
    """For axes that share their y."""
    axes[0].set(ylim=(-0.04, 1.04), ylabel=name)
    axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    for axis in axes:
        axis.grid(axis="y", color="0.92")


def _band(
    axis: Axes, runs: list[Run], stage: int, score: str, along: str, start: float, **line: str
) -> float:
    """Training episodes of the game that won a stage, over seeds. Returns where it ends."""
    logs: list[Any] = [
        run.folder.read_metrics(stage, run.summary["stages"][stage]["winner"]) for run in runs
    ]
    logs = [kept for log in logs if (kept := [row for row in log if "train" in row])]
    if not logs:
        return start
    x = np.linspace(min(log[0][along] for log in logs), max(log[-1][along] for log in logs), 50)
    value, low, high = estimate(
        [np.interp(x, [r[along] for r in log], [r["train"][score] for r in log]) for log in logs]
    )
    axis.plot(start + x, value, linewidth=1.3, **line)  # type: ignore[arg-type]
    axis.fill_between(start + x, low, high, color=line["color"], alpha=0.2, linewidth=0)
    return start + x[-1]


def learning_curves(study: Study) -> Figure:
    figure = Figure((WIDTH, 2.3))
    axes = figure.subplots(1, len(FAMILIES), sharey=True)
    for axis, (family, sizes) in zip(axes, FAMILIES.items(), strict=True):
        for method in ("scratch-steps", "vanilla", "epc"):
            runs, start = study.runs[condition_of(family, method, sizes[-1])], 0.0
            line = {"color": COLOUR[method], "label": METHODS[method]}
            for stage in range(runs[0].config.stages if runs else 0):
                if stage and method == "epc":
                    axis.axvline(start, color="0.6", linewidth=0.6, linestyle=":")
                start = _band(axis, runs, stage, score_of(family), "step", start, **line)
        team_sizes = study.planned(f"{family}-epc")[0].config.team_sizes
        axis.set_title(f"{FAMILY_NAMES[family]}, {team_sizes[0]} to {team_sizes[-1]}", fontsize=8)
        axis.set(xlabel="steps in one line", xlim=0)
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
        axis.xaxis.set_major_locator(MaxNLocator(4))
    _as_shares(axes, "success or coverage")
    _legend(figure, axes)
    return figure


def against_team_size(study: Study) -> Figure:
    figure = Figure((WIDTH, 2.1))
    axes = figure.subplots(1, len(FAMILIES), sharey=True)
    for axis, (family, sizes) in zip(axes, FAMILIES.items(), strict=True):
        for index, (method, label) in enumerate(METHODS.items()):
            seeds = [
                study.values(condition_of(family, method, size), size, score_of(family))
                for size in sizes
            ]
            points = [(x + 0.09 * (index - 2), *estimate(v)) for x, v in enumerate(seeds) if v]
            if points:
                x, value, low, high = np.array(points).T
                style = {"color": COLOUR[method], "linewidth": 1}
                axis.plot(x, value, marker=MARKER[method], markersize=4, label=label, **style)  # type: ignore[arg-type]
                axis.vlines(x, low, high, **style)  # type: ignore[arg-type]
        axis.set_xticks(range(len(sizes)), map(str, sizes))
        axis.set(xlabel="agents", xlim=(-0.4, len(sizes) - 0.6))
        axis.set_title(FAMILY_NAMES[family], fontsize=8)
    _as_shares(axes, "success or coverage")
    _legend(figure, axes)
    return figure


def equal_compute(study: Study) -> Figure:
    """Each seed's return at the largest team, grouped by the steps of all its games."""
    figure = Figure((WIDTH, 2.2))
    axes = figure.subplots(1, len(FAMILIES))
    for axis, (family, sizes) in zip(axes, FAMILIES.items(), strict=True):
        for x, (method, label) in zip((0, 1, 3, 4, 5), METHODS.items(), strict=True):
            returns = study.values(condition_of(family, method, sizes[-1]), None, RETURN)
            axis.plot([x] * len(returns), returns, MARKER[method], color=COLOUR[method],
                      label=label, markersize=4, alpha=0.8)  # fmt: skip
        ticks = {
            x: f"{cells.millions(runs[0].total('env_steps'))}M"
            for x, method in ((0.5, "vanilla"), (4, "epc"))
            if (runs := study.runs[f"{family}-{method}"])
        }
        axis.set_xticks(list(ticks), list(ticks.values()))
        axis.axvline(2, color="0.6", linewidth=0.6, linestyle=":")
        axis.set(xlabel="steps of all games", xlim=(-0.8, 5.8))
        axis.set_title(f"{FAMILY_NAMES[family]}, N = {sizes[-1]}", fontsize=8)
        axis.grid(axis="y", color="0.92")
        axis.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes[0].set_ylabel("team return")
    _legend(figure, axes)
    return figure


def ablations(study: Study) -> Figure:
    shown = [row for row in ABLATIONS if study.runs[row[1]] and study.runs[row[2]]]
    figure = Figure((WIDTH, 0.8 + 0.16 * len(shown)))
    success, cost = figure.subplots(1, 2, sharey=True)
    for y, (_, condition, base, size) in enumerate(shown):
        unit = np.mean(study.values(base, size, RETURN))
        for name, shift, label, colour, marker in (
            (base, -0.17, "our default", "0.55", "o"),
            (condition, 0.17, "with the change", COLOURS[3], "D"),
        ):
            ratios = np.divide(study.values(name, size, RETURN), unit)
            for axis, x in ((success, study.values(name, size, SUCCESS)), (cost, ratios)):
                axis.plot(x, [y + shift] * len(x), marker, color=colour, label=label,
                          markersize=3, alpha=0.7)  # fmt: skip
    success.set_yticks(range(len(shown)), [row[0] for row in shown])
    success.set(xlabel="success rate", xlim=(-0.04, 1.04), ylim=(len(shown) - 0.5, -0.6))
    success.xaxis.set_major_formatter(PercentFormatter(1))
    cost.set(xlabel="cost relative to the default's mean", xscale="log")
    cost.xaxis.set_major_locator(LogLocator(2))
    cost.xaxis.set_major_formatter("{x:g}")
    cost.minorticks_off()
    for axis in (success, cost):
        axis.grid(axis="y", color="0.92")
    _legend(figure, [success])
    return figure


def kan(study: Study) -> Figure:
    figure = Figure((WIDTH, 1.9))
    axes = figure.subplots(1, 2, sharey=True)
    labels = {"4p-mappo": "default MLP", "4p-wide-mlp": "MLP as large as the KAN", "4p-kan": "KAN"}
    for axis, along in zip(axes, ("step", "seconds"), strict=True):
        for (name, label), colour in zip(labels.items(), COLOURS, strict=False):
            _band(axis, study.runs[name], 0, SUCCESS, along, 0, color=colour, label=label)
        axis.set(xlabel="steps" if along == "step" else "seconds on one core", xlim=0)
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    _as_shares(axes, "success rate")
    _legend(figure, axes)
    return figure


def filmstrip(study: Study) -> Figure:
    frames = video.record(load_team(study.runs["4p-mappo"][0].folder.path), seed=0)
    figure = Figure((WIDTH, 2.05))
    moments = np.linspace(0, len(frames) - 1, 6).round().astype(int)
    for axis, moment in zip(figure.subplots(1, len(moments)), moments, strict=True):
        axis.imshow(frames[moment])
        axis.set_title(f"step {moment}", fontsize=8)
        axis.set_axis_off()
    return figure


def tree(study: Study) -> Figure:
    figure = family_tree(study.runs["mappo-epc"][0].folder)
    figure.set_size_inches(WIDTH, 3.4)
    return figure


def critic_attention(study: Study) -> Figure:
    figure = attention(study.runs["4p-maddpg"][0].folder, seed=0)
    figure.set_size_inches(WIDTH, 2.9)
    return figure


FIGURES: dict[str, Callable[[Study], Figure]] = {
    "learning-curves.svg": learning_curves,
    "team-size.svg": against_team_size,
    "equal-compute.svg": equal_compute,
    "ablations.svg": ablations,
    "kan.svg": kan,
    "family-tree.svg": tree,
    "attention.png": critic_attention,
    "filmstrip.png": filmstrip,
}


def draw_all(study: Study, folder: Path) -> None:
    """The same runs give the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE | {"font.size": 8, "svg.hashsalt": "epc"}):  # type: ignore[arg-type]
        for name, draw in FIGURES.items():
            undated = {"Date": None} if name.endswith(".svg") else None
            draw(study).savefig(folder / name, dpi=200, metadata=undated)
    with (folder / "team.gif").open("wb") as file:
        team = load_team(study.runs["mappo-epc"][0].folder.path)
        video.save_gif(video.record(team, seed=0), file)

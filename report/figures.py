"""Draw the report's figures. In all of them a dot or a thin line is one run."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from marl_epc import load_team
from marl_epc.plots import STYLE
from marl_epc.teams import video
from marl_epc.utils.palette import COLOURS
from report.cells import CURRICULA, GAMES, LEARNERS, METHODS
from report.findings import family
from report.results import Results
from report.scoring import RANDOM, RETURN, SUCCESS

WIDTH = 6.6
"""The width of a figure as printed, in inches."""
BLUE, ORANGE, GREEN, RED, PINK, SKY, _ = COLOURS
COLOUR = {
    **{"scratch": RED, "vanilla": GREEN, "epc": BLUE, "mlp": "0.45", "meanfield": ORANGE},
    **{"best": PINK, "long": SKY, "patient": ORANGE, "clone": "0.45"},
}
LARGE = ("maddpg16", "mappo16", "mappo24")
BEYOND = ("robots_own", "robots_shared", "swarm_own", "swarm_shared")
CURVE_POINTS = 40


def _side_by_side(count: int, width: float) -> np.ndarray:
    """Return offsets that keep equal values from hiding each other."""
    return (np.arange(count) - (count - 1) / 2) * width / max(count, 1)


def _legend(figure: Figure, methods: Sequence[str]) -> None:
    handles = [Line2D([], [], color=COLOUR[m], marker="o", ms=3, label=METHODS[m]) for m in methods]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))


def _draw_curves(
    axis: Axes, results: Results, part: str, size: int, measure: str, first_step: float = 0
) -> None:
    """Draw each run's learning curve at its final size from `first_step` on, and each method's
    median."""
    for method in CURRICULA:
        runs = [results.runs[each.run] for each in results.outcomes(part, method, size)]
        if curves := [run.curve(measure, CURVE_POINTS) for run in runs]:
            curves = [curve[:, curves[0][0] >= first_step] for curve in curves]
            for steps, values in curves:
                axis.plot(steps, values, color=COLOUR[method], lw=0.4, alpha=0.45)
            axis.plot(*np.median(curves, axis=0), color=COLOUR[method], lw=1.4, zorder=3)
    axis.set_xscale("log")
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.xaxis.set_minor_formatter(NullFormatter())
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    axis.grid(axis="y", color="0.92")
    if measure == SUCCESS:
        axis.set_ylim(-0.04, 1.04)
        axis.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        axis.yaxis.set_major_formatter(EngFormatter(sep=""))


def official_levels(results: Results, measure: str) -> Figure:
    """Draw the learning curves of PressurePlate, with a row for each level and a column for each
    learner."""
    figure, sizes = Figure((WIDTH, 4.5)), results.plan.parts[LEARNERS[0]].sizes
    axes = figure.subplots(len(sizes), len(LEARNERS), sharex="row", sharey="row")
    for row, size in zip(axes, sizes, strict=True):
        for axis, part in zip(row, LEARNERS, strict=True):
            _draw_curves(axis, results, part, size, measure)
        row[0].set_ylabel(f"{size} agents\n{'success' if measure == SUCCESS else 'team return'}")
    for top, bottom, part in zip(axes[0], axes[-1], LEARNERS, strict=True):
        top.set_title(results.plan.parts[part].name, weight="bold")
        bottom.set_xlabel("environment steps at this size")
    _legend(figure, CURRICULA)
    return figure


def selection(results: Results) -> Figure:
    """Draw how far each child of EPC's last stage on the largest official level is behind the
    fittest of its run."""
    figure, size = Figure((WIDTH, 1.8)), results.plan.parts[LEARNERS[0]].sizes[-1]
    kinds = {1: (ORANGE, "One parent, paired with itself"), 2: (BLUE, "Two parents")}
    for axis, part in zip(figure.subplots(1, len(LEARNERS), sharey=True), LEARNERS, strict=True):
        outcomes = results.outcomes(part, "epc", size)
        for place, outcome in enumerate(outcomes, start=1):
            games = results.runs[outcome.run].summary["stages"][-1]["games"]
            colours = [kinds[len(set(game["parents"]))][0] for game in games]
            places = place + _side_by_side(len(games), 0.4)
            fitness = np.array([game["fitness"] for game in games])
            behind = (fitness.max() - fitness) / abs(fitness.max())
            axis.scatter(places, behind, s=9, c=colours, lw=0)
        axis.set_title(results.plan.parts[part].name, weight="bold")
        axis.set(xlabel="run", xticks=range(1, len(outcomes) + 1))
        axis.grid(axis="y", color="0.92")
    axis.set_yscale("asinh", linear_width=0.1)
    axis.set(yticks=[0, 0.1, 0.3, 1, 2], ylim=(2.4, -0.03))
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    axis.minorticks_off()
    figure.axes[0].set_ylabel("behind the fittest")
    dots = [
        Line2D([], [], color=c, marker="o", ms=3, lw=0, label=name) for c, name in kinds.values()
    ]
    figure.legend(handles=dots, loc="outside lower center", ncols=len(dots))
    return figure


def larger_teams(results: Results) -> Figure:
    """Draw the learning curves of the larger teams. Successful episodes are the first to end, so
    the curves start once every copy of the environment has had the time for two failures."""
    figure = Figure((WIDTH, 1.9))
    for axis, name in zip(figure.subplots(1, len(LARGE)), LARGE, strict=True):
        part = results.plan.parts[name]
        failure = results.outcomes(name, RANDOM, size := part.sizes[-1])[0]
        steps = failure.metrics["mean_length"] * results.runs[failure.run].config["num_envs"]
        _draw_curves(axis, results, name, size, RETURN, first_step=2 * steps)
        axis.set_title(f"{part.name}, {size} agents", weight="bold")
        axis.set_xlabel("steps at this size")
    figure.axes[0].set_ylabel("team return")
    _legend(figure, CURRICULA)
    return figure


def papers_games(results: Results) -> Figure:
    """Draw the paper's central figure: the five methods' scores against the number of agents."""
    figure, methods = Figure((WIDTH, 2.3)), ("mlp", "meanfield", *CURRICULA)
    for axis, name in zip(figure.subplots(1, len(GAMES), sharey=True), GAMES, strict=True):
        part = results.plan.parts[name]
        for method, shift in zip(methods, _side_by_side(len(methods), 0.8), strict=True):
            for place, size in enumerate(part.sizes):
                if scores := results.scores(name, method, size):
                    axis.bar(place + shift, fmean(scores), 0.145, color=COLOUR[method], alpha=0.6)
                    dots = place + shift + _side_by_side(len(scores), 0.1)
                    axis.plot(dots, scores, "o", ms=1.3, mew=0, color="0.1")
        axis.set_xticks(range(len(part.sizes)), list(map(str, part.sizes)))
        axis.axhline(0, color="black", lw=0.6)
        axis.axhline(100, color="black", lw=0.6, ls="--")
        axis.grid(axis="y", color="0.92")
        axis.set_title(part.name, weight="bold")
        axis.set_xlabel("agents")
    figure.axes[0].set_ylabel("score")
    names = METHODS | {"scratch": "Attention from scratch"}
    bars = [Patch(color=COLOUR[method], alpha=0.6, label=names[method]) for method in methods]
    figure.legend(handles=bars, loc="outside lower center", ncols=len(bars))
    return figure


def final_scores(results: Results, parts: Sequence[str], methods: Sequence[str]) -> Figure:
    """Draw some methods' scores at the largest size of each of these parts."""
    figure = Figure((WIDTH, 0.95 + 0.24 * len(methods)))
    for axis, name in zip(figure.subplots(1, len(parts), sharey=True), parts, strict=True):
        part = results.plan.parts[name]
        for row, method in enumerate(methods):
            if scores := results.scores(name, method, part.sizes[-1]):
                axis.plot([fmean(scores)] * 2, [row - 0.4, row + 0.4], color="0.15", lw=0.8)
                dots = row + _side_by_side(len(scores), 0.7)
                axis.plot(scores, dots, "o", ms=2.6, mew=0, color=COLOUR[method])
        axis.set_title(part.name.replace(", ", ",\n"), weight="bold")
        axis.set(xlabel="score", ylim=(len(methods) - 0.5, -0.5))
        axis.locator_params(axis="x", nbins=3)
        axis.margins(x=0.1)
        axis.set_yticks(range(len(methods)), [METHODS[method] for method in methods])
        axis.grid(axis="x", color="0.92")
    return figure


def parents_and_children(results: Results) -> Figure:
    """Draw the scores of the two children of each small team against that team's own score."""
    figure, comparisons = Figure((WIDTH, 1.8)), results.plan.questions["parents"].comparisons
    for axis, each in zip(figure.subplots(1, len(comparisons)), comparisons, strict=True):
        parents, *children = family(results, each)
        axis.plot([parents] * 2, children, "o-", ms=2.6, mew=0, lw=0.6, color=GREEN)
        axis.set_title(results.plan.parts[each.part].name, weight="bold")
        axis.set_xlabel("score of the parent")
        axis.grid(color="0.92")
    figure.axes[0].set_ylabel("children's scores")
    return figure


def filmstrip() -> Figure:
    """Draw five moments of one episode of a trained PressurePlate team."""
    team = load_team("pretrained:pressureplate-4")
    frames, figure = [each.picture() for each in video.episode(team, 0)], Figure((WIDTH, 2.1))
    moments = np.linspace(0, len(frames) - 1, 5).round().astype(int)
    for axis, moment in zip(figure.subplots(1, len(moments)), moments, strict=True):
        axis.imshow(np.asarray(frames[moment])[video.CAPTION_HEIGHT :])
        axis.set_title(f"step {moment}")
        axis.set_axis_off()
    return figure


def draw_all(results: Results, folder: Path) -> None:
    """Write every figure into `folder`. The same runs give the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    style = {"font.size": 8, "axes.titlesize": 8.5, "svg.hashsalt": "epc"}
    with matplotlib.rc_context(STYLE | style):  # type: ignore[arg-type]
        for name, figure in {
            "returns.svg": official_levels(results, RETURN),
            "success.svg": official_levels(results, SUCCESS),
            "selection.svg": selection(results),
            "larger-teams.svg": larger_teams(results),
            "games.svg": papers_games(results),
            "equal-steps.svg": final_scores(results, GAMES, ("vanilla", "best", "long", "epc")),
            "parents.svg": parents_and_children(results),
            "beyond.svg": final_scores(results, BEYOND, ("scratch", "patient", "clone", "vanilla")),
            "filmstrip.png": filmstrip(),
        }.items():
            undated = {"Date": None} if name.endswith(".svg") else None
            figure.savefig(folder / name, dpi=200, metadata=undated)

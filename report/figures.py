"""The report's figures. A dot is a seed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from marl_epc.plots import STYLE
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams import video
from marl_epc.teams.team import Team
from marl_epc.utils.palette import COLOURS
from report import answers, cells
from report.battles import MARINES, PUBLISHED, Battles
from report.names import CONTROLLED, GAME_METHODS, GAMES, METHODS, PARTS
from report.results import RANDOM, RETURN, SCORE, SUCCESS, Results

WIDTH = 6.6
"""Inches, as printed."""
BLUE, ORANGE, GREEN, RED, PINK, SKY, _ = COLOURS
COLOUR = {"scratch": RED, "tuned": ORANGE, "vanilla": GREEN, "long": SKY, "epc": BLUE,
          "mutate": PINK, "search": "0.55", "mlp": "0.45", "meanfield": "0.75",
          "best": PINK, "scratch-clone": "#eeb38a", "vanilla-clone": "#8fd4c1"}  # fmt: skip
CROWD = ("scratch", "tuned", "vanilla", "epc")


def _spread(values: Collection[float], width: float) -> np.ndarray:
    """Offsets that keep equal values from hiding each other."""
    return (np.arange(len(values)) - (len(values) - 1) / 2) * width / max(len(values), 1)


def _dot_rows(axis: Axes, rows: Mapping[str, Collection[float]], labels: list[str]) -> None:
    """A row of seeds for each method, with a stroke at their mean."""
    for y, (method, values) in enumerate(rows.items()):
        if values:
            axis.plot([fmean(values)] * 2, [y - 0.42, y + 0.42], color="0.15", linewidth=0.8)
            axis.plot(list(values), y + _spread(values, 0.8), "o", ms=3.2, color=COLOUR[method])
    axis.set_yticks(range(len(rows)), labels)
    axis.set(ylim=(len(rows) - 0.5, -0.5), xlabel="team return (higher is better)", xmargin=0.08)
    axis.tick_params(axis="y", length=0)
    axis.set_yticks(np.arange(len(rows) - 1) + 0.5, minor=True)
    axis.tick_params(axis="y", which="minor", length=0)
    axis.grid(axis="y", which="minor", color="0.92")
    axis.xaxis.set_major_locator(MaxNLocator(4))
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))


def _bar_groups(axis: Axes, groups: Mapping[str, Mapping[str, Collection[float]]]) -> None:
    """Under each label, a bar for the mean of each method that has seeds."""
    start, ticks = 0, []
    for group in groups.values():
        bars = {method: values for method, values in group.items() if values}
        for x, (method, values) in enumerate(bars.items(), start):
            axis.bar(x, fmean(values), 0.9, color=COLOUR[method])
            if not any(values):  # there is no bar to show the colour
                axis.text(x, 0.025, "0", ha="center", color=COLOUR[method], weight="bold")
            axis.plot(x + _spread(values, 0.8), list(values), "o", ms=2, color="0.1")
        ticks.append(start + (len(bars) - 1) / 2)
        start += len(bars) + 1
    axis.set_xticks(ticks, list(groups))
    axis.tick_params(axis="x", length=0)
    axis.set_axisbelow(True)
    axis.grid(axis="y", color="0.92")
    axis.margins(0.02)


def _by_run(
    results: Results, part: str, size: int, methods: Sequence[str], measure: str
) -> dict[str, list[float]]:
    return {
        m: [run.winner(size)[measure] for run in results.runs_of(part, m, size)] for m in methods
    }


def _run_dots(
    axis: Axes,
    results: Results,
    part: str,
    size: int,
    methods: Sequence[str],
    joint: str = "\n",
    measure: str = RETURN,
) -> None:
    """A dot for each run. Each method is labelled with the steps that it took."""
    steps = (results.steps(part, m, size) for m in methods)
    labels = [
        f"{METHODS[m]}{joint}{cells.millions(s)}M steps"
        for m, s in zip(methods, steps, strict=True)
    ]
    _dot_rows(axis, _by_run(results, part, size, methods, measure), labels)


def _chance(axis: Axes, results: Results, part: str, size: int) -> None:
    if returns := results.values(part, RANDOM, size, RETURN).values():
        axis.axvline(fmean(returns), color="0.5", linewidth=0.9, linestyle=":", zorder=0)


def main_result(results: Results) -> Figure:
    figure = Figure((WIDTH, 2.1))
    left, middle, right = figure.subplots(1, 3, width_ratios=(6, 6, 4))
    for axis, part, size in ((left, "plates8", 8), (middle, "plates24", 24)):
        _run_dots(axis, results, part, size, CONTROLLED)
        axis.set(xlabel="team return")
    _chance(middle, results, "plates24", 24)
    _dot_rows(right, _by_run(results, "plates24", 24, CONTROLLED, SUCCESS), [""] * len(CONTROLLED))
    right.set(xlabel="episodes that succeed", xticks=(0, 0.5, 1), xlim=(-0.08, 1.08))
    right.xaxis.set_major_formatter(PercentFormatter(1))
    left.set_title("(a) 8 agents", loc="left", weight="bold")
    middle.set_title("(b) 24 agents", loc="left", weight="bold")
    right.set_title("(c) The same runs", loc="left", weight="bold")
    return figure


def team_sizes(results: Results) -> Figure:
    """The survey's success on PressurePlate at each size."""
    figure = Figure((WIDTH, 2.0))
    left, right = figure.subplots(1, 2, width_ratios=(13, 7), sharey=True)
    for axis, part, sizes in ((left, "crowd", (6, 12, 24)), (right, "maddpg", (8, 16))):
        crowds = {
            f"{size} agents": {m: results.values(part, m, size, SUCCESS).values() for m in CROWD}
            for size in sizes
        }
        _bar_groups(axis, crowds)
    left.set(ylabel="episodes that succeed", ylim=(0, 1.04), yticks=np.linspace(0, 1, 6))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    left.set_title("(a) MAPPO", loc="left", weight="bold")
    right.set_title("(b) MADDPG", loc="left", weight="bold")
    _legend(figure, CROWD)
    return figure


def _legend(figure: Figure, methods: Collection[str]) -> None:
    handles = [Patch(color=COLOUR[m], label=METHODS[m]) for m in METHODS if m in methods]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles),
                  handlelength=0.9, columnspacing=1.1, handletextpad=0.4)  # fmt: skip


def _scores(
    axis: Axes, results: Results, parts: Sequence[str], methods: Sequence[str], factor: int = 1
) -> None:
    """A part for each of the paper's games, at `factor` times its largest size."""
    games = {}
    for game, part in zip(GAMES, parts, strict=True):
        size = factor * max(results.plan.sizes(part))
        games[f"{PARTS[game]}\n{size} agents"] = {
            method: results.values(part, method, size, SCORE).values() for method in methods
        }
    _bar_groups(axis, games)


def paper_games(results: Results) -> Figure:
    figure = Figure((WIDTH, 2.0))
    left, *others = figure.subplots(1, 3, width_ratios=(2.2, 1, 1))
    _scores(left, results, GAMES, GAME_METHODS)
    left.set(ylabel="score (random 0, best 1)", ylim=(min(-0.02, left.get_ylim()[0]), 1.04))
    left.set_title("(a) Each method's score", loc="left", weight="bold")
    for axis, part, letter in zip(others, GAMES[1:], "bc", strict=True):
        for run in results.runs_of(part, "vanilla", results.plan.sizes(part)[-1]):
            x, y = _curve(run.folder, RETURN, "step")
            clone = run.summary["stages"][-1]["games"][0]["start_fitness"]
            axis.plot([0, *x], [clone, *y], "o-", markevery=[0], ms=3, color=GREEN, linewidth=1)
        axis.set(xlabel="steps", ylabel="both sides' return" if letter == "b" else "")
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
        axis.set_title(f"({letter}) {PARTS[part]}", loc="left", weight="bold")
    _legend(figure, GAME_METHODS)
    return figure


def largest_games(results: Results) -> Figure:
    """The study's scores at the paper's largest sizes, and at twice those."""
    figure = Figure((WIDTH, 1.9))
    left, right = figure.subplots(1, 2, sharey=True)
    trained, clones = ("scratch", "vanilla-clone", "vanilla"), ("scratch-clone", "vanilla-clone")
    parts = ("food24", "grassland40", "battle32")
    _scores(left, results, parts, trained)
    _scores(right, results, parts, clones, factor=2)
    left.set(ylabel="score (random 0, best 1)", ylim=(min(-0.02, left.get_ylim()[0]), 1.04))
    left.set_title("(a) The paper's largest sizes", loc="left", weight="bold")
    right.set_title("(b) Twice those, with no more training", loc="left", weight="bold")
    _legend(figure, trained + clones)
    return figure


def marines(battles: Battles) -> Figure:
    """The curriculum's stages one after another, and scratch on the two larger maps."""
    figure = Figure((WIDTH, 1.8))
    axes, starts = figure.subplots(1, len(MARINES), sharey=True), defaultdict[int, float](float)
    for axis, name in zip(axes, MARINES, strict=True):
        for method, runs in (("vanilla", name), ("scratch", f"scratch-{name}")):
            for seed, run in enumerate(battles.runs(runs)):
                x, y = _curve(run, SUCCESS, "seconds", 20)
                start = starts[seed] if method == "vanilla" else 0
                axis.plot((start + x) / 60, y, color=COLOUR[method], linewidth=1.1)
                if method == "vanilla":
                    starts[seed] += run.read_summary()["stages"][-1]["games"][0]["seconds"]
        axis.axhline(PUBLISHED[name] / 100, color="0.5", linewidth=0.9, linestyle=":")
        axis.set(title=name, xlabel="minutes of training in all", xlim=0, ylim=(-0.03, 1.03))
        axis.grid(axis="y", color="0.92")
    axes[0].set(ylabel="battles won")
    axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, ("scratch", "vanilla"))
    return figure


def authors_settings(results: Results) -> Figure:
    """Their runs, beside the test of spread and gain that they are a part of."""
    figure = Figure((WIDTH, 1.85))
    left, right = figure.subplots(1, 2, width_ratios=(4, 5))
    _run_dots(left, results, "authors", 6, CONTROLLED, measure="coverage")
    left.set(xlabel="foods covered")
    left.xaxis.set_major_formatter(PercentFormatter(1, 0))
    parts = filter(results.is_complete, results.plan.spread_parts)
    points = sorted((answers.spread_and_gain(results, part), part) for part in parts)
    for (spread, gain), part in points:
        right.plot(spread, gain, "o", ms=3.6, color=BLUE)
        side = -1 if part == points[-1][1] else 1
        drop = 6 if part == points[0][1] else 0  # the first would run into its neighbour
        name = f"{PARTS[part].partition(' (')[0]}, {results.plan.sizes(part)[-1]}"
        right.annotate(name, (spread, gain), (4 * side, -drop), textcoords="offset points",
                       ha="left" if side > 0 else "right", va="center", fontsize=7.5)  # fmt: skip
    right.set(xlabel="spread of score among a stage's games", ylabel="EPC's lead on vanilla")
    right.set(xlim=0, ymargin=0.15)
    left.set_title("(a) The authors' settings, 6 agents", loc="left", weight="bold")
    right.set_title("(b) Gain and spread, by task and team size", loc="left", weight="bold")
    return figure


def poor_settings(results: Results) -> Figure:
    figure = Figure((WIDTH, 1.5))
    axis = figure.subplots()
    _run_dots(axis, results, "poor", 4, ("vanilla", "long", "epc", "search", "mutate"), ", ")
    _chance(axis, results, "poor", 4)
    return figure


def _curve(run: RunFolder, measure: str, along: str, stretches: int = 12) -> np.ndarray:
    """The training of the last stage's winner: x and y, as means over some stretches."""
    *before, last = run.read_summary()["stages"]
    rows: list[Any] = run.read_metrics(len(before), last["winner"])
    log = [(r[along], r["train"][measure], r["train"]["episodes"]) for r in rows if "train" in r]
    parts = np.array_split(np.array(log), min(stretches, len(log)))
    return np.transpose([np.average(each[:, :2], 0, weights=each[:, 2]) for each in parts])


def largest_team(results: Results) -> Figure:
    """Training with 24 agents, a column for each method and a line for each run."""
    figure, methods = Figure((WIDTH, 2.1)), ("scratch", "vanilla", "epc")
    axes = figure.subplots(2, len(methods), sharex="col", sharey="row")
    for (column, method), (row, measure) in product(*map(enumerate, (methods, (RETURN, SUCCESS)))):
        axis, start = axes[row, column], 0
        for run in results.runs_of("plates24", method, 24):
            before = run.summary["stages"][:-1]
            start = sum(stage["games"][stage["winner"]]["env_steps"] for stage in before)
            x, y = _curve(run.folder, measure, "step")
            axis.plot(start + x, y, color=COLOUR[method], linewidth=0.8)
        axis.axvspan(0, start, color="0.94", linewidth=0)
        if start and not row:
            axis.text(start / 2, 0.5, "3, 6 and\n12 agents", ha="center", va="center",
                      color="0.35", fontsize=7.5, transform=axis.get_xaxis_transform())  # fmt: skip
        axis.set(xlabel="steps per game" if row else "", title="" if row else METHODS[method])
        axis.grid(axis="y", color="0.92")
        axis.set_xlim(left=0)
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes[0, 0].set(ylabel="team return")
    axes[1, 0].set(ylabel="success", yticks=(0, 0.5, 1))
    axes[1, 0].yaxis.set_major_formatter(PercentFormatter(1))
    axes[0, 0].yaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def evolved_settings(results: Results) -> Figure:
    """The settings of every game, and of each generation's winner."""
    names = {"policy_lr": "actors' learning rate", "value_lr": "critics' learning rate",
             "entropy_coef": "entropy bonus"}  # fmt: skip
    figure, runs = Figure((WIDTH, 2.0)), results.runs_of("poor", "mutate", 4)
    for axis, (name, label) in zip(figure.subplots(1, len(names)), names.items(), strict=True):
        for run, shift in zip(runs, _spread(range(len(runs)), 0.6), strict=True):
            for x, stage in enumerate(run.summary["stages"], 1):
                values = [game["options"][name] for game in stage["games"]]
                axis.plot([x + shift] * len(values), values, "o", ms=1.8, color="0.7")
                axis.plot(x + shift, values[stage["winner"]], "o", ms=3.4, color=PINK, zorder=3)
            config = run.entry.config
            axis.axhline(getattr(config, name), color=RED, linewidth=0.8, linestyle=":")
            axis.axhline(getattr(type(config)(), name), color="0.15", linewidth=0.8, linestyle="--")
        axis.set(yscale="log", title=label, xlabel="generation", xticks=[1, 2, 3, 4])
        axis.minorticks_off()
        axis.yaxis.set_major_formatter(
            lambda value, _: np.format_float_positional(value, 6, trim="-")
        )
    handles = [
        Line2D([], [], marker="o", ms=2, linestyle="", color="0.7", label="a game"),
        Line2D([], [], marker="o", ms=3.4, linestyle="", color=PINK, label="a seed's fittest game"),
        Line2D([], [], linewidth=0.8, linestyle=":", color=RED, label="the given value"),
        Line2D([], [], linewidth=0.8, linestyle="--", color="0.15", label="our tuned default"),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def filmstrip(team: Team) -> Figure:
    frames, figure = [each.picture() for each in video.episode(team, 0)], Figure((WIDTH, 1.6))
    moments = np.linspace(0, len(frames) - 1, 5).round().astype(int)
    for axis, moment in zip(figure.subplots(1, len(moments)), moments, strict=True):
        axis.imshow(np.asarray(frames[moment])[video.CAPTION_HEIGHT :])
        axis.set_title(f"step {moment}")
        axis.set_axis_off()
    return figure


def draw_all(results: Results, battles: Battles, team: Team, folder: Path) -> None:
    """The same runs give the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    style = {"font.size": 8, "axes.titlesize": 8.5, "svg.hashsalt": "epc"}
    with matplotlib.rc_context(STYLE | style):  # type: ignore[arg-type]
        for name, figure in {
            "main-result.svg": main_result(results),
            "team-sizes.svg": team_sizes(results),
            "authors-settings.svg": authors_settings(results),
            "largest-team.svg": largest_team(results),
            "poor-settings.svg": poor_settings(results),
            "evolved-settings.svg": evolved_settings(results),
            "largest-games.svg": largest_games(results),
            "paper-games.svg": paper_games(results),
            "marines.svg": marines(battles),
            "filmstrip.png": filmstrip(team),
        }.items():
            undated = {"Date": None} if name.endswith(".svg") else None
            figure.savefig(folder / name, dpi=200, metadata=undated)

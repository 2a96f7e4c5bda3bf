"""Learning curves: runs that differ only in their seed are averaged, with an interval."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from marl_epc.envs.registry import SHOWN_MEASURES
from marl_epc.errors import UsageError
from marl_epc.records.run_folder import RunFolder
from marl_epc.utils.palette import COLOURS
from marl_epc.utils.statistics import estimate

Rows = list[Any]
POINTS_PER_STAGE = 50
LABELS = {
    "success_rate": "success rate",
    **{name: name for name in SHOWN_MEASURES},
    "mean_return": "team return",
}


def _stages(folder: RunFolder) -> list[list[Rows]]:
    """Per stage so far, each game's rows that have finished episodes in them."""
    config, stages = folder.read_config(), []
    for stage in range(config.stages):
        logged = [
            g for g in range(config.games_in(stage)) if folder.metrics_file(stage, g).exists()
        ]
        games = [
            [
                row
                for row in folder.read_metrics(stage, g)
                if "train" in row and math.isfinite(row["train"]["mean_return"])
            ]
            for g in logged
        ]
        if not any(games):
            break
        stages.append([rows for rows in games if rows])
    return stages


def _groups(folders: list[RunFolder]) -> dict[str, list[RunFolder]]:
    """Runs by their settings, named after their study condition or what sets them apart."""
    groups: dict[str, list[RunFolder]] = {}
    for folder in folders:
        settings = folder.read_config().identity() | {"seed": None}
        groups.setdefault(json.dumps(settings, sort_keys=True), []).append(folder)
    settings_of = [json.loads(key) for key in groups]
    named: dict[str, list[RunFolder]] = {}
    for settings, members in zip(settings_of, groups.values(), strict=True):
        differences = [
            f"{key}={value}"
            for key, value in settings.items()
            if key != "algorithm" and any(other.get(key, value) != value for other in settings_of)
        ]
        name = " ".join([settings["algorithm"].removesuffix("_epc").upper(), *differences[:3]])
        homes = {Path(member.path).resolve().parent for member in members}
        if len(homes) == 1 and all(member.path.name.startswith("seed-") for member in members):
            name = homes.pop().name
        named[f"{name} ({members[0].path})" if name in named else name] = members
    return named


def _mean_curve(games: list[Rows], measure: str, steps: np.ndarray) -> np.ndarray:
    """A game that stopped early keeps its last value."""
    return np.mean(
        [
            np.interp(steps, [row["step"] for row in rows], [row["train"][measure] for row in rows])
            for rows in games
        ],
        axis=0,
    )


def curves(folders: list[RunFolder]) -> Figure:
    groups, sizes, left_out = {}, [], {}
    for name, members in _groups(folders).items():
        runs = [_stages(folder) for folder in members]
        left_out[name] = runs.count([])  # they diverged at once, or have only just begun
        if any(runs):
            groups[name] = [run for run in runs if run]
            sizes.append(members[0].read_config().team_sizes)
    if not groups:
        raise UsageError(
            f"{folders[0].path} has no episodes to plot. It diverged, or needs more training."
        )
    samples = [runs[0][0][0][0]["train"] for runs in groups.values()]
    measures = [name for name in LABELS if all(each.get(name) is not None for each in samples)]
    figure = Figure((4.2 * len(measures), 3.5 + 0.16 * len(groups)))
    axes = figure.subplots(1, len(measures), squeeze=False)[0]
    handles, labels, marked = [], [], set()
    for index, (name, runs) in enumerate(groups.items()):
        colour, dashes = COLOURS[index % 6], ("-", "--", ":", "-.")[index // 6 % 4]
        offset = 0
        for stage in range(max(map(len, runs))):
            reached = [run[stage] for run in runs if stage < len(run)]
            games = [rows for run in reached for rows in run]
            end = max(rows[-1]["step"] for rows in games)
            steps = np.linspace(min(rows[0]["step"] for rows in games), end, POINTS_PER_STAGE)
            for axis, measure in zip(axes, measures, strict=True):
                value, low, high = estimate([_mean_curve(run, measure, steps) for run in reached])
                (line,) = axis.plot(offset + steps, value, dashes, color=colour, linewidth=1.6)
                axis.fill_between(offset + steps, low, high, color=colour, alpha=0.2, linewidth=0)
                if stage:
                    axis.axvline(offset, color=colour, linewidth=0.7, linestyle=":")
                if len(sizes[index]) > 1 and (measure, stage) not in marked:
                    marked.add((measure, stage))
                    place = axis.get_xaxis_transform()
                    text = f"N={sizes[index][stage]}"
                    axis.text(
                        offset + end / 2, 1.01, text, transform=place, ha="center", color=colour
                    )
            offset += end
        handles.append(line)
        short = f", {len(runs) - len(reached)} ending early" if len(reached) < len(runs) else ""
        labels.append(f"{name} ({len(runs)} seed{'s' * (len(runs) > 1)}{short})")

    for axis, measure in zip(axes, measures, strict=True):
        axis.set(
            xlabel="environment steps per game", ylabel=f"{LABELS[measure]} in training", xlim=0
        )
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
        axis.locator_params(axis="x", nbins=5)
        axis.grid(axis="y", color="0.92")
        if measure != "mean_return":
            axis.set_ylim(-0.03, 1.03)
            axis.yaxis.set_major_formatter(PercentFormatter(1))
        elif axis.dataLim.ymin < 30 * axis.dataLim.ymax < 0:
            axis.set_yscale("symlog")  # returns grow with the cube of the team
            axis.set_ylim(axis.dataLim.ymin * 1.3, axis.dataLim.ymax / 1.3)
            axis.yaxis.set_major_formatter(EngFormatter(sep=""))
    title = "mean over games and seeds; bands are bootstrap 95% intervals over seeds"
    if missing := [f"{count} of {name}" for name, count in left_out.items() if count]:
        title += "\nruns with no episodes to draw: " + ", ".join(missing)
    figure.legend(handles, labels, loc="outside lower center", title=title, title_fontsize=8)
    return figure

"""What the plots over runs share: grouping seeds, and labelling lines and axes."""

import json
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from marl_epc.envs.registry import SHOWN_MEASURES, SHOWN_SHARES
from marl_epc.errors import UsageError
from marl_epc.records.run_folder import RunFolder
from marl_epc.utils.palette import COLOURS

SHARES = ("success_rate", *SHOWN_SHARES)
NARROW = 5
"""Inches. In a narrower figure the panels stand above each other."""


def groups_of(folders: list[RunFolder], ignored: Sequence[str] = ()) -> dict[str, list[RunFolder]]:
    """Runs by their settings, named after their study condition or what sets them apart."""
    groups: dict[str, list[RunFolder]] = {}
    for folder in folders:
        config = folder.read_config()
        settings = config.identity() | dict.fromkeys(("seed", *ignored))
        settings |= {"curriculum": config.stages > 1} if ignored else {}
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
        if all(member.path.name.startswith("seed-") for member in members):
            common = os.path.commonprefix([home.name for home in homes])  # noqa: RUF071
            shortened = re.sub(r"(\+\w+=\w*|[-_ +\d]+)$", "", common)
            name = (common if len(homes) == 1 else shortened) or name
        named[f"{name} ({members[0].path})" if name in named else name] = members
    return named


def relabelled(groups: dict[str, Any], labels: Sequence[str] | None) -> dict[str, Any]:
    if labels is None:
        return groups
    if not len(labels) == len(set(labels)) == len(groups):
        raise UsageError(f"--labels needs {len(groups)} different names, for: {'; '.join(groups)}.")
    return dict(zip(labels, groups.values(), strict=True))


def default_measures(samples: list[dict[str, float]]) -> list[str]:
    """Of those that all have: the shares, and each side's return or else the team's."""
    common = [name for name in samples[0] if all(name in each for each in samples)]
    sides = [name for name in common if name.endswith("/return")]
    return [name for name in ("success_rate", *SHOWN_MEASURES) if name in common] + (
        sides or ["return"]
    )


def style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % 6], "linestyle": ("-", "--", ":", "-.")[index // 6 % 4]}


def panels(count: int, lines: int, size: Sequence[float] | None) -> tuple[Figure, list[Axes]]:
    width, height = size or (4.2 * count, 3.5 + 0.16 * lines)
    figure, is_tall = Figure((width, height)), width < NARROW
    shape = (count, 1) if is_tall else (1, count)
    return figure, list(figure.subplots(*shape, squeeze=False, sharex=True).flat)


def finish(axis: Axes, measure: str, x_label: str, suffix: str = "") -> None:
    words = {"return": "team return"}.get(measure, measure.replace("_", " ").replace("/", " "))
    is_narrow = axis.figure.bbox.width < NARROW * axis.figure.dpi
    axis.set_ylabel(words + (suffix.replace(" ", "\n", 1) if is_narrow else suffix))
    place = axis.get_subplotspec()
    if place is None or place.is_last_row():
        axis.set_xlabel(x_label)
    axis.grid(axis="y", color="0.92")
    if measure in SHARES and axis.dataLim.ymin > -0.01 and axis.dataLim.ymax < 1.01:
        axis.set_ylim(-0.03, 1.03)
        axis.yaxis.set_major_formatter(PercentFormatter(1))
    elif axis.dataLim.ymin < 30 * axis.dataLim.ymax < 0:
        axis.set_yscale("symlog")  # returns can grow with the cube of the team
        axis.set_ylim(axis.dataLim.ymin * 1.3, axis.dataLim.ymax / 1.3)
        axis.yaxis.set_major_formatter(EngFormatter(sep=""))


def legend(figure: Figure, handles: list[Any], labels: list[str], notes: list[str]) -> None:
    """Below the panels, wrapped to the figure's width."""
    columns = int(16 * figure.get_figwidth())
    title = "\n".join(textwrap.fill(note, columns) for note in notes)
    labels = [textwrap.fill(label, columns - 5) for label in labels]
    figure.legend(
        handles, labels, loc="outside lower center", title=title, title_fontsize=7.5, fontsize=8
    )

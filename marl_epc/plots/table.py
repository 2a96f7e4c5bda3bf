"""Draw the results of a tournament, or of cross-play between teams, as coloured tables."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def _draw(axis: Axes, matches: list[list[dict[str, float]]], names: list[str]) -> None:
    """Draw a square table of matches as a heat map, with each cell's mean return and the half-width
    of its confidence interval. The rows are numbered and labelled with the teams' `names`, and the
    columns with the numbers alone."""
    count = len(names)
    means = np.array([[cell["mean_return"] for cell in row] for row in matches])
    image = axis.imshow(means, "Blues", aspect="auto")
    is_dark = np.asarray(image.norm(means)) > 0.6
    for (row, column), mean in np.ndenumerate(means):
        half_width = matches[row][column]["high"] - mean
        text = f"{mean:.1f}\n\u00b1{half_width:.1f}"
        colour = "white" if is_dark[row, column] else "black"
        axis.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    labels = [textwrap.fill(f"{number}  {name}", 26) for number, name in enumerate(names, 1)]
    axis.set_xticks(range(count), map(str, range(1, count + 1)))
    axis.set_yticks(range(count), labels, fontsize=8)
    axis.spines[:].set_visible(False)


def _tournament(result: Mapping[str, Any]) -> Figure:
    """Draw a tournament's result, with one table for each of the two competing sides. A row is the
    run that plays that side, and a column is the run that plays its opponent."""
    count, sides = len(result["runs"]), list(result["sides"])
    figure = Figure((max(3.3, 1.9 + 0.55 * count), 2 * (0.9 + 0.4 * count)))
    for axis, side, other in zip(figure.subplots(2), sides, sides[::-1], strict=True):
        _draw(axis, result["sides"][side]["matches"], result["runs"])
        axis.set(title=f"{side} return", xlabel=f"run that plays {other}")
    return figure


def _crossplay(result: Mapping[str, Any]) -> Figure:
    """Draw the returns of teams that mix agents from two runs. A row is the run that supplies the
    first half of the agents, and a column is the run that supplies the second half."""
    count = len(result["runs"])
    figure = Figure((max(4, 2.2 + 0.75 * count), 1.4 + 0.45 * count))
    axis = figure.subplots()
    _draw(axis, result["matches"], result["runs"])
    axis.set(title="team return", xlabel="second half from run", ylabel="first half from run")
    return figure


def of_matches(result: Mapping[str, Any]) -> Figure:
    """Draw the result of a tournament or of cross-play."""
    figure = _tournament(result) if "sides" in result else _crossplay(result)
    figure.supxlabel("means over episodes, with 95% confidence intervals", fontsize=8)
    return figure

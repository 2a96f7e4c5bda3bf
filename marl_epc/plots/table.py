"""A tournament's table as a picture."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def tournament_table(result: Mapping[str, Any], names: list[str]) -> Figure:
    """A panel per side, with a row for the run that plays it and a column for its opponent."""
    count, sides = len(names), list(result["sides"])
    figure = Figure((2 * (1.9 + 0.6 * count), 1.7 + 0.45 * count))
    names = [textwrap.fill(name, 22) for name in names]
    for axis, side, other in zip(figure.subplots(1, 2), sides, sides[::-1], strict=True):
        matches = result["sides"][side]["matches"]
        means = np.array([[cell["mean_return"] for cell in row] for row in matches])
        image = axis.imshow(means, "Blues", aspect="auto")
        for (row, column), mean in np.ndenumerate(means):
            reach, is_dark = matches[row][column]["high"] - mean, image.norm(mean) > 0.6
            look = {"ha": "center", "va": "center", "color": "white" if is_dark else "black"}
            axis.text(column, row, f"{mean:.1f}\n\u00b1{reach:.1f}", look, fontsize=8)
        axis.set_xticks(range(count), names, rotation=30, ha="right")
        axis.set_yticks(range(count), names)
        axis.set(
            title=f"{side} return",
            xlabel=f"{other} from",
            ylabel=f"{side} from",
        )
        axis.spines[:].set_visible(False)
    figure.supxlabel("means over episodes, with 95% intervals", fontsize=8)
    return figure

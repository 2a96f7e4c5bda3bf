"""A tournament's table as a picture."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def tournament_table(result: Mapping[str, Any], names: list[str]) -> Figure:
    """A panel per side, with a row for the run that plays it and a column for its opponent."""
    count, sides = len(names), list(result["sides"])
    figure = Figure((max(3.3, 1.9 + 0.55 * count), 2 * (0.9 + 0.4 * count)))
    names = [textwrap.fill(f"{number}  {name}", 26) for number, name in enumerate(names, 1)]
    for axis, side, other in zip(figure.subplots(2), sides, sides[::-1], strict=True):
        matches = result["sides"][side]["matches"]
        means = np.array([[cell["mean_return"] for cell in row] for row in matches])
        image = axis.imshow(means, "Blues", aspect="auto")
        for (row, column), mean in np.ndenumerate(means):
            reach, is_dark = matches[row][column]["high"] - mean, image.norm(mean) > 0.6
            look = {"ha": "center", "va": "center", "color": "white" if is_dark else "black"}
            axis.text(column, row, f"{mean:.1f}\n\u00b1{reach:.1f}", look, fontsize=8)
        axis.set_xticks(range(count), map(str, range(1, count + 1)))
        axis.set_yticks(range(count), names, fontsize=8)
        axis.set(title=f"{side} return", xlabel=f"against {other} of")
        axis.spines[:].set_visible(False)
    figure.supxlabel("means over episodes, with 95% intervals", fontsize=8)
    return figure

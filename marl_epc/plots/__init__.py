"""Figures from run folders, drawn with no display."""

import io
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from marl_epc.errors import UsageError
from marl_epc.plots.attention import attention
from marl_epc.plots.curves import curves
from marl_epc.plots.family import family_tree
from marl_epc.records.finding import find_runs
from marl_epc.utils.storage import check_output, write_output

STYLE = {
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a name with dollar signs stays text
}


def plot(
    runs: Sequence[str | Path], out: str | Path, kind: str = "curves", seed: int = 0
) -> Figure:
    """Draw "curves", a "tree" or "attention" into a .png, .svg or .pdf file."""
    path = check_output(out, (".png", ".svg", ".pdf"))
    folders = find_runs(runs)
    if kind != "curves" and len(folders) > 1:
        raise UsageError(f"--kind {kind} draws one run, not {len(folders)}. Give one.")
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        if kind == "curves":
            figure = curves(folders)
        else:
            figure = family_tree(folders[0]) if kind == "tree" else attention(folders[0], seed)
        buffer = io.BytesIO()
        figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=180)
    write_output(path, buffer.getvalue())
    return figure

"""Make a figure's text small enough that none of it is cut off or runs into other text."""

import itertools
import sys
import warnings

from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

OPTIONAL = "optional"
"""Give a Matplotlib text this `gid` to have it hidden where it would overlap other text."""
SHRINK, TRIES = 0.9, 7


def _boxes(figure: Figure) -> dict[Text, Bbox]:
    """Find the bounding box of each text that the figure really draws. Matplotlib also keeps labels
    for ticks beyond an axis's ends, and these are left out."""
    unseen = set()
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            shown = {axis.label, *(text for tick in ticks for text in (tick.label1, tick.label2))}
            unseen |= set(axis.findobj(Text)) - (shown if axes.axison else set())
    return {
        text: (text.get_bbox_patch() or text).get_window_extent()
        for text in figure.findobj(Text)
        if text.get_visible() and text.get_text() and text not in unseen
    }


def clashes(figure: Figure) -> list[tuple[Text, ...]]:
    """List the texts that are cut off at the figure's edge, each alone in a tuple, and the pairs of
    texts that overlap. The figure must have been drawn."""
    boxes, page = _boxes(figure), figure.bbox.padded(1)
    cut = [(t,) for t, box in boxes.items() if page.count_contains(box.corners()) < 4]
    pairs = itertools.combinations(boxes, 2)
    return cut + [(a, b) for a, b in pairs if boxes[a].fully_overlaps(boxes[b].padded(-0.5))]


def fit(figure: Figure) -> None:
    """Shrink all text in a figure, step by step, until none is cut off or overlaps. Optional labels
    that overlap are hidden first. Prints a warning if the text still does not fit."""
    for _ in range(TRIES):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            figure.draw_without_rendering()
        found = clashes(figure)
        for texts in found:
            optional = [text for text in texts if text.get_gid() == OPTIONAL]
            if optional and all(text.get_visible() for text in texts):
                optional[0].set_visible(False)
        is_squeezed = any("constrained_layout" in str(each.message) for each in caught)
        if not is_squeezed and not any(all(t.get_visible() for t in texts) for texts in found):
            return
        for text in figure.findobj(Text):
            text.set_fontsize(SHRINK * float(text.get_fontsize()))
        for axes in figure.axes:  # for ticks that are yet to be made
            axes.tick_params(labelsize=axes.yaxis.get_major_ticks(1)[0].label1.get_fontsize())
    print("The figure is too small for its text. Give a larger --size.", file=sys.stderr)

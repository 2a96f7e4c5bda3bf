"""Find fonts for characters, such as Chinese ones in a label, that Matplotlib's own font lacks."""

import contextlib
import sys
import warnings
from collections.abc import Iterator

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def _letters_in(path: str) -> set[str]:
    """Return the characters that the font file at `path` can draw, or none if it is unreadable."""
    with contextlib.suppress(OSError, RuntimeError):  # removed since Matplotlib listed it
        return set(map(chr, font_manager.get_font(path).get_charmap()))
    return set()


@contextlib.contextmanager
def with_fonts_for(figure: Figure) -> Iterator[None]:
    """Give a figure's texts fallback fonts for the characters that the default font lacks.

    If no installed font has some of them, this prints one warning, and silences Matplotlib's many
    warnings within the `with` block.
    """
    texts = figure.findobj(Text)
    lacking = {letter for text in texts for letter in text.get_text() if not letter.isascii()}
    if lacking:
        lacking -= _letters_in(font_manager.findfont(font_manager.FontProperties()))
    for font in font_manager.fontManager.ttflist:
        if not lacking:
            break
        is_regular = (font.style, font.weight) == ("normal", 400) and "Last" not in font.name
        if is_regular and (found := lacking & _letters_in(font.fname)):
            for text in texts:
                if found & set(text.get_text()):
                    text.set_fontfamily([*text.get_fontfamily(), font.name])
            lacking -= found
    if lacking:
        print(
            f"No installed font has {len(lacking)} of the figure's letters, which are drawn as "
            "boxes. Install one, or give --labels.",
            file=sys.stderr,
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield

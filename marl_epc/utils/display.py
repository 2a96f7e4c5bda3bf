"""Show an episode's frames live: in a window if there is a display, and otherwise in the
terminal."""

import time
from collections.abc import Callable

import numpy as np
from PIL import Image

from marl_epc.utils.console import is_terminal

FRAME_SECONDS = 0.12


class Screen:
    """Shows frames one after another: as images in a window if one can be opened, and otherwise as
    text."""

    def __init__(self) -> None:

        self._lines = 0
        try:
            import tkinter

            self._window: tkinter.Tk | None = tkinter.Tk(className="marl-epc")
        except Exception:  # no Tk, or no display; its error class comes with the import
            self._window = None
            return
        self._label = tkinter.Label(self._window)
        self._label.pack()
        self._window.protocol("WM_DELETE_WINDOW", self._window.withdraw)

    def show(
        self, picture: Callable[[], np.ndarray | Image.Image], text: Callable[[], str]
    ) -> None:
        """Show one frame. `picture` and `text` render it as an image and as text, and only the one
        that is needed is called."""
        if self._window is not None:
            from PIL import ImageTk

            image = Image.fromarray(np.asarray(picture()))
            self._photo = ImageTk.PhotoImage(image, master=self._window)
            self._label.configure(image=self._photo)
            self._window.update()
            time.sleep(FRAME_SECONDS)
        elif is_terminal():
            frame = text()
            print(f"\x1b[{self._lines}A\r\x1b[J" if self._lines else "", frame, sep="", flush=True)
            self._lines = frame.count("\n") + 1
            time.sleep(FRAME_SECONDS)
        else:
            print(text(), end="\n\n")

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
            self._window = None

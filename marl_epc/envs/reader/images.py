"""Find the picture in an observation, and shrink it to what a small network can take."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_epc.errors import UsageError

LONGEST_SIDE, MOST_CHANNELS = 96, 64


def _check_bytes(pixels: np.ndarray) -> None:
    """They are stored as the space declares them."""
    if len(odd := pixels[pixels != np.round(pixels).clip(0, 255)]):
        raise UsageError(
            f"--env: a picture holds {odd[0]:g}, but its space declares bytes. Give whole numbers "
            "from 0 to 255, or declare a Box of float32."
        )


def _channels_come_first(shape: tuple[int, ...], channels: str) -> bool:
    """Two equal sides are taken for height and width; failing that, the longer two. But "auto"
    takes the first two of a small grid with many channels, where those are more alike."""
    first, middle, last = shape
    if channels in ("first", "last"):
        return channels == "first"
    if (
        channels == "auto"
        and _shape_of(shape, "last")
        and middle < last
        and middle**2 < first * last
    ):
        return False
    return first != middle and (middle == last or first < last)


def _shape_of(shape: tuple[int, ...], channels: str) -> tuple[int, ...] | None:
    """Height, width and channels, if a Box of this shape is a picture."""
    if len(shape) != 3:
        return None
    shape = (*shape[1:], shape[0]) if _channels_come_first(shape, channels) else shape
    return shape if min(shape[:2]) >= 3 and shape[2] <= MOST_CHANNELS else None


class Picture:
    """A Box of three axes: the whole observation, or one `key` of a Dict."""

    def __init__(self, space: Any, key: str | None, channels: str):
        box = space if key is None else space[key]
        self.is_turned = _channels_come_first(box.shape, channels)
        self.is_ambiguous = channels == "auto" and all(
            _shape_of(box.shape, end) for end in ("first", "last")
        )
        self.declared, whole = box.shape, _shape_of(box.shape, channels) or box.shape
        others = {} if key is None else {k: part for k, part in space.items() if k != key}
        self.key, self.rest = key, spaces.Dict(others) if others else None
        self.factors = [min(math.ceil(max(whole[:2]) / LONGEST_SIDE), n) for n in whole[:2]]
        self.shape = whole[0] // self.factors[0], whole[1] // self.factors[1], whole[2]
        self.is_bytes = box.dtype in (np.uint8, bool) or (
            box.dtype == np.int8 and box.low.min() >= 0
        )
        self.size = math.prod(self.shape)

    @classmethod
    def find(cls, observed: list[Any], channels: str) -> "Picture | None":
        """Where all agents observe alike, and just one picture."""
        space = observed[0]
        parts = space.items() if isinstance(space, spaces.Dict) else [(None, space)]
        keys = [
            key
            for key, part in parts
            if isinstance(part, spaces.Box) and _shape_of(part.shape, channels)
        ]
        is_common = all(str(each) == str(space) for each in observed)
        return cls(space, keys[0], channels) if len(keys) == 1 and is_common else None

    def cropped(self, pixels: np.ndarray) -> np.ndarray:
        """As (pictures, height, width, channels), in whole blocks."""
        pixels = pixels.reshape(-1, *self.declared)
        pixels = pixels.transpose(0, 2, 3, 1) if self.is_turned else pixels
        return pixels[:, : self.shape[0] * self.factors[0], : self.shape[1] * self.factors[1]]

    def flatten(self, given: Any, leading: tuple[int, ...]) -> np.ndarray:
        """As means over blocks of pixels, behind these axes."""
        pixels, shape = np.asarray(given), leading + self.declared
        if pixels.size != math.prod(shape) or (pixels.ndim == len(shape) and pixels.shape != shape):
            raise UsageError(
                f"--env: a picture has the shape {pixels.shape}, and its space says {shape}. Make "
                "them agree."
            )
        if self.is_bytes and pixels.dtype not in (np.uint8, bool):
            _check_bytes(pixels)
        pixels, (_, width, channels), (down, across) = (
            self.cropped(pixels),
            self.shape,
            self.factors,
        )
        if down * across > 1:
            rows = pixels.reshape(-1, down, width * across * channels)
            blocks = rows.sum(axis=1, dtype=np.float32).reshape(-1, width, across, channels)
            pixels = np.einsum("hwac->hwc", blocks) / (down * across)
            pixels = np.ceil(pixels) if self.is_bytes else pixels  # a lone 1 must not vanish
        return pixels.reshape(*leading, -1)

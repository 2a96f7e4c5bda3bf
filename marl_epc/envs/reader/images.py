"""Find the picture in a user's observation, and shrink it to a size that a small convolutional
network can take."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from marl_epc.errors import UsageError

LONGEST_SIDE, MOST_CHANNELS = 96, 64


def _channels_come_first(shape: tuple[int, ...], channels: str) -> bool:
    """Decide whether a picture of this three-axis `shape` is channels-first or channels-last.

    `channels` may say so outright, as "first" or "last". Otherwise two equal axes are taken for
    height and width or, failing that, the longer two. As an exception, "auto" prefers channels-last
    for a shape such as (5, 7, 16), whose last axis is long but still a plausible number of
    channels.
    """
    first, middle, last = shape
    if channels in ("first", "last"):
        return channels == "first"
    has_alike_sides = middle < last and middle**2 < first * last
    if channels == "auto" and has_alike_sides and _picture_shape(shape, "last"):
        return False
    return first != middle and (middle == last or first < last)


def _picture_shape(shape: tuple[int, ...], channels: str) -> tuple[int, ...] | None:
    """Return (height, width, channels) if an array of this shape can be read as a picture, and
    otherwise None. `channels` is the option `--channels`, which says which axis holds them."""
    if len(shape) != 3:
        return None
    shape = (*shape[1:], shape[0]) if _channels_come_first(shape, channels) else shape
    return shape if min(shape[:2]) >= 3 and shape[2] <= MOST_CHANNELS else None


class Picture:
    """Describes the picture in an observation, and how it is shrunk for the networks.

    The picture is a Box of three axes: the whole observation `space`, or its entry `key` if that is
    a Dict. `shape` is (height, width, channels) after shrinking by `factors`, and `rest` is the
    space of the other keys.
    """

    def __init__(self, space: Any, key: str | None, channels: str):
        box = space if key is None else space[key]
        self.has_channels_first = _channels_come_first(box.shape, channels)
        fits_both_ways = all(_picture_shape(box.shape, end) for end in ("first", "last"))
        self.is_ambiguous = channels == "auto" and fits_both_ways
        self.declared, whole = box.shape, _picture_shape(box.shape, channels) or box.shape
        others = {} if key is None else {k: part for k, part in space.items() if k != key}
        self.key, self.rest = key, spaces.Dict(others) if others else None
        self.factors = [min(math.ceil(max(whole[:2]) / LONGEST_SIDE), n) for n in whole[:2]]
        self.shape = whole[0] // self.factors[0], whole[1] // self.factors[1], whole[2]
        is_positive_int8 = box.dtype == np.int8 and box.low.min() >= 0
        self.is_bytes = box.dtype in (np.uint8, bool) or is_positive_int8
        self.size = math.prod(self.shape)

    @classmethod
    def find(cls, observed: list[spaces.Space], channels: str) -> "Picture | None":
        """Describe the picture in the agents' observation spaces. Return None unless all agents
        have the same space and it holds exactly one picture."""
        space = observed[0]
        parts = space.items() if isinstance(space, spaces.Dict) else [(None, space)]
        boxes = {key: part for key, part in parts if isinstance(part, spaces.Box)}
        keys = [key for key, box in boxes.items() if _picture_shape(box.shape, channels)]
        is_common = all(str(each) == str(space) for each in observed)
        return cls(space, keys[0], channels) if len(keys) == 1 and is_common else None

    def cropped(self, pixels: np.ndarray) -> np.ndarray:
        """Rearrange pixels as (pictures, height, width, channels), and crop the height and width to
        multiples of the factors by which they will be shrunk."""
        pixels = pixels.reshape(-1, *self.declared)
        pixels = pixels.transpose(0, 2, 3, 1) if self.has_channels_first else pixels
        return pixels[:, : self.shape[0] * self.factors[0], : self.shape[1] * self.factors[1]]

    def flatten(self, given: ArrayLike, leading: tuple[int, ...]) -> np.ndarray:
        """Shrink pictures by averaging blocks of pixels, and flatten each into a vector. `leading`
        is the shape of any batch axes, which the result keeps."""
        pixels, shape = np.asarray(given), leading + self.declared
        if pixels.size != math.prod(shape) or (pixels.ndim == len(shape) and pixels.shape != shape):
            raise UsageError(
                f"--env: a picture has the shape {pixels.shape}, and its space says {shape}. Make "
                "them agree."
            )
        may_be_lossy = self.is_bytes and pixels.dtype not in (np.uint8, bool)
        if may_be_lossy and len(odd := pixels[pixels != np.round(pixels).clip(0, 255)]):
            raise UsageError(
                f"--env: a picture holds {odd[0]:g}, but its space declares bytes. Give whole "
                "numbers from 0 to 255, or declare a Box of float32."
            )
        pixels = self.cropped(pixels)
        (_, width, channels), (down, across) = self.shape, self.factors
        if down * across > 1:
            rows = pixels.reshape(-1, down, width * across * channels)
            blocks = rows.sum(axis=1, dtype=np.float32).reshape(-1, width, across, channels)
            pixels = np.einsum("hwac->hwc", blocks) / (down * across)
            pixels = np.ceil(pixels) if self.is_bytes else pixels  # a lone 1 must not vanish
        return pixels.reshape(*leading, -1)

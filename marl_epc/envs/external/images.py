"""Find the picture in an observation, and shrink it to what a small network can take."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

LONGEST_SIDE, MOST_CHANNELS = 96, 64


def _is_image(space: Any) -> bool:
    shape = space.shape if isinstance(space, spaces.Box) else ()
    return len(shape) == 3 and min(shape[:2]) >= 3 and shape[2] <= MOST_CHANNELS


class Picture:
    """A Box of height x width x channels: the whole observation, or one `key` of a Dict."""

    def __init__(self, space: Any, key: str | None):
        box = space if key is None else space[key]
        others = {} if key is None else {k: part for k, part in space.items() if k != key}
        self.key, self.rest = key, spaces.Dict(others) if others else None
        self.factors = [min(math.ceil(max(box.shape[:2]) / LONGEST_SIDE), n) for n in box.shape[:2]]
        self.shape = (
            box.shape[0] // self.factors[0],
            box.shape[1] // self.factors[1],
            box.shape[2],
        )
        self.is_bytes = box.dtype in (np.uint8, bool) or (
            box.dtype == np.int8 and box.low.min() >= 0
        )
        self.size = math.prod(self.shape)

    @classmethod
    def find(cls, observed: list[Any]) -> "Picture | None":
        """Where all agents observe alike, and just one picture."""
        space = observed[0]
        parts = space.items() if isinstance(space, spaces.Dict) else [(None, space)]
        keys = [key for key, part in parts if _is_image(part)]
        is_common = all(str(each) == str(space) for each in observed)
        return cls(space, keys[0]) if len(keys) == 1 and is_common else None

    def flatten(self, observation: Any) -> np.ndarray:
        """The picture, as means over blocks of pixels, then the observation's other values."""
        pixels = np.asarray(observation if self.key is None else observation[self.key])
        (height, width, channels), (down, across) = self.shape, self.factors
        if down * across > 1:
            rows = pixels[: height * down, : width * across].reshape(height, down, -1)
            blocks = rows.sum(axis=1, dtype=np.float32).reshape(height, width, across, channels)
            pixels = np.einsum("hwac->hwc", blocks) / (down * across)
            pixels = np.ceil(pixels) if self.is_bytes else pixels  # a lone 1 must not vanish
        rest: Any = spaces.flatten(self.rest, observation) if self.rest else ()
        return np.concatenate([pixels.ravel(), rest])

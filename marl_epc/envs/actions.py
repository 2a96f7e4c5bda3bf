"""Actions as arrays: (agents, copies) choices, (agents, copies, parts) choices for a MultiDiscrete,
or (agents, copies, axes) numbers for a Box."""

import numpy as np

from marl_epc.envs.arrays import Values

FAR = 1e30
"""A bound from here on stands for none, as Gymnasium's largest floats do."""


def seat_rows(table: np.ndarray, seats: Values | None, actions: Values) -> Values:
    rows = table if isinstance(actions, np.ndarray) else actions.new_tensor(table)
    return rows if seats is None else rows[seats]


class Bounds:
    """Each seat's Box, as (agents, axes) arrays. An axis that a seat lacks is from 0 to 0.

    Learners act in standard units, from `floor` to `ceiling`: -1 to 1 on an axis with two bounds,
    the distance from the bound where there is one, and the environment's own where there is none.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, far: float = FAR):
        self.low, self.high = np.asarray(low, float), np.asarray(high, float)
        self.is_free = self.low < self.high
        has_low, has_high = self.low > -far, self.high < far
        low, high = np.where(has_low, self.low, 0), np.where(has_high, self.high, 0)
        has_both = has_low & has_high
        self.floor = np.select([has_both, has_low | has_high], [-1, 0], -np.inf)
        self.ceiling = np.where(has_both, 1, np.inf)
        self.offset = (low + high) / (1 + has_both)
        self.scale = np.select([has_both, has_high], [(high - low) / 2, -1], 1)

    def in_own_units(self, actions: Values, seats: Values | None = None) -> Values:
        """From (agents or these seats, copies, axes) in standard units."""
        tables = self.offset, self.scale, self.low, self.high
        offset, scale, low, high = (seat_rows(each[:, None], seats, actions) for each in tables)
        return (offset + scale * actions).clip(low, high)


def random_actions(
    rng: np.random.Generator, masks: np.ndarray, parts: tuple[int, ...], box: Bounds | None
) -> np.ndarray:
    """Evenly among those that (agents, copies, actions) masks allow; in a Box, from -1 to 1."""
    draws = rng.random(masks.shape)
    if box:
        floor = box.floor.clip(-1)[:, None]
        return ((floor + draws * (1 - floor)) * masks).astype(np.float32)
    if parts:
        by_part = np.split(draws + masks, np.cumsum(parts)[:-1], axis=-1)
        return np.stack([each.argmax(axis=-1) for each in by_part], axis=-1)
    return (draws + masks).argmax(axis=-1)

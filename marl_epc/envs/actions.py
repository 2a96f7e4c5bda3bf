"""Helpers for a team's actions as arrays.

Discrete actions have the shape (agents, copies), MultiDiscrete ones (agents, copies, parts), and
continuous ones (agents, copies, axes). A copy is one of the parallel instances of an environment.
"""

import numpy as np

from marl_epc.envs.arrays import Values

FAR = 1e30
"""A bound of a continuous action that is at least this large counts as no bound, since environments
often write the largest float in place of infinity."""


def seat_rows(table: np.ndarray, seats: Values | None, actions: Values) -> Values:
    """Look up per-agent constants, such as action bounds, in an (agents, ...) `table`.

    `seats` holds the indices of the agents wanted, and None selects all. `actions` only sets the
    result's type: if it is a torch tensor, so is the result, with the same dtype. Training and the
    ONNX export can thus share one formula.
    """
    rows = table if isinstance(actions, np.ndarray) else actions.new_tensor(table)
    return rows if seats is None else rows[seats]


class Bounds:
    """The bounds of every agent's continuous actions, and the map from a learner's units to the
    environment's.

    `low` and `high` are (agents, axes). An axis that an agent lacks runs from 0 to 0. Learners act
    in standard units, between `floor` and `ceiling`: from -1 to 1 on an axis with two bounds, as
    the distance from the bound on an axis with one, and in the environment's own units on an axis
    with none.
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
        """Rescale continuous actions of shape (agents, parallel environments, axes) from the
        policy's range, such as -1 to 1, to the environment's units, and clip them to its bounds.

        `seats` gives the agent's index in the team for each entry along the first axis. With None,
        that axis is the whole team in order.
        """
        tables = self.offset, self.scale, self.low, self.high
        offset, scale, low, high = (seat_rows(each[:, None], seats, actions) for each in tables)
        return (offset + scale * actions).clip(low, high)


def random_actions(
    rng: np.random.Generator, masks: np.ndarray, parts: tuple[int, ...], box: Bounds | None
) -> np.ndarray:
    """Draw uniformly random actions among those that `masks`, of shape (agents, parallel
    environments, actions), allows.

    `parts` holds the number of choices in each part of a MultiDiscrete action, and is otherwise
    empty. If the bounds `box` are given, the actions are continuous and not yet rescaled: they are
    drawn from -1 to 1, or from 0 to 1 on an axis with a single bound.
    """
    draws = rng.random(masks.shape)
    if box:
        floor = box.floor.clip(-1)[:, None]
        return ((floor + draws * (1 - floor)) * masks).astype(np.float32)
    if parts:
        by_part = np.split(draws + masks, np.cumsum(parts)[:-1], axis=-1)
        return np.stack([each.argmax(axis=-1) for each in by_part], axis=-1)
    return (draws + masks).argmax(axis=-1)

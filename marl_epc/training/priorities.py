"""Proportional prioritised experience replay (Schaul et al., 2016)."""

from typing import Any

import numpy as np

INITIAL_BETA = 0.4
"""The exponent beta of prioritised replay's importance weights at the start of a team's training.
It rises linearly to 1 by the end."""
_EPSILON = 1e-3
"""Added to every TD error's size, so that no transition has a priority of zero."""


class Priorities:
    """The priorities of a replay buffer's transitions, kept in a sum tree for fast sampling.

    `exponent` is the alpha of prioritised replay. Each leaf holds one transition's priority, and
    every other node holds its children's sum. Node 1 is the root, and node i has the children 2i
    and 2i + 1, so a draw or a change takes one step per level.
    """

    def __init__(self, capacity: int, exponent: float):
        self.exponent, self.levels = exponent, (capacity - 1).bit_length()
        self.first_leaf = 2**self.levels
        self.sums, self.highest = np.zeros(2 * self.first_leaf), 1.0

    def _set(self, indices: np.ndarray, priorities: np.ndarray | float) -> None:
        """Set the priorities of the transitions at these buffer indices, and update the tree's
        sums."""
        nodes = self.first_leaf + indices
        self.sums[nodes] = priorities
        for _ in range(self.levels):
            nodes >>= 1
            self.sums[nodes] = self.sums[2 * nodes] + self.sums[2 * nodes + 1]

    def add(self, indices: np.ndarray) -> None:
        """Give the new transitions at these buffer indices the highest priority seen so far, so
        that each is soon sampled."""
        self._set(indices, self.highest)

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Sample `size` buffer indices in proportion to their priorities. The total priority is
        split into `size` equal segments, and one index is drawn from each."""
        targets = (np.arange(size) + rng.random(size)) * (self.sums[1] / size)
        nodes = np.ones(size, np.intp)
        for _ in range(self.levels):
            left = self.sums[2 * nodes]
            # A rounding error must not lead into an empty subtree.
            goes_right = (targets >= left) & (self.sums[2 * nodes + 1] > 0)
            targets, nodes = targets - left * goes_right, 2 * nodes + goes_right
        return nodes - self.first_leaf

    def weights(self, indices: np.ndarray, progress: float) -> np.ndarray:
        """Compute the importance weights (1 / P(i))^beta of sampled transitions, scaled so that the
        largest is 1. Beta rises to 1 as `progress` through training goes from 0 to 1."""
        priorities = self.sums[self.first_leaf + indices]
        beta = INITIAL_BETA + (1 - INITIAL_BETA) * progress
        return (priorities.min() / priorities) ** beta

    def update(self, indices: np.ndarray, errors: np.ndarray) -> None:
        """Set the priorities of sampled transitions to (|TD error| + epsilon)^alpha.

        An error that is not finite counts as 1. It means that training has diverged, and will be
        stopped.
        """
        sizes = np.nan_to_num(np.abs(errors, dtype=float), nan=1, posinf=1)
        priorities = (sizes + _EPSILON) ** self.exponent
        self.highest = max(self.highest, float(priorities.max()))
        self._set(indices, priorities)

    def state_dict(self, size: int) -> dict[str, Any]:
        """Return, for a checkpoint, the priorities of the buffer's first `size` transitions and the
        highest priority so far."""
        return {"leaves": self.sums[self.first_leaf :][:size].copy(), "highest": self.highest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._set(np.arange(len(state["leaves"])), state["leaves"])
        self.highest = state["highest"]

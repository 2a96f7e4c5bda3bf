"""A cache of initial states, for simulators in which resetting all parallel instances costs no more
than resetting one."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from marl_epc.envs.base import State

Starts = TypeVar("Starts")


class ResetCache(Generic[Starts]):
    """Holds an unused initial state for each of `count` parallel instances of an environment.

    `make(seed)` computes initial states for all instances at once. It is called again only when
    some instance needs a second one, so most resets cost only a copy.
    """

    def __init__(self, make: Callable[[int], Starts], count: int):
        self.make, self.seed, self.is_used = make, 0, np.ones(count, bool)

    def take(self, copies: np.ndarray, seed: int) -> Starts:
        """Return initial states for all instances, of which the rows at the indices in `copies`
        have not been used before, and mark those rows as used. If new states must be made, they
        come from `seed`."""
        if len(copies) == len(self.is_used) or self.is_used[copies].any():
            self.seed, self.starts, self.is_used[:] = seed, self.make(seed), False
        self.is_used[copies] = True
        return self.starts

    def state_dict(self) -> State:
        return {"seed": self.seed, "is_used": self.is_used.copy()}

    def load_state_dict(self, state: State) -> None:
        self.seed, self.is_used[:] = state["seed"], state["is_used"]
        self.starts = self.make(self.seed)

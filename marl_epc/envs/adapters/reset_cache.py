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
        """Return a batch of initial states, one for each parallel environment, in which those at
        the indices `copies` have not started an episode before, and mark those as used. If a new
        batch must be made for that, it comes from `seed`."""
        if len(copies) == len(self.is_used) or self.is_used[copies].any():
            self.seed, self.starts, self.is_used[:] = seed, self.make(seed), False
        self.is_used[copies] = True
        return self.starts

    def state_dict(self) -> State:
        return {"seed": self.seed, "is_used": self.is_used.copy()}

    def load_state_dict(self, state: State) -> None:
        self.seed, self.is_used[:] = state["seed"], state["is_used"]
        self.starts = self.make(self.seed)

"""New episodes for libraries in which starting all copies costs no more than starting one."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from marl_epc.envs.base import State

Starts = TypeVar("Starts")


class ResetCache(Generic[Starts]):
    """A start for each copy. They are made together, and anew once a copy needs a second."""

    def __init__(self, make: Callable[[int], Starts], count: int):
        self.make, self.seed, self.is_used = make, 0, np.ones(count, bool)

    def take(self, copies: np.ndarray, seed: int) -> Starts:
        """What `make` gave, in which these copies' rows have not been taken before."""
        if len(copies) == len(self.is_used) or self.is_used[copies].any():
            self.seed, self.starts, self.is_used[:] = seed, self.make(seed), False
        self.is_used[copies] = True
        return self.starts

    def state_dict(self) -> State:
        return {"seed": self.seed, "is_used": self.is_used.copy()}

    def load_state_dict(self, state: State) -> None:
        self.seed, self.is_used[:] = state["seed"], state["is_used"]
        self.starts = self.make(self.seed)

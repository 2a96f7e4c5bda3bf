"""The base class of the built-in environments, with the parts that are alike in all of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_epc.envs.base import BatchedEnv

State = dict[str, Any]
"""An environment's part of a checkpoint: NumPy arrays and JSON values, by name."""
Options = Mapping[str, Any]
"""Values by name, as a user gave them in `--env_args` or to `reset`, and not yet checked."""


class BuiltInEnv(BatchedEnv):
    """Many copies (parallel instances) of a built-in environment, stepped together on arrays.

    A subclass sets `spec`, and implements `reset`, `step`, `view`, `measures`, `picture` and
    `text`. Runs then resume exactly, provided that it draws all random numbers from `rng`, and
    names in `stored` every array that changes during an episode.
    """

    stored: tuple[str, ...] = ()
    """The names of the array attributes that a checkpoint saves and restores."""

    def __init__(self, num_envs: int, seed: int | None):
        self.num_envs, self.rng = num_envs, np.random.default_rng(seed)

    def state_dict(self) -> State:
        """Return the environment's state for a checkpoint: a copy of each array attribute that the
        subclass lists in `stored`, and the random generator's state."""
        arrays = {name: getattr(self, name).copy() for name in self.stored}
        return arrays | {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        """Restore the arrays and the random generator from what `state_dict` returned."""
        for name in self.stored:
            getattr(self, name)[:] = state[name]
        self.rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        """Do nothing, since a built-in environment holds no processes or windows."""

    def set_time_limit(self, steps: int) -> None:
        """Learn how long episodes will be. Only an environment whose rules or measures depend on
        that needs to override this, since the caller applies the limit."""

    def controller_data(self) -> dict[str, np.ndarray]:
        """Return the arrays that a deployed controller needs to build the agents' observations,
        which `export` writes beside the graph. By default there are none."""
        return {}

    # Only the Gymnasium and PettingZoo wrappers, which hold a single copy, use the rest.

    def arrange(self, options: Options) -> None:
        """Change the start of a freshly reset episode, such as the agents' positions, according to
        the `options` that a user passed to Gymnasium's or PettingZoo's `reset`. By default this
        does nothing."""

    def observation_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds of each value in an agent's observation, for its
        Gymnasium Box. By default they are infinite."""
        high = np.full(self.spec.observation.size, np.inf, dtype=np.float32)
        return -high, high

    def global_state(self) -> np.ndarray | None:
        """Return the global state as one vector, for PettingZoo's `state()`. The default, None,
        makes the wrapper concatenate all agents' inputs to the centralised critic instead."""
        return None

    def infos(self) -> list[State]:
        """Return a new PettingZoo `info` dictionary for each agent. The default ones are empty."""
        return [{} for _ in range(self.spec.num_agents)]

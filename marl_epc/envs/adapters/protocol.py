"""What a user writes to have all copies of an environment stepped at once."""

import abc
from collections.abc import Mapping, Sequence

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from marl_epc.envs.base import Info, Member

BatchedStep = tuple[ArrayLike, ArrayLike, ArrayLike, Mapping[str, Info]]


class VectorEnv(abc.ABC):
    """Subclass it, with a constructor that takes `num_envs` and then any `--env_args`.

    Arrays begin with the axes (agents, copies). Where the agents' spaces differ, a list with an
    entry for each agent stands for the first axis. A copy is never reset unless `reset` names it.

    It may also have `state()`, (copies, values) for a central critic; `render()`, the first copy as
    (height, width, RGB) bytes; and, so that a resumed run is exact, `state_dict()` and
    `load_state_dict(state)`, with arrays and JSON values.
    """

    possible_agents: Sequence[str]
    max_steps: int | None = None
    """The time limit, which `step` need not apply."""
    action_targets: str | None = None
    """The key of a set in the observation, if the last actions are one for each of its rows."""

    @abc.abstractmethod
    def observation_space(self, agent: str) -> gymnasium.Space:
        """In one copy."""

    @abc.abstractmethod
    def action_space(self, agent: str) -> gymnasium.Space:
        """In one copy."""

    @abc.abstractmethod
    def reset(self, copies: np.ndarray, seed: int) -> None:
        """Start new episodes in the copies with these indices. Draw all chance from the seed."""

    @abc.abstractmethod
    def observe(self) -> Member:
        """What the agents see now: an array, or for a Dict space a dict of them. An "action_mask"
        in the dict says which actions are allowed."""

    @abc.abstractmethod
    def step(self, actions: Member) -> BatchedStep:
        """Returns rewards, terminated, truncated and measures.

        Each is (agents, copies), or (copies,) for the whole team. A measure counts as it is at its
        agent's or its team's last step, and may be called "success".
        """

    def close(self) -> None:  # noqa: B027
        """Release whatever it holds."""

"""The base class for a user's environment that steps many parallel instances in one call."""

import abc
from collections.abc import Mapping, Sequence

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from marl_epc.envs.base import Info, Member

BatchedStep = tuple[ArrayLike, ArrayLike, ArrayLike, Mapping[str, Info]]
"""What one step of a batched environment returns: rewards, terminated flags, truncated flags, and a
dict of other results to report."""


class VectorEnv(abc.ABC):
    """The base class for a user's environment that steps all its parallel instances ("copies") at
    once.

    A subclass's constructor takes `num_envs` and then any `--env_args`. Arrays begin with the axes
    (agents, copies). Where the agents' spaces differ, a list with an entry for each agent stands
    for the first axis. A copy is never reset unless `reset` names it.

    A subclass may also define `state()`, which gives (copies, values) for a centralised critic;
    `render()`, which draws the first copy as (height, width, RGB) bytes; and `state_dict()` and
    `load_state_dict(state)`, with arrays and JSON values, which make a resumed run exact.
    """

    possible_agents: Sequence[str]
    max_steps: int | None = None
    """The number of steps after which an episode is truncated, or None. The caller applies this
    limit, so `step` need not."""
    action_targets: str | None = None
    """For actions such as "attack enemy j": the key in a Dict observation of the (entities, values)
    array that lists the possible targets. With n entities, the last n discrete actions each choose
    one. It is None if no action has a target."""

    @abc.abstractmethod
    def observation_space(self, agent: str) -> gymnasium.Space:
        """Return the space of this agent's observation in a single instance of the environment,
        with no batch axis."""

    @abc.abstractmethod
    def action_space(self, agent: str) -> gymnasium.Space:
        """Return the space of this agent's action in a single instance of the environment, with no
        batch axis."""

    @abc.abstractmethod
    def reset(self, copies: np.ndarray, seed: int) -> None:
        """Start new episodes in the parallel instances whose indices are in `copies`, and leave the
        others alone. All randomness should come from `seed`."""

    @abc.abstractmethod
    def observe(self) -> Member:
        """Return the agents' current observations as an array of shape (agents, parallel
        environments, ...) or, for a Dict space, a dict of such arrays. An "action_mask" in the dict
        says which actions are allowed."""

    @abc.abstractmethod
    def step(self, actions: Member) -> BatchedStep:
        """Apply actions of shape (agents, parallel environments, ...), and return rewards,
        terminated, truncated and a dict of other results to report, such as "success".

        Each array is (agents, environments), or (environments,) for the whole team. An episode's
        reported result is the value given at the agent's, or the team's, last step.
        """

    def close(self) -> None:  # noqa: B027
        """Release any resources that the environment holds. By default this does nothing."""

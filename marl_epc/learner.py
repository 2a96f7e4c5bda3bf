"""The interface between the training loop and a learning algorithm, such as MAPPO."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor, nn

from marl_epc.envs.base import View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.policy import Policy

State = dict[str, Any]
"""A part of a checkpoint: nested dicts of tensors, NumPy arrays and JSON values."""
Metrics = dict[str, Tensor]
"""Numbers to log, by name. Each is a scalar, or has one value per agent."""


class Learner(Protocol):
    """A learning algorithm for one team of agents.

    The training loop calls `act` and `record` for `horizon` steps, then `update`, and repeats.
    """

    policy: Policy
    networks: nn.Module
    """All the networks that a larger team inherits, with the actors under the name "policy".

    The first axis of every tensor in its state dict runs over the agents, or over the groups of
    agents that share parameters. A network named "team" belongs to no agent, as QMIX's mixer does,
    and has a row for each of the opposed sides instead.
    """
    horizon: int
    """How many steps each parallel environment takes between two updates."""
    needs_state: bool
    """Whether the learner needs the global state beside the observations, as for a critic."""

    def inherit(self, weights: dict[str, Tensor]) -> None:
        """Start from a parent team's weights, given as a state dict of `networks`."""

    def act(self, view: View) -> np.ndarray:
        """Choose actions, with exploration, as (agents, parallel environments, ...)."""

    def record(self, transition: Transition) -> None:
        """Store the rewards and observations that followed the last call of `act`."""

    def update(self, progress: float) -> Metrics:
        """Learn from the recorded steps. `progress`, from 0 to 1, says how far schedules such as
        the learning rate's have advanced."""

    def state_dict(self) -> State:
        """Return everything that is needed to resume training after an `update`."""

    def load_state_dict(self, state: State) -> None:
        """Resume from what `state_dict` returned, with NumPy arrays in place of its tensors."""


@runtime_checkable
class CarriesStatistics(Protocol):
    """A learner that passes arrays other than its networks' weights to the next curriculum stage's
    team, such as the running mean and variance that normalise its values."""

    def statistics(self) -> dict[str, np.ndarray]:
        """Return the arrays, other than the networks' weights, that a child team should inherit,
        such as a value normaliser's moments. Their first axis runs over the agents, or over the
        groups of agents that share parameters."""

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        """Load the arrays that the parent teams passed on beside their weights, such as a value
        normaliser's moments. Any may be missing if a parent was saved by an earlier release."""


@runtime_checkable
class Shakeable(Protocol):
    """A learner that can be made to explore again when its training has stalled."""

    def shake(self) -> None:
        """Forget enough of what has been learned for the policy to become nearly random again."""


@runtime_checkable
class Recurrent(Protocol):
    """A learner whose networks keep a hidden state from one step to the next."""

    def forget(self, copies: np.ndarray) -> None:
        """Clear the hidden state in the parallel environments with these indices, because their
        episodes could not be restored from a checkpoint and have begun anew."""

"""What the training loop asks of a learning algorithm."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor, nn

from marl_epc.envs.base import View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.policy import Policy


class StoredNetworks(Protocol):
    def part(self, network: str) -> dict[str, np.ndarray]:
        """The state dict of one of a learner's `networks`."""


class Learner(Protocol):
    """The loop calls `act` and `record` up to `horizon` times, then `update`, and repeats."""

    policy: Policy
    networks: nn.Module
    """All that a child inherits, `policy` among it under that name. The first axis of every
    tensor in its state dict runs over the weight sets of `policy.seats`. Only under the name
    "team" are weights that belong to no seat, with a row for each side."""
    horizon: int
    needs_state: bool
    """Whether views must hold the global state."""

    def inherit(self, weights: dict[str, Tensor]) -> None:
        """Start from these values of `networks`."""

    def act(self, view: View) -> np.ndarray:
        """Exploring actions, (agents, copies)."""

    def record(self, transition: Transition) -> None:
        """Keep what followed from the last `act`."""

    def update(self, progress: float) -> dict[str, Tensor]:
        """Learn, `progress` of the way along its schedules. Metrics are scalars or (agents,)."""

    def state_dict(self) -> dict[str, Any]:
        """All that is needed to go on after an `update`: tensors, arrays and JSON values."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a `state_dict`."""


@runtime_checkable
class CarriesStatistics(Protocol):
    """A learner whose children need more than `networks`, such as a normaliser."""

    def statistics(self) -> dict[str, np.ndarray]:
        """Arrays whose first axis runs over the weight sets."""

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        """Start from these. Any may be missing, as in a team from an earlier release."""


@runtime_checkable
class Shakeable(Protocol):
    def shake(self) -> None:
        """The game has stalled before any success: forget enough to explore anew."""


@runtime_checkable
class Remembers(Protocol):
    def forget(self, copies: np.ndarray) -> None:
        """New episodes have begun in these copies, with no transition to say so."""

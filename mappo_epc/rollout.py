"""Gather the steps between two updates into one batch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mappo_epc.losses import generalised_advantages
from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition, ValueMask
from marl_epc.nn.distributions import DistributionFactory


class Rollout(NamedTuple):
    """The steps between two updates, each field (agents, time x copies, ...)."""

    inputs: Tensor
    critic_inputs: Tensor
    masks: Tensor | None
    alive: Tensor | None
    actions: Tensor
    log_probabilities: Tensor
    values: Tensor
    advantages: Tensor


class Sequences(NamedTuple):
    """What a critic needs to value a rollout's states, and those that follow but are not in it."""

    inputs: Tensor  # (agents, time x copies, values)
    carries: Tensor  # (agents, time x copies): the episode goes on for the agent after this step
    last_inputs: Tensor  # (agents, kept, values)
    sources: Tensor  # (kept,): the step that each of those follows


def _waits(masks: np.ndarray, alive: np.ndarray | None) -> np.ndarray:
    """Who has no discount for this step. The dead have no turns, so theirs comes once a round, at
    the first living seat's: without any, dying would make the team's reward worth more."""
    waits = masks.sum(axis=-1) == 0
    if alive is None:
        return waits
    first_waits = np.take_along_axis(waits, alive.argmax(axis=0)[None], axis=0)
    return np.where(alive, waits, first_waits)


class RolloutBuffer:
    """Arrays of (agents, time x copies, ...), made at the first step and used for every rollout.

    A step's next state is the following step's, so only two kinds are kept in addition: those of
    truncated copies, and those at the rollout's end. If the critic's inputs begin with the actors',
    they are stored once.
    """

    def __init__(
        self,
        spec: Spec,
        horizon: int,
        with_state: bool,
        value_mask: ValueMask,
        critics: int,
        distribution: DistributionFactory,
    ):
        """For the first so many `critics`, which see the global state or else their own inputs."""
        self.spec, self.horizon, self.value_mask = spec, horizon, value_mask
        self.critics, self.distribution = critics, distribution
        self.shares_inputs = spec.state_holds_inputs or not with_state
        # Beside a picture of bytes, the networks get only the bits of the seat.
        is_all_bytes = 0 < spec.observation.bytes == spec.observation.size == spec.inputs.bytes
        self.dtype = np.uint8 if is_all_bytes else np.float32
        self.arrays: dict[str, np.ndarray] = {}
        self.time = self.truncations = 0

    def critic_view(self, observations: np.ndarray, state: np.ndarray | None) -> np.ndarray:
        return self.spec.team_inputs(observations) if state is None else state[: self.critics]

    def _allocate(self, before: View, inputs: Tensor, logits: Tensor) -> None:
        agents, self.copies, self.width = inputs.shape
        size, self.device = self.horizon * self.copies, inputs.device
        seen = self.critic_view(before.observations, before.state)
        # Memory that is never written costs nothing.
        self.critic_inputs = np.empty((len(seen), size, seen.shape[-1]), self.dtype)
        self.last_inputs = np.empty((len(seen), size + self.copies, seen.shape[-1]), self.dtype)
        self.inputs = np.empty((agents, size, self.width), self.dtype)
        if self.shares_inputs:
            self.inputs = self.critic_inputs[..., : self.width]
        self.logits = np.empty((agents, size, logits.shape[-1]), np.float32)
        self.truncated = np.empty(size, bool)

    def _write(self, name: str, rows: slice, values: np.ndarray | None) -> None:
        """Absent masks and flags are all true."""
        if name not in self.arrays and values is not None:
            shape = (len(values), self.horizon * self.copies, *values.shape[2:])
            self.arrays[name] = np.ones(shape, values.dtype)
        if name in self.arrays:
            self.arrays[name][:, rows] = 1 if values is None else values

    def add(self, transition: Transition, inputs: Tensor, logits: Tensor) -> None:
        before, self.after = transition.before, transition.after
        if not self.arrays:
            self._allocate(before, inputs, logits)
        rows = slice(self.time * self.copies, (self.time + 1) * self.copies)
        self.time += 1
        if not self.shares_inputs or before.state is None:
            self.inputs[:, rows] = inputs.numpy(force=True)
        if not self.shares_inputs or before.state is not None:
            self.critic_inputs[:, rows] = self.critic_view(before.observations, before.state)
        self.logits[:, rows], self.truncated[rows] = logits.numpy(force=True), transition.truncated
        self._write("actions", rows, transition.actions)
        self._write("rewards", rows, transition.rewards)
        self._write("terminated", rows, self.value_mask.terminated(transition.terminated))
        self._write("masks", rows, before.masks)
        self._write("alive", rows, before.alive)
        self._write("stays", rows, self.value_mask.of(self.after.alive))
        if self.spec.turn_based and self.after.masks is not None:
            self._write("waits", rows, _waits(self.after.masks, self.after.alive))
        if transition.truncated.any():
            self.truncations += self._keep_after(np.flatnonzero(transition.truncated))

    def _keep_after(self, copies: np.ndarray) -> int:
        observations, _, _, state = self.after
        seen = self.critic_view(
            observations[:, copies], None if state is None else state[:, copies]
        )
        self.last_inputs[:, self.truncations : self.truncations + len(copies)] = seen
        return len(copies)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def sequences(self) -> Sequences:
        count = self.time * self.copies
        kept = self.truncations + self._keep_after(np.arange(self.copies))
        truncated = self.truncated[:count]
        parts = (
            self.critic_inputs[:, :count],
            ~(self.arrays["terminated"][:, :count] | truncated),
            self.last_inputs[:, :kept],
            np.concatenate([np.flatnonzero(truncated), np.arange(count - self.copies, count)]),
        )
        return Sequences(*map(self._tensor, parts))

    def take(self, values: Tensor, last_values: Tensor, gamma: float, gae_lambda: float) -> Rollout:
        """Estimate advantages from the values of the `sequences`, in the units of the reward.

        The result is valid until the next `add`.
        """
        count, shape = self.time * self.copies, (-1, self.time, self.copies)
        following = np.arange(self.copies, count + self.copies)
        following[-self.copies :] += self.truncations
        following[self.truncated[:count]] = count + np.arange(self.truncations)
        self.time = self.truncations = 0

        fields = {name: self._tensor(array[:, :count]) for name, array in self.arrays.items()}
        later = torch.cat([values, last_values], dim=1).index_select(1, self._tensor(following))
        cut = self._tensor(self.truncated[:count]).expand_as(values)
        if "stays" in fields:  # an agent may be cut short alone
            cut = cut | ~fields["stays"]
        parts = fields["rewards"], values, later, fields["terminated"], cut
        rewards, now, later, terminated, cut = (part.reshape(shape) for part in parts)
        waits = fields["waits"].reshape(shape) if "waits" in fields else None
        advantages = generalised_advantages(
            rewards, now, later, terminated, cut, gamma, gae_lambda, waits
        )
        actions = fields["actions"].reshape(*values.shape, -1)
        old_policy = self.distribution(self._tensor(self.logits[:, :count]), None)
        return Rollout(
            inputs=self._tensor(self.inputs[:, :count]),
            critic_inputs=self._tensor(self.critic_inputs[:, :count]),
            masks=fields.get("masks"),
            alive=fields.get("alive"),
            actions=actions,
            log_probabilities=old_policy.log_prob(actions),
            values=values,
            advantages=advantages.flatten(1),
        )

"""Gather the steps between two of MAPPO's updates into one rollout."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition, ValueMask


class Rollout(NamedTuple):
    """The steps between two updates. Each field is (agents, time, parallel environments, ...)."""

    rewards: Tensor
    values: Tensor
    """The critic's V(s_t), in the units of the reward."""
    next_values: Tensor
    """The critic's V(s_{t+1}). After a truncation, that is the value of the episode's last state,
    and never of the next episode's first."""
    terminated: Tensor
    """True where the agent's episode truly ended with this step, so its next value is not used."""
    truncated: Tensor
    """True where the agent's episode was cut short after this step, as by a time limit."""
    not_my_turn: Tensor | None
    """In a turn-based game, true where the next step is another agent's move."""
    inputs: Tensor
    critic_inputs: Tensor
    actions: Tensor
    logits: Tensor
    masks: Tensor | None
    alive: Tensor | None

    def flattened(self) -> "Rollout":
        """The same rollout with time and environments merged into one axis of samples."""
        return Rollout._make(None if field is None else field.flatten(1, 2) for field in self)


class CriticInputs(NamedTuple):
    """All the states that a critic must value for one rollout."""

    states: Tensor  # (agents, time x environments, values): those in which the agents acted
    not_done: Tensor  # (agents, time x environments): the episode goes on after this step
    last_states: Tensor  # (agents, count, values): those after a truncation or the rollout's end
    last_steps: Tensor  # (count,): the index of the step that each of those follows


def _not_my_turn(masks: np.ndarray, alive: np.ndarray | None) -> np.ndarray:
    """In a turn-based environment, flag the agents who are waiting for their turn, which shows as
    an action mask that allows nothing. Their returns are not discounted for this step.

    The dead have no turns, so they get the first living agent's flag. Without any discount, dying
    would make the team's later rewards worth more to them.
    """
    waits = masks.sum(axis=-1) == 0
    if alive is None:
        return waits
    first_waits = np.take_along_axis(waits, alive.argmax(axis=0)[None], axis=0)
    return np.where(alive, waits, first_waits)


class RolloutBuffer:
    """Stores `horizon` steps of all parallel environments, in arrays that every rollout reuses.

    A step's next state is normally the following step's state. So only two kinds are stored in
    addition: those after a truncation, and those at the rollout's end. Only the first `num_critics`
    agents' critic inputs are kept, which are the global state if `with_state` is true.
    """

    def __init__(
        self, spec: Spec, horizon: int, with_state: bool, value_mask: ValueMask, num_critics: int
    ):
        self.spec, self.horizon = spec, horizon
        self.value_mask, self.num_critics = value_mask, num_critics
        # If the critic's inputs begin with the actor's, they are stored only once.
        self.shares_inputs = spec.state_holds_inputs or not with_state
        is_all_bytes = 0 < spec.observation.bytes == spec.observation.size == spec.inputs.bytes
        self.dtype = np.uint8 if is_all_bytes else np.float32
        self.arrays: dict[str, np.ndarray] = {}  # each (agents, time x environments, ...)
        self.time = self.truncations = 0

    def _critic_view(self, observations: np.ndarray, state: np.ndarray | None) -> np.ndarray:
        return self.spec.team_inputs(observations) if state is None else state[: self.num_critics]

    def _allocate(self, view: View, inputs: Tensor) -> None:
        agents, self.copies, width = inputs.shape
        size, self.device = self.horizon * self.copies, inputs.device
        critics, _, critic_width = self._critic_view(view.observations, view.state).shape
        # Memory that is never written costs nothing.
        self.critic_inputs = np.empty((critics, size, critic_width), self.dtype)
        self.last_states = np.empty((critics, size + self.copies, critic_width), self.dtype)
        self.inputs = np.empty((agents, size, width), self.dtype)
        if self.shares_inputs:
            self.inputs = self.critic_inputs[..., :width]
        self.truncated = np.empty(size, bool)

    def _write(self, name: str, rows: slice, values: np.ndarray | None) -> None:
        """Store one time step's `values` at `rows` of the buffer's array `name`, such as "rewards".
        None stands for masks or flags that are all true."""
        if name not in self.arrays and values is not None:
            shape = (len(values), self.horizon * self.copies, *values.shape[2:])
            self.arrays[name] = np.ones(shape, values.dtype)
        if name in self.arrays:
            self.arrays[name][:, rows] = 1 if values is None else values

    def add(self, transition: Transition, inputs: Tensor, logits: Tensor) -> None:
        """Store one step, with the actors' inputs and the logits from which they chose."""
        before, self.after = transition.before, transition.after
        if not self.arrays:
            self._allocate(before, inputs)
        rows = slice(self.time * self.copies, (self.time + 1) * self.copies)
        self.time += 1
        if not self.shares_inputs or before.state is None:
            self.inputs[:, rows] = inputs.numpy(force=True)
        if not self.shares_inputs or before.state is not None:
            self.critic_inputs[:, rows] = self._critic_view(before.observations, before.state)
        self.truncated[rows] = transition.truncated
        self._write("logits", rows, logits.numpy(force=True))
        self._write("actions", rows, transition.actions)
        self._write("rewards", rows, transition.rewards)
        self._write("terminated", rows, self.value_mask.terminated(transition.terminated))
        self._write("masks", rows, before.masks)
        self._write("alive", rows, before.alive)
        self._write("next_alive", rows, self.value_mask.of(self.after.alive))
        if self.spec.turn_based and self.after.masks is not None:
            self._write("not_my_turn", rows, _not_my_turn(self.after.masks, self.after.alive))
        if transition.truncated.any():
            self.truncations += self._keep_last_states(np.flatnonzero(transition.truncated))

    def _keep_last_states(self, copies: np.ndarray) -> int:
        """Store the states after the newest step, for the critic to bootstrap from, in the parallel
        environments whose indices are `copies`. Return how many were stored."""
        state = None if self.after.state is None else self.after.state[:, copies]
        rows = slice(self.truncations, self.truncations + len(copies))
        self.last_states[:, rows] = self._critic_view(self.after.observations[:, copies], state)
        return len(copies)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def take(self, evaluate: Callable[[CriticInputs], tuple[Tensor, Tensor]]) -> Rollout:
        """Return the stored steps as a rollout, and empty the buffer. The rollout shares the
        buffer's arrays, so it is valid only until the next step is added.

        `evaluate` returns the critic's values of the states in which the agents acted, and of those
        to bootstrap from after a truncation or the rollout's end.
        """
        size, copies = self.time * self.copies, self.copies
        kept = self.truncations + self._keep_last_states(np.arange(copies))
        arrays = self.arrays | {"inputs": self.inputs, "critic_inputs": self.critic_inputs}
        fields = {name: self._tensor(array[:, :size]) for name, array in arrays.items()}
        truncated = self._tensor(self.truncated[:size])
        final_steps = torch.arange(size - copies, size, device=self.device)
        last_steps = torch.cat([truncated.nonzero().flatten(), final_steps])
        not_done = ~(fields["terminated"] | truncated)
        last_states = self._tensor(self.last_states[:, :kept])
        values, last_values = evaluate(
            CriticInputs(fields["critic_inputs"], not_done, last_states, last_steps)
        )

        next_values = torch.cat([values[:, copies:], last_values[:, self.truncations :]], dim=1)
        next_values[:, truncated] = last_values[:, : self.truncations]
        # One agent may also be truncated while the others play on.
        is_gone = ~fields.pop("next_alive", torch.ones_like(not_done))
        fields |= {"values": values, "next_values": next_values}
        fields["truncated"] = (truncated | is_gone) & ~fields["terminated"]
        fields["actions"] = fields["actions"].reshape(*values.shape, -1)
        self.time = self.truncations = 0
        by_time = {name: each.unflatten(1, (-1, copies)) for name, each in fields.items()}
        return Rollout._make(by_time.get(name) for name in Rollout._fields)

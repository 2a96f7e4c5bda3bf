"""`--replay false`: learn from each rollout alone, with no buffer and no target networks, as in
PQN."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.policy import masked, on_device
from qmix_epc.config import Config
from qmix_epc.learner import ValueLearner


def lambda_returns(
    rewards: Tensor, discounts: Tensor, next_values: Tensor, goes_on: Tensor, weight: float
) -> Tensor:
    """G_t = r_t + gamma_t ((1 - lambda) V_{t+1} + lambda G_{t+1}), with V the greedy value.

    All are (teams, time, copies). Where an episode or the rollout ends, G_{t+1} is V_{t+1}.
    """
    returns = rewards + discounts * next_values
    carried = weight * discounts * goes_on
    for time in reversed(range(returns.shape[1] - 1)):
        returns[:, time] += carried[:, time] * (returns[:, time + 1] - next_values[:, time])
    return returns


class _Step(NamedTuple):
    """Each is (agents, copies, ...)."""

    inputs: Tensor
    best: Tensor
    features: Tensor
    actions: Tensor
    rewards: Tensor
    alive: Tensor
    terminated: Tensor
    is_cut: Tensor


class PQN(ValueLearner):
    def __init__(self, config: Config, spec: Spec, num_envs: int, steps: int, seed: int):
        super().__init__(config, spec, seed)
        self.horizon, self.copies = config.rollout_steps, num_envs
        self.rollout: list[_Step] = []
        self.ends: list[tuple[int, np.ndarray, View]] = []
        """The views to bootstrap from that are no step's start: a time, copies, and their view."""

    def record(self, transition: Transition) -> None:
        (inputs, values, features), self._after = self._seen, transition.after
        terminated, alive = (
            self.value_mask.terminated(transition.terminated),
            transition.before.alive,
        )
        is_cut = np.tile(transition.truncated, (len(terminated), 1))
        if (stays := self.value_mask.of(transition.after.alive)) is not None:
            is_cut |= ~stays  # an agent may be cut short alone
        alive = np.ones_like(terminated) if alive is None else alive
        arrays = transition.actions, transition.rewards, alive, terminated, is_cut
        tensors = (torch.as_tensor(each, device=self.device) for each in arrays)
        self.rollout.append(_Step(inputs, values.amax(dim=-1), features, *tensors))
        if transition.truncated.any():
            self._keep_end(np.flatnonzero(transition.truncated))

    def _keep_end(self, copies: np.ndarray) -> None:
        parts = [None if each is None else each[:, copies] for each in self._after]
        self.ends.append((len(self.rollout) - 1, copies, View(*parts)))  # type: ignore[arg-type]

    def _end_values(self) -> Tensor:
        """(teams, all the copies in `ends`)."""
        views = [view for *_, view in self.ends]
        seen = np.hstack([view.observations for view in views])
        masks, alive = (
            None if parts[0] is None else np.hstack(parts)
            for parts in zip(*((view.masks, view.alive) for view in views), strict=True)
        )
        inputs = torch.as_tensor(self.spec.team_inputs(seen), device=self.device)
        values, features = self.policy.with_features(inputs)
        best = masked(values, on_device(masks, self.device)).amax(dim=-1)
        return self.mixer(best, features, on_device(alive, self.device))

    @torch.no_grad()
    def _returns(self, steps: _Step) -> Tensor:
        shape = -1, len(self.rollout), self.copies
        values = self.mixer(steps.best, steps.features, steps.alive).view(shape)
        self._keep_end(np.arange(self.copies))
        times = np.concatenate([np.full(len(copies), time) for time, copies, _ in self.ends])
        next_values = values.roll(-1, dims=1)
        next_values[:, times, np.concatenate([end[1] for end in self.ends])] = self._end_values()
        rewards = self.scaled(steps.rewards, steps.alive).view(shape)
        discounts = self.config.gamma * self.any_of_team(~steps.terminated).view(shape)
        goes_on = self.any_of_team(~steps.is_cut).view(shape)
        returns = lambda_returns(rewards, discounts, next_values, goes_on, self.config.td_lambda)
        return returns.flatten(1)

    def learn(self) -> list[Tensor]:
        steps = _Step(*(torch.cat(field, dim=1) for field in zip(*self.rollout, strict=True)))
        returns, history = self._returns(steps), []
        self.rollout, self.ends = [], []
        fields, size = (steps.inputs, steps.actions, steps.alive, returns), returns.shape[1]
        for _ in range(self.config.passes):
            order = torch.randperm(size, generator=self.generator, device=self.device)
            for rows in order.tensor_split(min(self.config.minibatches, size)):
                inputs, actions, alive, targets = (each[:, rows] for each in fields)
                history.append(self.descend(inputs, actions, alive, targets))
        return history

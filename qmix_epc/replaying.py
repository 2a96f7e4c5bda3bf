"""`--replay`: n-step double Q-learning from a buffer."""

import copy
import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from marl_epc.envs.base import Spec
from marl_epc.nn.policy import masked
from marl_epc.training.core import OffPolicy
from marl_epc.training.replay import Batch
from qmix_epc.config import Config
from qmix_epc.learner import ValueLearner, chosen


class DoubleDQN(ValueLearner, OffPolicy):
    config: Config
    targets: Any
    saved = (*ValueLearner.saved, *OffPolicy.saved)

    def __init__(self, config: Config, spec: Spec, num_envs: int, steps: int, seed: int):
        super().__init__(config, spec, seed)
        trained, scaler = nn.ModuleList([self.policy, self.mixer]), self.policy.scaler
        targets = copy.deepcopy(trained, {id(scaler): scaler})  # they share the scaler
        self.replay_into(trained, targets, num_envs, steps, seed)

    @torch.no_grad()
    def _returns(self, batch: Batch) -> Tensor:
        """y = sum_k gamma^k r_k + gamma^n Q'(o', a'), where the trained networks choose a'."""
        (target_policy, target_mixer), later = self.targets, batch.later
        inputs = embedding(later.row_of, later.rows)
        best = masked(self.policy(inputs), later.masks).argmax(dim=-1)
        values, features = target_policy.with_features(inputs)
        next_values = target_mixer(chosen(values, best), features, later.alive)
        rewards = self.scaled(batch.rewards, batch.now.alive)
        return rewards + self.mixer.pooled(batch.discounts) * next_values

    def learn(self) -> list[Tensor]:
        history = []
        weighted = functools.partial(self.replay.weighted, progress=self.progress)
        for batch in self.batches():
            now, returns = batch.now, self._returns(batch)
            inputs = embedding(now.row_of, now.rows)
            history.append(self.descend(inputs, batch.actions, now.alive, returns, weighted))
        return history

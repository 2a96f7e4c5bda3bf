"""MADDPG as the EPC authors' code has it: `--update_rule plain`, and `--soft_actions`."""

import numpy as np
import torch
from torch import Tensor, nn

from maddpg_epc import losses
from maddpg_epc.config import Config
from maddpg_epc.learner import MADDPG
from maddpg_epc.networks import Situation
from marl_epc.envs.base import Spec
from marl_epc.nn.categorical import gumbel_noise, log_softmax
from marl_epc.nn.distributions import Categorical, Distribution
from marl_epc.nn.training import agent_mean, as_tensors
from marl_epc.training.replay import Batch, JointObservations

_TARGET = "target."


class Mixture(Categorical):
    """Weights that add up to 1, in the standard units of a Box from 0 to 1. The entropy and the
    other figures are those of the choice that the weights stand for."""

    def differentiable_sample(
        self, generator: torch.Generator | None, temperature: float
    ) -> Tensor:
        perturbed = self.logits + gumbel_noise(self.logits, generator)
        return 2 * log_softmax(perturbed / temperature).exp() - 1

    def sample(self, generator: torch.Generator | None) -> Tensor:
        return self.differentiable_sample(generator, 1)

    def mode(self) -> Tensor:
        return 2 * self.log_probs.exp() - 1


class PlainMADDPG(MADDPG):
    """Nothing is rescaled, the critic learns before the actor, and the target networks begin with
    weights of their own, which children inherit."""

    def __init__(self, config: Config, spec: Spec, num_envs: int, steps: int, seed: int):
        super().__init__(config, spec, num_envs, steps, seed)
        fresh = {
            "policy": config.build_policy(spec),
            "critic": config.build(config.make_critic, spec),
        }
        self.targets.load_state_dict(nn.ModuleDict(fresh).state_dict())
        for optimiser in self.optimisers.values():
            optimiser.clips_each_tensor, optimiser.eps = True, 1e-8

    def statistics(self) -> dict[str, np.ndarray]:
        return {_TARGET + k: v.cpu().numpy().copy() for k, v in self.targets.state_dict().items()}

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        """Where the parents had no targets of their own, these stay copies of the networks."""
        names = self.targets.state_dict()
        if all(_TARGET + name in statistics for name in names):
            self.targets.load_state_dict(as_tensors({k: statistics[_TARGET + k] for k in names}))

    def learn(self, batch: Batch, bonus: float) -> dict[str, Tensor]:
        metrics = self._train_critic(batch, self.critic.situation(batch.now, batch.actions))
        if not self.warming_up:
            with torch.no_grad():
                situation = self.critic.situation(batch.now, batch.actions)
            metrics |= self._train_policy(batch.now, situation, bonus)
        return metrics

    def reward_unit(self) -> Tensor:
        return torch.ones(self.spec.num_agents, 1, device=self.device)

    def _train_critic(self, batch: Batch, situation: Situation) -> dict[str, Tensor]:
        values = self._value(self.critic, situation, batch.actions)
        errors = losses.plain_td_loss(
            values, batch.rewards, batch.discounts, self._next_values(batch)
        )
        loss = agent_mean(
            self.replay.weighted(errors, self.progress), self.value_mask.of(batch.now.alive)
        )
        self.optimisers["critic"].step(loss)
        return {"value_loss": loss.detach()}

    def _scaled(
        self, gradient: Tensor, pi: Distribution, observations: JointObservations
    ) -> Tensor:
        return gradient

"""MADDPG (Lowe et al., 2017)."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from maddpg_epc import losses
from maddpg_epc.config import Config
from maddpg_epc.networks import OUTPUT_SCALE, AttentionCritic, Critic, Situation, logits_at
from marl_epc.envs.base import Spec, View
from marl_epc.nn.distributions import Distribution, as_vectors
from marl_epc.nn.policy import Policy, decide, on_device
from marl_epc.nn.training import RunningScale, agent_mean
from marl_epc.training.core import OBSERVE_EVERY, OffPolicy
from marl_epc.training.replay import Batch, JointObservations

REWARD_SIZE = 25
"""The root mean square of each agent's n-step rewards, as its critic sees them."""
KL_EVERY = 8
"""Updates between measurements of how far the actors are from their targets."""


def _distribution(policy: Policy, observations: JointObservations) -> Distribution:
    return policy.distribution(logits_at(policy, observations), observations.masks)


class MADDPG(OffPolicy):
    """A `Learner`."""

    config: Config
    needs_state = False
    saved = (*OffPolicy.saved, "reward_scale", "updates")

    def __init__(self, config: Config, spec: Spec, num_envs: int, steps: int, seed: int):
        super().__init__(config, spec, seed)
        self.critic, rate = config.build(config.make_critic, spec), config.learning_rate
        self.train(policy=(self.policy, rate), critic=(self.critic, rate))
        self.target_policy, self.target_critic = copy.deepcopy((self.policy, self.critic))
        targets = nn.ModuleDict({"policy": self.target_policy, "critic": self.target_critic})
        self.replay_into(self.networks, targets, num_envs, steps, seed)
        self.reward_scale = RunningScale(self.policy.seats, decay=1).to(self.device)
        self.one_hot = torch.eye(spec.num_actions, device=self.device)
        self.updates, self.warming_up, self.progress = 0, False, 0.0

    def act(self, view: View) -> np.ndarray:
        if self.config.scales_by_data and self.replay.written % OBSERVE_EVERY == 0:
            self._observe(view)
        return decide(self.policy, self.spec, view, self.generator).actions

    def _observe(self, view: View) -> None:
        """An attention critic encodes everyone's observations, so its scale must suit them all."""
        inputs = torch.as_tensor(self.spec.team_inputs(view.observations), device=self.device)
        own = inputs, on_device(view.alive, self.device)
        everyone = tuple(
            None
            if each is None
            else each.flatten(0, 1).expand(len(inputs), *[-1] * (each.dim() - 1))
            for each in own
        )
        for name, network in self.networks.named_children():
            if scaler := getattr(network, "scaler", None):
                scaler.observe(*everyone if isinstance(network, AttentionCritic) else own)
                self.targets.get_submodule(f"{name}.scaler").load_state_dict(scaler.state_dict())

    def update(self, progress: float) -> dict[str, Tensor]:
        config = self.config
        metrics: dict[str, Tensor] = {}
        self.anneal(progress)
        entropy_coef = config.entropy_coef * config.entropy_decay**progress
        self.warming_up, self.progress = progress < config.critic_warm_up, progress
        for batch in self.batches():
            metrics |= self.learn(batch, entropy_coef)
            if self.updates % KL_EVERY == 0:
                metrics["kl"] = self._kl(batch.now)
            self.updates += 1
        return metrics

    def learn(self, batch: Batch, bonus: float) -> dict[str, Tensor]:
        """One gradient step for all actors and critics.

        `bonus` is the entropy coefficient.
        """
        situation = self.critic.situation(batch.now, batch.actions)
        # The actors go first, so that they can use this situation with the head that fits it.
        metrics = {} if self.warming_up else self._train_policy(batch.now, situation, bonus)
        metrics |= self._train_critic(batch, situation)
        return metrics

    def reward_unit(self) -> Tensor:
        """What a Q value of 1 is worth to each agent, (agents, 1)."""
        return torch.hypot(*self.reward_scale()) / REWARD_SIZE

    @torch.no_grad()
    def _next_values(self, batch: Batch) -> Tensor:
        """Q'(o', a') of the target networks, (agents, batch)."""
        actions = _distribution(self.target_policy, batch.later).sample(self.generator)
        situation = self.target_critic.situation(batch.later, actions)
        return self._value(self.target_critic, situation, actions)

    def _value(self, critic: Critic, situation: Situation, actions: Tensor) -> Tensor:
        return critic(situation, as_vectors(self.spec, actions).unsqueeze(1))[:, 0]

    def _train_critic(self, batch: Batch, situation: Situation) -> dict[str, Tensor]:
        next_values = self._next_values(batch)
        counted = self.value_mask.of(batch.now.alive)
        self.reward_scale.update(batch.rewards, counted)
        rewards = batch.rewards / self.reward_unit()
        values = self._value(self.critic, situation, batch.actions)
        loss = losses.td_loss(values, rewards, batch.discounts, next_values)
        loss = agent_mean(self.replay.weighted(loss, self.progress), counted)
        self.optimisers["critic"].step(loss / OUTPUT_SCALE**2)
        return {"value_loss": loss.detach()}

    def _scaled(
        self, gradient: Tensor, pi: Distribution, observations: JointObservations
    ) -> Tensor:
        return losses.unit_sized(
            pi.project_gradient(gradient), observations.masks, observations.alive
        )

    def _train_policy(
        self, observations: JointObservations, situation: Situation, entropy_coef: float
    ) -> dict[str, Tensor]:
        logits = logits_at(self.policy, observations)
        pi: Any = self.policy.distribution(logits, observations.masks)
        if self.config.actor_gradient == "exact":
            actions = pi.log_probs.exp()
            with torch.no_grad():
                # (choices, actions) -> (agents, choices, batch of 1, actions)
                every_action = self.one_hot[None, :, None].expand(len(logits), -1, -1, -1)
                # (agents, choices, batch) -> (agents, batch, choices)
                gradient = self.critic(situation, every_action).transpose(1, 2)
        else:
            actions = pi.differentiable_sample(self.generator, self.config.temperature)
            chosen = actions.detach().requires_grad_()
            (gradient,) = torch.autograd.grad(
                self.critic(situation, chosen.unsqueeze(1)).sum(), chosen
            )
        gradient = self._scaled(gradient, pi, observations)
        policy_loss = agent_mean(losses.actor_loss(actions, gradient), observations.alive)
        mean_entropy = agent_mean(pi.entropy(), observations.alive)
        barrier = agent_mean(pi.log_barrier(), observations.alive)
        loss = policy_loss - entropy_coef * (mean_entropy + self.config.barrier * barrier)
        if weight := self.config.logit_penalty:
            squares = losses.mean_squared_logit(logits, observations.masks)
            loss = loss + weight * agent_mean(squares, observations.alive)
        self.optimisers["policy"].step(loss)
        return {"policy_loss": policy_loss.detach(), "entropy": mean_entropy.detach()}

    @torch.no_grad()
    def _kl(self, observations: JointObservations) -> Tensor:
        now, target = (_distribution(p, observations) for p in (self.policy, self.target_policy))
        return agent_mean(now.kl(target), observations.alive)

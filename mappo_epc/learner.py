"""MAPPO (Yu et al., 2022): PPO with decentralised actors and a centralised critic."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mappo_epc import losses
from mappo_epc.config import Config
from mappo_epc.rollout import Rollout, Step, assemble
from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.kan import spline_penalty
from marl_epc.nn.policy import decide, entropy, log_barrier, log_softmax, masked
from marl_epc.nn.training import (
    Optimiser,
    RunningScale,
    agent_mean,
    as_tensors,
    compressed,
    expanded,
)

VALUE_SCALE_DECAY = 0.99


class _PolicySamples(NamedTuple):
    inputs: Tensor  # (agents, batch, values)
    actions: Tensor  # (agents, batch, 1)
    old_log_probs: Tensor  # (agents, batch)
    advantages: Tensor  # (agents, batch), standardised
    masks: Tensor | None  # (agents, batch, actions)
    alive: Tensor | None  # (agents, batch)


class _ValueSamples(NamedTuple):
    inputs: Tensor  # (agents, batch, values)
    old_values: Tensor  # (agents, batch), normalised
    returns: Tensor  # (agents, batch), normalised
    alive: Tensor | None  # (agents, batch)


_Samples = TypeVar("_Samples", _PolicySamples, _ValueSamples)


class MAPPO:
    """A `Learner`."""

    def __init__(self, config: Config, spec: Spec, seed: int):
        self.config, self.spec = config, spec
        self.device = torch.device(config.device)
        self.horizon, self.needs_state = config.rollout_steps, config.critic == "central"
        self.policy, self.critic = config.make_policy(spec), config.make_critic(spec)
        self.networks: nn.Module = nn.ModuleDict({"policy": self.policy, "critic": self.critic})
        self.networks.to(self.device)
        self.value_scale = RunningScale(self.policy.seats, VALUE_SCALE_DECAY).to(self.device)
        self.policy_optimiser = Optimiser(self.policy, config.policy_lr, config.max_grad_norm)
        self.critic_optimiser = Optimiser(self.critic, config.value_lr, config.max_grad_norm)
        self.generator = torch.Generator(self.device).manual_seed(seed)
        self.steps: list[Step] = []
        roots = config.value_transform == "sqrt"
        self._compress = compressed if roots else torch.positive
        self._expand = expanded if roots else torch.positive

    def inherit(self, weights: dict[str, Tensor]) -> None:
        self.networks.load_state_dict(weights)
        for optimiser in (self.policy_optimiser, self.critic_optimiser):
            optimiser.pool_kin(self.config.kin_pooling)
        self.policy.head.scale_output(self.config.soften)

    def shake(self) -> None:
        """Where reward is flat, a critic's errors can hold its actor in a corner, from which it
        never sees the states that would correct them. So both must let go."""
        critic_head = self.critic[-1] if isinstance(self.critic, nn.Sequential) else self.critic
        heads: list[Any] = [self.policy.head, critic_head]
        for head in heads:
            if hasattr(head, "scale_output"):  # a user's own critic may lack it
                head.scale_output(self.config.shake)

    def statistics(self) -> dict[str, np.ndarray]:
        """The scale without which the critics' outputs mean nothing."""
        seats = self.policy.seats
        first = [seats.sets.index(index) for index in range(seats.num_sets)]
        moments = self.value_scale.moments[first]
        name = f"{self.config.value_transform}_values"
        return {name: (moments / moments[:, :1]).nan_to_num().cpu().numpy()}

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        """They count as one rollout, so that the new game's own values soon outweigh them."""
        if (moments := statistics.get(f"{self.config.value_transform}_values")) is not None:
            samples = self.config.num_envs * self.horizon
            self.value_scale.moments.copy_(
                torch.tensor(moments[list(self.policy.seats.sets)] * samples)
            )

    def act(self, view: View) -> np.ndarray:
        self._decision = decide(self.policy, self.spec, view, self.generator)
        return self._decision.actions

    def record(self, transition: Transition) -> None:
        self.steps.append(Step(transition, self._decision.inputs, self._decision.logits))

    def value_of(self, critic_inputs: Tensor) -> Tensor:
        """(agents, batch) state values in the units of the reward."""
        mean, deviation = self.value_scale()
        return self._expand(self.critic(critic_inputs).squeeze(-1) * deviation + mean)

    def update(self, progress: float) -> dict[str, Tensor]:
        config = self.config
        with torch.no_grad():
            rollout = assemble(
                self.steps,
                lambda seen, state: self.spec.team_inputs(seen) if state is None else state,
                self.value_of,
                config.gamma,
                config.gae_lambda,
            )
        self.steps = []
        for optimiser in (self.policy_optimiser, self.critic_optimiser):
            optimiser.anneal(config.lr_decay, progress)
        entropy_coef = config.entropy_coef * config.entropy_decay**progress
        values = self._compress(rollout.values)
        returns = self._compress(rollout.values + rollout.advantages)
        metrics = {}
        if progress >= config.critic_warm_up:
            metrics = self._train_policy(rollout, returns - values, entropy_coef)
        return metrics | self._train_critic(rollout, values, returns)

    def _train_policy(
        self, rollout: Rollout, advantages: Tensor, entropy_coef: float
    ) -> dict[str, Tensor]:
        config, history = self.config, []
        samples = _PolicySamples(
            inputs=rollout.inputs,
            actions=rollout.actions,
            old_log_probs=rollout.log_probabilities,
            advantages=losses.standardised(advantages, rollout.alive),
            masks=rollout.masks,
            alive=rollout.alive,
        )
        for batch in self._minibatches(samples, config.max_policy_train_iters):
            log_probs = log_softmax(masked(self.policy(batch.inputs), batch.masks))
            log_ratio = log_probs.gather(-1, batch.actions).squeeze(-1) - batch.old_log_probs
            clipped = losses.clipped_policy_loss(log_ratio, batch.advantages, config.ppo_clip_val)
            policy_loss = agent_mean(clipped, batch.alive)
            mean_entropy = agent_mean(entropy(log_probs), batch.alive)
            kl = agent_mean(losses.approximate_kl(log_ratio.detach()), batch.alive)
            history.append(torch.stack([policy_loss.detach(), mean_entropy.detach(), kl]))
            if kl.mean() > config.target_kl_div:
                break
            barrier = agent_mean(log_barrier(log_probs, batch.masks), batch.alive)
            loss = policy_loss - entropy_coef * (mean_entropy + config.barrier * barrier)
            self.policy_optimiser.step(self._regularised(loss, self.policy))
        means = torch.stack(history).mean(dim=0)
        return dict(zip(("policy_loss", "entropy", "kl"), means, strict=True))

    def _train_critic(self, rollout: Rollout, values: Tensor, returns: Tensor) -> dict[str, Tensor]:
        config, history = self.config, []
        mean, deviation = self.value_scale()
        old_values = (values - mean) / deviation
        self.value_scale.update(returns, rollout.alive)
        mean, deviation = self.value_scale()
        samples = _ValueSamples(
            rollout.critic_inputs, old_values, (returns - mean) / deviation, rollout.alive
        )
        for batch in self._minibatches(samples, config.value_train_iters):
            values = self.critic(batch.inputs).squeeze(-1)
            clipped = losses.clipped_value_loss(
                values, batch.old_values, batch.returns, config.value_clip
            )
            value_loss = agent_mean(clipped, batch.alive)
            history.append(value_loss.detach())
            self.critic_optimiser.step(self._regularised(value_loss, self.critic))
        return {"value_loss": torch.stack(history).mean(dim=0)}

    def _minibatches(self, samples: _Samples, passes: int) -> Iterator[_Samples]:
        """Shuffled and split along the batch axis."""
        size = samples.inputs.shape[1]
        for _ in range(passes):
            order = torch.randperm(size, generator=self.generator, device=self.device)
            for part in order.tensor_split(min(self.config.minibatches, size)):
                fields: Any = (None if f is None else f.index_select(1, part) for f in samples)
                yield type(samples)(*fields)

    def _regularised(self, loss: Tensor, network: nn.Module) -> Tensor:
        weight = self.config.spline_penalty
        return loss + weight * spline_penalty(network) if weight else loss

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": self.networks.state_dict(),
            "value_scale": self.value_scale.state_dict(),
            "policy_optimiser": self.policy_optimiser.state_dict(),
            "critic_optimiser": self.critic_optimiser.state_dict(),
            "generator": self.generator.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.networks.load_state_dict(as_tensors(state["networks"]))
        self.value_scale.load_state_dict(as_tensors(state["value_scale"]))
        self.policy_optimiser.load_state_dict(state["policy_optimiser"])
        self.critic_optimiser.load_state_dict(state["critic_optimiser"])
        self.generator.set_state(torch.as_tensor(state["generator"]))

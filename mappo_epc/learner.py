"""MAPPO (Yu et al., 2022): PPO with decentralised actors and a centralised critic."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mappo_epc import losses
from mappo_epc.config import Config
from mappo_epc.networks import make_critic, make_policy
from mappo_epc.rollout import Batch, Step, assemble
from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.kan import spline_penalty
from marl_epc.nn.policy import entropy, log_barrier, log_softmax, masked, on_device, sample
from marl_epc.nn.training import (
    Optimiser,
    RunningScale,
    agent_mean,
    as_tensors,
    compressed,
    expanded,
)

VALUE_SCALE_DECAY = 0.99


class MAPPO:
    """A `Learner`."""

    def __init__(self, config: Config, spec: Spec, seed: int):
        self.config, self.spec = config, spec
        self.device = torch.device(config.device)
        self.horizon, self.needs_state = config.rollout_steps, config.critic == "central"
        self.policy, self.critic = make_policy(config, spec), make_critic(config, spec)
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
        self.policy.head.scale_output(self.config.soften)

    @torch.no_grad()
    def act(self, view: View) -> np.ndarray:
        inputs = torch.as_tensor(self.spec.team_inputs(view.observations), device=self.device)
        logits = masked(self.policy(inputs), on_device(view.masks, self.device))
        self._decision = inputs, logits
        return sample(logits, self.generator).cpu().numpy()

    def record(self, transition: Transition) -> None:
        self.steps.append(Step(transition, *self._decision))

    def value_of(self, critic_inputs: Tensor) -> Tensor:
        """(agents, batch) state values in the units of the reward."""
        mean, deviation = self.value_scale()
        return self._expand(self.critic(critic_inputs).squeeze(-1) * deviation + mean)

    def update(self, progress: float) -> dict[str, Tensor]:
        config = self.config
        with torch.no_grad():
            batch = assemble(
                self.steps,
                lambda seen, state: self.spec.team_inputs(seen) if state is None else state,
                self.value_of,
                config.gamma,
                config.gae_lambda,
            )
        self.steps = []
        for optimiser in (self.policy_optimiser, self.critic_optimiser):
            optimiser.anneal(config.lr_decay, progress)
        bonus = config.entropy_coef * config.entropy_decay**progress
        values = self._compress(batch.values)
        returns = self._compress(batch.values + batch.advantages)
        metrics = self._train_policy(batch, returns - values, bonus)
        return metrics | self._train_critic(batch, values, returns)

    def _train_policy(self, batch: Batch, advantages: Tensor, bonus: float) -> dict[str, Tensor]:
        config, history = self.config, []
        advantages = losses.standardised(advantages, batch.alive)
        for inputs, actions, old, advantage, masks, alive in self._minibatches(
            config.max_policy_train_iters,
            (batch.inputs, batch.actions, batch.log_probabilities, advantages),
            (batch.masks, batch.alive),
        ):
            log_probabilities = log_softmax(masked(self.policy(inputs), masks))
            log_ratio = log_probabilities.gather(-1, actions).squeeze(-1) - old
            loss = losses.clipped_policy_loss(log_ratio, advantage, config.ppo_clip_val)
            loss = agent_mean(loss, alive)
            spread = agent_mean(entropy(log_probabilities), alive)
            kl = agent_mean(losses.approximate_kl(log_ratio.detach()), alive)
            history.append(torch.stack([loss.detach(), spread.detach(), kl]))
            if kl.mean() > config.target_kl_div:
                break
            barrier = agent_mean(log_barrier(log_probabilities, masks), alive)
            loss = loss - bonus * (spread + config.barrier * barrier)
            self.policy_optimiser.step(self._regularised(loss, self.policy))
        means = torch.stack(history).mean(dim=0)
        return dict(zip(("policy_loss", "entropy", "kl"), means, strict=True))

    def _train_critic(self, batch: Batch, values: Tensor, returns: Tensor) -> dict[str, Tensor]:
        config, history = self.config, []
        mean, deviation = self.value_scale()
        old_outputs = (values - mean) / deviation
        self.value_scale.update(returns, batch.alive)
        mean, deviation = self.value_scale()
        for inputs, old, target, alive in self._minibatches(
            config.value_train_iters,
            (batch.critic_inputs, old_outputs, (returns - mean) / deviation),
            (batch.alive,),
        ):
            outputs = self.critic(inputs).squeeze(-1)
            loss = losses.clipped_value_loss(outputs, old, target, config.value_clip)
            loss = agent_mean(loss, alive)
            history.append(loss.detach())
            self.critic_optimiser.step(self._regularised(loss, self.critic))
        return {"value_loss": torch.stack(history).mean(dim=0)}

    def _minibatches(
        self, passes: int, fields: tuple[Tensor, ...], flags: tuple[Tensor | None, ...]
    ) -> Iterator[list[Any]]:
        """The fields and the flags that may be absent, shuffled and split along the samples."""
        size = fields[0].shape[1]
        for _ in range(passes):
            order = torch.randperm(size, generator=self.generator, device=self.device)
            for part in order.tensor_split(min(self.config.minibatches, size)):
                yield [None if f is None else f.index_select(1, part) for f in (*fields, *flags)]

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

"""MAPPO (Yu et al., 2022): PPO with decentralised actors and a centralised critic.

Each agent has an actor pi(a | o), which sees its own observation, and a critic V(s), which sees
the global state, or with `--critic local` that observation. The training loop calls `act` and
`record` for one rollout, then `update`. The equations are marked where they are used:

    (1) TD error       d_t = r_t + gamma V(s_{t+1}) - V(s_t), without V(s_{t+1}) at a termination
    (2) GAE            G_t = d_t + gamma lambda G_{t+1}, within one episode
    (3) return         R_t = G_t + V(s_t)
    (4) advantage      A = h(R) - h(V), standardised for each agent, or in a large team each set
    (5) ratio          rho = pi(a | o) / pi_old(a | o)
    (6) clipped loss   L = -min(rho A, clip(rho, 1 - eps, 1 + eps) A),  eps = ppo_clip_val
    (7) actor's loss   L - entropy_coef * (entropy + barrier * mean over a of log pi(a | o))
    (8) critic's loss  max((V - R)^2, (clip(V, V_old - c, V_old + c) - R)^2) / 2,  c = value_clip
    (9) early stop     all actors stop at the first minibatch where the team's mean of
                       rho - 1 - log rho, an estimate of the KL, passes target_kl_div

Two of these go beyond plain PPO, and can be turned off. The last term of (7), a log-barrier, keeps
every action in use. And h(x) = sign(x) (sqrt(|x| + 1) - 1) shrinks large values. In (8), V and R
have been through h and then, as in the MAPPO paper, normalised by a running mean and deviation.

One tensor holds all agents' data, (agents, batch, ...), and one network all their weights; `Seats`
says which set of weights each agent uses. A loss is a mean for each agent alone, so the sum over
agents gives each its own gradient. A "game" is one team's whole training, and "copies" are its
parallel environments.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mappo_epc import losses
from mappo_epc.batches import PolicySamples, ValueSamples, minibatches, with_kernel
from mappo_epc.config import Config
from mappo_epc.rollout import Rollout, RolloutBuffer, Sequences
from marl_epc.envs.base import SMALL_TEAM, Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.distributions import Categorical, DistributionFactory
from marl_epc.nn.kan import spline_penalty
from marl_epc.nn.policy import carried, decide, masked, movers, on_device
from marl_epc.nn.training import (
    RunningScale,
    agent_mean,
    as_tensors,
    from_sqrt_scale,
    to_sqrt_scale,
)
from marl_epc.training.core import Core

VALUE_SCALE_DECAY = 0.99
_POLICY_METRICS = ("policy_loss", "entropy", "kl", "clip_fraction")


@with_kernel  # on one CPU thread, for one choice, a compiled equivalent runs instead
def policy_objective(
    logits: Tensor,
    batch: PolicySamples,
    clip: float,
    entropy_coef: float,
    barrier: float,
    *,
    distribution: DistributionFactory = Categorical,
) -> tuple[Tensor, Tensor]:
    """The actors' summed loss, and the `_POLICY_METRICS` as (metrics, agents)."""
    pi = distribution(logits, batch.masks)
    log_ratio = pi.log_prob(batch.actions) - batch.old_log_probs  # (5), as (agents, batch)
    clipped = losses.clipped_policy_loss(log_ratio, batch.advantages, clip)  # (6)
    entropies = pi.entropy()
    loss = clipped - entropy_coef * (entropies + barrier * pi.log_barrier())  # (7)

    kl = losses.approximate_kl(log_ratio)  # for (9)
    is_outside = (log_ratio.expm1().abs() > clip).to(kl.dtype)
    metrics = [agent_mean(each, batch.alive) for each in (clipped, entropies, kl, is_outside)]
    return agent_mean(loss, batch.alive).sum(), torch.stack(metrics).detach()


@with_kernel
def value_objective(values: Tensor, batch: ValueSamples, clip: float) -> tuple[Tensor, Tensor]:
    """The critics' summed loss, and each agent's. `values` is (agents, batch, 1)."""
    values = values.squeeze(-1)
    clipped = losses.clipped_value_loss(values, batch.old_values, batch.returns, clip)  # (8)
    loss = agent_mean(clipped, batch.alive)
    return loss.sum(), loss.detach()


class _Loss(NamedTuple):
    """A network's loss on one minibatch."""

    objective: Tensor
    penalty: Tensor | None  # on a Kolmogorov-Arnold network's splines, with --spline_penalty
    metrics: Tensor  # for the logs

    @property
    def total(self) -> Tensor:
        return self.objective if self.penalty is None else self.objective + self.penalty


class MAPPO(Core):
    """Implements `marl_epc.learner.Learner`. Read `update` first."""

    config: Config
    saved = ("value_scale", "memories")

    def __init__(self, config: Config, spec: Spec, seed: int):
        super().__init__(config, spec, seed)
        self.horizon, self.needs_state = config.rollout_steps, config.critic == "central"
        self.critic = config.build(config.make_critic, spec)
        self.train(policy=(self.policy, config.policy_lr), critic=(self.critic, config.value_lr))
        self.value_scale = RunningScale(self.policy.seats, VALUE_SCALE_DECAY).to(self.device)
        # Where all agents' critics are one, and value the same, it is asked for one agent alone.
        is_one = self.needs_state and spec.shares_state and self.policy.seats.num_sets == 1
        self.critics = 1 if is_one else spec.num_agents
        self.buffer = RolloutBuffer(
            spec,
            self.horizon,
            self.needs_state,
            self.value_mask,
            self.critics,
            self.policy.distribution,
        )
        # The hidden states of --memory gru, as (agents, copies, hidden size): in `memories` each
        # network's at the rollout's start, and in `memory` the actors' at this step.
        self.memories: dict[str, Tensor] = {}
        self.memory: Tensor | None = None
        uses_h = config.value_transform == "sqrt"
        self._h = to_sqrt_scale if uses_h else nn.Identity()
        self._h_inverse = from_sqrt_scale if uses_h else nn.Identity()

    # Collecting a rollout

    def act(self, view: View) -> np.ndarray:
        if self.config.scales_by_data and not self.buffer.arrays:  # the game's first step
            inputs = self.spec.team_inputs(view.observations)
            arrays = inputs, inputs if view.state is None else view.state, view.alive
            own, states, alive = (on_device(each, self.device) for each in arrays)
            self._update_input_scales(own, states, alive, only_new=True)
        self._decision = decide(self.policy, self.spec, view, self.generator, memory=self.memory)
        return self._decision.actions

    def record(self, transition: Transition) -> None:
        self.buffer.add(transition, self._decision.inputs, self._decision.logits)
        self.memory = carried(self._decision.memory, transition)  # zeros where an episode ended

    # Learning from it

    def update(self, progress: float) -> dict[str, Tensor]:
        """`progress` runs from 0 to 1 over the schedules."""
        config, states = self.config, self.buffer.sequences()
        with torch.no_grad():
            values, last_values, critic_memory = self._values(states)
            # (1) and (2), by `losses.generalised_advantages`
            rollout = self.buffer.take(values, last_values, config.gamma, config.gae_lambda)
        returns = self._h(rollout.advantages + rollout.values)  # (3)
        values = self._h(rollout.values)

        self.anneal(progress)
        entropy_coef = config.entropy_coef * config.entropy_decay**progress
        continues = states.carries if config.memory != "none" else None  # a not-done mask
        metrics = {}
        if progress >= config.critic_warm_up:
            metrics = self._train_policy(rollout, returns - values, entropy_coef, continues)
        metrics |= self._train_critic(rollout, values, returns, continues)

        self._update_input_scales(rollout.inputs, rollout.critic_inputs, rollout.alive)
        ends = {"policy": self.memory, "critic": critic_memory}
        self.memories = {name: memory for name, memory in ends.items() if memory is not None}
        return metrics

    def _train_policy(
        self, rollout: Rollout, advantages: Tensor, entropy_coef: float, continues: Tensor | None
    ) -> dict[str, Tensor]:
        config, history = self.config, []
        acted = movers(rollout.masks, rollout.alive)  # it was alive, and it was its turn
        samples = PolicySamples(
            inputs=rollout.inputs,
            actions=rollout.actions,
            old_log_probs=rollout.log_probabilities,
            advantages=self._standardised(advantages, acted),  # (4)
            masks=rollout.masks,
            alive=acted,
            carries=continues,
        )
        for batch, logits in self._minibatches("policy", samples, config.max_policy_train_iters):
            loss = self._policy_loss(masked(logits, batch.masks), batch, entropy_coef)
            history.append(loss.metrics)
            if loss.metrics[_POLICY_METRICS.index("kl")].mean() > config.target_kl_div:  # (9)
                break
            self.optimisers["policy"].step(loss.total)
        return dict(zip(_POLICY_METRICS, torch.stack(history).mean(dim=0), strict=True))

    def _train_critic(
        self, rollout: Rollout, values: Tensor, returns: Tensor, continues: Tensor | None
    ) -> dict[str, Tensor]:
        config, history = self.config, []
        mean, deviation = self.value_scale()
        old_values = (values - mean) / deviation  # what the critic put out, by the old scale
        # A dead agent counts too, if it shares its team's reward.
        counted = self.value_mask.of(rollout.alive)
        self.value_scale.update(returns, counted)
        mean, deviation = self.value_scale()
        fields = rollout.critic_inputs, old_values, (returns - mean) / deviation, counted, continues
        asked: Any = (None if each is None else each[: self.critics] for each in fields)
        samples = ValueSamples(*asked)
        for batch, outputs in self._minibatches("critic", samples, config.value_train_iters):
            loss = self._value_loss(outputs, batch)
            history.append(loss.metrics)
            self.optimisers["critic"].step(loss.total)
        return {
            "value_loss": torch.stack(history).mean(dim=0),
            "explained_variance": losses.explained_variance(values, returns, counted),
        }

    def _standardised(self, advantages: Tensor, acted: Tensor | None) -> Tensor:
        if self.spec.num_agents <= SMALL_TEAM:
            return losses.standardised(advantages, acted)
        return losses.standardised_by_set(advantages, acted, self.value_scale.get_buffer("sets"))

    def _policy_loss(self, logits: Tensor, batch: PolicySamples, entropy_coef: float) -> _Loss:
        clip, barrier = self.config.ppo_clip_val, self.config.barrier
        objective, metrics = policy_objective(
            logits, batch, clip, entropy_coef, barrier, distribution=self.policy.distribution
        )
        return _Loss(objective, self._spline_penalty(self.policy), metrics)

    def _value_loss(self, values: Tensor, batch: ValueSamples) -> _Loss:
        objective, metrics = value_objective(values, batch, self.config.value_clip)
        return _Loss(objective, self._spline_penalty(self.critic), metrics)

    def _spline_penalty(self, network: nn.Module) -> Tensor | None:
        weight = self.config.spline_penalty
        return weight * spline_penalty(network).sum() if weight else None

    def _minibatches(self, name: str, samples: Any, passes: int) -> Any:
        network, memory = self.networks.get_submodule(name), self._first_memory(name)
        return minibatches(
            network, samples, passes, self.config.minibatches, self.generator, memory
        )

    # The critic's values, the inputs' scale, and recurrent memory

    def value_of(self, critic_inputs: Tensor) -> Tensor:
        """(agents, batch) state values in the units of the reward."""
        return self._in_reward_units(self.critic(critic_inputs.float()))

    def _in_reward_units(self, outputs: Tensor) -> Tensor:
        mean, deviation = self.value_scale()
        return self._h_inverse(outputs.squeeze(-1) * deviation + mean)

    def _values(self, states: Sequences) -> tuple[Tensor, Tensor, Tensor | None]:
        """V of the rollout's states; V of the states to bootstrap from, which follow a time limit
        or the rollout's end; and a recurrent critic's memory for the next rollout."""
        if (start := self._first_memory("critic")) is None:
            return self.value_of(states.inputs), self.value_of(states.last_inputs), None
        carries = states.carries[: self.critics]
        outputs, memories = self.critic.unroll(states.inputs.float(), start, None, carries)
        # A state to bootstrap from gets the memory of the step that it follows.
        last, _ = self.critic.unroll(states.last_inputs.float(), memories[:, states.sources])
        end = (memories * carries.unsqueeze(-1))[:, -self.buffer.copies :]
        return self._in_reward_units(outputs), self._in_reward_units(last), end

    def _update_input_scales(
        self, inputs: Any, states: Any, alive: Any, only_new: bool = False
    ) -> None:
        """The running mean and deviation of `--scaling data`. They change only between rollouts,
        so that the ratio starts at 1. `only_new` skips a scaler that has statistics already."""
        for network, values in ((self.policy, inputs), (self.critic, states)):
            if (scaler := getattr(network, "scaler", None)) and (scaler.is_new or not only_new):
                scaler.observe(values, alive)

    def _first_memory(self, name: str) -> Tensor | None:
        """A network's memory at the rollout's start, if it has one."""
        if (unit := getattr(self.networks.get_submodule(name), "memory", None)) is None:
            return None
        agents = self.critics if name == "critic" else self.spec.num_agents
        shape = agents, self.buffer.copies, unit.width
        return self.memories.get(name, torch.zeros(shape, device=self.device))

    def forget(self, copies: np.ndarray) -> None:
        """Clear the memory in these copies of the environment, where new episodes have begun."""
        for memory in self.memories.values():
            memory[:, copies] = 0

    # What the curriculum and checkpoints need

    def shake(self) -> None:
        """Shrink the last layer of both networks. The training loop calls this on a stalled team.

        Where reward is flat, a critic's errors can keep its actor from the very states that would
        correct them, so resetting the actor alone is not enough.
        """
        last = self.critic[-1] if isinstance(self.critic, nn.Sequential) else self.critic
        critic_head: Any = getattr(last, "head", last)
        self.policy.soften(factor := self.config.shake)
        if hasattr(critic_head, "scale_output"):  # a user's own critic may lack it
            critic_head.scale_output(factor)

    def statistics(self) -> dict[str, np.ndarray]:
        """The values' running scale, without which an inherited critic's outputs mean nothing."""
        return {f"{self.config.value_transform}_values": self.value_scale.per_sample()}

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        moments = statistics.get(f"{self.config.value_transform}_values")
        self.value_scale.inherit(moments, samples=self.config.num_envs * self.horizon)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.memories = {k: v.to(self.device) for k, v in as_tensors(self.memories).items()}
        self.memory = self.memories.get("policy")

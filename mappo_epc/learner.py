"""MAPPO (Yu et al., 2022): PPO with decentralised actors and a centralised critic."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mappo_epc import losses
from mappo_epc.config import Config
from mappo_epc.rollout import Rollout, RolloutBuffer, Sequences
from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn import kernels
from marl_epc.nn.kan import spline_penalty
from marl_epc.nn.policy import (
    carried,
    decide,
    entropy,
    log_barrier,
    log_softmax,
    masked,
    movers,
    on_device,
)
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
    alive: Tensor | None  # (agents, batch), and it was the agent's turn
    carries: Tensor | None  # (agents, batch), with memory


class _ValueSamples(NamedTuple):
    inputs: Tensor  # (agents, batch, values)
    old_values: Tensor  # (agents, batch), normalised
    returns: Tensor  # (agents, batch), normalised
    alive: Tensor | None  # (agents, batch)
    carries: Tensor | None  # (agents, batch), with memory


_Samples = TypeVar("_Samples", _PolicySamples, _ValueSamples)


def _rows_of(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows.view(-1)).view(*rows.shape, *table.shape[1:])


def _is_all_bytes(spec: Spec) -> bool:
    """Beside such a picture, the networks get only the bits of the seat."""
    return 0 < spec.observation.bytes == spec.observation.size == spec.inputs.bytes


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
        self.buffer = RolloutBuffer(
            self.horizon,
            lambda seen, state: spec.team_inputs(seen) if state is None else state,
            shares_inputs=spec.state_holds_inputs or not self.needs_state,
            turn_based=spec.turn_based,
            dtype=np.uint8 if _is_all_bytes(spec) else np.float32,
        )
        # By network, as (agents, copies, width): at the rollout's start, and the actors' now.
        self.memories: dict[str, Tensor] = {}
        self.memory: Tensor | None = None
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
        heads: list[Any] = [self.policy.head, getattr(critic_head, "head", critic_head)]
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
        if self.config.scales_by_data and not self.buffer.arrays:
            inputs = self.spec.team_inputs(view.observations)
            arrays = inputs, inputs if view.state is None else view.state, view.alive
            own, states, alive = (on_device(each, self.device) for each in arrays)
            self._observe(own, states, alive, only_new=True)
        self._decision = decide(self.policy, self.spec, view, self.generator, memory=self.memory)
        return self._decision.actions

    def _observe(self, inputs: Any, states: Any, alive: Any, only_new: bool = False) -> None:
        """The inputs' scale changes between rollouts, so each is learned from as it was played."""
        for network, values in ((self.policy, inputs), (self.critic, states)):
            if (scaler := getattr(network, "scaler", None)) and (scaler.is_new or not only_new):
                scaler.observe(values, alive)

    def record(self, transition: Transition) -> None:
        self.buffer.add(transition, self._decision.inputs, self._decision.logits)
        self.memory = carried(self._decision.memory, transition)

    def forget(self, copies: np.ndarray) -> None:
        for memory in self.memories.values():
            memory[:, copies] = 0

    def _in_reward_units(self, outputs: Tensor) -> Tensor:
        mean, deviation = self.value_scale()
        return self._expand(outputs.squeeze(-1) * deviation + mean)

    def value_of(self, critic_inputs: Tensor) -> Tensor:
        """(agents, batch) state values in the units of the reward."""
        return self._in_reward_units(self.critic(critic_inputs.float()))

    def _start_of(self, name: str) -> Tensor | None:
        """A network's memory at the rollout's start, if it has one."""
        if (unit := getattr(self.networks.get_submodule(name), "memory", None)) is None:
            return None
        shape = self.spec.num_agents, self.buffer.copies, unit.width
        return self.memories.get(name, torch.zeros(shape, device=self.device))

    def _values(self, states: Sequences) -> tuple[Tensor, Tensor, Tensor | None]:
        """Those of the rollout's states and of the last ones, and the memory to go on with."""
        if (start := self._start_of("critic")) is None:
            return self.value_of(states.inputs), self.value_of(states.last_inputs), None
        critic: Any = self.critic
        outputs, memories = critic.unroll(states.inputs.float(), start, None, states.carries)
        last, _ = critic.unroll(states.last_inputs.float(), memories[:, states.sources])
        end = (memories * states.carries.unsqueeze(-1))[:, -self.buffer.copies :]
        return self._in_reward_units(outputs), self._in_reward_units(last), end

    def update(self, progress: float) -> dict[str, Tensor]:
        config, states = self.config, self.buffer.sequences()
        with torch.no_grad():
            values, last_values, critic_memory = self._values(states)
            rollout = self.buffer.take(values, last_values, config.gamma, config.gae_lambda)
        carries = states.carries if config.memory != "none" else None
        for optimiser in (self.policy_optimiser, self.critic_optimiser):
            optimiser.anneal(config.lr_decay, progress)
        entropy_coef = config.entropy_coef * config.entropy_decay**progress
        values = self._compress(rollout.values)
        returns = self._compress(rollout.values + rollout.advantages)
        metrics = {}
        if progress >= config.critic_warm_up:
            metrics = self._train_policy(rollout, returns - values, entropy_coef, carries)
        metrics |= self._train_critic(rollout, values, returns, carries)
        self._observe(rollout.inputs, rollout.critic_inputs, rollout.alive)
        ends = {"policy": self.memory, "critic": critic_memory}
        self.memories = {name: memory for name, memory in ends.items() if memory is not None}
        return metrics

    def _train_policy(
        self, rollout: Rollout, advantages: Tensor, entropy_coef: float, carries: Tensor | None
    ) -> dict[str, Tensor]:
        config, history = self.config, []
        moves = movers(rollout.masks, rollout.alive)
        samples = _PolicySamples(
            inputs=rollout.inputs,
            actions=rollout.actions,
            old_log_probs=rollout.log_probabilities,
            advantages=losses.standardised(advantages, moves),
            masks=rollout.masks,
            alive=moves,
            carries=carries,
        )
        for batch, logits in self._minibatches("policy", samples, config.max_policy_train_iters):
            loss, slope, figures = self._policy_loss(
                masked(logits, batch.masks), batch, entropy_coef
            )
            history.append(figures)
            if figures[2].mean() > config.target_kl_div:
                break
            self._descend(self.policy_optimiser, self.policy, loss, slope)
        means = torch.stack(history).mean(dim=0)
        return dict(zip(("policy_loss", "entropy", "kl"), means, strict=True))

    def _policy_loss(
        self, logits: Tensor, batch: _PolicySamples, entropy_coef: float
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        """The arguments of `_descend`, and (policy loss, entropy, KL) x agents."""
        clip, barrier_share = self.config.ppo_clip_val, self.config.barrier
        if kernels.can_take(logits, batch.advantages):
            from mappo_epc import kernel

            return logits, *kernel.policy_loss(logits, batch, clip, entropy_coef, barrier_share)
        log_probs = log_softmax(logits)
        log_ratio = log_probs.gather(-1, batch.actions).squeeze(-1) - batch.old_log_probs
        clipped = losses.clipped_policy_loss(log_ratio, batch.advantages, clip)
        policy_loss = agent_mean(clipped, batch.alive)
        mean_entropy = agent_mean(entropy(log_probs), batch.alive)
        kl = agent_mean(losses.approximate_kl(log_ratio), batch.alive)
        barrier = agent_mean(log_barrier(log_probs, batch.masks), batch.alive)
        loss = policy_loss - entropy_coef * (mean_entropy + barrier_share * barrier)
        return loss, None, torch.stack([policy_loss, mean_entropy, kl]).detach()

    def _value_loss(
        self, values: Tensor, batch: _ValueSamples
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        clip = self.config.value_clip
        if kernels.can_take(values, batch.returns):
            from mappo_epc import kernel

            return values, *kernel.value_loss(values, batch, clip)
        clipped = losses.clipped_value_loss(
            values.squeeze(-1), batch.old_values, batch.returns, clip
        )
        loss = agent_mean(clipped, batch.alive)
        return loss, None, loss.detach()

    def _train_critic(
        self, rollout: Rollout, values: Tensor, returns: Tensor, carries: Tensor | None
    ) -> dict[str, Tensor]:
        config, history = self.config, []
        mean, deviation = self.value_scale()
        old_values = (values - mean) / deviation
        self.value_scale.update(returns, rollout.alive)
        mean, deviation = self.value_scale()
        samples = _ValueSamples(
            rollout.critic_inputs, old_values, (returns - mean) / deviation, rollout.alive, carries
        )
        for batch, outputs in self._minibatches("critic", samples, config.value_train_iters):
            loss, slope, figure = self._value_loss(outputs, batch)
            history.append(figure)
            self._descend(self.critic_optimiser, self.critic, loss, slope)
        return {"value_loss": torch.stack(history).mean(dim=0)}

    def _minibatches(
        self, name: str, samples: _Samples, passes: int
    ) -> Iterator[tuple[_Samples, Tensor]]:
        """Shuffled parts of the batch, each with the named network's outputs for it.

        With memory, a part is some copies' whole sequences, replayed from where they began.
        """
        network: Any = self.networks.get_submodule(name)
        start, size = self._start_of(name), samples.inputs.shape[1]
        count = size if start is None else self.buffer.copies
        times = torch.arange(0, size, count, device=self.device)[:, None]
        # Torch copies whole rows only along the first axis.
        firsts = size * torch.arange(len(samples.inputs), device=self.device)[:, None]
        tables = [None if field is None else field.flatten(0, 1) for field in samples]
        for _ in range(passes):
            order = torch.randperm(count, generator=self.generator, device=self.device)
            for part in order.tensor_split(min(self.config.minibatches, count)):
                rows = firsts + (part if start is None else (times + part).flatten())
                fields: Any = (None if each is None else _rows_of(each, rows) for each in tables)
                batch = type(samples)(*fields)
                if start is None:
                    yield batch, network(batch.inputs.float())
                else:
                    moves = batch.alive if name == "policy" else None
                    inputs = batch.inputs.float()
                    yield batch, network.unroll(inputs, start[:, part], moves, batch.carries)[0]

    def _descend(
        self, optimiser: Optimiser, network: nn.Module, loss: Tensor, slope: Tensor | None
    ) -> None:
        """On (agents,) losses; or, given their `slope`, on the outputs that they come from."""
        if weight := self.config.spline_penalty:
            loss = loss if slope is None else (loss * slope).sum(dim=(1, 2))
            optimiser.step(loss + weight * spline_penalty(network))
        else:
            optimiser.step(loss, slope)

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": self.networks.state_dict(),
            "value_scale": self.value_scale.state_dict(),
            "policy_optimiser": self.policy_optimiser.state_dict(),
            "critic_optimiser": self.critic_optimiser.state_dict(),
            "generator": self.generator.get_state(),
            "memories": self.memories,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.networks.load_state_dict(as_tensors(state["networks"]))
        self.value_scale.load_state_dict(as_tensors(state["value_scale"]))
        self.policy_optimiser.load_state_dict(state["policy_optimiser"])
        self.critic_optimiser.load_state_dict(state["critic_optimiser"])
        memories = as_tensors(state.get("memories", {}))
        self.memories = {name: memory.to(self.device) for name, memory in memories.items()}
        self.memory = self.memories.get("policy")
        self.generator.set_state(torch.as_tensor(state["generator"]))

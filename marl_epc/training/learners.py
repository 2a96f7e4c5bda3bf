"""Base classes for our learners, with their optimisers, checkpoints and learning from replay."""

from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor, nn

from marl_epc.config.learning import LearnerConfig
from marl_epc.config.replay import ReplayConfig
from marl_epc.envs.base import Spec
from marl_epc.envs.episodes import Transition, ValueMask
from marl_epc.learner import State
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.training import Optimiser, as_tensors
from marl_epc.training.replay import Batch, ReplayBuffer

OBSERVE_EVERY = 7
"""MADDPG and QMIX update the running means and variances that standardise their inputs once in this
many steps. The number is odd, so that it does not keep meeting the same moments of episodes of an
even length."""


class BaseLearner:
    """Holds a team's policy, optimisers and random generator, and saves and restores them.

    A subclass adds `act`, `record` and `update` to become a `marl_epc.learner.Learner`.
    """

    config: LearnerConfig
    networks: nn.Module
    saved: ClassVar[tuple[str, ...]] = ()
    """The names of the attributes that a checkpoint holds, beside networks and optimisers."""

    def __init__(self, config: LearnerConfig, spec: Spec, seed: int):
        self.config, self.spec, self.device = config, spec, torch.device(config.device)
        self.policy = config.build_policy(spec)
        self.value_mask = ValueMask(spec, config.team_reward)
        self.generator = torch.Generator(self.device).manual_seed(seed)

    def set_up_optimisers(self, **parts: tuple[nn.Module, float]) -> None:
        """Register each named (network, learning rate) pair, and give it an Adam optimiser."""
        self.networks = nn.ModuleDict({name: part for name, (part, _) in parts.items()})
        self.networks.to(self.device)
        self.optimisers = {
            name: Optimiser(part, rate, self.config.max_grad_norm)
            for name, (part, rate) in parts.items()
        }

    def anneal_learning_rates(self, progress: float) -> None:
        """Decay all learning rates linearly as `progress` goes from 0 to 1."""
        for optimiser in self.optimisers.values():
            optimiser.anneal(self.config.lr_decay, progress)

    def inherit(self, weights: dict[str, Tensor]) -> None:
        """Start from the weights of a parent team, and prepare to fine-tune them. As far as the
        config asks, agents with nearly identical weights will average their gradients, the policy
        is made more random so that it explores, and inputs keep the parents' scaling."""
        self.networks.load_state_dict(weights)
        for name in self.optimisers.keys() & {"policy", "critic"}:
            self.optimisers[name].pool_kin(self.config.kin_pooling)
        self.policy.soften(self.config.soften)
        for module in self.networks.modules():
            if self.config.freeze_scaling and isinstance(module, Standardiser):
                module.freeze()

    def state_dict(self) -> State:
        parts = {name: getattr(self, name) for name in ("networks", *self.saved)}
        return {k: v.state_dict() if hasattr(v, "state_dict") else v for k, v in parts.items()} | {
            "optimisers": {name: each.state_dict() for name, each in self.optimisers.items()},
            "generator": self.generator.get_state(),
        }

    def load_state_dict(self, state: State) -> None:
        for name in ("networks", *self.saved):
            part = getattr(self, name)
            if isinstance(part, nn.Module):
                part.load_state_dict(as_tensors(state[name]))
            elif hasattr(part, "load_state_dict"):
                part.load_state_dict(state[name])
            else:
                setattr(self, name, state[name])
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.generator.set_state(torch.as_tensor(state["generator"]))


class OffPolicyLearner(BaseLearner):
    """A learner with a replay buffer, and target networks that slowly follow the trained ones."""

    config: ReplayConfig
    saved: ClassVar[tuple[str, ...]] = ("targets", "replay", "steps_unlearned")

    def set_up_replay(
        self, trained: nn.Module, targets: nn.Module, num_envs: int, steps: int, seed: int
    ) -> None:
        """Make a replay buffer for about `steps` steps of training in `num_envs` parallel
        environments. `targets` must have the same structure as the `trained` networks."""
        config, capacity = self.config, self.config.capacity(self.spec, steps)
        self.horizon, self.steps_unlearned = max(1, config.update_every // num_envs), 0
        self.trained, self.targets = trained, targets
        self._trained_weights: list[Tensor] = list(trained.parameters())
        self._target_weights: list[Tensor] = list(targets.parameters())
        self.replay = ReplayBuffer(
            self.spec, capacity, num_envs, seed, config.recency, self.value_mask, config.priority
        )

    def record(self, transition: Transition) -> None:
        """Store one step of all parallel environments in the replay buffer."""
        config, replay, alive = self.config, self.replay, transition.before.alive
        replay.add(transition)
        has_begun = replay.written * replay.num_envs >= config.learning_starts
        if has_begun and len(replay) >= config.batch_size:
            self.steps_unlearned += replay.num_envs if alive is None else int(alive.any(0).sum())

    def due_batches(self) -> Iterator[Batch]:
        """Sample one batch for every `update_every` environment steps since the last call."""
        config = self.config
        while self.steps_unlearned >= config.update_every:
            self.steps_unlearned -= config.update_every
            yield self.replay.sample(config.batch_size, config.n_step, config.gamma, self.device)

    @torch.no_grad()
    def update_targets(self) -> None:
        """The soft update of each target weight: theta' <- tau theta + (1 - tau) theta'."""
        torch._foreach_lerp_(self._target_weights, self._trained_weights, self.config.tau)

    def inherit(self, weights: dict[str, Tensor]) -> None:
        super().inherit(weights)
        self.targets.load_state_dict(self.trained.state_dict())

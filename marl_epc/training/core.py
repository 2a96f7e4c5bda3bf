"""What our learners share: their optimisers, their saved state, and learning from replay."""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from marl_epc.config.learning import LearnerConfig
from marl_epc.config.replay import ReplayConfig
from marl_epc.envs.base import Spec
from marl_epc.envs.episodes import Transition, ValueMask
from marl_epc.nn.training import Optimiser, as_tensors
from marl_epc.training.replay import Batch, ReplayBuffer

OBSERVE_EVERY = 7
"""Steps between the views that the inputs' scale is taken from; odd, so as to meet all phases."""


class Core:
    """With `act`, `record` and `update`, a `marl_epc.learner.Learner`."""

    config: LearnerConfig
    networks: nn.Module
    saved: ClassVar[tuple[str, ...]] = ()
    """The attributes that a checkpoint holds, beside the networks, optimisers and generator."""

    def __init__(self, config: LearnerConfig, spec: Spec, seed: int):
        self.config, self.spec, self.device = config, spec, torch.device(config.device)
        self.policy = config.build_policy(spec)
        self.value_mask = ValueMask(spec, config.team_reward)
        self.generator = torch.Generator(self.device).manual_seed(seed)

    def train(self, **parts: tuple[nn.Module, float]) -> None:
        """Make these the `networks`, each with an optimiser at its learning rate."""
        self.networks = nn.ModuleDict({name: part for name, (part, _) in parts.items()})
        self.networks.to(self.device)
        self.optimisers = {
            name: Optimiser(part, rate, self.config.max_grad_norm)
            for name, (part, rate) in parts.items()
        }

    def anneal(self, progress: float) -> None:
        for optimiser in self.optimisers.values():
            optimiser.anneal(self.config.lr_decay, progress)

    def inherit(self, weights: dict[str, Tensor]) -> None:
        self.networks.load_state_dict(weights)
        for name in self.optimisers.keys() & {"policy", "critic"}:
            self.optimisers[name].pool_kin(self.config.kin_pooling)
        self.policy.soften(self.config.soften)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("networks", *self.saved)}
        return {k: v.state_dict() if hasattr(v, "state_dict") else v for k, v in parts.items()} | {
            "optimisers": {name: each.state_dict() for name, each in self.optimisers.items()},
            "generator": self.generator.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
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


class OffPolicy(Core):
    """Learns from a buffer, with target networks that follow the trained ones."""

    config: ReplayConfig
    saved: ClassVar[tuple[str, ...]] = ("targets", "replay", "steps_unlearned")

    def replay_into(
        self, trained: nn.Module, targets: nn.Module, num_envs: int, steps: int, seed: int
    ) -> None:
        config, spec = self.config, self.spec
        self.horizon, self.steps_unlearned = max(1, config.update_every // num_envs), 0
        self.trained, self.targets = trained, targets
        self._pairs: Any = [*targets.parameters()], [*trained.parameters()]
        capacity = config.capacity(spec, steps)
        self.replay = ReplayBuffer(
            spec, capacity, num_envs, seed, config.recency, self.value_mask, config.priority
        )

    def record(self, transition: Transition) -> None:
        config, replay, alive = self.config, self.replay, transition.before.alive
        replay.add(transition)
        has_begun = replay.written * replay.num_envs >= config.learning_starts
        if has_begun and len(replay) >= config.batch_size:
            self.steps_unlearned += replay.num_envs if alive is None else int(alive.any(0).sum())

    def batches(self) -> Iterator[Batch]:
        """One for each update that is due. After each, the targets take their step."""
        config = self.config
        while self.steps_unlearned >= config.update_every:
            self.steps_unlearned -= config.update_every
            yield self.replay.sample(config.batch_size, config.n_step, config.gamma, self.device)
            with torch.no_grad():
                targets, trained = self._pairs
                torch._foreach_lerp_(targets, trained, config.tau)

    def inherit(self, weights: dict[str, Tensor]) -> None:
        super().inherit(weights)
        self.targets.load_state_dict(self.trained.state_dict())

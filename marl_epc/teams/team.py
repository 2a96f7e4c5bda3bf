"""A trained team, ready to play."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from marl_epc._released import forwarded
from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.base import Spec, View
from marl_epc.errors import UsageError
from marl_epc.nn.policy import Policy, decide
from marl_epc.nn.training import as_tensors
from marl_epc.teams.genome import Genome

__getattr__ = forwarded(__name__, load_team="marl_epc.epc.loading:load_team")


class Team:
    """Each agent acts on its own observation and seat."""

    def __init__(self, config: Config, spec: Spec, policy: Policy, seed: int | None = None):
        self.config, self.spec, self.policy = config, spec, policy
        self.device = next(policy.parameters()).device
        self.generator = torch.Generator(self.device)
        self.seed(seed)

    @classmethod
    def from_genome(cls, genome: Genome, seed: int | None = None) -> "Team":
        spec = spec_of(genome.config, genome.num_agents)
        with torch.random.fork_rng(devices=[]):
            policy = genome.config.make_policy(spec)
        try:
            policy.load_state_dict(as_tensors(genome.part("policy")))
        except RuntimeError:
            raise UsageError(
                f"The team's weights do not fit the networks for {genome.config.env}. If its "
                "spaces have changed since training, change them back or train again."
            ) from None
        return cls(genome.config, spec, policy, seed)

    @property
    def num_agents(self) -> int:
        return self.spec.num_agents

    def seed(self, seed: int | None) -> None:
        """Fix the sampling of actions; None takes fresh entropy."""
        if seed is None:
            self.generator.seed()
        else:
            self.generator.manual_seed(seed)

    def decide(self, view: View, greedy: bool = False) -> np.ndarray:
        """Actions for many copies at once, (agents, copies)."""
        return decide(self.policy, self.spec, view, self.generator, greedy).actions

    def act(self, observations: Any, greedy: bool = False, infos: Any = None) -> list[int]:
        """One action per seat, for observations in seat order or, from PettingZoo, by name.

        `infos` is needed only where an environment of your own puts action masks there.
        """
        if self.config.is_external:
            from marl_epc.envs.external.spec import probe

            codec = probe(self.config, self.num_agents).codec
            frame = codec.encode(codec.by_seat(observations), codec.by_seat(infos))
            view = View(frame.observations[:, None], frame.masks[:, None])
            return codec.decode(self.decide(view, greedy)[:, 0])
        if isinstance(observations, dict):
            observations = [observations[f"agent_{seat}"] for seat in range(len(observations))]
        return self.decide(View(self._checked(observations)[:, None]), greedy)[:, 0].tolist()

    def _checked(self, observations: Sequence[Any]) -> np.ndarray:
        array, shape = (
            np.asarray(observations, np.float32),
            (self.num_agents, self.spec.observation.size),
        )
        if array.shape != shape:
            raise UsageError(
                f"This team takes observations of shape {shape}, not {array.shape}. "
                "For another team size, use load_team(run, num_agents=N)."
            )
        return array

"""A trained team, ready to play."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.actions import random_actions
from marl_epc.envs.arrays import Values
from marl_epc.envs.base import Info, Member, Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.envs.frames import push_frame
from marl_epc.envs.reader.codec import Codec
from marl_epc.envs.reader.probe import probe
from marl_epc.errors import UsageError, listed
from marl_epc.nn.policy import Policy, decide, next_memory
from marl_epc.nn.training import as_tensors
from marl_epc.teams.genome import Genome
from marl_epc.utils.machine import address_space, available_memory

_PLAYING_BYTES = 2**30


def policy_with_weights(config: Config, spec: Spec, weights: Mapping[str, torch.Tensor]) -> Policy:
    with torch.random.fork_rng(devices=[]):
        policy = config.build_policy(spec)
    policy.load_state_dict(weights)
    return policy


def copies_that_fit(spec: Spec) -> int:
    """How many episodes to play at once. A team that cannot play one is refused."""
    # One copy holds the environment's own data, a few views, and the embeddings of the sets.
    members = sum(entity.count or 0 for entity in spec.inputs.entities if not entity.grid)
    values = 4 * (spec.observation.size + spec.inputs.size) + 160 * members
    needed = spec.copy_bytes + 4 * spec.num_agents * values
    room = min(available_memory(), address_space()) / 2
    if needed > room:
        raise UsageError(
            f"One episode of {spec.num_agents:,} agents takes about {needed / 2**30:,.1f} GB here, "
            f"and this machine can spare {room / 2**30:.1f} GB. Lower --num_agents."
        )
    return 1 if spec.one_copy_per_process else max(_PLAYING_BYTES // needed, 1)


class Team:
    """Each agent acts on its own observation and seat."""

    def __init__(self, config: Config, spec: Spec, policy: Policy, seed: int | None = None):
        self.config, self.spec, self.policy = config, spec, policy
        self.device = next(policy.parameters()).device
        self.generator = torch.Generator(self.device)
        self.seed(seed)
        self.reset()

    @classmethod
    def from_genome(cls, genome: Genome, seed: int | None = None) -> "Team":
        copies_that_fit(spec := spec_of(genome.config, genome.num_agents))
        try:
            policy = policy_with_weights(genome.config, spec, as_tensors(genome.part("policy")))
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

    def reset(self) -> None:
        """Begin an episode: forget the last one."""
        self.memory: torch.Tensor | None = None
        self._frames: dict[int, np.ndarray] = {}

    def decide(self, view: View, greedy: bool = False) -> np.ndarray:
        """Actions for many copies at once, (agents, copies). Call `follow` after each step."""
        greedy = greedy or self.policy.plays_greedily
        decision = decide(self.policy, self.spec, view, self.generator, greedy, self.memory)
        self.memory = decision.memory
        return decision.actions

    def follow(self, transition: Transition) -> None:
        """Forget the episodes that this step ended."""
        self.memory = next_memory(self.memory, transition)

    @property
    def codec(self) -> Codec:
        return probe(self.config, self.num_agents).codec

    @property
    def agent_names(self) -> list[Any]:
        return self.codec.names if self.config.is_external else self.spec.agent_names

    def members(self, actions: Values, seats: Values | None = None) -> Values:
        """From the networks' (agents or these seats, copies, ...) to members of the agents' spaces.
        An exported graph takes this path too."""
        own = self.spec.in_own_units(actions, seats)
        return self.codec.actions.members(own, seats) if self.config.is_external else own

    def act(self, observations: Member, greedy: bool = False, infos: Info = None) -> list[Member]:
        """One action per seat, for observations in seat order or, from PettingZoo, by name.

        `infos` is needed only where the environment puts action masks there.
        """
        if self.config.is_external:
            codec = self.codec
            observations, infos = codec.by_seat(observations), codec.by_seat(infos)
            flat, allowed, moves = codec.encode(observations, infos)
            for seat in range(self.num_agents) if self.spec.turn_based else ():
                given = codec.given_masks(seat, observations[seat], infos[seat])
                moves[seat] &= all(mask.any() for mask in given)  # or it waits for its turn
            return codec.actions.listed(self._act_once(flat, allowed, moves, greedy))
        names, present = self.spec.agent_names, np.ones(self.num_agents, bool)
        shape = self.num_agents, self.spec.observation.size // self.config.frame_stack
        if isinstance(observations, Mapping):
            if self.spec.sides and observations.keys() <= set(names):  # the dead have left
                present = np.array([name in observations for name in names])
                observations = dict.fromkeys(names, np.zeros(shape[1])) | dict(observations)
            observations = [observations[name] for name in names if name in observations]
        masks = self._masks(infos) if self.spec.has_masks else None
        flat = np.asarray(observations, np.float32)
        if flat.shape != shape:
            raise UsageError(
                f"This team takes observations of shape {shape}, not {flat.shape}. "
                "For another team size, use load_team(run, num_agents=N)."
            )
        actions = self._act_once(flat, masks, present, greedy)
        return list(actions.astype(np.float32)) if self.spec.box else actions.tolist()

    def _masks(self, infos: Info) -> np.ndarray:
        try:
            keys = self.agent_names if isinstance(infos, Mapping) else range(self.num_agents)
            masks = np.array([infos[key]["action_mask"] for key in keys], bool)
            masks = masks.reshape(self.num_agents, self.spec.num_actions)
            return masks | ~masks.any(axis=1, keepdims=True)  # one that allows nothing is ignored
        except (LookupError, TypeError, ValueError):
            raise UsageError(
                f"This team needs infos, with an action_mask of {self.spec.num_actions} values for "
                "each agent."
            ) from None

    def act_by_name(
        self, observations: Mapping[Any, Member], infos: Info = None, greedy: bool = False
    ) -> dict[Any, Member]:
        """An action for each agent in `observations`, ready for PettingZoo's `step`.

        In a turn-based game, give only the agent whose turn it is.
        """
        names = self.agent_names
        known = set(names)
        if unknown := [name for name in observations if name not in known]:
            raise UsageError(
                f"This team has no agent {unknown[0]!r}. Its agents are "
                f"{listed(names)}; load_team(run, num_agents=N) gives another size."
            )
        actions = dict(zip(names, self.act(observations, greedy, infos), strict=True))
        return {name: actions[name] for name in observations}

    def _act_once(
        self, flat: np.ndarray, masks: np.ndarray | None, present: np.ndarray, greedy: bool
    ) -> np.ndarray:
        if (count := self.config.frame_stack) > 1:
            stacked = np.tile(flat, count)
            for seat in np.flatnonzero(present).tolist():
                past = self._frames.get(seat, stacked[seat])
                stacked[seat] = self._frames[seat] = push_frame(past, flat[seat])
            flat = stacked
        view = View(flat[:, None], None if masks is None else masks[:, None], present[:, None])
        return self.members(self.decide(view, greedy))[:, 0]


class RandomTeam:
    """A baseline: every allowed action is as likely as the others."""

    def __init__(self, spec: Spec, seed: int):
        self.spec, self.rng = spec, np.random.default_rng(seed)

    def decide(self, view: View, greedy: bool = False) -> np.ndarray:
        spec, masks = self.spec, view.masks
        if masks is None:
            masks = np.ones((*view.observations.shape[:2], spec.num_actions), bool)
        return random_actions(self.rng, masks, spec.parts, spec.box)

    def follow(self, transition: Transition) -> None:
        """It remembers nothing."""

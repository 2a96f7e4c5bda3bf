"""A trained team that is ready to choose actions, and a random team to compare it with."""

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
from marl_epc.envs.footprint import copies_that_fit
from marl_epc.envs.frames import push_frame
from marl_epc.envs.reader.codec import Codec
from marl_epc.envs.reader.probe import probe
from marl_epc.errors import UsageError, listed
from marl_epc.nn.policy import Policy, decide, next_memory
from marl_epc.nn.training import as_tensors
from marl_epc.teams.genome import Genome


def policy_with_weights(config: Config, spec: Spec, weights: Mapping[str, torch.Tensor]) -> Policy:
    """Build the config's policy network for the environment that `spec` describes, and load these
    weights into it. Torch's global random generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        policy = config.build_policy(spec)
    policy.load_state_dict(weights)
    return policy


class Team:
    """A trained policy for all agents of a team, with the memory that it keeps during an episode.

    Each agent acts on its own observation and its index in the team. Call `reset` at the start of
    each episode, and `act` or `act_by_name` at each step.
    """

    def __init__(self, config: Config, spec: Spec, policy: Policy, seed: int | None = None):
        self.config, self.spec, self.policy = config, spec, policy
        self.device = next(policy.parameters()).device
        self.generator = torch.Generator(self.device)
        self.seed(seed)
        self.reset()

    @classmethod
    def from_genome(cls, genome: Genome, seed: int | None = None) -> "Team":
        """Build a team that can act from stored weights. `seed` fixes its sampling of actions."""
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
        """Seed the generator from which the team samples its actions. With None, the seed is
        unpredictable."""
        if seed is None:
            self.generator.seed()
        else:
            self.generator.manual_seed(seed)

    def reset(self) -> None:
        """Prepare the team for a new episode, by clearing its recurrent memory and its stacked
        frames."""
        self.memory: torch.Tensor | None = None
        self._frames: dict[int, np.ndarray] = {}

    def decide(self, view: View, greedy: bool = False) -> np.ndarray:
        """Choose all agents' actions, as (agents, parallel environments, ...), from the
        observations in `view`. With `greedy`, they take their most likely actions. Call `follow`
        after each step, so that the recurrent memory of ended episodes is cleared."""
        greedy = greedy or self.policy.plays_greedily
        decision = decide(self.policy, self.spec, view, self.generator, greedy, self.memory)
        self.memory = decision.memory
        return decision.actions

    def follow(self, transition: Transition) -> None:
        """Clear the team's recurrent memory in the instances of the environment whose episodes this
        transition ended."""
        self.memory = next_memory(self.memory, transition)

    @property
    def codec(self) -> Codec:
        """The converter between the spaces of a user's environment and the flat arrays of this
        team's networks. Built-in environments have none."""
        return probe(self.config, self.num_agents).codec

    @property
    def agent_names(self) -> list[Any]:
        return self.codec.names if self.config.is_external else self.spec.agent_names

    def members(self, actions: Values, seats: Values | None = None) -> Values:
        """Convert the networks' (agents, parallel environments, ...) actions into the values that
        the environment takes, as by rescaling continuous ones to their bounds. All agents' actions
        stay padded to one width.

        `seats` gives the index of the agent in each row, and None stands for the whole team in
        order. Tensors work too, so an exported graph uses the same code.
        """
        own = self.spec.in_own_units(actions, seats)
        return self.codec.actions.members(own, seats) if self.config.is_external else own

    def act(self, observations: Member, greedy: bool = False, infos: Info = None) -> list[Member]:
        """Choose an action for every agent, and list them in the order of the team.

        `observations` is a sequence in that order or, as from PettingZoo, a dict by agent name.
        With `greedy`, each agent takes its most likely action. `infos` is needed only if the
        environment puts action masks there.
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
        """Choose an action for each agent in `observations`, and return them by agent name, ready
        for PettingZoo's `step`.

        In a turn-based environment, give only the agent whose turn it is. `infos` is needed only if
        the environment puts action masks there.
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
    """A baseline team, in which each agent picks uniformly among its allowed actions."""

    def __init__(self, spec: Spec, seed: int):
        self.spec, self.rng = spec, np.random.default_rng(seed)

    def decide(self, view: View, greedy: bool = False) -> np.ndarray:
        spec, masks = self.spec, view.masks
        if masks is None:
            masks = np.ones((*view.observations.shape[:2], spec.num_actions), bool)
        return random_actions(self.rng, masks, spec.parts, spec.box)

    def follow(self, transition: Transition) -> None:
        """Do nothing, since a random team has no memory to clear when an episode ends."""

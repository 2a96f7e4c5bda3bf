"""Spread, the cooperative navigation task of the MADDPG paper, as mpe2's `simple_spread` has it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs.arrays import Values, as_set, library_of, row_wise, split
from marl_epc.envs.base import MAX_AGENTS, Entity, Layout, Outcome, Spec, View
from marl_epc.envs.particles.covering import Covering, landmark_features
from marl_epc.envs.particles.world import ActionArguments, Body, Physics, to_real
from marl_epc.utils.options import option

SIZES, FIRST_TEAM, STEPS = range(2, MAX_AGENTS + 1), 3, 25
_PHYSICS = Physics(
    (0, -1, 1, -1j, 1j), walls=False, moves_first=True, food_extent=1, food_radius=0.05
)


@dataclass(frozen=True)
class Arguments(ActionArguments):
    """The `--env_args` of Spread: the kind of actions, and the form of the networks' inputs."""

    features: Literal["relations", "raw", "flat"] = option(
        "relations",
        "the networks get sets with distances added, the sets alone, or the plain vector",
    )


class Spread(Covering):
    """The particle game in which N agents should cover N landmarks without touching each other."""

    cover_distance = 0.1

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        size, related = num_agents, arguments.features == "relations"
        super().__init__([Body(0.15, thrust=5)] * size, _PHYSICS, num_envs, seed, related)

        def as_sets(observations: Values, _seats: Values) -> Values:
            own, landmarks, others = split(observations, [4, 2 * size, 2 * (size - 1)])
            if related:
                landmarks = landmark_features(as_set(landmarks, 2), as_set(others, 2), own[:, :2])
            return library_of(observations).concatenate([landmarks, others, own], axis=1)

        landmarks = Entity("landmarks", self.landmark_width, size)
        observation, is_flat = Layout((), own=6 * size), arguments.features == "flat"
        inputs = observation if is_flat else Layout((landmarks, Entity("agents", 2, size - 1)), 4)
        self.spec = Spec(
            num_agents=size,
            num_actions=len(_PHYSICS.directions),
            observation=observation,
            inputs=inputs,
            features=(lambda observations, _: observations) if is_flat else row_wise(as_sets),
            features_use_seat=False,
            state=Layout(inputs.entities, inputs.own + 1),
            kinds=(0,) * size,
            roles=("agent",) * size,
            time_limit=STEPS,
            budget=(400_000, 300_000),
            state_holds_inputs=True,
            copy_bytes=self.copy_bytes,
            box=arguments.box(size),
        )
        self.reset(np.arange(num_envs))

    def step(self, actions: np.ndarray) -> Outcome:
        """Move the agents by their (agents, instances) actions, and pay them.

        An agent loses half the sum, over landmarks, of the distance to the nearest agent, and a
        half for each agent that it touches. Only the time limit ends an episode.
        """
        self.move(actions)
        costs = self.food_distances().min(axis=0).sum(axis=0) + self.contacts().sum(axis=1)
        return Outcome(costs / -2, np.zeros(actions.shape[:2], bool))

    def view(self, with_state: bool = False) -> View:
        """Return the agents' observations, and with `with_state` the critics' inputs too.

        An agent observes its velocity and position, its offsets to the landmarks and the other
        agents, and zeros where mpe2 has the others' unused messages. A critic gets that agent's
        network inputs, and the mean distance from a landmark to the nearest agent.
        """
        size = len(self.food)
        points = np.zeros((size, 3 * size, self.num_envs), np.complex64)
        points[:, 0], points[:, 1] = self.velocities, self.positions
        points[:, 2 : 2 + size] = self.food - self.positions[:, None]
        points[:, 2 + size : 1 + 2 * size] = self.offsets()
        observations = to_real(points.swapaxes(1, 2))
        if not with_state:
            return View(observations)
        mean_distance = self.food_distances().min(axis=0).mean(axis=0)[:, None]
        parts = [self.spec.team_inputs(observations), np.tile(mean_distance, (size, 1, 1))]
        return View(observations, state=np.concatenate(parts, axis=-1))

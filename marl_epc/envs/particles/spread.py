"""Spread as mpe2 has it by default: cover the landmarks without touching each other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs.arrays import Values, as_set, library_of, row_wise, split
from marl_epc.envs.base import MAX_AGENTS, Entity, Layout, Outcome, Spec, View
from marl_epc.envs.particles.covering import RELATIONS, Covering, check_related, landmark_features
from marl_epc.envs.particles.world import Body, Physics, Thrusts, pairs
from marl_epc.utils.options import option

SIZES, FIRST_TEAM, STEPS = range(2, MAX_AGENTS + 1), 3, 25
_PHYSICS = Physics(
    (0, -1, 1, -1j, 1j), walls=False, moves_first=True, food_reach=1, food_radius=0.05
)


@dataclass(frozen=True)
class Arguments(Thrusts):
    """What `--env_args` takes."""

    features: Literal["relations", "raw", "flat"] = option(
        "relations",
        "the networks get sets with distances added, the sets alone, or the plain vector",
    )


class Spread(Covering):
    """A `BatchedEnv`."""

    reach = 0.1

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        if arguments.features == "relations":
            check_related(num_agents)
        super().__init__([Body(0.15, thrust=5)] * num_agents, num_agents, _PHYSICS, num_envs, seed)
        size, kind = num_agents, arguments.features

        def as_sets(observations: Values, _seats: Values) -> Values:
            own, landmarks, others = split(observations, [4, 2 * size, 2 * (size - 1)])
            if kind == "relations":
                landmarks = landmark_features(as_set(landmarks, 2), as_set(others, 2), own[:, :2])
            return library_of(observations).concatenate([landmarks, others, own], axis=1)

        landmarks = Entity("landmarks", RELATIONS if kind == "relations" else 2, size)
        observation = Layout((), own=6 * size)
        inputs = Layout((landmarks, Entity("agents", 2, size - 1)), own=4)
        inputs = observation if kind == "flat" else inputs
        self.spec = Spec(
            num_agents=size,
            num_actions=len(_PHYSICS.directions),
            observation=observation,
            inputs=inputs,
            features=(lambda observations, _: observations)
            if kind == "flat"
            else row_wise(as_sets),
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
        self.move(actions)
        costs = self.food_distances().min(axis=0).sum(axis=0) + self.contacts().sum(axis=1)
        return Outcome(costs / -2, np.zeros(actions.shape[:2], bool))

    def view(self, with_state: bool = False) -> View:
        """Own velocity and place, offsets to landmarks and to the others, and their silence."""
        size = len(self.food)
        points = np.zeros((size, 3 * size, self.num_envs), np.complex64)
        points[:, 0], points[:, 1] = self.velocities, self.positions
        points[:, 2 : 2 + size] = self.food - self.positions[:, None]
        points[:, 2 + size : 1 + 2 * size] = self.offsets()
        observations = pairs(points.swapaxes(1, 2))
        if not with_state:
            return View(observations)
        shortfall = np.tile(self.food_distances().min(axis=0).mean(axis=0)[:, None], (size, 1, 1))
        parts = [self.spec.team_inputs(observations), shortfall]
        return View(observations, state=np.concatenate(parts, axis=-1))

"""Food Collection, the cooperative game of the EPC paper."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs.arrays import Values, as_set, library_of, row_wise, split
from marl_epc.envs.base import MAX_AGENTS, Entity, Layout, Outcome, Spec, View
from marl_epc.envs.particles.covering import RELATIONS, Covering, check_related, landmark_features
from marl_epc.envs.particles.world import Body, Physics, Thrusts, pairs
from marl_epc.utils.options import option

SIZES, FIRST_TEAM = range(3, MAX_AGENTS + 1), 3
AGENT_RADIUS, FOOD_RADIUS = 0.05, 0.03
STEPS = 26
_DIRECTIONS = (-1j, 1j, -1, 1, 0)  # up, down, left, right, stay; y grows downwards


@dataclass(frozen=True)
class Arguments(Thrusts):
    """What `--env_args` takes."""

    features: Literal["relations", "raw"] = option(
        "relations", "whether the networks also get distances, worked out from the observation"
    )
    physics: Literal["paper", "open"] = option(
        "paper", "the authors' walls, top speed and soft contact, or none of them"
    )


def _relations(observations: Values, _seats: Values) -> Values:
    """Replace the food offsets in (rows, values) observations by their `landmark_features`."""
    size = int(observations.shape[1]) // 6
    food, others, own = split(observations, [2 * size, 4 * (size - 1), 4])
    food = landmark_features(as_set(food, 2), as_set(others, 4)[..., :2], velocity=own[:, 2:])
    return library_of(observations).concatenate([food, others, own], axis=1)


class FoodCollection(Covering):
    """A `BatchedEnv`: N agents should cover N foods, one each."""

    reach = AGENT_RADIUS + FOOD_RADIUS

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        raw, paper = arguments.features == "raw", arguments.physics == "paper"
        if not raw:
            check_related(num_agents)
        body = Body(AGENT_RADIUS, thrust=4, top_speed=4 if paper else np.inf)
        physics = Physics(_DIRECTIONS, walls=paper, soft_contact=paper, food_radius=FOOD_RADIUS)
        super().__init__([body] * num_agents, num_agents, physics, num_envs, seed)
        agents = Entity("agents", 4, num_agents - 1)
        observation = Layout((Entity("food", 2, num_agents), agents), own=4)
        inputs = observation if raw else Layout((Entity("food", RELATIONS, num_agents), agents), 4)
        self.spec = Spec(
            num_agents=num_agents,
            num_actions=len(_DIRECTIONS),
            observation=observation,
            inputs=inputs,
            features=(lambda observations, _: observations) if raw else row_wise(_relations),
            features_use_seat=False,
            state=Layout(inputs.entities, own=inputs.own + 2),
            kinds=(0,) * num_agents,
            roles=("collector",) * num_agents,
            time_limit=STEPS,
            budget=(600_000, 500_000),
            state_holds_inputs=True,
            copy_bytes=self.copy_bytes,
            box=arguments.box(num_agents),
        )
        self.reset(np.arange(num_envs))

    def step(self, actions: np.ndarray) -> Outcome:
        self.move(actions)
        distances = self.food_distances()
        occupied, touching = distances.min(axis=0) < self.reach, self.contacts().sum(axis=1)
        bonus = occupied.all(axis=0) * (10 - 2 * np.minimum(self.clock / STEPS, 1))
        rewards = (6 * occupied.sum(axis=0) - 3 * touching) / len(self.food) + bonus
        return Outcome(rewards - distances.min(axis=1), np.zeros(actions.shape[:2], bool))

    def view(self, with_state: bool = False) -> View:
        """Offsets to the foods; offset and velocity of each other agent; own place and velocity."""
        others = np.stack([self.offsets(), self.velocities[self.others]], axis=2)
        points = [
            self.food - self.positions[:, None],
            others.reshape(len(self.food), -1, self.num_envs),
            np.stack([self.positions, self.velocities], axis=1),
        ]
        observations = pairs(np.concatenate(points, axis=1).swapaxes(1, 2))
        if not with_state:
            return View(observations)
        occupied = self.occupied()
        shared = np.stack([occupied.mean(axis=0), occupied.all(axis=0)], axis=-1)
        parts = [self.spec.team_inputs(observations), np.tile(shared, (len(self.food), 1, 1))]
        return View(observations, state=np.concatenate(parts, axis=-1, dtype=np.float32))

"""Food Collection, the cooperative game of the EPC paper (Long et al., 2020)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs.arrays import Values, as_set, library_of, row_wise, split
from marl_epc.envs.base import MAX_AGENTS, Entity, Layout, Outcome, Spec, View
from marl_epc.envs.particles.covering import Covering, landmark_features
from marl_epc.envs.particles.world import Body, FeatureArguments, Physics, to_real
from marl_epc.utils.options import option

SIZES, FIRST_TEAM = range(3, MAX_AGENTS + 1), 3
AGENT_RADIUS, FOOD_RADIUS = 0.05, 0.03
STEPS = 26
_DIRECTIONS = (-1j, 1j, -1, 1, 0)  # up, down, left, right, stay; y grows downwards


@dataclass(frozen=True)
class Arguments(FeatureArguments):
    """The `--env_args` of Food Collection: discrete or continuous actions, the networks' inputs,
    and whether to use the EPC authors' physics, with walls and a top speed."""

    physics: Literal["paper", "open"] = option(
        "paper", "the authors' walls, top speed and soft contact, or none of them"
    )


def _relations(observations: Values, _seats: Values) -> Values:
    """Compute Food Collection's network inputs from (batch, values) observations. Each food's
    offset is extended with values that help to decide who should take it, such as its distance from
    the agent and from the nearest teammate. The rest of the observation is unchanged."""
    size = int(observations.shape[1]) // 6
    food, others, own = split(observations, [2 * size, 4 * (size - 1), 4])
    food = landmark_features(as_set(food, 2), as_set(others, 4)[..., :2], velocity=own[:, 2:])
    return library_of(observations).concatenate([food, others, own], axis=1)


class FoodCollection(Covering):
    """The cooperative particle game in which N agents should cover N fixed foods, one each."""

    cover_distance = AGENT_RADIUS + FOOD_RADIUS

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        raw, paper = arguments.features == "raw", arguments.physics == "paper"
        body = Body(AGENT_RADIUS, thrust=4, top_speed=4 if paper else np.inf)
        physics = Physics(_DIRECTIONS, walls=paper, soft_contact=paper, food_radius=FOOD_RADIUS)
        super().__init__([body] * num_agents, physics, num_envs, seed, related=not raw)
        agents = Entity("agents", 4, num_agents - 1)
        observation = Layout((Entity("food", 2, num_agents), agents), own=4)
        inputs = Layout((Entity("food", self.landmark_width, num_agents), agents), own=4)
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
        """Move the agents by their (agents, instances) actions, and pay them.

        Everyone gets 6/N for each covered food, and at step t a bonus of 10 - 2t/26 if all are
        covered. An agent loses 3/N for each agent that it touches, and its distance to the nearest
        food. Only the time limit ends an episode.
        """
        self.move(actions)
        distances = self.food_distances()
        covered, touching = distances.min(axis=0) < self.cover_distance, self.contacts().sum(axis=1)
        bonus = covered.all(axis=0) * (10 - 2 * np.minimum(self.clock / STEPS, 1))
        rewards = (6 * covered.sum(axis=0) - 3 * touching) / len(self.food) + bonus
        return Outcome(rewards - distances.min(axis=1), np.zeros(actions.shape[:2], bool))

    def view(self, with_state: bool = False) -> View:
        """Return the agents' observations, and with `with_state` the critics' inputs too.

        An agent observes its offset to each food, the offset and velocity of each other agent, and
        its own position and velocity. A critic gets that agent's network inputs, the share of foods
        that are covered, and whether all are.
        """
        others = np.stack([self.offsets(), self.velocities[self.others]], axis=2)
        points = [
            self.food - self.positions[:, None],
            others.reshape(len(self.food), -1, self.num_envs),
            np.stack([self.positions, self.velocities], axis=1),
        ]
        observations = to_real(np.concatenate(points, axis=1).swapaxes(1, 2))
        if not with_state:
            return View(observations)
        covered = self.covered()
        shared = np.stack([covered.mean(axis=0), covered.all(axis=0)], axis=-1)
        parts = [self.spec.team_inputs(observations), np.tile(shared, (len(self.food), 1, 1))]
        return View(observations, state=np.concatenate(parts, axis=-1, dtype=np.float32))

"""Wheeled robots cross an arena, each to its own goal, and should not touch.

It stands for a user's own task in `benchmarks.defaults`, so it has no defaults of its own.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

import marl_epc

TICK, TOUCH, ARRIVAL = 0.1, 0.2, 0.15
"""Seconds a step; and metres between two robots that touch, and from a goal that is reached."""


class Robots(marl_epc.VectorEnv):
    """An action is a speed and a rate of turn. A robot earns the distance that it gains on its
    goal, 0.05 while it is there, and -0.5 while it touches another. With `shared`, each is paid
    the team's mean. Points are complex numbers, in arrays of (robots, copies)."""

    max_steps = 60

    def __init__(self, num_envs: int, robots: int = 2, shared: bool = False):
        self.possible_agents, self.shared = [f"robot_{seat}" for seat in range(robots)], shared
        self.others = np.array([[j for j in range(robots) if j != i] for i in range(robots)])
        self.places, self.goals, self.velocities = np.zeros((3, robots, num_envs), np.complex64)
        self.headings = np.zeros((robots, num_envs), np.float32)
        self.has_touched = np.zeros((robots, num_envs), bool)

    def observation_space(self, agent: str) -> spaces.Space:
        others = spaces.Box(-5, 5, (len(self.possible_agents) - 1, 5))
        return spaces.Dict(goal=spaces.Box(-5, 5, (3,)), others=others)

    def action_space(self, agent: str) -> spaces.Space:
        return spaces.Box(np.array([0, -3], np.float32), np.array([1, 3], np.float32))

    def reset(self, copies: np.ndarray, seed: int) -> None:
        """Starts, and goals, lie near the middles of different cells in a grid of 6 x 6."""
        rng, shape = np.random.default_rng(seed), (len(self.places), len(copies))
        for points in (self.places, self.goals):
            cells = rng.random((36, len(copies))).argsort(axis=0)[: len(points)]
            x, y = (np.array(np.divmod(cells, 6)) - 2.5) / 2 + rng.uniform(-0.1, 0.1, (2, *shape))
            points[:, copies] = x + 1j * y
        self.headings[:, copies] = rng.uniform(-np.pi, np.pi, shape)
        self.velocities[:, copies], self.has_touched[:, copies] = 0, False

    def observe(self) -> dict[str, np.ndarray]:
        """In each robot's own frame."""
        turn = np.exp(-1j * self.headings)
        goal = (self.goals - self.places) * turn
        gaps = (self.places[self.others] - self.places[:, None]) * turn[:, None]
        speeds = self.velocities[self.others] * turn[:, None]
        others = np.stack([gaps.real, gaps.imag, abs(gaps), speeds.real, speeds.imag], axis=-1)
        return {
            "goal": np.stack([goal.real, goal.imag, abs(goal)], axis=-1),
            "others": others.swapaxes(1, 2),
        }

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any, dict[str, np.ndarray]]:
        before = abs(self.goals - self.places)
        self.headings += TICK * actions[..., 1]
        self.velocities[:] = actions[..., 0] * np.exp(1j * self.headings)
        self.places += TICK * self.velocities
        left = abs(self.goals - self.places)
        touches = (abs(self.places[self.others] - self.places[:, None]) < TOUCH).any(axis=1)
        rewards = before - left + 0.05 * (left < ARRIVAL) - 0.5 * touches
        if self.shared:
            rewards[:] = rewards.mean(axis=0)
        never = np.zeros(rewards.shape[1], bool)
        self.has_touched |= touches
        measures = {"arrived": left < ARRIVAL, "untouched": (left < ARRIVAL) & ~self.has_touched}
        return rewards, never, never, measures

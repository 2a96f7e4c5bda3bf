"""Flying robots cross a room in three dimensions, each to its own goal, and should not touch.

It stands for a user's own task in `benchmarks.defaults`. Its lengths are in centimetres, and its
offsets come last in their rows, so that no default can rely on the units or the order of values.
"""

import numpy as np
from gymnasium import spaces

import marl_epc

ROOM, STRIDE, TOUCH, ARRIVAL = 200, 10, 30, 20
"""In centimetres: the room's side, the longest move along an axis in one step, the distance at
which two robots touch, and that at which a goal is reached."""


class Flyers(marl_epc.VectorEnv):
    """An action is a velocity. A robot earns the metres that it gains on its goal, 0.05 while it is
    there, and -0.5 while it touches another. Arrays are (robots, copies, 3)."""

    max_steps = 40

    def __init__(self, num_envs: int, robots: int = 2):
        self.possible_agents = [f"robot_{seat}" for seat in range(robots)]
        self.others = np.array([[j for j in range(robots) if j != i] for i in range(robots)])
        self.places, self.goals, self.moves = np.zeros((3, robots, num_envs, 3), np.float32)

    def observation_space(self, agent: str) -> spaces.Space:
        others = spaces.Box(-np.inf, np.inf, (len(self.possible_agents) - 1, 4))
        return spaces.Dict(own=spaces.Box(-np.inf, np.inf, (6,)), others=others)

    def action_space(self, agent: str) -> spaces.Space:
        return spaces.Box(-STRIDE, STRIDE, (3,))

    def reset(self, copies: np.ndarray, seed: int) -> None:
        """Starts, and goals, lie near the middles of different cells in a grid of 4 x 4 x 4."""
        rng = np.random.default_rng(seed)
        for points in (self.places, self.goals):
            cells = rng.random((64, len(copies))).argsort(axis=0)[: len(points)]
            corners = np.stack(np.unravel_index(cells, (4, 4, 4)), axis=-1)
            points[:, copies] = (corners + rng.uniform(0.35, 0.65, corners.shape)) * ROOM / 4
        self.moves[:, copies] = 0

    def _gaps(self) -> np.ndarray:
        return self.places[self.others] - self.places[:, None]

    def observe(self) -> dict[str, np.ndarray]:
        """A robot sees its last move and its goal, and each other robot's speed and offset."""
        speeds = np.linalg.norm(self.moves, axis=-1, keepdims=True)[self.others]
        return {
            "own": np.concatenate([self.moves, self.goals - self.places], axis=-1),
            "others": np.concatenate([speeds, self._gaps()], axis=-1).swapaxes(1, 2),
        }

    def step(self, actions: np.ndarray) -> tuple:
        before = np.linalg.norm(self.goals - self.places, axis=-1)
        self.moves[:] = actions
        self.places += self.moves
        left = np.linalg.norm(self.goals - self.places, axis=-1)
        touches = (np.square(self._gaps()).sum(axis=-1) < TOUCH**2).any(axis=1)
        rewards = (before - left) / 100 + 0.05 * (left < ARRIVAL) - 0.5 * touches
        never = np.zeros(rewards.shape[1], bool)
        return rewards, never, never, {"arrived": left < ARRIVAL}

"""Robots push boxes together: a PettingZoo environment with a flat observation and one team reward.

A box moves only while two robots are at it, and is delivered after eight pushes. The episode is a
success if every box is delivered in time. There is a box for every two robots, and the floor grows
with the team. docs/tutorial.md trains it.
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

MOVES = 0.15 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]], np.float32)
REACH, PUSHES, PUSH_LENGTH = 0.25, 8, 0.03


class Boxes(ParallelEnv):
    """A robot sees 3 values of its own (its position and the time), then 3 for each box (its offset
    and the work that is left), and then 2 for each other robot (its offset)."""

    metadata = {"name": "boxes"}  # noqa: RUF012

    def __init__(self, n_agents: int = 4, max_cycles: int = 40):
        self.possible_agents = [f"robot_{index}" for index in range(n_agents)]
        self.num_boxes, self.side, self.max_cycles = n_agents // 2, 0.6 * n_agents**0.5, max_cycles
        self.is_other = ~np.eye(n_agents, dtype=bool)
        self.rng = np.random.default_rng()
        self.seen = spaces.Box(-np.inf, np.inf, (3 + 3 * self.num_boxes + 2 * (n_agents - 1),))
        self.moves = spaces.Discrete(len(MOVES))

    def observation_space(self, agent: str) -> spaces.Space:
        return self.seen

    def action_space(self, agent: str) -> spaces.Space:
        return self.moves

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.clock = list(self.possible_agents), 0
        self.robots = self.rng.uniform(0, self.side, (len(self.agents), 2))
        self.boxes = self.rng.uniform(0, self.side, (self.num_boxes, 2))
        self.pushes_left = np.full(self.num_boxes, PUSHES)
        return self._observe(), {agent: {} for agent in self.agents}

    def _observe(self) -> dict[str, np.ndarray]:
        count, here = len(self.robots), self.robots[:, None]
        boxes = np.empty((count, self.num_boxes, 3))
        boxes[..., :2], boxes[..., 2] = self.boxes - here, self.pushes_left / PUSHES
        time = np.full(count, self.clock / self.max_cycles)
        others = (self.robots - here)[self.is_other]
        parts = self.robots / self.side, time, boxes, others
        rows = np.hstack([part.reshape(count, -1) for part in parts], dtype=np.float32)
        return dict(zip(self.possible_agents, rows, strict=True))

    def step(self, actions: dict[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        agents, self.clock = self.agents, self.clock + 1
        self.robots = (self.robots + MOVES[[actions[a] for a in agents]]).clip(0, self.side)
        distances = np.linalg.norm(self.boxes[:, None] - self.robots, axis=-1)
        nearest_two = np.sort(distances, axis=1)[:, :2]
        is_pushed = (nearest_two[:, 1] < REACH) & (self.pushes_left > 0)
        self.pushes_left -= is_pushed
        self.boxes[:, 0] = np.maximum(self.boxes[:, 0] - PUSH_LENGTH * is_pushed, 0)

        # The team gains for each push, and loses for the distance to boxes that are still waiting.
        waits = self.pushes_left > 0
        reward = float(np.mean(is_pushed - 0.1 * waits * nearest_two.mean(axis=1)))
        is_done = not waits.any()
        is_late = self.clock >= self.max_cycles and not is_done
        self.agents = [] if is_done or is_late else agents
        info = {"delivered": float(1 - waits.mean()), "is_success": is_done}
        shared = [dict.fromkeys(agents, each) for each in (reward, is_done, is_late, info)]
        return self._observe(), shared[0], shared[1], shared[2], shared[3]


parallel_env = Boxes

"""An environment of one's own: each agent must walk along its corridor to its exit.

    python -m mappo_epc --env pettingzoo:examples.corridor --team_size_arg walkers \
        --total_steps 8000 --num_envs 16
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

LENGTH, TIME_LIMIT = 5, 8


class Corridor(ParallelEnv):
    """Action 0 steps left and 1 steps right. An agent leaves the game at its exit."""

    metadata = {"name": "corridor"}  # noqa: RUF012

    def __init__(self, walkers: int = 2):
        self.possible_agents = [f"walker_{index}" for index in range(walkers)]
        self.rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space:
        cell = spaces.Discrete(LENGTH)
        return spaces.Dict(place=cell, exit=cell, action_mask=spaces.MultiBinary(2))

    def action_space(self, agent: str) -> spaces.Space:
        return spaces.Discrete(2)

    def _observe(self, agent: str) -> dict[str, Any]:
        place = self.places[agent]
        mask = np.array([place > 0, place < LENGTH - 1], dtype=np.int8)
        return {"place": place, "exit": self.exits[agent], "action_mask": mask}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.clock = list(self.possible_agents), 0
        self.places: dict[str, int] = {}
        self.exits: dict[str, int] = {}
        for agent in self.agents:
            self.places[agent], self.exits[agent] = self.rng.permutation(LENGTH)[:2].tolist()
        return {a: self._observe(a) for a in self.agents}, {a: {} for a in self.agents}

    def step(self, actions: dict[str, int]) -> tuple[Any, Any, Any, Any, Any]:
        acting = self.agents
        self.clock += 1
        for agent in acting:
            if not self._observe(agent)["action_mask"][actions[agent]]:
                raise ValueError(f"{agent} walked into the wall")
            self.places[agent] += 1 if actions[agent] else -1
        out = {a: self.places[a] == self.exits[a] for a in acting}
        late = {a: self.clock >= TIME_LIMIT and not out[a] for a in acting}
        self.agents = [a for a in acting if not (out[a] or late[a])]
        infos = {a: {"success": out[a]} for a in acting}
        return {a: self._observe(a) for a in acting}, dict.fromkeys(acting, -1.0), out, late, infos


parallel_env = Corridor

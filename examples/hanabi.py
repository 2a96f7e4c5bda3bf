"""OpenSpiel's Hanabi as a turn-based PettingZoo environment. It needs `pip install open_spiel`.

    python -m mappo_epc --config examples/tasks/hanabi.toml

By default this is the very small game: two players, one colour, and at most 5 points.
"""

from typing import Any

import numpy as np
import pyspiel
from gymnasium import spaces
from pettingzoo import AECEnv

VERY_SMALL = {
    "players": 2,
    "colors": 1,
    "ranks": 5,
    "hand_size": 2,
    "max_information_tokens": 3,
    "max_life_tokens": 1,
}


class Hanabi(AECEnv):
    """The players share the points equally, so a team's return is its score."""

    metadata = {"name": "hanabi"}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **rules: int):
        self.game = pyspiel.load_game("hanabi", VERY_SMALL | rules)
        self.possible_agents = [f"player_{seat}" for seat in range(self.game.num_players())]
        self.rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space:
        return spaces.Dict(
            observation=spaces.Box(0, 1, (self.game.observation_tensor_size(),)),
            action_mask=spaces.MultiBinary(self.game.num_distinct_actions()),
        )

    def action_space(self, agent: str) -> spaces.Space:
        return spaces.Discrete(self.game.num_distinct_actions())

    def observe(self, agent: str) -> dict[str, Any]:
        seat = self.possible_agents.index(agent)
        mask = np.zeros(self.game.num_distinct_actions(), np.int8)
        mask[self.table.legal_actions(seat)] = 1
        seen = np.array(self.table.observation_tensor(seat), np.float32)
        return {"observation": seen, "action_mask": mask}

    def _deal(self) -> None:
        while self.table.is_chance_node():
            cards, chances = zip(*self.table.chance_outcomes(), strict=True)
            drawn = np.searchsorted(np.cumsum(chances[:-1]), self.rng.random())
            self.table.apply_action(cards[drawn])
        if not self.table.is_terminal():
            self.agent_selection = self.possible_agents[self.table.current_player()]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.table = list(self.possible_agents), self.game.new_initial_state()
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.infos = {agent: {} for agent in self.agents}
        self._deal()

    def step(self, action: int | None) -> None:
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[self.agent_selection] = 0
        before = self.table.returns()[0]
        self.table.apply_action(action)
        self._deal()
        share = (self.table.returns()[0] - before) / len(self.agents)
        self.rewards = dict.fromkeys(self.agents, share)
        self.terminations = dict.fromkeys(self.agents, self.table.is_terminal())
        self._accumulate_rewards()


env = Hanabi

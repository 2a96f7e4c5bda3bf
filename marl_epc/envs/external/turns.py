"""A turn-based (AEC) PettingZoo environment, as steps in which one agent has a choice."""

from typing import Any

import numpy as np

from marl_epc.envs.external.codec import Codec, Frame
from marl_epc.envs.external.randomness import seed_globals
from marl_epc.envs.external.results import Record, Result, number, own_limit


class TurnAdapter:
    """An `Adapter`. An agent that waits for its turn is alive, and all its actions are masked."""

    def __init__(self, env: Any, images: bool = False):
        self.env, names = env, env.possible_agents
        rounds = own_limit(env)
        self.limit = rounds and rounds * len(names)
        observed, actions = [*map(env.observation_space, names)], [*map(env.action_space, names)]
        self.codec = Codec(names, observed, actions, images)

    def _frame(self, present: list[Any]) -> Frame:
        env, names = self.env, self.codec.names
        seen = [env.observe(name) if name in present else None for name in names]
        frame = self.codec.encode(seen, self.codec.by_seat(env.infos))
        frame.masks[[name != env.agent_selection for name in names]] = False
        return frame

    def reset(self, seed: int) -> Frame:
        self.seed, self.clock, self.record = seed, 0, Record()
        seed_globals(seed, 0)
        self.env.reset(seed=seed)
        return self._frame(self.env.agents)

    def step(self, actions: np.ndarray) -> Result:
        env, names = self.env, self.codec.names
        self.clock += 1
        seed_globals(self.seed, self.clock)
        env.step(self.codec.decode(actions)[names.index(env.agent_selection)])
        rewards = np.array([number(env.rewards.get(name, 0)) for name in names])
        success = self.record.take(env.infos)
        left = [name for name in env.agents if not env.terminations[name]]
        going_on = [name for name in left if not env.truncations[name]]
        if not going_on:
            return Result(self._frame(left), rewards, bool(left), success)
        while env.agent_selection not in going_on:  # those who are out take an empty turn to leave
            env.step(None)
        return Result(self._frame(going_on), rewards, False, success)

"""A PettingZoo environment with one state and reward 1, and faults that can be switched on."""

import os
import random
import sys
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Toy(ParallelEnv):
    def __init__(
        self,
        size=2,
        ending="truncate",
        length=4,
        fault=None,
        trigger=None,
        after=200,
        pay=1.0,
        quirk=None,
        bad_seeds=(),
    ):
        self.pay, self.quirk, self.bad_seeds = pay, quirk, bad_seeds
        self.possible_agents = [f"agent_{seat}" for seat in range(size)]
        self.ending, self.length = ending, length
        self.fault, self.trigger, self.after, self.steps = fault, trigger, after, 0

    def observation_space(self, agent):
        return spaces.Box(0, 1, (2, 2))

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def _all(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def reset(self, seed=None, options=None):
        self.agents, self.clock = list(self.possible_agents), 0
        self.is_bad, self.is_on_trial = seed in self.bad_seeds, seed < 20
        if self.quirk == "global":
            np.random.seed(seed)  # noqa: NPY002
        return self._all(np.ones((2, 2))), self._all({"action_mask": np.array([1, 0, 1])})

    def step(self, actions):
        assert set(actions.values()) <= {1, 3}, "a masked action was taken"
        self.clock, self.steps, reward = self.clock + 1, self.steps + 1, self.pay
        if self.quirk == "global":
            reward = np.random.rand() + random.random()  # noqa: NPY002
        if self.quirk == "prints":
            os.write(1, b"from compiled code\n")
        if self.is_bad and self.quirk == "raises":
            raise KeyError("a bad episode")
        if self.is_bad:
            reward = np.nan
        is_due = self.fault and self.steps > self.after and not self.is_on_trial
        if is_due and Path(self.trigger).exists():
            if self.fault == "raise":
                raise KeyError("the simulator broke")
            if self.fault == "two_lines":
                raise ValueError("the simulator broke\nsee its log")
            if self.fault == "sys_exit":
                sys.exit(0)
            if self.fault == "hang":
                Path(self.trigger).unlink()
                time.sleep(60)
            if self.fault != "always_nan":
                Path(self.trigger).unlink()
            if self.fault == "exit":
                os._exit(1)
            reward = np.nan
        over = self.clock == self.length
        self.agents = [] if over else self.agents
        return (
            self._all(np.ones((2, 2))),
            self._all(reward),
            self._all(over and self.ending == "terminate"),
            self._all(over and self.ending == "truncate"),
            self._all({"action_mask": np.array([1, 0, 1])}),
        )


parallel_env = Toy

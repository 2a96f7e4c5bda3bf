"""Five steps of two agents, as PettingZoo or Gymnasium, with one `habit` of real environments."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

SEEN, ACTIONS, MASK = spaces.Box(0, 10, (2,)), spaces.Discrete(3), [1, 1, 0]


class Odd(ParallelEnv):
    def __init__(self, habit=None, max_cycles=5, log=None, render_mode=None):
        self.possible_agents, self.habit, self.max_cycles, self.log = (
            ["a_0", "a_1"],
            habit,
            max_cycles,
            log,
        )
        self._note("open")

    def _note(self, word):
        if self.log:
            with open(self.log, "a") as file:
                print(word, file=file)

    def close(self):
        self._note("close")

    def render(self):
        return np.full((4, 4, 1), 200)

    def observation_space(self, agent):
        return SEEN

    def action_space(self, agent):
        return ACTIONS

    def _look(self, agents):
        seen = np.zeros(2, np.float32)
        wrapped = {"observation": seen, "action_mask": MASK}
        return dict.fromkeys(agents, wrapped if self.habit == "mask_outside" else seen)

    def reset(self, seed=None, options=None):
        self.agents, self.clock = list(self.possible_agents), 0
        return self._look(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert self.habit != "mask_outside" or 2 not in actions.values()
        agents, self.clock = self.agents, self.clock + 1
        cut = dict.fromkeys(agents, self.clock == self.max_cycles)
        ended = cut if self.habit == "both_flags" else dict.fromkeys(agents, False)
        infos = {agent: {"clock": self.clock, "name": agent} for agent in agents}
        if self.habit == "early_failure":
            ended = {agent: self.clock == {"a_0": 2, "a_1": 4}[agent] for agent in agents}
            infos = {a: infos[a] | {"success": ended[a] and a == "a_1"} for a in agents}
        self.agents = [agent for agent in agents if not (ended[agent] or cut[agent])]
        rewards = dict.fromkeys(agents, np.ones(1) if self.habit == "array_rewards" else 1.0)
        return self._look(agents), rewards, ended, cut, infos


class PerAgent(list):
    pass


class OddTuples(gymnasium.Env):
    max_steps = 5

    def __init__(self, habit):
        self.habit, self.container = habit, list if habit == "list_spaces" else tuple
        space = PerAgent if habit == "list_spaces" else spaces.Tuple
        self.observation_space, self.action_space = space([SEEN] * 2), space([ACTIONS] * 2)
        if habit == "avail_actions":
            self.get_avail_actions = lambda: [MASK] * 2
        self.info = [{"action_mask": MASK}] * 2 if habit == "info_list" else {}

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return tuple(np.zeros((2, 2), np.float32)), self.info

    def step(self, actions):
        assert type(actions) is self.container
        assert self.habit not in ("avail_actions", "info_list") or 2 not in actions
        self.clock += 1
        over = self.clock == self.max_steps + (self.habit == "late_end")
        rewards = 1.0 if self.habit == "team_reward" else [1.0, 1.0]
        return tuple(np.zeros((2, 2), np.float32)), rewards, over, False, self.info


parallel_env = Odd
gymnasium.register("Odd-v0", OddTuples)

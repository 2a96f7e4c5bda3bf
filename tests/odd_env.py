"""A few steps of two agents, as PettingZoo or Gymnasium, with one `habit` of real environments."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

SEEN, ACTIONS, MASK = spaces.Box(0, 10, (2,)), spaces.Discrete(3), [1, 1, 0]
OPEN = []


class Odd(ParallelEnv):
    """Each step pays 1. With the habits that have a `cue`, it pays for naming that."""

    def __init__(self, habit=None, max_cycles=5, log=None, render_mode=None, hunters=0):
        if habit == "one_simulator" and OPEN:
            raise RuntimeError("one per process")
        OPEN.extend([self] * (habit == "one_simulator"))
        self.possible_agents = ["a_0", "a_1"]
        if hunters:
            self.possible_agents = [*(f"Hunter_{i}" for i in range(hunters)), "prey_0"]
        self.habit, self.max_cycles, self.log = habit, max_cycles, log
        self.has_cue = habit in ("far_values", "cue_once", "picture", "no_seed")
        self._note("open")

    def _note(self, word):
        if self.log:
            with open(self.log, "a") as file:
                print(word, file=file)

    def close(self):
        OPEN.clear()
        self._note("close")

    def render(self):
        return np.full((4, 4, 1), 200)

    def observation_space(self, agent):
        if self.habit == "picture":
            return spaces.Box(0, 255, (200, 12, 3), np.uint8)
        return spaces.Box(-1e30, 1e30, (2,)) if self.has_cue else SEEN

    def action_space(self, agent):
        return ACTIONS

    def state(self):
        self._note("state")
        match self.habit:
            case "dict_state":
                return {"clock": self.clock, "map": np.ones((2, 3))}
            case "tuple_state":
                return np.array([self.clock]), np.ones(6)
            case "state_of_the_living" | "early_failure":
                return np.concatenate([[self.clock] for _ in self.agents])
            case "far_values":
                return 5000 * self.rng.random(3)
        raise NotImplementedError

    def _look(self, agents):
        if self.habit != "cue_once" or not self.clock:
            self.cue = int(self.rng.integers(2))
        seen = np.zeros(2, np.float32)
        if self.habit == "picture":
            seen = np.zeros((200, 12, 3), np.uint8)
            seen[100 * self.cue :][:100] = 255
        elif self.has_cue and (self.habit != "cue_once" or not self.clock):
            seen[self.cue] = 1
            seen = 5000 + 20 * seen if self.habit == "far_values" else seen
        wrapped = {"observation": seen, "action_mask": MASK}
        if self.habit == "no_seed":
            wrapped["action_mask"] = np.arange(3) != self.cue
        return dict.fromkeys(agents, wrapped if self.habit in ("mask_outside", "no_seed") else seen)

    def reset(self, seed=None, options=None):
        self.agents, self.clock = list(self.possible_agents), 0
        self.rng = np.random.default_rng(None if self.habit == "no_seed" else seed)
        return self._look(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert self.habit != "mask_outside" or 2 not in actions.values()
        assert self.habit != "no_seed" or self.cue not in actions.values()
        if self.habit == "killed" and (trigger := Path(f"{self.log}.kill")).exists():
            trigger.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        agents, self.clock = self.agents, self.clock + 1
        cut = dict.fromkeys(agents, self.clock == self.max_cycles)
        if self.habit == "early_cut":
            cut = {agent: self.clock == {"a_0": 1, "a_1": 2}[agent] for agent in agents}
        ended = cut if self.habit == "both_flags" else dict.fromkeys(agents, False)
        infos = {agent: {"clock": self.clock, "name": agent} for agent in agents}
        if self.habit == "early_failure":
            ended = {agent: self.clock == {"a_0": 2, "a_1": 4}[agent] for agent in agents}
            infos = {a: infos[a] | {"success": ended[a] and a == "a_1"} for a in agents}
        self.agents = [agent for agent in agents if not (ended[agent] or cut[agent])]
        pay = {"array_rewards": np.ones(1), "nan": np.nan}.get(self.habit, 1.0)
        rewards = {a: -1.0 if a == "prey_0" else pay for a in agents}
        if self.has_cue:
            rewards = {agent: float(actions[agent] == self.cue) for agent in agents}
        return self._look(agents), rewards, ended, cut, infos


class Turns(AECEnv):
    """a, b, a, b. Move t pays a 1 x 10^t and b 2 x 10^t. Each sees the number of the move."""

    def __init__(self):
        self.possible_agents = ["a", "b"]

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return ACTIONS

    def observe(self, agent):
        return np.array([self.clock / 4])

    def reset(self, seed=None, options=None):
        self.agents, self.clock, self.agent_selection = ["a", "b"], 0, "a"
        self.terminations = self.truncations = {"a": False, "b": False}
        self.infos = {agent: {"action_mask": MASK} for agent in "ab"}

    def step(self, action):
        assert action in (0, 1)
        self.rewards = {"a": 10.0**self.clock, "b": 2 * 10.0**self.clock}
        self.clock += 1
        self.agent_selection = "ab"[self.clock % 2]
        self.terminations = dict.fromkeys("ab", self.clock == 4)


class PerAgent(list):
    pass


class OddTuples(gymnasium.Env):
    max_steps = 5

    def __init__(self, habit):
        self.habit, self.container = habit, list if habit == "list_spaces" else tuple
        space = PerAgent if habit == "list_spaces" else spaces.Tuple
        self.observation_space, self.action_space = space([SEEN] * 2), space([ACTIONS] * 2)
        if habit == "avail_actions":
            self.get_avail_actions, self.get_state = lambda: [MASK] * 2, lambda: np.ones(7)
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

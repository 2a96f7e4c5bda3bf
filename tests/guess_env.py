"""A batched task that is learned in seconds: each player is paid for naming the number it sees."""

import numpy as np
from gymnasium import spaces

import marl_epc


class Guess(marl_epc.VectorEnv):
    max_steps = 4

    def __init__(self, num_envs, players=2, blind=False):
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self.numbers, self.blind = np.zeros((players, num_envs), int), blind

    def observation_space(self, agent):
        return spaces.Box(0, 1, (3,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, copies, seed):
        shape = len(self.numbers), len(copies)
        self.numbers[:, copies] = np.random.default_rng(seed).integers(3, size=shape)

    def observe(self):
        return np.eye(3, dtype=np.float32)[self.numbers * (not self.blind)]

    def step(self, actions):
        right, never = actions == self.numbers, np.zeros(self.numbers.shape[1], bool)
        return right.astype(float), never, never, {"right": right}

    def state_dict(self):
        return {"numbers": self.numbers.copy()}

    def load_state_dict(self, state):
        self.numbers[:] = state["numbers"]

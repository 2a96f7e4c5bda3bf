"""Small environments with known answers: each kind of action, targets, and the two-step game."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import marl_epc

BOXES = [
    spaces.Box(np.array([2, -0.1], "f"), np.array([5, 0.3], "f")),
    spaces.Box(np.array([-np.inf, 1, -np.inf], "f"), np.array([np.inf, np.inf, -2], "f")),
]
CENTRES = [np.array([3.5, 0.1]), np.array([0, 2, -3])]
SWINGS = [np.array([1, 0.15]), np.array([0.7, 0.5, 0.5])]
PARTS = [spaces.MultiDiscrete([3, 2], start=[-1, 5]), spaces.MultiDiscrete([2, 4, 2])]


def best(kind, seat, cue):
    if kind == "box":
        return CENTRES[seat] + SWINGS[seat] * (2 * cue - 1)
    return PARTS[seat].start + cue


class Aim(ParallelEnv):
    """Each agent sees a cue of 0 or 1, and pays for its distance from that cue's action."""

    metadata, max_cycles = {"name": "aim"}, 4

    def __init__(self, kind="box"):
        self.kind, self.possible_agents = kind, ["near", "far"]
        self.spaces = {"box": BOXES, "parts": PARTS, "mixed": [BOXES[0], PARTS[0]]}[kind]

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return self.spaces[self.possible_agents.index(agent)]

    def look(self):
        self.cues = self.rng.integers(2, size=2)
        mask = (np.ones(2), np.array([1, 1, 0, 1]), np.ones(2))
        infos = {"near": {}, "far": {"action_mask": mask} if self.kind == "parts" else {}}
        return dict(zip(self.possible_agents, self.cues, strict=True)), infos

    def reset(self, seed=None, options=None):
        self.rng, self.clock = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        return self.look()

    def step(self, actions):
        rewards = {}
        for seat, name in enumerate(self.possible_agents):
            assert self.spaces[seat].contains(actions[name]), actions
            gaps = actions[name] - best(self.kind, seat, self.cues[seat])
            rewards[name] = -np.abs(gaps / (SWINGS[seat] if self.kind == "box" else 1)).mean()
        assert self.kind == "box" or actions["far"][1] != 2
        self.clock += 1
        cut = dict.fromkeys(self.agents, self.clock == self.max_cycles)
        self.agents = [name for name in self.agents if not cut[name]]
        observations, infos = self.look()
        return observations, rewards, dict.fromkeys(cut, False), cut, infos


parallel_env = Aim


class Hunt(marl_epc.VectorEnv):
    """N hunters each see N + 1 prey, and earn the worth of the one that they pick."""

    action_targets = "prey"

    def __init__(self, num_envs, hunters=2, fault=None, values=1):
        self.values = values
        self.possible_agents, self.fault = [f"hunter_{i}" for i in range(hunters)], fault
        self.worth = np.zeros((hunters, num_envs, hunters + 1))
        self.action_targets = "wind" if fault == "targets" else "prey"

    def observation_space(self, agent):
        prey = spaces.Box(0, 1, (self.worth.shape[-1], self.values))
        return spaces.Dict({"prey": prey, "wind": spaces.Discrete(2, start=1)})

    def action_space(self, agent):
        return spaces.Discrete(1 + self.worth.shape[-1])

    def reset(self, copies, seed):
        self.worth[:, copies] = np.random.default_rng(seed).random(self.worth[:, copies].shape)

    def observe(self):
        prey = self.worth.swapaxes(0, 1) if self.fault == "axes" else self.worth
        mask = np.insert(self.worth > 0.1, 0, True, axis=-1)
        rows = prey[..., None].repeat(self.values, axis=-1)
        return {"prey": rows, "wind": np.full(mask.shape[:2], 2), "action_mask": mask}

    def step(self, actions):
        worth = np.insert(self.worth, 0, 0, axis=-1)
        rewards = np.take_along_axis(worth, actions[..., None], axis=-1)[..., 0]
        assert np.all((rewards > 0.1) | (actions == 0))
        ended, measures = np.ones(actions.shape[1], bool), {"regret": worth.max(axis=-1) - rewards}
        return rewards.T if self.fault == "rewards" else rewards, ended, ~ended, measures

    def state_dict(self):
        return {"worth": self.worth.copy()}

    def load_state_dict(self, state):
        self.worth = np.array(state["worth"])


class Relay(marl_epc.VectorEnv):
    """Agents see the step's number. The first dies at step 1, and the team earns 1 a step."""

    max_steps, possible_agents = 3, ("first", "second")

    def __init__(self, num_envs, sight=1):
        self.clock, self.sight = np.zeros(num_envs), sight

    def observation_space(self, agent):
        return spaces.Box(0, 3, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, copies, seed):
        self.clock[copies] = 0

    def observe(self):
        return np.tile(self.clock[:, None] ** self.sight, (2, 1, 1))

    def state(self):
        return 10 * self.clock[:, None]

    def render(self):
        return np.full((8, 8, 3), 80 * self.clock[0])

    def step(self, actions):
        self.clock += 1
        dead = np.stack([self.clock >= 1, self.clock < 0])
        return np.ones(len(self.clock)), dead, self.clock == 3, {"success": actions[1] == 1}


class TwoStep(marl_epc.VectorEnv):
    """The two-step game of the QMIX paper. The first agent's first action picks the table."""

    possible_agents = ("a", "b")
    PAYOFFS = np.array([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def __init__(self, num_envs):
        self.table = np.zeros(num_envs, int)

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, copies, seed):
        self.table[copies] = 0

    def observe(self):
        return np.stack([self.table] * 2)

    def step(self, actions):
        rewards, ended = self.PAYOFFS[self.table, *actions], self.table > 0
        self.table = np.where(ended, self.table, 1 + actions[0])
        return rewards, ended, np.zeros_like(ended), {}

"""One scripted game in every way of writing it, and batched games with one habit each."""

import random

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

import marl_epc

ENDINGS = ("terminated", "truncated", "limit as termination", "limit not applied")
_OBSERVED = (
    lambda: spaces.Box(-2, 2, (3,)),
    lambda: spaces.Box(0, 9, (2, 2), np.int64),
    lambda: spaces.Discrete(4, start=-1),
    lambda: spaces.MultiDiscrete([2, 3]),
    lambda: spaces.Dict([("z", spaces.MultiBinary(2)), ("a", spaces.Box(0, 1, (1,)))]),
    lambda: spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
)
_ACTED = (
    lambda size: spaces.Discrete(size + 1, start=size - 2),
    lambda size: spaces.MultiDiscrete([2, size + 1], start=[5, -1]),
    lambda size: spaces.Box(-size, 3, (size,)),
)


class Script:
    """Its seed fixes the spaces, all that is seen, and when and how each agent's episode ends."""

    def __init__(self, script, ending=None, deaths=True):
        rng = np.random.default_rng(script)
        size, self.length = rng.integers(1, 4), int(rng.integers(3, 6))
        self.ending = ending or ENDINGS[rng.integers(4)]
        self.max_steps = None if self.ending == "terminated" else self.length
        self.possible_agents = [f"agent_{seat}" for seat in range(size)]
        self.observed = [_OBSERVED[each]() for each in rng.integers(6, size=size)]
        self.acted = [*map(_ACTED[rng.integers(3)], rng.integers(1, 4, size).tolist())]
        for space in self.observed:
            space.seed(int(rng.integers(99)))
        self.seen = [[space.sample() for space in self.observed] for _ in range(self.length + 2)]
        self.leaves = np.where(deaths & (rng.random(size) < 0.5), rng.integers(1, 3, size), 99)
        self.leaves[-1], self.is_cut = 99, rng.random(size) < 0.4
        self.wins, self.masks = rng.random(size) < 0.8, rng.random((self.length + 2, size, 4)) < 0.6
        self.masks[..., 0] = True

    def observation_space(self, agent):
        return self.observed[self.possible_agents.index(agent)]

    def action_space(self, agent):
        return self.acted[self.possible_agents.index(agent)]

    def mask(self, time, seat):
        space = self.acted[seat]
        is_choice = isinstance(space, spaces.Discrete)
        return {"action_mask": self.masks[time, seat, : space.n]} if is_choice else {}

    def told(self, time, seat, action):
        """The reward, terminated, truncated and info. A success is said only on the last step."""
        if time > self.leaves[seat]:
            return 0.0, False, False, {"success": False, "clock": 0}
        assert self.acted[seat].contains(action)
        leaves, is_last = time == self.leaves[seat], time == self.length
        ends = leaves & ~self.is_cut[seat] or (is_last and self.ending in ENDINGS[::2])
        is_cut = leaves & self.is_cut[seat] or (is_last and self.ending == "truncated")
        info = {"success": self.wins[seat] and (leaves or time >= self.length), "clock": time}
        return time + float(np.sum(action)), bool(ends), bool(is_cut), info


class Zoo(Script, ParallelEnv):
    metadata, render_mode = {"name": "script"}, None

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, list(self.possible_agents)
        masks = {name: self.mask(0, seat) for seat, name in enumerate(self.agents)}
        return dict(zip(self.agents, self.seen[0], strict=True)), masks

    def step(self, actions):
        self.time += 1
        rows = {}
        for name in self.agents:
            seat = self.possible_agents.index(name)
            *told, info = self.told(self.time, seat, actions[name])
            rows[name] = self.seen[self.time][seat], *told, info | self.mask(self.time, seat)
        self.agents = [name for name, row in rows.items() if not (row[2] or row[3])]
        return tuple({name: row[part] for name, row in rows.items()} for part in range(5))


def in_turns(**arguments):
    return parallel_to_aec(Zoo(**arguments))


class Gym(gymnasium.Env):
    def __init__(self, **arguments):
        self.script = script = Script(**arguments)
        self.observation_space = spaces.Tuple(script.observed)
        self.action_space, self.max_steps = spaces.Tuple(script.acted), script.max_steps

    def reset(self, seed=None, options=None):
        self.time, seats = 0, range(len(self.action_space))
        return tuple(self.script.seen[0]), [self.script.mask(0, seat) for seat in seats]

    def step(self, actions):
        self.time += 1
        rows = (self.script.told(self.time, *each) for each in enumerate(actions))
        *told, infos = zip(*rows, strict=True)
        infos = [
            info | self.script.mask(self.time, seat) if info["clock"] else {}
            for seat, info in enumerate(infos)
        ]
        return tuple(self.script.seen[self.time]), *told, infos


def _stacked(values):
    if isinstance(values[0], dict):
        return {key: _stacked([each[key] for each in values]) for key in values[0]}
    if isinstance(values[0], tuple):
        return tuple(_stacked(part) for part in zip(*values, strict=True))
    return np.array(values)


class Batch(Script, marl_epc.VectorEnv):
    def __init__(self, num_envs, **arguments):
        super().__init__(**arguments)
        self.times = np.zeros(num_envs, int)

    def reset(self, copies, seed):
        self.times[copies] = 0

    def observe(self):
        def view(time, seat):
            seen = self.seen[time][seat]
            return (seen if isinstance(seen, dict) else {"observation": seen}) | self.mask(
                time, seat
            )

        times = self.times.clip(max=self.length + 1)
        return [_stacked([view(t, seat) for t in times]) for seat in range(len(self.acted))]

    def step(self, actions):
        self.times += 1
        rows = [
            _stacked(
                [self.told(t, seat, action) for t, action in zip(self.times, own, strict=True)]
            )
            for seat, own in enumerate(actions)
        ]
        return _stacked(rows)


class Signals(marl_epc.VectorEnv):
    """Each agent sees a signal, 0 or 1, and is paid 1 for repeating it, for four steps."""

    max_steps = 4

    def __init__(self, num_envs, size=2, habit=None):
        self.habit, self.possible_agents = habit, [f"unit_{seat}" for seat in range(size)]
        self.times, self.signals = np.zeros(num_envs, int), np.zeros((size, num_envs), int)

    def observation_space(self, agent):
        return spaces.Box(0, 1, (2,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, copies, seed):
        copies = np.arange(len(self.times)) if self.habit == "resets all" else copies
        self.rng, self.times[copies] = np.random.default_rng(seed), 0
        copies = np.arange(len(self.times)) if self.habit == "redraws all" else copies
        self.signals[:, copies] = self.rng.integers(2, size=(len(self.signals), len(copies)))

    def observe(self):
        noise = self.habit == "noisy" and 0.1 * self.rng.random((*self.signals.shape, 2))
        return np.eye(2)[self.signals] + noise

    def pay(self, actions):
        chance = np.random.rand() + random.random() + torch.rand(1).item()  # noqa: NPY002
        return (actions == self.signals) + chance * (self.habit == "global chance")

    def step(self, actions):
        self.times += 1
        return self.pay(actions), self.times < 0, self.times >= 4, {"seed": self.times}


class Saving(Signals):
    def state_dict(self):
        return {"times": torch.tensor(self.times) if self.habit == "tensors" else self.rng}

    def load_state_dict(self, state):
        self.times[:] = state["times"].numpy()


class Watts(Signals):
    """The right setting is a fifth of the range, or four fifths."""

    def action_space(self, agent):
        return spaces.Box(0, 5e6, (1,))

    def pay(self, actions):
        return 1 - np.abs(actions[..., 0] - (1e6 + 3e6 * self.signals)) / 5e6


class Grid(Signals):
    """The signal is a row of a map that does not grow."""

    def observation_space(self, agent):
        return spaces.Dict(
            map=spaces.Box(0, 1, (2, 1)), mates=spaces.Box(0, 1, (len(self.signals), 1))
        )

    def observe(self):
        mates = np.zeros((*self.signals.shape, len(self.signals), 1))
        return {"map": super().observe()[..., None], "mates": mates}


class Paired(Signals):
    """Each of two parts has one allowed choice."""

    def action_space(self, agent):
        return spaces.MultiDiscrete([2, 3])

    def observe(self):
        masks = np.eye(2)[self.signals], np.eye(3)[2 * self.signals]
        return {"observation": super().observe(), "action_mask": masks}

    def pay(self, actions):
        return (actions == self.signals[..., None] * [1, 2]).all(axis=-1)


class Square(Signals):
    """Its team follows from the side of its field."""

    def __init__(self, num_envs, side=2):
        super().__init__(num_envs, side**2)


class Shown(Signals):
    """Any kind of observation with any kind of action. The two kinds of agent differ in bounds."""

    def __init__(self, num_envs, size=4, seen="vector", acted="choice"):
        super().__init__(num_envs, size)
        self.possible_agents = [f"{'wheel' if 2 * i < size else 'hand'}_{i}" for i in range(size)]
        box, rows = spaces.Box(-3, 7, (2,)), spaces.Box(0, 1, (size, 2))
        tiny, wide = spaces.Box(0, 1, (5, 6, 2)), spaces.Box(0, 255, (1, 9, 101), np.uint8)
        self.acted, self.space = (
            acted,
            {
                "vector": box,
                "dict": spaces.Dict([("z", spaces.Discrete(3)), ("a", box)]),
                "sets": spaces.Dict(own=box, mates=rows, mates_mask=spaces.MultiBinary(size)),
                "picture": tiny,
                "screen": spaces.Dict([("z", box), ("screen", wide), ("a", box)]),
            }[seen],
        )

    def observation_space(self, agent):
        return self.space

    def action_space(self, agent):
        low, high = (2, 6) if agent.startswith("wheel") else (-1, 0)
        return {
            "choice": spaces.Discrete(high - low + 1, start=low),
            "parts": spaces.MultiDiscrete([3, 2], start=[low, 10]),
            "box": spaces.Box(low + 0.1, high + 0.3, (2,), np.float64),
            "whole": spaces.Box(low, high, (1,), np.int64),
        }[self.acted]

    def observe(self):
        self.space.seed(int(self.rng.integers(2**31)))
        return _stacked([_stacked([self.space.sample() for _ in self.times]) for _ in self.signals])

    def pay(self, actions):
        return np.ones(self.signals.shape)


class Counting(Signals):
    """It sees the time, and is paid for any action but the first."""

    def __init__(self, num_envs, terminates):
        super().__init__(num_envs)
        self.terminates = terminates

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent):
        return spaces.Discrete(9)

    def observe(self):
        return np.tile(self.times[:, None], (2, 1, 1))

    def step(self, actions):
        self.times += 1
        ends = (self.times == 3) & self.terminates
        return 1.0 * (actions > 0), ends, self.times >= 4, {"clock": self.times}


class Named(Signals):
    def __init__(self, num_envs, names, weights):
        super().__init__(num_envs, len(names))
        self.possible_agents, self.weights = names, weights

    def pay(self, actions):
        return np.outer(self.weights, actions[0])


class Quiet(ParallelEnv):
    """The first agent leaves at once without a word. The second reports at a random later step."""

    possible_agents = ("a_0", "a_1")

    def observation_space(self, agent):
        return spaces.Discrete(1)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.left = list(self.possible_agents), 2 + seed % 3
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        self.left -= 1
        ended = {name: name == "a_0" or not self.left for name in self.agents}
        self.agents = [name for name in ended if not ended[name]]
        said = {} if self.left else {"a_1": {"success": True, "score": np.array(10)}}
        return dict.fromkeys(ended, 0), {}, ended, {}, said

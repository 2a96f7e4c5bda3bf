"""Games that say something which a guess would overrule. Each has two cranes, for eight steps."""

import itertools
import random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_wrapper_fn
from pettingzoo.utils.wrappers import MultiEpisodeParallelEnv
from twin_env import Signals

CRANES = ["crane_0", "crane_1"]
PLAYED = []


class Yard(ParallelEnv):
    """Each crane sees a number, and earns 1 for what `pays`."""

    metadata, possible_agents, length = {}, CRANES, 8
    seen, acted = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.acted

    def draw(self):
        return self.rng.random()

    def pays(self, name, action):
        return action == 1

    def info(self):
        return {}

    def look(self):
        self.numbers = {name: self.draw() for name in CRANES}
        return {name: np.float32([number]) for name, number in self.numbers.items()}

    def reset(self, seed=None, options=None):
        self.rng, self.clock, self.agents = np.random.default_rng(seed), 0, list(CRANES)
        return self.look(), {name: self.info() for name in CRANES}

    def flags(self):
        return False, self.clock == self.length

    def step(self, actions):
        PLAYED.append(self)
        rewards = {name: float(self.pays(name, each)) for name, each in actions.items()}
        self.clock += 1
        ends, cut = self.flags()
        self.agents = [] if ends or cut else self.agents
        rest = (dict.fromkeys(CRANES, each) for each in (ends, cut, self.info()))
        return self.look(), rewards, *rest


class Gauge(Yard):
    """Lift if the load is under 20 tonnes. A failed reading is `wild`, or anything up to it."""

    def __init__(self, wild, share, is_fixed=True):
        self.wild, self.share, self.is_fixed = wild, share, is_fixed

    def draw(self):
        failed = self.wild * (1 if self.is_fixed else self.rng.random())
        return failed if self.rng.random() < self.share else self.rng.uniform(10, 30)

    def pays(self, name, action):
        return action == (10 <= self.numbers[name] < 20)


class Shift(Yard):
    """Going home costs each crane 2. Working to the true end, at step 3, costs 1 then."""

    max_steps = 3

    def draw(self):
        return self.clock

    def pays(self, name, action):
        self.leaves = getattr(self, "leaves", False) if name == CRANES[1] else action == 0
        return -1 if self.clock == 2 else -2 * self.leaves

    def flags(self):
        return self.leaves or self.clock == 3, False


class Berth(Yard):
    def __init__(self, berth=None):
        self.berth = berth

    def pays(self, name, action):
        return self.berth == {(1, 2): [(3,), [4]], 5: "x"}


class Cargo(Yard):
    """An episode's cargo comes from a source that `reset`'s seed does not reach."""

    def __init__(self, source):
        self.source, self.fixed = source, random.random()
        self.stream = map(float, itertools.count())
        self.seen = spaces.Box(0, 1 + self.fixed * (source == "spaces"), (1,))

    def reset(self, seed=None, options=None):
        self.cargo = {"layout": self.fixed, "spaces": self.fixed, "constant": 0}.get(self.source)
        self.cargo = next(self.stream) if self.cargo is None else self.cargo
        return super().reset(seed)

    def draw(self):
        return self.cargo

    def info(self):
        return {"cargo": self.cargo}


class SeededCargo(Cargo):
    def __init__(self, source, seed=3):
        super().__init__(source)
        generator = random.Random(seed)
        self.stream = iter(generator.random, None)
        self.stream = itertools.repeat(next(self.stream)) if source == "once" else self.stream


class Day(Yard):
    max_cycles = 8


class Week(Day):
    length = 40


class Unending(Day):
    length = None


def days(count):
    return MultiEpisodeParallelEnv(Day(), count)


class Stalemate(Yard):
    """Only a lift, which costs a little, can end it."""

    def pays(self, name, action):
        self.lifted = action == 1 or (name == CRANES[1] and self.lifted)
        return -0.1 * action

    def flags(self):
        return self.lifted and self.rng.random() < 0.4, False


class Jib(Yard):
    """It acts in the space that `form` names, with Gymnasium's nested masks where it has any."""

    def __init__(self, form):
        one, two = np.int8([0, 1]), np.int8([0, 0, 1])
        self.acted, self.mask = {
            "boxes": (spaces.Dict(z=spaces.Box(2, 3, ()), a=spaces.Box(0, 9, (2,), int)), None),
            "nested": (spaces.Tuple([spaces.Dict(a=spaces.Box(5, 6, (1, 2)))]), None),
            "choices": (
                spaces.Dict(z=spaces.Discrete(2, start=4), a=spaces.MultiDiscrete([3])),
                {"a": (two,), "z": one},
            ),
            "grid": (spaces.MultiDiscrete([[2, 3], [3, 2]]), ((one, two), (two, one))),
            "bits": (spaces.MultiBinary(3), None),
            "mixed": (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)]), None),
            "one of": (spaces.OneOf([spaces.Discrete(2), spaces.Discrete(3)]), None),
        }[form]

    def info(self):
        return {"action_mask": self.mask}

    def pays(self, name, action):
        is_allowed = not self.mask or repr(action) == repr(self.acted.sample(self.mask))
        return self.acted.contains(action) and is_allowed


class Unreadable(Yard):
    def __init__(self, kind):
        odd = spaces.Text(4) if kind == "Text" else spaces.OneOf([Yard.seen])
        self.seen = spaces.Dict(load=Yard.seen, label=spaces.Tuple([odd]))


class Manifest(Yard):
    """Only about half the episodes have a time, which is always 7."""

    def info(self):
        timed = {"time": 7} if self.clock == 8 and self.rng.random() < 0.5 else {}
        nested = {"boxes": 3, "is_success": True, "fore": {"tilt": 1}, "aft": {"tilt": 2}}
        return {"stats": nested | timed, "length": 99}


class ByName(gymnasium.Env):
    """Only the crane called "near" is paid. The other ends after a step."""

    observation_space = spaces.Dict(near=Yard.seen, far=Yard.seen)
    action_space = spaces.Dict(near=Yard.acted, far=Yard.acted)

    def reset(self, seed=None, options=None):
        self.clock = 0
        return {"far": [2], "near": [1]}, {"near": {"action_mask": [0, 1]}}

    def step(self, actions):
        self.clock += 1
        ends, infos = {"far": True, "__all__": self.clock == 3}, {"near": {"action_mask": [0, 1]}}
        return {"near": [1]}, {"near": actions["near"]}, ends, False, infos


class Private(Signals):
    """Its own records have names that we might use too."""

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.notes = self.overrun = self.state = self.restarted = self.retire = np.ones(num_envs)


class Slots(AECEnv):
    """Cranes take turns to fill four slots. If strict, choosing a full one is an error."""

    metadata, render_mode = {"is_parallelizable": True}, None

    def __init__(self, has_masks=True, is_strict=True, cranes=2):
        self.possible_agents = [f"crane_{i}" for i in range(cranes)]
        self.has_masks, self.is_strict = has_masks, is_strict

    def observation_space(self, agent):
        return spaces.MultiBinary(4)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def observe(self, agent):
        free = self.free.copy()
        return {"observation": free, "action_mask": free} if self.has_masks else free

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.moves = list(self.possible_agents), "crane_0", 0
        self.free, self.infos = np.ones(4, np.int8), {name: {} for name in self.agents}
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )

    def step(self, action):
        if action is None:
            return self._was_dead_step(action)
        assert self.free[action] or not (self.has_masks and self.is_strict)
        self.rewards = dict.fromkeys(self.agents, 0)
        self.rewards[self.agent_selection] = int(self.free[action])
        self.free[action], self._cumulative_rewards[self.agent_selection] = 0, 0
        self.moves += 1
        self.terminations = dict.fromkeys(self.agents, self.moves == 2 * len(self.agents))
        self.agent_selection = self.agents[self.moves % len(self.agents)]
        return self._accumulate_rewards()


env, parallel_env = Slots, parallel_wrapper_fn(Slots)

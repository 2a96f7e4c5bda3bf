"""The adapter for the VMAS simulator, which `--env vmas:SCENARIO` or `--env vmas:FILE.py`
selects."""

import functools
import numbers
import runpy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from marl_epc.envs.adapters.protocol import BatchedStep, VectorEnv
from marl_epc.envs.adapters.reset_cache import ResetCache
from marl_epc.envs.base import Member, State
from marl_epc.envs.reader.codec import map_leaves
from marl_epc.envs.reader.measures import leaves
from marl_epc.errors import UsageError, nearest

Place = tuple[str, Any, Any]
"""Where a value is kept inside a VMAS environment: its dotted path, the list or dict that holds it,
and its key there."""
_in_rows: dict[str, bool] = {}


def _places(root: object) -> Iterator[Place]:
    """Walk through the objects nested in the VMAS environment `root`, so that its state can be
    saved or overwritten. For each leaf, such as a tensor or a number, yield its dotted path, the
    list or dict that holds it, and its key there."""
    queue, visited = [("", root)], {id(root)}
    for path, holder in queue:
        table = holder if isinstance(holder, list | dict) else vars(holder)
        for key, value in enumerate(table) if isinstance(table, list) else table.items():
            if not _holds_state(value.__class__):
                yield f"{path}.{getattr(key, 'name', key)}", table, key
            elif id(value) not in visited:
                visited.add(id(value))
                queue.append((f"{path}.{getattr(key, 'name', key)}", value))


@functools.cache
def _holds_state(cls: type) -> bool:
    """Decide whether objects of this class may contain simulation state, and so must be searched.
    Those are lists, dicts, and the classes of VMAS and its scenarios, apart from enums and
    rendering. VMAS loads a scenario's file as a module without a name."""
    homes = [each.__module__ for each in cls.__mro__]
    is_own = any(not home or home.startswith("vmas.") for home in homes) and "enum" not in homes
    return cls in (list, dict) or (is_own and "vmas.simulator.rendering" not in homes)


def _rows(root: object, count: int) -> list[Place]:
    """Find the tensors in a VMAS environment that have one row for each of its `count` parallel
    instances. Each is given as its path, the list or dict that holds it, and its key there."""
    found = ((place, place[1][place[2]]) for place in _places(root))
    return [place for place, x in found if isinstance(x, Tensor) and x.shape[:1] == (count,)]


def _is_all_in_rows(env: Any) -> bool:
    """Test whether a VMAS environment keeps all its episode state in tensors with a row per
    instance, by checking that resets change no other value. Only then can an episode be saved or
    restarted by copying rows."""

    def other_values() -> dict[str, object]:
        rows = {path for path, *_ in _rows(env, env.num_envs)}
        values = {path: table[key] for path, table, key in _places(env) if path not in rows}
        plain = Tensor | np.ndarray | numbers.Number | tuple | set | str
        return {path: repr(x) if isinstance(x, plain) else x for path, x in values.items()}

    env.step(env.get_random_actions())
    before = other_values()
    for seed in range(1, 9):
        env.reset(seed)
        if any(before.get(path, value) != value for path, value in other_values().items()):
            return False
    return True


class VMAS(VectorEnv):
    """Runs `num_envs` parallel instances of the VMAS scenario `name`, which is a stock scenario or
    a Python file.

    VMAS takes as long to reset one instance as to step them all. So for a stock scenario that keeps
    all its state in tensors with a row per instance, a second simulator resets all its instances at
    once, and a new episode starts by copying one of its rows.
    """

    def __init__(self, name: str, /, num_envs: int, **arguments: Any):
        try:
            import vmas
        except ImportError as error:
            raise UsageError(
                f'--env: VMAS cannot be imported: {error}. In the clone, run: pip install ".[vmas]"'
            ) from None
        known = [*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios]
        if not (name in known or name.endswith(".py")):
            raise UsageError(f"--env: VMAS has no scenario {name!r}. {nearest(name, known)}")
        arguments = {"seed": 0} | arguments | {"terminated_truncated": True, "dict_spaces": False}

        def make(count: int) -> Any:
            scenario = name if name in known else runpy.run_path(name)["Scenario"]()
            return vmas.make_env(scenario, count, **arguments)

        self.env, self.max_steps, self.count = make(num_envs), arguments["max_steps"], num_envs
        self.possible_agents = [each.name for each in self.env.agents]
        self._reset_cache, self._twin = ResetCache(self._starts, num_envs), None
        if (key := repr((name, arguments))) not in _in_rows:
            _in_rows[key] = _is_all_in_rows(make(7))
        if _in_rows[key]:
            self.state_dict, self.load_state_dict = self._state_dict, self._load_state_dict
            self._twin = None if type(self.env.scenario).__module__ else make(num_envs)

    def observation_space(self, agent: str) -> Space:
        return self.env.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> Space:
        return self.env.action_space[self.possible_agents.index(agent)]

    def _starts(self, seed: int) -> dict[str, Tensor]:
        if self._twin is None:
            return {}
        self._twin.reset(seed, return_observations=False)
        return {path: table[key] for path, table, key in _rows(self._twin, self.count)}

    def reset(self, copies: np.ndarray, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._observations: list[Member] | None = None
        if len(copies) == self.count:  # this also draws what a scenario shares among its copies
            self._first_seed, self._reset_cache.is_used[:] = seed, True
            self.env.reset(seed, return_observations=False)
            return
        if self._twin is None:
            self.env.seed(seed)
            for copy in copies.tolist():
                self.env.reset_at(copy, return_observations=False)
            return
        starts, rows = self._reset_cache.take(copies, seed), torch.from_numpy(copies)
        for path, table, key in _rows(self.env, self.count):
            if path in starts:  # not in place: two of its tensors may be one
                fresh = starts[path][rows].to(table[key].dtype)
                table[key] = table[key].index_copy(0, rows, fresh)

    def observe(self) -> list[Member]:
        if self._observations is None:
            self._reseed()
            (self._observations,) = self.env.get_from_scenario(True, False, False, False)
        return [map_leaves(Tensor.numpy, each) for each in self._observations]

    def _reseed(self) -> None:
        """Seed VMAS's torch generator from this environment's own random stream. All VMAS
        environments in a process share that generator, and VMAS's own `seed` method is too slow to
        call at each step."""
        generator = torch.Generator().manual_seed(int(self.rng.integers(2**31)))
        self.env.vmas_random_state[0] = generator.get_state()

    def step(self, actions: Member) -> BatchedStep:
        self._reseed()
        given = [torch.tensor(each, dtype=torch.float32) for each in actions]
        self._observations, rewards, terminated, truncated, infos = self.env.step(given)
        rewards = np.stack([each.reshape(-1).expand(self.count).numpy() for each in rewards])
        return rewards, terminated.numpy(), truncated.numpy(), self._measures(infos)

    def _measures(self, infos: list[dict[str, Tensor]]) -> dict[str, np.ndarray]:
        """Collect the numbers that every agent has in its info, as (agents, instances) arrays. If
        every agent has a goal, "at_goal" also says who is on it."""
        agents, shape = self.env.agents, (self.count,)
        infos = [dict(leaves(info)) for info in infos]
        common = [k for k in infos[0] if all(getattr(i.get(k), "shape", 0) == shape for i in infos)]
        measures = {name: np.stack([info[name].numpy() for info in infos]) for name in common}
        if all(hasattr(getattr(agent, "goal", None), "state") for agent in agents):
            gaps = [(each.state.pos - each.goal.state.pos).norm(dim=-1).numpy() for each in agents]
            radii = [[each.shape.circumscribed_radius()] for each in agents]
            measures["at_goal"] = np.array(gaps) < radii
        return measures

    def render(self) -> np.ndarray:
        return self.env.render(mode="rgb_array")

    def _state_dict(self) -> State:
        places = _rows(self.env, self.count)
        return {
            "tensors": {path: table[key].numpy().copy() for path, table, key in places},
            "first_seed": self._first_seed,
            "spares": self._reset_cache.state_dict(),
            "rng": self.rng.bit_generator.state,
        }

    def _load_state_dict(self, state: State) -> None:
        self.reset(np.arange(self.count), state["first_seed"])
        self.step([np.zeros((self.count, *space.shape)) for space in self.env.action_space])
        for path, table, key in _rows(self.env, self.count):  # some come with a first step
            table[key] = torch.tensor(state["tensors"].get(path, table[key].numpy()))
        self._reset_cache.load_state_dict(state["spares"])
        self.rng.bit_generator.state = state["rng"]

"""One copy of a PettingZoo or tuple-style environment, behind one interface."""

import importlib
import inspect
import numbers
import os
import sys
from collections.abc import Mapping
from types import MappingProxyType, ModuleType
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
from pettingzoo.utils import AssertOutOfBoundsWrapper, OrderEnforcingWrapper

from marl_epc.envs.external.codec import Codec, Frame
from marl_epc.envs.external.counts import count_for
from marl_epc.envs.external.randomness import seed_globals
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError, nearest


class Result(NamedTuple):
    """What a step brought. At a truncation, those who could have gone on are alive in `frame`."""

    frame: Frame
    rewards: np.ndarray
    truncated: bool
    success: bool | None
    """What this step's infos say, if they do."""
    measures: Mapping[str, float] = MappingProxyType({})
    """The other numbers in the agents' latest infos, as means over agents. Only at the end."""


class Adapter(Protocol):
    env: Any
    codec: Codec
    limit: int | None
    """The environment's own time limit, where it can be read."""

    def reset(self, seed: int) -> Frame: ...

    def step(self, actions: np.ndarray) -> Result: ...


_SUCCESS_KEYS = ("success", "is_success")
_RESERVED = {
    *_SUCCESS_KEYS,
    *(
        "return",
        "length",
        "episodes",
        "success_rate",
        "mean_return",
        "std_return",
        "mean_length",
        "num_agents",
        "greedy",
        "TimeLimit.truncated",
    ),
}


class _Infos:
    """Each agent's latest info in an episode, so that the numbers of one that has left count."""

    def __init__(self) -> None:
        self.latest: dict[Any, Mapping[Any, Any]] = {}

    def result(
        self, infos: Mapping[Any, Any], frame: Frame, rewards: np.ndarray, cut: bool
    ) -> Result:
        given = {agent: info for agent, info in infos.items() if isinstance(info, Mapping)}
        self.latest |= given
        said = [
            np.all(info[key]) for info in given.values() for key in _SUCCESS_KEYS if key in info
        ]
        success = all(said) if said else None
        return Result(frame, rewards, cut, success, self._numbers())

    def _numbers(self) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for info in self.latest.values():
            for key, value in info.items():
                if isinstance(value, numbers.Real | np.bool_) and key not in _RESERVED:
                    found.setdefault(str(key), []).append(float(value))
        return {key: sum(values) / len(values) for key, values in found.items()}


def _number(reward: Any) -> float:
    if np.size(reward) != 1:
        raise UsageError(f"--env: an agent's reward is {reward!r}. Make it one number.")
    return float(np.ravel(reward)[0])


def _own_limit(env: Any, registered: int | None = None) -> int | None:
    inner = getattr(env, "unwrapped", env)
    limits = [
        getattr(inner, key, None) for key in ("_max_episode_steps", "max_steps", "max_cycles")
    ]
    return next((limit for limit in (*limits, registered) if isinstance(limit, int)), None)


def _import(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # `python -m` adds it, the installed command does not
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise UsageError(
            f"--env: cannot import {name!r}: {error}. Install it with pip, or run from the folder "
            "that holds it."
        ) from None


class PettingZooAdapter:
    def __init__(self, module: str, arguments: dict[str, Any]):
        make = getattr(_import(module), "parallel_env", None)
        if make is None:
            raise UsageError(f"--env: {module} has no parallel_env(). Name a module that does.")
        self.env = env = make(**arguments)
        # These only check the caller's order and actions, and take a third of an mpe2 step.
        checks = (AssertOutOfBoundsWrapper, OrderEnforcingWrapper)
        while type(vars(env).get("aec_env")) in checks:
            env.aec_env = env.aec_env.env
        self.limit, names = _own_limit(env), env.possible_agents
        self.codec = Codec(
            names, [*map(env.observation_space, names)], [*map(env.action_space, names)]
        )

    def _frame(self, observations: Any, infos: Any, present: Any) -> Frame:
        seen = [observations.get(name) if name in present else None for name in self.codec.names]
        return self.codec.encode(seen, self.codec.by_seat(infos))

    def reset(self, seed: int) -> Frame:
        self.seed, self.clock, self.infos = seed, 0, _Infos()
        seed_globals(seed, 0)
        observations, infos = self.env.reset(seed=seed)
        return self._frame(observations, infos, self.env.agents)

    def step(self, actions: np.ndarray) -> Result:
        self.clock += 1
        seed_globals(self.seed, self.clock)
        chosen = dict(zip(self.codec.names, self.codec.decode(actions), strict=True))
        observations, rewards, terminated, truncated, infos = self.env.step(
            {name: chosen[name] for name in self.env.agents}
        )
        # An agent that is truncated while others go on has finished early, like one that dies.
        # Some wrappers set both flags at a time limit, which is no ending of the agents' making.
        cut = [name for name in truncated if truncated[name]]
        if self.limit is None or self.clock < self.limit:
            cut = [name for name in cut if not terminated.get(name)]
        going_on = [n for n in self.env.agents if not (terminated.get(n) or truncated.get(n))]
        return self.infos.result(
            infos,
            self._frame(observations, infos, going_on or cut),
            np.array([_number(rewards.get(name, 0)) for name in self.codec.names]),
            bool(cut) and not going_on,
        )


def _is_info(first: Any, second: Any) -> bool:
    """Whether a pair is observations and infos, and not the observations of two agents."""
    if isinstance(second, list | tuple) and all(isinstance(each, dict) for each in second):
        return not all(
            isinstance(each, dict) and each.keys() == other.keys()
            for each, other in zip(first, second, strict=False)
        )
    return isinstance(second, dict) and not isinstance(first, dict)


class TupleAdapter:
    """Sequences of observations, actions and rewards, under Gymnasium or the old gym API."""

    def __init__(self, module: str, name: str, arguments: dict[str, Any]):
        library, spec = self._registered(module, name)
        self.env = env = library.make(name, disable_env_checker=True, **arguments)
        self.is_old = library is not gymnasium
        if self.is_old:  # its wrappers expect the five-value step, and NumPy 1
            self.env = env = env.unwrapped
        # lbforaging and rware report their own time limits as terminations.
        self.limit = _own_limit(env, spec.max_episode_steps)
        self.registered_limit = spec.max_episode_steps
        self.container = list if isinstance(env.action_space, list) else tuple
        if not all(
            isinstance(s, list | tuple) or type(s).__name__ == "Tuple"
            for s in (env.observation_space, env.action_space)
        ):
            raise UsageError(
                f"--env: {name} is not a multi-agent environment: its observation and action "
                "spaces must be Tuples with one entry per agent."
            )
        names = [f"agent_{seat}" for seat in range(len(env.action_space))]
        self.codec = Codec(names, list(env.observation_space), list(env.action_space))

    @staticmethod
    def _registered(module: str, name: str) -> tuple[Any, Any]:
        """The library that knows the id. Another package may have an id that is also ours, so
        the entry that points into the named package wins."""
        _import(module)
        libraries: list[Any] = [gymnasium, *([sys.modules["gym"]] if "gym" in sys.modules else [])]
        found = [
            (each, each.envs.registry[name]) for each in libraries if name in each.envs.registry
        ]
        if not found:
            known = [key for each in libraries for key in each.envs.registry]
            raise UsageError(f"--env: {module} registers no id {name!r}. {nearest(name, known)}")
        return min(found, key=lambda pair: str(pair[1].entry_point).startswith("marl_epc."))

    def _frame(self, observations: Any, info: Any) -> Frame:
        inner = getattr(self.env, "unwrapped", self.env)
        if isinstance(info, list | tuple):
            infos = list(info)
        else:
            masks = info.get("action_mask") if isinstance(info, Mapping) else None
            if masks is None and hasattr(inner, "get_avail_actions"):  # as SMAC has them
                masks = inner.get_avail_actions()
            infos = [{"action_mask": mask} for mask in self.codec.by_seat(masks)]
        seen = [
            each if alive else None for each, alive in zip(observations, self.alive, strict=True)
        ]
        return self.codec.encode(seen, infos)

    def reset(self, seed: int) -> Frame:
        self.seed, self.clock, self.infos = seed, 0, _Infos()
        self.alive = np.ones(len(self.codec.names), dtype=bool)
        seed_globals(self.seed, self.clock)
        try:
            first = self.env.reset(seed=seed)
        except TypeError:
            if not self.is_old:
                raise
            getattr(self.env, "seed", lambda _: None)(seed)
            first = self.env.reset()
        if isinstance(first, tuple) and len(first) == 2 and _is_info(*first):
            return self._frame(*first)
        return self._frame(first, {})

    def step(self, actions: np.ndarray) -> Result:
        self.clock += 1
        seed_globals(self.seed, self.clock)
        chosen = self.container(self.codec.decode(actions))
        observations, rewards, done, *truncation, info = self.env.step(chosen)
        if np.size(rewards) == 1:  # the team's, so that the shares add up to it
            rewards = [_number(rewards) / self.alive.sum()] * len(self.alive)
        rewards = np.where(self.alive, [*map(_number, rewards)], 0)
        # An environment's own counter may run one step past the limit that it states.
        is_due = self.limit is not None and self.clock >= self.limit + (not np.all(done))
        cut = is_due or self.clock == self.registered_limit
        cut = cut or (isinstance(info, dict) and info.get("TimeLimit.truncated"))
        if not cut:
            self.alive = self.alive & ~np.asarray(done, dtype=bool)
            cut = bool(truncation) and np.all(truncation[0])
        infos = dict(enumerate(info if isinstance(info, list | tuple) else [info]))
        return self.infos.result(infos, self._frame(observations, info), rewards, bool(cut))


def make_adapter(config: EnvOptions, num_agents: int | None, **extra: Any) -> Adapter:
    seed_globals(0, 0)  # what a constructor draws is then the same in every copy and process
    arguments = config.env_args | extra
    if config.team_size_arg and num_agents:
        arguments[config.team_size_arg] = num_agents
        for name, text in config.growing_args.items():
            if name in arguments:
                raise UsageError(f"--growing_args sets {name}, which is set already. Keep one.")
            arguments[name] = count_for(text, num_agents)
            if arguments[name] is None:
                raise UsageError(f"--growing_args: cannot read {text!r}. Write N, 2N+4 or N/2.")
    match config.env.strip().split(":"):
        case [kind, module] if kind.lower() == "pettingzoo":
            return PettingZooAdapter(module, arguments)
        case [kind, module, name] if kind.lower() == "gym":
            return TupleAdapter(module, name, arguments)
    raise UsageError(f"--env cannot be {config.env!r}. Write pettingzoo:MODULE or gym:MODULE:ID.")


def _takes_mode(env: Any) -> bool:
    """Whether it gets the mode at each `render`, as under the old gym API and in lbforaging."""
    return "mode" in inspect.signature(getattr(env, "unwrapped", env).render).parameters


def make_drawing_adapter(config: EnvOptions, num_agents: int, mode: str) -> Adapter:
    """A copy that `render` can draw in this mode."""
    adapter = make_adapter(config, num_agents)
    if _takes_mode(adapter.env):
        return adapter
    adapter.env.close()
    return make_adapter(config, num_agents, render_mode=mode)


def render(env: Any, mode: str) -> Any:
    return getattr(env, "unwrapped", env).render(mode=mode) if _takes_mode(env) else env.render()

"""Adapters for one instance of a parallel PettingZoo, a turn-based PettingZoo or a Gymnasium
environment.

Each has `reset` and `step`, which return a `StepResult` with its values ordered by seat, that is,
by the agents' indices in the team.
"""

import contextlib
import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pettingzoo.utils import AssertOutOfBoundsWrapper, OrderEnforcingWrapper

from marl_epc.envs.base import Info, Member
from marl_epc.errors import UsageError

ByAgent = Mapping[Hashable, Any]
"""A dict from agents' names to their observations, rewards, flags or infos, as PettingZoo returns
them."""


class StepResult(NamedTuple):
    """What one instance of a user's environment returned from a reset or a step, with the agents'
    values in the order of the team."""

    observations: list[Member]
    """Each agent's observation, or None for an agent that is not in the episode at present."""
    masks: list[Info]
    """For each agent, a dict that may hold its "action_mask", or None."""
    terminated: ArrayLike
    """A flag for each agent that has terminated. Agents that are not in the episode at present are
    flagged too."""
    truncated: ArrayLike = False
    rewards: float | list[float] = 0
    """A list with each agent's reward, or a single number for the whole team."""
    infos: Mapping[int | None, Info] = {}
    """The environment's info dicts, by the agent's index in the team. An info that concerns the
    whole team has the key None."""
    mover: int | None = None
    """The index of the agent whose turn is next, or None if all agents act at once."""


def member_of(env: object, name: str) -> Any:
    """Return the attribute `name` of a user's environment or, failing that, of the environment
    inside its wrappers. Return None if neither has it."""
    own = getattr(env, name, None)
    return getattr(getattr(env, "unwrapped", None), name, None) if own is None else own


def _as_reward(reward: ArrayLike) -> float:
    if isinstance(reward, float | int):
        return float(reward)
    if np.size(reward) != 1:
        raise UsageError(f"--env: an agent's reward is {reward!r}. Make it one number.")
    return float(np.ravel(reward)[0])


def _checked_dicts(answer: Sequence[ByAgent], call: str, *names: str) -> Sequence[ByAgent]:
    fits = isinstance(answer, tuple | list) and len(answer) == len(names)
    if not (fits and all(isinstance(part, Mapping) for part in answer)):
        raise UsageError(
            f"--env: {call}() must return {len(names)} dicts by agent: {', '.join(names)}. See "
            "PettingZoo's parallel API."
        )
    return answer


def _masks(env: object, names: list[Hashable], infos: list[Info], given: Info = None) -> list[Info]:
    """Find the agents' action masks wherever an environment provides them, and return a dict that
    may hold "action_mask" for each agent in `names`.

    The first choice is `given`, a list or dict with every agent's mask, and the second is the
    environment's `get_avail_actions()`. With neither, the agents' `infos` are returned.
    """
    method = member_of(env, "get_avail_actions")
    if given is None and callable(method) and not inspect.signature(method).parameters:
        given = method()
    if isinstance(given, Mapping):
        given = [*map(given.get, names)] if given.keys() & names else given.values()
    return infos if given is None else [{"action_mask": mask} for mask in given]


class Parallel:
    """The adapter for one instance of a PettingZoo environment in which all agents act at once."""

    def __init__(self, env: Any):
        # These only check the caller's order and actions, and take a third of an mpe2 step.
        while type(vars(env).get("aec_env")) in (AssertOutOfBoundsWrapper, OrderEnforcingWrapper):
            env.aec_env = env.aec_env.env
        self.env, self.names = env, list(env.possible_agents)
        self.observation_spaces = [*map(env.observation_space, self.names)]
        self.action_spaces = [*map(env.action_space, self.names)]

    def _result(self, *by_agent: ByAgent) -> StepResult:
        """Put PettingZoo's five dicts by agent name (observations, rewards, terminations,
        truncations and infos) into the order of the team."""
        observations, rewards, terminated, truncated, infos = by_agent
        names, playing = self.names, set(self.env.agents)
        return StepResult(
            [observations.get(name) for name in names],
            _masks(self.env, names, [infos.get(name) for name in names]),
            [terminated.get(n) or not (n in playing or truncated.get(n)) for n in names],
            [truncated.get(name, False) for name in names],
            [_as_reward(rewards.get(name, 0)) for name in names],
            {seat: infos.get(name) for seat, name in enumerate(names)},
        )

    def reset(self, seed: int) -> StepResult:
        answer = self.env.reset(seed=seed)
        observations, infos = _checked_dicts(answer, "reset", "observations", "infos")
        return self._result(observations, {}, {}, {}, infos)

    def step(self, actions: list[Member]) -> StepResult:
        chosen = dict(zip(self.names, actions, strict=True))
        answer = self.env.step({name: chosen[name] for name in self.env.agents})
        parts = "observations", "rewards", "terminations", "truncations", "infos"
        return self._result(*_checked_dicts(answer, "step", *parts))


class Turns(Parallel):
    """The adapter for one instance of a turn-based PettingZoo environment. A step is one agent's
    move.

    PettingZoo's `last()` gives an agent, at its turn, all that it earned since its previous one. We
    report each part of that sum at the step in which it arises, so that a rollout which ends
    between two turns does not miss it.
    """

    def _try_observe(self, name: Hashable) -> Member:
        """Return the observation of an agent whose turn it is not, for a centralised critic. Return
        None if that fails, since PettingZoo does not require an environment to support it."""
        with contextlib.suppress(Exception):
            return self.env.observe(name)
        return None

    def _credit(self, name: Hashable, accumulated: ArrayLike) -> None:
        """Record that an agent has earned `accumulated` in total since its last move. The part of
        that sum which is new is added to the reward that the next step will report."""
        total = _as_reward(accumulated)
        self._unreported[name] = self._unreported.get(name, 0) + total - self._credited.get(name, 0)
        self._credited[name] = total

    def _next_turn(self) -> StepResult:
        """Let agents that have finished leave the episode, and return what all agents observe when
        the next one is to move."""
        env, infos = self.env, dict(self.env.infos)
        terminated, truncated = dict(env.terminations), dict(env.truncations)
        going_on = [name for name in env.agents if not (terminated[name] or truncated[name])]
        finished = [name for name in env.agents if name not in going_on]
        observations = {name: self._try_observe(name) for name in finished}
        while going_on and env.agent_selection not in going_on:
            env.step(None)  # who is out takes an empty turn to leave
        mover = env.agent_selection
        if going_on and self._accumulates:
            observations[mover], accumulated, *_ = env.last()
            self._credit(mover, accumulated)
        elif going_on:
            observations[mover] = env.observe(mover)
        observations |= {name: self._try_observe(name) for name in going_on if name != mover}
        infos |= env.infos
        result = self._result(observations, self._unreported, terminated, truncated, infos)
        return result._replace(mover=self.names.index(mover))

    def reset(self, seed: int) -> StepResult:
        self.env.reset(seed=seed)
        self._accumulates = hasattr(self.env, "_cumulative_rewards")  # `last()` fails without
        self._credited: dict[Hashable, float] = {}
        self._unreported: dict[Hashable, float] = {}
        return self._next_turn()  # any rewards so far are reported with the first step

    def step(self, actions: list[Member]) -> StepResult:
        env, mover = self.env, self.env.agent_selection
        env.step(actions[self.names.index(mover)])
        self._credited = self._credited | {mover: 0} if self._accumulates else {}
        totals = env._cumulative_rewards if self._accumulates else env.rewards
        for name in env.agents if self._accumulates else self.names:
            self._credit(name, totals.get(name, 0))
        result, self._unreported = self._next_turn(), {}
        return result


def _is_info(first: Member, second: Member | Info) -> bool:
    """Decide whether the pair that an environment's `reset` returned is (observations, infos), as
    in Gymnasium, and not the observations of two agents, as in the old gym API."""
    if isinstance(second, list | tuple) and all(isinstance(each, dict) for each in second):
        pairs = zip(first, second, strict=False)
        return not all(isinstance(one, dict) and one.keys() == other.keys() for one, other in pairs)
    return isinstance(second, dict) and not isinstance(first, dict)


class Gym:
    """The adapter for one instance of a Gymnasium or old gym environment whose spaces are Tuples or
    Dicts with an entry per agent.

    Its rewards, flags and infos may have an entry per agent too, or be one for the whole team.
    `is_old` says that it comes from the old gym package.
    """

    def __init__(self, env: Any, is_old: bool = False):
        # The old gym's wrappers expect the five-value step, and NumPy 1. So we step the bare
        # environment, and apply the time limit of its registration ourselves.
        self.env, self.is_old = env.unwrapped if is_old else env, is_old
        self._limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        observed = getattr(self.env.observation_space, "spaces", self.env.observation_space)
        acted = getattr(self.env.action_space, "spaces", self.env.action_space)
        self.is_keyed = isinstance(observed, Mapping) and isinstance(acted, Mapping)
        if self.is_keyed and observed.keys() == acted.keys():
            self.names = list(acted)
        elif isinstance(observed, list | tuple) and isinstance(acted, list | tuple):
            self.names = [f"agent_{seat}" for seat in range(len(acted))]
        else:
            raise UsageError(
                "--env: this is not a multi-agent environment: its observation and action spaces "
                "must be Tuples with one entry per agent, or Dicts with the same agents as keys."
            )
        self.observation_spaces = list(self._by_seat(observed))
        self.action_spaces = list(self._by_seat(acted))

    def _by_seat(self, values: Any, absent: object = None) -> Any:
        """Turn a dict by agent name into a list in the order of the team, with `absent` for missing
        agents. Any other value is returned unchanged, since it is in that order already or belongs
        to the whole team."""
        if self.is_keyed and isinstance(values, Mapping):
            return [values.get(name, absent) for name in self.names]
        return values

    def _flags(self, flags: ArrayLike | ByAgent) -> np.ndarray:
        for_all = isinstance(flags, Mapping) and bool(flags.get("__all__"))
        return np.asarray(self._by_seat(flags, False), bool) | for_all

    def _result(self, observations: Member, info: Info) -> StepResult:
        if self.is_keyed and isinstance(info, Mapping) and info.keys() & self.names:
            info = self._by_seat(info)
        is_by_seat = isinstance(info, list | tuple)
        given = info.get("action_mask") if isinstance(info, Mapping) else None
        by_seat = list(info) if is_by_seat else [None] * len(self.names)
        masks = _masks(self.env, self.names, by_seat, given)
        infos: dict[int | None, Info] = dict(enumerate(info)) if is_by_seat else {None: info}
        return StepResult(list(self._by_seat(observations)), masks, self._is_done, infos=infos)

    def reset(self, seed: int) -> StepResult:
        self._is_done, self._clock = np.zeros(len(self.names), bool), 0
        try:
            first = self.env.reset(seed=seed)
        except TypeError:
            if not self.is_old:
                raise
            getattr(self.env, "seed", lambda _: None)(seed)
            first = self.env.reset()
        is_pair = isinstance(first, tuple) and len(first) == 2
        has_info = is_pair and (self.is_keyed or _is_info(*first))
        return self._result(*first) if has_info else self._result(first, {})

    def step(self, actions: list[Member]) -> StepResult:
        chosen: object = actions if isinstance(self.env.action_space, list) else tuple(actions)
        if self.is_keyed:
            chosen = dict(zip(self.names, actions, strict=True))
        observations, rewards, *flags, info = self.env.step(chosen)
        rewards = self._by_seat(rewards, 0)
        rewards = _as_reward(rewards) if np.size(rewards) == 1 else [*map(_as_reward, rewards)]
        # The old API's one `done` is passed on as both flags.
        terminated, truncated = self._flags(flags[0]), self._flags(flags[-1])
        if isinstance(info, dict) and info.get("TimeLimit.truncated"):
            terminated, truncated = np.array(False), np.array(True)
        self._clock += 1
        truncated = truncated | (self.is_old and self._clock == self._limit)
        result = self._result(observations, info)._replace(terminated=self._is_done | terminated)
        self._is_done = self._is_done | terminated | truncated
        return result._replace(truncated=truncated, rewards=rewards)


Single = Parallel | Gym

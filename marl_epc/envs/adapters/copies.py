"""Copies of an environment that is stepped one at a time, as a batch: here, or in processes."""

import contextlib
import inspect
import warnings
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.adapters.naming import open_single
from marl_epc.envs.adapters.randomness import own_globals, seed_globals
from marl_epc.envs.adapters.singles import Told, Turns, member_of
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.codec import Codec, Frame, flat_state
from marl_epc.envs.reader.measures import numbers_in
from marl_epc.utils.processes import ProcessLostError, Remote

_LIMITS = ("max_steps", "max_cycles", "episode_limit", "_max_episode_steps")
"""The attributes in which an environment may declare its time limit."""


Recipe = tuple[dict[str, Any], int]
"""The arguments of one copy's constructor, and the seed of the global generators while it runs."""


class Description(NamedTuple):
    """What an environment says of itself before it is played."""

    codec: Codec
    limit: int | None
    """The declared time limit, in steps or, where agents take turns, in rounds."""
    action_targets: str | None
    has_turns: bool = False
    is_wrapped: bool = False


class _Move(NamedTuple):
    frame: Frame
    rewards: Any
    terminated: np.ndarray
    truncated: np.ndarray
    measures: dict[str, Any]


class _Copy:
    """It keeps its episode's seed and actions, from which it can be played again."""

    def __init__(self, config: EnvOptions, arguments: dict[str, Any], making_seed: int):
        seed_globals(making_seed, 0)  # the constructor may draw a layout
        self.config, self.single = config, open_single(config.env, arguments)
        self.env = self.single.env
        self.inner = getattr(self.env, "unwrapped", self.env)
        self.codec = Codec(self.single.names, self.single.observed, self.single.actions, config)

    def describe(self, _: None) -> Description:
        limits = [member_of(self.env, name) for name in _LIMITS]
        limits.append(getattr(getattr(self.env, "spec", None), "max_episode_steps", None))
        limit = next((int(x) for x in limits if isinstance(x, int | np.integer) and x > 0), None)
        targets, has_turns = member_of(self.env, "action_targets"), isinstance(self.single, Turns)
        return Description(self.codec, limit, targets, has_turns, self.inner is not self.env)

    def _moved(self, told: Told) -> _Move:
        self.seen, flags = told.observations, np.zeros((2, len(self.codec.names)), bool)
        flags[0], flags[1] = told.terminated, told.truncated
        frame = self.codec.encode(told.observations, told.masks)._replace(alive=~flags[0])
        if told.mover is not None:
            frame.masks[np.arange(len(frame.masks)) != told.mover] = False
        measures = numbers_in(told.infos, len(frame.masks))
        self.last = _Move(frame, told.rewards, flags[0], flags[1], measures)
        return self.last

    def reset(self, seed: int) -> _Move:
        self.seed = seed
        self.actions: list[list[Any]] = []
        seed_globals(seed, 0)
        return self._moved(self.single.reset(seed)._replace(infos={}))

    def step(self, actions: np.ndarray) -> _Move:
        self.actions.append(actions.tolist())
        seed_globals(self.seed, len(self.actions))
        return self._moved(self.single.step(self.codec.actions.decode(actions)))

    def as_declared(self, _: None) -> np.ndarray:
        return self.codec.as_declared(self.seen)

    def state(self, has_ended: bool) -> np.ndarray | None:
        with contextlib.suppress(*[Exception] if has_ended else []):  # some have none by then
            return flat_state(self.env, self.config.critic_state)
        return None

    def saved(self, _: None) -> tuple[int, list[list[Any]], int]:
        seen = np.where(self.last.terminated[:, None], np.float32(0), self.last.frame.observations)
        return self.seed, list(self.actions), zlib.crc32(seen.tobytes())

    def restore(self, saved: tuple[int, list[list[Any]], int | None]) -> _Move | None:
        """None where the seed does not fix the episode, so that its replay goes astray."""
        seed, past, fingerprint = saved
        move = self.reset(seed)
        for actions in map(np.array, past):
            playing = ~(move.terminated | move.truncated) & move.frame.masks.any(axis=1)
            if not (
                playing.any()
                and self.codec.actions.allows(move.frame.masks, actions)[playing].all()
            ):
                return None
            move = self.step(actions)
        has_ended = (move.terminated | move.truncated).all()
        return None if has_ended or fingerprint not in (None, self.saved(None)[2]) else move


class _Shard:
    """Some of the copies, in one process."""

    @own_globals()
    def __init__(self, config: EnvOptions, recipes: list[Recipe]):
        self.copies = []
        with contextlib.ExitStack() as opened:
            for recipe in recipes:
                self.copies.append(_Copy(config, *recipe))
                opened.callback(self.copies[-1].env.close)
            self.close: Callable[[], None] = opened.pop_all().close

    def each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        return [getattr(self.copies[index], method)(value) for index, value in arguments.items()]


class Copies:
    """A `VectorEnv`, except that its observations and actions are flat and padded already, and that
    each copy has a seed. Copy i lives in worker i modulo their number, or here without any."""

    def __init__(self, config: EnvOptions, recipes: list[Recipe], workers: int):
        self.config, self.recipes, self.count = config, recipes, len(recipes)
        self._local = None if workers else _Shard(config, recipes)
        self._remotes = [Remote(_Shard, config, recipes[i::workers]) for i in range(workers)]
        self.is_idle = np.zeros(self.count, bool)
        """The copies that an evaluation no longer needs. They stay as they were last reset."""
        self._moves: dict[int, _Move] = {}
        self._twins: dict[str, _Copy] = {}

    def each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        """Call a method of some copies, each with its argument."""
        if self._local:
            return self._local.each(method, arguments)
        count = len(self._remotes)
        for worker, remote in enumerate(self._remotes):
            share = {i // count: value for i, value in arguments.items() if i % count == worker}
            remote.send("each", method, share)
        answers = [iter(remote.receive()) for remote in self._remotes]
        return [next(answers[index % count]) for index in arguments]

    def _play(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        moves = self.each(method, arguments)
        self._moves.update(zip(arguments, moves, strict=True))
        return moves

    def reset(self, copies: np.ndarray, seeds: np.ndarray) -> None:
        self._play("reset", dict(zip(copies.tolist(), seeds.tolist(), strict=True)))

    def observe(self) -> Frame:
        frames = (self._moves[copy].frame for copy in range(self.count))
        return Frame(*(np.stack(parts, axis=1) for parts in zip(*frames, strict=True)))

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any, dict[str, np.ndarray]]:
        playing = np.flatnonzero(~self.is_idle).tolist()
        self._play("step", {copy: actions[:, copy] for copy in playing})
        moves = [self._moves[copy] for copy in range(self.count)]
        _, rewards, terminated, truncated, said = zip(*moves, strict=True)
        if len({*map(np.ndim, rewards)}) > 1:  # one for the team on some steps only
            size = len(actions)
            rewards = tuple(np.full(size, r / size) if np.ndim(r) == 0 else r for r in rewards)
        measures = {}
        for name in dict.fromkeys(name for each in said for name in each):
            values = np.broadcast_arrays(*(each.get(name, np.nan) for each in said))
            measures[name] = np.transpose(values)
        return np.transpose(rewards), np.transpose(terminated), np.transpose(truncated), measures

    def render(self, mode: str = "rgb_array") -> Any:
        """Environments fix their render mode when made, so a twin follows the first copy."""
        seed, past, _ = self.each("saved", {0: None})[0]
        arguments, making_seed = self.recipes[0]
        if mode not in self._twins:
            self._twins[mode] = twin = _Copy(self.config, arguments, making_seed)
            if "mode" not in inspect.signature(twin.inner.render).parameters:
                twin.env.close()
                with warnings.catch_warnings(action="ignore"):  # of a mode that it lacks
                    arguments = arguments | {"render_mode": mode}
                    self._twins[mode] = _Copy(self.config, arguments, making_seed)
        twin = self._twins[mode]
        if getattr(twin, "seed", None) != seed:
            twin.reset(seed)
        for actions in past[len(twin.actions) :]:
            twin.step(np.array(actions))
        takes_mode = "mode" in inspect.signature(twin.inner.render).parameters  # as lbforaging's
        return twin.inner.render(mode=mode) if takes_mode else twin.env.render()

    def state_dict(self) -> dict[str, Any]:
        columns = zip(*self.each("saved", dict.fromkeys(range(self.count))), strict=True)
        return dict(zip(("seeds", "actions", "fingerprints"), map(list, columns), strict=True))

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        """Returns the copies that could not be replayed."""
        fingerprints = state.get("fingerprints", [None] * self.count)
        saved = zip(map(int, state["seeds"]), state["actions"], fingerprints, strict=True)
        moves = self._play("restore", dict(enumerate(saved)))
        return [copy for copy, move in enumerate(moves) if move is None]

    def close(self) -> None:
        while self._twins:
            self._twins.popitem()[1].env.close()
        for remote in self._remotes:
            remote.send("close")
        for remote in self._remotes:
            with contextlib.closing(remote), contextlib.suppress(ProcessLostError, RuntimeError):
                while remote.receive() is not None:  # answers left unread by an error come first
                    pass
        self._remotes = []
        if self._local:
            self._local.close()

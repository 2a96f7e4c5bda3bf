"""Copies of an environment that is stepped one at a time, as a batch: here, or in processes."""

import contextlib
import inspect
import warnings
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.adapters.naming import open_single
from marl_epc.envs.adapters.randomness import own_globals, seed_globals
from marl_epc.envs.adapters.singles import Told, Turns
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.codec import Codec, Frame, flat_state
from marl_epc.utils.processes import ProcessLostError, Remote

_LIMITS = ("_max_episode_steps", "max_steps", "max_cycles", "episode_limit")


def spoken(values: Any) -> np.ndarray:
    """A measure's values. NaN is kept for one that was not given, so a given NaN is infinite."""
    return np.where(np.isnan(values), np.inf, values)


def _is_number(value: Any) -> bool:
    is_scalar = isinstance(value, np.ndarray) and not value.ndim
    return isinstance(value[()] if is_scalar else value, int | float | np.number | np.bool_)


def _is_one_each(values: Any, count: int) -> bool:
    is_list = isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1
    return is_list and len(values) == count and all(map(_is_number, values))


class _Move(NamedTuple):
    frame: Frame
    rewards: Any
    terminated: np.ndarray
    truncated: np.ndarray
    measures: dict[str, Any]


class _Copy:
    """It keeps its episode's seed and actions, from which it can be played again."""

    def __init__(self, config: EnvOptions, arguments: dict[str, Any]):
        seed_globals(0, 0)  # what a constructor draws is then the same in every copy and process
        self.config, self.single = config, open_single(config.env, arguments)
        self.env = self.single.env
        self.inner = getattr(self.env, "unwrapped", self.env)
        self.codec = Codec(self.single.names, self.single.observed, self.single.actions, config)

    def describe(self, _: None) -> tuple[Codec, int | None, bool, Any]:
        """The spaces, the declared time limit, whether agents take turns, and action targets."""
        limits = [getattr(self.inner, name, None) for name in _LIMITS]
        limits.append(getattr(getattr(self.env, "spec", None), "max_episode_steps", None))
        limit = next((int(x) for x in limits if isinstance(x, int | np.integer) and x > 0), None)
        targets = getattr(self.inner, "action_targets", None)
        return self.codec, limit, isinstance(self.single, Turns), targets

    def _moved(self, told: Told) -> _Move:
        self.seen, flags = told.observations, np.zeros((2, len(self.codec.names)), bool)
        flags[0], flags[1] = told.terminated, told.truncated
        frame = self.codec.encode(told.observations, told.masks)._replace(alive=~flags[0])
        if told.mover is not None:
            frame.masks[np.arange(len(frame.masks)) != told.mover] = False
        measures: dict[str, np.ndarray] = {}
        for seat, info in told.infos.items():
            for key, value in info.items() if isinstance(info, Mapping) else ():
                if _is_number(value) or (seat is None and _is_one_each(value, len(frame.masks))):
                    shape = np.shape(value) if seat is None else len(frame.masks)
                    said = measures.setdefault(str(key), np.full(shape, np.nan))
                    said[... if seat is None else seat] = spoken(value)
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
    def __init__(self, config: EnvOptions, arguments: dict[str, Any], count: int):
        self.copies = []
        with contextlib.ExitStack() as opened:
            for _ in range(count):
                self.copies.append(_Copy(config, arguments))
                opened.callback(self.copies[-1].env.close)
            self.close: Callable[[], None] = opened.pop_all().close

    def each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        return [getattr(self.copies[index], method)(value) for index, value in arguments.items()]


class Copies:
    """A `VectorEnv`, except that its observations and actions are flat and padded already, and that
    each copy has a seed. Copy i lives in worker i modulo their number, or here without any."""

    def __init__(self, config: EnvOptions, arguments: dict[str, Any], count: int, workers: int):
        self.config, self.arguments, self.count = config, arguments, count
        self._local = None if workers else _Shard(config, arguments, count)
        shares = (len(range(worker, count, workers)) for worker in range(workers))
        self._remotes = [Remote(_Shard, config, arguments, share) for share in shares]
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
        moves = self._play("step", dict(enumerate(actions.swapaxes(0, 1))))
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
        if mode not in self._twins:
            self._twins[mode] = twin = _Copy(self.config, self.arguments)
            if "mode" not in inspect.signature(twin.inner.render).parameters:
                twin.env.close()
                with warnings.catch_warnings(action="ignore"):  # of a mode that it lacks
                    self._twins[mode] = _Copy(self.config, self.arguments | {"render_mode": mode})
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

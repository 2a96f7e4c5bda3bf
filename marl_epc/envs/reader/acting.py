"""Between an environment's own action spaces and the learners' padded arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_epc.envs.actions import AsArray, Bounds
from marl_epc.errors import UsageError

_KINDS = (spaces.Discrete, spaces.MultiDiscrete, spaces.Box)


def _kind_of(names: Sequence[Any], action_spaces: Sequence[Any]) -> type:
    kinds: dict[type, str] = {}
    for name, space in zip(names, action_spaces, strict=True):
        if not isinstance(space, _KINDS):
            raise UsageError(
                f"--env: {name} acts in {space}, but these learners need Discrete, MultiDiscrete "
                "or Box actions. Choose such a form through --env_args, or wrap the environment."
            )
        kind = next(each for each in _KINDS if isinstance(space, each))
        kinds.setdefault(kind, f"{name} acts in {space}")
    if len(kinds) > 1:
        raise UsageError(
            f"--env: {' and '.join(kinds.values())}. All agents need one kind of action, though "
            "its sizes and bounds may differ. Wrap the environment so that they have."
        )
    return next(iter(kinds))


def _padded(rows: Sequence[Any], filling: float) -> np.ndarray:
    table = np.full((len(rows), max(map(np.size, rows))), filling)
    for row, values in zip(table, rows, strict=True):
        row[: np.size(values)] = np.ravel(values)
    return table


def _ends(box: Any) -> tuple[np.ndarray, np.ndarray]:
    """The extremes of a wide type of whole numbers stand for no bound."""
    if box.dtype.kind == "f" or box.dtype.itemsize < 4:
        return box.low, box.high
    low, high = -np.iinfo(box.dtype).max, np.iinfo(box.dtype).max - 1
    return np.where(box.low <= low, -np.inf, box.low), np.where(box.high >= high, np.inf, box.high)


class ActionCodec:
    """A seat's `columns` are its own among the team's actions, or among a Box's axes."""

    def __init__(self, names: Sequence[Any], action_spaces: Sequence[Any], far: float):
        self.spaces, kind = list(action_spaces), _kind_of(names, action_spaces)
        self.parts: tuple[int, ...] = ()
        self.box: Bounds | None = None
        if kind is spaces.Box:
            low, high = zip(*map(_ends, self.spaces), strict=True)
            self.box = Bounds(_padded(low, 0.0), _padded(high, 0.0), far)
            self._is_whole = np.array([[each.dtype.kind != "f"] for each in self.spaces])
            self.columns = _padded([np.ones(each.shape) for each in self.spaces], 0) > 0
            self.masks, self.idle = self.columns, np.zeros(self.columns.shape[1], bool)
        else:
            counts = _padded([s.n if kind is spaces.Discrete else s.nvec for s in self.spaces], 0)
            widest = counts.max(axis=0)
            self.parts = tuple(widest.tolist()) if kind is spaces.MultiDiscrete else ()
            ranks = np.concatenate([np.arange(count) for count in widest])
            self.columns, self.idle = ranks < counts.repeat(widest, axis=1), ranks == 0
            self.masks = self.columns | self.idle  # a part that a seat lacks has one choice
            self._starts = _padded([each.start for each in self.spaces], 0)
        self.counts: list[int] = self.columns.sum(axis=1).tolist()

    @property
    def num_actions(self) -> int:
        return self.masks.shape[1]

    def members(self, actions: Any, seats: Any = ..., array: AsArray = np.asarray) -> Any:
        """(agents or these seats, copies, ...) actions as members of their spaces, but padded."""
        if self.box:
            return actions + array(self._is_whole[:, None])[seats] * (actions.round() - actions)
        return actions + array(self._starts[:, None] if self.parts else self._starts)[seats]

    def unpadded(self, seat: int, members: np.ndarray) -> np.ndarray:
        """One seat's, in the shape and type of its space."""
        space = self.spaces[seat]
        if not (self.parts or self.box):
            return members
        own = members[..., : int(np.prod(space.shape))]
        return own.reshape(members.shape[:-1] + space.shape).astype(space.dtype)

    def decode(self, actions: np.ndarray) -> list[Any]:
        """In one copy."""
        return self.listed(self.members(actions[:, None])[:, 0])

    def listed(self, members: np.ndarray) -> list[Any]:
        if self.parts or self.box:
            return [self.unpadded(seat, each) for seat, each in enumerate(members)]
        return members.tolist()

    def allows(self, masks: np.ndarray, actions: np.ndarray) -> Any:
        """For each seat, whether its mask allows its action."""
        if self.box:
            return np.ones(len(masks), bool)
        columns = actions.reshape(len(masks), -1) + np.cumsum([0, *self.parts[:-1]])
        return np.take_along_axis(masks, columns, axis=1).all(axis=1)

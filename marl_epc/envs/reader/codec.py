"""Between an environment's own spaces and the padded arrays that the learners use."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.acting import ActionCodec, parts_of
from marl_epc.envs.reader.images import Picture
from marl_epc.errors import UsageError

MASK = "action_mask"
_READABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Frame(NamedTuple):
    """One copy at one moment; or all, with their axis after that of the agents."""

    observations: np.ndarray  # (agents, values)
    masks: np.ndarray  # (agents, actions)
    alive: np.ndarray  # (agents,)


def modern(space: Any) -> Any:
    """A space of the old gym package as Gymnasium's."""
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":  # some declare whole-number bounds and emit fractions
            return spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
        case "Discrete":
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(modern(part) for part in space.spaces)
        case "Dict":
            return spaces.Dict({key: modern(part) for key, part in space.spaces.items()})
    return space


def _observed(space: Any, agent: str) -> spaces.Space:
    """The space without its action mask."""
    if isinstance(space, spaces.Dict):
        space = spaces.Dict({key: part for key, part in space.items() if key != MASK})
    for part in parts_of(space):
        if not isinstance(part, _READABLE):
            raise UsageError(
                f"--env: {agent} observes {part}, which is not supported. Use Box, Discrete, "
                "MultiDiscrete or MultiBinary spaces, or a Dict or Tuple of them."
            )
    return space


def _flat_mask(space: Any, mask: Any, axes: int) -> np.ndarray:
    """Join the parts of an action mask along the last axis, behind so many leading `axes`. They
    may be nested as Gymnasium's `sample` takes them."""
    if isinstance(mask, Mapping):
        parts = [_flat_mask(part, mask[key], axes) for key, part in space.items()]
    elif isinstance(mask, tuple | list) and (
        isinstance(mask[0], tuple | Mapping) or np.ndim(mask[0]) > axes
    ):
        inner = space.spaces if isinstance(space, spaces.Tuple) else [space] * len(mask)
        parts = [_flat_mask(*pair, axes) for pair in zip(inner, mask, strict=True)]
    else:
        return np.asarray(mask, bool)
    return np.concatenate(parts, axis=-1)


def _flatten(space: Any, value: Any, out: np.ndarray) -> int:
    """As Gymnasium's `flatten`, but behind any axes, and with no cast to the declared type. It
    fills the start of `out`, and returns how many values that is."""
    leading, size = out.shape[:-1], 0
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
        if isinstance(value, Mapping) and (missing := [key for key in parts if key not in value]):
            raise UsageError(f"--env: an observation lacks the key {missing[0]!r} of its space.")
        for key, part in parts.items():
            size += _flatten(part, value[key], out[..., size:])
        return size
    value, size = np.asarray(value), math.prod(space.shape)
    if value.shape[: len(leading)] != leading or value.size != math.prod(leading) * size:
        raise UsageError(
            f"--env: an observation has the shape {value.shape}, which does not fit its space, "
            f"{space}. It must be {leading + space.shape}: any agents and copies, then the space's."
        )
    value = value.reshape(*leading, size)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        choices = value - np.ravel(space.start)
        if not leading and not ((choices >= 0) & (choices < counts)).all():
            raise UsageError(
                f"--env: an observation is {value}, outside its {space}. Make them agree."
            )
        value = choices.repeat(counts, axis=-1) == np.concatenate([*map(np.arange, counts)])
    out[..., : value.shape[-1]] = value
    return value.shape[-1]


def _without_mask(seen: Any, space: Any) -> Any:
    is_wrapped = isinstance(seen, dict) and not isinstance(space, spaces.Dict)
    return seen.get("observation", seen) if is_wrapped else seen


def entry_of(value: Any, seat: int) -> Any:
    if isinstance(value, Mapping):
        return {key: entry_of(part, seat) for key, part in value.items()}
    return (
        tuple(entry_of(part, seat) for part in value) if isinstance(value, tuple) else value[seat]
    )


def _flat(value: Any) -> np.ndarray:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return np.concatenate([_flat(part) for part in value])
    return np.asarray(value, dtype=np.float32).ravel()


def flat_state(env: Any, kinds: str) -> np.ndarray:
    """One copy's. `kinds` is `--critic_state`. Raises NotImplementedError where there is none."""
    inner = getattr(env, "unwrapped", env)
    method = getattr(env, "state", getattr(inner, "state", None))
    method = getattr(inner, "get_state", method) if kinds == "any" else method
    if not callable(method) or (state := method()) is None:
        raise NotImplementedError
    if kinds == "array":
        return np.asarray(state, dtype=np.float32).ravel()
    space = modern(getattr(env, "state_space", None))
    if isinstance(space, spaces.Dict | spaces.Tuple) and isinstance(state, Mapping | tuple):
        state = spaces.flatten(space, state)
    return _flat(state)


class Codec:
    """Flattens observations, pads them to the widest, and masks the actions that a seat lacks."""

    def __init__(
        self,
        names: Sequence[Any],
        observed: Sequence[Any],
        acted: Sequence[Any],
        config: EnvOptions,
    ):
        self.names, self.declared = list(names), list(observed)
        self.spaces = [_observed(modern(s), n) for s, n in zip(observed, names, strict=True)]
        self.actions = ActionCodec(names, [*map(modern, acted)], config.far_bound)
        self.picture = (
            Picture.find(self.spaces, config.channels) if config.images == "conv" else None
        )
        self.widths = [spaces.flatdim(space) for space in self.spaces]
        self.declared_width = max(self.widths)
        if picture := self.picture:
            width = picture.size + (spaces.flatdim(picture.rest) if picture.rest else 0)
            self.widths = [width] * len(names)

    @functools.cached_property
    def is_uniform(self) -> bool:
        """Whether all agents have the same spaces."""
        return all(each == both[0] for both in (self.spaces, self.actions.spaces) for each in both)

    def by_seat(self, values: Any) -> list[Any]:
        """A mapping by agent name, a sequence or None, as one entry per seat."""
        if values is None or isinstance(values, Mapping):
            return [(values or {}).get(name) for name in self.names]
        return list(values)

    def _read(self, seat: int, seen: Any, info: Any, flat: np.ndarray, masks: np.ndarray) -> None:
        """Fill in (..., values) and narrow (..., actions), whatever the leading axes are."""
        space, picture, leading = self.spaces[seat], self.picture, flat.shape[:-1]
        for mask in self.given_masks(seat, seen, info, len(leading)):
            self._narrow(masks, seat, mask.reshape(*leading, -1))
        seen = _without_mask(seen, space)
        if picture:
            pixels = seen if picture.key is None else seen[picture.key]
            flat[..., : picture.size] = picture.flatten(pixels, leading)
            if picture.rest:
                _flatten(picture.rest, seen, flat[..., picture.size :])
        else:
            _flatten(space, seen, flat)

    def given_masks(self, seat: int, seen: object, info: object, axes: int = 0) -> list[np.ndarray]:
        """The action masks in an agent's observation and in its info, each as one array."""
        given = (each.get(MASK) for each in (seen, info) if isinstance(each, dict))
        return [_flat_mask(self.actions.spaces[seat], x, axes) for x in given if x is not None]

    def _narrow(self, masks: np.ndarray, seat: int, mask: np.ndarray) -> None:
        """Forbid in `masks` what the environment's `mask` forbids. One that allows nothing, as some
        give to the dead, is ignored, since the agent must still be given some action."""
        count = self.actions.counts[seat]
        if not mask.any():
            return
        if self.actions.box:
            raise UsageError(f"--env: {self.names[seat]} acts in a Box, which takes no {MASK}.")
        if mask.shape[-1] != count:
            raise UsageError(
                f"--env: the {MASK} of {self.names[seat]} has {mask.shape[-1]} values for {count} "
                "actions. Give one for each."
            )
        masks[..., self.actions.columns[seat]] &= mask | ~mask.any(axis=-1, keepdims=True)

    def encode(self, observations: Sequence[Any], infos: Sequence[Any]) -> Frame:
        """One copy. An agent whose observation is None sees zeros, and has its first action."""
        flat = np.zeros((len(self.names), max(self.widths)), dtype=np.float32)
        masks = self.actions.masks.copy()
        for seat, (seen, info) in enumerate(zip(observations, infos, strict=True)):
            if seen is None:
                masks[seat] = self.actions.idle
            else:
                self._read(seat, seen, info, flat[seat], masks[seat])
        return Frame(flat, masks, np.array([seen is not None for seen in observations]))

    def encode_batch(self, seen: Any, copies: int) -> tuple[np.ndarray, np.ndarray]:
        """Observations and masks, from what a `VectorEnv` observes."""
        flat = np.zeros((len(self.names), copies, max(self.widths)), np.float32)
        masks = self.actions.masks[:, None].repeat(copies, axis=1)
        if self.is_uniform and not isinstance(seen, list):
            self._read(0, seen, None, flat, masks)
        else:
            for seat in range(len(flat)):
                own = seen[seat] if isinstance(seen, list) else entry_of(seen, seat)
                self._read(seat, own, None, flat[seat], masks[seat])
        return flat, masks

    def _declared_space(self, seat: int) -> Any:
        """We sort a Dict's keys, and Gymnasium's `flatten` keeps their declared order."""
        space = self.spaces[seat]
        if not isinstance(space, spaces.Dict):
            return space
        return spaces.Dict([(k, space[k]) for k in self.declared[seat].spaces if k != MASK])

    def as_declared(self, observations: Sequence[Any]) -> np.ndarray:
        """One copy's, flattened in that order and padded, as an exported graph takes them."""
        flat = np.zeros((len(self.names), self.declared_width), np.float32)
        for seat, seen in enumerate(observations):
            if seen is not None:
                space = self._declared_space(seat)
                _flatten(space, _without_mask(seen, space), flat[seat])
        return flat

    def declared_columns(self) -> np.ndarray:
        """(agents, values): where each of ours is in that. A picture's are not yet shrunk."""
        rows = []
        for seat, ours in enumerate(self.spaces):
            theirs, picture = self._declared_space(seat), self.picture
            parts = dict(theirs.items()) if isinstance(ours, spaces.Dict) else {None: ours}
            ends = np.cumsum([*map(spaces.flatdim, parts.values())])
            *split, padding = np.split(np.arange(self.declared_width), ends)
            spans = dict(zip(parts, split, strict=True))
            first = [picture.cropped(spans.pop(picture.key)).ravel()] if picture else []
            keys = ours.spaces if isinstance(ours, spaces.Dict) else parts
            rest = (spans[key] for key in keys if key in spans)
            rows.append(np.concatenate([*first, *rest, padding]))
        return np.array(rows)

    def standardisation(self) -> tuple[np.ndarray, np.ndarray]:
        """(agents, values) means and deviations of values spread evenly between their bounds.

        Values that lie within [-1, 1] already, or have no useful bounds, get 0 and 1, as do
        observations with a picture.
        """
        means = np.zeros((len(self.names), max(self.widths)), dtype=np.float32)
        deviations = np.ones_like(means)
        for seat, space in enumerate(() if self.picture else self.spaces):
            box: Any = spaces.flatten_space(space)
            low, high = box.low.astype(float), box.high.astype(float)
            bound = np.maximum(np.abs(low), np.abs(high))
            wide = np.flatnonzero((bound > 1) & (bound < 1e4))
            means[seat, wide] = (low[wide] + high[wide]) / 2
            deviations[seat, wide] = (high[wide] - low[wide]) / np.sqrt(12)
        return means, np.where(deviations > 0, deviations, 1)

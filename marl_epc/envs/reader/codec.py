"""Between an environment's own spaces and the padded arrays that the learners use."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from marl_epc.envs.base import Info, Member
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.acting import ActionCodec, parts_of
from marl_epc.envs.reader.images import Picture
from marl_epc.errors import UsageError

MASK = "action_mask"
Names = Sequence[Hashable]
_READABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Frame(NamedTuple):
    """One copy at one moment; or all, with their axis after that of the agents."""

    observations: np.ndarray  # (agents, values)
    masks: np.ndarray  # (agents, actions)
    alive: np.ndarray  # (agents,)


def as_gymnasium(space: Any) -> Space:
    """A space of the old gym package as Gymnasium's."""
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":  # some declare whole-number bounds and emit fractions
            low, high = (np.full(space.shape, end, np.float32) for end in (space.low, space.high))
            return spaces.Box(low, high)
        case "Discrete":
            return spaces.Discrete(int(space.n), start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(
                space.nvec if hasattr(space, "nvec") else space.num_categories
            )
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(as_gymnasium(part) for part in space.spaces)
        case "Dict":
            return spaces.Dict({key: as_gymnasium(part) for key, part in space.spaces.items()})
    return space


def _readable_space(space: Space, agent: Hashable) -> Space:
    """The space without its action mask."""
    if isinstance(space := as_gymnasium(space), spaces.Dict):
        space = spaces.Dict({key: part for key, part in space.items() if key != MASK})
    for part in parts_of(space):
        if not isinstance(part, _READABLE):
            raise UsageError(
                f"--env: {agent} observes {part}, which is not supported. Use Box, Discrete, "
                "MultiDiscrete or MultiBinary spaces, or a Dict or Tuple of them."
            )
    return space


def _flat_mask(space: Any, mask: Member, axes: int) -> np.ndarray:
    """Join the parts of an action mask along the last axis, behind so many leading `axes`. They
    may be nested as Gymnasium's `sample` takes them."""
    if isinstance(mask, Mapping):
        return np.concatenate([_flat_mask(x, mask[key], axes) for key, x in space.items()], -1)
    is_sequence = isinstance(mask, tuple | list)
    if not (is_sequence and (isinstance(mask[0], tuple | Mapping) or np.ndim(mask[0]) > axes)):
        return np.asarray(mask, bool)
    inner = space.spaces if isinstance(space, spaces.Tuple) else [space] * len(mask)
    return np.concatenate([_flat_mask(*pair, axes) for pair in zip(inner, mask, strict=True)], -1)


def _flatten(space: Any, value: Member, out: np.ndarray) -> int:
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


def _without_mask(obs: Member, space: Space) -> Member:
    is_wrapped = isinstance(obs, dict) and not isinstance(space, spaces.Dict)
    return obs.get("observation", obs) if is_wrapped else obs


def map_leaves(function: Callable[[Member], Member], value: Member) -> Member:
    if isinstance(value, Mapping):
        return {key: map_leaves(function, part) for key, part in value.items()}
    is_tuple = isinstance(value, tuple)
    return tuple(map_leaves(function, part) for part in value) if is_tuple else function(value)


def entry_of(value: Member, index: int) -> Member:
    return map_leaves(lambda array: array[index], value)


def _flat_values(value: Member) -> np.ndarray:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return np.concatenate([_flat_values(part) for part in value])
    return np.asarray(value, dtype=np.float32).ravel()


def flat_state(env: object, critic_state: str) -> np.ndarray:
    """One copy's. `kinds` is `--critic_state`. Raises NotImplementedError where there is none."""
    inner = getattr(env, "unwrapped", env)
    method = getattr(env, "state", getattr(inner, "state", None))
    method = getattr(inner, "get_state", method) if critic_state == "any" else method
    if not callable(method) or (state := method()) is None:
        raise NotImplementedError
    if critic_state == "array":
        return np.asarray(state, dtype=np.float32).ravel()
    space = as_gymnasium(getattr(env, "state_space", None))
    if isinstance(space, spaces.Dict | spaces.Tuple) and isinstance(state, Mapping | tuple):
        state = spaces.flatten(space, state)
    return _flat_values(state)


class Codec:
    """Flattens observations, pads them to the widest, and masks the actions that a seat lacks."""

    def __init__(self, names: Names, observed: list[Space], acted: list[Space], config: EnvOptions):
        self.names, self.declared = list(names), list(observed)
        self.spaces = [*map(_readable_space, observed, names)]
        self.actions = ActionCodec(names, [*map(as_gymnasium, acted)], config.far_bound)
        reads_pictures = config.images == "conv"
        self.picture = Picture.find(self.spaces, config.channels) if reads_pictures else None
        self.widths = [spaces.flatdim(space) for space in self.spaces]
        self.declared_width = max(self.widths)
        if picture := self.picture:
            width = picture.size + (spaces.flatdim(picture.rest) if picture.rest else 0)
            self.widths = [width] * len(names)

    @functools.cached_property
    def is_uniform(self) -> bool:
        """Whether all agents have the same spaces."""
        return all(each == both[0] for both in (self.spaces, self.actions.spaces) for each in both)

    def by_seat(self, values: Member) -> list[Member]:
        """A mapping by agent name, a sequence or None, as one entry per seat."""
        if values is None or isinstance(values, Mapping):
            return [(values or {}).get(name) for name in self.names]
        return list(values)

    def _read(
        self, seat: int, obs: Member, info: Info, flat: np.ndarray, masks: np.ndarray
    ) -> None:
        """Fill in (..., values) and narrow (..., actions), whatever the leading axes are."""
        space, picture, leading = self.spaces[seat], self.picture, flat.shape[:-1]
        for mask in self.given_masks(seat, obs, info, len(leading)):
            self._apply_mask(masks, seat, mask.reshape(*leading, -1))
        obs = _without_mask(obs, space)
        if picture:
            pixels = obs if picture.key is None else obs[picture.key]
            flat[..., : picture.size] = picture.flatten(pixels, leading)
            if picture.rest:
                _flatten(picture.rest, obs, flat[..., picture.size :])
        else:
            _flatten(space, obs, flat)

    def given_masks(self, seat: int, obs: object, info: object, axes: int = 0) -> list[np.ndarray]:
        """The action masks in an agent's observation and in its info, each as one array."""
        given = (each.get(MASK) for each in (obs, info) if isinstance(each, dict))
        return [_flat_mask(self.actions.spaces[seat], x, axes) for x in given if x is not None]

    def _apply_mask(self, masks: np.ndarray, seat: int, mask: np.ndarray) -> None:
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

    def encode(self, observations: Sequence[Member], infos: Sequence[Info]) -> Frame:
        """One copy. An agent whose observation is None sees zeros, and has its first action."""
        flat = np.zeros((len(self.names), max(self.widths)), dtype=np.float32)
        masks = self.actions.masks.copy()
        for seat, (observation, info) in enumerate(zip(observations, infos, strict=True)):
            if observation is None:
                masks[seat] = self.actions.idle
            else:
                self._read(seat, observation, info, flat[seat], masks[seat])
        return Frame(flat, masks, np.array([each is not None for each in observations]))

    def encode_batch(self, batch: Member, copies: int) -> tuple[np.ndarray, np.ndarray]:
        """Observations and masks, from what a `VectorEnv` observes."""
        flat = np.zeros((len(self.names), copies, max(self.widths)), np.float32)
        masks = self.actions.masks[:, None].repeat(copies, axis=1)
        if self.is_uniform and not isinstance(batch, list):
            self._read(0, batch, None, flat, masks)
        else:
            for seat in range(len(flat)):
                own = batch[seat] if isinstance(batch, list) else entry_of(batch, seat)
                self._read(seat, own, None, flat[seat], masks[seat])
        return flat, masks

    def _declared_space(self, seat: int) -> Any:
        space, declared = self.spaces[seat], getattr(self.declared[seat], "spaces", ())
        if not isinstance(space, spaces.Dict):
            return space
        return spaces.Dict([(key, space[key]) for key in declared if key != MASK])

    def as_declared(self, observations: Sequence[Member]) -> np.ndarray:
        """One copy's, flattened in that order and padded, as an exported graph takes them."""
        flat = np.zeros((len(self.names), self.declared_width), np.float32)
        for seat, observation in enumerate(observations):
            if observation is not None:
                space = self._declared_space(seat)
                _flatten(space, _without_mask(observation, space), flat[seat])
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

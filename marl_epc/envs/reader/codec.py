"""Convert a user's observations and action masks, whatever their spaces, into the flat, padded
arrays that the learners use."""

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
"""The names of a team's agents, in order. PettingZoo allows any hashable value as a name."""
_READABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Frame(NamedTuple):
    """The flattened observations, the action masks and who is alive, at one moment in one instance
    of an environment. For a batch of instances, each array has an axis over them after that of the
    agents."""

    observations: np.ndarray  # (agents, values)
    masks: np.ndarray  # (agents, actions)
    alive: np.ndarray  # (agents,)


def as_gymnasium(space: Any) -> Space:
    """Convert a space from the old gym package or from JaxMARL into the equivalent Gymnasium space.
    Any other space is returned unchanged."""
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":  # some declare whole-number bounds and emit fractions
            low, high = (np.full(space.shape, end, np.float32) for end in (space.low, space.high))
            return spaces.Box(low, high)
        case "Discrete":
            return spaces.Discrete(int(space.n), start=getattr(space, "start", 0))
        case "MultiDiscrete":
            counts = space.nvec if hasattr(space, "nvec") else space.num_categories
            return spaces.MultiDiscrete(counts)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(as_gymnasium(part) for part in space.spaces)
        case "Dict":
            return spaces.Dict({key: as_gymnasium(part) for key, part in space.spaces.items()})
    return space


def _readable_space(space: Space, agent: Hashable) -> Space:
    """Return an agent's observation space as a Gymnasium space without its "action_mask" key. Raise
    a UsageError if it has a part that we cannot flatten."""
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
    """Join the parts of an action mask, which may be nested in dicts and tuples like its action
    `space`, into one boolean array. `axes` is the number of batch axes that come before each part's
    own."""
    if isinstance(mask, Mapping):
        return np.concatenate([_flat_mask(x, mask[key], axes) for key, x in space.items()], -1)
    is_sequence = isinstance(mask, tuple | list)
    if not (is_sequence and (isinstance(mask[0], tuple | Mapping) or np.ndim(mask[0]) > axes)):
        return np.asarray(mask, bool)
    inner = space.spaces if isinstance(space, spaces.Tuple) else [space] * len(mask)
    return np.concatenate([_flat_mask(*pair, axes) for pair in zip(inner, mask, strict=True)], -1)


def _flatten(space: Any, value: Member, out: np.ndarray) -> int:
    """Write an observation into the start of the last axis of `out`, and return how many values
    that took.

    As in Gymnasium's `flatten`, discrete values become one-hot. Unlike there, `value` may have the
    leading batch axes of `out`, and is not cast to the dtype of its space.
    """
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
    """Apply `function` to each array in nested dicts and tuples, and return the results in the same
    nesting."""
    if isinstance(value, Mapping):
        return {key: map_leaves(function, part) for key, part in value.items()}
    is_tuple = isinstance(value, tuple)
    return tuple(map_leaves(function, part) for part in value) if is_tuple else function(value)


def entry_of(value: Member, index: int) -> Member:
    """Take `index` along the first axis of each array in nested dicts and tuples."""
    return map_leaves(lambda array: array[index], value)


def _flat_values(value: Member) -> np.ndarray:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return np.concatenate([_flat_values(part) for part in value])
    return np.asarray(value, dtype=np.float32).ravel()


def flat_state(env: object, critic_state: str) -> np.ndarray:
    """Return the global state of one instance of a user's environment as a flat vector, or raise
    NotImplementedError if it has none.

    With `critic_state` "any" it comes from `get_state()` or `state()`, and may be nested. With
    "array" it comes from `state()` alone.
    """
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
    """Converts between a user's environment and the learners' arrays, given the agents' `names` and
    their observation (`observed`) and action (`acted`) spaces.

    Observations are flattened and padded with zeros to the widest. Action masks are padded too, and
    forbid the actions that an agent lacks. The attribute `actions` converts actions the other way.
    """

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
        """Whether all agents have the same observation space and the same action space."""
        return all(each == both[0] for both in (self.spaces, self.actions.spaces) for each in both)

    def by_seat(self, values: Member) -> list[Member]:
        """Turn a dict by agent name, or a sequence, into a list in the order of the team. An agent
        that is missing gets None, and so do all agents if `values` is None."""
        if values is None or isinstance(values, Mapping):
            return [(values or {}).get(name) for name in self.names]
        return list(values)

    def _read(
        self, seat: int, obs: Member, info: Info, flat: np.ndarray, masks: np.ndarray
    ) -> None:
        """Flatten the observation `obs` of the agent with index `seat` into `flat`, and apply to
        `masks` any action mask in `obs` or `info`. Both arrays are changed in place, and may have
        leading batch axes."""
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
        """List the action masks that the environment put in the observation and in the info of the
        agent with index `seat`, each as one flat array. `axes` is the number of leading batch
        axes."""
        given = (each.get(MASK) for each in (obs, info) if isinstance(each, dict))
        return [_flat_mask(self.actions.spaces[seat], x, axes) for x in given if x is not None]

    def _apply_mask(self, masks: np.ndarray, seat: int, mask: np.ndarray) -> None:
        """Forbid in `masks`, in place, the actions that the environment's `mask` forbids the agent
        with index `seat`. A mask that allows nothing, as some environments give to the dead, is
        ignored, since the agent must still be given some action."""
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
        """Flatten the agents' observations in one instance of the environment, and gather their
        action masks. An agent whose observation is None counts as dead: it observes zeros, and may
        take only its first action."""
        flat = np.zeros((len(self.names), max(self.widths)), dtype=np.float32)
        masks = self.actions.masks.copy()
        for seat, (observation, info) in enumerate(zip(observations, infos, strict=True)):
            if observation is None:
                masks[seat] = self.actions.idle
            else:
                self._read(seat, observation, info, flat[seat], masks[seat])
        return Frame(flat, masks, np.array([each is not None for each in observations]))

    def encode_batch(self, batch: Member, copies: int) -> tuple[np.ndarray, np.ndarray]:
        """Flatten `batch`, the observations of a vectorised environment with `copies` parallel
        instances, and extract any action masks from it. Return (agents, copies, values)
        observations and (agents, copies, actions) masks."""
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
        """Return the observation space of the agent with index `seat`, with a Dict's keys in the
        order in which the environment declared them. Training sorts the keys, but an exported
        network takes them in the declared order."""
        space, declared = self.spaces[seat], getattr(self.declared[seat], "spaces", ())
        if not isinstance(space, spaces.Dict):
            return space
        return spaces.Dict([(key, space[key]) for key in declared if key != MASK])

    def as_declared(self, observations: Sequence[Member]) -> np.ndarray:
        """Flatten the agents' observations into (agents, values), in the form that an exported ONNX
        graph takes: with a Dict's keys in their declared order, any picture at full size, and zeros
        as padding."""
        flat = np.zeros((len(self.names), self.declared_width), np.float32)
        for seat, observation in enumerate(observations):
            if observation is not None:
                space = self._declared_space(seat)
                _flatten(space, _without_mask(observation, space), flat[seat])
        return flat

    def declared_columns(self) -> np.ndarray:
        """Return (agents, values) indices that reorder observations from the form that an exported
        graph takes, with a Dict's keys as declared, to the order used in training. Any picture
        comes first, cropped but not yet shrunk."""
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
        """Return (agents, values) means and standard deviations with which to scale observations,
        on the assumption that each value is uniform between the bounds of its space.

        A value that lies within [-1, 1] already, or has no useful bounds, gets mean 0 and deviation
        1. So does every value of an observation with a picture.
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

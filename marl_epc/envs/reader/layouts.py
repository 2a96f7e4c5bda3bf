"""Split a user's observation into the agent's own values and *sets*, which are unordered tables of
entities such as the other agents.

Networks pool over a set, so their weights fit any team size. The sets are given by
`--entity_layout`, or are found among the keys of a Dict observation.
"""

import re
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_epc.envs.adapters.sizes import count_for, observed_with
from marl_epc.envs.base import Entity, Layout
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.codec import Codec
from marl_epc.errors import UsageError

MASK_ENDING = "_mask"
_ONE_HOT = (spaces.Discrete, spaces.MultiDiscrete)


def parse_layout(text: str, num_agents: int, width: int) -> tuple[Layout, np.ndarray]:
    """Parse the user's description of a flat observation of `width` values. For example, "4,Nx2"
    means 4 values about the agent itself, then N = `num_agents` entities of 2 values each.

    Return the layout, and the indices that reorder the observation to fit it: the entities first,
    and then the agent's own values.
    """
    entities: list[Entity] = []
    set_columns: list[np.ndarray] = []
    own_columns: list[np.ndarray] = []
    start = 0
    for part in text.replace(" ", "").upper().split(","):
        found = re.fullmatch(r"(?:(.+)X)?([1-9]\d{0,5})", part)
        count = count_for(found[1], num_agents) if found and found[1] else None
        if not found or (found[1] and count is None):
            raise UsageError(
                f"--entity_layout: cannot read {part!r}. Write a width, or COUNTxWIDTH with a "
                "count such as 3, N, N-1 or 2N."
            )
        size = int(found[2])
        if count is not None:
            entities.append(Entity(f"set_{len(entities)}", size, max(count, 0)))
            size = entities[-1].size
        columns = own_columns if count is None else set_columns
        columns.append(np.arange(start, start + min(size, width)))
        start += size
    if start != width or not own_columns:
        raise UsageError(
            f"--entity_layout describes {start} values for {num_agents} agents, and the "
            f"observation has {width}. It must cover them all, with at least one plain width."
        )
    layout = Layout(tuple(entities), own=sum(map(len, own_columns)))
    return layout, np.concatenate([*set_columns, *own_columns])


def key_columns(codec: Codec) -> dict[str, np.ndarray]:
    """Map each key of the agents' Dict observation space, which `codec` holds, to the indices of
    its values in the flattened observation. A picture's key is left out. The result is empty unless
    all agents observe Dicts of the same shapes."""
    space = codec.spaces[0]
    is_common = all(_shapes(each) == _shapes(space) for each in codec.spaces)
    if not (isinstance(space, spaces.Dict) and is_common):
        return {}
    start, columns = codec.picture.size if codec.picture else 0, {}
    for key, part in space.items():
        if not (codec.picture and key == codec.picture.key):
            columns[key] = np.arange(start, start + spaces.flatdim(part))
            start += len(columns[key])
    return columns


def _shapes(space: spaces.Space) -> dict[str, tuple[int, ...] | None]:
    return {key: x.shape for key, x in space.items()} if isinstance(space, spaces.Dict) else {}


def set_keys(config: EnvOptions, codec: Codec, targets: str | None) -> list[str]:
    """List the keys of a Dict observation that hold unordered sets of entities, such as the other
    agents, over which the networks should pool.

    Such a key holds an (entities, values) Box that grows with the team, or has a key NAME_mask
    beside it, or is `targets`, the key that lists the targets of actions such as "attack enemy j".
    Other Boxes of two axes, such as maps, count only with `--dict_sets all`.
    """
    space: Any = codec.spaces[0]
    own, size = key_columns(codec), len(codec.names)
    tables = [k for k in own if isinstance(space[k], spaces.Box) and len(space[k].shape) == 2]
    masks = {f"{key}{MASK_ENDING}" for key in tables}
    tables = [key for key in tables if key not in masks]

    def grows(key: str) -> bool:
        values = (2, 3, 8, 16, 32) if config.team_size_arg else ()
        others = (observed_with(config, value, value) for value in values)
        resized = (each[0] for each in others if len(each) not in (0, size))
        return any(_shapes(other)[key] != space[key].shape for other in resized)

    is_all = config.dict_sets == "all"
    return [k for k in tables if is_all or k == targets or f"{k}{MASK_ENDING}" in own or grows(k)]


def with_dict_sets(codec: Codec, layout: Layout, names: list[str]) -> tuple[Layout, np.ndarray]:
    """Arrange a Dict observation so that networks can pool over the keys in `names`, each of which
    lists entities such as the other agents. Return the new layout of the inputs, and the indices
    that reorder the flattened observation to fit it.

    `layout` describes the observation as it was, and any picture stays first. If a key NAME_mask
    says which entities are present, its flag is appended to each entity's values.
    """
    space: Any = codec.spaces[0]
    own = key_columns(codec)
    entities, order = [*layout.entities], [np.arange(layout.size - layout.own)]
    for key in names:
        members = own.pop(key).reshape(space[key].shape)
        if (mask := own.pop(f"{key}{MASK_ENDING}", None)) is not None:
            if len(mask) != len(members) or isinstance(space[f"{key}{MASK_ENDING}"], _ONE_HOT):
                raise UsageError(
                    f"--env: {key}{MASK_ENDING} must be a MultiBinary or a Box with a 0 or 1 for "
                    f"each of the {len(members)} rows of {key}. Make it so, or rename it."
                )
            members = np.column_stack([members, mask])
        # A module cannot have just any name.
        name = f"set_{len(entities)}"
        entities.append(Entity(name, members.shape[1], len(members), mask is not None))
        order.append(members.ravel())
    inputs = Layout(tuple(entities), sum(map(len, own.values())), bytes=layout.bytes)
    return inputs, np.concatenate([*order, *own.values()])


def sources(codec: Codec, layout: Layout, columns: np.ndarray) -> list[dict[str, float]]:
    """Find which keys of a Dict observation each part of the networks' inputs comes from, for
    reports and error messages. The parts are each group of entities in `layout`, such as the other
    agents, and lastly the agent's own values.

    `columns` gives each input's index in the flattened observation. For each part, the result maps
    keys to the fraction of their values that go there, as in {"enemies": 1.0}.
    """
    parts = np.split(columns, np.cumsum([entity.size for entity in layout.entities]))
    keys = [(key, span) for key, span in key_columns(codec).items() if span.size]
    shares = [{key: np.isin(span, part).mean() for key, span in keys} for part in parts]
    return [{key: share for key, share in each.items() if share} for each in shares]


def check_cuts(codec: Codec, layout: Layout, columns: np.ndarray) -> None:
    """Catch a user's `--entity_layout` that assumes the wrong order of a Dict observation's keys.
    Raise a UsageError if a group of entities in `layout` would take its values from several keys
    and use only part of one. `columns` gives each network input's index in the flattened
    observation."""
    for entity, keys in zip(layout.entities, sources(codec, layout, columns), strict=False):
        if len(keys) > 1 and min(keys.values()) < 1:
            order = ", ".join(f"{key} ({len(span)})" for key, span in key_columns(codec).items())
            raise UsageError(
                f"--entity_layout: its set of {entity.count}x{entity.width} would mix parts of "
                f"{' and '.join(map(str, keys))}. A Dict's values come in the order {order}. Write "
                "it in that order, or drop it: with --team_size_arg a Box that grows is a set."
            )


def target_set(codec: Codec, layout: Layout, columns: np.ndarray, key: str) -> Entity:
    """Find the network inputs that describe the targets of actions such as "attack enemy j", so
    that the policy can score each action from its target. Return the group of entities in `layout`
    that comes from the Dict observation's `key`, such as "enemies".

    `columns` gives each input's index in the flattened observation. Raise a UsageError if there is
    no such group, or the agents lack a common Discrete space with an action for each of its
    entities.
    """
    feeds = sources(codec, layout, columns) if layout.has_sets and key_columns(codec) else []
    found = next((e for e, keys in zip(layout.entities, feeds, strict=False) if key in keys), None)
    if found is None:
        raise UsageError(
            f"--env: action_targets is {key!r}, which is not read as a set. Name a Box of two axes "
            "in a Dict that all agents observe, and leave --dict_sets on."
        )
    kind = codec.actions
    if kind.parts or kind.box or not kind.columns.all() or kind.num_actions < (found.count or 0):
        raise UsageError(
            f"--env: with action_targets, all agents need one Discrete space that ends in an "
            f"action for each of the {found.count} rows of {key}."
        )
    return found

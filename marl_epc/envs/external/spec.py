"""Find out what another package's environment is like, by playing it for a moment."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.base import MAX_AGENTS, SEAT_CODE_BITS, Entity, Layout, Spec
from marl_epc.envs.external.adapters import Adapter, make_adapter
from marl_epc.envs.external.codec import Codec
from marl_epc.envs.external.counts import count_for
from marl_epc.envs.external.randomness import own_globals
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError

TIME_LIMIT = 1000
"""For environments that never end by themselves. One that declares a longer limit keeps it."""


class Probe(NamedTuple):
    spec: Spec
    codec: Codec
    state_width: int
    """Of the environment's `state()`; 0 where that is not used."""


_probes: dict[str, Probe] = {}


def parse_layout(text: str, num_agents: int, width: int) -> tuple[Layout, np.ndarray]:
    """The layout that `--entity_layout` describes, and the order of columns that fits it."""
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
        (set_columns if found[1] else own_columns).append(
            np.arange(start, start + min(size, width))
        )
        start += size
    if start != width or not own_columns:
        raise UsageError(
            f"--entity_layout describes {start} values for {num_agents} agents, and the "
            f"observation has {width}. It must cover them all, with at least one plain width."
        )
    layout = Layout(tuple(entities), own=sum(map(len, own_columns)))
    return layout, np.concatenate([*set_columns, *own_columns])


def probe(config: EnvOptions, num_agents: int | None) -> Probe:
    """At this team size or, for None, at the environment's own."""
    setting = (
        config.env,
        config.env_args,
        config.team_size_arg,
        config.growing_args,
        config.entity_layout,
        config.success,
    )
    key = repr((setting, num_agents))
    if key not in _probes:
        if config.team_size_arg in config.env_args:
            raise UsageError(
                f"--env_args sets the team size, {config.team_size_arg}. Use --num_agents."
            )
        try:
            with own_globals():
                adapter = make_adapter(config, num_agents)
                with contextlib.closing(adapter.env):
                    _probes[key] = _examine(adapter, config, num_agents)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"--env {config.env} failed on a first try with {type(error).__name__}: {error}. "
                "Check the environment and --env_args."
            ) from error
    return _probes[key]


def _examine(adapter: Adapter, config: EnvOptions, num_agents: int | None) -> Probe:
    codec, size = adapter.codec, len(adapter.codec.names)
    if num_agents not in (None, size):
        raise UsageError(
            f"--env {config.env} has {size} agents, not {num_agents}. To change the team size, as "
            "--num_agents and --stages do, name the argument that sets it with --team_size_arg."
        )
    if size > MAX_AGENTS:
        raise UsageError(f"--env {config.env} has {size} agents, and the limit is {MAX_AGENTS}.")

    frame, rng = adapter.reset(0), np.random.default_rng(0)
    state_width = 0
    if not config.team_size_arg:  # a global state grows with the team
        with contextlib.suppress(NotImplementedError, AttributeError, TypeError):
            state_width = np.asarray(adapter.env.state(), dtype=np.float32).size
    has_success = config.success == "termination"
    for _ in range(TIME_LIMIT):
        result = adapter.step((rng.random(frame.masks.shape) * frame.masks).argmax(axis=1))
        frame, has_success = result.frame, has_success or result.success is not None
        if result.truncated or not frame.alive.any():
            break

    width, (means, deviations) = max(codec.widths), codec.standardisation()
    inputs = observation = Layout((), own=width)
    columns: Any = slice(None)
    if config.entity_layout:
        if min(codec.widths) != width:
            raise UsageError("--entity_layout needs all agents to have the same observation space.")
        inputs, columns = parse_layout(config.entity_layout, size, width)
    # Agents are alike if they have the same spaces and, but for a number, the same name.
    roles = tuple(
        f"{re.sub(r'[_ -]?[0-9]+$', '', str(name))}/{count}"
        for name, count in zip(codec.names, codec.counts, strict=True)
    )
    kinds = list(zip(roles, codec.widths, strict=True))
    spec = Spec(
        num_agents=size,
        num_actions=max(codec.counts),
        observation=observation,
        inputs=inputs,
        features=lambda seen, seats: ((seen - means[seats]) / deviations[seats])[..., columns],
        state=Layout(inputs.entities, inputs.own + (state_width or inputs.own) + SEAT_CODE_BITS),
        kinds=tuple(list(dict.fromkeys(kinds)).index(kind) for kind in kinds),
        roles=roles,
        time_limit=max(TIME_LIMIT, adapter.limit or 0),
        budget=(500_000, 250_000),
        needs_seat_code=True,
        has_success=has_success,
        measures=tuple(result.measures),
    )
    return Probe(spec, codec, state_width)

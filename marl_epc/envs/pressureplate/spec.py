"""PressurePlate's arguments, and how it describes itself to the learners."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs.arrays import Values, library_of, look_up
from marl_epc.envs.base import Entity, Layout, Spec
from marl_epc.envs.built_in import Options
from marl_epc.envs.pressureplate.level import Level, parse_level, standard_level
from marl_epc.errors import UsageError
from marl_epc.utils.options import option
from marl_epc.utils.textfiles import read_text

STATE_EXTRAS = 11
"""The values that `PressurePlate._state` adds to the position features."""


@dataclass(frozen=True)
class Arguments:
    """What `--env_args` takes."""

    observations: Literal["original", "live"] = option(
        "original", "original freezes the agents and doors layers, as the reference does"
    )
    sensor_range: int = option(4, "the window is this many cells wide, plus one", low=0, high=16)
    walls: bool = option(False, "add a fifth window that shows walls and the level's edge")
    features: Literal["position", "raw"] = option(
        "position", "what the networks get for x and y: position features, or both scaled to 0..1"
    )
    level: str | None = option(None, "a level file, or the drawing itself")

    def __post_init__(self) -> None:
        if self.sensor_range % 2:
            raise UsageError(
                f"sensor_range must be even, to centre the window, not {self.sensor_range}."
            )

    @property
    def layers(self) -> tuple[str, ...]:
        return ("agents", "plates", "doors", "goal", *(["walls"] if self.walls else []))

    @property
    def file(self) -> str | None:
        return None if self.level is None or "\n" in self.level else self.level

    def custom_level(self) -> Level | None:
        if self.level is None:
            return None
        if self.file is None:
            return parse_level(self.level, "the level")
        return parse_level(read_text(self.level), self.level)

    def level_for(self, num_agents: int) -> Level:
        level = self.custom_level() or standard_level(num_agents)
        if level.num_agents != num_agents:
            raise UsageError(
                f"The level given in --env_args is for {level.num_agents} agents, not "
                f"{num_agents}. Drop --num_agents, and use --stages 1."
            )
        return level


def resolve(arguments: Arguments) -> tuple[int | None, dict[str, str]]:
    """A level of one's own fixes the team size, and the run keeps its drawing."""
    level = arguments.custom_level()
    return (level.num_agents, {"level": "\n".join(level.rows)}) if level else (None, {})


def is_crowded(given: Options, sizes: Sequence[int]) -> bool:
    """Whether this is one stage on the official level for 5 or 6.

    There an agent gains by pushing to a door, though that delays the door's holder and so the
    whole team. On its own reward it never learns to stand aside.
    """
    official = not any(key.strip().lower() == "level" and value for key, value in given.items())
    return official and list(sizes) in ([5], [6])


class PositionFeatures:
    """Features that mean the same in teams of every size.

    In order: x, one-hot; height in the room together with the side of its door, one-hot; "this
    is my room"; "I am the runner"; then the rooms to my own and to the top, as shares of the level.
    Only the last four depend on the seat, so two small tables stand in for one of gigabytes.
    """

    def __init__(self, level: Level):
        last = level.num_agents - 1
        rooms = np.array([level.room_of(y) for y in range(level.height)])
        floors = np.array([level.height - level.added_rows, *(door[0][1] for door in level.doors)])
        # Added rows count as the lowest usual one, so that all standard levels have one width.
        heights = np.maximum(floors[rooms] - np.arange(level.height), rooms == 0)
        span = heights.max() + 1
        places = heights + span * np.array([level.is_left(room) for room in rooms])
        self.size = int(level.width + 2 * span + 4)
        self._width, self._height = level.width, level.height

        y, x = np.divmod(np.arange(level.height * level.width), level.width)
        one_hots = np.eye(level.width)[x], np.eye(2 * span)[places[y]]
        self._by_cell = np.concatenate(one_hots, axis=1, dtype=np.float32)
        seat, room = np.broadcast_arrays(np.arange(last + 1)[:, None], rooms)
        parts = [seat == room, seat == last, (seat - room) / last, (last - room) / last]
        self._by_seat = np.stack(parts, axis=-1, dtype=np.float32).reshape(-1, 4)

    def at(self, seats: Values, x: Values, y: Values) -> list[Values]:
        """Return the position features of agents at (x, y), as two arrays to be concatenated.

        `x` and `y` have one shape, to which `seats`, the agents' indices in the team, broadcasts.
        The features lie along a new last axis.
        """
        by_cell = look_up(self._by_cell, y * self._width + x)
        return [by_cell, look_up(self._by_seat, seats * self._height + y)]


def _steps_from_scratch(size: int) -> int:
    return 40_000 * size**2 if size <= 4 else 1_500_000 if size == 5 else 700_000 * size


def describe(level: Level, arguments: Arguments) -> Spec:
    """The spec of a level."""
    size = level.num_agents
    windows = tuple(Entity(name, (arguments.sensor_range + 1) ** 2) for name in arguments.layers)
    cells = sum(window.size for window in windows)
    position = PositionFeatures(level)
    count = position.size
    scale = np.array([1] * cells + [level.width, level.height], dtype=np.float32)

    def with_position(observations: Values, seats: Values) -> Values:
        layers, x, y = observations[..., :cells], observations[..., -2], observations[..., -1]
        by_cell, by_seat = position.at(seats, x, y)
        return library_of(observations).concatenate([layers, by_cell, by_seat], axis=-1)

    def scaled(observations: Values, _seats: Values) -> Values:
        return observations / library_of(observations).asarray(scale)

    raw = arguments.features == "raw"
    observation = Layout(windows, own=2, binary=cells)
    return Spec(
        num_agents=size,
        num_actions=5,
        observation=observation,
        inputs=observation if raw else Layout(windows, own=count, binary=cells + count - 2),
        features=scaled if raw else with_position,
        features_use_seat=not raw,
        state=Layout((), own=count + STATE_EXTRAS, binary=count - 2),
        kinds=(0,) * size,
        roles=(*("left" if level.is_left(room) else "right" for room in range(size - 1)), "runner"),
        ranked=True,
        needs_seat_code=raw,
        time_limit=25 * size,
        # Returns, and the steps that it takes to improve them, grow with the cube of the team.
        budget=(_steps_from_scratch(size), max(500_000, 60_000 * size, 150 * size**3)),
    )

"""PressurePlate's arguments, and how it describes itself to the learners."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs.base import Entity, Layout, Spec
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

    def custom_level(self) -> Level | None:
        if self.level is None:
            return None
        if "\n" in self.level:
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


def position_features(level: Level) -> np.ndarray:
    """(seats, height, width, features) that mean the same in teams of every size.

    In order: x, one-hot; height in the room together with the side of its door, one-hot; "this
    is my room"; "I am the runner"; then the rooms to my own and to the top, as shares of the level.
    """
    last = level.num_agents - 1
    rooms = np.array([level.room_of(y) for y in range(level.height)])
    floors = np.array([level.height, *(door[0][1] for door in level.doors)])
    heights = floors[rooms] - np.arange(level.height)
    span = heights.max() + 1
    places = heights + span * np.array([level.is_left(room) for room in rooms])
    seat, room = np.arange(last + 1)[:, None, None, None], rooms[None, :, None, None]
    parts = [
        np.eye(level.width)[None, None],
        np.eye(2 * span)[places][None, :, None],
        seat == room,
        seat == last,
        (seat - room) / last,
        (last - room) / last,
    ]
    shape = (last + 1, level.height, level.width)
    full = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts]
    return np.concatenate(full, axis=-1, dtype=np.float32)


def _steps_from_scratch(size: int) -> int:
    return 40_000 * size**2 if size <= 4 else 1_500_000 if size == 5 else 700_000 * size


def describe(level: Level, arguments: Arguments) -> Spec:
    """The spec of a level."""
    size = level.num_agents
    windows = tuple(Entity(name, (arguments.sensor_range + 1) ** 2) for name in arguments.layers)
    cells = sum(window.size for window in windows)
    table = position_features(level)
    count = table.shape[-1]
    flat_table = table.reshape(-1, count)
    scale = np.array([1] * cells + [level.width, level.height], dtype=np.float32)

    def with_position(observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
        place = (observations[..., -1] * level.width + observations[..., -2]).astype(np.intp)
        position = flat_table.take(seats * (level.height * level.width) + place, axis=0)
        return np.concatenate([observations[..., :cells], position], axis=-1)

    raw = arguments.features == "raw"
    observation = Layout(windows, own=2, binary=cells)
    return Spec(
        num_agents=size,
        num_actions=5,
        observation=observation,
        inputs=observation if raw else Layout(windows, own=count, binary=cells + count - 2),
        features=(lambda observations, _: observations / scale) if raw else with_position,
        state=Layout((), own=count + STATE_EXTRAS, binary=count - 2),
        kinds=(0,) * size,
        roles=(*("left" if level.is_left(room) else "right" for room in range(size - 1)), "runner"),
        ranked=True,
        needs_seat_code=raw,
        time_limit=25 * size,
        budget=(_steps_from_scratch(size), max(500_000, 60_000 * size)),
    )

"""PressurePlate's `--env_args`, its network inputs, and the `Spec` that describes it to
learners."""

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
"""The number of values about the room and the doors that a critic gets after an agent's
position."""


@dataclass(frozen=True)
class Arguments:
    """The `--env_args` of PressurePlate: what agents observe, and which level they play."""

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
        """The names of the windows that an agent observes around itself, in their order."""
        return ("agents", "plates", "doors", "goal", *(["walls"] if self.walls else []))

    @property
    def file(self) -> str | None:
        """The path of the user's level file, or None if there is no level or it is given as a
        drawing."""
        return None if self.level is None or "\n" in self.level else self.level

    def custom_level(self) -> Level | None:
        """Read and parse the user's own level, or return None if the standard levels are played."""
        if self.level is None:
            return None
        if self.file is None:
            return parse_level(self.level, "the level")
        return parse_level(read_text(self.level), self.level)

    def level_for(self, num_agents: int) -> Level:
        """Return the user's own level, or else the standard level for a team of this size. Raise a
        UsageError if the user's level is for another number of agents."""
        level = self.custom_level() or standard_level(num_agents)
        if level.num_agents != num_agents:
            raise UsageError(
                f"The level given in --env_args is for {level.num_agents} agents, not "
                f"{num_agents}. Drop --num_agents, and use --stages 1."
            )
        return level


def resolve(arguments: Arguments) -> tuple[int | None, dict[str, str]]:
    """Return the team size that a user's own level fixes, and `--env_args` that hold its drawing,
    so that a stored run does not depend on the level's file. Standard levels give None and no
    arguments."""
    level = arguments.custom_level()
    return (level.num_agents, {"level": "\n".join(level.rows)}) if level else (None, {})


def is_crowded(given: Options, sizes: Sequence[int]) -> bool:
    """Return whether a run trains 5 or 6 agents on PressurePlate's standard level with no
    curriculum. `given` are its `--env_args`, and `sizes` its stages' team sizes.

    Such a run needs different default hyperparameters. An agent there gains by pushing up to a
    door, which delays the teammate who must open it, so its own reward never teaches it to stand
    aside.
    """
    official = not any(key.strip().lower() == "level" and value for key, value in given.items())
    return official and list(sizes) in ([5], [6])


class PositionFeatures:
    """Network inputs for a PressurePlate agent's position that mean the same in a team of any size.

    A raw y would not, since the level grows with the team. The features are, in order: x, one-hot;
    the height within the room combined with the side of the room's exit, one-hot; whether this is
    the agent's own room; whether it is the last agent, which heads for the goal; and the number of
    rooms up to its own room and to the top, as shares of all doors.

    Only the last four depend on which agent it is, so they have a table of their own. One table by
    agent and cell would take gigabytes on a large level.
    """

    def __init__(self, level: Level):
        last = level.num_agents - 1
        rooms = np.array([level.room_of(y) for y in range(level.height)])
        floors = np.array([level.height - level.added_rows, *(door[0][1] for door in level.doors)])
        # Added rows count as the lowest usual one, so that all standard levels have one width.
        heights = np.maximum(floors[rooms] - np.arange(level.height), rooms == 0)
        span = heights.max() + 1
        categories = heights + span * np.array([level.is_left(room) for room in rooms])
        self.size = int(level.width + 2 * span + 4)
        self._width, self._height = level.width, level.height

        y, x = np.divmod(np.arange(level.height * level.width), level.width)
        one_hots = np.eye(level.width)[x], np.eye(2 * span)[categories[y]]
        self._by_cell = np.concatenate(one_hots, axis=1, dtype=np.float32)
        seat, room = np.broadcast_arrays(np.arange(last + 1)[:, None], rooms)
        parts = [seat == room, seat == last, (seat - room) / last, (last - room) / last]
        self._by_seat = np.stack(parts, axis=-1, dtype=np.float32).reshape(-1, 4)

    def at(self, seats: Values, x: Values, y: Values) -> list[Values]:
        """Encode agents' positions (x, y) as network inputs, in two arrays to be concatenated along
        their last axis. The first has one-hot codes of the place within the room. The second
        relates that room to the agent, such as how many rooms it is from the agent's own plate.

        `x` and `y` have one shape, to which `seats`, the agents' indices in the team, broadcasts.
        """
        by_cell = look_up(self._by_cell, y * self._width + x)
        return [by_cell, look_up(self._by_seat, seats * self._height + y)]


def _steps_from_scratch(size: int) -> int:
    """Return the default number of environment steps to train a team of this size from scratch."""
    return 40_000 * size**2 if size <= 4 else 1_500_000 if size == 5 else 700_000 * size


def describe(level: Level, arguments: Arguments) -> Spec:
    """Build the `Spec` that tells learners about PressurePlate on this level: the layout of its
    observations and network inputs, the agents' roles, the time limit and the default training
    budget."""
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

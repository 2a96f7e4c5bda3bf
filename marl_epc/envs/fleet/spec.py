"""The robot fleet's `--env_args`, and the `Spec` that describes the fleet to the learners."""

import functools
from dataclasses import dataclass
from typing import Literal

from marl_epc.envs.base import MAX_AGENTS, Entity, Layout, Spec
from marl_epc.envs.fleet import floors, rules
from marl_epc.errors import UsageError
from marl_epc.utils.options import option
from marl_epc.utils.textfiles import read_text

SIZES, FIRST_TEAM = range(1, MAX_AGENTS + 1), 16
_parsed = functools.lru_cache(maxsize=4)(floors.parse_floor)


@dataclass(frozen=True)
class Arguments:
    """The `--env_args` of the robot fleet: its map, the route guidance that robots observe, their
    reward, and whether moves into walls are masked."""

    map: str = option("mixed", "mixed, random, maze or warehouse, made anew each time; or a file")
    guide: Literal["lanes", "shortest", "straight"] = option(
        "lanes", "cost-to-go avoids oncoming traffic, or only walls, or is the distance without any"
    )
    reward: Literal["nearby", "own", "goals"] = option(
        "nearby", "the mean progress of the robots nearby, a robot's own, or 1 for a goal"
    )
    wall_mask: bool = option(True, "whether moves into walls are masked")

    @property
    def kind(self) -> str | None:
        """The kind of floor that is generated for each episode, such as "maze", or None if the user
        gave a floor plan."""
        name = self.map.strip().lower()
        return name if name in ("mixed", *floors.GENERATORS) else None

    @property
    def file(self) -> str | None:
        """The path of the user's floor plan, or None if floors are generated or given as a
        drawing."""
        return None if self.kind or "\n" in self.map else self.map

    def floor_for(self, num_agents: int) -> floors.Floor:
        """Read and parse the user's floor plan. Raise a UsageError if it has too few start cells
        for this many robots."""
        name = self.file or "the map"
        floor = _parsed(read_text(self.file) if self.file else self.map, name)
        if num_agents > (room := floor.starts.sum()):
            raise UsageError(
                f"{name} has {room:,} cells on which a robot can start, too few for {num_agents:,} "
                "robots. Lower --num_agents, --sizes or --stages."
            )
        return floor


def resolve(arguments: Arguments) -> tuple[int, dict[str, str]]:
    """Return the default number of robots, and `--env_args` in which a floor plan's file is
    replaced by its drawing, so that a stored run does not depend on the file."""
    if arguments.file is None:
        return FIRST_TEAM, {}
    return FIRST_TEAM, {"map": "".join("".join(row) + "\n" for row in arguments.floor_for(1).cells)}


def describe(size: int, arguments: Arguments, area: int) -> Spec:
    """Describe the observations, actions and episodes of a fleet of `size` robots to the learners.
    `area` is the number of cells in the padded map, and serves to estimate memory use.

    Observations are rotated to the robot's heading, but actions are not. So the observation says
    which way each of the four moves leads, and the policy scores each move from that.
    """
    cells = len(rules.offsets_within(rules.SIGHT)) - 1
    moves = Entity("moves", rules.PER_MOVE, 4, is_pooled=False)
    layout = Layout((moves,), own=cells * rules.PER_CELL + rules.OWN)
    return Spec(
        num_agents=size,
        num_actions=len(rules.MOVES),
        observation=layout,
        inputs=layout,
        features=lambda observations, _: observations,
        features_use_seat=False,
        state=Layout((), layout.size + cells * rules.PER_CELL_CRITIC),
        kinds=(0,) * size,
        roles=("robot",) * size,
        time_limit=rules.STEPS,
        budget=(min(100_000, 6_400_000 // size),) * 2,
        has_success=False,
        has_masks=arguments.wall_mask,
        targets="moves",
        state_holds_inputs=True,
        copy_bytes=(2 * size + 24) * area,
    )

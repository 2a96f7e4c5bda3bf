"""The robot fleet's `--env_args`, and the `Spec` that describes the fleet to the learners."""

import functools
import os
import re
from dataclasses import dataclass
from typing import Literal

from marl_epc.envs.base import MAX_AGENTS, Entity, Layout, Spec
from marl_epc.envs.fleet import floors, rules
from marl_epc.envs.fleet.generators import GENERATORS
from marl_epc.errors import UsageError
from marl_epc.utils.options import option
from marl_epc.utils.textfiles import read_text

SIZES, FIRST_TEAM = range(1, MAX_AGENTS + 1), 16
_parsed = functools.lru_cache(maxsize=4)(floors.parse_floor)
_parsed_yaml = functools.lru_cache(maxsize=4)(floors.parse_yaml)
_YAML = re.compile(r"(.*?\.ya?ml)(?::(.+))?", re.IGNORECASE)
"""A YAML file's path, and the name of one of its maps."""


@dataclass(frozen=True)
class Arguments:
    """The `--env_args` of the robot fleet: its map, what stops its robots, the route guidance that
    they observe, their reward, and whether moves into walls are masked."""

    map: str = option(
        "mixed",
        "a floor plan's file; or, for a new floor in each episode, random, maze, warehouse, depot, "
        "several such as maze+depot, or mixed for all",
    )
    dwell: int = option(0, "the steps for which a robot stands at a station", low=0, high=10**6)
    breakdowns: int = option(
        0, "the number of robots that stop for good in an episode's first quarter", low=0
    )
    guide: Literal["lanes", "traffic", "shortest", "straight"] = option(
        "lanes",
        "the cost-to-go follows one-way lanes; also avoids cells where robots have lately waited; "
        "avoids only walls; or is the distance without any",
    )
    reward: Literal["nearby", "own", "goals"] = option(
        "nearby", "the mean progress of the robots nearby, a robot's own, or 1 for a goal"
    )
    wait_cost: float = option(
        0.5, "what a wait takes from a robot's progress, on a floor with stations", low=0
    )
    wall_mask: bool = option(True, "whether moves into walls are masked")

    @property
    def kinds(self) -> list[str]:
        """The kinds of floor, such as "maze", from which one is generated for each episode. The
        list is empty if the user gave a floor plan."""
        name = self.map.strip().lower()
        names = list(GENERATORS) if name == "mixed" else name.split("+")
        return names if set(names) <= GENERATORS.keys() else []

    @property
    def file(self) -> str | None:
        """The path of the user's floor plan, or None if floors are generated or given as a
        drawing."""
        if self.kinds or "\n" in self.map:
            return None
        return found[1] if (found := _YAML.fullmatch(self.map)) else self.map

    def floor_for(self, num_agents: int) -> floors.Floor:
        """Read and parse the user's floor plan. Raise a UsageError if it has too few start cells
        for this many robots."""
        name, text = (self.file, read_text(self.file)) if self.file else ("the map", self.map)
        found = _YAML.fullmatch(self.map)
        floor = _parsed_yaml(text, name, found[2]) if found else _parsed(text, name)
        if num_agents > (room := floor.starts.sum()):
            raise UsageError(
                f"{name} has {room:,} cells on which a robot can start, too few for {num_agents:,} "
                "robots. Lower --num_agents, --sizes or --stages."
            )
        return floor


def resolve(arguments: Arguments) -> tuple[int, dict[str, str]]:
    """Return the default number of robots, and `--env_args` in which a floor plan's file is
    replaced by its drawing, so that a stored run does not depend on the file."""
    if arguments.kinds and os.path.isfile(name := arguments.map):
        raise UsageError(
            f"map={name} can mean generated floors, or the file {name} in this folder. Write "
            f"map=./{name} for the file, or rename it to use generated floors."
        )
    return FIRST_TEAM, {"map": arguments.floor_for(1).drawing()} if arguments.file else {}


def describe(size: int, arguments: Arguments, area: int, has_stations: bool) -> Spec:
    """Describe the observations, actions and episodes of a fleet of `size` robots to the learners.
    `area` is the number of cells in the padded map, and serves to estimate memory use. Raise a
    UsageError if the `arguments` do not suit the fleet or its floor.

    Observations are rotated to the robot's heading, but actions are not. So the observation says
    which way each of the four moves leads, and the policy scores each move from that.
    """
    if arguments.dwell and not has_stations:
        raise UsageError("dwell needs a floor with stations. Draw them with E, or give dwell=0.")
    pays_progress = has_stations and arguments.reward != "goals"
    if arguments.wait_cost != Arguments.wait_cost and not pays_progress:
        raise UsageError("wait_cost needs a floor with stations, and a reward for progress.")
    if arguments.breakdowns >= size:
        raise UsageError(f"breakdowns must be fewer than the {size} robots. Lower it.")
    with_stations = rules.GENERATED_STEPS if arguments.kinds else rules.LONG_STEPS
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
        time_limit=with_stations if has_stations else rules.STEPS,
        budget=(min(100_000, 6_400_000 // size),) * 2,
        has_success=False,
        has_masks=arguments.wall_mask,
        targets="moves",
        state_holds_inputs=True,
        copy_bytes=(2 * size + 24) * area,
    )

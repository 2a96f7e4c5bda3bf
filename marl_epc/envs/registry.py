"""The built-in environments. No other shared code names one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from marl_epc.envs.base import BatchedEnv
from marl_epc.envs.fleet import spec as fleet
from marl_epc.envs.fleet.env import Fleet
from marl_epc.envs.particles import battle, contest, food_collection, grassland, spread
from marl_epc.envs.pressureplate import level
from marl_epc.envs.pressureplate import spec as pressureplate
from marl_epc.envs.pressureplate.env import PressurePlate
from marl_epc.envs.smax import env as smax
from marl_epc.envs.swarm import env as swarm
from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import parse_options


@dataclass(frozen=True)
class Entry:
    """What shared code knows of an environment before it makes one."""

    make: Callable[[int, int, int | None, Any], BatchedEnv]
    """Takes the team size, the number of copies, a seed and the `arguments`."""
    arguments: type
    """The dataclass of its `--env_args`."""
    sizes: range
    settle: Callable[[Any], tuple[int | None, dict[str, Any]]] = lambda arguments: (None, {})
    """The first team size if it has its own, and arguments with any files read in."""
    is_crowded: Callable[[Mapping[str, Any], Sequence[int]], bool] = lambda given, sizes: False
    """Whether a run from scratch with these `--env_args` and sizes gets a crowd's defaults."""
    bounds: Callable[[Any], tuple[np.ndarray, np.ndarray]] | None = None
    """The lowest and the highest observation of a made environment."""
    measures: tuple[str, ...] = ()
    """Its shares from 0 to 1 that are shown beside the success rate."""
    rates: tuple[str, ...] = ()
    """Its other measures that are shown there."""
    ends_on_success: bool = False
    """Whether success is the only way in which an episode ends before its time limit."""
    gymnasium_id: Callable[[int], tuple[str, int]] | None = None
    """For a team size, the id to register and its time limit."""
    sides: tuple[str, ...] = ()
    paper_episodes: tuple[int, int] = (50_000, 20_000)
    """Per game under `--budgets paper`: from scratch, and in later stages."""

    def parse(self, given: Mapping[str, Any]) -> Any:
        return self.arguments(**parse_options(self.arguments, given, prefix="--env_args "))


REGISTRY = {
    "pressureplate": Entry(
        PressurePlate,
        pressureplate.Arguments,
        sizes=range(level.MIN_AGENTS, level.MAX_AGENTS + 1),
        settle=pressureplate.settle,
        is_crowded=pressureplate.is_crowded,
        bounds=PressurePlate.observation_bounds,
        ends_on_success=True,
        gymnasium_id=lambda size: (f"pressureplate-linear-{size}p-v0", 25 * size),
    ),
    "food_collection": Entry(
        food_collection.FoodCollection,
        food_collection.Arguments,
        sizes=range(food_collection.FIRST_TEAM, food_collection.MAX_AGENTS + 1),
        settle=lambda arguments: (food_collection.FIRST_TEAM, {}),
        measures=("coverage",),
    ),
    "grassland": Entry(
        grassland.Grassland,
        contest.Arguments,
        sizes=grassland.SIZES,
        settle=lambda arguments: (grassland.SIZES[0], {}),
        sides=grassland.SIDES,
        paper_episodes=(100_000, 50_000),
    ),
    "battle": Entry(
        battle.Battle,
        contest.Arguments,
        sizes=battle.SIZES,
        settle=lambda arguments: (battle.FIRST_SIZE, {}),
        sides=battle.SIDES,
    ),
    "spread": Entry(
        spread.Spread,
        spread.Arguments,
        sizes=spread.SIZES,
        settle=lambda arguments: (spread.FIRST_TEAM, {}),
        measures=("coverage",),
    ),
    "swarm": Entry(
        swarm.Swarm,
        swarm.Arguments,
        sizes=swarm.SIZES,
        settle=lambda arguments: (swarm.FIRST_TEAM, {}),
        measures=("coverage",),
    ),
    "smax": Entry(
        smax.SMAX,
        smax.Arguments,
        sizes=smax.SIZES,
        settle=smax.settle,
    ),
    "fleet": Entry(
        Fleet, fleet.Arguments, sizes=fleet.SIZES, settle=fleet.settle, rates=("throughput",)
    ),
}
DEFAULT = "pressureplate"
SHOWN_SHARES = tuple(dict.fromkeys(name for each in REGISTRY.values() for name in each.measures))
SHOWN_MEASURES = (*SHOWN_SHARES, *(name for each in REGISTRY.values() for name in each.rates))


def entry_of(name: str) -> Entry:
    if name not in REGISTRY:
        known = [*REGISTRY, "pettingzoo:MODULE", "gym:MODULE:ID"]
        raise UsageError(f"--env cannot be {name!r}. {nearest(name, known)}")
    return REGISTRY[name]


def make_built_in(
    name: str, arguments: dict[str, Any], num_agents: int, num_envs: int, seed: int | None
) -> BatchedEnv:
    entry = entry_of(name)
    return entry.make(num_agents, num_envs, seed, entry.parse(arguments))


def register_gymnasium_ids() -> None:
    for name, entry in REGISTRY.items():
        if entry.gymnasium_id is None:
            continue
        for size in entry.sizes:
            env_id, limit = entry.gymnasium_id(size)
            gymnasium.register(
                env_id,
                "marl_epc.envs.faces:GymnasiumFace",
                kwargs={"name": name, "num_agents": size},
                max_episode_steps=limit,
                disable_env_checker=True,  # it expects one reward, not one per agent
            )

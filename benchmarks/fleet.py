"""Score a fleet's team on POGEMA's lifelong benchmark, beside its published figures and PIBT.

    python -m benchmarks.fleet RUN FOLDER

FOLDER is a copy of github.com/Cognitive-AI-Systems/pogema-benchmark.
Every episode has 256 steps. The warehouse's listed goals lie in the wrong cells, so its starts
and goals are drawn from its map, as POGEMA itself draws them.
"""

import argparse
import dataclasses
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import yaml

import marl_epc
from benchmarks.pibt import PIBT
from marl_epc.envs.fleet.env import Fleet
from marl_epc.envs.fleet.floors import Floor, parse_floor
from marl_epc.envs.fleet.rules import STEPS
from marl_epc.envs.fleet.spec import Arguments
from marl_epc.errors import UsageError
from marl_epc.teams.team import Team
from marl_epc.utils.compute import torch_settings

SETS = {
    "random": "01-random",
    "mazes": "02-mazes",
    "warehouse": "03-warehouse",
    "cities": "04-movingai",
}
PUBLISHED = ("Follower", "MATS-LP", "QMIX", "RHCR")
_ROBOTS_AT_ONCE = 2048
Scenario = tuple[Floor, dict[str, Any]]
Player = Callable[[Fleet], Callable[[], np.ndarray]]


def _yaml(path: Path) -> Any:
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)


def read_set(folder: Path, name: str) -> tuple[list[int], list[Scenario]]:
    """Its published team sizes, and each scenario's floor with any starts and goals."""
    home = folder / "algorithms" / "experiments" / SETS[name]
    floors = {
        key: parse_floor(text, key, is_pogema=True)
        for key, text in _yaml(home / "maps.yaml").items()
    }
    listed = _yaml(home / f"{SETS[name]}-lmapf.yaml")
    scenarios = [
        (floors[each["map_name"]], {"starts": each["agents_xy"], "goals": each["targets_xy"]})
        for each in listed["scenarios"].values()
    ]
    if name == "warehouse":
        scenarios = [(floor, {}) for floor, _ in scenarios]
    return listed["environment"]["num_agents"]["grid_search"], scenarios


def published(folder: Path, name: str, method: str, size: int) -> str:
    results = json.loads((folder / "raw_data_LMAPF" / SETS[name] / f"{method}.json").read_bytes())
    found = [each["metrics"] for each in results if each["env_grid_search"]["num_agents"] == size]
    return f"{fmean(each['avg_throughput'] for each in found):.2f}" if found else "-"


def fleets(scenarios: list[Scenario], size: int, arguments: Arguments) -> Iterator[Fleet]:
    """The scenarios with their first robots, a few at a time."""
    count = max(_ROBOTS_AT_ONCE // size, 1)
    for first in range(0, len(scenarios), count):
        floors, given = zip(*scenarios[first : first + count], strict=True)
        fleet = Fleet(size, len(floors), first, arguments, floors)
        for copy, options in enumerate(given):
            fleet.arrange({key: rows[:size] for key, rows in options.items()}, copy)
        yield fleet


def throughput(scenarios: list[Scenario], size: int, arguments: Arguments, player: Player) -> str:
    found: list[float] = []
    for fleet in fleets(scenarios, size, arguments):
        actions = player(fleet)
        for _ in range(STEPS):
            fleet.step(actions())
        found += fleet.measures(np.arange(fleet.num_envs))["throughput"].tolist()
    return f"{fmean(found):.2f}"


def learned(team: Team, greedy: bool) -> Player:
    def player(fleet: Fleet) -> Callable[[], np.ndarray]:
        own = Team(team.config, fleet.spec, team.policy, seed=0)
        return lambda: own.decide(fleet.view(), greedy)

    return player


def _table(flags: argparse.Namespace) -> Iterator[list[str]]:
    team = marl_epc.load_team(flags.run)
    config = team.config
    if config.env != "fleet" or not config.share_parameters or config.frame_stack > 1:
        raise UsageError(f"{flags.run} must be of --env fleet, with shared weights and one frame.")
    own = Arguments(**config.env_args)
    if own.guide == "traffic":  # POGEMA tells a robot nothing of the traffic beyond its sight.
        own = dataclasses.replace(own, guide="lanes")
    players = {"Ours": (own, learned(team, flags.greedy))}
    baselines = {"PIBT": "shortest", "PIBT with our lanes": "lanes"}
    for name, guide in ({} if flags.no_baselines else baselines).items():
        arguments = dataclasses.replace(own, guide=guide)  # type: ignore[arg-type]
        players[name] = arguments, lambda fleet: PIBT(fleet, seed=0).actions
    heading = ["Maps", "Robots", *players, *PUBLISHED]
    yield from (heading, ["---"] * len(heading))
    for name in flags.sets:
        sizes, scenarios = read_set(flags.folder, name)
        for size in sizes[-1:] if flags.largest else sizes:
            ours = [throughput(scenarios[:: flags.every], size, *each) for each in players.values()]
            theirs = [published(flags.folder, name, method, size) for method in PUBLISHED]
            yield [name, str(size), *ours, *theirs]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("run", help="a run folder, or pretrained:fleet")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--largest", action="store_true", help="only each set's largest team")
    parser.add_argument("--every", type=int, default=1, choices=(1, 2, 4, 8), help="nth scenario")
    parser.add_argument("--greedy", action="store_true", help="take the likeliest actions")
    parser.add_argument("--no_baselines", action="store_true", help="do not play PIBT")
    try:
        with torch_settings(1):
            for row in _table(parser.parse_args()):
                print(f"| {' | '.join(row)} |", flush=True)
    except UsageError as error:
        parser.error(str(error))
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. FOLDER must be a whole copy of the benchmark.")


if __name__ == "__main__":
    main()

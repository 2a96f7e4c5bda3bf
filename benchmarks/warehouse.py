"""Score a fleet's team on one floor over long episodes, beside the central planner PIBT.

    python -m benchmarks.warehouse RUN FLOOR --robots 120 200 300 [--steps 1536] [--breakdowns 2]

Both get the team's own route costs, unless --guide names others. The last column has the throughput
in each fifth of the episode, which falls if jams build up.
"""

import argparse
import dataclasses

import numpy as np

import marl_epc
from benchmarks.fleet import Player, learned
from benchmarks.pibt import PIBT
from marl_epc.envs.fleet.env import Fleet
from marl_epc.envs.fleet.rules import LONG_STEPS
from marl_epc.envs.fleet.spec import Arguments
from marl_epc.utils.compute import torch_settings


def scores(fleet: Fleet, player: Player, steps: int) -> list[str]:
    """Play one episode in each of the fleet's copies, and return the cells of a table's row."""
    fleet.set_time_limit(steps)
    actions, goals = player(fleet), [0]
    for _ in range(steps):
        fleet.step(actions())
        goals.append(fleet.arrivals.sum())
    found = fleet.measures(np.arange(fleet.num_envs))
    fifths = [part.mean() / fleet.num_envs for part in np.array_split(np.diff(goals), 5)]
    steady, starved = found["steady_throughput"].mean(), found["starved"].mean()
    return [f"{steady:.2f}", f"{starved:.1%}", ", ".join(f"{each:.2f}" for each in fifths)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.warehouse", description=__doc__)
    parser.add_argument("run", help="a run folder, or pretrained:fleet")
    parser.add_argument("floor", help="a floor plan's file")
    parser.add_argument("--robots", nargs="+", type=int, required=True)
    parser.add_argument("--steps", type=int, default=LONG_STEPS)
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--breakdowns", type=int, default=0)
    parser.add_argument("--guide", choices=("lanes", "traffic", "shortest"))
    parser.add_argument("--seed", type=int, default=1000)
    flags = parser.parse_args()
    team = marl_epc.load_team(flags.run)
    own = Arguments(**team.config.env_args | {"map": flags.floor, "breakdowns": flags.breakdowns})
    arguments = dataclasses.replace(own, guide=flags.guide or own.guide)
    players: dict[str, Player] = {"Ours": learned(team, greedy=False)}
    players["PIBT"] = lambda fleet: PIBT(fleet, flags.seed).actions
    print("| Robots | Method | Steady throughput | Starved | By fifths |\n" + "|---" * 5 + "|")
    with torch_settings(1):
        for robots in flags.robots:
            for name, player in players.items():
                fleet = Fleet(robots, flags.episodes, flags.seed, arguments)
                print(
                    "", robots, name, *scores(fleet, player, flags.steps), "", sep=" | ", flush=True
                )


if __name__ == "__main__":
    main()

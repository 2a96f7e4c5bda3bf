"""Do the defaults grow a team well on tasks that they were not tuned for?

    python -m benchmarks.defaults [TASK ...] [--seeds 1000 1001 1002]

Each task is grown and trained from scratch by MAPPO, on equal agent-steps, with no setting of the
learner's. Finished runs are kept, so it can be stopped and run again. It needs the extra `vmas`,
and the packages mpe2 and lbforaging.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import Any

import marl_epc
from marl_epc.teams.evaluation import play, summarise

_ROBOTS = {
    "env": "python:benchmarks.robots:Robots",
    "team_size_arg": "robots",
    "sizes": [3, 6, 12],
    "total_steps": [200_000, 100_000, 50_000],
}
TASKS: dict[str, dict[str, Any]] = {
    "robots": _ROBOTS,
    "robots-shared": _ROBOTS | {"env_args": {"shared": True}},
    "flyers": _ROBOTS | {"env": "python:benchmarks.flyers:Flyers"},
    "drones": {
        "env": "python:examples.drones:Drones",
        "team_size_arg": "drones",
        "sizes": [2, 4, 8],
        "total_steps": [160_000, 80_000, 40_000],
    },
    "navigation": {
        "env": "vmas:navigation",
        "team_size_arg": "n_agents",
        "sizes": [4, 8, 16],
        "total_steps": [200_000, 100_000, 50_000],
    },
    "foraging": {
        "env": "gym:lbforaging:Foraging-8x8-2p-2f-v3",
        "time_limit_is": "truncation",
        "team_size_arg": "players",
        "growing_args": {"max_num_food": "N"},
        "entity_layout": "Nx3,3,N-1x3",
        "sizes": [2, 3, 4],
        "total_steps": [90_000, 60_000, 45_000],
    },
    "spread": {
        "env": "pettingzoo:mpe2.simple_spread_v4",
        "team_size_arg": "N",
        "entity_layout": "4,Nx2,N-1x2,N-1x2",
        "sizes": [3, 6],
        "total_steps": [50_000, 25_000],
    },
}
EPISODES = 200


def from_scratch(task: dict[str, Any]) -> dict[str, Any]:
    work = sum(size * steps for size, steps in zip(task["sizes"], task["total_steps"], strict=True))
    return task | {"sizes": task["sizes"][-1:], "total_steps": work // task["sizes"][-1]}


def _trained(task: dict[str, Any], seed: int, run: Path) -> Path:
    if (run / "config.json").exists():
        marl_epc.resume(run, quiet=True)
    else:
        marl_epc.train("mappo", **task, parallel_games=1, seed=seed, run_dir=run, quiet=True)
    return run


def scores(name: str, seed: int, folder: Path) -> dict[str, Any]:
    """The evaluations at the last size, all on the same fresh episodes."""
    task, file = TASKS[name], folder / name / f"scores-{seed}.json"
    if not file.exists():
        size = task["sizes"][-1]
        grown = _trained(task, seed, folder / name / "grown" / f"seed-{seed}")
        scratch = _trained(from_scratch(task), seed, folder / name / "scratch" / f"seed-{seed}")
        clone = grown / f"stage-{len(task['sizes']) - 2}" / "game-0"
        runs = {"clone": clone, "grown": grown, "scratch": scratch}
        teams = {method: marl_epc.load_team(run, size) for method, run in runs.items()}
        played = {"random": play(teams["grown"], EPISODES, seed, stand_ins={range(size): None})}
        played |= {method: play(team, EPISODES, seed) for method, team in teams.items()}
        file.write_text(json.dumps({method: summarise(each) for method, each in played.items()}))
    return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.defaults", description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1000, 1001, 1002])
    parser.add_argument("--folder", type=Path, default=Path("runs/defaults"))
    flags = parser.parse_args()
    if unknown := set(flags.tasks) - set(TASKS):
        parser.error(f"there is no task {min(unknown)}. Choose from: {', '.join(TASKS)}")
    print("| Task | Random play | Clone | Curriculum | From scratch | Curriculum against scratch |")
    print("|---|---|---|---|---|---|")
    for name in flags.tasks or TASKS:
        seeds = [scores(name, seed, flags.folder) for seed in flags.seeds]
        returns = {method: [each[method]["mean_return"] for each in seeds] for method in seeds[0]}
        floor = fmean(returns.pop("random"))
        share = (fmean(returns["grown"]) - floor) / (fmean(returns["scratch"]) - floor)
        cells = [", ".join(f"{value:.3g}" for value in values) for values in returns.values()]
        print(f"| {name} | {floor:.3g} | {' | '.join(cells)} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()

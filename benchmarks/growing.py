"""Does `--grow_to`, with no budget, do as well as a user who chooses the stages?

    python -m benchmarks.growing [TASK ...] [--seeds 1000 1001] [--longer] [--workers 2]

Each task of suite.py that can grow is trained with `--grow_to`. It is then trained from scratch,
and with the suite's hand-set stages, on as many agent-steps as that seed's run chose. Share is the
improvement over random play, as a share of that of the better of those two methods. `--longer` also
trains each grown team on to four times its agent-steps. Finished runs are kept, so it can be
stopped and run again.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from benchmarks.defaults import listed, scores
from benchmarks.suite import TASKS, from_scratch, with_agent_steps
from benchmarks.training import ROOT

GROWING = [name for name, task in TASKS.items() if len(task["sizes"]) > 1]
SCORING = {"foraging": {"team_episodes": 1000}}
"""Foraging's returns vary so much that 200 episodes would leave a run's share uncertain by three
points."""


def returns(folder: Path, name: str, seed: int, longer: bool) -> dict[str, float]:
    """Train one seed of a task by each method. Return their mean returns, that of "random" play,
    and the "agent_steps" that `--grow_to` chose."""
    task, size = TASKS[name] | SCORING.get(name, {}), TASKS[name]["sizes"][-1]
    unplanned = {k: v for k, v in task.items() if k not in ("sizes", "total_steps")}
    run = folder / name / "grown" / f"seed-{seed}"
    grown = scores(ROOT, run, unplanned | {"grow_to": size}, seed)
    stages = json.loads((run / "summary.json").read_text())["stages"]
    work = sum(stage["num_agents"] * stage["games"][0]["env_steps"] for stage in stages)
    others = {"scratch": from_scratch(with_agent_steps(task, work))}
    task |= {"freeze_scaling": True}  # Teams with parents get the same aid as with `--grow_to`.
    others["hand-set"] = with_agent_steps(task, work)
    if longer:
        others["longer"] = from_scratch(with_agent_steps(task, 3 * work)) | {"warm_start": str(run)}
    found = {"grown": grown["team"]["mean_return"], "random": grown["random"]["mean_return"]}
    for method, options in others.items():
        played = scores(ROOT, folder / name / method / f"seed-{seed}", options, seed)
        found[method] = played["team"]["mean_return"]
    return found | {"agent_steps": work / 1e6}


def row(name: str, seeds: list[dict[str, float]]) -> str:
    """One line of the table, from what `returns` gave for each seed."""
    by_method = {method: [seed[method] for seed in seeds] for method in seeds[0]}
    floor = fmean(by_method["random"])
    best = max(fmean(by_method[method]) for method in ("scratch", "hand-set")) - floor
    shares = [(each - floor) / best for each in by_method["grown"]]
    columns = "agent_steps", "grown", "scratch", "hand-set", "longer"
    cells = [name, listed([floor]), *(listed(by_method.get(each, [])) for each in columns)]
    return f"| {' | '.join(cells)} | {fmean(shares):.0%} | {min(shares):.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growing", description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(GROWING))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1000, 1001, 1002])
    parser.add_argument("--longer", action="store_true")
    parser.add_argument("--folder", type=Path, default=Path("runs/growing"))
    parser.add_argument("--workers", type=int, default=1)
    flags = parser.parse_args()
    if unknown := set(flags.tasks) - set(GROWING):
        parser.error(f"there is no task {min(unknown)}. Choose from: {', '.join(GROWING)}")
    heading = "Task", "Random play", "Million agent-steps", "Grown", "Scratch", "Hand-set", "Longer"
    print(f"| {' | '.join(heading)} | Share | Lowest seed's share |\n" + "|---" * 9 + "|")
    with ThreadPoolExecutor(flags.workers) as pool:
        runs = {
            name: [pool.submit(returns, flags.folder, name, s, flags.longer) for s in flags.seeds]
            for name in flags.tasks or GROWING
        }
        for name, futures in runs.items():
            print(row(name, [future.result() for future in futures]), flush=True)


if __name__ == "__main__":
    main()

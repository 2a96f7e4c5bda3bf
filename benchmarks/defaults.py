"""Do the general defaults learn a user's task, and do they do so better than the release's?

    python -m benchmarks.defaults [TASK ...] [--seeds 1000 1001] [--methods scratch] [--workers 2]

MAPPO learns each task of suite.py with a vanilla curriculum and from scratch, on equal agent-steps,
with no setting of the learner's. The last release does the same, from git's history. Gain is the
improvement over random play, and Time the CPU time, both as a share of the release's. Finished runs
are kept, so it can be stopped and run again. It needs the extra `vmas`, and the packages mpe2 and
lbforaging.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.suite import TASKS, Task, from_scratch
from benchmarks.training import ROOT, released_copy

METHODS = ("curriculum", "scratch")
Scores = dict[str, Any]


def scores(code: Path, run: Path, options: Task, seed: int) -> Scores:
    """Train one run with the copy of the project in `code`, unless the folder `run` has its
    scores."""
    if not (run / "scores.json").exists():
        shutil.rmtree(run, ignore_errors=True)
        words = json.dumps(options | {"seed": seed, "run_dir": str(run)})
        path = {"PYTHONPATH": os.pathsep.join(map(str, (code, ROOT)))}
        command = [sys.executable, str(ROOT / "benchmarks" / "trial.py"), words]
        subprocess.run(command, env=os.environ | path, check=True)
    return json.loads((run / "scores.json").read_text())


def listed(values: list[float]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


def row(name: str, method: str, now: list[Scores], released: list[Scores]) -> str:
    """One line of the table, from each seed's scores with this code and with the release."""

    def returns(runs: list[Scores], player: str) -> list[float]:
        return [run[player]["mean_return"] for run in runs if player in run]

    floor = fmean(returns(now, "random"))
    ours, theirs = returns(now, "team"), returns(released, "team")
    gain = (fmean(ours) - floor) / (fmean(theirs) - floor)
    time = sum(run["seconds"] for run in now) / sum(run["seconds"] for run in released)
    cells = listed([floor]), listed(returns(now, "clone")), listed(ours), listed(theirs)
    return f"| {name} | {method} | {' | '.join(cells)} | {gain:.0%} | {time:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.defaults", description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1000, 1001, 1002])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--folder", type=Path, default=Path("runs/defaults"))
    parser.add_argument("--workers", type=int, default=1)
    flags = parser.parse_args()
    if unknown := set(flags.tasks) - set(TASKS):
        parser.error(f"there is no task {min(unknown)}. Choose from: {', '.join(TASKS)}")
    print("| Task | Method | Random play | Clone | Return | Release | Gain | Time |")
    print("|---|---|---|---|---|---|---|---|")
    with released_copy() as released, ThreadPoolExecutor(flags.workers) as pool:
        copies = (ROOT, flags.folder / "now"), (released, flags.folder / "release")
        pairs = product(flags.tasks or TASKS, flags.methods)
        # A task with a single size can only be trained from scratch.
        cases = [(n, method if len(TASKS[n]["sizes"]) > 1 else "scratch") for n, method in pairs]
        runs = {}
        for name, method in dict.fromkeys(cases):
            options = from_scratch(TASKS[name]) if method == "scratch" else TASKS[name]
            runs[name, method] = [
                pool.submit(scores, code, folder / name / method / f"seed-{seed}", options, seed)
                for seed, (code, folder) in product(flags.seeds, copies)
            ]
        for case, futures in runs.items():
            done = [future.result() for future in futures]
            print(row(*case, done[::2], done[1::2]), flush=True)


if __name__ == "__main__":
    main()

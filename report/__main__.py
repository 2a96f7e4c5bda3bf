"""Run the reproduction study, and build the report from its runs."""

import argparse
import importlib.util
import sys
from pathlib import Path

from marl_epc.cli.flags import exit_status
from marl_epc.errors import UsageError
from marl_epc.study.plan import read_study
from marl_epc.study.runner import study
from marl_epc.utils.storage import write_json
from marl_epc.utils.textfiles import read_table
from report.build import PUBLISHED, ROOT, STUDY_FILE, build
from report.runs import Study
from report.winners import WINNERS, measure_winners

ACTIONS = {
    "build": "rebuild the tables, the figures and the PDF from the published runs",
    "finish": "run what the published study still lacks, then build",
    "rerun": "run the whole study anew in runs/rerun, with a report of its own",
    "quick": "the same with two seeds and tiny budgets in runs/quick, to try the whole way",
}
QUICK = {"seeds": [0, 1], "total_steps": 2000, "eval_every": 2000, "eval_episodes": 10,
         "num_envs": 8, "max_steps": 26}  # fmt: skip


def quick_file(folder: Path) -> Path:
    table = read_table(STUDY_FILE)
    table["conditions"] = {name: options | QUICK for name, options in table["conditions"].items()}
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "study.json", table)
    return folder / "study.json"


def act(action: str) -> None:
    if importlib.util.find_spec("typst") is None:
        raise UsageError('The report needs typst. Run: pip install ".[report]"')
    folder = PUBLISHED if action in ("build", "finish") else ROOT / "runs" / action / "study"
    file = quick_file(folder.parent) if action == "quick" else STUDY_FILE
    if action != "build":
        try:
            study(file, str(folder))
        finally:  # what has finished counts, also if the rest was stopped
            for entry in read_study(file, str(folder), {})[1]:
                if entry.folder.finished and not (entry.folder.path / WINNERS).exists():
                    measure_winners(entry.folder)
                    if folder == PUBLISHED:
                        entry.folder.pack_metrics()
    print(f"Wrote {build(Study(file, folder))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m report", description=__doc__)
    commands = parser.add_subparsers(dest="action", required=True)
    for name, text in ACTIONS.items():
        commands.add_parser(name, help=text, description=text)
    chosen = parser.parse_args().action
    sys.exit(exit_status(lambda: act(chosen)))

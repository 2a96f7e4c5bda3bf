"""Run the reproduction study, and build the report from its runs."""

import argparse
import importlib.util
import sys

from marl_epc.cli.flags import exit_status
from marl_epc.errors import UsageError
from marl_epc.records.provenance import provenance
from marl_epc.utils.console import say
from marl_epc.utils.machine import available_cores
from marl_epc.utils.storage import write_json
from marl_epc.utils.textfiles import read_table
from report import build, front
from report.conduct import conduct, publish
from report.plan import Plan, shrunk
from report.results import Results

TRAINING = {
    "rerun": "run the study anew in runs/rerun; the whole of it gets a report there",
    "quick": "do the same with two seeds and tiny budgets in runs/quick, to try every step",
    "tune": "run the tries of tuning.toml anew in runs/tune",
}
OTHERS = {
    "build": "rebuild the tables, the figures and the PDF from the published runs",
    "publish": "add what is done in runs/rerun and runs/tune to the published runs, then build",
    "time": "time the first run of each command in the README's first table",
}


def build_if_whole(results: Results) -> None:
    if missing := [part for part in results.plan.parts if not results.is_complete(part)]:
        say(f"The report needs more runs of {', '.join(missing)}.")
    else:
        say(f"Wrote {build.build(results)}")


def train(given: argparse.Namespace) -> None:
    """Train what is missing of the chosen runs. A whole study then gets its report."""
    table = read_table(build.TRIES if given.action == "tune" else build.STUDY)
    plan, folder = (
        Plan(shrunk(table) if given.action == "quick" else table),
        build.RUNS / given.action,
    )
    conduct(plan, folder, plan.chosen(given.names, given.seeds), given.workers)
    if given.action != "tune":
        build_if_whole(Results(plan, folder))


def act(given: argparse.Namespace) -> None:
    if importlib.util.find_spec("typst") is None:
        raise UsageError('The report needs typst. Run: pip install ".[report]"')
    plan = Plan(read_table(build.STUDY))
    if given.action in TRAINING:
        train(given)
    elif given.action == "publish":
        publish(plan, build.RUNS / "rerun", build.PUBLISHED, build.SHOWN)
        publish(Plan(read_table(build.TRIES)), build.RUNS / "tune", build.TUNING, build.SHOWN)
        build_if_whole(Results(plan, build.PUBLISHED))
    elif given.action == "time":
        seconds = {
            line: round(front.first_run_seconds(line), 1) for *_, line in front.ROWS.values()
        }
        machine = {"processor": provenance()["processor"], "cores": available_cores()}
        write_json(build.FIRST_RUNS, machine | {"seconds": seconds})
    else:
        say(f"Wrote {build.build(Results(plan, build.PUBLISHED))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m report", description=__doc__)
    commands = parser.add_subparsers(dest="action", required=True)
    for name, text in (TRAINING | OTHERS).items():
        command = commands.add_parser(name, help=text, description=text)
        if name in TRAINING:
            command.add_argument("names", nargs="*", help="only these parts or conditions")
            command.add_argument("--seeds", nargs="+", type=int, default=[], help="only these")
            command.add_argument("--workers", type=int, help="games at once (default: all cores)")
    sys.exit(exit_status(lambda: act(parser.parse_args())))

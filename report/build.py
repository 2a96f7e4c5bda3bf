"""Build the report's PDF, and the README's first table, from the study's archived runs."""

import json
import shutil
from pathlib import Path

from marl_epc.utils.storage import JsonObject, write_atomically
from marl_epc.utils.textfiles import read_table
from report import cells, front, tables
from report.baselines import no_collision_bound
from report.findings import answers
from report.plan import Plan
from report.results import Results

HERE = Path(__file__).parent
ROOT = HERE.parent
STUDY, TRIES, README = HERE / "study.toml", HERE / "tuning.toml", ROOT / "README.md"
RUNS = ROOT / "runs"
PUBLISHED, TUNING, SHOWN = RUNS / "published", RUNS / "tuning", RUNS / "shown"
FIRST_RUNS = RUNS / "first_runs.json"
HYPERPARAMETERS = {
    "maddpg": {"PressurePlate": "maddpg-epc-4", "The paper's tasks": "food-epc"},
    "mappo": {
        "PressurePlate": "kan-epc-4",
        "Swarm": "swarm_own-vanilla",
        "Robots": "robots_own-vanilla",
    },
}
"""For each learner, the conditions whose options the appendix lists in full, by their headings."""


def numbers(results: Results) -> JsonObject:
    """Collect every number in the report, as the text that it prints."""
    plan, runs = results.plan, results.runs.values()
    costs = [run.cost(run.summary["num_agents"]) for run in runs]
    levels = plan.parts["maddpg"].sizes
    return {
        "published": results.folder == PUBLISHED,
        "runs": len(runs),
        "hours": cells.number(sum(cost.seconds for cost in costs) / 3600, 1),
        "processors": sorted({run.config["processor"] for run in runs}),
        "margin": plan.margin,
        "solved": f"{plan.solved:.0%}",
        "parts": {name: vars(part) for name, part in plan.parts.items()},
        "bounds": {str(size): cells.number(no_collision_bound(size)[0]) for size in levels},
        "teams": tables.teams(results),
        "first_successes": tables.first_successes(results, cells.LEARNERS),
        "clones_kept": {part: tables.clones_kept(results, part) for part in cells.GAMES},
        "answers": answers(results),
        "tables": {
            "conditions": tables.conditions(results),
            "tuning": tables.tuning(Results(Plan(read_table(TRIES)), TUNING)),
            **{
                f"{learner} options": tables.hyperparameters(results, columns)
                for learner, columns in HYPERPARAMETERS.items()
            },
            **{part: tables.every_run(results, part) for part in plan.parts},
        },
    }


def compile_pdf(folder: Path) -> bytes:
    """Typeset the report with typst's own fonts and no date, so that the same source gives the same
    bytes."""
    import typst

    return typst.compile(str(folder / "report.typ"), ignore_system_fonts=True)


def build(results: Results) -> Path:
    """Write the figures, the numbers and the PDF, and return the PDF's path. Only the published
    runs write into the project. Others get a report in their own folder."""
    from report.figures import draw_all

    folder = HERE if results.folder == PUBLISHED else results.folder / "report"
    draw_all(results, folder / "figures")
    text = json.dumps(numbers(results), indent=1, ensure_ascii=False)
    write_atomically(folder / "results.json", text + "\n")
    if folder == HERE:
        table = front.table(results, read_table(FIRST_RUNS)["seconds"])
        write_atomically(README, front.filled(README.read_text(encoding="utf-8"), table))
    else:
        for source in (*HERE.glob("*.typ"), HERE / "references.yml"):
            shutil.copy(source, folder)
    write_atomically(folder / "report.pdf", compile_pdf(folder))
    return folder / "report.pdf"

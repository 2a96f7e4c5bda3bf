"""From runs to numbers, and from numbers and figures to the PDF."""

import json
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from marl_epc import load_team
from marl_epc.formats import CONFIG
from marl_epc.teams import video
from marl_epc.utils.storage import write_atomically
from report import cells, pages, tables
from report.battles import Battles
from report.names import GAMES, PARTS
from report.results import STEPS, SUCCESS, Results

HERE = Path(__file__).parent
ROOT = HERE.parent
PLAN, RUNS = HERE / "study.toml", ROOT / "runs"
PUBLISHED, TUNING, BATTLES = RUNS / "published", RUNS / "tuning.zip", RUNS / "battles.zip"
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
DOCUMENTS = ("report", "supplement")


def numbers(results: Results) -> dict[str, Any]:
    """Every number in the report."""
    plan, runs = results.plan, results.runs
    stored = (run.folder.read_table(run.folder.path / CONFIG) for run in runs)
    steps, seconds = (
        sum(run.spent(run.summary["num_agents"], *keys) for run in runs)
        for keys in (STEPS, ["seconds"])
    )
    begun = [part for part in plan.parts if len(tables.part_table(results, part)) > 1]
    return {
        "published": results.folder == PUBLISHED,
        "runs": len(runs),
        "declared": len(plan.entries),
        "episodes": plan.episodes,
        "steps": cells.millions([steps]),
        "hours": f"{seconds / 3600:.1f}",
        "processors": [
            list(each) for each in Counter(c["processor"] for c in stored).most_common()
        ],
        "parts": {part: PARTS[part] for part in begun},
        "means": tables.means(results),
        "findings": tables.findings(results),
        "survey": tables.survey_findings(results),
        "first_games": tables.first_games(results, "authors"),
        "battle_head_to_head": cells.ahead(results.head_to_head("battle", "epc", "scratch")),
        "below_clones": {p: tables.below_clones(results, p) for p in (*GAMES, "grassland40")},
        "kan_slowdown": tables.kan_slowdown(results),
        "tables": {part: tables.part_table(results, part) for part in begun}
        | {
            "battles": Battles(BATTLES).table(),
            "over_seeds": tables.over_seeds(results, ("plates8", "plates24")),
            "games": tables.games(results),
            "levels": tables.levels(results),
            "conditions": tables.conditions(results),
            "budgets": tables.budgets(plan),
            "mappo_settings": tables.settings(plan, "eight-epc"),
            "maddpg_settings": tables.settings(plan, "food-epc"),
            "tuning": tables.tuning(TUNING, "scratch-24", SUCCESS),
            "tuning_mlp": tables.tuning(TUNING, "mlp-6", "coverage"),
        },
    }


def current_pages(results: Results) -> dict[Path, str]:
    """The README and docs/results.md as the runs give it."""
    battles = Battles(BATTLES)
    blocks = {"headline": pages.headline(results, battles), "battles": battles.table()}
    return {path: pages.filled(path.read_text(encoding="utf-8"), blocks) for path in PAGES}


def compile_pdf(folder: Path, name: str = "report") -> bytes:
    """With typst's own fonts and no date, so that the same source gives the same bytes."""
    import typst

    return typst.compile(str(folder / f"{name}.typ"), ignore_system_fonts=True)


def build(results: Results) -> Path:
    """Only the published runs write into the project; others get a report in their own folder."""
    from report.figures import draw_all

    folder = HERE if results.folder == PUBLISHED else results.folder / "report"
    draw_all(results, Battles(BATTLES), load_team("pretrained:pressureplate-4"), folder / "figures")
    text = json.dumps(numbers(results), indent=1, ensure_ascii=False)
    write_atomically(folder / "results.json", text + "\n")
    if folder == HERE:
        with (folder / "figures" / "team.gif").open("wb") as file:
            video.film(load_team(RUNS / "study/mappo-epc/seed-0"), 0, False, file)
        for path, page in current_pages(results).items():
            write_atomically(path, page)
    else:
        for source in (*HERE.glob("*.typ"), HERE / "references.yml"):
            shutil.copy(source, folder)
    for name in DOCUMENTS:
        write_atomically(folder / f"{name}.pdf", compile_pdf(folder, name))
    return folder / "report.pdf"

"""The tables of the README and of docs/results.md, written between their markers."""

import re
from statistics import fmean

from report.battles import MARINES, PUBLISHED, Battles
from report.cells import Table
from report.plan import clone_of
from report.results import Results


def headline(results: Results, battles: Battles) -> Table:
    rows = [["Task", "Ours by seed, %", "Minutes on one core", "Published, %"]]
    for name in MARINES:
        task = "StarCraft (SMAX), {} marines against {}: battles won".format(
            *re.findall(r"\d+", name)
        )
        rows.append([task, battles.won(name), battles.minutes(name), f"About {PUBLISHED[name]}"])
    size = results.plan.transfer["swarm"]
    covered = results.values("swarm", clone_of("vanilla"), size, "coverage").values()
    rows.append(
        [
            f"Swarm of {size:,}: landmarks covered",
            ", ".join(f"{100 * each:.1f}" for each in covered),
            f"{fmean(results.spent('swarm', clone_of('vanilla'), size, 'seconds')) / 60:.0f}",
            "98, with 100 agents",
        ]
    )
    return rows


def filled(text: str, tables: dict[str, Table]) -> str:
    """`text` with each table between `<!-- NAME -->` and `<!-- end -->` written anew."""

    def block(found: re.Match[str]) -> str:
        heading, *body = tables[found[1]]
        rows = [heading, ["---"] * len(heading), *body]
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        return f"<!-- {found[1]} -->\n{table}<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", block, text, flags=re.DOTALL)

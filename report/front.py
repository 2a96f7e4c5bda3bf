"""Fill in the README's first table, and time its commands as a new user would run them."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping

from report.cells import Table
from report.results import Results
from report.scoring import RANDOM, RETURN
from report.tables import describe

SIZE = 4
ROWS = {
    "MADDPG": ("maddpg", "scratch", "maddpg_epc.maddpg"),
    "MADDPG with EPC": ("maddpg", "epc", "maddpg_epc"),
    "MAPPO": ("mappo", "scratch", "mappo_epc.mappo --num_agents 4"),
    "MAPPO with EPC": ("mappo", "epc", "mappo_epc"),
    "MAPPO with KAN": ("kan", "scratch", "mappo_epc.mappo --num_agents 4 --kan"),
    "MAPPO with KAN and EPC": ("kan", "epc", "mappo_epc --kan"),
}
"""For each row of the table, its part and method in the study, and the command that trains it."""


def first_run_seconds(command: str) -> float:
    """Time `python -m COMMAND` from start to end, with nothing compiled beforehand."""
    with tempfile.TemporaryDirectory() as folder:
        empty_cache = {"NUMBA_CACHE_DIR": f"{folder}/numba"}
        words = [sys.executable, "-m", *command.split(), "--run_dir", f"{folder}/run"]
        started = time.perf_counter()
        subprocess.run(words, env=os.environ | empty_cache, check=True, capture_output=True)
        return time.perf_counter() - started


def table(results: Results, seconds: Mapping[str, float]) -> Table:
    """Make the table. `seconds` has the time of each command's first run."""
    rows = [["Method", "Command", "Seeds solved", "Return", "Agent-steps", "First run"]]
    for name, (part, method, command) in ROWS.items():
        own = describe(results, part, method, SIZE)
        spread, steps = f"{own[RETURN]} ± {own['deviation']}", f"{own['agent_steps']} million"
        line = f"`python -m {command}`"
        rows.append([name, line, own["solved"], spread, steps, f"{seconds[command]:.0f} s"])
    return [*rows, ["Random play", "", "", describe(results, part, RANDOM, SIZE)[RETURN], "", ""]]


def filled(text: str, table: Table) -> str:
    """Return `text` with the table between its markers written anew."""
    heading, *body = table
    rows = "".join(f"| {' | '.join(row)} |\n" for row in [heading, ["---"] * len(heading), *body])
    return re.sub(
        r"(?s)(<!-- make report -->\n).*?(<!-- end -->)", lambda m: m[1] + rows + m[2], text
    )

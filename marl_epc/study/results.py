"""A study's table, as CSV and Markdown, and its curves in marl-eval's layout."""

import csv
import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marl_epc.envs.registry import SHOWN_MEASURES
from marl_epc.study.plan import Entry
from marl_epc.utils.statistics import Estimate, estimate, interquartile_mean
from marl_epc.utils.storage import write_atomically, write_json

MEASURES = {
    "success_rate": "success_rate",
    **{name: name for name in SHOWN_MEASURES},
    "mean_return": "return",
    "mean_length": "length",
}


def _values(summary: Mapping[str, Any]) -> dict[str, float]:
    values = {
        prefix + name: summary[play].get(key)
        for prefix, play in (("", "evaluation"), ("greedy_", "greedy_evaluation"))
        for key, name in MEASURES.items()
    }
    values["env_steps"] = summary["env_steps"]
    return {name: value for name, value in values.items() if value is not None}


def _cell(result: Estimate) -> str:
    value, low, high = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in map(float, result))
    return value if math.isnan(result.low) else f"{value} [{low}, {high}]"


def write_tables(home: Path, entries: list[Entry]) -> str:
    """Write results.csv and results.md, and return the latter. Failed runs are counted."""
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    bounds = [name + end for name in ("iqm", "mean") for end in ("", "_low", "_high")]
    writer.writerow(["condition", "measure", "seeds", "failed", *bounds])
    lines = [
        "| Condition | Measure | Seeds | Interquartile mean [95% interval] | Mean [95% interval] |",
        "|---|---|---|---|---|",
    ]
    for name in dict.fromkeys(entry.condition for entry in entries):
        folders = [entry.folder for entry in entries if entry.condition == name]
        runs = [_values(folder.read_summary()) for folder in folders if folder.finished]
        runs = [run for run in runs if all(map(math.isfinite, run.values()))]
        failed = len(folders) - len(runs)
        # A spreadsheet would run a cell that starts like a formula.
        in_sheet = "'" + name if name[0] in "=+-@" else name
        in_markdown = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", name)
        seeds = f"{len(runs)}" + (f" ({failed} failed)" if failed else "")
        for measure in runs[0] if runs else ["return"]:
            values = [run[measure] for run in runs] or [math.nan]
            iqm, mean = estimate(values, interquartile_mean), estimate(values, np.mean)
            numbers = ["" if math.isnan(x) else float(x) for x in (*iqm, *mean)]
            writer.writerow([in_sheet, measure, len(runs), failed, *numbers])
            lines.append(f"| {in_markdown} | {measure} | {seeds} | {_cell(iqm)} | {_cell(mean)} |")
    markdown = "\n".join(lines) + "\n"
    write_atomically(home / "results.csv", sheet.getvalue())
    write_atomically(home / "results.md", markdown)
    return markdown


def _as_lists(evaluation: Mapping[str, Any]) -> dict[str, list[float]]:
    return {
        name: [evaluation[key]] for key, name in MEASURES.items() if evaluation.get(key) is not None
    }


def write_marl_eval(home: Path, entries: list[Entry]) -> None:
    """environment > task > condition > seed > the evaluations of each stage's winner."""
    tree: dict[str, Any] = {}
    for entry in entries:
        if not entry.folder.finished:
            continue
        summary, offset = entry.folder.read_summary(), 0
        run: dict[str, Any] = {}
        for number, stage in enumerate(summary["stages"]):
            for row in entry.folder.read_metrics(number, stage["winner"]):
                if "eval" in row:
                    point: dict[str, Any] = {"step_count": offset + row["step"]}
                    run[f"step_{len(run) + 1}"] = point | _as_lists(row["eval"])
            offset += stage["games"][stage["winner"]]["env_steps"]
        run["absolute_metrics"] = _as_lists(summary["evaluation"])
        task = tree.setdefault(entry.config.env, {}).setdefault(
            f"{summary['num_agents']}_agents", {}
        )
        task.setdefault(entry.condition, {})[f"seed_{entry.config.seed}"] = run
    write_json(home / "marl-eval.json", tree)

"""A study's tables, as CSV and Markdown, and its curves in marl-eval's layout."""

import csv
import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.registry import SHOWN_MEASURES
from marl_epc.errors import as_run_error
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.plan import Entry
from marl_epc.utils.statistics import Estimate, estimate
from marl_epc.utils.storage import write_atomically, write_json

MARL_EVAL_STEPS = 10
MEASURES = {
    "success_rate": "success_rate",
    **{name: name for name in SHOWN_MEASURES},
    "mean_return": "return",
    "mean_length": "length",
}


def figures_of(summary: Mapping[str, Any]) -> dict[str, float]:
    """The final evaluations' numbers, by their names in the tables."""
    values: dict[str, Any] = {}
    for prefix, play in (("", summary["evaluation"]), ("greedy_", summary["greedy_evaluation"])):
        own = {key: key for key in play if key not in ("episodes", "std_return", "num_agents")}
        values |= {
            prefix + name: play.get(key) for key, name in (MEASURES | own | MEASURES).items()
        }
        for side, figures in play.get("sides", {}).items():
            named = {
                key.removeprefix("mean_"): v for key, v in figures.items() if key != "std_return"
            }
            values |= {f"{prefix}{side}/{name}": value for name, value in named.items()}
    values["env_steps"] = summary["env_steps"]
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def is_success(measure: str) -> bool:
    return measure.endswith("success_rate")


def possible_range(
    measure: str, values: ArrayLike, longest: float = math.inf
) -> tuple[float, float]:
    """The range to which an interval of a measure is kept, given its values.

    A return or a loss can be anything, and a length is from 1 to the `longest` episode. Any other
    measure is taken for a share if all its values are from 0 to 1, and for a count if none is
    negative.
    """
    name = measure.removeprefix("greedy_").rpartition("/")[2]
    if name == "length":
        return 1, longest
    if "return" in name or "loss" in name or np.less(values, 0).any():
        return -math.inf, math.inf
    return 0, math.inf if np.greater(values, 1).any() else 1


def _longest_episode(config: Config) -> float:
    spec = spec_of(config, config.team_sizes[-1])
    declared = None if spec.turn_based else spec.declared_limit
    return config.max_steps or declared or spec.time_limit or math.inf


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + text if text[:1] in (*"=+-@", "\t", "\r") else text


def _in_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.splitlines()))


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
        runs = [figures_of(folder.read_summary()) for folder in folders if folder.finished]
        runs = [run for run in runs if all(map(math.isfinite, run.values()))]
        failed = len(folders) - len(runs)
        longest = _longest_episode(next(e.config for e in entries if e.condition == name))
        for measure in dict.fromkeys(key for run in runs for key in run) or ["return"]:
            label = measure if re.fullmatch(r"[\w/]+", measure) else _in_markdown(measure)
            values = [run[measure] for run in runs if measure in run]
            seeds = f"{len(values)}" + (f" ({failed} failed)" if failed else "")
            low, high = possible_range(measure, values, longest)
            iqm, mean = (
                estimate(values or [math.nan], trim, is_success(measure)).within(low, high)
                for trim in (0.25, 0)
            )
            numbers = ["" if math.isnan(x) else float(x) for x in (*iqm, *mean)]
            writer.writerow([_as_text(name), _as_text(measure), len(values), failed, *numbers])
            lines.append(
                f"| {_in_markdown(name)} | {label} | {seeds} | {_cell(iqm)} | {_cell(mean)} |"
            )
    markdown = "\n".join(lines) + "\n"
    write_atomically(home / "results.csv", sheet.getvalue())
    write_atomically(home / "results.md", markdown)
    return markdown


def _settings(entry: Entry) -> dict[str, Any]:
    """With each of the environment's arguments as an option of its own."""
    options = entry.config.identity()
    arguments = options.pop("env_args") | entry.given_env_args
    return options | {f"env_args.{key}": value for key, value in arguments.items()}


def write_runs(home: Path, entries: list[Entry]) -> None:
    """runs.csv, with a row per run. One that failed has no figures."""
    settings, rows = [_settings(entry) for entry in entries], []
    names = dict.fromkeys(
        name for each in settings for name in each if name not in ("seed", "env_args")
    )
    varied = [name for name in names if len({repr(each.get(name)) for each in settings}) > 1]
    for entry, options in zip(entries, settings, strict=True):
        row = {"condition": entry.condition, "seed": entry.config.seed}
        for name in varied:
            value = options.get(name)
            row[name] = " ".join(map(str, value)) if isinstance(value, tuple | list) else value
        row["finished"] = entry.folder.finished
        if entry.folder.finished:
            summary = entry.folder.read_summary()
            row |= {"env_steps": summary["env_steps"], "seconds": summary["wall_seconds"]}
            figures = figures_of(summary) | {"mean_return": summary["evaluation"]["mean_return"]}
            del figures["return"], figures["env_steps"]
            row |= {f"measure.{k}" if k in (*row, *varied) else k: v for k, v in figures.items()}
        rows.append({_as_text(k): _as_text(v) if isinstance(v, str) else v for k, v in row.items()})
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(home / "runs.csv", sheet.getvalue())


def _as_lists(evaluation: Mapping[str, Any]) -> dict[str, list[float]]:
    return {
        name: [evaluation[key]] for key, name in MEASURES.items() if evaluation.get(key) is not None
    }


def _final_size_curve(folder: RunFolder) -> dict[int, Mapping[str, Any]]:
    """The winners' evaluations at the final team size, by the training steps of all games."""
    summary, offset, curve = folder.read_summary(), 0, {}
    for number, stage in enumerate(summary["stages"]):
        total = sum(game["env_steps"] for game in stage["games"])
        if stage["num_agents"] == summary["num_agents"]:
            own = stage["games"][stage["winner"]]["env_steps"]
            has_metrics = folder.has_metrics(number, stage["winner"])
            for row in folder.read_metrics(number, stage["winner"]) if has_metrics else ():
                if "eval" in row:
                    curve[offset + row["step"] * total // own] = row["eval"]
        offset += total
    return dict(curve)


def _untrained(config: Config) -> Mapping[str, Any]:
    """What a run of this task has at the final size before it has trained any team there."""
    import torch

    from marl_epc.teams.evaluation import play, summarise
    from marl_epc.teams.team import Team

    spec = spec_of(config, config.team_sizes[-1])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        team = Team(config, spec, config.build_policy(spec))
    return summarise(play(team, min(config.eval_episodes, 20), 0))


def write_marl_eval(home: Path, entries: list[Entry]) -> None:
    """environment > task > condition > run > evaluations.

    That tool draws point i at i times the mean gap between step counts, with a first gap from 0. So
    the points are evenly spaced from 0, and the first has no count. It wants the same names of runs
    in all conditions, and of conditions in all tasks, so each final size is an environment.
    """
    tasks: dict[tuple[str, int], list[Entry]] = {}
    for entry in entries:
        if entry.folder.finished:
            tasks.setdefault((entry.config.env, entry.config.team_sizes[-1]), []).append(entry)
    tree: dict[str, Any] = {}
    for (env, size), members in tasks.items():
        is_alone = [name for name, _ in tasks].count(env) == 1
        task = tree.setdefault(env if is_alone else f"{env}_{size}", {}).setdefault(
            f"{size}_agents", {}
        )
        seeds = {
            name: [each.config.seed for each in members if each.condition == name]
            for name in dict.fromkeys(each.condition for each in members)
        }
        are_alike = len({frozenset(each) for each in seeds.values()}) == 1
        with as_run_error("An untrained team's play, for marl-eval.json,"):
            start = {0: _untrained(members[0].config)}
        curves = [start | _final_size_curve(entry.folder) for entry in members]
        steps = np.linspace(0, max(map(max, curves)), MARL_EVAL_STEPS + 1).round()
        for entry, curve in zip(members, curves, strict=True):
            run: dict[str, Any] = {
                f"step_{index}": ({"step_count": int(step)} if index else {})
                | _as_lists(curve[max(known for known in curve if known <= step)])
                for index, step in enumerate(steps)
            }
            run["absolute_metrics"] = _as_lists(entry.folder.read_summary()["evaluation"])
            condition = task.setdefault(entry.condition.replace(",", ";"), {})  # it refuses commas
            seed = entry.config.seed
            name = f"seed_{seed}" if are_alike else f"run_{seeds[entry.condition].index(seed)}"
            condition[name] = run
    write_json(home / "marl-eval.json", tree)

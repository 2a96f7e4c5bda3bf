"""Write a study's results: tables in CSV and Markdown, and learning curves in the JSON layout of
the marl-eval plotting tool."""

import csv
import io
import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.registry import SHOWN_MEASURES
from marl_epc.errors import as_run_error
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.plan import Entry
from marl_epc.utils.options import Options
from marl_epc.utils.statistics import Estimate, estimate
from marl_epc.utils.storage import JsonObject, JsonValue, write_atomically, write_json

MARL_EVAL_STEPS = 10
"""The number of equal intervals into which each learning curve in marl-eval.json is divided."""
MEASURES = {
    "success_rate": "success_rate",
    **{name: name for name in SHOWN_MEASURES},
    "mean_return": "return",
    "mean_length": "length",
}
"""The keys of an evaluation's main results, each mapped to its name in a study's tables."""


def figures_of_play(play: Mapping[str, JsonValue]) -> dict[str, float]:
    """Flatten an evaluation into numbers, named as in a study's tables. The results of one
    competing side have the prefix "SIDE/"."""
    own = {key: key for key in play if key not in ("episodes", "std_return", "num_agents")}
    names = MEASURES | own | MEASURES  # the main results come first, and keep their short names
    values = {name: play.get(key) for key, name in names.items()}
    for side, each in play.get("sides", {}).items():
        values |= {f"{side}/{k.removeprefix('mean_')}": each[k] for k in each if k != "std_return"}
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def figures_of(summary: Mapping[str, JsonValue]) -> dict[str, float]:
    """Flatten the final team's results in a run's summary. Those of greedy play have the prefix
    "greedy_"."""
    greedy = {f"greedy_{k}": v for k, v in figures_of_play(summary["greedy_evaluation"]).items()}
    return figures_of_play(summary["evaluation"]) | greedy | {"env_steps": summary["env_steps"]}


def is_success(measure: str) -> bool:
    """Whether the measure of this name is a success rate."""
    return measure.endswith("success_rate")


def possible_range(
    measure: str, values: ArrayLike, longest: float = math.inf
) -> tuple[float, float]:
    """Return the lowest and highest values that a measure can have, to which its confidence
    interval is clipped.

    A return or a loss can be anything, and a length is from 1 to `longest`. Any other measure is
    judged by its observed `values`: it is taken for a fraction if they are all from 0 to 1, and for
    a count if none is negative.
    """
    name = measure.removeprefix("greedy_").rpartition("/")[2]
    if name == "length":
        return 1, longest
    if "return" in name or "loss" in name or np.less(values, 0).any():
        return -math.inf, math.inf
    return 0, math.inf if np.greater(values, 1).any() else 1


def _longest_episode(config: Config) -> float:
    """Return the most steps that an episode can have at the run's final team size, or infinity if
    there is no limit."""
    spec = spec_of(config, config.team_sizes[-1])
    declared = None if spec.turn_based else spec.declared_limit
    return config.max_steps or declared or spec.time_limit or math.inf


def _as_text(cell: JsonValue) -> JsonValue:
    """Put an apostrophe before a CSV cell that starts like a formula, which a spreadsheet would
    otherwise run."""
    return "'" + cell if isinstance(cell, str) and cell[:1] in (*"=+-@", "\t", "\r") else cell


def _write_csv(path: Path, rows: list[list[JsonValue]]) -> None:
    """Write rows of cells as a CSV file, in which no text can be run as a formula."""
    sheet = io.StringIO()
    csv.writer(sheet).writerows(map(_as_text, row) for row in rows)
    write_atomically(path, sheet.getvalue())


def _in_markdown(text: str) -> str:
    """Escape text so that it appears literally, on one line, in a cell of a Markdown table."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.splitlines()))


def _cell(result: Estimate) -> str:
    """Format an estimate as "value [low, high]", or as the value alone if it has no interval."""
    value, low, high = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in map(float, result))
    return value if math.isnan(result.low) else f"{value} [{low}, {high}]"


def write_tables(home: Path, entries: list[Entry]) -> str:
    """Write results.csv and results.md in the study's folder `home`, and return the Markdown.

    They give each condition's interquartile mean and mean of every measure over its seeds, with 95%
    intervals. Runs that are unfinished or diverged are left out, and counted as failed.
    """
    bounds = [name + end for name in ("iqm", "mean") for end in ("", "_low", "_high")]
    rows: list[list[JsonValue]] = [["condition", "measure", "seeds", "failed", *bounds]]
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
            rows.append([name, measure, len(values), failed, *numbers])
            lines.append(
                f"| {_in_markdown(name)} | {label} | {seeds} | {_cell(iqm)} | {_cell(mean)} |"
            )
    markdown = "\n".join(lines) + "\n"
    _write_csv(home / "results.csv", rows)
    write_atomically(home / "results.md", markdown)
    return markdown


def _settings(entry: Entry) -> Options:
    """Return the options that affect a run's result, with each argument of the environment as an
    option of its own, named "env_args.KEY"."""
    options = entry.config.identity()
    arguments = options.pop("env_args") | entry.given_env_args
    return options | {f"env_args.{key}": value for key, value in arguments.items()}


def write_runs(home: Path, entries: list[Entry]) -> None:
    """Write runs.csv in the study's folder `home`. Each run has a row, with the options that vary
    within the study and, if the run finished, its final results."""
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
            metrics = figures_of(summary) | {"mean_return": summary["evaluation"]["mean_return"]}
            del metrics["return"], metrics["env_steps"]
            row |= {f"measure.{k}" if k in (*row, *varied) else k: v for k, v in metrics.items()}
        rows.append(row)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name) for name in columns] for row in rows]
    _write_csv(home / "runs.csv", [columns, *cells])


def _as_lists(evaluation: Mapping[str, JsonValue]) -> dict[str, list[float]]:
    """Return an evaluation's main results with each number in a list of one, as the marl-eval
    plotting tool expects."""
    return {
        name: [evaluation[key]] for key, name in MEASURES.items() if evaluation.get(key) is not None
    }


def _final_size_curve(folder: RunFolder) -> dict[int, Mapping[str, JsonValue]]:
    """Return a run's learning curve at its final team size, as evaluations by step count. They are
    those logged by the winning team of each stage at that size.

    The step counts are the whole run's, so they include earlier stages and the teams that lost.
    """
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


def _untrained(config: Config) -> Mapping[str, JsonValue]:
    """Evaluate a team with newly initialised weights at the run's final team size. This gives a
    learning curve its value before any team of that size has been trained."""
    import torch

    from marl_epc.teams.evaluation import play, summarise
    from marl_epc.teams.team import Team

    spec = spec_of(config, config.team_sizes[-1])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        team = Team(config, spec, config.build_policy(spec))
    return summarise(play(team, min(config.eval_episodes, 20), 0))


def write_marl_eval(home: Path, entries: list[Entry]) -> None:
    """Write the finished runs' learning curves to marl-eval.json in the study's folder `home`,
    nested by environment, task, condition and run, as the marl-eval plotting tool expects.

    That tool draws point i at i times the mean gap between step counts, with a first gap from 0. So
    our points are evenly spaced from 0, and the first has no step count. The tool also needs the
    same names of runs in all conditions, and the same conditions in all tasks, so each final team
    size is written as an environment of its own.
    """
    tasks: dict[tuple[str, int], list[Entry]] = {}
    for entry in entries:
        if entry.folder.finished:
            tasks.setdefault((entry.config.env, entry.config.team_sizes[-1]), []).append(entry)
    tree: JsonObject = {}
    for (env, size), members in tasks.items():
        is_alone = [name for name, _ in tasks].count(env) == 1
        environment = tree.setdefault(env if is_alone else f"{env}_{size}", {})
        task = environment.setdefault(f"{size}_agents", {})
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
            run: JsonObject = {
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

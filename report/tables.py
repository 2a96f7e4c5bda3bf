"""Turn the study's results into the numbers that the report quotes, and its longer tables."""

import itertools
import math
from collections.abc import Sequence
from statistics import median, stdev

from marl_epc.config import config_class
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.envs.options import EnvOptions
from marl_epc.epc.preflight import prepared
from marl_epc.utils.options import idle_options, options_of
from report import cells
from report.cells import CURRICULA, METHODS, Table
from report.results import Results
from report.scoring import RANDOM, RETURN, SUCCESS

_SHARES = (SUCCESS, "coverage", "arrived", "survival")
"""The metrics that are fractions, and are quoted in per cent."""
_SCHEDULE = ("sizes", "num_agents", "stages", "total_steps", "seed", "seeds")
"""The options that say which teams a run trains, and for how long."""


def describe(results: Results, part: str, method: str, size: int) -> dict[str, str]:
    """Summarise a method's teams of one size, as means over their runs. Steps are in millions, and
    `deviation` is the standard deviation of the runs' returns."""
    outcomes = results.outcomes(part, method, size)
    returns, scores = results.values(part, method, size), results.scores(part, method, size)
    found = {
        "runs": str(len(outcomes)),
        "deviation": cells.number(stdev(returns)) if len(returns) > 1 else "",
        "score": cells.mean(scores, 0),
        "env_steps": cells.mean([each.cost.env_steps for each in outcomes], 2, 1e6),
        "agent_steps": cells.mean([each.cost.agent_steps for each in outcomes], 1, 1e6),
        "minutes": cells.mean([each.cost.seconds for each in outcomes], 1, 60),
    }
    for name in outcomes[0].metrics:
        values = results.values(part, method, size, name)
        is_share = name.rpartition("/")[2] in _SHARES
        if name.endswith(RETURN) or is_share:
            found[name] = cells.mean(values, 0, 0.01) if is_share else cells.mean(values)
    if SUCCESS in found:
        found["solved"] = cells.count(results.solved(part, method, size))
    return found


def first_successes(results: Results, parts: Sequence[str]) -> dict[str, dict[str, str]]:
    """Say how soon each method's teams solve their task, in thousands of environment steps and as
    the median over its runs. `own` counts the steps at the final size, and `line` adds those of one
    game in each earlier stage."""
    found = {}
    for part, method in itertools.product(parts, CURRICULA):
        for size in results.plan.parts[part].sizes:
            runs = [results.runs[each.run] for each in results.outcomes(part, method, size)]
            own = median(run.steps_to_success(results.plan.solved) for run in runs)
            earlier = sum(each["games"][0]["env_steps"] for each in runs[0].summary["stages"][:-1])
            steps = {"own": own, "line": own + earlier}
            found[f"{part} {method} {size}"] = {
                name: cells.number(value / 1000, 0) if value < math.inf else "never"
                for name, value in steps.items()
            }
    return found


def clones_kept(results: Results, part: str) -> str:
    """Count the fine-tunings of a part's two curricula whose play-off went back to the clone, for
    the whole team or for one of its sides."""
    conditions = f"{part}-vanilla", f"{part}-epc"
    runs = [run for key, run in results.runs.items() if key.condition in conditions]
    games = (game for run in runs for stage in run.summary["stages"][1:] for game in stage["games"])
    return cells.count([game["kept"] == "inherited" for game in games])


def teams(results: Results) -> dict[str, dict[str, str]]:
    """Describe every method at every size, under the name "PART METHOD SIZE"."""
    return {
        f"{part} {method} {size}": describe(results, part, method, size)
        for part in results.plan.parts
        for method, size in results.teams_of(part)
    }


def every_run(results: Results, part: str) -> Table:
    """List the return of each of a part's runs, in the order of their seeds."""
    rows = [["Agents", "Method", "Agent-steps, M", "Minutes", "Return of each run"]]
    for method, size in results.teams_of(part):
        own, returns = describe(results, part, method, size), results.values(part, method, size)
        each = own[RETURN] if method == RANDOM else "; ".join(map(cells.number, returns))
        rows.append([str(size), METHODS[method], own["agent_steps"], own["minutes"], each])
    return rows


def conditions(results: Results) -> Table:
    """List each condition's stages and budgets, and the options that the study gives it."""
    rows = [["Condition", "Team sizes", "Games", "Thousand steps a game", "Options"]]
    for name, options in results.plan.options.items():
        if run := results.first_run(name):
            stages = run.summary["stages"]
            columns = (
                [stage["num_agents"] for stage in stages],
                [len(stage["games"]) for stage in stages],
                [round(stage["games"][0]["env_steps"] / 1000) for stage in stages],
            )
            given = {key: value for key, value in options.items() if key not in _SCHEDULE}
            listed = (", ".join(map(str, column)) for column in columns)
            rows.append([name, *listed, cells.settings(given)])
    return rows


def hyperparameters(results: Results, columns: dict[str, str]) -> Table:
    """List every option of one learner that had an effect, with its stored values. `columns` maps
    each column's heading to a condition."""
    values: list[dict[str, str]] = []
    for condition in columns.values():
        declared = results.plan.options[condition]
        cls = config_class(declared["algorithm"])
        given = {key: value for key, value in declared.items() if key not in ("algorithm", "seeds")}
        config, run = prepared(cls, given), results.first_run(condition)
        idle = idle_options(config)
        stored = (run.config | {"parallel_games": config.survivors}).items() if run else ()
        values.append({k: cells.setting(v) for k, v in stored if v is not None and k not in idle})
    left_out = {*EXECUTION_OPTIONS, *_SCHEDULE, *options_of(EnvOptions), "device", "threads"}
    left_out.remove("share_parameters")
    body = [
        [name, *(each.get(name, "") for each in values)]
        for name in options_of(cls)
        if name not in left_out and any(name in each for each in values)
    ]
    return [["Option", *columns], *body]


def tuning(tries: Results) -> Table:
    """List every try of the tuning, with the options that it changed and its runs' returns."""
    rows = [["Task", "Method", "Try", "Options", "Return of each run"]]
    for name, part in tries.plan.parts.items():
        own = {key: each for key, each in tries.plan.options.items() if key.startswith(f"{name}-")}
        for condition, options in own.items():
            changed = {
                key: value
                for key, value in options.items()
                if key != "networks" and any(each.get(key) != value for each in own.values())
            }
            returns = tries.values(name, tried := condition.split("-")[1], part.sizes[-1])
            method, _, label = tried.partition("_")
            each = "; ".join(map(cells.number, returns)) or cells.MISSING
            task = f"{part.name}, {part.sizes[-1]} agents"
            rows.append([task, METHODS[method], label, cells.settings(changed), each])
    return rows

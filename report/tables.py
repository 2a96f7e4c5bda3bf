"""The study's tables, and the numbers that the report's text quotes."""

import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.formats import CONFIG, SUMMARY
from marl_epc.records.archive import Archive
from report import cells
from report.baselines import no_collision_bound
from report.cells import METHODS, MISSING, Table
from report.inference import answers
from report.results import RANDOM, RETURN, SUCCESS, Results

SHARES = (SUCCESS, "coverage", "arrived", "at_goal")
_NO_SETTINGS = (*EXECUTION_OPTIONS, "seed", "stages", "num_agents", "sizes", "versions",
                "git_commit", "processor", "format_version")  # fmt: skip


def _teams(results: Results, part: str) -> Iterator[tuple[str, int]]:
    for size, method in itertools.product(results.plan.sizes(part), METHODS):
        if method != "own" and results.outcomes(part, method, size):
            yield method, size


def _means(results: Results, part: str, method: str, size: int) -> dict[str, str]:
    outcomes = results.outcomes(part, method, size)
    found = {
        "runs": str(len(outcomes)),
        "return": cells.mean(results.values(part, method, size)),
        "score": cells.mean(results.scores(part, method, size), 0),
        "steps": cells.mean([each.agent_steps for each in outcomes], 1, 1e6),
        "minutes": cells.mean([each.seconds for each in outcomes], 1, 60),
    }
    for name in outcomes[0].figures.keys() & {*SHARES, "throughput"} if outcomes else ():
        values = results.values(part, method, size, name)
        found[name] = cells.mean(values, 0, 0.01) if name in SHARES else cells.mean(values)
    if SUCCESS in found or not outcomes:
        found["solved"] = cells.count(results.solved(part, method, size))
    return found


def means(results: Results) -> dict[str, str]:
    """By "PART METHOD SIZE WHAT". `steps` are millions of agent-steps."""
    return {
        f"{part} {method} {size} {what}": text
        for part in results.plan.parts
        for method, size in _teams(results, part)
        for what, text in sorted(_means(results, part, method, size).items())
    }


def findings(results: Results) -> dict[str, dict[str, str]]:
    """The declared tests, by "QUESTION PART FIRST SECOND"."""
    plan, rows = results.plan, {}
    for name, question in plan.questions.items():
        answered = answers(results, question)
        for each in question.comparisons:
            size = plan.sizes(each.part)[-1]
            sides = [_means(results, each.part, method, size) for method in each[1:]]
            row = rows[" ".join((name, *each))] = {
                "asks": question.asks,
                "where": f"{plan.parts[each.part]}, {size}",
                "compares": f"{METHODS[each.first]} \N{MINUS SIGN} {METHODS[each.second]}",
                "sides": ", ".join(s["solved" if question.counts else "score"] for s in sides),
                "gap": "",
                "p": "",
                "verdict": MISSING,
            }
            if found := answered.get(each):
                verdict = found.verdict(plan.margin, of_a_loss=each.second == "own")
                row |= {"p": cells.probability(found.p), "verdict": verdict}
                if found.interval:
                    ends = (cells.number(x, 1) for x in (found.gap, *found.interval))
                    row["gap"] = "{} [{}, {}]".format(*ends)
    return rows


def every_run(results: Results, part: str) -> Table:
    rows = [["Agents", "Method", "Agent-steps, M", "Minutes", "Score", "Return by run"]]
    for method, size in _teams(results, part):
        own = _means(results, part, method, size)
        returns = "; ".join(map(cells.number, results.values(part, method, size)))
        figures = [own[key] for key in ("steps", "minutes", "score")]
        rows.append(
            [str(size), METHODS[method], *figures, own["return"] if method == RANDOM else returns]
        )
    return rows


def costs(results: Results) -> Table:
    """Grown and scratch at each part's largest size."""
    rows = [["Task", "Sizes", "Runs", *["Grown", "Scratch"] * 2]]
    for part in results.plan.tested_parts:
        sizes = results.plan.sizes(part)
        both = [_means(results, part, method, sizes[-1]) for method in ("grown", "scratch")]
        spent = [each[what] for what in ("steps", "minutes") for each in both]
        runs = ", ".join(dict.fromkeys(each["runs"] for each in both))
        rows.append([results.plan.parts[part], ", ".join(map(str, sizes)), runs, *spent])
    return rows


def levels(results: Results) -> Table:
    """The official levels: for each size, the runs that solve it and their mean return."""
    places = (("plates4", 4), ("official", 5), ("official", 6))
    rows = [["Method", *["Solved", "Return"] * len(places)]]
    for method in ("maddpg", "mappo", "kan", "epc", RANDOM):
        found = [_means(results, part, method, size) for part, size in places]
        shown = [(each["solved"] if method != RANDOM else "", each["return"]) for each in found]
        rows.append([METHODS[method], *(x.replace(MISSING, "") for pair in shown for x in pair)])
    bounds = (cells.number(no_collision_bound(size)[0]) for _, size in places)
    return [*rows, ["Bound without collisions", *(cell for each in bounds for cell in ("", each))]]


_FRONT_NAMES = {"scratch": "MAPPO", "grown": "MAPPO, vanilla curriculum", "epc": "MAPPO with EPC"}


def front(results: Results) -> Table:
    """PressurePlate, as the README has it."""
    rows = [
        ["Agents", "Method", "Seeds solved", "Return", "Random return", "Agent-steps, M", "Minutes"]
    ]
    for part in ("plates4", "plates_own", "plates24"):
        size = results.plan.sizes(part)[-1]
        chance = _means(results, part, RANDOM, size)["return"]
        for method in ("maddpg", "mappo", "scratch", "kan", "grown", "epc"):
            if results.outcomes(part, method, size):
                own = _means(results, part, method, size)
                name = (METHODS | _FRONT_NAMES)[method]
                rows.append(
                    [
                        str(size),
                        name,
                        own["solved"],
                        own["return"],
                        chance,
                        own["steps"],
                        own["minutes"],
                    ]
                )
    return rows


def _worded(options: Mapping[str, Any]) -> str:
    texts = (f"{v:.3g}" if isinstance(v, float) else json.dumps(v) for v in options.values())
    return ", ".join(f"{name} {text}" for name, text in zip(options, texts, strict=True))


def _differing(configs: list[dict[str, Any]]) -> list[str]:
    """The options that are not alike in all that have them."""
    names = dict.fromkeys(name for each in configs for name in each if name not in _NO_SETTINGS)
    return [n for n in names if len({json.dumps(each[n]) for each in configs if n in each}) > 1]


def differences(results: Results) -> Table:
    """Every stored option in which a part's conditions differ, and what a last stage changed."""
    rows = [["Part", "Condition", "Commit", "Options that differ", "Changed in its last stage"]]
    for part, name in results.plan.parts.items():
        runs = {each.condition: run for each, run in results.runs.items() if each.part == part}
        differing = _differing([run.config for run in runs.values()]) if runs else []
        for condition, run in runs.items():
            made = (
                r.config["git_commit"] for d, r in results.runs.items() if d.condition == condition
            )
            commits = ", ".join(dict.fromkeys(str(commit)[:7] for commit in made))
            own = {key: run.config[key] for key in differing if run.config.get(key) is not None}
            last = run.summary["stages"][-1]
            changed = last["games"][last["winner"]].get("settings") or {}
            rows.append(
                [name, condition.partition("-")[2], commits, _worded(own), _worded(changed)]
            )
    return rows


def tuning(path: Path) -> Table:
    """The tries, named TASK-TRY, each with what sets it apart from TASK-defaults."""
    archive, rows = Archive(path), []
    homes = [name.removesuffix(CONFIG) for name in archive.names if name.endswith(CONFIG)]
    for home in homes:
        task, seed = home.split("-")[0], home.split("/")[1]
        config, usual, summary = (
            json.loads(archive.read(name))
            for name in (home + CONFIG, f"{task}-defaults/seed-100/{CONFIG}", home + SUMMARY)
        )
        changes = {name: config[name] for name in _differing([config, usual])}
        if config["stages"] > 1:
            changes = {"sizes": config["sizes"]} | changes
        found = summary["evaluation"][RETURN]
        rows.append((task, found, _worded(changes) or "none", seed.removeprefix("seed-")))
    body = [
        [task, changes, seed, cells.number(found)] for task, found, changes, seed in sorted(rows)
    ]
    return [["Task", "Changes", "Seed", "Return"], *body]

"""The study's tables, and the numbers that the report's text quotes."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from marl_epc.config import Config
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.envs import spec_of
from marl_epc.records.finding import find_runs
from marl_epc.utils.options import options_of
from report import answers, cells
from report.baselines import no_collision_bound
from report.cells import Table
from report.inference import HEREDITY
from report.names import (
    CONTRASTS,
    CONTROLLED,
    GAME_METHODS,
    GAMES,
    LEARNERS,
    MEASURES,
    METHODS,
    PARTS,
)
from report.plan import Plan, Question, clone_of, method_of, part_of
from report.results import RANDOM, RETURN, SCORE, SUCCESS, Results, Run


def _measures(results: Results, part: str) -> list[str]:
    """Those that a part's table gives for each seed."""
    config = results.plan.block(part, results.plan.seeds(part)[0])[0].config
    assert config.built_in
    return [SCORE if config.has_sides else (*config.built_in.measures, SUCCESS)[0], RETURN]


def _greedy(runs: Sequence[Run], size: int, measure: str) -> str:
    return cells.mean([run.scores[run.stage_of(size)]["greedy"][measure] for run in runs], measure)


def part_table(results: Results, part: str) -> Table:
    """Every seed of every method at every size."""
    measures = _measures(results, part)
    share = measures[0] if measures[0] in cells.SHARES else None
    by_seed = [f"{MEASURES[measure]} by seed" for measure in measures]
    rows = [["Agents", "Method", "Steps, M", "Minutes", *by_seed, *["Greedy, %"] * bool(share)]]
    for size, method in itertools.product(results.plan.played_sizes(part), METHODS):
        values = [results.values(part, method, size, each).values() for each in measures]
        if not values[0]:
            continue
        costs, greedy = ["", ""], ""
        if method != RANDOM and not method.endswith(clone_of("")):
            runs = results.runs_of(part, method, size)
            costs = [cells.millions(results.steps(part, method, size))]
            costs += [f"{fmean(results.spent(part, method, size, 'seconds')) / 60:.1f}"]
            greedy = _greedy(runs, size, share) if share else ""
        figures = map(cells.each, values, measures)
        rows.append([str(size), METHODS[method], *costs, *figures, *[greedy] * bool(share)])
    return rows


def games(results: Results) -> Table:
    """Mean returns in the paper's games, over the seeds that all methods have."""
    methods = (RANDOM, *GAME_METHODS)
    rows = [["Task", "Agents", *(METHODS[method] for method in methods)]]
    for part in GAMES:
        for size in (sizes := results.plan.sizes(part)):
            seeds = results.values(part, "epc", size, SCORE)
            returns = {method: results.values(part, method, size, RETURN) for method in methods}
            if size == sizes[0]:
                returns["scratch"] = returns["vanilla"]
            figures = cells.means_alike([[by[s] for s in seeds] for by in returns.values()], RETURN)
            rows.append([PARTS[part], str(size), *figures])
    return rows


def levels(results: Results) -> Table:
    """The official levels: for each size, the seeds solved and the mean return."""
    sizes = results.plan.sizes("official")
    rows = [["Learner", *["Solved", "Return"] * len(sizes)]]
    for method in (*LEARNERS, RANDOM):
        rows.append([METHODS[method]])
        for size in sizes:
            success, returns = (
                results.values("official", method, size, m).values() for m in (SUCCESS, RETURN)
            )
            solved = cells.solved(success) if method != RANDOM else ""
            rows[-1] += [solved, cells.mean(returns, RETURN)] if returns else ["", ""]
    bounds = (cells.number(no_collision_bound(size)[0], RETURN) for size in sizes)
    return [*rows, ["No-collision bound", *(cell for bound in bounds for cell in ("", bound))]]


def kan_slowdown(results: Results) -> str:
    """The KAN's training time with 4 agents, over that of the MLP with as many weights."""
    kan, mlp = (
        [run.spent(4, "seconds") for run in results.runs_of("official", method, 4)]
        for method in ("kan", "wide")
    )
    return f"{fmean(kan) / fmean(mlp):.1f}" if kan and mlp else cells.MISSING


def means(results: Results) -> dict[str, str]:
    """By "PART METHOD SIZE MEASURE". `steps` are millions, and count the evaluations."""
    found = {}
    for part in results.plan.parts:
        for size, method in itertools.product(results.plan.played_sizes(part), METHODS):
            runs = results.runs_of(part, method, size)
            for measure in dict.fromkeys(_measures(results, part) + [SCORE] * (part in GAMES)):
                if values := results.values(part, method, size, measure).values():
                    found[f"{part} {method} {size} {measure}"] = cells.mean(values, measure)
                    if measure == SUCCESS:
                        by_run = [run.winner(size)[measure] for run in runs]
                        found[f"{part} {method} {size} solved"] = cells.solved(by_run or values)
                        found[f"{part} {method} {size} greedy"] = _greedy(runs, size, measure)
            if runs and not method.endswith(clone_of("")):
                steps = results.steps(part, method, size)
                found[f"{part} {method} {size} steps"] = cells.millions(steps)
                minutes = fmean(results.spent(part, method, size, "seconds")) / 60
                found[f"{part} {method} {size} minutes"] = f"{minutes:.0f}"
    return found


def over_seeds(results: Results, parts: Sequence[str]) -> Table:
    """Each run is a value of its own here, also where a seed has several of vanilla's."""
    rows = [["Agents", "Method", "Runs", "Steps, M", "Solved", "Mean return", "Deviation", "Worst"]]
    for part, method in itertools.product(parts, CONTROLLED):
        size = results.plan.sizes(part)[-1]
        if len(teams := [run.winner(size) for run in results.runs_of(part, method, size)]) > 1:
            returns = [team[RETURN] for team in teams]
            steps = cells.millions(results.steps(part, method, size))
            solved = cells.solved([team[SUCCESS] for team in teams])
            figures = cells.means_alike([returns, [stdev(returns)], [min(returns)]], RETURN)
            rows.append([str(size), METHODS[method], str(len(teams)), steps, solved, *figures])
    return rows


def below_clones(results: Results, part: str) -> str:
    """How many winning children of vanilla and EPC ended with less fitness than they began with."""
    size = results.plan.sizes(part)[-1]
    runs = [run for method in ("vanilla", "epc") for run in results.runs_of(part, method, size)]
    games: list[Any] = [
        stage["games"][stage["winner"]] for run in runs for stage in run.summary["stages"][1:]
    ]
    return cells.ahead([game["start_fitness"] - game["fitness"] for game in games])


def first_games(results: Results, part: str) -> str:
    """The range of their returns."""
    if not (returns := results.first_games(part)):
        return cells.MISSING
    return " to ".join(cells.means_alike([[min(returns)], [max(returns)]], RETURN))


def _answered(results: Results, questions: dict[str, Question]) -> dict[str, dict[str, str]]:
    found = {}
    for name, question in questions.items():
        answered = answers.answers(results, question)
        for each in question.comparisons:
            places = [
                f"{PARTS[p]},\N{NO-BREAK SPACE}{results.plan.sizes_compared(p, each)[0]}"
                for p in each.parts
            ]
            found[f"{name} {'+'.join(each.parts)} {each.first} {each.second}"] = {
                "asks": f"{question.asks} ({MEASURES[question.measure]})",
                "where": "; ".join(places),
                "compares": f"{METHODS[each.first]} \N{MINUS SIGN} {METHODS[each.second]}",
                "ahead": cells.ahead(answers.paired_so_far(results, each, question.measure)),
                "margin": cells.number(question.margin, question.measure)
                if question.margin
                else "",
            } | cells.finding(answered.get(each), question.measure)
    return found


def findings(results: Results) -> dict[str, dict[str, str]]:
    """The study's tests, by "QUESTION PARTS FIRST SECOND", and "spread"."""
    spread = {
        "asks": "Does the gain follow the spread among a stage's games? (Rank correlation)",
        "where": f"{len(results.plan.spread_parts)} tasks",
        "compares": "Gain and spread",
    }
    tested = cells.correlation(answers.spread(results))
    return _answered(results, results.plan.questions) | {"spread": spread | tested}


def survey_findings(results: Results) -> dict[str, dict[str, str]]:
    """The survey's tests, named in the same way or "heredity NAME"."""
    found, inherited = _answered(results, results.plan.survey), answers.heredity(results)
    for name in HEREDITY:
        found[f"heredity {name}"] = {
            "asks": "Is the best small team the best start for a larger one? (Standard deviations)",
            "where": "Runs that cross as they grow",
            "compares": CONTRASTS[name],
        } | cells.finding(inherited.get(name), "deviations")
    return found


def conditions(results: Results) -> Table:
    rows = [["Part", "Agents", "Methods", "Runs"]]
    for part in results.plan.parts:
        entries = [entry for entry in results.plan.entries if part_of(entry) == part]
        methods = [METHODS[name] for name in dict.fromkeys(map(method_of, entries))]
        done = str(sum(bool(results.run(entry)) for entry in entries))
        sizes = ", ".join(map(str, results.plan.sizes(part)))
        rows.append([PARTS[part], sizes, "; ".join(methods), done])
    return rows


def budgets(plan: Plan) -> Table:
    rows = [["Part", "Agents", "Games", "Steps per game, thousands"]]
    for part in plan.parts:
        for entry in plan.block(part, plan.seeds(part)[0]):
            if method_of(entry) == "epc":
                config, stages = entry.config, list(enumerate(entry.config.team_sizes))
                games = [config.games_in(stage) for stage, _ in stages]
                steps = [config.steps_for(n, spec_of(config, size)) // 1000 for n, size in stages]
                columns = (config.team_sizes, games, steps)
                rows.append([PARTS[part], *(" / ".join(f"{x:,}" for x in c) for c in columns)])
    return rows


def _numeric_options(config: Config) -> dict[str, str]:
    skipped = (
        *EXECUTION_OPTIONS,
        "seed",
        "stages",
        "threads",
        "num_agents",
        "frame_stack",
        "far_bound",
    )
    return {
        name: f"{value:,}" if isinstance(value, int) else f"{value:g}"
        for name in options_of(type(config))
        if type(value := getattr(config, name)) in (int, float) and name not in skipped
    }


def settings(plan: Plan, condition: str) -> Table:
    config = next(entry.config for entry in plan.entries if entry.condition == condition)
    return [["Option", "Value"], *map(list, _numeric_options(config).items())]


def tuning(archive: Path, prefix: str, share: str) -> Table:
    """The tries whose names start so, best last, each with what it changes in the defaults."""
    runs = [run for run in find_runs([archive]) if run.path.parent.name.startswith(prefix)]
    rows = [["Weights", "Other changes", "Seed", "Steps, M", MEASURES[share], "Return"]]
    for run in sorted(runs, key=lambda each: each.read_summary()["evaluation"]["mean_return"]):
        config = run.read_config()
        evaluation: Any = run.read_summary()["evaluation"]
        usual = _numeric_options(type(config)()).items()
        changes = [" ".join(each) for each in _numeric_options(config).items() if each not in usual]
        rows.append(
            [
                "shared" if config.share_parameters else "own",
                ", ".join(changes) or "none",
                str(config.seed),
                cells.millions(config.total_steps or ()),
                cells.number(evaluation[share], share),
                cells.number(evaluation["mean_return"], RETURN),
            ]
        )
    return rows

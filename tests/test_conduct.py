"""A tiny study, from its declaration to its archives and answers."""

import math
import shutil
import tomllib
from statistics import fmean
from types import SimpleNamespace

import pytest

import marl_epc
from marl_epc.errors import UsageError
from marl_epc.teams.evaluation import play
from marl_epc.teams.tournament import tournament
from marl_epc.utils.seeds import Purpose, derive_seed
from report.conduct import conduct, publish
from report.findings import answers, family
from report.inference import by_ranks
from report.plan import Plan
from report.results import Results, Run

TINY = "num_envs = 8, rollout_steps = 4, max_steps = 4, eval_episodes = 2, hidden_dim = 8"
STUDY = f"""seeds = [0]
margin = 5
shown = ["food-vanilla"]
[parts.food]
name = "Food"
sizes = [3, 4]
episodes = 6
twins = true
options = {{ algorithm = "mappo", env = "food_collection", {TINY} }}
methods.vanilla = {{ sizes = [3, 4], total_steps = [64, 64], parallel_games = 1, seeds = [1, 101] }}
methods.scratch-4 = {{ sizes = [4], total_steps = 64 }}
[parts.battle]
name = "Battle"
sizes = [4]
episodes = 3
options = {{ algorithm = "mappo", env = "battle", sizes = [4], total_steps = 64, {TINY} }}
methods.vanilla = {{ seeds = [1, 101] }}
[questions]
growing = {{ test = "scores", pair = ["vanilla", "scratch"], at = [["food", 4]] }}
parents = {{ test = "parents", pair = ["vanilla", "twin"], at = [["food", 4]] }}
"""


def plan_of(text=STUDY):
    return Plan(tomllib.loads(text))


def episodes_of(size):
    return derive_seed(3000, size, 1, Purpose.FINAL)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    plan, folder = plan_of(), tmp_path_factory.mktemp("study")
    conduct(plan, folder, plan.chosen(["food-vanilla", "battle"], [1]), workers=1)
    early = Results(plan, folder)  # A run with two sides waits for its opponents.
    assert [run.home for run in early.runs] == ["food-vanilla/seed-1"] and answers(early) == {}
    conduct(plan, folder, plan.chosen([], []), workers=1)
    return Results(plan, folder)


def test_a_team_and_its_clone_play_the_same_fresh_episodes(results):
    run = results.folder / "food-vanilla/seed-1"
    for method, source in (("vanilla", run), ("clone", run / "stage-0/game-0")):
        played = play(marl_epc.load_team(source, 4), 6, episodes_of(4))
        assert results.values("food", method, 4)[0] == played["return"].mean()
    assert [each.cost.agent_steps for each in results.outcomes("food", "clone", 4)] == [3 * 64] * 2


def test_the_best_is_picked_by_its_own_evaluation_and_costs_all_the_runs(results):
    own, fresh = (results.values("food", "vanilla", 4, key) for key in ("fitness", "mean_return"))
    (best,) = results.outcomes("food", "best", 4)
    assert len(set(fresh)) == 2 and best.metrics["mean_return"] == fresh[own.index(max(own))]
    assert best.cost.agent_steps == 2 * (3 + 4) * 64


def test_two_sides_meet_the_same_opponents_and_are_picked_separately(results):
    homes = [f"battle-vanilla/seed-{seed}" for seed in (1, 101)]
    teams = {home: marl_epc.load_team(results.folder / home) for home in homes} | {"random": None}
    red = tournament(teams, 3, episodes_of(4))["sides"]["red"]["scores"]
    found = [results.values("battle", m, 4, "red/mean_return") for m in ("vanilla", "random")]
    assert found[0] + found[1][:1] == [each["mean_return"] for each in red]
    first, second = (each.metrics for each in results.outcomes("battle", "vanilla", 4))
    first["red/fitness"] = second["blue/fitness"] = 1e9
    expected = first["red/mean_return"] + second["blue/mean_return"]
    assert results.values("battle", "best", 4) == [expected]


def test_a_twin_starts_from_the_same_clone_and_ends_elsewhere(results):
    runs = (results.folder / f"food-{method}/seed-101" for method in ("vanilla", "twin"))
    start = marl_epc.load_team(next(runs) / "stage-0/game-0"), next(runs) / "warm_start.npz"
    returns = [
        play(each, 6, 0)["return"].mean() for each in (start[0], marl_epc.load_team(start[1]))
    ]
    assert returns[0] == returns[1]
    parents, first, second = family(results, results.plan.questions["parents"].comparisons[0])
    assert parents == results.scores("food", "vanilla", 3) and first != second


def test_methods_are_tested_on_a_scale_from_random_play_to_the_best(results):
    for each in results.outcomes("food", "random", 4):  # Untrained teams may be no better.
        each.metrics["mean_return"] = -100
    scores = [results.scores("food", method, 4) for method in ("vanilla", "scratch")]
    assert max(map(fmean, scores)) == pytest.approx(100)
    assert set(results.scores("food", "random", 4)) == {0}
    gap = answers(results)["growing"]["food 4"]["gap"].replace("\N{MINUS SIGN}", "-")
    assert float(gap) == pytest.approx(by_ranks(*scores).gap, abs=0.05)


def test_a_curve_puts_each_value_amid_the_steps_that_it_sums_up():
    rows = [{"step": step, "train": {"x": step - 50, "episodes": 3}} for step in (200, 300, 400)]
    folder = SimpleNamespace(read_metrics=lambda stage, game: [{"step": 100}, *rows])
    steps, values = Run(folder, {}, {"stages": [{"winner": 0}]}, {}).curve("x", 4)
    assert steps == pytest.approx([50, 100, 200, 400])
    assert values == pytest.approx([math.nan, math.nan, 200, 300], nan_ok=True)


def test_a_team_solves_its_task_where_its_curve_first_reaches_the_rate():
    rates = {100: 0.0, 200: 0.5, 300: 1.0, 400: 0.5}
    rows = [{"step": k, "train": {"success_rate": x, "episodes": 3}} for k, x in rates.items()]
    folder = SimpleNamespace(read_metrics=lambda stage, game: rows)
    run = Run(folder, {}, {"stages": [{"winner": 0}]}, {})
    assert run.steps_to_success(0.9) == pytest.approx(230, rel=0.02)
    assert run.steps_to_success(1.1) == math.inf


def test_publishing_twice_changes_nothing_and_needs_no_run_folders(results, tmp_path):
    publish(results.plan, results.folder, tmp_path, tmp_path / "shown")
    before = (tmp_path / "food.zip").read_bytes()
    publish(results.plan, results.folder, tmp_path, tmp_path / "shown")
    assert (tmp_path / "food.zip").read_bytes() == before
    shown = tmp_path / "shown/food-vanilla/seed-1"
    assert marl_epc.load_team(shown).num_agents == 4 and list(shown.rglob("events.*"))
    shutil.rmtree(tmp_path / "shown")
    conduct(results.plan, tmp_path, results.plan.runs)
    assert not list(tmp_path.glob("*/seed-*"))


def test_runs_that_differ_from_the_declaration_are_refused(results):
    changed = plan_of(STUDY.replace("total_steps = 64", "total_steps = 96"))
    with pytest.raises(UsageError, match="total_steps"):
        Results(changed, results.folder)


@pytest.mark.parametrize(
    ("names", "seeds", "words"),
    [(["fod"], [], "mean food"), (["food-scratch-4"], [101], "among 0")],
)
def test_a_choice_outside_the_study_is_refused(names, seeds, words):
    with pytest.raises(UsageError, match=words):
        plan_of().chosen(names, seeds)

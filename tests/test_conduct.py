"""A tiny study, from its declaration to its archives and answers."""

import shutil
from statistics import fmean, stdev
from unittest import mock

import pytest

import marl_epc
from marl_epc.errors import UsageError
from marl_epc.records.archive import Archive, add_to_archive
from marl_epc.teams.evaluation import play
from marl_epc.utils.seeds import Purpose, derive_seed
from report import answers, tables
from report.conduct import conduct, publish
from report.plan import Comparison, Plan
from report.results import Results

STUDY = """seeds = [0, 1]
[defaults]
stages = 1
num_envs = 8
total_steps = 64
rollout_steps = 4
max_steps = 4
eval_episodes = 2
hidden_dim = 8
[analysis]
episodes = 6
heredity.parts = ["eight"]
spread.parts = ["food", "grassland"]
transfer = { grassland = 10, food = 6 }
survey = {}
[analysis.questions.all]
asks = "Is it better?"
measure = "mean_return"
parts = [["eight"], ["eight", "grassland"]]
pairs = [["epc", "scratch"]]
[conditions]
eight-epc = { sizes = [2, 3] }
eight-scratch-3 = { num_agents = 3 }
grassland-epc = { env = "grassland", sizes = [5], parallel_games = 2, seeds = [0] }
grassland-vanilla = { env = "grassland", sizes = [5], hidden_dim = 6, seeds = [0] }
food-epc = { env = "food_collection", sizes = [3, 4], parallel_games = 2, seeds = [1] }
food-vanilla = { env = "food_collection", sizes = [3, 4], parallel_games = 1, seeds = [1, 101] }
grassland-scratch-5 = { env = "grassland", num_agents = 5, hidden_dim = 4, seeds = [0] }
"""


def plan_in(folder, text=STUDY):
    (folder / "study.toml").write_text(text)
    return Plan(folder / "study.toml", folder / "runs", workers=1)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    plan = plan_in(tmp_path_factory.mktemp("study"))
    conduct(plan, plan.chosen(["eight", "grassland-epc"], [0]))
    begun = Results(plan, plan.folder)
    assert [run.entry.condition for run in begun.runs] == ["eight-epc", "eight-scratch-3"]
    assert answers.answers(begun, plan.questions["all"]) == answers.heredity(begun) == {}
    conduct(plan, plan.chosen([], []))
    return plan


def test_answers_pair_each_part_and_seed(plan):
    results = Results(plan, plan.folder)
    alone, pooled = answers.answers(results, plan.questions["all"]).values()
    gaps = [
        figures["epc"]["mean_return"] - figures["scratch"]["mean_return"]
        for place in (("eight", 0, 3), ("eight", 1, 3), ("grassland", 0, 5))
        if (figures := results.figures(*place))
    ]
    assert (alone.pairs, pooled.pairs) == (2, 3) and any(gaps)
    assert (alone.gap.value, pooled.gap.value) == pytest.approx((sum(gaps[:2]) / 2, sum(gaps) / 3))
    counted = tables.findings(results)["all eight+grassland epc scratch"]["ahead"]
    assert counted == f"{sum(gap > 0 for gap in gaps)} of 3"
    assert answers.heredity(results)["mixing"].pairs == 2
    assert [row[1] for row in tables.part_table(results, "grassland")[1:]] == [
        *("Random play", "Scratch", "Vanilla", "EPC"),
        *("Random play", "Scratch, cloned", "Vanilla, cloned", "EPC, cloned"),
    ]


def test_vanilla_is_the_mean_of_its_runs_and_best_is_picked_by_their_own_evaluations(plan):
    results = Results(plan, plan.folder)
    lines = results.runs_of("food", "vanilla", 4)
    assert plan.seeds("food") == [1] and [run.config.seed for run in lines] == [1, 101]
    own = [run.summary["evaluation"]["mean_return"] for run in lines]
    fresh = [run.winner(4)["mean_return"] for run in lines]
    figures = results.figures("food", 1, 4)
    assert len(set(fresh)) == 2 and "best" not in results.figures("food", 1, 3)
    assert figures["vanilla"]["mean_return"] == pytest.approx(fmean(fresh))
    assert figures["best"]["mean_return"] == fresh[own.index(max(own))]
    one, both = (results.steps("food", method, 4)[0] for method in ("vanilla", "best"))
    assert both == pytest.approx(2 * one)
    best = Comparison(("food",), "epc", "best")
    gap = figures["epc"]["mean_return"] - figures["best"]["mean_return"]
    relative = gap / abs(figures["best"]["mean_return"])
    assert answers.paired_so_far(results, best, "relative_return") == pytest.approx([relative])


def test_a_clone_is_the_last_team_at_a_size_that_it_never_saw(plan):
    team = marl_epc.load_team(plan.folder / "food-epc/seed-1", num_agents=6)
    returns = play(team, 6, derive_seed(1, 6, 1, Purpose.FINAL))["return"]
    figures = Results(plan, plan.folder).figures("food", 1, 6)
    assert figures["epc-clone"]["mean_return"] == returns.mean() and "epc" not in figures
    assert plan.sizes_compared("food", Comparison((), "epc-clone", "epc")) == (4, 4)
    assert plan.sizes_compared("grassland", Comparison((), "epc-clone", "epc")) == (10, 5)


def test_spread_and_gain_are_on_the_scale_of_the_scores(plan):
    results = Results(plan, plan.folder)
    for run in results.runs_of("food", "epc", 4) + results.runs_of("food", "vanilla", 4):
        for stage in run.scores:  # untrained teams may be no better than chance
            for figures in (stage, stage["clone"]):
                figures["random"]["mean_return"] = -100
    (run,), spreads = results.runs_of("food", "epc", 4), []
    for stage, size in zip(run.scores, (3, 4), strict=True):
        returns = [each["mean_return"] for each in results.figures("food", 1, size).values()]
        spreads.append(stdev(game["mean_return"] for game in stage["games"]) / (max(returns) + 100))
    last = results.figures("food", 1, 4)
    expected = fmean(spreads), last["epc"]["score"] - last["vanilla"]["score"]
    assert answers.spread_and_gain(results, "food") == pytest.approx(expected)


def test_two_sides_spread_by_the_sum_of_their_deviations():
    games = [{"sides": {"a": {"fitness": a}, "b": {"fitness": 2 * a}}} for a in (1, 2, 3)]
    run = mock.Mock(summary={"stages": [{"games": games}]})
    assert answers._deviation(run, 0) == 1 + 2


def test_a_seed_has_no_score_until_all_its_methods_are_in(plan, tmp_path):
    archive = Archive(plan.folder / "eight.zip")
    kept = [name for name in archive.names if not name.startswith("eight-scratch-3/seed-1/")]
    add_to_archive(tmp_path / "eight.zip", {name: archive.read(name) for name in kept})
    results = Results(plan, tmp_path)
    assert list(results.values("eight", "epc", 3, "mean_return")) == [0, 1]
    assert list(results.values("eight", "epc", 3, "score")) == [0]


def test_a_score_is_that_of_the_run_s_own_team(plan):
    figures = Results(plan, plan.folder).figures("eight", 1, 3)
    team = marl_epc.load_team(plan.folder / "eight-epc/seed-1")
    returns = play(team, 6, derive_seed(1, 3, 1, Purpose.FINAL))["return"]
    assert figures["epc"]["mean_return"] == returns.mean()
    assert figures["random"]["score"] == 0
    best = max(figures, key=lambda method: figures[method]["mean_return"])
    assert figures[best]["score"] == (best != "random")


def test_publishing_twice_changes_nothing_and_needs_no_run_folders(plan, tmp_path):
    publish(plan, tmp_path)
    before = (tmp_path / "eight.zip").read_bytes()
    publish(plan, tmp_path)
    assert (tmp_path / "eight.zip").read_bytes() == before
    elsewhere = plan_in(tmp_path)
    shutil.copytree(plan.folder, elsewhere.folder, ignore=shutil.ignore_patterns("*-*"))
    conduct(elsewhere, elsewhere.entries)
    assert not list(elsewhere.folder.glob("*/seed-*"))
    assert len(Results(elsewhere, tmp_path).runs) == len(plan.entries)


def test_runs_that_differ_from_the_declaration_are_refused(plan, tmp_path):
    changed = plan_in(tmp_path, STUDY.replace("total_steps = 64", "total_steps = 96"))
    with pytest.raises(UsageError, match="total_steps"):
        Results(changed, plan.folder)


@pytest.mark.parametrize(
    ("names", "seeds", "words"), [(["eigth"], [], "mean eight"), (["grassland"], [1], "among 0")]
)
def test_a_choice_outside_the_study_is_refused(plan, names, seeds, words):
    with pytest.raises(UsageError, match=words):
        plan.chosen(names, seeds)

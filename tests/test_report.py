import json
import shutil

import pytest
from helpers import ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marl_epc
from marl_epc.envs import spec_of
from marl_epc.records.archive import Archive, add_to_archive
from marl_epc.records.finding import find_runs
from marl_epc.records.run_folder import options_in
from marl_epc.utils.textfiles import read_table
from report import build, names, pages, tables
from report.baselines import no_collision_bound
from report.plan import Plan, part_of
from report.results import Results, lead


@pytest.fixture(scope="module")
def results():
    return Results(Plan(build.PLAN, build.RUNS / "rerun"), build.PUBLISHED)


def stored_numbers():
    return json.loads((build.HERE / "results.json").read_text(encoding="utf-8"))


def test_the_report_holds_the_numbers_that_the_runs_give(results):
    assert stored_numbers() == build.numbers(results), "run make report"
    for name in build.DOCUMENTS:
        assert (build.HERE / f"{name}.pdf").read_bytes() == build.compile_pdf(build.HERE, name)
    for path, text in build.current_pages(results).items():
        assert "<!-- end -->" in text and path.read_text(encoding="utf-8") == text, path


def test_a_changed_run_changes_the_numbers(results, tmp_path):
    archive = Archive(build.PUBLISHED / "poor.zip")
    files, name = {n: archive.read(n) for n in archive.names}, "poor-long/seed-2000/scores.json"
    scores = json.loads(files[name])
    scores["stages"][-1]["games"][0]["mean_return"] += 50
    add_to_archive(tmp_path / "poor.zip", files | {name: json.dumps(scores).encode()})
    found, stored = (
        tables.survey_findings(Results(results.plan, tmp_path)),
        stored_numbers()["survey"],
    )
    assert found["poor poor mutate long"]["gap"] != stored["poor poor mutate long"]["gap"]
    assert found["poor poor mutate search"]["gap"] == stored["poor poor mutate search"]["gap"]


def test_a_changed_verdict_stops_the_report(tmp_path):
    folder, numbers = shutil.copytree(build.HERE, tmp_path / "report"), stored_numbers()
    numbers["findings"]["small plates8 vanilla scratch"]["verdict"] = "higher"
    (folder / "results.json").write_text(json.dumps(numbers))
    with pytest.raises(Exception, match="needs rewriting"):
        build.compile_pdf(folder)


def test_the_published_runs_load_and_stay_small(results):
    rows = marl_epc.load_metrics(build.PUBLISHED / "poor.zip/poor-vanilla")
    assert {row["seed"] for row in rows} == set(results.plan.seeds("poor"))
    assert sum(path.stat().st_size for path in build.PUBLISHED.iterdir()) < 23e6


def test_a_stale_table_is_rewritten():
    text = pages.filled("a\n<!-- t -->\n| 99 |\n<!-- end -->\nb", {"t": [["x"], ["1"]]})
    assert text == "a\n<!-- t -->\n| x |\n| --- |\n| 1 |\n<!-- end -->\nb"


def test_the_budgets_are_equal_as_declared(results):
    def steps(entry, size, all_games=False):
        config = entry.config
        return sum(
            config.steps_for(stage, spec_of(config, agents))
            * (config.games_in(stage) if all_games else 1)
            for stage, agents in enumerate(config.team_sizes)
            if agents <= size
        )

    plan = results.plan
    # The spec of SMAX needs its extra.
    marines = plan.teams("smax", 2100, 10)
    assert len({sum(each.config.total_steps) for (each,) in marines.values()}) == 1
    for part in set(plan.parts) - {"official", "smax"}:
        for size in plan.sizes(part):
            runs = plan.teams(part, plan.seeds(part)[0], size)
            teams = {method: each[0] for method, each in runs.items() if "clone" not in method}
            if lines := runs.get("best"):
                total = steps(teams["epc"], size, all_games=True)
                assert sum(steps(entry, size) for entry in lines) == total
            if (part, size) == ("plates24", 24):
                assert steps(teams.pop("scratch"), size) == total
            if long := teams.pop("long", None):
                total = steps(teams["epc"], size, all_games=True)
                assert steps(long, size) == pytest.approx(1.08 * total, rel=1e-3)
            assert len({steps(entry, size) for entry in teams.values()}) == 1, (part, size)


def test_the_study_has_fresh_seeds_and_names_for_all(results):
    plan, entries = results.plan, results.plan.entries
    assert min(entry.config.seed for entry in entries) == 2000
    asked = {p for q in plan.questions.values() for each in q.comparisons for p in each.parts}
    assert min(plan.seeds(part)[0] for part in asked) == 2100
    assert set(map(part_of, entries)) == set(names.PARTS)
    methods = {
        method
        for part in plan.parts
        for size in plan.played_sizes(part)
        for method in plan.teams(part, plan.seeds(part)[0], size)
    }
    assert methods == set(names.METHODS) - {"random"}


def test_task_runs_were_made_with_their_files():
    runs = find_runs([ROOT / "runs/tasks"], trust=True)
    assert runs
    for run in runs:
        table = read_table(ROOT / "examples/tasks" / f"{run.path.parent.name}.toml")
        stored, wanted = run.read_config(), options_in(table, run.path)
        given = type(stored).from_options(wanted)
        assert all(getattr(stored, name) == getattr(given, name) for name in wanted), run.path


@pytest.mark.parametrize(
    ("name", "size"),
    [("4p-mappo", 4), ("4p-maddpg", 4), ("6p-mappo", 6), ("epc-original", 8), ("mappo-epc", 16)],
)
def test_the_published_teams_play(name, size):
    result = marl_epc.evaluate(marl_epc.load_team(ROOT / "runs/study" / name / "seed-0"), 20)
    assert result["num_agents"] == size and result["success_rate"] >= 0.8


def test_tensorboard_has_curves_on_a_fresh_clone():
    events = EventAccumulator(str(ROOT / "runs/study/mappo-epc/seed-0/stage-3/game-0")).Reload()
    assert len(events.Scalars("train/success_rate")) > 10


def test_the_wide_mlp_is_as_large_as_the_kan(results):
    def weights(name):
        config = results.plan.teams("official", 2000, 4)[name][0].config
        networks = config.make_learner(spec_of(config, 4), 1, 1, 0).networks
        return sum(each.numel() for each in networks.parameters())

    assert weights("wide") == pytest.approx(weights("kan"), rel=0.01)


@pytest.mark.parametrize(("size", "bound"), [(4, (-69.2, 23.25)), (5, (-144.4, 26.4))])
def test_no_collision_bound(size, bound):
    assert no_collision_bound(size) == pytest.approx(bound, abs=0.05)


def test_a_lead_counts_both_sides_of_the_direct_matches_alone():
    def side(*rows):
        return {"matches": [[{"mean_return": each} for each in row] for row in rows]}

    sides = {"red": side([100, 5], [2, 200]), "blue": side([300, 1], [11, 400])}
    tournament = {"runs": ["a", "b"], "sides": sides}
    assert lead(tournament, "a", "b") == (5 + 1) - (2 + 11) == -lead(tournament, "b", "a")

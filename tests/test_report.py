"""The published runs, and the report and the README's table that are built from them."""

import json
import shutil
from statistics import fmean

import pytest
import typst
from helpers import ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marl_epc
from marl_epc.records.archive import Archive
from marl_epc.records.finding import find_runs
from marl_epc.utils.textfiles import read_table
from report import build, front
from report.archiving import add_to_archive
from report.baselines import no_collision_bound
from report.findings import answers
from report.plan import Declared, Plan
from report.results import Results


@pytest.fixture(scope="module")
def results():
    return Results(Plan(read_table(build.STUDY)), build.PUBLISHED)


def stored_numbers():
    return json.loads((build.HERE / "results.json").read_text(encoding="utf-8"))


def test_the_report_holds_the_numbers_that_the_runs_give(results):
    assert stored_numbers() == build.numbers(results), "run make report"
    assert (build.HERE / "report.pdf").read_bytes() == build.compile_pdf(build.HERE)


def test_the_readme_s_table_holds_them_too(results):
    text = build.README.read_text(encoding="utf-8")
    table = front.table(results, read_table(build.FIRST_RUNS)["seconds"])
    assert front.filled(text, table) == text != front.filled(text, [["stale"]])


def test_the_report_has_at_most_twelve_pages_before_its_appendix():
    source = str(build.HERE / "report.typ")
    found = typst.query(source, "<last-page>", "value", one=True, ignore_system_fonts=True)
    assert int(found) <= 12


def test_every_declared_run_is_published_with_an_untouched_seed_and_one_commit(results):
    assert set(results.runs) == set(results.plan.runs)
    assert min(run.seed for run in results.runs) == 3000
    assert len({run.config["git_commit"] for run in results.runs.values()}) == 1


def test_a_changed_run_changes_the_numbers(results, tmp_path):
    archive, name = Archive(build.PUBLISHED / "mappo.zip"), "mappo-epc-4/seed-3000/scores.json"
    files = {each: archive.read(each) for each in archive.names}
    scores = json.loads(files[name])
    scores["4"]["team"]["mean_return"] -= 500
    add_to_archive(tmp_path / "mappo.zip", files | {name: json.dumps(scores).encode()})
    found = answers(Results(results.plan, tmp_path))["mappo_epc_scratch"]
    stored = stored_numbers()["answers"]["mappo_epc_scratch"]
    assert found["mappo 4"]["interval"] != stored["mappo 4"]["interval"]
    assert found["mappo 5"]["interval"] == stored["mappo 5"]["interval"]


def test_a_changed_verdict_stops_the_report(tmp_path):
    folder, numbers = shutil.copytree(build.HERE, tmp_path / "report"), stored_numbers()
    numbers["answers"]["epc_mlp"]["all"]["verdict"] = "mixed"
    (folder / "results.json").write_text(json.dumps(numbers))
    with pytest.raises(Exception, match="needs rewriting"):
        build.compile_pdf(folder)


@pytest.mark.parametrize(
    ("parts", "methods", "reference", "cost"),
    [
        ("maddpg16 mappo16 mappo24", "scratch", "vanilla", "env_steps"),
        ("food grassland battle", "mlp meanfield scratch", "vanilla", "env_steps"),
        ("food grassland battle", "best long", "epc", "env_steps"),
        ("robots_own robots_shared swarm_own swarm_shared", "scratch", "vanilla", "agent_steps"),
        ("robots_own robots_shared swarm_own swarm_shared", "patient", "vanilla", "env_steps"),
    ],
)
def test_the_budgets_that_the_report_calls_equal_are_so(results, parts, methods, reference, cost):
    def spent(part, method):
        outcomes = results.outcomes(part, method, results.plan.parts[part].sizes[-1])
        return fmean(getattr(each.cost, cost) for each in outcomes)

    for part in parts.split():
        for method in methods.split():
            assert spent(part, method) == pytest.approx(spent(part, reference), rel=0.02), part


def test_the_published_runs_load_without_trust():
    runs = find_runs([build.PUBLISHED])
    assert {run.path.parent.name for run in runs} > {"maddpg-epc-4", "battle-twin"}


@pytest.mark.parametrize(
    ("name", "size"),
    [("4p-mappo", 4), ("4p-maddpg", 4), ("6p-mappo", 6), ("epc-original", 8), ("mappo-epc", 16)],
)
def test_the_published_teams_play(name, size):
    result = marl_epc.evaluate(marl_epc.load_team(ROOT / "runs/study" / name / "seed-0"), 20)
    assert result["num_agents"] == size and result["success_rate"] >= 0.8


def test_tensorboard_has_the_report_s_own_runs_on_a_fresh_clone(results):
    for condition in results.plan.shown:
        home = build.SHOWN / (run := Declared(condition, 3000)).home
        assert json.loads((home / "summary.json").read_text()) == results.runs[run].summary
        assert (
            len(EventAccumulator(str(home / "stage-0/game-0")).Reload().Scalars("train/return")) > 5
        )


@pytest.mark.parametrize(("size", "bound"), [(4, (-69.2, 23.25)), (5, (-144.4, 26.4))])
def test_no_collision_bound(size, bound):
    assert no_collision_bound(size) == pytest.approx(bound, abs=0.05)

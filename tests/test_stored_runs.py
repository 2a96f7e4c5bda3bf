"""The folders in stored_runs stand for users' runs from earlier releases. Never regenerate them."""

import json
import shutil

import pytest
import torch
import wrapped_critic  # noqa: F401 (a stored run opens only where its class is defined)
from helpers import ROOT, read_config, summary_of, weights_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.cli.train import main as train
from marl_epc.config import config_class
from marl_epc.epc.curriculum import Survivor, offspring
from marl_epc.records.finding import find_runs
from marl_epc.records.rows import scalars
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.utils.storage import pack, unpack

STORED = sorted((ROOT / "tests/stored_runs").glob("v*"))
FINISHED = [path for path in STORED if (path / "summary.json").exists()]
STOPPED = [path for path in STORED if path not in FINISHED]


def name_of(path):
    return path.name


@pytest.mark.parametrize("stored", STOPPED, ids=name_of)
def test_a_stopped_run_opens_evaluates_and_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    size = find_runs([run], trust=True)[0].read_config().team_sizes[-1]
    assert list(run.glob("stage-1/*/state.npz"))
    assert marl_epc.evaluate(marl_epc.load_team(run, trust=True), episodes=2)["num_agents"] == size
    before = RunFolder(run).read_metrics(1, 0)
    assert marl_epc.resume(run)["num_agents"] == size
    after = RunFolder(run).read_metrics(1, 0)
    assert 0 < len(before) < len(after)
    for old, new in zip(before, after, strict=False):
        assert dict(scalars(new)) == pytest.approx(dict(scalars(old)), rel=1e-4)

    twin = stored.with_name(stored.name.replace("stopped", "finished"))
    if twin in FINISHED:  # the last bits depend on the processor
        ours, theirs = (weights_of(each / "stage-1/game-0/latest.npz") for each in (run, twin))
        assert all(ours[name] == pytest.approx(theirs[name], abs=2e-3) for name in theirs)
        summary = summary_of(run)
        assert summary["env_steps"] - summary["final_steps"] == summary_of(twin)["env_steps"]


@pytest.mark.parametrize("stored", FINISHED, ids=name_of)
def test_a_finished_run_opens_whole(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    assert marl_epc.resume(run, trust=True)["evaluation"] == summary_of(stored)["evaluation"]
    for words in (
        ["evaluate", "--episodes", "2"],
        ["plot", "--out", tmp_path / "curves.svg"],
        ["plot", "--kind", "tree", "--out", tmp_path / "tree.svg"],
    ):
        assert main([*map(str, words), str(run)]) == 0


@pytest.mark.parametrize("stored", STORED, ids=name_of)
def test_a_stored_team_acts_as_it_did(stored):
    """outputs.json has what the last agent of each team gave for these inputs in release 0.4."""
    team = marl_epc.load_team(stored, trust=True)
    layout = team.spec.inputs
    inputs = 3 * torch.arange(team.num_agents * 2.0 * layout.size).sin().view(-1, 2, layout.size)
    inputs[..., : layout.binary] = inputs[..., : layout.binary] > 0
    expected = json.loads((stored.parent / "outputs.json").read_text())[stored.name]
    assert team.policy(inputs)[-1].flatten().tolist() == pytest.approx(expected, 1e-3, 1e-6)


def test_a_stored_config_repeats_its_first_stage(tmp_path):
    stored = ROOT / "tests/stored_runs/v1-kan-finished"
    words = ["--config", str(stored / "config.json"), "--run_dir", str(tmp_path)]
    assert train(config_class("mappo"), "x", words) == 0
    ours, theirs = (weights_of(run / "stage-0/game-0/latest.npz") for run in (tmp_path, stored))
    assert all(ours[name] == pytest.approx(theirs[name], abs=2e-3) for name in theirs)


def test_a_changed_default_leaves_a_stored_run_readable(tmp_path):
    """As if `--grid_size`, idle without `--kan`, had had another default when this was stored."""
    record = json.loads((ROOT / "tests/stored_runs/v1-mappo/config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(record | {"grid_size": 9, "gamma": 0.5}))
    assert RunFolder(tmp_path).read_config().gamma == 0.5


def test_flags_may_leave_a_stored_option_without_effect():
    words = ["--config", str(ROOT / "tests/stored_runs/v1-mappo/config.json"), "--stages", "1"]
    assert read_config(config_class("mappo"), "x", words, {}).team_sizes == [2]


def test_a_config_json_of_ones_own_is_no_run(tiny_run, in_tmp):
    (in_tmp / "config.json").write_text('{"preset": "original", "total_steps": [1, 2, 3]}')
    words = ["--config", "config.json", "--stages", "3"]
    assert read_config(config_class("mappo"), "x", words, {}).policy_lr == 2e-5
    shutil.copy(tiny_run / "team.npz", in_tmp)
    shutil.copytree(tiny_run, "stage-0/seed-0")
    assert [marl_epc.load_team(path).num_agents for path in ("team.npz", "stage-0/seed-0")] == [
        4,
        4,
    ]


def test_a_team_keeps_its_scaled_hyperparameters_over_a_second_stop(tmp_path):
    run = shutil.copytree(ROOT / "tests/stored_runs/v2-crowd-stopped", tmp_path / "run")
    parent = Genome.read(run / "stage-0/game-0/best.npz")
    (job,) = offspring(RunFolder(run).read_config(), 1, {0: Survivor(parent, {})})
    first, second = Game(job), Game(job)
    restore(first, unpack("game state", run / "stage-1/game-0/state.npz"))
    restore(second, unpack("game state", pack("game state", saved_state(first))))
    assert second.learner.config.value_lr == pytest.approx(job.config.value_lr * 6 / 8)

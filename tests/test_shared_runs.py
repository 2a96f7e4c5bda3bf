"""A run folder may be somebody else's, or hold files that were mixed up."""

import json
import re
import shutil
import sys

import pytest
from helpers import ONE_GAME, ROOT, TINY, summary_of

import marl_epc
from mappo_epc import Config
from marl_epc.cli.commands import main
from marl_epc.cli.train import main as train
from marl_epc.records.recorder import Recorder
from marl_epc.utils import storage


def stopped_run(path, **options):
    """Stopped with a checkpoint in the second game of its second stage."""
    take = Recorder.take

    def take_and_stop(self, report):
        take(self, report)
        if self.job.place == (1, 1):
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, "take", take_and_stop)
        options = TINY["mappo"] | dict(total_steps=64, checkpoint_seconds=0) | options
        marl_epc.train("mappo", run_dir=path, quiet=True, **options)
    return path


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return [stopped_run(tmp_path_factory.mktemp("run"), seed=seed) for seed in (0, 1)]


@pytest.fixture
def run(originals, in_tmp):
    return shutil.copytree(originals[0], in_tmp / "run")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def refusal(capsys, *words):
    assert main(list(map(str, words))) == 2
    return capsys.readouterr().err


def test_planted_links_are_not_written_through(run, in_tmp):
    victim = in_tmp / "thesis.txt"
    victim.write_text("mine")
    for name in ("clock.json", "summary.json", "stage-1/game-1/best.npz"):
        (run / f"{name}.partial").symlink_to(victim)
    marl_epc.resume(run, quiet=True)
    assert victim.read_text() == "mine" and summary_of(run)["num_agents"] == 4


@pytest.mark.parametrize("name", ["stage-1/game-2", ".lock"])
def test_a_linked_folder_or_lock_is_refused(name, run, in_tmp, capsys):
    (in_tmp / "mine").mkdir()
    (run / name).unlink(missing_ok=True)
    (run / name).symlink_to(in_tmp / "mine" / ("file" if name == ".lock" else ""))
    assert "is a link" in refusal(capsys, "resume", run) and not list((in_tmp / "mine").iterdir())


def name_in_team(path, key, value):
    tree = storage.unpack("team", path)
    (tree if key == "algorithm" else tree["options"])[key] = value
    path.write_bytes(storage.pack("team", tree))


@pytest.mark.parametrize(
    ("key", "value", "inside"),
    [
        ("env", "pettingzoo:run.planted", False),
        ("env", "gym:run.planted.inner:Id-v0", False),
        ("env", "pettingzoo:planted", True),
        ("algorithm", "planted_epc", True),
    ],
)
@pytest.mark.parametrize("config_agrees", [False, True])
def test_a_module_in_the_folder_is_never_imported(
    key, value, inside, config_agrees, run, in_tmp, capsys, monkeypatch
):
    for name in ("planted.py", "planted_epc.py"):
        (run / name).write_text(f"open({str(in_tmp / 'ran')!r}, 'w')")
    monkeypatch.chdir(run if inside else in_tmp)
    monkeypatch.syspath_prepend(run if inside else in_tmp)
    team = run / "stage-1/game-0/best.npz"
    for path in run.glob("stage-1/*/best.npz"):
        name_in_team(path, key, value)
    if config_agrees:
        edit(run / "config.json", **{key: value})
        assert train(Config, "x", ["--config", str(run / "config.json")]) == 2
    for words in (["evaluate", run], ["replay", team], ["resume", run]):
        assert re.search("--trust|config.json says", refusal(capsys, *words))
    assert not (in_tmp / "ran").exists()


def test_a_team_at_odds_with_its_config_imports_nothing(run, in_tmp, capsys, monkeypatch):
    (in_tmp / "elsewhere.py").write_text("")
    monkeypatch.syspath_prepend(in_tmp)
    name_in_team(run / "stage-1/game-0/best.npz", "env", "pettingzoo:elsewhere")
    assert "--trust" in refusal(capsys, "evaluate", run / "stage-1/game-0")
    assert "elsewhere" not in sys.modules


def test_a_lone_team_may_lie_beside_its_owners_module(in_tmp, monkeypatch):
    shutil.copy(ROOT / "tests/toy_env.py", in_tmp / "my_toy.py")
    monkeypatch.syspath_prepend(in_tmp)
    marl_epc.train("mappo", **ONE_GAME["mappo"], env="pettingzoo:my_toy", run_dir="run", quiet=True)
    shutil.copy("run/team.npz", "team.npz")
    assert main(["evaluate", "team.npz", "--episodes", "1"]) == 0


def test_a_stored_cluster_is_not_joined_unasked(run, in_tmp, capsys, monkeypatch):
    monkeypatch.setattr("marl_epc.workers.cluster._connect", lambda *_: pytest.fail("connected"))
    edit(run / "config.json", ray_address="127.0.0.1:1", run_dir=str(in_tmp / "chosen"))
    assert train(Config, "x", ["--config", str(run / "config.json")]) == 0
    assert "--ray_address" in capsys.readouterr().err and not (in_tmp / "chosen").exists()
    assert main(["resume", str(run)]) == 0 and "--ray_address" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name",
    [
        "stage-1/game-1/state.npz",
        "stage-0/game-0/best.npz",
        "stage-0/game-1/result.json",
        "stage-0/stage.json",
    ],
)
def test_a_file_of_another_run_is_refused_by_name(name, run, originals, capsys):
    shutil.copy(originals[1] / name, run / name)
    assert name in refusal(capsys, "resume", run)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("stage-0/game-1/best.npz", "stage-0/game-0/best.npz"),
        ("stage-1/game-1/latest.npz", "stage-1/game-1/state.npz"),
        ("clock.json", "stage-0/game-0/result.json"),
        ("stage-0/game-0/result.json", "clock.json"),
        ("config.json", "summary.json"),
        ("stage-0/game-0/result.json", "config.json"),
    ],
)
def test_a_misplaced_file_is_refused_by_name(source, target, run, capsys):
    shutil.copy(run / source, run / target)
    assert target in refusal(capsys, "resume", run)


def test_an_edited_config_is_refused(run, capsys):
    edit(run / "config.json", gamma=0.5)
    assert "gamma = 0.99, but the run's config.json says 0.5" in refusal(capsys, "resume", run)


def test_a_checkpoint_of_format_1_from_another_run_is_refused(in_tmp, capsys):
    run = shutil.copytree(ROOT / "tests/stored_runs/v1-mappo", in_tmp / "run")
    name = "stage-1/game-0/state.npz"
    shutil.copy(ROOT / "tests/stored_runs/v1-kan-stopped" / name, run / name)
    assert name in refusal(capsys, "resume", run)


def test_a_smaller_team_in_place_of_the_final_one_is_refused(tiny_run, in_tmp, capsys):
    run = shutil.copytree(tiny_run, in_tmp / "run")
    shutil.copy(run / "stage-0/game-0/best.npz", run / "team.npz")
    assert "holds 2 agents, not 4" in refusal(capsys, "evaluate", run)

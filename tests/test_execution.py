"""Workers, Ray, kills and faults must not change a result or lose a run."""

import errno
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import pytest
from helpers import (
    ONE_GAME,
    ROOT,
    TINY,
    assert_same_run,
    config_of,
    flags,
    start,
    summary_of,
    toy,
    wait_for,
)

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.records.run_folder import RunFolder
from marl_epc.training.jobs import Request
from marl_epc.workers import cluster


def algorithm_of(run):
    return summary_of(run)["algorithm"].removesuffix("_epc")


@pytest.mark.parametrize("tiny_run", ["mappo"], indirect=True)  # MADDPG has workers further down
def test_two_workers_give_the_same_run(tiny_run, tmp_path):
    name = algorithm_of(tiny_run)
    marl_epc.train(name, run_dir=tmp_path, **TINY[name] | {"workers": 2})
    assert_same_run(tiny_run, tmp_path)


LOOPBACK_GUARD = """
import os, sys

def note_and_block(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    with open(os.path.join(os.path.dirname(__file__), "hosts"), "a") as file:
        print(host or "localhost", file=file)
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        raise OSError("only loopback may be contacted")

sys.addaudithook(note_and_block)
"""


def test_a_local_ray_cluster_gives_the_same_run_on_loopback(tmp_path):
    """With two sides, whose games the workers train and whose matches the parent plays."""
    pytest.importorskip("ray")
    name, changes = "mappo", dict(env="battle", num_agents=4, pairs=2, total_steps=32)
    options = TINY[name] | changes | {"eval_episodes": 2}
    marl_epc.train(name, **options, run_dir=tmp_path / "here", quiet=True)
    options |= {"workers": 2, "ray_address": "local", "run_dir": tmp_path / "ray"}
    (guard := tmp_path / "guard").mkdir()
    (guard / "sitecustomize.py").write_text(LOOPBACK_GUARD)
    process = start("-m", f"{name}_epc", *flags(options), first_path=guard)
    assert process.communicate() and process.returncode == 0
    assert_same_run(tmp_path / "here", tmp_path / "ray")
    assert set((guard / "hosts").read_text().split()) <= {"127.0.0.1", "::1", "localhost"}


def test_ray_uses_only_the_room_that_others_leave(monkeypatch):
    """A mock cluster of 4 CPUs, on which no actor ever starts."""
    ray = mock.MagicMock()
    ray.remote()().remote().__ray_ready__ = mock.MagicMock()
    ray.cluster_resources.return_value = {"CPU": 4}
    ray.wait.side_effect = lambda answers, timeout: ([], answers)
    monkeypatch.setattr(cluster, "_connect", lambda *_: ray)
    monkeypatch.setattr(cluster, "START_SECONDS", 0)
    config = config_of("mappo", workers=None, ray_address="auto")
    ray.available_resources.return_value = {}
    with pytest.raises(marl_epc.UsageError, match="no room"):
        cluster.Cluster(config, 6)
    ray.available_resources.return_value = {"CPU": 1}
    executor = cluster.Cluster(config, 6)
    executor.submit(0, Request())
    assert executor.slots == 1 and executor.wait() == (0, None) and ray.kill.called
    executor.close()


def children_of(pid):
    return [
        c
        for task in Path(f"/proc/{pid}/task").iterdir()
        for c in (task / "children").read_text().split()
    ]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="needs Linux")
def test_a_run_survives_sigkill_and_ctrl_c(tmp_path):
    algorithm = "maddpg"  # which also has a replay buffer to restore
    options = TINY[algorithm] | {"total_steps": 640, "checkpoint_seconds": 0, "mutate": "gamma"}
    run = tmp_path / "killed"
    process = start("-m", f"{algorithm}_epc", *flags(options | {"workers": 2, "run_dir": run}))
    wait_for(lambda: list(run.glob("stage-0/*/state.npz")))
    workers = children_of(process.pid)
    process.kill()
    process.communicate()
    assert len(workers) == 2 and not (run / "summary.json").exists()
    wait_for(lambda: not any(map(is_running, workers)))

    process = start("-m", "marl_epc", "resume", run, "--workers", 1)
    wait_for(lambda: list(run.glob("stage-1/*/state.npz")))
    process.send_signal(signal.SIGINT)
    assert "marl_epc resume" in process.communicate()[1] and process.returncode == 130
    assert marl_epc.load_team(run).num_agents == 4

    marl_epc.resume(run, workers=1, checkpoint_seconds=30)
    marl_epc.train(algorithm, run_dir=tmp_path / "whole", **options | {"checkpoint_seconds": 30})
    assert_same_run(tmp_path / "whole", run)
    steps_logged = [
        [r["step"] for r in RunFolder(p).read_metrics(1, 0)] for p in (run, tmp_path / "whole")
    ]
    assert steps_logged[0] == steps_logged[1]


def test_a_lost_worker_is_replaced(tmp_path, capsys):
    options = toy(tmp_path, "exit", parallel_games=2, checkpoint_seconds=0)
    marl_epc.train("mappo", run_dir=tmp_path / "lost", **options | {"workers": 2})
    assert "was lost. Trying again" in capsys.readouterr().out
    marl_epc.train("mappo", run_dir=tmp_path / "whole", **options)
    assert_same_run(tmp_path / "whole", tmp_path / "lost")


def test_a_game_that_diverges_loses_selection(tmp_path, capsys):
    summary = marl_epc.train(
        "mappo", run_dir=tmp_path / "run", **toy(tmp_path, "nan", parallel_games=2)
    )
    games = summary["stages"][0]["games"]
    assert [(game["fitness"], game["selected"]) for game in games] == [(None, False), (8, True)]
    assert "diverged to NaN" in capsys.readouterr().out


def test_a_run_ends_clearly_if_all_games_diverge(tmp_path):
    with pytest.raises(marl_epc.RunError, match="Every game of stage 0 diverged"):
        marl_epc.train("mappo", run_dir=tmp_path / "run", **toy(tmp_path, "always_nan"))


def test_an_environment_that_raises_leaves_a_run_that_resumes(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("marl_epc.training.worker.REPORT_SECONDS", 0)
    options, run = toy(tmp_path, "raise", checkpoint_seconds=0), tmp_path / "run"
    with pytest.raises(marl_epc.RunError, match="the simulator broke"):
        marl_epc.train("mappo", run_dir=run, **options)
    assert list(run.rglob("state.npz"))
    (tmp_path / "trigger").unlink()
    marl_epc.resume(run)
    marl_epc.train("mappo", run_dir=tmp_path / "whole", **options)
    assert_same_run(tmp_path / "whole", run)


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, capsys, monkeypatch):
    from mappo_epc import Config
    from marl_epc.cli.train import main as train

    def fsync(descriptor):
        if list(tmp_path.rglob("state.npz")) and list(tmp_path.rglob("state.npz.partial")):
            os.ftruncate(descriptor, 100)
            raise OSError(errno.ENOSPC, "No space left on device")

    options = ONE_GAME["mappo"] | {"run_dir": tmp_path, "checkpoint_seconds": 0}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr("marl_epc.training.worker.REPORT_SECONDS", 0)
        assert train(Config, "mappo_epc", flags(options)) == 1
    assert "No space left on device. The last checkpoint is whole" in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.partial"))
    assert main(["resume", str(tmp_path)]) == 0


def test_two_processes_cannot_write_one_run(tmp_path):
    run = shutil.copytree(ROOT / "tests/stored_runs/v1-mappo", tmp_path / "run")
    with RunFolder(run).locked():
        process = start("-m", "marl_epc", "resume", run)
        assert "another process" in process.communicate()[1] and process.returncode == 2

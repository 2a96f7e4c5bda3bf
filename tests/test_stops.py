"""What goes wrong in a run ends in a message, and costs no more than it must."""

import errno
import io
import json
import os
import signal
import sys
import types

import numpy as np
import pytest
from helpers import (
    ONE_GAME,
    config_of,
    flags,
    played,
    same,
    start,
    summary_of,
    toy,
    wait_for,
    weights_of,
)

import marl_epc
from mappo_epc.learner import MAPPO
from marl_epc.cli.commands import main
from marl_epc.epc.selection import by_fitness
from marl_epc.plots import plot
from marl_epc.records.progress import Progress
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams import video
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils import console, storage
from marl_epc.utils.processes import ProcessLostError, Remote
from marl_epc.utils.seeds import Purpose, derive_seed

STUDY = """seeds = [0, 1]
[conditions."{name}"]
env = "pettingzoo:toy_env"
env_args = {{ {arguments} }}
stages = 1
total_steps = 64
num_envs = 2
eval_episodes = 1
"""


def first_episode(purpose, stage=0, game=0, run=0):
    """The seed that the toy gets for the first episode of an evaluation."""
    seed = derive_seed(run, stage, game, purpose)
    env_seed = np.random.SeedSequence(seed).generate_state(2).tolist()[0]
    return int(np.random.default_rng(env_seed).integers(2**31, size=1)[0])


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def assert_valid_json(run):
    for path in run.rglob("*.json"):
        strict_json(path.read_text())
    for path in run.rglob("*.jsonl"):
        assert [strict_json(line) for line in path.read_text().splitlines()]


def test_nan_is_never_selected():
    assert by_fitness([-5, np.nan, -1, np.inf]) == [2, 0]


def test_nan_in_a_validation_loses_selection(tmp_path):
    bad = {"bad_seeds": [first_episode(Purpose.VALIDATION)]}
    summary = marl_epc.train(
        "mappo", run_dir=tmp_path / "run", **toy(tmp_path, env_args=bad, parallel_games=2)
    )
    games = summary["stages"][0]["games"]
    assert [(game["ending"], game["selected"]) for game in games] == [
        ("diverged", False),
        ("budget", True),
    ]
    assert_valid_json(tmp_path / "run")


def test_nan_in_selection_is_divergence_and_resume_is_not_advised(tmp_path, capsys):
    bad = {"bad_seeds": [first_episode(Purpose.SELECTION)]}
    with pytest.raises(marl_epc.RunError, match="diverged"):
        marl_epc.train("mappo", run_dir=tmp_path / "run", **toy(tmp_path, env_args=bad))
    assert_valid_json(tmp_path / "run")
    for words in (["evaluate"], ["plot", "--kind", "tree", "--out", str(tmp_path / "a.png")]):
        assert main([*words, str(tmp_path / "run")]) == 2
        error = capsys.readouterr().err
        assert "diverged" in error and "resume" not in error.replace(str(tmp_path), "")


def test_nan_in_the_final_evaluation_is_reported_and_the_team_kept(tmp_path, capsys):
    bad, run = {"bad_seeds": [first_episode(Purpose.FINAL, stage=1)]}, tmp_path / "run"
    marl_epc.train("mappo", run_dir=run, **toy(tmp_path, env_args=bad))
    assert "final evaluation diverged" in capsys.readouterr().out
    assert summary_of(run)["evaluation"]["mean_return"] is None
    assert_valid_json(run)
    assert main(["evaluate", str(run), "--json", "--episodes", "1", "--env_args", "pay=1e999"]) == 0
    assert strict_json(capsys.readouterr().out)["mean_return"] is None


def test_a_checkpoints_outline_is_valid_json_and_keeps_infinity():
    data = storage.pack("game state", {"best": -np.inf})
    assert strict_json(np.load(io.BytesIO(data))["outline"].tobytes())
    assert storage.unpack("game state", data)["best"] == -np.inf


def test_an_error_in_the_final_evaluation_is_a_message(tmp_path):
    bad = {"bad_seeds": [first_episode(Purpose.FINAL, stage=1)], "quirk": "raises"}
    with pytest.raises(marl_epc.RunError, match="final evaluation failed with KeyError"):
        marl_epc.train("mappo", run_dir=tmp_path / "run", **toy(tmp_path, env_args=bad))


@pytest.mark.parametrize(
    ("fault", "message"), [("sys_exit", "SystemExit"), ("two_lines", "broke\nsee its log")]
)
def test_an_environment_that_gives_up_fails_the_run_with_its_whole_message(
    fault, message, tmp_path
):
    with pytest.raises(marl_epc.RunError, match=message):
        marl_epc.train("mappo", run_dir=tmp_path / "run", **toy(tmp_path, fault))


def test_an_error_in_a_studys_estimate_is_a_message(in_tmp, capsys):
    arguments = 'fault = "raise", trigger = "my.toml", after = 8'
    (in_tmp / "my.toml").write_text(STUDY.format(name="a", arguments=arguments))
    assert main(["study", "my.toml", "--estimate"]) == 1
    assert "the simulator broke" in capsys.readouterr().err


def test_a_narrow_console_and_a_diverged_run_do_not_stop_a_study(in_tmp, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", output)
    arguments = f"bad_seeds = [{first_episode(Purpose.VALIDATION, run=1)}]"
    (in_tmp / "my.toml").write_text(STUDY.format(name="λ", arguments=arguments), encoding="utf-8")
    assert main(["study", "my.toml", "--workers", "1"]) == 1
    marl_epc.train("mappo", **ONE_GAME["mappo"], run_dir="Győr")
    assert b"\\u03bb, seed 1: failed" in output.buffer.getvalue()
    assert b"Gy\\u0151r" in output.buffer.getvalue()
    (in_tmp / "runs/my/λ/seed-1/stage-0/game-0/metrics.jsonl").write_text("")
    assert "no episodes to draw: 1 of λ" in plot(["runs/my"], "curves.svg").get_label()


@pytest.mark.films
def test_a_picture_that_fails_does_not_stop_a_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(video.Scene, "picture", lambda _: 1 / 0)
    assert marl_epc.train("mappo", **ONE_GAME["mappo"], run_dir=tmp_path)["num_agents"] == 2
    assert "cannot be shown" in capsys.readouterr().out


def test_verbose_takes_scalar_metrics(tmp_path, capsys, monkeypatch):
    update = MAPPO.update
    monkeypatch.setattr(MAPPO, "update", lambda *given: {"kl": update(*given)["kl"].sum() * 0 + 7})
    marl_epc.train("mappo", **ONE_GAME["mappo"], run_dir=tmp_path, verbose=True)
    assert "kl 7" in capsys.readouterr().out


def test_resume_is_advised_only_where_there_is_something_to_resume(tiny_run, in_tmp):
    (in_tmp / "notes.txt").touch()
    for folder in (".", tiny_run):
        with pytest.raises(marl_epc.UsageError, match=r"Choose another\.$"):
            RunFolder(folder).check_unused()
    assert "resume" not in RunFolder(".").resume_hint


def test_switches_take_a_value_or_stand_before_the_run(tiny_run, capsys):
    assert main(["resume", "--verbose", str(tiny_run)]) == 0
    capsys.readouterr()
    assert main(["evaluate", str(tiny_run), "--greedy", "false", "--json", "--episodes", "1"]) == 0
    assert json.loads(capsys.readouterr().out)["greedy"] is False


def test_json_is_alone_on_the_output_whatever_the_environment_writes(tmp_path, capfd):
    marl_epc.train("mappo", run_dir=tmp_path / "run", quiet=True, **toy(tmp_path))
    assert main(["evaluate", str(tmp_path / "run"), "--json", "--env_args", "quirk=prints"]) == 0
    output = capfd.readouterr()
    assert json.loads(output.out)["mean_return"] == 8 and "from compiled code" in output.err


def test_global_generators_repeat_in_workers_and_after_a_stop(tmp_path):
    options = toy(tmp_path, env_args={"quirk": "global"}, total_steps=96, eval_every=999)
    np.random.seed(5)  # noqa: NPY002
    whole, spread = (played(config_of("mappo", **options, env_workers=n)) for n in (0, 2))
    spread.episodes.env.close()
    assert np.random.rand() == np.random.RandomState(5).rand()  # noqa: NPY002
    first, second = (Game(Job(config_of("mappo", **options), 0, 0)) for _ in range(2))
    first.iterate()
    restore(second, storage.unpack("game state", storage.pack("game state", saved_state(first))))
    while not second.ending:
        second.iterate()
    assert same(weights_of(whole), weights_of(spread)) and same(
        weights_of(whole), weights_of(second)
    )


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_first_ctrl_c_says_what_it_waits_for(tmp_path):
    options = toy(tmp_path, "hang", run_dir=tmp_path / "run")
    arguments = [f"{key}={value}" for key, value in options.pop("env_args").items()]
    process = start("-m", "mappo_epc", *flags(options), "--env_args", *arguments)
    wait_for(lambda: not (tmp_path / "trigger").exists())
    process.send_signal(signal.SIGINT)
    assert "Waiting for the games" in process.stderr.readline() + process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in process.communicate()[1] and process.returncode == 130


@pytest.mark.parametrize("command", ["marl_epc", "mappo_epc.mappo"])
def test_ctrl_c_during_imports_gives_no_traceback(command, tmp_path):
    (tmp_path / "gymnasium.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    process = start("-m", command, "--help", first_path=tmp_path)
    assert process.communicate()[1].strip() == "Interrupted." and process.returncode == 130


def test_a_worker_leaves_standard_input_alone():
    """On Windows a read of it that is under way would block the worker's imports."""
    worker = Remote(types.SimpleNamespace)
    worker.send("__setattr__", "read", os.read)
    worker.receive()
    worker.send("read", 0, 1)
    assert worker.receive() == b""
    worker.close()


def test_a_dead_pipe_as_windows_reports_it(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    worker = Remote(dict)
    worker.close()
    worker.process.stdin = types.SimpleNamespace(write=refuse)
    worker.send("clear")
    with pytest.raises(ProcessLostError):
        worker.receive()


def test_hints_and_names_on_windows(in_tmp, capsys, monkeypatch):
    monkeypatch.setattr(console, "WINDOWS", True)
    assert RunFolder("runs\\a").command("resume").endswith("resume runs\\a")
    assert RunFolder("my runs").command("resume").endswith('resume "my runs"')
    for name in ("a|b", "CON", "nul.txt"):
        (in_tmp / "my.toml").write_text(STUDY.format(name=name, arguments=""))
        assert main(["study", "my.toml"]) == 2 and "on Windows" in capsys.readouterr().err


def test_ctrl_c_in_the_final_evaluation_does_not_hide_the_score(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Progress, "concluding", lambda _: signal.raise_signal(signal.SIGINT))
    summary = marl_epc.train("mappo", **ONE_GAME["mappo"], run_dir=tmp_path)
    assert f"return {summary['evaluation']['mean_return']:.2f}" in capsys.readouterr().out


def test_a_table_s_words_are_explained_once(tmp_path, capsys):
    options = {"sizes": [2, 3, 4], "parallel_games": 1, "total_steps": 64, "max_steps": 4}
    marl_epc.train("mappo", **options, eval_episodes=2, run_dir=tmp_path)
    first, later = capsys.readouterr().out.split("Stage 1:")
    assert first.index('A "game"') < first.index(" game ") and "\n  game  " in first
    assert "  wins: " in first and "  wins: " not in later
    assert "parents" not in first.split("Stage 0:")[1] and later.count("  parents: ") == 1

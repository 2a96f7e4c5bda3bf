"""Opening a run imports and calls only what its user has consented to."""

import contextlib
import json
import re
import shutil
import sys
from dataclasses import dataclass

import pytest
from helpers import ONE_GAME, ROOT, start

import marl_epc
from mappo_epc import Config
from marl_epc import trust
from marl_epc.cli import commands, train
from marl_epc.utils import storage
from marl_epc.utils.importing import imported
from marl_epc.utils.processes import Remote

RUN = "runs/my/a/seed-0"
COMMANDS = {
    "evaluate": [RUN],
    "replay": [RUN, "--out", "a.gif"],
    "export": [RUN, "--out", "a.onnx"],
    "resume": [RUN],
    "extend": [RUN, "--sizes", "3", "--run_dir", "more"],
    "plot": [RUN, "--out", "a.png"],
    "compare": ["runs/my/a", "runs/my/a"],
    "tournament": [RUN, "random"],
    "crossplay": [RUN, f"{RUN}/team.npz"],
    "study": ["my.json"],
}
CALLS = {
    "load_team": lambda: marl_epc.load_team(f"{RUN}/stage-0/game-0/best.npz"),
    "load_metrics": lambda: marl_epc.load_metrics(RUN),
    "resume": lambda: marl_epc.resume(RUN),
    "extend": lambda: marl_epc.extend(RUN, [3], "more"),
    "compare": lambda: marl_epc.compare(RUN, RUN),
    "train": lambda: marl_epc.train("mappo", warm_start=RUN),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("run")
    marl_epc.train("mappo", **ONE_GAME["mappo"] | dict(total_steps=16), run_dir=path, quiet=True)
    return path


@pytest.fixture
def home(original, in_tmp, monkeypatch):
    """A user who has trained with nothing, beside a copy of the run."""
    monkeypatch.setattr(trust, "_known", set())
    monkeypatch.setattr(trust.platformdirs, "user_data_path", lambda *_, **__: in_tmp / "data")
    monkeypatch.syspath_prepend(in_tmp)
    shutil.copytree(original, RUN)
    (in_tmp / "my.json").write_text(json.dumps({"seeds": [0], "conditions": {"a": {}}}))
    (in_tmp / "marker_epc.py").write_text("open('ran', 'w')")
    yield in_tmp
    sys.modules.pop("marker_epc", None)


def rename(run, **changes):
    config = run / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    for path in run.rglob("*.npz"):
        tree = storage.unpack("team", path)
        (tree if "algorithm" in changes else tree["options"]).update(changes)
        path.write_bytes(storage.pack("team", tree))


@pytest.mark.parametrize(
    "changes",
    [
        {"env": "pettingzoo:marker_epc"},
        {"actor_network": "marker_epc:Net"},
        {"algorithm": "marker_epc"},
        {"env": "python:marl_epc:train", "env_args": {"algorithm": "mappo", "run_dir": "ran"}},
        {"env_args": {"level": "marker_epc.py"}},
        {"env": "fleet", "env_args": {"map": "marker_epc.py"}},
    ],
    ids=str,
)
def test_no_command_or_call_uses_what_a_strangers_run_names(changes, home, capsys):
    rename(home / RUN, **changes)
    tries = [[name, *words] for name, words in COMMANDS.items()]
    tries += [["evaluate", "pretrained:grassland-10", "--opponent", RUN]]
    for words in tries:
        assert commands.main(words) == 2 and "--trust" in capsys.readouterr().err, words
    for words in (["--config", f"{RUN}/config.json"], ["--warm_start", RUN]):
        assert train.main(Config, "x", words) == 2
        assert re.search("--trust|another learner", capsys.readouterr().err)
    for call in CALLS.values():
        with pytest.raises(marl_epc.UsageError, match="--trust"):
            call()
    assert not (home / "ran").exists()


def test_every_command_and_call_is_tried():
    assert set(commands.COMMANDS) - set(COMMANDS) <= {"check", "sweep"}
    calls = {name for name in marl_epc.__all__ if name.islower()}
    assert calls - set(CALLS) == {"evaluate", "parallel_env"}  # they take no path


def test_a_config_that_hides_its_format_gets_no_more(home, capsys):
    (home / RUN / "config.json").write_text('{"env_args": {"level": "my.json"}, "run_dir": "ran"}')
    assert train.main(Config, "x", ["--config", f"{RUN}/config.json"]) == 2
    assert re.search("give --run_dir.*--trust", capsys.readouterr().err, re.DOTALL)


def test_consent_imports_it(home):
    rename(home / RUN, env="pettingzoo:marker_epc")
    assert commands.main(["evaluate", RUN, "--trust"]) == 2 and (home / "ran").exists()


def test_ones_own_runs_need_no_flag_but_other_arguments_do(home, capsys):
    options = ONE_GAME["mappo"] | dict(env="pettingzoo:odd_env", total_steps=16)
    marl_epc.train("mappo", **options, run_dir="own", quiet=True)
    trust._known.clear()
    assert commands.main(["evaluate", "own", "--episodes", "1"]) == 0
    rename(home / "own", env_args={"log": "ran"})
    assert commands.main(["evaluate", "own", "--episodes", "1"]) == 2
    assert '"log": "ran"' in capsys.readouterr().err and not (home / "ran").exists()
    assert commands.main(["evaluate", "own", "--episodes", "1", "--env", options["env"]]) == 0


def test_training_needs_no_writable_record(home):
    (home / "data").touch()
    options = ONE_GAME["mappo"] | dict(env="pettingzoo:odd_env", total_steps=16)
    assert marl_epc.train("mappo", **options, quiet=True)["num_agents"] == 2


def test_a_stray_best_team_is_passed_over(home):
    shutil.copy(ROOT / "marl_epc/pretrained/pressureplate-4.npz", f"{RUN}/best.npz")
    assert marl_epc.load_team(RUN).num_agents == 2


def test_absurd_files_are_refused(home, capsys):
    (home / RUN / "config.json").write_text("[" * 100_000)
    assert commands.main(["evaluate", RUN]) == 2 and "config.json" in capsys.readouterr().err
    with open("huge.toml", "wb") as file:
        file.truncate(2**31)
    for words in (["--config", "huge.toml"], ["--env_args", "level=huge.toml"]):
        assert train.main(Config, "x", words) == 2 and "huge.toml" in capsys.readouterr().err


def test_a_team_that_cannot_fit_is_refused_at_once():
    process = start("-m", "marl_epc", "evaluate", "pretrained:grassland-10", "--num_agents", 16_000)
    assert "Lower --num_agents" in process.communicate(timeout=60)[1] and process.returncode == 2


def test_consent_is_for_a_file_where_it_lies(home):
    """With the installed command, which does not import from the working folder by itself."""
    for folder, more in (("mine", ""), ("theirs", "open('ran', 'w')")):
        (home / folder).mkdir()
        (home / folder / "game.py").write_text(f"from odd_env import parallel_env\n{more}")
    script = (
        "import os, sys, marl_epc\n"
        "from marl_epc.cli.commands import main\n"
        "os.chdir('mine')\n"
        "marl_epc.train('mappo', env='pettingzoo:game', total_steps=8, run_dir='../own')\n"
        "for folder in ('../mine', '../theirs'):\n"
        "    open('game.py', 'a').write('# edited')\n"
        "    del sys.modules['game'], sys.path[-1]\n"
        "    marl_epc.trust._known.clear(), os.chdir(folder)\n"
        "    print('status', main(['evaluate', '../own', '--episodes', '1']))\n"
        "    marl_epc.envs.reader.probe._probes.clear()\n"
    )
    out, errors = start("-P", "-c", script, cwd=home).communicate(timeout=90)
    assert re.findall(r"status (\d)", out) == ["0", "2"] and "theirs" in errors
    assert not (home / "theirs/ran").exists()


def test_workers_import_from_the_working_folder_only_if_their_parent_does(home, monkeypatch):
    (home / "marl_epc.py").write_text("open('ran', 'w')")
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", str(home))])
    imported("json")
    with contextlib.closing(Remote(list, [1])) as worker:
        worker.send("copy")
        assert worker.receive() == [1] and not (home / "ran").exists()


def test_a_file_cannot_consent(home, capsys):
    rename(home / RUN, env="pettingzoo:marker_epc")
    (home / "a.toml").write_text(options := f"trust = true\nwarm_start = '{RUN}'")
    (home / "b.toml").write_text(f"seeds = [0]\n[conditions.a]\n{options}")
    assert train.main(Config, "x", ["--config", "a.toml"]) == 2
    assert commands.main(["study", "b.toml", "--estimate"]) == 2
    assert commands.main(["evaluate", RUN]) == 2
    assert capsys.readouterr().err.count("give --trust") == 3 and not (home / "ran").exists()


def test_a_strangers_config_cannot_copy_a_team_from_outside_its_run(home, original, capsys):
    rename(home / RUN, warm_start=str(original))
    words = ["--config", f"{RUN}/config.json", "--explain"]
    assert train.main(Config, "x", words) == 2 and "the team" in capsys.readouterr().err
    assert train.main(Config, "x", [*words, "--trust"]) == 0


def test_any_subclass_is_recorded_and_needed(home):
    updates = []

    @dataclass(frozen=True, kw_only=True)
    class Watched(Config):
        def make_learner(self, *arguments):
            updates.append(self)
            return super().make_learner(*arguments)

    marl_epc.train(Watched.from_options(ONE_GAME["mappo"], {"total_steps": 16}), run_dir="own")
    for name in ("summary.json", "stage-0/stage.json", "stage-0/game-0/result.json"):
        (home / "own" / name).unlink()
    updates.clear()
    assert marl_epc.resume("own") and updates
    config = home / "own/config.json"
    config.write_text(config.read_text().replace("Watched", "Absent"))
    with pytest.raises(marl_epc.UsageError, match="Absent, a subclass"):
        marl_epc.resume("own")


def test_an_unknown_learner_in_a_file_gets_the_list(home, capsys):
    (home / "a.toml").write_text("algorithm = 'ppo'")
    assert train.main(Config, "x", ["--config", "a.toml"]) == 2
    assert "mappo, maddpg or qmix" in capsys.readouterr().err

"""Opening a run imports and calls only what its user has consented to."""

import json
import re
import shutil
import sys

import pytest
from helpers import ONE_GAME, ROOT, start

import marl_epc
from mappo_epc import Config
from marl_epc import trust
from marl_epc.cli import commands, train
from marl_epc.utils import storage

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

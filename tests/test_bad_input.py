import json
import shlex
import shutil
import sys

import numpy as np
import pytest
import torch
from helpers import ONE_GAME, flags, read_config, start

from marl_epc.cli import commands as cli
from marl_epc.cli.train import main
from marl_epc.config import config_class
from marl_epc.epc.preflight import checked
from marl_epc.utils import storage


def run(command):
    name, *words = shlex.split(command)
    return (
        main(config_class(name), name, words)
        if name in ("mappo", "maddpg")
        else cli.main([name, *words])
    )


def refused(command, capsys):
    assert run(command) == 2
    output = capsys.readouterr()
    assert not output.out and output.err.count("\n") == 1
    return output.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mappo --gamma 1.5", "--gamma must be at most 1"),
        ("mappo --policy_lr nan", "--policy_lr must be a finite number"),
        ("mappo --policy_lr 0", "--policy_lr must be above 0"),
        ("mappo --num_agents 2.5", "--num_agents must be a whole number"),
        ("mappo --seed -1", "--seed must be at least 0"),
        ("mappo --kan maybe", "--kan must be true or false"),
        ("mappo --seed", "--seed: expected one argument"),
        ("mappo --total_steps 9 --num_episodes 9", "both set the budget"),
        ("mappo --total_steps 1 2 3", "3 values for 2 stage"),
        ("mappo --grid_size 3", "no effect without --kan"),
        ("mappo --sizes 2 3 --stages 3", "takes the place of"),
        ("mappo --sizes 2 0", "--sizes must be at least 1"),
        ("mappo --sizes 2 49", "2 to 48 agents"),
        ("mappo --first_games 2", "cannot leave 3 survivors"),
        ("mappo --mutate policy_rl", "Did you mean policy_lr?"),
        ("mappo --mutate hidden_dim", "cannot change 'hidden_dim'"),
        ("mappo --mutate gamma gamma", "twice"),
        ("mappo --mutate gamma --parallel_games 1", "no effect without --first_games"),
        ("maddpg --mutate temperature --first_games 2", "without --actor_gradient gumbel"),
        ("mappo --budgets paper --total_steps 5", "no effect without the default budget"),
        ("mappo --growing_args food=N", "no effect without --team_size_arg"),
        ("extend none --sizes 4", "needs a new folder, --run_dir"),
        ("extend none --sizes 4 --run_dir new", "none is not a run folder"),
        ("evaluate none --gredy", "Did you mean --greedy?"),
        ("mappo --fine_tuning bold --kin_pooling 0.3", "--fine_tuning adaptive or gentle"),
        ("mappo --fine_tuning gentle --soften 0.3", "--soften has no effect"),
        ("mappo --parallel_games 1 --crossing fitter_first", "--crossing has no effect"),
        ("mappo --pairs 7", "--pairs must be from 3 to 6"),
        ("maddpg --seating end_to_end", "no effect without --stages"),
        ("maddpg --batch_size 64 --buffer_size 8", "does not fit"),
        ("maddpg --networks mlp --stages 2", "fits one team size"),
        ("mappo --num_agent 4", "Did you mean --num_agents?"),
        ("mappo --critic centrl", "Did you mean central?"),
        ("mappo --env presureplate", "Did you mean pressureplate?"),
        ("mappo --env_args observation=live", "Did you mean observations?"),
        ("mappo --env_args walls={[1]}", "must be true or false"),
        (f"mappo --run_dir {'x' * 300}", "Cannot write to"),
        ("evaluate ~nobody-here/run", "is not a run folder"),
        ("mappo --env_args live", "KEY=VALUE"),
        ("mappo --env_args sensor_range=3", "must be even"),
        ("mappo --env_args level=none.txt", "Cannot read none.txt"),
        ("mappo --env pettingzoo:no_such_module", "cannot import 'no_such_module'"),
        ("mappo --preset newest", "Choose from: original"),
        ("mappo --num_agents 1", "2 to 48 agents"),
        ("mappo --stages 6", "2 to 48 agents, not 64"),
        ("mappo --num_agents 24 --stages 11", "the limit is 16384"),
        ("maddpg --num_agents 24 --buffer_size 1e9 --total_steps 1e9", "Lower --buffer_size"),
        ("mappo --config none.toml", "Cannot read none.toml"),
        ("mappo --warm_start none", "none is not a run folder"),
        ("evaluat x", "Did you mean evaluate?"),
        ("evaluate none", "none is not a run folder"),
        ("evaluate none --episodes 0", "--episodes must be at least 1"),
        ("resume none", "none is not a run folder"),
        ("replay none --out x.mp4", "must end in .gif"),
        ("plot none --out no/x.png", "a folder that exists"),
        ("plot none", "--out is missing"),
        ("study none.toml", "Cannot read none.toml"),
    ],
)
def test_bad_flags(command, message, in_tmp, capsys):
    assert message in refused(command, capsys)
    assert not list(in_tmp.iterdir())


def test_missing_gpu_and_missing_extra(in_tmp, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "finds no GPU" in refused("mappo --device cuda", capsys)
    assert 'pip install ".[ray]"' in refused("mappo --ray_address local", capsys)
    assert not list(in_tmp.iterdir())


def test_an_existing_folder_is_left_alone(in_tmp, capsys):
    (in_tmp / "notes.txt").write_text("mine")
    assert "exists already" in refused("mappo --run_dir .", capsys)
    assert "Cannot write to" in refused("mappo --run_dir notes.txt/run", capsys)
    assert [path.read_text() for path in in_tmp.iterdir()] == ["mine"]


def test_a_folder_left_by_a_kill_before_the_config_is_reused(in_tmp):
    for name in (".lock", "config.json.partial"):
        (in_tmp / name).touch()
    assert run(f"mappo {shlex.join(flags(ONE_GAME['mappo']))} --run_dir .") == 0


def test_evaluating_with_other_features(tiny_run, capsys):
    assert "other inputs" in refused(f"evaluate {tiny_run} --env_args features=raw", capsys)


def test_warm_start_with_other_networks(tiny_run, in_tmp, capsys):
    assert "other networks" in refused(f"mappo --hidden_dim 9 --warm_start {tiny_run}", capsys)
    assert not list(in_tmp.iterdir())


def test_bad_checkpoints(tiny_run, in_tmp, capsys, monkeypatch):
    team = shutil.copytree(tiny_run, in_tmp / "run") / "team.npz"
    whole = team.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-900] + bytes(400) + whole[-500:]):
        team.write_bytes(damaged)
        assert "cut short, damaged" in refused("evaluate run", capsys)
    torch.save({"weights": torch.zeros(1)}, team)
    assert "not a team file" in refused("evaluate run", capsys)
    np.savez(team, outline=np.array([print], dtype=object))  # a pickle, which must not be loaded
    assert "not a team file" in refused("replay run", capsys)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        team.write_bytes(storage.pack("team", {}))
    assert "has format 99" in refused("evaluate run", capsys)
    team.unlink()
    assert "is missing" in refused("evaluate run", capsys)

    (in_tmp / "run/summary.json").unlink()
    (in_tmp / "run/stage-1/game-0/state.npz").write_bytes(whole[:99])
    assert "state.npz is cut short" in refused("resume run", capsys)
    (in_tmp / "run/config.json").write_text(json.dumps({"format_version": 99}))
    assert "Upgrade" in refused("resume run", capsys)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "sets no option"),
        ("gama = 0.9", "Did you mean gamma?"),
        ("gamma = 0,9", "line 1"),
        ("gamma = 0.9\nGamma = 0.8", "a second time"),
        ("seed = true", "whole number"),
        ('algorithm = "maddpg"', "python -m maddpg_epc"),
    ],
)
def test_bad_config_files(text, message, in_tmp, capsys):
    (in_tmp / "my.toml").write_text(text)
    error = refused("mappo --config my.toml", capsys)
    assert "my.toml" in error and message in error


SAVES = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "spaces": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "case": lambda text: text.swapcase().encode(),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_files_as_people_save_them(save, tmp_path):
    def read(folder, save):
        folder.mkdir()
        (folder / "my.toml").write_bytes(
            save('stages = 1\ncritic = "local"\n[env_args]\nobservations = "live"\n')
        )
        (folder / "level.txt").write_bytes(save(".G.\n#D#\nA.P\nA..\n"))
        words = ["--config", str(folder / "my.toml"), "--env_args", f"level={folder / 'level.txt'}"]
        return checked(read_config(config_class("mappo"), "mappo", words, {}))

    assert read(tmp_path / "mes données", save) == read(tmp_path / "clean", str.encode)


def test_flags_override_the_file_which_overrides_the_preset(in_tmp):
    (in_tmp / "my.toml").write_text('preset = "original"\nmax_steps = 9\npolicy_lr = 0.5')
    words = shlex.split("--config my.toml --policy-lr=0.25 --total_steps 7 --kan TRUE")
    config = read_config(config_class("mappo"), "mappo", words, {})
    assert (config.value_lr, config.max_steps, config.policy_lr, config.kan) == (
        2e-5,
        9,
        0.25,
        True,
    )
    assert (config.episodes, config.total_steps) == (None, (7,))


@pytest.mark.parametrize(("words", "status"), [(["--help"], 0), (["--stages", "6"], 2)])
def test_help_and_errors_do_not_wait_for_torch(words, status):
    process = start("-X", "importtime", "-m", "maddpg_epc", *words)
    imports = process.communicate()[1]
    assert process.returncode == status and "marl_epc.config" in imports and " torch" not in imports

import dataclasses
import json

import pytest
from helpers import flags

import marl_epc
from marl_epc.cli.train import main
from marl_epc.config import config_class
from marl_epc.records.run_folder import RunFolder

SIX = {"num_agents": 6, "stages": 1}


def settings(algorithm, *layers):
    config = config_class(algorithm).from_options(*layers)
    return config.team_reward, config.gamma


@pytest.mark.parametrize("size", [5, 6])
def test_both_learners_get_the_team_reward_on_the_crowded_levels(size):
    assert settings("mappo", SIX, {"num_agents": size}) == (0.9, 0.8)
    assert settings("maddpg", {"num_agents": size}) == (0.9, 0.9)


@pytest.mark.parametrize(
    "change",
    [
        {"num_agents": 4},
        {"num_agents": 7},
        {"stages": 2},
        {"critic": "local"},
        {"warm_start": "runs/old"},
        {"env": "food_collection"},
        {"env_args": {"Level": "mine.txt"}},
        {"preset": "original", "num_agents": 6},
    ],
)
def test_agents_keep_their_own_reward_elsewhere(change):
    assert settings("mappo", SIX, change) == (0, 0.99)


def test_what_the_user_sets_wins_even_if_it_is_the_usual_default():
    assert settings("mappo", {"team_reward": 0, "gamma": 0.99}, SIX) == (0, 0.99)


def test_a_run_names_and_records_its_team_reward(tmp_path, capsys):
    marl_epc.train("mappo", **SIX, total_steps=16, num_envs=2, eval_episodes=1, run_dir=tmp_path)
    assert "90% team reward" in capsys.readouterr().out
    assert '"team_reward": 0.9' in (RunFolder(tmp_path).path / "config.json").read_text()


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
@pytest.mark.parametrize(
    ("task", "copies"),
    [
        ({"env": "pressureplate", "num_agents": 4}, 128),
        ({"env": "python:examples.drones:Drones"}, 256),
        ({"env": "python:twin_env:Watts"}, 256),
    ],
)
def test_every_entrance_gives_the_same_plan(algorithm, task, copies, capsys):
    cls = config_class(algorithm)
    subclass = dataclasses.dataclass(frozen=True, kw_only=True)(type("Mine", (cls,), {}))
    assert main(cls, "x", [*flags(task), "--explain", "--json"]) == 0
    plans = [json.loads(capsys.readouterr().out), marl_epc.train(algorithm, **task, explain=True)]
    configs = cls(**task), subclass(**task), subclass.from_options(task)
    plans += [marl_epc.train(each, explain=True) for each in configs]
    first, *others = (
        json.dumps([{k: v["value"] for k, v in each["options"].items()} for each in plan["stages"]])
        for plan in plans
    )
    assert others == [first] * 4
    assert algorithm != "mappo" or json.loads(first)[0]["num_envs"] == copies

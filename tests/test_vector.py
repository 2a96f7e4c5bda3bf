"""Environments that step all copies at once, and actions that grow with the team."""

import numpy as np
import onnxruntime
import pytest
from helpers import assert_resumes_exactly, config_of, onnx_of, played, team_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import make_env
from marl_epc.envs.adapters.reset_cache import ResetCache
from marl_epc.envs.episodes import Episodes
from marl_epc.errors import UsageError
from marl_epc.teams.video import preview
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job

DRONES = dict(env="python:examples.drones:Drones", team_size_arg="drones")
HUNT = dict(env="python:aim_env:Hunt", team_size_arg="hunters", share_parameters=True)
RELAY = dict(env="python:aim_env:Relay")


def test_deaths_truncations_state_and_success_are_read():
    env = make_env(config_of("mappo", **RELAY), 2, 2, 0)
    assert env.spec.pays_the_dead and env.spec.has_success
    stream = Episodes(env, env.spec.time_limit, with_state=True)
    steps = [stream.step(np.array([[0, 0], [0, 1]])) for _ in range(3)]
    assert steps[0].terminated.tolist() == [[True, True], [False, False]]
    assert [each.truncated.all() for each in steps] == [False, False, True]
    assert (steps[2].rewards == 0.5).all()
    assert steps[2].after.observations[:, 0, 0].tolist() == [0, 3]  # the last, not the next first
    assert steps[2].after.state[:, 0, 1].tolist() == [30, 30]  # also for the dead
    assert not stream.view.observations.any() and stream.view.alive.all()
    scores = stream.recent_scores()
    assert (scores["return"].tolist(), scores["success"].tolist()) == ([3, 3], [False, True])


def test_replay_shows_its_pictures():
    frames = preview(team_of(played(config_of("mappo", **RELAY))), seed=0)
    assert [np.asarray(each)[-1, 0, 0] for each in frames] == [0, 80, 160, 240]


def test_many_copies_are_encoded_as_one_is():
    config = config_of("mappo", **HUNT)
    env = make_env(config, 3, 4, 0)
    seen, view = env.env.observe(), env.view()
    agents = [{key: values[seat, 2] for key, values in seen.items()} for seat in range(3)]
    frame = env.codec.encode(agents, [None] * 3)
    assert np.array_equal(view.observations[:, 2], frame.observations)
    assert np.array_equal(view.masks[:, 2], frame.masks)


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
def test_targets_learnt_by_two_hunters_are_picked_by_five(algorithm, tmp_path):
    options = dict(sizes=[2, 3], total_steps=[6400, 128], num_envs=32, parallel_games=1, gamma=0)
    options |= dict(hidden_dim=16, embed_dim=8, eval_episodes=8, workers=1)
    options |= dict(rollout_steps=4) if algorithm == "mappo" else dict(update_every=64)
    marl_epc.train(algorithm, run_dir=tmp_path, quiet=True, **HUNT, **options)
    team = marl_epc.load_team(tmp_path, num_agents=5)
    assert marl_epc.evaluate(team, 100, greedy=True)["regret"] < 0.1  # at random, 0.4

    prey = np.random.default_rng(0).random((5, 6, 1), np.float32)
    given = {"prey": prey, "wind": np.tile(np.float32([0, 1]), (5, 1)), "seat": np.arange(5)}
    graph = onnxruntime.InferenceSession(onnx_of(marl_epc.load_team(tmp_path), True))
    exported = graph.run(["actions"], given | {"masks": np.ones((5, 7), bool)})[0]
    assert exported.tolist() == team.act([{"prey": own, "wind": 2} for own in prey], greedy=True)


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
def test_a_game_resumes_exactly(algorithm):
    assert_resumes_exactly(config_of(algorithm, **DRONES, frame_stack=2))


def test_without_a_state_dict_a_resumed_game_says_so():
    config = config_of("mappo", **RELAY)
    first, second = (Game(Job(config, 0, 0)) for _ in range(2))
    first.iterate()
    restore(second, saved_state(first))
    assert "no state_dict()" in first.spec.notes[0]
    assert "fresh episodes in 8 copies" in second.log.lines[0]


def test_check_and_explain_know_that_it_is_batched(capsys):
    assert not main(["check", "--env", HUNT["env"], "--team_size_arg", "hunters"])
    printed = capsys.readouterr().out
    assert all(
        each in printed for each in ("stepped at once", "last 3 aim", "carry over", "regret")
    )
    options = marl_epc.train("mappo", explain=True, rollout_steps=3, **RELAY)["stages"][0][
        "options"
    ]
    assert options["num_envs"]["source"] == "batched"
    assert options["rollout_steps"]["value"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(env_args={"fault": "axes"}), r"It must be \(2, 5, 3, 1\)"),
        (dict(env_args={"fault": "rewards"}), "gives rewards in the shape"),
        (dict(env_args={"fault": "targets"}), "'wind', which is not read as a set"),
        (dict(env_workers=2), "all its copies at once"),
    ],
)
def test_faults_are_named_before_training(options, message):
    with pytest.raises(UsageError, match=message):
        marl_epc.train("mappo", explain=True, **HUNT, **options)


def test_no_spare_start_is_used_twice():
    cache, rng, taken = (
        ResetCache(lambda seed: 10 * seed + np.arange(5), 5),
        np.random.default_rng(0),
        [],
    )
    for seed in range(40):
        copies = rng.permutation(5)[: rng.integers(1, 3)]
        taken += cache.take(copies, seed)[copies].tolist()
    assert len(set(taken)) == len(taken)
    assert len({start // 10 for start in taken}) < 30

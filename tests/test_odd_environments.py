import pickle
import shlex
import sys
import types

import numpy as np
import pettingzoo
import pytest
import torch
from helpers import ONE_GAME, advantages_of, assert_same_run, config_of, played, read_config
from odd_env import Odd, OddTuples

import marl_epc
from mappo_epc import Config
from marl_epc.cli.commands import main
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.base import Entity, Layout
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.reader.probe import probe
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.stacked import Seats
from marl_epc.records.rows import scalars
from marl_epc.teams.team import Team
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job

PARALLEL, TUPLES = "pettingzoo:odd_env", "gym:odd_env:Odd-v0"


def untrained(env, habit=None, **options):
    config = config_of("mappo", env=env, env_args={"habit": habit}, max_steps=None, **options)
    spec = spec_of(config, 2)
    return Team(config, spec, config.make_policy(spec), 0)


@pytest.mark.parametrize(
    ("env", "habit", "expected"),
    [
        (PARALLEL, "array_rewards", 10),
        (PARALLEL, "mask_outside", 10),
        (TUPLES, "list_spaces", 10),
        (TUPLES, "avail_actions", 10),
        (TUPLES, "info_list", 10),
        (TUPLES, "team_reward", 5),
        (TUPLES, "late_end", 12),
    ],
)
def test_returns_and_masks(env, habit, expected):
    assert marl_epc.evaluate(untrained(env, habit), 10)["mean_return"] == expected


def test_the_numbers_of_an_agent_that_has_left_count():
    result = marl_epc.evaluate(untrained(PARALLEL, "early_failure"), 2)
    assert result["clock"] == 3


def test_a_time_limit_that_sets_both_flags_is_no_success():
    team = untrained(PARALLEL, "both_flags", success="termination")
    assert marl_epc.evaluate(team, 2)["success_rate"] == 0


def test_a_batched_game_that_leaves_its_limit_to_us_is_cut_exactly_there(tmp_path):
    options = {"stages": 1, "total_steps": 64, "num_envs": 2, "eval_episodes": 2, "quiet": True}
    summary = marl_epc.train(
        "mappo", env="python:benchmarks.robots:Robots", **options, run_dir=tmp_path
    )
    assert summary["evaluation"]["mean_length"] == 60


def test_new_arguments_bring_their_time_limit():
    assert (
        marl_epc.evaluate(untrained(PARALLEL), 1, env_args={"max_cycles": 1100})["mean_length"]
        == 1100
    )


def test_numbers_in_the_last_infos_are_logged():
    logged = dict(scalars(played(config_of("mappo", env=PARALLEL, total_steps=128)).log.rows[-1]))
    assert logged["train/clock"] == logged["eval/clock"] == 5


def test_the_dead_stay_out_of_the_critics_mean():
    config = untrained(PARALLEL, "early_failure").config.revised("test", critic="central")
    env = make_env(config, 2, 1, 0)
    for _ in range(2):
        env.step(np.zeros((2, 1), int))
    assert env.view(with_state=True).state[1, 0, 2:4].tolist() == [0, 0]


def test_copies_in_workers_are_closed(tmp_path):
    config = config_of("mappo", env=PARALLEL, env_args={"log": tmp_path / "log"}, env_workers=2)
    make_env(config, 2, 3, 0).close()
    words = (tmp_path / "log").read_text().split()
    assert words.count("open") == words.count("close") > 3  # some are for the first try


def test_a_grey_picture_is_drawn():
    assert make_env(untrained(PARALLEL).config, 2, 1, 0).picture().shape == (4, 4, 3)


@pytest.mark.parametrize("name", ["pressureplate", "food_collection", "spread"])
def test_our_environments_have_a_state_and_go_on_alike_when_pickled(name):
    env = marl_epc.parallel_env(name, 3)
    env.reset(seed=0)
    first, twin = env.state(), pickle.loads(pickle.dumps(env))
    for each in (env, twin):
        each.reset()
        each.step(dict.fromkeys(each.agents, 2))
    assert env.state() in env.state_space and not np.array_equal(first, env.state())
    assert np.array_equal(env.state(), twin.state())


def odd(habit, algorithm="mappo", **options):
    options = {"env": PARALLEL, "max_steps": None} | options
    return config_of(
        algorithm, **options | {"env_args": {"habit": habit} | options.get("env_args", {})}
    )


@pytest.mark.parametrize(("success", "rate"), [("info", 0), ("last_info", 1)])
def test_an_agent_that_fails_and_leaves_counts(success, rate):
    team = untrained(PARALLEL, "early_failure", success=success)
    assert marl_epc.evaluate(team, 2)["success_rate"] == rate


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_values_far_from_zero_are_learned_and_their_scale_is_the_teams(algorithm, tmp_path):
    config = odd("far_values", algorithm, total_steps=2400, eval_every=2400, hidden_dim=32, gamma=0)
    assert marl_epc.train(config, run_dir=tmp_path, quiet=True)["evaluation"]["mean_return"] > 7
    team = marl_epc.load_team(tmp_path)
    assert marl_epc.evaluate(team, 10)["mean_return"] > 7
    stored = marl_epc.load_team(tmp_path).policy.scaler.mean
    assert torch.equal(team.policy.scaler.mean, stored) and (stored[:, :2] - 5010).abs().max() < 2


def test_the_scale_is_that_of_the_living_and_a_set_shares_it():
    scaler = Standardiser(Seats((0, 0)), Layout((Entity("set", 1, 2),), own=1))
    data, alive = 3 + 7 * torch.randn(2, 40, 3), torch.rand(2, 40) < 0.7
    data[..., 2] = data[..., 2] > 0
    for part in (slice(0, 9), slice(9, 40)):
        scaler.observe(data[:, part], alive[:, part])
    scaled = scaler(data)[alive]
    assert [*map(float, torch.std_mean(scaled[:, :2], correction=0))] == pytest.approx(
        [1, 0], abs=1e-3
    )
    assert torch.equal(scaled[:, 2], data[alive][:, 2])


def test_a_warm_start_keeps_the_stored_teams_scaling(tmp_path):
    short = {"env": PARALLEL, "total_steps": 16, "num_envs": 2, "eval_episodes": 1, "quiet": True}
    marl_epc.train("mappo", scaling="bounds", hidden_dim=32, run_dir=tmp_path / "old", **short)
    marl_epc.train("mappo", warm_start=tmp_path / "old", run_dir=tmp_path / "new", **short)
    config = marl_epc.load_team(tmp_path / "new").config
    assert (config.scaling, config.hidden_dim, config.policy_lr) == ("bounds", 32, 3e-3)


@pytest.mark.parametrize(
    ("env", "habit", "width"),
    [
        (PARALLEL, "dict_state", 7),
        (PARALLEL, "tuple_state", 7),
        (PARALLEL, "state_of_the_living", 2),
        (TUPLES, "avail_actions", 7),
    ],
)
def test_the_critic_sees_the_state(env, habit, width):
    stream = Episodes(make_env(odd(habit, env=env), 2, 1, 0), 9, with_state=True)
    states = [stream.step(np.zeros((2, 1), int)).after.state[0, 0, 2:-6] for _ in range(5)]
    assert len(states[-1]) == width and states[2][0] == (3 if env == PARALLEL else 1)


def test_a_state_of_changing_size_is_left_out_with_a_word():
    found = probe(odd("early_failure"), 2)
    assert found.trial.state_width == 0 and "size changes" in found.spec.notes[0]
    assert probe(odd("dict_state", critic_state="array"), 2).trial.state_width == 0


@pytest.mark.parametrize("options", [{"algorithm": "maddpg"}, {"critic": "local"}])
def test_state_is_not_called_where_nothing_needs_it(options, tmp_path):
    played(odd("dict_state", env_args={"log": tmp_path / "log"}, total_steps=32, **options))
    assert "state" not in (tmp_path / "log").read_text()


def test_an_agent_that_is_cut_short_alone_bootstraps():
    options = dict(gamma=0.5, gae_lambda=1, rollout_steps=2, num_envs=1, scaling="bounds")
    game = Game(Job(odd("early_cut", **options), 0, 0))
    game.episodes.head_start[:] = 0
    replay = odd("early_cut", "maddpg").make_learner(game.spec, 1, 9, 0).replay
    for _ in range(2):
        step = game.episodes.step(game.learner.act(game.episodes.view))
        game.learner.record(step)
        replay.add(step)
    rollout, advantages = advantages_of(game, *torch.full((2, 2, 2), 10.0), 0.5, 1)
    assert rollout.critic_inputs[0, 1, :2].any()  # its last observation, and not zeros
    assert advantages[:, 0].tolist() == [1 + 5 - 10, 1 + 0.5 * (1 + 5) - 10]
    batch = replay.sample(20, 3, 0.5, "cpu")
    assert batch.discounts[0, batch.now.alive[0]].unique().tolist() == [0.5]


def test_short_episodes_start_staggered():
    stream = Episodes(make_env(odd(None), 2, 40, 0), 1000, stagger_seed=0)
    ends = [stream.step(np.zeros((2, 40), int)).truncated.sum() for _ in range(10)]
    assert min(ends) > 0 and stream.recent_scores()["length"].min() == 5


def test_an_episode_that_cannot_be_replayed_starts_afresh_and_says_so():
    # Each step tosses an unseeded coin, so a short episode could repeat by chance.
    config = odd("no_seed", env_args={"max_cycles": 40}, rollout_steps=20)
    first, second = (Game(Job(config, 0, 0)) for _ in range(2))
    first.iterate()
    restore(second, saved_state(first))  # the environment refuses a masked action
    assert "ignores its seed" in first.spec.notes[0] and "fresh episodes" in second.log.lines[0]
    assert not second.episodes.lengths[second.episodes.restarted].any()


def test_a_simulator_that_allows_one_copy_per_process(tmp_path):
    with pytest.raises(marl_epc.UsageError, match="--num_envs 16 or fewer"):
        marl_epc.train(odd("one_simulator", num_envs=32), run_dir=tmp_path)
    config = odd(
        "one_simulator", num_envs=2, total_steps=8, eval_every=8, eval_episodes=2, keep="last"
    )
    assert marl_epc.train(config, run_dir=tmp_path)["evaluation"]["mean_return"] == 10


def test_a_killed_environment_worker_is_tried_again(tmp_path, capsys):
    options = dict(env_args={"log": tmp_path / "log"}, total_steps=64, eval_every=64, keep="last")
    marl_epc.train(odd("killed", **options), run_dir=tmp_path / "plain")
    probe(odd("killed", **options), 2)
    (tmp_path / "log.kill").touch()
    marl_epc.train(odd("killed", env_workers=1, **options), run_dir=tmp_path / "killed")
    assert "Trying again" in capsys.readouterr().out
    assert_same_run(tmp_path / "plain", tmp_path / "killed")


def test_ids_of_pettingzoo_and_of_an_old_gym(monkeypatch):
    pettingzoo.register("parallel", "tests/odd-v0", Odd)
    for name in ("pettingzoo:tests/odd-v0", "pettingzoo:odd_env:tests/odd-v0"):
        assert marl_epc.evaluate(untrained(name), 1)["mean_return"] == 10
    with pytest.raises(marl_epc.UsageError, match="tests/odd-v0"):
        untrained("pettingzoo:tests/od-v0")
    specs = {"Old-v0": types.SimpleNamespace(entry_point="old:Old", max_episode_steps=None)}
    gym = types.SimpleNamespace(make=lambda _, habit: OddTuples(habit))
    gym.envs = types.SimpleNamespace(registry=types.SimpleNamespace(env_specs=specs))
    monkeypatch.setitem(sys.modules, "gym", gym)
    assert marl_epc.evaluate(untrained("gym:gym:Old-v0"), 1)["mean_return"] == 10


def test_a_class_or_factory_is_taken_if_it_can_be_imported_again(tmp_path):
    marl_epc.train("mappo", **ONE_GAME["mappo"], env=Odd, run_dir=tmp_path, quiet=True)
    assert marl_epc.load_team(tmp_path).config.env == "python:odd_env:Odd"
    with pytest.raises(marl_epc.UsageError, match="cannot be imported again"):
        marl_epc.train("mappo", env=lambda: Odd())
    for name in ("python:shutil:absent", "python:pathlib:Path"):
        with pytest.raises(marl_epc.UsageError, match=r"no environment called|no possible_agents"):
            marl_epc.train("mappo", env=name)


def test_check_tells_how_the_environment_is_read(capsys):
    words = ["check", "--env", PARALLEL, "--env_args", "habit=mask_outside", "hunters=2"]
    assert main(words) == 0
    text = " ".join(capsys.readouterr().out.split())
    for part in (
        "Agents 3: Hunter_0",
        "Masks found",
        "limit 5 steps",
        "Seed repeats",
        "--sides Hunter prey",
    ):
        assert part in text
    config = read_config(Config, "", shlex.split(text.partition("mappo_epc")[2]), {})
    assert config.env_args == {"habit": "mask_outside", "hunters": 2}


def test_what_cannot_work_is_refused_by_check_and_by_training(in_tmp, capsys):
    assert main(["check", "--env", PARALLEL, "--env_args", "habit=nan"]) == 2
    assert "reward at step 1 is not finite" in capsys.readouterr().err
    with pytest.raises(marl_epc.UsageError, match="not finite"):
        marl_epc.train(odd("nan"))
    assert not list(in_tmp.iterdir())


def test_rare_values_stay_apart_and_only_unseen_ones_are_clipped():
    scaler, data = Standardiser(Seats((0,)), Layout((), own=1)), torch.zeros(1, 1000, 1)
    data[0, :3, 0] = torch.tensor([1.0, 2, 3])
    for part in data.split(500, dim=1):
        scaler.observe(part, None)
    scaled = scaler(torch.tensor([1.0, 2, 3, 30]).view(1, -1, 1)).flatten()
    assert scaled.tolist() == pytest.approx([5 / 3, 10 / 3, 5, 5], abs=0.01)


def test_bounds_scale_inputs_only_where_the_data_do_not():
    seen = np.full((2, 1, 2), 5, np.float32)  # midway between the bounds
    for scaling, expected in (("data", 5), ("bounds", 0)):
        assert spec_of(odd(None, scaling=scaling), 2).team_inputs(seen)[0, 0, 0] == expected


@pytest.mark.parametrize("none", [0, -1])
def test_a_limit_that_stands_for_none_cuts_nothing_and_our_own_is_told(none, monkeypatch):
    monkeypatch.setattr(OddTuples, "max_steps", none)
    team = untrained(TUPLES, f"endless{none}")
    assert marl_epc.evaluate(team, 1)["mean_length"] == 1000
    assert "--max_steps" in team.spec.notes[-1]


def test_the_limit_of_a_turn_based_game_counts_rounds():
    config = config_of("mappo", env="python:habit_env:Alternate", env_args={"max_cycles": 600})
    assert spec_of(config, 2).time_limit > 1200

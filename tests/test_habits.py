"""Habits of real environments that could otherwise go wrong without a word."""

import contextlib

import numpy as np
import pytest
import torch
from gymnasium import spaces
from habit_env import Alternate, Plain, Relay, TeamRelay
from helpers import advantages_of, config_of, onnx_of, played

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.reader.probe import probe
from marl_epc.envs.reader.trial import Trial
from marl_epc.records.wording import caveats
from marl_epc.teams.comparison import pooled
from marl_epc.teams.evaluation import summarise
from marl_epc.teams.team import Team
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils.compute import torch_settings


def setting(env, algorithm="mappo", options=None, **arguments):
    own = dict(env=env, env_args=arguments, max_steps=None, num_agents=None)
    return config_of(algorithm, **own | (options or {}))


def untrained(config):
    spec = spec_of(config, None)
    return Team(config, spec, config.make_policy(spec), 0)


@pytest.mark.parametrize(
    ("algorithm", "env", "share", "arguments"),
    [
        ("mappo", Relay, 1, {}),
        ("mappo", Relay, 0.5, {"way": "is cut"}),
        ("mappo", TeamRelay, 0, {}),
        ("maddpg", Relay, 1, {}),
    ],
)
def test_an_agent_learns_from_what_its_team_earns_after_it(algorithm, env, share, arguments):
    options = dict(team_reward=share, total_steps=1200, eval_every=1200, num_agents=2)
    options |= dict(rollout_steps=2) if algorithm == "mappo" else dict(n_step=1, update_every=8)
    with torch_settings(1):
        game = played(
            setting(
                env, algorithm, options | dict(hidden_dim=16, share_parameters=False), **arguments
            )
        )
    team = Team(game.config, game.spec, game.learner.policy)
    assert marl_epc.evaluate(team, 20)["mean_return"] > 9  # 1 if it stays, and 6.5 by chance


def test_a_death_does_not_raise_the_teams_mean():
    stream = Episodes(make_env(setting(Relay), 2, 1, 0), 9, team_reward=0.5)
    assert [stream.step(np.ones((2, 1), int)) for _ in range(3)][-1].rewards.tolist() == [[3], [9]]


@pytest.mark.parametrize("habit", [None, "clears", "blank", "raises", "both_flags", "lone_cut"])
def test_turns_pay_what_pettingzoos_loop_reads(habit):
    env, expected = Alternate(habit), 0
    env.reset()
    for _ in env.agent_iter():
        _, reward, terminated, truncated, _ = env.last()
        expected += reward
        env.step(None if terminated or truncated else 0)
    result = marl_epc.evaluate(untrained(setting(Alternate, habit=habit)), 1)
    assert (result["mean_return"], result["mean_length"]) == (expected, 6)


def test_an_environments_own_last_is_asked():
    config = setting(Alternate, habit="own_last")
    assert marl_epc.evaluate(untrained(config), 1)["mean_return"] == 6 + 10 * 6


def test_one_who_waits_is_alive_and_one_who_is_cut_alone_bootstraps():
    assert make_env(setting(Alternate, habit="blank"), 2, 1, 0).view().alive.all()
    stream = Episodes(make_env(setting(Alternate, habit="lone_cut"), 2, 1, 0), 99)
    steps = [stream.step(np.zeros((2, 1), int)) for _ in range(4)]
    assert not (steps[2].terminated[0] or steps[2].after.alive[0])
    assert steps[2].after.observations[0].any() and steps[3].terminated[0]


@pytest.mark.parametrize(
    ("habit", "rounds", "rate"), [("both_flags", 3, 0), (None, 3, 1), (None, 4, 1)]
)
def test_a_time_limit_on_turns_is_no_success(habit, rounds, rate):
    config = setting(Alternate, options={"success": "termination"}, habit=habit, max_cycles=rounds)
    assert marl_epc.evaluate(untrained(config), 1)["success_rate"] == rate


def test_long_rounds_are_played_out_and_our_own_cut_is_told():
    declared = marl_epc.evaluate(untrained(setting(Alternate, moves=1200, max_cycles=400)), 1)
    assert declared["mean_length"] == 1200 and not caveats(declared)
    endless = marl_epc.evaluate(untrained(setting(Alternate, moves=1200)), 1)
    assert endless["mean_length"] == 1000 and "We cut 100%" in caveats(endless)[0]
    assert pooled(declared, endless)["cut_short"] == 0.5


@pytest.mark.parametrize(
    ("shape", "channels", "read", "asks"),
    [
        ((3, 84, 84), "auto", (84, 84, 3), False),
        ((3, 16, 16), "auto", (16, 16, 3), True),
        ((1, 8, 9), "auto", (8, 9, 1), False),
        ((7, 7, 3), "auto", (7, 7, 3), True),
        ((6, 7, 2), "auto", (6, 7, 2), False),
        ((3, 16, 16), "last", (3, 16, 16), False),
        ((7, 7, 3), "first", (7, 3, 7), False),
    ],
)
def test_where_a_pictures_channels_are(shape, channels, read, asks):
    config = setting(Plain, options={"channels": channels}, shape=shape)
    found = probe(config, 2)
    assert found.codec.picture.shape == read
    assert any("--channels" in note for note in found.spec.notes) == asks
    seen = make_env(config, 2, 1, 0).view().observations[0, 0].reshape(read)
    lit = seen[..., 0] if found.codec.picture.has_channels_first else seen[0]
    assert lit.all() and lit.size == seen.sum()


@pytest.mark.parametrize("fill", [0.9, 300, -1])
def test_a_picture_that_bytes_cannot_hold_is_refused(fill):
    with pytest.raises(marl_epc.UsageError, match="declares bytes"):
        spec_of(setting(Plain, shape=(8, 8, 1), fill=fill), 2)


def test_a_fraction_in_a_box_of_whole_numbers_is_kept():
    assert (
        make_env(setting(Plain, habit="keys", fill=0.5), 2, 1, 0).view().observations[0, 0, 0]
        == 0.5
    )


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("habit", ["rivals", "prize", None])
def test_rivals_are_asked_for_their_sides(habit, size):
    config = setting(Plain, habit=habit, size=size)
    with pytest.raises(marl_epc.UsageError, match="--sides") if habit else contextlib.nullcontext():
        assert marl_epc.train(config, explain=True)


def test_a_measure_is_the_mean_of_its_finite_values(tmp_path, capsys):
    config = setting(Plain, options={"total_steps": 64, "eval_episodes": 20}, habit="measures")
    result = marl_epc.train(config, run_dir=tmp_path)["evaluation"]
    assert (result["ratio"], result["worst"]) == (0.25, None)
    assert "worst was NaN or infinite in 100%" in capsys.readouterr().out
    assert main(["evaluate", str(tmp_path)]) == 0 and "ratio was NaN" in capsys.readouterr().out

    scores = {
        "return": np.ones(6),
        "length": np.ones(6),
        "x": np.array([np.nan] * 2 + [np.inf, 1, 2, 6]),
    }
    for cut in range(1, 6):
        parts = (summarise({k: v[part] for k, v in scores.items()}) for part in np.s_[:cut, cut:])
        both = pooled(*parts)
        shares = both["not_finite"]["x"], both["reported_in"]["x"]
        assert (both["x"], *shares) == pytest.approx((3, 1 / 6, 4 / 6))


def test_the_export_takes_a_dict_in_its_declared_order():
    runtime = pytest.importorskip("onnxruntime")
    team, space = untrained(setting(Plain, habit="keys")), Plain("keys").observation_space("")
    space.seed(0)
    seen = [space.sample(), space.sample()]
    ours = team.codec.encode(seen, [None] * 2).observations
    flat = np.array([spaces.flatten(space, each) for each in seen], np.float32)
    given = {"observations": flat, "masks": np.ones((2, 2), bool)}
    (logits,) = runtime.InferenceSession(onnx_of(team)).run(["logits"], given)
    assert not np.array_equal(ours, flat)
    inputs = torch.tensor(team.spec.team_inputs(ours[:, None]))
    torch.testing.assert_close(torch.tensor(logits), team.policy(inputs)[:, 0])


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--team_size_arg size", 0, "carry over between 2, 4 agents"),
        ("--team_size_arg size --sizes 3 5 7", 0, "carry over between 3, 5, 7"),
        ("--team_size_arg size --env_args habit=grows", 2, "would fail at 4 agents"),
        ("--env_args habit=keys", 0, "'m': Discrete(3)) x 2"),
        ("--env_args habit=late_error", 2, "KeyError: 'a rare start', in habit_env.py"),
        ("--env_args habit=long_mask", 2, "has 3 values for 2 actions"),
        ("--env_args habit=old_reset size=3", 2, "reset() must return 2 dicts"),
        ("--env_args size=0", 2, "no possible_agents"),
        ("--sizes 2 4", 2, "needs --team_size_arg"),
    ],
)
def test_check(words, status, message, capsys):
    assert main(["check", "--env", "python:habit_env:Plain", *words.split()]) == status
    assert message in "".join(capsys.readouterr())


def test_pay_for_the_dead_is_found_at_once_or_else_in_training(monkeypatch):
    assert spec_of(setting(Relay, way="pays all"), 2).pays_the_dead
    assert not spec_of(setting(Relay), 2).pays_the_dead
    monkeypatch.setattr("marl_epc.envs.reader.probe._probes", {})
    monkeypatch.setattr(Trial, "pays_the_dead", property(lambda _: False, lambda *_: None))
    game = played(setting(Relay, options={"num_agents": 2, "total_steps": 64}, way="pays all"))
    assert not game.spec.pays_the_dead and game.learner.value_mask.includes_dead


def test_the_dead_are_discounted_once_a_round_of_turns():
    """a_0 moves once and dies, and a_1 moves five times. Each move is given a reward of 1."""
    options = dict(num_agents=2, num_envs=1, team_reward=1, rollout_steps=6)
    game = Game(Job(setting(Alternate, options=options, habit="death"), 0, 0))
    game.episodes.head_start[:] = 0
    for _ in range(6):
        step = game.episodes.step(game.learner.act(game.episodes.view))
        game.learner.record(step._replace(rewards=np.ones((2, 1), np.float32)))
    _, advantages = advantages_of(game, torch.zeros(2, 6), torch.zeros(2, 1), 0.5, 1)
    assert advantages[:, 0].tolist() == [2 - 0.5**5] * 2

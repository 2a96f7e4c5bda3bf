"""What an environment says is believed, and its copies differ."""

import declared_env
import numpy as np
import pytest
import torch
from helpers import config_of, played, team_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.base import Layout
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.stacked import Seats
from marl_epc.records.wording import caveats
from marl_epc.teams.evaluation import play
from marl_epc.teams.team import Team


def setting(name, options=None, algorithm="mappo", **arguments):
    env = name if ":" in name else f"python:declared_env:{name}"
    own = dict(env=env, env_args=arguments, num_agents=None, max_steps=None)
    return config_of(algorithm, **own | (options or {}))


def untrained(name, options=None, **arguments):
    config = setting(name, options, **arguments)
    spec = spec_of(config, None)
    return Team(config, spec, config.build_policy(spec), 0)


def notes_of(team):
    return " ".join(team.spec.notes)


@pytest.mark.parametrize(
    ("wild", "share", "is_fixed"),
    [(999, 0.1, True), (-9999, 0.004, True), (1e6, 0.01, False), (65535, 0.6, True)],
)
def test_usual_readings_are_learned_beside_wild_ones(wild, share, is_fixed):
    options = dict(total_steps=1280, eval_every=1280, gamma=0, hidden_dim=16, num_agents=2)
    options |= dict(num_envs=16, policy_lr=0.02)
    game = played(setting("Gauge", options, wild=wild, share=share, is_fixed=is_fixed))
    assert marl_epc.evaluate(team_of(game), 20, greedy=True)["mean_return"] > 14.5  # of 16


@pytest.mark.parametrize("batch", [1, 4, 300])
@pytest.mark.parametrize("seed", range(4))
def test_wild_values_are_scaled_apart_from_the_usual_ones_and_from_each_other(seed, batch):
    rng, scaler = np.random.default_rng(seed), Standardiser(Seats((0,)), Layout((), own=1))
    values = np.where(rng.random(600) < 0.2, rng.choice([0, 9e5], 600), rng.normal(5e3, 1, 600))
    for part in torch.tensor(values, dtype=torch.float32).view(1, -1, 1).split(batch, dim=1):
        scaler.observe(part, None)
    low, less, more, high = scaler(torch.tensor([[[0], [4999], [5001], [9e5]]])).flatten().tolist()
    assert (less, more) == pytest.approx((-1, 1), abs=0.25) and low < -5.1 and high > 7.9


def test_a_value_that_moves_for_good_is_not_wild():
    scaler = Standardiser(Seats((0,)), Layout((), own=1))
    for size in (1e-3, 1, 1):
        scaler.observe(size * torch.linspace(-1, 1, 100).view(1, -1, 1), None)
    assert (
        scaler.variance.item() == pytest.approx(2 / 9, abs=0.01)
        and not scaler.outlier_distance.any()
    )


def test_frozen_scaling_keeps_what_it_knew_and_learns_what_is_new():
    scaler, ramp = Standardiser(Seats((0,)), Layout((), own=4)), torch.linspace(-1, 1, 100)
    small = torch.stack([ramp, ramp, 0 * ramp + 7, (ramp > 0).float()], dim=1)[None]
    large = torch.stack([2 * ramp, 50 * ramp, 7 + ramp, ramp], dim=1)[None]
    scaler.observe(small, None)
    before = scaler(small)
    scaler.freeze()
    for _ in range(9):
        scaler.observe(large, None)
    assert torch.equal(scaler(small)[..., 0], before[..., 0])
    _, far, once_constant, once_a_flag = scaler(large)[0].T
    assert len(far.unique()) == 100  # none is clipped
    assert [once_constant.std(), once_a_flag.std()] == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(("time_limit_is", "expected"), [("reported", -2), ("truncation", -4)])
def test_a_deadline_that_is_a_true_end_is_worked_to(time_limit_is, expected):
    options = dict(time_limit_is=time_limit_is, total_steps=1600, eval_every=1600, num_agents=2)
    game = played(setting("Shift", options | dict(num_envs=16, policy_lr=0.02, value_lr=0.02)))
    assert marl_epc.evaluate(team_of(game), 4, greedy=True)["mean_return"] == expected


def test_the_flag_for_a_time_limit_needs_one():
    with pytest.raises(marl_epc.UsageError, match="--max_steps"):
        marl_epc.train("mappo", env=declared_env.Yard, time_limit_is="truncation")


def test_arguments_arrive_as_written_in_a_stored_run_too(tmp_path):
    berth = {(1, 2): [(3,), [4]], 5: "x"}
    config = setting("Berth", {"total_steps": 16}, berth=berth)
    assert marl_epc.train(config, run_dir=tmp_path, quiet=True)["evaluation"]["mean_return"] == 16
    assert marl_epc.evaluate(marl_epc.load_team(tmp_path), 1)["mean_return"] == 16


@pytest.mark.parametrize(
    ("name", "arguments", "fewest", "words"),
    [
        ("SeededCargo", {"source": "stream"}, 60, "its own value of the argument seed"),
        ("SeededCargo", {"source": "once"}, 60, "its own value of the argument seed"),
        ("SeededCargo", {"source": "stream", "seed": 1}, 30, "one fixed sequence"),
        ("Cargo", {"source": "stream"}, 30, "one fixed sequence"),
        ("Cargo", {"source": "layout"}, 60, "one layout for each instance"),
        ("Cargo", {"source": "spaces"}, 1, "That one layout is all"),
        ("Cargo", {"source": "constant"}, 1, "one distinct episode"),
    ],
)
def test_copies_differ_or_a_note_says_how_few_episodes_there_are(name, arguments, fewest, words):
    team = untrained(name, **arguments)
    cargoes = np.concatenate([play(team, 20, seed)["cargo"] for seed in range(3)])
    assert len(set(cargoes)) >= fewest and words in notes_of(team)
    starts = make_env(team.config, 2, 8, 0).view().observations[0, :, 0]
    assert (len(set(starts)) > 5) == (fewest > 1)


def test_a_well_seeded_game_gets_no_note():
    assert not untrained("Yard").spec.notes


@pytest.mark.parametrize(
    ("name", "arguments", "length"),
    [
        ("days", {"count": 3}, 24),
        ("days", {"count": 200}, 1000),
        ("Week", {}, 40),
        ("Unending", {}, 8),
    ],
)
def test_a_limit_is_applied_only_where_nothing_else_ends_an_episode(name, arguments, length):
    team = untrained(name, **arguments)
    assert marl_epc.evaluate(team, 1)["mean_length"] == length
    assert ("--max_steps 8" in notes_of(team)) == (length > 8)


def test_a_converted_game_whose_masks_follow_the_moves_is_played_in_turns():
    team = untrained("pettingzoo:declared_env")
    assert team.spec.turn_based and marl_epc.evaluate(team, 10)["mean_return"] == 4
    team = untrained("pettingzoo:declared_env", has_masks=False)
    assert not team.spec.turn_based and "python:declared_env:env" in notes_of(team)


def test_check_can_be_told_to_play_it_in_parallel(capsys):
    words = "check --env pettingzoo:declared_env --env_args is_strict=false --turns parallel"
    assert main(words.split()) == 0
    said = capsys.readouterr().out
    assert "act at once" in said and "--turns parallel" in said.splitlines()[-1]


@pytest.mark.parametrize("algorithm", ["mappo", "qmix"])
def test_final_evaluations_keep_to_their_share_and_are_counted(algorithm, tmp_path, monkeypatch):
    options = dict(total_steps=192, eval_every=None, eval_episodes=10, gamma=0, keep="last")
    config = setting("Stalemate", options, algorithm)
    monkeypatch.setattr("marl_epc.training.evaluator.FEWEST_EPISODES", 1)
    spec_of(config, 2)
    declared_env.PLAYED.clear()
    summary = marl_epc.train(config, run_dir=tmp_path, quiet=True)
    assert summary["greedy_evaluation"]["cut_short"]
    assert summary["final_steps"] < 1000  # ten episodes up to our guard would take 10,000
    assert len(declared_env.PLAYED) == summary["env_steps"]


def test_a_gymnasium_game_may_key_everything_by_agent():
    team = untrained("ByName")
    assert team.agent_names == ["near", "far"]
    assert make_env(team.config, 2, 1, 0).view().observations.ravel().tolist() == [1, 2]
    result = marl_epc.evaluate(team, 4)
    assert (result["mean_return"], result["mean_length"]) == (3, 3)


@pytest.mark.parametrize("form", ["boxes", "nested", "choices", "grid", "bits"])
def test_actions_are_allowed_members_of_any_such_space(form):
    game = played(setting("Jib", {"total_steps": 32, "num_agents": 2}, form=form))
    assert marl_epc.evaluate(team_of(game), 3)["mean_return"] == 16


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("Jib", {"form": "mixed"}, "acts in Tuple"),
        ("Jib", {"form": "one of"}, "acts in OneOf"),
        ("Unreadable", {"kind": "Text"}, "observes Text"),
        ("Unreadable", {"kind": "OneOf"}, "observes OneOf"),
    ],
)
def test_a_space_that_we_cannot_read_is_named(name, arguments, words):
    with pytest.raises(marl_epc.UsageError, match=words):
        untrained(name, **arguments)


def test_nested_measures_are_found_and_a_lacking_one_is_left_out_of_its_mean():
    result = marl_epc.evaluate(team := untrained("Manifest"), 40)
    expected = {"boxes": 3, "stats.fore.tilt": 1, "stats.aft.tilt": 2, "time": 7, "success_rate": 1}
    assert result | expected == result and result["mean_length"] == 8
    assert 0.3 < result["reported_in"]["time"] < 0.7
    assert "time was reported in" in caveats(result)[0] and "length is left out" in notes_of(team)


def test_only_documented_members_are_read():
    game = played(setting("Private", {"total_steps": 32, "num_agents": 2}))
    assert marl_epc.evaluate(team_of(game), 2)["mean_length"] == 4 and len(game.spec.notes) == 1

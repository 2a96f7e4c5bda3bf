"""A game means the same however it is written."""

import contextlib
import csv
import json

import numpy as np
import pytest
from helpers import assert_same_run, config_of, played, team_of
from twin_env import ENDINGS, Script

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.teams.evaluation import summarise
from marl_epc.teams.team import RandomTeam


def setting(name, options=None, **arguments):
    own = dict(env=f"python:twin_env:{name}", env_args=arguments, num_agents=None, max_steps=None)
    return config_of("mappo", **own | (options or {}))


def episodes(name, **arguments):
    """The transitions and figures of two episodes in each of two copies."""
    config = setting(name, **arguments)
    spec = spec_of(config, None)
    with contextlib.closing(make_env(config, spec.num_agents, 2, 0)) as env:
        stream, player, steps = Episodes(env, 99, quota=4, with_state=True), RandomTeam(spec, 0), []
        while not stream.exhausted:
            steps.append(stream.step(player.decide(stream.view)))
    return steps, summarise(stream.recent_scores())


@pytest.mark.parametrize("script", range(40))
def test_random_spaces_deaths_and_endings_are_read_alike(script):
    game, (first, second, batched) = (
        Script(script),
        (episodes(name, script=script) for name in ("Zoo", "Gym", "Batch")),
    )
    np.testing.assert_equal(second, first)
    np.testing.assert_equal(batched, first)
    (steps, figures), length = first, game.length
    assert figures["mean_length"] == length and figures["success_rate"] == game.wins.all()
    assert figures["clock"] == pytest.approx(np.minimum(game.leaves, length).mean())
    assert steps[-1].truncated.all() == ("terminat" not in game.ending)
    for seat in np.flatnonzero(game.leaves < 99):
        last = steps[game.leaves[seat] - 1]
        assert last.before.alive[seat].all() and not last.after.alive[seat].any()
        assert last.terminated[seat].all() != game.is_cut[seat]


@pytest.mark.parametrize("name", ["Zoo", "Gym", "Batch", "in_turns"])
def test_a_termination_at_the_limit_is_a_truncation_only_if_the_user_says_so(name):
    arguments = dict(script=0, ending="limit as termination", deaths=False)
    assert "--time_limit_is truncation" in " ".join(spec_of(setting(name, **arguments), None).notes)
    assert episodes(name, **arguments)[0][-1].terminated.all()
    last = episodes(name, options={"time_limit_is": "truncation"}, **arguments)[0][-1]
    assert last.truncated.all() and not last.terminated.any()


@pytest.mark.parametrize("ending", ENDINGS[:3])
@pytest.mark.parametrize("script", range(3))
def test_turns_give_the_same_figures(script, ending):
    game = Script(script, ending, deaths=False)
    steps, figures = episodes("in_turns", script=script, ending=ending, deaths=False)
    assert figures["mean_length"] == game.length * len(game.acted)
    assert (figures["success_rate"], figures["clock"]) == (game.wins.all(), game.length)
    assert steps[-1].truncated.all() == (ending == "truncated")


@pytest.mark.parametrize(
    ("name", "habit", "message"),
    [
        ("Signals", "resets all", r"reset\(copies, seed\) also restarts"),
        ("Signals", "redraws all", "also restarts"),
        ("Saving", "generator", "state_dict"),
        ("Saving", "tensors", "state_dict"),
    ],
)
def test_what_training_relies_on_is_tried_first(name, habit, message, in_tmp):
    words = ["check", "--env", f"python:twin_env:{name}", "--env_args", f"habit={habit}"]
    assert main(words) == 2
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.train("mappo", env=words[2], env_args={"habit": habit})
    assert not list(in_tmp.iterdir())


def test_noisy_observations_are_no_fault():
    assert main(["check", "--env", "python:twin_env:Signals", "--env_args", "habit=noisy"]) == 0


def test_the_global_generators_are_seeded_and_put_back(tmp_path):
    for name in "ab":
        before = np.random.rand(), np.random.get_state()[1].copy()  # noqa: NPY002
        marl_epc.train(
            setting("Signals", habit="global chance"), run_dir=tmp_path / name, quiet=True
        )
        assert (np.random.get_state()[1] == before[1]).all()  # noqa: NPY002
    assert_same_run(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [
        ("Watts", {}, 7),
        ("Grid", {"team_size_arg": "size", "num_agents": 2}, 7.5),
        ("Paired", {}, 8),
    ],
)
def test_wide_bounds_maps_and_masks_by_part_are_learned(name, options, least):
    game = played(setting(name, options | dict(total_steps=2400, eval_every=2400, gamma=0)))
    assert marl_epc.evaluate(team_of(game), 20, greedy=True)["mean_return"] >= least  # of 8


def test_only_the_table_that_grows_is_a_set():
    spec = spec_of(setting("Grid", {"team_size_arg": "size", "num_agents": 2}), 3)
    assert [entity.count for entity in spec.inputs.entities] == [3]


def test_a_team_grows_by_an_argument_that_is_not_its_size():
    config = setting("Square", {"team_size_arg": "side", "num_agents": 4})
    assert spec_of(config, 9).num_agents == 9
    with pytest.raises(marl_epc.UsageError, match="9 with side=3 and 4 with side=2"):
        spec_of(config, 8)


def test_a_measure_may_share_a_name_with_a_column(in_tmp):
    options = dict(env="python:twin_env:Signals", total_steps=16, num_envs=4, eval_episodes=2)
    (in_tmp / "my.json").write_text(json.dumps({"seeds": [7], "conditions": {"a": options}}))
    assert main(["study", "my.json", "--workers", "1"]) == 0
    (row,) = csv.DictReader((in_tmp / "runs/my/runs.csv").read_text().splitlines())
    assert sorted(float(value) for name, value in row.items() if name.endswith("seed"))[-2:] == [
        4,
        7,
    ]


@pytest.mark.parametrize("episodes", [1, 8])
def test_what_a_copy_has_not_said_does_not_depend_on_the_others(episodes):
    team = team_of(played(setting("Quiet", {"total_steps": 8})))
    result = marl_epc.evaluate(team, episodes)
    assert (result["success_rate"], result["score"]) == (1, 10)


@pytest.mark.parametrize(
    ("names", "pay", "flag"),
    [
        (["p_0", "p_1", "p_2", "p_3"], [1, -1, 1, -1], "p_0,p_2 p_1,p_3"),
        (["hunter_0", "hunter_1", "prey_0"], [1, 1, -1], "hunter prey"),
        (["Enemy_tank_0", "enemy_jet_0", "ally_0"], [1, 2, 3], None),
        (["red_0", "blue_0"], [1, 2], None),
        (["red", "green", "blue"], [1, 2, 3], None),
    ],
)
def test_the_sides_that_are_advised_can_be_given(names, pay, flag):
    rivals = spec_of(setting("Named", names=names, weights=pay), None).rivals
    assert (rivals and rivals.replace("'", "")) == (flag and f"--sides {flag}")
    if flag:
        spec = spec_of(setting("Named", {"sides": flag.split()}, names=names, weights=pay), None)
        assert len(spec.side_seats) == 2

import pickle

import numpy as np
import pytest
from helpers import config_of, played

import marl_epc
from marl_epc.envs import make_env, spec_of
from marl_epc.records.events import scalars
from marl_epc.teams.team import Team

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


def test_new_arguments_bring_their_time_limit():
    assert (
        marl_epc.evaluate(untrained(PARALLEL), 1, env_args={"max_cycles": 1100})["mean_length"]
        == 1100
    )


def test_numbers_in_the_last_infos_are_logged():
    logged = dict(scalars(played(config_of("mappo", env=PARALLEL, total_steps=128)).rows[-1]))
    assert logged["train/clock"] == logged["eval/clock"] == 5


def test_the_dead_stay_out_of_the_critics_mean():
    env = make_env(untrained(PARALLEL, "early_failure").config, 2, 1, 0)
    for _ in range(2):
        env.step(np.zeros((2, 1), int))
    assert env.view(with_state=True).state[1, 0, 2:4].tolist() == [0, 0]


def test_copies_in_workers_are_closed(tmp_path):
    config = config_of("mappo", env=PARALLEL, env_args={"log": tmp_path / "log"}, env_workers=2)
    make_env(config, 2, 3, 0).close()
    words = (tmp_path / "log").read_text().split()
    assert words.count("open") == words.count("close") == 4  # and one for the first try


def test_a_grey_picture_is_drawn():
    assert make_env(untrained(PARALLEL).config, 2, 1, 0).picture().shape == (4, 4, 3)


@pytest.mark.parametrize("name", ["pressureplate", "food_collection"])
def test_our_environments_have_a_state_and_go_on_alike_when_pickled(name):
    env = marl_epc.parallel_env(name, 3)
    env.reset(seed=0)
    first, twin = env.state(), pickle.loads(pickle.dumps(env))
    for each in (env, twin):
        each.reset()
        each.step(dict.fromkeys(each.agents, 2))
    assert env.state() in env.state_space and not np.array_equal(first, env.state())
    assert np.array_equal(env.state(), twin.state())

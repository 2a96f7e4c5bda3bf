import warnings

import gymnasium
import numpy as np
import pytest
from helpers import REFERENCE, needs_reference
from pettingzoo.test import parallel_api_test, parallel_seed_test

import marl_epc
from marl_epc.envs.pressureplate.level import parse_level, standard_level
from marl_epc.envs.registry import make_built_in

UP, DOWN, LEFT, RIGHT, STAY = range(5)
FIRST = np.array([0])


def placed(*positions, **arguments):
    env = make_built_in("pressureplate", arguments, len(positions), 1, 0)
    env.reset(FIRST, np.array(positions)[:, None])
    return env


def move(env, *actions, order=None):
    order = np.arange(len(actions)) if order is None else np.array(order)
    outcome = env.step(np.array(actions)[:, None], order[:, None])
    return [tuple(xy) for xy in env.positions[:, 0].tolist()], outcome


def layers(env, seat):
    return env.view().observations[seat, 0, :-2].reshape(-1, 5, 5)


@needs_reference
@pytest.mark.parametrize("size", [4, 5, 6])
def test_matches_every_recorded_row(size):
    data = dict(np.load(REFERENCE / f"pressureplate-{size}p.npz"))
    assert (
        "\n".join(standard_level(size).rows)
        == (REFERENCE / f"level-{size}p.txt").read_text().strip()
    )
    env = make_built_in("pressureplate", {}, size, 1, 0)
    for row, is_reset in enumerate(data["first"]):
        if is_reset:
            env.reset(FIRST, data["positions"][row][:, None])
        else:
            _, outcome = move(env, *data["actions"][row], order=data["order"][row].astype(int))
            assert np.array_equal(outcome.rewards[:, 0], data["rewards"][row])
            assert (outcome.terminated == data["done"][row]).all()
        assert np.array_equal(env.positions[:, 0], data["positions"][row])
        assert np.array_equal(env.doors_open[:, 0], data["doors_open"][row])
        assert np.array_equal(env.view().observations[:, 0], data["observations"][row])


def test_edges_walls_and_closed_doors_block():
    assert move(placed((0, 4), (5, 4)), LEFT, UP)[0] == [(0, 4), (5, 4)]
    assert move(placed((0, 4), (5, 6)), UP, DOWN)[0] == [(0, 4), (5, 6)]


def test_the_order_of_moves_decides_who_is_blocked():
    assert move(placed((1, 5), (2, 5)), RIGHT, RIGHT, order=[0, 1])[0] == [(1, 5), (3, 5)]
    assert move(placed((1, 5), (2, 5)), RIGHT, RIGHT, order=[1, 0])[0] == [(2, 5), (3, 5)]


def test_a_door_follows_its_owner_one_step_late():
    env = placed((6, 5), (5, 4))
    assert move(env, RIGHT, UP)[0] == [(7, 5), (5, 4)]
    assert move(env, LEFT, UP)[0] == [(6, 5), (5, 3)]  # it closes on the agent
    assert not env.doors_open.any()
    assert move(env, STAY, RIGHT)[0][1] == (5, 3)
    assert move(env, STAY, UP)[0][1] == (5, 2)


def test_another_agent_on_the_plate_does_nothing():
    env = placed((0, 5), (6, 5))
    move(env, STAY, RIGHT)
    assert not env.doors_open.any()


def test_rewards_and_the_goal():
    env = placed((7, 9), (0, 8), (5, 3))
    _, outcome = move(env, STAY, STAY, STAY)
    assert outcome.rewards[:, 0].tolist() == [0, -2, -0.4]
    assert not outcome.terminated.any()
    assert move(placed((3, 2), (0, 5)), UP, STAY)[1].terminated.all()


def test_original_layers_are_frozen_and_live_ones_are_not():
    seen = {}
    for kind in ("original", "live"):
        env = placed((7, 5), (6, 4), observations=kind)
        move(env, STAY, STAY)
        seen[kind] = layers(env, 0)
        assert env.view().observations[0, 0, -2:].tolist() == [7, 5]
        assert np.argwhere(seen[kind][1]).tolist() == [[2, 2]]
    assert np.argwhere(seen["live"][0]).tolist() == [[1, 1]]
    assert not seen["live"][2].any()
    assert np.argwhere(seen["original"][0]).tolist() == [[2, 0]]  # a start cell
    assert seen["original"][2][0].tolist() == [1, 1, 1, 0, 0]


def test_walls_layer_and_sensor_range():
    walls = layers(placed((0, 4), (5, 5), walls=True), 0)[4]
    assert walls[:, :2].all() and walls[1].all() and not walls[2:, 2:].any()
    assert placed((0, 4), (5, 5), sensor_range=6).view().observations.shape[-1] == 4 * 49 + 2


@pytest.mark.parametrize("size", [2, 3, 7, 16, 24, 25, 48])
def test_random_play_keeps_the_rules_and_copies_are_independent(size):
    rng = np.random.default_rng(size)
    many, one = (
        make_built_in("pressureplate", {"observations": "live"}, size, n, 0) for n in (9, 1)
    )
    one.reset(FIRST, many.positions[:, 4:5])
    assert len(np.unique(many.positions[..., 0], axis=1).T) > (size > 3)
    for _ in range(60):
        actions, before = rng.integers(5, size=(size, 9)), many.positions
        order = rng.random((size, 9)).argsort(axis=0)
        many.step(actions, order), one.step(actions[:, 4:5], order[:, 4:5])
        x, y = many.positions.T
        assert np.abs(many.positions - before).sum(axis=-1).max() <= 1
        assert not many.level.mask("#")[y, x].any()
        assert all(len(set(cells)) == size for cells in y * 9 + x)
        assert np.array_equal(many.view(True).state[:, 4], one.view(True).state[:, 0])
        assert np.array_equal(many.view().observations[:, 4], one.view().observations[:, 0])


def test_diagnostics_tell_how_far_and_how_steady():
    env = placed((6, 5), (5, 4))
    for actions in [(STAY, STAY), (RIGHT, STAY), (STAY, UP), (LEFT, DOWN), (STAY, STAY)]:
        move(env, *actions)
    measures = env.measures(FIRST)
    assert measures["furthest_room"][:, 0].tolist() == [0, 1]
    assert measures["plate_held"].item() == 0.5


@pytest.mark.parametrize("name", ["pressureplate", "food_collection"])
def test_pettingzoo_interface(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(marl_epc.parallel_env(name, num_agents=4), num_cycles=300)
        parallel_seed_test(lambda: marl_epc.parallel_env(name, num_agents=3))


@pytest.mark.parametrize("size", [2, 4, 24])
def test_gymnasium_ids_truncate_at_the_limit(size):
    env = gymnasium.make(f"pressureplate-linear-{size}p-v0", observations="original")
    observations, _ = env.reset(seed=0)
    assert env.observation_space.contains(observations) and observations[0].shape == (102,)
    endings = [env.step([STAY] * size)[2:4] for _ in range(25 * size)]
    assert endings == [(False, False)] * (25 * size - 1) + [(False, True)]
    assert np.array_equal(env.reset(seed=0)[0], observations)
    with pytest.raises(ValueError, match="actions from 0 to 4"):
        env.step([-1] * size)


@pytest.mark.parametrize(
    ("drawing", "message"),
    [
        (".G. #D# AP? A..", "line 3, column 3: '?'"),
        (".G. #D# AP A..", "line 3, column 3: this row has 2"),
        (".G. .D# A.P A..", "line 2, column 1: a row with a door"),
        (".G. #D# APP A..", "line 3, column 3: .* one plate"),
        ("PG. #D# A.P A..", "line 1, column 1: the top room"),
        ("... #D# AGP A..", "line 3, column 2: the goal must"),
        ("AG. #D# A.P ...", "line 1, column 1: start cells"),
        (".G. #D# A.P ...", "2 rooms need as many start"),
        ("G#. #.. #D# A.P A..", "line 1, column 1: not every start"),
        (".G. #D# AP. A..", "line 1, column 2: not every start"),  # the holder blocks the door
    ],
)
def test_bad_levels_are_refused_with_their_place(drawing, message):
    with pytest.raises(marl_epc.UsageError, match=message.replace("?", r"\?")):
        parse_level(drawing.replace(" ", "\n"), "level.txt")


def test_a_large_teams_start_room_has_space_and_its_inputs_keep_their_width():
    specs = {size: make_built_in("pressureplate", {}, size, 1, 0).spec for size in (24, 25, 48)}
    assert len({spec.inputs.widths for spec in specs.values()}) == 1
    for size, rows in ((24, 3), (25, 4), (32, 5), (48, 9)):
        level = standard_level(size)
        assert level.height - 1 - level.doors[0][0][1] == rows and len(level.starts) == size

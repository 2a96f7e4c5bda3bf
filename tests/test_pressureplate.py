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


@pytest.mark.parametrize(
    ("size", "door_columns", "plate_columns"),
    [
        (2, [[5, 6, 7]], [7]),
        (4, [[6, 7], [2, 3], [6, 7]], [7, 2, 7]),
        (5, [[2, 3, 4], [5, 6, 7]] * 2, [2, 7, 2, 7]),
        (6, [[5, 6, 7], [2, 3, 4]] * 2 + [[5, 6, 7]], [7, 2, 7, 2, 7]),
        (9, [[5, 6, 7], [2, 3, 4]] * 4, [7, 2] * 4),
    ],
)
def test_the_standard_levels_walls_doors_plates_and_goal(size, door_columns, plate_columns):
    level, height = standard_level(size), 4 * size - 1
    walls = range(height - 4, 0, -4)
    assert (level.width, level.height) == (9, height)
    assert [y for y, row in enumerate(level.rows) if "#" in row] == sorted(walls)
    for room, y in enumerate(walls):
        assert level.doors[room] == tuple((x, y) for x in door_columns[room])
        assert level.targets[room] == (plate_columns[room], y + 2)
    assert level.targets[-1] == (3, 1)
    assert [level.room_of(y) for y in range(height)] == [(height - y) // 4 for y in range(height)]


def test_start_cells_are_the_official_ones_and_then_their_neighbours():
    def starts(size):
        return {(x, y - (4 * size - 4)) for x, y in standard_level(size).starts}

    assert starts(4) == {(4, 0), (5, 0), (4, 1), (5, 1)}
    assert starts(5) == starts(4) | {(6, 0)} and starts(6) == starts(5) | {(6, 1)}
    assert starts(7) == starts(6) | {(5, 2)}


def test_start_cells_and_the_order_of_moves_are_drawn_afresh():
    env, copies = make_built_in("pressureplate", {}, 4, 600, 0), np.arange(600)
    orders = {tuple(map(tuple, cells)) for cells in env.positions.swapaxes(0, 1).tolist()}
    assert len(orders) == 24 and all(set(each) == set(env.level.starts) for each in orders)
    winners, start = [], np.array([(0, 13), (2, 13), (8, 12), (8, 14)])
    for _ in range(2):
        env.reset(copies, np.tile(start[:, None], (1, 600, 1)))
        env.step(np.array([[RIGHT], [LEFT], [STAY], [STAY]]))
        winners.append(env.positions[0, :, 0] == 1)
    assert 0.4 < np.mean(winners) < 0.6 and 0.4 < np.mean(winners[0] == winners[1]) < 0.6


def test_each_action_moves_one_cell_and_agents_cannot_swap():
    ends = [move(placed((2, 5), (8, 6)), action, STAY)[0][0] for action in range(5)]
    assert ends == [(2, 4), (2, 6), (1, 5), (3, 5), (2, 5)]
    assert move(placed((1, 5), (2, 5)), RIGHT, LEFT)[0] == [(1, 5), (2, 5)]
    assert move(placed((8, 5), (2, 0)), RIGHT, UP)[0] == [(8, 5), (2, 0)]


def test_each_plate_opens_only_its_own_door():
    env = placed((0, 9), (2, 5), (2, 4))
    move(env, STAY, STAY, STAY)
    assert env.doors_open[:, 0].tolist() == [False, True]
    assert move(env, STAY, STAY, UP)[0][2] == (2, 3)


def test_rewards_by_manhattan_distance_at_home_and_by_room_alone_elsewhere():
    def rewards(*positions):
        return move(placed(*positions), STAY, STAY, STAY)[1].rewards[:, 0].tolist()

    assert rewards((4, 10), (6, 7), (0, 0)) == [-0.4, -0.6, -0.4]  # a doorway is the upper room's
    assert rewards((0, 4), (0, 0), (8, 6)) == [-1, 0, -1]
    assert rewards((8, 6), (0, 10), (8, 8)) == [-1, -2, -2]


def test_an_observation_is_four_windows_row_by_row_without_walls_and_then_x_and_y():
    env = placed((4, 2), (8, 6))
    ones = [np.flatnonzero(layer).tolist() for layer in layers(env, 0)]
    assert ones == [[], [], [18, 19], [6]]  # the door at (5, 3) and (6, 3); the goal at (3, 1)
    assert env.view().observations[0, 0, 100:].tolist() == [4, 2]
    assert [np.flatnonzero(layer).tolist() for layer in layers(env, 1)] == [[], [6], [], []]
    assert env.view().observations.dtype == np.float32


def test_the_live_doors_layer_shows_a_closed_door():
    assert layers(placed((6, 5), (0, 4), observations="live"), 0)[2][0].tolist() == [0, 1, 1, 1, 0]

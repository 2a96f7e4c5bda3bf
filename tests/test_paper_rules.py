"""Each rule of the EPC paper's three games, against values worked out on paper.

These need no recorded data. A point is x + iy. A body that is given 4/3 of a velocity has just that
velocity after the step's drag.
"""

import math

import numpy as np
import pytest

import marl_epc
from marl_epc.envs.registry import make_built_in

FIRST = np.array([0])
FAR_FOOD = [0.9 + 0.9j] * 4
APART = [-0.8, -0.4, 0, 0.4, 0.8]
GAMES = [("grassland", 5), ("battle", 4), ("food_collection", 3)]


def placed(name, positions, food=FAR_FOOD, dead=(), **arguments):
    env = make_built_in(name, arguments, len(positions), 1, 0)
    points = {"positions": positions, "food": food[: len(env.food)]}
    env.arrange({key: np.c_[np.real(each), np.imag(each)] for key, each in points.items()})
    for seat in dead:
        env.alive[seat] = env.seen_alive[seat] = False
    return env


def stay(env):
    action = 4 if env.spec.roles[0] == "collector" else 0
    return env.step(np.full((env.spec.num_agents, 1), action))


def collide(env, first, second, gap):
    """Aim two agents so that, with no force between them now, they end the step `gap` apart."""
    offset = env.positions[second, 0] - env.positions[first, 0]
    env.velocities[first, 0] = (offset - gap * offset / abs(offset)) / 0.075


@pytest.mark.parametrize(("name", "size"), GAMES)
def test_agents_start_at_rest_anywhere_and_food_within_nine_tenths(name, size):
    env = make_built_in(name, {}, size, 2000, 0)
    env.step(np.ones((size, 2000), int))
    env.reset(np.arange(2000))
    assert not env.velocities.any()
    for points, half in ((env.positions, 1), (env.food, 0.9)):
        for axis in (points.real, points.imag):
            quantiles = np.quantile(axis, [0, 0.25, 0.5, 0.75, 1])
            assert quantiles == pytest.approx(np.linspace(-half, half, 5), abs=0.04)
            assert np.abs(axis).max() <= half


@pytest.mark.parametrize(
    ("name", "size", "sides", "foods"),
    [
        ("grassland", 5, ["wolf"] * 2 + ["sheep"] * 3, 4),
        ("grassland", 40, ["wolf"] * 16 + ["sheep"] * 24, 4),
        ("battle", 32, ["red"] * 16 + ["blue"] * 16, 4),
        ("food_collection", 24, [], 24),
    ],
)
def test_sides_foods_and_the_time_limit(name, size, sides, foods):
    env = make_built_in(name, {}, size, 1, 0)
    assert (list(env.spec.sides), len(env.food), env.spec.time_limit) == (sides, foods, 26)


@pytest.mark.parametrize(
    ("name", "size", "seat", "radius", "thrust", "top_speed"),
    [
        ("grassland", 5, 0, 0.075, 2, 2),
        ("grassland", 5, 2, 0.05, 4, 3),
        ("battle", 4, 0, 0.08, 4, 3),
        ("food_collection", 3, 0, 0.05, 4, 4),
    ],
)
def test_each_bodys_size_thrust_drag_and_top_speed(name, size, seat, radius, thrust, top_speed):
    directions = [-1j, 1j, -1, 1, 0] if name == "food_collection" else [0, 1, -1, 1j, -1j]
    for action, direction in enumerate(directions):
        env = placed(name, APART[:size])
        env.velocities[seat] = 0.4j
        env.step(np.full((size, 1), action))
        velocity = 0.3j + 0.1 * thrust * direction
        assert env.velocities[seat, 0] == pytest.approx(velocity, abs=1e-6)
        assert env.positions[seat, 0] == pytest.approx(APART[seat] + 0.1 * velocity, abs=1e-6)
    env.velocities[seat] = 30 + 40j
    stay(env)
    assert env.velocities[seat, 0] == pytest.approx(top_speed * (0.6 + 0.8j), abs=1e-5)
    assert env.radii[seat, 0] == pytest.approx(radius)


def test_continuous_weights_mix_the_thrusts():
    env = placed("battle", APART[:4], actions="continuous")
    env.step(np.tile(np.float32([0.1, 0.5, 0.25, 0, 0.15]), (4, 1, 1)))
    assert env.velocities[0, 0] == pytest.approx(0.4 * (0.25 - 0.15j))


@pytest.mark.parametrize(
    ("distance", "force"),
    [(0.1, 6), (0.16, 0.1 * math.log(2)), (0.161, 0.1 * math.log(1 + 1 / math.e)), (0, 0)],
)
def test_contact_is_a_softplus_of_the_overlap_and_nothing_at_one_spot(distance, force):
    env = placed("battle", [0, distance, 0.8j, -0.8j])
    stay(env)
    assert env.velocities[:2, 0] == pytest.approx([-0.1 * force, 0.1 * force], abs=1e-5)


def test_the_dead_push_and_gain_speed_but_do_not_move():
    env = placed("battle", [0, 0.1, 0.8j, -0.8j], dead=[1])
    env.step(np.array([[0], [3], [0], [0]]))
    assert env.velocities[:2, 0] == pytest.approx([-0.6, 0.6 + 0.4j], abs=1e-5)
    assert env.positions[:2, 0] == pytest.approx([-0.06, 0.1], abs=1e-6)


@pytest.mark.parametrize(("name", "size"), GAMES)
def test_a_wall_stops_an_agent_and_leaves_its_velocity(name, size):
    env = placed(name, [0.95 - 0.95j, *APART[: size - 1]])
    env.velocities[0] = 4 / 3 * (1 - 1j)
    stay(env)
    assert (env.positions[0, 0], env.velocities[0, 0]) == pytest.approx((1 - 1j, 1 - 1j))


@pytest.mark.parametrize(("distance", "meals"), [(0.079, 1), (0.081, 0)])
def test_food_is_touched_within_the_two_radii_and_blocks_nothing(distance, meals):
    env = placed("grassland", APART, [distance * 1j, *FAR_FOOD[1:]])
    assert stay(env).rewards[2, 0] == pytest.approx(2 * meals - 0.1 * distance)
    assert env.velocities[2, 0] == pytest.approx(0, abs=1e-6)


def test_an_observation_in_order_with_zeros_for_the_dead():
    env = placed("battle", [-0.9, 0.1 + 0.2j, 0.5, 0.9j], [0, 0.5j, -0.5, 0.9], dead=[2])
    env.velocities[:, 0] = 1, 2j, 3, -1j
    own, food = [0, 2, 0.1, 0.2, 1], [-0.1, -0.2, 1, -0.1, 0.3, 1, -0.6, -0.2, 1, 0.8, -0.2, 1]
    offsets, velocities, alive = [-1, -0.2, 0, 0, -0.1, 0.7], [1, 0, 0, 0, 0, -1], [1, 0, 1]
    observations = env.view().observations[:, 0]
    assert observations[1] == pytest.approx(own + food + offsets + velocities + alive, abs=1e-6)
    assert observations[2, 4] == 0


def test_grassland_shaping_is_each_agents_own_and_ignores_dead_sheep():
    env = placed("grassland", APART, [0.4 + 0.3j, -0.8, 0.9j, -0.9j], dead=[2])
    assert stay(env).rewards[:, 0] == pytest.approx([-0.12, -0.08, 0, -0.03, -0.05])
    assert env.food[1, 0] == pytest.approx(-0.8)  # a wolf eats no grass


def test_every_touching_wolf_and_sheep_pay_and_the_dead_stay_dead():
    env = placed("grassland", [-0.2, 0.2, 0, 0.9j, -0.9j], [0.5j] * 4)
    collide(env, 0, 2, 0.12)
    collide(env, 1, 2, 0.12)
    assert stay(env).rewards[:3, 0] == pytest.approx([4.988, 4.988, -10.05], abs=1e-5)
    assert env.measures(FIRST)["survival"][:, 0].all()  # measures miss this step's deaths
    for _ in range(3):
        outcome = stay(env)
        assert outcome.rewards[2, 0] == 0 and outcome.rewards[:2].max() < 0
    assert env.measures(FIRST)["survival"][:, 0].tolist() == [1, 1, 0, 1, 1]


def test_a_wolf_catches_two_sheep_and_the_episode_ends_a_step_after_the_last_death():
    env = placed("grassland", [0, 0.9j, -0.2, 0.2, -0.9j], dead=[4])
    collide(env, 2, 0, 0.12)
    collide(env, 3, 0, 0.12)
    last_deaths, after = stay(env), stay(env)
    assert last_deaths.rewards[0, 0] == pytest.approx(10 - 0.012, abs=1e-5)
    assert last_deaths.terminated[:, 0].tolist() == [0, 0, 0, 0, 1]
    assert after.terminated.all() and not after.rewards.any()


def test_all_who_touch_a_food_are_paid_and_it_regrows_a_step_before_it_is_seen():
    food = [0, 0.12, 0.9 + 0.9j, -0.9j]
    env = placed("grassland", [0.9j, -0.8, -0.06, 0.06, -0.9j], food, dead=[4])
    assert stay(env).rewards[2:, 0] == pytest.approx([2 - 0.006, 4 - 0.006, 0], abs=1e-5)
    assert (env.food[:, 0] != np.complex64(food)).tolist() == [1, 1, 0, 0]
    assert env.view().observations[2, 0, 5:7] == pytest.approx([0.06, 0], abs=1e-6)
    assert env.measures(FIRST)["food_steps"][:, 0].tolist() == [0, 0, 1, 1, 0]
    regrown = env.food[0, 0]
    stay(env)
    assert complex(*env.view().observations[2, 0, 5:7]) == pytest.approx(regrown + 0.06, abs=1e-5)


def test_battle_shares_food_within_a_side_and_keeps_shaping_private():
    env = placed("battle", [0, 0.5, -0.5, 0.8j], [0] + [0.9j] * 3, dead=[3])
    expected = [1 - 0.04 * 0.5, 1 - 0.1 * 0.5 - 0.04 * 1, -0.1 * 0.5 - 0.04 * 0.5, 0]
    assert stay(env).rewards[:, 0] == pytest.approx(expected)
    assert env.food[0, 0] != 0 and env.measures(FIRST)["food_steps"][:, 0].tolist() == [1, 0, 0, 0]


def test_three_attackers_share_one_bounty():
    env = placed("battle", [-0.3, 0.3, 0.3j, 0, -0.9j, -0.9], [-0.4j] * 4)
    for attacker in range(3):
        collide(env, attacker, 3, 0.15)
    rewards = stay(env).rewards[:, 0]
    assert rewards[2:5] == pytest.approx([6 - 0.055 - 0.006, -6 - 0.04 - 0.006, -6.0865], abs=1e-4)
    assert env.alive[:, 0].tolist() == [1, 1, 1, 0, 1, 1]


def test_deaths_in_battle_are_simultaneous_and_the_dead_attack_nobody():
    for dead, survivors in (((), [1, 0, 0, 1]), ([0], [0, 0, 1, 1])):
        env = placed("battle", [-0.3, 0.3, 0, 0.6], dead=dead)
        env.positions[0] = -0.15 if dead else -0.3
        env.velocities[:, 0] = np.array([0.15, -0.15, 0, -0.3]) / 0.075
        stay(env)  # to -0.15, 0.15, 0 and 0.3: in a row of red, blue, red, blue
        assert env.alive[:, 0].tolist() == survivors


def test_battle_goes_on_when_a_side_is_dead():
    outcome = stay(placed("battle", APART[:4], [-0.8 + 0.3j] * 4, dead=[2, 3]))
    assert outcome.terminated[:, 0].tolist() == [0, 0, 1, 1]
    assert outcome.rewards[:, 0] == pytest.approx([-0.03, -0.05, 0, 0])


def test_food_collections_bonus_shrinks_while_its_food_and_agents_remain():
    env, points = marl_epc.parallel_env("food_collection", 3), [[0, 0], [0.5, 0], [0, 0.5]]
    env.reset(options={"positions": points, "food": points})
    for step in range(1, 27):
        _, rewards, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, 4))
        assert rewards["agent_0"] == pytest.approx(6 + 10 - 2 * step / 26, abs=1e-5)
        assert not terminated["agent_0"] and truncated["agent_0"] == (step == 26)
    assert infos["agent_0"]["success"]


def test_food_collection_pays_for_a_food_once_and_charges_for_each_agent_touched():
    env = placed("food_collection", [-0.3, 0, 0.3, 0.5j], [0.05, 0.579j, -0.9j, -0.9j])
    collide(env, 0, 1, 0.09)
    collide(env, 2, 1, 0.09)
    costs = np.array([0.75 + 0.14, 1.5 + 0.05, 0.75 + 0.04, 0.079])
    assert stay(env).rewards[:, 0] == pytest.approx(2 * 6 / 4 - costs, abs=1e-5)
    assert env.measures(FIRST)["coverage"] == [0.5]  # after this step, where the authors' lags


def test_open_physics_has_a_linear_contact_force_and_no_top_speed():
    env = placed("food_collection", [0, 0.1, 0.5j], physics="open")
    env.velocities[2] = 8j
    stay(env)
    assert env.velocities[:, 0] == pytest.approx([0, 0, 6j], abs=1e-5)
    env = placed("food_collection", [0, 0.06, 0.5j], physics="open")
    stay(env)
    assert env.velocities[:2, 0] == pytest.approx([-0.4, 0.4], abs=1e-5)

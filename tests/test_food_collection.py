import numpy as np
import pytest

from marl_epc.envs.registry import make_built_in

STAY = np.full((3, 1), 4)


def arranged(agents, food):
    env = make_built_in("food_collection", {}, 3, 1, 0)
    env.positions[:, 0], env.food[:, 0] = agents, food
    return env


def test_reward_for_partial_and_full_coverage():
    env = arranged([0, 0.5, 1j], [0, 0.5, 0.5j])
    assert env.step(STAY).rewards[:, 0] == pytest.approx([4, 4, 3.5])
    assert env.measures(np.array([0]))["coverage"] == pytest.approx([2 / 3])
    env = arranged([0, 0.5, 1j], [0, 0.5, 1j])
    assert env.step(STAY).rewards[:, 0] == pytest.approx([16 - 2 / 26] * 3)


def test_touching_costs_and_pushes_apart():
    env = arranged([0, 0.09, 1], [-1, -1, -1])
    env.velocities[:2, 0] = 0.4, -0.4
    rewards = env.step(STAY).rewards[:, 0]
    assert env.velocities[:2, 0] == pytest.approx([0.2, -0.2], abs=1e-5)
    assert rewards == pytest.approx([-1.02 - 1, -1.07 - 1, -2], abs=1e-5)


def test_thrust_and_observation():
    env = arranged([0, 0.5, 1j], [0.25, -1, -1j])
    env.step(np.array([[4], [3], [4]]))
    food, others, own = [0.25, 0, -1, 0, 0, -1], [0.54, 0, 0.4, 0, 0, 1, 0, 0], [0, 0, 0, 0]
    observations = env.view().observations
    assert observations[0, 0] == pytest.approx(food + others + own)
    distance, rival = env.spec.team_inputs(observations)[0, 0, 4:6]
    assert (distance, rival) == pytest.approx((0.25, 2 * 0.29))

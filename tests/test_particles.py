"""The rules of Grassland, Battle and Spread, and Food Collection's two kinds of physics."""

import numpy as np
import pytest
from helpers import REFERENCE, ROOT, config_of, needs_reference
from pettingzoo.test import parallel_api_test, parallel_seed_test

import marl_epc
from marl_epc.envs import spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.particles.world import to_complex, to_real
from marl_epc.envs.registry import make_built_in
from marl_epc.teams.team import Team

FAR_FOOD = [0.9 + 0.9j] * 4


@needs_reference
@pytest.mark.parametrize("name", ["grassland-3-2", "grassland-6-4", "battle-4-4"])
def test_every_recorded_step(name):
    data = np.load(REFERENCE / f"{name}.npz")
    rows, size = data["rewards"].shape
    env = make_built_in(name.partition("-")[0], {}, size, rows, 0)

    def points(key):
        return to_complex(data[key])[..., 0].T

    env.positions[:], env.velocities[:], env.food[:] = map(
        points, ("pos_before", "vel_before", "food_before")
    )
    env.alive[:] = data["alive_before"].T
    outcome = env.step(data["actions"].argmax(-1).T)
    np.testing.assert_allclose(env.positions, points("pos_after"), atol=2e-6)
    np.testing.assert_allclose(env.velocities, points("vel_after"), atol=1e-5)
    np.testing.assert_allclose(outcome.rewards, data["rewards"].T, atol=1e-5)
    np.testing.assert_allclose(
        env.view().observations.swapaxes(0, 1), data["observations"], atol=1.1e-3
    )
    assert np.array_equal(env.alive, data["alive_after"].T)
    assert np.array_equal(
        env.food != points("food_before"), points("food_after") != points("food_before")
    )
    measures = env.measures(np.arange(rows))
    assert np.array_equal([measures["food_steps"], measures["survival"]], data["info"].T)
    # PettingZoo makes the dead leave, also where the authors never call them done.
    assert np.array_equal(outcome.terminated, (data["done"] | ~data["alive_before"]).T)


def arranged(name, positions, food=FAR_FOOD):
    env = make_built_in(name, {}, len(positions), 1, 0)
    env.arrange({"positions": to_real(np.c_[positions]), "food": to_real(np.c_[food])})
    return env, np.zeros((len(positions), 1), int)


def test_a_wolf_kills_and_the_death_is_seen_a_step_late():
    env, stay = arranged("grassland", [0, -0.8, 0.15, 0.5j, -0.5j], [0.12, 0.5j, 0.9, 0.9])
    env.velocities[2] = -0.4
    first = env.step(stay)
    gap = abs(env.positions[2, 0] - env.positions[0, 0])
    assert first.rewards[[0, 2, 3], 0] == pytest.approx([5 - 0.1 * gap, 2 - 5, 2], abs=1e-3)
    assert not first.terminated.any() and env.view().alive.all()
    assert env.food[1, 0] != 0.5j == env.seen_food[1, 0] and env.food[2, 0] == pytest.approx(0.9)
    place, second = env.positions[2, 0], env.step(stay + 1)
    assert second.terminated[:, 0].tolist() == [0, 0, 1, 0, 0] and second.rewards[2] == 0
    assert env.positions[2, 0] == place
    wolf = env.spec.team_inputs(env.view().observations)[0, 0]
    assert wolf[20:-6].reshape(5, 8)[:, -1].tolist() == [0, 1, 0, 1, 1]  # itself and the dead
    env.alive[2:] = False
    assert env.step(stay).terminated.all()


def test_two_fighters_kill_one_and_their_side_shares_it():
    env, stay = arranged("battle", [-0.18, 0.18, 0, -0.9j])
    env.velocities[:2, 0] = 0.4, -0.4
    rewards = env.step(stay).rewards[:, 0]
    hunger = np.abs(env.positions[:, 0] - FAR_FOOD[0])
    apart = [0.15, 0.15, 0.15, 0.91]
    assert rewards == pytest.approx(
        [6, 6, -6, -6] - 0.1 * hunger - 0.04 * np.array(apart), abs=1e-3
    )
    assert env.alive[:, 0].tolist() == [1, 1, 0, 1]
    env, stay = arranged("battle", [-0.18, 0.8, 0, -0.9j])
    env.velocities[0] = 0.4
    assert env.step(stay).rewards.max() < 0 and env.alive.all()


def test_walls_and_top_speed():
    env, stay = arranged("grassland", [0.95, -0.8, 0, 0.5j, -0.5j])
    env.velocities[[0, 2], 0] = 9, 9j
    env.step(stay)
    assert env.velocities[[0, 2], 0] == pytest.approx([2, 3j]) and env.positions[0, 0] == 1


def test_food_collection_has_walls_unless_its_run_was_stored_without():
    old = marl_epc.load_team(ROOT / "tests/stored_runs/v1-food-finished").config
    for arguments, is_inside in (({}, True), (old.env_args, False)):
        env = make_built_in("food_collection", arguments, 3, 1, 0)
        for _ in range(26):
            env.step(np.full((3, 1), 3))
        assert (env.positions.real.max() <= 1) == is_inside


@pytest.mark.parametrize("size", [3, 6])
def test_spread_is_that_of_mpe2(size):
    theirs = pytest.importorskip("mpe2.simple_spread_v4").parallel_env(N=size)
    ours, rng = marl_epc.parallel_env("spread", size), np.random.default_rng(0)
    for seed in range(4):
        theirs.reset(seed=seed)
        world = theirs.unwrapped.world
        while theirs.agents:  # from their state at each step, since contacts amplify rounding
            start = {"food": [each.state.p_pos for each in world.landmarks]}
            start["positions"] = [each.state.p_pos for each in world.agents]
            start["velocities"] = [each.state.p_vel for each in world.agents]
            ours.reset(options=start)
            actions = {agent: int(rng.integers(5)) for agent in theirs.agents}
            for mine, other in zip(ours.step(actions)[:2], theirs.step(actions), strict=False):
                np.testing.assert_allclose([*mine.values()], [other[a] for a in mine], atol=1e-5)
    assert ours.max_steps == theirs.unwrapped.max_cycles


def test_a_team_of_spread_plays_in_mpe2():
    pytest.importorskip("mpe2")
    config = config_of("mappo", env="spread", num_agents=3, max_steps=None)
    spec = spec_of(config, 3)
    result = marl_epc.evaluate(
        Team(config, spec, config.make_policy(spec)), 10, env="pettingzoo:mpe2.simple_spread_v4"
    )
    assert result["mean_length"] == 25 and -120 < result["mean_return"] < -50


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "size"), [("grassland", 10), ("battle", 32), ("spread", 3)])
def test_pettingzoo_accepts_it(name, size):
    parallel_api_test(marl_epc.parallel_env(name, size), 60)
    parallel_seed_test(lambda: marl_epc.parallel_env(name, size))


def test_the_dead_leave_the_wrapper_and_are_drawn_as_dead():
    env = marl_epc.parallel_env("grassland", 5, render_mode="rgb_array")
    start = {"positions": [[0, 0], [-0.8, 0], [0.15, 0], [0, 0.5], [0, -0.5]]}
    env.reset(options=start | {"velocities": [[0, 0], [0, 0], [-0.4, 0], [0, 0], [0, 0]]})
    assert env.agents == ["wolf_0", "wolf_1", "sheep_0", "sheep_1", "sheep_2"]
    before = env.render()
    for _ in range(2):
        env.step(dict.fromkeys(env.agents, 0))
    assert (
        "sheep_0" not in env.agents and "sheep_0" not in env.step(dict.fromkeys(env.agents, 0))[0]
    )
    assert " x" in env.gym_env.batched.text()
    assert [
        (picture == (0x8A, 0x1C, 0x1C)).all(-1).any() for picture in (before, env.render())
    ] == [0, 1]
    with pytest.raises(marl_epc.UsageError, match="5 rows"):
        env.reset(options={"positions": [[0, 0]]})


@pytest.mark.parametrize(("name", "size"), [("grassland", 10), ("food_collection", 6)])
def test_a_view_patched_after_resets_is_the_whole_view(name, size):
    env, rng = make_built_in(name, {}, size, 64, 0), np.random.default_rng(0)
    stream = Episodes(env, 9, stagger_seed=0, with_state=True)
    for _ in range(12):
        assert stream.step(rng.integers(5, size=(size, 64))).truncated.any()
        np.testing.assert_equal(tuple(stream.view), tuple(env.view(with_state=True)))

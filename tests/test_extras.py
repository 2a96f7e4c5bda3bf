"""SMAX, JaxMARL and VMAS. What needs one of their packages skips without it."""

import dataclasses
import importlib.util
import types

import numpy as np
import pytest
import torch
from helpers import ROOT, assert_resumes_exactly, config_of, onnx_of, played, team_of

import marl_epc
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.adapters.jax_copies import Compiled
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.smax import env as smax
from marl_epc.envs.smax.rules import UNIT_INPUTS, UNIT_SEEN
from marl_epc.epc.preflight import checked
from marl_epc.errors import UsageError
from marl_epc.teams.team import RandomTeam

HAS = {name: bool(importlib.util.find_spec(name)) for name in ("jaxmarl", "vmas")}
needs_jaxmarl, needs_vmas = (pytest.mark.skipif(not HAS[name], reason=name) for name in HAS)


@pytest.mark.parametrize(
    ("env", "package", "extra"), [("smax", "jaxmarl", "smax"), ("vmas:balance", "vmas", "vmas")]
)
def test_a_missing_extra_is_named(env, package, extra):
    if HAS[package]:
        pytest.skip("it is installed")
    with pytest.raises(UsageError, match=rf"pip install .*\[{extra}\]"):
        marl_epc.train("mappo", explain=True, env=env)


def test_relations_say_who_attacks_whom():
    """Ally 1 of 3 sees ally 2 shoot enemy 1 of 2, which shoots ally 1 itself."""
    spec, seen = smax._spec(3, 2, True), np.zeros(4 * UNIT_SEEN + 10, np.float32)
    seen[UNIT_SEEN : UNIT_SEEN + 6] = 1, 0.1, 0, 0, 0, 6 / 6
    seen[3 * UNIT_SEEN : 3 * UNIT_SEEN + 6] = 0.5, 0.3, 0.4, 0, 0, 6 / 7
    seen[4 * UNIT_SEEN] = 1
    members = spec.features(seen[None], np.array([1]))[0, : 4 * UNIT_INPUTS].reshape(4, UNIT_INPUTS)
    assert members[:, -1].tolist() == [0, 1, 1, 0]
    assert members[1:3, 7:9].tolist() == [[1, 0.5], [1, 0]]
    as_first = spec.features(seen[None], np.array([0]))[0, : 4 * UNIT_INPUTS].reshape(
        4, UNIT_INPUTS
    )
    assert as_first[1, 7] == 0
    assert spec.inputs.widths == smax._spec(27, 30, True).inputs.widths


def test_one_critic_for_the_team_learns_as_one_for_each_agent():
    config = config_of("mappo", env="python:aim_env:Relay", share_parameters=True, scaling="bounds")
    env = make_env(config, 2, 8, 0)
    values = []
    for shares_state in (False, True):
        spec = dataclasses.replace(env.spec, shares_state=shares_state, kinds=(0, 0))
        torch.manual_seed(0)
        learner = dataclasses.replace(config, max_grad_norm=1e-3).make_learner(spec, 8, 100, 0)
        env.reset(np.arange(8))
        stream = Episodes(env, None, with_state=True)

        def shared(view):
            return view._replace(state=view.state[[1, 1]])

        for _ in range(learner.horizon):
            step = stream.step(learner.act(shared(stream.view)))
            learner.record(step._replace(before=shared(step.before), after=shared(step.after)))
        assert len(learner.buffer.critic_inputs) == 2 - shares_state
        learner.update(0)
        values.append(learner.value_of(torch.tensor(shared(stream.view).state)))
    torch.testing.assert_close(*values, atol=1e-3, rtol=0)


@needs_jaxmarl
def test_smax_follows_jaxmarls_own_steps():
    env = make_env(config_of("mappo", env="smax", num_agents=5), 5, 3, 0)
    assert env.game.num_enemies == 6 and env.game.attack_mode == "closest"
    stream, player, jax = Episodes(env, 101), RandomTeam(env.spec, 0), env.copies.compiled.jax
    for _ in range(60):
        state = jax.tree.map(lambda each: jax.numpy.asarray(each[1]), env.copies.now.state)
        seen, masks = env.game.get_obs(state), env.game.get_avail_actions(state)
        np.testing.assert_allclose(stream.view.observations[3, 1], seen["ally_3"], atol=1e-5)
        assert np.array_equal(stream.view.masks[3, 1], masks["ally_3"])
        assert np.array_equal(stream.view.alive[:, 1], state.state.unit_alive[:5])
        stream.step(player.decide(stream.view))
    assert stream.finished >= 3 and not stream.recent_scores()["success"].any()
    assert env.picture().shape == (512, 512, 3)


@needs_jaxmarl
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("mappo", dict(env="smax", num_agents=5, max_steps=None, memory="gru")),
        ("qmix", dict(env="smax", num_agents=5)),
        ("mappo", dict(env="jaxmarl:MPE_simple_speaker_listener_v4", max_steps=None)),
    ],
)
def test_jax_games_resume_exactly(algorithm, options):
    assert_resumes_exactly(config_of(algorithm, **options))


@needs_jaxmarl
def test_the_packaged_marines_win():
    assert marl_epc.evaluate(marl_epc.load_team("pretrained:smax-10"), 16)["success_rate"] > 0.8


@needs_jaxmarl
def test_jaxmarls_time_limit_is_a_truncation():
    env = make_env(config_of("mappo", env="jaxmarl:MPE_simple_speaker_listener_v4"), 2, 2, 0)
    stream = Episodes(env, 1000, quota=2)
    while not stream.exhausted:
        last = stream.step(np.zeros((2, 2), int))
    assert last.truncated.all() and not last.terminated.any()


@needs_vmas
@pytest.mark.parametrize(
    ("scenario", "arguments"),
    [("navigation", {"continuous_actions": False}), ("balance", {}), ("transport", {})],
)
def test_vmas_resumes_exactly(scenario, arguments):
    arguments = arguments | {"n_agents": 2, "max_steps": 7}
    assert_resumes_exactly(config_of("mappo", env=f"vmas:{scenario}", env_args=arguments))


@needs_vmas
def test_a_vmas_copy_starts_anew_and_leaves_the_others():
    config = config_of("mappo", env="vmas:navigation", env_args={"n_agents": 2})
    env, push = make_env(config, 2, 3, 0), np.full((2, 3, 2), 0.5)
    env.step(push)
    before = env.view().observations
    env.reset(np.array([1]))
    after = env.view().observations
    assert np.array_equal(before[:, [0, 2]], after[:, [0, 2]])
    assert before[:, 1, 2:4].all() and not after[:, 1, 2:4].any()  # at rest
    assert np.abs(env.step(0 * push).rewards[:, 1]).max() < 1e-5  # no pay for the jump


def counting_game(library, terminates, monkeypatch):
    """Two agents see the time, and are paid to act. It ends at step 3, or at its limit of 4."""
    if library == "batched":
        return dict(env="python:twin_env:Counting", env_args={"terminates": terminates})
    if library == "vmas":
        arguments = {"terminates": terminates, "continuous_actions": False, "max_steps": 4}
        return dict(env=f"vmas:{ROOT}/tests/vmas_scenario.py", env_args=arguments)
    from jaxmarl.environments.spaces import Discrete

    def step_env(key, time, actions):
        ends = time + 1 == (3 if terminates else 4)
        seen, dones = (
            dict.fromkeys("ab", (time + 1.0)[None]),
            dict.fromkeys(["a", "b", "__all__"], ends),
        )
        return (
            seen,
            time + 1,
            {k: 1.0 * (v > 0) for k, v in actions.items()},
            dones,
            {"clock": time + 1},
        )

    game = types.SimpleNamespace(agents=["a", "b"], max_steps=4, step_env=step_env)
    game.reset = lambda key: (dict.fromkeys("ab", np.zeros(1, "f")), np.int32(0))
    game.action_space, game.get_avail_actions = lambda _: Discrete(9), lambda _: None
    monkeypatch.setattr("marl_epc.envs.adapters.jaxmarl._compiled", lambda *_: Compiled(game))
    return dict(env=f"jaxmarl:counting{terminates}")


@pytest.mark.parametrize("terminates", [True, False])
@pytest.mark.parametrize(
    "library",
    [pytest.param("vmas", marks=needs_vmas), pytest.param("jaxmarl", marks=needs_jaxmarl)],
)
def test_a_game_is_read_as_its_batched_twin_is(library, terminates, monkeypatch):
    def transitions(way):
        config = config_of("mappo", **counting_game(way, terminates, monkeypatch), max_steps=None)
        stream = Episodes(env := make_env(config, 2, 2, 0), 99, with_state=True)
        player = RandomTeam(env.spec, 0)
        return [stream.step(player.decide(stream.view)) for _ in range(9)], stream.recent_scores()

    np.testing.assert_equal(transitions(library), transitions("batched"))


@needs_vmas
@pytest.mark.parametrize("kept", ["list", "shared"])
def test_what_a_vmas_scenario_keeps_outside_its_rows_is_drawn_anew(kept):
    config = config_of("mappo", env=f"vmas:{ROOT}/tests/vmas_scenario.py", env_args={"kept": kept})
    env, drawn = make_env(config, 2, 3, 0), set()
    for _ in range(5):
        env.reset(np.array([1]))
        drawn.add(float(env.env.env.scenario.drawn[1]))
    assert len(drawn) == 5


@needs_vmas
def test_vmas_pays_at_the_peaks_that_each_reset_drew():
    env = make_env(
        config_of("mappo", env="vmas:sampling", num_agents=3, env_args={"grid_spacing": 0.5}),
        3,
        3,
        0,
    )
    env.reset(np.array([1]))
    scenario = env.env.env.scenario
    assert torch.equal(scenario.gaussians[0].loc, scenario.locs[0])


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        pytest.param("vmas:wheel", {}, marks=needs_vmas),
        pytest.param("vmas:navigation", {"dict_spaces": True}, marks=needs_vmas),
        pytest.param("jaxmarl:jaxnav", {}, marks=needs_jaxmarl),
        pytest.param("jaxmarl:overcooked", {"layout": "coord_ring"}, marks=needs_jaxmarl),
    ],
)
def test_stock_tasks_with_habits_train(env, arguments):
    config = config_of("mappo", env=env, env_args=arguments, num_agents=None, total_steps=32)
    assert played(checked(config)).log.metrics


@needs_vmas
def test_max_steps_reaches_vmas():
    config = config_of("mappo", env="vmas:wheel", num_agents=4, max_steps=130, total_steps=8)
    assert marl_epc.evaluate(team_of(played(config)), 1)["mean_length"] == 130


@needs_jaxmarl
def test_overcookeds_picture_and_shaped_reward_and_storms_refusal():
    spec = spec_of(config_of("mappo", env="jaxmarl:overcooked"), 2)
    assert (spec.inputs.entities[0].grid, spec.inputs.entities[0].width) == ((4, 5), 26)
    assert any("shaped_reward" in note for note in spec.notes)
    with pytest.raises(UsageError, match="not supported"):
        config_of("mappo", env="jaxmarl:storm_2p")


@needs_jaxmarl
def test_the_packaged_marines_export_and_play_on_another_map():
    team = marl_epc.load_team("pretrained:smax-10", num_agents=8)
    assert onnx_of(team) and onnx_of(team, per_agent=True)
    assert marl_epc.evaluate(team, 8, env_args={"map": "8m"})["success_rate"] > 0.5

"""How networks perceive a user's task: nearness features, from their values to their export, and
the critics that pool the team."""

import dataclasses

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ROOT, TINY, config_of, onnx_of, played, team_of

import marl_epc
from mappo_epc import Config
from mappo_epc.networks import Pooling
from marl_epc.envs import spec_of
from marl_epc.envs.base import SEAT_CODE_BITS, Entity, Layout
from marl_epc.nn.kernels import nearness as kernel
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.nearness import GAIN, MOST_VALUES, RADIUS, Nearness
from marl_epc.nn.stacked import Seats
from marl_epc.utils.compute import torch_settings

ROBOTS = dict(env="python:benchmarks.robots:Robots", team_size_arg="robots", num_agents=3)


def fitted(layout, data, sets=(0,)):
    scaler = Nearness(Seats(sets), layout)
    scaler.observe(data, None)
    return scaler


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_an_offset_at_the_radius_is_half_near_in_any_units(unit):
    data = unit * torch.tensor([[[3.0, 4], [5, 0], [4, -3], [0, 5]]])  # all 5 away, and not centred
    offsets = unit * RADIUS * torch.tensor([[[0.0, 0], [3, -4]]])
    features = fitted(Layout((), own=2), data)(offsets)[0, :, :3] / GAIN
    expected = torch.tensor([[1, 0, 0], [0.5, 0.6, -0.8]])
    torch.testing.assert_close(features, expected, atol=1e-3, rtol=0)


def test_three_values_are_near_only_together():
    scaler = fitted(Layout((), own=3), noise(1, 500, 3))
    pair, triple = scaler(torch.tensor([[[0, 0, 3.0], [0, 0, 0]]]))[0, :, [0, 6]].T / GAIN
    assert pair.min() > 0.99 and triple[0] < 0.02 and triple[1] > 0.99


def test_flags_get_no_features_and_stay_last():
    data = noise(1, 50, 6)
    data[..., [2, 5]] = (data[..., [2, 5]] > 0).float()
    scaler = fitted(Layout((Entity("others", 3, 1, flagged=True),), own=3), data)
    member, own = scaler(data)[0].split([6, 13], dim=-1)
    assert torch.equal(member[:, -1], data[0, :, 2]) and torch.equal(own[:, -1], data[0, :, 5])
    assert own[:, [0, 2, 4]].all() and not own[:, [1, 3, 5, 6, 7, 8, 9]].any()


def test_pictures_and_very_wide_rows_are_left_as_they_are():
    picture = Entity("picture", 3, 16, grid=(4, 4))
    layout = Layout((picture,), own=MOST_VALUES + 1 + SEAT_CODE_BITS, has_seat_code=True)
    assert Nearness(Seats((0,)), layout).layout == layout


def test_an_outlier_is_far():
    scaler = fitted(Layout((), own=2), noise(1, 500, 2))
    assert scaler(torch.tensor([[[3e38, -torch.inf]]]))[..., :3].abs().max() < 0.1


@pytest.mark.parametrize("seed", range(9))
def test_the_kernel_agrees_with_torch(seed, monkeypatch):
    rng, calls, whole = np.random.default_rng(seed), [], kernel.widened
    monkeypatch.setattr(kernel, "widened", lambda *given: calls.append(1) or whole(*given))
    widths = rng.choice([1, 2, 3, 5, 17, 18, 40], 2).tolist()
    entities = (Entity("a", widths[0], int(rng.integers(4))), Entity("b", 4, 2, flagged=True))
    layout = Layout(entities, own=widths[1])
    data = noise(3, 21, layout.size, seed=seed) + 0.3
    scaler = fitted(layout, data, [(0, 1, 2), (0, 0, 0), (0, 1, 1)][seed % 3])
    with torch_settings(1):
        fast = scaler(data)
    with plain_torch():
        torch.testing.assert_close(fast, scaler(data), atol=1e-4, rtol=1e-4)
    assert len(calls) == 1 and fast.shape[-1] == scaler.layout.size


LEARNERS = [
    ("mappo", {}),
    ("mappo", dict(dict_sets=False)),
    ("mappo", dict(dict_sets=False, kan=True)),
    ("maddpg", dict(nearness=True)),
    ("qmix", dict(nearness=True, env="python:examples.drones:Drones", team_size_arg="drones")),
]


@pytest.mark.parametrize(("algorithm", "options"), LEARNERS)
def test_features_are_ignored_at_first_and_then_learned(algorithm, options):
    def effect(policy):
        inputs = noise(3, 50, spec.inputs.size)
        policy.scaler.observe(inputs, None)
        with_features = policy(inputs)
        policy.scaler.table[:, 3::2] = 0
        return (with_features - policy(inputs)).abs().max()

    config = config_of(algorithm, **ROBOTS | options)
    spec = spec_of(config, 3)
    assert effect(config.make_policy(spec)) == 0 < effect(played(config).learner.policy)


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
def test_actions_can_aim_at_entities_that_have_features(algorithm):
    hunt = dict(env="python:aim_env:Hunt", team_size_arg="hunters", env_args={"values": 3})
    team = team_of(played(config_of(algorithm, **hunt, nearness=True, share_parameters=True)))
    assert team.policy.pointer.spec.target_set.width == 3 + 10
    assert onnx_of(team, per_agent=True)  # the export checks its graph against the team


def test_an_exported_agent_has_the_features_for_any_number_of_others():
    config = config_of("mappo", **ROBOTS, share_parameters=True, policy_lr=0.1)
    team = team_of(played(config))
    graph = onnxruntime.InferenceSession(onnx_of(team, per_agent=True))
    others, goal = 0.2 * noise(4, 7, 5), 0.2 * noise(4, 3, seed=1)
    given = {"others": others.numpy(), "goal": goal.numpy(), "seat": np.zeros(4, np.int64)}
    own = torch.cat([goal, torch.zeros(4, SEAT_CODE_BITS)], dim=1)
    larger = config.make_policy(spec_of(config, 8))
    larger.load_state_dict(team.policy.state_dict(), strict=False)
    expected = larger(torch.cat([others.flatten(1), own], dim=1)[None])[0]
    np.testing.assert_allclose(graph.run(["logits"], given)[0], expected.detach(), atol=1e-4)


def test_a_users_network_gets_a_flat_observation_without_features():
    config = config_of("mappo", **ROBOTS, dict_sets=False, actor_network="examples.network:Gated")
    spec = spec_of(config, 3)
    assert config.make_policy(spec).scaler.layout == spec.inputs
    assert config.make_critic(spec).scaler.layout.size > spec.state.size


def test_a_warm_start_from_an_earlier_release_goes_on_without_features(tmp_path):
    stored = ROOT / "tests" / "stored_runs" / "v4-drones-stopped"
    with pytest.warns(UserWarning, match="unfinished"):
        old = marl_epc.load_team(stored, trust=True).config
    kept = dict(env=old.env, team_size_arg=old.team_size_arg, env_args=old.env_args)
    options = {k: v for k, v in TINY["mappo"].items() if k != "hidden_dim"} | kept
    options |= dict(stages=1, parallel_games=1, embed_dim=old.embed_dim, warm_start=str(stored))
    marl_epc.train("mappo", **options, run_dir=tmp_path, quiet=True, trust=True)
    assert not old.nearness and not marl_epc.load_team(tmp_path).config.nearness


def test_a_pooled_value_adds_the_mean_team_term_of_the_agents_side():
    outputs = torch.tensor([[[1.0, 10]], [[2, 20]], [[3, 60]]])
    spec = spec_of(config_of("mappo", **ROBOTS), 3)
    assert Pooling(spec)(outputs).flatten().tolist() == [31, 32, 33]
    rivals = dataclasses.replace(spec, sides=("a", "b", "a"))
    assert Pooling(rivals)(outputs).flatten().tolist() == [36, 22, 38]


@pytest.mark.parametrize(("critic", "sees"), [("pooled", True), ("local", False)])
def test_only_a_pooled_value_follows_what_a_teammate_sees_of_the_others(critic, sees):
    config = config_of("mappo", **ROBOTS, critic=critic)
    spec = spec_of(config, 3)
    network, inputs = config.make_critic(spec), noise(3, 5, spec.state.size)
    inputs = inputs if sees else inputs[..., : spec.inputs.size]
    changed = inputs.clone()
    changed[2, :, 0] += 1
    assert torch.equal(network(inputs)[0], network(changed)[0]) != sees


def test_a_class_with_its_own_critics_keeps_the_summary_of_the_other_agents():
    class Own(Config):
        def make_critic(self, spec):
            return super().make_critic(spec)

    own, ours = (cls.from_options(ROBOTS) for cls in (Own, Config))
    assert (own.critic, ours.critic) == ("central", "pooled")
    assert spec_of(own, 3).state.own - spec_of(ours, 3).state.own == 3

"""Box and MultiDiscrete actions."""

import math

import aim_env
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import TINY, assert_resumes_exactly, config_of, onnx_of, played, summary_of, team_of
from torch import distributions as reference

import marl_epc
from marl_epc.config import config_class
from marl_epc.envs import spec_of
from marl_epc.envs.actions import Bounds
from marl_epc.errors import UsageError
from marl_epc.nn.categorical import masked
from marl_epc.nn.distributions import Box, Categorical, MultiCategorical
from marl_epc.nn.stacked import Seats

close = torch.testing.assert_close
THRUSTS = dict(env="spread", env_args={"actions": "continuous"})


def aim(kind):
    return dict(env="pettingzoo:aim_env", env_args={"kind": kind})


def drawn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def box_of(low, high, noise=None):
    return Box(Seats((0,)), Bounds(np.array([low]), np.array([high])), noise)


def test_choices_agree_with_torch():
    masks = drawn(2, 9, 5) > -0.8
    masks[..., [0, 3]] = True
    logits, others = masked(drawn(2, 9, 5), masks), masked(drawn(2, 9, 5).flip(1), masks)
    ours, theirs = MultiCategorical(logits, masks, (3, 2)), []
    for each in (logits, others):
        theirs.append([reference.Categorical(logits=part) for part in each.split([3, 2], dim=-1)])
    (first, second), actions = theirs[0], ours.sample(torch.Generator().manual_seed(0))
    close(
        ours.log_prob(actions), first.log_prob(actions[..., 0]) + second.log_prob(actions[..., 1])
    )
    close(ours.entropy(), first.entropy() + second.entropy())
    close(
        ours.kl(MultiCategorical(others, masks, (3, 2))), sum(map(reference.kl_divergence, *theirs))
    )
    close(Categorical(logits[..., :3]).entropy(), first.entropy())
    assert masks.gather(-1, actions + torch.tensor([0, 3])).all()


def test_a_gaussian_agrees_with_torch():
    box, outputs = box_of([-np.inf] * 3, [np.inf] * 3), drawn(1, 20, 3)
    box.spread.data = drawn(1, 1, 3)
    ours, theirs = box(outputs), reference.Normal(outputs, box.spread.sigmoid())
    actions = ours.sample(torch.Generator().manual_seed(0))
    close(ours.log_prob(actions), theirs.log_prob(actions).sum(-1))
    close(ours.entropy(), theirs.entropy().sum(-1))
    shifted = reference.Normal(outputs + 1, theirs.scale)
    close(ours.kl(box(outputs + 1)), reference.kl_divergence(theirs, shifted).sum(-1))


def test_a_bound_has_the_probability_of_its_tail():
    box = box_of([2, 0], [5, 0])  # the second axis is padding

    def chance(actions):
        outputs = torch.full((1, len(actions), 2), 0.8)
        return box(outputs).log_prob(torch.stack([actions, 0 * actions], -1)[None])[0].exp()

    inner = torch.linspace(-0.9999, 0.9999, 2001)
    low, high = chance(torch.tensor([-1.0, 1.0])).tolist()
    assert torch.trapezoid(chance(inner), inner).item() + low + high == pytest.approx(1, abs=1e-3)
    normal = reference.Normal(math.tanh(0.8), 0.5)
    assert high == pytest.approx(1 - normal.cdf(torch.tensor(1.0)).item(), rel=1e-4)
    samples = box(torch.full((1, 20_000, 2), 0.8)).sample(torch.Generator().manual_seed(0))
    assert (samples[..., 0] == 1).float().mean().item() == pytest.approx(high, abs=0.01)
    assert not samples[..., 1].any()


def test_standard_units_span_each_kind_of_axis():
    bounds = Bounds(np.array([[2, 1, -np.inf, -3e38]]), np.array([[5, np.inf, -2, 3e38]]))
    assert bounds.in_own_units(np.array([[[-1, 0, 0, -7], [1, 4, 4, 7]]])).tolist() == [
        [[2, 1, -2, -7], [5, 5, -6, 7]]
    ]


def test_softening_widens_a_gaussian_and_keeps_its_mean():
    config = config_of("mappo", **THRUSTS)
    policy = config.build_policy(spec := spec_of(config, 2))
    policy.distribution.spread.data[:] = torch.tensor(0.1).logit()
    before = policy(inputs := drawn(2, 3, spec.inputs.size))
    policy.soften(0.25)
    close(policy.distribution(before).deviation, torch.full((2, 1, 5), 0.2))
    close(policy(inputs), before)


LEARNING = {
    "mappo": dict(total_steps=3200, num_envs=16, rollout_steps=4, policy_lr=0.02, gamma=0),
    "maddpg": dict(total_steps=1600, num_envs=16, update_every=8, batch_size=64, gamma=0),
}


@pytest.mark.parametrize("kind", ["box", "parts"])
@pytest.mark.parametrize("algorithm", LEARNING)
def test_agents_with_unlike_spaces_learn_act_and_export(algorithm, kind):
    """The environment itself asserts that each action is in its space, and allowed."""
    options = LEARNING[algorithm] | dict(share_parameters=True, hidden_dim=16, eval_episodes=1)
    team = team_of(played(config_of(algorithm, **aim(kind), **options)))
    assert marl_epc.evaluate(team, 20, greedy=True)["mean_return"] > -3  # at random, about -8
    env = aim_env.Aim(kind)
    observations, infos = env.reset(seed=0)
    env.step(team.act_by_name(observations, infos))
    actions = team.act(observations, True, infos)

    frame = team.codec.encode(list(observations.values()), list(infos.values()))
    given = {"observations": frame.observations} | (
        {"masks": frame.masks} if kind == "parts" else {}
    )
    whole = onnxruntime.InferenceSession(onnx_of(team)).run(["actions"], given)[0]
    alone = onnxruntime.InferenceSession(onnx_of(team, True, 1))
    own = alone.run(["actions"], {k: v[1:] for k, v in given.items()} | {"seat": np.array([1])})[0]
    np.testing.assert_allclose(whole[0, :2], actions[0], atol=1e-4)
    np.testing.assert_allclose([whole[1], own[0]], [actions[1]] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("mappo", aim("box") | dict(memory="gru")),
        ("mappo", aim("parts")),
        ("maddpg", aim("box") | dict(networks="mean_field")),
        ("maddpg", aim("parts") | dict(networks="mlp")),
        ("maddpg", THRUSTS | dict(soft_actions=True, update_rule="plain")),
        ("mappo", THRUSTS | dict(env="swarm")),
    ],
)
def test_a_game_resumes_exactly(algorithm, options):
    assert_resumes_exactly(config_of(algorithm, **options))


@pytest.mark.parametrize("algorithm", LEARNING)
def test_two_sides_with_thrusts_are_crossed(algorithm, tmp_path):
    options = TINY[algorithm] | THRUSTS | dict(env="battle", num_agents=4, parallel_games=1)
    marl_epc.train(algorithm, run_dir=tmp_path, quiet=True, **options)
    result = marl_epc.evaluate(marl_epc.load_team(tmp_path), 2, opponent="random")
    is_deterministic = algorithm == "maddpg"
    assert (result["num_agents"], result["greedy"]) == (8, is_deterministic)
    assert summary_of(tmp_path)["plays_greedily"] == is_deterministic


@pytest.mark.parametrize("name", ["food_collection", "grassland", "spread", "swarm"])
def test_a_mixture_moves_as_the_mean_of_its_actions(name):
    def seen(kind, action):
        env = marl_epc.parallel_env(name, 5, actions=kind)
        env.reset(seed=0, options={"positions": np.linspace(-0.8, 0.8, 10).reshape(5, 2)})
        env.step(dict.fromkeys(env.agents, action))
        return env.gym_env.batched.velocities.copy()

    mixed = seen("continuous", np.array([0, 0.25, 0, 0.75, 0]))
    wanted = 0.25 * seen("discrete", 1) + 0.75 * seen("discrete", 3)
    np.testing.assert_allclose(mixed, wanted, atol=1e-5)
    with pytest.raises(UsageError, match="Box"):
        seen("continuous", np.full(5, 2.0))


def test_the_papers_preset_sends_soft_mixtures():
    layers = dict(preset="paper", env="food_collection", stages=1, num_agents=3)
    config = config_class("maddpg").from_options(layers)
    spec = spec_of(config, 3)
    team = marl_epc.teams.team.Team(config, spec, config.build_policy(spec), seed=0)
    actions = np.array(team.act(np.zeros((3, spec.observation.size))))
    np.testing.assert_allclose(actions.sum(axis=1), 1, atol=1e-5)
    assert (actions > 0).all() and not np.allclose(actions[0], actions[1])


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("mappo", aim("mixed"), "one kind of action"),
        ("qmix", aim("box"), "needs Discrete ones.*mappo_epc"),
        ("qmix", aim("parts"), "MultiDiscrete"),
        ("maddpg", dict(action_noise=0.1), "no effect without continuous"),
        ("maddpg", aim("box") | dict(soft_actions=True), "from 0 to 1"),
    ],
)
def test_what_cannot_work_is_refused(algorithm, options, message):
    with pytest.raises(UsageError, match=message):
        marl_epc.train(algorithm, explain=True, **options)

import numpy as np
import pytest
import torch
from helpers import config_of, played, same, weights_of

import marl_epc
from marl_epc.config import config_class
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.nn.training import from_sqrt_scale
from marl_epc.training.replay import JointObservations
from marl_epc.utils.compute import torch_settings


@pytest.fixture(autouse=True)
def one_thread():
    with torch_settings(1):
        yield


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("mappo", {}),
        ("mappo", {"share_parameters": True}),
        ("mappo", {"critic": "local"}),
        ("mappo", {"kan": True}),
        ("maddpg", {"actor_gradient": "gumbel"}),
        ("maddpg", {"actor_gradient": "exact"}),
    ],
)
def test_two_agents_learn_to_reach_the_treasure(algorithm, options, tmp_path):
    """Random play succeeds in under 1% of episodes."""
    summary = marl_epc.train(
        algorithm,
        num_agents=2,
        stages=1,
        stop_at_success=0.95,
        run_dir=tmp_path,
        quiet=True,
        **options,
    )
    assert summary["evaluation"]["success_rate"] >= 0.85
    assert summary["stages"][0]["games"][0]["ending"] == "success"


@pytest.mark.parametrize(("ending", "expected"), [("truncate", 5), ("terminate", 1)])
@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_a_time_limit_is_not_a_termination(algorithm, ending, expected):
    """One-step episodes with reward 1 are worth 1 / (1 - gamma) only if they are cut short."""
    toy = dict(env="pettingzoo:toy_env", env_args={"ending": ending, "length": 1}, gamma=0.8)
    toy["share_parameters"] = False
    quick = {
        "mappo": dict(total_steps=1200, rollout_steps=1, minibatches=1, value_lr=0.02)
        | dict(max_policy_train_iters=1, value_train_iters=2),
        "maddpg": dict(total_steps=1200, update_every=8, tau=0.5),
    }
    game = played(config_of(algorithm, **toy, **quick[algorithm], eval_episodes=1))
    learner, view = game.learner, game.episodes.view
    with torch.no_grad():
        if algorithm == "mappo":
            values = learner.value_of(torch.as_tensor(view.state))
        else:
            moment = JointObservations(torch.ones(1, 4), torch.zeros(2, 1, dtype=torch.long))
            situation = learner.critic.context(moment, moment.row_of)
            roots = learner.critic(situation, torch.eye(3)[moment.row_of[:, None]])
            values = from_sqrt_scale(roots) * learner.reward_unit()
    assert values.mean().item() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_the_seed_fixes_the_result(algorithm):
    first, again, other = (weights_of(played(config_of(algorithm, seed=s))) for s in (1, 1, 2))
    assert same(first, again) and not same(first, other)


@pytest.mark.parametrize("episodes", [1, 3, 21])
@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_an_episode_count_is_honoured(algorithm, episodes):
    game = played(config_of(algorithm, num_agents=4, episodes=episodes))
    assert (game.episodes.finished, game.episodes.steps) == (episodes, 10 * episodes)


@pytest.mark.parametrize("flushes", [False, True])
def test_an_evaluation_leaves_the_floating_point_mode_alone(flushes):
    torch.set_flush_denormal(flushes)
    marl_epc.evaluate(marl_epc.load_team("pretrained:pressureplate-4"), 1)
    assert (torch.tensor(1e-30) * 1e-10 == 0) == flushes


def test_the_original_presets_run(tmp_path):
    summary = marl_epc.train(
        "mappo", preset="original", max_steps=20, eval_episodes=2, workers=1, run_dir=tmp_path
    )
    assert [[game["episodes"] for game in s["games"]] for s in summary["stages"]] == [
        [1] * 3,
        [1] * 6,
    ]
    config = config_class("maddpg").from_options({"preset": "original"})
    assert (config.embed_dim, config.batch_size, config.episodes, config.tau) == (
        512,
        1024,
        1000,
        0.01,
    )
    short = {"episodes": 1, "batch_size": 32, "eval_episodes": 1, "update_every": 32}
    assert played(config.from_options({"preset": "original"}, short)).log.metrics


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_a_dead_agent_contributes_no_gradient(algorithm):
    """Agent 1 is dead throughout: its weights stay, and its actions do not reach agent 0's."""
    config = config_of(algorithm, **{"rollout_steps": 8} if algorithm == "mappo" else {})
    spec, results = spec_of(config, 2), []
    alive = np.repeat([[True], [False]], 8, axis=1)
    for reward in (0, 50):
        torch.manual_seed(0)
        learner = config.make_learner(spec, 8, 100, 0)
        before = {k: v.clone() for k, v in learner.networks.state_dict().items()}
        stream = Episodes(make_env(config, 2, 8, 0), 10, with_state=learner.needs_state)
        for _ in range(8):
            step = stream.step(learner.act(stream.view))
            step.rewards[1], step.actions[1] = reward, reward % 3
            dead = {name: getattr(step, name)._replace(alive=alive) for name in ("before", "after")}
            learner.record(step._replace(**dead))
        learner.update(0)
        results.append({k: v.numpy() for k, v in learner.networks.state_dict().items()})
        assert all(np.array_equal(before[k][1], v[1]) for k, v in results[-1].items())
        assert any(not np.array_equal(before[k][0], v[0]) for k, v in results[-1].items())
    assert same(*results)

"""Every option that may change a result does."""

import functools
import json
import tempfile
import zlib
from pathlib import Path

import pytest
from helpers import TINY, config_of, played, weights_of

import marl_epc
from marl_epc.config import config_class
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.utils.options import options_of

SHOWN, NET = dict(env="python:twin_env:Shown"), "examples.network:Gated"
SETS = SHOWN | dict(team_size_arg="size", env_args={"seen": "sets"})
PICTURE, BOX = SHOWN | dict(env_args={"seen": "picture"}), dict(env="python:twin_env:Watts")
SHOWN["num_agents"] = PICTURE["num_agents"] = 4
ROBOTS = dict(env="python:benchmarks.robots:Robots", team_size_arg="robots")
DRONES = dict(env="python:examples.drones:Drones", team_size_arg="drones")
GROWN = dict(stages=2, parallel_games=1)
BOLD, BRED = GROWN | dict(fine_tuning="bold"), dict(stages=2, parallel_games=2)
THRUSTS = dict(env="spread", env_args={"actions": "continuous"})
SHARED = dict(gamma=0.5, lr_decay=0.9, max_grad_norm=1e-3, hidden_dim=4, actor_network=NET)
BONUS = dict(entropy_coef=5, entropy_decay=0.9, barrier=3, critic_warm_up=0.5)
REPLAY = dict(learning_rate=0.05, tau=0.9, n_step=2, batch_size=8, buffer_size=32, buffer_gb=1e-6)
REPLAY |= dict(recency=1, learning_starts=100, update_every=8, priority=0.6)

CHANGES = [  # a learner, the options that the changes need, and the changes, each tried alone
    ("mappo", {}, SHARED | BONUS | dict(env="swarm", env_args={"features": "raw"}, frame_stack=2)),
    ("mappo", {}, dict(num_agents=3, max_steps=7, share_parameters=True, num_envs=4, seed=1)),
    ("mappo", {}, dict(agents_at_once=4, team_reward=1, total_steps=32, critic="local", kan=True)),
    ("mappo", {}, dict(critic_network=NET, memory="gru", rollout_steps=3, minibatches=3)),
    (
        "mappo",
        {},
        dict(max_policy_train_iters=2, value_train_iters=2, policy_lr=0.05, value_lr=0.05),
    ),
    ("mappo", {}, dict(gae_lambda=0.1, ppo_clip_val=1e-4, value_clip=1e-4, value_transform="none")),
    ("mappo", {}, dict(target_kl_div=1e-9, eval_every=8, eval_episodes=3)),
    ("mappo", {"total_steps": None, "episodes": 2}, dict(episodes=3)),
    ("mappo", {"kan": True}, dict(grid_size=3, spline_order=2, spline_penalty=1)),
    ("mappo", SHOWN, dict(scaling="bounds", entity_layout="1,1x1", success="termination")),
    ("mappo", SHOWN | {"keep": "last"}, dict(sides=["wheel", "hand"])),
    ("mappo", SETS, dict(dict_sets=False, embed_dim=4)),
    ("mappo", ROBOTS, dict(nearness=False)),
    ("maddpg", ROBOTS, dict(nearness=False)),
    ("qmix", DRONES, dict(nearness=False)),
    ("mappo", ROBOTS | GROWN, dict(freeze_scaling=True)),
    ("maddpg", ROBOTS | GROWN, dict(freeze_scaling=True)),
    ("qmix", DRONES | GROWN, dict(freeze_scaling=True)),
    ("mappo", GROWN, dict(fine_tuning="bold")),
    ("mappo", PICTURE, dict(images="flat")),
    (
        "mappo",
        dict(env="python:habit_env:Plain", env_args={"shape": [3, 4, 4]}),
        dict(channels="last"),
    ),
    ("mappo", dict(env="python:aim_env:Relay"), dict(critic_state="none")),
    (
        "mappo",
        dict(env="python:twin_env:Zoo", env_args={"script": 0}, num_agents=3),
        dict(time_limit_is="truncation"),
    ),
    (
        "mappo",
        dict(env="pettingzoo:declared_env", env_args={"is_strict": False}),
        dict(turns="parallel"),
    ),
    ("mappo", BOX, dict(far_bound=1e6)),
    (
        "mappo",
        dict(env="pettingzoo:toy_env", team_size_arg="size"),
        dict(growing_args={"length": "N"}),
    ),
    ("mappo", GROWN, dict(stages=3, sizes=[2, 3], parallel_games=2, first_games=2, kin_pooling=0)),
    ("mappo", BOLD | {"num_agents": 4}, dict(soften=0.1, seating="end_to_end")),
    ("mappo", BRED, dict(pairs=2, mutate=["gamma"], evolving_stages=1)),
    ("maddpg", {}, SHARED | BONUS | REPLAY | dict(embed_dim=4, networks="mlp", logit_penalty=1)),
    ("maddpg", {}, dict(actor_gradient="gumbel", update_rule="plain", team_reward=1)),
    ("maddpg", {"actor_gradient": "gumbel"}, dict(temperature=0.3)),
    ("maddpg", THRUSTS, dict(action_noise=0.1, soft_actions=True)),
    (
        "qmix",
        {"total_steps": 320},
        SHARED | dict(mixer="vdn", epsilon=0.9, temperature=9, exploration_decay=0.9),
    ),
    (
        "qmix",
        {"total_steps": 320},
        dict(exploring=0.1, rollout_steps=3, minibatches=3, passes=2, td_lambda=0.1),
    ),
    ("qmix", {"total_steps": 320}, dict(replay=True)),
    ("qmix", dict(replay=True, batch_size=16, update_every=32), REPLAY | dict(embed_dim=4)),
]
ELSEWHERE = {
    "budgets": "test_the_papers_preset",
    "crossing": "test_the_best_team_is_bred_for_both_halves",
    "grow_to": "test_a_run_stops_by_itself_and_says_why",
    "keep": "test_training_that_does_harm_is_undone",
    "selection": "test_a_team_that_succeeds_outranks_one_that_never_does",
    "shake": "test_a_game_is_shaken_only_when_it_stalls_without_success",
    "stop_at_success": "test_two_agents_learn_to_reach_the_treasure",
    "team_size_arg": "test_other_arguments_grow_with_the_team",
    "warm_start": "test_training_that_does_harm_is_undone",
    "env_workers": "test_copies_in_workers_are_closed",
    "device": "tests/test_gpu.py",
    "threads": "it changes only the order of sums",
}


@functools.cache
def outcome(algorithm, text):
    options = json.loads(text)
    if "parallel_games" not in options:
        game = played(config_of(algorithm, **options))
        weights, scores = [weights_of(game)], [row.get("eval") for row in game.log.rows]
    else:
        with tempfile.TemporaryDirectory() as run:
            given = {k: v for k, v in (TINY[algorithm] | options).items() if k != "stages"}
            given |= {} if "sizes" in given else {"stages": options["stages"]}
            marl_epc.train(algorithm, **given, run_dir=run, quiet=True)
            weights, scores = [*map(weights_of, sorted(Path(run).rglob("latest.npz")))], []
    return [zlib.crc32(each.tobytes()) for team in weights for each in team.values()], scores


@pytest.mark.parametrize(("algorithm", "base", "changes"), CHANGES)
def test_each_change_alters_the_result(algorithm, base, changes):
    base = {"total_steps": 96} | base
    usual = outcome(algorithm, json.dumps(base))
    same = [k for k, v in changes.items() if outcome(algorithm, json.dumps(base | {k: v})) == usual]
    assert not same


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
def test_no_option_is_left_out(algorithm):
    """What shared code reads is tried with one learner."""
    common = options_of(marl_epc.config.Config).keys()
    tried = {k for name, _, changes in CHANGES for k in changes if name == algorithm or k in common}
    assert not options_of(config_class(algorithm)).keys() - {*tried, *ELSEWHERE, *EXECUTION_OPTIONS}

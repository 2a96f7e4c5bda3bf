"""`--device cuda`, where there is a GPU."""

import math

import pytest
import torch
from helpers import TINY, config_of, summary_of, weights_of

import marl_epc
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils import storage

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

PICTURES = dict(env="pettingzoo:odd_env", env_args={"habit": "picture"}, stages=1)
FOR_BOTH = {
    "defaults": {},
    "shared": dict(share_parameters=True),
    "sets": dict(env="food_collection", num_agents=3),
    "two sides": dict(env="battle", num_agents=4, pairs=2, eval_episodes=2),
    "masks": dict(env="pettingzoo:toy_env", stages=1),
    "pictures": PICTURES,
    "frames": dict(frame_stack=2),
    "gentle": dict(fine_tuning="gentle"),
    "targets": dict(env="python:aim_env:Hunt", team_size_arg="hunters"),
}
ACTIONS = {
    kind: dict(env="pettingzoo:aim_env", env_args={"kind": kind}, stages=1)
    for kind in ("box", "parts")
}
VARIANTS = {
    "qmix": FOR_BOTH | {"priority": dict(replay=True, batch_size=16, priority=0.6)},
    "mappo": FOR_BOTH | ACTIONS | {"kan": dict(kan=True), "memory": dict(memory="gru")},
    "maddpg": FOR_BOTH
    | ACTIONS
    | {name: dict(networks=name, stages=1) for name in ("mlp", "mean_field")}
    | {"gumbel": dict(actor_gradient="gumbel")},
}
every_variant = pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        pytest.param(algorithm, options | {"device": "cuda"}, id=f"{algorithm}, {name}")
        for algorithm, variants in VARIANTS.items()
        for name, options in variants.items()
    ],
)


@every_variant
def test_a_run_finishes_and_its_team_plays_on_the_cpu(algorithm, options, tmp_path):
    marl_epc.train(algorithm, run_dir=tmp_path, quiet=True, **TINY[algorithm] | options)
    assert math.isfinite(summary_of(tmp_path)["evaluation"]["mean_return"])
    team = marl_epc.load_team(tmp_path)
    assert (team.config.device, team.device.type) == ("cuda", "cpu")
    assert math.isfinite(marl_epc.evaluate(team, 2)["mean_return"])


@every_variant
def test_a_game_goes_on_from_its_checkpoint(algorithm, options):
    config = config_of(algorithm, **TINY[algorithm] | options)
    whole, resumed = (Game(Job(config, 0, 0)) for _ in range(2))
    while whole.progress < 0.5:
        whole.iterate()
    saved = storage.pack("game state", saved_state(whole))
    restore(resumed, storage.unpack("game state", saved))
    for game in (whole, resumed):
        while not game.ending:
            game.iterate()
        assert game.ending == "budget"
        assert all(weights.is_cuda for weights in game.learner.networks.parameters())
        game.learner.networks.cpu()
    torch.testing.assert_close(weights_of(resumed), weights_of(whole), atol=1e-4, rtol=0)


@every_variant
@pytest.mark.filterwarnings("error:.*deterministic")
def test_a_seed_gives_the_same_weights_twice(algorithm, options, tmp_path):
    for name in "ab":
        marl_epc.train(algorithm, run_dir=tmp_path / name, quiet=True, **TINY[algorithm] | options)
    first, second = (marl_epc.load_team(tmp_path / name).policy.state_dict() for name in "ab")
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert not torch.are_deterministic_algorithms_enabled()

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from mappo_epc.losses import generalised_advantages
from marl_epc.cli.train import read_layers
from marl_epc.config import config_class
from marl_epc.deploy.export import exported
from marl_epc.teams.genome import Genome
from marl_epc.teams.team import Team
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils.storage import pack, unpack

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT.parent / "shared" / "reference"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="no recorded data")

SMALL = dict(num_agents=2, num_envs=8, eval_episodes=4, max_steps=10, hidden_dim=8, workers=1)
ONE_GAME = {
    "mappo": SMALL | dict(stages=1, total_steps=320, rollout_steps=4),
    "maddpg": SMALL | dict(stages=1, total_steps=160, batch_size=16, update_every=32),
    "qmix": SMALL | dict(stages=1, total_steps=320, replay=False),
}
TINY = {name: options | dict(stages=2, parallel_games=2) for name, options in ONE_GAME.items()}


def config_of(algorithm, **options):
    return config_class(algorithm).from_options(ONE_GAME[algorithm], options)


def read_config(cls, name, words, defaults):
    return cls.from_options(*read_layers(cls, name, words, defaults)[0])


def toy(tmp_path, fault=None, **options):
    """The options of a run in the toy environment, whose fault is armed."""
    (tmp_path / "trigger").touch()
    arguments = {"fault": fault, "trigger": str(tmp_path / "trigger"), "after": 20}
    arguments |= options.pop("env_args", {})
    return (
        ONE_GAME["mappo"]
        | dict(env="pettingzoo:toy_env", env_args=arguments, eval_episodes=1)
        | options
    )


def played(config):
    game = Game(Job(config, 0, 0))
    while not game.ending:
        game.iterate()
    return game


def assert_resumes_exactly(config, stage=0, clone=None):
    whole, resumed = (Game(Job(config, stage, 0, start=clone)) for _ in range(2))
    while whole.progress < 0.5:
        whole.iterate()
    restore(resumed, unpack("game state", pack("game state", saved_state(whole))))
    halfway = {name: each.copy() for name, each in weights_of(whole).items()}
    for game in (whole, resumed):
        while not game.ending:
            game.iterate()
    assert same(weights_of(whole), weights_of(resumed))
    assert not same(weights_of(whole), halfway)


def advantages_of(game, values, last_values, gamma, gae_lambda):
    """The rollout that a game has recorded and its advantages, both flat, for given values."""
    rollout = game.learner.buffer.take(lambda _: (values, last_values))
    return rollout.flattened(), generalised_advantages(rollout, gamma, gae_lambda).flatten(1)


def team_of(game):
    return Team(game.config, game.spec, game.learner.policy, seed=0)


def onnx_of(team, per_agent=False, seat=None, greedy=True):
    return exported(team, 1, greedy, per_agent, seat)[0]


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def weights_of(source):
    if isinstance(source, Game):
        return {k: v.numpy() for k, v in source.learner.networks.state_dict().items()}
    return Genome.read(Path(source)).weights


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def assert_same_run(first, second):
    """Every game's last weights, and the final result."""
    files = sorted(path.relative_to(first) for path in first.glob("stage-*/game-*/latest.npz"))
    assert files
    for name in [*files, "team.npz"]:
        assert same(weights_of(first / name), weights_of(second / name)), name
    for key in ("evaluation", "env_steps"):
        assert summary_of(first)[key] == summary_of(second)[key]


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def start(*words, cwd=ROOT, first_path=ROOT):
    paths = (first_path, ROOT, ROOT / "tests")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, *map(str, words)]
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return subprocess.Popen(command, cwd=cwd, env=environment, **pipes)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)

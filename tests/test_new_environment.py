"""The recipe for a built-in environment in docs/extending.md works as it is written."""

import re

import numpy as np
import onnxruntime
import pytest
from helpers import ROOT, assert_resumes_exactly, config_of

import marl_epc
from examples import rendezvous
from marl_epc.cli.commands import main
from marl_epc.envs.registry import REGISTRY, Entry


@pytest.fixture(autouse=True)
def registered():
    section = (ROOT / "docs/extending.md").read_text().partition("## A built-in environment")[2]
    entry = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    exec(entry, {"REGISTRY": REGISTRY, "Entry": Entry, "rendezvous": rendezvous})
    yield
    del REGISTRY["rendezvous"]


def test_the_example_grows_learns_and_exports(in_tmp):
    options = dict(sizes=[2, 4], parallel_games=1, workers=1, share_parameters=True, quiet=True)
    summary = marl_epc.train("mappo", env="rendezvous", run_dir="run", **options)
    assert summary["evaluation"]["success_rate"] > 0.8
    assert main(["replay", "run", "--out", "team.gif"]) == 0
    assert main(["export", "run", "--out", "team.onnx", "--greedy", "--episodes", "2"]) == 0

    seen = np.float32([[cell, 0, 1, 7, 8] for cell in (0, 1, 7, 8)])
    (actions,) = onnxruntime.InferenceSession("team.onnx").run(["actions"], {"observations": seen})
    assert actions.tolist() == [2, 2, 0, 0]  # towards the middle


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
def test_the_example_resumes_exactly_with_every_learner(algorithm):
    assert_resumes_exactly(config_of(algorithm, env="rendezvous"))


def test_the_example_checks_its_size_and_arguments():
    env = marl_epc.parallel_env("rendezvous", 3, length=5, render_mode="ansi")
    assert env.reset(seed=0)[0]["agent_0"].shape == (4,) and len(env.render()) == 5
    with pytest.raises(marl_epc.UsageError, match="2 to 64 agents, not 1"):
        marl_epc.parallel_env("rendezvous", 1)
    with pytest.raises(marl_epc.UsageError, match="length"):
        marl_epc.parallel_env("rendezvous", length=1)

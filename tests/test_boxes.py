"""The tutorial's environment."""

import importlib.util

import numpy as np
import pytest
from helpers import REFERENCE
from pettingzoo.test import parallel_api_test

from examples.boxes import Boxes

ORIGINAL = REFERENCE.with_name("awkward") / "boxes.py"


def test_a_box_needs_two_robots_and_eight_pushes():
    parallel_api_test(env := Boxes(2), 50)
    env.reset(seed=0)
    env.boxes[:], env.robots[:] = [0.5, 0.5], [[0.4, 0.5], [0.4, 0.1]]
    waiting = dict.fromkeys(env.agents, 0)
    assert env.step(waiting)[1]["robot_0"] == pytest.approx(-0.1 * (0.1 + 0.17**0.5) / 2)
    env.robots[1] = env.robots[0]
    ends = [env.step(waiting)[2]["robot_0"] for _ in range(8)]
    assert ends == [False] * 7 + [True] and not env.agents


@pytest.mark.skipif(not ORIGINAL.exists(), reason="no original")
def test_it_plays_as_its_original():
    module = importlib.util.module_from_spec(
        spec := importlib.util.spec_from_file_location("original", ORIGINAL)
    )
    spec.loader.exec_module(module)
    envs, rng = (Boxes(8), module.BoxPush(8)), np.random.default_rng(0)
    for seed in range(5):
        (seen, _), _ = (env.reset(seed) for env in envs)
        while envs[0].agents:
            # Most moves lead towards a box, so that some are delivered.
            gaps = {a: seen[a][3 + 3 * (i // 2) :][:2] for i, a in enumerate(envs[0].agents)}
            best = {a: 1 + int(np.argmax([x, -x, y, -y])) for a, (x, y) in gaps.items()}
            actions = {a: move if rng.random() < 0.8 else 0 for a, move in best.items()}
            (seen, rewards, *rest), theirs = (env.step(actions) for env in envs)
            np.testing.assert_allclose([*seen.values()], [*theirs[0].values()], atol=1e-6)
            assert rewards == pytest.approx(theirs[1]) and rest == list(theirs[2:])
    assert rest[-1]["robot_0"]["delivered"] > 0

"""Each built-in environment's features give the same values in NumPy, in torch and in ONNX."""

import io
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ROOT

from marl_epc.envs.registry import REGISTRY, make_built_in
from marl_epc.envs.smax import env as smax
from marl_epc.envs.smax.features import relations
from marl_epc.envs.smax.rules import MOVES, NEAREST_ALLIES, OWN_SEEN, UNIT_SEEN

RAW = ("pressureplate", "food_collection", "spread", "grassland", "battle")
CASES = [(name, {}) for name in REGISTRY if name != "smax"]
CASES += [(name, {"features": "raw"}) for name in RAW]


class Traced(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.features = features

    def forward(self, observations, seats):
        return self.features(observations, seats) + 0


def assert_same_everywhere(spec, observations, seats):
    """The graph is traced on two rows, and then run on all rows and on none."""
    expected, tensors = spec.features(observations, seats), map(torch.tensor, (observations, seats))
    tensors, file, names = tuple(tensors), io.BytesIO(), ["observations", "seats"]
    assert expected.shape == (len(seats), spec.inputs.size) and expected.dtype == np.float32
    np.testing.assert_allclose(spec.features(*tensors), expected, atol=1e-5)

    options = dict(input_names=names, dynamic_axes={name: {0: "rows"} for name in names})
    examples = tuple(each[:2] for each in tensors)
    torch.onnx.export(
        Traced(spec.features), examples, file, dynamo=False, opset_version=15, **options
    )
    session = onnxruntime.InferenceSession(file.getvalue())
    used = [each.name for each in session.get_inputs()]
    assert ("seats" in used) == spec.features_use_seat
    for rows in (len(seats), 0):
        given = {"observations": observations[:rows], "seats": seats[:rows]}
        (inputs,) = session.run(None, {name: given[name] for name in used})
        np.testing.assert_allclose(inputs, expected[:rows], atol=1e-5, strict=True)


@pytest.mark.filterwarnings("ignore")  # the tracer warns of each shape that it fixes
@pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
def test_features_are_the_same_in_numpy_torch_and_onnx(name, arguments):
    env, rng = make_built_in(name, arguments, 10, 4, 0), np.random.default_rng(0)
    for _ in range(20):
        env.step(rng.integers(5, size=(10, 4)))
    observations = env.view().observations.reshape(40, -1)
    assert_same_everywhere(env.spec, observations, np.arange(10).repeat(4))


def battle_observations(allies, enemies, rows=200):
    """Random SMAX observations, with units that are absent and units equally far away."""
    rng = np.random.default_rng(allies)
    units = rng.random((rows, allies - 1 + enemies, UNIT_SEEN))
    units[..., 1:3] = rng.integers(-4, 5, units[..., 1:3].shape) / 8
    for side, targets in ((units[:, : allies - 1], enemies), (units[:, allies - 1 :], allies)):
        actions = rng.integers(MOVES - 2, MOVES + targets, side.shape[:2])
        side[..., 5] = actions * (actions >= MOVES) / (MOVES + targets - 1)
    units *= rng.random((*units.shape[:2], 1)) < rng.random((rows, 1, 1))
    own = rng.random((rows, OWN_SEEN)) * (rng.random((rows, 1)) < 0.9)
    return np.float32(np.hstack([units.reshape(rows, -1), own])), rng.integers(allies, size=rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("allies", "enemies"), [(2, 3), (5, 6), (27, 30)])
def test_the_compiled_smax_features_equal_their_definition(allies, enemies):
    observations, seats = battle_observations(allies, enemies)
    spec = smax._spec(allies, enemies, related=True)
    defined = relations(observations, seats, allies, enemies, min(allies - 1, NEAREST_ALLIES))
    np.testing.assert_allclose(spec.features(observations, seats), defined, atol=1e-5)
    assert_same_everywhere(spec, observations, seats)
    assert_same_everywhere(smax._spec(allies, enemies, related=False), observations, seats)


def test_playing_an_environment_does_not_import_torch():
    program = (
        "import sys, marl_epc\n"
        "for name in ('pressureplate', 'food_collection', 'battle'):\n"
        "    env = marl_epc.parallel_env(name)\n"
        "    env.reset(), env.state()\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)

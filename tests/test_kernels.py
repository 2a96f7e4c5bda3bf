"""Each compiled kernel against the torch code that defines it."""

import copy
import sys
import types

import numpy as np
import pytest
import torch
from helpers import ONE_GAME, start

from marl_epc import UsageError
from marl_epc.envs.base import Entity, Layout
from marl_epc.nn.attention import attend_rows
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.kan import KANLinear
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.stacked import MLP, Linear, Seats
from marl_epc.nn.training import Optimiser
from marl_epc.utils.compiled import _fingerprint, kernel
from marl_epc.utils.compute import torch_settings

SEATS = [Seats((0, 1, 2)), Seats((0, 0, 0)), Seats((0, 1, 1))]
GAMES = ["pressureplate", "swarm"]


@pytest.fixture(autouse=True)
def one_thread():
    with torch_settings(1), torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def autograd_nodes(tensor):
    """Collect the class names of all operations in the autograd graph that produced a tensor."""
    nodes, names = [tensor.grad_fn], set()
    for node in nodes:
        names.add(type(node).__name__)
        nodes += [each for each, _ in node.next_functions if each and each not in nodes]
    return names


def assert_agrees(compute, leaves, kernel):
    """Check that `compute` uses the named compiled kernel, and that its result and its gradients
    with respect to `leaves` match those of eager torch."""
    fast = compute()
    with plain_torch():
        eager = compute()
    assert f"{kernel}Backward" in autograd_nodes(fast) - autograd_nodes(eager)
    gradient = torch.randn(eager.shape[::-1]).permute(*reversed(range(eager.dim())))
    torch.testing.assert_close(fast, eager, atol=1e-4, rtol=1e-4)
    for ours, theirs in zip(
        *(torch.autograd.grad(y, leaves, gradient) for y in (fast, eager)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=2e-4 * float(theirs.abs().max() + 1), rtol=0)


def perturbed(network):
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


@pytest.mark.parametrize("seats", SEATS)
def test_layers_of_any_size(seats):
    rng = np.random.default_rng(0)
    for batch in (1, 7, 8, 129, 300):
        sizes = rng.choice([1, 2, 5, 16, 17, 40, 64, 83], rng.integers(2, 5)).tolist()
        network, relu = perturbed(MLP(seats, sizes)), batch % 2 == 0
        x = torch.randn(3, batch, 2 * sizes[0], requires_grad=True)
        leaves = [x, *network.parameters()]
        assert_agrees(lambda: network(x[..., ::2], relu), leaves, "Layers")  # noqa: B023
    unbiased, x = Linear(seats, 3, 20, bias=False), torch.randn(1, 9, 3).expand(3, -1, -1)
    assert_agrees(lambda: unbiased(x), [unbiased.weight], "Layers")


def test_shapes_that_do_not_fit_are_refused_and_nan_spreads():
    network = MLP(SEATS[0], (4, 8, 2))
    for shape in ((3, 5, 6), (4, 5, 4)):
        with pytest.raises(RuntimeError):
            network(torch.zeros(shape))
    assert network(torch.full((3, 1, 4), torch.nan)).isnan().all()


@pytest.mark.parametrize("seats", SEATS)
@pytest.mark.parametrize("width", [5, 16, 40])
def test_sets_with_absent_members(seats, width):
    layout = Layout(
        (
            Entity("a", 3, 4, flagged=True),
            Entity("b", 1, 9),
            Entity("wide", 21, 1),
            Entity("c", 2, 0),
        ),
        own=2,
    )
    encoder, x = perturbed(EntityEncoder(seats, layout, width)), torch.randn(3, 250, layout.size)
    x[..., 2:12:3] = (torch.rand(3, 250, 4) < 0.4).float()  # often nobody is left
    assert_agrees(lambda: encoder(x), list(encoder.parameters()), "EmbedAndPool")


@pytest.mark.parametrize("seats", SEATS)
@pytest.mark.parametrize(("heads", "adds"), [(1, True), (3, False)])
def test_attention_over_rows(seats, heads, adds):
    query = torch.randn(3, 400, 60, requires_grad=True)
    table, extra = (torch.randn(seats.num_sets, n, 60, requires_grad=True) for n in (11, 5))
    rows, actions = (torch.randint(n, (3, 4, 400)) for n in (11, 5))
    present = torch.rand(3, 4, 400) < 0.5

    def compute():
        added = (extra, actions) if adds else None
        return attend_rows(query / 4, seats.sets, (table, rows), added, present, heads)

    assert_agrees(lambda: compute()[0], [query, table, extra][: 2 + adds], "AttendRows")
    with plain_torch():
        weights = compute()[1]
    torch.testing.assert_close(compute()[1], weights)


@pytest.mark.parametrize("order", [1, 3, 5])
def test_splines_within_and_beyond_the_grid(order):
    layer, x = KANLinear(SEATS[0], 7, 3, order=order), (2 * torch.randn(3, 50, 7)).requires_grad_()
    assert_agrees(lambda: layer(x), [x, *layer.parameters()], "Basis")


def test_adam_is_torchs_with_a_clip_per_weight_set():
    ours, x = (
        MLP(SEATS[0], (4, 19, 2)),
        torch.randn(3, 9, 4) * torch.tensor([[[0]], [[0.01]], [[50]]]),
    )
    theirs, optimiser = copy.deepcopy(ours), Optimiser(ours, 0.01, 0.5)
    adam = torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-6)
    for _ in range(6):
        optimiser.step(ours(x).square().mean(dim=(1, 2)))
        adam.zero_grad()
        theirs(x).square().mean(dim=(1, 2)).sum().backward()
        norms = torch.cat([each.grad.flatten(1) for each in theirs.parameters()], dim=1).norm(dim=1)
        for each in theirs.parameters():
            each.grad *= (0.5 / norms).clamp_max(1)[:, None, None]
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    with pytest.raises(UsageError, match="does not begin with"):
        Optimiser(torch.nn.Sequential(ours, torch.nn.LayerNorm(2)), 0.01, 0.5)


def test_an_mlp_notices_when_its_layers_are_replaced_or_hooked():
    class Doubled(Linear):
        def forward(self, inputs):
            return 2 * super().forward(inputs)

    layout = Layout((Entity("a", 3, 4),), own=2)
    changes = [
        lambda mlp: setattr(mlp, "last", Linear(SEATS[0], 5, 5)),
        lambda mlp: setattr(mlp, "last", Doubled(SEATS[0], 5, 5)),
        lambda mlp: setattr(mlp, "last", Linear(SEATS[0], 5, 5, bias=False)),
        lambda mlp: mlp.hidden.append(Linear(SEATS[0], 5, 5)),
        lambda mlp: mlp.hidden.append(torch.nn.Tanh()),
        lambda mlp: mlp.last.register_forward_hook(lambda _, __, y: y + 1),
        lambda mlp: setattr(mlp.last, "bias", torch.nn.Parameter(torch.ones(1, 1, 1))),
    ]
    for change in changes:
        encoder, x = perturbed(EntityEncoder(SEATS[0], layout, 5)), torch.randn(3, 9, layout.size)
        before, mlp, members = encoder(x), encoder.entities[0], x[..., :3]
        change(mlp)
        by_hand = members
        for layer in mlp.hidden:
            by_hand = layer(by_hand).relu()
        torch.testing.assert_close(mlp(members), mlp.last(by_hand))
        with plain_torch():
            expected = encoder(x)
        torch.testing.assert_close(encoder(x), expected)
        assert not torch.allclose(expected, before)


def test_no_kernel_takes_what_it_was_not_made_for():
    from marl_epc.nn.kernels.dense import layers
    from marl_epc.nn.kernels.sets import EmbedAndPool

    x, ones = torch.ones(3, 5, 4), torch.ones
    query, table, rows = ones(3, 5, 6), ones(3, 7, 6), torch.zeros(3, 2, 5, dtype=int)
    pair = [ones(3, 4, 6), ones(3, 1, 6), ones(3, 6, 6), ones(3, 1, 6)]
    for attempt in [
        lambda: layers(x, False, [ones(3, 4, 8), None, ones(3, 9, 2), None]),
        lambda: layers(x, False, [ones(3, 4, 8), ones(3, 1, 2)]),
        lambda: layers(x, False, [ones(2, 4, 8), None]),
        lambda: layers(x, False, [ones(3, 4, 8).double(), None]),
        lambda: EmbedAndPool.apply(ones(3, 5, 2, 9), None, query, *pair),
        lambda: EmbedAndPool.apply(ones(3, 5, 2, 4), ones(3, 5, 1), query, *pair),
        lambda: attend_rows(query, (0, 1, 2), (table, rows + 7)),
        lambda: attend_rows(query, (0, 1, 2), (table, rows - 1)),
        lambda: attend_rows(query, (0, 1, 3), (table, rows)),
        lambda: attend_rows(query, (0, 1, 2), (ones(3, 7, 9), rows)),
        lambda: attend_rows(query, (0, 1, 2), (table, rows), (ones(3, 1, 6), rows + 1)),
        lambda: attend_rows(query, (0, 1, 2), (table, rows), heads=4),
    ]:
        with pytest.raises((RuntimeError, TypeError)):
            attempt()


def test_weights_with_any_strides():
    network, x = MLP(SEATS[0], (20, 33, 7)), torch.randn(20, 9, 3).permute(2, 1, 0)
    for each in network.parameters():
        each.data = torch.randn(each.shape[::-1]).permute(2, 1, 0)
    assert_agrees(lambda: network(x), list(network.parameters()), "Layers")


def test_the_kernels_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("MARL_EPC_KERNELS", "0")
    program = (
        "import sys, torch; from marl_epc.nn.stacked import *; torch.set_num_threads(1);"
        "MLP(Seats((0,)), (2, 2))(torch.ones(1, 1, 2)); print('numba' in sys.modules)"
    )
    assert start("-c", program).communicate()[0] == "False\n"


def test_without_the_compiler_torch_and_python_do_the_work(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    options = ONE_GAME["mappo"] | dict(total_steps=32, eval_every=32)
    program = f"import marl_epc; [marl_epc.train('mappo', env=env, **{options}) for env in {GAMES}]"
    assert start("-c", program, cwd=tmp_path).communicate()[0].count("Final team") == 2


def test_the_vectors_are_those_that_numba_compiles_for(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    program = "from marl_epc.nn.kernels._code import LANES; print(LANES)"
    assert start("-c", program).communicate()[0] == "4\n"


def test_a_stale_damaged_or_unwritable_cache_only_costs_a_compilation(tmp_path, monkeypatch):
    def compiled(value, neighbour=""):
        (tmp_path / "neighbour.py").write_text(neighbour)
        _fingerprint.cache_clear()
        module = types.ModuleType("filler")
        module.VALUE = value  # as if imported from anywhere
        monkeypatch.setitem(sys.modules, "filler", module)
        exec(compile(source.read_text(), source, "exec"), vars(module))
        fill, values = kernel("f4[:]")(module.fill), np.zeros(1, np.float32)
        fill(values)
        assert values[0] == value
        return bool(fill.stats.cache_misses)

    source = tmp_path / "filler.py"
    source.write_text("def fill(values):\n    values[0] = VALUE")
    assert [compiled(value) for value in (1, 1, 2, 2)] == [True, False, True, False]
    assert compiled(2, "# another kernel, which this one might call") and compiled(2)
    (file,) = tmp_path.rglob("*.kernel")
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:900] + b"x" * 50 + whole[950:]):
        file.write_bytes(damaged)
        assert compiled(2) and not compiled(2)
    file.unlink()
    file.mkdir()  # so that writing fails, as on a full disk
    assert compiled(2)


def test_a_kernel_compiles_where_it_cannot_be_cached():
    names = {}
    exec("def fill(values):\n    values[:] = 1", names)  # it has no file to be cached beside
    values = np.zeros(2, np.float32)
    kernel("f4[:]")(names["fill"])(values)
    assert values.all()

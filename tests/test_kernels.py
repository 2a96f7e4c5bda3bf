"""Each compiled kernel against the torch code that defines it."""

import copy
import types

import numpy as np
import pytest
import torch
from helpers import config_of, start

from marl_epc.envs import spec_of
from marl_epc.envs.base import Entity, Layout
from marl_epc.nn.attention import attend_rows
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.kan import KANLinear
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.policy import masked
from marl_epc.nn.stacked import MLP, Linear, Seats
from marl_epc.nn.training import Optimiser
from marl_epc.utils.compiled import kernel
from marl_epc.utils.compute import torch_settings

SEATS = [Seats((0, 1, 2)), Seats((0, 0, 0)), Seats((0, 1, 1))]


@pytest.fixture(autouse=True)
def one_thread():
    with torch_settings(1), torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def steps_in(tensor):
    nodes, names = [tensor.grad_fn], set()
    for node in nodes:
        names.add(type(node).__name__)
        nodes += [each for each, _ in node.next_functions if each and each not in nodes]
    return names


def assert_agrees(compute, leaves, kernel):
    fast = compute()
    with plain_torch():
        plain = compute()
    assert f"{kernel}Backward" in steps_in(fast) - steps_in(plain)
    slope = torch.randn(plain.shape[::-1]).permute(*reversed(range(plain.dim())))
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    for ours, theirs in zip(
        *(torch.autograd.grad(y, leaves, slope) for y in (fast, plain)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=2e-4 * float(theirs.abs().max() + 1), rtol=0)


def shaken(network):
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


@pytest.mark.parametrize("seats", SEATS)
def test_layers_of_any_size(seats):
    rng = np.random.default_rng(0)
    for batch in (1, 7, 8, 129, 300):
        sizes = rng.choice([1, 2, 5, 16, 17, 40, 64, 83], rng.integers(2, 5)).tolist()
        network, relu = shaken(MLP(seats, sizes)), batch % 2 == 0
        x = torch.randn(3, batch, 2 * sizes[0], requires_grad=True)
        leaves = [x, *network.parameters()]
        assert_agrees(lambda: network(x[..., ::2], relu), leaves, "Layers")  # noqa: B023
    plain, x = Linear(seats, 3, 20, bias=False), torch.randn(1, 9, 3).expand(3, -1, -1)
    assert_agrees(lambda: plain(x), [plain.weight], "Layers")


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
    encoder, x = shaken(EntityEncoder(seats, layout, width)), torch.randn(3, 250, layout.size)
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


def test_adam_with_a_clip_per_weight_set():
    fast = MLP(SEATS[0], (4, 19, 2))
    plain, x = (
        copy.deepcopy(fast),
        torch.randn(3, 9, 4) * torch.tensor([0, 0.01, 50])[:, None, None],
    )
    optimisers = [Optimiser(each, 0.01, 0.5) for each in (fast, plain)]
    for step in range(6):
        for each in optimisers:
            each.anneal(0.1, step / 6)
        optimisers[0].step(fast(x).square().mean(dim=(1, 2)))
        with plain_torch():
            optimisers[1].step(plain(x).square().mean(dim=(1, 2)))
    torch.testing.assert_close(fast.state_dict(), plain.state_dict())
    torch.testing.assert_close(*(each.state_dict() for each in optimisers))
    torch.testing.assert_close(fast.last.weight.grad, plain.last.weight.grad)
    optimisers[0].adam.param_groups[0]["lr"] = 0  # as a scheduler would
    optimisers[0].step(fast(x).square().mean(dim=(1, 2)))
    torch.testing.assert_close(fast.state_dict(), plain.state_dict())
    assert optimisers[0].adam.state[fast.last.weight]["step"] == 7


def test_the_kernels_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("MARL_EPC_KERNELS", "0")
    program = (
        "import sys, torch; from marl_epc.nn.stacked import *; torch.set_num_threads(1);"
        "MLP(Seats((0,)), (2, 2))(torch.ones(1, 1, 2)); print('numba' in sys.modules)"
    )
    assert start("-c", program).communicate()[0] == "False\n"


@pytest.mark.parametrize("has_flags", [False, True])
def test_the_losses_of_ppo(has_flags):
    config = config_of("mappo", value_clip=0.5)
    learner, shape = config.make_learner(spec_of(config, 2), 1, 1, 0), (2, 300)
    masks, alive = torch.rand(*shape, 5) < 0.7, torch.rand(shape) < 0.7
    masks[..., 0], actions = True, torch.zeros(*shape, 1, dtype=int)
    batch = types.SimpleNamespace(
        actions=actions if has_flags else torch.randint_like(actions, 5),
        old_log_probs=-2 * torch.rand(shape),
        masks=masks if has_flags else None,
        alive=alive if has_flags else None,
        **{name: torch.randn(shape) for name in ("advantages", "old_values", "returns")},
    )
    logits, values = (torch.randn(*shape, width, requires_grad=True) for width in (5, 1))
    for leaf, compute in [
        (logits, lambda: learner._policy_loss(masked(logits, batch.masks), batch, 0.3)),
        (values, lambda: learner._value_loss(values, batch)),
    ]:
        outputs, slope, figures = compute()
        with plain_torch():
            loss, _, expected = compute()
        torch.testing.assert_close(figures, expected)
        slopes = torch.autograd.grad(outputs, leaf, slope), torch.autograd.grad(loss.sum(), leaf)
        torch.testing.assert_close(*slopes, atol=1e-7, rtol=1e-4)


def test_a_kernel_compiles_where_it_cannot_be_cached():
    names = {}
    exec("def fill(values):\n    values[:] = 1", names)  # it has no file to be cached beside
    values = np.zeros(2, np.float32)
    kernel("f4[:]")(names["fill"])(values)
    assert values.all()

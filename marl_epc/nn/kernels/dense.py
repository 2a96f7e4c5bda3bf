"""Compiled forward and backward passes of a small MLP, which autograd sees as one operation."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.envs.base import SMALL_TEAM
from marl_epc.nn.kernels import AutogradContext
from marl_epc.nn.kernels.lanes import LANES, fma, full, gated, load, store
from marl_epc.nn.kernels.tiles import ROWS, WIDE_ROWS, partial_tile, tile, wide_tile
from marl_epc.utils.compiled import Array, kernel

NOTHING = np.empty((1, 0, 0), dtype=np.float32)
"""An empty array that is passed to a compiled function in place of None, because None would need a
second compiled version of the function."""


@kernel("f4[:,:], f4[:,:], f4[:,:], f4[:,:], b1")
def product(a: Array, b: Array, start: Array, out: Array, relu: bool) -> None:
    """Write the matrix product `a @ b + start` into `out`, through a ReLU if `relu` is true.

    `start` is empty, or one row that is added to every row, or a whole matrix. Only `a` may be a
    transposed view.
    """
    width = b.shape[1]
    pairs = width - width % (2 * LANES)
    for i in range(0, len(a) if pairs else 0, WIDE_ROWS):
        for j in range(0, pairs, 2 * LANES):
            wide_tile(a, b, start, out, relu, i, j)
    for j in range(pairs, width, LANES):
        for i in range(0, len(a), ROWS):
            if j + LANES <= width:
                tile(a, b, start, out, relu, i, j)
            else:
                partial_tile(a, b, start, out, relu, i, j)


@kernel("f4[:,:], f4[:,:], f4[:,:], f4[:,:], f4[:,:], f4[:,:], f4[:,:]")
def layer_backward(
    x: Array, transposed: Array, y: Array, dy: Array, dx: Array, dweight: Array, dbias: Array
) -> None:
    """Backpropagate `dy`, the gradient at the output, through one layer `y = x @ weight + bias`.

    `transposed` is the weight's transpose. The parameters' gradients are added to `dweight` and
    `dbias`, and the input's is written to `dx` unless that is empty. For a layer with a ReLU, `y`
    is its output, and `dy` is first taken through the ReLU in place. Otherwise `y` is empty.
    """
    for j in range(0, dy.shape[1], LANES):
        sums = load(dbias, 0, j)
        for i in range(len(dy)):
            gradient = load(dy, i, j)
            if len(y):
                gradient = gated(gradient, load(y, i, j))
                store(dy, i, j, gradient)
            sums = fma(gradient, full(1), sums)
        store(dbias, 0, j, sums)
    product(x.T, dy, dweight, dweight, False)
    product(dy[: len(dx)], transposed, dx[:0], dx, False)


@kernel("f4[:,:,:], f4[:,:,:], f4[:,:,:], f4[:,:,:], b1")
def _forward(x: Array, weight: Array, bias: Array, y: Array, relu: bool) -> None:
    """Write `x @ weight + bias` into `y` for each agent, through a ReLU if `relu` is true. The
    first axis runs over agents, and has length 1 in a weight and bias that they all share."""
    if (
        x.shape[2] != weight.shape[1]
        or (len(weight) != 1 and len(weight) != len(x))
        or (bias.size and bias.shape != (len(weight), 1, weight.shape[2]))
    ):
        raise RuntimeError("A layer's weight or bias does not fit its inputs.")
    for n in range(len(x)):
        product(x[n], weight[n % len(weight)], bias[n % len(bias)], y[n], relu)


@kernel(", ".join(["f4[:,:,:]"] * 7))
def _backward(
    x: Array, transposed: Array, y: Array, dy: Array, dx: Array, dweight: Array, dbias: Array
) -> None:
    """Backpropagate through one linear layer for each agent, by calling `layer_backward` on blocks
    of the batch. Every array's first axis runs over agents, or has length 1 if they share it."""
    for n in range(len(x)):
        own = n % len(dweight)
        # Take the batch in blocks of rows that fit the processor's nearest cache.
        for start in range(0, x.shape[1], 128):
            rows = slice(start, start + 128)
            forward_pass = x[n, rows], transposed[own], y[n % len(y), rows]
            gradients = dy[n, rows], dx[n % len(dx), rows], dweight[own], dbias[own]
            layer_backward(*(forward_pass + gradients))


def as_array(tensor: Tensor | None) -> Array:
    """View a float32 tensor as a NumPy array for a compiled kernel. None becomes an empty array.

    Vector instructions need the last axis to be contiguous in memory, so if it is not, this returns
    a copy.
    """
    if tensor is None:
        return NOTHING
    values = tensor.numpy(force=True)
    return values if values.strides[-1] == 4 else np.ascontiguousarray(values)


def empty(*shape: int) -> Array:
    """Allocate an uninitialised float32 array. A large one comes from torch, which aligns it to the
    processor's cache lines, as NumPy does not."""
    if math.prod(shape) < 4096:
        return np.empty(shape, np.float32)
    return torch.empty(shape, dtype=torch.float32).numpy()


def _activations(inputs: Tensor, relu: bool, parameters: Sequence[Tensor | None]) -> list[Array]:
    """Run an MLP, and return its input followed by each layer's output. `parameters` alternates
    weights and biases, and `relu` says whether the last layer has a ReLU like the others."""
    values = [inputs.numpy(force=True)]
    arrays = [as_array(each) for each in parameters]
    for index in range(0, len(arrays), 2):
        weight, bias = arrays[index], arrays[index + 1]
        values.append(empty(*values[0].shape[:2], weight.shape[-1]))
        _forward(values[-2], weight, bias, values[-1], relu or index + 2 < len(arrays))
    return values


def layers(inputs: Tensor, relu: bool, parameters: Sequence[Tensor | None]) -> Tensor:
    """Apply an MLP with ReLUs to (agents, batch, in) inputs, using the compiled kernels.

    `parameters` alternates each layer's weight, (agents, in, out), and its bias, (agents, 1, out)
    or None. Their first axis has length 1 if all agents share them. `relu` says whether the last
    layer has a ReLU too.
    """
    if inputs.shape[0] > SMALL_TEAM and parameters[0] is not None and len(parameters[0]) == 1:
        # A large team's agents have few rows each, too few to fill the tiles.
        pooled = layers(inputs.reshape(1, -1, inputs.shape[2]), relu, parameters)
        return pooled.view(*inputs.shape[:2], -1)
    if torch.is_grad_enabled():
        return Layers.apply(inputs, relu, *parameters)
    return torch.from_numpy(_activations(inputs, relu, parameters)[-1])


class Layers(torch.autograd.Function):
    """The autograd operation of an MLP with ReLUs, whose forward and backward passes are compiled.
    Its arguments are the inputs, whether a ReLU ends the MLP, and each layer's weight and bias."""

    @staticmethod
    def forward(
        ctx: AutogradContext, inputs: Tensor, relu: bool, *parameters: Tensor | None
    ) -> Tensor:
        values = _activations(inputs, relu, parameters)
        output = torch.from_numpy(values[-1])
        ctx.save_for_backward(inputs, output if relu else None, *parameters)
        ctx.values = values if relu else [*values[:-1], NOTHING]
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: AutogradContext, gradient: Tensor) -> tuple[Tensor | None, ...]:
        _, output, *parameters = ctx.saved_tensors
        dy = as_array(gradient if output is None else gradient.clone())
        gradients: list[Array | None] = []
        for layer in reversed(range(len(parameters) // 2)):
            weight, (x, y) = as_array(parameters[2 * layer]), ctx.values[layer : layer + 2]
            dweight, dbias = np.zeros(weight.shape, np.float32), np.zeros_like(weight[:, :1])
            dx = empty(*x.shape) if layer or ctx.needs_input_grad[0] else NOTHING
            transposed = np.ascontiguousarray(weight.swapaxes(1, 2)) if dx.size else weight
            _backward(x, transposed, y, dy, dx, dweight, dbias)
            gradients[:0] = dweight, None if parameters[2 * layer + 1] is None else dbias
            dy = dx
        gradients[:0] = dy if dy.size else None, None
        return tuple(None if each is None else torch.from_numpy(each) for each in gradients)

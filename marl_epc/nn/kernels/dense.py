"""A chain of small linear layers with ReLUs, as one step of autograd."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.nn.kernels.lanes import (
    LANES,
    array,
    fma,
    full,
    gated,
    kernel,
    load,
    opaque,
    repeat,
    store,
)

NOTHING = np.empty((1, 0, 0), dtype=np.float32)
"""Stands for an absent array, so that a kernel is compiled only once."""


@kernel("f4[:,:], f4[:,:], f4[:,:], f4[:,:], b1")
def product(a: np.ndarray, b: np.ndarray, start: np.ndarray, out: np.ndarray, relu: bool) -> None:
    """out = a b + start, which is empty, one row or a matrix. `a` may be a transposed view.

    Eight rows are summed at once, in registers. At the end the last row fills the spare ones.
    """
    last = len(a) - 1
    for i in range(0, len(a), 8):
        i1, i2, i3, i4 = min(i + 1, last), min(i + 2, last), min(i + 3, last), min(i + 4, last)
        i5, i6, i7 = min(i + 5, last), min(i + 6, last), min(i + 7, last)
        for j in range(0, b.shape[1], LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = load(start, 0, j) if len(start) else full(0)
            if len(start) > 1:
                s0, s1, s2 = load(start, i, j), load(start, i1, j), load(start, i2, j)
                s3, s4, s5 = load(start, i3, j), load(start, i4, j), load(start, i5, j)
                s6, s7 = load(start, i6, j), load(start, i7, j)
            k = 0
            while k < len(b):
                row = load(b, k, j)
                s0, s1 = fma(repeat(a, i, k), row, s0), fma(repeat(a, i1, k), row, s1)
                s2, s3 = fma(repeat(a, i2, k), row, s2), fma(repeat(a, i3, k), row, s3)
                s4, s5 = fma(repeat(a, i4, k), row, s4), fma(repeat(a, i5, k), row, s5)
                s6, s7 = fma(repeat(a, i6, k), row, s6), fma(repeat(a, i7, k), row, s7)
                k = opaque(k + 1)
            if relu:
                s0, s1, s2, s3 = gated(s0, s0), gated(s1, s1), gated(s2, s2), gated(s3, s3)
                s4, s5, s6, s7 = gated(s4, s4), gated(s5, s5), gated(s6, s6), gated(s7, s7)
            for at, sums in ((i, s0), (i1, s1), (i2, s2), (i3, s3)):
                store(out, at, j, sums)
            for at, sums in ((i4, s4), (i5, s5), (i6, s6), (i7, s7)):
                store(out, at, j, sums)


@kernel("f4[:,:], f4[:,:], f4[:,:], f4[:,:], f4[:,:], f4[:,:], f4[:,:]")
def layer_backward(
    x: np.ndarray,
    transposed: np.ndarray,
    y: np.ndarray,
    dy: np.ndarray,
    dx: np.ndarray,
    dweight: np.ndarray,
    dbias: np.ndarray,
) -> None:
    """Adds to `dweight` and `dbias`, and fills `dx` if there is one. Given the output `y` of a
    ReLU, it first takes `dy` through that, in place."""
    for j in range(0, dy.shape[1], LANES):
        sums = load(dbias, 0, j)
        for i in range(len(dy)):
            slope = load(dy, i, j)
            if len(y):
                slope = gated(slope, load(y, i, j))
                store(dy, i, j, slope)
            sums = fma(slope, full(1), sums)
        store(dbias, 0, j, sums)
    product(x.T, dy, dweight, dweight, False)
    product(dy[: len(dx)], transposed, dx[:0], dx, False)


@kernel("f4[:,:,:], f4[:,:,:], f4[:,:,:], f4[:,:,:], b1")
def _forward(x: Any, weight: Any, bias: Any, y: Any, relu: bool) -> None:
    for n in range(len(x)):
        product(x[n], weight[n % len(weight)], bias[n % len(bias)], y[n], relu)


@kernel(", ".join(["f4[:,:,:]"] * 7))
def _backward(x: Any, transposed: Any, y: Any, dy: Any, dx: Any, dweight: Any, dbias: Any) -> None:
    for n in range(len(x)):
        own = n % len(dweight)
        for start in range(0, x.shape[1], 128):  # so that the rows are read from the nearest cache
            rows = slice(start, start + 128)
            layer_backward(
                x[n, rows],
                transposed[own],
                y[n % len(y), rows],
                dy[n, rows],
                dx[n % len(dx), rows],
                dweight[own],
                dbias[own],
            )


def empty(*shape: int) -> np.ndarray:
    """If it is large, aligned to the cache's lines, as NumPy's own arrays are not."""
    if math.prod(shape) < 4096:
        return np.empty(shape, np.float32)
    return torch.empty(shape, dtype=torch.float32).numpy()


def turned(weight: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(weight.swapaxes(1, 2))


def _activations(inputs: Tensor, relu: bool, parameters: Sequence[Any]) -> list[np.ndarray]:
    values, (agents, batch, _) = [inputs.numpy(force=True)], inputs.shape
    for index in range(0, len(parameters), 2):
        weight, bias = array(parameters[index]), parameters[index + 1]
        values.append(empty(agents, batch, weight.shape[2]))
        start = NOTHING if bias is None else array(bias)
        _forward(values[-2], weight, start, values[-1], relu or index + 2 < len(parameters))
    return values


def layers(inputs: Tensor, relu: bool, parameters: Sequence[Any]) -> Tensor:
    """Takes (agents, batch, in), whether the last layer has a ReLU too, and each layer's weight
    and bias or None. Those are given per agent, or once for all."""
    if torch.is_grad_enabled():
        return Layers.apply(inputs, relu, *parameters)
    return torch.from_numpy(_activations(inputs, relu, parameters)[-1])


class Layers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, relu: bool, *parameters: Any) -> Tensor:
        values = _activations(inputs, relu, parameters)
        output = torch.from_numpy(values[-1])
        ctx.save_for_backward(inputs, output if relu else None, *parameters)
        ctx.values = values if relu else [*values[:-1], NOTHING]
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        _, output, *parameters = ctx.saved_tensors
        dy = array(gradient if output is None else gradient.clone())
        found: list[np.ndarray | None] = []
        for layer in reversed(range(len(parameters) // 2)):
            weight, (x, y) = array(parameters[2 * layer]), ctx.values[layer : layer + 2]
            dweight, dbias = np.zeros(weight.shape, np.float32), np.zeros_like(weight[:, :1])
            dx = empty(*x.shape) if layer or ctx.needs_input_grad[0] else NOTHING
            _backward(x, turned(weight) if dx.size else weight, y, dy, dx, dweight, dbias)
            found[:0] = dweight, None if parameters[2 * layer + 1] is None else dbias
            dy = dx
        found[:0] = dy if dy.size else None, None
        return tuple(None if each is None else torch.from_numpy(each) for each in found)

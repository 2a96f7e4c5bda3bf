"""Embed the members of a set and pool them, in one pass. The backward pass embeds them again."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.nn.kernels.dense import NOTHING, empty, layer_backward, product, turned
from marl_epc.nn.kernels.lanes import LANES, array, kernel, load, store
from marl_epc.nn.kernels.pooling import pool, pool_backward

_VALUES = 2**12
"""About so many embedded values exist at a time."""


@kernel(
    "UniTuple(f4[:,:,:], 4), UniTuple(f4[:,:,:], 4), UniTuple(f4[:,:,:], 7), f4[:,:,:], f4[:,::1]"
)
def _run(layers: Any, slopes: Any, arrays: Any, scratch: Any, x: Any) -> None:
    """The forward pass, or the backward one if `dout` has values."""
    values, query, weights, out, dout, dquery, transposed = arrays
    count = weights.shape[2]
    by_sample = x.reshape(len(x) // count, values.shape[2])
    for n in range(len(values)):
        own, given = n % len(layers[0]), values[n]
        for start in range(0, len(given), len(by_sample)):
            stop = min(start + len(by_sample), len(given))
            for i in range(start, stop):
                for j in range(0, given.shape[1], LANES):
                    store(by_sample, i - start, j, load(given, i, j))
            size, rows = (stop - start) * count, slice(start, stop)
            hidden, members = scratch[0, :size], scratch[1, :size]
            product(x[:size], layers[0][own], layers[1][own], hidden, True)
            product(hidden, layers[2][own], layers[3][own], members, True)
            if not dout.size:
                pool(query[n, rows], members, weights[n, rows], out[n, rows])
                continue
            dhidden, dmembers, second = scratch[2, :size], scratch[3, :size], transposed[own]
            given_back = dout[n, rows], dquery[n, rows], dmembers
            pool_backward(query[n, rows], members, weights[n, rows], out[n, rows], *given_back)
            layer_backward(
                hidden, second, members, dmembers, dhidden, slopes[2][own], slopes[3][own]
            )
            layer_backward(
                x[:size], second, hidden, dhidden, dhidden[:0], slopes[0][own], slopes[1][own]
            )


def _call(members: Tensor, layers: Any, slopes: Any, *arrays: np.ndarray) -> None:
    (count, size), width = members.shape[2:], layers[0].shape[2]
    rows = max(_VALUES // (count * width), 1) * count
    _run(
        layers,
        slopes,
        (array(members.flatten(2)), *arrays),
        empty(4, rows, width),
        empty(rows, size),
    )


class EmbedAndPool(torch.autograd.Function):
    """Takes (agents, batch, members, values), which gets no gradient; who is present, or None;
    the (agents, batch, width) query; and two layers' weights and biases, as `Layers` does."""

    @staticmethod
    def forward(
        ctx: Any, members: Tensor, present: Tensor | None, query: Tensor, *parameters: Tensor
    ) -> Tensor:
        weights, out = np.empty(members.shape[:3], np.float32), empty(*query.shape)
        weights[:] = 1 if present is None else present.numpy()
        layers = tuple(map(array, parameters))
        _call(members, layers, layers, array(query), weights, out, NOTHING, NOTHING, NOTHING)
        output = torch.from_numpy(out)
        ctx.save_for_backward(members, query, output, *parameters)
        ctx.weights = weights
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        members, query, output, *parameters = ctx.saved_tensors
        dquery, layers = empty(*query.shape), tuple(map(array, parameters))
        slopes = tuple(np.zeros(each.shape, np.float32) for each in layers)
        arrays = (
            array(query),
            ctx.weights,
            array(output),
            array(gradient),
            dquery,
            turned(layers[2]),
        )
        _call(members, layers, slopes, *arrays)
        return None, None, *map(torch.from_numpy, (dquery, *slopes))

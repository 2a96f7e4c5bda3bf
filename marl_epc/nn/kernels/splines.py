"""Compiled B-spline basis and SiLU of the inputs of a Kolmogorov-Arnold (KAN) layer."""

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.nn.kernels import AutogradContext, lanes
from marl_epc.nn.kernels.dense import as_array, empty
from marl_epc.nn.kernels.lanes import LANES, fma, full, gated, get, load, opaque, put, store
from marl_epc.utils.compiled import Array, kernel


@kernel("f4[:,::1], f4[:,::1], f4[:,:,::1], f4[:,::1], f4[:,::1]")
def _evaluate(x: Array, pieces: Array, basis: Array, dx: Array, values: Array) -> None:
    """Evaluate B-splines and the SiLU at `x`, (rows, inputs), or backpropagate through them.

    If `dx` is empty, this is the forward pass: `pieces` holds the polynomial coefficients of the
    splines, and `basis`, (rows, splines + 1, inputs), is filled with their values and then the
    SiLU. Otherwise `pieces` holds the derivatives' coefficients, `basis` holds the incoming
    gradient, and `dx` is filled with the gradient at `x`. `values` is scratch space.
    """
    if basis.shape[1] <= len(pieces) or (len(basis), basis.shape[2]) != x.shape:
        raise RuntimeError("The splines do not fit their inputs.")
    count, one = basis.shape[1] - 1, full(1)
    scale = full((count - len(pieces) + 1) / 2)
    for i in range(len(x)):
        splines = basis[i]
        for j in range(0, x.shape[1], LANES):
            inputs = load(x, i, j)
            position = fma(inputs, scale, scale)
            interval = lanes.floor(position)
            for piece in range(len(pieces)):
                value, power = full(0), pieces.shape[1] - 1
                while power >= 0:
                    value = fma(value, position - interval, lanes.repeat(pieces, piece, power))
                    power = opaque(power - 1)
                put(values, piece, 0, value)
            gradient, behind = full(0), full(0) - interval
            for spline in range(count):
                value, piece, gap = full(0), 0, behind
                while piece < len(pieces):  # the one piece whose gap is 0 counts
                    value = value + gated(get(values, piece, 0), one - gap * gap)
                    piece, gap = opaque(piece + 1), gap - one
                behind = behind + one
                if len(dx):
                    gradient = fma(load(splines, spline, j), value, gradient)
                else:
                    store(splines, spline, j, value)
            shift = lanes.maximum(inputs, full(0))  # so that neither exponent is positive
            low, high = lanes.exp(full(0) - shift), lanes.exp(inputs - shift)
            sigmoid = high / (high + low)
            if len(dx):
                dsilu = sigmoid * fma(inputs, one - sigmoid, one)
                store(dx, i, j, fma(load(splines, count, j), dsilu, gradient))
            else:
                store(splines, count, j, inputs * sigmoid)


class Basis(torch.autograd.Function):
    """The compiled autograd operation that expands each input into its B-spline values and its
    SiLU.

    It maps (..., inputs) to (..., splines + 1, inputs). `pieces` and `derivatives` hold the
    polynomial coefficients of the splines on one grid interval, and of their derivatives.
    """

    @staticmethod
    def forward(
        ctx: AutogradContext, x: Tensor, grid_size: int, pieces: Tensor, derivatives: Tensor
    ) -> Tensor:
        flat = x.reshape(-1, x.shape[-1]).contiguous()
        basis = empty(len(flat), grid_size + len(pieces), x.shape[-1])
        _evaluate(as_array(flat), as_array(pieces), basis, empty(0, 0), empty(len(pieces), LANES))
        ctx.save_for_backward(flat, derivatives * (grid_size / 2))
        return torch.from_numpy(basis.reshape(*x.shape[:-1], *basis.shape[1:]))

    @staticmethod
    @once_differentiable
    def backward(ctx: AutogradContext, gradient: Tensor) -> tuple[Tensor | None, ...]:
        flat, derivatives = ctx.saved_tensors
        dx, dbasis = torch.empty_like(flat), gradient.reshape(-1, *gradient.shape[-2:]).contiguous()
        _evaluate(*map(as_array, (flat, derivatives, dbasis, dx)), empty(len(derivatives), LANES))
        return dx.view(*gradient.shape[:-2], -1), None, None, None

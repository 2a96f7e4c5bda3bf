"""The B-splines of a KAN layer's inputs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.nn.kernels.lanes import array, kernel


@kernel("f4[:,::1], f4[:,::1], f4[:,:,::1], f4[:,::1], b1")
def _evaluate(x: Any, pieces: Any, basis: Any, dx: Any, backward: bool) -> None:
    """Fill `basis`; or, with the pieces' derivatives and the basis's gradient, add to `dx`."""
    count, order, size = basis.shape[1], len(pieces) - 1, x.shape[1]
    scale, highest = np.float32((count - order) / 2), np.float32(count)
    interval, within = np.empty(size, np.int32), np.empty(size, np.float32)
    value = np.empty(size, np.float32)
    for i in range(len(x)):
        for j in range(size):
            place = (x[i, j] + np.float32(1)) * scale
            place = min(max(place, np.float32(-order - 1)), highest) if place == place else highest
            interval[j], within[j] = np.floor(place), place - np.floor(place)
        for piece in range(order + 1):
            for j in range(size):
                value[j] = 0
            for power in range(pieces.shape[1] - 1, -1, -1):
                coefficient = pieces[piece, power]
                for j in range(size):
                    value[j] = value[j] * within[j] + coefficient
            for j in range(size):
                slot = np.uint64(interval[j] + piece)  # below zero it becomes huge
                if slot < np.uint64(count) and backward:
                    dx[i, j] += basis[i, slot, j] * value[j]
                elif slot < np.uint64(count):
                    basis[i, slot, j] = value[j]


class Basis(torch.autograd.Function):
    """(..., inputs) to (..., splines, inputs), given the pieces and their derivatives."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, grid_size: int, pieces: Tensor, slopes: Tensor) -> Tensor:
        flat = x.reshape(-1, x.shape[-1]).contiguous()
        basis = x.new_zeros(len(flat), grid_size + len(pieces) - 1, x.shape[-1])
        _evaluate(array(flat), array(pieces), array(basis), array(flat), False)
        ctx.save_for_backward(flat, slopes * (grid_size / 2))
        return basis.view(*x.shape[:-1], *basis.shape[1:])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        flat, slopes = ctx.saved_tensors
        dx, dbasis = torch.zeros_like(flat), gradient.reshape(-1, *gradient.shape[-2:]).contiguous()
        _evaluate(array(flat), array(slopes), array(dbasis), array(dx), True)
        return dx.view(*gradient.shape[:-2], -1), None, None, None

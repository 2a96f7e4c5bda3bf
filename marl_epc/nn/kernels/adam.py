"""Adam's step with a gradient clip per weight set."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_epc.nn.kernels.lanes import LANES, fma, full, load, total
from marl_epc.utils.compiled import kernel


@kernel("f4[:,::1], f4[::1]")
def _add_squares(gradient: Any, squares: Any) -> None:
    for row in range(len(gradient)):
        sums = full(0)
        for j in range(0, gradient.shape[1], LANES):
            sums = fma(load(gradient, row, j), load(gradient, row, j), sums)
        squares[row] += total(sums)


@kernel(", ".join(["f4[:,::1]"] * 5 + ["f4[::1]"] * 2))
def _descend(
    weight: Any, clipped: Any, mean: Any, square: Any, gradient: Any, clip: Any, settings: Any
) -> None:
    rate, correction, eps = settings[0], settings[1], settings[2]
    forget, forget_square = settings[3], settings[4]
    for row in range(len(weight)):
        factor = clip[row]
        for j in range(weight.shape[1]):
            slope = clipped[row, j] = gradient[row, j] * factor
            first = mean[row, j] + forget * (slope - mean[row, j])
            second = square[row, j] + forget_square * (slope * slope - square[row, j])
            mean[row, j], square[row, j] = first, second
            weight[row, j] -= rate * first / (math.sqrt(second) * correction + eps)


def _rows(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True).reshape(tensor.shape[0], -1)


class Stepper:
    """For contiguous parameters and their states as torch has them. It holds on to their memory."""

    def __init__(self, parameters: Sequence[Tensor], moments: Sequence[dict[str, Tensor]]):
        self.parameters, states = parameters, list(zip(parameters, moments, strict=True))
        self.addresses = [parameter.data_ptr() for parameter, _ in states]
        self.grads = [torch.zeros_like(parameter) for parameter in parameters]
        self.arrays = [
            [*map(_rows, (parameter, grad, state["exp_avg"], state["exp_avg_sq"]))]
            for (parameter, state), grad in zip(states, self.grads, strict=True)
        ]
        self.counts = [state["step"].numpy() for _, state in states]

    @property
    def is_current(self) -> bool:
        return self.addresses == [parameter.data_ptr() for parameter in self.parameters]

    def step(self, gradients: Sequence[Tensor], max_norm: float, group: dict[str, Any]) -> None:
        slopes = [_rows(each.contiguous()) for each in gradients]
        squares = np.zeros(len(slopes[0]), np.float32)
        for slope in slopes:
            _add_squares(slope, squares)
        clip = max_norm / np.maximum(np.sqrt(squares), np.float32(max_norm))
        count, (first, second) = self.counts[0].item() + 1, group["betas"]
        rate, correction = group["lr"] / (1 - first**count), (1 - second**count) ** -0.5
        settings = np.array([rate, correction, group["eps"], 1 - first, 1 - second], np.float32)
        for arrays, steps, slope in zip(self.arrays, self.counts, slopes, strict=True):
            steps.fill(count)
            _descend(*arrays, slope, clip, settings)
        for parameter, grad in zip(self.parameters, self.grads, strict=True):
            parameter.grad = grad
        torch.autograd.graph.increment_version(self.parameters)

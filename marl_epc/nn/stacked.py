"""Linear layers and MLPs whose weights have a leading axis of weight sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec
from marl_epc.nn import kernels

RELU_GAIN = math.sqrt(2)


@dataclass(frozen=True)
class Seats:
    """Which set of weights each seat uses. Sets are numbered in order of first use."""

    sets: tuple[int, ...]

    @classmethod
    def of(cls, spec: Spec, shared: bool) -> "Seats":
        return cls(spec.kinds if shared else tuple(range(spec.num_agents)))

    @property
    def num_sets(self) -> int:
        return max(self.sets) + 1

    def spread(self, weights: Tensor) -> Tensor:
        """(sets, ...) to (agents, ...)."""
        if len(weights) == len(self.sets):
            return weights
        if len(weights) == 1:
            return weights.expand(len(self.sets), *weights.shape[1:])
        if weights.is_cpu:  # on a GPU its gradient is summed in no fixed order
            return weights.index_select(0, torch.tensor(self.sets))
        return torch.stack([weights[index] for index in self.sets])


def _has_kernel(inputs: Tensor, weights: Sequence[Tensor]) -> bool:
    """A kernel checks no shapes, so those that do not fit are left for torch to refuse."""
    return (
        kernels.can_take(inputs, weights[0])
        and (inputs.dim(), inputs.shape[-1]) == (3, weights[0].shape[1])
        and weights[0].shape[0] in (1, inputs.shape[0])
        and max([each.numel() for each in weights]) <= kernels.MOST_WEIGHTS * weights[0].shape[0]
    )


def affine(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """(agents, ..., in) times (agents or 1, in, out), plus (agents or 1, 1, out)."""
    if inputs.dim() != 3:
        return affine(inputs.flatten(1, -2), weight, bias).unflatten(1, inputs.shape[1:-1])
    fits = bias is None or bias.shape == (weight.shape[0], 1, weight.shape[2])
    if fits and _has_kernel(inputs, [weight]):
        from marl_epc.nn.kernels.dense import layers

        return layers(inputs, False, (weight, bias))
    weight = weight.expand(len(inputs), -1, -1)
    return torch.bmm(inputs, weight) if bias is None else torch.baddbmm(bias, inputs, weight)


class Linear(nn.Module):
    """One orthogonally initialised linear map per weight set."""

    def __init__(self, seats: Seats, fan_in: int, fan_out: int, gain: float = 1, bias: bool = True):
        super().__init__()
        self.seats = seats
        weight = torch.empty(seats.num_sets, fan_in, fan_out)
        for one_set in weight:
            nn.init.orthogonal_(one_set, gain)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(seats.num_sets, 1, fan_out)) if bias else None

    def parameters_for(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Weight and bias, for inputs whose first axis runs over agents or over weight sets."""
        weight, bias = self.weight, self.bias
        if weight.shape[0] in (1, inputs.shape[0]):
            return weight, bias
        return self.seats.spread(weight), None if bias is None else self.seats.spread(bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return affine(inputs, *self.parameters_for(inputs))


class MLP(nn.Module):
    """Linear layers of the given sizes with ReLU between them; `gain` scales the last."""

    def __init__(self, seats: Seats, sizes: Sequence[int], gain: float = 1):
        super().__init__()
        self.hidden = nn.ModuleList(
            Linear(seats, sizes[i], sizes[i + 1], RELU_GAIN) for i in range(len(sizes) - 2)
        )
        self.last = Linear(seats, sizes[-2], sizes[-1], gain)
        self._chain: tuple[Any, ...] = (*self.hidden, self.last)  # faster to walk than the modules

    def parameters_for(self, inputs: Tensor) -> list[Any]:
        """Each layer's weight and bias in turn."""
        return [each for layer in self._chain for each in layer.parameters_for(inputs)]

    def forward(self, inputs: Tensor, relu: bool = False) -> Tensor:
        """`relu` adds one after the last layer."""
        parameters = self.parameters_for(inputs)
        if _has_kernel(inputs, parameters[::2]):
            from marl_epc.nn.kernels.dense import layers

            return layers(inputs, relu, parameters)
        for layer in self.hidden:
            inputs = layer(inputs).relu_()
        return self.last(inputs).relu_() if relu else self.last(inputs)

    @torch.no_grad()
    def scale_output(self, factor: float) -> None:
        for parameter in self.last.parameters():
            parameter.mul_(factor)

"""Linear layers and MLPs whose weights have a leading axis of weight sets."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec
from marl_epc.errors import UsageError
from marl_epc.nn import kernels

RELU_GAIN = math.sqrt(2)


@dataclass(frozen=True)
class Seats:
    """Which set of weights each seat uses. Sets are numbered in order of first use."""

    sets: tuple[int, ...]

    @classmethod
    def of(cls, spec: Spec, shared: bool) -> "Seats":
        return cls(spec.kinds if shared else tuple(range(spec.num_agents)))

    @functools.cached_property
    def num_sets(self) -> int:
        return max(self.sets) + 1

    @functools.cached_property
    def members(self) -> list[list[int]]:
        """Each set's seats."""
        members: list[list[int]] = [[] for _ in range(self.num_sets)]
        for seat, index in enumerate(self.sets):
            members[index].append(seat)
        return members

    @property
    def firsts(self) -> list[int]:
        return [seats[0] for seats in self.members]

    def spread(self, weights: Tensor) -> Tensor:
        """(sets, ...) to (agents, ...)."""
        if len(weights) == len(self.sets):
            return weights
        if len(weights) == 1:
            return weights.expand(len(self.sets), *weights.shape[1:])
        if weights.is_cpu:  # on a GPU its gradient is summed in no fixed order
            return weights.index_select(0, torch.tensor(self.sets))
        return torch.stack([weights[index] for index in self.sets])


def check_weight_sets(tensors: Mapping[str, Tensor], num_sets: int | None = None) -> None:
    """Refuse a tensor whose first axis is not that of the weight sets, or of the others."""
    for name, tensor in tensors.items():
        num_sets = num_sets or (len(tensor) if tensor.dim() else 1)
        if tensor.shape[:1] != (num_sets,):
            raise UsageError(
                f"The network's {name} has the shape {tuple(tensor.shape)}, which does not begin "
                f"with its {num_sets} weight set(s). Put it in a module of ordinary torch layers "
                "alone, or give it that first axis."
            )


def _has_kernel(inputs: Tensor, parameters: Sequence[Any]) -> bool:
    """Takes each layer's weight and bias in turn. What only broadcasting makes fit is for torch."""
    if inputs.dim() != 3 or not kernels.can_run_on(inputs):
        return False
    for index in range(0, len(parameters), 2):
        weight, bias = parameters[index], parameters[index + 1]
        sets, fan_in, fan_out = weight.shape
        if (
            weight.dtype is not torch.float32
            or not 0 < fan_in * fan_out <= kernels.MAX_LAYER_WEIGHTS
        ):
            return False
        if bias is not None and bias.shape != (sets, 1, fan_out):
            return False
    return True


def is_untouched(module: nn.Module, cls: type) -> bool:
    """Whether a kernel may stand in for a module: it is no subclass, and has no hooks to call."""
    return type(module) is cls and not (module._forward_hooks or module._forward_pre_hooks)


def affine(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """(agents, ..., in) times (agents or 1, in, out), plus (agents or 1, 1, out)."""
    if inputs.dim() != 3:
        return affine(inputs.flatten(1, -2), weight, bias).unflatten(1, inputs.shape[1:-1])
    if _has_kernel(inputs, (weight, bias)):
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

    def _layers(self) -> list[Any]:
        """As they are now, since a user may replace one. Attributes of modules are slow to get."""
        modules: Any = self._modules
        return [*modules["hidden"]._modules.values(), modules["last"]]

    @property
    def is_plain(self) -> bool:
        """Whether all layers are our own `Linear`, so that their weights say all that they do."""
        return all([is_untouched(layer, Linear) for layer in self._layers()])

    def parameters_for(self, inputs: Tensor) -> list[Any]:
        """Each layer's weight and bias in turn."""
        return [each for layer in self._layers() for each in layer.parameters_for(inputs)]

    def forward(self, inputs: Tensor, relu: bool = False) -> Tensor:
        """`relu` adds one after the last layer."""
        if self.is_plain and _has_kernel(inputs, parameters := self.parameters_for(inputs)):
            from marl_epc.nn.kernels.dense import layers

            return layers(inputs, relu, parameters)
        for layer in self.hidden:
            inputs = layer(inputs).relu()
        return self.last(inputs).relu() if relu else self.last(inputs)

    @torch.no_grad()
    def scale_output(self, factor: float) -> None:
        for parameter in self.last.parameters():
            parameter.mul_(factor)

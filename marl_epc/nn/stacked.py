"""Linear layers and MLPs that hold the weights of a whole team, stacked along a first axis.

That axis runs over *weight sets*: one agent's parameters, or those that several agents share. One
batched matrix product then applies each agent's own weights to its own inputs.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec
from marl_epc.errors import UsageError
from marl_epc.nn import kernels

RELU_GAIN = math.sqrt(2)
"""The gain of the orthogonal initialisation for a layer that is followed by a ReLU."""


@dataclass(frozen=True)
class Seats:
    """Says which set of network parameters each agent of a team uses.

    A seat is an agent's index in its team, and `sets[seat]` is the index of its weight set. So (0,
    1, 2) gives three agents their own parameters, and (0, 0, 0) makes them share. Sets are numbered
    in order of first use.
    """

    sets: tuple[int, ...]

    @classmethod
    def of(cls, spec: Spec, shared: bool) -> "Seats":
        """Decide which agents of the environment `spec` share network parameters: none, or with
        `shared` all that have the same observation and action spaces."""
        return cls(spec.kinds if shared else tuple(range(spec.num_agents)))

    @functools.cached_property
    def num_sets(self) -> int:
        return max(self.sets) + 1

    @functools.cached_property
    def members(self) -> list[list[int]]:
        """For each set of parameters, the indices of the agents that use it."""
        members: list[list[int]] = [[] for _ in range(self.num_sets)]
        for seat, index in enumerate(self.sets):
            members[index].append(seat)
        return members

    @property
    def firsts(self) -> list[int]:
        """For each set of parameters, the index of the first agent that uses it."""
        return [seats[0] for seats in self.members]

    def spread(self, weights: Tensor) -> Tensor:
        """Give each agent the entry of `weights` that it uses. The first axis of `weights` has one
        entry for each group of agents that share parameters, and the result's has one for each
        agent."""
        if len(weights) == len(self.sets):
            return weights
        if len(weights) == 1:
            return weights.expand(len(self.sets), *weights.shape[1:])
        if weights.is_cpu:  # on a GPU its gradient is summed in no fixed order
            return weights.index_select(0, torch.tensor(self.sets))
        return torch.stack([weights[index] for index in self.sets])


def check_weight_sets(tensors: Mapping[str, Tensor], num_sets: int | None = None) -> None:
    """Raise a `UsageError` unless all these tensors of a network are stacked by agent: their first
    axis must have one entry for each agent, or for each group of agents that share parameters.

    `num_sets` is that length. With None, the first tensor's is used.
    """
    for name, tensor in tensors.items():
        num_sets = num_sets or (len(tensor) if tensor.dim() else 1)
        if tensor.shape[:1] != (num_sets,):
            raise UsageError(
                f"The network's {name} has the shape {tuple(tensor.shape)}, which does not begin "
                f"with its {num_sets} weight set(s). Put it in a module of ordinary torch layers "
                "alone, or give it that first axis."
            )


def _can_use_kernel(inputs: Tensor, parameters: Sequence[Tensor | None]) -> bool:
    """Whether the compiled MLP kernel can replace eager torch for these inputs and layers.

    `parameters` alternates each layer's weight and bias. The layers must be small and float32, and
    no bias may rely on broadcasting.
    """
    if inputs.dim() != 3 or not kernels.can_run_on(inputs):
        return False
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        if weight is None or weight.dtype is not torch.float32:
            return False
        sets, fan_in, fan_out = weight.shape
        is_small = 0 < fan_in * fan_out <= kernels.MAX_LAYER_WEIGHTS
        if not is_small or (bias is not None and bias.shape != (sets, 1, fan_out)):
            return False
    return True


def is_unmodified(module: nn.Module, cls: type) -> bool:
    """Whether `module` is exactly of class `cls`, not a subclass, and has no forward hooks. Only
    then may a compiled kernel be run in place of its `forward`."""
    return type(module) is cls and not (module._forward_hooks or module._forward_pre_hooks)


def affine(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `inputs @ weight + bias` with each agent's own weight and bias.

    `inputs` is (agents, ..., in), `weight` is (agents, in, out), and `bias` is (agents, 1, out) or
    None. A weight and bias that all agents share may have a first axis of length 1.
    """
    if inputs.dim() != 3:
        return affine(inputs.flatten(1, -2), weight, bias).unflatten(1, inputs.shape[1:-1])
    if _can_use_kernel(inputs, (weight, bias)):
        from marl_epc.nn.kernels.dense import layers

        return layers(inputs, False, (weight, bias))
    weight = weight.expand(len(inputs), -1, -1)
    return torch.bmm(inputs, weight) if bias is None else torch.baddbmm(bias, inputs, weight)


class Linear(nn.Module):
    """A linear layer for a team, which maps (agents, ..., fan_in) to (agents, ..., fan_out).

    `seats` says which agents have their own weights and which share. Each weight matrix is
    initialised orthogonally with the given `gain`, and the biases are zero.
    """

    def __init__(self, seats: Seats, fan_in: int, fan_out: int, gain: float = 1, bias: bool = True):
        super().__init__()
        self.seats = seats
        weight = torch.empty(seats.num_sets, fan_in, fan_out)
        for one_set in weight:
            nn.init.orthogonal_(one_set, gain)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(seats.num_sets, 1, fan_out)) if bias else None

    @torch.no_grad()
    def start_without(self, is_unused: Tensor) -> None:
        """Initialise a hidden layer again, with zero weights for the inputs that are flagged."""
        for one_set in self.weight:
            one_set[~is_unused] = nn.init.orthogonal_(one_set[~is_unused], RELU_GAIN)
            one_set[is_unused] = 0

    def parameters_for(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the layer's weight and bias with a first axis that matches that of `inputs`. Where
        only some agents share parameters, these are repeated for each agent."""
        weight, bias = self.weight, self.bias
        if weight.shape[0] in (1, inputs.shape[0]):
            return weight, bias
        return self.seats.spread(weight), None if bias is None else self.seats.spread(bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return affine(inputs, *self.parameters_for(inputs))


class MLP(nn.Module):
    """A multi-layer perceptron for a team, with ReLUs between its layers.

    `sizes` lists the widths from the input to the output, and `seats` says which agents share
    weights. `gain` scales the initial weights of the last layer.
    """

    def __init__(self, seats: Seats, sizes: Sequence[int], gain: float = 1):
        super().__init__()
        self.hidden = nn.ModuleList(
            Linear(seats, sizes[i], sizes[i + 1], RELU_GAIN) for i in range(len(sizes) - 2)
        )
        self.last = Linear(seats, sizes[-2], sizes[-1], gain)

    def _layers(self) -> list[Linear]:
        # Read each time, since a user may replace a layer. `_modules` is faster than attributes.
        modules = vars(self)["_modules"]
        return [*modules["hidden"]._modules.values(), modules["last"]]

    @property
    def has_unmodified_layers(self) -> bool:
        """Whether every layer is exactly our `Linear`, without hooks. The weights and biases then
        determine the MLP's output, so a compiled kernel can compute it."""
        return all([is_unmodified(layer, Linear) for layer in self._layers()])

    def parameters_for(self, inputs: Tensor) -> list[Tensor | None]:
        """List the layers' parameters as [weight, bias, weight, bias, ...], each with a first axis
        that matches the agents in `inputs`."""
        return [each for layer in self._layers() for each in layer.parameters_for(inputs)]

    def forward(self, inputs: Tensor, relu: bool = False) -> Tensor:
        """Map (agents, ..., in) to (agents, ..., out). With `relu`, a ReLU follows the last layer
        too."""
        if self.has_unmodified_layers and _can_use_kernel(
            inputs, parameters := self.parameters_for(inputs)
        ):
            from marl_epc.nn.kernels.dense import layers

            return layers(inputs, relu, parameters)
        for layer in self.hidden:
            inputs = layer(inputs).relu()
        return self.last(inputs).relu() if relu else self.last(inputs)

    @torch.no_grad()
    def scale_output(self, factor: float) -> None:
        """Multiply the network's output by `factor`, by scaling its last layer's parameters in
        place."""
        for parameter in self.last.parameters():
            parameter.mul_(factor)

"""Let a team use ordinary torch modules, such as `nn.Linear` and `nn.LayerNorm`.

Our networks stack all agents' parameters along a first axis. A user's module knows nothing of that
axis, so we build it once for each agent, or for each group of agents that share parameters, and
stack the instances' tensors.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from marl_epc.errors import UsageError
from marl_epc.nn.stacked import Seats

_CONTAINERS = (nn.ModuleList, nn.ModuleDict)
_TRAIN_MODE_LAYERS = (nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd)
"""Layers that compute something different in training and in evaluation, which we refuse."""


class StackedModule(nn.Module):
    """Wraps an ordinary torch module so that each agent can have its own parameters in it.

    `copies` holds one instance of the module per weight set (one agent's parameters, or those that
    agents share), and their tensors are stacked along a new first axis. The wrapper takes (agents,
    batch, ...). The module is called with (rows, ...), and must treat each row independently.
    """

    def __init__(self, seats: Seats, copies: Sequence[nn.Module]):
        super().__init__()
        self.seats, self.module = seats, copies[0]
        # Where each tensor lives: a submodule's dict of parameters or buffers, and the key in it.
        self._places: list[tuple[dict[str, Any], str]] = []
        stacked: dict[Tensor, Tensor] = {}  # so that tied weights stay tied
        for instances in zip(*(copy.modules() for copy in copies), strict=True):
            if isinstance(instances[0], _TRAIN_MODE_LAYERS):
                raise UsageError(
                    f"The network's {type(instances[0]).__name__} would make an agent act "
                    "otherwise in training than in play. Leave it out; nn.LayerNorm is fine."
                )
            self._stack([each._parameters for each in instances], stacked)
            self._stack([each._buffers for each in instances], stacked)

    def _stack(self, tables: Sequence[dict[str, Any]], stacked: dict[Tensor, Tensor]) -> None:
        """Stack the matching tensors of several instances of a module, and put the stacks in the
        first.

        `tables` holds each instance's dict of parameters or buffers. `stacked` remembers the
        tensors that are done, so that tied weights stay tied.
        """
        for key, first in tables[0].items():
            if first is None:
                continue
            stack = torch.stack([table[key].detach() for table in tables])
            if isinstance(first, nn.Parameter):
                stack = nn.Parameter(stack, first.requires_grad)
            tables[0][key] = stacked.setdefault(first, stack)
            self._places.append((tables[0], key))

    def forward(self, *inputs: Tensor) -> Tensor:
        """Call the wrapped module once per agent, with that agent's slice of the stacked
        parameters.

        The inputs are (agents, batch, ...), or have one entry per parameter set on their first
        axis.
        """
        count, shape = self.seats.num_sets, inputs[0].shape[:2]
        if count == 1:
            inputs = tuple(each.flatten(0, 1)[None] for each in inputs)
        sets = range(count) if len(inputs[0]) == count else self.seats.sets
        # Torch's `functional_call` swaps tensors in the same way, but cannot be traced for export.
        stacks = [table[key] for table, key in self._places]
        slices, outputs = [stack.unbind() for stack in stacks], []
        try:
            for index, *rows in zip(sets, *inputs, strict=True):
                for (table, key), tensors in zip(self._places, slices, strict=True):
                    table[key] = tensors[index]
                outputs.append(self.module(*rows))
        finally:
            for (table, key), stack in zip(self._places, stacks, strict=True):
                table[key] = stack
        return torch.stack(outputs).reshape(*shape, *outputs[0].shape[1:])

    @torch.no_grad()
    def scale_output(self, factor: float) -> None:
        """Multiply the parameters of the module's last-defined layer by `factor`, in place. This
        scales the output if that layer is the final, linear one."""
        layers = [list(each.parameters(recurse=False)) for each in self.module.modules()]
        for parameter in next(filter(None, reversed(layers)), []):
            parameter.mul_(factor)


def _is_stacked(module: nn.Module, seats: Seats) -> bool:
    """Whether a module already holds all agents' parameters along a first axis.

    Our own layers do, and have a `seats` attribute. So does a user's layer if each of its
    parameters has a first axis with one entry for each agent, or for each group of agents that
    share parameters.
    """
    own = list(module.parameters(recurse=False))
    is_from_torch = any(
        cls is not nn.Module and cls.__module__.startswith("torch.") for cls in type(module).mro()
    )
    return hasattr(module, "seats") or (
        bool(own)
        and not is_from_torch
        and all(each.dim() > 1 and len(each) == seats.num_sets for each in own)
    )


def _ordinary_parts(module: nn.Module, seats: Seats, path: str = "") -> Iterator[str]:
    """Yield the dotted paths of the largest submodules that have tensors but no axis over agents,
    and so need wrapping. The empty path stands for `module` itself."""
    if isinstance(module, StackedModule) or not module.state_dict():
        return
    if isinstance(module, _CONTAINERS) or any(_is_stacked(m, seats) for m in module.modules()):
        for name, child in module.named_children():
            yield from _ordinary_parts(child, seats, f"{path}.{name}".lstrip("."))
    else:
        yield path


def with_weight_sets(build: Callable[[], nn.Module], seats: Seats) -> Any:
    """Build a network, and give each agent its own parameters in every ordinary torch part of it.

    Those parts are wrapped in a `StackedModule`. `seats` says which agents share parameters.
    `build` is called once for each agent or sharing group, so each is initialised just as the
    network's author wrote it.
    """
    network = build()
    paths = list(_ordinary_parts(network, seats))
    instances = [network, *(build() for _ in range(seats.num_sets - 1 if paths else 0))]
    for path in paths:
        stacked = StackedModule(seats, [instance.get_submodule(path) for instance in instances])
        if not path:
            return stacked
        parent, _, name = path.rpartition(".")
        setattr(network.get_submodule(parent), name, stacked)
    return network

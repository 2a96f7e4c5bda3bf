"""What MAPPO's networks learn from, and how a rollout is cut into minibatches."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from marl_epc.nn import kernels
from marl_epc.nn.distributions import Categorical


class PolicySamples(NamedTuple):
    inputs: Tensor  # (agents, batch, values)
    actions: Tensor  # (agents, batch, parts or axes)
    old_log_probs: Tensor  # (agents, batch)
    advantages: Tensor  # (agents, batch), standardised
    masks: Tensor | None  # (agents, batch, actions)
    alive: Tensor | None  # (agents, batch), and it was the agent's turn
    carries: Tensor | None  # (agents, batch), with memory: it is handed on to the next step


class ValueSamples(NamedTuple):
    inputs: Tensor  # (agents, batch, values)
    old_values: Tensor  # (agents, batch), normalised
    returns: Tensor  # (agents, batch), normalised
    alive: Tensor | None  # (agents, batch)
    carries: Tensor | None  # (agents, batch), with memory


Samples = TypeVar("Samples", PolicySamples, ValueSamples)
Objective = TypeVar("Objective", bound=Callable[..., tuple[Tensor, Tensor]])


def _rows_of(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows.view(-1)).view(*rows.shape, *table.shape[1:])


def minibatches(
    network: Any,
    samples: Samples,
    passes: int,
    parts: int,
    generator: torch.Generator,
    memory: Tensor | None,
) -> Iterator[tuple[Samples, Tensor]]:
    """Shuffled parts of the samples, each with the network's present outputs for it.

    For a recurrent network, `memory` is (agents, copies, width) at the rollout's start. A part is
    then some copies' whole sequences, replayed from there.
    """
    size, device = samples.inputs.shape[1], generator.device
    count = size if memory is None else memory.shape[1]
    times = torch.arange(0, size, count, device=device)[:, None]
    # Torch copies whole rows only along the first axis.
    firsts = size * torch.arange(len(samples.inputs), device=device)[:, None]
    tables = [None if field is None else field.flatten(0, 1) for field in samples]
    for _ in range(passes):
        order = torch.randperm(count, generator=generator, device=device)
        for part in order.tensor_split(min(parts, count)):
            rows = firsts + (part if memory is None else (times + part).flatten())
            fields: Any = (None if each is None else _rows_of(each, rows) for each in tables)
            batch = type(samples)(*fields)
            inputs = batch.inputs.float()
            if memory is None:
                yield batch, network(inputs)
            else:
                moves = batch.alive if isinstance(batch, PolicySamples) else None
                yield batch, network.unroll(inputs, memory[:, part], moves, batch.carries)[0]


def with_kernel(objective: Objective) -> Objective:
    """On one CPU thread, the function of the same name in kernel.py gives the same gradient."""

    @functools.wraps(objective)
    def either(outputs: Tensor, batch: Any, *settings: float, **kind: Any) -> tuple[Tensor, Tensor]:
        if kind.get("distribution", Categorical) is not Categorical or not kernels.can_run_on(
            outputs
        ):
            return objective(outputs, batch, *settings, **kind)
        compiled = getattr(importlib.import_module("mappo_epc.kernel"), objective.__name__)
        return compiled(outputs, batch, *settings)

    return either  # type: ignore[return-value]

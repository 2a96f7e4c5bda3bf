"""The samples that MAPPO's networks learn from, and how they are cut into minibatches."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from marl_epc.nn.policy import Policy


class PolicySamples(NamedTuple):
    """The data of the actors' update. Each field is (agents, samples, ...)."""

    inputs: Tensor  # each agent's own observation, as its network takes it
    actions: Tensor
    old_log_probs: Tensor  # of those actions, when they were chosen
    advantages: Tensor
    masks: Tensor | None  # the actions that were allowed
    counted: Tensor | None  # the agent was alive, and it was its turn
    not_done: Tensor | None  # only with memory: the episode goes on after this step


class ValueSamples(NamedTuple):
    """The data of the critics' update. Each field is (agents, samples, ...)."""

    inputs: Tensor  # the global state, or the agent's observation
    old_values: Tensor  # normalised, like the returns
    returns: Tensor
    counted: Tensor | None  # the agent could still earn reward
    not_done: Tensor | None


Samples = TypeVar("Samples", PolicySamples, ValueSamples)


def minibatches(
    network: Policy,
    samples: Samples,
    passes: int,
    count: int,
    generator: torch.Generator,
    memory: Tensor | None,
) -> Iterator[tuple[Samples, Tensor]]:
    """Make `passes` epochs over a rollout's samples. In each, shuffle them and yield them in
    `count` minibatches, each with the network's current outputs for it.

    For a recurrent network, `memory` is the hidden state at the rollout's start, as (agents,
    parallel environments, width). A minibatch then holds some environments' whole sequences.
    """
    (agents, size), device = samples.inputs.shape[:2], generator.device
    units = size if memory is None else memory.shape[1]  # single steps, or environments
    times = torch.arange(0, size, units, device=device)[:, None]
    # Torch selects rows much faster along the first axis, so all agents' samples form one table.
    first_rows = size * torch.arange(agents, device=device)[:, None]
    tables = [None if field is None else field.flatten(0, 1) for field in samples]
    for _ in range(passes):
        order = torch.randperm(units, generator=generator, device=device)
        for chosen in order.tensor_split(min(count, units)):
            rows = (first_rows + (times + chosen).flatten()).flatten()
            batch = type(samples)._make(
                None if table is None else table.index_select(0, rows).unflatten(0, (agents, -1))
                for table in tables
            )
            inputs = batch.inputs.float()  # pictures are stored as bytes
            if memory is None:
                yield batch, network(inputs)
            else:
                is_active = batch.counted if isinstance(batch, PolicySamples) else None
                yield batch, network.unroll(inputs, memory[:, chosen], is_active, batch.not_done)[0]

"""Embed an observation entity by entity."""

from typing import Any

import torch
from torch import Tensor, nn

from marl_epc.envs.base import Layout
from marl_epc.nn import kernels
from marl_epc.nn.attention import Projection, attend
from marl_epc.nn.images import ImageEncoder
from marl_epc.nn.stacked import MLP, RELU_GAIN, Seats, is_unmodified


def _may_compile(network: Any, members: Tensor, query: Tensor) -> bool:
    return (
        is_unmodified(network, MLP)
        and network.has_unmodified_layers
        and query.shape[-1] ** 2 <= kernels.MAX_LAYER_WEIGHTS
        and kernels.can_run_on(members, query)
        and not members.requires_grad
    )


def _pooled(network: Any, members: Tensor, present: Tensor | None, query: Tensor) -> Tensor:
    """Attention over the embeddings of (agents, batch, members, values)."""
    if _may_compile(network, members, query):
        from marl_epc.nn.kernels import sets

        parameters = network.parameters_for(members)
        if sets.fits(members, present, query, parameters) and kernels.can_run_on(*parameters):
            return sets.EmbedAndPool.apply(members, present, query, *parameters)
    members = members.transpose(1, 2)
    embedded = network(members.flatten(1, 2), relu=True).unflatten(1, members.shape[1:3])
    return attend(query, embedded, None if present is None else present.transpose(1, 2))[0]


class EntityEncoder(nn.Module):
    """A dedicated two-layer network per entity type, and one for the agent's own values.

    A set of entities is pooled by attention from the agent's own embedding, so that no weight
    depends on its size. A picture goes through convolutions.
    """

    def __init__(self, seats: Seats, layout: Layout, width: int):
        super().__init__()
        self.layout = layout
        self.size = (len(layout.entities) + 1) * width
        self.own = MLP(seats, (layout.own, width, width), RELU_GAIN)
        self.entities = nn.ModuleList(
            ImageEncoder(seats, entity.grid, entity.width, width)
            if entity.grid
            else MLP(seats, (entity.width, width, width), RELU_GAIN)
            for entity in layout.entities
        )
        self.pools = nn.ModuleDict(
            {
                e.name: Projection(seats, width)
                for e in layout.entities
                if e.count is not None and not e.grid
            }
        )

    def forward(self, inputs: Tensor) -> Tensor:
        """(agents, batch, values) to (agents, batch, (types + 1) x width), own values last."""
        sizes = [entity.size for entity in self.layout.entities]
        *parts, own_values = inputs.split([*sizes, self.layout.own], dim=-1)
        parts = [
            part if e.grid or e.count is None else part.reshape(*part.shape[:-1], e.count, e.width)
            for e, part in zip(self.layout.entities, parts, strict=True)
        ]
        return self.embed(parts, own_values)

    def embed(self, parts: list[Tensor], own_values: Tensor) -> Tensor:
        """The same from each entity's values; a set's as (agents, batch, any count, values)."""
        own = self.own(own_values, relu=True)
        embeddings = []
        for entity, network, part in zip(self.layout.entities, self.entities, parts, strict=True):
            if entity.grid:
                embeddings.append(network(part))
            elif entity.count is None:
                embeddings.append(network(part, relu=True))
            else:
                present = part[..., -1] != 0 if entity.flagged else None
                embeddings.append(_pooled(network, part, present, self.pools[entity.name](own)))
        return torch.cat([*embeddings, own], dim=-1)

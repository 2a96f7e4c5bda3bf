"""Score actions that each aim at one entity, such as "attack enemy j", for any number of
entities."""

import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec
from marl_epc.nn.stacked import MLP, RELU_GAIN, Seats


def target_members(spec: Spec, inputs: Tensor) -> Tensor:
    """Extract from (..., values) observations the entities that an action can aim at, such as the
    enemies to attack, as (..., entities, values per entity)."""
    entities, targets = spec.inputs.entities, spec.target_set
    assert targets is not None
    start = sum(each.size for each in entities[: entities.index(targets)])
    members = inputs[..., start : start + targets.size]
    return members.reshape(*inputs.shape[:-1], targets.count or 0, targets.width)


class Pointer(nn.Module):
    """An actor's output layer for actions that aim at an entity, such as "attack enemy j". Its
    weights fit any number of entities.

    The actor's MLP gives the logits of the actions without a target, a number b and a query vector
    q. Aiming at an entity has the logit b + q . e, where e is that entity's embedding.
    """

    def __init__(self, seats: Seats, spec: Spec, width: int):
        super().__init__()
        assert spec.target_set is not None
        self.spec, self.sizes = spec, [spec.fixed_actions, 1, width]
        self.size = sum(self.sizes)
        self.embed = MLP(seats, (spec.target_set.width, width), RELU_GAIN)

    @classmethod
    def of(cls, seats: Seats, spec: Spec, width: int) -> "Pointer | None":
        """Build a pointer if the environment has actions that aim at entities, and otherwise return
        None."""
        return cls(seats, spec, width) if spec.targets else None

    def forward(self, outputs: Tensor, members: Tensor) -> Tensor:
        """Combine the head's (agents, batch, `size`) outputs and the (agents, batch, entities,
        values) targets into (agents, batch, actions) logits."""
        fixed, base, query = outputs.split(self.sizes, dim=-1)
        embedded = self.embed(members.flatten(1, 2), relu=True)
        embedded = embedded.reshape(*members.shape[:3], self.sizes[-1])
        scores = (embedded * query.unsqueeze(2)).sum(dim=-1)
        return torch.cat([fixed, base + scores], dim=-1)

"""Let an exported agent take each set of entities (an unordered table, such as the other agents) as
a separate input with any number of rows. One graph then serves every team size."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from marl_epc.envs.base import SEAT_CODE_BITS, Layout
from marl_epc.envs.reader.layouts import MASK_ENDING, key_columns, sources
from marl_epc.envs.reader.probe import probe
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.policy import Policy
from marl_epc.teams.team import Team


class Input(NamedTuple):
    """One input of an exported graph: example values, a description for the file's metadata and, if
    its second axis may have any length, the name of that axis."""

    values: np.ndarray
    """Example values for this input of the exported graph, with a row for each agent."""
    meaning: str
    set_axis: str | None = None


def has_free_sets(team: Team) -> bool:
    """Whether an agent of this team can be exported with a separate input, of any length, for each
    set of entities that it observes. The sets must go straight from the observation into our entity
    encoder, with no pictures, frame stacking or derived features."""
    spec, config = team.spec, team.config
    if not isinstance(team.policy.encoder, EntityEncoder) or config.frame_stack > 1:
        return False
    if not spec.inputs.has_sets or any(entity.grid for entity in spec.inputs.entities):
        return False
    return config.scales_by_data if config.is_external else spec.inputs == spec.observation


class FreeSets:
    """Splits an exported agent's observation into separate inputs: one of any length for each set
    of entities, and the agent's own values. The inputs are named after the keys of a Dict
    observation, if there is one."""

    def __init__(self, team: Team):
        self.spec, layout = team.spec, team.spec.inputs
        own = layout.own - SEAT_CODE_BITS * layout.has_seat_code
        self.sets, self.own = {entity.name: entity for entity in layout.entities}, {"own": own}
        if team.config.is_external and not team.config.entity_layout:
            _, codec, columns, *_ = probe(team.config, team.num_agents)
            *feeds, rest = sources(codec, Layout(layout.entities, own), columns)
            names = [str(min(keys, key=lambda key: len(str(key)))) for keys in feeds]
            self.sets = dict(zip(names, layout.entities, strict=True))
            self.own = {str(key): len(key_columns(codec)[key]) for key in rest}

    def inputs(self, values: np.ndarray) -> dict[str, Input]:
        """Split the (agents, values) network inputs into the exported graph's named inputs: the
        agent's own values, a table for each set of entities, and a mask for each set whose rows may
        be absent."""
        sizes = [*(entity.size for entity in self.sets.values()), *self.own.values()]
        parts = np.split(values, np.cumsum(sizes), axis=1)
        own = zip(self.own, parts[len(self.sets) :], strict=False)
        inputs = {name: Input(part, "the agent's own values, flattened") for name, part in own}
        for (name, entity), part in zip(self.sets.items(), parts, strict=False):
            rows, axis = part.reshape(len(part), entity.count or 0, entity.width), f"{name}_rows"
            members = rows[..., : entity.width - entity.flagged]
            inputs[name] = Input(members, "a row for each member of the set", axis)
            if entity.flagged:
                meaning = f"1 where that row of {name} is present, else 0"
                inputs[name + MASK_ENDING] = Input(rows[..., -1], meaning, axis)
        return inputs

    def encoded(
        self, policy: Policy, given: dict[str, Tensor], code: list[Tensor]
    ) -> tuple[Tensor, Tensor | None]:
        """Encode an exported agent's observation with the `policy`'s network. `given` has a tensor
        for each set of entities, such as the other agents, and for the agent's own values. `code`
        holds the agent's index in binary if the network takes it, and is otherwise empty.

        Return the encoding, and the scaled entities that actions such as "attack enemy j" choose
        among, or None if there are no such actions.
        """
        assert isinstance(policy.encoder, EntityEncoder)
        parts = [given[name] for name in self.sets]
        for index, (name, entity) in enumerate(self.sets.items()):
            if entity.flagged:
                parts[index] = torch.cat([given[name], given[name + MASK_ENDING][..., None]], dim=2)
        own = torch.cat([*(given[name] for name in self.own), *code], dim=1)
        parts = [part.unsqueeze(0) for part in (*parts, own)]
        parts = policy.scaler.scaled_parts(parts) if policy.scaler else parts
        by_name = dict(zip((entity.name for entity in self.sets.values()), parts, strict=False))
        return policy.encoder.embed(parts[:-1], parts[-1]), by_name.get(self.spec.targets or "")

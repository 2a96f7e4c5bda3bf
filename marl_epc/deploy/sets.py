"""The inputs of one agent's graph, where each set is one of its own, with any number of rows."""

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
    values: np.ndarray
    """A row for each agent."""
    meaning: str
    set_axis: str | None = None


def has_free_sets(team: Team) -> bool:
    """Whether the observation's own sets go straight into our encoder."""
    spec, config = team.spec, team.config
    if not isinstance(team.policy.encoder, EntityEncoder) or config.frame_stack > 1:
        return False
    if not spec.inputs.has_sets or any(entity.grid for entity in spec.inputs.entities):
        return False
    return config.scales_by_data if config.is_external else spec.inputs == spec.observation


class FreeSets:
    """They are named by a Dict's keys where there are any, and so are the own values."""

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
        """From the networks' (agents, values)."""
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
        """What the head gets, and the members that actions aim at, if any do."""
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

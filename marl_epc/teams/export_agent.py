"""One agent of a team with shared weights as an ONNX graph, for any batch and any size of set."""

import dataclasses
import json
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import SEAT_CODE_BITS, SMALL_TEAM, Entity, Layout, seat_code
from marl_epc.envs.reader.layouts import MASK_ENDING, key_columns, sources
from marl_epc.envs.reader.probe import input_columns, probe
from marl_epc.errors import UsageError
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.pointer import target_members
from marl_epc.nn.policy import masked
from marl_epc.teams.export import (
    OUTPUTS,
    Greedy,
    check_exportable,
    checked_features,
    takes_masks,
    traced,
)
from marl_epc.teams.team import Team


class _Input(NamedTuple):
    example: Tensor
    meaning: str
    set_axis: str | None = None


def _own_policy(team: Team, seat: int | None) -> Any:
    """The networks of one weight set, for a team of one."""
    sets = team.policy.seats.sets
    if not team.config.share_parameters:
        raise UsageError("--per_agent needs shared weights. Train with --share_parameters.")
    if (seat is None and any(sets)) or (seat or 0) >= len(sets):
        firsts = ", ".join(f"{s} ({team.agent_names[s]})" for s in team.policy.seats.firsts)
        raise UsageError(f"--seat must say which kind of agent to export. Choose from: {firsts}.")
    with torch.random.fork_rng(devices=[]):
        policy = team.config.build_policy(dataclasses.replace(team.spec, num_agents=1, kinds=(0,)))
    own = [sets[seat or 0]]
    policy.load_state_dict({name: each[own] for name, each in team.policy.state_dict().items()})
    return policy


class _FromVector(nn.Module):
    """The whole observation, as the environment gives it."""

    def __init__(self, team: Team, policy: Any):
        super().__init__()
        self.features, self.policy, self.columns = checked_features(team), policy, None
        meaning = "one agent's observation, flattened as for a team's graph"
        self.inputs = {"observations": _Input(torch.zeros(2, team.spec.observation.size), meaning)}
        table = self.features.table.unflatten(0, (team.num_agents, -1))
        if any((each != each[:1]).any() for each in (table, self.features.matrix)):
            meaning = f"the agent's index in a team of {team.num_agents}"
            self.inputs["seat"] = _Input(torch.zeros(2, dtype=torch.int64), meaning)
        else:  # one seat's will do for all
            self.features.matrix, self.features.table = self.features.matrix[:1], table[0]
            self.features.starts = self.features.starts[:1]
        if team.config.is_external:
            self.columns = torch.tensor(
                probe(team.config, team.num_agents).codec.declared_columns()
            )

    def forward(self, given: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """What the head gets, and the members that actions aim at, if any do."""
        seen, seats = given["observations"], given.get("seat")
        if self.columns is not None:
            seen = (
                seen[:, self.columns[0]] if seats is None else seen.gather(1, self.columns[seats])
            )
        scaled = self.policy._scaled(self.features(seen, seats).transpose(0, 1))
        pointer = self.policy.pointer
        return self.policy._encoded(scaled), pointer and target_members(pointer.spec, scaled)


class _FromSets(nn.Module):
    """An input for each set, for its mask, and for the own values or each of their keys."""

    def __init__(self, team: Team, policy: Any):
        super().__init__()
        self.policy, layout = policy, team.spec.inputs
        self.has_code, self.targets = team.config.is_external, team.spec.targets
        self.codes = torch.tensor(seat_code(np.arange(SMALL_TEAM)))
        own = layout.own - SEAT_CODE_BITS * self.has_code
        self.sets, self.own = {entity.name: entity for entity in layout.entities}, {"own": own}
        if team.config.is_external and not team.config.entity_layout:
            codec = probe(team.config, team.num_agents).codec
            columns = input_columns(team.config, team.num_agents)
            *feeds, rest = sources(codec, Layout(layout.entities, own), columns)
            names = [str(min(keys, key=lambda key: len(str(key)))) for keys in feeds]
            self.sets = dict(zip(names, layout.entities, strict=True))
            self.own = {str(key): len(key_columns(codec)[key]) for key in rest}
        self.inputs = {
            name: _Input(torch.zeros(2, width), "the agent's own values, flattened")
            for name, width in self.own.items()
        }
        for name, entity in self.sets.items():
            self.inputs |= self._set_inputs(name, entity)
        if self.has_code:
            meaning = "the agent's index in its team"
            self.inputs["seat"] = _Input(torch.zeros(2, dtype=torch.int64), meaning)

    @staticmethod
    def _set_inputs(name: str, entity: Entity) -> dict[str, _Input]:
        count = max(entity.count or 0, 1)
        rows = torch.zeros(2, count, entity.width - entity.flagged)
        inputs = {name: _Input(rows, "a row for each member of the set", f"{name}_rows")}
        if entity.flagged:
            meaning = f"1 where that row of {name} is present, else 0"
            inputs[name + MASK_ENDING] = _Input(torch.ones(2, count), meaning, f"{name}_rows")
        return inputs

    def forward(self, given: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """What the head gets, and the members that actions aim at, if any do."""
        own = [given[name] for name in self.own]
        own += [self.codes[given["seat"] % SMALL_TEAM]] if self.has_code else []
        parts = [
            torch.cat([given[name], given[name + MASK_ENDING].unsqueeze(2)], dim=2)
            if entity.flagged
            else given[name]
            for name, entity in self.sets.items()
        ]
        parts = [part.unsqueeze(0) for part in (*parts, torch.cat(own, dim=1))]
        parts = self.policy.scaler.scaled_parts(parts) if self.policy.scaler else parts
        by_name = dict(zip((entity.name for entity in self.sets.values()), parts, strict=False))
        return self.policy.encoder.embed(parts[:-1], parts[-1]), by_name.get(self.targets or "")


def has_free_sets(team: Team) -> bool:
    """Whether the observation's own sets go straight into our encoder."""
    spec, config = team.spec, team.config
    if not (spec.inputs.has_sets and isinstance(team.policy.encoder, EntityEncoder)):
        return False
    return config.scales_by_data if config.is_external else spec.inputs == spec.observation


class _Agent(nn.Module):
    def __init__(self, team: Team, seat: int | None):
        super().__init__()
        self.policy = policy = _own_policy(team, seat)
        self.front: Any = (_FromSets if has_free_sets(team) else _FromVector)(team, policy)
        self.greedy, self.seat, extras = Greedy(team), seat or 0, {}
        if takes_masks(team):
            axis = "actions" if team.spec.targets and has_free_sets(team) else None
            allowed = torch.ones(2, team.spec.num_actions, dtype=torch.bool)
            extras["masks"] = _Input(allowed, "true for the actions that are allowed", axis)
        if policy.memory:
            meaning = "zeros at an episode's start, and then the last next_memory"
            extras["memory"] = _Input(torch.zeros(2, policy.memory.width), meaning)
        self.inputs: dict[str, _Input] = self.front.inputs | extras
        if taken := {*getattr(self.front, "own", ()), *getattr(self.front, "sets", ())} & {
            *OUTPUTS,
            *extras,
            "seat",
        }:
            raise UsageError(f"The graph has a {min(taken)!r} of its own. Rename that key.")

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.inputs, values, strict=True))
        (features, targets), masks, memories = self.front(given), given.get("masks"), []
        if self.policy.memory is not None:
            moves = None if masks is None else masks.sum(dim=1).unsqueeze(0) > 0
            features, memory = self.policy.memory.step(
                features, given["memory"].unsqueeze(0), moves
            )
            memories = [memory[0]]
        outputs = self.policy.head(features)
        outputs = outputs if targets is None else self.policy.pointer(outputs, targets)
        logits = masked(outputs[0], masks)
        seats = given.get("seat", torch.full_like(logits[:, 0], self.seat, dtype=torch.int64))
        # A team may be deployed with more seats than it was trained with.
        return self.greedy(logits, seats % self.greedy.num_agents), logits, *memories


def agent_to_onnx(team: Team, seat: int | None = None) -> bytes:
    """The file's metadata has `inputs`: JSON with each one's shape, type and meaning."""
    check_exportable(team)
    import onnx

    graph = _Agent(team, seat)
    has_memory = graph.policy.memory is not None
    axes = {
        name: {0: "batch"} | ({1: each.set_axis} if each.set_axis else {})
        for name, each in graph.inputs.items()
    }
    examples = {name: each.example for name, each in graph.inputs.items()}
    free = axes | {name: {0: "batch"} for name in OUTPUTS[: 2 + has_memory]}
    free["logits"] |= axes.get("masks", {})
    model = onnx.load_from_string(traced(graph, examples, has_memory, free))
    about = {
        name: {
            "shape": [axes[name].get(axis, size) for axis, size in enumerate(each.example.shape)],
            "type": str(each.example.dtype).removeprefix("torch."),
            "meaning": each.meaning,
        }
        for name, each in graph.inputs.items()
    }
    onnx.helper.set_model_props(model, {"env": team.config.env, "inputs": json.dumps(about)})
    return model.SerializeToString()

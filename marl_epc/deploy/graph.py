"""The torch module that is traced to export a team: all the steps from raw observations to
actions."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.deploy.features import features_of
from marl_epc.deploy.sets import FreeSets, Input, has_free_sets
from marl_epc.envs.base import SMALL_TEAM, View, seat_code
from marl_epc.errors import UsageError
from marl_epc.nn.pointer import target_members
from marl_epc.nn.policy import Policy, masked
from marl_epc.teams.team import Team, policy_with_weights

OUTPUTS = ("actions", "logits", "next_memory")


def _rounded_inward(bounds: np.ndarray, direction: int) -> Tensor:
    """Convert action bounds to float32 without widening the range that they allow. `direction` is 1
    for lower bounds, which are rounded up, and -1 for upper bounds, which are rounded down."""
    single = bounds.astype(np.float32)
    nudged = np.nextafter(single, np.float32(direction * np.inf))
    return torch.tensor(np.where(single * direction < bounds * direction, nudged, single))


def _one_agent_policy(team: Team, seat: int | None) -> Policy:
    """Build a policy for a single agent, with the shared weights that the team's agent with index
    `seat` uses. `seat` may be None if all agents share the same weights."""
    sets = team.policy.seats.sets
    if not team.config.share_parameters:
        raise UsageError("--per_agent needs shared weights. Train with --share_parameters.")
    if (seat is None and any(sets)) or (seat or 0) >= len(sets):
        firsts = ", ".join(f"{s} ({team.agent_names[s]})" for s in team.policy.seats.firsts)
        raise UsageError(f"--seat must say which kind of agent to export. Choose from: {firsts}.")
    weights = {name: each[[sets[seat or 0]]] for name, each in team.policy.state_dict().items()}
    spec = dataclasses.replace(team.spec, num_agents=1, kinds=(0,))
    return policy_with_weights(team.config, spec, weights)


class Graph(nn.Module):
    """Computes a team's actions from raw observations, in a form that can be traced to ONNX.

    Each input has a row for each agent of the team. With `per_agent`, the rows are instead any
    batch of agents that share the weights of the agent with index `seat`.

    The graph keeps no state, so the caller feeds back its `memory`. That holds any recurrent state
    and then, with frame stacking, the past frames and a flag that is 1 once they are filled.
    """

    def __init__(self, team: Team, per_agent: bool, seat: int | None):
        super().__init__()
        self.team, self.greedy, self.per_agent = team, True, per_agent
        self.policy = _one_agent_policy(team, seat) if per_agent else team.policy
        # The whole team's distribution may have parameters, which only a submodule can export.
        self.distribution = team.policy.distribution
        self.features, self.frame_spec = features_of(team.config, team.num_agents)
        self.sets = FreeSets(team) if per_agent and has_free_sets(team) else None
        self.axis = 0 if per_agent else 1
        """Our networks take (agents, batch, ...), but the graph's inputs have a single axis of
        rows. This is the position at which an axis of length 1 is inserted to make up the
        difference."""
        kinds, self.seat = np.array(team.spec.kinds), seat or 0
        self.is_exported = (kinds == kinds[self.seat]) | (not per_agent)
        frames, width = team.config.frame_stack, self.frame_spec.inputs.size
        self.past_width = (frames - 1) * width + 1 if frames > 1 else 0
        self.gru_width = self.policy.memory.width if self.policy.memory else 0
        self.outputs = OUTPUTS[: 2 + bool(self.past_width or self.gru_width)]
        self.names: list[str] = []

    def inputs(self, observations: np.ndarray, view: View) -> dict[str, Input]:
        """Build example inputs for the ONNX graph, by name, from one step of play, and record their
        order for `forward`. Any recurrent state and past frames are zeros.

        `observations` is the raw (agents, values) array that a user would feed the graph. `view`
        has the same step's action masks, and its observations as flattened for training.
        """
        spec, inputs = self.team.spec, {}
        if self.per_agent and (spec.inputs.has_seat_code or self.frame_spec.features_use_seat):
            inputs["seat"] = Input(np.arange(spec.num_agents), "the agent's index in its team")
        # A Box has no masks, but where agents take turns they say whose memory moves on.
        if view.masks is not None and (spec.turn_based or not spec.box):
            axis = "actions" if spec.targets and self.sets else None
            inputs["masks"] = Input(view.masks[:, 0], "true for the actions that are allowed", axis)
        if width := self.gru_width + self.past_width:
            meaning = "zeros at an episode's start, and then the last next_memory"
            inputs["memory"] = Input(np.zeros((spec.num_agents, width), np.float32), meaning)
        observed = {"observations": Input(observations, "flattened in the order of their space")}
        if self.sets:
            observed = self.sets.inputs(spec.team_inputs(view.observations)[:, 0])
        if taken := observed.keys() & {*OUTPUTS, *inputs}:
            raise UsageError(f"The graph has a {min(taken)!r} of its own. Rename that key.")
        self.names = [*observed, *inputs]
        return observed | inputs

    def _stacked(self, newest: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """Apply frame stacking to the `newest` network inputs, and return the stacked inputs and
        the next value of `past`. `past` holds the earlier frames and then a flag, which is 0 at the
        start of an episode."""
        layout, count = self.frame_spec.inputs, self.team.config.frame_stack
        older = torch.where(past[:, -1:] > 0, past[:, :-1], newest.repeat(1, count - 1))
        frames = torch.cat([older, newest], dim=1)
        by_frame, cut = frames.reshape(-1, count, layout.size), layout.size - layout.own
        parts = [by_frame[..., :cut].flatten(1)] if cut else []
        parts += [by_frame[..., cut:].flatten(1)] if layout.own else []
        next_memory = torch.cat([frames[:, layout.size :], torch.ones_like(past[:, -1:])], dim=1)
        return torch.cat(parts, dim=1), next_memory

    def _logits(self, given: dict[str, Tensor], seats: Tensor, code: list[Tensor]) -> list[Tensor]:
        """Run the policy on the graph's named inputs, `given`. Return a list of the action logits
        and then any recurrent state and past frames for the next step.

        `seats` holds the index in the team of each agent in the batch. `code` holds one tensor with
        those indices in binary if the network takes them, and is otherwise empty.
        """
        policy, memory = self.policy, given.get("memory", seats)
        next_memory: list[Tensor] = []
        if self.sets:
            encoded, targets = self.sets.encoded(policy, given, code)
        else:
            inputs = self.features(given["observations"], seats)
            if self.past_width:
                inputs, *next_memory = self._stacked(inputs, memory[:, self.gru_width :])
            inputs = torch.cat([inputs, *code], dim=1).unsqueeze(self.axis)
            if policy.memory is None:
                return [policy(inputs).select(self.axis, 0), *next_memory]
            encoded = policy.encode(scaled := policy.scale_inputs(inputs))
            targets = target_members(policy.pointer.spec, scaled) if policy.pointer else None
        if policy.memory is not None:
            state = memory[:, : self.gru_width].unsqueeze(self.axis)
            encoded, state = policy.memory.step(encoded, state)
            next_memory = [state.select(self.axis, 0), *next_memory]
        outputs = policy.head(encoded)
        outputs = policy.pointer(outputs, targets) if policy.pointer else outputs
        return [outputs.select(self.axis, 0), *next_memory]

    def _actions(self, logits: Tensor, seats: Tensor, greedy: bool) -> Tensor:
        """Choose an action for each row of `logits`, greedily or by sampling, in the environment's
        own units.

        `seats` holds each row's agent index. Continuous bounds differ between agents, so a single
        agent's graph computes each row's action for every index and then picks the row's own.
        """
        as_every_seat = self.per_agent and self.team.spec.box is not None
        rows = logits.expand(len(self.is_exported), -1, -1) if as_every_seat else logits[:, None]
        distribution: Any = self.distribution(rows, None)
        actions = distribution.mode() if greedy else distribution.sample(None)
        if as_every_seat:
            actions = actions[seats, torch.arange(seats.shape[0])][:, None]
        actions = self.team.members(actions, seats)[:, 0]
        if box := self.team.spec.box:
            low, high = _rounded_inward(box.low, 1), _rounded_inward(box.high, -1)
            return actions.clamp(low[seats], high[seats])
        return actions

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        """Compute a batch of agents' actions. `values` are the observations and any agent indices,
        action masks and memory, in the order of `self.names`.

        Return the actions, the logits, any memory (recurrent state and past frames) for the next
        step, and the greedy actions, which only serve to check the export and are then removed.
        """
        given, size = dict(zip(self.names, values, strict=True)), len(self.is_exported)
        places = torch.arange(size)
        if self.per_agent:
            # ONNX cannot infer the shapes within a batch of no rows, so a spare row goes along.
            given = {k: torch.cat([x, x.new_zeros(1, *x.shape[1:])]) for k, x in given.items()}
            rows = torch.zeros_like(given[self.names[0]].flatten(1).sum(dim=1), dtype=torch.int64)
            places = given.get("seat", rows + self.seat)
        # In a larger team a seat may be another kind's, or be past the last.
        seats = torch.tensor(np.where(self.is_exported, np.arange(size), self.seat))[places % size]
        codes = torch.tensor(seat_code(np.arange(SMALL_TEAM)))
        code = [codes[places % SMALL_TEAM]] if self.team.spec.inputs.has_seat_code else []
        logits, *next_memory = self._logits(given, seats, code)
        memories = [torch.cat(next_memory, dim=1)] if next_memory else []
        if (masks := given.get("masks")) is not None:
            # As in `Team.act`, a mask that allows nothing is ignored. Where agents take turns it
            # says that this agent waits, so its memory stays as it is.
            allows_any = masks.float().sum(dim=1, keepdim=True) > 0
            logits = masked(logits, masks | ~allows_any)
            if next_memory and self.team.spec.turn_based:
                memories = [torch.where(allows_any, memories[0], given["memory"])]
        if self.team.config.is_external and not (own := self.team.codec.actions).box:
            logits = logits if own.masks.all() else masked(logits, torch.tensor(own.masks)[seats])
        actions, likeliest = (self._actions(logits, seats, each) for each in (self.greedy, True))
        outputs = actions, logits, *memories, likeliest
        return tuple(each[:-1] for each in outputs) if self.per_agent else outputs

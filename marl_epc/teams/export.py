"""A team as an ONNX graph, from its environment's own observations to actions."""

import contextlib
import importlib.util
import io
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs import make_env
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.reader.probe import probe
from marl_epc.errors import UsageError
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.policy import masked
from marl_epc.teams.team import RandomTeam, Team

OUTPUTS = ["actions", "logits", "next_memory"]
_WIDEST, _MOST_SLOPES = 4096, 2**29


class Features(nn.Module):
    """A spec's `features`, where they are linear for each seat, plus a table that is looked up at
    the last few values. Both are found by calling the function."""

    def __init__(self, team: Team):
        super().__init__()
        spec, size = team.spec, team.spec.observation.size
        ranges, seats = spec.coordinates or (1,), spec.num_agents
        self.keys = len(spec.coordinates)

        def inputs(rows: np.ndarray) -> Tensor:
            return torch.tensor(spec.team_inputs(np.tile(rows.astype(np.float32), (seats, 1, 1))))

        places = np.zeros((np.prod(ranges), size))
        places[:, size - self.keys :] = (
            np.indices(ranges).reshape(len(ranges), -1).T[:, : self.keys]
        )
        table = inputs(places)
        self.table = table.flatten(0, 1)
        self.starts = torch.arange(seats) * len(places)
        self.strides = torch.tensor([float(np.prod(ranges[i + 1 :])) for i in range(self.keys)])
        step = 1024  # large, so that an offset's rounding does not spoil the slope
        self.matrix = (inputs(step * np.eye(size - self.keys, size)) - table[:, :1]) / step

    def forward(self, observations: Tensor, seats: Tensor | None = None) -> Tensor:
        """(rows, 1, inputs) from (rows, values): one for each seat in turn, or these `seats`."""
        matrix = self.matrix if seats is None else self.matrix[seats]
        free, rows = self.matrix.shape[1], self.starts if seats is None else self.starts[seats]
        if self.keys:
            rows = rows + (observations[:, free:] * self.strides).sum(dim=1).long()
        return observations[:, None, :free] @ matrix + self.table[rows][:, None]


class Greedy(nn.Module):
    """From masked (rows, actions) to the most likely actions, in the environment's units."""

    def __init__(self, team: Team):
        super().__init__()
        self.family, self.box = team.policy.distribution, team.spec.box
        self.num_agents = team.num_agents

    def forward(self, outputs: Tensor, seats: Tensor | None = None) -> Tensor:
        """The rows are those of each seat in turn, or of these `seats`."""
        if self.box is None:
            return self.family(outputs[:, None], None).mode()[:, 0]
        # Bounds differ by seat, so each row is first read as every seat's.
        rows = outputs[:, None] if seats is None else outputs.expand(self.num_agents, -1, -1)
        offset, scale, low, high = (
            torch.tensor(getattr(self.box, name)[:, None]).float()
            for name in ("offset", "scale", "low", "high")
        )
        actions = (offset + scale * self.family(rows, None).mode()).maximum(low).minimum(high)
        return actions[:, 0] if seats is None else actions[seats, torch.arange(seats.shape[0])]


class _Graph(nn.Module):
    def __init__(self, team: Team, features: nn.Module):
        super().__init__()
        self.policy, self.features, self.has_masks = team.policy, features, takes_masks(team)
        self.greedy, self.columns = Greedy(team), None
        if team.config.is_external:
            self.columns = torch.tensor(
                probe(team.config, team.num_agents).codec.declared_columns()
            )

    def forward(self, observations: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        if self.columns is not None:
            observations = observations.gather(1, self.columns)
        inputs, masks = self.features(observations), rest[0][:, None] if self.has_masks else None
        if self.policy.memory is None:
            logits, memories = self.policy(inputs), []
        else:
            moves = None if masks is None else masks.sum(dim=-1) > 0
            logits, memory = self.policy.unroll(inputs, rest[-1][:, None], moves)
            memories = [memory[:, 0]]
        logits = masked(logits, masks)[:, 0]
        return self.greedy(logits), logits, *memories


def takes_masks(team: Team) -> bool:
    """A Box has none, but where agents take turns they say whose memory moves on."""
    return team.spec.has_masks and (team.spec.turn_based or not team.spec.box)


def check_exportable(team: Team) -> None:
    spec, config = team.spec, team.config
    if importlib.util.find_spec("onnx") is None:
        raise UsageError("Export needs the onnx package. Install it with: pip install onnx")
    if getattr(config, "kan", False):
        raise UsageError("A team of KANs cannot be exported. Train one without --kan.")
    if any(entity.grid for entity in spec.inputs.entities) or spec.observation.size > _WIDEST:
        raise UsageError("A team that sees pictures cannot be exported. Use it through load_team.")
    if config.frame_stack > 1:
        raise UsageError("A team with --frame_stack cannot be exported. Use it through load_team.")


def checked_features(team: Team) -> Features:
    """They must give the team's own inputs over some random play."""
    spec, config = team.spec, team.config
    if spec.num_agents * spec.observation.size * spec.inputs.size > _MOST_SLOPES:
        raise UsageError(
            "This team's graph would be too large. Export a smaller one with --num_agents, or add "
            "--per_agent."
        )
    features, player = Features(team), RandomTeam(spec, 0)
    with contextlib.closing(make_env(config, team.num_agents, 1, 0)) as env:
        stream = Episodes(env, spec.time_limit)
        for _ in range(20):
            seen = stream.step(player.decide(stream.view)).before.observations
            if not np.allclose(
                features(torch.tensor(seen[:, 0])), spec.team_inputs(seen), 1e-3, 1e-4
            ):
                raise UsageError(
                    "This team's networks get features that the graph cannot work out from the "
                    "observations. Train with --env_args features=raw to export."
                )
    return features


def to_onnx(team: Team) -> bytes:
    """Takes `observations`, (agents, values); where the environment may have them, also `masks`,
    (agents, actions); and with memory also `memory`, which is zeros at an episode's start.

    Gives the greedy `actions`, the `logits` to sample from, and with memory `next_memory`.
    """
    check_exportable(team)
    spec, memory = team.spec, team.policy.memory
    graph = _Graph(team, checked_features(team))
    inputs = {"observations": torch.zeros(spec.num_agents, spec.observation.size)}
    if graph.has_masks:
        inputs["masks"] = torch.ones(spec.num_agents, spec.num_actions, dtype=torch.bool)
    if memory:
        inputs["memory"] = torch.zeros(spec.num_agents, memory.width)
    return traced(graph, inputs, has_memory=memory is not None)


def traced(
    graph: nn.Module, inputs: dict[str, Tensor], has_memory: bool, free_axes: Any = None
) -> bytes:
    file = io.BytesIO()
    # The tracer warns of each shape that it fixes, and those are meant to be fixed.
    with plain_torch(), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=OUTPUTS[: 2 + has_memory],
            dynamic_axes=free_axes,
            dynamo=False,
        )
    return file.getvalue()

"""The actors of a team, and how they choose their actions."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.categorical import log_softmax, masked
from marl_epc.nn.distributions import Box, Categorical, DistributionFactory
from marl_epc.nn.memory import GRU
from marl_epc.nn.pointer import Pointer, target_members
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.stacked import Seats

__all__ = ["Policy", "carried", "decide", "log_softmax", "masked", "movers", "on_device"]


class Head(Protocol):
    """A network whose output can be scaled by changing its last layer."""

    def __call__(self, inputs: Tensor) -> Tensor: ...

    def scale_output(self, factor: float) -> None: ...


class Policy(nn.Module):
    """Each agent's outputs, one for each action or axis, from its own inputs alone.

    A critic can have this form too.
    """

    plays_greedily = False
    """Whether the team's policy is its most likely action, so that sampling only explores."""

    def __init__(
        self,
        seats: Seats,
        encoder: nn.Module | None,
        head: Head,
        scaler: Standardiser | None = None,
        memory: GRU | None = None,
        pointer: Pointer | None = None,
    ):
        super().__init__()
        self.seats, self.encoder, self.head = seats, encoder, head
        self.scaler, self.memory, self.pointer = scaler, memory, pointer
        self.distribution: DistributionFactory = Categorical

    def _scaled(self, inputs: Tensor) -> Tensor:
        return inputs if self.scaler is None else self.scaler(inputs)

    def _encoded(self, scaled: Tensor) -> Tensor:
        return scaled if self.encoder is None else self.encoder(scaled)

    def _outputs(self, features: Tensor, scaled: Tensor) -> Tensor:
        outputs, pointer = self.head(features), self.pointer
        return pointer(outputs, target_members(pointer.spec, scaled)) if pointer else outputs

    def with_features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs of a network without memory, and what its head got."""
        features = self._encoded(scaled := self._scaled(inputs))
        return self._outputs(features, scaled), features

    def forward(self, inputs: Tensor) -> Tensor:
        """(agents, batch, values) to (agents, batch, actions). Any memory starts empty."""
        return (self.with_features(inputs) if self.memory is None else self.unroll(inputs, None))[0]

    def soften(self, factor: float) -> None:
        """Make it less sure of its actions, for a factor below 1."""
        if isinstance(self.distribution, Box) and self.distribution.noise is None:
            self.distribution.widen(factor)
        else:
            self.head.scale_output(factor)

    def unroll(
        self,
        inputs: Tensor,
        memory: Tensor | None,
        moves: Tensor | None = None,
        carries: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The outputs and memories of a sequence, as `GRU` has them. None is an empty memory."""
        assert self.memory is not None
        if memory is None:
            memory = inputs.new_zeros(*inputs.shape[:2], self.memory.width)
        scaled = self._scaled(inputs)
        features, memories = self.memory(self._encoded(scaled), memory, moves, carries)
        return self._outputs(features, scaled), memories


class Decision(NamedTuple):
    """What a team does at a view, and what led to it."""

    inputs: Tensor  # (agents, copies, values)
    logits: Tensor  # (agents, copies, actions), masked
    actions: np.ndarray  # (agents, copies, ...)
    memory: Tensor | None = None  # (agents, copies, width), afterwards


@torch.no_grad()
def decide(
    policy: Policy,
    spec: Spec,
    view: View,
    generator: torch.Generator,
    greedy: bool = False,
    memory: Tensor | None = None,
) -> Decision:
    """Choose actions, in training and in play alike. The generator is on the policy's device."""
    if view.state is not None and spec.state_holds_inputs:
        values = view.state[..., : spec.inputs.size]
    else:
        values = spec.team_inputs(view.observations)
    device = generator.device
    inputs, masks = torch.as_tensor(values, device=device), on_device(view.masks, device)
    if policy.memory is None:
        logits = policy(inputs)
    else:
        logits, memory = policy.unroll(inputs, memory, movers(masks, on_device(view.alive, device)))
    logits = masked(logits, masks)
    distribution = policy.distribution(logits, masks)
    actions = distribution.mode() if greedy else distribution.sample(generator)
    return Decision(inputs, logits, actions.cpu().numpy(), memory)


def movers(masks: Tensor | None, alive: Tensor | None) -> Tensor | None:
    """Who has a move to make: the living whose turn it is. None for all."""
    if masks is None:
        return alive
    return masks.any(dim=-1) if alive is None else masks.any(dim=-1) & alive


def carried(memory: Tensor | None, transition: Transition) -> Tensor | None:
    """The memory with which the next step begins: none across an episode's end or a death."""
    if memory is None:
        return None
    goes_on = ~(transition.terminated | transition.truncated)
    return memory * torch.as_tensor(goes_on[..., None], device=memory.device)


def on_device(array: np.ndarray | None, device: torch.device) -> Tensor | None:
    """A tensor for an array that may be absent, as masks are."""
    return None if array is None else torch.as_tensor(array, device=device)

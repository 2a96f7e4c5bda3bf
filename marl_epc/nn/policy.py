"""A team's actor networks, and the function by which they choose actions."""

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

__all__ = ["Policy", "decide", "log_softmax", "masked", "on_device"]


class Head(Protocol):
    """The last part of a network, whose output can be rescaled to make a policy more random."""

    def __call__(self, inputs: Tensor) -> Tensor: ...

    def scale_output(self, factor: float) -> None: ...


class Policy(nn.Module):
    """The networks of all agents, each of which maps its own inputs to one output per action.

    The inputs pass through the optional `scaler`, `encoder` and recurrent `memory`, and then
    through the `head`. A `pointer` scores actions that aim at an entity. `seats` says which agents
    share parameters. MAPPO's critics have this form too, with a single output, and may end in a
    `pooling` of all agents' outputs.
    """

    plays_greedily = False
    """Whether the agents are meant to take their best action, and sample only to explore."""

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
        self.pooling: nn.Module | None = None
        self.distribution: DistributionFactory = Categorical

    def scale_inputs(self, inputs: Tensor) -> Tensor:
        return inputs if self.scaler is None else self.scaler(inputs)

    def encode(self, scaled: Tensor) -> Tensor:
        return scaled if self.encoder is None else self.encoder(scaled)

    def _outputs(self, features: Tensor, scaled: Tensor) -> Tensor:
        outputs, pointer = self.head(features), self.pointer
        outputs = self.pooling(outputs) if self.pooling else outputs
        return pointer(outputs, target_members(pointer.spec, scaled)) if pointer else outputs

    def with_features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return a feed-forward network's outputs, and also the features that went into its
        head."""
        features = self.encode(scaled := self.scale_inputs(inputs))
        return self._outputs(features, scaled), features

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (agents, batch, values) inputs to (agents, batch, actions) outputs. A recurrent
        network starts from an empty memory."""
        return (self.with_features(inputs) if self.memory is None else self.unroll(inputs, None))[0]

    def soften(self, factor: float) -> None:
        """Make the policy more random, for a `factor` below 1, by scaling its logits or widening
        its Gaussian."""
        if isinstance(self.distribution, Box) and self.distribution.noise is None:
            self.distribution.widen(factor)
        else:
            self.head.scale_output(factor)

    def unroll(
        self,
        inputs: Tensor,
        memory: Tensor | None,
        is_active: Tensor | None = None,
        not_done: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Run a recurrent network over (agents, time x environments, values) inputs, and return its
        outputs and its hidden state after each step.

        `memory` is the first hidden state, or None for zeros. It changes only at steps flagged in
        `is_active`, and is cleared after steps that are not flagged in `not_done`.
        """
        assert self.memory is not None
        if memory is None:
            memory = inputs.new_zeros(*inputs.shape[:2], self.memory.width)
        scaled = self.scale_inputs(inputs)
        features, memories = self.memory(self.encode(scaled), memory, is_active, not_done)
        return self._outputs(features, scaled), memories


class Decision(NamedTuple):
    """A team's actions for one step of all parallel environments, with the inputs and logits behind
    them."""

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
    """Choose all agents' actions from their observations, in training and in evaluation alike.

    Actions are sampled with `generator`, which must be on the policy's device, or with `greedy` are
    the most likely ones. `memory` is a recurrent policy's hidden state.
    """
    if view.state is not None and spec.state_holds_inputs:
        values = view.state[..., : spec.inputs.size]
    else:
        values = spec.team_inputs(view.observations)
    device = generator.device
    inputs, masks = torch.as_tensor(values, device=device), on_device(view.masks, device)
    if policy.memory is None:
        logits = policy(inputs)
    else:
        logits, memory = policy.unroll(
            inputs, memory, active_agents(masks, on_device(view.alive, device))
        )
    logits = masked(logits, masks)
    distribution = policy.distribution(logits, masks)
    actions = distribution.mode() if greedy else distribution.sample(generator)
    return Decision(inputs, logits, actions.cpu().numpy(), memory)


def active_agents(masks: Tensor | None, alive: Tensor | None) -> Tensor | None:
    """Flag the agents that have a move to make: those that are alive and have an allowed action,
    which in a turn-based game means that it is their turn. None stands for all agents."""
    if masks is None:
        return alive
    return masks.any(dim=-1) if alive is None else masks.any(dim=-1) & alive


def next_memory(memory: Tensor | None, transition: Transition) -> Tensor | None:
    """The hidden state with which the next step begins: zeros where the episode ended or the agent
    died, and otherwise `memory`."""
    if memory is None:
        return None
    not_done = ~(transition.terminated | transition.truncated)
    return memory * torch.as_tensor(not_done[..., None], device=memory.device)


def on_device(array: np.ndarray | None, device: torch.device) -> Tensor | None:
    """Turn an array into a tensor on this device, and pass None through."""
    return None if array is None else torch.as_tensor(array, device=device)

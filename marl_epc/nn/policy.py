"""The actors of a team, and the categorical distribution that they define."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import Transition
from marl_epc.nn.memory import GRU
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.stacked import Seats

FORBIDDEN = -1e9
"""The logit of a masked action. It is finite, so a fully masked row gives no NaN."""


class Head(Protocol):
    """A network whose output can be scaled by changing its last layer."""

    def __call__(self, inputs: Tensor) -> Tensor: ...

    def scale_output(self, factor: float) -> None: ...


class Policy(nn.Module):
    """Each agent's action logits, from its own inputs alone. A critic can have this form too."""

    def __init__(
        self,
        seats: Seats,
        encoder: nn.Module | None,
        head: Head,
        scaler: Standardiser | None = None,
        memory: GRU | None = None,
    ):
        super().__init__()
        self.seats, self.encoder, self.head = seats, encoder, head
        self.scaler, self.memory = scaler, memory

    def _encoded(self, inputs: Tensor) -> Tensor:
        inputs = inputs if self.scaler is None else self.scaler(inputs)
        return inputs if self.encoder is None else self.encoder(inputs)

    def forward(self, inputs: Tensor) -> Tensor:
        """(agents, batch, values) to (agents, batch, actions). Any memory starts empty."""
        if self.memory is not None:
            return self.unroll(inputs, None)[0]
        return self.head(self._encoded(inputs))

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
        features, memories = self.memory(self._encoded(inputs), memory, moves, carries)
        return self.head(features), memories


class Decision(NamedTuple):
    """What a team does at a view, and what led to it."""

    inputs: Tensor  # (agents, copies, values)
    logits: Tensor  # (agents, copies, actions), masked
    actions: np.ndarray  # (agents, copies)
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
    actions = logits.argmax(dim=-1) if greedy else sample(logits, generator)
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


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    return logits if masks is None else logits.masked_fill(~masks, FORBIDDEN)


def gumbel_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=generator, device=like.device, dtype=like.dtype)
    if uniform.is_cpu:  # in place, with NumPy's faster logarithm
        values = uniform.numpy()
        np.negative(np.log(-np.log(np.maximum(values, 1e-20))), out=values)
        return uniform
    return uniform.clamp_min_(1e-20).log_().neg_().log_().neg_()


def sample(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Actions drawn from the softmax of the last axis, by the Gumbel-max trick."""
    noisy = gumbel_noise(logits, generator).add_(logits)
    # NumPy is several times faster along a short axis.
    return (
        torch.from_numpy(noisy.numpy(force=True).argmax(-1)) if noisy.is_cpu else noisy.argmax(-1)
    )


def log_softmax(logits: Tensor) -> Tensor:
    """Over the last axis. A short last axis defeats the CPU kernel, so it is moved inwards."""
    return logits.transpose(-1, -2).log_softmax(dim=-2).transpose(-1, -2)


def entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(dim=-1)


def log_barrier(log_probabilities: Tensor, masks: Tensor | None) -> Tensor:
    """The mean log-probability of the allowed actions: -KL(uniform || policy), plus a constant.

    Entropy's gradient vanishes as a policy turns deterministic. This one's does not, so an agent
    that has settled on a wrong move in a room that it seldom reaches still tries the others.
    """
    if masks is None:
        return log_probabilities.mean(dim=-1)
    return (log_probabilities * masks).sum(dim=-1) / masks.sum(dim=-1).clamp_min(1)


def on_device(array: np.ndarray | None, device: torch.device) -> Tensor | None:
    """A tensor for an array that may be absent, as masks are."""
    return None if array is None else torch.as_tensor(array, device=device)

"""The actors of a team, and the categorical distribution that they define."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec, View
from marl_epc.nn.stacked import Seats

FORBIDDEN = -1e9
"""The logit of a masked action. It is finite, so a fully masked row gives no NaN."""


class Head(Protocol):
    """A network whose output can be scaled by changing its last layer."""

    def __call__(self, inputs: Tensor) -> Tensor: ...

    def scale_output(self, factor: float) -> None: ...


class Policy(nn.Module):
    """Each agent's action logits, from its own inputs alone."""

    def __init__(self, seats: Seats, encoder: nn.Module | None, head: Head):
        super().__init__()
        self.seats, self.encoder, self.head = seats, encoder, head

    def forward(self, inputs: Tensor) -> Tensor:
        """(agents, batch, values) to (agents, batch, actions)."""
        return self.head(inputs if self.encoder is None else self.encoder(inputs))


class Decision(NamedTuple):
    """What a team does at a view, and what led to it."""

    inputs: Tensor  # (agents, copies, values)
    logits: Tensor  # (agents, copies, actions), masked
    actions: np.ndarray  # (agents, copies)


@torch.no_grad()
def decide(
    policy: Policy, spec: Spec, view: View, generator: torch.Generator, greedy: bool = False
) -> Decision:
    """Choose actions, in training and in play alike. The generator is on the policy's device."""
    inputs = torch.as_tensor(spec.team_inputs(view.observations), device=generator.device)
    logits = masked(policy(inputs), on_device(view.masks, generator.device))
    actions = logits.argmax(dim=-1) if greedy else sample(logits, generator)
    return Decision(inputs, logits, actions.cpu().numpy())


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    return logits if masks is None else logits.masked_fill(~masks, FORBIDDEN)


def gumbel_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=generator, device=like.device, dtype=like.dtype)
    return uniform.clamp_min_(1e-20).log_().neg_().log_().neg_()


def sample(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Actions drawn from the softmax of the last axis, by the Gumbel-max trick."""
    return gumbel_noise(logits, generator).add_(logits).max(dim=-1).indices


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

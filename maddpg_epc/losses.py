"""The equations of MADDPG, per sample."""

import torch
from torch import Tensor

from marl_epc.nn.training import agent_mean, from_sqrt_scale, to_sqrt_scale


def td_loss(values: Tensor, rewards: Tensor, discounts: Tensor, later_values: Tensor) -> Tensor:
    """(h(Q) - h(y))^2 / 2, with y = sum_k gamma^k r_k + gamma^n Q'(o', a').

    Both kinds of values are given on the square-root scale h.
    """
    return (
        values - to_sqrt_scale(rewards + discounts * from_sqrt_scale(later_values))
    ).square() / 2


def unit_sized(gradient: Tensor, masks: Tensor | None, alive: Tensor | None) -> Tensor:
    """Rewards differ a hundredfold between seats; this lets one entropy bonus suit them all."""
    count = gradient.shape[-1] if masks is None else masks.sum(dim=-1, keepdim=True).clamp_min(1)
    size = agent_mean((gradient.square() / count).sum(dim=-1), alive).sqrt()
    return gradient / (size[:, None, None] + 1e-8)


def actor_loss(actions: Tensor, gradient: Tensor) -> Tensor:
    """-a . dQ/da. With probabilities for a and Q(o, .) for dQ/da, it is -E[Q] exactly."""
    return -(actions * gradient).sum(dim=-1)


def plain_td_loss(values: Tensor, rewards: Tensor, discounts: Tensor, later: Tensor) -> Tensor:
    """(Q - y)^2, with y = sum_k gamma^k r_k + gamma^n Q'(o', a'), all in the reward's units."""
    return (values - rewards - discounts * later).square()


def mean_squared_logit(logits: Tensor, masks: Tensor | None) -> Tensor:
    """Over the allowed actions. It keeps the softmax from saturating."""
    if masks is None:
        return logits.square().mean(dim=-1)
    return torch.where(masks, logits, 0).square().sum(dim=-1) / masks.sum(dim=-1).clamp_min(1)

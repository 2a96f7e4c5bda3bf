"""The equations of MADDPG (Lowe et al., 2017), for each sample."""

import torch
from torch import Tensor

from marl_epc.nn.training import agent_mean


def td_target(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """The critic's target, y = r + gamma Q'(o', a'), where Q' and a' come from target networks.

    For an n-step target, r is the discounted sum of n rewards and the discount is gamma^n. The
    discount is 0 after a termination.
    """
    return rewards + discounts * next_values


def critic_loss(values: Tensor, targets: Tensor) -> Tensor:
    """The squared error (Q(o, a) - y)^2 between the critic's value and its target."""
    return (values - targets).square()


def actor_loss(actions: Tensor, q_gradient: Tensor) -> Tensor:
    """The loss -a . dQ/da, with dQ/da held fixed, summed over the last axis.

    By the chain rule its gradient is that of -Q(o, a), the deterministic policy gradient. With the
    probabilities of discrete actions for a, and their Q values for dQ/da, it is exactly -E[Q].
    """
    return -(actions * q_gradient).sum(dim=-1)


def unit_sized(gradient: Tensor, masks: Tensor | None, alive: Tensor | None) -> Tensor:
    """Scale each agent's (agents, batch, actions) gradient of Q to a root mean square of 1.

    Rewards can differ a hundredfold between agents, and this lets one entropy bonus suit them all.
    """
    count = gradient.shape[-1] if masks is None else masks.sum(dim=-1, keepdim=True).clamp_min(1)
    size = agent_mean((gradient.square() / count).sum(dim=-1), alive).sqrt()
    return gradient / (size[:, None, None] + 1e-8)


def mean_squared_logit(logits: Tensor, masks: Tensor | None) -> Tensor:
    """The mean square of the allowed actions' logits. As a penalty, it keeps the softmax from
    saturating."""
    if masks is None:
        return logits.square().mean(dim=-1)
    return torch.where(masks, logits, 0).square().sum(dim=-1) / masks.sum(dim=-1).clamp_min(1)

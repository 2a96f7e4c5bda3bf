"""Functions of a categorical distribution over discrete actions, whose logits are on the last axis.

Wherever `masks` appears, it is true for the actions that are allowed, and None allows them all.
"""

import numpy as np
import torch
from torch import Tensor

FORBIDDEN = -1e9
"""The logit given to an action that is not allowed. It is finite, so that a softmax over actions
that are all forbidden gives no NaN."""


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    """Give a very low logit to each action whose mask is false, so that it is never chosen."""
    return logits if masks is None else logits.masked_fill(~masks, FORBIDDEN)


def gumbel_noise(like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Draw standard Gumbel noise, -log(-log(uniform)), in the shape of `like`. Without a generator
    it uses only operations that can be traced for export."""
    if generator is None:
        return -(-torch.rand_like(like).clamp(1e-20, 1 - 1e-7).log()).log()
    uniform = torch.rand(like.shape, generator=generator, device=like.device, dtype=like.dtype)
    if uniform.is_cpu:  # in place, with NumPy's faster logarithm
        values = uniform.numpy()
        np.negative(np.log(-np.log(np.maximum(values, 1e-20))), out=values)
        return uniform
    return uniform.clamp_min_(1e-20).log_().neg_().log_().neg_()


def sample(logits: Tensor, generator: torch.Generator | None) -> Tensor:
    """Draw action indices from the softmax of the logits' last axis, by the Gumbel-max trick."""
    noisy = gumbel_noise(logits, generator).add_(logits)
    if generator is None or not noisy.is_cpu:
        return noisy.argmax(-1)
    return torch.from_numpy(noisy.numpy(force=True).argmax(-1))  # much faster along a short axis


def log_softmax(logits: Tensor) -> Tensor:
    """Compute log-probabilities from logits along the last axis. Torch's CPU code is slow on a
    short last axis, so the axes are swapped meanwhile."""
    return logits.transpose(-1, -2).log_softmax(dim=-2).transpose(-1, -2)


def entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(dim=-1)


def log_barrier(log_probabilities: Tensor, masks: Tensor | None) -> Tensor:
    """Compute the mean log-probability of the allowed actions, which serves as an exploration
    bonus.

    It equals -KL(uniform || policy) plus a constant. Entropy's gradient vanishes as a policy turns
    deterministic, but this gradient does not. So an agent that has settled on a wrong action in a
    rare state still tries the others.
    """
    if masks is None:
        return log_probabilities.mean(dim=-1)
    return (log_probabilities * masks).sum(dim=-1) / masks.sum(dim=-1).clamp_min(1)


def straight_through(logits: Tensor, noise: Tensor, temperature: float) -> Tensor:
    """Take a straight-through Gumbel-softmax sample, given the Gumbel `noise`. The result is
    one-hot, and its gradient is that of softmax((logits + noise) / temperature)."""
    perturbed = logits + noise
    soft = log_softmax(perturbed / temperature).exp()
    hard = torch.zeros_like(logits).scatter_(-1, perturbed.max(dim=-1, keepdim=True).indices, 1)
    return hard + (soft - soft.detach())


def centred(values: Tensor, masks: Tensor | None) -> Tensor:
    """Subtract from per-action values their mean over the actions that `masks` allows. Actions that
    are not allowed get 0."""
    allowed = torch.ones_like(values) if masks is None else masks.to(values.dtype)
    count = allowed.sum(dim=-1, keepdim=True).clamp_min(1)
    return (values - (values * allowed).sum(dim=-1, keepdim=True) / count) * allowed

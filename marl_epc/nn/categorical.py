"""The arithmetic of one choice among logits, along the last axis."""

import numpy as np
import torch
from torch import Tensor

FORBIDDEN = -1e9
"""The logit of a masked action. It is finite, so a fully masked row gives no NaN."""


def masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    return logits if masks is None else logits.masked_fill(~masks, FORBIDDEN)


def gumbel_noise(like: Tensor, generator: torch.Generator | None) -> Tensor:
    if generator is None:
        return -(-torch.rand_like(like).clamp(1e-20, 1 - 1e-7).log()).log()
    uniform = torch.rand(like.shape, generator=generator, device=like.device, dtype=like.dtype)
    if uniform.is_cpu:  # in place, with NumPy's faster logarithm
        values = uniform.numpy()
        np.negative(np.log(-np.log(np.maximum(values, 1e-20))), out=values)
        return uniform
    return uniform.clamp_min_(1e-20).log_().neg_().log_().neg_()


def sample(logits: Tensor, generator: torch.Generator | None) -> Tensor:
    """Actions drawn from the softmax of the last axis, by the Gumbel-max trick."""
    noisy = gumbel_noise(logits, generator).add_(logits)
    if generator is None or not noisy.is_cpu:
        return noisy.argmax(-1)
    return torch.from_numpy(noisy.numpy(force=True).argmax(-1))  # much faster along a short axis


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


def straight_through(logits: Tensor, noise: Tensor, temperature: float) -> Tensor:
    """One-hot samples whose gradient is that of softmax((logits + Gumbel noise) / temperature)."""
    perturbed = logits + noise
    soft = log_softmax(perturbed / temperature).exp()
    hard = torch.zeros_like(logits).scatter_(-1, perturbed.max(dim=-1, keepdim=True).indices, 1)
    return hard + (soft - soft.detach())


def centred(values: Tensor, masks: Tensor | None) -> Tensor:
    """Less their mean over the allowed actions, and 0 for the others."""
    allowed = torch.ones_like(values) if masks is None else masks.to(values.dtype)
    count = allowed.sum(dim=-1, keepdim=True).clamp_min(1)
    return (values - (values * allowed).sum(dim=-1, keepdim=True) / count) * allowed

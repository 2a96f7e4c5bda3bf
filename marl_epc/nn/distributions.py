"""What an actor's outputs mean for each kind of action. Learners know only `Distribution`."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, one_hot, softplus

from marl_epc.envs.actions import Bounds
from marl_epc.envs.base import Spec
from marl_epc.nn import categorical
from marl_epc.nn.stacked import Seats

FIRST_DEVIATION = 0.6
"""Of a Gaussian policy, in a Box's standard units."""
_LOG_ROOT_TAU = math.log(math.tau) / 2


class Distribution(Protocol):
    """Of (agents, batch) actions. Each figure is (agents, batch)."""

    def sample(self, generator: torch.Generator | None) -> Tensor:
        """With no generator, in a way that can be traced."""

    def mode(self) -> Tensor:
        """The most likely action."""

    def log_prob(self, actions: Tensor) -> Tensor:
        """Takes (agents, batch, parts or axes), where one choice is one part."""

    def entropy(self) -> Tensor: ...

    def log_barrier(self) -> Tensor:
        """A bonus that falls without bound as the actor stops trying some of its actions."""

    def kl(self, other: Any) -> Tensor:
        """KL(self || other), for another of this kind."""

    def differentiable_sample(self, generator: torch.Generator, temperature: float) -> Tensor:
        """As `as_vectors` has actions."""

    def tangent(self, gradient: Tensor) -> Tensor:
        """The part of a gradient at such a vector that the actor can follow."""


Family = Callable[[Tensor, Tensor | None], Distribution]
"""Takes (agents, batch, actions) outputs that are `masked` already, and the masks."""


class Categorical:
    def __init__(self, logits: Tensor, masks: Tensor | None = None):
        self.logits, self.masks = logits, masks

    @functools.cached_property
    def log_probs(self) -> Tensor:
        return categorical.log_softmax(self.logits)

    def sample(self, generator: torch.Generator | None) -> Tensor:
        return categorical.sample(self.logits, generator)

    def mode(self) -> Tensor:
        return self.logits.argmax(dim=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(-1, actions).squeeze(-1)

    def entropy(self) -> Tensor:
        return categorical.entropy(self.log_probs)

    def log_barrier(self) -> Tensor:
        return categorical.log_barrier(self.log_probs, self.masks)

    def kl(self, other: "Categorical") -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(dim=-1)

    def differentiable_sample(self, generator: torch.Generator, temperature: float) -> Tensor:
        noise = categorical.gumbel_noise(self.logits, generator)
        return categorical.straight_through(self.logits, noise, temperature)

    def tangent(self, gradient: Tensor) -> Tensor:
        return categorical.centred(gradient, self.masks)


class Parts:
    """Independent choices, as in a MultiDiscrete space."""

    def __init__(self, logits: Tensor, masks: Tensor | None, sizes: Sequence[int]):
        self.sizes = list(sizes)
        by_part = [None] * len(sizes) if masks is None else masks.split(self.sizes, dim=-1)
        self.parts = [*map(Categorical, logits.split(self.sizes, dim=-1), by_part)]

    def _with(self, others: Sequence[Any]) -> Iterator[tuple[Categorical, Any]]:
        return zip(self.parts, others, strict=True)

    def sample(self, generator: torch.Generator | None) -> Tensor:
        return torch.stack([part.sample(generator) for part in self.parts], dim=-1)

    def mode(self) -> Tensor:
        return torch.stack([part.mode() for part in self.parts], dim=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return torch.stack([p.log_prob(a) for p, a in self._with(actions.split(1, -1))]).sum(dim=0)

    def entropy(self) -> Tensor:
        return torch.stack([part.entropy() for part in self.parts]).sum(dim=0)

    def log_barrier(self) -> Tensor:
        return torch.stack([part.log_barrier() for part in self.parts]).sum(dim=0)

    def kl(self, other: "Parts") -> Tensor:
        return torch.stack([part.kl(twin) for part, twin in self._with(other.parts)]).sum(dim=0)

    def differentiable_sample(self, generator: torch.Generator, temperature: float) -> Tensor:
        return torch.cat([p.differentiable_sample(generator, temperature) for p in self.parts], -1)

    def tangent(self, gradient: Tensor) -> Tensor:
        return torch.cat([p.tangent(g) for p, g in self._with(gradient.split(self.sizes, -1))], -1)


class Box(nn.Module):
    """The `Family` of continuous actions. Each axis has a deviation that is learned, whatever the
    observation, or else the fixed `noise`."""

    floor: Tensor
    ceiling: Tensor
    is_free: Tensor

    def __init__(self, seats: Seats, bounds: Bounds, noise: float | None = None):
        super().__init__()
        self.seats, self.noise = seats, noise
        for name in ("floor", "ceiling", "is_free"):
            values = torch.tensor(getattr(bounds, name)[:, None])
            self.register_buffer(name, values if name == "is_free" else values.float(), False)
        if noise is None:
            # The deviation is its sigmoid. Above 1 it would gain entropy that the clip takes away.
            first = torch.full((seats.num_sets, 1, self.floor.shape[-1]), FIRST_DEVIATION)
            self.spread = nn.Parameter(first.logit())

    def forward(self, outputs: Tensor, masks: Tensor | None = None) -> "ClippedGaussian":
        if self.noise is None:
            return ClippedGaussian(outputs, logsigmoid(self.seats.spread(self.spread)), self)
        return Deterministic(outputs, torch.full_like(self.floor, self.noise).log(), self)

    @torch.no_grad()
    def widen(self, factor: float) -> None:
        """Raise the density to this power, as scaling logits does; up to the first deviation."""
        now = self.spread.sigmoid()
        wider = (now / math.sqrt(factor)).clamp_max(FIRST_DEVIATION)
        self.spread.copy_(torch.where(wider > now, wider.logit(), self.spread))


class ClippedGaussian:
    """The mean is squashed into the bounds, and a sample is clipped to them. An action at a bound
    therefore has the probability of the whole tail (Fujita and Maeda, 2018)."""

    def __init__(self, outputs: Tensor, log_deviation: Tensor, box: Box):
        self.box, self.log_deviation, self.deviation = box, log_deviation, log_deviation.exp()
        self.outputs = outputs = torch.where(box.is_free, outputs, 0)
        one_sided = torch.where(box.floor == 0, softplus(outputs), outputs)
        self.mean = torch.where(box.ceiling == 1, outputs.tanh(), one_sided)

    def _total(self, by_axis: Tensor) -> Tensor:
        return torch.where(self.box.is_free, by_axis.expand_as(self.mean), 0).sum(dim=-1)

    def sample(self, generator: torch.Generator | None) -> Tensor:
        if generator is None:
            noise = torch.randn_like(self.mean)
        else:
            noise = torch.randn(self.mean.shape, generator=generator, device=self.mean.device)
        drawn = self.mean + self.deviation * noise
        return drawn.clamp(self.box.floor, self.box.ceiling) * self.box.is_free

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, actions: Tensor) -> Tensor:
        z = (actions - self.mean) / self.deviation
        is_high = actions >= self.box.ceiling
        tail = torch.special.log_ndtr(torch.where(is_high, -z, z))
        density = -z.square() / 2 - self.log_deviation - _LOG_ROOT_TAU
        return self._total(torch.where(is_high | (actions <= self.box.floor), tail, density))

    def entropy(self) -> Tensor:
        """Before the clip."""
        return self._total(self.log_deviation + _LOG_ROOT_TAU + 0.5)

    def log_barrier(self) -> Tensor:
        """log(1 - mean^2) between two bounds, and log(1 - e^-mean) beside one."""
        x, box = self.outputs, self.box
        both = math.log(4) + logsigmoid(2 * x) + logsigmoid(-2 * x)
        return self._total(torch.where(box.ceiling == 1, both, logsigmoid(x) * (box.floor == 0)))

    def kl(self, other: "ClippedGaussian") -> Tensor:
        """Before the clip."""
        squares = self.deviation.square() + (self.mean - other.mean).square()
        gain = other.log_deviation - self.log_deviation
        return self._total(gain + (squares / other.deviation.square() - 1) / 2)

    def differentiable_sample(self, generator: torch.Generator, temperature: float) -> Tensor:
        return self.sample(generator)

    def tangent(self, gradient: Tensor) -> Tensor:
        return gradient * self.box.is_free


class Deterministic(ClippedGaussian):
    """The policy is the mean. The noise is only there to explore."""

    def differentiable_sample(self, generator: torch.Generator, temperature: float) -> Tensor:
        return self.mean


def family_for(spec: Spec, seats: Seats) -> Family:
    if spec.box:
        return Box(seats, spec.box)
    return functools.partial(Parts, sizes=spec.parts) if spec.parts else Categorical


def as_vectors(spec: Spec, actions: Tensor) -> Tensor:
    """(..., `num_actions`): a choice as one-hot, the parts' side by side, a Box's as it is."""
    if spec.box:
        return actions
    choices = actions.unbind(-1) if spec.parts else (actions,)
    return torch.cat([*map(one_hot, choices, spec.parts or [spec.num_actions])], dim=-1).float()

"""Optimisation that keeps the agents apart although their weights share tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.nn.adam import Stepper
from marl_epc.nn.stacked import Seats, check_weight_sets

KIN_COSINE = 0.95
"""Weight sets that are more alike than this are copies of one ancestor, little changed."""


def agent_mean(values: Tensor, alive: Tensor | None) -> Tensor:
    """(agents, batch) to (agents,), over the samples in which the agent was alive."""
    if alive is None:
        return values.mean(dim=1)
    return torch.where(alive, values, 0).sum(dim=1) / alive.sum(dim=1).clamp_min(1)


def set_totals(values: Tensor, sets: Tensor) -> Tensor:
    """For each of (agents, ...), the sum over the agents that have its weight set."""
    return torch.zeros_like(values).index_put_((sets,), values, accumulate=True)[sets]


def compressed(values: Tensor) -> Tensor:
    """h(v) = sign(v) (sqrt(|v| + 1) - 1): small values keep their detail beside large ones."""
    return values.sign() * ((values.abs() + 1).sqrt() - 1)


def expanded(values: Tensor) -> Tensor:
    """The inverse of `compressed`."""
    return values * (values.abs() + 2)


class Optimiser:
    """Adam, with gradients clipped separately for each weight set."""

    clips_each_tensor = False
    """Whether the clip is on each of a set's tensors, and not on all of them together."""

    def __init__(self, network: nn.Module, learning_rate: float, max_grad_norm: float):
        trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        seats: Any = next(
            (each.seats for each in network.modules() if hasattr(each, "seats")), None
        )
        check_weight_sets(trained, seats and seats.num_sets)
        self.parameters = list(trained.values())
        for parameter in self.parameters:  # the fused step takes memory to be in order
            parameter.data = parameter.data.contiguous()
        self.learning_rate, self.max_grad_norm = learning_rate, max_grad_norm
        self.group: dict[str, Any] = {"lr": learning_rate, "betas": (0.9, 0.999), "eps": 1e-6}
        self.states = [
            {
                "step": torch.zeros((), dtype=torch.float32, device=each.device),
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
            }
            for each in self.parameters
        ]
        self.mixing: Tensor | None = None
        self._stepper = Stepper(self.parameters, self.states)

    @torch.no_grad()
    def pool_kin(self, share: float) -> None:
        """From now on, this share of a set's gradient is the mean over its near-copies.

        Clones would otherwise each learn the same lesson from a fraction of the team's data.
        """
        weights = torch.cat([parameter.flatten(1) for parameter in self.parameters], dim=1)
        directions = nn.functional.normalize(weights, dim=1)
        kin = (directions @ directions.T > KIN_COSINE).to(weights.dtype)
        if share and kin.sum() > len(kin):
            own = torch.eye(len(kin), device=kin.device)
            self.mixing = torch.lerp(own, kin / kin.sum(dim=1, keepdim=True), share)

    def anneal(self, end: float, progress: float) -> None:
        """The learning rate falls in a line to the share `end` of its first value."""
        self.group["lr"] = self.learning_rate * (1 + (end - 1) * progress)

    def step(self, losses: Tensor) -> None:
        """Descend on (agents,) losses."""
        self.apply(torch.autograd.grad(losses.sum(), self.parameters, materialize_grads=True))

    def apply(self, gradients: tuple[Tensor, ...]) -> None:
        if self.mixing is not None:
            gradients = tuple(torch.tensordot(self.mixing, each, dims=1) for each in gradients)
        self._stepper.step(gradients, self.max_grad_norm, self.group, self.clips_each_tensor)

    def state_dict(self) -> dict[str, Any]:
        return {str(index): state for index, state in enumerate(self.states) if state["step"]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for index, own in enumerate(self.states):
            stored = as_tensors(state.get(str(index), dict.fromkeys(own, 0)))
            for key, values in own.items():
                values.copy_(stored[key])


def step_together(optimisers: Sequence[Optimiser], loss: Tensor) -> None:
    """Descend on a loss that runs through the networks of them all."""
    parameters = [each for optimiser in optimisers for each in optimiser.parameters]
    gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
    for optimiser in optimisers:
        optimiser.apply(tuple(next(gradients) for _ in optimiser.parameters))


class RunningScale(nn.Module):
    """A debiased moving mean and deviation per weight set, as MAPPO normalises its values."""

    moments: Tensor

    def __init__(self, seats: Seats, decay: float):
        super().__init__()
        self.seats, self.decay = seats, decay
        sets = torch.tensor(seats.sets)
        self.register_buffer("sets", sets, persistent=False)
        self.register_buffer("moments", torch.zeros(len(sets), 3, dtype=torch.float64))

    def update(self, values: Tensor, alive: Tensor | None) -> None:
        """Take in (agents, batch) values."""
        values = values.double()
        powers = torch.stack([torch.ones_like(values), values, values.square()], dim=1)
        totals = (powers if alive is None else powers * alive[:, None]).sum(dim=2)
        self.moments.mul_(self.decay).add_(set_totals(totals, self.get_buffer("sets")))

    def per_sample(self) -> np.ndarray:
        """What a child inherits: for each weight set 1, the mean, and the mean square."""
        moments = self.moments[self.seats.firsts]
        return (moments / moments[:, :1]).nan_to_num().cpu().numpy()

    def inherit(self, per_sample: np.ndarray | None, samples: int) -> None:
        """The parents' scale, if any, counts as so many samples. New ones soon outweigh it."""
        if per_sample is not None:
            self.moments.copy_(torch.tensor(per_sample[list(self.seats.sets)] * samples))

    def forward(self) -> tuple[Tensor, Tensor]:
        """Mean and deviation, each (agents, 1); 0 and 1 before there is any data."""
        count, total, squares = self.moments.split(1, dim=1)
        mean = total / count
        deviation = (squares / count - mean.square()).clamp_min(1e-4).sqrt()
        return mean.nan_to_num(0).float(), deviation.nan_to_num(1).float()


def as_tensors(arrays: dict[str, Any]) -> dict[str, Tensor]:
    """Fresh tensors for a state dict of arrays or tensors."""
    return {
        name: v.clone() if isinstance(v, Tensor) else torch.tensor(v) for name, v in arrays.items()
    }

"""Optimisation that keeps the agents apart although their weights share tensors."""

from typing import Any

import torch
from torch import Tensor, nn

from marl_epc.nn import kernels
from marl_epc.nn.stacked import Seats

KIN_COSINE = 0.95
"""Weight sets that are more alike than this are copies of one ancestor, little changed."""


def agent_mean(values: Tensor, alive: Tensor | None) -> Tensor:
    """(agents, batch) to (agents,), over the samples in which the agent was alive."""
    if alive is None:
        return values.mean(dim=1)
    return torch.where(alive, values, 0).sum(dim=1) / alive.sum(dim=1).clamp_min(1)


def compressed(values: Tensor) -> Tensor:
    """h(v) = sign(v) (sqrt(|v| + 1) - 1): small values keep their detail beside large ones."""
    return values.sign() * ((values.abs() + 1).sqrt() - 1)


def expanded(values: Tensor) -> Tensor:
    """The inverse of `compressed`."""
    return values * (values.abs() + 2)


class Optimiser:
    """Fused Adam, with gradients clipped separately for each weight set."""

    def __init__(self, network: nn.Module, learning_rate: float, max_grad_norm: float):
        self.parameters = list(network.parameters())
        self.learning_rate, self.max_grad_norm = learning_rate, max_grad_norm
        self.adam = torch.optim.Adam(self.parameters, learning_rate, eps=1e-6, fused=True)
        self.mixing: Tensor | None = None
        self._stepper: Any = None
        self._is_dense = all(
            each.is_contiguous() and each.dtype is torch.float32 for each in self.parameters
        )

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
        self.adam.param_groups[0]["lr"] = self.learning_rate * (1 + (end - 1) * progress)

    def step(self, losses: Tensor, slope: Tensor | None = None) -> None:
        """Descend on (agents,) losses, or on any outputs at which the loss has this `slope`."""
        gradients = torch.autograd.grad(
            losses.sum() if slope is None else losses, self.parameters, slope
        )
        if self.mixing is not None:
            gradients = tuple(torch.tensordot(self.mixing, each, dims=1) for each in gradients)
        if self.adam.state and self._is_dense and kernels.can_take(gradients[0]):
            if not (self._stepper and self._stepper.is_current):
                from marl_epc.nn.kernels.adam import Stepper

                self._stepper = Stepper(self.adam)
            self._stepper.step(gradients, self.max_grad_norm)
            return
        flat = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)
        factor = (self.max_grad_norm / flat.norm(dim=1)).clamp_max_(1)
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = (gradient * factor.view(-1, *[1] * (gradient.dim() - 1))).contiguous()
        self.adam.step()

    def state_dict(self) -> dict[str, Any]:
        return {str(index): state for index, state in self.adam.state_dict()["state"].items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        moments = {int(index): as_tensors(values) for index, values in state.items()}
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})
        self._stepper = None


class RunningScale(nn.Module):
    """A debiased moving mean and deviation per weight set, as MAPPO normalises its values."""

    moments: Tensor

    def __init__(self, seats: Seats, decay: float):
        super().__init__()
        self.decay = decay
        sets = torch.tensor(seats.sets)
        self.register_buffer("peers", (sets[:, None] == sets).double(), persistent=False)
        self.register_buffer("moments", torch.zeros(len(sets), 3, dtype=torch.float64))

    def update(self, values: Tensor, alive: Tensor | None) -> None:
        """Take in (agents, batch) values."""
        values = values.double()
        powers = torch.stack([torch.ones_like(values), values, values.square()], dim=1)
        totals = (powers if alive is None else powers * alive[:, None]).sum(dim=2)
        self.moments.mul_(self.decay).add_(self.get_buffer("peers") @ totals)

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

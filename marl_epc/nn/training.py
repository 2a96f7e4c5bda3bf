"""The optimiser, value normalisation and small helpers that the learners share.

All agents' parameters are stacked in the same tensors, along a first axis of weight sets: one set
per agent, or per group of agents that share parameters. Everything here treats each set separately,
as if it were a network of its own.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from marl_epc.nn.stacked import Seats, check_weight_sets

KIN_COSINE = 0.95
"""If the cosine similarity of two agents' parameters is above this, we treat the agents as
near-copies of one ancestor, whose gradients may be pooled."""


def agent_mean(values: Tensor, alive: Tensor | None) -> Tensor:
    """Average (agents, batch) values over the batch, giving (agents,). Only samples in which the
    agent was `alive` count, and None means that all do."""
    if alive is None:
        return values.mean(dim=1)
    return torch.where(alive, values, 0).sum(dim=1) / alive.sum(dim=1).clamp_min(1)


def set_totals(values: Tensor, sets: Tensor) -> Tensor:
    """Replace each agent's values by their sum over all agents that share its parameters.

    `values` and the result are (agents, ...). `sets`, (agents,), is the index of the parameter set
    that each agent uses.
    """
    return torch.zeros_like(values).index_put_((sets,), values, accumulate=True)[sets]


def to_sqrt_scale(values: Tensor) -> Tensor:
    """Compress values with h(v) = sign(v) (sqrt(|v| + 1) - 1).

    A critic that predicts h(v) keeps the detail of small returns even where others are very large.
    """
    return values.sign() * ((values.abs() + 1).sqrt() - 1)


def from_sqrt_scale(values: Tensor) -> Tensor:
    """Undo the compression h(v) = sign(v) (sqrt(|v| + 1) - 1): given h(v), return v."""
    return values * (values.abs() + 2)


class Optimiser:
    """Adam for a network that holds several agents' parameters, stacked along each tensor's first
    axis.

    The gradient of each weight set (one agent's parameters, or those that agents share) is clipped
    to `max_grad_norm` separately, so one agent's large gradient does not shrink another's step.
    """

    clips_each_tensor = False
    """Whether each parameter tensor's gradient is clipped to the maximum norm separately. Otherwise
    the norm is taken over all of an agent's parameters together."""
    eps = 1e-6
    """The epsilon that Adam adds to the denominator of its step."""

    def __init__(self, network: nn.Module, learning_rate: float, max_grad_norm: float):
        trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        seats = (getattr(module, "seats", None) for module in network.modules())
        check_weight_sets(trained, next((each.num_sets for each in seats if each), None))
        self.parameters: list[Tensor] = list(trained.values())
        for parameter in self.parameters:  # the fused Adam step assumes contiguous memory
            parameter.data = parameter.data.contiguous()
        self.learning_rate, self.max_grad_norm = learning_rate, max_grad_norm
        self.annealed_rate = learning_rate
        self.states = [
            {
                "step": torch.zeros((), dtype=torch.float32, device=each.device),
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
            }
            for each in self.parameters
        ]
        self.mixing: Tensor | None = None  # (sets, sets), if gradients are pooled

    @torch.no_grad()
    def pool_kin(self, share: float) -> None:
        """Make agents whose parameters are now nearly identical pool their gradients from here on.

        Each agent's gradient becomes (1 - share) times its own, plus `share` times the mean over
        its near-copies, itself included. Agents cloned from one parent would otherwise each learn
        the same lesson from a fraction of the team's data.
        """
        weights = torch.cat([parameter.flatten(1) for parameter in self.parameters], dim=1)
        directions = nn.functional.normalize(weights, dim=1)
        kin = (directions @ directions.T > KIN_COSINE).to(weights.dtype)
        if share and kin.sum() > len(kin):
            own = torch.eye(len(kin), device=kin.device)
            self.mixing = torch.lerp(own, kin / kin.sum(dim=1, keepdim=True), share)

    def anneal(self, end: float, progress: float) -> None:
        """Decay the learning rate linearly: it has its initial value at `progress` 0, and `end`
        times that value at `progress` 1."""
        self.annealed_rate = self.learning_rate * (1 + (end - 1) * progress)

    def step(self, losses: Tensor) -> None:
        """Take one gradient step that lowers the sum of `losses`, which has one entry per agent."""
        self.apply(torch.autograd.grad(losses.sum(), self.parameters, materialize_grads=True))

    def _clipped(self, gradients: Sequence[Tensor]) -> list[Tensor]:
        """Scale gradients down so that no agent's norm exceeds `max_grad_norm`. The first axis of
        each gradient runs over the agents' parameter sets."""
        rows = [gradient.reshape(len(gradient), -1) for gradient in gradients]
        groups = rows if self.clips_each_tensor else [torch.cat(rows, dim=1)]
        norms = [torch.linalg.vector_norm(group, dim=1) for group in groups]  # each (sets,)
        divisors = [norm.clamp_min_(self.max_grad_norm).div_(self.max_grad_norm) for norm in norms]
        return [
            (gradient / divisor.view(-1, *[1] * (gradient.dim() - 1))).contiguous()
            for gradient, divisor in zip(gradients, itertools.cycle(divisors))
        ]

    def apply(self, gradients: Sequence[Tensor]) -> None:
        """Take one Adam step with these gradients, one for each parameter tensor. They are first
        pooled among similar agents, if that is switched on, and then clipped."""
        if self.mixing is not None:
            gradients = [torch.tensordot(self.mixing, each, dims=1) for each in gradients]
        clipped = self._clipped(gradients)
        for parameter, gradient in zip(self.parameters, clipped, strict=True):
            parameter.grad = gradient
        steps = [state["step"] for state in self.states]
        # This is the operation behind torch.optim.Adam(fused=True). We call it directly because
        # torch's optimisers import its compiler, which takes seconds.
        with torch.no_grad():
            torch._foreach_add_(steps, 1)  # type: ignore[arg-type]
            torch._fused_adam_(
                self.parameters,
                clipped,
                exp_avgs=[state["exp_avg"] for state in self.states],
                exp_avg_sqs=[state["exp_avg_sq"] for state in self.states],
                max_exp_avg_sqs=[],
                state_steps=steps,
                lr=self.annealed_rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0,
                eps=self.eps,
                amsgrad=False,
                maximize=False,
            )

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """Adam's step count and moments for each parameter, by its index. Empty before any step."""
        return {str(index): state for index, state in enumerate(self.states) if state["step"]}

    def load_state_dict(self, state: Mapping[str, Mapping[str, ArrayLike]]) -> None:
        """Restore Adam's step counts and moments. Those of a missing parameter are set to zero."""
        for index, own in enumerate(self.states):
            stored = as_tensors(state.get(str(index), dict.fromkeys(own, 0)))
            for key, values in own.items():
                values.copy_(stored[key])


def step_together(optimisers: Sequence[Optimiser], loss: Tensor) -> None:
    """Take one step with each optimiser, on a single loss that depends on all their networks."""
    parameters = [each for optimiser in optimisers for each in optimiser.parameters]
    gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
    for optimiser in optimisers:
        optimiser.apply([next(gradients) for _ in optimiser.parameters])


class RunningScale(nn.Module):
    """A running mean and standard deviation of each agent's values, as in MAPPO's value
    normalisation.

    Agents that share parameters share these statistics. Each update first multiplies the weight of
    all earlier data by `decay`.
    """

    moments: Tensor

    def __init__(self, seats: Seats, decay: float):
        super().__init__()
        self.seats, self.decay = seats, decay
        sets = torch.tensor(seats.sets)
        self.register_buffer("sets", sets, persistent=False)
        self.register_buffer("moments", torch.zeros(len(sets), 3, dtype=torch.float64))

    def update(self, values: Tensor, alive: Tensor | None) -> None:
        """Add (agents, batch) values to the running statistics, leaving out samples in which the
        agent was not `alive`."""
        values = values.double()
        powers = torch.stack([torch.ones_like(values), values, values.square()], dim=1)
        totals = (powers if alive is None else powers * alive[:, None]).sum(dim=2)
        self.moments.mul_(self.decay).add_(set_totals(totals, self.get_buffer("sets")))

    def per_sample(self) -> np.ndarray:
        """Export the running mean and mean square without their sample count, for the next
        curriculum stage's team to inherit.

        The result has a row of (1, mean, mean square) for each agent, or for each group of agents
        that share parameters.
        """
        moments = self.moments[self.seats.firsts]
        return (moments / moments[:, :1]).nan_to_num().cpu().numpy()

    def inherit(self, per_sample: np.ndarray | None, samples: int) -> None:
        """Start from a parent team's running mean and deviation, weighted as if they came from
        `samples` samples, so that new data soon outweighs them.

        `per_sample` has a row of (1, mean, mean square) for each set of parameters. None changes
        nothing.
        """
        if per_sample is not None:
            self.moments.copy_(torch.tensor(per_sample[list(self.seats.sets)] * samples))

    def forward(self) -> tuple[Tensor, Tensor]:
        """Return the running mean and standard deviation, each (agents, 1). They are 0 and 1 before
        there is any data."""
        count, total, squares = self.moments.split(1, dim=1)
        mean = total / count
        deviation = (squares / count - mean.square()).clamp_min(1e-4).sqrt()
        return mean.nan_to_num(0).float(), deviation.nan_to_num(1).float()


def as_tensors(arrays: Mapping[str, ArrayLike]) -> dict[str, Tensor]:
    """Copy the arrays or tensors of a state dict into new tensors."""
    return {
        name: v.clone() if isinstance(v, Tensor) else torch.tensor(v) for name, v in arrays.items()
    }

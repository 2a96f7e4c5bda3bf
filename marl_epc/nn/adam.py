"""Adam's step, with gradients clipped separately for each weight set."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


class Stepper:
    """For parameters whose first axis runs over weight sets, and their states as torch has them.

    It calls torch's fused operation: torch's optimisers import its compiler, which takes seconds.
    """

    def __init__(self, parameters: Sequence[Tensor], moments: Sequence[dict[str, Tensor]]):
        self.parameters = list(parameters)
        self.steps, self.means, self.squares = (
            [state[key] for state in moments] for key in ("step", "exp_avg", "exp_avg_sq")
        )
        self.shapes = [(-1, *[1] * (parameter.dim() - 1)) for parameter in parameters]

    def _clipped(self, gradients: Sequence[Tensor], max_norm: float, alone: bool) -> list[Tensor]:
        rows = [gradient.reshape(gradient.shape[0], -1) for gradient in gradients]
        factors = [
            torch.linalg.vector_norm(each, dim=1).clamp_min_(max_norm).div_(max_norm)
            for each in (rows if alone else [torch.cat(rows, dim=1)])
        ]
        if alone:
            divisors = [each.view(shape) for each, shape in zip(factors, self.shapes, strict=True)]
        else:
            views = {shape: factors[0].view(shape) for shape in set(self.shapes)}
            divisors = [views[shape] for shape in self.shapes]
        return [(g / d).contiguous() for g, d in zip(gradients, divisors, strict=True)]

    def step(
        self,
        gradients: Sequence[Tensor],
        max_norm: float,
        group: dict[str, Any],
        clips_each_tensor: bool = False,
    ) -> None:
        """`group` has the learning rate, betas and eps, as one of torch's parameter groups."""
        clipped = self._clipped(gradients, max_norm, clips_each_tensor)
        for parameter, gradient in zip(self.parameters, clipped, strict=True):
            parameter.grad = gradient
        with torch.no_grad():
            torch._foreach_add_(self.steps, 1)  # type: ignore[arg-type]
            torch._fused_adam_(
                self.parameters,
                clipped,
                self.means,
                self.squares,
                [],
                self.steps,
                lr=group["lr"],
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                weight_decay=0,
                eps=group["eps"],
                amsgrad=False,
                maximize=False,
            )

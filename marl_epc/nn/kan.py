"""Kolmogorov-Arnold networks, or KANs (Liu et al., 2024), in the formulation of efficient-kan.

Where a linear layer has a weight on each connection, a KAN layer has a learned function of one
variable: a weighted sum of B-splines, plus a multiple of the SiLU.
"""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from marl_epc.nn import kernels
from marl_epc.nn.kernels import AutogradContext
from marl_epc.nn.stacked import Seats, affine

_SILU_OF_ONE = 1 / (1 + math.exp(-1))


@functools.cache
def _pieces(order: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Compute the polynomial coefficients of the B-splines that are non-zero on one grid interval.

    There are order + 1 such splines. Returns their coefficients, (splines, powers), and those of
    their derivatives. They come from expanding the uniform B-spline

        B(t) = sum_i (-1)^i C(order + 1, i) max(t - i, 0)^order / order!
    """

    def coefficient(piece: int, power: int) -> float:
        factors = [(-1) ** i * math.comb(order + 1, i) for i in range(piece + 1)]
        total = sum(factor * (piece - i) ** (order - power) for i, factor in enumerate(factors))
        return total * math.comb(order, power) / math.factorial(order)

    indices = range(order + 1)
    rows = [[coefficient(piece, power) for power in indices] for piece in reversed(indices)]
    values = torch.tensor(rows, dtype=dtype, device=device)
    return values, values[:, 1:] * torch.arange(1, order + 1, dtype=dtype, device=device)


class _Basis(torch.autograd.Function):
    """Evaluates B-splines on a uniform grid over [-1, 1], with a hand-written gradient.

    It maps (..., inputs) to (..., splines + 2, inputs). Only order + 1 splines are non-zero at any
    x, and each is a fixed polynomial of x's position within its grid interval. The first and last
    slots collect splines that lie beyond the grid, and the caller drops them.
    """

    @staticmethod
    def forward(ctx: AutogradContext, x: Tensor, grid_size: int, order: int) -> Tensor:
        count = grid_size + order
        position = ((x + 1) * (grid_size / 2)).nan_to_num_().clamp_(-order - 1, count).unsqueeze(-2)
        interval = position.floor()
        powers = x.new_ones(order + 1, *position.shape)
        torch.sub(position, interval, out=powers[1])
        for power in range(2, order + 1):
            torch.mul(powers[power - 1], powers[1], out=powers[power])
        slots = interval + torch.arange(1, order + 2, dtype=x.dtype, device=x.device)[:, None]
        slots = slots.clamp_(0, count + 1).long()
        values = torch.tensordot(_pieces(order, x.dtype, x.device)[0], powers, dims=1)
        basis = x.new_zeros(*x.shape[:-1], count + 2, x.shape[-1])
        basis.scatter_(-2, slots, values.squeeze(-2).movedim(0, -2))
        ctx.save_for_backward(powers, slots)
        ctx.grid_size, ctx.order = grid_size, order
        return basis

    @staticmethod
    def backward(ctx: AutogradContext, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        powers, slots = ctx.saved_tensors
        pieces = _pieces(ctx.order, gradient.dtype, gradient.device)[1] * (ctx.grid_size / 2)
        derivatives = torch.tensordot(pieces, powers[:-1], dims=1).squeeze(-2).movedim(0, -2)
        return gradient.gather(-2, slots).mul_(derivatives).sum(dim=-2), None, None


def _traceable_basis(x: Tensor, grid_size: int, order: int) -> Tensor:
    """Evaluate uniform B-splines over [-1, 1] by their closed formula, which can be traced for
    export. Maps (..., inputs) to (..., splines, inputs)."""
    middles = torch.arange(grid_size + order)[:, None] - (order - 1) / 2
    t = (order + 1) / 2 - (((x + 1) * (grid_size / 2)).unsqueeze(-2) - middles).abs()
    terms = [(-1) ** i * math.comb(order + 1, i) * (t - i).relu() ** order for i in range(order)]
    return sum(terms[1:], terms[0]) / math.factorial(order)


@functools.cache
@torch.inference_mode(False)
def _basis_at_0_and_1(
    grid_size: int, order: int, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Evaluate the B-splines for a binary input. The result is (2, splines): each spline's value at
    0, and how much it rises from 0 to 1."""
    ends = torch.arange(2, dtype=dtype, device=device)
    off, on = _Basis.apply(ends, grid_size, order)[1:-1].T
    return torch.stack([off, on - off])


class KANLinear(nn.Module):
    """One Kolmogorov-Arnold layer for a team, with a learned spline on every connection.

        y[o] = sum_i (base[i,o] silu(x[i]) + scaler[i,o] sum_k spline[k,i,o] B_k(x[i]))

    The B_k are B-splines of degree `order`, on `grid_size` intervals over [-1, 1]. The first
    `binary` inputs must be 0 or 1. A function on two points is a line, so these inputs cost no more
    than in a linear layer.
    """

    def __init__(
        self,
        seats: Seats,
        fan_in: int,
        fan_out: int,
        grid_size: int = 5,
        order: int = 3,
        binary: int = 0,
        gain: float = 1,
    ):
        super().__init__()
        self.seats, self.grid_size, self.order, self.binary = seats, grid_size, order, binary
        shape = (seats.num_sets, fan_in, fan_out)
        self.base_weight = nn.Parameter(torch.empty(shape))
        for one_set in self.base_weight.data:
            nn.init.orthogonal_(one_set, gain)
        noise = torch.randn(shape[0], grid_size + order, fan_in, fan_out)
        self.spline_weight = nn.Parameter(noise * (0.1 * gain / math.sqrt(fan_in)))
        self.spline_scaler = nn.Parameter(torch.full(shape, 0.3))

    @torch.no_grad()
    def start_without(self, is_unused: Tensor) -> None:
        """Set the functions of the flagged inputs to zero, and scale the others up to make good
        the loss."""
        factors = (~is_unused / (~is_unused).float().mean().sqrt()).unsqueeze(-1)
        self.base_weight.mul_(factors)
        self.spline_weight.mul_(factors)

    def _features(self, x: Tensor) -> Tensor:
        """Expand each input into the values of all B-splines at it, followed by its SiLU. Maps
        (..., inputs) to (..., splines + 1, inputs)."""
        if kernels.can_run_on(x):
            from marl_epc.nn.kernels.splines import Basis

            return Basis.apply(x, self.grid_size, *_pieces(self.order, x.dtype, x.device))
        if torch.jit.is_tracing():
            splines = _traceable_basis(x, self.grid_size, self.order)
        else:
            splines = _Basis.apply(x, self.grid_size, self.order)[..., 1:-1, :]
        return torch.cat([splines, silu(x).unsqueeze(-2)], dim=-2)

    def forward(self, x: Tensor) -> Tensor:
        """Apply the layer to (agents, batch, in) inputs, giving (agents, batch, out)."""
        cut, spread = self.binary, self.seats.spread
        base, spline, scaler = self.base_weight[:, cut:], self.spline_weight, self.spline_scaler
        lines = None
        if cut:
            ends = _basis_at_0_and_1(self.grid_size, self.order, x.dtype, x.device)
            values = (ends @ spline.flatten(2)).view(-1, 2, *scaler.shape[1:]) * scaler.unsqueeze(1)
            off, rise = values[:, :, :cut].unbind(1)
            slope = torch.add(rise, self.base_weight[:, :cut], alpha=_SILU_OF_ONE)
            lines = affine(x[..., :cut], spread(slope), spread(off.sum(dim=1, keepdim=True)))
            x = x[..., cut:]
        scaled = spline[:, :, cut:] * scaler[:, None, cut:]
        weight = torch.cat([scaled, base.unsqueeze(1)], dim=1).flatten(1, 2)
        curves = affine(self._features(x).flatten(-2), spread(weight), None)
        return curves if lines is None else curves + lines

    def penalty(self) -> Tensor:
        """Compute the layer's sparsity regulariser for each agent, as (agents,).

        A connection's size is the mean absolute value of its spline weights. The penalty is the sum
        of all sizes, plus the entropy of their shares of that sum.
        """
        sizes = self.spline_weight.abs().mean(dim=1).flatten(1)
        total = sizes.sum(dim=1)
        shares = sizes / total[:, None]
        return self.seats.spread(total - (shares * shares.clamp_min(1e-12).log()).sum(dim=1))


class KAN(nn.Module):
    """A Kolmogorov-Arnold network for a team, whose `sizes` list the widths from input to output.

    A tanh before each layer keeps values within the splines' grid, [-1, 1]. The first `binary`
    inputs are 0 or 1, and skip it. `gain` scales the initial weights of the last layer.
    """

    def __init__(
        self,
        seats: Seats,
        sizes: Sequence[int],
        gain: float,
        grid_size: int,
        order: int,
        binary: int,
    ):
        super().__init__()
        self.binary = binary
        self.hidden = nn.ModuleList(
            KANLinear(seats, sizes[i], sizes[i + 1], grid_size, order, 0 if i else binary, gain=2)
            for i in range(len(sizes) - 2)
        )
        self.last = KANLinear(seats, sizes[-2], sizes[-1], grid_size, order, gain=gain)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([x[..., : self.binary], x[..., self.binary :].tanh()], dim=-1)
        for layer in self.hidden:
            x = layer(x).tanh()
        return self.last(x)

    @torch.no_grad()
    def scale_output(self, factor: float) -> None:
        """Multiply the network's output by `factor`, by scaling its last layer in place."""
        self.last.base_weight.mul_(factor)
        self.last.spline_weight.mul_(factor)


def spline_penalty(network: nn.Module) -> Tensor:
    """Sum the sparsity regularisers of all Kolmogorov-Arnold layers in a network, giving one value
    per agent."""
    layers = [each for each in network.modules() if isinstance(each, KANLinear)]
    return torch.stack([layer.penalty() for layer in layers]).sum(dim=0)

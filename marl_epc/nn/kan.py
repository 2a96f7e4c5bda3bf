"""Kolmogorov-Arnold networks (Liu et al., 2024) in the formulation of efficient-kan."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from marl_epc.nn import kernels
from marl_epc.nn.stacked import Seats, affine

_SILU_OF_ONE = 1 / (1 + math.exp(-1))


@functools.cache
def _pieces(order: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Coefficients (splines, powers) of the order + 1 B-splines alive on a unit interval, and of
    their derivatives. They expand B(t) = sum_i (-1)^i C(order + 1, i) max(t - i, 0)^order / order!
    """
    rows = [
        [
            sum(
                (-1) ** i * math.comb(order + 1, i) * (piece - i) ** (order - power)
                for i in range(piece + 1)
            )
            * math.comb(order, power)
            / math.factorial(order)
            for power in range(order + 1)
        ]
        for piece in reversed(range(order + 1))
    ]
    values = torch.tensor(rows, dtype=dtype, device=device)
    return values, values[:, 1:] * torch.arange(1, order + 1, dtype=dtype, device=device)


class _Basis(torch.autograd.Function):
    """B-splines on a uniform grid over [-1, 1]: (..., inputs) to (..., splines, inputs).

    Only order + 1 splines are non-zero at any x, and each is a fixed polynomial of x's place in
    its interval. They are written into zeros that have a spare slot at either end, for the splines
    beyond the knots.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, grid_size: int, order: int) -> Tensor:
        count = grid_size + order
        place = ((x + 1) * (grid_size / 2)).nan_to_num_().clamp_(-order - 1, count).unsqueeze(-2)
        interval = place.floor()
        powers = x.new_ones(order + 1, *place.shape)
        torch.sub(place, interval, out=powers[1])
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
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        powers, slots = ctx.saved_tensors
        pieces = _pieces(ctx.order, gradient.dtype, gradient.device)[1] * (ctx.grid_size / 2)
        slopes = torch.tensordot(pieces, powers[:-1], dims=1).squeeze(-2).movedim(0, -2)
        return gradient.gather(-2, slots).mul_(slopes).sum(dim=-2), None, None


def _closed_basis(x: Tensor, grid_size: int, order: int) -> Tensor:
    """The same splines by the formula in `_pieces`, which an exported graph can hold."""
    middles = torch.arange(grid_size + order)[:, None] - (order - 1) / 2
    t = (order + 1) / 2 - (((x + 1) * (grid_size / 2)).unsqueeze(-2) - middles).abs()
    terms = [(-1) ** i * math.comb(order + 1, i) * (t - i).relu() ** order for i in range(order)]
    return sum(terms[1:], terms[0]) / math.factorial(order)


@functools.cache
@torch.inference_mode(False)
def _at_ends(grid_size: int, order: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """(2, splines): the splines' values at 0, and their rise from there to 1."""
    ends = torch.arange(2, dtype=dtype, device=device)
    off, on = _Basis.apply(ends, grid_size, order)[1:-1].T
    return torch.stack([off, on - off])


class KANLinear(nn.Module):
    """y[o] = sum_i base[i,o] silu(x[i]) + scaler[i,o] sum_k spline[k,i,o] B_k(x[i]), per set.

    The first `binary` inputs must be 0 or 1. On those two points an edge's function is a line,
    so they cost what they would in a linear layer.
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

    def _expanded(self, x: Tensor) -> Tensor:
        """(..., inputs) to (..., splines + 1, inputs): each spline's value, and then the silu."""
        if kernels.can_run_on(x):
            from marl_epc.nn.kernels.splines import Basis

            return Basis.apply(x, self.grid_size, *_pieces(self.order, x.dtype, x.device))
        if torch.jit.is_tracing():
            splines = _closed_basis(x, self.grid_size, self.order)
        else:
            splines = _Basis.apply(x, self.grid_size, self.order)[..., 1:-1, :]
        return torch.cat([splines, silu(x).unsqueeze(-2)], dim=-2)

    def forward(self, x: Tensor) -> Tensor:
        """(agents, batch, in) to (agents, batch, out)."""
        cut, spread = self.binary, self.seats.spread
        base, spline, scaler = self.base_weight[:, cut:], self.spline_weight, self.spline_scaler
        lines = None
        if cut:
            ends = _at_ends(self.grid_size, self.order, x.dtype, x.device)
            values = (ends @ spline.flatten(2)).view(-1, 2, *scaler.shape[1:]) * scaler.unsqueeze(1)
            off, rise = values[:, :, :cut].unbind(1)
            slope = torch.add(rise, self.base_weight[:, :cut], alpha=_SILU_OF_ONE)
            lines = affine(x[..., :cut], spread(slope), spread(off.sum(dim=1, keepdim=True)))
            x = x[..., cut:]
        scaled = spline[:, :, cut:] * scaler[:, None, cut:]
        weight = torch.cat([scaled, base.unsqueeze(1)], dim=1).flatten(1, 2)
        curves = affine(self._expanded(x).flatten(-2), spread(weight), None)
        return curves if lines is None else curves + lines

    def penalty(self) -> Tensor:
        """Per agent: the edges' summed mean absolute spline weights, plus their entropy."""
        sizes = self.spline_weight.abs().mean(dim=1).flatten(1)
        total = sizes.sum(dim=1)
        shares = sizes / total[:, None]
        return self.seats.spread(total - (shares * shares.clamp_min(1e-12).log()).sum(dim=1))


class KAN(nn.Module):
    """KAN layers of the given sizes. A tanh keeps every input that is not binary in the grid."""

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
        self.last.base_weight.mul_(factor)
        self.last.spline_weight.mul_(factor)


def spline_penalty(network: nn.Module) -> Tensor:
    """The regulariser of all KAN layers in a network, (agents,)."""
    layers = [each for each in network.modules() if isinstance(each, KANLinear)]
    return torch.stack([layer.penalty() for layer in layers]).sum(dim=0)

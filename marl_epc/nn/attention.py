"""Attention of one query over a small set."""

import torch
from torch import Tensor, nn

from marl_epc.nn import kernels
from marl_epc.nn.stacked import Linear, Seats, affine


class Projection(nn.Module):
    """Both learned projections of attention, applied to the asker.

    (Wq a) . (Wk b) = (Wk' Wq a) . b, so the many members need no product of their own.
    """

    def __init__(self, seats: Seats, width: int):
        super().__init__()
        self.query = Linear(seats, width, width, bias=False)
        self.key = Linear(seats, width, width, bias=False)
        self.scale = width**-0.5

    def forward(self, asker: Tensor) -> Tensor:
        query, key = self.query.parameters_for(asker)[0], self.key.parameters_for(asker)[0]
        return affine(asker, torch.bmm(query, key) * self.scale, None)


def attend(query: Tensor, members: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The softmax-weighted mean of the members, and the weights. Zero where there are none.

    query: (agents, ..., width), projected; members: (agents, members, ..., width);
    present: booleans that broadcast to (agents, members, ...).
    """
    scores = (members * query.unsqueeze(1)).sum(dim=-1)
    if present is None:
        weights = scores.softmax(dim=1)
    else:
        weights = scores.masked_fill(~present, torch.finfo(scores.dtype).min).softmax(1) * present
    return (members * weights.unsqueeze(-1)).sum(dim=1), weights


def look_up(tables: Tensor, rows: Tensor, sets: tuple[int, ...]) -> Tensor:
    """Each agent's rows of its weight set's table: (sets, rows, width) at (agents, ...)."""
    offsets = torch.tensor(sets, device=rows.device) * tables.shape[1]
    flat = (rows + offsets.view(-1, *[1] * (rows.dim() - 1))).flatten()
    return tables.flatten(0, 1).index_select(0, flat).unflatten(0, rows.shape)


def attend_rows(
    query: Tensor,
    sets: tuple[int, ...],
    members: tuple[Tensor, Tensor],
    added: tuple[Tensor, Tensor] | None = None,
    present: Tensor | None = None,
    heads: int = 1,
) -> tuple[Tensor, Tensor]:
    """`attend` over members that `look_up` finds, given as tables and (agents, members, batch)
    rows. With `added`, a member is the ReLU of both rows' sum.

    Each head has its share of the width, and the weights are (agents, members, batch, heads).
    """
    pairs = (members, added) if added else (members,)
    if kernels.can_run_on(query, *(table for table, _ in pairs)) and all(
        rows.dtype is torch.int64 and rows.dim() == 3 and rows.numel() for _, rows in pairs
    ):
        from marl_epc.nn.kernels.rows import AttendRows

        tables = *members, *(added or (None, None))
        pooled, weights = AttendRows.apply(query, present, sets, heads, *tables)
        return pooled, weights.permute(1, 3, 2, 0)
    found = look_up(*members, sets)
    if added:
        found = (found + look_up(*added, sets)).relu_()
    by_head = heads, query.shape[-1] // heads
    pooled, weights = attend(
        query.unflatten(-1, by_head),
        found.unflatten(-1, by_head),
        None if present is None else present.unsqueeze(-1),
    )
    return pooled.flatten(-2), weights

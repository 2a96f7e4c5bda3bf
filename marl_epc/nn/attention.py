"""Dot-product attention of one query over a small set, such as the other agents of a team."""

import torch
from torch import Tensor, nn

from marl_epc.nn import kernels
from marl_epc.nn.stacked import Linear, Seats, affine


class Projection(nn.Module):
    """Turns an agent's embedding into an attention query, by applying both the query and key
    matrices.

    An attention score is (Wq a) . (Wk b), which equals (Wk^T Wq a) . b. So with both matrices
    applied to the agent's embedding a, the many entities b that it attends to need no projection of
    their own.
    """

    def __init__(self, seats: Seats, width: int):
        super().__init__()
        self.query = Linear(seats, width, width, bias=False)
        self.key = Linear(seats, width, width, bias=False)
        self.scale = width**-0.5

    def forward(self, embedding: Tensor) -> Tensor:
        query, key = self.query.parameters_for(embedding)[0], self.key.parameters_for(embedding)[0]
        return affine(embedding, torch.bmm(query, key) * self.scale, None)


def attend(query: Tensor, members: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Summarise a set of embedded entities, such as the other agents, by attention: return the mean
    of these `members` weighted by softmax(query . member), and those weights.

    `query` is (agents, ..., width), and `members` is (agents, members, ..., width). `present` holds
    booleans that broadcast to (agents, members, ...), and absent members get no weight. Where none
    is present, the result is zero.

    On one CPU thread, the networks compute this same formula in a compiled kernel instead. To try
    out a change to it, set MARL_EPC_KERNELS=0.
    """
    scores = (members * query.unsqueeze(1)).sum(dim=-1)
    if present is None:
        weights = scores.softmax(dim=1)
    else:
        weights = scores.masked_fill(~present, torch.finfo(scores.dtype).min).softmax(1) * present
    return (members * weights.unsqueeze(-1)).sum(dim=1), weights


def look_up(tables: Tensor, rows: Tensor, sets: tuple[int, ...]) -> Tensor:
    """Gather embeddings by index, so that an observation that occurs many times in a batch needs to
    be embedded only once.

    `tables`, (networks, observations, width), holds each network's embedding of each distinct
    observation. `sets` gives the index of the network that each agent uses, and `rows`, (agents,
    ...), the observations that it wants. The result is (agents, ..., width).
    """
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
    """Multi-head attention for MADDPG's critic, in which each agent attends over the other agents'
    embedded observations. These are passed by index, so that each is stored only once.

    `query` is (agents, batch, width). `members` is a pair: every critic's embeddings, (critics,
    embeddings, width), and the index among them of each agent attended to, (agents, others, batch).
    `sets` gives the critic that each agent uses. `added` is an optional second pair, such as for
    the others' actions; the two embeddings are then summed and put through a ReLU. `present`,
    (agents, others, batch), is false for those to ignore, such as the dead.

    Returns the weighted means, (agents, batch, width), and the attention weights, (agents, others,
    batch, heads).
    """
    pairs = (members, added) if added else (members,)
    if kernels.can_run_on(query, *(table for table, _ in pairs)) and all(
        rows.dtype is torch.int64 and rows.dim() == 3 and rows.numel() for _, rows in pairs
    ):
        from marl_epc.nn.kernels.rows import AttendRows

        tables = *members, *(added or (None, None))
        pooled, weights = AttendRows.apply(query, present, sets, heads, *tables)
        return pooled, weights.permute(1, 3, 2, 0)
    embeddings = look_up(*members, sets)
    if added:
        embeddings = (embeddings + look_up(*added, sets)).relu_()
    by_head = heads, query.shape[-1] // heads
    pooled, weights = attend(
        query.unflatten(-1, by_head),
        embeddings.unflatten(-1, by_head),
        None if present is None else present.unsqueeze(-1),
    )
    return pooled.flatten(-2), weights

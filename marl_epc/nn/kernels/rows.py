"""Compiled attention for MADDPG's critic, in which each agent attends over the other agents'
embedded observations.

Each embedding is stored once, as a row of a matrix (a table), and the agents attended to (the
members) are given as row indices. Rows are gathered a few samples at a time, so the large (agents,
other agents, batch, width) array never exists.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.nn.kernels import AutogradContext
from marl_epc.nn.kernels.dense import as_array, empty
from marl_epc.nn.kernels.lanes import LANES, fma, full, gated, load, opaque, store
from marl_epc.nn.kernels.pooling import pool, pool_backward
from marl_epc.utils.compiled import Array, kernel

_SCRATCH_VALUES = 2**12
"""About how many floats of looked-up embeddings are held at once, so that they stay in the
processor's cache."""


@kernel("i8[:], i8[:,:,:], i8[:,:,:], UniTuple(f4[:,:,:], 9), f4[:,:,:,:], f4[:,:]")
def _run(
    sets: Array,
    rows: Array,
    extra_rows: Array,
    arrays: tuple[Array, ...],
    weights: Array,
    dscores: Array,
) -> None:
    """Compute the attention of each agent's critic over the other agents' embeddings. This is the
    forward pass, or the backward pass if the output's gradient `dout`, one of `arrays`, is not
    empty.

    `arrays` begins with `tables`, (critics, embeddings, width). `sets` gives each agent's critic,
    and `rows`, (agents, batch, others), the embeddings that it attends over. If `extras`, the next
    array, is not empty, its `extra_rows` are added to those, followed by a ReLU. `weights` holds
    the attention weights, and `dscores` is scratch space.
    """
    tables, extras, query, out, scratch, dout, dquery, dtables, dextras = arrays
    count, width = rows.shape[2], query.shape[2]
    if (
        rows.shape != (len(sets), query.shape[1], weights.shape[3])
        or rows.shape != extra_rows.shape
        or len(query) != len(sets)
        or tables.shape[2] != width
        or width % len(weights)
        or (extras.size and (len(extras), extras.shape[2]) != (len(tables), width))
    ):
        raise RuntimeError("The query, the tables and their rows do not fit each other.")
    for n in range(len(sets)):
        is_inside = 0 <= sets[n] < len(tables)
        for m in range(count):
            for i in range(rows.shape[1]):
                is_inside &= 0 <= rows[n, i, m] < tables.shape[1]
                is_inside &= not extras.size or 0 <= extra_rows[n, i, m] < extras.shape[1]
        if not is_inside:
            raise RuntimeError("A row lies outside its table.")
    members, dmembers, part = scratch[0], scratch[1], width // len(weights)
    for n in range(len(sets)):
        table, extra = tables[sets[n]], extras[sets[n] % len(extras)]
        dtable, dextra = dtables[sets[n] % len(dtables)], dextras[sets[n] % len(dextras)]
        for start in range(0, rows.shape[1], len(members) // count):
            stop = min(start + len(members) // count, rows.shape[1])
            # Look up the members of these samples.
            for i in range(start, stop):
                for m in range(count):
                    member, j = (i - start) * count + m, 0
                    row, other = rows[n, i, m], extra_rows[n, i, m]
                    while j < width:
                        value = load(table, row, j)
                        if len(extra):
                            value = fma(load(extra, other, j), full(1), value)
                            value = gated(value, value)
                        store(members, member, j, value)
                        j = opaque(j + LANES)
            for head in range(len(weights)):
                own = n, slice(start, stop), slice(head * part, (head + 1) * part)
                given = query[own], members[:, own[2]], weights[head, n, start:stop], out[own]
                if dout.size:
                    pool_backward(*given, dout[own], dquery[own], dmembers[:, own[2]], dscores)
                else:
                    pool(*given)
            # In the backward pass, add each member's gradient to the rows that it came from.
            for i in range(start, stop if dout.size else start):
                for m in range(count):
                    member, j = (i - start) * count + m, 0
                    row, other = rows[n, i, m], extra_rows[n, i, m]
                    while j < width:
                        gradient = load(dmembers, member, j)
                        if len(extra):
                            gradient = gated(gradient, load(members, member, j))
                            store(dextra, other, j, fma(gradient, full(1), load(dextra, other, j)))
                        store(dtable, row, j, fma(gradient, full(1), load(dtable, row, j)))
                        j = opaque(j + LANES)


def _call(
    sets: Sequence[int],
    tables: Sequence[Tensor],
    query: Tensor,
    out: Array,
    weights: Array,
    gradients: Sequence[Tensor | None] = (None,) * 4,
) -> None:
    """Allocate scratch space, and run the compiled attention of each agent's `query` over the other
    agents' embeddings. A forward pass writes into `out` and `weights`.

    `tables` holds the embeddings, the indices of those attended to, and an optional second such
    pair. `sets` gives the critic that each agent uses. For a backward pass, `gradients` holds the
    output's gradient, and tensors that receive those of the query and of both arrays of embeddings.
    """
    table, rows, extra, extra_rows = tables
    both_rows = rows, rows if extra is None else extra_rows
    indices = [each.numpy().swapaxes(1, 2) for each in both_rows]
    count, width = rows.shape[1], table.shape[2]
    scratch = empty(2, max(_SCRATCH_VALUES // (count * width), 1) * count, width)
    arrays = *map(as_array, (table, extra, query)), out, scratch, *map(as_array, gradients)
    _run(np.array(sets, np.int64), *indices, arrays, weights, empty(1, count))


class AttendRows(torch.autograd.Function):
    """The compiled autograd operation for multi-head attention in MADDPG's critic, where each agent
    attends over the other agents' embeddings. `attention.attend_rows` describes the arguments.

    It returns the weighted means, (agents, batch, width), and the attention weights, (heads,
    agents, batch, others), which have no gradient.
    """

    @staticmethod
    def forward(
        ctx: AutogradContext,
        query: Tensor,
        present: Tensor | None,
        sets: Sequence[int],
        heads: int,
        *tables: Tensor,
    ) -> tuple[Tensor, Tensor]:
        out = empty(*query.shape)
        weights = np.empty((heads, *query.shape[:2], tables[1].shape[1]), np.float32)
        weights[:] = 1 if present is None else present.numpy().swapaxes(1, 2)
        _call(sets, tables, query, out, weights)
        outputs = torch.from_numpy(out), torch.from_numpy(weights)
        ctx.save_for_backward(query, *outputs, *tables)
        ctx.mark_non_differentiable(outputs[1])
        ctx.set_materialize_grads(False)
        ctx.sets = sets
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: AutogradContext, gradient: Tensor, _: None) -> tuple[Tensor | None, ...]:
        query, output, weights, *tables = ctx.saved_tensors
        dquery, dtable = query.new_empty(query.shape), query.new_zeros(tables[0].shape)
        dextra = None if tables[2] is None else query.new_zeros(tables[2].shape)
        gradients = gradient, dquery, dtable, dextra
        _call(ctx.sets, tables, query, as_array(output), weights.numpy(), gradients)
        return dquery, None, None, None, dtable, None, dextra, None

"""A compiled kernel for the EPC paper's observation encoder. In one pass, it embeds the observed
entities of one type (the members), such as all landmarks, and averages them by attention.

The embeddings are not stored, and the backward pass computes them again.

For one sample, with members x_m and a query q:

    e_m = relu(W2 relu(W1 x_m + b1) + b2)      a member's embedding
    a_m = softmax over the present m of q . e_m
    out = sum_m a_m e_m

The lanes of a SIMD vector hold neighbouring samples, so no sum runs across lanes. The scratch
arrays have a row per value, and a vector of columns per member. With four lanes, samples s0 to s3:

                 member 0       member 1
    value 0    | s0 s1 s2 s3 | s0 s1 s2 s3 | ...
    value 1    | s0 s1 s2 s3 | s0 s1 s2 s3 | ...
    ones       |  1  1  1  1 |  1  1  1  1 | ...

A layer's weights end with its bias, which meets the row of ones. So a layer is one product.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marl_epc.nn.kernels import AutogradContext, lanes
from marl_epc.nn.kernels.dense import NOTHING, as_array, empty, product
from marl_epc.nn.kernels.lanes import LANES, fma, full, gated, get, opaque, put, store
from marl_epc.nn.kernels.tiles import transpose_tile
from marl_epc.utils.compiled import Array, kernel


@kernel("f4[:,:], f4[:,::1], i8, f4[:,::1]")
def _to_lanes(samples: Array, out: Array, size: int, block: Array) -> None:
    """Transpose a few samples so that each occupies one lane of a SIMD vector, and one instruction
    can work on them all. A sample holds several entities (members) of `size` values each.

    `samples` is (samples, members x size), and `out` becomes (size, members x lanes). Lanes without
    a sample get zeros. `block` is scratch space.
    """
    value = column = 0
    for j in range(0, samples.shape[1], LANES):
        transpose_tile(samples, j, block)
        for row in range(min(LANES, samples.shape[1] - j)):
            put(out, value, column, get(block, row, 0))
            value, column = (value + 1, column) if value + 1 < size else (0, column + LANES)


@kernel("f4[:,::1], f4[:,::1], f4[:,::1]")
def _add_products(a: Array, b: Array, sums: Array) -> None:
    """Add the matrix product `a @ b.T` to `sums`, without yet adding up the SIMD lanes: each entry
    of the product is one vector in `sums`. Rows of `a` are read in twos, and of `b` in fours."""
    for i in range(0, len(a), 2):
        for k in range(0, len(b), 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = full(0)
            j = 0
            while j < a.shape[1]:
                s, t = get(a, i, j), get(a, i + 1, j)
                b0, b1, b2, b3 = get(b, k, j), get(b, k + 1, j), get(b, k + 2, j), get(b, k + 3, j)
                s0, s1, s2, s3 = fma(s, b0, s0), fma(s, b1, s1), fma(s, b2, s2), fma(s, b3, s3)
                t0, t1, t2, t3 = fma(t, b0, t0), fma(t, b1, t1), fma(t, b2, t2), fma(t, b3, t3)
                j = opaque(j + LANES)
            for at, s, t in ((k, s0, t0), (k + 1, s1, t1), (k + 2, s2, t2), (k + 3, s3, t3)):
                put(sums, i, at * LANES, get(sums, i, at * LANES) + s)
                put(sums, i + 1, at * LANES, get(sums, i + 1, at * LANES) + t)


@kernel("f4[:,::1], f4[:,:]")
def _collect(sums: Array, out: Array) -> None:
    """Add the total of each SIMD vector in `sums` to the matching entry of `out`, and reset `sums`
    to zero."""
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] += lanes.total(get(sums, i, k * LANES))
            put(sums, i, k * LANES, full(0))


@kernel("f4[:,::1], f4[:,::1], f4[:,::1]")
def _scores(query: Array, members: Array, scores: Array) -> None:
    """Write the attention score of each embedded entity in `members`, its dot product with the
    query, into `scores`. Each SIMD lane holds one sample."""
    for j in range(0, members.shape[1], LANES):
        sums, d = full(0), 0
        while d < len(query):
            sums, d = fma(get(query, d, 0), get(members, d, j), sums), opaque(d + 1)
        put(scores, 0, j, sums)


@kernel("f4[:,::1], f4[:,::1], f4[:,:], f4[:,::1]")
def _weighted_sum(weights: Array, members: Array, out: Array, block: Array) -> None:
    """Write each sample's attention-weighted sum of its embedded entities, `members`, into `out`,
    (samples, width). The weights and members hold one sample per SIMD lane, and `block` is scratch
    space."""
    for first in range(0, out.shape[1], LANES):
        for d in range(first, min(first + LANES, out.shape[1])):
            mean, j = full(0), 0
            while j < members.shape[1]:
                mean, j = fma(get(weights, 0, j), get(members, d, j), mean), opaque(j + LANES)
            put(block, d - first, 0, mean)
        transpose_tile(block, 0, block)
        for i in range(len(out)):
            store(out, i, first, get(block, i, 0))


@kernel("f4[:,::1], f4[:,::1]")
def _softmax(scores: Array, present: Array) -> None:
    """Replace attention scores by their softmax over the entities whose flag in `present` is 1.
    Each SIMD lane holds one sample, and a sample with no entity present gets zeros."""
    highest, sums, columns = full(-1e30), full(0), range(0, scores.shape[1], LANES)
    for j in columns:
        put(scores, 0, j, fma(get(present, 0, j) - full(1), full(1e35), get(scores, 0, j)))
        highest = lanes.maximum(get(scores, 0, j), highest)
    for j in columns:
        put(scores, 0, j, lanes.exp(get(scores, 0, j) - highest))
        sums = sums + get(scores, 0, j)
    factor = full(1) / lanes.maximum(sums, full(1))
    for j in columns:
        put(scores, 0, j, get(scores, 0, j) * factor)


@kernel("UniTuple(f4[:,:,:], 9), f4[:,:,::1], f4[:,:,::1], f4[:,:,::1]")
def _run(arrays: tuple[Array, ...], scratch: Array, small: Array, dlayers: Array) -> None:
    """Embed each sample's observed entities, such as the landmarks, with a two-layer MLP, and
    average the embeddings by attention.

    The forward pass writes the pooled values into `out`, one of `arrays`. If the output's gradient
    `dout` is not empty, this is the backward pass instead: `out` receives the query's gradient, and
    `dfirst` and `dsecond` those of the two layers. The other arguments are scratch space.
    """
    values, present, query, first, second, out, dout, dfirst, dsecond = arrays
    size, width = first.shape[1] - 1, first.shape[2]
    x, hidden, members = scratch[0], scratch[1], scratch[2]
    flags, weights, dscores = scratch[3, :1], scratch[3, 1:2], scratch[3, 2:3]
    q, dy, block = small[0, :width], small[1, :width], small[2]
    columns, padded_width = range(0, x.shape[1], LANES), (width + 3) // 4 * 4
    for j in columns:
        put(x, size, j, full(1))
        put(hidden, width, j, full(1))
        put(flags, 0, j, full(1))
    for n in range(len(values)):
        own = n % len(first)
        for start in range(0, values.shape[1], LANES):
            rows = slice(start, start + LANES)
            _to_lanes(values[n, rows], x, size, block)
            _to_lanes(query[n, rows], q, width, block)
            if present.size:
                _to_lanes(present[n, rows], flags, 1, block)
            product(first[own].T, x[: size + 1], x[:0], hidden, True)
            product(second[own].T, hidden[: width + 1], x[:0], members, True)
            _scores(q, members, weights)
            _softmax(weights, flags)
            if not dout.size:
                _weighted_sum(weights, members, out[n, rows], block)
                continue
            # A score's gradient is its weight times dout . (member - the members' mean).
            dmembers, dhidden = scratch[4], scratch[5]
            _to_lanes(dout[n, rows], dy, width, block)
            _scores(dy, members, dscores)
            mean = full(0)
            for j in columns:
                mean = fma(get(weights, 0, j), get(dscores, 0, j), mean)
            for j in columns:
                weight = get(weights, 0, j)
                dscore = weight * (get(dscores, 0, j) - mean)
                put(dscores, 0, j, dscore)
                for d in range(width):
                    both = fma(dscore, get(q, d, 0), weight * get(dy, d, 0))
                    put(dmembers, d, j, gated(both, get(members, d, j)))
            _weighted_sum(dscores, members, out[n, rows], block)
            product(second[own, :width], dmembers[:width], x[:0], dhidden, False)
            for d in range(width):
                for j in columns:
                    put(dhidden, d, j, gated(get(dhidden, d, j), get(hidden, d, j)))
            _add_products(x[: size + 1], dhidden[:padded_width], dlayers[0])
            _add_products(hidden[: width + 1], dmembers[:padded_width], dlayers[1])
        if dout.size:
            _collect(dlayers[0], dfirst[own])
            _collect(dlayers[1], dsecond[own])


def _zeros(*shape: int) -> Array:
    """Allocate float32 zeros through torch, which aligns them to the processor's cache lines."""
    return torch.zeros(shape, dtype=torch.float32).numpy()


def _call(inputs: Sequence[Array], *backward: Array) -> Tensor:
    """Allocate scratch space, run the compiled kernel that embeds observed entities and averages
    them by attention, and return those averages.

    `inputs` holds the entities' values, their presence flags, the query and the two layers. For a
    backward pass, `backward` holds the output's gradient and two arrays that receive the layers'
    gradients, and the query's gradient is returned instead.
    """
    values, _, query, first, _ = inputs
    size, width = first.shape[1] - 1, first.shape[2]
    rows, out = max(size, width) + 4, empty(*query.shape)
    scratch = _zeros(6 if backward else 4, rows, values.shape[2] // size * LANES)
    dlayers = _zeros(2, rows, (width + 3) * LANES) if backward else NOTHING
    arrays = *inputs, out, *(backward or [NOTHING] * 3)
    _run(arrays, scratch, empty(3, max(width, LANES), LANES), dlayers)
    return torch.from_numpy(out)


def fits(
    members: Tensor, present: Tensor | None, query: Tensor, parameters: Sequence[Tensor | None]
) -> bool:
    """Whether these tensors have the shapes needed by the compiled kernel that embeds observed
    entities (`members`), such as the landmarks, and averages them by attention.

    `members` must be (agents, batch, members, values), `present` (agents, batch, members), and
    `query` (agents, batch, width). `parameters` must be two layers' weights and biases.
    """
    if members.dim() != 4 or not members.numel() or not parameters or parameters[0] is None:
        return False
    agents, batch, count, size = members.shape
    width, sets = query.shape[-1], len(parameters[0])
    layers = [(sets, rows, width) for rows in (size, 1, width, 1)]
    return (
        sets in (1, agents)
        and query.shape == (agents, batch, width)
        and (present is None or present.shape == (agents, batch, count))
        and [None if each is None else each.shape for each in parameters] == layers
    )


class EmbedAndPool(torch.autograd.Function):
    """The compiled autograd operation that embeds observed entities (the members), such as the
    landmarks, with a two-layer MLP, and averages them by attention into (agents, batch, width).

    Its arguments are the members, (agents, batch, members, values), which get no gradient; flags
    for those that are present, or None; the query, (agents, batch, width); and the weight and bias
    of each layer.
    """

    @staticmethod
    def forward(
        ctx: AutogradContext,
        members: Tensor,
        present: Tensor | None,
        query: Tensor,
        *parameters: Tensor,
    ) -> Tensor:
        if not fits(members, present, query, parameters):
            raise RuntimeError("The members, the query and the two layers do not fit each other.")
        layers = [as_array(each) for each in parameters]
        ctx.inputs = (
            as_array(members.flatten(2)),
            NOTHING if present is None else present.numpy().astype(np.float32, order="C"),
            as_array(query),
            np.concatenate(layers[:2], axis=1),
            np.concatenate(layers[2:], axis=1),
        )
        return _call(ctx.inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: AutogradContext, gradient: Tensor) -> tuple[Tensor | None, ...]:
        dlayers = [np.zeros_like(layer) for layer in ctx.inputs[3:]]
        dquery = _call(ctx.inputs, as_array(gradient), *dlayers)
        first, second = map(torch.from_numpy, dlayers)
        return None, None, dquery, first[:, :-1], first[:, -1:], second[:, :-1], second[:, -1:]

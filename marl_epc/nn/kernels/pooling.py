"""Compiled dot-product attention, in which each sample's query attends over a set of embedded
entities, such as the other agents. These are called the members."""

import numpy as np

from marl_epc.nn.kernels.lanes import LANES, exp, fma, full, load, opaque, repeat, store, total
from marl_epc.utils.compiled import Array, kernel


@kernel("f4[:,:], f4[:,:], f4[:,:], f4[:,:]")
def pool(query: Array, members: Array, weights: Array, out: Array) -> None:
    """For each sample, attend over its `members`, which are embedded entities such as the other
    agents, and write their weighted mean into `out`.

    `query` and `out` are (samples, width). `members` is (samples x members, width), with each
    sample's members in consecutive rows. On entry `weights`, (samples, members), is 1 for a present
    member and 0 for an absent one. On return it holds the softmax of query . member.
    """
    count = weights.shape[1]
    for i in range(len(query)):
        highest = np.float32(-1e30)
        for m in range(count):
            sums, j = full(0), 0
            while j < query.shape[1]:
                sums = fma(load(query, i, j), load(members, i * count + m, j), sums)
                j = opaque(j + LANES)
            weights[i, m] = score = total(sums) if weights[i, m] else np.float32(-np.inf)
            highest = max(highest, score)
        out[i, 0] = highest
    # Each pass is a loop of its own, so that no load waits for the store just before it.
    for i in range(len(query)):
        for m in range(0, count, LANES):
            store(weights, i, m, exp(fma(repeat(out, i, 0), full(-1), load(weights, i, m))))
    for i in range(len(query)):
        sums = full(0)
        for m in range(0, count, LANES):
            sums = fma(load(weights, i, m), full(1), sums)
        factor = full(np.float32(1) / max(total(sums), np.float32(1)))
        for j in range(0, out.shape[1], LANES):
            mean, m = full(0), 0
            while m < count:
                mean = fma(repeat(weights, i, m), load(members, i * count + m, j), mean)
                m = opaque(m + 1)
            store(out, i, j, fma(mean, factor, full(0)))
        for m in range(0, count, LANES):
            store(weights, i, m, fma(load(weights, i, m), factor, full(0)))


@kernel(", ".join(["f4[:,:]"] * 8))
def pool_backward(
    query: Array,
    members: Array,
    weights: Array,
    out: Array,
    dout: Array,
    dquery: Array,
    dmembers: Array,
    dscores: Array,
) -> None:
    """Backpropagate `dout`, the gradient of attention's output, into `dquery` and `dmembers`.

    The first four arrays are as the forward pass left them: the queries, the members, the softmax
    weights and the weighted means. `dscores` is scratch space. The gradient of a member's score is
    its weight times dout . (member - out).
    """
    count, width = weights.shape[1], query.shape[1]
    for i in range(len(query)):
        for m in range(count):
            sums, j = full(0), 0
            while j < width:
                gap = fma(full(-1), load(out, i, j), load(members, i * count + m, j))
                sums, j = fma(load(dout, i, j), gap, sums), opaque(j + LANES)
            dscores[0, m] = weights[i, m] * total(sums)
        for j in range(0, width, LANES):
            q, dy, sums, m = load(query, i, j), load(dout, i, j), full(0), 0
            while m < count:
                row, dscore = i * count + m, repeat(dscores, 0, m)
                sums = fma(dscore, load(members, row, j), sums)
                through_mean = fma(repeat(weights, i, m), dy, full(0))
                store(dmembers, row, j, fma(dscore, q, through_mean))
                m = opaque(m + 1)
            store(dquery, i, j, sums)

"""Attention of one query over each sample's members, which lie in turn in a small scratch array."""

from typing import Any

import numpy as np

from marl_epc.nn.kernels.lanes import (
    LANES,
    exp,
    fma,
    full,
    load,
    opaque,
    repeat,
    store,
    total,
)
from marl_epc.utils.compiled import kernel


@kernel("f4[:,:], f4[:,:], f4[:,:], f4[:,:]")
def pool(query: Any, members: Any, weights: Any, out: Any) -> None:
    """`weights`, (samples, members), comes as 0 for an absent member and 1 for the others, and
    leaves as the softmax."""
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
    query: Any,
    members: Any,
    weights: Any,
    out: Any,
    dout: Any,
    dquery: Any,
    dmembers: Any,
    slopes: Any,
) -> None:
    """A score's slope is its weight times dout . (member - out)."""
    count, width = weights.shape[1], query.shape[1]
    for i in range(len(query)):
        for m in range(count):
            sums, j = full(0), 0
            while j < width:
                gap = fma(full(-1), load(out, i, j), load(members, i * count + m, j))
                sums, j = fma(load(dout, i, j), gap, sums), opaque(j + LANES)
            slopes[0, m] = weights[i, m] * total(sums)
        for j in range(0, width, LANES):
            asked, given, sums, m = load(query, i, j), load(dout, i, j), full(0), 0
            while m < count:
                row, slope = i * count + m, repeat(slopes, 0, m)
                sums = fma(slope, load(members, row, j), sums)
                store(
                    dmembers, row, j, fma(slope, asked, fma(repeat(weights, i, m), given, full(0)))
                )
                m = opaque(m + 1)
            store(dquery, i, j, sums)

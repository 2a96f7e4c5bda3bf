"""Blocks of a matrix product, whose sums stay in the processor's registers from start to end."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from marl_epc.nn.kernels.lanes import _INT, _VECTOR, _ZEROS, LANES, _call, _place, _repeated

ROWS = 8
WIDE_ROWS = 8 if LANES == 16 else 6
"""Two vectors a row, and three more, must fit the registers: 32 with AVX-512, and 16 without."""

_WORD = ir.IntType(64)


def _masked_load(builder: Any, address: Any, mask: Any) -> Any:
    return _call(
        builder, f"llvm.masked.load.v{LANES}f32.p0", _VECTOR, address, _INT(4), mask, _ZEROS
    )


def _tile(rows: int, vectors: int, is_partial: bool = False) -> Any:
    """`dense.product` for so many rows from i, and vectors of columns from j.

    Beyond the last row, that one is computed again. A partial tile ends at the last column.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *_, relu, i, j = values
        a, b, start, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values, strict=False)
        )
        mask = _place(context, builder, signature.args[1], [values[1], _WORD(0), j])[2]

        def last_row(matrix: Any, row: Any) -> Any:
            last = builder.sub(builder.extract_value(matrix.shape, 0), _WORD(1))
            return builder.select(builder.icmp_signed("<", row, last), row, last)

        def address(matrix: Any, row: Any, vector: int) -> Any:
            offset = builder.mul(row, builder.extract_value(matrix.strides, 0))
            first = builder.bitcast(
                builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [offset]),
                matrix.data.type,
            )
            return builder.gep(first, [builder.add(j, _WORD(vector * LANES))])

        def read(matrix: Any, row: Any, vector: int) -> Any:
            at = builder.bitcast(address(matrix, row, vector), _VECTOR.as_pointer())
            if is_partial:
                return _masked_load(builder, at, mask)
            return builder.load(at, align=4)

        own = [last_row(a, builder.add(i, _WORD(row))) for row in range(rows)]
        sums = [
            (row, v, cgutils.alloca_once_value(builder, _ZEROS))
            for row in own
            for v in range(vectors)
        ]
        with builder.if_then(cgutils.is_not_null(builder, builder.extract_value(start.shape, 0))):
            for row, vector, slot in sums:
                builder.store(read(start, last_row(start, row), vector), slot)

        down, across = cgutils.unpack_tuple(builder, a.strides)
        firsts = {
            row: builder.gep(builder.bitcast(a.data, cgutils.voidptr_t), [builder.mul(row, down)])
            for row in own
        }
        with cgutils.for_range(builder, builder.extract_value(b.shape, 0)) as loop:
            factors = [read(b, loop.index, vector) for vector in range(vectors)]
            offset = builder.asm(
                ir.FunctionType(_WORD, [_WORD]),
                "",
                "=r,0",
                [builder.mul(loop.index, across)],
                side_effect=False,
            )
            for row, vector, slot in sums:
                entry = builder.load(
                    builder.bitcast(builder.gep(firsts[row], [offset]), ir.FloatType().as_pointer())
                )
                terms = _repeated(builder, entry), factors[vector], builder.load(slot)
                builder.store(_call(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, *terms), slot)

        floor = _repeated(
            builder, builder.select(relu, ir.FloatType()(0.0), ir.FloatType()(float("-inf")))
        )
        for row, vector, slot in sums:
            value = builder.load(slot)
            value = builder.select(builder.fcmp_ordered(">", floor, value), floor, value)
            at = builder.bitcast(address(out, row, vector), _VECTOR.as_pointer())
            if is_partial:
                _call(
                    builder,
                    f"llvm.masked.store.v{LANES}f32.p0",
                    ir.VoidType(),
                    value,
                    at,
                    _INT(4),
                    mask,
                )
            else:
                builder.store(value, at, align=4)

    @intrinsic
    def tile(_: Any, a: Any, b: Any, start: Any, out: Any, relu: Any, i: Any, j: Any) -> Any:
        return types.void(a, b, start, out, types.boolean, types.intp, types.intp), build

    return tile


tile, wide_tile, partial_tile = _tile(ROWS, 1), _tile(WIDE_ROWS, 2), _tile(ROWS, 1, is_partial=True)


@intrinsic
def turn_tile(_: Any, matrix: Any, column: Any, out: Any) -> Any:
    """Write a vector of columns, with zeros beyond the matrix, as the first rows of `out`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        count = builder.extract_value(
            context.make_array(matrix)(context, builder, values[0]).shape, 0
        )
        rows = []
        for row in map(_WORD, range(LANES)):
            at, _, mask = _place(context, builder, matrix, [values[0], row, values[1]])
            mask = builder.select(builder.icmp_signed("<", row, count), mask, mask.type(None))
            rows.append(_masked_load(builder, at, mask))
        # Interleaving the upper half with the lower, log2(LANES) times, transposes.
        order = [first + side * LANES for first in range(LANES) for side in (0, 1)]
        halves = [ir.VectorType(_INT, LANES)(half) for half in (order[:LANES], order[LANES:])]
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(rows, rows[LANES // 2 :], strict=False)
            rows = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        for index, value in enumerate(rows):
            at = _place(context, builder, out, [values[2], _WORD(index), _WORD(0)])[0]
            builder.store(value, at, align=4)

    return types.void(matrix, types.intp, out), build

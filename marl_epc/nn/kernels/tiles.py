"""Blocks of a matrix that are worked on in the processor's registers from start to end."""

import math
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from marl_epc.nn.kernels import _code as code
from marl_epc.nn.kernels._code import FLOAT, LANES, VECTOR, WORD

ROWS = 8
WIDE_ROWS = 8 if LANES == 16 else 6
"""Two vectors a row, and three more, must fit the registers: 32 with AVX-512, and 16 without."""


def _product_tile(rows: int, vectors: int, is_partial: bool = False) -> Any:
    """`dense.product` for so many rows from i, and vectors of columns from j.

    Beyond the last row, that one is computed again. A partial tile ends at the last column.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *_, relu, i, j = values
        a, b, start, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values, strict=False)
        )
        mask = code.place(context, builder, signature.args[1], [values[1], WORD(0), j])[2]

        def height(matrix: Any) -> Any:
            return builder.extract_value(matrix.shape, 0)

        def within(matrix: Any, row: Any) -> Any:
            last = builder.sub(height(matrix), WORD(1))
            return builder.select(builder.icmp_signed("<", row, last), row, last)

        def address(matrix: Any, row: Any, offset: Any, kind: Any) -> Any:
            """`offset` is in bytes."""
            down = builder.mul(row, builder.extract_value(matrix.strides, 0))
            first = builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [down])
            return builder.bitcast(builder.gep(first, [offset]), kind.as_pointer())

        def read(matrix: Any, row: Any, offset: Any) -> Any:
            at = address(matrix, row, offset, VECTOR)
            return code.masked_load(builder, at, mask) if is_partial else builder.load(at, align=4)

        columns = [builder.mul(builder.add(j, WORD(v * LANES)), WORD(4)) for v in range(vectors)]
        sums = {
            (row, column): cgutils.alloca_once_value(builder, code.ZEROS)
            for row in (within(a, builder.add(i, WORD(row))) for row in range(rows))
            for column in columns
        }
        with builder.if_then(cgutils.is_not_null(builder, height(start))):
            for (row, column), slot in sums.items():
                builder.store(read(start, within(start, row), column), slot)

        with cgutils.for_range(builder, height(b)) as loop:
            factors = {column: read(b, loop.index, column) for column in columns}
            across = builder.mul(loop.index, builder.extract_value(a.strides, 1))
            across = code.hidden(builder, across)
            for (row, column), slot in sums.items():
                entry = code.repeated(builder, builder.load(address(a, row, across, FLOAT)))
                total = code.multiply_add(builder, entry, factors[column], builder.load(slot))
                builder.store(total, slot)

        least = code.repeated(builder, builder.select(relu, FLOAT(0.0), FLOAT(-math.inf)))
        for (row, column), slot in sums.items():
            value, at = builder.load(slot), address(out, row, column, VECTOR)
            value = builder.select(builder.fcmp_ordered(">", least, value), least, value)
            if is_partial:
                code.masked_store(builder, value, at, mask)
            else:
                builder.store(value, at, align=4)

    @intrinsic
    def tile(_: Any, a: Any, b: Any, start: Any, out: Any, relu: Any, i: Any, j: Any) -> Any:
        return types.void(a, b, start, out, types.boolean, types.intp, types.intp), build

    return tile


tile = _product_tile(ROWS, 1)
wide_tile = _product_tile(WIDE_ROWS, 2)
partial_tile = _product_tile(ROWS, 1, is_partial=True)


@intrinsic
def turn_tile(_: Any, matrix: Any, column: Any, out: Any) -> Any:
    """Transpose the square from this column on into `out`, with zeros beyond the matrix."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        shape, rows = context.make_array(matrix)(context, builder, values[0]).shape, []
        for row in map(WORD, range(LANES)):
            at, _, mask = code.place(context, builder, matrix, [values[0], row, values[1]])
            exists = builder.icmp_signed("<", row, builder.extract_value(shape, 0))
            mask = builder.select(exists, mask, mask.type(None))
            rows.append(code.masked_load(builder, at, mask))
        # Interleaving the upper half with the lower, log2(LANES) times, transposes.
        order = [first + side * LANES for first in range(LANES) for side in (0, 1)]
        halves = [code.INTEGERS(half) for half in (order[:LANES], order[LANES:])]
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(rows, rows[LANES // 2 :], strict=False)
            rows = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        for index, value in enumerate(rows):
            at = code.place(context, builder, out, [values[2], WORD(index), WORD(0)])[0]
            builder.store(value, at, align=4)

    return types.void(matrix, types.intp, out), build

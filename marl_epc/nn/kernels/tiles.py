"""Multiply and transpose tiles: blocks of a matrix that are small enough to stay in the processor's
registers while they are worked on."""

import math
from collections.abc import Callable

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.cgutils import Structure
from numba.core.types import Type
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from marl_epc.nn.kernels import _code as code
from marl_epc.nn.kernels._code import FLOAT, LANES, VECTOR, WORD, Intrinsic, Values

ROWS = 8
"""The number of rows in a tile of a matrix product that is one SIMD vector wide."""
WIDE_ROWS = 8 if LANES == 16 else 6
"""The number of rows in a tile of a matrix product that is two SIMD vectors wide. The tile and
three more vectors must fit in the registers, of which there are 32 with AVX-512 and 16 without."""


def _product_tile(rows: int, vectors: int, is_partial: bool = False) -> Callable[..., None]:
    """Make a compiled operation that computes one tile of the matrix `out = a @ b + start`.

    The operation is called as `tile(a, b, start, out, relu, i, j)`, and applies a ReLU if `relu` is
    true. The tile begins at `out[i, j]`, and is `rows` high and `vectors` SIMD vectors wide. Where
    it would pass the last row, that row is computed again. With `is_partial` the tile stops at the
    last column, and otherwise it must fit.
    """

    def build(
        context: BaseContext, builder: IRBuilder, signature: Signature, values: Values
    ) -> None:
        *_, relu, i, j = values
        a, b, start, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values, strict=False)
        )
        mask = code.locate(context, builder, signature.args[1], [values[1], WORD(0), j])[2]

        def height(matrix: Structure) -> Value:
            return builder.extract_value(matrix.shape, 0)

        def clamped(matrix: Structure, row: Value) -> Value:
            last = builder.sub(height(matrix), WORD(1))
            return builder.select(builder.icmp_signed("<", row, last), row, last)

        def address(matrix: Structure, row: Value, offset: Value, kind: ir.Type) -> Value:
            """Emit a pointer to a `kind` that lies `offset` bytes into a row of the matrix."""
            down = builder.mul(row, builder.extract_value(matrix.strides, 0))
            first = builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [down])
            return builder.bitcast(builder.gep(first, [offset]), kind.as_pointer())

        def read(matrix: Structure, row: Value, offset: Value) -> Value:
            at = address(matrix, row, offset, VECTOR)
            return code.masked_load(builder, at, mask) if is_partial else builder.load(at, align=4)

        columns = [builder.mul(builder.add(j, WORD(v * LANES)), WORD(4)) for v in range(vectors)]
        sums = {
            (row, column): cgutils.alloca_once_value(builder, code.ZEROS)
            for row in (clamped(a, builder.add(i, WORD(row))) for row in range(rows))
            for column in columns
        }
        with builder.if_then(cgutils.is_not_null(builder, height(start))):
            for (row, column), slot in sums.items():
                builder.store(read(start, clamped(start, row), column), slot)

        with cgutils.for_range(builder, height(b)) as loop:
            factors = {column: read(b, loop.index, column) for column in columns}
            across = builder.mul(loop.index, builder.extract_value(a.strides, 1))
            across = code.opaque(builder, across)
            for (row, column), slot in sums.items():
                entry = code.broadcast(builder, builder.load(address(a, row, across, FLOAT)))
                total = code.multiply_add(builder, entry, factors[column], builder.load(slot))
                builder.store(total, slot)

        lowest = code.broadcast(builder, builder.select(relu, FLOAT(0.0), FLOAT(-math.inf)))
        for (row, column), slot in sums.items():
            value, at = builder.load(slot), address(out, row, column, VECTOR)
            value = builder.select(builder.fcmp_ordered(">", lowest, value), lowest, value)
            if is_partial:
                code.masked_store(builder, value, at, mask)
            else:
                builder.store(value, at, align=4)

    @intrinsic
    def tile(
        _: Context, a: Type, b: Type, start: Type, out: Type, relu: Type, i: Type, j: Type
    ) -> Intrinsic:
        return types.void(a, b, start, out, types.boolean, types.intp, types.intp), build

    return tile


tile = _product_tile(ROWS, 1)
wide_tile = _product_tile(WIDE_ROWS, 2)
partial_tile = _product_tile(ROWS, 1, is_partial=True)


@intrinsic
def transpose_tile(_: Context, matrix: Type, column: Type, out: Type) -> Intrinsic:
    """In a compiled kernel, transpose the square block that starts at `matrix[0, column]` into
    `out`.

    The block's side is the length of a SIMD vector. Entries beyond the matrix's edges count as 0.
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, values: Values) -> None:
        shape, rows = context.make_array(matrix)(context, builder, values[0]).shape, []
        for row in map(WORD, range(LANES)):
            at, _fits, mask = code.locate(context, builder, matrix, [values[0], row, values[1]])
            exists = builder.icmp_signed("<", row, builder.extract_value(shape, 0))
            mask = builder.select(exists, mask, mask.type(None))
            rows.append(code.masked_load(builder, at, mask))
        # Interleaving the upper half with the lower, log2(LANES) times, transposes.
        order = [first + side * LANES for first in range(LANES) for side in (0, 1)]
        halves = [code.INTEGERS(half) for half in (order[:LANES], order[LANES:])]
        for _round in range(LANES.bit_length() - 1):
            pairs = zip(rows, rows[LANES // 2 :], strict=False)
            rows = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        for index, value in enumerate(rows):
            at = code.locate(context, builder, out, [values[2], WORD(index), WORD(0)])[0]
            builder.store(value, at, align=4)

    return types.void(matrix, types.intp, out), build

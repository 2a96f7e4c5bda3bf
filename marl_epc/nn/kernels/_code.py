"""Helpers that emit LLVM instructions for SIMD vectors of float32 values.

These functions run while Numba compiles a kernel. Each adds instructions to `builder`, and returns
the LLVM value that will hold their result at run time.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Signature

from marl_epc.utils.compiled import target_features

Values = Sequence[Value]
Intrinsic = tuple[Signature, Callable[..., Value | None]]
"""What a Numba `@intrinsic` function returns: the types of the operation that it defines, and a
function that emits the operation's LLVM instructions."""

LANES = 16 if "+avx512f" in target_features() else 8 if "+avx" in target_features() else 4
"""How many float32 values, or lanes, the processor's widest SIMD vector holds."""

FLOAT, INT, WORD = ir.FloatType(), ir.IntType(32), ir.IntType(64)
VECTOR, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)
ZEROS = VECTOR([0.0] * LANES)


def call(builder: IRBuilder, name: str, result: ir.Type, *values: Value, **flags: tuple) -> Value:
    """Emit a call of the built-in function "llvm.<name>", whose return type is `result`.

    If `name` contains {}, LLVM's name for our vector type, such as v8f32, is put there.
    """
    kind = ir.FunctionType(result, [value.type for value in values])
    name = "llvm." + name.format(f"v{LANES}f32")
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


def multiply_add(builder: IRBuilder, *values: Value) -> Value:
    """Emit a * b + c for the three vectors a, b and c in `values`."""
    return call(builder, "fmuladd.{}", VECTOR, *values)


def masked_load(builder: IRBuilder, address: Value, mask: Value) -> Value:
    """Emit a load of the vector at `address`. Lanes where `mask` is false become 0, unread."""
    return call(builder, "masked.load.{}.p0", VECTOR, address, INT(4), mask, ZEROS)


def masked_store(builder: IRBuilder, value: Value, address: Value, mask: Value) -> None:
    """Emit a store of the vector `value` at `address`, for the lanes where `mask` is true."""
    call(builder, "masked.store.{}.p0", ir.VoidType(), value, address, INT(4), mask)


def broadcast(builder: IRBuilder, value: Value) -> Value:
    """Emit a vector that holds the scalar `value` in every lane."""
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, INT(0))
    return builder.shuffle_vector(first, empty, INTEGERS([0] * LANES))


def opaque(builder: IRBuilder, number: Value) -> Value:
    """Emit a copy of an integer through empty assembly code, so that the optimiser can assume
    nothing about its value."""
    return builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [number], side_effect=False)


def locate(context: BaseContext, builder: IRBuilder, kind: Type, values: Values) -> Values:
    """Emit code that finds the vector which starts at `matrix[row, column]`.

    `values` begins with the matrix, the row and the column, and `kind` is the matrix's Numba type.
    Returns the vector's address, whether the whole vector fits in the row, and a mask of the lanes
    that do.
    """
    matrix = context.make_array(kind)(context, builder, values[0])
    address = cgutils.get_item_pointer(context, builder, kind, matrix, values[1:3])
    remaining = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), values[2]), INT)
    mask = builder.icmp_signed("<", INTEGERS(list(range(LANES))), broadcast(builder, remaining))
    fits = builder.icmp_signed(">=", remaining, INT(LANES))
    return builder.bitcast(address, VECTOR.as_pointer()), fits, mask

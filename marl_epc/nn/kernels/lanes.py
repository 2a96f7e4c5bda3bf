"""Operations on SIMD vectors of float32 values, for use inside functions that Numba compiles.

A vector holds `LANES` values, called lanes, and one instruction works on them all. Numba vectorises
only long loops by itself. Ours run over 16 to 64 values, with sums that must stay in registers, so
we write the vector operations out.

Each `@intrinsic` below runs at compile time. It receives the types of its arguments, and returns a
signature and a function that emits the instructions. Its docstring says what a call of it does at
run time. Nothing here checks bounds, and a matrix's rows must be contiguous in memory.
"""

import math
import operator
from collections.abc import Callable

from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.types import Type
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from marl_epc.nn.kernels import _code as code
from marl_epc.nn.kernels._code import INTEGERS, LANES, VECTOR, ZEROS, Intrinsic, Values


class _Lanes(Type):
    """The Numba type of one SIMD vector of float32 values."""


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    """Tells Numba to represent our SIMD vector type as an LLVM vector of floats."""

    def __init__(self, manager: DataModelManager, kind: Type):
        super().__init__(manager, kind, VECTOR)


_lanes = _Lanes("lanes")


def _from_operands(emit: Callable[..., Value]) -> Callable[..., Value]:
    """Adapt `emit(builder, *operands)` to the four arguments that Numba gives a code generator."""
    return lambda context, builder, signature, operands: emit(builder, *operands)


@intrinsic
def load(_: Context, matrix: Type, row: Type, column: Type) -> Intrinsic:
    """In a compiled kernel, read the SIMD vector that starts at `matrix[row, column]`. Lanes beyond
    the end of the row are 0."""

    def build(context: BaseContext, builder: IRBuilder, _: Signature, values: Values) -> Value:
        address, fits, mask = code.locate(context, builder, matrix, values)
        result = cgutils.alloca_once(builder, VECTOR)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with part:
                builder.store(code.masked_load(builder, address, mask), result)
        return builder.load(result)

    return _lanes(matrix, types.intp, types.intp), build


@intrinsic
def store(_: Context, matrix: Type, row: Type, column: Type, value: Type) -> Intrinsic:
    """In a compiled kernel, write the SIMD vector `value` from `matrix[row, column]` on. Lanes
    beyond the end of the row are not written."""

    def build(context: BaseContext, builder: IRBuilder, _: Signature, values: Values) -> None:
        address, fits, mask = code.locate(context, builder, matrix, values)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(values[3], address, align=4)
            with part:
                code.masked_store(builder, values[3], address, mask)

    return types.void(matrix, types.intp, types.intp, _lanes), build


@intrinsic
def get(_: Context, matrix: Type, row: Type, column: Type) -> Intrinsic:
    """In a compiled kernel, read the SIMD vector that starts at `matrix[row, column]`. The caller
    must know that the whole vector fits in the row, since this is not checked."""

    def build(context: BaseContext, builder: IRBuilder, _: Signature, values: Values) -> Value:
        return builder.load(code.locate(context, builder, matrix, values)[0], align=4)

    return _lanes(matrix, types.intp, types.intp), build


@intrinsic
def put(_: Context, matrix: Type, row: Type, column: Type, value: Type) -> Intrinsic:
    """In a compiled kernel, write the SIMD vector `value` from `matrix[row, column]` on. The caller
    must know that the whole vector fits in the row, since this is not checked."""

    def build(context: BaseContext, builder: IRBuilder, _: Signature, values: Values) -> None:
        builder.store(values[3], code.locate(context, builder, matrix, values)[0], align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), build


@intrinsic
def repeat(_: Context, matrix: Type, row: Type, column: Type) -> Intrinsic:
    """In a compiled kernel, make a SIMD vector with `matrix[row, column]` in every lane."""

    def build(context: BaseContext, builder: IRBuilder, _: Signature, values: Values) -> Value:
        view = context.make_array(matrix)(context, builder, values[0])
        address = cgutils.get_item_pointer(context, builder, matrix, view, values[1:])
        return code.broadcast(builder, builder.load(address))

    return _lanes(matrix, types.intp, types.intp), build


@intrinsic
def full(_: Context, number: Type) -> Intrinsic:
    """In a compiled kernel, make a SIMD vector with `number` in every lane."""
    return _lanes(types.float32), _from_operands(code.broadcast)


@intrinsic
def fma(_: Context, a: Type, b: Type, c: Type) -> Intrinsic:
    """In a compiled kernel, compute a * b + c for three SIMD vectors: a fused multiply-add."""
    return _lanes(a, b, c), _from_operands(code.multiply_add)


def _define_operator(operation: Callable[..., Value], emit: Callable[..., Value]) -> None:
    """Make a Python operator, such as `operator.add`, work lane by lane on two SIMD vectors."""
    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(_from_operands(emit))


_define_operator(operator.add, IRBuilder.fadd)
_define_operator(operator.sub, IRBuilder.fsub)
_define_operator(operator.mul, IRBuilder.fmul)
_define_operator(operator.truediv, IRBuilder.fdiv)


@intrinsic
def maximum(_: Context, a: Type, b: Type) -> Intrinsic:
    """In a compiled kernel, take the larger of two SIMD vectors' values in each lane."""

    def emit(builder: IRBuilder, a: Value, b: Value) -> Value:
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    return _lanes(a, b), _from_operands(emit)


@intrinsic
def floor(_: Context, value: Type) -> Intrinsic:
    """In a compiled kernel, round each lane of a SIMD vector down to a whole number."""

    def emit(builder: IRBuilder, x: Value) -> Value:
        return code.call(builder, "floor.{}", VECTOR, x)

    return _lanes(value), _from_operands(emit)


@intrinsic
def gated(_: Context, value: Type, gate: Type) -> Intrinsic:
    """In a compiled kernel, keep the lanes of the SIMD vector `value` where `gate` is positive, and
    set the others to 0.

    So `gated(x, x)` is a ReLU, and `gated(dy, y)` is its gradient. A gate of NaN keeps the value,
    so that a diverged network is noticed.
    """

    def emit(builder: IRBuilder, value: Value, gate: Value) -> Value:
        return builder.select(builder.fcmp_unordered(">", gate, ZEROS), value, ZEROS)

    return _lanes(value, gate), _from_operands(emit)


@intrinsic
def exp(_: Context, value: Type) -> Intrinsic:
    """In a compiled kernel, compute e^x for each lane x of a SIMD vector. Valid only for x <= 0,
    which is all that a softmax needs. Below -87 the result is 0."""

    def emit(builder: IRBuilder, x: Value) -> Value:
        def all_of(number: float) -> Value:
            return VECTOR([float(number)] * LANES)

        # e^x = 2^n e^r, with r near 0; adding 1.5 x 2^23 rounds n, and leaves it in the low bits.
        shifted = builder.fadd(builder.fmul(x, all_of(1 / math.log(2))), all_of(3 << 22))
        whole = builder.fsub(shifted, all_of(3 << 22))
        rest = code.multiply_add(builder, whole, all_of(-math.log(2)), x)
        series = all_of(1 / 720)
        for power in reversed(range(6)):
            series = code.multiply_add(builder, series, rest, all_of(1 / math.factorial(power)))
        exponent = builder.add(builder.bitcast(shifted, INTEGERS), INTEGERS([127] * LANES))
        scale = builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), VECTOR)
        is_tiny = builder.fcmp_ordered("<", x, all_of(-87))
        return builder.select(is_tiny, ZEROS, builder.fmul(series, scale))

    return _lanes(value), _from_operands(emit)


@intrinsic
def total(_: Context, value: Type) -> Intrinsic:
    """In a compiled kernel, add up the lanes of a SIMD vector into one number."""

    def emit(builder: IRBuilder, x: Value) -> Value:
        name, start = "vector.reduce.fadd.{}", code.FLOAT(-0.0)
        return code.call(builder, name, code.FLOAT, start, x, fastmath=("reassoc",))

    return types.float32(value), _from_operands(emit)


@intrinsic
def opaque(_: Context, number: Type) -> Intrinsic:
    """In a compiled kernel, return an integer unchanged, but hide its value from the optimiser.

    A loop whose counter passes through this function is left as written. Otherwise LLVM unrolls the
    loop and keeps a pointer per row and step, and these no longer fit in the registers.
    """
    return types.int64(types.int64), _from_operands(code.opaque)

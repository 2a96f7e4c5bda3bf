"""The processor's widest vector of floats, as a value in Numba.

Numba vectorises only long loops. Ours run over 16 to 64 values, with sums that must stay in
registers. Nothing here checks bounds, and a vector's values must lie side by side in memory.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from torch import Tensor

from marl_epc.nn.kernels import _code as code
from marl_epc.nn.kernels._code import INTEGERS, LANES, VECTOR, ZEROS


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any):
        super().__init__(manager, kind, VECTOR)


_lanes = _Lanes("lanes")


def array(tensor: Tensor) -> np.ndarray:
    """A tensor's own memory, or a copy if its last axis has gaps."""
    values = tensor.numpy(force=True)
    return values if values.strides[-1] == 4 else np.ascontiguousarray(values)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """A row's values from this column on, with zeros beyond its end."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, fits, mask = code.place(context, builder, matrix, values)
        result = cgutils.alloca_once(builder, VECTOR)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with part:
                builder.store(code.masked_load(builder, address, mask), result)
        return builder.load(result)

    return _lanes(matrix, types.intp, types.intp), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Write as many lanes as the row has room for."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, fits, mask = code.place(context, builder, matrix, values)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(values[3], address, align=4)
            with part:
                code.masked_store(builder, values[3], address, mask)

    return types.void(matrix, types.intp, types.intp, _lanes), build


@intrinsic
def get(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`load`, where a whole vector is known to fit."""
    return _lanes(matrix, types.intp, types.intp), lambda context, builder, _, values: builder.load(
        code.place(context, builder, matrix, values)[0], align=4
    )


@intrinsic
def put(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """`store`, where a whole vector is known to fit."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[3], code.place(context, builder, matrix, values)[0], align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), build


@intrinsic
def repeat(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """One entry of a matrix in all lanes."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        view = context.make_array(matrix)(context, builder, values[0])
        address = cgutils.get_item_pointer(context, builder, matrix, view, values[1:])
        return code.repeated(builder, builder.load(address))

    return _lanes(matrix, types.intp, types.intp), build


@intrinsic
def full(_: Any, number: Any) -> Any:
    """A number in all lanes."""
    return _lanes(types.float32), lambda _, builder, __, values: code.repeated(builder, values[0])


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return _lanes(a, b, c), lambda _, builder, __, values: code.multiply_add(builder, *values)


def _arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    """Give lanes one of Python's operators."""
    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values)
    )


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), lambda _, builder, __, values: builder.select(
        builder.fcmp_ordered(">", *values), *values
    )


@intrinsic
def floor(_: Any, value: Any) -> Any:
    return _lanes(value), lambda _, builder, __, values: code.call(
        builder, "floor.{}", VECTOR, *values
    )


@intrinsic
def gated(_: Any, value: Any, gate: Any) -> Any:
    """Zero where the gate is not above zero. A NaN opens it, so that divergence shows."""
    return _lanes(value, gate), lambda _, builder, __, values: builder.select(
        builder.fcmp_unordered(">", values[1], ZEROS), values[0], ZEROS
    )


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """For values up to 0. Below -87 it is 0."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        def all_of(number: float) -> Any:
            return VECTOR([float(number)] * LANES)

        # e^x = 2^n e^r, with r near 0; adding 1.5 x 2^23 rounds n, and leaves it in the low bits.
        shifted = builder.fadd(builder.fmul(values[0], all_of(1 / math.log(2))), all_of(3 << 22))
        whole = builder.fsub(shifted, all_of(3 << 22))
        rest = code.multiply_add(builder, whole, all_of(-math.log(2)), values[0])
        series = all_of(1 / 720)
        for power in reversed(range(6)):
            series = code.multiply_add(builder, series, rest, all_of(1 / math.factorial(power)))
        exponent = builder.add(builder.bitcast(shifted, INTEGERS), INTEGERS([127] * LANES))
        scale = builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), VECTOR)
        is_tiny = builder.fcmp_ordered("<", values[0], all_of(-87))
        return builder.select(is_tiny, ZEROS, builder.fmul(series, scale))

    return _lanes(value), build


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return types.float32(value), lambda _, builder, __, values: code.call(
        builder,
        "vector.reduce.fadd.{}",
        code.FLOAT,
        code.FLOAT(-0.0),
        values[0],
        fastmath=("reassoc",),
    )


@intrinsic
def opaque(_: Any, number: Any) -> Any:
    """The same integer, of which the compiler may assume nothing.

    A loop that counts with it is left as written. Otherwise LLVM unrolls it and keeps a pointer
    per row and step, which no longer fit the registers.
    """
    return types.int64(types.int64), lambda _, builder, __, values: code.hidden(builder, *values)

"""A SIMD vector type for numba, so that scalar-looking code advances several runs at once.

Numba's own vectoriser leaves a neighbourhood's running sums in memory. As `Lanes` they stay in
registers. LLVM splits a vector to suit the processor, and each lane rounds as a scalar would.
Numba's cache does not watch this file: after changing it, touch the files that import it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# For compiled functions that make no array and that only other compiled code calls. Without
# reference counts they run faster, and without wrappers for Python they compile faster.
inner = njit(
    error_model="numpy",
    forceinline=True,
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
# For those that Python calls.
compiled = njit(nogil=True, cache=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)


def aligned(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that a row of lanes is read in one access."""
    size = math.prod(shape)
    buffer = np.zeros(size + 16, np.float32)
    offset = -buffer.ctypes.data % 64 // 4  # to the next 64 bytes, in floats
    return buffer[offset : offset + size].reshape(shape)


class Lanes(types.Type):
    """`width` numbers of one type. Operators act lane by lane, and a scalar fills every lane."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _arguments(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments of a call as vectors of the type that it returns."""
    lanes = signature.return_type
    vectors = []
    empty = context.get_value_type(lanes)(None)
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, Lanes):
            scalar = context.cast(builder, value, kind, lanes.dtype)
            first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
            everywhere = ir.VectorType(cgutils.int32_t, lanes.width)(None)
            value = builder.shuffle_vector(first, empty, everywhere)
        vectors.append(value)
    return vectors


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any, lanes: Lanes) -> Any:
    """A pointer to a row of a C-ordered array whose last axis is as wide as `lanes`."""
    data = context.make_array(kind)(context, builder, array).data
    start = builder.gep(data, [builder.mul(row, row.type(lanes.width))])
    return builder.bitcast(start, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, row: Any, width: Any) -> Any:
    """`array[row]`, where rows have the constant `width`."""
    lanes = Lanes(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, array, values[0], values[1], lanes), align=4)

    return lanes(array, types.uintp, width), emit


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """`array[row] = lanes`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(
            values[2], _row(context, builder, array, values[0], values[1], lanes), align=4
        )

    return types.void(array, types.uintp, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the processor's cache."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        cell = builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        arguments = [builder.bitcast(cell, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind), arguments
        )

    return types.void(array, types.uintp), emit


@intrinsic
def if_at_most(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then if value <= limit else otherwise`, without a branch."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _arguments(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<=", left, right), *choices)

    return value(value, limit, then, otherwise), emit


def _call(function: str) -> Callable[..., Any]:
    """The code that calls one of LLVM's float32 functions."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = _arguments(context, builder, signature, values)
        kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
        name = f"llvm.{function}.v{signature.return_type.width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)

    return emit


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    """`abs(lanes)`."""
    return lanes(lanes), _call("fabs")


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    """`sqrt(lanes)`."""
    return lanes(lanes), _call("sqrt")


@intrinsic
def multiply_add(_: Any, lanes: Any, factor: Any, addend: Any) -> Any:
    """`lanes * factor + addend`, as one instruction where the processor has it."""
    return lanes(lanes, factor, addend), _call("fmuladd")


@intrinsic
def as_float(_: Any, lanes: Any) -> Any:
    """Integers below 2³¹ as float32."""
    floats = Lanes(types.float32, lanes.width)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(floats))

    return floats(lanes), emit


def _define(operation: Callable[..., Any], on_floats: str, on_integers: str) -> None:
    """Give `Lanes` a Python operator, as the LLVM instruction of that name.

    Numba's `overload` would compile a function for each pair of types, which takes seconds in all.
    """

    def result_type(left: Any, right: Any) -> Lanes | None:
        return next((each for each in (left, right) if isinstance(each, Lanes)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = on_floats if signature.return_type.dtype == types.float32 else on_integers
        return getattr(builder, name)(*_arguments(context, builder, signature, values))

    type_callable(operation)(lambda _: result_type)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", "")
_define(operator.xor, "", "xor")
_define(operator.rshift, "", "lshr")

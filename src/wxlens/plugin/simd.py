"""A numba type for `LANES` numbers that are worked on at once, which LLVM fits to the processor's registers.

Plain loops over points vectorise too, but keep their running sums in memory, and take twice as long. This module is
public, for plugins' own kernels. It imports numba, so import it inside functions.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from wxlens.data.compiling import inlined

LANES = 16


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


@inlined
def aligned(size: int, like: Any) -> Any:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    room = np.zeros(size + 64, like.dtype)
    skip = -np.int64(room.ctypes.data) % 64 // room.itemsize
    return room[skip : skip + size]


def lanes_at(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int = LANES) -> Any:
    """For an intrinsic: the pointer to so many numbers from a flat index on."""
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(element, ir.VectorType(context.get_value_type(kind.dtype), lanes).as_pointer())


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return lanes_at(context, builder, signature.args[0], arguments[0], index)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The numbers from a flat index on, in a contiguous array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, index, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Begin to fetch a cache line. An index past the array's end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, flag(0), flag(2), flag(1)],
        )

    return types.void(array, index), generate


@intrinsic
def splat(typing: Any, array: Any, number: Any) -> Any:
    """`number` in every lane, in the array's precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[1], signature.args[1], signature.return_type)

    return Vector(array.dtype)(array, number), generate


def _lanewise(operands: tuple[Any, ...], operation: Any) -> Any:
    vector = next(operand for operand in operands if isinstance(operand, Vector))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return operation(builder, *(_as_vector(context, builder, value, given, vector) for value, given in pairs))

    return vector(*operands), generate


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left < right`, which is false for NaN."""
    return _lanewise(
        (left, right, then, otherwise),
        lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered("<", a, b), x, y),
    )


@intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    def absolute(builder: Any, value: Any) -> Any:
        name = f"llvm.fabs.v{LANES}f{vector.dtype.bitwidth}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(value.type, [value.type]), name),
            [value],
        )

    return _lanewise((vector,), absolute)


@intrinsic
def all_finite(typing: Any, magnitudes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        finite = builder.fcmp_ordered("<", arguments[0], ir.Constant(arguments[0].type, [math.inf] * LANES))
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("==", builder.bitcast(finite, bits), bits((1 << LANES) - 1))

    return types.boolean(magnitudes), generate


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _lanewise((left, right), lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(function, strict=False)
    def _(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None


for _function, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_function, _instruction)

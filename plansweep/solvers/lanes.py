"""Rows of floats that kernels hold in vector registers, with arithmetic lane by lane.

Numba vectorises a loop over lanes too, but then keeps its running sums in memory, and only where
it judges that to pay. A row may have any width, which must be a constant: LLVM splits it into the
vectors that the processor has. Each lane is computed in the written order, so results do not
depend on the processor. Arrays must be contiguous, and positions count from their first item.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _instruction(function: Callable[..., Any]) -> Any:
    """Make a function that kernels can call from one that gives its signature and its LLVM code."""
    return intrinsic(prefer_literal=True)(function)


def _address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [position])


@_instruction
def load(typing_context: Any, array: Any, first: Any, width: Any) -> Any:
    """`load(array, first, width)` is array[first : first + width]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        address = _address(context, builder, array, *arguments[:2])
        return builder.load(builder.bitcast(address, pointer), align=8)

    return _Lanes(width.literal_value)(array, types.int64, width), generate


@_instruction
def store(typing_context: Any, array: Any, first: Any, lanes: Any) -> Any:
    """`store(array, first, lanes)` writes the lanes from array[first] on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, *arguments[:2])
        pointer = arguments[2].type.as_pointer()
        builder.store(arguments[2], builder.bitcast(address, pointer), align=8)

    return types.none(array, types.int64, lanes), generate


@_instruction
def gather(typing_context: Any, array: Any, indices: Any, first: Any, width: Any) -> Any:
    """`gather(array, indices, first, width)` is array[indices[first : first + width]], for uint32
    indices. It loads each lane alone, since many processors' own gather is slower than that.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(None)
        values = _address(context, builder, array, arguments[0], _I64(0))
        places = _address(context, builder, indices, *arguments[1:3])
        for lane in range(width.literal_value):
            place = builder.zext(builder.load(builder.gep(places, [_I64(lane)])), _I64)
            value = builder.load(builder.gep(values, [place]))
            lanes = builder.insert_element(lanes, value, _I32(lane))
        return lanes

    return _Lanes(width.literal_value)(array, indices, types.int64, width), generate


@_instruction
def spread(typing_context: Any, number: Any, width: Any) -> Any:
    """`spread(number, width)` has that number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = context.get_value_type(signature.return_type)(None)
        first = builder.insert_element(zeros, arguments[0], _I32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_I32, width.literal_value)(None))

    return _Lanes(width.literal_value)(types.float64, width), generate


@_instruction
def if_less(typing_context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`if_less(left, right, then, otherwise)` chooses lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return then(left, right, then, otherwise), generate


@_instruction
def if_bit(typing_context: Any, bits: Any, then: Any, otherwise: Any) -> Any:
    """`if_bit(bits, then, otherwise)` takes lane i from `then` if bit i is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own = builder.trunc(arguments[0], ir.IntType(then.width))
        flags = builder.bitcast(own, ir.VectorType(ir.IntType(1), then.width))
        return builder.select(flags, *arguments[1:])

    return then(types.int64, then, otherwise), generate


@_instruction
def bits_not_less(typing_context: Any, left: Any, right: Any) -> Any:
    """`bits_not_less(left, right)` has bit i set unless left < right in lane i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered(">=", *arguments)
        return builder.zext(builder.bitcast(flags, ir.IntType(left.width)), _I64)

    return types.int64(left, right), generate


@_instruction
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """`lowest_bit(bits)` is the position of the first that is set. One must be."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@_instruction
def largest(typing_context: Any, lanes: Any) -> Any:
    """`largest(lanes)` is the largest lane. None may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.DoubleType(), [arguments[0].type])
        name = f"llvm.vector.reduce.fmax.v{lanes.width}f64"
        reduce = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(reduce, arguments, fastmath=("nnan",))

    return types.float64(lanes), generate


def _define(operation: Any, generate: Callable[[Any, Any, Any], Any]) -> None:
    """Let kernels apply a Python operation to two rows of one width."""

    @type_callable(operation)
    def result_type(typing_context: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Lanes) and left == right else None

    lower_builtin(operation, _Lanes, _Lanes)(lambda _, builder, __, pair: generate(builder, *pair))


def lesser(left: Any, right: Any) -> Any:
    """The lesser of two rows, lane by lane. Neither may hold NaN."""
    return min(left, right)


def greater(left: Any, right: Any) -> Any:
    """The greater of two rows, lane by lane. Neither may hold NaN."""
    return max(left, right)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(lesser, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(greater, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

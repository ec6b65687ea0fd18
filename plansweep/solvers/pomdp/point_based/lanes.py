"""A row of 32 floats that kernels hold in vector registers, with +, * and / lane by lane.

Numba vectorises a loop over lanes too, but then keeps its running sums in memory. Each lane is
computed in the written order, so results do not depend on the processor's vector width.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from plansweep.solvers.kernels import helper

WIDTH = 32
_NUMBERS = np.arange(float(WIDTH))
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


@intrinsic
def _load(typing_context: Any, array: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())
        return builder.load(address, align=8)

    return _LANES(array, types.int64), generate


@intrinsic
def _spread(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float64), generate


@intrinsic
def _if_less(typing_context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), generate


@intrinsic
def _largest(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.DoubleType(), [_VECTOR])
        name = f"llvm.vector.reduce.fmax.v{WIDTH}f64"
        reduce = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(reduce, arguments, fastmath=("nnan",))

    return types.float64(_LANES), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _LANES(_LANES, _LANES), generate

    applied: Any = apply

    @overload(operation)
    def compiled(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: applied(left, right)) if left == right == _LANES else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# load(array, first): the lanes at array[first:first + WIDTH].
load: Any = _load
# spread(number): that number in every lane.
spread: Any = _spread
# if_less(left, right, then, otherwise), lane by lane.
if_less: Any = _if_less
# largest(lanes): the largest lane. None may be NaN.
largest: Any = _largest


@helper
def first_lanes(lanes: Any, count: int, otherwise: float) -> Any:
    """The first `count` lanes, and `otherwise` in the rest."""
    return if_less(load(_NUMBERS, 0), spread(count), lanes, spread(otherwise))


@helper
def lane_of(lanes: Any, most: float) -> int:
    """The last lane that holds `most`, which is the largest value."""
    return int(largest(if_less(lanes, spread(most), spread(-1.0), load(_NUMBERS, 0))))

"""Sixteen floats as one value, for inner loops that must be vector code whatever the optimiser thinks.

`load` and `store` take a float32 array and the index of the first of sixteen floats, and check no bounds: rows are
padded to whole lanes (`arrays.padded`). Lanes add, subtract, multiply and divide with each other and with scalars.
LLVM maps them to the widest registers that the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from penchant.arrays import LANES, Floats
from penchant.kernels.jit import inlined

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    is_tuple = isinstance(index_type, types.BaseTuple)
    parts = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    kinds = list(index_type) if is_tuple else [index_type]
    index = [context.cast(builder, part, kind, types.intp) for part, kind in zip(parts, kinds, strict=True)]
    return cgutils.get_item_pointer(context, builder, array_type, array, index, wraparound=False)


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    return _shuffle(builder, builder.insert_element(ir.Constant(_VECTOR, None), scalar, _INT(0)), [0] * LANES)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (_lanes(array, index), generate) if _is_floats(array) else None


@intrinsic
def store(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (types.void(array, index, _lanes), generate) if _is_floats(array) else None


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line that holds an element, ahead of its use."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, index), generate


@intrinsic
def splat(_typing: Any, scalar: Any) -> Any:
    """A number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], scalar)

    return _lanes(scalar), generate


@intrinsic
def total(_typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, width = arguments[0], LANES
        while width > 1:
            width //= 2
            halves = (_shuffle(builder, vector, list(range(first, first + width))) for first in (0, width))
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, _INT(0))

    return types.float32(_lanes), generate


@intrinsic
def maximum(_typing: Any, left: Any, right: Any) -> Any:
    """The larger in each lane. Either side may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (_as_lanes(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    return _lanes(left, right), generate


@intrinsic
def any_at_least(_typing: Any, value: Any, bar: Any) -> Any:
    """Whether any lane reaches the bar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        reached = builder.fcmp_ordered(">=", arguments[0], _as_lanes(context, builder, arguments[1], bar))
        return builder.icmp_unsigned("!=", builder.bitcast(reached, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(_lanes, bar), generate


def _define_arithmetic(instruction: str, *operations: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            sides = (_as_lanes(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
            return getattr(builder, instruction)(*sides, flags=("contract",))

        return _lanes(left, right), generate

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's.
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None

    for operation in operations:
        overload(operation, jit_options={"forceinline": True})(choose)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)


@inlined
def dot_rows(left: Floats, left_row: Any, right: Floats, right_row: Any) -> Any:
    """The dot product of a row of one padded matrix and a row of another."""
    sums = splat(0)
    for lane in range(0, left.shape[1], LANES):
        sums += load(left, (left_row, lane)) * load(right, (right_row, lane))
    return total(sums)


@inlined
def add_row(target: Floats, target_row: Any, weight: Any, source: Floats, source_row: Any) -> None:
    """Add a multiple of a row of one padded matrix to a row of another."""
    for lane in range(0, target.shape[1], LANES):
        store(target, (target_row, lane), load(target, (target_row, lane)) + weight * load(source, (source_row, lane)))

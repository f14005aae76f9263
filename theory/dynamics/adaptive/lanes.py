"""Short vectors for compiled code, held in registers.

The inner loops work on the 13 nodes of a panel, or on 8 points of a quadrature rule. The compiler
unrolls loops that short into scalar instructions, so the vectors are spelt out here. LLVM maps
them to whatever vector instructions the machine has. They add, multiply and divide, also with a
float, and the ``elementwise`` functions take floats and lanes alike.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from spikescape_core.compiling import compiled

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "allocates": False}
looping, inlined = compiled(**_OPTIONS), compiled(**_OPTIONS, forceinline=True, inner=True)

FUSED, LOOSE = ("contract",), ("contract", "reassoc")
_INDEX, _BITS, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


class Lanes(types.Type):
    """The numba type of ``count`` doubles."""

    def __init__(self, count: int) -> None:
        # LLVM takes a vector apart at every branch, unless its length is a power of two.
        self.count, self.vector = count, ir.VectorType(_DOUBLE, 1 << (count - 1).bit_length())
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a pointer into the first argument, at the index in the second."""
    array_type, index_types = signature.args[:2]
    assert array_type.layout == "C"
    array = context.make_array(array_type)(context, builder, arguments[0])
    given = zip(cgutils.unpack_tuple(builder, arguments[1]), index_types, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def shuffled(builder: Any, left: Any, right: Any, chosen: list[int]) -> Any:
    """Emit the chosen lanes of two vectors, counted through both."""
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(chosen))(chosen))


def spread(builder: Any, value: Any, vector: ir.VectorType) -> Any:
    """Emit a vector with a double in every lane."""
    first = builder.insert_element(vector(ir.Undefined), value, _INDEX(0))
    return shuffled(builder, first, first, [0] * vector.count)


def _resized(builder: Any, value: Any, count: int) -> Any:
    """Emit the first lanes of a vector, filled up with zeros."""
    return shuffled(
        builder, value, value.type(None), [min(n, value.type.count) for n in range(count)]
    )


def _load(builder: Any, pointer: Any, lanes: Lanes) -> Any:
    pointer = builder.bitcast(pointer, ir.VectorType(_DOUBLE, lanes.count).as_pointer())
    return _resized(builder, builder.load(pointer, align=8), lanes.vector.count)


def loader(count: int) -> Any:
    """Return ``load(array, index)``, which reads ``count`` lanes along the last axis."""
    lanes = Lanes(count)

    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _load(builder, address(context, builder, signature, arguments), lanes)

        return lanes(array, index), emit

    return intrinsic(load)


def _writer(*, adding: bool) -> Any:
    """Return ``write(array, index, lanes)``, which writes along the last axis."""

    def write(_: Any, array: Any, index: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer, value = address(context, builder, signature, arguments), arguments[2]
            if adding:
                value = builder.fadd(_load(builder, pointer, lanes), value, flags=LOOSE)
            value = _resized(builder, value, lanes.count)
            builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=8)
            return context.get_dummy_value()

        return types.void(array, index, lanes), emit

    return intrinsic(write)


store, add_to = _writer(adding=False), _writer(adding=True)


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    """Return one of the lanes."""
    return types.float64(lanes, types.intp), lambda _, builder, __, a: builder.extract_element(*a)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{lanes.vector.count}f64"
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE, lanes.vector])
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [_DOUBLE(-0.0), arguments[0]], fastmath=LOOSE)

    return types.float64(lanes), emit


@intrinsic
def next_positive(_: Any, lanes: Any, index: Any) -> Any:
    """Return the first lane after ``index`` that is positive, or else the number of lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        positive = builder.fcmp_ordered(">", arguments[0], lanes.vector(None))
        numbers = _like(positive, _BITS)
        each = numbers(list(range(numbers.count)))
        later = builder.icmp_signed(">", each, spread(builder, arguments[1], numbers))
        found = builder.select(builder.and_(positive, later), each, numbers(lanes.count))
        name = f"llvm.vector.reduce.smin.v{numbers.count}i64"
        kind = ir.FunctionType(_BITS, [numbers])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [found])

    return types.int64(lanes, types.int64), emit


def elementwise(emit: Callable[..., Any], operation: Any = None) -> Any:
    """Make ``emit(builder, *values)`` a function of floats and lanes, or an operation on lanes.

    Unlike an overload, this compiles no function of its own.
    """

    class _Signature(AbstractTemplate):
        key = operation or emit

        def generic(self, given: Any, _: Any) -> Any:
            kinds = [kind if isinstance(kind, Lanes) else types.float64 for kind in given]
            lanes = [kind for kind in given if isinstance(kind, Lanes)]
            return (*lanes, types.float64)[0](*kinds) if lanes or not operation else None

    def lower(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        if vector := getattr(signature.return_type, "vector", None):
            values = [v if v.type == vector else spread(builder, v, vector) for v in values]
        return emit(builder, *values)

    infer_global(operation or emit, types.Function(_Signature))
    on_lanes = [(Lanes, Lanes), (Lanes, types.float64), (types.float64, Lanes)]
    for kinds in on_lanes if operation else [(types.VarArg(types.Any),)]:
        lower_builtin(operation or emit, *kinds)(lower)
    return emit


elementwise(partial(ir.IRBuilder.fadd, flags=FUSED), operator.add)
elementwise(partial(ir.IRBuilder.fsub, flags=FUSED), operator.sub)
elementwise(partial(ir.IRBuilder.fmul, flags=FUSED), operator.mul)
elementwise(ir.IRBuilder.fdiv, operator.truediv)


@elementwise
def if_at_most(builder: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Return ``then`` where ``value <= limit``, and ``otherwise`` elsewhere."""
    return builder.select(builder.fcmp_ordered("<=", value, limit), then, otherwise)


@elementwise
def at_least(builder: Any, value: Any, low: Any) -> Any:
    """Return the larger of the two, or ``low`` for a NaN."""
    return builder.select(builder.fcmp_ordered(">", value, low), value, low)


@elementwise
def at_most(builder: Any, value: Any, high: Any) -> Any:
    """Return the smaller of the two, or ``high`` for a NaN."""
    return builder.select(builder.fcmp_ordered("<", value, high), value, high)


@elementwise
def truncated(builder: Any, value: Any) -> Any:
    """Round a small number towards zero."""
    return builder.sitofp(builder.fptosi(value, _like(value, _INDEX)), value.type)


@elementwise
def binary_exponent(builder: Any, value: Any) -> Any:
    """Return floor(log2) of a positive number."""
    bits, whole = _like(value, _BITS), _like(value, _INDEX)
    biased = builder.trunc(builder.lshr(builder.bitcast(value, bits), bits(_MANTISSA_BITS)), whole)
    return builder.sitofp(builder.sub(biased, whole(_EXPONENT_BIAS)), value.type)


@elementwise
def power_of_two(builder: Any, exponent: Any) -> Any:
    """Return 2 to a whole power."""
    bits, whole = _like(exponent, _BITS), _like(exponent, _INDEX)
    biased = builder.zext(builder.add(builder.fptosi(exponent, whole), whole(_EXPONENT_BIAS)), bits)
    return builder.bitcast(builder.shl(biased, bits(_MANTISSA_BITS)), exponent.type)


def _like(value: Any, element: Any) -> Any:
    """Return the type with the shape of a value, and other elements."""
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element

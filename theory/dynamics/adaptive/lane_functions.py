"""Functions of all lanes at once: the exponential, the logarithm and Lagrange polynomials.

The first two stand in for the C library's, which take one number at a time.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from theory.dynamics.adaptive.basis import Basis
from theory.dynamics.adaptive.lanes import (
    FUSED,
    Lanes,
    address,
    binary_exponent,
    elementwise,
    inlined,
    power_of_two,
    shuffled,
    spread,
    truncated,
)

_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)


def _series(coefficients: Sequence[float]) -> Any:
    """Return the polynomial with these coefficients. Summing in pairs keeps its chain short."""

    def emit(builder: Any, x: Any) -> Any:
        terms = [x.type(coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            odd = [builder.fmul(term, x, flags=FUSED) for term in terms[1::2]]
            pairs = map(partial(builder.fadd, flags=FUSED), terms[::2], odd)
            terms, x = [*pairs, *terms[2 * len(odd) :]], builder.fmul(x, x)
        return terms[0]

    return elementwise(emit)


# Both are exact to rounding: for |x| <= log(2) / 2, and for x^2 <= (3 - 2 sqrt(2))^2.
_expm1_over_x = _series([1 / math.factorial(n + 1) for n in range(13)])
_atanh_over_x = _series([1 / (2 * n + 1) for n in range(11)])


@inlined
def exp(x: Any) -> Any:
    """Return e^x for |x| < 700, with the error that rounding x itself would cause."""
    doublings = truncated(x * (1 / _LOG_2) + 1024.5) - 1024
    rest = x - doublings * _LOG_2
    return (1 + rest * _expm1_over_x(rest)) * power_of_two(doublings)


@inlined
def log_ratio(a: Any, b: Any) -> Any:
    """Return log((1 + a) / (1 + b)), which keeps its digits for a small a and b."""
    doublings = binary_exponent(_ROOT_2 * (1 + a) / (1 + b))
    scale = power_of_two(doublings)
    x = ((a - scale * b) + (1 - scale)) / ((a + scale * b) + (1 + scale))
    return doublings * _LOG_2 + 2 * x * _atanh_over_x(x * x)


def lagrange(basis: Basis) -> Any:
    """Return the function that gives the tuple of a basis's polynomials, at every lane of x."""

    def polynomials(_: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            gaps = [builder.fsub(arguments[0], x.vector(node)) for node in basis.nodes.tolist()]
            before = accumulate(gaps[:-1], builder.fmul, initial=x.vector(1.0))
            after = [*accumulate(gaps[:0:-1], builder.fmul, initial=x.vector(1.0))][::-1]
            scales = map(x.vector, basis.scales.tolist())
            values = map(builder.fmul, map(builder.fmul, before, after), scales)
            return context.make_tuple(builder, signature.return_type, list(values))

        return types.UniTuple(x, len(basis.nodes))(x), emit

    return intrinsic(polynomials)


@intrinsic
def interpolated(_: Any, array: Any, index: Any, polynomials: Any) -> Any:
    """Return the interpolant of the nodal values that an array holds from ``index`` on.

    ``polynomials`` has a tuple of them for the array's last axis, or for each of its last two.
    """
    lanes = polynomials[0].dtype

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = context.make_array(array)(context, builder, arguments[0]).shape
        row = builder.extract_value(shape, array.ndim - 1)

        def over(axes: list[Any], first: Any) -> Any:
            if not axes:
                return spread(builder, builder.load(first), lanes.vector)
            stride, terms = row if axes[1:] else row.type(1), []
            for n, polynomial in enumerate(cgutils.unpack_tuple(builder, axes[0])):
                value = over(axes[1:], builder.gep(first, [builder.mul(stride, row.type(n))]))
                terms.append(builder.fmul(polynomial, value, flags=FUSED))
            return reduce(partial(builder.fadd, flags=FUSED), terms)

        first = address(context, builder, signature, arguments)
        return over(cgutils.unpack_tuple(builder, arguments[2]), first)

    return lanes(array, index, polynomials), emit


@intrinsic
def summed(_: Any, polynomials: Any, weights: Any) -> Any:
    """Return each polynomial's weighted sum over the lanes, as lanes for the polynomials."""
    result, count = Lanes(len(polynomials)), weights.vector.count

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        terms = [builder.fmul(p, arguments[1]) for p in cgutils.unpack_tuple(builder, arguments[0])]
        terms += [weights.vector(None)] * (result.vector.count - len(terms))
        # Each round adds half of a vector's lanes to the rest, and fills the gaps from a second.
        for bit in (1 << power for power in range(count.bit_length() - 1)):
            low = [count + n - bit if n & bit else n for n in range(count)]
            high = [n + bit for n in low]
            terms = [
                builder.fadd(shuffled(builder, a, b, low), shuffled(builder, a, b, high))
                for a, b in zip(terms[::2], terms[1::2], strict=True)
            ]
        return shuffled(builder, terms[0], terms[-1], list(range(result.vector.count)))

    return result(polynomials, weights), emit

"""The compiled loops of the diluted engine: the gradient of a sum of +-Re(q_1 q_2 ... q_p).

The work comes in tiles that fit the first cache. For each of its p legs, a tile reads 16 rows of
``ROW`` consecutive sites and mixes them into ``QUATERNIONS`` quaternions. It then multiplies the
legs in several rounds, shifted against each other so that no two products share two factors
(up to p = 8).

Every inner loop runs along consecutive numbers, so the compiler turns it into the vector
instructions of any processor. Indices are unsigned, which spares numba's test for negative ones.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import uintp
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from spikescape_core.compiling import compiled

Array: TypeAlias = NDArray[Any]
Four: TypeAlias = tuple[Any, Any, Any, Any]

ROW = 64
ROWS_PER_LEG = 16
QUATERNIONS = 4 * ROW

# A leg holds its quaternions component by component, and then the slopes along them. These fixed
# distances prove to the compiler that nothing overlaps.
_SLOPES = 4 * QUATERNIONS
NUMBERS_PER_LEG = 2 * _SLOPES
_LANES = 16
_ZERO = (np.float32(0),) * 4

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "forceinline": True}
_inlined = compiled(inner=True, **_OPTIONS)


@register_jitable
def rounds_of(p: int) -> int:
    """Return the number of products that each quaternion enters.

    More rounds spread the cost of reading the rows, but deepen the wells of a tile. Up to degree
    three the bias is that of too few products, and from four on it is that of the wells.
    """
    return 8 if p <= 3 else 4


@compiled(fastmath=True, nogil=True)
def add_gradient(
    x: Array,
    starts: Array,
    flips: Array,
    signs: Array,
    legs: tuple[int, ...],
    limit: np.float32,
    tile: Array,
    gradient: Array,
) -> int:
    """Add the gradient at ``x``, and return how many quaternions have |q|^2 above ``limit``.

    Each tile takes 16 p of the ``starts`` of rows, with their ``flips`` of sign, and one of the
    ``signs`` for each product. ``legs`` is any tuple of length p, as a loop is compiled for each
    length. ``tile`` is working space. Only the first leg is held against the limit.
    """
    components, rounds, too_large = 4 * len(legs), rounds_of(len(legs)), 0
    for t in range(signs.size // (rounds * QUATERNIONS)):
        for c in range(components):
            rows, at = 4 * (t * components + c), c // 4 * NUMBERS_PER_LEG + c % 4 * QUATERNIONS
            _gather(x, _read(starts, rows, 1), _read(flips, rows, 1), tile, at)
        too_large += _count_above(tile, limit)
        # The first round stands apart, so that it is compiled without the reading of slopes.
        _multiply(tile, legs, np.int64(0), signs, t * rounds * QUATERNIONS)
        for turn in range(1, rounds):
            _multiply(tile, legs, turn * _LANES, signs, (t * rounds + turn) * QUATERNIONS)
        for c in range(components):
            rows, at = 4 * (t * components + c), c // 4 * NUMBERS_PER_LEG + c % 4 * QUATERNIONS
            _scatter(tile, at + _SLOPES, _read(starts, rows, 1), _read(flips, rows, 1), gradient)
    return too_large


@compiled(fastmath=True, nogil=True)
def wrap(x: Array, factor: float, wrapped: Array) -> float:
    """Write y = ``factor`` x, and after it its first row again. Return the mean of y^4."""
    fourth = 0.0
    for i in range(x.size):
        wrapped[i] = y = factor * x[i]
        fourth += (y * y) * (y * y)
    for i in range(ROW):
        wrapped[x.size + i] = wrapped[i]
    return fourth / x.size


@compiled(fastmath=True, nogil=True)
def collect(sums: Array, factor: float, x: Array, gradient: Array) -> float:
    """Add ``factor`` times the total g of the wrapped ``sums``, clear them, and return x.g."""
    total, radial = sums[0], 0.0
    for share in range(1, len(sums)):
        for i in range(total.size):
            total[i] += sums[share, i]
            sums[share, i] = 0
    for i in range(ROW):
        total[i] += total[x.size + i]
        total[x.size + i] = 0
    for i in range(x.size):
        radial += x[i] * total[i]
        gradient[i] += factor * total[i]
        total[i] = 0
    return radial


@_inlined
def _gather(x: Array, starts: Four, flips: Four, tile: Array, at: int) -> None:
    """Mix four rows of x into one component of a leg's quaternions."""
    a, b, c, d = starts
    for i in range(ROW):
        sites = x[uintp(a + i)], x[uintp(b + i)], x[uintp(c + i)], x[uintp(d + i)]
        _write(tile, at + i, ROW, _hadamard(_flipped(sites, flips)))


@_inlined
def _scatter(tile: Array, at: int, starts: Four, flips: Four, gradient: Array) -> None:
    """Take one component's slopes back to its four rows."""
    for i in range(ROW):
        _write(tile, at + i, ROW, _hadamard(_read(tile, at + i, ROW)))
    for row in range(4):  # One at a time, as they may overlap.
        start, flip = starts[row], flips[row]
        for i in range(ROW):
            gradient[uintp(start + i)] += flip * tile[uintp(at + row * ROW + i)]


@_inlined
def _count_above(tile: Array, limit: np.float32) -> int:
    count = np.float32(0)
    for i in range(QUATERNIONS):
        a, b, c, d = _read(tile, i, QUATERNIONS)
        count += np.float32(a * a + b * b + c * c + d * d > limit)
    return int(count)


@_inlined
def _multiply(
    tile: Array, legs: tuple[int, ...], shift: int, signs: Array, first_sign: int
) -> None:
    """Add the slopes of one round of products, whose legs lie ``shift`` apart."""
    for at in range(0, QUATERNIONS, _LANES):
        for lane in range(_LANES):
            s = np.float32(signs[uintp(first_sign + at + lane)])
            sign, place = (s, s, s, s), _place(0, at, lane)
            first = _flipped(_read(tile, place, QUATERNIONS), sign)
            rest = _later_legs(tile, legs[1:], 1, at + shift, shift, lane, first)
            _add_slope(tile, place, shift, _flipped(rest, sign))


def _inner_leg(tile, legs, leg, at, shift, lane, before):  # type: ignore[no-untyped-def]
    """Add the slopes from this leg on, and return the product of those factors.

    Re(before q after) = Re(after before q), so each slope takes one more multiplication.
    """
    place = _place(leg, at, lane)
    q = _read(tile, place, QUATERNIONS)
    after = _later_legs(tile, legs[1:], leg + 1, at + shift, shift, lane, _times(before, q))
    _add_slope(tile, place, shift, _times(after, before))
    return _times(q, after)


def _last_leg(tile, legs, leg, at, shift, lane, before):  # type: ignore[no-untyped-def]
    place = _place(leg, at, lane)
    q = _read(tile, place, QUATERNIONS)
    _add_slope(tile, place, shift, before)
    return q


def _later_legs(*arguments: Any) -> Four:
    """Stand for the recursion over legs, which the compiler unrolls to keep it in registers."""
    raise NotImplementedError


@overload(_later_legs, jit_options=_OPTIONS)
def _choose_leg(tile, legs, leg, at, shift, lane, before):  # type: ignore[no-untyped-def]
    return _last_leg if len(legs) == 1 else _inner_leg


@_inlined
def _place(leg: int, at: int, lane: int) -> int:
    return leg * NUMBERS_PER_LEG + (at & (QUATERNIONS - 1)) + lane


@_inlined
def _add_slope(tile: Array, place: int, shift: int, others: Four) -> None:
    """Add the gradient of Re(others q) along q, which is the conjugate of ``others``.

    The round without a ``shift`` comes first, and starts each slope afresh.
    """
    a, b, c, d = _read(tile, place + _SLOPES, QUATERNIONS) if shift else _ZERO
    total = a + others[0], b - others[1], c - others[2], d - others[3]
    _write(tile, place + _SLOPES, QUATERNIONS, total)


@_inlined
def _times(p: Four, q: Four) -> Four:
    """Return Hamilton's product."""
    return (
        p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0],
    )


@_inlined
def _hadamard(values: Four) -> Four:
    """Return twice an orthogonal, symmetric transform."""
    a, b, c, d = values
    return (a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)


@_inlined
def _flipped(values: Four, signs: Four) -> Four:
    return values[0] * signs[0], values[1] * signs[1], values[2] * signs[2], values[3] * signs[3]


@_inlined
def _read(array: Array, at: int, apart: int) -> Four:
    return (
        array[uintp(at)],
        array[uintp(at + apart)],
        array[uintp(at + 2 * apart)],
        array[uintp(at + 3 * apart)],
    )


@_inlined
def _write(array: Array, at: int, apart: int, values: Four) -> None:
    array[uintp(at)] = values[0]
    array[uintp(at + apart)] = values[1]
    array[uintp(at + 2 * apart)] = values[2]
    array[uintp(at + 3 * apart)] = values[3]

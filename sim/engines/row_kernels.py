"""Compiled loops over rows of non-decreasing length that lie end to end in one buffer.

Row j is ``buffer[offsets[j]:offsets[j + 1]]``, and counts as zero beyond its end. The slabs of a
packed tensor and the bases of the tensor-free engines all have this form. The loops are bound by
memory traffic, so they take several rows at a time, which keeps more reads in flight.

Every first run waits for these kernels to compile. So none calls another, slices or allocates,
and indices in inner loops are unsigned, which spares numba's test for negative ones.
"""

from typing import Any

from numba import uintp
from numpy.typing import NDArray

from spikescape_core.arrays import FloatArray, IntArray
from spikescape_core.compiling import compiled

Real = NDArray[Any]  # Of float32 (the dense engine) or float64.
_kernel = compiled(fastmath=True, nogil=True)

_SMALLEST_SIZE = 1e-300


@_kernel
def dot(a: FloatArray, b: FloatArray) -> float:
    """Return a.b over the length of a, in an order that no thread count changes."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@_kernel
def shrink(vector: FloatArray, shrunk: FloatArray) -> tuple[float, float]:
    """Write vector / s, for its largest entry s, and return s and the squared norm of the result.

    That square cannot underflow. It is 0 for a vector that is too small to divide.
    """
    size = square = 0.0
    for i in range(vector.size):
        if abs(vector[i]) > size:
            size = abs(vector[i])
    factor = 1 / size if size >= _SMALLEST_SIZE else 0.0
    for i in range(vector.size):
        shrunk[i] = factor * vector[i]
        square += shrunk[i] * shrunk[i]
    return size, square


@_kernel
def sweep_rows(
    buffer: Real,
    offsets: IntArray,
    column: int,
    vector: Real,
    factors: Real,
    total: Real,
    dots: FloatArray,
) -> None:
    """In one pass, fill the zeroed ``dots`` with rows . vector, and add sum_j factors[j] row_j.

    ``vector`` and ``total`` stand for a tile of columns that begins at ``column``.
    """
    zero = buffer.dtype.type(0)
    for first in range(0, factors.size, 8):
        last, done = min(first + 8, factors.size), 0
        # The rows end one after another. The lane of one that has ended repeats the shortest left.
        for j in range(first, last):
            stop, left = min(total.size, offsets[j + 1] - offsets[j] - column), last - j
            if stop <= done:
                continue
            a0, f0 = uintp(offsets[j]), factors[j]
            a1, f1 = (uintp(offsets[j + 1]), factors[j + 1]) if left > 1 else (a0, zero)
            a2, f2 = (uintp(offsets[j + 2]), factors[j + 2]) if left > 2 else (a0, zero)
            a3, f3 = (uintp(offsets[j + 3]), factors[j + 3]) if left > 3 else (a0, zero)
            a4, f4 = (uintp(offsets[j + 4]), factors[j + 4]) if left > 4 else (a0, zero)
            a5, f5 = (uintp(offsets[j + 5]), factors[j + 5]) if left > 5 else (a0, zero)
            a6, f6 = (uintp(offsets[j + 6]), factors[j + 6]) if left > 6 else (a0, zero)
            a7, f7 = (uintp(offsets[j + 7]), factors[j + 7]) if left > 7 else (a0, zero)
            d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = zero
            for i in range(uintp(done), uintp(stop)):
                v, k = vector[i], uintp(column) + i
                r0, r1, r2, r3 = buffer[a0 + k], buffer[a1 + k], buffer[a2 + k], buffer[a3 + k]
                r4, r5, r6, r7 = buffer[a4 + k], buffer[a5 + k], buffer[a6 + k], buffer[a7 + k]
                d0, d1, d2, d3 = d0 + r0 * v, d1 + r1 * v, d2 + r2 * v, d3 + r3 * v
                d4, d5, d6, d7 = d4 + r4 * v, d5 + r5 * v, d6 + r6 * v, d7 + r7 * v
                first_half = f0 * r0 + f1 * r1 + f2 * r2 + f3 * r3
                total[i] += first_half + f4 * r4 + f5 * r5 + f6 * r6 + f7 * r7
            lane_dots, done = (d0, d1, d2, d3, d4, d5, d6, d7), stop
            for lane in range(left):
                dots[j + lane] += lane_dots[lane]


@_kernel
def exchange_rows(
    buffer: FloatArray, offsets: IntArray, vector: FloatArray, dots: FloatArray, factors: FloatArray
) -> None:
    """Fill the zeroed ``dots`` with rows . vector, and add sum_j (factors[j] - dots[j]) row_j.

    On orthonormal rows that sets the components of ``vector``, and reads each row from memory once.
    With no ``factors`` nothing is added, and with no ``dots`` nothing is taken off. With both,
    ``factors`` is overwritten.
    """
    count = dots.size if dots.size else factors.size
    for first in range(0, count, 4):
        last = min(first + 4, count)
        shared = uintp(offsets[first + 1] - offsets[first] if last == first + 4 else 0)
        a, b = uintp(offsets[first]), uintp(offsets[first + 1])
        c, d = (uintp(offsets[first + 2]), uintp(offsets[first + 3])) if shared else (a, b)
        if dots.size:
            pa = pb = pc = pd = 0.0
            for i in range(shared):
                v = vector[i]
                pa, pb = pa + buffer[a + i] * v, pb + buffer[b + i] * v
                pc, pd = pc + buffer[c + i] * v, pd + buffer[d + i] * v
            for j in range(first, last):
                row, product = uintp(offsets[j]), (pa, pb, pc, pd)[j - first]
                for i in range(shared, uintp(offsets[j + 1] - offsets[j])):
                    product += buffer[row + i] * vector[i]
                dots[j] = product
                if factors.size:
                    factors[j] -= product
        if factors.size:
            if shared:
                fa, fb = factors[first], factors[first + 1]
                fc, fd = factors[first + 2], factors[first + 3]
                for i in range(shared):
                    ra, rb, rc, rd = buffer[a + i], buffer[b + i], buffer[c + i], buffer[d + i]
                    vector[i] += fa * ra + fb * rb + fc * rc + fd * rd
            for j in range(first, last):
                row, factor = uintp(offsets[j]), factors[j]
                for i in range(shared, uintp(offsets[j + 1] - offsets[j])):
                    vector[i] += factor * buffer[row + i]


@_kernel
def solve_lower(buffer: FloatArray, offsets: IntArray, values: FloatArray) -> None:
    """Overwrite ``values`` with L^-1 values, where row j of L has length j + 1."""
    for j in range(uintp(values.size)):
        row, known = uintp(offsets[j]), 0.0
        for i in range(j):
            known += buffer[row + i] * values[i]
        values[j] = (values[j] - known) / buffer[row + j]


@_kernel
def solve_upper(buffer: FloatArray, offsets: IntArray, values: FloatArray) -> None:
    """Overwrite ``values`` with L^-T values, where row j of L has length j + 1."""
    for step in range(values.size):
        j = uintp(values.size - 1 - step)
        row = uintp(offsets[j])
        values[j] = found = values[j] / buffer[row + j]
        for i in range(j):
            values[i] -= found * buffer[row + i]

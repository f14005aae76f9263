"""A matrix that grows by one row at a time, each row at least as long as the last."""

import math

import numpy as np
from numpy.typing import NDArray

from sim.engines import row_kernels
from sim.engines.row_kernels import dot, exchange_rows
from spikescape_core.arrays import FloatArray

# Spare room after a reallocation. It is small because these buffers are most of a run's memory.
GROWTH = 1.08
_TIGHT_TOL = 1e-9
_LITTLE_CANCELLATION = 1e-3
_NONE = np.empty(0)


class Rows:
    """Rows end to end in one buffer, zero beyond their ends.

    The compiled loops check no bounds: a vector must be at least as long as the last row.
    """

    def __init__(self) -> None:
        self.buffer = np.empty(0)
        self.offsets = np.zeros(1, np.int64)

    def __getstate__(self) -> tuple[FloatArray, NDArray[np.int64]]:
        return self.buffer[: self.offsets[-1]], self.offsets

    def __setstate__(self, state: tuple[FloatArray, NDArray[np.int64]]) -> None:
        # An unpickled array may not own its memory, and then cannot grow in place.
        self.buffer, self.offsets = state[0].copy(), state[1].copy()

    def __len__(self) -> int:
        return self.offsets.size - 1

    def append(self, row: FloatArray) -> None:
        """Add a row. The buffer may move, so no view of it may be kept across this call."""
        start = int(self.offsets[-1])
        stop = start + row.size
        if stop > self.buffer.size:
            # In place: a copy would double the peak memory.
            self.buffer.resize(int(GROWTH * stop) + 256, refcheck=False)
        self.buffer[start:stop] = row
        self.offsets = np.concatenate((self.offsets, (stop,)))

    def dot(self, vector: FloatArray) -> FloatArray:
        """Return the product of each row with ``vector``."""
        dots = np.zeros(self.offsets.size - 1)
        exchange_rows(self.buffer, self.offsets, vector, dots, _NONE)
        return dots

    def add_to(self, total: FloatArray, factors: FloatArray) -> FloatArray:
        """Add the leading rows, each times its factor, to ``total``, and return it."""
        exchange_rows(self.buffer, self.offsets, total, _NONE, factors)
        return total

    def dot_and_add(self, vector: FloatArray, total: FloatArray, factors: FloatArray) -> FloatArray:
        """Do :meth:`dot` and, with a factor for every row, :meth:`add_to`, in one pass."""
        dots = np.zeros(factors.size)
        row_kernels.sweep_rows(self.buffer, self.offsets, 0, vector, factors, total, dots)
        return dots

    def impose(self, vector: FloatArray, components: FloatArray | None = None) -> FloatArray:
        """For orthonormal rows, set the components of ``vector`` (to 0); return the former ones."""
        old = np.zeros(self.offsets.size - 1)
        change = np.zeros(self.offsets.size - 1) if components is None else components.copy()
        exchange_rows(self.buffer, self.offsets, vector, old, change)
        return old

    def split(self, vector: FloatArray, tol: float) -> tuple[FloatArray, FloatArray | None]:
        """For orthonormal rows, return the components of ``vector`` and its new unit direction.

        If the part outside the rows is at most ``tol`` of the vector, there is no new direction.
        Otherwise the components end with the one along it.
        """
        rest, count = np.empty(vector.size), self.offsets.size - 1
        size, whole = row_kernels.shrink(vector, rest)
        components = np.zeros(count + 1)
        found = components[:count]
        exchange_rows(self.buffer, self.offsets, rest, found, np.zeros(count))
        left, least = dot(rest, rest), tol * tol * whole
        # After much cancellation, a second pass restores orthogonality to rounding.
        if left > least and (tol <= _TIGHT_TOL or left <= _LITTLE_CANCELLATION * whole):
            found += self.impose(rest)
            left = dot(rest, rest)
        if left <= least:
            return size * found, None
        components[count] = length = math.sqrt(left)
        rest *= 1 / length
        return size * components, rest

    def solve(self, values: FloatArray) -> FloatArray:
        """Return L^-1 values, for the lower-triangular L that these rows form."""
        solution = values.copy()
        row_kernels.solve_lower(self.buffer, self.offsets, solution)
        return solution

    def solve_transposed(self, values: FloatArray) -> FloatArray:
        """Return L^-T values, for the lower-triangular L that these rows form."""
        solution = values.copy()
        row_kernels.solve_upper(self.buffer, self.offsets, solution)
        return solution

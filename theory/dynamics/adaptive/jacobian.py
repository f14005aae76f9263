"""The linear solve of Newton's iteration, without the whole matrix.

Unknowns and equations have the axes (stage, field, node). The kernels tie all nodes of one stage
together, in a dense block. Stages meet only through the derivative in time, the overlap, and the
cells of ``integrals``. As the equations are causal, a stage hardly feels the later ones. So the
preconditioner takes those as equal to itself, and sweeps through the stages with one small LU for
each. A few Krylov iterations then give the solution of the exact Jacobian.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uintp
from scipy.linalg.lapack import dgetrf

from spikescape_core.arrays import FloatArray
from spikescape_core.compiling import compiled
from theory.dynamics.adaptive.basis import DEGREE, SLICE, STAGES
from theory.dynamics.adaptive.history import C, F
from theory.dynamics.adaptive.integrals import OF_C, OF_F_AFTER, OF_F_BEFORE, SHARES
from theory.dynamics.adaptive.kernels import CURVATURE, GAMMA_BY_C, SIGMA_BY_C, SLOPE, VALUE
from theory.dynamics.adaptive.lanes import LOOSE, add_to, loader, looping, store, total
from theory.dynamics.adaptive.lookup import along, combined

_REDUCTION, _MOST_ITERATIONS = 1e-4, 40
_ALONG, _DERIVATIVE = DEGREE + 1, SLICE.derivative
_FROM_OWN_STAGE = np.triu(np.ones((STAGES, STAGES)))
_unshared = loader(DEGREE)  # A panel's nodes after its first.


class Couplings(NamedTuple):
    """The terms that join the stages. Node 0 holds mu and the overlap, so it has no part in two.

    ``cells`` and ``values`` are subtracted. ``own_node`` is over (stage, stage, node), and ties
    each value to itself at other stages. ``by_overlap`` is over (stage, stage, field, node).
    """

    cells: np.ndarray
    values: FloatArray
    own_node: FloatArray
    by_overlap: FloatArray


class Jacobian:
    """The factored Jacobian. ``blocks`` are overwritten. A singular one gives solutions of NaN."""

    def __init__(self, blocks: FloatArray, couplings: Couplings) -> None:
        size = 2 * blocks.shape[-1]
        self._couplings, self._factors = couplings, blocks.reshape(STAGES, size, size)
        # Each block takes in the couplings to its own stage and to the later ones.
        _lump_cells(couplings.cells, couplings.values, blocks)
        blocks[..., F, 0] += np.einsum("ij,ijfn->ifn", _FROM_OWN_STAGE, couplings.by_overlap)
        np.einsum("ifnfn->ifn", blocks)[:] += _FROM_OWN_STAGE[:, None] @ couplings.own_node
        # The transpose needs no copy.
        self._pivots = np.array([dgetrf(block.T, overwrite_a=True)[1] for block in self._factors])

    def solve(self, right_side: FloatArray, enough: float) -> FloatArray:
        """Return the solution to four digits, or to the absolute error ``enough``.

        The method is generalised conjugate residuals on the preconditioned system, whose residual
        is the error.
        """
        parts = *self._couplings, self._factors, self._pivots, np.empty(right_side.shape)
        # A row holds a direction and then its image. The state is -solution, and then its error.
        size = right_side.size
        basis, state = np.empty((_MOST_ITERATIONS, 2 * size)), np.zeros(2 * size)
        error = state[size:]
        error[:] = right_side.ravel()
        _sweep(*parts, state[:size], error)
        enough = max(enough, _REDUCTION * np.abs(error).max())
        for k, row in enumerate(basis):
            image = row[size:]
            row[:size], image[:] = error, 0.0
            _sweep(*parts, error, image)
            image += error
            row -= basis[:k, size:] @ image @ basis[:k]
            row /= math.sqrt(image @ image + 1e-300)
            state -= (image @ error) * row
            if not np.abs(error).max() > enough:
                break
        # What is left is itself the best guess at the error.
        return (error - state[:size]).reshape(right_side.shape)


@looping
def subtract_through_kernels(
    moments: FloatArray,
    of_overlap: FloatArray,
    kernels: FloatArray,
    origins: np.ndarray,
    blocks: FloatArray,
) -> None:
    """Subtract the integrals' derivatives through the kernels from each stage's block.

    ``blocks`` has the axes (stage, equation, target, field, node), and ``origins`` are the nodes
    of the point masses. In the row of the diagonal, m stands in for F.
    """
    panels = blocks.shape[-1] // DEGREE
    for i in range(STAGES):
        for target in range(blocks.shape[-1]):
            for p in range(panels + len(origins)):
                first = _ALONG * p
                sigma_by_c = along(kernels, (SIGMA_BY_C, i + 1, first))
                curvature = along(kernels, (CURVATURE, i + 1, first))
                of_c = along(moments, (i, OF_C, target, first))
                before = along(moments, (i, OF_F_BEFORE, target, first))
                after = along(moments, (i, OF_F_AFTER, target, first))
                if target == 0:
                    after = along(of_overlap, (i, first))
                c_value = of_c * sigma_by_c + before * along(kernels, (GAMMA_BY_C, i + 1, first))
                f_value = after * sigma_by_c
                if p >= panels:
                    blocks[i, C, target, C, origins[p - panels]] -= total(c_value)
                    blocks[i, F, target, C, origins[p - panels]] -= total(f_value)
                    continue
                node = DEGREE * p
                by_c, by_f = combined(VALUE, c_value), combined(SLOPE, of_c * curvature)
                if target < node + DEGREE:  # The panel reaches back before t'.
                    by_c = by_c - combined(SLOPE, before * curvature)
                add_to(blocks, (i, C, target, C, node), 0 - by_c)
                add_to(blocks, (i, C, target, F, node), 0 - by_f)
                if target > node or target == 0:  # It reaches past t'.
                    add_to(blocks, (i, F, target, C, node), 0 - combined(VALUE, f_value))
                    add_to(blocks, (i, F, target, F, node), 0 - combined(SLOPE, after * curvature))


@looping
def add_local_terms(
    advection: FloatArray, mu: FloatArray, fields: FloatArray, blocks: FloatArray
) -> None:
    """Add the advection and the terms in mu, and clear the columns of C = 1 and F = 0 for them."""
    for i in range(STAGES):
        for field in range(2):
            for node in range(blocks.shape[-1]):
                if node:
                    panel, j = divmod(node - 1, DEGREE)
                    row = along(_DERIVATIVE, (j + 1, 0)) * advection[i, node - 1]
                    add_to(blocks, (i, field, node, field, DEGREE * panel), row)
                    blocks[i, field, node, field, node] += mu[i]
                blocks[i, field, node, C, 0] = fields[field, i + 1, node]
                blocks[i, field, node, F, 0] = 0.0


@looping
def _lump_cells(cells: np.ndarray, values: FloatArray, blocks: FloatArray) -> None:
    for k in range(len(cells)):
        cell = cells[k]
        c = f = along(values, (cell.row, 0)) * 0
        for j in range(cell.stage, STAGES):
            if cell.after:
                c = f = c - along(values, (cell.row + j, 0))
            else:
                c = c - along(values, (cell.row + C, 0)) * values[cell.row + SHARES, j]
                f = f - along(values, (cell.row + F, 0)) * values[cell.row + SHARES, j]
        add_to(blocks, (cell.stage, C, cell.target, C, cell.node), c)
        add_to(blocks, (cell.stage, F if cell.after else C, cell.target, F, cell.node), f)


@compiled(error_model="numpy", allocates=False, fastmath=set(LOOSE))
def _sweep(
    cells: np.ndarray,
    values: FloatArray,
    own_node: FloatArray,
    by_overlap: FloatArray,
    factors: FloatArray,
    pivots: np.ndarray,
    others: FloatArray,
    x: FloatArray,
    y: FloatArray,
) -> None:
    """Replace y by P^-1 (y + (J - P) x), for the Jacobian J and its preconditioner P.

    J - P acts on how far the later stages differ from each. ``others`` is scratch.
    """
    nodes, size, k = others.shape[-1], factors.shape[-1], 0
    for i in range(len(factors)):
        for j in range(len(factors)):
            for field in range(others.shape[1]):
                own, other = size * i + nodes * field, size * j + nodes * field
                for n in range(0, nodes - 1, DEGREE):
                    gap = along(x, (other + n,)) - along(x, (own + n,))
                    store(others, (j, field, n), gap if j >= i else 0 - along(y, (other + n,)))
            for field in range(others.shape[1]):
                own, overlap = size * i + nodes * field, others[j, F, 0]
                y[own] += overlap * by_overlap[i, j, field, 0]
                for n in range(1, nodes, DEGREE):
                    term = _unshared(own_node, (i, j, n)) * _unshared(others, (j, field, n))
                    add_to(y, (own + n,), term + overlap * _unshared(by_overlap, (i, j, field, n)))
        while k < len(cells) and cells[k].stage == i:
            cell, target = cells[k], size * i + cells[k].target
            c = f = along(values, (cell.row, 0)) * 0
            if cell.after:
                for j in range(STAGES):
                    row = along(values, (cell.row + j, 0))
                    c = c + row * along(others, (j, C, cell.node))
                    f = f + row * along(others, (j, F, cell.node))
                y[target + nodes] -= total(f)
            else:
                for j in range(STAGES):
                    c = c + along(others, (j, C, cell.node)) * values[cell.row + SHARES, j]
                    f = f + along(others, (j, F, cell.node)) * values[cell.row + SHARES, j]
                c = c * along(values, (cell.row + C, 0)) + f * along(values, (cell.row + F, 0))
            y[target] -= total(c)
            k += 1
        # LAPACK factored the transpose, so its U comes first, and its swaps last.
        first, stage, count = uintp(size * i), uintp(i), uintp(size)
        for n in range(count):
            known = 0.0
            for column in range(n):
                known += factors[stage, n, column] * y[first + column]
            y[first + n] = (y[first + n] - known) / factors[stage, n, n]
        for back in range(count):
            high, known = count - back - uintp(1), 0.0
            for column in range(high + uintp(1), count):
                known += factors[stage, high, column] * y[first + column]
            y[first + high] -= known
        for back in range(size):
            a, b = size * i + size - 1 - back, size * i + pivots[i, size - 1 - back]
            y[a], y[b] = y[b], y[a]

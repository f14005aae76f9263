"""The sums over the quadrature's samples: the solver's inner loops.

Each memory integral is bilinear in a kernel and a factor. Summing the factor against the kernel's
Lagrange polynomials gives a matrix of moments, which acts on the kernel's nodal values. Summing
the kernel against the factor's polynomials gives the derivative with respect to the factor.

The moments are summed once in a step. The samples whose factor lies in that step then serve again,
to add what Newton's iteration changes in it.
"""

from typing import Any

import numpy as np

from spikescape_core.arrays import FloatArray
from theory.dynamics.adaptive.basis import DEGREE, KERNEL, KERNEL_WEIGHTS, SLICE, STAGES, TIME
from theory.dynamics.adaptive.history import OVERLAP, C, F, History
from theory.dynamics.adaptive.kernels import VALUE
from theory.dynamics.adaptive.lane_functions import exp, interpolated, lagrange, summed
from theory.dynamics.adaptive.lanes import (
    add_to,
    at_least,
    at_most,
    inlined,
    lane,
    looping,
    store,
    total,
)
from theory.dynamics.adaptive.lookup import along, combined, panel_at
from theory.dynamics.adaptive.mesh import Mesh
from theory.dynamics.adaptive.quadrature import (
    AFTER,
    KERNEL_X,
    WEIGHT,
    WHOLE,
    Rule,
    Samples,
    X,
    Z,
    points,
)

# The moments: of C on both sides of t', of F(t', s) before it, and of F(s, t') after it.
OF_C, OF_F_BEFORE, OF_F_AFTER = range(3)
# A cell is the derivative of one target's integrals by the panel whose nodes begin at ``node``.
# Its values begin at ``row``. For s after t' there is a row for each stage, which acts on each
# equation's own field. Those before t' lie on one slice, and enter the equation for C alone: the
# rows are for C, for F, and for the share of each stage in that slice. A cell sums the batches
# from ``first`` to before ``end``.
CELL = np.dtype(
    [(name, "i4") for name in ("stage", "target", "after", "node", "row", "first", "end")]
)
SHARES = 2

_ALONG, _WHERE = DEGREE + 1, 2
# The integrals over a panel of each of the kernel's polynomials times each of the factor's.
_BY_KERNEL = np.ascontiguousarray(KERNEL_WEIGHTS[:, None] * VALUE)
_BY_FACTOR = np.ascontiguousarray(_BY_KERNEL.T)
_in_time, _on_slice, _of_kernel = lagrange(TIME), lagrange(SLICE), lagrange(KERNEL)


def moments_of_nodes(
    rule: Rule, history: History, mesh: Mesh, in_step: FloatArray
) -> tuple[FloatArray, Samples]:
    """Return :func:`moments_of_fields` for the nodes of the last step.

    ``in_step`` holds the moments of that step's time polynomials, from :func:`moments_in_time`.
    """
    resting = mesh.first_resting
    moments, samples = moments_of_fields(rule, history, mesh.nodes[1:], resting)
    far = slice(_ALONG * (resting // DEGREE), _ALONG * len(mesh.panels))
    moments[1:, :, resting:, far] = moments[0, :, resting:, far]
    for kind, field in ((OF_C, C), (OF_F_AFTER, F)):
        moments[:, kind, resting:] += history.last_fields[field, :, resting:].T @ in_step
    return moments, samples


def moments_of_fields(
    rule: Rule, history: History, targets: np.ndarray, first_resting: int
) -> tuple[FloatArray, Samples]:
    """Return the moments for each ``PAIR`` over (stage, target), and their samples.

    The moments have the axes (stage, kind, target, kernel node). From the target ``first_resting``
    on, they lack the parts that ``quadrature`` leaves out for a resting one.
    """
    moments = np.zeros((len(targets), 3, targets.shape[1], kernel_size(rule)))
    samples = rule.of_fields(history, targets, first_resting)
    _add_moments(*samples, history.fields, moments, nothing_held())
    return moments, samples


def moments_in_time(
    rule: Rule, history: History, diagonal: np.ndarray, plain_steps: int
) -> tuple[FloatArray, FloatArray]:
    """Return the moments of functions of s alone, for the ``diagonal`` target of each stage.

    The first, over (stage, row, kernel node), are those of m(s): a row for each stored overlap of
    the last step, and then one for all earlier steps. The second are those of the time polynomials
    of the last ``plain_steps`` steps.
    """
    size, samples = kernel_size(rule), rule.of_single_times(history, diagonal)
    of_overlap = np.zeros((len(diagonal), STAGES + 2, size))
    plain = np.zeros((len(diagonal), plain_steps, STAGES + 1, size))
    _add_moments_in_time(*samples, history.steps, history.series, of_overlap, plain)
    return of_overlap, plain.reshape(len(diagonal), -1, size)


def kernel_size(rule: Rule) -> int:
    """Return the number of kernel nodes, with those of the point masses."""
    return _ALONG * (rule.cuts.shape[1] - 1 + len(rule.lengths))


@inlined
def _factors(
    fields: FloatArray, first: int, after: bool, values: FloatArray, q: int, held: FloatArray
) -> tuple[Any, Any]:
    """Return C and F times the weight at the points of batch q, whose panel begins at ``first``.

    Before t' the points lie on one slice, whose panel is ``held`` for the batches to come.
    """
    weight, on_slice = points(values, (q, WEIGHT, 0)), _on_slice(points(values, (q, X, 0)))
    if after:
        both = _in_time(points(values, (q, Z, 0))), on_slice
        c, f = interpolated(fields, (C, 0, first), both), interpolated(fields, (F, 0, first), both)
        return c * weight, f * weight
    if held[_WHERE, 0] != first or held[_WHERE, 1] != values[q, Z, 0]:
        held[_WHERE, 0], held[_WHERE, 1] = first, values[q, Z, 0]
        c_nodes, f_nodes = panel_at(fields, first, values[q, Z, 0])
        store(held, (C, 0), c_nodes)
        store(held, (F, 0), f_nodes)
    c, f = interpolated(held, (C, 0), (on_slice,)), interpolated(held, (F, 0), (on_slice,))
    return c * weight, f * weight


def nothing_held() -> FloatArray:
    """Return scratch for a panel: rows for C, for F, and for its first node and its z."""
    return np.full((_WHERE + 1, _ALONG), np.nan)


@looping
def _add_moments(
    batches: np.ndarray,
    values: FloatArray,
    fields: FloatArray,
    moments: FloatArray,
    held: FloatArray,
) -> None:
    for q in range(len(batches)):
        at = batches[q]
        first = DEGREE * at.panel + at.step
        if at.side == WHOLE:
            c, f = panel_at(fields, first, values[q, Z, 0])
            of_c, of_f = combined(_BY_FACTOR, c), combined(_BY_FACTOR, f)
        else:
            c_here, f_here = _factors(fields, first, at.side == AFTER, values, q, held)
            kernel = _of_kernel(points(values, (q, KERNEL_X, 0)))
            of_c, of_f = summed(kernel, c_here), summed(kernel, f_here)
        kind, node = OF_F_AFTER if at.side == AFTER else OF_F_BEFORE, _ALONG * at.kernel_panel
        add_to(moments, (at.stage, OF_C, at.target, node), of_c)
        add_to(moments, (at.stage, kind, at.target, node), of_f)


@looping
def _add_moments_in_time(
    batches: np.ndarray,
    values: FloatArray,
    steps: np.ndarray,
    series: FloatArray,
    of_overlap: FloatArray,
    plain: FloatArray,
) -> None:
    for q in range(len(batches)):
        at, weight = batches[q], points(values, (q, WEIGHT, 0))
        node, recent = _ALONG * at.kernel_panel, at.step - len(steps)
        step = steps[at.step]
        # Points in other steps have no weight, but must not take exp out of its range.
        elapsed = at_least(at_most(points(values, (q, X, 0)), step.end - step.start), 0)
        grown = weight * exp(step.rate * elapsed)
        kernel = _of_kernel(points(values, (q, KERNEL_X, 0)))
        in_time = _in_time(points(values, (q, Z, 0)))
        for i in range(series.shape[-1]):
            row, stored = (i, 1.0) if recent == -1 else (STAGES + 1, series[at.step, OVERLAP, i])
            add_to(of_overlap, (at.stage, row, node), summed(kernel, grown * in_time[i] * stored))
            if plain.shape[1] + recent >= 0:
                share = summed(kernel, weight * in_time[i])
                add_to(plain, (at.stage, plain.shape[1] + recent, i, node), share)


@looping
def add_changes(
    batches: np.ndarray,
    values: FloatArray,
    steps: np.ndarray,
    change: FloatArray,
    sigma: FloatArray,
    gamma: FloatArray,
    sums: FloatArray,
    held: FloatArray,
) -> None:
    """Add to ``sums``, over (stage, equation, target), the effect of a change in the last step."""
    for q in range(len(batches)):
        at = batches[q]
        if at.step < len(steps) - 1:
            continue
        first = DEGREE * (at.panel - steps[-1].first_panel)
        where = at.stage, _ALONG * at.kernel_panel
        if at.side == WHOLE:
            c, f = panel_at(change, first, values[q, Z, 0])
            terms = combined(_BY_FACTOR, c) * along(sigma, where)
            terms = terms + combined(_BY_FACTOR, f) * along(gamma, where)
            sums[at.stage, C, at.target] += total(terms)
            continue
        c_here, f_here = _factors(change, first, at.side == AFTER, values, q, held)
        kernel = _of_kernel(points(values, (q, KERNEL_X, 0)))
        on_c = interpolated(sigma, where, (kernel,))
        if at.side == AFTER:
            sums[at.stage, C, at.target] += total(on_c * c_here)
            sums[at.stage, F, at.target] += total(on_c * f_here)
        else:
            on_f = interpolated(gamma, where, (kernel,))
            sums[at.stage, C, at.target] += total(on_c * c_here + on_f * f_here)


def factor_derivatives(
    samples: Samples, steps: np.ndarray, sigma: FloatArray, gamma: FloatArray
) -> tuple[np.ndarray, FloatArray]:
    """Return the ``CELL``s of the derivative by the last step, and the rows of their values."""
    cells = np.empty(len(samples.batches), CELL)
    count, size = _find_cells(samples.batches, steps, cells)
    rows = np.zeros((size, _ALONG))
    _fill_cells(*samples, cells[:count], sigma, gamma, rows)
    return cells[:count], rows


@looping
def _find_cells(batches: np.ndarray, steps: np.ndarray, cells: np.ndarray) -> tuple[int, int]:
    """Write a cell for each run of batches on a panel of the last step. Count cells and rows."""
    count, rows, last = 0, 0, len(steps) - 1
    for q in range(len(batches)):
        at, earlier = batches[q], batches[q - 1]
        if at.step < last:
            continue
        after = at.side == AFTER
        same_target = (at.stage == earlier.stage) & (at.target == earlier.target)
        if not (
            q and same_target & (at.panel == earlier.panel) & (after == (earlier.side == AFTER))
        ):
            cell = cells[count]
            cell.stage, cell.target, cell.after, cell.first = at.stage, at.target, after, q
            cell.node, cell.row = DEGREE * (at.panel - steps[last].first_panel), rows
            count, rows = count + 1, rows + (STAGES if after else SHARES + 1)
        cells[count - 1].end = q + 1
    return count, rows


@looping
def _fill_cells(
    batches: np.ndarray,
    values: FloatArray,
    cells: np.ndarray,
    sigma: FloatArray,
    gamma: FloatArray,
    rows: FloatArray,
) -> None:
    for k in range(len(cells)):
        cell = cells[k]
        in_time = _in_time(points(values, (cell.first, Z, 0)))
        for q in range(cell.first, cell.end):
            where = cell.stage, _ALONG * batches[q].kernel_panel
            if batches[q].side == WHOLE:
                add_to(rows, (cell.row + C, 0), combined(_BY_KERNEL, along(sigma, where)))
                add_to(rows, (cell.row + F, 0), combined(_BY_KERNEL, along(gamma, where)))
                continue
            weight = points(values, (q, WEIGHT, 0))
            kernel = _of_kernel(points(values, (q, KERNEL_X, 0)))
            on_c = weight * interpolated(sigma, where, (kernel,))
            if cell.after:
                in_time, on_slice = (
                    _in_time(points(values, (q, Z, 0))),
                    _on_slice(points(values, (q, X, 0))),
                )
                for j in range(STAGES):
                    add_to(rows, (cell.row + j, 0), summed(on_slice, on_c * in_time[j + 1]))
            else:
                on_f = weight * interpolated(gamma, where, (kernel,))
                on_slice = _on_slice(points(values, (q, X, 0)))
                add_to(rows, (cell.row + C, 0), summed(on_slice, on_c))
                add_to(rows, (cell.row + F, 0), summed(on_slice, on_f))
        if not cell.after:
            for j in range(STAGES):
                rows[cell.row + SHARES, j] = lane(in_time[j + 1], 0)
        if cell.node == 0:  # C and F are known on the diagonal.
            for j in range(STAGES if cell.after else SHARES):
                rows[cell.row + j, 0] = 0.0

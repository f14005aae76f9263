"""Solving the equations of one step: a guess from the past, then Newton's iteration."""

import math

import numpy as np

from theory.dynamics.adaptive.basis import TIME, Basis, lobatto
from theory.dynamics.adaptive.equations import Equations
from theory.dynamics.adaptive.history import MU, OVERLAP, C, F, History
from theory.dynamics.adaptive.mesh import Mesh

_PAST = Basis(lobatto(6))
# Ageing curves level off, so a guess in exp(-z / 4) is some three times closer than one in z.
_LEVELLING = 0.25
_SLOW_CONTRACTION = 0.3
_MOST_JACOBIANS, _MOST_ITERATIONS, _MOST_ALTERNATIONS = 3, 15, 40


def predict(past: History, trial: History, mesh: Mesh, m0: float, *, settled: bool = False) -> None:
    """Fill the last step of ``trial`` with its starting values and a guess at the rest."""
    fields, series, rows = trial.last_fields, trial.series[-1], trial.frozen_rows[-1]
    if mesh.start == 0:
        fields[:] = past.last_slice_at(mesh.nodes[0])[:, None]
        new = mesh.nodes["epoch"] == mesh.epoch
        fields[F] += np.where(new, mesh.nodes["until"], mesh.times[:, None])
        series[OVERLAP] = past.final_overlaps[-1] if len(past) else m0
        if rows.size:
            rows[:] = past.last_frozen_slice()[:, None]
    else:  # Follow each node's path back, and extrapolate.
        back = math.log1p(-min(mesh.near, mesh.end - mesh.start) / mesh.shift)
        reach = math.expm1(-_LEVELLING * back)
        elapsed = mesh.shift * np.expm1(-np.log1p(reach * (_PAST.nodes + 1) / 2) / _LEVELLING)
        ahead = _PAST.at(2 * np.expm1(-_LEVELLING * mesh.span * (TIME.nodes + 1) / 2) / reach - 1)
        if settled:  # There is only noise to extrapolate.
            ahead[:] = np.eye(len(elapsed))[0]
        fields[:] = ahead @ past.fields_at(mesh.nodes_at(mesh.start + elapsed))
        place = past.locate_times(np.array(mesh.epoch), mesh.start + elapsed)
        earlier = past.series_at(place)
        series[MU] = ahead @ earlier[MU]
        series[OVERLAP] = ahead @ (earlier[OVERLAP] * np.exp(-trial.steps[-1]["rate"] * elapsed))
        if rows.size:
            rows[:] = ahead @ past.frozen_rows_at(place)
    fields[C, :, 0], fields[F, :, 0] = 1, 0


def solve(equations: Equations, response_scale: float, tol: float, leftover: float) -> bool:
    """Return whether the iteration got the error below ``leftover``, or stalled near ``tol``.

    The Jacobian is factored once, and again only if the iteration slows down. With frozen epochs
    the iteration is another, which ends at a fixed share of ``tol``.
    """
    weight = np.ones((2, equations.mesh.size))
    weight[F, 1:] = 1 / response_scale
    if equations.frozen:
        return _alternate(equations, weight, tol)
    jacobian, jacobians, previous = None, 0, math.inf
    for _ in range(_MOST_ITERATIONS):
        if jacobian is None:
            if (jacobians := jacobians + 1) > _MOST_JACOBIANS:
                return False
            jacobian = equations.linearise()
        correction = jacobian.solve(equations.residual(), 0.3 * leftover)
        size = float(np.abs(correction * weight).max())
        if not size < 2:
            return False
        equations.subtract(correction)
        slow = size > _SLOW_CONTRACTION * previous
        remaining = size * (size / previous if previous < math.inf else 0.1)
        if remaining < leftover or (slow and size < 3 * tol):
            return True
        jacobian, previous = None if slow else jacobian, size
    return False


def _alternate(equations: Equations, weight: np.ndarray, tol: float) -> bool:
    """Correct the live nodes and the frozen ones in turn, with Anderson's acceleration."""
    assert equations.frozen
    rows, frozen_weight = equations.frozen.values[:, 1:], weight[:, -1, None, None]
    jacobian, moves, changes, previous, jump = equations.linearise(), [], [], None, 0.0
    for _ in range(_MOST_ALTERNATIONS):
        live = jacobian.solve(equations.residual(), 0.001 * tol)
        equations.subtract(live)
        rows -= (frozen := equations.frozen_correction())
        correction = np.append(live * weight, frozen * frozen_weight)
        size = np.abs(correction).max()
        if not size < 2:
            return False
        if previous is None:
            previous = correction
            continue
        # The combination of the iterates so far whose correction would be least.
        moves.append(jump + correction)
        changes.append(correction - previous)
        lengths = np.linalg.norm(columns := np.array(changes), axis=1) + 1e-300
        gram = columns @ columns.T / np.outer(lengths, lengths)
        shares = np.linalg.lstsq(gram, columns @ correction / lengths, rcond=1e-12)[0] / lengths
        jump, previous = -shares @ moves, correction
        equations.subtract(jump[: live.size].reshape(live.shape) / weight)
        rows -= jump[live.size :].reshape(rows.shape) / frozen_weight
        if max(size, np.abs(jump).max()) < 0.03 * tol:
            return True
    return False

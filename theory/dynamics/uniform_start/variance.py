r"""The variance of u = sqrt(N) m at one time, from a solution in which m stays tiny.

Along the signal, x has one more coordinate whose mass is lighter by d(s) = f''(s; 0). So
u = y + R * (d u), where y is a coordinate like any other, with covariance C. With g = d G,

.. math::

    G(t, s) = R(t, s) + \int_s^t g(t, r) R(r, s)\, dr, \qquad
    \langle u(t)^2 \rangle = 1 + 2 \int_0^t g(t, s)
        \Big[ C(t, s) + \int_s^t g(t, r) C(r, s)\, dr \Big] ds.

g(t, .) is a polynomial on each panel of a mesh, and the first equation holds at its Gauss nodes.

The equations are in docs/theory/dynamics.md.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from spikescape_core.arrays import FloatArray
from spikescape_core.errors import ConvergenceError
from spikescape_core.memory import require_memory
from theory.dynamics.problem import Problem
from theory.dynamics.solution import DMFTSolution, response_and_correlation

_FIRST_PANEL, _GRADING = 3.0, 4.0  # In microscopic times, and from one panel to the next.
_REFINEMENTS = 12
_BLOCKS_AT_ONCE = 1024


class Moments(NamedTuple):
    """The ``variance`` of u(t), and the ``growth`` G(t, 0), which the DMFT knows too."""

    variance: float
    growth: float


class Variance:
    """Solves for one time after another, keeping the part of the mesh that they share.

    A panel holds ``order`` nodes. It is halved until its last coefficient moves u(t) by under
    ``tail`` of its size; the error of an integral over it is about the square of that.
    """

    def __init__(
        self, solution: DMFTSolution, problem: Problem, tau0: float, order: int, tail: float
    ) -> None:
        self._solution, self._problem, self._tail = solution, problem, tail
        self._first = _FIRST_PANEL * tau0
        self._nodes, self._weights = legendre.leggauss(order)
        self._to_coefficients = np.linalg.inv(legendre.legvander(self._nodes, order - 1))
        self._edges, self._kernels = np.array([0.0, np.inf]), np.zeros((2, 1 + order, 1, order))
        # Where panels were halved, as they would be again: as times, or as lags before t.
        self._halved_times, self._halved_lags = np.zeros(0), np.zeros(0)
        self._room = 0
        self._log_spreads = {0.0: 0.0}

    def at(self, t: float) -> Moments:
        """Return the moments at a time after 0."""
        edges, reach = self._mesh(t)
        for _ in range(_REFINEMENTS):
            s, weights = (values.ravel() for values in self._gauss(edges[:-1], edges[1:]))
            points = np.append(0.0, s)
            response, correlation = self._kernels_on(edges, points)
            mass = self._problem.model.f(0.0, 2) * self._problem.protocol.weights_at(s)[2]
            now = np.full(len(points), t)
            direct, overlap = response_and_correlation(self._solution, now, points)
            g = _solve_by_panels(mass, response[1:], direct[1:], len(self._nodes))
            # An error at the time s counts by the size of u then.
            known, log_spreads = np.transpose(sorted(self._log_spreads.items()))
            size = np.exp(np.interp(edges[1:], known, log_spreads))
            panels = g.reshape(len(size), -1)
            tails = np.abs(panels @ self._to_coefficients[-2:].T).max(axis=1)
            variance = 1 + 2 * (g * weights) @ (overlap[1:] + correlation[1:] @ g)
            coarse = tails * np.diff(edges) * size > self._tail * math.sqrt(abs(variance))
            if not coarse.any():
                self._log_spreads[t] = math.log(abs(variance)) / 2
                return Moments(variance, direct[0] + response[0] @ g)
            middles = (edges[:-1] + edges[1:])[coarse] / 2
            self._halved_times = np.append(self._halved_times, middles[t - middles >= reach])
            self._halved_lags = np.append(self._halved_lags, t - middles[t - middles < reach])
            edges = np.union1d(edges, middles)
        raise ConvergenceError(
            f"the spread at t={t:.4g} is not resolved; state the protocol's breakpoints."
        )

    def _mesh(self, t: float) -> tuple[FloatArray, float]:
        """Grade towards both ends of each epoch, keeping what earlier meshes found to refine.

        Return the edges, and the lag up to which they move with t.
        """
        ends = [0.0, *self._problem.breakpoints_before(t), t]
        edges = [np.array(ends)]
        for start, stop in pairwise(ends):
            lags = self._lags(0.6 * (stop - start))
            back = lags[lags < (stop - start - lags.max(initial=0)) / 1.5]
            edges += [start + lags, stop - back]
        times, lags, reach = self._halved_times, self._halved_lags, back.max(initial=0)
        edges += [times[times < t - (t - ends[-2]) / 4], t - lags[lags < reach]]
        return np.unique(np.concatenate(edges)), reach

    def _lags(self, limit: float) -> FloatArray:
        count = np.ceil(np.log(max(limit / self._first, 1)) / np.log(_GRADING))
        return self._first * _GRADING ** np.arange(count)

    def _gauss(self, low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
        half = (high - low)[:, None] / 2
        return low[:, None] + half * (1 + self._nodes), half * self._weights

    def _kernels_on(self, edges: FloatArray, points: FloatArray) -> FloatArray:
        """Return the matrices from g at the nodes to its integrals with R(., s) and C(., s).

        Only the blocks of a panel that the last mesh lacked are computed.
        """
        order, size, count = len(self._nodes), len(points) - 1, len(edges) - 1
        if size > self._room:
            fix = "lower t_max, or use fewer jumps"
            require_memory(48 * size**2, what=f"the spread on {size} nodes", fix=fix)
            self._room = size
        before = np.minimum(self._edges.searchsorted(edges[:-1]), len(self._edges) - 2)
        new = (self._edges[before] != edges[:-1]) | (self._edges[before + 1] != edges[1:])
        rows = np.append(0, 1 + order * before[:, None] + np.arange(order))
        blocks = self._kernels.reshape(2, -1, order)
        kernels = blocks.take(rows[:, None] * (len(self._edges) - 1) + before, axis=1)
        new_rows = np.append(False, new.repeat(order))
        kernels[:, new_rows], kernels[:, :, new] = 0, 0
        panels, rows = np.nonzero((new[:, None] | new_rows) & (points < edges[1:, None]))
        for first in range(0, len(rows), _BLOCKS_AT_ONCE):
            panel, row = (index[first : first + _BLOCKS_AT_ONCE] for index in (panels, rows))
            kernels[:, row, panel] = self._integrals(edges[panel], edges[panel + 1], points[row])
        self._edges, self._kernels = edges, kernels
        return kernels.reshape(2, size + 1, count * order)

    def _integrals(self, low: FloatArray, high: FloatArray, s: FloatArray) -> FloatArray:
        """Integrate over each panel from its s on, in pieces over which the lag grows little."""
        order, begin = len(self._nodes), np.maximum(low, s)
        shortest = np.maximum(begin - s, self._first / _GRADING)
        growth = np.log(np.maximum((high - s) / shortest, 1))
        pieces = np.maximum(np.ceil(growth / math.log(_GRADING)), 1).astype(int)
        firsts, owner = np.cumsum(pieces) - pieces, np.arange(len(s)).repeat(pieces)
        share = (np.arange(len(owner)) - firsts[owner]) / pieces[owner]
        starts = s[owner] + shortest[owner] * np.exp(growth[owner] * share)
        stops = np.roll(starts, -1)
        starts[firsts], stops[firsts + pieces - 1] = begin, high
        r, weights = self._gauss(starts, stops)
        kernels = response_and_correlation(self._solution, r.ravel(), s[owner].repeat(order))
        terms = weights * kernels.reshape(2, -1, order)
        # On a whole panel the Gauss nodes are those of g, and the terms are the integrals.
        part = np.flatnonzero(((pieces > 1) | (s > low))[owner])
        position = 2 * (r[part] - low[owner[part], None]) / (high - low)[owner[part], None] - 1
        moments = terms[:, part].swapaxes(0, 1) @ legendre.legvander(position, order - 1)
        terms[:, part] = moments.swapaxes(0, 1) @ self._to_coefficients
        integrals, later = terms.take(firsts, axis=1), np.flatnonzero(share)
        np.add.at(integrals.swapaxes(0, 1), owner[later], terms.swapaxes(0, 1)[later])
        return integrals


def _solve_by_panels(
    mass: FloatArray, kernel: FloatArray, source: FloatArray, order: int
) -> FloatArray:
    """Solve g = mass (source + kernel g), from the last panel back: none feels an earlier one."""
    g, panels = np.zeros(len(source)), np.arange(len(source) // order)
    diagonal = kernel.reshape(len(panels), order, len(panels), order)[panels, :, panels]
    masses = mass.reshape(-1, order, 1) * np.eye(order)
    gains = np.linalg.solve(np.eye(order) - masses @ diagonal, masses)
    for first in range(len(source) - order, -1, -order):
        own = slice(first, first + order)
        g[own] = gains[first // order] @ (source[own] + kernel[own, first:] @ g[first:])
    return g

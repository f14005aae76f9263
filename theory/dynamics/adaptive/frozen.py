"""The nodes that stand for a frozen epoch.

Its panels are fixed for good, each with the Gauss-Lobatto nodes of the lowest degree that will do.
Those serve both to interpolate and to integrate. A row of degree 0 is the node of a point mass, at
the start of its epoch. Rows are listed from t' = 0 on, and the nodes of each towards the past.
"""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from spikescape_core.arrays import FloatArray, IntArray
from theory.dynamics.adaptive.basis import DEGREE, Basis
from theory.dynamics.adaptive.mesh import PANEL, coordinate, coordinate_slope, pairs, times_at

FROZEN = np.dtype([*PANEL.descr, ("degree", "i8")])


@cache
def gauss_lobatto(degree: int) -> tuple[Basis, FloatArray]:
    """Return the basis of a panel, and its quadrature weights."""
    if not degree:
        return Basis(np.ones(1)), np.ones(1)
    polynomial = legendre.Legendre.basis(degree)
    nodes = np.array([-1, *np.sort(polynomial.deriv().roots().real), 1])
    return Basis(nodes), 2 / (degree * (degree + 1) * polynomial(nodes) ** 2)


def node_count(table: np.ndarray) -> int:
    """Return the number of nodes of some rows."""
    return int(table["degree"].sum()) + len(table)


def nodes_of(table: np.ndarray, late_epoch: int, late: float) -> np.ndarray:
    """Return the ``PAIR`` of each node with a later time."""
    x = np.concatenate([gauss_lobatto(degree)[0].nodes for degree in table["degree"].tolist()])
    rows = table.repeat(table["degree"] + 1)
    since, until = times_at(rows["low"], rows["high"], rows["length"], x)
    return pairs(late_epoch=late_epoch, late=late, epoch=rows["epoch"], since=since, until=until)


def interpolation(table: np.ndarray, points: np.ndarray) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return for each t' the indices of its panel's nodes, and the weights for a value and -d/dt'.

    Panels of a lower degree are filled up with weights of 0.
    """
    firsts = (np.cumsum(table["degree"] + 1) - table["degree"] - 1)[table["degree"] > 0]
    table = table[table["degree"] > 0]
    epoch, since, until = points["epoch"], points["since"], points["until"]
    u = coordinate(since, until)
    # Complex numbers sort by their real part first.
    row = np.searchsorted(table["epoch"] - 1j * table["high"], epoch - 1j * u, side="right") - 1
    row = np.maximum(row, np.searchsorted(table["epoch"], epoch))
    low, high, degrees = (table[name][row] for name in ("low", "high", "degree"))
    x = np.clip(2 * (u - low) / (high - low) - 1, -1, 1)
    value, slope = np.zeros((2, len(x), DEGREE + 1))
    for degree in np.unique(degrees).tolist():
        basis, chosen = gauss_lobatto(degree)[0], degrees == degree
        value[chosen, : degree + 1] = weights = basis.at(x[chosen])
        slope[chosen, : degree + 1] = weights @ basis.derivative
    slope *= (2 / (high - low) * coordinate_slope(since, until))[:, None]
    return firsts[row, None] + np.minimum(np.arange(DEGREE + 1), degrees[:, None]), value, slope

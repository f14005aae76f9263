"""The mesh of one step: where C(t, t') and F(t, t') are held while t runs from start to end.

A point t' of an epoch is carried as two numbers, neither found by subtraction: the time ``since``
the epoch began, and the time ``until`` it ends or the present t comes. On the slice at the step's
end each epoch has the coordinate

    u = log((1 + until) / (1 + since)),

which is cut into panels, listed from the diagonal t' = t back to t' = 0. During the step the nodes
of the near zone keep their lag, those of the far zone keep their t', and the middle zone stretches.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikescape_core.arrays import BoolArray, FloatArray, IntArray
from theory.dynamics.adaptive.basis import DEGREE, SLICE, TIME
from theory.dynamics.adaptive.lanes import at_least, looping

NEAR, MIDDLE, FAR = range(3)
PANEL = np.dtype([("epoch", "i8"), ("zone", "i8"), ("low", "f8"), ("high", "f8"), ("length", "f8")])
# The two times (t, t'): t is ``late`` after the start of ``late_epoch``.
PAIR = np.dtype(
    [("late_epoch", "i4"), ("epoch", "i4"), ("late", "f8"), ("since", "f8"), ("until", "f8")]
)
# Limits in u: for any panel, and on the diagonal, where the derivative R is largest.
_WIDEST, _WIDEST_FIRST = 9.0, 2.5
_TARGET_LOAD, _BALANCINGS = 0.92, 2


def pairs(**fields: ArrayLike) -> np.ndarray:
    """Return an array of ``PAIR`` from its fields, which broadcast."""
    array = np.empty(np.broadcast(*fields.values()).shape, PAIR)
    for name, values in fields.items():
        array[name] = values
    return array


def joined(*tables: np.ndarray) -> np.ndarray:
    """Join tables as bytes, which spares numpy a slow comparison of their fields."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)


def coordinate(since: ArrayLike, until: ArrayLike) -> Any:
    """Return u."""
    return np.log1p(until) - np.log1p(since)


def coordinate_slope(since: Any, until: Any) -> Any:
    """Return |du/dt'|."""
    return (2 + since + until) / ((1 + since) * (1 + until))


def times_at(
    low: FloatArray, high: FloatArray, length: FloatArray, x: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return ``since`` and ``until`` at the coordinate x of panels, by inverting u."""
    u, top = (low * (1 - x) + high * (1 + x)) / 2, np.log1p(length)
    since, until = np.expm1(top - u) / (1 + np.exp(-u)), np.expm1(top + u) / (1 + np.exp(u))
    return np.maximum(since, 0), np.maximum(until, 0)


@dataclass(frozen=True)
class Mesh:
    """The panels of the step from ``start`` to ``end`` of an epoch.

    The near zone has lags up to ``near``, and the far zone has t' up to ``far``.
    """

    epoch: int
    start: float
    end: float
    near: float
    panels: np.ndarray

    @classmethod
    def coarsest(
        cls, epoch: int, earlier_lengths: Sequence[float], start: float, end: float, near: float
    ) -> "Mesh":
        """Return one panel for each zone, and one for each earlier epoch that is not frozen."""
        far, top = start - 2 * near, math.log1p(end)
        low, high = coordinate([end - near, far], [near, end - far])
        rows = [(epoch, MIDDLE, low, high, end)]
        if near:
            rows = [(epoch, NEAR, -top, low, end), *rows, (epoch, FAR, high, top, end)]
        for back, length in enumerate(reversed(earlier_lengths), start=1):
            rows.append((epoch - back, FAR, -math.log1p(length), math.log1p(length), length))
        return cls(epoch, start, end, near, np.array(rows, PANEL))

    @property
    def far(self) -> float:
        """The latest t' of the far zone."""
        return self.start - 2 * self.near

    @property
    def first_epoch(self) -> int:
        """The earliest epoch that is not frozen."""
        return int(self.panels["epoch"][-1])

    @property
    def size(self) -> int:
        """The number of nodes on a slice. Node 0 is the diagonal."""
        return DEGREE * len(self.panels) + 1

    @cached_property
    def first_resting(self) -> int:
        """The first node of the far zone that it does not share. Those from there on keep t'."""
        return DEGREE * int(np.count_nonzero(self.panels["zone"] != FAR)) + 1

    @cached_property
    def widths(self) -> FloatArray:
        """The width of each panel in u."""
        return self.panels["high"] - self.panels["low"]

    @cached_property
    def panel_nodes(self) -> IntArray:
        """The indices of the nodes, one row for each panel. Neighbours share their end."""
        return DEGREE * np.arange(len(self.panels))[:, None] + np.arange(DEGREE + 1)

    @property
    def shift(self) -> float:
        """Polynomials along time are in z = log(1 + (t - start) / shift)."""
        return 1 + 2 * self.near

    @property
    def span(self) -> float:
        """The value of z at the end."""
        return math.log1p((self.end - self.start) / self.shift)

    @cached_property
    def times(self) -> FloatArray:
        """The start, then the stages, of which the last is the end."""
        times = self.start + self.shift * np.expm1(self.span * (TIME.nodes + 1) / 2)
        times[-1] = self.end
        return times

    @cached_property
    def time_derivative(self) -> FloatArray:
        """The matrix of d/dt along a node's path, on the values at ``times``."""
        return TIME.derivative * 2 / (self.span * (self.times - self.start + self.shift))[:, None]

    @cached_property
    def nodes(self) -> np.ndarray:
        """The ``PAIR`` of each node at each of ``times``."""
        return self.nodes_at(self.times)

    def points(self, times: FloatArray) -> np.ndarray:
        """Return the ``PAIR`` of each time, panel and node of that panel.

        Times may lie up to ``near`` before the start.
        """
        out = np.empty((len(times), len(self.panels), DEGREE + 1), PAIR)
        _move(self.panels, *self._at_end, self.near, self.far, times, out)
        return out

    def nodes_at(self, times: FloatArray) -> np.ndarray:
        """Return the ``PAIR`` of each node at other times on its path."""
        return self.points(times).reshape(len(times), -1).take(_unshared(self.size), 1)

    @cached_property
    def advection(self) -> FloatArray:
        """The factor of d/dx in -v d/dt', over (stage, node after the first).

        v is the speed dt'/dt of a node. Added to the derivative along its path, this gives d/dt at
        fixed t'. A node that two panels share takes it from upwind, the side of the diagonal.
        """
        since, until = (times[:, 1:] for times in self._at_end)
        zone = self.panels["zone"][:, None]
        stretched_speed = (since - self.far) / (self.times[1:, None, None] - self.far - self.near)
        speed = np.where(zone == MIDDLE, stretched_speed, zone == NEAR)
        rate = speed * (coordinate_slope(since, until) * 2 / self.widths[:, None])
        return rate.reshape(len(rate), -1)

    def split(self, chosen: BoolArray) -> "Mesh":
        """Return the mesh with the chosen panels cut in two."""
        return self._cut(np.flatnonzero(chosen), (self.panels["low"] + self.widths / 2)[chosen])

    def cut_like(self, earlier: np.ndarray) -> "Mesh":
        """Return the mesh cut where the panels of the step before meet within a zone.

        An edge of the near zone keeps its lag, and one of the far zone its t'.
        """
        inner = earlier[1:][(np.diff(_kinds(earlier)) == 0) & (earlier["zone"][1:] != MIDDLE)]
        ends = np.array([[-1.0], [1.0]])
        since, until = times_at(inner["low"], inner["high"], inner["length"], ends)
        later = np.where(inner["epoch"] == self.epoch, self.end - self.start, 0)
        near = inner["zone"] == NEAR
        u, next_u = coordinate(since + later * near, until + later * ~near)
        clearance = np.minimum(u[:, None] - self.panels["low"], self.panels["high"] - u[:, None])
        inside = clearance > (next_u - u)[:, None] / 10  # No slivers.
        edge, panel = np.nonzero(inside & (_kinds(inner)[:, None] == _kinds(self.panels)))
        return self._cut(panel, u[edge])

    def fitted(self, demand: Callable[["Mesh"], FloatArray], most_panels: int) -> "Mesh":
        """Return a mesh with few panels, none of which has a ``demand`` above 1.

        A panel's demand is its width over the width that would do. The panels are spread out to
        equal demand, and any that are then too wide are halved. Around a sharp feature that
        overshoots, so some are joined again.
        """
        mesh, loads = self, self._loads(demand)
        for _ in range(_BALANCINGS):
            if len(mesh.panels) > most_panels or (balanced := mesh._balanced(loads)) is mesh:
                break
            mesh, loads = balanced, balanced._loads(demand)
        while loads.max() > 1 and len(mesh.panels) <= most_panels:
            mesh = mesh.split(loads > 1)
            loads = mesh._loads(demand)
        merged = mesh._merged(loads)
        return merged if merged is mesh or merged._loads(demand).max() <= 1 else mesh

    def _merged(self, loads: FloatArray) -> "Mesh":
        """Return the mesh in which neighbours with little load between them are one panel."""
        kinds, firsts, shared = _kinds(self.panels).tolist(), [0], loads[0]
        for p, load in enumerate(loads[1:].tolist(), start=1):
            shared += load
            if kinds[p] != kinds[p - 1] or shared > _TARGET_LOAD:
                firsts.append(p)
                shared = load
        if len(firsts) == len(loads):
            return self
        panels = self.panels[firsts]
        panels["high"] = np.maximum.reduceat(self.panels["high"], firsts)
        return replace(self, panels=panels)

    def _loads(self, demand: Callable[["Mesh"], FloatArray]) -> FloatArray:
        loads = np.maximum(demand(self), self.widths / _WIDEST)
        loads[0] = max(loads[0], self.widths[0] / _WIDEST_FIRST)
        return loads

    def _cut(self, owners: IntArray, cuts: FloatArray) -> "Mesh":
        """Return the mesh with further edges, given in order with the panels that hold them."""
        panels = np.repeat(self.panels, 1 + np.bincount(owners, minlength=len(self.panels)))
        second = owners + np.arange(len(cuts)) + 1
        panels["high"][second - 1] = panels["low"][second] = cuts
        return replace(self, panels=panels)

    def _balanced(self, loads: FloatArray) -> "Mesh":
        """Return the mesh in which each zone's total load is shared equally.

        A zone stays as it is, unless that would spare it a panel or one of them is too wide.
        """
        ends = [0, *(np.flatnonzero(np.diff(_kinds(self.panels))) + 1).tolist(), len(loads)]
        zones, changed = [], False
        for start, end in pairwise(ends):
            old, total = self.panels[start:end], [0.0, *accumulate(loads[start:end].tolist())]
            needed = math.ceil(total[-1] / _TARGET_LOAD)
            if needed >= len(old) and loads[start:end].max() <= 1:
                zones.append(old)
                continue
            new, changed = old[:1].repeat(needed), True
            shares = np.arange(needed + 1) / needed * total[-1]
            edges = np.interp(shares, total, np.append(old["low"], old["high"][-1]))
            new["low"], new["high"] = edges[:-1], edges[1:]
            zones.append(new)
        return replace(self, panels=joined(*zones)) if changed else self

    @cached_property
    def _at_end(self) -> tuple[FloatArray, FloatArray]:
        """``since`` and ``until`` on the last slice, over (panel, node)."""
        low, high, length = (self.panels[name][:, None] for name in ("low", "high", "length"))
        return times_at(low, high, length, SLICE.nodes)


@cache
def _unshared(size: int) -> IntArray:
    """Return where a slice's nodes are among its panels'. A shared one is taken from the first."""
    before = np.arange(size - 1)
    return np.append(0, before + before // DEGREE + 1)


@looping
def _move(
    panels: np.ndarray,
    since: FloatArray,
    until: FloatArray,
    near: float,
    far: float,
    times: FloatArray,
    out: np.ndarray,
) -> None:
    """Follow points of the last slice along their paths to each of the times."""
    epoch, end = panels[0].epoch, panels[0].length
    for i in range(len(times)):
        t, shrink = times[i], (times[i] - far - near) / (end - far - near)
        for p in range(len(panels)):
            for j in range(since.shape[1]):
                pair, s, u = out[i, p, j], since[p, j], until[p, j]
                if panels[p].zone == NEAR:
                    s = t - u
                elif panels[p].zone == MIDDLE:
                    s, u = far + (s - far) * shrink, near + (u - near) * shrink
                elif panels[p].epoch == epoch:
                    u = t - s
                pair.late_epoch, pair.late, pair.epoch = epoch, t, panels[p].epoch
                pair.since, pair.until = at_least(s, 0), at_least(u, 0)


def _kinds(panels: np.ndarray) -> IntArray:
    """Return a number for each panel's epoch and zone."""
    return 3 * panels["epoch"] + panels["zone"]

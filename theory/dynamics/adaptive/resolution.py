"""How finely a slice must be cut.

The tail of a panel, the mean size of its last two Chebyshev coefficients, measures its error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spikescape_core.arrays import BoolArray, FloatArray
from theory.dynamics.adaptive.basis import DEGREE, SLICE
from theory.dynamics.adaptive.clock import Clock
from theory.dynamics.adaptive.frozen import FROZEN
from theory.dynamics.adaptive.history import OVERLAP, C, F, History
from theory.dynamics.adaptive.mesh import FAR, MIDDLE, PANEL, Mesh, coordinate, pairs, times_at

_AIM, _LIMIT = 0.15, 2.0  # Tails at the start of a step and at its end, in units of tol.
_TAIL_ORDER = 10  # Tails grow about as this power of a panel's width.
_AMPLIFYING_AGE = 1e7
_STABLE_TOL, _UNSTABLE_AGE = 1e-6, 1e4  # By then a looser tol upsets a model of high degree.
_MARK_WIDTH = 1.0  # What needs a narrower panel may fit between the nodes of the widest.
_NO_JUMP = 1e-13  # In a weight: the rounding of one that is continuous.
_AGED_WIDTHS = np.array([2.5, 1.5, 4.5])  # In each zone, age splits no panel narrower than this.


@dataclass(frozen=True)
class Resolution:
    """The accuracy wanted along the slices of the step that follows ``past``.

    ``age`` is the time since the epoch began, and ``response_scale`` the size of F. A ``settled``
    state no longer ages. Panels that are ``freezing`` must also serve all later slices.
    """

    clock: Clock
    past: History
    tol: float
    age: float
    settled: bool
    response_scale: float
    freezing: bool = False

    @property
    def piece_width(self) -> float:
        """The widest piece in u for one batch, whose error falls as the sixteenth power."""
        return max(1.9 * (min(self.tol / self._margin, 1e-6) / 1e-7) ** (1 / 16), 1.0)

    @property
    def leftover(self) -> float:
        """The error that Newton's iteration may leave. Later steps of an old state amplify it."""
        return 0.01 * self._stable_tol / min(1 + 3 * self._ageing, 30)

    def demand(self, mesh: Mesh) -> FloatArray:
        """Return each panel's width over the width that would resolve the starting slice."""
        (start,) = mesh.points(np.array([mesh.start]))
        fields = self.past.last_slice_at(start)
        excess = self._tails(fields, start) / _AIM
        # The middle zone will cover more by the step's end. It also holds the ageing, whose errors
        # are amplified, and so does the near panel next to it.
        zones = mesh.panels["zone"].copy()
        zones[: np.argmax(zones == MIDDLE)][-1:] = MIDDLE
        excess[zones == MIDDLE] *= 10
        plain, aged = excess ** (1 / _TAIL_ORDER), (excess * self._margin) ** (1 / _TAIL_ORDER)
        aged = np.minimum(aged, mesh.widths / _AGED_WIDTHS[zones])
        loads = np.maximum(self._without_noise(mesh, plain), aged)
        if loads.max() > 1 or not len(self._marks):
            return loads
        overlooked = self._overlooked(mesh, fields, start) ** (1 / _TAIL_ORDER)
        return np.maximum(loads, self._without_noise(mesh, overlooked))

    def missed(self, mesh: Mesh, last_slice: FloatArray) -> BoolArray:
        """Return the panels that turned out too wide for the slice at the end of the step."""
        (points,) = mesh.points(np.array([mesh.end]))
        tails = self._tails(last_slice[:, mesh.panel_nodes], points)
        return self._without_noise(mesh, tails / _LIMIT) > 1

    def frozen_table(self, mesh: Mesh) -> np.ndarray:
        """Return the rows of ``FROZEN`` for the closed epochs of a fitted mesh."""
        (points,) = mesh.points(mesh.times[:1])
        curves = self._curves(self.past.last_slice_at(points), points)
        sizes = np.abs(curves @ SLICE.to_chebyshev.T).max(axis=0) * self._margin / self.tol
        degrees = np.clip(DEGREE + 1 - np.argmax(sizes[:, ::-1] > _AIM, axis=1), 3, DEGREE)
        degrees[~(sizes > _AIM).any(axis=1)] = 3
        rows: list[tuple[float, ...]] = []
        for panel, degree in zip(mesh.panels[::-1].tolist(), degrees[::-1], strict=True):
            epoch, _, _, high, length = panel
            if epoch == mesh.epoch:
                break
            jumps = np.abs(self.clock.weight_jumps[:, epoch]).max() > _NO_JUMP
            if (not rows or rows[-1][0] != epoch) and (jumps or not epoch):
                rows.append((epoch, FAR, high, high, length, 0))
            rows.append((*panel, degree))
        return np.array(rows, FROZEN)

    @property
    def _margin(self) -> float:
        """The factor by which to undercut tol: an old marginal state amplifies all errors."""
        return self.tol / self._stable_tol * max(0.5 + self._ageing, 1) ** 3

    @property
    def _ageing(self) -> float:
        """How long the state has been ageing, over the age at which that amplifies errors."""
        return 0.0 if self.settled else self.age / _AMPLIFYING_AGE

    @property
    def _stable_tol(self) -> float:
        """The tolerance, cut to where amplified errors stay too small to upset the steps."""
        return min(self.tol, _STABLE_TOL * max(_UNSTABLE_AGE / (1 + self.age), 1))

    @cached_property
    def _marks(self) -> np.ndarray:
        """The ``PAIR``s of the last slice's narrow far panels, where events left their marks."""
        if not len(self.past):
            return np.zeros(0)
        last = self.past.steps[-1]
        panels = self.past.panels[last["first_panel"] :]
        widest = np.minimum(_MARK_WIDTH, np.log1p(panels["length"]) / 4)
        panels = panels[(panels["zone"] == FAR) & (panels["high"] - panels["low"] < widest)]
        if not len(panels):
            return np.zeros(0)
        epoch, _, low, high, length = (panels[name][:, None] for name in PANEL.names or ())
        since, until = times_at(low, high, length, SLICE.nodes[1:-1])
        return pairs(
            late_epoch=last["epoch"], late=last["end"], epoch=epoch, since=since, until=until
        )

    def _overlooked(self, mesh: Mesh, fields: FloatArray, points: np.ndarray) -> FloatArray:
        """Return by how much each panel misses the marks, over the limit.

        A mark that falls between a panel's nodes leaves no tail.
        """
        marks, panels = self._marks.ravel(), mesh.panels
        longer = np.where(marks["epoch"] == mesh.epoch, mesh.end - mesh.start, 0)
        u = coordinate(marks["since"], marks["until"] + longer)
        inside = (panels["low"] < u[:, None]) & (u[:, None] < panels["high"])
        inside &= (panels["epoch"] == marks["epoch"][:, None]) & (panels["zone"] == FAR)
        mark, panel = np.nonzero(inside)
        basis = SLICE.at(2 * (u[mark] - panels["low"][panel]) / mesh.widths[panel] - 1)
        # Each mark is a last column of its panel, so that both are scaled alike.
        values = np.dstack([fields[:, panel], self.past.last_slice_at(marks)[:, mark]])
        misses = np.zeros(len(panels))
        if len(mark):
            curves = self._curves(values, np.column_stack([points[panel], marks[mark]]))
            gaps = np.abs((curves[..., :-1] * basis).sum(axis=-1) - curves[..., -1]).max(axis=0)
            np.maximum.at(misses, panel, gaps / (_LIMIT * self.tol))
        return misses

    def _tails(self, fields: FloatArray, points: np.ndarray) -> FloatArray:
        """Return the largest tail of C, F and the weights, in units of tol."""
        return SLICE.tail(self._curves(fields, points), 2).max(axis=0) / self.tol

    def _curves(self, fields: FloatArray, points: np.ndarray) -> FloatArray:
        """Return what the panels must resolve, over (curve, panel, node)."""
        correlation, response = fields[C], fields[F] / self.response_scale
        curves = [correlation, response]
        if self.clock.weights_vary:
            weights = self.clock.noise_weights(points["epoch"], points["since"])
            weights /= np.abs(weights).max(axis=(1, 2), keepdims=True).clip(1e-300)
            # The weights of a time that has been forgotten do not matter.
            influence = np.abs(correlation).max(axis=1) + np.ptp(response, axis=1)
            curves.extend(weights * influence[:, None])
        if self.freezing and self.clock.overlap_moves:  # C(t, t') holds m(t) m(t'), and m may grow.
            closed = np.minimum(points["epoch"], len(self.past.origins) - 1).ravel()
            since = np.where(points["epoch"].ravel() > closed, 0, points["since"].ravel())
            overlaps = self.past.series_at(self.past.locate_times(closed, since))[OVERLAP]
            curves.append(overlaps.reshape(points.shape))
        return np.array(curves)

    def _without_noise(self, mesh: Mesh, loads: FloatArray) -> FloatArray:
        """Return the loads, left above 1 only for panels that are wide or span several steps.

        In the others a tail is noise, which refinement would chase without end.
        """
        wide = mesh.widths / (0.6 * min(1.0, self.tol / 1e-7) ** (1 / DEGREE))
        if (loads <= wide).all():
            return loads
        edges = mesh.points(np.array([mesh.end]))[0][:, [0, -1]]
        steps = np.searchsorted(self.past.knots, self.clock.time(edges["epoch"], edges["since"]))
        return np.minimum(loads, np.maximum(wide, (steps[:, 0] - steps[:, 1]) / 2))

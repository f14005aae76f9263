"""The frozen epochs: what lets a protocol have hundreds of them.

Between two times of frozen epochs, C and F never change again. So their share of the memory
integrals is a fixed matrix on the kernels, which gains rows as epochs close. And C(t, t') at a
frozen t' obeys an equation like that of the overlap, the same for every node but for its source.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from spikescape_core.arrays import FloatArray
from theory.dynamics.adaptive import frozen, integrals
from theory.dynamics.adaptive.basis import DEGREE, KERNEL, STAGES, TIME
from theory.dynamics.adaptive.clock import Clock
from theory.dynamics.adaptive.history import OVERLAP, C, F, History
from theory.dynamics.adaptive.integrals import OF_C, OF_F_AFTER, OF_F_BEFORE
from theory.dynamics.adaptive.kernels import GAMMA, ORIGIN, RISE, SIGMA, WEIGHT, kernel_values
from theory.dynamics.adaptive.mesh import PANEL, Mesh
from theory.dynamics.adaptive.quadrature import Rule

_STRIP = 96  # Rows are joined into strips of about this many, for the sake of BLAS.
_WIDTH = 0.9  # Of the quadrature's pieces within an epoch. They are summed only once.


@dataclass(frozen=True)
class Archive:
    """The integrals over the frozen nodes, which act on kernels held as masses at those nodes.

    ``strips`` hold C and F over (field, later node, earlier node), for nodes that were frozen at
    different times. For those frozen together the factor has a kink, and ``own`` holds the moments
    of each kind. ``slope`` gives the mass of a differential in x. ``overlaps`` has the rows m, and
    its moments.
    """

    clock: Clock
    epochs: int
    strips: tuple[FloatArray, ...]
    own: tuple[sparse.csr_array, ...]
    slope: sparse.csr_array
    protocol: FloatArray
    overlaps: FloatArray

    @classmethod
    def of(cls, clock: Clock, history: History) -> "Archive":
        """Return the archive under the last step of ``history``."""
        nothing, protocol = sparse.csr_array((0, 0)), np.zeros((3, len(clock.degrees), 1, 0))
        archive = cls(clock, 0, (), (nothing,) * 3, nothing, protocol, np.zeros((2, 0)))
        for count in (np.flatnonzero(np.diff(history.first_live_epochs)) + 1).tolist():
            archive = archive.grown(replace(history.first(count), frozen=history.frozen))
        return archive

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.overlaps.shape[1]

    def grown(self, past: History) -> "Archive":
        """Return the archive of all epochs of ``past``, whose table already lists their panels."""
        clock, epochs = self.clock, len(past.origins)
        table = past.frozen[(past.frozen["epoch"] >= self.epochs) & (past.frozen["epoch"] < epochs)]
        bases = [frozen.gauss_lobatto(degree) for degree in table["degree"].tolist()]
        nodes = frozen.nodes_of(table, epochs, 1.0)
        own, echo = _moments(past, table, nodes, clock)

        slope = block_diag(*(weights[:, None] * basis.derivative for basis, weights in bases))
        protocol = np.zeros((3, len(clock.degrees), len(nodes)))
        protocol[WEIGHT] = clock.noise_weights(nodes["epoch"], nodes["since"])
        protocol[RISE] = -protocol[WEIGHT] @ slope.T
        masses = (table["degree"] == 0).repeat(table["degree"] + 1)
        protocol[RISE][:, masses] = clock.weight_jumps[:, nodes["epoch"][masses]]
        protocol[ORIGIN, :, 0] = 0.0 if self.epochs else clock.beta

        strips = self.strips
        place = past.locate_times(nodes["epoch"], nodes["since"])
        strip = np.pad(past.frozen_rows_at(place), ((0, 0), (0, 0), (0, len(nodes))))
        if strips and strips[-1].shape[1] < _STRIP:
            widened = np.pad(strips[-1], ((0, 0), (0, 0), (0, len(nodes))))
            strips, strip = strips[:-1], np.concatenate([widened, strip], axis=1)
        overlaps = [past.series_at(place)[OVERLAP], echo]
        return Archive(
            clock,
            epochs,
            (*strips, strip),
            tuple(_joined(old, new) for old, new in zip(self.own, own, strict=True)),
            _joined(self.slope, slope),
            np.concatenate([self.protocol, protocol[:, :, None]], axis=-1),
            np.concatenate([self.overlaps, overlaps], axis=1),
        )

    def integrals(self, sigma: FloatArray, gamma: FloatArray) -> FloatArray:
        """Return the integrals in the equations of C and F, over (field, stage, node)."""
        on_c = self.own[OF_C] @ sigma.T + self.own[OF_F_BEFORE] @ gamma.T
        sums = np.array([on_c.T, (self.own[OF_F_AFTER] @ sigma.T).T], order="C")
        for strip in self.strips:
            end = strip.shape[2]
            rows = slice(end - strip.shape[1], end)
            sums[:, :, :end] += sigma[:, rows] @ strip
            sums[C, :, rows] += (strip[C] @ sigma[:, :end].T + strip[F] @ gamma[:, :end].T).T
        return sums


class FrozenEquations:
    """The equations of the frozen nodes in the last step, and what they add to the others.

    ``targets`` is the ``PLACE`` of each live t', and ``moments`` are those of the time polynomials
    of the epoch's steps.
    """

    def __init__(
        self,
        archive: Archive,
        history: History,
        mesh: Mesh,
        targets: np.ndarray,
        moments: FloatArray,
    ) -> None:
        self.archive, self.values, self._moments = archive, history.frozen_rows[-1], moments
        self._rows = history.frozen_rows[-history.steps_in_epoch :]
        self._target_steps = targets["step"] - (len(history) - len(self._rows))
        self._target_basis = TIME.at(targets["z"])
        self._time_derivative = mesh.time_derivative[1:]
        self._present = archive.clock.noise_weights(mesh.epoch, mesh.times)

    def kernels(self) -> tuple[FloatArray, FloatArray]:
        """Return :func:`kernel_values` at the frozen nodes."""
        archive = self.archive
        slopes = (archive.slope @ self.values.reshape(-1, archive.size).T).T
        fields = np.array([self.values[C], *slopes.reshape(self.values.shape)], order="C")
        masses = np.ones(archive.size)
        return kernel_values(archive.clock, self._present, archive.protocol, masses, fields)

    def sources(self) -> tuple[FloatArray, FloatArray]:
        """Return the frozen share of the force at each live target, and of the overlap's drive."""
        self._sigma, self._gamma = self.kernels()[0][[SIGMA, GAMMA], 1:]
        by_step = np.array([self._sigma @ r[C].T + self._gamma @ r[F].T for r in self._rows])
        at_targets = by_step[self._target_steps, np.arange(STAGES)[:, None]]
        return (at_targets * self._target_basis).sum(-1), self._sigma @ self.archive.overlaps[1]

    def correction(self, live_sigma: FloatArray, mu: FloatArray, field: FloatArray) -> FloatArray:
        """Return what would solve the equations, with the kernels of the last :meth:`sources`."""
        sums = self.archive.integrals(self._sigma, self._gamma)
        sums[C] += field[:, None] * self.archive.overlaps[0]
        sums[F] += 1
        shares = (self._moments @ live_sigma[..., None]).reshape(STAGES, -1, STAGES + 1)
        for k, rows in enumerate(self._rows):
            sums += shares[:, k] @ rows
        change = self._time_derivative @ (self.values - self.values[:, :1])
        matrix = (self._time_derivative - shares[:, -1])[:, 1:] + np.diag(mu)
        return np.linalg.inv(matrix) @ (change + mu[:, None] * self.values[:, 1:] - sums)


def _moments(
    past: History, table: np.ndarray, nodes: np.ndarray, clock: Clock
) -> tuple[FloatArray, FloatArray]:
    """Return the moments of the fields among the nodes of ``table``, and those of the overlap.

    They are summed as for a step that follows ``past`` and has the table's panels.
    """
    epoch, first_epoch = len(past.origins), int(table["epoch"][0])
    spread = np.flatnonzero(table["degree"])[::-1]
    mesh = Mesh.coarsest(epoch, [], 0.0, 1.0, 0.0)
    panels = np.append(mesh.panels, table[list(PANEL.names or ())][spread].astype(PANEL))
    mesh = replace(mesh, panels=panels)
    trial, rule = past.with_step(mesh, 0.0, clock.bounds), Rule.on(mesh, _WIDTH)
    rule = rule._replace(cuts=rule.cuts[-1:])
    (of_fields,), _ = integrals.moments_of_fields(rule, trial, nodes[None], len(nodes))
    (of_overlap,), _ = integrals.moments_in_time(rule, trial, mesh.nodes[-1:, 0], 0)

    # From masses at the frozen nodes to densities at the kernel nodes.
    densities = np.zeros((integrals.kernel_size(rule) // (DEGREE + 1), DEGREE + 1, len(nodes)))
    kernel_panels = len(panels) + table["epoch"] - first_epoch
    kernel_panels[spread] = 1 + np.arange(len(spread))
    ends = np.cumsum(table["degree"] + 1)
    for panel, degree, end in zip(kernel_panels, table["degree"].tolist(), ends, strict=True):
        basis, weights = frozen.gauss_lobatto(degree)
        densities[panel, :, end - degree - 1 : end] = basis.at(KERNEL.nodes) / weights
    matrix = densities.reshape(-1, len(nodes))
    return of_fields @ matrix, of_overlap[-1] @ matrix


def _joined(old: sparse.csr_array, block: FloatArray) -> sparse.csr_array:
    return sparse.csr_array(sparse.block_diag([old, sparse.csr_array(block)], format="csr"))

"""The collocation equations of one step, and their exact Jacobian.

With F(t, t') the integral of R(t, s) over s from t' to t, and sigma and gamma as in ``kernels``:

    force(t, t') = int_0^t sigma C(s, t') + int_0^t' gamma F(t', s) + f'(m(t)) m(t')
    dC/dt = -mu C + force                      dF/dt = -mu F + 1 + int_t'^t sigma F(s, t')
    mu = T + force(t, t)                       dm/dt = -mu m + f'(m) + int_0^t sigma m(s)

Unknowns and equations have the axes (stage, field, node). On the diagonal, node 0, C = 1 and
F = 0 are known, so mu takes the place of C there, and the stored overlap over ``overlap_scale``
takes that of F. The share of the integrals over frozen epochs comes from ``archive``.
"""

import numpy as np

from spikescape_core.arrays import FloatArray
from theory.dynamics.adaptive import integrals, jacobian
from theory.dynamics.adaptive.archive import Archive, FrozenEquations
from theory.dynamics.adaptive.basis import SLICE, STAGES, TIME
from theory.dynamics.adaptive.clock import Clock
from theory.dynamics.adaptive.history import ENERGY, MU, OVERLAP, C, F, History
from theory.dynamics.adaptive.integrals import OF_C, OF_F_AFTER, OF_F_BEFORE
from theory.dynamics.adaptive.kernels import GAMMA, SIGMA, Kernels
from theory.dynamics.adaptive.mesh import Mesh
from theory.dynamics.adaptive.quadrature import Rule

_EACH = np.arange(STAGES)


class Equations:
    """The equations for the last step of ``history``, whose values are updated in place.

    ``width`` is that of the widest quadrature piece. :meth:`linearise` must come first.
    """

    def __init__(
        self,
        clock: Clock,
        history: History,
        archive: Archive,
        mesh: Mesh,
        overlap_scale: float,
        width: float,
    ) -> None:
        self.clock, self.history, self.mesh = clock, history, mesh
        self.fields, self.series = history.last_fields, history.series[-1]
        self.overlap_scale, self.rate = overlap_scale, history.steps[-1]["rate"]
        self.growth = np.exp(self.rate * (mesh.times - mesh.start))
        self.temperature = clock.temperature(mesh.epoch, mesh.times)
        self.signal = clock.weighted_signal(mesh.epoch, mesh.times[1:])
        self.kernels, self._rule = Kernels(clock, mesh), Rule.on(mesh, width)
        self.frozen: FrozenEquations | None = None
        self._kernel_values: tuple[FloatArray, FloatArray] | None = None

        # m(t') and the moments of m(s) are each a matrix on the stored overlap followed by 1.
        targets, steps = mesh.nodes[1:], history.steps_in_epoch if archive.size else 1
        self._at_nodes = np.zeros((*targets.shape, STAGES + 2))
        self._echo, plain = integrals.moments_in_time(self._rule, history, targets[:, 0], steps)
        self._in_step = plain[:, -STAGES - 1 :]
        if clock.overlap_moves or archive.size:
            place = history.locate_times(targets["epoch"], targets["since"])
            basis, growth = TIME.at(place["z"]), history.growth_at(place)
            current = place["step"] == len(history) - 1
            known = (history.series[place["step"], OVERLAP] * basis).sum(axis=-1)
            self._at_nodes[..., :-1] = basis * (growth * current)[..., None]
            self._at_nodes[..., -1] = np.where(current, 0, growth * known)
            if archive.size:
                self.frozen = FrozenEquations(archive, history, mesh, place, plain)

    def linearise(self) -> jacobian.Jacobian:
        """Sum the integrals at the present values, and return the Jacobian there."""
        mesh, scale, growth = self.mesh, self.overlap_scale, self.growth[1:]
        self._moments, self._samples = integrals.moments_of_nodes(
            self._rule, self.history, mesh, self._in_step
        )
        self._summed_at, self._moved = self.fields.copy(), False
        kernels, _ = self._evaluated()
        sigma, stored, mu = kernels[SIGMA, 1:], self._stored(), self.series[MU, 1:]

        blocks = np.zeros((STAGES, 2, mesh.size, 2, mesh.size))
        echo = (stored / scale) @ self._echo / growth[:, None]
        origins = self.kernels.origins
        jacobian.subtract_through_kernels(self._moments, echo, kernels, origins, blocks)
        jacobian.add_local_terms(mesh.advection, mu, self._summed_at, blocks)
        blocks[:, F, 0, C, 0] = stored[1:-1] / scale

        time_derivative = mesh.time_derivative[1:, 1:]
        own_node = np.zeros((STAGES, STAGES, mesh.size))
        own_node[..., 1:] = time_derivative[..., None]
        own_node[..., mesh.first_resting :] -= self._in_step[:, 1:] @ sigma[..., None]
        by_overlap = np.zeros((STAGES, STAGES, 2, mesh.size))
        by_overlap[..., F, 0] = time_derivative + np.diag(self.rate + mu)
        if self.clock.overlap_moves:
            field, stiffness = (self.signal(stored[1:-1] * growth, order) for order in (1, 2))
            by_overlap[:, :, C] = (
                self._at_nodes[..., 1:-1].transpose(0, 2, 1) * (-scale * field)[:, None, None]
            )
            pull = (stiffness * growth * scale)[:, None] * (self._at_nodes @ stored)
            by_overlap[_EACH, _EACH, C] -= pull
            echoed = (self._echo[:, 1:-1] @ sigma[..., None])[..., 0] / growth[:, None]
            by_overlap[..., F, 0] -= echoed + np.diag(stiffness)

        steps, gamma = self.history.steps, kernels[GAMMA, 1:]
        cells, values = integrals.factor_derivatives(self._samples, steps, sigma, gamma)
        return jacobian.Jacobian(blocks, jacobian.Couplings(cells, values, own_node, by_overlap))

    def residual(self) -> FloatArray:
        """Return the residual at the present values."""
        kernels = self._evaluated()[0][:, 1:]
        sigma, gamma = kernels[SIGMA], kernels[GAMMA]
        by_kind = kernels.take([SIGMA, GAMMA, SIGMA], axis=0).transpose(1, 0, 2)
        products = (self._moments @ by_kind[..., None])[..., 0]
        sums = products.take([OF_C, OF_F_AFTER], axis=1)
        sums[:, C] += products[:, OF_F_BEFORE]
        if self._moved:
            moves, resting = self.fields - self._summed_at, self.mesh.first_resting
            steps, held = self.history.steps, integrals.nothing_held()
            integrals.add_changes(*self._samples, steps, moves, sigma, gamma, sums, held)
            shares = (self._in_step @ sigma[..., None])[..., 0]
            sums[..., resting:] += (shares @ moves[..., resting:]).transpose(1, 0, 2)

        stored, mu, scale = self._stored(), self.series[MU, 1:], self.overlap_scale
        drive = np.zeros(STAGES)
        if self.clock.overlap_moves:
            field = self.signal(stored[1:-1] * self.growth[1:], 1)
            drive = field / scale + ((stored / scale) @ self._echo * sigma).sum(axis=1)
            sums[:, C] += field[:, None] * (self._at_nodes @ stored)
        sums[:, F] += 1
        if self.frozen:
            force, echo = self.frozen.sources()
            sums[:, C] += force
            drive += echo / scale

        now, derivative = self.fields[:, 1:], self.mesh.time_derivative[1:]
        change = derivative @ (self.fields - self.fields[:, :1]) + mu[:, None] * now
        slopes = now.take(self.mesh.panel_nodes, axis=-1) @ SLICE.derivative[1:].T
        change[..., 1:] += slopes.reshape(2, STAGES, -1) * self.mesh.advection
        residual = np.subtract(change.transpose(1, 0, 2), sums, order="C")
        residual[:, C, 0] -= self.temperature[1:]
        scaled = stored[:-1] / scale
        residual[:, F, 0] = (
            derivative @ scaled + (self.rate + mu) * scaled[1:] - drive / self.growth[1:]
        )
        return residual

    def subtract(self, correction: FloatArray) -> None:
        """Apply a Newton correction."""
        self.fields[:, 1:, 1:] -= correction[:, :, 1:].transpose(1, 0, 2)
        self.series[MU, 1:] -= correction[:, C, 0]
        self.series[OVERLAP, 1:] -= correction[:, F, 0] * self.overlap_scale
        self._moved, self._kernel_values = True, None

    def frozen_correction(self) -> FloatArray:
        """Return the correction to the frozen nodes, given the present values of the others."""
        assert self.frozen
        sigma = self._evaluated()[0][SIGMA, 1:]
        field = self.signal(self.series[OVERLAP, 1:] * self.growth[1:], 1)
        return self.frozen.correction(sigma, self.series[MU, 1:], field)

    def record_observables(self) -> None:
        """Work out the energy and mu from the slices, which gives them at the start as well."""
        m, (_, energies) = self.series[OVERLAP] * self.growth, self._evaluated()
        if self.frozen:
            energies = energies + self.frozen.kernels()[1]
        pull = m * self.clock.weighted_signal(self.mesh.epoch, self.mesh.times)(m, 1)
        # A term of degree p adds -p times its weighted energy to mu.
        force = -self.clock.degrees @ (self.kernels.present * energies)
        self.series[ENERGY] = energies.sum(axis=0) - self.clock.signal(m)
        self.series[MU] = self.temperature + pull + force

    def _evaluated(self) -> tuple[FloatArray, FloatArray]:
        self._kernel_values = self._kernel_values or self.kernels.evaluate(self.fields)
        return self._kernel_values

    def _stored(self) -> FloatArray:
        return np.concatenate([self.series[OVERLAP], (1.0,)])

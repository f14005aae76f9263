"""The model's part of the memory integrals, on the slices of one step.

With D(t, s) = xi'(t, s; C(t, s)), the two kernels are the measures

    sigma = xi''(t, s; C) R(t, s) ds,    gamma = dD(t, s), the full differential in s.

Both are held as densities in a panel's x, which runs towards the past, at Gauss nodes. gamma has
a point mass where the weights jump, and one at s = 0, where D jumps up from nothing. A start from
equilibrium gives sigma a point mass at s = 0. Each is held as one more panel, of equal values.
"""

import numpy as np

from spikescape_core.arrays import FloatArray
from theory.dynamics.adaptive.basis import DEGREE, KERNEL, KERNEL_WEIGHTS, SLICE
from theory.dynamics.adaptive.clock import Clock
from theory.dynamics.adaptive.lanes import looping
from theory.dynamics.adaptive.mesh import Mesh

# From the values at a panel's nodes to values, and to x-derivatives, at its kernel nodes.
VALUE = SLICE.at(KERNEL.nodes)
SLOPE = VALUE @ SLICE.derivative
# The kernels, their derivatives by C, and xi'': that of sigma by dF/dx, and of -gamma by dC/dx.
SIGMA, GAMMA, SIGMA_BY_C, GAMMA_BY_C, CURVATURE = range(5)
# What the protocol gives a node: the weight at s, its rise there, and 1 / T at s = 0.
WEIGHT, RISE, ORIGIN = range(3)

_TO_KERNEL_NODES = np.array([VALUE.T, SLOPE.T, SLOPE.T])[:, None]


class Kernels:
    """The kernels of one step, as functions of its C and F.

    ``origins`` are the nodes at which epochs begin, and ``present`` the weights over (degree, time
    node).
    """

    def __init__(self, clock: Clock, mesh: Mesh) -> None:
        self._clock = clock
        panels, epochs = len(mesh.panels), np.arange(mesh.first_epoch, mesh.epoch + 1)
        self.origins = DEGREE * np.searchsorted(-mesh.panels["epoch"], -epochs, side="right")
        self._nodes = np.vstack([mesh.panel_nodes, self.origins[:, None].repeat(DEGREE + 1, 1)])
        self.present = clock.noise_weights(mesh.epoch, mesh.times)

        protocol = np.zeros((3, *self.present.shape, *self._nodes.shape))
        if clock.weights_vary:
            # Through shared ends, or gamma would gain a stray mass wherever two panels meet.
            points = mesh.points(mesh.times)
            earlier = clock.noise_weights(points["epoch"], points["since"])
            protocol[WEIGHT, :, :, :panels] = earlier @ VALUE.T
            protocol[RISE, :, :, :panels] = (earlier[..., :1] - earlier) @ SLOPE.T
        else:
            protocol[WEIGHT, :, :, :panels] = self.present[..., None, None]
        protocol[RISE, :, :, panels:] = clock.weight_jumps[:, None, epochs, None]
        protocol[ORIGIN, :, :, panels] = 0.0 if mesh.first_epoch else clock.beta
        self._protocol = protocol.reshape(3, *self.present.shape, -1)
        self._quadrature = np.zeros(self._nodes.shape)
        self._quadrature[:panels], self._quadrature[panels:] = KERNEL_WEIGHTS, 1 / (DEGREE + 1)

    def evaluate(self, fields: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return :func:`kernel_values` for C and F, given over (field, time node, node)."""
        at_nodes = fields.take(self._nodes, axis=-1)[[0, 0, 1]] @ _TO_KERNEL_NODES
        at_nodes = at_nodes.reshape(3, fields.shape[1], -1)
        quadrature = self._quadrature.ravel()
        return kernel_values(self._clock, self.present, self._protocol, quadrature, at_nodes)


def kernel_values(
    clock: Clock,
    present: FloatArray,
    protocol: FloatArray,
    quadrature: FloatArray,
    fields: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the kernels over (kind, time node, node), and the noise's share of the energy.

    That is over (degree, time node), and lacks the weight at t. ``fields`` holds C, dC/dx and
    dF/dx. ``protocol`` has the axes (kind, degree, time node, node), and its time axis may be 1.
    """
    kernels, energies = np.zeros((5, *fields.shape[1:])), np.zeros(present.shape)
    _add_terms(
        clock.degrees, clock.variances, present, protocol, quadrature, fields, kernels, energies
    )
    return kernels, energies


@looping
def _add_terms(
    degrees: np.ndarray,
    variances: FloatArray,
    present: FloatArray,
    protocol: FloatArray,
    quadrature: FloatArray,
    fields: FloatArray,
    kernels: FloatArray,
    energies: FloatArray,
) -> None:
    for d in range(len(degrees)):
        p = degrees[d]
        for i in range(fields.shape[1]):
            now, row = present[d, i], i % protocol.shape[2]
            for k in range(fields.shape[2]):
                c, c_slope, f_slope = fields[0, i, k], fields[1, i, k], fields[2, i, k]
                weight, rise = protocol[WEIGHT, d, row, k], protocol[RISE, d, row, k]
                origin = protocol[ORIGIN, d, row, k]
                base = p * variances[d]
                for _ in range(p - 3):
                    base *= c
                square = base * c if p > 2 else base
                first, second, third = square * c, (p - 1) * square, (p - 1) * (p - 2) * base
                kernels[SIGMA, i, k] += now * (weight * second * f_slope + origin * first)
                kernels[GAMMA, i, k] += now * (rise * first - weight * second * c_slope)
                kernels[SIGMA_BY_C, i, k] += now * (weight * third * f_slope + origin * second)
                kernels[GAMMA_BY_C, i, k] += now * (rise * second - weight * third * c_slope)
                kernels[CURVATURE, i, k] += now * weight * second
                energies[d, i] -= quadrature[k] * first * (weight * f_slope + origin * c / p)

"""The vector functions of the long-time solver, against numpy and exact arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

from theory.dynamics.adaptive.basis import SLICE, TIME
from theory.dynamics.adaptive.lane_functions import exp, interpolated, lagrange, log_ratio, summed
from theory.dynamics.adaptive.lanes import add_to, loader, next_positive, store

eight, on_slice, in_time = loader(8), lagrange(SLICE), lagrange(TIME)
ROUNDING = np.finfo(float).eps


def lanes(low, high):
    return arrays(float, 8, elements=st.floats(low, high, allow_subnormal=False))


@njit
def exponentials(x):
    out = np.empty(8)
    store(out, (0,), exp(eight(x, (0,))))
    return out


@njit
def logarithms(a, b):
    out = np.empty(8)
    store(out, (0,), log_ratio(eight(a, (0,)), eight(b, (0,))))
    return out


@settings(deadline=None)
@given(lanes(-699, 699))
def test_the_exponential(x):
    assert np.all(np.abs(exponentials(x) / np.exp(x) - 1) <= (3 + np.abs(x)) * ROUNDING)


@settings(deadline=None)
@given(lanes(-46, 46), lanes(-46, 46))
def test_the_logarithm_keeps_its_digits_at_every_scale(log_a, log_b):
    a, b = np.exp(log_a), np.exp(log_b)
    with localcontext(prec=80):
        pairs = zip(map(Decimal, a), map(Decimal, b), strict=True)
        exact = [float(((1 + p) / (1 + q)).ln()) for p, q in pairs]
    np.testing.assert_allclose(logarithms(a, b), exact, rtol=6 * ROUNDING, atol=0)


def test_interpolation_and_its_transpose():
    @njit
    def both(values, z, x, weights):
        at_points, at_nodes = np.empty(8), np.ones(15)
        polynomials = in_time(eight(z, (0,))), on_slice(eight(x, (0,)))
        store(at_points, (0,), interpolated(values, (0, 2), polynomials))
        add_to(at_nodes, (1,), summed(polynomials[1], eight(weights, (0,))))
        return at_points, at_nodes

    rng = np.random.default_rng(0)
    values, (z, x, weights) = rng.normal(size=(7, 20)), rng.uniform(-1, 1, (3, 8))
    x[0], z[1] = SLICE.nodes[3], TIME.nodes[0]
    at_points, at_nodes = both(values, z, x, weights)
    expected = np.einsum("qi,ij,qj->q", TIME.at(z), values[:, 2:15], SLICE.at(x))
    assert at_points == pytest.approx(expected, abs=1e-13)
    assert at_nodes - 1 == pytest.approx([0, *(weights @ SLICE.at(x)), 0], abs=1e-13)


def test_the_next_positive_lane():
    find = njit(lambda values, index: next_positive(eight(values, (0,)), index))
    values = np.array([1.0, 0, -1, 2, np.nan, 0, 3, 0])
    assert [find(values, index) for index in range(8)] == [3, 3, 3, 6, 6, 6, 8, 8]

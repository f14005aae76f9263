"""The long-time solver against closed forms and known limits."""

import numpy as np
import pytest
from scipy.special import ive

from spikescape import Model, Schedule, theory

FRACTIONS = np.array([0, 1e-5, 1e-3, 0.01, *np.linspace(0.05, 0.95, 13), 0.99, 0.999, 0.9999, 1])
THREE_SPIN = Model.pspin(3)


def worst_errors(solution, exact):
    t = np.append(np.geomspace(1e-3, solution.t_max, 160), np.linspace(0.9, 1, 40) * solution.t_max)
    pairs = t[:, None], t[:, None] * FRACTIONS
    arguments = {"energy": [t], "overlap": [t], "mu": [t], "correlation": pairs, "response": pairs}
    return {
        name: np.abs(getattr(solution, name)(*times) - getattr(exact, name)(*times)).max()
        for name, times in arguments.items()
    }


@pytest.mark.parametrize(
    ("tol", "t_max"),
    [
        (1e-3, 1e3),
        (1e-6, 1e4),
        pytest.param(1e-9, 10, marks=pytest.mark.slow),
        pytest.param(1e-11, 10, marks=pytest.mark.slow),
        pytest.param(1e-7, 1e7, marks=pytest.mark.slow),
    ],
)
def test_errors_follow_the_tolerance(quadratic, tol, t_max):
    errors = worst_errors(theory.dmft(quadratic().model, t_max=t_max, tol=tol), quadratic())
    assert errors.pop("response") < 100 * tol
    assert max(errors.values()) < tol


@pytest.mark.parametrize(
    ("k", "m0", "t_max", "tol"),
    [
        (0, 0, 100, 1e-4),
        pytest.param(2, 1e-3, 20, 1e-5, marks=pytest.mark.slow),
        (0.7, -1, 10, 1e-6),
        pytest.param(0, 0, 1e5, 1e-5, marks=pytest.mark.slow),
        pytest.param(1.1, 1e-40, 1e4, 1e-4, marks=pytest.mark.slow),
    ],
)
def test_the_error_estimate_is_a_close_bound(quadratic, k, m0, t_max, tol):
    exact = quadratic(k, m0)
    solution = theory.dmft(exact.model, t_max=t_max, m0=m0, tol=tol, estimate_error=True)
    errors = worst_errors(solution, exact)
    for name, bound in solution.error.items():
        assert errors[name] <= bound <= 10 * errors[name] + tol / 10, name


def test_a_tiny_overlap_keeps_its_relative_accuracy():
    """Past the transient, m = m0 (1 - 1/k^2) exp((k + 1/k) t) / sqrt(I_1(4t) / 2t)."""
    k, t = 3, np.linspace(30, 480, 20)
    solution = theory.dmft(Model({2: 0.5}, {2: k / 2}), t_max=t[-1], m0=1e-300)
    exact = 1e-300 * (1 - k**-2) * np.exp((k + 1 / k - 2) * t) / np.sqrt(ive(1, 4 * t) / (2 * t))
    np.testing.assert_allclose(solution.overlap(t), exact, rtol=1e-5)


def test_a_weight_at_zero_temperature_only_changes_the_clock(quadratic):
    exact, weight = quadratic(1.5, 0.01), Schedule.steps({0: 0.5, 6: 2, 50: 1})
    solution = theory.dmft(exact.model, t_max=60, m0=0.01, weights={2: weight}, tol=1e-5)
    t = np.linspace(0, 60, 61)

    def clock(t):
        return np.interp(t, [0, 6, 50, 60], [0, 3, 91, 101])

    tw = t[:, None] * FRACTIONS
    expected = exact.correlation(clock(t)[:, None], clock(tw))
    np.testing.assert_allclose(solution.correlation(t[:, None], tw), expected, atol=1e-5)
    np.testing.assert_allclose(solution.energy(t), exact.energy(clock(t)), atol=1e-5)
    np.testing.assert_allclose(solution.mu(t), weight(t) * exact.mu(clock(t)), atol=1e-5)


def test_a_field_alone_drives_the_overlap():
    """In a liquid m tends to the root of m = chi h, with chi = (1 - q) / T and q of order h^2."""
    solution = theory.dmft(Model({3: 0.5}, {1: 1e-9}), t_max=40, temperature=2.0)
    assert solution.overlap(40) == pytest.approx(0.5e-9, rel=1e-6)


def test_a_liquid_reaches_the_annealed_energy():
    solution = theory.dmft(THREE_SPIN, t_max=1e3, temperature=0.7)
    assert solution.energy(1e3) == pytest.approx(-0.5 / 0.7, abs=1e-8)


@pytest.mark.parametrize(
    ("temperature", "t_max"), [(0.7, 100), pytest.param(0.613, 1e6, marks=pytest.mark.slow)]
)
def test_equilibrium_stays_stationary(temperature, t_max):
    solution = theory.dmft(
        THREE_SPIN, t_max=t_max, temperature=temperature, initial_temperature=temperature, tol=1e-7
    )
    lag = np.geomspace(1e-3, t_max, 60)
    correlation = solution.correlation(t_max, t_max - lag)
    np.testing.assert_allclose(correlation, solution.correlation(lag, 0), atol=1e-6)
    response = solution.integrated_response(t_max, t_max - lag)
    np.testing.assert_allclose(response, (1 - correlation) / temperature, atol=1e-7)
    np.testing.assert_allclose(solution.energy(lag), -0.5 / temperature, atol=1e-7)


@pytest.mark.parametrize(
    ("delta2", "m0", "t_max"),
    [(0.4, 0.01, 300), pytest.param(0.6, 1e-40, 1e6, marks=pytest.mark.slow)],
)
def test_recovery_ends_in_the_bayes_state(delta2, m0, t_max):
    model = Model.matrix_tensor(3, delta2=delta2, delta_p=1)
    solution = theory.dmft(model, t_max=t_max, temperature=1, m0=m0, tol=1e-5)
    m = solution.overlap(t_max)
    assert m > 0.5
    assert m == pytest.approx((1 - m) * model.f(m, 1), abs=1e-6)
    assert solution.energy(t_max) == pytest.approx(-model.xi(1.0), abs=1e-6)
    assert solution.mu(t_max) == pytest.approx(1 + model.xi(1.0, 1), abs=1e-6)


@pytest.mark.parametrize("t_max", [1e7, pytest.param(1e9, marks=pytest.mark.slow)])
def test_the_three_spin_ages_towards_its_threshold(t_max):
    solution = theory.dmft(THREE_SPIN, t_max=t_max, tol=1e-7)
    t = np.geomspace(1e3, 1e7, 5)
    powers = (t[:, None] / 1e3) ** -np.array([0, 2 / 3, 1, 4 / 3, 5 / 3])
    limit, amplitude = np.linalg.solve(powers, solution.energy(t))[:2]
    assert limit == pytest.approx(-((4 / 3) ** 0.5), abs=1e-10)
    assert 100 * amplitude == pytest.approx(0.32299, abs=1e-5)
    assert (solution.energy(t_max) - limit) * t_max ** (2 / 3) == pytest.approx(0.32299, abs=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("tol", [1e-6, 1e-8])
def test_the_three_spin_forgets_its_start_with_the_exponent_0_3573(tol):
    t = np.logspace(2, 10, 9)
    c = theory.dmft(THREE_SPIN, t_max=t[-1], tol=tol).correlation(t, 0)
    exponents = -np.diff(np.log10(c))
    assert exponents[[0, 4, 7]] == pytest.approx([0.37036, 0.35782, 0.35739], abs=2e-5)
    limit = np.polyfit(t[4:-1] ** (-1 / 3), exponents[4:], 1)[1]
    assert limit == pytest.approx(0.35735, abs=3e-5)


def test_nothing_moves_long_after_an_escape():
    """The integrals must resolve the escape, however short it is beside the time since."""
    model = Model.matrix_tensor(3, delta2=0.3, delta_p=1)
    solution = theory.dmft(model, t_max=1e8, m0=1e-6)
    tw = np.linspace(0, 2 * solution.escape_time(0.5), 200)
    c = solution.correlation(np.geomspace(1e3, 1e8, 100)[:, None], tw)
    assert np.ptp(c, axis=0).max() < 3e-6


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scaling_the_energy_scales_time(scale):
    def solved(s):
        model = Model({2: 0.1 * s**2, 12: 0.05 * s**2}, {1: 0.1 * s, 12: 0.2 * s})
        return theory.dmft(model, t_max=1 / s, temperature=0.3 * s, m0=1)

    scaled, plain = solved(scale), solved(1)
    assert scaled.energy(1 / scale) == pytest.approx(scale * plain.energy(1), rel=1e-7)
    assert scaled.overlap(1 / scale) == pytest.approx(plain.overlap(1), rel=1e-7)


def test_the_past_of_a_late_escape_keeps_its_accuracy():
    """The escape leaves a sharp mark deep in a long span, where coarse quadrature goes astray."""
    model = Model.matrix_tensor(3, delta2=0.6, delta_p=1.0)
    run = {"t_max": 1e5, "temperature": 1, "m0": 1e-40}
    loose, tight = (theory.dmft(model, tol=tol, **run) for tol in (1e-4, 1e-6))
    t = np.geomspace(1e4, 1e5, 50)[:, None]
    tw = t * (1 - np.geomspace(1e-5, 1, 30))
    np.testing.assert_allclose(loose.correlation(t, tw), tight.correlation(t, tw), atol=1e-4)
    assert loose.energy(1e5) == pytest.approx(-model.xi(1.0), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("tol", [1e-4, 1e-5, 1e-6])
def test_a_loose_tolerance_reaches_old_ages_too(quadratic, tol):
    exact, t = quadratic(), np.geomspace(1e6, 1e9, 40)
    solution = theory.dmft(exact.model, t_max=1e9, tol=tol)
    np.testing.assert_allclose(
        solution.correlation(t, t / 5), exact.correlation(t, t / 5), atol=tol
    )
    glass = theory.dmft(Model.pspin(3), t_max=1e9, tol=tol)
    assert glass.energy(1e9) + (4 / 3) ** 0.5 == pytest.approx(0.323e-6, rel=0.01)


def test_a_slow_liquid_stays_in_equilibrium_at_the_loosest_tolerance():
    t, temperature = np.geomspace(1e7, 1e12, 20), 0.62
    liquid = theory.dmft(THREE_SPIN, t_max=1e12, temperature=temperature, tol=1e-3)
    np.testing.assert_allclose(liquid.energy(t), -THREE_SPIN.xi(1.0) / temperature, rtol=1e-4)
    np.testing.assert_allclose(liquid.integrated_response(t, 0), 1 / temperature, rtol=1e-3)


def test_a_high_degree_ages_to_its_threshold_at_the_loosest_tolerance():
    p = 16
    glass = theory.dmft(Model({p: 0.5}), t_max=1e7, tol=1e-3)
    assert glass.energy(1e7) == pytest.approx(-((2 * (p - 1) / p) ** 0.5), abs=1e-5)

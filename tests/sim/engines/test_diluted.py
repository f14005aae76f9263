"""The diluted engine: its polynomial, its covariance, its limits, and localisation."""

from functools import reduce

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard

from sim.engines.diluted import DilutedEngine
from sim.engines.space import Space
from sim.methods.integrators import Conditions, Kicks, averaged_step, observe
from sim.methods.step_size import Rehearsal
from sim.objective import Objective
from spikescape import ConvergenceError, MemoryBudgetError, Model, algorithms, sim, theory
from spikescape_core.protocol import RunProtocol

PSPIN = Model.pspin(3)
# The units 1, i, j and k as complex matrices, whose trace is twice the real part.
UNITS = np.array([[[1, 0], [0, 1]], [[1j, 0], [0, -1j]], [[0, 1], [-1, 0]], [[0, 1j], [1j, 0]]])


def drawn(noise, n, connectivity, seed=0):
    return DilutedEngine(noise, n, connectivity, np.random.default_rng(seed))


def by_matrices(term, x):
    """The polynomial from its definition, in double precision."""
    tiles, p, _ = term.starts.shape
    rows = term.flips[..., None] * x[(term.starts[..., None] + np.arange(64)) % x.size]
    components = (hadamard(4) / 2 @ rows.reshape(tiles, p, 4, 4, 64)).reshape(tiles, p, 4, 256)
    q = np.einsum("tlci,cab->ltiab", components, UNITS)
    total = 0.0
    for turn, signs in enumerate(term.signs.reshape(tiles, -1, 256).swapaxes(0, 1)):
        product = reduce(np.matmul, [np.roll(q[leg], -16 * turn * leg, 1) for leg in range(p)])
        total += np.sum(signs * np.trace(product, axis1=2, axis2=3).real / 2)
    return term.scale * total


@settings(max_examples=15, deadline=None)
@given(st.sampled_from([2, 3, 4, 6]), st.integers(256, 3000), st.floats(-20, 20))
def test_value_and_gradient_are_those_of_the_definition(p, n, log_size):
    engine, size = drawn({p: 0.7}, n, 40), 10**log_size
    x, direction = size * np.random.default_rng(n).standard_normal((2, n))
    value, gradient = engine.evaluate(x, {p: 2.0})
    h, term, close = 1e-5, engine.terms[p], 1e-4 * size**p * n**0.5
    assert value == pytest.approx(by_matrices(term, x), abs=close)
    slope = (by_matrices(term, x + h * direction) - by_matrices(term, x - h * direction)) / (2 * h)
    assert gradient @ direction == pytest.approx(2 * slope, abs=10 * close)


@pytest.mark.parametrize("kind", ["gaussian", "ones", "sorted", "half empty"])
def test_covariance_holds_for_points_with_structure(kind):
    model, n, q, draws = Model({2: 0.3, 3: 0.5, 4: 0.2}), 1000, 0.7, 1500
    z, other = np.random.default_rng(1).standard_normal((2, n))
    x = {"gaussian": z, "ones": np.ones(n), "sorted": np.sort(z), "half empty": z * (other > 0)}
    x = x[kind] * n**0.5 / np.linalg.norm(x[kind])
    across = other - x * (x @ other) / n
    y = q * x + (n * (1 - q * q)) ** 0.5 * across / np.linalg.norm(across)
    engines = (drawn(model.noise, n, 32, seed) for seed in range(draws))
    weights = dict.fromkeys(model.degrees, 1.0)
    answers = [(e.evaluate(x, weights), e.evaluate(y, weights)) for e in engines]
    values = np.array([h * k for (h, _), (k, _) in answers]) / n
    slopes = np.array([g @ k for (_, g), (_, k) in answers]) / n
    assert abs(values.mean() - model.xi(q)) < 4 * values.std() / draws**0.5
    assert slopes.mean() == pytest.approx(model.xi(q, 1), rel=0.015)


def test_descent_follows_the_theory_with_a_bias_that_falls_with_the_connectivity():
    def bias(model, connectivity):
        options = {"engine": "diluted", "connectivity": connectivity, "samples": 4}
        run = sim.gradient_descent(model, 30_000, dt=0.1, steps=50, **options)
        law = theory.discrete_dmft(model, dt=0.1, steps=50)
        return run.energy[:, -1].mean().item() - law.energy.values[-1]

    # A site of the 2-spin has K / 2 neighbours, and the spectrum of such a graph ends at 1 - 1 / K.
    assert bias(Model.pspin(2), 64) == pytest.approx(1 / 64, rel=0.3)
    assert abs(bias(Model.pspin(2), 768)) < 0.004
    assert abs(bias(PSPIN, 1280)) < 0.003


def test_the_default_connectivity_holds_many_small_samples():
    options = {"t_max": 40, "dt": 0.1, "temperature": 0.5, "samples": 8}
    run = sim.langevin(PSPIN, 4096, engine="diluted", **options).energy.sel(time=slice(20, None))
    law = theory.dmft(PSPIN, t_max=40, temperature=0.5, tol=1e-3).energy(run.time.values)
    assert abs((run - law).mean("time")).max() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("model", [Model.pspin(4), Model({3: 0.25, 4: 0.25})])
def test_the_default_connectivity_holds_a_long_run_of_degree_four(model):
    shared = {"t_max": 300, "temperature": 0.4}
    run = sim.langevin(model, 4096, dt=0.1, engine="diluted", samples=2, **shared)
    late = run.energy.sel(time=slice(150, None))
    law = theory.dmft(model, tol=1e-3, **shared).energy(late.time.values)
    assert abs((late - law).mean("time")).max() < 0.01


@pytest.mark.parametrize("breakpoints", [(), (12.03, 12.5)])
def test_averaged_kicks_keep_the_stationary_energy_closer_than_heun(breakpoints):
    glass, hot = Model.pspin(2), 2.0
    protocol = RunProtocol.create(glass, temperature=hot, breakpoints=breakpoints)
    heun = Rehearsal(glass, protocol, 20)
    errors = [
        abs(scheme.pair(0.0, 0.125, 20)[0]["energy"][-1] + glass.xi(1.0) / hot)
        for scheme in (heun, heun.for_a_long_run())
    ]
    assert errors[1] < min(0.2 * errors[0], 1e-3)


def test_averaged_kicks_diffuse_at_the_temperature_from_the_first_and_over_uneven_steps():
    """Each step's noise is an axis of its own, so a squared norm is a variance."""
    temperature, steps = 0.7, [0.025, 0.1, 0.1, 0.03, 0.07, 0.1]
    first, *noises = np.eye(len(steps))
    kicks, x = Kicks(), np.sqrt(2 * temperature * steps[0]) * first
    kicks.after_a_whole_kick(steps[0], temperature, first)
    variances = [x @ x]
    for dt, noise in zip(steps[1:], noises, strict=True):
        x = x + kicks.averaged(dt, temperature, noise)
        variances.append(x @ x)
    assert variances == pytest.approx(2 * temperature * np.cumsum(steps))


def test_an_averaged_step_is_the_tangent_move_and_a_multiple_of_x():
    rng, n, dt = np.random.default_rng(0), 500, 0.1
    space = Space.whole(n, rng)
    objective, now = (
        Objective.of_model(PSPIN, space, drawn({3: 0.5}, n, 160)),
        Conditions(1, {3: 1}),
    )
    point, kick = observe(objective, space.uniform(rng), now), 0.3 * space.gaussian(rng) + 0.1
    moved = averaged_step(objective, point, dt, now, kick)
    assert moved @ moved == pytest.approx(n)
    assert moved @ point.x > 0
    move = space.tangent(kick, point.x) - dt * point.tangent_gradient
    np.testing.assert_allclose(space.tangent(moved, point.x), move, atol=1e-12)
    with pytest.raises(ValueError, match="leaves the sphere"):
        averaged_step(objective, point, dt, now, 10 * kick)


def test_a_long_gaussian_vector_is_the_one_that_numpy_draws():
    n, (ours, numpys) = 100_000, map(np.random.default_rng, (0, 0))
    space = Space.without_signal(n)
    for _ in range(2):
        np.testing.assert_allclose(space.gaussian(ours), numpys.standard_normal(n), rtol=1e-12)


def test_results_name_the_approximation_and_auto_never_takes_it():
    run = sim.gradient_descent(Model({3: 0.5, 4: 0.5}), 777, dt=0.05, steps=2, engine="diluted")
    assert (run.attrs["engine"], run.attrs["law"]) == ("diluted", "approximate")
    assert '"connectivity": 1024' in run.attrs["settings"]
    assert "approximate" in repr(sim.draw(PSPIN, 500, engine="diluted"))
    with pytest.raises(MemoryBudgetError, match=r"no exact engine fits.*'diluted'"):
        sim.langevin(PSPIN, 2**16, t_max=1000, temperature=0.5)


def test_threads_and_workers_change_nothing():
    def run(threads, **options):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        return sim.gradient_descent(
            PSPIN, 2**16, dt=0.1, steps=3, engine="diluted", samples=2, **options
        )

    before = numba.get_num_threads()
    try:
        assert run(1).equals(run(2, workers=1))
        assert run(1).equals(run(2, workers=2))
    finally:
        numba.set_num_threads(before)


def test_an_algorithm_runs_alike_on_opaque_vectors_and_on_coordinates():
    ball = algorithms.heavy_ball(0.05, 0.7)
    opaque, plain = (
        sim.run(ball, PSPIN, 20_000, steps=30, engine="diluted", coordinates=c)
        for c in (False, True)
    )
    np.testing.assert_allclose(opaque.energy, plain.energy, atol=1e-5)
    law = theory.run(ball, PSPIN, steps=30)
    assert abs(opaque.energy - law.energy).max() < 0.02


@pytest.mark.parametrize(("n", "gap"), [(8000, 0.035), (20_000, 0.025)])
def test_a_run_that_localises_stops_with_its_sound_steps(n, gap):
    """The smaller system gathers on a share of its sites, long before any one stands out."""
    with pytest.raises(ConvergenceError, match=r"localised.*connectivity from 160") as caught:
        sim.gradient_descent(PSPIN, n, dt=0.1, steps=1000, engine="diluted", connectivity=160)
    energy = caught.value.partial.energy.values[0]
    law = theory.dmft(PSPIN, t_max=100, tol=1e-4).energy(0.1 * np.arange(energy.size))
    assert 30 < energy.size < 1000
    assert np.abs(energy - law)[30:].max() < gap


@pytest.mark.parametrize(
    ("model", "n", "options", "message"),
    [
        (PSPIN, 1000, {"connectivity": 8}, "too low for noise of degree 3.*at least 160"),
        (PSPIN, 1000, {"connectivity": 0}, "at least 160"),
        (Model({2: 1, 5: 1}), 1000, {"connectivity": 256}, "degree 5.*at least 512"),
        (PSPIN, 1000, {"connectivity": 200.5}, "whole number from 160"),
        (PSPIN, 1000, {"connectivity": 1e30}, "connectivity"),
        (PSPIN, 100, {}, "nearest that works is n=384"),
        (PSPIN, 1e12, {}, "nearest that works is n=2147483648"),
        (PSPIN, 1e9, {}, "lower n or connectivity"),
        (Model.pspin(7), 1000, {}, "degrees up to 6"),
        (PSPIN, 1000, {"engine": "auto", "connectivity": 256}, "needs engine='diluted'"),
    ],
)
def test_bad_input_names_the_limit(model, n, options, message):
    with pytest.raises(ValueError, match=message):
        sim.langevin(model, n, t_max=1, **{"engine": "diluted", **options})


def test_what_needs_the_trace_is_refused():
    instance = sim.draw(Model.tensor_pca(3, snr=3), 500, engine="diluted")
    with pytest.raises(ValueError, match="no partial trace"):
        instance.partial_trace(3)
    with pytest.raises(ValueError, match="diluted engine does not have"):
        sim.search(instance, method=sim.Replicated(replicas=4))
    with pytest.raises(ValueError, match="the instance has 640"):
        sim.langevin(instance, t_max=1, connectivity=256)

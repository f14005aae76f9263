"""The parts of the long-time solver."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spikescape import Model, Schedule, theory
from theory.dynamics.adaptive import integrals, newton
from theory.dynamics.adaptive.archive import Archive
from theory.dynamics.adaptive.basis import KERNEL, KERNEL_WEIGHTS, SLICE
from theory.dynamics.adaptive.clock import Clock
from theory.dynamics.adaptive.equations import Equations
from theory.dynamics.adaptive.history import History
from theory.dynamics.adaptive.mesh import FAR, NEAR, Mesh
from theory.dynamics.adaptive.quadrature import Rule

WEIGHTS = {3: Schedule.ramp({0: 0.5, 1: 1.2, 9: 0.3}), 2: Schedule.steps({0: 1, 1: 0.7})}


@pytest.mark.parametrize(
    ("signal", "start"),
    [({1: 0.2, 2: 0.6, 3: 0.3}, {"m0": 0.3}), ({}, {"initial_temperature": 2.0})],
)
def test_the_jacobian_inverts_a_difference_of_residuals(signal, start):
    model = Model({2: 0.2, 3: 0.4}, signal)
    solution = theory.dmft(model, t_max=2, temperature=0.2, weights=WEIGHTS, tol=1e-4, **start)
    past = solution._path
    clock, age = Clock(solution._problem, np.array([0, 1, 9.0]), past.tau0), past.steps[-1]["end"]
    mesh = Mesh.coarsest(1, clock.lengths[:1], age, 1.6 * age, age / 3)
    mesh = mesh.split(np.full(len(mesh.panels), True))
    trial = past.with_step(mesh, 0.1, clock.bounds)
    newton.predict(past, trial, mesh, 0.3)
    equations = Equations(clock, trial, Archive.of(clock, past), mesh, overlap_scale=0.5, width=2.0)
    jacobian = equations.linearise()
    direction = np.random.default_rng(0).normal(size=equations.residual().shape)
    equations.subtract(-1e-6 * direction)
    ahead = equations.residual()
    equations.subtract(2e-6 * direction)
    difference = (ahead - equations.residual()) / 2e-6
    np.testing.assert_allclose(jacobian.solve(difference, 0.0), direction, atol=1e-3)


meshes = st.builds(
    lambda earlier, start, growth, near: Mesh.coarsest(
        len(earlier),
        np.exp(earlier),
        math.exp(start),
        math.exp(start) * (1 + growth),
        math.exp(start) * near,
    ).fitted(lambda mesh: mesh.widths / 3, most_panels=100),
    earlier=st.lists(st.floats(-5, 12), max_size=2),
    start=st.floats(-2, 20),
    growth=st.floats(0.01, 1),
    near=st.floats(1e-3, 1 / 3),
)


def only_step(mesh):
    return History.empty(1.0).with_step(mesh, 0.0, np.zeros(mesh.epoch + 1))


@given(meshes)
def test_a_look_up_inverts_the_motion_of_the_nodes(mesh):
    x = SLICE.nodes[1:-1]
    place = only_step(mesh).locate(mesh.points(mesh.times[1:])[..., 1:-1])
    assert np.all(place["panel"] == np.arange(len(mesh.panels))[:, None])
    assert np.abs(place["x"] - x).max() < 1e-9


@settings(deadline=None)
@given(meshes)
def test_every_target_integrates_a_kernel_over_the_whole_past(mesh):
    history, lengths = History.empty(1.0), Rule.on(mesh, 1.5).lengths.tolist()
    for epoch, end in enumerate([*lengths, mesh.start]):
        whole = Mesh.coarsest(epoch, lengths[:epoch], 0.0, end, 0.0)
        history = history.with_step(whole, 0.0, np.zeros(epoch + 1))
    history = history.with_step(mesh, 0.0, history.origins)
    history.fields[:] = 1
    rule = Rule.on(mesh, 1.5)
    _, in_step = integrals.moments_in_time(rule, history, mesh.nodes[1:, 0], 1)
    moments, _ = integrals.moments_of_nodes(rule, history, mesh, in_step)
    density = np.exp(KERNEL.nodes)
    spread = np.tile(density, len(mesh.panels))
    exact = len(mesh.panels) * KERNEL_WEIGHTS @ density
    np.testing.assert_allclose(moments[:, 0, :, : len(spread)] @ spread, exact, rtol=1e-6)


def test_few_steps_are_wasted_after_a_jump(monkeypatch):
    attempts, solve = [], newton.solve
    monkeypatch.setattr(newton, "solve", lambda *args: attempts.append(1) or solve(*args))
    solution = theory.dmft(Model({2: 0.2, 3: 0.4}), t_max=5, weights=WEIGHTS, tol=1e-5)
    assert len(attempts) <= 1.2 * len(solution._path)


def test_a_mesh_starts_from_the_edges_of_the_step_before():
    def inner_edges(mesh, zone, name):
        return mesh.points(mesh.times[-1:])[0, mesh.panels["zone"] == zone][1:, 0][name]

    earlier = Mesh.coarsest(0, [], 300.0, 600.0, 100.0).fitted(lambda m: m.widths / 1.5, 100)
    later = Mesh.coarsest(0, [], 600.0, 1200.0, 200.0).cut_like(earlier.panels)
    for zone, kept in ((NEAR, "until"), (FAR, "since")):
        assert len(inner_edges(earlier, zone, kept)) > 1
        assert inner_edges(later, zone, kept) == pytest.approx(inner_edges(earlier, zone, kept))


def test_the_growth_rate_of_a_step_leaves_the_moments_of_the_others_alone():
    # A batch's points in other steps have no weight, however large rate (s - start) is for them.
    history = History.empty(1.0)
    for start, end in ((0.0, 1e4), (1e4, 1e4 + 500), (1e4 + 500, 2e4), (2e4, 3e4)):
        mesh = Mesh.coarsest(0, [], start, end, start / 3)
        history = history.with_step(mesh, 0.0, np.zeros(1))
    history.series[[0, 2, 3]] = 1  # The overlap is 0 in the step that has a rate.

    def moments(rate):
        history.steps["rate"][1] = rate
        return integrals.moments_in_time(Rule.on(mesh, 1.5), history, mesh.nodes[1:, 0], 1)[0]

    expected = moments(0.0)
    for rate in np.linspace(0.5, 1, 1000):
        np.testing.assert_array_equal(moments(rate), expected)

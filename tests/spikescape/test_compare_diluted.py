"""Verdicts on the diluted engine, whose biases are measured by reruns."""

import json

import numpy as np
import pytest
import xarray as xr

from spikescape import Model, algorithms, compare, load, save
from spikescape.comparison.allowance import STEP_SAFETY
from spikescape.comparison.reruns import Bias

GLASS = Model.pspin(3)
THERMAL = {"temperature": 0.5, "dt": 0.1, "engine": "diluted"}
SHORT = {"n": 4096, "t_max": 12, "times": range(13), **THERMAL}


def measured_bias(result):
    return json.loads(result.to_dataset().attrs["settings"])["connectivity_bias"]


def test_a_thermal_run_agrees_and_prints_its_bias(tmp_path):
    result = compare(GLASS, **SHORT)
    assert result.agrees is True
    assert "bias at connectivity 640, measured against 320" in repr(result)
    save(result, tmp_path / "run.nc")
    assert load(tmp_path / "run.nc").notes == result.notes


def test_a_noise_variance_ten_percent_off_is_rejected():
    assert compare(GLASS, **SHORT, theory_model=Model({3: 0.55})).agrees is False


@pytest.mark.slow
@pytest.mark.parametrize(("variance", "verdict"), [(0.5, True), (0.55, False), (0.45, False)])
def test_the_verdict_is_right_to_t_1000(variance, verdict):
    times = np.unique(np.geomspace(1, 1000, 60).round())
    other = Model({3: variance})
    result = compare(GLASS, 4096, t_max=1000, times=times, theory_model=other, **THERMAL)
    assert result.agrees is verdict


def test_the_measured_bias_is_the_distance_from_the_theory():
    descent = algorithms.heavy_ball(0.1, 0.0)
    options = {"steps": 30, "engine": "diluted", "connectivity": 64}
    result = compare(Model.pspin(2), 30_000, algorithm=descent, **options)
    data, bias = result.to_dataset(), measured_bias(result)
    distance = (data.energy_mean - data.energy_theory)[15:].mean().item()
    assert (result.agrees, bias["against"]) == (True, 128)
    assert distance > 0.005
    assert bias["energy"][0] == pytest.approx(distance, abs=3 * bias["energy"][1])


def test_the_noise_in_a_measured_bias_does_not_reject_the_right_theory():
    """Here the bias is ten standard errors of the run, and is measured only to about three."""
    options = {"algorithm": algorithms.heavy_ball(0.1, 0.0), "steps": 30, "engine": "diluted"}
    runs = [compare(Model.pspin(2), 30_000, connectivity=64, seed=s, **options) for s in range(10)]
    assert sum(run.agrees is True for run in runs) >= 9


def test_a_step_too_coarse_is_found_on_this_engine():
    stiff = Model.tensor_pca(3, snr=30, k=2)
    result = compare(stiff, 8192, t_max=0.5, dt=0.025, m0=0.1, engine="diluted")
    assert result.agrees is None
    assert "dt=0.025 is too coarse" in " ".join(result.notes)


@pytest.mark.parametrize("ratio", [0.25, 0.5, 2.0])
@pytest.mark.parametrize("bias", [0.0, 0.01])
def test_a_known_bias_is_recovered_from_under_the_noise(ratio, bias):
    rng, times = np.random.default_rng(0), np.arange(2000.0)

    def run(offset):
        curves = offset + 0.01 * rng.standard_normal((2, 8, times.size))
        named = zip(("energy", "overlap"), curves, strict=True)
        return xr.Dataset({name: (("sample", "time"), c) for name, c in named}, {"time": times})

    measured = Bias.between(run(bias), run(ratio * bias), ratio)
    mean, error = measured.late("energy")
    assert mean == pytest.approx(bias, abs=4 * error)
    allowed = np.median(measured.allowance["energy"][1000:])
    assert allowed == pytest.approx(STEP_SAFETY * bias, abs=0.006)

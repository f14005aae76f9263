"""The biases of a run on the diluted engine, measured by running the same samples again.

A rerun changes the connectivity or the step by a factor of two. Its gap from the run is as noisy as
the run itself, so it is pooled over nearby times. The theory has no part in this.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from sim.engines.diluted import lowest_connectivity
from sim.ensemble import Ensemble
from sim.methods.recording import Recording
from sim.methods.trajectory import Integration
from sim.runner import Job, run_job
from spikescape.comparison.allowance import STEP_SAFETY, Series, critical_t, observables
from spikescape_core.arrays import FloatArray, IntArray
from spikescape_core.averages import mean_and_error
from spikescape_core.errors import ConvergenceError
from spikescape_core.progress import Progress
from spikescape_core.results import settings_of, to_json

if TYPE_CHECKING:
    from xarray import Dataset

_NEARBY = 1.25  # Times within this factor are pooled.
_STANDS_OUT = 3.0  # In standard errors: a gap that counts without being pooled.
_FEWEST_STEPS_TO_DOUBLE = 100


@dataclass(frozen=True)
class Bias:
    """Each sample's estimate of a bias in each curve, at some ``times`` of the run's ``rows``."""

    rows: FloatArray
    times: FloatArray
    estimates: Series

    @classmethod
    def between(cls, run: "Dataset", rerun: "Dataset", ratio: float) -> Self:
        """Extrapolate, given that the bias of the rerun is ``ratio`` times that of the run."""
        _, axis = run["energy"].dims
        rows = run[axis].values.astype(np.float64)
        times, here, there = np.intersect1d(
            rows.round(9), rerun[axis].values.round(9), return_indices=True
        )
        estimates = {
            name: np.nan_to_num(rerun[name].values[:, there] - run[name].values[:, here])
            / (ratio - 1)
            for name in observables(run)
        }
        return cls(rows, times, estimates)

    @property
    def allowance(self) -> Series:
        """The root mean square over nearby times, with the share of the noise taken out.

        To that comes the standard error of the mean over those times, as chance may hide a bias.
        """
        first = self.times.searchsorted(self.times / _NEARBY)
        last = self.times.searchsorted(self.times * _NEARBY, "right")
        bounds = {}
        for name, values in self.estimates.items():
            mean, error = _mean_and_error(values)
            pooled = np.sqrt(np.maximum(_means(mean**2 - error**2, first, last), 0))
            found = np.maximum(pooled, np.abs(mean) - _STANDS_OUT * error)
            bounds[name] = self._on_rows(found + _mean_and_error(_means(values, first, last))[1])
        return bounds

    @property
    def certain(self) -> Series:
        """The part of the allowance that chance does not explain."""
        k = critical_t(self.estimates.values())
        pairs = {name: _mean_and_error(values) for name, values in self.estimates.items()}
        return {name: self._on_rows(np.abs(m) - k * error) for name, (m, error) in pairs.items()}

    def late(self, name: str) -> tuple[float, float]:
        """Return the mean bias over the last half of the run, and its standard error."""
        late = self.estimates[name][:, self.times >= self.times[-1] / 2].mean(axis=1)
        mean, error = _mean_and_error(late)
        return float(mean), float(error)

    def _on_rows(self, values: FloatArray) -> FloatArray:
        return STEP_SAFETY * np.interp(self.rows, self.times, values)


def _means(values: FloatArray, first: IntArray, last: IntArray) -> FloatArray:
    """Return the mean over each stretch of the last axis."""
    sums = np.cumsum(np.insert(values, 0, 0, axis=-1), axis=-1)
    return (sums[..., last] - sums[..., first]) / (last - first)


def connectivity_bias(
    job: Job, ensemble: Ensemble, run: "Dataset", progress: Progress
) -> tuple["Dataset", Series]:
    """Return the run with its bias in 1 / K among its settings, and the allowance for that.

    The rerun has half the connectivity, or twice if half would localise.
    """
    plan = ensemble.plan
    assert plan is not None
    assert plan.connectivity is not None
    own = plan.connectivity

    def against(other: int) -> tuple["Dataset", Series]:
        redrawn = replace(ensemble, plan=replace(plan, connectivity=other))
        bias = Bias.between(run, _rerun(job, redrawn, progress), own / other)
        measured = {"against": other, **{name: bias.late(name) for name in bias.estimates}}
        settings = settings_of(run) | {"connectivity_bias": measured}
        return run.assign_attrs(settings=to_json(settings)), bias.allowance

    if own // 2 >= 2 * lowest_connectivity(plan.model.noise):
        with suppress(ConvergenceError):
            return against(own // 2)
    return against(2 * own)


def step_bias(job: Integration, ensemble: Ensemble, run: "Dataset", progress: Progress) -> Bias:
    """Return the error of the run's own scheme, against a step twice or half as long."""
    order = 2 if job.scheme == "heun" else 1
    if (doubled := _doubled(job)) is not None:
        return Bias.between(run, _rerun(doubled, ensemble, progress), 2.0**order)
    return Bias.between(run, _rerun(job.halved(), ensemble, progress), 0.5**order)


def without_twins(job: Integration) -> Integration:
    """Return the run with only what a rerun needs: the same steps, and the same recorded times."""
    return replace(job, recording=Recording(job.recording.waiting_times, job.recording.times))


def _doubled(job: Integration) -> Integration | None:
    """Return the run with twice the step, if its error still grows as a power of the step."""
    # Stops would cut the doubled steps.
    if job.t_max >= _FEWEST_STEPS_TO_DOUBLE * job.dt and not job.breaks.size:
        with suppress(ValueError):  # Not stable with room to spare, or a time is on no step.
            replace(job, dt=4 * job.dt, recording=Recording())
            return replace(job, dt=2 * job.dt)
    return None


def _rerun(job: Job, ensemble: Ensemble, progress: Progress) -> "Dataset":
    return run_job(job, replace(ensemble, progress=progress, keep_state=False))


def _mean_and_error(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    from xarray import DataArray

    mean, error = mean_and_error(DataArray(values), over="dim_0")
    return mean.values, error.values

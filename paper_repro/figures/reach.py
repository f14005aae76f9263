"""Theory runs through simulation, over decades of time and of size.

Lines are the DMFT and points are simulations; nothing is fitted. Left: the 3-spin glass ages at
T = 0.5, so that the later a state is taken, the longer it is remembered. The simulation, on the
diluted engine, goes as far as the points, and the theory goes on. Right: gradient flow finds the
signal of the matrix-tensor model (p = 3, delta2 = 0.25, delta_p = 1) from an overlap 10/sqrt(N),
simulated with the law of the full tensor.
"""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

from paper_repro.script import Claim, Run
from spikescape import Model, mean_and_error, sim, style, theory

PAPER = ""

GLASS, TEMPERATURE = Model.pspin(3), 0.5
SPIKED = Model.matrix_tensor(3, delta2=0.25, delta_p=1.0)
SIZES = (10**4, 10**6, 10**8, 10**10, 10**12)
DT = 0.1


def ageing(n: int, t_max: float, horizon: float) -> xr.Dataset:
    """Return C(tw + lag, tw): simulated up to ``t_max``, and solved up to ``horizon``."""
    waits = 10.0 ** np.arange(round(math.log10(horizon)) - 1)
    simulated = waits[waits < t_max]
    lags = (
        np.unique(np.geomspace(1, t_max / DT, 4 * round(math.log10(t_max / DT)) + 1).round()) * DT
    )
    run = sim.langevin(
        GLASS,
        n,
        t_max=t_max + simulated[-1],
        dt=DT,
        temperature=TEMPERATURE,
        waiting_times=simulated,
        engine="diluted",
    )
    tw, lag = xr.DataArray(waits, {"tw": waits}), xr.DataArray(lags, {"lag": lags})
    measured = run.correlation.isel(sample=0, drop=True).rename(waiting_time="tw")
    measured = measured.sel(time=measured.tw + lag, method="nearest").drop_vars("time")
    solution = theory.dmft(GLASS, t_max=1.1 * horizon, temperature=TEMPERATURE, tol=1e-5)
    fine = np.geomspace(0.03, horizon, 200)
    return xr.Dataset(
        {
            "correlation": measured.reindex(tw=waits),
            "correlation_theory": xr.apply_ufunc(solution.correlation, tw + lag, tw),
            "correlation_curve": (
                ("tw", "fine"),
                solution.correlation(np.c_[waits] + fine, np.c_[waits]),
            ),
            "glass_size": n,
        },
        {"fine": fine},
    )


def escape(n: int, samples: int) -> xr.Dataset:
    start: dict = {"t_max": 14, "m0": 10 / math.sqrt(n)}
    seed = round(math.log10(n))
    run = sim.langevin(SPIKED, n, dt=0.05, samples=samples, seed=seed, truncation=1e-4, **start)
    mean, error = mean_and_error(run.overlap)
    curve = theory.dmft(SPIKED, tol=1e-5, **start).overlap(run.time.values)
    return xr.Dataset({"mean": mean, "error": error, "curve": ("time", curve)}, {"n": float(n)})


def compute(run: Run) -> xr.Dataset:
    glass = ageing(*run.pick((2**14, 100, 1e4), (2**15, 1000, 1e6), (2**17, 10**4, 1e7)))
    sizes = run.pick(SIZES[::4], SIZES, SIZES)
    return glass.merge(xr.concat(run.map(escape, sizes, [run.pick(2, 4, 16)] * len(sizes)), "n"))


def draw(data: xr.Dataset) -> Figure:
    figure, (time, size) = pyplot.subplots(1, 2, figsize=(7.2, 3.2))

    def power(value: float) -> str:
        return f"10^{{{round(math.log10(value))}}}" if value > 10 else f"{value:g}"

    for tw, colour in zip(data.tw.values, style.shades(data.sizes["tw"]), strict=True):
        case = data.sel(tw=tw)
        time.plot(data.fine, case.correlation_curve, color=colour)
        time.plot(data.lag, case.correlation, "o", color=colour, mec="white", mew=0.4, ms=4.5)
        x = float(data.fine[case.correlation_curve > 0.35][-1])
        time.text(1.25 * x, 0.36, f"${power(tw)}$", color=colour)
    time.text(4.5, 0.36, "age $t_w$ =", ha="right")
    time.set(xscale="log", xlim=(0.03, float(data.fine[-1])), ylim=(-0.03, 1.02))
    time.set(xlabel="elapsed time $t - t_w$", ylabel="correlation $C(t, t_w)$")
    time.set_title(f"over time: a glass ages, $N$ = {int(data.glass_size):,}")
    time.plot([], [], color="0.2", label=r"theory, $N = \infty$")
    time.plot([], [], "o", color="0.2", label="simulation")
    time.legend(loc="upper right", handlelength=1.3, borderaxespad=0)

    for n, colour in zip(data.n.values, style.shades(data.sizes["n"]), strict=True):
        case = data.sel(n=n)
        points = case.isel(time=slice(None, None, 20))
        size.plot(data.time, case.curve, color=colour)
        look: dict = {"fmt": "o", "color": colour, "mec": "white", "mew": 0.4, "ms": 4.5}
        size.errorbar(points.time, points["mean"], points.error, **look)
        size.text(
            -0.4, float(case.curve[0]), f"$N = {power(n)}$", c=colour, ha="right", va="center"
        )
    size.set(
        yscale="log", xlabel="time $t$", ylabel="overlap with the signal, $m$", xlim=(-3.4, 14.3)
    )
    size.set_xticks(range(0, 15, 2))
    size.set_title("over size: descent finds a signal")
    return figure


def claims(data: xr.Dataset) -> Iterator[Claim]:
    misfit = float(((data.correlation - data.correlation_theory) ** 2).mean() ** 0.5)
    allowed = 5 / math.sqrt(data.glass_size)
    yield Claim(
        "the simulated correlations follow the DMFT, within 5 / sqrt(N) in the mean square",
        misfit < allowed,
        f"{misfit:.3f} against {allowed:.3f}",
    )
    kept = data.correlation.sel(lag=100, method="nearest").dropna("tw").values
    yield Claim(
        "the simulated glass ages: older states are better remembered after a time 100",
        bool((np.diff(kept) > 0.1).all()),
        f"C = {kept.round(2).tolist()}",
    )
    factor = float(np.exp(abs(np.log(data["mean"] / data.curve)).max(skipna=False)))
    yield Claim(
        "over five decades of m and eight of N, the overlap is within a factor 1.3 of the DMFT",
        factor < 1.3,
        f"at most {factor:.2f}",
    )

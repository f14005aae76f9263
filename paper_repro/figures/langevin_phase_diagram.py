"""Langevin dynamics fails where message passing succeeds.

Phases of the matrix-tensor model for p = 3 and p = 4. In the blue region AMP finds the signal, but
Langevin dynamics at the Bayes temperature is trapped in a glass, and a cleaner tensor widens it.
The squares are where the growth rate of the overlap, read from long DMFT runs above the line,
extrapolates to zero. The circles are where the escape times of simulations at N = 1e18 diverge, on
the approximate kernel engine, extrapolated from m0 = 1e-3 and 1e-5 to 0. Those times are the DMFT's
within 3%. The bars are wide because the runs that one can afford lie 30% or more above the line.
For p = 4 the trapped region is re-entrant.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from paper_repro.script import Claim, Run
from spikescape import Model, plot, sim, style, theory

PAPER = "Sarao Mannelli et al., arXiv:1812.09066"

WINDOWS = {3: (2.5, 3.0), 4: (0.6, 4.0)}  # The largest delta_p and 1 / delta2.
STARTS, LEVEL = (1e-3, 1e-5), 0.1
SHOWN = ["phase", "langevin_succeeds", "tricritical_delta2", "tricritical_delta_p"] + [
    f"{name}_delta2" for name in ("langevin", "amp", "it", "coexistence", "dynamical_spinodal")
]


def measure(p: int, delta_p: float, runs: int, tol: float) -> tuple[float, float, float]:
    """Return 1 / delta2 on the line: measured, its error, and from the formula."""
    line = 1 / theory.critical_delta2("langevin", p=p, delta_p=delta_p)
    fit = theory.measure_threshold(
        lambda s: Model.matrix_tensor(p, delta2=1 / s, delta_p=delta_p),
        values=line * (1 + np.geomspace(0.06, 0.25, runs)),
        temperature=1.0,
        tol=tol,
    )
    return fit.critical.item(), fit.critical_error.item(), line


def escape_times(model: Model, m0: float) -> tuple[float, float]:
    """Return when the overlap reaches ``LEVEL``, in a simulation and in the DMFT."""
    dt = 0.25 / model.xi(1.0, 2) ** 0.5
    shared: dict = {"t_max": 2000 * dt, "temperature": 1.0, "m0": m0, "stop_at_overlap": LEVEL}
    run = sim.langevin(model, 10**18, dt=dt, engine="kernel", **shared)
    law = theory.dmft(model, tol=1e-3, **shared)
    return run.escape_time.item(), law.escape_time(LEVEL) or np.nan


def simulate(p: int, delta_p: float, nearest: float) -> tuple[float, float, float, float]:
    """Return the same three numbers from simulations, and their times' largest gap to the DMFT."""
    line = 1 / theory.critical_delta2("langevin", p=p, delta_p=delta_p)
    values = line * (1 + np.geomspace(nearest, 0.8, 5))
    models = [Model.matrix_tensor(p, delta2=1 / s, delta_p=delta_p) for s in values]
    both = np.array([[escape_times(model, m0) for model in models] for m0 in STARTS])
    times, predicted = both[..., 0], both[..., 1]
    fit = theory.fit_escape_times(values, times, m0=STARTS)
    return fit.critical.item(), fit.critical_error.item(), line, abs(times / predicted - 1).max()


def compute(run: Run) -> xr.Dataset:
    few = [(4, 0.2)]
    more = [*few, (3, 0.5), (3, 1.0), (3, 1.4), (4, 0.3), (4, 0.38)]
    p, delta_p = zip(*run.pick(few, more, [*more, (3, 0.3), (3, 0.75), (4, 0.15)]), strict=True)
    effort = partial(measure, runs=run.pick(4, 5, 7), tol=run.pick(1e-3, 1e-4, 1e-5))
    measured = np.transpose(run.map(effort, p, delta_p))
    names = ("order", "tensor_noise", "measured", "error", "formula")
    data = xr.Dataset(
        {n: ("point", list(v)) for n, v in zip(names, (p, delta_p, *measured), strict=True)}
    )
    cases = [(3, 0.35), (3, 0.6), (4, 0.25), (3, 0.85), (4, 0.33)][: run.pick(1, 3, 5)]
    p, delta_p = zip(*cases, strict=True)
    simulated = partial(simulate, nearest=run.pick(0.4, 0.3, 0.25))
    columns = (p, delta_p, *np.transpose(run.map(simulated, p, delta_p)))
    named = zip((*names, "time_gap"), columns, strict=True)
    data = data.assign({f"sim_{n}": ("case", list(v)) for n, v in named})
    fractions = np.linspace(0.002, 1, run.pick(100, 500, 1000))
    diagrams = [
        theory.phase_diagram(p=p, delta_p=width * fractions, delta2=1 / (height * fractions))[SHOWN]
        for p, (width, height) in WINDOWS.items()
    ]
    # The two grids differ, so their coordinates become variables over the order p.
    stacked = xr.concat(
        [
            d.rename_dims(delta_p="column", delta2="row").drop_indexes(["delta_p", "delta2"])
            for d in diagrams
        ],
        xr.DataArray(list(WINDOWS), dims="p"),
        coords="all",
    )
    return stacked.merge(data).assign_attrs(diagrams[0].attrs)


def draw(data: xr.Dataset) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(7.2, 4.0))
    for ax, p in zip(axes, WINDOWS, strict=True):
        plot(data[SHOWN].sel(p=p).swap_dims(column="delta_p", row="delta2"), ax=ax)
        points = data.isel(point=data.order == p)
        look: dict = {"fmt": "s", "color": style.COLOURS[0], "mfc": "white", "ms": 5, "zorder": 5}
        ax.errorbar(points.tensor_noise, points.measured, points.error, label="DMFT", **look)
        runs = data.isel(case=data.sim_order == p)
        look |= {"fmt": "o", "color": style.THEORY, "capsize": 2, "lw": 0.9, "label": "simulation"}
        ax.errorbar(runs.sim_tensor_noise, runs.sim_measured, runs.sim_error, **look)
        ax.set_title(f"$p = {p}$")
    for x, y, text in [
        (1.7, 2.3, "easy"),
        (0.17, 0.78, "hard"),
        (1.5, 0.45, "impossible"),
    ]:
        axes[0].text(x, y, text, ha="center", va="center")
    axes[0].text(0.15, 1.7, "Langevin trapped", ha="center", va="center", rotation=90)
    for x, y, text in [
        (0.48, 3.2, "easy"),
        (0.13, 2.0, "Langevin\ntrapped"),
        (0.07, 0.5, "hard"),
        (0.42, 0.45, "impossible"),
    ]:
        axes[1].text(x, y, text, ha="center", va="center")
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def claims(data: xr.Dataset) -> Iterator[Claim]:
    miss = np.abs(data.measured / data.formula - 1).max().item()
    yield Claim("the DMFT's thresholds lie on the line, within 1%", miss < 0.01, f"{miss:.2%}")
    gap = data.sim_time_gap.max(skipna=False).item()
    yield Claim("the simulated escape times are the DMFT's, within 3%", gap < 0.03, f"{gap:.1%}")
    misses = abs(data.sim_measured - data.sim_formula)
    yield Claim(
        "the simulations' intervals hold the line",
        bool((misses < data.sim_error).all()),
        f"within {(misses / data.sim_formula).max().item():.0%}",
    )
    trapped = (
        ((data.phase == "easy") & ~data.langevin_succeeds).mean(["column", "row"]).min().item()
    )
    yield Claim(
        "Langevin is trapped in part of the easy phase",
        trapped > 0.05,
        f"{trapped:.0%} of the window",
    )
    borders = (
        np.abs(data.langevin_succeeds.astype(int).diff("row"))
        .sum("row")
        .max("column")
        .values.tolist()
    )
    yield Claim("only p = 4 is re-entrant", borders == [1, 3], f"{borders} borders along 1/delta2")

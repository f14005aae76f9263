"""The diluted engine: its gradient, its cost against the length of a run, and its reach.

Takes about 20 minutes. Name some of the parts to run only those.
"""

import sys
import time
import tracemalloc
from functools import partial

import numba
import numpy as np
from _baseline import ROOT, python_on
from _timing import best_times, report

from sim.engines.diluted import DilutedEngine
from spikescape import Model, sim, theory

MODEL, N, CONNECTIVITY = Model.pspin(3), 2**16, 256
THERMAL = {"temperature": 0.5, "dt": 0.1}
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


@numba.njit(fastmath=True)
def add_random_couplings(sites, partners):
    """Add the gradient of sum +-x_i x_j x_k. A site holds x beside its slope; signs alternate."""
    for i in range(len(sites)):
        signed, slope = sites[i, 0], np.float32(0)
        for pair in range(partners.shape[1]):
            j, k = partners[i, pair, 0], partners[i, pair, 1]
            x_j, x_k = sites[j, 0], sites[k, 0]
            sites[j, 1] += signed * x_k
            sites[k, 1] += signed * x_j
            signed, slope = -signed, x_j * x_k - slope
        sites[i, 1] -= slope


def gradient():
    rng, target = np.random.default_rng(0), numba.config.CPU_NAME or "this processor"
    x, engine = rng.standard_normal(N), DilutedEngine(MODEL.noise, N, CONNECTIVITY, rng)
    partners = rng.integers(N, size=(N, CONNECTIVITY, 2), dtype=np.uint16)
    sites = np.column_stack([x, 0 * x]).astype(np.float32)
    rivals = {
        "diluted": partial(engine.evaluate, x, {3: 1.0}),
        "random": partial(add_random_couplings, sites, partners),
    }
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    times = best_times(rivals, rounds=60)
    numba.set_num_threads(threads)
    report(f"gradient, p=3, N=65,536, one thread, for {target}: ms", 1e3 * times["diluted"])
    report(
        "its speed over as many couplings with random indices", times["random"] / times["diluted"]
    )


def gradient_on_avx2():
    print(python_on(ROOT, str(ROOT / "benchmarks" / "long_runs.py"), "gradient", **AVX2), end="")


def thermal(t_max, n=N, engine="diluted", **options):
    """Return the seconds of a run, and its largest distance in e from the DMFT at ten times."""
    times = np.linspace(t_max / 10, t_max, 10)
    start = time.perf_counter()
    run = sim.langevin(MODEL, n, t_max=t_max, times=times, engine=engine, **THERMAL | options)
    seconds = time.perf_counter() - start
    law = theory.dmft(MODEL, t_max=t_max, temperature=THERMAL["temperature"], tol=1e-4)
    return seconds, np.abs(run.energy.values[0] - law.energy(times)).max()


def peak_bytes(t_max, n):
    tracemalloc.start()
    sim.langevin(MODEL, n, t_max=t_max, times=[t_max], engine="diluted", **THERMAL)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def length(n=N):
    short = min(thermal(100, n)[0] for _ in range(2))
    report("T=0.5: time to t=1000 over that to t=100", thermal(1000, n)[0] / short, at_most=11)
    report("the same for peak memory", peak_bytes(1000, n) / peak_bytes(100, n), at_most=1.1)


def against_kernel():
    """Each engine at a step of its own: that of the averaged kicks hardly biases e."""
    runs = [thermal(300, 2 * N, dt=0.2, connectivity=512, seed=seed) for seed in range(8)]
    seconds, distances = np.transpose(runs)
    report("to t=300 on the diluted engine: mean seconds of 8 seeds", seconds.mean())
    report("their median distance of e from the DMFT", np.median(distances))
    report("their largest", distances.max(), at_most=5e-3)
    slow, distance = thermal(300, 10**6, "kernel")
    report("the kernel engine: seconds", slow)
    report("its largest distance of e from the DMFT", distance)
    report("the diluted engine's speed over it", slow / seconds.mean(), at_least=30)


def reach():
    seconds, distance = thermal(10_000)
    report("to t=1e4: seconds", seconds)
    report("its largest distance of e from the DMFT", distance)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (gradient, gradient_on_avx2, length, against_kernel, reach)}
    chosen = sys.argv[1:] or parts
    if {"length", "against_kernel", "reach"} & set(chosen):
        for engine in ("diluted", "kernel"):
            thermal(10, N, engine)  # Compile.
    for name in chosen:
        parts[name]()

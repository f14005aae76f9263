"""The long-time DMFT solver: how its cost grows, its memory, and its compilation.

Given the path of another checkout, it compares the two instead, at an equal or smaller error.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from _timing import best_times, median_ratio, report

from spikescape import Model, Schedule, theory

GLASS = Model.pspin(3)
SPIKED = Model.matrix_tensor(3, delta2=0.6, delta_p=1.0)
LATE = Model.matrix_tensor(3, delta2=0.45, delta_p=1.0)
SAWTOOTH = Schedule.ramp({0: 0, 0.5: 1, 1: 0})

FRESH_RUN = """
import resource, sys, time
from spikescape import Model, theory
solve = theory.dmft
start = time.perf_counter()
solve(Model.pspin(3), t_max=1)
compiled = time.perf_counter()
solve(Model.pspin(3), t_max=1e10)
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
print(compiled - start, time.perf_counter() - compiled, peak / 1e9)
"""

# For each line "t_max tol", it prints the time taken, and then e and C all over the run.
SOLVING_ON_DEMAND = """
import json, sys, time
import numpy as np
from spikescape import Model, theory
for line in sys.stdin:
    t_max, tol = map(float, line.split())
    start = time.process_time()
    solution = theory.dmft(Model.pspin(3), t_max=t_max, tol=tol)
    seconds, t = time.process_time() - start, np.geomspace(0.01, t_max, 200)
    c = solution.correlation(t[:, None], t[:, None] * (1 - np.geomspace(1e-6, 1, 60)))
    print(json.dumps([seconds, [*solution.energy(t), *c.ravel()]]), flush=True)
"""


def fresh_process() -> None:
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty_cache}
        output = subprocess.check_output([sys.executable, "-c", FRESH_RUN], env=environment)
    compilation, seconds, gigabytes = map(float, output.split())
    report("first call with an empty cache, seconds", compilation, at_most=15)
    report("3-spin to t = 1e10, seconds", seconds)
    report("3-spin to t = 1e10, peak memory of the process in GB", gigabytes, at_most=1)


def growth_of_the_cost(tol: float) -> None:
    runs = {f"{t:.0e}": partial(theory.dmft, GLASS, t_max=t, tol=tol) for t in (1e2, 1e3, 1e6, 1e7)}
    seconds = best_times(runs, rounds=5)
    for time, cost in seconds.items():
        report(f"3-spin to t = {time} at tol = {tol:g}, seconds", cost)
    ratio = median_ratio(runs["1e+07"], runs["1e+03"], rounds=31)
    report(f"cost of t = 1e7 over that of t = 1e3, at tol = {tol:g}", ratio, at_most=3.5)


def escape() -> None:
    run = partial(theory.dmft, SPIKED, t_max=1e5, temperature=1, m0=1e-40, stop_at_overlap=0.5)
    report("escape at T = 1 from m0 = 1e-40, seconds", best_times({"": run}, rounds=3)[""])


def against_the_fixed_grid() -> None:
    methods = ("adaptive", "fixed_grid")
    runs = {method: partial(theory.dmft, GLASS, t_max=20, method=method) for method in methods}
    seconds = best_times(runs, rounds=1)
    report("fixed grid over adaptive, to t = 20", seconds["fixed_grid"] / seconds["adaptive"])


def after_a_late_escape() -> None:
    run = partial(theory.dmft, LATE, m0=1e-40)
    escaping = partial(run, t_max=1e5, stop_at_overlap=0.5)
    going_on = partial(run, t_max=1000 * escaping().escape_time(0.5))
    report("escape at T = 0 from m0 = 1e-40, seconds", best_times({"": escaping}, rounds=3)[""])
    ratio = median_ratio(going_on, escaping, rounds=15)
    report("cost of 1000 times the escape time over that of the escape", ratio, at_most=2)


def cycles() -> None:
    def solve(count: int, tol: float = 1e-4) -> theory.DMFTSolution:
        return theory.dmft(GLASS, t_max=count, temperature=SAWTOOTH.repeated(count), tol=tol)

    forty = SAWTOOTH.repeated(40)
    euler = partial(theory.discrete_dmft, GLASS, dt=1 / 80, steps=3200, temperature=forty)
    seconds = best_times({"adaptive": partial(solve, 40), "euler": euler}, rounds=2)
    t = np.linspace(0, 40, 1001)
    error = np.abs(solve(40).energy(t) - solve(40, 1e-6).energy(t)).max()
    report("40 cycles of a sawtooth at tol = 1e-4, seconds", seconds["adaptive"])
    report("their largest error in e", error, at_most=1e-4)
    ratio = seconds["adaptive"] / seconds["euler"]
    report("their cost over that of 3,200 steps of discrete_dmft", ratio, at_most=1)
    longer = best_times({str(n): partial(solve, n) for n in (100, 200, 400)}, rounds=1)
    for count, cost in longer.items():
        report(f"cost of {count} cycles over that of 40", cost / seconds["adaptive"])


def against(checkout: Path) -> None:
    def worker(root: Path) -> subprocess.Popen[str]:
        command, pipe = [sys.executable, "-c", SOLVING_ON_DEMAND], subprocess.PIPE
        return subprocess.Popen(command, cwd=root, stdin=pipe, stdout=pipe, text=True)

    def ask(process: subprocess.Popen[str], t_max: float, tol: float) -> tuple[float, np.ndarray]:
        assert process.stdin
        assert process.stdout
        print(t_max, tol, file=process.stdin, flush=True)
        seconds, values = json.loads(process.stdout.readline())
        return seconds, np.array(values)

    with worker(Path(__file__).parents[1]) as ours, worker(checkout) as theirs:
        exact = {t_max: ask(ours, t_max, 1e-10)[1] for t_max in (1e2, 1e6)}

        def error(process: subprocess.Popen[str], t_max: float, tol: float) -> float:
            return np.abs(ask(process, t_max, tol)[1] - exact[t_max]).max()

        for t_max, tol in product(exact, (1e-6, 1e-8)):
            allowed, our_tol = error(theirs, t_max, tol), tol
            while (our_error := error(ours, t_max, our_tol)) > allowed:
                our_tol *= 0.9
            rounds = [(ask(ours, t_max, our_tol)[0], ask(theirs, t_max, tol)[0]) for _ in range(6)]
            new, old = np.min(rounds, axis=0)
            case = f"3-spin to t = {t_max:g} at tol = {our_tol:.2g} against {tol:g}"
            report(f"{case}: speed over the other's", old / new)
            report(f"{case}: error over the other's", our_error / allowed)


if __name__ == "__main__":
    if sys.argv[1:]:
        against(Path(sys.argv[1]))
    else:
        fresh_process()
        growth_of_the_cost(1e-6)
        growth_of_the_cost(1e-7)
        escape()
        after_a_late_escape()
        cycles()
        against_the_fixed_grid()

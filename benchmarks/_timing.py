"""Timing and reporting, shared by the benchmarks."""

import math
import statistics
import time
from collections.abc import Callable, Mapping


def best_times(rivals: Mapping[str, Callable[[], object]], *, rounds: int = 5) -> dict[str, float]:
    """Return each rival's shortest wall time. They take turns, so a busy spell hits them all."""
    best = dict.fromkeys(rivals, math.inf)
    for _ in range(rounds):
        for name, rival in rivals.items():
            start = time.perf_counter()
            rival()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def median_ratio(long: Callable[[], object], short: Callable[[], object], *, rounds: int) -> float:
    """Return the median ratio of two times taken back to back.

    A ratio of shortest times would favour the short run, which more often finds a quiet spell.
    """
    pairs = (best_times({"long": long, "short": short}, rounds=1) for _ in range(rounds))
    return statistics.median(pair["long"] / pair["short"] for pair in pairs)


def report(
    what: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Print a measurement, beside its target if it has one."""
    verdict = ""
    if at_least is not None:
        verdict = f"  target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"  target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    print(f"{what:<76}{value:>10.3g}{verdict}", flush=True)

"""What a run will cost on each engine, from its arguments alone.

The constants are rough figures for one core. They only rank the engines, and they are fixed, so
that the same call picks the same engine on every machine.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sim.engines import dense, diluted, kernel, lazy, packed, sketch

_SECONDS_PER_BYTE_READ = 6e-11
_SECONDS_PER_ENTRY_DRAWN = 8e-9
_SECONDS_PER_CALL = {"dense": 3e-5, "lazy": 6e-5, "kernel": 2e-4, "diluted": 6e-5}
_SECONDS_PER_PAIR_OF_LEGS = 2e-10  # In one product of the diluted engine.
_SECONDS_PER_SITE = 8e-9  # For the rest of its step.
_SMOOTH_RANK_EXPONENT = 0.55


@dataclass(frozen=True)
class Workload:
    """What one sample of an algorithm asks for. A frame is sized from it, so give upper bounds.

    ``queries`` counts gradients and Laplacians, and ``draws`` the Gaussian vectors beyond the
    start. ``smooth_time`` is the duration of a smooth path, in units of 1 / sqrt(xi''(1)); such
    a path spans far fewer directions than it has steps, and a sample follows ``paths`` of them.
    ``recorded`` counts the numbers in one sample's record, ``snapshots`` the points that it keeps
    meanwhile, and ``shared`` the numbers that all samples share, such as a grid of times. If the
    counts are only a guess, the method makes room in its frame as it goes, and runs until it meets
    the budget. One that needs ``coordinates`` runs in R^N itself. One that ``may_stop`` early
    runs until it meets the budget too.
    """

    queries: int
    draws: int = 0
    smooth_time: float | None = None
    recorded: int = 0
    snapshots: int = 0
    shared: int = 0
    is_guess: bool = False
    coordinates: bool = False
    paths: int = 1
    may_stop: bool = False

    def part(self, share: float) -> "Workload":
        """Return the first ``share`` of the work."""
        queries, draws = math.ceil(share * self.queries), math.ceil(share * self.draws)
        smooth_time = self.smooth_time and share * self.smooth_time
        return replace(self, queries=queries, draws=draws, smooth_time=smooth_time)

    def rank(self, n: int, truncation: float) -> int:
        """Estimate the dimension of the span of the queries."""
        if self.smooth_time is None:
            return min(self.queries, n)
        # Measured: linear in the number of digits kept, and close to a square root in time.
        smooth = 1.1 * -math.log(truncation) * (1 + self.smooth_time) ** _SMOOTH_RANK_EXPONENT
        return min(self.queries, n, self.paths * math.ceil(smooth))


@dataclass(frozen=True)
class Cost:
    """The estimated memory and time of one sample."""

    bytes: float
    seconds: float


def dense_cost(noise: Mapping[int, float], n: int, work: Workload) -> Cost:
    """Estimate drawing the tensors and reading them once per query."""
    size = dense.dense_bytes(noise, n)
    entries = min(sum(packed.count(n, p) for p in noise), 10**300)
    per_query = _SECONDS_PER_CALL["dense"] + 4 * entries * _SECONDS_PER_BYTE_READ
    return Cost(size, entries * _SECONDS_PER_ENTRY_DRAWN + work.queries * per_query)


def diluted_cost(noise: Mapping[int, float], n: int, connectivity: int, work: Workload) -> Cost:
    """Estimate a run whose every query costs the same."""
    multiplying = connectivity / 16 * sum(p * (p - 1) for p in noise) * _SECONDS_PER_PAIR_OF_LEGS
    per_query = _SECONDS_PER_CALL["diluted"] + n * (multiplying + _SECONDS_PER_SITE)
    return Cost(diluted.diluted_bytes(noise, n, connectivity), work.queries * per_query)


def tensor_free_cost(
    engine: str, noise: Mapping[int, float], n: int, work: Workload, truncation: float, whole: bool
) -> Cost:
    """Estimate a run in the whole space or in a frame, whose store grows as a power of the rank."""
    rank = work.rank(n, truncation)
    mean_length = n if whole else min(n, 2 + (rank + work.draws) // 2)
    if engine == "lazy":
        final, power = lazy.lazy_bytes(noise, rank, mean_length), max(noise)
    else:  # It goes on storing points after they span R^N.
        width, rank = sketch.width_for(rank, n), work.rank(work.queries, truncation)
        final, power = kernel.kernel_bytes(noise, rank, mean_length, width), 2
    if work.smooth_time is not None and rank < work.queries:
        read = final / (1 + _SMOOTH_RANK_EXPONENT * power)
    else:  # Each new direction takes several passes.
        growing = rank / max(work.queries, 1)
        read = final * (growing * 3 / (1 + power) + 1 - growing)
    return Cost(final, work.queries * (_SECONDS_PER_CALL[engine] + read * _SECONDS_PER_BYTE_READ))

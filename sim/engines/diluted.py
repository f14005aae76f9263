"""The diluted engine: a fixed, sparse H0 whose gradient costs the same at every time.

At connectivity K, the noise of degree p is a sum of M = K N / 16 products of quaternions,

    H_p = sqrt(a_p N / (4^(p-1) M)) sum_k s_k Re(q_k1 q_k2 ... q_kp),

with independent signs s_k. The four components of a quaternion are coordinates of x in an
orthogonal mixture of 16 sites. Each leg takes every site equally often, in an order of its own, so
the covariance is N a_p q^p up to terms of order 1. H0 is not Gaussian, which biases averages by a
multiple of 1 / K.

A product holds 4^(p-1) couplings, so there are K N at p = 3. It takes only of order p operations,
and |Re(q_1 ... q_p)| <= |q_1| ... |q_p| makes its well no deeper than that of a single coupling.
Such wells still exist, far below the ground state, and the engine refuses a point that nears one.

The equations are in docs/theory/simulation.md.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sim.engines import quaternions
from sim.engines.base import Weights
from sim.engines.quaternions import QUATERNIONS, ROW, ROWS_PER_LEG, Array, rounds_of
from sim.engines.row_kernels import dot
from sim.engines.threads import run_pieces
from spikescape_core import checks
from spikescape_core.arrays import FloatArray
from spikescape_core.errors import ConvergenceError

# By the highest degree: a connectivity at which a descent localises within some ten relaxation
# times, which is the least accepted, and the default.
_CONNECTIVITIES = {2: (64, 256), 3: (160, 640), 4: (128, 1024), 5: (512, 4096), 6: (2048, 16384)}
_SITES_PER_DEGREE = 128  # With fewer, a localised point would not stand out from chance.
_LARGEST_SIZE = 2**31
_LARGEST_CONNECTIVITY = 10**6
# The gradient is summed in shares that depend on its size alone, so threads never change it.
_TILES_PER_SHARE, _MOST_SHARES, _TILES_PER_SITE_AND_SHARE = 256, 16, 1 / 128
_WORKING_VECTORS = 16
_CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class SparsePolynomial:
    """One degree of H0. The first axis of each table runs over tiles."""

    starts: Array  # The first site of each row, by leg. Rows go on past site N - 1 to site 0.
    flips: Array  # A sign for each row.
    signs: Array  # A sign for each product.
    scale: float

    @classmethod
    def draw(
        cls, p: int, a: float, n: int, connectivity: int, rng: Generator
    ) -> "SparsePolynomial":
        """Draw the term a q^p of the covariance."""
        tiles, products = _tiles(p, n, connectivity), rounds_of(p) * QUATERNIONS
        starts = np.stack([_rows(n, tiles, rng) for _ in range(p)], axis=1)
        flips = _signs(starts.shape, rng).astype(np.float32)
        scale = math.sqrt(a * n / (4 ** (p - 1) * tiles * products))
        return cls(starts, flips, _signs((tiles, products), rng), scale)

    def add_gradient(self, halved: Array, limit: float, scratch: Array, sums: Array) -> int:
        """Add a share of the gradient, times 2 / ``scale``, to each row of ``sums``.

        ``halved`` is x / 2, which makes the mixing orthogonal, with its first row repeated.
        Each share works in its row of ``scratch``.
        Returns how many quaternions have |q|^2 above ``limit``.
        """
        (tiles, p, _), shares = self.starts.shape, len(sums)
        counts = [0] * shares

        def work(share: int) -> None:
            own = slice(share * tiles // shares, (share + 1) * tiles // shares)
            tables = (table[own].ravel() for table in (self.starts, self.flips, self.signs))
            counts[share] = quaternions.add_gradient(
                halved, *tables, (0,) * p, np.float32(limit), scratch[share], sums[share]
            )

        run_pieces(work, range(shares))
        return sum(counts)


class DilutedEngine:
    """H0 as one sparse polynomial per degree. Its arithmetic is in single precision."""

    def __init__(
        self, noise: Mapping[int, float], n: int, connectivity: int, rng: Generator
    ) -> None:
        self.terms = {
            p: SparsePolynomial.draw(p, a, n, connectivity, rng) for p, a in noise.items()
        }
        self._connectivity, self._limit = connectivity, _largest_square(n * connectivity)
        self._shares = _shares(n, _tiles(max(noise), n, connectivity))
        # Working space is kept, one for each caller at a time: fresh pages cost as much as the sum.
        self._spare: list[tuple[Array, Array]] = []

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_spare": []}  # A copy would not be aligned.

    def evaluate(self, x: FloatArray, weights: Weights) -> tuple[float, FloatArray]:
        """Return the unweighted H0(x), and the Euclidean gradient of sum_p w_p H_p."""
        size = math.sqrt(dot(x, x) / x.size) or 1.0  # Kept outside single precision.
        try:
            vectors, scratch = self._spare.pop()
        except IndexError:
            vectors = np.zeros((1 + self._shares, x.size + ROW), np.float32)
            scratch = _aligned_zeros(self._shares, max(self.terms) * quaternions.NUMBERS_PER_LEG)
        halved, sums = vectors[0], vectors[1:]
        is_uneven = _is_uneven(16 * quaternions.wrap(x, 0.5 / size, halved), x.size)
        total, gradient = 0.0, np.zeros(x.size)
        for p, term in self.terms.items():
            if is_uneven or term.add_gradient(halved, self._limit, scratch, sums):
                raise ConvergenceError(
                    "the point has localised on a few sites, where the diluted engine does not "
                    f"follow the model; raise connectivity from {self._connectivity} to "
                    f"{4 * self._connectivity}, or use an exact engine."
                )
            scale = term.scale / 2 * size ** (p - 1)
            radial = quaternions.collect(sums, weights[p] * scale, x, gradient)
            total += scale * radial / p  # Euler's identity.
        self._spare.append((vectors, scratch))
        return total, gradient

    def laplacian(self, x: FloatArray, weights: Weights, times: int) -> tuple[float, FloatArray]:
        """Refuse: next to no coupling has a repeated index."""
        raise ValueError("the diluted engine has no partial trace; use engine='lazy' or 'dense'.")


def lowest_connectivity(noise: Collection[int]) -> int:
    """Return the least connectivity that the engine accepts for these degrees."""
    return _CONNECTIVITIES[max(noise)][0]


def checked_connectivity(noise: Collection[int], n: int, connectivity: object) -> int:
    """Require a model and a size that the engine holds, and return the connectivity to use."""
    p = max(noise)
    if p not in _CONNECTIVITIES:
        raise ValueError(
            f"the diluted engine holds noise of degrees up to {max(_CONNECTIVITIES)}, not {p}; "
            "use engine='kernel'."
        )
    smallest = _SITES_PER_DEGREE * p
    if not smallest <= n <= _LARGEST_SIZE:
        nearest, other = (smallest, "dense") if n < smallest else (_LARGEST_SIZE, "kernel")
        raise ValueError(
            f"n={n:g} is outside the diluted engine's range; the nearest that works is "
            f"n={nearest}. Take that, or engine='{other}'."
        )
    lowest, default = _CONNECTIVITIES[p]
    if connectivity is None:
        return default
    if isinstance(connectivity, int | float | np.integer) and connectivity < lowest:
        raise ValueError(
            f"connectivity={connectivity} is too low for noise of degree {p}, and the run would "
            f"localise; give at least {lowest}, or leave it out for {default}."
        )
    return checks.integer("connectivity", connectivity, low=lowest, high=_LARGEST_CONNECTIVITY)


def holds(noise: Collection[int], n: int) -> bool:
    """Whether the engine takes these degrees at this size."""
    return max(noise) in _CONNECTIVITIES and _SITES_PER_DEGREE * max(noise) <= n <= _LARGEST_SIZE


def diluted_bytes(noise: Collection[int], n: int, connectivity: int) -> float:
    """Return the memory of the tables while they are drawn, and of the vectors of a step."""
    tiles = {p: _tiles(p, n, connectivity) for p in noise}
    tables = sum(
        tiles[p] * (rounds_of(p) * QUATERNIONS + 8 * ROWS_PER_LEG * (p + 1)) for p in noise
    )
    return tables + n * (8 * _WORKING_VECTORS + 4 * _shares(n, tiles[max(noise)]))


def _tiles(p: int, n: int, connectivity: int) -> int:
    return math.ceil(connectivity * n / (16 * rounds_of(p) * QUATERNIONS))


def _shares(n: int, tiles: int) -> int:
    """Return a number of shares for which threads and the sum over them both cost little."""
    most = min(tiles / _TILES_PER_SHARE, tiles / (n * _TILES_PER_SITE_AND_SHARE), _MOST_SHARES)
    return max(int(most), 1)


def _rows(n: int, tiles: int, rng: Generator) -> Array:
    """Return the rows of one leg: all sites, cut again and again at a new place, and shuffled.

    The shuffle must mix the cuts. A tile from one cut joins only sites that are equal modulo 16,
    and the dynamics then gathers on the few such classes that happen to be joined most.
    """
    per_cut, rows = math.ceil(n / ROW), tiles * ROWS_PER_LEG
    cuts = np.empty((math.ceil(rows / per_cut), per_cut), np.uint32)
    for cut in cuts:
        cut[:] = (rng.integers(n) + ROW * np.arange(per_cut)) % n
    starts = cuts.ravel()[:rows]
    rng.shuffle(starts)
    return starts.reshape(tiles, ROWS_PER_LEG)


def _signs(shape: tuple[int, ...], rng: Generator) -> Array:
    signs = rng.integers(2, size=shape, dtype=np.int8)
    signs *= 2
    signs -= 1
    return signs


def _largest_square(watched: float) -> float:
    """Return a |q|^2 that chance does not reach: the tail of its law falls as exp(-|q|^2 / 2)."""
    return 2 * math.log(watched) + 50


def _is_uneven(fourth_moment: float, n: int) -> bool:
    """Whether the point has gathered on a share of the sites, of which none need stand out.

    The model's coordinates are Gaussian, so <x^4> = 3 +- sqrt(24 / N). Each unit above that takes
    about 0.01 from the energy of the 3-spin. A small system scatters more, and does not run away.
    """
    return fourth_moment > 4 + 80 / math.sqrt(n)


def _aligned_zeros(rows: int, size: int) -> Array:
    """Return single-precision zeros that begin on a cache line, which halves the cost of access."""
    padded = np.zeros(rows * size + _CACHE_LINE // 4, np.float32)
    return padded[-padded.ctypes.data % _CACHE_LINE // 4 :][: rows * size].reshape(rows, size)

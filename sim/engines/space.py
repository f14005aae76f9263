"""The space R^N in which a sample lives, either whole or as the few directions in use.

Algorithms take N from ``space.n``, never from the length of a vector, and take every random vector
from ``space.gaussian``. One that treats all directions alike then runs in both kinds of space.

The equations are in docs/theory/simulation.md.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sim.engines.row_kernels import dot
from spikescape_core.arrays import FloatArray
from spikescape_core.compiling import compiled

_LONG = 2**14  # From this length, the compiled loop repays its compilation within a long run.


@dataclass(eq=False)
class Space:
    """R^N with its signal v, |v|^2 = N.

    Vectors are arrays of one fixed length, whose first ``axes`` coordinates are in use. In a
    whole space both are N. In a frame, each Gaussian vector opens one more axis, along its part
    outside the axes so far; by rotation invariance nothing is lost, and N is only a number.
    """

    n: float
    signal: FloatArray
    axes: int

    @classmethod
    def whole(cls, n: int, rng: Generator) -> "Space":
        """Return R^N itself, with a signal drawn uniformly on the sphere."""
        space = cls(float(n), rng.standard_normal(n), n)
        space.signal = space.to_sphere(space.signal)
        return space

    @classmethod
    def without_signal(cls, n: int) -> "Space":
        """Return R^N itself, for a landscape that has nothing planted in it."""
        return cls(float(n), np.zeros(n), n)

    @classmethod
    def frame(cls, n: int, draws: int) -> "Space":
        """Return a frame with the signal as its first axis, and room for ``draws`` more."""
        signal = np.zeros(min(n, 1 + draws))
        signal[0] = math.sqrt(n)
        return cls(float(n), signal, 1)

    @property
    def length(self) -> int:
        """The length of the arrays that hold vectors. It is not N."""
        return self.signal.size

    def make_room(self) -> None:
        """Lengthen a full frame by some axes. Earlier vectors are then short of zeros."""
        if self.axes == self.length < self.n:
            more = min(self.length // 4 + 8, int(self.n) - self.length)
            self.signal = np.append(self.signal, np.zeros(more))

    def gaussian(self, rng: Generator) -> FloatArray:
        """Return a standard Gaussian vector of R^N."""
        vector = np.empty(self.length)
        vector[self.axes :] = 0
        if self.axes < _LONG:
            rng.standard_normal(out=vector[: self.axes])
        else:
            _fill_with_normals(rng, vector[: self.axes])
        if self.axes < self.n:
            assert self.axes < self.length, "more Gaussian vectors than the Workload declared"
            vector[self.axes] = math.sqrt(rng.chisquare(self.n - self.axes))
            self.axes += 1
        return vector

    def uniform(self, rng: Generator, overlap: float | None = None) -> FloatArray:
        """Return a uniform point of the sphere, or of its latitude at exactly ``overlap``."""
        vector = self.gaussian(rng)
        if overlap is None:
            return self.to_sphere(vector)
        across = self.to_sphere(self.tangent(vector, self.signal))
        return overlap * self.signal + math.sqrt(1 - overlap**2) * across

    def inner(self, x: FloatArray, y: FloatArray) -> float:
        """Return x.y / N."""
        return dot(x, y) / self.n

    def overlap(self, x: FloatArray) -> float:
        """Return m = x.v / N."""
        return self.inner(x, self.signal)

    def tangent(self, vector: FloatArray, x: FloatArray) -> FloatArray:
        """Return the part of ``vector`` orthogonal to the point ``x`` of the sphere."""
        return vector - self.inner(vector, x) * x

    def to_sphere(self, x: FloatArray) -> FloatArray:
        """Rescale ``x`` to |x|^2 = N."""
        return x / math.sqrt(self.inner(x, x))


@compiled(nogil=True)
def _fill_with_normals(rng: Generator, vector: FloatArray) -> None:
    """Draw the same numbers as numpy does, in less than half the time."""
    for i in range(vector.size):
        vector[i] = rng.standard_normal()

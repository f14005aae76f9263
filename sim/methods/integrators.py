"""One step of dx = (-mu x - grad H) dt + sqrt(2T) dW on the sphere, on any engine.

Each scheme takes a tangent step and returns to the sphere. With eta the thermal kick, a Gaussian
vector of variance 2 T dt in the tangent plane, and g the tangent gradient:

- Euler: x <- rescale(x - dt g + eta). The rescaling supplies the drift -T x.
- Heun: with F = -g - T (1 - 1/N) x, predict y = rescale(x + dt F(x) + eta), then take
  x <- rescale(x + dt (F(x) + F(y)) / 2 + eta). It is of second order, up to a bias of order
  T dt / N.
- Averaged kicks: move by -dt g plus the mean of this step's eta and the last one's, and return to
  the sphere along x, since rescaling the move would change the temperature. With one query a step,
  it is of first order in what changes, but of second order, and closer than Heun's, in what is
  stationary. That suits the slow part of a long thermal run.
"""

import math
from dataclasses import dataclass

import numpy as np

from sim.engines.base import Weights
from sim.engines.space import Space
from sim.objective import Objective
from spikescape_core.arrays import FloatArray
from spikescape_core.compiling import compiled
from spikescape_core.model import Model

# A step of a long run is cheap enough for numpy's temporaries to show.
_kernel = compiled(fastmath=True, nogil=True)


class UnstableStepError(ValueError):
    """The step is too large for the model."""


@dataclass(frozen=True, slots=True)
class Conditions:
    """The temperature and the weights at one instant, and any constant ``force`` on x."""

    temperature: float
    weights: Weights
    force: FloatArray | None = None


@dataclass(frozen=True, slots=True)
class Point:
    """A point of the sphere under given conditions, with what one query tells of it."""

    x: FloatArray
    temperature: float
    energy: float
    mu: float
    tangent_gradient: FloatArray


def observe(objective: Objective, x: FloatArray, now: Conditions) -> Point:
    """Query the landscape at x. The multiplier is mu = T - x.grad H / N."""
    energy, gradient = objective.evaluate(x, now.weights)
    if now.force is not None:
        gradient -= now.force
    radial = objective.space.inner(x, gradient)
    gradient -= radial * x
    return Point(x, now.temperature, energy, now.temperature - radial, gradient)


def euler_step(
    objective: Objective, point: Point, dt: float, end: Conditions, noise: FloatArray | None
) -> FloatArray:
    """Return the next point of the Euler scheme, which ignores the conditions at the step's end."""
    space = objective.space
    kicked = _kicked(space, point.x, point.temperature * dt, noise)
    return space.to_sphere(kicked - dt * point.tangent_gradient)


def heun_step(
    objective: Objective, point: Point, dt: float, end: Conditions, noise: FloatArray | None
) -> FloatArray:
    """Return the next point of Heun's scheme, at the cost of one more query."""
    space = objective.space
    kicked = _kicked(space, point.x, (point.temperature + end.temperature) / 2 * dt, noise)
    drift = _drift(space, point)
    predicted = observe(objective, space.to_sphere(kicked + dt * drift), end)
    return space.to_sphere(kicked + dt / 2 * (drift + _drift(space, predicted)))


def averaged_step(
    objective: Objective, point: Point, dt: float, end: Conditions, kick: FloatArray | None
) -> FloatArray:
    """Return the next point of the scheme of averaged kicks, given the ``kick`` of ``Kicks``."""
    x, moved = point.x, np.empty(point.x.size)
    kick = np.zeros(x.size) if kick is None else kick
    if not _move(x, point.tangent_gradient, dt, kick, objective.space.n, moved):
        raise UnstableStepError(f"dt={dt:g} is so large that a step leaves the sphere; lower it.")
    return moved


@_kernel
def _move(
    x: FloatArray, gradient: FloatArray, dt: float, kick: FloatArray, n: float, moved: FloatArray
) -> bool:
    """Write the tangent move plus the multiple of x that ends on the sphere, if there is one."""
    radial = square = 0.0
    for i in range(x.size):
        move = kick[i] - dt * gradient[i]
        radial += move * x[i]
        square += move * move
    left = 1 - square / n + (radial / n) ** 2
    if left <= 0:
        return False
    along = math.sqrt(left) - radial / n
    for i in range(x.size):
        moved[i] = kick[i] - dt * gradient[i] + along * x[i]
    return True


@_kernel
def _combine(a: float, x: FloatArray, b: float, y: FloatArray, total: FloatArray) -> None:
    for i in range(total.size):
        total[i] = a * x[i] + b * y[i]


class Kicks:
    """Shares the noise of each step between that step and the next.

    A step of width d is kicked by d (u + u') / 2, where u and u' are sqrt(T) times the last and the
    present Gaussian vector. It keeps the temperature if d (d + d_last) = 4 dt, which also covers
    steps that are cut short. For equal steps d = sqrt(2 dt).
    """

    def __init__(self) -> None:
        self._width = 0.0
        self._last: tuple[float, FloatArray] | None = None  # sqrt(T) and the Gaussian vector.

    def after_a_whole_kick(self, dt: float, temperature: float, noise: FloatArray | None) -> None:
        """Take note of a step of another scheme, which used all its noise at once."""
        self._width = 2 * math.sqrt(2 * dt)
        self._last = None if noise is None else (math.sqrt(temperature), noise)

    def averaged(
        self, dt: float, temperature: float, noise: FloatArray | None
    ) -> FloatArray | None:
        """Return the kick of the next step."""
        self._width = 8 * dt / (math.sqrt(self._width**2 + 16 * dt) + self._width)
        last, self._last = self._last, None if noise is None else (math.sqrt(temperature), noise)
        if last is None or self._last is None:
            only = last or self._last
            return None if only is None else self._width / 2 * only[0] * only[1]
        (a, before), (b, now) = last, self._last
        kick = np.empty(now.size)
        _combine(self._width / 2 * a, before, self._width / 2 * b, now, kick)
        return kick


def largest_stable_step(model: Model, weights: Weights, temperature: float) -> float:
    """Return 2 / lambda, for a bound lambda on the Hessian's top eigenvalue along a descent.

    With s^2 = xi''(1), the bulk ends at mu + 2s. Threshold states have mu = 2s, so a pure glass
    needs dt < 1 / (2s). A minimum held by the signal has mu = z + s^2 / z, with
    z^2 = xi'(1) + f'(m)^2. A concave signal adds its curvature, and thermal kicks must stay
    well inside the sphere.
    """
    noise, signal = model.noise.covariance_under(weights), model.signal.weighted(weights)
    m = np.linspace(-1, 1, 201)
    s = math.sqrt(noise(1.0, 2))
    z = max(s, math.sqrt(noise(1.0, 1) + np.max(signal(m, 1) ** 2)))
    mu = z + s * s / z if z else 0.0
    concavity = np.max(-signal(m, 2) * (1 - m * m))
    stiffness = mu + 2 * s + concavity + 4 * temperature
    return 2 / stiffness if stiffness else math.inf


def _drift(space: Space, point: Point) -> FloatArray:
    if point.temperature == 0:
        return -point.tangent_gradient
    return -point.tangent_gradient - point.temperature * (1 - 1 / space.n) * point.x


def _kicked(space: Space, x: FloatArray, heat: float, noise: FloatArray | None) -> FloatArray:
    """Return x + eta, for ``heat`` the integral of T over the step and a Gaussian ``noise``."""
    if noise is None:
        return x
    return x + math.sqrt(2 * heat) * space.tangent(noise, x)

"""Finding a pair of times in the steps, and interpolating there. All of it is compiled.

The geometry takes times as floats or as lanes.
"""

from typing import Any

import numpy as np

from spikescape_core.arrays import FloatArray
from theory.dynamics.adaptive.basis import DEGREE, SLICE, STAGES, TIME
from theory.dynamics.adaptive.lane_functions import log_ratio
from theory.dynamics.adaptive.lanes import (
    at_least,
    at_most,
    if_at_most,
    inlined,
    lane,
    loader,
    looping,
    total,
)
from theory.dynamics.adaptive.mesh import MIDDLE, coordinate_slope

# Where a pair of times is held: x and z in [-1, 1] along the panel and the step, and |dx/dt'|.
PLACE = np.dtype([("step", "i4"), ("panel", "i4"), ("x", "f8"), ("z", "f8"), ("slope", "f8")])

along, across = loader(DEGREE + 1), loader(STAGES + 1)
_TIME, _SLICE = (np.array([basis.nodes, basis.scales]) for basis in (TIME, SLICE))
_coordinate_slope = inlined(coordinate_slope)
_OFF_NODE = 1e-100  # It spares a division by zero on a node, and then cancels.


@inlined
def time_polynomials(z: float) -> Any:
    """Return the Lagrange polynomials of ``TIME`` as lanes, by the barycentric formula."""
    terms = across(_TIME, (1, 0)) / (z - across(_TIME, (0, 0)) + _OFF_NODE)
    return terms * (1 / total(terms))


@inlined
def slice_polynomials(x: float) -> Any:
    """Return those of ``SLICE``."""
    terms = along(_SLICE, (1, 0)) / (x - along(_SLICE, (0, 0)) + _OFF_NODE)
    return terms * (1 / total(terms))


@inlined
def combined(rows: FloatArray, shares: Any) -> Any:
    """Return the sum of a matrix's rows, each times its share."""
    result = along(rows, (0, 0)) * lane(shares, 0)
    for j in range(1, DEGREE + 1):
        result = result + along(rows, (j, 0)) * lane(shares, j)
    return result


@inlined
def panel_at(fields: FloatArray, first: int, z: float) -> tuple[Any, Any]:
    """Return C and F as lanes, on the panel whose nodes begin at ``first``."""
    weights = time_polynomials(z)
    c = along(fields, (0, 0, first)) * lane(weights, 0)
    f = along(fields, (1, 0, first)) * lane(weights, 0)
    for i in range(1, STAGES + 1):
        c = c + along(fields, (0, i, first)) * lane(weights, i)
        f = f + along(fields, (1, i, first)) * lane(weights, i)
    return c, f


@inlined
def find_step(steps: np.ndarray, k: int, epoch: int, since: float) -> int:
    """Walk from step ``k`` to that of a time."""
    while k + 1 < len(steps) and _passes(epoch, since, steps[k + 1]):
        k += 1
    while k > 0 and not _passes(epoch, since, steps[k]):
        k -= 1
    return k


@inlined
def on_step(step: Any, since: Any) -> tuple[Any, Any]:
    """Return z at a time of the step, and how much the middle zone stretches from then on."""
    z = log_ratio(at_least(since - step.start, 0) * (1 / step.shift), since * 0)
    zones = step.near + step.far
    return z * (2 / step.span) - 1, (step.end - zones) / at_least(since - zones, 1e-200)


@inlined
def carried(step: Any, stretch: Any, epoch: int, since: Any, until: Any) -> tuple[Any, Any]:
    """Return u where the path of t' meets the step's last slice, and |du/dt'| there."""
    if epoch == step.epoch:
        near, far = step.near, step.far
        later_since = if_at_most(since, far, since, far + (since - far) * stretch)
        later_until = if_at_most(since, far, step.end - since, near + (until - near) * stretch)
        since = if_at_most(until, near, step.end - until, later_since)
        until = if_at_most(until, near, until, later_until)
    return log_ratio(until, since), _coordinate_slope(since, until)


@inlined
def find_panel(step: Any, panels: np.ndarray, p: int, epoch: int, u: float) -> int:
    """Walk from panel ``p`` to the step's panel that holds u."""
    p = step.first_panel if p < step.first_panel else step.last_panel if p > step.last_panel else p
    while p < step.last_panel and _reaches(epoch, u, panels[p + 1], panels[p]):
        p += 1
    while p > step.first_panel and not _reaches(epoch, u, panels[p], panels[p - 1]):
        p -= 1
    return p


@inlined
def on_panel(panel: Any, stretch: Any, u: Any, du_dt: Any) -> tuple[Any, Any]:
    """Return x and |dx/dt'|, from the results of :func:`carried`."""
    scale = 2 / (panel.high - panel.low)
    x = at_most(at_least((u - panel.low) * scale - 1, -1), 1)
    return x, scale * (du_dt * stretch if panel.zone == MIDDLE else du_dt)


@looping
def locate(steps: np.ndarray, panels: np.ndarray, points: np.ndarray, places: np.ndarray) -> None:
    """Write each ``PAIR``'s ``PLACE``. Neighbours mostly follow each other, so searches walk."""
    k, p = len(steps) - 1, len(panels) - 1
    for q in range(len(points)):
        point, place, epoch = points[q], places[q], np.int64(points[q].epoch)
        k = find_step(steps, k, np.int64(point.late_epoch), point.late)
        place.z, stretch = on_step(steps[k], point.late)
        u, du_dt = carried(steps[k], stretch, epoch, point.since, point.until)
        p = find_panel(steps[k], panels, p, epoch, u)
        place.x, place.slope = on_panel(panels[p], stretch, u, du_dt)
        place.step, place.panel = k, p


@looping
def interpolate(
    fields: FloatArray, places: np.ndarray, derivative: FloatArray, out: FloatArray
) -> None:
    """Write the rows C, F and, if ``out`` has a third, R. ``derivative`` is that of ``SLICE``."""
    for q in range(len(places)):
        place = places[q]
        c, f = panel_at(fields, DEGREE * place.panel + place.step, place.z)
        weights = slice_polynomials(place.x)
        out[0, q], out[1, q] = total(c * weights), total(f * weights)
        if len(out) > 2:
            out[2, q] = total((f - lane(f, 0)) * combined(derivative, weights)) * place.slope


@inlined
def _passes(epoch: int, since: float, step: Any) -> bool:
    """Whether a time lies in ``step`` or after it. A shared end goes to the earlier step."""
    if epoch != step.epoch:
        return epoch > step.epoch
    return since > step.start or step.start == 0


@inlined
def _reaches(epoch: int, u: float, panel: Any, previous: Any) -> bool:
    """Whether a point lies in ``panel`` or further from the diagonal."""
    if epoch != panel.epoch:
        return epoch < panel.epoch
    return u > panel.low or previous.epoch != epoch

"""Where the memory integrals over s are sampled, for the targets (t, t') of the last step.

Each integrand is a kernel K(t, s) times a factor, which is C or F at the times s and t'. The range
is cut at t' and where epochs meet. On each such span the integrand varies on all scales towards
both ends, so it is integrated in u = log((1 + until) / (1 + since)), measured within the span.
Gauss rules cover pieces that end at the kernel's panel edges and at the start of the step. Their
points are handled in batches of ``POINTS``, as lanes.

The far zone stands still, which spares most samples. If t' lies in the last step, the factor on a
far panel is that panel's polynomial, and one ``WHOLE`` batch stands for its exact integral. A
target that rests in the far zone has the same moments there at every stage, and within the last
step its factor is a polynomial in time alone. ``integrals`` supplies those parts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from spikescape_core.arrays import FloatArray
from theory.dynamics.adaptive.basis import DEGREE
from theory.dynamics.adaptive.history import History
from theory.dynamics.adaptive.lane_functions import exp, log_ratio
from theory.dynamics.adaptive.lanes import (
    at_least,
    at_most,
    if_at_most,
    inlined,
    lane,
    loader,
    looping,
    next_positive,
    store,
)
from theory.dynamics.adaptive.lookup import carried, find_panel, find_step, on_panel, on_step
from theory.dynamics.adaptive.mesh import Mesh

POINTS = 8
points = loader(POINTS)
_LANES = np.arange(float(POINTS))
# The nodes and weights of a rule of one batch, and of the two batches of a longer one.
_GAUSS = np.hstack([np.polynomial.legendre.leggauss(n * POINTS) for n in (1, 2)]).copy()
_LONGER = 3  # How much wider a piece the longer rule serves.
_OVERLAP_REFINEMENT = 2.5  # m(s) may vary exponentially, so its pieces are narrower.
_ROOM = 8  # Over the width, a generous guess at the batches of one target on one panel.

# ``side`` is that of t' on which s lies. Kernel panels count from the step's first. Then comes
# one for each epoch, which holds a point mass at the epoch's start. ``step`` and ``panel`` hold
# the factor. If a rule's factors lie on several panels, each takes a batch with some weights of 0.
BATCH = np.dtype([(n, "i4") for n in ("stage", "target", "kernel_panel", "step", "panel", "side")])
BEFORE, AFTER, WHOLE = np.arange(3)
# The weight is for a kernel held as a density in its panel's x. ``X`` and ``Z`` place the factor.
# For a function of s alone, the time since its step began takes the place of ``X``.
WEIGHT, KERNEL_X, X, Z = range(4)


class Samples(NamedTuple):
    """Each ``BATCH``, and its values over (batch, kind, point)."""

    batches: np.ndarray
    values: FloatArray


class Rule(NamedTuple):
    """What the samples of one step depend on.

    ``cuts`` holds at each stage the ``PAIR`` of the panels' edges, and then of the step's start.
    The far zone begins at the cut ``first_far``. ``lengths`` are those of the earlier epochs, from
    ``first_epoch`` on. ``width`` is that of the widest piece that takes one batch.
    """

    cuts: np.ndarray
    first_far: int
    first_epoch: int
    lengths: FloatArray
    width: float

    @classmethod
    def on(cls, mesh: Mesh, width: float) -> "Rule":
        """Return the rule for the stages of a mesh."""
        cuts = mesh.nodes[1:].take([*range(0, mesh.size, DEGREE), 0], axis=1)
        cuts["since"][:, -1], cuts["until"][:, -1] = mesh.start, mesh.times[1:] - mesh.start
        lengths = np.empty(mesh.epoch - mesh.first_epoch + 1)
        lengths[mesh.panels["epoch"] - mesh.first_epoch] = mesh.panels["length"]
        return cls(cuts, mesh.first_resting // DEGREE, mesh.first_epoch, lengths[:-1], width)

    def of_fields(self, history: History, targets: np.ndarray, first_resting: int) -> Samples:
        """Return the samples for each ``PAIR`` over (stage, target).

        From the target ``first_resting`` on, they lack the parts that a resting one is spared.
        """
        return self._samples(history, targets, first_resting, single_times=False)

    def of_single_times(self, history: History, diagonal: np.ndarray) -> Samples:
        """Return the samples of a function of s alone, for each stage's ``diagonal`` target."""
        finer = self._replace(width=self.width / _OVERLAP_REFINEMENT)
        return finer._samples(history, diagonal[:, None].copy(), 1, single_times=True)

    def _samples(
        self, history: History, targets: np.ndarray, first_resting: int, *, single_times: bool
    ) -> Samples:
        breaks = np.empty(self.cuts.shape[1] + 2)
        given = self, history.steps, history.panels, targets, first_resting, single_times, breaks
        room, count = 0, math.ceil(_ROOM / self.width * (targets.size + 50) * self.cuts.shape[1])
        while count >= room:
            room = count + 1
            out = Samples(np.empty(room, BATCH), np.empty((room, 4, POINTS)))
            count = _sample(*given, out)
        return Samples(out.batches[:count], out.values[:count])


class _Span(NamedTuple):
    """What lies of an epoch on one ``side`` of t', between the epoch's ``head`` and ``tail``."""

    epoch: int
    side: np.integer
    head: float
    length: float
    tail: float


@looping
def _sample(
    rule: Rule,
    steps: np.ndarray,
    panels: np.ndarray,
    targets: np.ndarray,
    first_resting: int,
    single_times: bool,
    breaks: FloatArray,
    out: Samples,
) -> Any:
    """Write as many batches as there is room for, and count them all. ``breaks`` is scratch."""
    last, count, zero = steps[-1], np.int64(0), points(_LANES, (0,)) * 0
    for index in range(targets.size):
        stage, target = divmod(index, targets.shape[1])
        node, resting = targets[stage, target], target >= first_resting
        own_step = k = find_step(steps, len(steps) - 1, np.int64(node.epoch), node.since)
        own_z, own_stretch = on_step(steps[own_step], zero + node.since)
        _, stretch = on_step(last, zero + node.late)
        p = kernel_p = last.last_panel
        whole_panels = own_step == len(steps) - 1 and not (resting or single_times)
        skips_far = whole_panels or (resting and stage > 0)

        for far in range(rule.first_far, rule.cuts.shape[1] - 2 if whole_panels else 0):
            batch = stage, target, far, own_step, last.first_panel + far, WHOLE
            count = _write(out, count, batch, (zero, zero, zero, own_z))
        for number in range(rule.first_epoch, last.epoch + 2):
            span = _span(rule, node, number)
            if span.side == BEFORE and not single_times:  # The point mass at the epoch's start.
                p = find_panel(steps[own_step], panels, p, span.epoch, math.inf)
                mass = rule.cuts.shape[1] - 2 + span.epoch - rule.first_epoch
                place = at_least(1 - points(_LANES, (0,)), 0), zero, zero + 1, own_z
                count = _write(out, count, (stage, target, mass, own_step, p, BEFORE), place)
            if span.length <= 0 or (skips_far and span.epoch < last.epoch):
                continue
            found = _breaks(rule, stage, span, breaks)
            lowest, highest = -math.inf, math.inf
            if resting and span.epoch == last.epoch:
                lowest = _coordinate(rule.cuts[stage, -1], span)
            if skips_far:
                highest = _coordinate(rule.cuts[stage, rule.first_far], span)
            for j in range(found - 1):
                low, high = breaks[j], breaks[j + 1]
                if not lowest < (low + high) / 2 < highest:
                    continue
                batches, longer = _batches(rule.width, -breaks[0], low, high)
                for n in range(batches):
                    since, until, ds = _gauss(span.length, low, high, n, batches, longer)
                    s = span.head + since
                    u, du_dt = carried(last, stretch, span.epoch, s, span.tail + until)
                    kernel_p = find_panel(last, panels, kernel_p, span.epoch, lane(u, POINTS // 2))
                    kernel_x, slope = on_panel(panels[kernel_p], stretch, u, du_dt)
                    # The factor's earlier time, and how far it lies from the later one.
                    epoch, first = span.epoch, np.int64(0)
                    if span.side == AFTER:
                        until = since if span.epoch == node.epoch else zero + node.until
                        epoch, since = np.int64(node.epoch), zero + node.since
                    while first < POINTS:  # One batch for each step and panel of the factor.
                        z, factor_stretch, beyond = own_z, own_stretch, zero
                        if span.side == AFTER or single_times:
                            k = find_step(steps, k, span.epoch, lane(s, first))
                            (z, factor_stretch), beyond = on_step(steps[k], s), steps[k].start - s
                        x = s - steps[k].start
                        if not single_times:
                            u, du_dt = carried(steps[k], factor_stretch, epoch, since, until)
                            p = find_panel(steps[k], panels, p, epoch, lane(u, first))
                            x, _ = on_panel(panels[p], factor_stretch, u, du_dt)
                            outside = at_least(u - panels[p].high, panels[p].low - u)
                            beyond = at_least(beyond, outside)
                        end = next_positive(beyond, first)
                        batch = stage, target, kernel_p - last.first_panel, k, p, span.side
                        place = _only(ds * slope, first, end), kernel_x, x, at_most(z, 1)
                        count, first = _write(out, count, batch, place), end
    return count


@inlined
def _span(rule: Rule, node: Any, number: int) -> _Span:
    """Return a target's span of some number. Its own epoch makes two."""
    if number == node.epoch:
        return _Span(number, BEFORE, 0.0, node.since, node.until)
    if number == node.epoch + 1:
        return _Span(number - 1, AFTER, node.since, node.until, 0.0)
    epoch, side = (number - 1, AFTER) if number > node.epoch else (number, BEFORE)
    length = node.late if epoch == node.late_epoch else rule.lengths[epoch - rule.first_epoch]
    return _Span(epoch, side, 0.0, length, 0.0)


@inlined
def _batches(widest: float, top: float, low: float, high: float) -> tuple[int, int]:
    """Return how many batches lie between two breaks, and 1 if they pair up for the longer rule."""
    # A marginal state amplifies the error by about e^depth, the distance to the span's nearer end.
    depth = top - at_least(at_least(low, -high), 0)
    width = widest * exp(-depth / (2 * POINTS))
    if high - low <= width:
        return 1, 0
    return 2 * math.ceil((high - low) / (_LONGER * width)), 1


@inlined
def _gauss(
    length: float, low: float, high: float, n: int, batches: int, longer: int
) -> tuple[Any, Any, Any]:
    """Return ``since``, ``until`` and the weight in s, for batch n of those between two breaks."""
    half, at = (high - low) / (2 * (batches >> longer)), POINTS * (longer + (n & longer))
    ratio = exp(low + half * (2 * (n >> longer) + 1) + half * points(_GAUSS, (0, at)))
    share = 1 / (1 + ratio)
    since = at_least((length + (1 - ratio)) * share, 0)
    until = at_least((length * ratio + (ratio - 1)) * share, 0)
    return since, until, half * (length + 2) * points(_GAUSS, (1, at)) * ratio * share * share


@inlined
def _only(values: Any, first: int, end: int) -> Any:
    """Return the lanes from ``first`` to before ``end``, and 0 in the others."""
    each = points(_LANES, (0,))
    return if_at_most(first, each, if_at_most(end, each, 0, values), 0)


@inlined
def _write(out: Samples, count: int, fields: tuple[Any, ...], values: tuple[Any, ...]) -> int:
    """Append a batch if there is room, and return the new count."""
    if count < len(out.batches):
        batch = out.batches[count]
        batch.stage, batch.target, batch.kernel_panel, batch.step, batch.panel, batch.side = fields
        for kind in range(4):
            store(out.values, (count, kind, 0), values[kind])
    return count + 1


@inlined
def _coordinate(cut: Any, span: _Span) -> Any:
    """Return u at a cut of the span's epoch, which is infinite beyond the span."""
    since, until = cut.since - span.head, cut.until - span.tail
    if since <= 0 or until <= 0:
        return math.inf if since <= 0 else -math.inf
    return log_ratio(until, since)


@inlined
def _breaks(rule: Rule, stage: int, span: _Span, breaks: FloatArray) -> Any:
    """Write the ends of a span's pieces, as rising u, and return their number."""
    top = log_ratio(span.length, span.length * 0)
    breaks[0], breaks[1], found = -top, top, np.int64(2)
    for j in range(rule.cuts.shape[1]):
        if rule.cuts[stage, j].epoch != span.epoch:
            continue
        u, at = _coordinate(rule.cuts[stage, j], span), found - 1
        while at > 1 and breaks[at - 1] > u:
            at -= 1
        if at_most(u - breaks[at - 1], breaks[at] - u) > 1e-13 * top:
            found += 1
            while at < found:
                u, breaks[at] = breaks[at], u
                at += 1
    return found

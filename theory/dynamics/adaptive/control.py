"""The choice of steps and meshes.

Every choice is a function of the history alone. So a run that is extended, or resumed from a
file, makes the very steps of a run that never stopped.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spikescape_core.arrays import FloatArray
from spikescape_core.errors import ConvergenceError
from spikescape_core.memory import require_memory
from spikescape_core.progress import Progress
from theory.dynamics.adaptive import newton
from theory.dynamics.adaptive.archive import Archive
from theory.dynamics.adaptive.basis import STAGES, TIME, Basis
from theory.dynamics.adaptive.clock import Clock, epoch_bounds
from theory.dynamics.adaptive.equations import Equations
from theory.dynamics.adaptive.history import ENERGY, MU, OVERLAP, C, History
from theory.dynamics.adaptive.mesh import Mesh
from theory.dynamics.adaptive.resolution import Resolution
from theory.dynamics.problem import Problem

OVERLAP_FLOOR = 0.01  # An overlap below this share of its peak has only absolute accuracy.
_STAGES_ALONE = Basis(TIME.nodes[1:])
_FIRST_STEP = 0.2
_GROWTH, _SETTLED_GROWTH = 2.0, 1e3  # The most by which a step may exceed the one before.
_STRETCH = 1.3
_MOST_PANELS = 100
_LIVE_EPOCHS = 4  # Once there are more, all that have closed are frozen.
_MOST_FROZEN_NODES = 15_000
_MOST_ATTEMPTS = 12
_MOST_STEPS = 3000  # In one epoch.
_TIME_RANGE = 1e20
_BYTES_PER_PAIR = 1500  # Of nodes on a slice: the Jacobian, the moments and the samples.
_SMALL_SLICE = 250  # Nodes whose memory is not worth asking about.


def march(
    problem: Problem,
    history: History,
    t_max: float,
    tol: float,
    stop_at_overlap: float | None,
    progress: Progress,
) -> Iterator[History]:
    """Yield the history after each new step, until ``t_max`` or the overlap passes a level."""
    # The last step may have been cut short to end on an earlier t_max, so it is made again. So
    # are those of a file that kept more epochs live.
    crowded = (history.steps["epoch"] >= _LIVE_EPOCHS) & (history.first_live_epochs == 0)
    late = history.knots[1:] >= t_max * (1 - 1e-9)
    passed = _passing_steps(history, problem.m0, stop_at_overlap, 0)
    history = history.first(min([len(history) - 1, *np.flatnonzero(crowded | late), *passed]))
    bounds = epoch_bounds(problem, t_max, tol)
    bounds = np.union1d(history.origins, bounds[bounds >= history.knots[-1] * (1 - 1e-11)])
    clock = Clock(problem, bounds, history.tau0)
    if not 1 / _TIME_RANGE < clock.lengths.min() <= clock.lengths.max() < _TIME_RANGE:
        raise ValueError(
            f"t_max={t_max:g} is out of range for this model; keep it, and the gaps between "
            f"breakpoints, from {clock.tau0 / _TIME_RANGE:.1g} to {clock.tau0 * _TIME_RANGE:.1g}."
        )
    _require_capacity(clock, tol)
    _keep_memory_between_steps()
    work, archive = np.log1p(clock.lengths) ** 2, Archive.of(clock, history)
    while True:
        with np.errstate(all="ignore"):
            stepper = _Stepper(clock, history, archive, tol)
            history, archive = stepper.advance(), stepper.archive
        yield history
        last = history.steps[-1]
        progress(
            min(1.0, (work[: last["epoch"]].sum() + math.log1p(last["end"]) ** 2) / work.sum())
        )
        passed = _passing_steps(history, problem.m0, stop_at_overlap, len(history) - 1)
        if last["time"] >= t_max or len(passed):
            return


def _passing_steps(history: History, m0: float, level: float | None, first: int) -> np.ndarray:
    """Return the steps from ``first`` on in which the overlap is at or past a level at any time."""
    if level is None or not len(history):
        return np.zeros(0, int)
    times = np.append(history.knots[first + 1 :], history.overlap_turns(first))
    past = np.sign(m0 - level) * np.sign(history.one_time(times)[OVERLAP] - level) <= 0
    return np.searchsorted(history.knots[1:], times[past])


def _require_capacity(clock: Clock, tol: float) -> None:
    """Refuse a protocol whose frozen epochs would be too many, from an estimate of their size."""
    if len(clock.lengths) <= _LIVE_EPOCHS:
        return
    ranges, digits = np.log1p(clock.lengths), -math.log10(tol)
    nodes = np.cumsum(4 + digits * ranges) - (4 + digits * ranges)
    steps = np.ceil(0.3 * ranges * tol ** (-1 / STAGES))
    what = (
        f"the protocol has {len(nodes) - 1} jumps, kinks and swings by t={clock.bounds[-1]:g}, "
        f"and at tol={tol:g} its past"
    )
    fix = "lower t_max, raise tol, or take equal steps with theory.discrete_dmft"
    if nodes[-1] > _MOST_FROZEN_NODES:
        fitting = clock.bounds[np.searchsorted(nodes, _MOST_FROZEN_NODES)]
        raise ValueError(
            f"{what} takes {nodes[-1]:.0f} nodes, of the {_MOST_FROZEN_NODES} that the solver "
            f"holds up to t={fitting:g}; {fix}."
        )
    require_memory(8 * nodes[-1] ** 2 + 16 * (STAGES + 1) * steps @ nodes, what=what, fix=fix)


def _keep_memory_between_steps() -> None:
    """Free one large block, after which glibc reuses blocks up to that size without page faults."""
    np.empty(30_000_000, np.uint8)


def _error_along_time(curves: FloatArray) -> float:
    """Return the largest top Chebyshev coefficient of the curves, given at the time nodes.

    A stiff unknown sheds at once the error with which it was carried over to the new mesh. No
    shorter step would lessen that jump, so it is discounted if the stages alone are smooth.
    """
    whole, stages = TIME.tail(curves, 1), _STAGES_ALONE.tail(curves[:, 1:], 2)
    return float(np.clip(stages, whole / 30, whole).max())


class _Stepper:
    """One accepted step after ``past``, found by trial and error."""

    def __init__(self, clock: Clock, past: History, archive: Archive, tol: float) -> None:
        self.clock, self.past, self.archive, self.tol = clock, past, archive, tol
        self.epoch, self.start, self.response_scale = 0, 0.0, 1.0
        self.overlaps = np.abs(np.append(clock.problem.m0, past.final_overlaps))
        if len(past):
            last = past.steps[-1]
            self.epoch, self.start = int(last["epoch"]), float(last["end"])
            if last["time"] >= clock.bounds[self.epoch + 1]:
                self.epoch, self.start = self.epoch + 1, 0.0
            self.response_scale = max(1.0, np.abs(past.last_responses).max())
        self.recent = past.steps[past.steps["epoch"] == self.epoch]
        signal = clock.weighted_signal(self.epoch, np.array([self.start]))
        self.field, self.stiffness = (signal(np.zeros(1), order).item() for order in (1, 2))
        self.settled = self._settled()
        self.rate = self._growth_rate()
        self.resolution = Resolution(
            clock, past, tol, self.start, self.settled, self.response_scale
        )
        if self.epoch >= _LIVE_EPOCHS and archive.epochs < self.epoch:
            self._freeze()

    def _freeze(self) -> None:
        """Move the closed epochs to the archive."""
        resolution = replace(self.resolution, freezing=True)
        lengths = self.clock.lengths[self.archive.epochs : self.epoch].tolist()
        mesh = Mesh.coarsest(
            self.epoch, lengths, 0.0, min(0.1, self.clock.lengths[self.epoch]), 0.0
        )
        table = resolution.frozen_table(mesh.fitted(resolution.demand, _MOST_PANELS))
        self.past = replace(self.past, frozen=np.append(self.past.frozen, table))
        self.archive = self.archive.grown(self.past)

    def _settled(self) -> bool:
        """Whether the last step changed nothing: the state is stable, and does not age."""
        if not len(self.recent):
            return False
        rows = self.past.last_fields[C], self.past.frozen_rows[-1][C]
        return all(np.abs(c[-1] - c[0]).max(initial=0) < min(3 * self.tol, 1e-5) for c in rows)

    def advance(self) -> History:
        """Return the history with one more step."""
        if len(self.recent) >= _MOST_STEPS:
            raise self._failure(f"the run passed {_MOST_STEPS} steps")
        if self._chasing_noise():
            raise self._failure("the steps shrink though nothing changes")
        if self.response_scale > 100 * (1 + self.past.knots[-1] / self.clock.tau0):
            raise ConvergenceError(
                f"the response has grown so large by t={self.past.knots[-1]:.7g} that errors swamp "
                "the solution, at any tol; stop earlier, or start further from an unstable state."
            )
        self._require_known_overlap()
        length, mesh = self._proposed_length(), None
        for _ in range(_MOST_ATTEMPTS):
            mesh = mesh or self._mesh(length)
            length = mesh.end - mesh.start
            trial, error = self._attempt(mesh)
            ideal = length / max(error, 1e-12) ** (1 / STAGES)
            if not error <= 3:
                length, mesh = max(0.3 * length, 0.8 * ideal), None
                if length < self._shortest_length():
                    break
            elif (coarse := self.resolution.missed(mesh, trial.last_fields[:, -1])).any():
                mesh = mesh.split(coarse)
            else:
                ends_epoch = mesh.end == self.clock.lengths[self.epoch]
                time = self.clock.bounds[self.epoch] + mesh.end * self.clock.tau0
                trial.steps[-1]["time"] = self.clock.bounds[self.epoch + 1] if ends_epoch else time
                trial.steps[-1]["ideal"] = ideal
                return trial
        raise self._failure("the step size collapsed")

    def _attempt(self, mesh: Mesh) -> tuple[History, float]:
        """Solve one step, and return its error along time over tol: infinite if Newton fails."""
        if len(mesh.panels) > _MOST_PANELS:
            raise self._failure(f"a slice needs more than {_MOST_PANELS} panels")
        if mesh.size > _SMALL_SLICE:
            what = f"a slice of {mesh.size} nodes"
            require_memory(_BYTES_PER_PAIR * mesh.size**2, what=what, fix="raise tol")
        trial = self.past.with_step(mesh, self.rate, self.clock.bounds)
        newton.predict(self.past, trial, mesh, self.clock.problem.m0, settled=self.settled)
        fields, series = trial.last_fields, trial.series[-1]
        signal = self.clock.weighted_signal(self.epoch, mesh.times)
        field = np.abs(signal(np.zeros(STAGES + 1), 1)).max()
        floor = max(OVERLAP_FLOOR * self.overlaps.max(), min(mesh.end, 1.0) * field, 1e-302)
        overlap_scale = max(np.abs(series[OVERLAP]).max(), floor)
        width = self.resolution.piece_width
        equations = Equations(self.clock, trial, self.archive, mesh, overlap_scale, width)
        if not mesh.start:
            equations.record_observables()
        if not newton.solve(equations, self.response_scale, self.tol, self.resolution.leftover):
            return trial, math.inf
        equations.record_observables()

        fields = np.concatenate([fields, trial.frozen_rows[-1]], axis=2)
        scaled = fields.transpose(0, 2, 1) / np.array([1, self.response_scale])[:, None, None]
        sizes = np.abs(trial.series[:, :, -1]).max(axis=0).clip(1 / self.response_scale)
        sizes[OVERLAP] = overlap_scale
        curves = np.concatenate([*scaled, series / sizes[:, None]])
        return trial, _error_along_time(curves) / self.tol

    def _proposed_length(self) -> float:
        """Continue the geometric trend of the ideal lengths."""
        if not len(self.recent):
            usual = _FIRST_STEP * (self.tol / 1e-7) ** (1 / STAGES)
            if self.epoch < _LIVE_EPOCHS:
                return usual
            # A drive is much the same in each cycle, but a fleeting epoch says nothing of the next.
            firsts = self.past.steps["ideal"][self.past.steps["start"] == 0]
            return min(max(firsts[-2:].min(), usual / 4), 1.5)
        ideal, last = self.recent["ideal"][-2:], self.recent[-1]
        trend = min(max(ideal[-1] / ideal[0], 0.6), 1.6)
        trusted, left = 0.9 * ideal[-1] * trend, self.clock.lengths[self.epoch] - self.start
        length = min(_GROWTH * (last["end"] - last["start"]), (_GROWTH - 1) * max(self.start, 1))
        # A sliver left over at the end would cost as much as any step.
        length = min(trusted, left if length < left < _STRETCH * length else length)
        if self.settled:
            length = max(length, _SETTLED_GROWTH * (last["end"] - last["start"]))
        if self.rate:  # An implicit step could otherwise pass over the whole escape.
            e_folds = np.clip(math.log(0.01 / self.overlaps[-1]) / 2, 1, 30)
            length = min(length, e_folds / self.rate)
        return float(length)

    def _shortest_length(self) -> float:
        return max(1e-7 * min(1.0, self.clock.lengths[self.epoch]), 1e-13 * self.start)

    def _growth_rate(self) -> float:
        """Return the mean of d ln m / dt that is expected in the step, if that is positive.

        The part that a field drives is left out, since it is not exponential.
        """
        if not len(self.recent) or self.overlaps[-1] <= self.tol * self.overlaps.max():
            return 0.0
        last, stored = self.recent[-1], self.past.series[-1, OVERLAP]
        dz_dt = 2 / (last["span"] * (last["end"] - last["start"] + last["shift"]))
        rate = last["rate"] + dz_dt * TIME.derivative[-1] @ (stored / stored[-1])
        mean = last["rate"] + np.log(abs(stored[-1] / stored[0])) / (last["end"] - last["start"])
        if mean > 0:
            rate *= np.clip(rate / mean, 0.6, 1.3)
        return float(np.clip(rate - max(self.field / self.past.final_overlaps[-1], 0), 0, 1))

    def _mesh(self, length: float) -> Mesh:
        """Return the mesh of a step of about this length, or less if it would miss a feature.

        The near and middle zones reach back two thirds of the way to the last sharp event, which
        short steps mark. That distance must not depend on ``length``, or a shorter step would not
        have a smaller error.
        """
        ends, lengths = self.recent["end"], self.recent["end"] - self.recent["start"]
        calm = float(np.min(self.start - ends + 10 * lengths, initial=self.start))
        *earlier, remaining = self.clock.lengths[self.archive.epochs : self.epoch + 1].tolist()
        while True:
            end = remaining if self.start + 1.05 * length >= remaining else self.start + length
            mesh = Mesh.coarsest(self.epoch, earlier, self.start, end, calm / 3)
            if self.clock.misfit(mesh) <= 3 * self.tol or length < self._shortest_length():
                break
            length = 0.6 * (end - self.start)
        if len(self.past):
            mesh = mesh.cut_like(self.past.panels[self.past.steps[-1]["first_panel"] :])
        return mesh.fitted(self.resolution.demand, _MOST_PANELS)

    def _chasing_noise(self) -> bool:
        """Whether the last steps shrank tenfold in an old state whose observables stand still."""
        if len(self.recent) < 5 or self.start < 1e4:
            return False
        lengths = (self.recent["end"] - self.recent["start"])[-5:]
        drift = np.abs(self.past.series[-1, :, -1] / self.past.series[-5, :, -1] - 1)
        overlap_moves = np.ptp(self.overlaps[-5:]) > 0.05 * self.overlaps[-1]
        return (
            lengths[-1] < lengths[0] / 10 and drift[[ENERGY, MU]].max() < 1e-4 and not overlap_moves
        )

    def _require_known_overlap(self) -> None:
        """Stop if the overlap has decayed into the noise and could now grow out of it.

        Growth from m = 0 needs f''(0) times the integrated response to exceed 1.
        """
        decayed = self.overlaps < 10 * self.tol * np.maximum.accumulate(self.overlaps)
        if 1 in self.clock.signal or not decayed.any():
            return
        if self.stiffness * self.past.last_responses[-1] > 1:
            raise ConvergenceError(
                f"the overlap decayed below {10 * self.tol:g} of its peak, where it has no "
                f"relative accuracy, and could grow again at t={self.past.knots[-1]:.7g}; "
                "give a smaller tol."
            )

    def _failure(self, what: str) -> ConvergenceError:
        change = "lower" if self.tol > 1e-5 else "raise"
        advice = f"precision has run out, so {change} tol or stop earlier"
        if self.clock.problem.protocol.scans(self.clock.bounds[-1]):
            advice = f"if the protocol jumps there, give breakpoints=; otherwise {advice}"
        return ConvergenceError(
            f"{what} at t={self.past.knots[-1]:.7g} with tol={self.tol:g}; {advice}."
        )

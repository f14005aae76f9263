"""The solution that ``dmft`` returns, and the run of a solver that makes or extends one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from spikescape_core import checks
from spikescape_core.arrays import BoolArray, FloatArray, Values, scalar_or_array, where_present
from spikescape_core.atomic import PathLike
from spikescape_core.blas import serial_blas
from spikescape_core.blocks import in_blocks
from spikescape_core.errors import ConvergenceError
from spikescape_core.model import Model
from spikescape_core.progress import Progress, portion, silent
from spikescape_core.protocol import Control
from spikescape_core.results import Result, label, model_of, settings_of
from theory.dynamics.adaptive.control import OVERLAP_FLOOR, march
from theory.dynamics.adaptive.history import History
from theory.dynamics.checkpoint import Checkpoint
from theory.dynamics.fixed_grid import FixedGrid, solve_on_grid
from theory.dynamics.problem import Problem
from theory.numerics.roots import root_between

if TYPE_CHECKING:
    from xarray import Dataset

OBSERVABLES = ("energy", "overlap", "mu")
_POINTS_AT_ONCE = 20_000  # Interpolation takes kilobytes for each.
_ESCAPE_PRECISION = 0.01
TIGHTEST_TOL = 1e-11
_REFERENCE_GAIN = 100  # The error is estimated from a second run at tol divided by this.
_MOST_SPEED_UP = 3


@dataclass(frozen=True, eq=False, repr=False)
class DMFTSolution(Result, kind="dmft"):
    """The large-N dynamics at any times from 0 to ``t_max``.

    ``error`` maps "energy", "overlap", "mu" and "correlation" to an estimate of their largest
    absolute error over the run. It is ``None`` if none was made.
    """

    _problem: Problem
    _path: History | FixedGrid
    method: str
    tol: float
    error: Mapping[str, float] | None

    @property
    def model(self) -> Model:
        """The model that was solved."""
        return self._problem.model

    @property
    def t_max(self) -> float:
        """The last time that was reached."""
        return float(self._path.knots[-1])

    def energy(self, t: ArrayLike) -> Values:
        """Return H/N, of the unweighted H."""
        return self._one_time(0, t)

    def overlap(self, t: ArrayLike) -> Values:
        """Return m = x . v / N."""
        return self._one_time(1, t)

    def mu(self, t: ArrayLike) -> Values:
        """Return mu = T - x . grad H / N, of the weighted H. At a jump it has the new value."""
        return self._one_time(2, t)

    def correlation(self, t: ArrayLike, tw: ArrayLike) -> Values:
        """Return C(t, tw) = x(t) . x(tw) / N. It is symmetric in the two times."""
        return self._two_time(0, t, tw)

    def integrated_response(self, t: ArrayLike, tw: ArrayLike) -> Values:
        """Return the integral of R(t, s) over s from tw to t, which is 0 for tw >= t."""
        return self._two_time(1, t, tw)

    def response(self, t: ArrayLike, tw: ArrayLike) -> Values:
        """Return R(t, tw), the response at t to a field at tw. It is 1 at t = tw, and 0 before."""
        return self._two_time(2, t, tw)

    def escape_time(self, level: ArrayLike) -> Values:
        """Return the first time at which the overlap equals ``level``, if there is one.

        Raises
        ------
        ConvergenceError
            If the overlap's error leaves that time uncertain by over 1%, as it does for a level
            that m only meets once it has decayed into that error, or settled on a plateau.
        """
        levels = checks.numbers("level", level, low=-1, high=1)
        turns = self._path.overlap_turns()
        t = np.union1d(subdivided(self._path.knots, 16), turns)
        overlap = np.append(self._problem.m0, self.overlap(t[1:]))
        is_turn = np.isin(t, turns)
        times = [self._first_passage(v, t, overlap, is_turn) for v in levels.ravel().tolist()]
        return where_present(found := np.reshape(times, levels.shape), np.isfinite(found))

    def fluctuation_dissipation(self, t: float | None = None) -> "Dataset":
        """Return ``integrated_response`` and ``correlation`` over ``tw``, at one time ``t``.

        One against the other is the fluctuation-dissipation plot. Its slope is -1/T in equilibrium,
        and minus the inverse effective temperature while the system ages. ``t`` defaults to t_max.
        """
        from xarray import Dataset

        t = self.t_max if t is None else min(checks.positive("t", t), float(self._checked("t", t)))
        shortest = 1e-3 * min(self.model.xi(1.0, 2) ** -0.5, t)
        tw = np.unique([0, *(gaps := np.geomspace(shortest, t / 2, 200)), *(t - gaps), t])
        curves = {
            "integrated_response": ("tw", self.integrated_response(t, tw)),
            "correlation": ("tw", self.correlation(t, tw)),
        }
        return self._labelled(Dataset(curves, {"tw": tw}), "fluctuation_dissipation", t=t)

    def extend(
        self,
        t_max: float,
        *,
        temperature: Control | None = None,
        weights: Mapping[int, Control] | None = None,
        breakpoints: ArrayLike = (),
        stop_at_overlap: float | None = None,
        estimate_error: bool = False,
        checkpoint: PathLike | None = None,
        progress: Progress = silent,
    ) -> "DMFTSolution":
        """Return a new solution that reaches ``t_max``. The options are those of :func:`dmft`.

        A ``temperature`` or ``weights`` given here must agree with the run so far, and may differ
        later on. A loaded run needs its plain functions given again.
        """
        if checks.duration("t_max", t_max) < self.t_max:
            raise ValueError(
                f"t_max={t_max:g} is before the end of this solution; give {self.t_max:g} or more."
            )
        problem = self._problem.continued(self.t_max, temperature, weights, breakpoints)
        return solve(
            problem,
            self._path if isinstance(self._path, History) else None,
            t_max=t_max,
            tol=self.tol,
            method=self.method,
            stop_at_overlap=stop_at_overlap,
            estimate_error=estimate_error,
            checkpoint=checkpoint,
            progress=progress,
        )

    def to_dataset(self, times: ArrayLike | None = None) -> "Dataset":
        """Return ``energy``, ``overlap`` and ``mu`` over ``time``.

        Left out, the times follow the solver's steps, closely enough for a smooth plot.
        """
        from xarray import Dataset

        knots = self._path.knots
        if times is None:
            times = subdivided(knots, max(2, 500 // len(knots)))
        t = np.ravel(self._checked("times", times))
        rows = in_blocks(lambda t: list(self._path.one_time(t)), block=_POINTS_AT_ONCE, t=t)
        series = zip(OBSERVABLES, rows, strict=True)
        return self._labelled(Dataset({k: ("time", v) for k, v in series}, {"time": t}), "dmft")

    def __repr__(self) -> str:
        end = self.t_max
        return (
            f"<DMFTSolution of {self.model!r} to t={end:g}: energy {self.energy(end):.7g}, "
            f"overlap {self.overlap(end):.7g}; {self.method}, tol={self.tol:g}>"
        )

    def _continues(self, earlier: object) -> bool:
        if not isinstance(earlier, DMFTSolution) or self.method != earlier.method:
            return False
        try:
            return earlier._leads_to(self._problem, self.tol, self.t_max)
        except ValueError:  # A loaded run has only samples of its functions, so compare curves.
            t = earlier._path.knots
            return np.allclose(self._path.one_time(t), earlier._path.one_time(t), self.tol, 0)

    def _leads_to(self, problem: Problem, tol: float, t_max: float) -> bool:
        """Whether this solution is the beginning, or the whole, of such a run."""
        if tol != self.tol or t_max < self.t_max:
            return False
        return not self._problem.difference(problem, self.t_max)

    def _to_stored(self) -> "Dataset":
        return self.to_dataset().assign(self._path.to_arrays())

    @classmethod
    def _from_stored(cls, stored: "Dataset") -> Self:
        settings = settings_of(stored)
        problem = Problem.from_settings(model_of(stored), settings)
        solver = FixedGrid if settings["method"] == "fixed_grid" else History
        path = solver.from_arrays({str(name): array.values for name, array in stored.items()})
        return cls(problem, path, settings["method"], settings["tol"], settings["error"])

    def _labelled(self, data: "Dataset", kind: str, **extra: float) -> "Dataset":
        settings = {"t_max": self.t_max, "method": self.method, "tol": self.tol, **extra}
        settings |= {**self._problem.to_settings(self.t_max), "error": self.error}
        return label(data, kind=kind, model=self.model, settings=settings)

    def _checked(self, name: str, t: ArrayLike) -> FloatArray:
        times = checks.numbers(name, t, low=0)
        # A few roundings are forgiven, as in dt * arange(steps + 1).
        if np.any(times > self.t_max * (1 + max(1e-14, checks.precision(t)))):
            raise ValueError(
                f"{name}={times.max():.15g} is beyond the solved range, which ends at "
                f"{self.t_max:.15g}; call extend() or solve to a larger t_max."
            )
        return np.minimum(times, self.t_max)

    def _first_passage(
        self, level: float, t: FloatArray, overlap: FloatArray, is_turn: BoolArray
    ) -> float:
        """Return the time at which ``level`` is met, or NaN. ``overlap`` is monotonic between t."""
        side = np.sign(overlap[0] - level)
        if not side:
            return 0.0
        time = math.nan
        if passed := int(np.argmax(side * (overlap - level) <= 0)):
            time = root_between(lambda s: self.overlap(s) - level, *t[passed - 1 : passed + 1])
        # Until shortly before, the overlap must be clear of the level by more than its error.
        before = (1 - _ESCAPE_PRECISION) * (time if passed else self.t_max)
        m = np.append(overlap[t < before], self.overlap(before))
        # And where it next turns, it must have passed the level by as much.
        turn = np.flatnonzero(is_turn & (t >= before))[:1]
        m, t = np.append(m, overlap[turn]), np.concatenate([t[t < before], [before], t[turn]])
        size = np.maximum(np.abs(m), OVERLAP_FLOOR * np.maximum.accumulate(np.abs(m)))
        error = self.tol * size * np.minimum(t / self._path.knots[1], 1)
        if (unclear := np.abs(m - level) < error).any():
            first = np.argmax(unclear)
            raise ConvergenceError(
                f"at t={t[first]:.4g} the overlap is already within its error, {error[first]:.1g}, "
                f"of {level:.10g}, so when it gets there is unknown; give a smaller tol, or a "
                "level that the overlap passes sooner.",
                self,
            )
        return time

    def _one_time(self, row: int, t: ArrayLike) -> Values:
        (values,) = in_blocks(
            lambda t: [self._path.one_time(t)[row]], block=_POINTS_AT_ONCE, t=self._checked("t", t)
        )
        return scalar_or_array(values)

    def _two_time(self, row: int, t: ArrayLike, tw: ArrayLike) -> Values:
        def evaluate(t: FloatArray, tw: FloatArray) -> list[FloatArray]:
            values = self._path.two_time(np.maximum(t, tw), np.minimum(t, tw))[row]
            return [np.where(tw >= t if row == 1 else tw > t, 0.0, values) if row else values]

        late, early = self._checked("t", t), self._checked("tw", tw)
        (values,) = in_blocks(evaluate, block=_POINTS_AT_ONCE, t=late, tw=early)
        return scalar_or_array(values)


@serial_blas()
def solve(
    problem: Problem,
    past: History | None,
    *,
    t_max: float,
    tol: float,
    method: str,
    stop_at_overlap: float | None,
    estimate_error: bool,
    checkpoint: PathLike | None,
    progress: Progress,
) -> DMFTSolution:
    """Solve ``problem``, going on from ``past`` or from the checkpoint, whichever is further."""
    t_max = checks.duration("t_max", t_max)
    level = None if stop_at_overlap is None else checks.overlap("stop_at_overlap", stop_at_overlap)
    if method == "fixed_grid":
        if level is not None or checkpoint is not None:
            raise ValueError(
                'method="fixed_grid" takes neither stop_at_overlap nor checkpoint; leave them out.'
            )
        return _on_fixed_grid(problem, t_max, tol, progress)
    if estimate_error and tol < 10 * TIGHTEST_TOL:
        raise ValueError(
            f"tol={tol:g} leaves no room for a finer run to estimate the error; "
            f"give at least {10 * TIGHTEST_TOL:g}."
        )

    keeper = Checkpoint(checkpoint)
    past = _furthest((past, _resumed(keeper, problem, tol)), problem.time_scale(t_max))
    share, solution = 0.15 if estimate_error else 1.0, None
    try:
        for history in march(problem, past, t_max, tol, level, portion(progress, 0, share)):
            solution = DMFTSolution(problem, history, method, tol, None)
            keeper.update(solution, solution.t_max)
    except ConvergenceError as error:
        raise ConvergenceError(str(error), solution) from None
    finally:
        if solution is not None:
            keeper.update(solution, solution.t_max, now=True)
    assert solution is not None
    if level is not None:
        solution.escape_time(level)  # Raises if noise decided where the run ends.
    return _with_error(solution, portion(progress, share, 1)) if estimate_error else solution


def _resumed(keeper: Checkpoint, problem: Problem, tol: float) -> History | None:
    """Return the history in the checkpoint, which must be that of the same run."""
    if (saved := keeper.saved) is None:
        return None
    if not (isinstance(saved, DMFTSolution) and isinstance(saved._path, History)):
        difference: str | None = "kind of result"
    elif saved.tol != tol:
        difference = f"tol ({saved.tol:g})"
    elif not (difference := saved._problem.difference(problem, saved.t_max)):
        keeper.adopt(saved.t_max)
        return saved._path
    raise ValueError(
        f"the checkpoint {keeper.path} holds another {difference}; "
        "give the arguments that made it, or another file."
    )


def _furthest(histories: tuple[History | None, ...], tau0: float) -> History:
    """Return the history to go on from, in a run whose microscopic time is ``tau0``.

    A mesh resolves nothing much faster than its own unit of time. So if the protocol has since
    become far faster, the run starts afresh.
    """
    usable = [h for h in histories if h and h.tau0 <= _MOST_SPEED_UP * tau0]
    return max(usable, key=lambda history: history.knots[-1], default=History.empty(tau0))


def _on_fixed_grid(problem: Problem, t_max: float, tol: float, progress: Progress) -> DMFTSolution:
    grid, error, converged = solve_on_grid(problem, t_max, tol, progress)
    solution = DMFTSolution(problem, grid, "fixed_grid", tol, error)
    if not converged:
        raise ConvergenceError(
            f"the fixed grid did not reach tol={tol:g}; raise it, or state the breakpoints.",
            solution,
        )
    return solution


def _with_error(solution: DMFTSolution, progress: Progress) -> DMFTSolution:
    """Estimate the error as twice the distance to a finer run, plus that run's tolerance."""
    problem, tol = solution._problem, solution.tol / _REFERENCE_GAIN
    start = History.empty(problem.time_scale(solution.t_max))
    try:
        for history in march(problem, start, solution.t_max, tol, None, progress):
            finer = history
    except ConvergenceError as error:
        raise ConvergenceError(f"in the run that estimates the error, {error}", solution) from None

    t = subdivided(solution._path.knots, 12)
    values = finer.one_time(t)
    gaps = np.abs(solution._path.one_time(t) - values).max(axis=1)
    bounds = 2 * gaps + tol * np.abs(values).max(axis=1)
    # In an old state the error of C peaks just after a change of mesh, so look there too.
    knots = solution._path.knots
    fresh = knots[:-1] + np.outer([0.015, 0.04, 0.08], np.diff(knots))
    late = np.append(t[::2], fresh)[:, None]
    fractions = 1 / (1 + np.exp(np.linspace(0, 5, 120) ** 2))
    late, early = np.broadcast_arrays(late, late * np.concatenate([fractions, 1 - fractions]))
    reference = DMFTSolution(problem, finer, solution.method, tol, None)
    gap = np.abs(solution.correlation(late, early) - reference.correlation(late, early)).max()
    estimate = dict(zip(OBSERVABLES, bounds.tolist(), strict=True))
    return replace(solution, error={**estimate, "correlation": 2 * float(gap) + tol})


def response_and_correlation(solution: DMFTSolution, t: FloatArray, tw: FloatArray) -> FloatArray:
    """Return the rows R and C, for a block of times that are known to be in range and in order."""
    return solution._path.two_time(t, tw)[::-2]


def subdivided(knots: FloatArray, parts: int) -> FloatArray:
    """Return the knots with each interval cut into equal parts."""
    return np.unique(np.linspace(knots[:-1], knots[1:], parts + 1))

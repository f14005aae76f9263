"""The phase diagram of any family of models."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from spikescape_core import checks, results
from spikescape_core.model import Model
from spikescape_core.progress import Progress, portion, silent
from spikescape_core.temperatures import dynamical_temperature, static_temperature
from theory.phases import tracing
from theory.phases.critical import signal_scales
from theory.phases.plane import TEMPERATURE, Plane
from theory.phases.surveys import Line, Survey
from theory.statics.gibbs import checked_temperature

if TYPE_CHECKING:
    from xarray import Dataset

_INSTABILITIES = ("ml_amp", "gradient_flow", "langevin")
_GLASS_TRANSITIONS = {"static": static_temperature, "dynamical": dynamical_temperature}
_OF_EQUILIBRIUM = (*_GLASS_TRANSITIONS, "structure", "magnetisation")
_DIMENSIONS = ("line", "vertex", "axis", "border")


def family_diagram(
    family: Callable[..., Model],
    *,
    grid: Mapping[str, ArrayLike],
    lines: Iterable[str] | None = None,
    temperature: float | None = None,
    progress: Progress = silent,
) -> "Dataset":
    """Return the regions and the lines of the models ``family(**point)``, on a grid with two axes.

    An axis named ``temperature`` is the temperature, and is passed on only if the family takes it.
    Otherwise ``temperature`` is 1 by default, or 0 if there is no signal. Each line brings the
    regions named beside it:

    - ``"it"``, ``"amp"``: ``phase``, ``bayes_overlap`` and ``amp_overlap``;
    - ``"ml_amp"``, ``"gradient_flow"``, ``"langevin"``: ``<name>_succeeds``;
    - ``"trivialisation"``: ``trivial``;
    - ``"static"`` (T_K), ``"dynamical"`` (T_d): ``below_<name>``;
    - ``"structure"``: ``structure``, as in :func:`equilibrium`;
    - ``"magnetisation"``: ``magnetised``, where equilibrium has left the equator.

    By default these are all that apply; the last four only if an axis is the temperature or there
    is no signal. They are found by root finding on every row and column of the grid.

    ``lines``, over ``(line, vertex, axis)``, holds each whole line, with NaN between its pieces.
    For axes x and y, ``<name>_<y>`` over x is the last crossing on the way to the end of y that is
    past the line, or NaN, as in :func:`phase_diagram`; likewise ``<name>_<x>`` over y.
    ``structure_<y>`` holds every crossing, in rising order over ``border``.

    Examples
    --------
    >>> def family(r, cubic):
    ...     return Model(noise={2: 0.5, 3: cubic}, signal={2: r / 2})
    >>> diagram = family_diagram(family, grid={"cubic": [0.5, 4 / 3], "r": [1, 2.5, 4]})
    >>> diagram.gradient_flow_r.values.round(9)
    array([2., 3.])
    """
    plane = Plane(family, grid)
    has_signal = any(model.signal for model in plane.models)
    if TEMPERATURE not in plane.names:
        temperature = float(has_signal) if temperature is None else checked_temperature(temperature)
    elif temperature is not None:
        raise ValueError("temperature is already an axis of the grid; leave out temperature=.")
    obstacles = _obstacles(plane, temperature)
    if lines is None:
        unasked = _OF_EQUILIBRIUM if has_signal and temperature is not None else ()
        lines = [name for name, why in obstacles.items() if not why and name not in unasked]
    names = _checked_lines(lines, obstacles)

    survey = Survey(plane, temperature, silent)
    for done, name in enumerate(names):
        survey.progress = portion(progress, done / len(names), (done + 1) / len(names))
        if name not in survey.lines:
            _add(survey, name)
    progress(1.0)
    if not has_signal:
        survey.regions.pop("magnetised", None)
    settings = {"axes": plane.names, "temperature": temperature}
    dataset = _gathered(plane, survey.regions, {name: survey.lines[name] for name in names})
    return results.label(dataset, kind="phase_diagram", model=None, settings=settings)


def _add(survey: Survey, name: str) -> None:
    if name in ("it", "amp"):
        survey.inference()
    elif name in _INSTABILITIES:
        scale = partial(_scale_of_line, name)
        survey.threshold(name, scale, f"{name}_succeeds")
    elif name in _GLASS_TRANSITIONS:
        critical = cache(lambda noise: _GLASS_TRANSITIONS[name](Model(noise)))
        survey.threshold(name, lambda model, heat: heat / critical(model.noise), f"below_{name}")
    elif name == "trivialisation":
        survey.trivialisation()
    else:
        survey.equilibrium()


def _scale_of_line(name: str, model: Model, temperature: float) -> float | None:
    return signal_scales(temperature)[name](model) if model.signal else math.inf


def _obstacles(plane: Plane, temperature: float | None) -> dict[str, str | None]:
    """Return, for each line, the reason why it does not apply to the family, if there is one."""
    signals = [model.signal for model in plane.models if model.signal]
    why: dict[str, str | None] = dict.fromkeys(
        ["it", "amp", *_INSTABILITIES, "trivialisation", *_OF_EQUILIBRIUM]
    )
    for point, model in zip(plane.nodes, plane.models, strict=True):
        if bare := model.signal.keys() - model.noise.keys():
            why["it"] = why["amp"] = (
                f"at {plane.describe(point)} the signal has degree {min(bare)} but the noise does "
                "not, so the data reveal it exactly"
            )
            break
    if not any(signal.get(2, 0) > 0 for signal in signals):
        why |= dict.fromkeys(_INSTABILITIES, "the signal needs a positive quadratic term")
    for point, model in zip(plane.nodes, plane.models, strict=True):
        if 1 in model.signal:
            where = f"at {plane.describe(point)} the signal has a linear term"
            why |= dict.fromkeys(_INSTABILITIES, f"{where}, so there is no state at m = 0 to leave")
            break
    if not any(min(signal) <= 2 for signal in signals):
        why["trivialisation"] = "a signal of degree 3 or more leaves the equator rough"
    if not signals:
        why |= {name: "it has no signal" for name in why if name not in _OF_EQUILIBRIUM[:-1]}
    if temperature == 0:
        why |= dict.fromkeys(_GLASS_TRANSITIONS, "the temperature is 0 everywhere")
    return why


def _checked_lines(lines: object, obstacles: Mapping[str, str | None]) -> list[str]:
    given = [lines] if isinstance(lines, str) or not isinstance(lines, Iterable) else lines
    names = list(dict.fromkeys(checks.choice("lines", name, obstacles) for name in given))
    apply = ", ".join(name for name, why in obstacles.items() if not why)
    for name in names:
        if why := obstacles[name]:
            raise ValueError(
                f"the line {name!r} does not apply to this family: {why}; choose among {apply}."
            )
    if not names:
        raise ValueError(f"there is no line to find; give lines= from among {apply}.")
    return names


def _gathered(plane: Plane, regions: Mapping[str, Any], lines: Mapping[str, Line]) -> "Dataset":
    """Return the Dataset, with the axes in the order in which their values were given."""
    from xarray import Dataset

    variables: dict[str, Any] = {
        name: (plane.names, np.reshape(values, plane.shape)) for name, values in regions.items()
    }
    tracks = tracing.tracks(plane)
    on_tracks = {name: _on_tracks(line, tracks) for name, line in lines.items()}
    for along in np.flatnonzero(plane.continuous)[::-1].tolist():
        across, chosen = plane.names[1 - along], [track.along == along for track in tracks]
        for name, values in on_tracks.items():
            variables[f"{name}_{plane.names[along]}"] = (
                (across, "border")[: values.ndim],
                values[chosen],
            )
    variables["lines"] = (
        _DIMENSIONS[:3],
        _padded([tracing.paths(plane, line.crossings) for line in lines.values()]),
    )
    for name in set(plane.names) & {*variables, *_DIMENSIONS}:
        raise ValueError(f"the diagram itself has a {name!r}; give that axis another name.")
    dataset = Dataset(variables, {"line": list(lines), "axis": list(plane.names)})
    order = {axis.name: np.searchsorted(axis.nodes, axis.given) for axis in plane.axes}
    return dataset.isel(order).assign_coords({axis.name: axis.given for axis in plane.axes})


def _on_tracks(line: Line, tracks: Sequence[tracing.Track]) -> np.ndarray:
    """Return the last crossing of each track, or all of them if the line has no far side."""
    values: dict[tuple[int, int], list[float]] = {track[:2]: [] for track in tracks}
    for track, value, _ in line.crossings:
        values[track[:2]].append(value)
    if line.margin is None:
        return _padded([np.array(row) for row in values.values()] or [np.empty(0)])
    last = np.full(len(tracks), np.nan)
    for i, (track, row) in enumerate(zip(tracks, values.values(), strict=True)):
        if row:
            low, high = (line.margin(track.point(track.nodes[end])) for end in (0, -1))
            if max(low, high) > 0:
                last[i] = row[-1] if high > low else row[0]
    return last


def _padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stack arrays of unequal lengths, filling with NaN."""
    stack = np.full((len(arrays), max(1, *map(len, arrays)), *arrays[0].shape[1:]), np.nan)
    for row, array in zip(stack, arrays, strict=True):
        row[: len(array)] = array
    return stack

"""Reading a sweep file: a kind of run, a model, fixed settings and a grid, in TOML."""

import math
import tomllib
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from spikescape.parameters import MODEL_KEYS, algorithm_options
from spikescape.sweep_files.runs import (
    KINDS,
    WITH_ALGORITHM,
    Run,
    is_model_key,
    method_options,
    setting_keys,
)
from spikescape.sweeps.grid import MAX_POINTS, SIGNIFICANT_DIGITS, Grid, require_points
from spikescape_core import checks
from spikescape_core.atomic import expanded, unreadable

MAX_BYTES = 20 * 10**6
_SECTIONS = ("run", "model", "settings", "grid")
_RANGE_KEYS = ("from", "to", "count", "step", "spacing")
_RANGE_FORMS = ({"from", "to", "step"}, {"from", "to", "count"}, {"from", "to", "count", "spacing"})


def read_sweep_file(path: Path) -> tuple[Run, Grid]:
    """Return the run and the grid that a file describes, or say what is wrong with it."""
    source = expanded(path)
    try:
        if source.stat().st_size > MAX_BYTES:
            raise ValueError("it is too large for a sweep file; write long lists as ranges.")
        return _interpret(tomllib.loads(source.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise unreadable(source, error) from None
    except UnicodeDecodeError:
        raise ValueError(f"{source} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{source} is not valid TOML: {error}; use straight quotes around text, plain "
            "spaces, numbers such as 0.5 or 1e-3, and each key once."
        ) from None
    except ValueError as error:
        raise ValueError(f"in {source}: {error}") from None


def _interpret(document: dict[str, Any]) -> tuple[Run, Grid]:
    for key in document:
        checks.choice("key", key, _SECTIONS)
    if "run" not in document:
        raise ValueError(f'no run is named; begin with run = "KIND", one of {", ".join(KINDS)}.')
    kind = checks.choice("run", str(document["run"]).lower(), KINDS)
    if isinstance(document.get("model"), str):
        document["model"] = {"name": document["model"]}
    model, settings, axes = (_section(document, name) for name in _SECTIONS[1:])
    if "name" in model:
        if "model" in model:
            raise ValueError("[model] has both name and model; keep name.")
        model["model"] = model.pop("name")

    if "algorithm" in (*settings, *axes):
        kind = WITH_ALGORITHM.get(kind, kind)
    allowed = setting_keys(kind)
    _check_keys(kind, model, settings, axes, allowed)
    fixed = {**model, **settings}
    if "times" in fixed:
        fixed["times"] = _times(fixed["times"])
    for key in ("waiting_times", "breakpoints"):
        if isinstance(fixed.get(key), dict):
            fixed[key] = _values(key, fixed[key])
    run = Run(kind, dict(sorted(fixed.items())))
    grid = Grid.create(_grid(axes))
    _require_a_model(run, grid)
    if kind in ("dmft", "simulation"):
        _require_times_in_reach({key: [value] for key, value in fixed.items()} | dict(grid.axes))
    for key, options_of in (("method", method_options), ("algorithm", algorithm_options)):
        if allowed.get(key):
            _require_options_in_use(grid.axes.get(key) or [fixed[key]], options_of, [*fixed, *axes])
    return run, grid


def _section(document: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return a table. Its keys may have dashes, as the flags of the same names do."""
    table = document.get(name, {})
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table; write [{name}] on a line above its keys.")
    section = {key.replace("-", "_"): value for key, value in table.items()}
    if len(section) < len(table):
        raise ValueError(f"[{name}] has a key both with a dash and with an underscore; keep one.")
    return section


def _check_keys(
    kind: str,
    model: Collection[str],
    settings: Collection[str],
    axes: Collection[str],
    allowed: Mapping[str, bool],
) -> None:
    if "checkpoint" in (*model, *settings, *axes):
        raise ValueError(
            "all points would share one checkpoint; remove it, since each is saved as it ends."
        )
    for key in model:
        if key in allowed:
            raise ValueError(f"{key} is a setting of the run; move it from [model] to [settings].")
        if not is_model_key(key):
            checks.choice("[model] key", key, ("name", *MODEL_KEYS[1:]))
    for key in settings:
        if is_model_key(key):
            raise ValueError(f"{key} belongs to the model; move it from [settings] to [model].")
        if not allowed:
            raise ValueError(f"a {kind} run has no settings; remove {key}.")
        checks.choice("[settings] key", key, allowed)
    for key in axes:
        if not is_model_key(key):
            checks.choice("[grid] key", key, (*MODEL_KEYS, *allowed))
        if key in model or key in settings:
            raise ValueError(f"{key} is both fixed and in [grid]; keep one of the two.")
    for key, required in allowed.items():
        if required and key not in settings and key not in axes:
            raise ValueError(f"a {kind} run needs {key}; add it to [settings] or [grid].")


def _grid(axes: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not axes:
        raise ValueError("there is no grid; add [grid] with a list, such as snr = [1, 2, 3].")
    grid, points = {}, 1
    for name, given in axes.items():
        grid[name] = _values(name, given)
        points *= len(grid[name])
        require_points(points)
    return grid


def _values(name: str, given: Any) -> list[Any]:
    """Return the values of a list, of a range or of a single value."""
    if not isinstance(given, dict):
        return given if isinstance(given, list) else [given]
    for key in given:
        checks.choice(f"{name} range key", key, _RANGE_KEYS)
    if set(given) not in _RANGE_FORMS:
        raise ValueError(
            f"the range of {name} needs from, to, and either count or step; "
            "write it as {from = 0.1, to = 1, count = 10}. spacing goes with count."
        )
    first, last = (checks.number(f"{name}.{end}", given[end]) for end in ("from", "to"))
    if "step" in given:
        return _stepped(name, first, last, checks.number(f"{name}.step", given["step"]))
    count = checks.integer(f"{name}.count", given["count"], low=2)
    _require_length(name, count)
    if checks.choice(f"{name}.spacing", given.get("spacing", "linear"), ("linear", "log")) == "log":
        ends = (checks.positive(f"{name}.{end}", given[end]) for end in ("from", "to"))
        return _tidied(np.geomspace(next(ends), next(ends), count).tolist())
    start, stop = Decimal(repr(first)), Decimal(repr(last))
    return _tidied([start + (stop - start) * i / (count - 1) for i in range(count)])


def _times(given: Any) -> list[Any]:
    """Return the times at which to record, in order, so that the last of them is the latest."""
    if isinstance(given, int) and given > 1:
        raise ValueError(
            f"times = {given} could be a time or a number of times; write [{given}] for the first, "
            "or a range such as {from = 0, to = 10, count = 101} for the second."
        )
    times = _values("times", given)
    for time in times:
        checks.number("times", time, low=0)
    return sorted(set(times))


def _require_times_in_reach(choices: Mapping[str, list[Any]]) -> None:
    """Refuse times of which no run would record any. Runs of several lengths may share a list."""
    if "times" not in choices:
        return
    end = max(checks.number("t_max", t_max) for t_max in choices["t_max"])
    for times in choices["times"]:
        if not np.any(checks.numbers("times", times, low=0) <= end):
            raise ValueError(
                f"none of the times is within t_max={end:g}, so nothing would be recorded; "
                "give earlier times, or a larger t_max."
            )


def _stepped(name: str, first: float, last: float, step: float) -> list[Any]:
    """Count in decimals, so that the third step of 0.1 is 0.3 and the end is not missed."""
    start, stop, stride = (Decimal(repr(value)) for value in (first, last, step))
    if not stride or (stop - start) / stride < 0:
        raise ValueError(f"{name}.step={step:g} never leads from {first:g} to {last:g}; change it.")
    count = math.floor((stop - start) / stride) + 1
    _require_length(name, count)
    return _tidied([start + i * stride for i in range(count)])


def _require_length(name: str, count: int) -> None:
    if count > MAX_POINTS:
        raise ValueError(
            f"the range of {name} has {count:,} values, more than the limit of {MAX_POINTS:,}; "
            "make it coarser."
        )


def _tidied(values: list[Any]) -> list[Any]:
    """Round away the last digits, and keep a range of whole numbers whole."""
    numbers = [float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in values]
    whole = all(number.is_integer() and abs(number) < 2**53 for number in numbers)
    return [int(number) for number in numbers] if whole else numbers


def _require_a_model(run: Run, grid: Grid) -> None:
    """Refuse a model that is wrong at both ends of the grid. One wrong value fails alone."""
    problems = []
    for end in (0, -1):
        try:
            run.arguments({name: values[end] for name, values in grid.axes.items()})
        except ValueError as error:
            problems.append(error)
    if len(problems) == 2:
        raise problems[0]


def _require_options_in_use(
    methods: list[Any], options_of: Callable[..., list[str]], keys: list[str]
) -> None:
    in_use = options_of(methods)
    for key in keys:
        if key in options_of() and key not in in_use:
            raise ValueError(
                f"{key} is not an option of {' or '.join(methods)}; "
                f"remove it, or use {', '.join(in_use)}."
            )

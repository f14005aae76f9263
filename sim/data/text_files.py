"""Text files: pyttb's dense export, or else a list of entries.

The export has the word ``tensor``, the order, the shape, and then the values with the first index
fastest. That of a ``matrix`` is alike, but has the last index fastest.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sim.data.arrays import require_usable, shape_text
from sim.data.sparse_text import read_sparse
from sim.data.text_lines import LINES_AT_ONCE, Line, Text
from spikescape_core.arrays import FloatArray


def read_text(source: Path, base: int, symmetric: bool | None) -> FloatArray:
    """Return the dense array in a text file."""
    text = Text(source)
    try:
        lines = text.lines()
        if (first := next(lines, None)) is None:
            raise ValueError(f"{source} has no entries; save the tensor again.")
        word = first[1].lower()
        if word == "ktensor":
            text.refuse(first[0], "begins a list of factors; export its .full() instead")
        # In another file, a table of counts would pass for a list of indices.
        if word not in ("tensor", "matrix", "sptensor") and source.suffix.lower() != ".tns":
            raise ValueError(
                f"{source} does not begin with the word tensor, matrix or sptensor; name it .tns "
                "if it lists indices and values, or save a plain table as .npy."
            )
        if word not in ("tensor", "matrix"):
            return read_sparse(text, chain([first], lines), base, symmetric)
        if base != 1 or symmetric is not None:
            raise ValueError(f"{source} lists no indices; leave out index_base and symmetric.")
        shape = _shape(text, lines)
        return _values(text, lines, shape).reshape(shape, order="F" if word == "tensor" else "C")
    except UnicodeDecodeError:
        raise ValueError(f"{source} is not UTF-8 text; save it with that encoding.") from None


def _shape(text: Text, lines: Iterator[Line]) -> tuple[int, ...]:
    header = list(islice(lines, 2))
    text.require_header(header, 2)
    order, sides = (text.numbers([line])[0] for line in header)
    is_whole = np.all((sides >= 0) & (sides < 2**53)) and not np.any(sides % 1)
    if order.tolist() != [sides.size] or not is_whole:
        text.refuse(header[1][0], f"is not a shape of the order on line {header[0][0]}")
    shape = tuple(map(int, sides))
    require_usable(shape, float, f"{text.source} (line {header[1][0]})", loaded=False)
    return shape


def _values(text: Text, lines: Iterator[Line], shape: tuple[int, ...]) -> FloatArray:
    """Read the values, however many a line has."""
    values, count = np.empty(math.prod(shape)), 0
    cells = ((number, cell) for number, line in lines for cell in line.split())
    while chunk := list(islice(cells, LINES_AT_ONCE)):
        column = text.numbers(chunk, 1)[:, 0]
        numbers = np.array([number for number, _ in chunk])
        text.check(numbers, ~np.isfinite(column), "holds NaN or infinity; give finite numbers")
        place = values[count : count + column.size]
        place[:] = column[: place.size]
        count += column.size
    if count != values.size:
        raise ValueError(
            f"{text.source} has {count} values, where the shape {shape_text(shape)} has "
            f"{values.size}; check that it is whole, and that decimals are written with a point."
        )
    return values

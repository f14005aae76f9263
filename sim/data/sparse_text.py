"""The .tns format: one entry a line, as its indices and then its value; the rest are zero.

Before the entries may come the word ``sptensor``, the order, the shape and the number of entries.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from sim.data.arrays import is_cubic, require_room, require_usable, shape_text
from sim.data.text_lines import LINES_AT_ONCE, Line, Text
from sim.engines import packed
from spikescape_core.arrays import FloatArray, IntArray

_LONGEST_HEADER = 4


@dataclass(frozen=True)
class _Header:
    order: int
    shape: tuple[int, ...] | None = None
    entries: int | None = None


@dataclass(frozen=True)
class _Block:
    """Some entries: their line numbers, their indices from 0, and their values."""

    lines: IntArray
    indices: IntArray
    values: FloatArray


def read_sparse(text: Text, lines: Iterator[Line], base: int, symmetric: bool | None) -> FloatArray:
    """Return the dense array that some ``lines`` of a text list."""
    reader, source = _Reader(text, base), text.source
    header, blocks = reader.read(lines)
    shape = header.shape or _span(blocks)
    if symmetric and header.shape is None:
        shape = (max(shape),) * header.order
    if symmetric and not is_cubic(shape):
        raise ValueError(
            f"{source} declares the shape {shape_text(shape)}, which cannot be symmetric; "
            "leave out symmetric=True (--symmetric)."
        )
    require_usable(shape, float, str(source), loaded=False)
    # Rising indices leave the first axes short, so without a header any shape could be cubic.
    if symmetric is None and is_cubic(header.shape or (1,)) and _lists_one_order(blocks):
        raise ValueError(
            f"every line of {source} has its indices in order; say whether a line stands for all "
            "their orders, with read_tensor's symmetric=True or False "
            "(--symmetric or --no-symmetric)."
        )
    return reader.fill(blocks, shape, bool(symmetric))


@dataclass(frozen=True)
class _Reader:
    text: Text
    base: int

    def read(self, lines: Iterator[Line]) -> tuple[_Header, list[_Block]]:
        header, rest = self._header(list(islice(lines, _LONGEST_HEADER + 1)))
        lines, blocks = chain(rest, lines), []
        while chunk := list(islice(lines, LINES_AT_ONCE)):
            blocks.append(self._block(chunk, header))
        count = sum(block.values.size for block in blocks)
        if not count:
            raise ValueError(f"{self.text.source} has no entries, so it is all zero.")
        if header.entries not in (None, count):
            raise ValueError(
                f"{self.text.source} declares {header.entries} entries but has {count}; "
                "check that it is whole, or correct its header."
            )
        if header.shape is None and self._starts_like_a_header(blocks, count):
            self.text.refuse(
                blocks[0].lines[0],
                "could be a header or an entry; begin the file with a line that has only the "
                "shape, and remove this one if it is a header",
            )
        if header.shape is None and self._lacks_values(blocks):
            self.text.refuse(
                blocks[0].lines[0],
                "ends with an empty cell, as all do, so the values may be missing; fill them in, "
                "or begin the file with a line that has only the shape",
            )
        return header, blocks

    def fill(self, blocks: list[_Block], shape: tuple[int, ...], symmetric: bool) -> FloatArray:
        """Return the dense array, and refuse an entry that is given twice."""
        n, order = shape[0], len(shape)
        size = packed.count(n, order) if symmetric else math.prod(shape)
        values, seen = np.zeros(size), np.zeros(size, bool)
        for block in blocks:
            if symmetric:
                starts = packed.slab_starts(n, order)
                places = starts[np.arange(1, order + 1), np.sort(block.indices)].sum(axis=1)
            else:
                places = np.ravel_multi_index(tuple(block.indices.T), shape)
            is_first = np.zeros(places.size, bool)
            is_first[np.unique(places, return_index=True)[1]] = True
            repeat = "repeats the indices of an earlier line" + ", in some order" * symmetric
            self.text.check(
                block.lines, seen[places] | ~is_first, f"{repeat}; keep one, or their sum"
            )
            values[places], seen[places] = block.values, True
        if symmetric:
            return packed.full_array(values, n, order, np.float64)
        return values.reshape(shape)

    def _header(self, first: list[Line]) -> tuple[_Header, list[Line]]:
        """Split off the header: its lines are shorter than an entry, and hold whole numbers."""
        if first[0][1].lower() == "sptensor":
            first, length = first[1:], 3
            self.text.require_header(first, length)
            order = len(first[1][1].split())
        else:
            widths = [self.text.numbers([line]).size for line in first]
            order = max(widths) - 1
            length = widths.index(order + 1)
        rows = [self.text.numbers([line])[0] for line in first[:length]]
        if order < 2:
            self.text.refuse(
                first[0][0], "is too short; give at least 2 indices, and then the value"
            )
        if not rows:
            return _Header(order), first
        layouts = ([order], [1, order], [2, order], [1, order, 1], [order, 1])
        numbers = np.concatenate(rows)
        is_whole = (numbers >= 0).all() and (numbers < 2**53).all() and not (numbers % 1).any()
        if [row.size for row in rows] not in layouts or not is_whole:
            longest = first[min(length, len(first) - 1)][0]
            self.text.refuse(first[0][0], f"is no header, nor an entry like that on line {longest}")
        counts = numbers.astype(np.int64).tolist()
        has_order = len(rows) > 1 and rows[1].size == order
        if has_order and counts.pop(0) != order:
            self.text.refuse(
                first[0][0], f"does not give the order of the entries, which is {order}"
            )
        is_count_first = has_order and rows[0].size == 2
        entries = counts.pop(0 if is_count_first else -1) if len(counts) > order else None
        line = first[has_order][0]
        require_usable(tuple(counts), float, f"{self.text.source} (line {line})", loaded=False)
        return _Header(order, tuple(counts), entries), first[length:]

    def _starts_like_a_header(self, blocks: list[_Block], count: int) -> bool:
        """Tell whether the first entry also reads as "shape, count" or as "order, shape"."""
        row = [*(blocks[0].indices[0] + self.base), blocks[0].values[0]]
        rest = [blocks[0].indices[1:], *(block.indices for block in blocks[1:])]
        least = np.max([indices.max(axis=0, initial=0) for indices in rest], axis=0) + 1

        def is_shape(sides: list[float]) -> bool:
            # An entry may well come last on every axis, but then it is seldom the first line.
            return all(side >= n and side % 1 == 0 for side, n in zip(sides, least, strict=True))

        has_count, has_order = row[-1] == count - 1, row[0] == len(row) - 1
        return (has_count and is_shape(row[:-1])) or (has_order and is_shape(row[1:]))

    def _lacks_values(self, blocks: list[_Block]) -> bool:
        """Tell whether the values could be one more index, before a column that is blank."""
        are_indices = all(((b.values >= self.base) & (b.values % 1 == 0)).all() for b in blocks)
        return are_indices and self.text.ends_in_a_blank_column()

    def _block(self, chunk: list[Line], header: _Header) -> _Block:
        table = self.text.numbers(chunk, header.order + 1)
        lines, indices, values = np.array([n for n, _ in chunk]), table[:, :-1], table[:, -1]
        self.text.check(lines, ~np.isfinite(table), "holds NaN or infinity; give finite numbers")
        self.text.check(lines, indices % 1 != 0, "has an index that is not a whole number")
        self.text.check(lines, indices < 0, "has a negative index")
        self.text.check(
            lines,
            indices < self.base,
            "has the index 0; if indices start there, give read_tensor index_base=0 "
            "(--index-base 0)",
        )
        indices = indices - self.base
        if header.shape is not None:
            outside = f"has an index outside the shape {shape_text(header.shape)}"
            self.text.check(lines, indices >= header.shape, outside)
        else:  # Refuse a tensor that is too large at once, and not at the end of the file.
            sides = tuple(int(index) + 1 for index in indices.max(axis=0))
            require_room(sides, 8, f"{self.text.source} (lines {lines[0]} to {lines[-1]} alone)")
        return _Block(lines, indices.astype(np.int64), values.copy())


def _span(blocks: list[_Block]) -> tuple[int, ...]:
    return tuple((1 + np.max([block.indices.max(axis=0) for block in blocks], axis=0)).tolist())


def _lists_one_order(blocks: list[_Block]) -> bool:
    """Tell whether the indices never fall, or never rise, along a line; and sometimes change."""
    rises = any((np.diff(block.indices) > 0).any() for block in blocks)
    falls = any((np.diff(block.indices) < 0).any() for block in blocks)
    return rises != falls

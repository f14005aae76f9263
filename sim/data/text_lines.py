"""The lines of a text file of numbers, as editors and spreadsheets save them.

``#`` and ``%`` start comments. Spaces, tabs, commas or semicolons separate the numbers.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeAlias

import numpy as np

from spikescape_core.arrays import BoolArray, FloatArray, IntArray

Line: TypeAlias = tuple[int, str]

LINES_AT_ONCE = 20_000
_LONGEST_LINE = 10**7
_EMPTY_CELL = re.compile(r"[,;\t] *[,;]|[,;] *\t|^[,;]")
_BLANK_END = re.compile(r'^[^#%]*[,;\t][ "]*$')
# A spreadsheet's errors and percentages, which would pass for the start of a comment.
_FALSE_COMMENT = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)|\d%(?=\s*$|[,;\t\"])")
_SEPARATOR_LINE = re.compile(r'"?sep=.?"?')


@dataclass(frozen=True)
class Text:
    """A UTF-8 file, whose faults are reported with their line."""

    source: Path

    def lines(self) -> Iterator[Line]:
        """Yield each line that has text, with its number, and only spaces between its cells."""
        with self.source.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
                if len(line) == _LONGEST_LINE:
                    self.refuse(number, "is too long; give one entry a line")
                text = self._uncommented(number, line) if "#" in line or "%" in line else line
                text = text.replace("\N{MINUS SIGN}", "-").strip()
                if number == 1 and _SEPARATOR_LINE.fullmatch(text):
                    continue
                if "," in text or ";" in text or '"' in text:
                    text = self._cells(number, text)
                if text:
                    yield number, text

    def require_header(self, lines: list[Line], length: int) -> None:
        """Require that the first ``lines`` hold a header of this length."""
        if len(lines) < length:
            raise ValueError(f"{self.source} ends within its header; save the tensor again.")

    def ends_in_a_blank_column(self) -> bool:
        """Whether every line of numbers ends with an empty cell."""
        with self.source.open(encoding="utf-8-sig") as file:
            texts = (line.rstrip("\n") for line in file if line.lstrip(' "')[:1].isdigit())
            return all(_BLANK_END.search(text) for text in texts)

    def numbers(self, chunk: list[Line], width: int | None = None) -> FloatArray:
        """Parse lines of ``width`` numbers each, or name the first that is not such a line."""
        try:
            table = np.loadtxt([text for _, text in chunk], ndmin=2)
        except ValueError:
            table = None
        if table is not None and width in (None, table.shape[1]):
            return table
        if len(chunk) > 1:
            halves = chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]
            return np.concatenate([self.numbers(half, width) for half in halves])
        ((number, text),) = chunk
        if table is not None:
            self.refuse(number, f"has {table.size} numbers where an entry has {width}")
        self.refuse(
            number,
            f"is not a row of numbers ({text[:40]!r}); write decimals with a point, and start any "
            "other text with #",
        )

    def check(self, lines: IntArray, is_bad: BoolArray, problem: str) -> None:
        """Refuse the first of the ``lines`` whose row ``is_bad``."""
        if is_bad.any():
            self.refuse(lines[np.argwhere(is_bad)[0, 0]], problem)

    def refuse(self, line: int, problem: str) -> NoReturn:
        """Raise the error for a line."""
        raise ValueError(f"line {line} of {self.source} {problem}.") from None

    def _uncommented(self, number: int, line: str) -> str:
        text = line.partition("#")[0].partition("%")[0]
        if (mark := _FALSE_COMMENT.search(line)) and mark.start() <= len(text):
            what = "a percentage" if mark[0].endswith("%") else mark[0]
            self.refuse(number, f"holds {what}; give a plain number")
        return text

    def _cells(self, number: int, text: str) -> str:
        """Drop quotes, and the empty cells with which a spreadsheet pads a short row."""
        quoted_comma = any("," in cell for cell in text.split('"')[1::2])
        text = text.replace('"', "").rstrip(",; \t")
        if _EMPTY_CELL.search(text):
            self.refuse(number, "has an empty cell; fill it, or leave the line out")
        # A comma is a separator only if nothing else is; otherwise it is within a number.
        if not quoted_comma and not re.search(r";|[^,\s]\s+[^,\s]", text):
            text = text.replace(",", " ")
        return text.replace(";", " ").strip()

"""Text as people and spreadsheets save it: any one separator, quotes, titles, comments and empty rows."""

from __future__ import annotations

import codecs
import contextlib
import csv
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness import Array, InputError, natural

_NUMBER = re.compile(r"[+−-]?(?:(?:\d[\d,]*\.?\d*|[.,]\d+)(?:e[+−-]?\d+)?|nan|inf|infinity)|true|false", re.I | re.A)
_CELL_ERROR = r"#(?:\w[\w/¡]*[!?]|N/?[AVD]\b|#{2,}[,;\t])"  # such as #DIV/0!, which is no comment
_COMMENT = re.compile(rf'\s*"?(?:(?!{_CELL_ERROR})#|%|//|[cC](?=[\s,;"]|$))')
_LINE_END = re.compile(rf"(?!{_CELL_ERROR})#.*")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
_MOST_TITLES = 200


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _separator(line: str) -> str | None:
    """None for blanks. Blanks between two numbers show that commas are decimal ones."""
    bare = re.sub(r'"[^"]*"', "0", line).strip(" ")
    for mark in ";\t":
        if mark in bare and (mark == ";" or not re.search(r"\d +[\d.+-]|,\t|\t\t\S", bare)):
            return mark
    return "," if "," in bare and not re.search(r"[\d.]\s+[\d.+-]", bare) else None


def split(line: str, separator: str | None) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    line = line if separator else " ".join(line.split())
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells if separator else [cell.removesuffix(",") for cell in cells]


def cells_of(line: str) -> list[str]:
    """For a line outside a table with a header; none if it is a comment."""
    line = "" if _COMMENT.match(line) else _LINE_END.sub("", line)
    return split(line, _separator(line))


def _is_title(cells: list[str]) -> bool:
    words = " ".join(cells).split()
    return 2 * sum(map(is_number, words)) <= len(words) and not all(map(is_number, words[: 1 + len(words) // 2]))


def written_rounding(cells: Sequence[str], values: Array, least_digits: int = 1) -> float:
    """How far the largest of some values may be off, given the digits with which they were written."""
    digits = max(len(re.sub(r"\D", "", cell.lower().partition("e")[0]).lstrip("0")) for cell in cells)
    rounded = least_digits <= digits < 15 and (values % 0.5).any()
    return float(np.abs(values).max()) * 10.0 ** (1 - digits) if rounded else 0.0


@dataclass(frozen=True)
class Table:
    """Some lines of a text, as rows. With a header, an empty cell stays a cell and no row passes for a comment."""

    text: Text
    first: int
    """Its first line, from 0."""
    stop: int | None
    width: int
    separator: str | None
    names: list[str] | None = None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of each row."""
        for number, line in enumerate(self.text.lines(self.first, self.stop), self.first + 1):
            cells = cells_of(line) if self.names is None else split(line, self.separator)
            whole = len(cells) == self.width and any(map(is_number, cells[1:]))
            if cells and (self.names is None or whole or not _COMMENT.match(line) or line.lstrip()[0] in "cC"):
                yield number, cells

    def refuse(self, row: int | np.intp, why: str) -> InputError:
        number, _ = next(itertools.islice(self.rows(), int(row), None))
        return self.text.refuse(number - 1, why)

    def texts(self, column: int, most: int | None = None) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in itertools.islice(self.rows(), most)]

    def quickly(self, columns: Sequence[int], dtypes: Sequence[str]) -> list[Array] | None:
        """The columns of a clean table, by pandas; None for any other."""
        import pandas as pd

        # Before pandas 3.1, the default parser of floats can change the last digit.
        exactly = {"float_precision": "round_trip"} if natural(pd.__version__) < natural("3.1") else {}
        with contextlib.suppress(ValueError, OverflowError, TypeError, KeyError), np.errstate(invalid="ignore"):
            frame = pd.read_csv(
                self.text.stream(self.first, self.stop),
                sep=self.separator or r"\s+",
                header=None,
                dtype=dict(zip(columns, dtypes, strict=True)),
                na_filter=False,
                **exactly,
            )
            if frame.shape[1] == self.width:
                return [frame[column].to_numpy() for column in columns]
        return None

    def _row(self, number: int, cells: list[str], columns: Sequence[int]) -> list[str]:
        chosen = [cells[column] if column < len(cells) else "" for column in columns]
        if len(cells) > self.width or (self.names is None and len(cells) < self.width):
            expected = "numbers are expected" if self.names is None else "cells are in the header"
            raise InputError(f"line {number}: {self.width} {expected}, not {len(cells)}")
        for column, cell in zip(columns, chosen, strict=True):
            if not is_number(cell):
                place = f"line {number}" if self.names is None else f"line {number}, column '{self.names[column]}'"
                raise InputError(f"{place}: " + (f"'{cell:.40}' is not a number" if cell else "a cell is empty"))
        return chosen

    def _carefully(self, columns: Sequence[int], checked: int | None) -> Array:
        rows = [self._row(number, cells, columns) for number, cells in self.rows()]
        commas = [(row, at, cell) for row, cells in enumerate(rows) for at, cell in enumerate(cells) if "," in cell]
        doubtful = [found for found in commas if columns[found[1]] != checked]
        mixed = commas and any("." in cell for cells in rows for cell in cells)
        if mixed or (doubtful and all(_THOUSANDS.fullmatch(cell) for *_, cell in commas)):
            row, _, cell = (doubtful or commas)[0]
            why = f"the comma in '{cell:.40}' could mark decimals, thousands or columns; use a decimal point only"
            raise self.refuse(row, why)
        for row, _, cell in commas:
            if cell.count(",") > 1:
                raise self.refuse(row, f"'{cell:.40}' has more than one comma; write it without thousands")
        plain = str.maketrans(",−", ".-")
        flags = {"true": "1", "false": "0"}
        values = [flags.get(cell.lower(), cell).translate(plain) for cells in rows for cell in cells]
        return np.array(values, float).reshape(-1, len(columns))

    def numbers(self, columns: Sequence[int] | None = None, checked: int | None = None) -> Array:
        """These columns, as finite numbers. The caller can tell if a decimal comma is misread in the `checked` one."""
        columns = range(self.width) if columns is None else columns
        found = self.quickly(columns, ["f8"] * len(columns))
        values = self._carefully(columns, checked) if found is None else np.array(found).T
        if not np.isfinite(values).all():
            raise self.refuse(np.isfinite(values).all(axis=1).argmin(), "a value is not finite")
        return values

    def bits(self, column: int) -> Array | None:
        """A column of strings such as 0110 as rows of 0 and 1; None if it holds anything else."""
        if not all(re.fullmatch("[01]+", cell) for cell in self.texts(column, 100)):
            return None
        cells = self.texts(column)
        length = max(map(len, cells))
        for row, cell in enumerate(cells):
            if len(cell) != length or cell.strip("01"):
                raise self.refuse(row, f"{length} bits are expected (a spreadsheet drops leading zeros)")
        return np.frombuffer("".join(cells).encode(), np.uint8).reshape(-1, length) - ord("0")


class Text:
    """UTF-8 lines, numbered from 0. They are decoded as they are needed, since most of a large file never is."""

    def __init__(self, data: bytes) -> None:
        if b"\0" in data:
            raise InputError("this is not UTF-8 text; save it as UTF-8")
        data = data.removeprefix(codecs.BOM_UTF8)
        self._data = re.sub(rb"\r\n?", b"\n", data) if b"\r" in data else data
        self.start = next((at for at, cells in self.walk() if not _is_title(cells)), len(data))
        """The first line of numbers."""

    @functools.cached_property
    def _line_ends(self) -> Array:
        return np.append(np.flatnonzero(np.frombuffer(self._data, np.uint8) == ord("\n")) + 1, len(self._data))

    def _offset(self, line: int) -> int:
        if line > _MOST_TITLES:
            return int(self._line_ends[min(line, len(self._line_ends)) - 1])
        return sum(map(len, itertools.islice(io.BytesIO(self._data), line)))

    def stream(self, start: int, stop: int | None) -> io.BytesIO:
        if stop is not None:
            return io.BytesIO(self._data[self._offset(start) : self._offset(stop)])
        stream = io.BytesIO(self._data)
        stream.seek(self._offset(start))
        return stream

    def lines(self, start: int = 0, stop: int | None = None) -> Iterator[str]:
        return (line.decode(errors="replace").rstrip("\n") for line in self.stream(start, stop))

    def walk(self, start: int = 0) -> Iterator[tuple[int, list[str]]]:
        """The position and cells of each line that has any."""
        return ((at, cells) for at, line in enumerate(self.lines(start), start) if (cells := cells_of(line)))

    def first(self, start: int | None = None) -> tuple[int, list[str]]:
        """The next line of numbers."""
        found = next(self.walk(self.start if start is None else start), None)
        if found is None:
            raise InputError("there are no numbers in it" if start is None else "the file ends too early")
        return found

    def refuse(self, at: int, why: str) -> InputError:
        return InputError(f"line {at + 1}: {why}: '{next(self.lines(at)).strip():.60}'")

    def table(self, start: int, width: int, stop: int | None = None) -> Table:
        """Rows without a header."""
        start = next(self.walk(start), (start,))[0]
        return Table(self, start, stop, width, _separator(next(self.lines(start, start + 1), "")))

    def whole_table(self) -> Table:
        """All the numbers, for a format with no count to check them against."""
        start, cells = self.first()
        for at, words in itertools.takewhile(lambda line: line[0] < start, self.walk()):
            if len(words) == len(cells) and is_number(words[-1]):
                raise self.refuse(at, "this could be a title or a faulty row; put # before a title")
        return self.table(start, len(cells))

    def headed(self, is_header: Callable[[list[str], bool], bool]) -> Table | None:
        """The table below the first line that `is_header`, given its cells and whether the next row is as wide."""
        filled = ((at, line) for at, line in enumerate(self.lines()) if line.strip(' \t,;"'))
        lines = (pair for pair in filled if not _COMMENT.match(pair[1]) or pair[1].lstrip(' "')[0] in "cC")
        top = list(itertools.islice(lines, _MOST_TITLES))
        top = top[: sum(at <= self.start for at, _ in top) + 1]
        # A header is right above its rows or, failing that, above a row of units, which is then refused.
        for (at, line), (_, below) in [*itertools.pairwise(top), *zip(top, top[2:], strict=False)]:
            separator = next((mark for mark in ";\t," if mark in line and mark in below), None)
            names, cells = split(line, separator), split(below, separator)
            padded = separator is not None and len(cells) < len(names) <= below.count(separator) + 1
            is_row = any(map(is_number, cells)) or "{" in below or "[" in below or cells[:1] == [""]
            if at <= self.start and is_row and is_header(names, padded or len(cells) == len(names)):
                return Table(self, at + 1, None, len(names), separator, names)
        return None

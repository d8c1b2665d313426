"""Users' files: bytes, JSON, arrays, and rows of numbers as people save them."""

import contextlib
import gzip
import io
import itertools
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness import Array, InputError, describe, limits

_COMMENT = re.compile(r"^[ \t]*(?:%|//|[cC](?=[\s,;]|$))", re.MULTILINE)
_NUMBER = re.compile(r"[+-]?(?:(?:\d[\d,]*\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_SEPARATORS = re.compile(r"[\s,;]+")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[bytes]:
    """A file's bytes, unzipped. Whatever goes wrong while they are parsed names the file."""
    try:
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            stream, size = gzip.GzipFile(fileobj=io.BytesIO(data)), 0
            while piece := stream.read(1 << 24):  # measured first, so that a refusal takes no memory
                size += len(piece)
                limits.check(size, limits.FILE_BYTES, "unzipped bytes")
            data = gzip.decompress(data)
        yield data
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path}: the entry {error} is missing") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, MemoryError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read, or is cut short ({describe(error)})") from None
    except Exception as error:  # the libraries' parsers raise many kinds
        raise InputError(f"{path}: the content is malformed ({describe(error)})") from None


def text_of(data: bytes) -> str:
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("this is not UTF-8 text; save it as UTF-8")
    return text


def json_of(data: bytes) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON ({error.msg})") from None


def is_json(data: bytes) -> bool:
    return re.match(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{", data) is not None


def arrays_of(data: bytes) -> Any:
    """The array of an `.npy` file, or the arrays of an `.npz` by name."""
    if data.startswith(b"PK"):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.check(size, limits.FILE_BYTES, "unzipped bytes")
    return np.load(io.BytesIO(data), allow_pickle=False)


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _is_title(fields: list[str]) -> bool:
    return 2 * sum(map(is_number, fields)) <= len(fields) and not all(map(is_number, fields[: 1 + len(fields) // 2]))


class Lines:
    """A text of numbers, with any one separator, comments, empty rows, and titles above the numbers.

    Positions are indices of lines in the file, from 0.
    """

    def __init__(self, text: str) -> None:
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        for odd, plain in ('"', ""), ("\N{MINUS SIGN}", "-"), ("\N{NO-BREAK SPACE}", " "):
            text = text.replace(odd, plain) if odd in text else text
        if any(mark in text for mark in "%/cC"):
            text = _COMMENT.sub("#", text)
        self.raw = self.lines = text.split("\n")
        self.start = next((i for i, fields in self.walk(0) if not _is_title(fields)), len(self.lines))
        """The first line of numbers."""
        if "," in text or ";" in text:
            self.lines = self.raw[: self.start] + self._blank_separated(self.raw[self.start :])

    def _blank_separated(self, lines: list[str]) -> list[str]:
        body = re.sub(r"#.*", "", "\n".join(lines))
        # Blanks between two numbers, or semicolons, show that commas are not the separator.
        if ";" not in body and not re.search(r"[\d.][ \t]+[\d.+-]", body):
            return body.replace(",", " ").split("\n")
        body = re.sub(r",(?=\s|$)", " ", body.replace(";", " "))
        commas = re.findall(r"(?<!\S)[^\s,]*,\S*", body)
        grouped = [field for field in commas if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+", field)]
        if commas and ("." in body or len(grouped) == len(commas)):
            line = self.start + body.count("\n", 0, body.index(commas[0]))
            raise InputError(
                f"line {line + 1}: the comma in '{commas[0]:.40}' could mark decimals, thousands or columns; "
                "write numbers with a decimal point only, and use one separator"
            )
        return body.replace(",", ".").split("\n")

    def walk(self, start: int) -> Iterator[tuple[int, list[str]]]:
        """The position and fields of each line that has any, from `start` on."""
        for position in range(start, len(self.lines)):
            if fields := [field for field in _SEPARATORS.split(self.lines[position].partition("#")[0]) if field]:
                yield position, fields

    @property
    def titles(self) -> list[tuple[int, list[str]]]:
        """The lines above the numbers that are not comments."""
        return list(itertools.takewhile(lambda entry: entry[0] < self.start, self.walk(0)))

    def first(self, start: int | None = None) -> tuple[int, list[str]]:
        """The next line of numbers."""
        found = next(self.walk(self.start if start is None else start), None)
        if found is None:
            raise InputError("there are no numbers in it" if start is None else "the file ends too early")
        return found

    def refuse(self, start: int, row: int | np.intp, why: str) -> InputError:
        """The error for row `row` of the table that starts at `start`."""
        position, _ = next(itertools.islice(self.walk(start), int(row), None))
        return InputError(f"line {position + 1}: {why}: '{self.raw[position].strip():.60}'")

    def table(self, start: int, width: int, stop: int | None = None) -> Array:
        """The rows of `width` finite numbers on lines `start` to `stop`."""
        position, _ = next(self.walk(start), (None, None))
        if position is None or (stop is not None and position >= stop):
            return np.empty((0, width))
        table = np.empty((0, 0))
        with contextlib.suppress(ValueError):  # the slow pass below names the line
            table = np.loadtxt(self.lines[start:stop], ndmin=2)
        if table.shape[1] == width:
            finite = np.isfinite(table)
            if not finite.all():
                raise self.refuse(start, finite.all(axis=1).argmin(), "a value is not finite")
            return table
        for row, (_, fields) in enumerate(self.walk(start)):
            if odd := [field for field in fields if not is_number(field)]:
                raise self.refuse(start, row, f"'{odd[0]:.40}' is not a number")
            if len(fields) != width:
                raise self.refuse(start, row, f"{width} numbers are expected, not {len(fields)}")
        raise InputError(f"the lines from {start + 1} on are not a table of numbers")

    def whole_table(self) -> Array:
        """All the numbers, for a format with no count to check them against."""
        position, fields = self.first()
        for title, words in self.titles:
            if len(words) == len(fields) and is_number(words[-1]):
                raise self.refuse(title, 0, "this could be a title or a faulty row; put # before a title")
        return self.table(position, len(fields))

"""Tidy tables: rows from metrics, with the columns that say where they belong, as CSV."""

from __future__ import annotations

import csv
import io
import marshal
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.base.keys import digest
from harness.base.labels import natural, show
from harness.results.manifest import TableEntry

if TYPE_CHECKING:
    import pandas as pd

PLACE_COLUMNS = ("problem", "sampler", "other", "repeat", "simulated", "metric")
_PLAIN = {int, bool, float, str, type(None)}
_FORMULA = re.compile(r"^(?=\s*[=+\-@']|[\t\r])")


@dataclass
class Rows:
    """`length` rows of one table. A value that is a list has an item for each."""

    table: str
    length: int
    place: dict[str, Any]
    varied: dict[tuple[str, str], Any]
    """By role (`problem`, `sampler` or `other`) and key."""
    values: dict[str, Any]


class Batch:
    """Some rows of one table, compressed until all its columns are known."""

    def __init__(self, rows: list[Rows]) -> None:
        self.length = sum(row.length for row in rows)
        self.kinds: dict[Any, set[type]] = {}
        """For each column, the types of its cells. A column is a place, a varied (role, key), or (None, name)."""
        packed = []
        for row in rows:
            cells: dict[Any, Any] = {**row.place}
            cells |= row.varied | {(None, name): value for name, value in row.values.items()}
            for column, value in cells.items():
                is_list = isinstance(value, list) and column[0] is None
                kinds = set(map(type, value)) if is_list else {type(value)}
                self.kinds.setdefault(column, set()).update(kinds)
                if not kinds <= _PLAIN:
                    cells[column] = list(map(_plain, value)) if is_list else _plain(value)
            packed.append((row.length, cells))
        self.everywhere = {column for column in self.kinds if all(column in cells for _, cells in packed)}
        self._packed = zlib.compress(marshal.dumps(packed), 1)

    def rows(self) -> Any:
        return marshal.loads(zlib.decompress(self._packed))


def batches(rows: Iterable[Rows]) -> list[tuple[str, Batch]]:
    """The rows as a batch for each table."""
    grouped: dict[str, list[Rows]] = {}
    for row in rows:
        grouped.setdefault(row.table, []).append(row)
    return [(name, Batch(part)) for name, part in grouped.items()]


def _plain(value: Any) -> Any:
    return value if type(value) in _PLAIN else str(show(value))


def _text_cell(value: Any) -> str | None:
    return None if value is None else _as_text(show(value))


def _number_cell(value: Any) -> Any:
    return value if value == value else None


def _float_cell(value: Any) -> float | None:
    return None if value is None or value != value else float(value)


def _writer(kinds: set[type]) -> Callable[[Any], Any]:
    if kinds == {int, float}:
        return _float_cell
    return _number_cell if kinds <= {int, bool, float, type(None)} else _text_cell


def _as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def _table(parts: list[Batch]) -> tuple[bytes, TableEntry]:
    kinds: dict[Any, set[type]] = {}
    for part in parts:
        for column, found in part.kinds.items():
            kinds.setdefault(column, set()).update(found)
    for column, found in kinds.items():
        if not all(column in part.everywhere for part in parts):
            found.add(type(None))
    pairs = [column for column in kinds if isinstance(column, tuple)]
    measured = {column: column[1] for column in pairs if column[0] is None}
    varied = sorted((key for key in pairs if key[0]), key=lambda key: (PLACE_COLUMNS.index(key[0]), key))
    axes: dict[tuple[str, str], str] = {}
    for role, key in varied:
        name = f"other_{key}" if role == "other" else key
        if role == "problem" and ("sampler", key) in varied:
            name = f"problem_{key}"
        axes[role, key] = f"param_{name}" if name in measured.values() or name in PLACE_COLUMNS else name
    names: dict[Any, str] = {**{name: name for name in PLACE_COLUMNS if name in kinds}, **axes, **measured}
    writers = {column: _writer(kinds[column]) for column in names}

    text = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="")
    out = csv.writer(text, lineterminator="\n")
    out.writerow(map(_as_text, names.values()))
    for part in parts:
        for length, cells in part.rows():
            columns = [
                map(write, value) if type(value := cells.get(column)) is list else [write(value)] * length
                for column, write in writers.items()
            ]
            out.writerows(zip(*columns, strict=True))
    text.flush()
    data = buffer.getvalue()
    return data, TableEntry(
        rows=sum(part.length for part in parts),
        text=[name for column, name in names.items() if writers[column] is _text_cell],
        axes={role: [axes[key] for key in axes if key[0] == role] for role in ("problem", "sampler", "other")},
        digest=digest(data),
    )


def make_tables(parts: Iterable[tuple[str, Batch]]) -> dict[str, tuple[bytes, TableEntry]]:
    """For each table: its CSV, and its layout for the manifest."""
    grouped: dict[str, list[Batch]] = {}
    for name, part in parts:
        grouped.setdefault(name, []).append(part)
    return {name: _table(grouped[name]) for name in sorted(grouped)}


def read_table(data: bytes, layout: TableEntry) -> pd.DataFrame:
    """The table as it was measured: text stays text, and floats keep every digit."""
    import pandas as pd

    dtypes = {_as_text(name): str for name in layout["text"]}
    # Before pandas 3.1, the default parser of floats can change the last digit.
    exactly = {"float_precision": "round_trip"} if natural(pd.__version__) < natural("3.1") else {}
    frame = pd.read_csv(
        io.BytesIO(data), dtype=dtypes, keep_default_na=False, na_values=[""], low_memory=False, **exactly
    )
    frame = frame.rename(columns=lambda name: name.removeprefix("'"))
    for name in layout["text"]:
        frame[name] = frame[name].str.removeprefix("'")
    return frame

"""Tidy tables: rows from metrics, with the columns that say where they belong, as CSV."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.base.keys import digest
from harness.base.labels import natural, show
from harness.results.manifest import TableEntry

if TYPE_CHECKING:
    import pandas as pd

PLACE_COLUMNS = ("problem", "sampler", "other", "repeat", "simulated", "metric")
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


def _series(values: list[Any]) -> pd.Series:
    import pandas as pd

    kinds = set(map(type, values))
    if kinds <= {int, bool, float} or kinds == {float, type(None)}:
        return pd.Series(values)
    if kinds <= {int, bool, float, type(None)}:
        return pd.Series(values, dtype=object)  # so that 3 beside an empty cell is not written 3.0
    return pd.Series([None if value is None else _as_text(show(value)) for value in values], dtype="string")


def _as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def _table(rows: list[Rows]) -> tuple[bytes, TableEntry]:
    import pandas as pd

    measured = dict.fromkeys(name for row in rows for name in row.values)
    places = [name for name in PLACE_COLUMNS if any(name in row.place for row in rows)]
    varied = sorted({key for row in rows for key in row.varied}, key=lambda key: (PLACE_COLUMNS.index(key[0]), key))
    axes: dict[tuple[str, str], str] = {}
    for role, key in varied:
        column = f"other_{key}" if role == "other" else key
        if role == "problem" and ("sampler", key) in varied:
            column = f"problem_{key}"
        axes[role, key] = f"param_{column}" if column in measured or column in PLACE_COLUMNS else column

    lengths = [row.length for row in rows]
    columns = {name: _series([row.place.get(name) for row in rows]) for name in places}
    columns |= {column: _series([row.varied.get(key) for row in rows]) for key, column in axes.items()}
    frame = pd.DataFrame(columns).take(np.repeat(np.arange(len(rows)), lengths)).reset_index(drop=True)
    for name in measured:
        cells: list[Any] = []
        for row in rows:
            value = row.values.get(name)
            cells += value if isinstance(value, list) else [value] * row.length
        frame[name] = _series(cells)
    csv = frame.rename(columns=_as_text).to_csv(index=False, lineterminator="\n").encode()
    return csv, TableEntry(
        rows=len(frame),
        text=[name for name in frame if frame[name].dtype == "string"],
        axes={role: [axes[key] for key in axes if key[0] == role] for role in ("problem", "sampler", "other")},
        digest=digest(csv),
    )


def make_tables(rows: Iterable[Rows]) -> dict[str, tuple[bytes, TableEntry]]:
    """For each table: its CSV, and its layout for the manifest."""
    grouped: dict[str, list[Rows]] = {}
    for row in rows:
        grouped.setdefault(row.table, []).append(row)
    return {name: _table(grouped[name]) for name in sorted(grouped)}


def read_table(csv: bytes, layout: TableEntry) -> pd.DataFrame:
    """The table as it was measured: text stays text, and floats keep every digit."""
    import pandas as pd

    dtypes = {_as_text(name): str for name in layout["text"]}
    # Before pandas 3.1, the default parser of floats can change the last digit.
    exactly = {"float_precision": "round_trip"} if natural(pd.__version__) < natural("3.1") else {}
    frame = pd.read_csv(
        io.BytesIO(csv), dtype=dtypes, keep_default_na=False, na_values=[""], low_memory=False, **exactly
    )
    frame = frame.rename(columns=lambda name: name.removeprefix("'"))
    for name in layout["text"]:
        frame[name] = frame[name].str.removeprefix("'")
    return frame

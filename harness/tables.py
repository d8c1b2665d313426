"""Tidy tables: rows from metrics, with the columns that say where they belong, as CSV."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.errors import HarnessError
from harness.jobs import Job
from harness.keys import natural
from harness.suite import label, show

if TYPE_CHECKING:
    import pandas as pd

_PLACE_COLUMNS = ("problem", "sampler", "other", "repeat", "simulated", "metric")
_FORMULA = re.compile(r"^(?=\s*[=+\-@']|[\t\r])")


class Row:
    """An observation for `table`. Values that are arrays or lists give one row for each item.

    `about` is a job, or a list of one landscape's jobs for a row that belongs to no one sampler.
    `other` is the second job of a pair. `pooled` names landscape labels that the row sums over.
    """

    def __init__(
        self,
        table: str,
        about: Job | Sequence[Job],
        /,
        other: Job | None = None,
        pooled: Sequence[str] = (),
        **values: Any,
    ) -> None:
        if not re.fullmatch(r"[A-Za-z]\w{0,99}", table, re.ASCII):
            raise HarnessError(f"'{table}' cannot name a table: use letters, digits and underscores")
        if taken := values.keys() & set(_PLACE_COLUMNS):
            raise HarnessError(f"the column '{taken.pop()}' is filled by the harness; choose another name")
        self.values = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
            for name, value in values.items()
        }
        lengths = {len(value) for value in self.values.values() if isinstance(value, list)}
        if len(lengths) > 1:
            raise HarnessError(f"the columns of a row of '{table}' have different lengths: {sorted(lengths)}")
        self.table, self.length = table, lengths.pop() if lengths else 1
        jobs = [about, *([other] if other else [])] if isinstance(about, Job) else list(about)
        varied = {key: value for key, value in jobs[0].site.varied.items() if key not in pooled}
        self.place: dict[str, Any] = {"problem": label(jobs[0].site.cell.table, varied)}
        self.varied = {("problem", key): value for key, value in varied.items()}
        if isinstance(about, Job):
            for role, job in zip(("sampler", "other"), jobs, strict=False):
                self.place[role] = job.sampler
                self.varied |= {(role, key): value for key, value in job.cell.varied.items()}
            self.place["repeat"] = about.repeat if about.cell.plugin.repeatable else jobs[-1].repeat
        self.place["simulated"] = any(job.simulated for job in jobs)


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


def _table(rows: list[Row]) -> tuple[bytes, dict[str, Any]]:
    import pandas as pd

    measured = dict.fromkeys(name for row in rows for name in row.values)
    places = [name for name in _PLACE_COLUMNS if any(name in row.place for row in rows)]
    varied = sorted({key for row in rows for key in row.varied}, key=lambda key: (_PLACE_COLUMNS.index(key[0]), key))
    axes: dict[tuple[str, str], str] = {}
    for role, key in varied:
        column = f"other_{key}" if role == "other" else key
        if role == "problem" and ("sampler", key) in varied:
            column = f"problem_{key}"
        axes[role, key] = f"param_{column}" if column in measured or column in _PLACE_COLUMNS else column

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
    layout = {
        "rows": len(frame),
        "text": [name for name in frame if frame[name].dtype == "string"],
        "axes": {role: [axes[key] for key in axes if key[0] == role] for role in ("problem", "sampler", "other")},
    }
    return frame.rename(columns=_as_text).to_csv(index=False, lineterminator="\n").encode(), layout


def make_tables(rows: Iterable[Row]) -> dict[str, tuple[bytes, dict[str, Any]]]:
    """For each table: its CSV, and its layout for the manifest."""
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.table, []).append(row)
    return {name: _table(grouped[name]) for name in sorted(grouped)}


def read_table(csv: bytes, layout: dict[str, Any]) -> pd.DataFrame:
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

"""Chooses which rows a finding or a figure is about, for a suite of any shape."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from harness.base.labels import Label

if TYPE_CHECKING:
    import pandas as pd

    from harness.results.results import Results

T = TypeVar("T")
SHOWN_PROBLEMS = 12


def key_of(column: str) -> str:
    """The suite's key that a column holds."""
    return column.removeprefix("param_").removeprefix("problem_").removeprefix("other_")


def axis_title(results: Results, column: str) -> str:
    key, suite = key_of(column), results.manifest["suite"]
    titles = {
        name: title for cell in (*suite["problems"], *suite["samplers"]) for name, title in cell["axis_titles"].items()
    }
    owner, dot, name = key.rpartition(".")
    return owner + dot + titles.get(name, name)


def by_problem(results: Results, table: str, rows: pd.DataFrame | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of up to 12 `[problems.NAME]` tables, those with most samplers first; none if `table` is absent."""
    if table not in results.tables:
        return
    rows = results.table(table) if rows is None else rows
    names = list(dict.fromkeys(entry["table"] for entry in results.manifest["suite"]["problems"]))
    longest_first = sorted(names, key=len, reverse=True)
    owners = rows.problem.map(
        {
            one: next(name for name in longest_first if one == name or one.startswith(f"{name}["))
            for one in rows.problem.unique()
        }
    )
    sizes = (rows.sampler if "sampler" in rows else rows.problem).groupby(owners).nunique()
    for name in sorted((name for name in names if name in sizes), key=lambda name: -sizes[name])[:SHOWN_PROBLEMS]:
        part = rows[owners == name]
        if "metric" in part:
            yield from ((f"{name} · {metric}", some) for metric, some in part.groupby("metric", sort=False))
        else:
            yield name, part


def varying(results: Results, table: str, role: str, rows: pd.DataFrame) -> list[str]:
    """The axes along which these rows differ, the one with most values first."""
    suite = results.manifest["suite"]
    pooled = {key for cell in (*suite["problems"], *suite["samplers"]) for key in cell["pooled"]}
    axes = [name for name in results.axes(table, role) if key_of(name) not in pooled and rows[name].nunique() > 1]
    return sorted(axes, key=lambda name: -rows[name].nunique())


def evenly(items: Sequence[T], most: int) -> list[T]:
    """At most `most` items, spread from the last back to the first."""
    picks = np.linspace(len(items) - 1, 0, min(most, len(items))).round().astype(int)
    return [items[index] for index in picks[::-1]]


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def split(name: str, rows: pd.DataFrame, axes: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The rows at each point of `axes`, labelled as in `name[epoch=20]`."""
    if not axes:
        return [(name, rows)]
    points = rows.groupby(list(axes), sort=False, dropna=False)
    return [
        (Label(name, dict(zip(map(key_of, axes), map(_plain, point), strict=True))).text, part)
        for point, part in points
    ]


def at_last(results: Results, table: str, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows at the last point of the problem's axes, such as its last epoch."""
    return split("", rows, varying(results, table, "problem", rows))[-1][1]


def place(problem: str, rows: pd.DataFrame) -> str:
    """Words for the landscapes that these rows cover."""
    names = list(rows.problem.unique())
    if len(names) == 1:
        return str(names[0])
    parts = [name.partition("[")[2].removesuffix("]").split(",") for name in names]
    shared = ",".join(part for part in parts[0] if all(part in others for others in parts))
    where = f"{problem}[{shared}]" if shared else problem
    return f"{where} (mean of {len(names):,} landscapes)"


def in_order(results: Results, labels: pd.Series) -> list[str]:
    """The samplers that occur, in the suite's order."""
    present = set(labels.dropna())
    return [name for name in results.samplers if name in present]


def is_hardware(results: Results, sampler: str) -> bool:
    """Whether it is a device, real or simulated."""
    return bool(results.samplers[sampler]["simulated"] or results.samplers[sampler]["hardware"])


def telling_pairs(results: Results, rows: pd.DataFrame, most: int) -> list[tuple[str, str]]:
    """The (sampler, other) pairs most worth a panel: hardware against the rest, across tables, at equal reads."""
    if "other" not in rows:
        return []
    entries, order = results.samplers, list(results.samplers)

    pairs = sorted(
        set(zip(rows.sampler[rows.other.notna()], rows.other.dropna(), strict=True)),
        key=lambda pair: (not is_hardware(results, pair[0]), order.index(pair[0]), order.index(pair[1])),
    )
    by_tables: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for one, two in pairs:
        by_tables.setdefault((entries[one]["table"], entries[two]["table"]), []).append((one, two))
    fairest = set()  # of each two tables: the cells with equal reads, or else the last
    for group in by_tables.values():
        equal = [pair for pair in group if len({entries[name]["settings"].get("reads") for name in pair}) == 1]
        fairest.update(equal or group[-1:])
    for wanted in (
        lambda one, two: entries[one]["table"] != entries[two]["table"],
        lambda one, two: is_hardware(results, one) or is_hardware(results, two),
        lambda one, two: (one, two) in fairest,
    ):
        narrowed = [pair for pair in pairs if wanted(*pair)]
        if len(pairs) > most and 2 * len(narrowed) >= most:
            pairs = narrowed
    return pairs[:most] if pairs and is_hardware(results, pairs[0][0]) else evenly(pairs, most)

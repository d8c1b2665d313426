"""Short tables of means and spreads over repeats."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Self

from harness.report.selection import evenly
from harness.results.manifest import Summary

if TYPE_CHECKING:
    import pandas as pd

    from harness.results.results import Results

SHOWN_ROWS = 24


class Finding(str):
    """A sentence that links to the figure whose name is, or starts with, `figure`. Details follow the answers."""

    figure: str
    is_detail: bool

    def __new__(cls, text: str, figure: str = "", *, is_detail: bool = False) -> Self:
        finding = super().__new__(cls, text)
        finding.figure, finding.is_detail = figure, is_detail
        return finding


def number(value: float, digits: int = 3) -> str:
    """`digits` significant digits, but a whole number is never cut short."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """The first few names."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if every[most:] else "")


def brief(seconds: float) -> str:
    """A short time, in a fitting unit."""
    for unit, factor in ("s", 1), ("ms", 1e3), ("µs", 1e6):
        if seconds * factor >= 1:
            return f"{number(seconds * factor, 2)} {unit}"
    return f"{number(seconds * 1e9, 2)} ns"


def percent(value: float) -> str:
    """A share, which is never rounded to 0% or 100%."""
    if math.isnan(value):
        return "–"
    if 0 < value < 0.001:
        return f"{100 * value:.2g}%"
    return ">99.9%" if 0.999 < value < 1 else f"{100 * value:.1f}".removesuffix(".0") + "%"


def spread(values: pd.Series, style: Callable[[float], str] = number) -> str:
    """Mean ± standard deviation."""
    values = values.astype(float)
    mean = values.mean()
    if not math.isfinite(mean) or values.nunique() < 2:
        return style(mean)
    if style is percent:
        return f"{percent(mean).removesuffix('%')} ± {percent(values.std())}"
    return f"{style(mean)} ± {number(values.std(), 2)}"


def groups(frame: pd.DataFrame, *keys: str) -> Iterator[tuple[tuple[str, ...], pd.DataFrame]]:
    """The rows of each combination of `keys`, in the table's order. Tables of one metric stay apart."""
    by = [*keys, "metric"] if "metric" in frame else list(keys)
    for values, rows in frame.groupby(by, sort=False, dropna=False):
        first = f"{values[0]} · {values[-1]}" if "metric" in frame else values[0]
        yield (first, *values[1 : len(keys)]), rows


def summarize(
    results: Results,
    table: str,
    title: str,
    columns: Mapping[str, Callable[[pd.DataFrame], str]],
    footnote: str = "",
    rows: pd.DataFrame | None = None,
) -> Iterator[Summary]:
    """One line for each problem and sampler of `table`, or of its `rows`; each column is made from that group.

    Where those are too many, the problems are spread from the first to the last.
    """
    if table not in results.tables:
        return
    frame = results.table(table) if rows is None else rows
    problems, lines = evenly(list(frame.problem.unique()), max(1, SHOWN_ROWS // max(1, frame.sampler.nunique()))), []
    for (problem, sampler), group in groups(frame[frame.problem.isin(problems)], "problem", "sampler"):
        lines.append([problem, results.shown(sampler), *(cell(group) for cell in columns.values())])
        if len(lines) == SHOWN_ROWS:
            break
    total = len(frame.drop_duplicates([name for name in ("problem", "sampler", "metric") if name in frame]))
    yield Summary(title, ["problem", "sampler", *columns], lines, total - len(lines), footnote=footnote)

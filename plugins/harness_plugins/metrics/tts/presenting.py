"""The summary and findings of `tts`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from harness import Results, Summary, report
from harness.report import SHOWN_ROWS, Finding, brief, number, percent

if TYPE_CHECKING:
    import pandas as pd

_CELLS = 8


def aim(gap: float) -> str:
    return (
        "the target"
        if math.isnan(gap)
        else f"within {percent(gap)} of the lowest energy"
        if gap
        else "the lowest energy"
    )


def table_name(row: Any) -> str:
    return f"{row.sampler_table} (simulated)" if row.simulated else str(row.sampler_table)


def by_gap(results: Results, table: str) -> Iterator[tuple[str, float, pd.DataFrame]]:
    for problem, rows in report.by_problem(results, table):
        for gap, part in rows.groupby("gap", dropna=False):
            yield problem, float(gap), part


def _time(row: Any) -> str:
    if math.isinf(row.tts99):
        return f"over {brief(row.tts99_low)}"
    return f"{brief(row.tts99)} ({brief(row.tts99_low)} to {brief(row.tts99_high)})".replace("∞ s", "∞")


def summary(results: Results) -> Iterator[Summary]:
    for problem, gap, rows in by_gap(results, "tts_best"):
        cells = report.evenly(list(rows.problem.unique()), max(1, SHOWN_ROWS // rows.sampler_table.nunique()))
        lines = [
            [str(row.problem), results.shown(str(row.sampler)) + (" *" if row.at_edge else ""), _time(row)]
            for row in rows[rows.problem.isin(cells)].itertuples()
        ]
        footnote = "The median over instances, with 95% bounds. * The best setting lies at the edge of its grid."
        title, columns = f"{problem}: time to reach {aim(gap)}, 99 times in 100", ["problem", "best setting", "time"]
        yield Summary(title, columns, lines, len(rows) - len(lines), footnote=footnote)


def _winner(results: Results, rows: pd.DataFrame) -> str:
    first, *others = rows.sort_values(["tts99", "tts99_low"], kind="stable").itertuples()
    if math.isinf(first.tts99):
        return f"{first.problem}: no sampler solves more than half of the instances"
    text = f"{results.shown(first.sampler)}, in {_time(first)}"
    solved, near = [row for row in others if math.isfinite(row.tts99)], first.tts99_high
    if tied := [table_name(row) for row in solved if row.tts99_low <= near]:
        text = f"a tie of {text}, with {', '.join(tied)}"
    elif solved:
        text += f", {number(solved[0].tts99 / first.tts99, 2)}× as fast as {table_name(solved[0])}"
    if open_ := [table_name(row) for row in others if math.isinf(row.tts99) and row.tts99_low <= near]:
        text += f" (unsolved, but too briefly run to be ruled out: {', '.join(open_)})"
    return f"{first.problem}: {text}"


def _slopes(problem: str, gap: float, rows: pd.DataFrame) -> Iterator[str]:
    for where, part in list(rows.groupby("problem", sort=False))[:_CELLS]:
        fits = [
            f"{table_name(row)} {number(row.slope, 2)} ({number(row.slope_low, 2)} to {number(row.slope_high, 2)})"
            for row in part.dropna(subset="slope").itertuples()
        ]
        text = (
            f"On {where}, each further variable adds this many decades to the time: {'; '.join(fits)}." if fits else ""
        )
        if lacking := list(map(table_name, part[part.slope.isna()].itertuples())):
            text += (
                f" No slope is claimed for {', '.join(lacking)} on {where}: it takes three sizes that are solved, "
                "with the best setting inside the grid."
            )
        yield Finding(f"Scaling, to reach {aim(gap)}. {text.strip()}", f"tts-by-size-{problem}-{gap:g}")


def _caveats(problem: str, rows: pd.DataFrame) -> Iterator[str]:
    edges = rows[rows.at_edge & (rows.tts99 < math.inf)].drop_duplicates(["sampler_table", "problem"])
    if len(edges):
        which = [
            f"{table_name(part.iloc[0])} on {report.listed(part.problem, 3)}"
            for _, part in edges.groupby("sampler_table", sort=False)
        ]
        yield f"The best setting lies at the edge of its grid, so a wider one may be faster: {'; '.join(which)}."
    if (cells := rows.groupby("problem")[["few_hits", "instances"]].max().sum()).few_hits:
        yield (
            f"On {cells.few_hits:,} of the {cells.instances:,} instances of {problem}, the lowest energy is only the "
            "best found, and fewer than five reads hit it. A lower one may exist, which would lengthen every time."
        )


def findings(results: Results) -> Iterator[str]:
    for problem, gap, rows in by_gap(results, "tts_best"):
        cells = report.evenly([part for _, part in rows.groupby("problem", sort=False)], _CELLS)
        yield Finding(
            f"Fastest to reach {aim(gap)} 99 times in 100, each at its best setting (median over instances, 95% "
            f"bounds). {'. '.join(_winner(results, part) for part in cells)}.",
            f"tts-by-size-{problem}-{gap:g}" if len(cells) > 1 else f"tts-by-length-{problem}-{gap:g}",
        )
    for problem, gap, rows in by_gap(results, "scaling"):
        yield from _slopes(problem, gap, rows)
    for problem, rows in report.by_problem(results, "tts_best"):
        yield from (Finding(text, f"tts-by-length-{problem}") for text in _caveats(problem, rows))

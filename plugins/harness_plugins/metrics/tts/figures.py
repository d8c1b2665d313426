"""The figures of `tts`. Each sampler table has one colour, and an unsolved point is drawn at its lower bound."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from harness import Results, report
from harness_plugins.metrics.tts.presenting import aim, by_gap, table_name

if TYPE_CHECKING:
    import pandas as pd

_TIME = "time to target (s)"
_ARROW = [(-0.3, 0), (0.3, 0), (0, 0), (0, 1), (-0.25, 0.65), (0, 1), (0.25, 0.65), (0, 1), (0, 0)]
_MARK = {"color": "0.2", "linestyle": "none"}
_UNSOLVED = "unsolved: a lower bound", _MARK | {"marker": _ARROW, "markersize": 16, "markerfacecolor": "none"}
_BEST = "best setting", _MARK | {"marker": "o", "markersize": 10, "markerfacecolor": "none"}
_EDGE = "at its grid's edge", _MARK | {"marker": "o", "markerfacecolor": "white"}


def _tables(results: Results, rows: pd.DataFrame) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
    """Each sampler table's name, look and rows."""
    every = list(dict.fromkeys(entry["table"] for entry in results.samplers.values()))
    if "sampler_table" not in rows:
        rows = rows.assign(sampler_table=[results.samplers[name]["table"] for name in rows.sampler])
    for table, part in rows.groupby("sampler_table", sort=False):
        yield table_name(part.iloc[0]), report.numbered_style(every.index(str(table))), part


def _times(axes: Any, x: pd.Series, rows: pd.DataFrame, look: dict[str, Any]) -> pd.Series:
    """Draws the points with their bounds, and gives their heights."""
    solved = np.isfinite(rows.tts99)
    axes.set_ymargin(0.12)  # room for the arrows
    axes.plot(x, rows.tts99.where(solved), **look)
    high = rows.tts99_high.where(np.isfinite(rows.tts99_high), 10 * rows.tts99)
    axes.vlines(x[solved], rows.tts99_low[solved], high[solved], color=look["color"], alpha=0.5, linewidth=1)
    axes.plot(x[~solved], rows.tts99_low[~solved], **_UNSOLVED[1] | {"color": look["color"]})
    return rows.tts99.where(solved, rows.tts99_low)


def _by_length(results: Results, problem: str, gap: float, best: pd.DataFrame) -> report.Chart:
    table, every = results.table("tts").dropna(subset="tts99"), list(best.problem.unique())
    cells, legend = report.evenly(every, 6), {}
    figure, panels = report.new_panels(len(cells))
    for axes, cell in zip(panels, cells, strict=True):
        rows = table[(table.problem == cell) & (table.gap.isna() | (table.gap == gap))]
        for name, look, part in _tables(results, rows):
            legend[name] = look
            heights, chosen = _times(axes, part.seconds_per_read, part, look), best.sampler[best.problem == cell]
            marked = part.sampler.isin(chosen) & np.isfinite(part.tts99)
            axes.plot(part.seconds_per_read[marked], heights[marked], **_BEST[1])
        axes.set(title=report.wrap(cell, 42), xlabel="time of one read (s)", ylabel=_TIME)
        for which in "xy":
            report.finish_axis(axes, which, log=True)
    report.add_legend(figure, [*sorted(legend.items()), _BEST, _UNSOLVED])
    caption = "Median over instances, with 95% bounds. Each point is one setting."
    title = f"Time to reach {aim(gap)}, against run length: {problem}"
    return report.Chart(
        f"tts-by-length-{problem}-{gap:g}", title, caption + report.shown_of(len(cells), len(every), "cells"), figure
    )


def _by_size(results: Results, problem: str, gap: float, best: pd.DataFrame) -> report.Chart:
    """A panel for each point of the problem's keys other than its size."""
    fits = results.table("scaling") if "scaling" in results.tables else None
    others = [key for key in results.axes("scaling", "problem") if best[key].notna().all()] if fits is not None else []
    facets, legend = report.evenly(report.split(problem, best, others), 6), {}
    figure, panels = report.new_panels(len(facets))
    for axes, (where, rows) in zip(panels, facets, strict=True):
        for name, look, part in _tables(results, rows):
            legend[name] = look | {"linestyle": "none", "markersize": 6}
            _times(axes, part.variables, part, legend[name])
            edge = part[part.at_edge & np.isfinite(part.tts99)]
            axes.plot(edge.variables, edge.tts99, **legend[name], markerfacecolor="white")
            for fit in () if fits is None else fits.itertuples():
                is_its = (fit.problem, fit.sampler_table) == (where, part.sampler_table.iloc[0])
                if is_its and (fit.gap == gap or math.isnan(gap)) and not math.isnan(fit.slope):
                    ends = np.array([fit.smallest, fit.largest])
                    axes.plot(ends, 10 ** (fit.intercept + fit.slope * ends), color=look["color"], linewidth=1)
        axes.set(title=report.wrap(where, 42), xlabel="variables", ylabel=_TIME)
        report.finish_axis(axes, "y", log=True)
    report.add_legend(figure, [*sorted(legend.items()), _EDGE, _UNSOLVED])
    caption = "Each sampler at its best setting: median over instances, with 95% bounds. Lines fit the filled points."
    title = f"Time to reach {aim(gap)}, against size: {problem}"
    return report.Chart(f"tts-by-size-{problem}-{gap:g}", title, caption, figure)


def _by_time(results: Results, problem: str, best: pd.DataFrame) -> Iterator[report.Chart]:
    """On the largest cell, with the settings that are best at the first gap."""
    best = best[best.problem == best.problem[best.variables.idxmax()]].drop_duplicates("sampler_table")
    rows, cell = results.table("progress"), best.iloc[0]
    own = rows.problem.str.partition("[")[0] == cell.problem.partition("[")[0]
    for key in results.axes("tts_best", "problem"):
        own &= (rows[key] == cell[key]) | rows[key].isna()
    rows, legend = rows[own & rows.sampler.isin(best.sampler)], {}
    figure, (energy, valleys) = report.new_panels(2)
    for _, look, part in _tables(results, rows):
        by_time = part.groupby("seconds")
        whole = by_time.size() == len(part.drop_duplicates(["problem", "repeat"]))  # times that every job reached
        means = by_time[["above_ground", "n_lv"]].mean()[whole]
        energy.plot(means.index, means.above_ground, **look)
        valleys.plot(means.index, means.n_lv, **look)
        legend[results.shown(part.sampler.iloc[0])] = look
    if not any(len(line.get_xdata()) for line in energy.lines):
        return
    energy.set(xlabel="time (s)", ylabel="energy above the lowest")
    energy.set_yscale("symlog", linthresh=10 ** math.floor(math.log10(rows.above_ground.max() or 1) - 2))
    energy.yaxis.set_major_formatter("{x:g}")
    valleys.set(xlabel="time (s)", ylabel="valleys" + (" (upper bounds)" if rows.unresolved.any() else ""))
    for axes, which in (energy, "x"), (valleys, "x"), (valleys, "y"):
        report.finish_axis(axes, which, log=True)
    figure.suptitle(report.wrap(cell.problem, 80), fontsize=9)
    report.add_legend(figure, sorted(legend.items()))
    caption = "What to expect in equal time, by order statistics of the reads. Means over instances."
    yield report.Chart(f"progress-{problem}", f"Energy and valleys against time: {cell.problem}", caption, figure)


def charts(results: Results) -> Iterator[report.Chart]:
    for problem, gap, best in by_gap(results, "tts_best"):
        if best.problem.nunique() > 1:
            yield _by_size(results, problem, gap, best)
        yield _by_length(results, problem, gap, best)
    for problem, best in report.by_problem(results, "tts_best") if "progress" in results.tables else ():
        yield from _by_time(results, problem, best)

"""Charts of a measured column, with the suite's varied keys as axes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.report.canvas import (
    Chart,
    add_legend,
    finish_axis,
    new_figure,
    new_panels,
    numbered_style,
    shown_of,
    style,
    wrap,
)
from harness.report.selection import (
    at_last,
    axis_title,
    by_problem,
    evenly,
    in_order,
    key_of,
    place,
    split,
    telling_pairs,
    varying,
)

if TYPE_CHECKING:
    from harness.results.results import Results

_PANELS = 6
_MATRIX = 16
_SERIES = 24
_NULL = {"color": "0.3", "linestyle": "--", "linewidth": 1}
_HOLLOW = {"marker": "o", "markerfacecolor": "none", "markersize": 8, "markeredgewidth": 0.8}


@dataclass(frozen=True)
class _Quantity:
    column: str
    label: str
    null: str | None = None
    log: bool = False
    share: bool = False
    null_label: str = "null"
    typical: str = "mean"

    @property
    def spread(self) -> str:
        return f"{self.typical.capitalize()} and range over repeats and instances; an infinite one is left out."


def _numeric(rows: pd.DataFrame, axes: list[str]) -> list[str]:
    return [name for name in axes if pd.api.types.is_numeric_dtype(rows[name]) and rows[name].dtype != bool]


def _drawable(rows: pd.DataFrame, y: _Quantity) -> pd.DataFrame:
    """Infinite values stay, so that a mean over one is left out and not drawn too low."""
    rows = rows.assign(**{y.column: rows[y.column].astype(float)}).dropna(subset=y.column)
    if y.null and y.null not in rows:
        rows = rows.assign(**{y.null: np.nan})
    finite = np.isfinite(rows[y.column]) & ((rows[y.column] > 0) | (not y.log))
    return rows if finite.any() else rows[:0]


def _line(axes: Any, rows: pd.DataFrame, x: str, y: _Quantity, look: dict[str, Any], lines: int = 1) -> None:
    """One of `lines` in a panel. Past a few, bands would hide each other, so the spread is a bar at each point."""
    groups = rows.groupby(x)
    found = groups[y.column].agg(mean=y.typical, min="min", max="max")
    found[~np.isfinite(found["mean"]) | ((found["mean"] <= 0) & y.log)] = np.nan
    axes.plot(found.index, found["mean"], **look)
    if lines <= 4:
        axes.fill_between(found.index, found["min"], found["max"], color=look["color"], alpha=0.18, linewidth=0)
    else:
        axes.vlines(found.index, found["min"], found["max"], color=look["color"], alpha=0.45, linewidth=1)
    if y.null:
        axes.plot(found.index, groups[y.null].mean(), **_NULL | _HOLLOW | {"marker": look.get("marker")})


def _finish(results: Results, axes: Any, title: str, x: pd.Series, y: _Quantity, columns: int) -> None:
    if title:
        axes.set_title(wrap(title, 84 // columns))
    if not any(np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in axes.lines):
        axes.text(0.5, 0.5, "no finite value", ha="center", color="0.4", transform=axes.transAxes)
        axes.set_axis_off()
        return
    axes.set(xlabel=axis_title(results, str(x.name)), ylabel=y.label)
    axes.update_datalim([(x.min(), 1), (x.max(), 1)], updatey=False)  # also where points are left out
    finish_axis(axes, "x", log=x.min() > 0 and x.max() >= 20 * x.min())
    finish_axis(axes, "y", log=y.log, share=y.share)
    if x.nunique() <= 4:
        axes.set_xticks(sorted(x.dropna().unique()))


def _chart(figure: Any, name: str, title: str, legend: dict[str, Any], y: _Quantity, shown: tuple[int, int]) -> Chart:
    add_legend(
        figure,
        list((legend | {f"hollow, of the same shape: {y.null_label}": _NULL | _HOLLOW} if y.null else legend).items()),
    )
    return Chart(f"{y.column}-{name}", title, y.spread + shown_of(*shown, "panels"), figure)


def _along_problem(
    results: Results, problem: str, rows: pd.DataFrame, axes: list[str], x: str, y: _Quantity, title: str
) -> Chart:
    """One line for each sampler."""
    every = split(problem, rows, [name for name in axes if name != x])
    facets, samplers = evenly(every, _PANELS), evenly(in_order(results, rows.sampler), _SERIES)
    figure, panels = new_panels(len(facets))
    for panel, (name, part) in zip(panels, facets, strict=True):
        for sampler in samplers:
            _line(panel, part[part.sampler == sampler], x, y, style(results, sampler), len(samplers))
        _finish(results, panel, name, rows[x], y, min(2, len(facets)))
    legend = {results.shown(sampler): style(results, sampler) for sampler in samplers}
    return _chart(
        figure, f"{problem}-by-{x}", f"{title}: {problem}, against {key_of(x)}", legend, y, (len(facets), len(every))
    )


def _along_sampler(
    results: Results, table: str, problem: str, rows: pd.DataFrame, x: str, y: _Quantity, title: str
) -> Chart:
    """One line for each sampler table. A sampler without the key is level."""
    every = split(problem, rows, varying(results, table, "problem", rows))
    facets, others = evenly(every, _PANELS), [name for name in results.axes(table, "sampler") if name != x]
    figure, panels = new_panels(len(facets))
    legend: dict[str, Any] = {}
    for panel, (name, part) in zip(panels, facets, strict=True):
        tables = part.sampler.map(lambda sampler: results.samplers[sampler]["table"])
        families = [
            one
            for name_, cells in part.groupby(tables, sort=False)
            for one in split(name_, cells, [key for key in others if cells[key].notna().any()])
        ]
        for family, cells in families[:_SERIES]:
            members = in_order(results, cells.sampler)
            shown = family + results.shown(members[0]).removeprefix(members[0])
            look = legend.setdefault(shown, numbered_style(len(legend)))
            if cells[x].notna().any():
                _line(panel, cells, x, y, look, len(families))
                continue
            look.update(marker="", linestyle=":")
            if np.isfinite(level := cells[y.column].agg(y.typical)):
                panel.axhline(level, **look)
        _finish(results, panel, name, rows[x].dropna(), y, min(2, len(facets)))
    return _chart(
        figure, f"{problem}-by-{x}", f"{title}: {problem}, against {key_of(x)}", legend, y, (len(facets), len(every))
    )


def _dots(results: Results, problem: str, rows: pd.DataFrame, axes: list[str], y: _Quantity, title: str) -> Chart:
    """Without a numeric axis: a row for each sampler."""
    every = split(problem, rows, axes)
    facets, samplers = evenly(every, _PANELS), evenly(in_order(results, rows.sampler), 2 * _SERIES)
    names = [wrap(results.shown(sampler), 34) for sampler in samplers]
    height = (0.14 + 0.14 * max(name.count("\n") + 1 for name in names)) * len(samplers) + 0.8
    figure = new_figure(height * len(facets))
    for panel, (name, part) in zip(figure.subplots(len(facets), squeeze=False)[:, 0], facets, strict=True):
        for row, sampler in enumerate(samplers):
            own, look = part[part.sampler == sampler], style(results, sampler)
            if np.isinf(typical := own[y.column].agg(y.typical)):
                continue
            panel.plot(
                [own[y.column].min(), own[y.column].max()], [row, row], color=look["color"], alpha=0.4, linewidth=3
            )
            panel.plot(typical, row, **look, markersize=6)
            if y.null:
                panel.plot(own[y.null].mean(), row, marker="|", color="0.2", markersize=11)
        panel.set(yticks=range(len(samplers)), yticklabels=names, ylim=(len(samplers) - 0.5, -0.5), xlabel=y.label)
        panel.set_title(wrap(place(problem, part) if len(facets) == 1 else name, 55))
        panel.locator_params(axis="x", nbins=6)
        finish_axis(panel, "x", log=y.log, share=y.share)
    cut = shown_of(len(facets), len(every), "panels")
    where = place(problem, rows) if len(every) == 1 else problem
    tick = f" The tick: {y.null_label}." if y.null else ""
    return Chart(f"{y.column}-{problem}", f"{title}: {where}", y.spread + tick + cut, figure)


def curves(
    results: Results,
    table: str,
    column: str,
    title: str,
    label: str,
    *,
    null: str | None = None,
    null_label: str = "null",
    log: bool = False,
    share: bool = False,
    median: bool = False,
    caveat: tuple[str, str] | None = None,
) -> Iterator[Chart]:
    """Chart `column` of a table that has a row for each job, against the keys that the suite varies.

    `null` is a column to draw dashed beside it, under the name `null_label`. `share` shows percentages.
    `caveat` is a column, and words that join the label on problems where that column is ever above zero.
    """
    for problem, rows in by_problem(results, table):
        shown = f"{label} ({caveat[1]})" if caveat and rows[caveat[0]].any() else label
        y = _Quantity(column, shown, null, log, share, null_label, "median" if median else "mean")
        if column not in rows or not len(rows := _drawable(rows, y)):
            continue
        axes = varying(results, table, "problem", rows)
        along = _numeric(rows, axes)[:1]
        # Beside a problem's axis, a sampler's key gets its own chart only if it has many values.
        keys = [
            name
            for name in _numeric(rows, varying(results, table, "sampler", rows))
            if rows[name].nunique() > (3 if along else 2)
        ]
        along = [x for x in along if rows[x].nunique() > 2 or not keys]  # two values do better as panels
        charts = [_along_problem(results, problem, rows, axes, x, y, title) for x in along]
        charts += [_along_sampler(results, table, problem, rows, x, y, title) for x in keys[:2]]
        for chart in charts or [_dots(results, problem, rows, axes, y, title)]:
            yield Chart(f"{table}-{chart.name}", chart.title, chart.caption, chart.figure)


def _matrix(results: Results, problem: str, rows: pd.DataFrame, y: _Quantity, title: str) -> Chart:
    every = in_order(results, rows.sampler)
    samplers = evenly(every, _MATRIX)
    value, null = (
        rows.pivot_table(name, "sampler", "other").reindex(index=samplers, columns=samplers).to_numpy(float)
        for name in (y.column, y.null)
    )
    names = [wrap(results.shown(sampler), 30) for sampler in samplers]
    figure = new_figure(2.0 + 0.42 * len(samplers))
    panel = figure.subplots()
    image = panel.imshow(100 * (value - null), cmap="RdBu_r", vmin=-60, vmax=60, aspect="auto")
    for (row, column), cell in np.ndenumerate(value):
        if not np.isnan(cell):
            colour = "white" if abs(cell - null[row, column]) > 0.33 else "black"
            text = f"{100 * cell:.0f}\n({100 * null[row, column]:.0f})".replace("nan", "–")
            panel.text(
                column, row, text, ha="center", va="center", color=colour, fontsize=8 if len(samplers) < 13 else 6
            )
    ticks = range(len(samplers))
    panel.set(
        yticks=ticks, yticklabels=names, ylabel="the valleys of", xlabel=f"% {y.label} by (in brackets: {y.null_label})"
    )
    panel.set_xticks(
        ticks, [wrap(results.shown(name), 44) for name in samplers], rotation=40, ha="right", rotation_mode="anchor"
    )
    panel.set_title(wrap(place(problem, rows), 50))
    figure.colorbar(image, label="points above the bracket", extend="both", aspect=30, pad=0.02)
    cut = shown_of(len(samplers), len(every), "samplers")
    caption = f"Percent of the row's valleys {y.label} by the column; in brackets, {y.null_label}. Means over repeats."
    caption += cut
    return Chart(f"{y.column}-{problem}-matrix", f"{title}: {place(problem, rows)}", caption, figure)


def pair_charts(
    results: Results, table: str, column: str, null: str, title: str, label: str, *, null_label: str = "null"
) -> Iterator[Chart]:
    """Chart a share that has a row for each ordered pair of samplers, beside its null."""
    y = _Quantity(column, label, null, share=True, null_label=null_label)
    for problem, rows in by_problem(results, table):
        if not len(rows := _drawable(rows, y)):
            continue
        axes = varying(results, table, "problem", rows)
        for x in _numeric(rows, axes)[:1]:
            name, part = split(problem, rows, [name for name in axes if name != x])[-1]
            pairs = list(dict.fromkeys(frozenset(pair) for pair in telling_pairs(results, part, 2 * _PANELS)))[:_PANELS]
            figure, panels = new_panels(len(pairs), sharey=True)
            legend = {}
            for panel, pair in zip(panels, pairs, strict=True):
                members = in_order(results, pd.Series(list(pair)))
                for sampler, other in (members, members[::-1]):
                    legend[f"valleys of {results.shown(sampler)}"] = style(results, sampler)
                    _line(panel, part[(part.sampler == sampler) & (part.other == other)], x, y, style(results, sampler))
                panel.set_title("\nand ".join(wrap(results.shown(member), 40) for member in members))
            for panel in panels:  # once all are drawn, since they share their limits
                _finish(results, panel, "", part[x], y, 2)
            total = len(part.drop_duplicates(["sampler", "other"])) // 2
            yield _chart(
                figure, f"{problem}-by-{x}", f"{title} by the other of a pair: {name}", legend, y, (len(pairs), total)
            )
        yield _matrix(results, problem, at_last(results, table, rows), y, title)


def profiles(
    results: Results, table: str, x: str, column: str, title: str, labels: tuple[str, str], *, diagonal: bool = False
) -> Iterator[Chart]:
    """Chart one measured column against another, on log axes, with a panel for each of a few landscapes."""
    y = _Quantity(column, labels[1], log=True)
    for problem, rows in by_problem(results, table):
        if not len(rows := _drawable(rows, y)):
            continue
        every = list(rows.groupby("problem", sort=False))
        facets, samplers = evenly(every, 4), evenly(in_order(results, rows.sampler), _SERIES)
        figure, panels = new_panels(len(facets))
        legend = {results.shown(sampler): style(results, sampler) for sampler in samplers}
        for panel, (name, part) in zip(panels, facets, strict=True):
            for sampler in samplers:
                _line(panel, part[part.sampler == sampler], x, y, style(results, sampler) | {"markersize": 3})
            if diagonal:
                panel.plot(*[[part[x].min(), part[x].max()]] * 2, **legend.setdefault("a uniform start", _NULL))
            panel.set(title=wrap(str(name), 84 // min(2, len(facets))), xlabel=labels[0], ylabel=labels[1])
            finish_axis(panel, "x", log=True)
            finish_axis(panel, "y", log=True)
        yield _chart(figure, f"{table}-{problem}", f"{title}: {problem}", legend, y, (len(facets), len(every)))

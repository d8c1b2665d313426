"""Histograms, from tables with the columns `bin_low`, `bin_high` and `all`, and for pairs `shared` and `only`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.patches import Patch

from harness.base.arrays import Array
from harness.report.canvas import Chart, add_legend, finish_axis, new_panels, shown_of, style, wrap
from harness.report.selection import by_problem, evenly, in_order, telling_pairs

if TYPE_CHECKING:
    import pandas as pd

    from harness.results.results import Results

_SHARED = "0.72"


def _bins(rows: pd.DataFrame, *columns: str) -> tuple[Array, Array]:
    """The edges, and each column's mean over repeats and partners."""
    means = rows.groupby(["bin_low", "bin_high"])[list(columns)].mean().reset_index()
    return np.append(means.bin_low, means.bin_high.iloc[-1]), means[list(columns)].to_numpy(float).T


def _finish(panel: Any, edges: Array, labels: tuple[str, str]) -> None:
    panel.set(xlabel=labels[0], ylabel=labels[1])
    widths = np.diff(edges)
    finish_axis(panel, "x", log=edges[0] > 0 and widths[-1] > 2 * widths[0])


def histograms(
    results: Results, table: str, rows: pd.DataFrame, title: str, labels: tuple[str, str]
) -> Iterator[Chart]:
    """Each sampler's outline, with a panel for each of a few landscapes."""
    for problem, part in by_problem(results, table, rows):
        every = list(part.groupby("problem", sort=False))
        facets, samplers = evenly(every, 4), evenly(in_order(results, part.sampler), 12)
        figure, panels = new_panels(len(facets))
        for panel, (name, one) in zip(panels, facets, strict=True):
            for sampler in (sampler for sampler in samplers if sampler in set(one.sampler)):
                edges, (counts,) = _bins(one[one.sampler == sampler], "all")
                panel.stairs(counts, edges, color=style(results, sampler)["color"], linewidth=1.3)
            panel.set_title(wrap(str(name), 84 // min(2, len(facets))))
            _finish(panel, _bins(one, "all")[0], labels)
            peaks = one.groupby("sampler")["all"].max()
            finish_axis(panel, "y", log=peaks.max() > 20 * peaks.min())
        add_legend(figure, [(results.shown(name), {"color": style(results, name)["color"]}) for name in samplers])
        cut = shown_of(len(facets), len(every), "landscapes")
        yield Chart(f"{title}-{problem}", f"{title}: {problem}", f"Means over repeats.{cut}", figure)


def pair_histograms(
    results: Results, table: str, rows: pd.DataFrame, title: str, label: str, *, across: bool = False
) -> Iterator[Chart]:
    """A sampler's valleys, split by whether another found them: a chart for each of a few landscapes.

    With `across`, one chart has fewer pairs for all those landscapes.
    """
    if "only" not in rows:
        return
    for problem, part in by_problem(results, table, rows[rows.only.notna()]):
        names = evenly(list(part.problem.unique()), 4 if across else 2)
        pairs = telling_pairs(results, part, 2 if across else 12)
        for group in [names] if across else [[name] for name in names]:
            cells = [
                (name, *pair, part[(part.problem == name) & (part.sampler == pair[0]) & (part.other == pair[1])])
                for name in group
                for pair in pairs
            ]
            if not (cells := [cell for cell in cells if len(cell[-1])]):
                continue
            figure, panels = new_panels(len(cells))
            legend: dict[str, Any] = {"found by both": Patch(color=_SHARED)}
            for panel, (name, sampler, other, one) in zip(panels, cells, strict=True):
                edges, (every, shared, only) = _bins(one, "all", "shared", "only")
                colour = style(results, sampler)["color"]
                legend[f"only by {results.shown(sampler)}"] = Patch(color=colour)
                panel.stairs(shared + only, edges, fill=True, color=colour)
                panel.stairs(shared, edges, fill=True, color=_SHARED)
                if (every > 1.000001 * (shared + only)).any():
                    panel.stairs(
                        every, edges, **legend.setdefault("with unresolved stops", {"color": "0.2", "linestyle": ":"})
                    )
                heading = [results.shown(sampler), f"against {results.shown(other)}"]
                if across:
                    heading.insert(0, name)
                panel.set_title("\n".join(wrap(line, 42) for line in heading))
                _finish(panel, edges, (label, "valleys"))
            add_legend(figure, list(legend.items()))
            total = len(part.drop_duplicates(["sampler", "other"]))
            cut = shown_of(len(pairs), total, "pairs")
            where = problem if across else group[0]
            yield Chart(f"{title}-{where}", f"{title}: {where}", f"Means over repeats.{cut}", figure)

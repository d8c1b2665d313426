"""The summary, findings and figures of `basins`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from harness import Results, Summary, report
from harness.report import SHOWN_ROWS, groups, number, spread
from harness_plugins.metrics.basins.comparisons import PROPERTIES

if TYPE_CHECKING:
    import pandas as pd

_BINNED_BY = {"n_low": "states below e_act", "e_act": "activation energy", "width": "width"}


def _overall(results: Results) -> pd.DataFrame:
    table = results.table("basin_ratios")
    return table[(table.by == "all") & np.isfinite(table.ratio)]


def summary(results: Results) -> Iterator[Summary]:
    if "basin_ratios" in results.tables and len(table := _overall(results)):
        rows = [
            [problem, *map(results.shown, pair), spread(part.ratio), number(part.ratio_null.mean())]
            for (problem, *pair), part in itertools.islice(groups(table, "problem", "sampler", "other"), SHOWN_ROWS)
        ]
        omitted = len(table.drop_duplicates(["problem", "sampler", "other"])) - len(rows)
        columns = ["problem", "sampler", "shared with", "ratio", "null"]
        yield Summary("Basin size (n_up) of shared over unshared valleys", columns, rows, omitted, 3)


def findings(results: Results) -> Iterator[str]:
    if "basin_ratios" in results.tables:
        for problem, rows in report.by_problem(results, "basin_ratios", _overall(results).dropna(subset="ratio_null")):
            yield report.Finding(
                f"On {problem}, a valley that two samplers share has {number(rows.ratio.median(), 2)} times the upper "
                f"states of one that only one finds (median of {len(rows):,} comparisons). Dealing the same reads at "
                f"random gives {number(rows.ratio_null.median(), 2)}, because being found twice selects large basins.",
                f"basin-ratios-{problem}",
            )


def _ratio_charts(results: Results) -> Iterator[report.Chart]:
    for problem, rows in report.by_problem(results, "basin_ratios"):
        rows = rows[
            (rows.problem == rows.problem.iloc[-1]) & (rows.repeat == rows.repeat.min()) & np.isfinite(rows.ratio)
        ]
        pairs = report.telling_pairs(results, rows[rows.by != "all"], 4)
        if not pairs:
            continue
        figure, panels = report.new_panels(len(pairs) * len(_BINNED_BY), columns=len(_BINNED_BY))
        for axes, ((sampler, other), (by, name)) in zip(
            panels, itertools.product(pairs, _BINNED_BY.items()), strict=True
        ):
            part: Any = rows[(rows.sampler == sampler) & (rows.other == other) & (rows.by == by)]
            middle, style = (part.bin_low + part.bin_high) / 2, report.style(results, sampler)
            axes.vlines(middle, part.ratio_low, part.ratio_high, color=style["color"], alpha=0.5)
            axes.plot(middle, part.ratio, **style)
            axes.plot(middle, part.ratio_null, color="0.3", linestyle="--", marker="_")
            axes.set(xlabel=name, ylabel="n_up ratio", ylim=(0, None))
            axes.set_title(f"{report.wrap(results.shown(sampler), 28)}\nwith {report.wrap(results.shown(other), 24)}")
        caption = (
            "Mean n_up of shared over unshared valleys, in quartiles, with 95% bootstrap intervals. Dashed: the null."
        )
        yield report.Chart(
            f"basin-ratios-{problem}", f"Basin ratios: {rows.problem.iloc[0]}", f"{caption} First repeat.", figure
        )


def figures(results: Results) -> Iterator[report.Chart]:
    if "basin_histograms" in results.tables:
        table = results.table("basin_histograms")
        labels = PROPERTIES["e_act"], "valleys (estimated)"
        yield from report.histograms(results, "basin_histograms", table[table.quantity == "e_act"], "Barriers", labels)
        for quantity, name in PROPERTIES.items():
            rows = table[table.quantity == quantity]
            yield from report.pair_histograms(
                results, "basin_histograms", rows, f"Shared and missed valleys by {name}", name, across=True
            )
    yield from _ratio_charts(results)
    labels = "basin volume", "hits per read"
    yield from report.profiles(
        results, "basin_hits", "volume", "hit_rate", "Hit rate against basin volume", labels, diagonal=True
    )

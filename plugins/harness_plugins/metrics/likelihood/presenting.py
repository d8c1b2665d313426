"""The summary, findings and figures of `likelihood`. A *method* is a problem's label without its epoch and seed."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness import Results, Summary, report
from harness.report import SHOWN_ROWS, number, spread

if TYPE_CHECKING:
    import pandas as pd

_SERIES = 12
_WHOSE = {"test": "test", "train": "training"}


def _nats(value: float) -> str:
    return f"{value:.2f}" if math.isfinite(value) else number(value)


def _method(problem: str, simulated: bool) -> str:
    section, _, varied = problem.partition("[")
    kept = [part for part in varied.removesuffix("]").split(",") if part and not re.match("(epoch|seed)=", part)]
    return (f"{section}[{','.join(kept)}]" if kept else section) + (" (simulated)" if simulated else "")


def _table(results: Results) -> tuple[pd.DataFrame, str]:
    """With a column `name` for the method, and `epoch`; and the column to compare by."""
    table = results.table("likelihood")
    table["name"] = list(map(_method, table.problem, table.simulated))
    if "metric" in table:
        table["name"] += " · " + table.metric
    table["epoch"] = table.get("epoch", math.nan)
    return table, "test" if table.test.notna().any() else "train"


def _last(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.epoch.isna() | (table.epoch == table.groupby("name").epoch.transform("max"))]


def summary(results: Results) -> Iterator[Summary]:
    if "likelihood" not in results.tables:
        return
    last = _last(_table(results)[0])
    names = {"train": "train", "test": "test", "beta": "β", "seconds": "sampler s"}
    shown = [column for column in names if column in last and last[column].notna().any()]
    rows = [
        ["all" if math.isnan(epoch := part.epoch.iloc[0]) else f"epoch {epoch:.0f}", str(name)]
        + [spread(part[column], _nats) if column in _WHOSE else number(part[column].mean(), 2) for column in shown]
        for name, part in last.groupby("name", sort=False)
    ]
    title, columns = (
        "Log-likelihood in nats (mean ± sd over seeds)",
        ["epoch", "method", *map(names.__getitem__, shown)],
    )
    yield Summary(title, columns, rows[:SHOWN_ROWS], max(0, len(rows) - SHOWN_ROWS))


def _ranking(scores: pd.DataFrame, whose: str) -> Iterator[str]:
    """`scores` has a column for each method, and a row for each set of patterns, which a seed draws."""
    from scipy import stats

    best, *others = scores.mean().sort_values(ascending=False, kind="stable").index
    lead = f"The highest {whose} log-likelihood is that of {best}: {spread(scores[best], _nats)} nats."
    if not others:
        yield f"The {whose} log-likelihood of {best} is {spread(scores[best], _nats)} nats."
        return
    if len(scores) < 2:
        yield f"{lead} With one seed, no difference can be told from chance; put seed in the problem's grid."
        return
    worse, tied, quantile = list[str](), list[str](), stats.t.ppf(1 - 0.025 / len(others), len(scores) - 1)
    for name in others[:_SERIES]:
        gaps = scores[best] - scores[name]
        margin = quantile * gaps.sem()
        (worse if gaps.mean() > margin else tied).append(f"{name} by {_nats(gaps.mean())} ± {_nats(margin)}")
    yield lead
    if worse:
        yield f"Lower by more than the spread over {len(scores)} seeds (95% bounds, in nats): {'; '.join(worse)}."
    if tied:
        yield f"Lower, but within the spread over seeds: {'; '.join(tied)}."


def findings(results: Results) -> Iterator[str]:
    """Only methods that saw the same patterns are compared, seed by seed."""
    if "likelihood" not in results.tables:
        return
    table, column = _table(results)
    last = _last(table)
    if len(unknown := last.name[last.log_z.isna()].unique()):
        yield f"The likelihood is not known for every machine of {report.listed(unknown)}: AIS failed its check."
    scores = last.dropna(subset=column).pivot_table(column, "patterns_key", "name", sort=False)
    alike: dict[tuple[bool, ...], list[str]] = {}
    for name in scores:
        alike.setdefault(tuple(scores[name].notna()), []).append(str(name))
    for names in list(alike.values())[:_SERIES]:
        yield from _ranking(scores[names].dropna(), _WHOSE[column])


def _chart(table: pd.DataFrame, x: str, panels: dict[str, str], name: str, title: str) -> Iterator[report.Chart]:
    methods = list(table.name.unique())[:_SERIES]
    figure, every = report.new_panels(len(panels))
    legend = {}
    for axes, (column, label) in zip(every, panels.items(), strict=True):
        for slot, method in enumerate(methods):
            by_epoch = table[table.name == method].dropna(subset=[x, column]).groupby("epoch")
            if len(by_epoch):
                along, found = by_epoch[x].mean(), by_epoch[column].agg(["mean", "min", "max"])
                legend[method] = look = report.numbered_style(slot)
                axes.plot(along, found["mean"], **look)
                axes.fill_between(along, found["min"], found["max"], color=look["color"], alpha=0.18, linewidth=0)
        axes.set(xlabel="epoch" if x == "epoch" else "sampler time (s)", ylabel=label)
        report.finish_axis(axes, "x", log=x != "epoch")
        report.finish_axis(axes, "y", log=column.startswith("beta"))
    if legend:
        report.add_legend(figure, list(legend.items()))
        cut = report.shown_of(len(methods), table.name.nunique(), "methods")
        yield report.Chart(name, title, f"Mean and range over seeds.{cut}", figure)


def figures(results: Results) -> Iterator[report.Chart]:
    if "likelihood" not in results.tables:
        return
    table, column = _table(results)
    if table.epoch.nunique() < 2:
        return
    labels = {name: f"{whose} log-likelihood (nats)" for name, whose in _WHOSE.items() if table[name].notna().any()}
    yield from _chart(table, "epoch", labels, "likelihood-by-epoch", "Log-likelihood against epoch")
    if "seconds" in table:
        title = "Log-likelihood against the sampler's time"
        yield from _chart(table[table.epoch > 0], "seconds", {column: labels[column]}, "likelihood-by-time", title)
    if "beta" in table:
        labels = {"beta": "the sampler's β", "beta_reads": "β of its reads"}
        yield from _chart(table, "epoch", labels, "likelihood-calibration", "The sampler's temperature in training")

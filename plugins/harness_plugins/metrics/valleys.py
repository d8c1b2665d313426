"""`valleys`: how many valleys each sampler finds, and how complete its sample is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import harness
from harness import Array, Context, Job, Results, Row, kernels, report
from harness.report import number, percent, spread, summarize
from harness_plugins import exact
from harness_plugins.metrics.comparable import why_unusable
from harness_plugins.metrics.null import expected_valleys

if TYPE_CHECKING:
    import pandas as pd


def rarefaction(hits: Array) -> tuple[list[int], list[float]]:
    """Read counts of 1, 2, 5, 10 … and the expected number of valleys in so many of the reads."""
    total = int(hits.sum())
    sizes = [size for power in range(10) for step in (1, 2, 5) if (size := step * 10**power) < total] + [total]
    return sizes, expected_valleys(hits, sizes)


def _count(rows: pd.DataFrame) -> str:
    return f"≤ {spread(rows.n_lv)}" if rows.unresolved.any() else spread(rows.n_lv)


def _at_equal_reads(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of `discovery` for these jobs, at the most reads that all of them have a row for."""
    curves = results.table("discovery").merge(rows[["problem", "sampler", "repeat"]].drop_duplicates())
    jobs = curves.groupby("reads").size()
    return curves[curves.reads == jobs.index[jobs == jobs.max()].max()]


def _ranking(results: Results, where: str, means: pd.DataFrame, equal: pd.DataFrame) -> str:
    counts, reads = (
        equal.groupby("sampler").n_lv.mean().sort_values(ascending=False, kind="stable"),
        equal.reads.iloc[0],
    )
    if len(counts) == 1:
        return (
            f"Valleys on {where}: {results.shown(counts.index[0])} finds {number(counts.iloc[0])} in {reads:,} reads."
        )
    # A count varies about as the number of valleys that are hit once, which rises as the reads get fewer.
    means, jobs = means.loc[counts.index], equal.sampler.value_counts()[counts.index]
    variance = np.fmin(counts, 1 + (1 - means.coverage) * means.reads**2 / reads) / jobs

    def level_with(index: int) -> list[str]:
        near = (counts - counts.iloc[index]).abs() <= 2 * np.sqrt(variance + variance[counts.index[index]])
        return [name for name in counts.index if near[name]]

    def named(names: list[str]) -> str:
        listed = report.listed(f"{results.shown(name)} ({number(counts[name])})" for name in names)
        return f"a tie of {listed}" if names[1:] else listed

    most = level_with(0)
    fewest = [name for name in level_with(-1) if name not in most]
    return f"Most valleys on {where} in {reads:,} reads: {named(most)}." + (
        f" Fewest: {named(fewest)}." if fewest else ""
    )


class ValleyCounts(exact.EnumeratingMetric):
    """Valleys found, coverage and discovery curves; recall too, where every valley is known."""

    name = "valleys"

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        landscape = jobs[0].landscape
        known = exact.truth(landscape, context).minima if self.enumerates(landscape) else None
        patterns = landscape.model.patterns
        for job in jobs:
            valleys, hits = job.valleys, job.valleys.certain.counts
            once, twice, reason = int((hits == 1).sum()), int((hits == 2).sum()), why_unusable(job)
            values: dict[str, Any] = {
                "reads": valleys.total,
                "distinct": len(job.reads.folded()),
                "n_lv": len(valleys),
                "n_lv_per_pattern": None if patterns is None else len(valleys) / len(patterns),
                "unresolved": valleys.unresolved_share,
                "coverage": None if reason else 1 - once / int(hits.sum()),
                "chao1": None if reason else len(hits) + once * (once - 1) / (2 * (twice + 1)),
                "n_lv_resolved": len(hits),
            }
            if known is not None:
                found = int((kernels.find_rows(valleys.certain.states, known) >= 0).sum())
                values |= {"n_lv_exact": len(known), "recall": found / len(known) if len(known) else None}
            yield Row("valleys", job, **values, note=reason)
            if valleys.total:
                sizes, expected = rarefaction(valleys.counts)
                yield Row("discovery", job, reads=sizes, n_lv=expected)

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        if "valleys" not in results.tables:
            return
        table = results.table("valleys")
        columns: dict[str, Any] = {"reads": lambda rows: spread(rows.reads), "valleys": _count}
        for name in ("coverage", "recall", "unresolved"):
            if name in table and table[name].any():
                columns[name] = lambda rows, name=name: spread(rows[name], percent)
        footnote = "≤ marks an upper bound: unresolved reads may share a valley." if table.unresolved.any() else ""
        yield from summarize(results, "valleys", "Valleys found (mean ± sd over repeats)", columns, footnote)

    def findings(self, results: Results) -> Iterator[str]:
        for problem, rows in report.by_problem(results, "valleys"):
            rows = report.at_last(results, "valleys", rows)
            means = rows.groupby("sampler", sort=False)[["n_lv", "reads", "coverage", "unresolved"]].mean()
            where, bounded = report.place(problem, rows), means.unresolved > 0
            if bounded.any():
                whose = report.listed(map(results.shown, means.index[bounded]))
                yield (
                    f"On {where}, the valley counts of {whose} are only upper bounds, and are not ranked: "
                    f"up to {percent(means.unresolved.max())} of the reads stop on plateaus too large to explore."
                )
            if len(ranked := means[~bounded & (means.reads > 0)]):
                text = _ranking(results, where, ranked, _at_equal_reads(results, rows[rows.sampler.isin(ranked.index)]))
                yield report.Finding(text, f"valleys-n-lv-{problem}")
            if len(coverage := means.coverage.dropna()):
                least, most = (
                    f"{percent(1 - coverage[name])} for {results.shown(name)}"
                    for name in (coverage.idxmin(), coverage.idxmax())
                )
                chance = f"from {most} to {least}" if coverage.nunique() > 1 else percent(1 - coverage.min())
                text = f"On {where}, the chance that one more read would find a new valley is {chance}."
                yield report.Finding(text, f"discovery-{problem}", is_detail=True)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        if "valleys" in results.tables:
            table = results.table("valleys")
            wide = bool(table.n_lv.max() > 1000 * max(1, table.n_lv.min()))
            yield from report.curves(
                results, "valleys", "n_lv", "Valleys found", "valleys", log=wide, caveat=("unresolved", "upper bounds")
            )
        yield from report.profiles(
            results, "discovery", "reads", "n_lv", "Valleys against reads", ("reads", "expected valleys")
        )

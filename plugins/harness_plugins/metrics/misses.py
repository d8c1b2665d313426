"""`misses`: the share of one sampler's valleys that another does not find, beside its null."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import harness
from harness import Array, Context, Job, Results, Row, Summary, report
from harness.summary import SHOWN_ROWS, groups, percent
from harness_plugins.metrics.common import why_unusable
from harness_plugins.metrics.null import controls

if TYPE_CHECKING:
    import pandas as pd

_FALSE_DISCOVERIES = 0.05
_MATRIX_SAMPLERS = 6


def compare(first: Job, second: Job, context: Context) -> list[dict[str, Any]]:
    """The values for `first` against `second`, then the reverse."""
    if (first.seed, first.sampler) > (second.seed, second.sampler):  # so that names do not change the deals
        return compare(second, first, context)[::-1]
    jobs = first, second
    sides, reason = [job.valleys.certain for job in jobs], why_unusable(*jobs)
    values: list[dict[str, Any]] = [
        dict.fromkeys(["n_lv", "n_missed", "missed", "missed_reads", "missed_null", "p_value"]) for _ in jobs
    ]
    if reason is None:
        rows = sides[0].rows_in(sides[1])
        alone = [rows < 0, np.ones(len(sides[1]), bool)]
        alone[1][rows[rows >= 0]] = False
        pooled = np.concatenate(
            [sides[0].counts + np.where(alone[0], 0, sides[1].counts[rows]), sides[1].counts[alone[1]]]
        )
        missed = float(alone[0].mean()), float(alone[1].mean())
        nulls = controls(pooled, (sides[0].total, sides[1].total), missed, context.seed(first.seed, second.seed))
        for found, side, only, rate, control in zip(values, sides, alone, missed, nulls, strict=True):
            found.update(n_lv=len(side), n_missed=int(only.sum()), missed=rate, **control._asdict())
            found["missed_reads"] = side.counts[only].sum() / side.total
    return [
        found | {"unresolved": job.valleys.unresolved_share, "note": reason}
        for found, job in zip(values, jobs, strict=True)
    ]


def discoveries(p_values: Array) -> Array:
    """Which p-values stand at a false discovery rate of 5% (Benjamini and Hochberg)."""
    ordered = np.sort(p_values)
    passing = ordered[ordered <= _FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1) / len(ordered)]
    return p_values <= passing.max(initial=-1)


def _whole(value: float) -> str:
    """A percentage without decimals, which reads 0 or 100 only if it is."""
    return "<1" if 0 < value < 1 else ">99" if 99 < value < 100 else f"{value:.0f}"


def _beside_null(rows: pd.DataFrame) -> str:
    if rows.missed.isna().all():
        return "–"
    mean, sd, null = 100 * rows.missed.mean(), 100 * rows.missed.std(), 100 * rows.missed_null.mean()
    return f"{_whole(mean)}{'' if np.isnan(sd) else f'±{sd:.0f}'} ({_whole(null)})"


class Misses(harness.Metric):
    """For each ordered pair of samplers, the valleys that one finds and the other misses, against chance."""

    name = "misses"
    scope = "landscape"
    thread_safe = True

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        for first, second in harness.pairs(jobs):
            forward, backward = compare(first, second, context)
            yield Row("misses", first, other=second, **forward)
            yield Row("misses", second, other=first, **backward)
        for first, second in itertools.pairwise(jobs):
            if first.cell is second.cell:
                yield Row("self_misses", first, other_repeat=second.repeat, **compare(first, second, context)[0])

    def summary(self, results: Results) -> Iterator[Summary]:
        if "misses" not in results.tables:
            return
        table = results.table("misses")
        title = "Percent of a sampler's valleys missed by another (column): mean±sd (null)"
        footnote = "The null is what chance alone would miss." + " A dash: too few reads are resolved." * bool(
            table.note.notna().any()
        )
        others = [name for name in results.samplers if name in set(table.other)]
        if len(others) > _MATRIX_SAMPLERS:
            pairs = groups(table, "problem", "sampler", "other")
            rows = [
                [problem, *map(results.shown, pair), _beside_null(part)]
                for (problem, *pair), part in itertools.islice(pairs, SHOWN_ROWS)
            ]
            total = len(table.drop_duplicates(["problem", "sampler", "other"]))
            yield Summary(title, ["problem", "sampler", "missed by", "%"], rows, total - len(rows), 3, footnote)
            return
        rows = [
            [
                problem,
                results.shown(sampler),
                *(_beside_null(part[part.other == other]) if other in set(part.other) else "" for other in others),
            ]
            for (problem, sampler), part in itertools.islice(groups(table, "problem", "sampler"), SHOWN_ROWS)
        ]
        total = len(table.drop_duplicates(["problem", "sampler"]))
        yield Summary(
            title,
            ["problem", "sampler", *(results.shown(name) for name in others)],
            rows,
            total - len(rows),
            2,
            footnote,
        )

    def findings(self, results: Results) -> Iterator[str]:
        if "misses" not in results.tables:
            return
        table = results.table("misses")
        if empty := int(table.missed.isna().sum()):
            yield f"{empty:,} of the {len(table):,} miss rates are empty: too few reads end in resolved valleys."
        table = table.dropna(subset="p_value")
        if len(table):
            table["real"] = discoveries(table.p_value.to_numpy())
            yield (
                f"{int(table.real.sum()):,} of the {len(table):,} miss rates exceed chance, "
                f"at a false discovery rate of {_FALSE_DISCOVERIES:.0%}. On average, chance alone would miss "
                f"{percent(table.missed_null.mean())} of a sampler's valleys."
            )
        for _, rows in report.by_problem(results, "misses", table):
            means = rows.groupby(["problem", "sampler", "other"], sort=False)[["missed", "missed_null", "real"]].mean()
            means = means[means.real > 0.5]
            if len(means):
                problem, sampler, other = widest = (means.missed - means.missed_null).idxmax()
                yield (
                    f"Furthest above chance on {problem}: {results.shown(other)} misses "
                    f"{percent(means.missed[widest])} of the valleys of {results.shown(sampler)}, "
                    f"where chance would miss {percent(means.missed_null[widest])}."
                )

    def figures(self, results: Results) -> Iterator[report.Chart]:
        yield from report.pair_charts(results, "misses", "missed", "missed_null", "Valleys missed", "missed")
        title = "The control: valleys that a sampler's next repeat missed"
        yield from report.curves(results, "self_misses", "missed", title, "missed", null="missed_null", share=True)

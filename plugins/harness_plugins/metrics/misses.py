"""`misses`: the share of one sampler's valleys that another does not find, beside what it would miss itself."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import harness
from harness import Context, Job, Results, Row, Summary, report
from harness.report import SHOWN_ROWS, groups, percent
from harness_plugins.metrics.comparable import independent, why_unusable
from harness_plugins.metrics.null import controls
from harness_plugins.metrics.self_miss import Baseline, Pool

if TYPE_CHECKING:
    import pandas as pd

_FALSE_DISCOVERIES = 0.05
_MATRIX_SAMPLERS = 6
_RIVALS = 5
_SHOWN_PAIRS = 14
_COLUMNS = ("n_lv", "n_missed", "missed", *Baseline._fields, "missed_reads", "missed_null", "p_value")
_DEPENDENT = "reads or starts are shared, so the reads are not independent and no baseline applies"
_BASELINE = "missed by itself"


def compare(first: Job, second: Job, pools: Mapping[Job, Pool], context: Context) -> list[dict[str, Any]]:
    """The values for `first` against `second`, then the reverse. `pools` has each job's independent repeats."""
    if (first.seed, first.sampler) > (second.seed, second.sampler):  # so that names do not change the deals
        return compare(second, first, pools, context)[::-1]
    jobs, reason = (first, second), why_unusable(first, second)
    values: list[dict[str, Any]] = [
        dict.fromkeys(_COLUMNS) | {"unresolved": job.valleys.unresolved_share, "note": reason} for job in jobs
    ]
    if reason is not None:
        return values
    sides = first.valleys.certain, second.valleys.certain
    theirs = sides[1].counts_of(sides[0].states), sides[0].counts_of(sides[1].states)
    for value, side, hits in zip(values, sides, theirs, strict=True):
        only = side.counts[hits == 0]
        value.update(n_lv=len(side), n_missed=len(only), missed=len(only) / len(side))
        value["missed_reads"] = only.sum() / side.total
    if not independent(first, second):
        return [value | {"note": _DEPENDENT} for value in values]
    pooled = np.concatenate([sides[0].counts + theirs[0], sides[1].counts[theirs[1] == 0]])
    missed = values[0]["missed"], values[1]["missed"]
    nulls = controls(pooled, (sides[0].total, sides[1].total), missed, context.seed(first.seed, second.seed))
    for value, job, other, hits, null in zip(values, jobs, jobs[::-1], theirs, nulls, strict=True):
        value.update(null._asdict())
        if baseline := pools[job].baseline(job.valleys, hits, other.valleys):
            value.update(baseline._asdict())
    return values


def _table(results: Results) -> pd.DataFrame:
    """Format 1 has tables without the baseline."""
    table = results.table("misses")
    return table.assign(**{name: np.nan for name in Baseline._fields if name not in table})


def _whole(value: float) -> str:
    """A percentage without decimals, which reads 0 or 100 only if it is."""
    return "<1" if 0 < value < 1 else ">99" if 99 < value < 100 else f"{value:.0f}"


def _beside_baseline(rows: pd.DataFrame) -> str:
    if rows.missed.isna().all():
        return "–"
    mean, sd, own = 100 * rows.missed.mean(), 100 * rows.missed.std(), 100 * rows.missed_self.mean()
    baseline = "dep." if (rows.note == _DEPENDENT).all() else "–" if np.isnan(own) else _whole(own)
    return f"{_whole(mean)}{'' if np.isnan(sd) else f'±{sd:.0f}'} ({baseline})"


def _against(results: Results, name: str, row: pd.Series) -> str:
    points = (
        f"{abs(100 * row.excess):.0f} points" if abs(row.excess) >= 0.095 else f"{abs(100 * row.excess):.1f} points"
    )
    effect = (
        f"{points} more"
        if row.excess_low > 0
        else f"{points} fewer"
        if row.excess_high < 0
        else "the same within noise"
    )
    return f"{results.shown(name)} misses {percent(row.missed)} ({effect})"


def _main_comparisons(results: Results, problem: str, rows: pd.DataFrame) -> Iterator[str]:
    """What others miss of the annealer's valleys, or else of the richest sampler's; then the other way round."""
    rows = report.at_last(results, "misses", rows)
    means = rows.groupby(["sampler", "other"], sort=False)[["n_lv", "missed", *Baseline._fields]].mean()
    counts, where = means.n_lv.groupby("sampler", sort=False).mean(), report.place(problem, rows)
    lead = max(counts.index, key=lambda name: (report.is_hardware(results, name), counts[name]))
    own, figure, jobs = means.loc[lead], f"missed-{problem}-matrix", results.table("jobs")
    jobs = jobs[jobs.problem.isin(rows.problem)]
    reads = (jobs.reads + jobs.discarded).groupby(jobs.sampler).max()
    table_of = {name: entry["table"] for name, entry in results.samplers.items()}
    # One of each table: with a baseline at as many reads if there is one, and then the one that misses least.
    own = own.assign(unequal=own.excess.isna() | (reads[own.index] != reads[lead])).sort_values(["unequal", "missed"])
    own = own.groupby(table_of).head(1)
    own = own[~own.unequal | (own.index.map(table_of) != table_of[lead])]
    if not len(own):
        return
    rivals, text = report.evenly(list(own.index[~own.unequal]), _RIVALS), f"On {where}"
    if rivals:
        listed = "; ".join(_against(results, name, own.loc[name]) for name in rivals)
        baseline = percent(own.missed_self[rivals].mean())
        text += f", a second run of {results.shown(lead)} would miss {baseline} of its own valleys. "
        text += f"Beside that baseline, {listed}."
    if own.unequal.any():
        listed = report.listed(
            f"{results.shown(name)} is {percent(own.missed[name])}" for name in own.index[own.unequal]
        )
        text += " With" if rivals else ", with"
        text += f" no baseline at equal reads, the share of the valleys of {results.shown(lead)} missed by {listed}."
    yield report.Finding(text, figure)
    back = [
        f"{results.shown(name)} {percent(row.missed)} ({percent(row.missed_self)})"
        for name in rivals
        if (name, lead) in means.index and len(row := means.loc[name, lead])
    ]
    if back:
        text = f"In turn, {results.shown(lead)} misses this share of their valleys, with their baselines in brackets"
        yield report.Finding(f"{text}: {'; '.join(back)}.", figure)


class Misses(harness.Metric):
    """For each ordered pair of samplers, the valleys that one finds and the other misses, beside a baseline."""

    name = "misses"
    scope = "landscape"
    thread_safe = True

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        pools: dict[Job, Pool] = {}
        for _, group in itertools.groupby(jobs, lambda job: job.sampler):
            repeats = list(group)
            for pooled in [[job] for job in repeats] if repeats[0].depends_on(repeats[-1]) else [repeats]:
                pools |= dict.fromkeys(pooled, Pool([job.valleys for job in pooled]))
        for first, second in harness.pairs(jobs):
            forward, backward = compare(first, second, pools, context)
            yield Row("misses", first, other=second, **forward)
            yield Row("misses", second, other=first, **backward)
        for first, second in itertools.pairwise(jobs):
            if first.sampler == second.sampler:
                forward, _ = compare(first, second, pools, context)
                yield Row("self_misses", first, other_repeat=second.repeat, **forward)

    def summary(self, results: Results) -> Iterator[Summary]:
        if "misses" not in results.tables:
            return
        table = _table(results)
        title = "Percent of a sampler's valleys missed by another: mean±sd (by itself)"
        footnote = "In brackets: what as many more reads of the row's own sampler would miss."
        if table.missed.isna().any():
            footnote += " A dash: too few reads are resolved."
        if (table.note == _DEPENDENT).any():
            footnote += " (dep.): reads or starts are shared."
        if (table.note.isna() & table.missed_self.isna()).any():
            footnote += " (–): it has too few reads to tell; add repeats."
        others = [name for name in results.samplers if name in set(table.other)]
        if len(others) > _MATRIX_SAMPLERS:
            rows = []
            for _, part in report.by_problem(results, "misses", table):
                last = part[part.problem == part.problem.iloc[-1]]
                for pair in report.telling_pairs(results, last, _SHOWN_PAIRS):
                    own = last[(last.sampler == pair[0]) & (last.other == pair[1])]
                    rows.append([last.problem.iloc[0], *map(results.shown, pair), _beside_baseline(own)])
            total = len(table.drop_duplicates(["problem", "sampler", "other"]))
            yield Summary(title, ["problem", "sampler", "missed by", "%"], rows, total - len(rows), 3, footnote)
            return
        shown = table[table.problem.isin(report.evenly(list(table.problem.unique()), SHOWN_ROWS // len(others)))]
        rows = [
            [
                problem,
                results.shown(sampler),
                *(_beside_baseline(part[part.other == other]) if other in set(part.other) else "" for other in others),
            ]
            for (problem, sampler), part in groups(shown, "problem", "sampler")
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
        table = _table(results)
        if empty := int(table.missed.isna().sum()):
            yield f"{empty:,} of the {len(table):,} miss rates are empty: too few reads end in resolved valleys."
        for problem, rows in report.by_problem(results, "misses", table.dropna(subset="missed")):
            yield from _main_comparisons(results, problem, rows)
        if len(p_values := table.p_value.dropna()):
            from scipy import stats

            differing = int((stats.false_discovery_control(p_values) <= _FALSE_DISCOVERIES).sum())
            yield report.Finding(
                f"{differing:,} of {len(p_values):,} miss rates show that the two samplers draw from different "
                f"distributions, at a false discovery rate of {_FALSE_DISCOVERIES:.0%}.",
                is_detail=True,
            )

    def figures(self, results: Results) -> Iterator[report.Chart]:
        yield from report.pair_charts(
            results, "misses", "missed", "missed_self", "Valleys missed", "missed", null_label=_BASELINE
        )
        title = "The control: valleys that a sampler's next repeat missed"
        yield from report.curves(
            results, "self_misses", "missed", title, "missed", null="missed_self", null_label="predicted", share=True
        )

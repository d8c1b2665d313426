"""`reach`: misses at any size. A read is missed if none of the other sampler's ends within a radius of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

import harness
from harness import Array, Context, Job, Landscape, Results, Row, Summary, kernels, report
from harness_plugins.metrics.comparable import independent
from harness_plugins.metrics.null import DEALS, all_dealt_to

READS = 2000
_NEIGHBOURS = 48
_QUANTILES = (0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95, 0.99)


class Curve(NamedTuple):
    """One side's misses at each radius."""

    radius: Array
    headline: Array
    missed: Array
    missed_null: Array
    p_value: float
    noise: float
    """The standard deviation of `missed` over the deals, at the headline radius."""


def ends_of(job: Job, most: int, context: Context) -> Array:
    """Where each read's descent ends; a random `most` of them."""
    valleys, rng = job.valleys, np.random.default_rng(context.seed("reach", job.seed))
    picks = rng.choice(valleys.total, min(most, valleys.total), replace=False)
    return valleys.states[np.searchsorted(np.cumsum(valleys.counts), picks, side="right")]


def _distances(landscape: Landscape, first: Array, second: Array) -> Array:
    moving = int(np.bitwise_count(landscape.descender.active).sum())  # descent sets the others to 0
    return kernels.distances(first, second, moving, landscape.mirrors)


def _dealt_misses(near: Array, own: Array, seed: int) -> tuple[Array, Array]:
    """For each side, its reads with no neighbour on the other: first as they are, then in each deal."""
    sides = np.vstack([own, np.random.default_rng(seed).permuted(np.tile(own, (DEALS, 1)), axis=1)])
    bits = np.packbits(sides.T, axis=1).copy()  # a bit for each deal
    everyone, anyone = bits.copy(), bits.copy()
    for column in near.T:
        everyone &= bits[column]
        anyone |= bits[column]
    return tuple(
        np.unpackbits(one, axis=1, count=len(sides)).sum(axis=0, dtype=np.int32) for one in (everyone, ~anyone)
    )


def curves(landscape: Landscape, first: Array, second: Array, seed: int) -> list[Curve]:
    """For `first` against `second`, then the reverse. The radii rest on the pooled reads alone."""
    order = np.random.default_rng(seed).permutation(len(first) + len(second))
    pool, own = np.concatenate([first, second])[order], order < len(first)
    matrix = _distances(landscape, pool, pool)
    far = np.iinfo(matrix.dtype).max
    np.fill_diagonal(matrix, far)
    nearest_of = [matrix[side].min(axis=0) for side in (own, ~own)]
    quantiles = np.quantile(np.minimum(*nearest_of), _QUANTILES, method="lower").astype(np.int64)
    radii, headline = np.unique([0, *quantiles]), int(quantiles[_QUANTILES.index(0.5)])
    counts, near = kernels.neighbours(matrix, radii, headline, _NEIGHBOURS)
    found = []
    for side, gaps, dealt in zip((own, ~own), nearest_of[::-1], _dealt_misses(near, own, seed), strict=True):
        size = int(side.sum())
        null = [all_dealt_to(column, size - 1, len(pool) - 1).mean() for column in counts.T]
        missed, p_value = (gaps[side, None] > radii).mean(axis=0), float((dealt >= dealt[0]).mean())
        found.append(Curve(radii, radii == headline, missed, np.round(null, 9), p_value, float(dealt[1:].std() / size)))
    return found


def _headlines(results: Results) -> Any:
    table = results.table("reach")
    return table[table.headline]


class Reach(harness.Metric):
    """For each ordered pair, the share of one sampler's reads with none of the other's within a radius."""

    name = "reach"
    scope = "landscape"
    thread_safe = True

    reads: int = Field(READS, ge=2, le=8000)
    """The most reads of each job to use, chosen at random."""

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        landscape, jobs = jobs[0].landscape, [job for job in jobs if job.valleys.total]
        ends = {job: ends_of(job, self.reads, context) for job in jobs}
        gaps_to_self: dict[tuple[Job, int], Array] = {}
        for pair in harness.pairs(jobs):
            pair = pair if pair[0].seed <= pair[1].seed else pair[::-1]  # so that names do not change the deals
            found = curves(landscape, ends[pair[0]], ends[pair[1]], context.seed(pair[0].seed, pair[1].seed))
            for job, other, curve in zip(pair, pair[::-1], found, strict=True):
                values: dict[str, Any] = {"missed_null": None, "missed_self": None, "p_value": None}
                if independent(job, other):
                    values["missed_null"] = curve.missed_null
                    values["p_value"] = [curve.p_value if chosen else None for chosen in curve.headline]
                    size, repeats = len(ends[other]), [one for one in jobs if one.sampler == job.sampler]
                    again = repeats[(repeats.index(job) + 1) % len(repeats)]
                    if independent(job, again) and len(ends[again]) >= size:
                        if (job, size) not in gaps_to_self:
                            gaps_to_self[job, size] = _distances(landscape, ends[job], ends[again][:size]).min(axis=1)
                        values["missed_self"] = (gaps_to_self[job, size][:, None] > curve.radius).mean(axis=0)
                where: dict[str, Any] = {"reads": len(ends[job]), "radius": curve.radius, "headline": curve.headline}
                yield Row("reach", job, other=other, **where, missed=curve.missed, **values)

    def summary(self, results: Results) -> Iterator[Summary]:
        if "reach" not in results.tables:
            return
        pairs = list(report.groups(_headlines(results), "problem", "sampler", "other"))
        rows = [
            [problem, *map(results.shown, pair), report.number(part.radius.mean())]
            + [report.percent(part[name].astype(float).mean()) for name in ("missed", "missed_null")]
            for (problem, *pair), part in pairs[: report.SHOWN_ROWS]
        ]
        columns = ["problem", "sampler", "missed by", "radius", "missed", "null"]
        yield Summary("Reads with none of another sampler's within a radius", columns, rows, len(pairs) - len(rows), 3)

    def findings(self, results: Results) -> Iterator[str]:
        if "reach" not in results.tables:
            return
        for problem, rows in report.by_problem(results, "reach", _headlines(results).dropna(subset="p_value")):
            rows = report.at_last(results, "reach", rows)
            means = rows.groupby(["sampler", "other"])[["missed", "missed_null", "radius", "p_value"]].mean()
            sampler, other = widest = (means.missed - means.missed_null).idxmax()
            row, where = means.loc[widest], report.place(problem, rows)
            if row.p_value > 0.01:
                yield f"On {where}, no sampler's reads lie clearly out of another's reach."
            else:
                yield (
                    f"On {where}, {report.percent(row.missed)} of the reads of {results.shown(sampler)} end more than "
                    f"{row.radius:.0f} flips from any of {results.shown(other)}; with one distribution behind both, "
                    f"{report.percent(row.missed_null)} would."
                )

    def figures(self, results: Results) -> Iterator[report.Chart]:
        for problem, rows in report.by_problem(results, "reach"):
            rows = rows[(rows.problem == rows.problem.iloc[-1]) & (rows.repeat == rows.repeat.min())]
            if not rows.radius.any():  # nearly every read shares its valley, which `misses` shows
                continue
            pairs = report.telling_pairs(results, rows, 6)
            figure, panels = report.new_panels(len(pairs), sharey=True)
            for panel, (sampler, other) in zip(panels, pairs, strict=True):
                part = rows[(rows.sampler == sampler) & (rows.other == other)]
                part = part[(part.radius > 0) | (part.missed < 1) | (len(part) == 1)]
                panel.plot(part.radius, 100 * part.missed, **report.style(results, sampler), label="missed")
                panel.plot(part.radius, 100 * part.missed_null.astype(float), "--", color="0.3", label="null")
                title = f"{report.wrap(results.shown(sampler), 42)}\nby {report.wrap(results.shown(other), 39)}"
                panel.set(title=title, xlabel="radius (flips)", ylabel="reads missed (%)", ylim=(-3, 103))
            panels[0].legend(frameon=False)
            caption = "The null: both samplers' reads, pooled and dealt again. First repeat."
            yield report.Chart(f"reach-{problem}", f"Reads out of reach: {rows.problem.iloc[0]}", caption, figure)

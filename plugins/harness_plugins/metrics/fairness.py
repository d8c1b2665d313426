"""`fairness`: whether a sampler hits every ground state equally often; and the overlaps of its reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import harness
from harness import Array, Context, Job, Landscape, Results, Row, States, kernels, report
from harness_plugins import exact
from harness_plugins.metrics.ground import lowest
from harness_plugins.metrics.null import DEALS

_MOST_EXACT = 4096  # ground states; a larger plateau is not among the known valleys
_PAIRS, _BINS = 50_000, 41


def _once_each(landscape: Landscape, states: Array) -> States:
    return States(landscape, np.unique(states, axis=0), np.ones(len(np.unique(states, axis=0)), np.int64))


def _with_plateaus(landscape: Landscape, states: Array) -> Array | None:
    """These states, and all that flat flips lead to; None if those are too many."""
    descender, size = landscape.descender, 0
    while size < len(states) <= _MOST_EXACT:
        size = len(states)
        rows, flat = np.nonzero(np.abs(kernels.flip_costs(descender.graph, states)) <= descender.margin)
        flipped = states[rows]
        flipped[np.arange(len(rows)), flat // 64] ^= np.uint64(1) << (flat % 64).astype(np.uint64)
        states = np.unique(np.concatenate([states, flipped]), axis=0)
    return states if len(states) <= _MOST_EXACT else None


def evenness(hits: Array, seed: int) -> dict[str, float]:
    """χ² against equal hits, and the total variation from them beside a fair sampler's."""
    from scipy import special

    states, total = len(hits), int(hits.sum())
    mean = total / states
    chi_square = float(((hits - mean) ** 2).sum() / mean)
    if mean >= 20:
        p_value = float(special.chdtrc(states - 1, chi_square))
    else:  # χ² rises with the sum of the squared hits
        rng = np.random.default_rng(seed)
        squares = [
            (np.unique(rng.integers(states, size=total), return_counts=True)[1] ** 2).sum() for _ in range(DEALS)
        ]
        p_value = (1 + int((np.array(squares) >= (hits**2).sum()).sum())) / (1 + DEALS)
    # De Moivre's mean absolute deviation of a binomial count.
    above = int(mean) + 1
    chance = special.bdtr(min(above, total), total, 1 / states) - special.bdtr(above - 1, total, 1 / states)
    fair = float(above * (1 - 1 / states) * chance / mean)
    variation = float(np.abs(hits / total - 1 / states).sum() / 2)
    return {"chi_square": chi_square, "p_value": p_value, "total_variation": variation, "total_variation_fair": fair}


def _overlaps(job: Job, seed: int) -> Row:
    """q = Σ sᵢsᵢ′ / n for random pairs of different reads; |q| where mirror images are one."""
    reads, size, rng = job.reads, len(job.landscape.free), np.random.default_rng(seed)
    first = rng.integers(reads.total, size=min(_PAIRS, 2**23 // reads.states.shape[1]))
    picks = first, (first + rng.integers(1, reads.total, size=len(first))) % reads.total
    one, two = (reads.states[np.searchsorted(np.cumsum(reads.counts), pick, side="right")] for pick in picks)
    agreeing = size - np.bitwise_count(one ^ two).sum(axis=1, dtype=np.int64)
    if job.landscape.symmetry:
        agreeing = np.maximum(agreeing, size - agreeing)
    step = -(-(size + 1) // _BINS)
    shares = np.bincount(agreeing // step, minlength=size // step + 1) / len(agreeing)
    edges = (2 * step * np.arange(len(shares) + 1) - 1) / size - 1
    return Row("overlaps", job, bin_low=edges[:-1], bin_high=edges[1:], all=shares)


class Fairness(exact.EnumeratingMetric):
    """How evenly each sampler's raw reads hit the ground states, and the distribution of their overlaps."""

    name = "fairness"

    def _ground_states(self, jobs: Sequence[Job], context: Context) -> tuple[Array, str]:
        landscape = jobs[0].landscape
        truth = exact.truth(landscape, context) if self.enumerates(landscape) else None
        known = [] if truth is None else [_once_each(landscape, truth.lowest)]
        ground = lowest(landscape, [*known, *(job.valleys for job in jobs)])
        found = np.concatenate([job.reads.states[ground.rows(job.reads)] for job in jobs])
        every = None
        if truth is not None:
            every = _with_plateaus(landscape, np.concatenate([found, known[0].states[ground.rows(known[0])]]))
        states = _once_each(landscape, found if every is None else every).folded().states
        return states, "found" if every is None or truth is None or truth.minima is None else "exact"

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        states, source = self._ground_states(jobs, context)
        for job in jobs:
            reads, seed = job.reads.folded(), context.seed("fairness", job.seed)
            hits = reads.counts_of(states)
            values: dict[str, Any] = dict.fromkeys(["chi_square", "p_value", "total_variation", "total_variation_fair"])
            if len(states) > 1 and hits.any():
                values |= evenness(hits, seed) | ({"p_value": None} if job.clustered else {})
            counts = {"ground_states": len(states), "found": np.count_nonzero(hits), "hits": hits.sum()}
            yield Row("fairness", job, source=source, **counts, **values)
            if reads.total > 1:
                yield _overlaps(job, seed)

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        columns = {
            "found": lambda rows: f"{report.number(rows.found.mean())} of {report.number(rows.ground_states.mean())}",
            "uneven by": lambda rows: report.spread(rows.total_variation, report.percent),
            "if fair": lambda rows: report.percent(rows.total_variation_fair.astype(float).mean()),
        }
        footnote = "Uneven by: the total variation of its hits from equal ones."
        yield from report.summarize(
            results, "fairness", "Ground states, and how evenly they are hit", columns, footnote
        )

    def findings(self, results: Results) -> Iterator[str]:
        for problem, rows in report.by_problem(results, "fairness"):
            rows = report.at_last(results, "fairness", rows).dropna(subset="p_value")
            for sampler, own in list(rows.groupby("sampler", sort=False))[:8]:
                # No p-value from deals is below 1 in 1,000, so a majority of small ones counts too.
                biased = own.p_value.min() * len(own) < 0.01 or (own.p_value < 0.01).mean() > 0.5
                verb = "favours some ground states" if biased else "shows no bias between the ground states"
                yield (
                    f"On {report.place(problem, rows)}, {results.shown(sampler)} {verb}: its hits "
                    f"are {report.percent(own.total_variation.mean())} from even, where a fair sampler's would be "
                    f"{report.percent(own.total_variation_fair.mean())}."
                )

    def figures(self, results: Results) -> Iterator[report.Chart]:
        title, column = "Unevenness of the hits on ground states", "total_variation"
        fair: dict[str, Any] = {"null": f"{column}_fair", "null_label": "a fair sampler"}
        yield from report.curves(results, "fairness", column, title, "total variation", share=True, **fair)
        if "overlaps" in results.tables:
            labels = "overlap q", "share of pairs"
            yield from report.histograms(results, "overlaps", results.table("overlaps"), "Overlaps of reads", labels)

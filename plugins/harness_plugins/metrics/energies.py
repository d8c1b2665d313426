"""`energies`: histograms of valley and read energies, on bins common to the landscape."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import Field

import harness
from harness import Array, Context, Job, Results, Row, States, report
from harness_plugins.metrics.comparable import ordered_pairs


def common_bins(groups: Sequence[Array], bins: int) -> Array:
    """Equal bins over all the values. Where those lie on a ladder, each bin holds the same number of rungs."""
    groups = [values for values in groups if len(values)] or [np.zeros(1)]
    low, high = min(values.min() for values in groups), max(values.max() for values in groups)
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        half = abs(low) / 100 or 0.5
        return np.array([low - half, high + half])
    rungs = np.unique(
        np.round((np.concatenate([[low, high], *(values[:2000] for values in groups)]) - low) / (high - low), 9)
    )
    gap = np.diff(rungs).min()
    if gap < 1e-4 or np.abs(rungs / gap - np.round(rungs / gap)).max() > 0.01:
        return np.linspace(low, high, bins + 1)
    steps = round(1 / gap)
    each = math.ceil((steps + 1) / bins)
    return low + (np.arange(math.ceil((steps + 1) / each) + 1) * each - 0.5) * (high - low) / steps


def _binned(states: States, edges: Array) -> Array:
    return np.clip(np.searchsorted(edges, states.levels, side="right") - 1, 0, len(edges) - 2)


class Energies(harness.Metric):
    """Where in energy the shared and the missed valleys lie.

    El Yazizi et al., figs 7–10; Koshka and Novotny, figs 2 and 6.
    """

    name = "energies"
    scope = "landscape"
    thread_safe = True

    bins: int = Field(30, ge=1, le=1000)
    """The most bins in a histogram."""
    samplers: int = Field(12, ge=1)
    """With more samplers than this on a landscape, valleys are not split into shared and missed for each pair."""

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        offset = jobs[0].landscape.free.offset
        edges = common_bins([job.valleys.levels for job in jobs], self.bins)
        places = {job: _binned(job.valleys, edges) for job in jobs}
        by_pairs = len({job.sampler for job in jobs}) <= self.samplers
        if not by_pairs:
            context.note(f"energies: past {self.samplers} samplers, pairs are left out. Raise samplers to have them.")
        for job, other in ordered_pairs(jobs) if by_pairs else [(job, None) for job in jobs]:
            resolved = job.valleys.resolved
            masks = {"all": np.ones(len(resolved), bool), "unresolved": ~resolved}
            if other is not None:
                shared = job.valleys.rows_in(other.valleys.certain) >= 0
                masks |= {"shared": resolved & shared, "only": resolved & ~shared}
            counts: dict[str, Any] = {
                name: np.bincount(places[job][mask], minlength=len(edges) - 1) for name, mask in masks.items()
            }
            yield Row(
                "energies",
                job,
                other=other,
                kind="valleys",
                bin_low=edges[:-1] + offset,
                bin_high=edges[1:] + offset,
                **counts,
            )
        edges = common_bins([job.reads.levels for job in jobs], self.bins)
        for job in jobs:
            reads = np.bincount(_binned(job.reads, edges), job.reads.counts, len(edges) - 1).astype(np.int64)
            yield Row(
                "energies", job, kind="reads", bin_low=edges[:-1] + offset, bin_high=edges[1:] + offset, all=reads
            )

    def figures(self, results: Results) -> Iterator[report.Chart]:
        if "energies" in results.tables:
            table = results.table("energies")
            valleys, reads = table[table.kind == "valleys"], table[table.kind == "reads"]
            yield from report.histograms(results, "energies", valleys, "Energies of valleys", ("energy", "valleys"))
            yield from report.pair_histograms(results, "energies", valleys, "Shared and missed valleys", "energy")
            yield from report.histograms(results, "energies", reads, "Energies of raw reads", ("energy", "reads"))

"""Samplers compared by the basins that they find. Every sum is weighted by 1 / the chance of being measured."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness import Array, Job, Row
from harness_plugins.metrics.comparable import independent
from harness_plugins.metrics.energies import common_bins
from harness_plugins.metrics.null import all_dealt_to

PROPERTIES = {
    "e_act": "activation energy",
    "dos": "density of states at the bottom",
    "width": "width",
    "n_states": "states seen in the valley",
}
_RESAMPLES = 999
_QUANTILES = np.linspace(0, 1, 5)
_BINS = 20
_ENOUGH_HITS = 10
_SKEWED = ("width", "n_states")  # their histograms have bins of equal ratio


@dataclass(frozen=True)
class Measured:
    """One landscape's measured valleys."""

    columns: dict[str, Array]
    weights: Array
    hits: dict[Job, Array]


def _ratio(n_up: Array, shared: Array, only: Array) -> Array:
    """The ratio of two weighted means of n_up; the weights may have a leading axis of resamples."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((shared @ n_up / shared.sum(axis=-1)) / (only @ n_up / only.sum(axis=-1)))


def _interval(n_up: Array, shared: Array, only: Array, rng: np.random.Generator) -> tuple[float, float]:
    """A 95% bootstrap interval, resampling each group's valleys."""
    means = []
    for weights in (shared, only):
        members = np.flatnonzero(weights)
        if len(members) < 2:
            return math.nan, math.nan
        picks = members[rng.integers(len(members), size=(_RESAMPLES, len(members)))]
        means.append((weights[picks] * n_up[picks]).sum(axis=1) / weights[picks].sum(axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = np.quantile(
            np.nan_to_num(means[0] / means[1], nan=1, posinf=np.inf), [0.025, 0.975], method="nearest"
        )
    return low, high


def ratios(measured: Measured, job: Job, other: Job, seed: int) -> Iterator[Row]:
    """Koshka and Novotny's n_up of shared over unshared valleys (fig. 8), beside its value for re-dealt reads."""
    keep = ~np.isnan(measured.columns["n_up"]) & (measured.hits[job] + measured.hits[other] > 0)
    if not keep.any():
        return
    n_up, weights, own, theirs = (
        values[keep]
        for values in (measured.columns["n_up"], measured.weights, measured.hits[job], measured.hits[other])
    )
    sizes = job.valleys.certain.total, other.valleys.certain.total
    all_own, all_theirs = (all_dealt_to(own + theirs, size, sum(sizes)) for size in sizes)
    # A valley with one hit cannot be shared, whatever rounding leaves of 1 − P(all) − P(none).
    chance_shared = np.where(own + theirs > 1, 1 - all_own - all_theirs, 0)
    slices = [("all", math.nan, math.nan, np.ones(len(n_up), bool))]
    for name in ("n_low", "e_act", "width"):
        values = measured.columns[name][keep]
        if (own > 0).any():
            edges = np.unique(np.quantile(values[own > 0], _QUANTILES, weights=weights[own > 0], method="inverted_cdf"))
            for low, high in itertools.pairwise(edges if len(edges) > 1 else [edges[0]] * 2):
                slices.append(
                    (name, low, high, (values >= low) & ((values < high) | (values == high) & (high == edges[-1])))
                )
    rng = np.random.default_rng(seed)
    for by, low, high, inside in slices:
        shared, only = weights * (inside & (own > 0) & (theirs > 0)), weights * (inside & (own > 0) & (theirs == 0))
        ratio_low, ratio_high = _interval(n_up, shared, only, rng)
        null = float(_ratio(n_up, weights * inside * chance_shared, weights * inside * all_own))
        yield Row(
            "basin_ratios",
            job,
            other=other,
            by=by,
            bin_low=low,
            bin_high=high,
            n_shared=np.count_nonzero(shared),
            n_only=np.count_nonzero(only),
            ratio=float(_ratio(n_up, shared, only)),
            ratio_low=ratio_low,
            ratio_high=ratio_high,
            ratio_null=null if independent(job, other) else math.nan,
        )


def histograms(measured: Measured, job: Job, other: Job | None) -> Iterator[Row]:
    """Estimated numbers of valleys by each property (Koshka and Novotny, figs 3 and 7)."""
    found = measured.hits[job] > 0
    masks = {"all": found}
    if other is not None:
        masks |= {"shared": found & (measured.hits[other] > 0), "only": found & (measured.hits[other] == 0)}
    for name in PROPERTIES:
        values = measured.columns[name]
        known = ~np.isnan(values)
        if known.any():
            logs = name in _SKEWED and np.ptp(values[known]) > 0
            edges = (
                np.geomspace(values[known].min(), values[known].max(), _BINS + 1)
                if logs
                else common_bins([values[known]], _BINS)
            )
            counts: dict[str, Any] = {
                kind: np.histogram(values[known], edges, weights=(measured.weights * mask)[known])[0]
                for kind, mask in masks.items()
            }
            yield Row(
                "basin_histograms", job, other=other, quantity=name, bin_low=edges[:-1], bin_high=edges[1:], **counts
            )


def hit_rates(measured: Measured, job: Job, elsewhere: Array, seed: int) -> Iterator[Row]:
    """How often the job hits a valley, by half decades of volume. Other jobs found the valleys marked `elsewhere`.

    A valley is only known because some read found it, so that read must not also score it. Each half of the job's
    reads is scored on the valleys that the other half, or another job, found.
    """
    volumes, hits = measured.columns["log10_volume"], measured.hits[job]
    first_half = np.random.default_rng(seed).binomial(hits, 0.5)
    halves = np.array([first_half, hits - first_half])
    scored = elsewhere | (halves[::-1] > 0)
    counted, exposure = (halves * scored).sum(axis=0), scored.mean(axis=0)
    bands = np.floor(2 * volumes)
    for band in np.unique(bands[np.isfinite(bands)]):
        inside = bands == band
        weights, sizes = measured.weights[inside], 10 ** volumes[inside]
        exposed = weights * exposure[inside]
        if not exposed.any():
            continue
        # The rate is given where it rests on enough hits, or where uniform starts would have made enough.
        evidence = max(
            _effective(weights, counted[inside]), _effective(weights, exposure[inside] * sizes * job.valleys.total)
        )
        rate = weights @ counted[inside] / exposed.sum() / job.valleys.total
        known = weights * elsewhere[inside]
        yield Row(
            "basin_hits",
            job,
            volume=np.average(sizes, weights=exposed),
            valleys=weights.sum(),
            measured=len(weights),
            found=np.average(hits[inside] > 0, weights=known) if known.any() else None,
            hits=counted[inside].sum(),
            hit_rate=rate if evidence >= _ENOUGH_HITS else None,
        )


def _effective(weights: Array, hits: Array) -> float:
    """How many hits of equal weight would be as precise as these."""
    return float((weights @ hits) ** 2 / (weights**2 @ hits)) if hits.any() else 0.0

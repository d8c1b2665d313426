"""The baseline of a miss rate: the share of its own valleys that more reads of the same sampler would miss."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, Valleys, kernels
from harness_plugins.metrics.intervals import Z95
from harness_plugins.metrics.null import all_dealt_to


class Baseline(NamedTuple):
    missed_self: float
    excess: float
    excess_low: float
    excess_high: float


def expected_found(hits: Array, reads: int, pooled: int, terms: int = 0) -> Array:
    """What a valley with these hits in `pooled` reads adds to the expected number of valleys in `reads`.

    Up to `pooled` it is exact rarefaction. Up to twice that it is Good and Toulmin's alternating series, which
    is smoothed by Euler's transform of `terms` terms (Efron and Thisted, 1976).
    """
    if reads <= pooled:
        return 1 - all_dealt_to(hits, pooled - reads, pooled)
    further = reads / pooled - 1
    share = 1 / (1 + further)
    chances = [math.comb(terms, k) * share**k * (1 - share) ** (terms - k) for k in range(terms + 1)]
    at_least = np.append(np.cumsum(chances[::-1])[::-1], 0)
    return 1 - (-further) ** hits * at_least[np.minimum(hits, terms + 1)]


class Pool:
    """The resolved valleys of all the repeats of one sampler. An unresolved read is one that finds no valley."""

    def __init__(self, repeats: Sequence[Valleys]) -> None:
        self.reads = sum(valleys.total for valleys in repeats)
        found = [valleys.certain for valleys in repeats]
        _, numbers = kernels.unique_rows(np.concatenate([valleys.states for valleys in found]))
        hits = np.bincount(numbers, np.concatenate([valleys.counts for valleys in found])).astype(np.int64)
        # Valleys with equal hits count alike, so sums run over those classes.
        self._hits, classes, self._sizes = np.unique(hits, return_inverse=True, return_counts=True)
        ends = np.cumsum([len(valleys) for valleys in found])
        self._classes = dict(zip(repeats, np.split(classes[numbers], ends[:-1]), strict=True))
        # More terms have less bias and more noise, which only many rare valleys can average away.
        self._terms = 2 + round(math.log2(1 + (hits <= 2).sum()))

    def baseline(self, own: Valleys, theirs: Array, other: Valleys) -> Baseline | None:
        """For one repeat, whose valleys `other` hit `theirs` times. None if `other` has too many reads."""
        n, m, missed = own.total, other.total, theirs == 0
        if n + m > self.reads and m > n:
            return None
        in_n, in_m, in_both = (expected_found(self._hits, reads, self.reads, self._terms) for reads in (n, m, n + m))
        found = self._sizes @ in_n
        missed_self = float(np.clip(self._sizes @ (in_both - in_m) / found, 0, 1))
        excess = float(missed.mean()) - missed_self

        # Valleys are nearly independent, so the variance is the sum of each one's squared influence on `excess`.
        on_baseline = (in_both - in_m - missed_self * in_n) / found
        on_missed = (missed - missed.mean()) / len(missed)
        variance = self._sizes @ on_baseline**2 + on_missed @ (on_missed - 2 * on_baseline[self._classes[own]])
        if other not in self._classes:  # its number of reads is fixed, which takes some of the variance away
            once = int((theirs == 1).sum())
            variance -= once * (once - 1) / m / len(missed) ** 2
        variance = max(0, variance) + 0.25 / len(missed) ** 2  # a count moves in whole valleys
        half = Z95 * math.sqrt(variance)
        return Baseline(missed_self, excess, max(-1, excess - half), min(1, excess + half))

"""The control for miss rates: pool two samplers' reads, and deal them again at the same sizes."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, kernels

DEALS = 999
_NEGLIGIBLE = 1e-12
_QUICK_PICKS = 1000  # for each deal; past this the normal approximation serves, if it is sound
_SOUND_VARIANCE = 25


def all_dealt_to(hits: Array, share: int, pooled: int) -> Array:
    """For valleys with these pooled hits: the hypergeometric chance that all go to `share` of `pooled` reads."""
    if share == pooled:
        return np.ones(len(hits))
    longest = int(min(hits.max(initial=0), share + 1, 50 * pooled / (pooled - share)))  # beyond, it is below e⁻⁵⁰
    drawn = np.arange(longest)
    chances = np.concatenate([[1], np.cumprod((share - drawn) / (pooled - drawn)), [0]])
    return chances[np.minimum(hits, longest + 1)]


def expected_valleys(hits: Array, sizes: Sequence[int]) -> list[float]:
    """Rarefaction: how many of the valleys with these hits so many of the reads are expected to find."""
    (values, valleys), total = np.unique(hits, return_counts=True), int(hits.sum())
    return [float(valleys @ (1 - all_dealt_to(values, total - size, total))) for size in sizes]


class Control(NamedTuple):
    missed_null: float
    p_value: float


def _normal(hits: Array, valleys: Array, whole: Array, touched: Array, share: float, rate: float) -> float | None:
    """P(missed − rate × found ≥ 0), from binomial deals conditioned on their total; None if too few valleys vary."""
    mean = valleys @ (whole - rate * touched)
    every, some = share**hits, -np.expm1(hits * math.log1p(-share))
    variance = valleys @ (every * (1 - rate) ** 2 + (some - every) * rate**2 - (every - rate * some) ** 2)
    with_total = valleys @ (hits * (every * (1 - share) - rate * share * (1 - some)))
    variance -= with_total**2 / (valleys @ hits * share * (1 - share))
    if variance < _SOUND_VARIANCE:
        return None
    return max(1 / (DEALS + 1), math.erfc(-mean / math.sqrt(2 * variance)) / 2)


def _dealt_rates(hits: Array, valleys: Array, rare: Array, picked: int, seed: int) -> tuple[Array, Array]:
    """In each deal: the miss rate of the side that picks `picked` of the pooled reads, and of the other side.

    Only the reads of `rare` valleys are dealt one by one. Valleys with a single hit are dealt in bulk, and those
    too large ever to be missed are only counted.
    """
    rng, pooled = np.random.default_rng(seed), int(valleys @ hits)

    def hypergeometric(good: int, others: int, picks: Array | int) -> Array:
        if max(good, others) >= 10**9:  # NumPy's limit
            return rng.binomial(picks, good / (good + others), DEALS).clip(max=good)
        return rng.hypergeometric(good, others, picks, DEALS)

    singles, rare_valleys = int(valleys[hits == 1].sum()), int(valleys[rare].sum())
    rare_reads, large = int(valleys[rare] @ hits[rare]), int(valleys.sum()) - singles - rare_valleys
    picked_singles = hypergeometric(singles, pooled - singles, picked)
    picked_rare = hypergeometric(rare_reads, pooled - singles - rare_reads, picked - picked_singles)
    wholly, partly = kernels.deal(np.repeat(hits[rare], valleys[rare]), picked_rare, seed)
    left_singles = singles - picked_singles
    return (
        (picked_singles + wholly) / (picked_singles + partly + large),
        (left_singles + rare_valleys - partly) / (left_singles + rare_valleys - wholly + large),
    )


def controls(
    pooled_hits: Array, sizes: tuple[int, int], missed: tuple[float, float], seed: int, *, always_deal: bool = False
) -> list[Control]:
    """The null and the p-value of each side's miss rate. `pooled_hits` has one count for each valley."""
    hits, valleys = np.unique(pooled_hits, return_counts=True)
    pooled = sum(sizes)
    whole = [all_dealt_to(hits, size, pooled) for size in sizes]
    rare = (hits > 1) & (whole[0] + whole[1] > _NEGLIGIBLE)
    slow_to_deal = valleys[rare] @ hits[rare] * min(sizes) / pooled > _QUICK_PICKS

    @functools.cache
    def dealt() -> tuple[Array, Array]:
        smaller, larger = _dealt_rates(hits, valleys, rare, min(sizes), seed)
        return (smaller, larger) if sizes[0] <= sizes[1] else (larger, smaller)

    def control(side: int) -> Control:
        touched = 1 - whole[1 - side]
        p_value = 1.0 if missed[side] == 0 else None
        if p_value is None and slow_to_deal and not always_deal:
            p_value = _normal(hits, valleys, whole[side], touched, sizes[side] / pooled, missed[side])
        if p_value is None:
            p_value = (1 + int((dealt()[side] >= missed[side]).sum())) / (1 + DEALS)
        return Control(float(valleys @ whole[side] / (valleys @ touched)), p_value)

    return [control(0), control(1)]

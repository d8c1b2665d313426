"""The control for miss rates: pool two samplers' reads, and deal them again at the same sizes."""

import math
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


def controls(
    pooled_hits: Array, sizes: tuple[int, int], missed: tuple[float, float], seed: int, *, always_deal: bool = False
) -> list[Control]:
    """The null and the p-value of each side's miss rate. `pooled_hits` has one count for each valley."""
    hits, valleys = np.unique(pooled_hits, return_counts=True)
    pooled = sum(sizes)
    whole = [all_dealt_to(hits, size, pooled) for size in sizes]
    nulls = [float(valleys @ whole[side] / (valleys @ (1 - whole[1 - side]))) for side in (0, 1)]

    # Singletons are dealt in bulk, and valleys too large ever to be missed are only counted.
    rare = (hits > 1) & (whole[0] + whole[1] > _NEGLIGIBLE)
    singles, contested = int(valleys[hits == 1].sum()), int(valleys[rare] @ hits[rare])
    sure, small = int(valleys.sum() - valleys[rare].sum()) - singles, int(sizes[1] < sizes[0])
    p_values: list[float | None] = [1.0 if rate == 0 else None for rate in missed]
    if contested * sizes[small] / pooled > _QUICK_PICKS and not always_deal:
        for side in (0, 1):
            p_values[side] = p_values[side] or _normal(
                hits, valleys, whole[side], 1 - whole[1 - side], sizes[side] / pooled, missed[side]
            )
    if None in p_values:
        rng = np.random.default_rng(seed)

        def dealt(good: int, others: int, picks: Array | int) -> Array:
            if max(good, others) >= 10**9:  # NumPy's limit
                return rng.binomial(picks, good / (good + others), DEALS).clip(max=good)
            return rng.hypergeometric(good, others, picks, DEALS)

        alone = dealt(singles, pooled - singles, sizes[small])
        picks = dealt(contested, pooled - singles - contested, sizes[small] - alone)
        all_of, any_of = kernels.deal(np.repeat(hits[rare], valleys[rare]), picks, seed)
        count = valleys[rare].sum()
        rates = {
            small: (alone + all_of) / (alone + any_of + sure),
            1 - small: (singles - alone + count - any_of) / (singles - alone + count - all_of + sure),
        }
        for side in (0, 1):
            p_values[side] = p_values[side] or (1 + int((rates[side] >= missed[side]).sum())) / (1 + DEALS)
    return [Control(null, p_value or 1.0) for null, p_value in zip(nulls, p_values, strict=True)]

"""Tests of whether a sampler's valleys and its thermal twin's come from one distribution."""

import math
from typing import Any

import numpy as np

from harness import Array, Context, Job, Valleys
from harness_plugins.metrics import reach
from harness_plugins.metrics.comparable import why_unusable
from harness_plugins.metrics.null import DEALS, controls

LEVEL = 0.03
"""The chance of calling thermal reads "not thermal", over all the tests together."""
_SATURATED = 0.95
_SURE = 3.4  # standard errors at which one of the tests sees a difference four times in five


def _by_energy(own: Valleys, twin: Valleys) -> float:
    """Kolmogorov and Smirnov's, on the valleys' energies. Their means are equal by the fit, but not their shapes."""
    from scipy import special

    levels = np.concatenate([own.levels, twin.levels])
    order, steps = np.argsort(levels), np.concatenate([own.counts / own.total, -twin.counts / twin.total])
    last_of_level = np.append(np.diff(levels[order]) > 1e-9 * np.abs(levels).max(), True)
    widest = np.abs(np.cumsum(steps[order])[last_of_level]).max()
    return float(special.kolmogorov(widest / math.sqrt(1 / own.total + 1 / twin.total)))


def _by_valley(own: Array, twin: Array, seed: int) -> tuple[dict[str, float], dict[str, float]]:
    """From both sides' hits in each valley: p-values of the most lopsided one and of all together; and sizes."""
    from scipy import special

    pooled, share = own + twin, own.sum() / (own.sum() + twin.sum())
    testable = pooled >= 10
    tails = np.minimum(special.bdtr(own, pooled, share), special.bdtrc(own - 1, pooled, share))[testable]
    hits, rng = pooled[pooled > 1], np.random.default_rng(seed)
    observed = ((own[pooled > 1] - share * hits) ** 2 / hits).sum()
    deals = min(DEALS, max(200, 2_000_000 // max(1, len(hits))))
    dealt = np.array([((rng.binomial(hits, share) - share * hits) ** 2 / hits).sum() for _ in range(deals)])
    p_values = {
        "one valley": min(1.0, 2 * len(tails) * tails.min(initial=1)),
        "the valleys' weights": (1 + int((dealt >= observed).sum())) / (1 + deals),
    }
    gaps, worst = own / own.sum() - twin / twin.sum(), np.flatnonzero(testable)[tails.argmin()] if len(tails) else 0
    needed = math.log(LEVEL / 5 / 2 / max(1, len(tails))) / math.log(1 - share)  # hits, all on the twin's side
    return p_values, {"valley_gap": float(gaps[worst]), "unseen_valley": min(1.0, max(10, needed) / twin.sum())}


def _with_misses(own: Valleys, twin: Valleys, seed: int) -> tuple[dict[str, float], dict[str, Any]]:
    theirs, ours = twin.counts_of(own.states), own.counts_of(twin.states)
    counts = np.append(own.counts, np.zeros((ours == 0).sum(), int)), np.append(theirs, twin.counts[ours == 0])
    missed = float((theirs == 0).mean()), float((ours == 0).mean())
    forward, backward = controls(counts[0] + counts[1], (own.total, twin.total), missed, seed)
    p_values, sizes = _by_valley(*counts, seed)
    p_values |= {"its own valleys": forward.p_value, "the twin's valleys": backward.p_value}
    noise = math.sqrt(forward.missed_null * (1 - forward.missed_null) / len(own) + 0.25 / len(own) ** 2)
    rates = {"missed": missed[0], "missed_null": forward.missed_null, "twin_missed": missed[1]}
    return p_values, {"basis": "valleys", **rates, "unseen_excess": min(1.0, _SURE * noise), **sizes}


def _with_reach(own: Job, twin: Job, context: Context, seed: int) -> tuple[dict[str, float], dict[str, Any]]:
    first, second = (reach.ends_of(job, reach.READS, context) for job in (own, twin))
    forward, backward = reach.curves(own.landscape, first, second, seed)
    at = forward.headline.argmax()
    rates = {"missed": forward.missed[at], "missed_null": forward.missed_null[at], "twin_missed": backward.missed[at]}
    p_values = {"its own reads": forward.p_value, "the twin's reads": backward.p_value}
    return p_values, {"basis": "reach", "radius": forward.radius[at], **rates, "unseen_excess": _SURE * forward.noise}


def weigh(own: Job, twin: Job, context: Context) -> dict[str, Any]:
    """The verdict, the test that came closest to deciding it, and the sizes of what was and could have been seen."""
    seed, sides = context.seed("verdict", own.seed, twin.seed), (own.valleys.certain, twin.valleys.certain)
    missed = ((one.rows_in(two) < 0).mean() for one, two in (sides, sides[::-1]))
    if why_unusable(own, twin) or min(missed) > _SATURATED:
        p_values, sizes = _with_reach(own, twin, context, seed)
    else:
        p_values, sizes = _with_misses(*sides, seed)
    p_values["the energies"] = _by_energy(own.valleys, twin.valleys)
    strongest = min(p_values, key=p_values.__getitem__)
    p_value = min(1.0, len(p_values) * p_values[strongest])
    return {"verdict": "not thermal" if p_value < LEVEL else "thermal", "p_value": p_value, "test": strongest, **sizes}

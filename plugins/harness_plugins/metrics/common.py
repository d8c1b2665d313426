"""Small pieces that several metrics share."""

import math
from collections.abc import Sequence

import numpy as np

import harness

Z95 = 1.959963984540054


def why_unusable(*jobs: harness.Job) -> str | None:
    """Why these jobs' resolved valleys say too little to compare, if they do."""
    for job in jobs:
        if not job.valleys.total:
            return f"every read of {job.sampler} was discarded"
        if (share := job.valleys.unresolved_share) > 0.5:
            return (
                f"{share:.1%} of the reads of {job.sampler} are unresolved: they stop on plateaus too large to explore"
            )
    return None


def ordered_pairs(jobs: Sequence[harness.Job]) -> list[tuple[harness.Job, harness.Job | None]]:
    """Each pair both ways round, and each job that has no partner beside None."""
    pairs = [pair for one, two in harness.pairs(jobs) for pair in ((one, two), (two, one))]
    paired = {job for job, _ in pairs}
    return [*pairs, *((job, None) for job in jobs if job not in paired)]


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    centre = (successes + Z95**2 / 2) / (trials + Z95**2)
    half = Z95 * math.sqrt(successes * (trials - successes) / trials + Z95**2 / 4) / (trials + Z95**2)
    return max(0.0, centre - half) if successes else 0.0, min(1.0, centre + half) if successes < trials else 1.0


def bounds_over_calls(successes: harness.Array, trials: harness.Array) -> tuple[float, float]:
    """95% bounds of a share that is pooled over calls whose chances may differ.

    They are Wilson's, for as many independent reads as the spread between calls is worth (Korn and Graubard, 1998).
    """
    from scipy import special

    calls, total, share = np.count_nonzero(trials), float(trials.sum()), float(successes.sum() / trials.sum())
    squares = float(np.sum((successes - share * trials) ** 2))
    if calls > 1 and squares > 0:
        variance = squares / total**2 * calls / (calls - 1)
        total = min(total, share * (1 - share) / variance * (Z95 / special.stdtrit(calls - 1, 0.975)) ** 2)
    return wilson(share * total, total)

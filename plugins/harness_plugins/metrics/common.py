"""Small pieces that several metrics share."""

import math
from collections.abc import Sequence

import harness

_Z95 = 1.959963984540054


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


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    centre = (successes + _Z95**2 / 2) / (trials + _Z95**2)
    half = _Z95 * math.sqrt(successes * (trials - successes) / trials + _Z95**2 / 4) / (trials + _Z95**2)
    return max(0.0, centre - half) if successes else 0.0, min(1.0, centre + half) if successes < trials else 1.0

"""Which jobs can be compared."""

from collections.abc import Sequence

import harness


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


def independent(first: harness.Job, second: harness.Job) -> bool:
    """Whether all their reads are, as any test of chance assumes."""
    return not (first.depends_on(second) or first.clustered or second.clustered)


def note_unlike_machines(jobs: Sequence[harness.Job], context: harness.Context) -> None:
    machines = {machine for job in jobs for machine in (job.stats["machine"] or "").split("; ") if machine}
    if len(machines) > 1:
        context.note(
            f"Times come from unlike machines ({'; '.join(sorted(machines))}); jobs.csv says which. "
            "To compare them, run the suite into a new results folder."
        )

"""What `tts` takes from one landscape: hits, quality at equal time, and diversity."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from harness import Array, Job, Row, States, kernels
from harness_plugins.metrics.ground import Ground, times_to_solution
from harness_plugins.metrics.null import all_dealt_to, expected_valleys

_POOLED = 4096  # of the lowest valleys, among which the diverse ones are sought


def rows_within(states: States, ground: Ground, slack: float) -> Array:
    """Those up to `slack` above the ground energy."""
    if slack == 0:
        return ground.rows(states)
    return np.flatnonzero(states.levels <= ground.level + slack + ground.tolerance)


def seconds_per_read(job: Job) -> float:
    """Discarded reads take time too. NaN if it is not known."""
    stats = job.stats
    return math.nan if stats["seconds"] is None else stats["seconds"] / (stats["reads"] + stats["discarded"])


def expected_best(states: States, sizes: Sequence[int]) -> list[float]:
    """The mean of the lowest level among so many of the reads, drawn without replacement."""
    order, total = np.argsort(states.levels), states.total
    levels, lower = states.levels[order], np.cumsum(states.counts[order])[:-1]
    rises = np.diff(levels)
    return [float(levels[0] + rises @ all_dealt_to(lower, total - size, total)) for size in sizes]


def progress(job: Job, ground: Ground) -> Iterator[Row]:
    """At 1, 2 and 5 × 10ᵏ seconds, from the time of one read to that of all."""
    total, seconds = job.stats["reads"], job.stats["seconds"] or 0
    if not total or not seconds > 0:
        return
    powers = range(math.floor(math.log10(seconds / total)), math.ceil(math.log10(seconds)) + 1)
    times = [time for k in powers for step in (1, 2, 5) if seconds / total <= (time := float(f"{step}e{k}")) <= seconds]
    sizes, offset = [max(1, int(time / seconds * total)) for time in times], job.landscape.free.offset
    if times:
        best = np.array(expected_best(job.reads, sizes))
        yield Row(
            "progress",
            job,
            seconds=times,
            reads=sizes,
            e_best=best + offset,
            above_ground=np.maximum(0, best - ground.level),
            n_lv=expected_valleys(job.valleys.counts, sizes),
            unresolved=job.valleys.unresolved_share,
        )


def _clusters(states: Array, levels: Array, job: Job, apart: float) -> tuple[Array, int]:
    """Targets are taken lowest first, if far from all before. Each state gets its nearest target's number, or −1."""
    landscape, order = job.landscape, np.lexsort([*states.T, levels])[:_POOLED]
    size = len(landscape.free)
    distances = kernels.distances(states[order], states[order], size, len(order) > 1 and landscape.mirrors)
    targets, free = [], np.ones(len(order), bool)
    while free.any():
        targets.append(int(free.argmax()))
        free &= distances[targets[-1]] > apart * size
    clusters = np.full(len(states), -1)
    if targets:
        clusters[order] = distances[targets].argmin(axis=0)
    return clusters, len(targets)


def diversity(jobs: Sequence[Job], ground: Ground, slack: float, apart: float, gap: float | None) -> Iterator[Row]:
    """After Zucca et al., arXiv:2110.10196."""
    rows = [rows_within(job.valleys, ground, slack) for job in jobs]
    states = np.concatenate([job.valleys.states[own] for job, own in zip(jobs, rows, strict=True)])
    levels = np.concatenate([job.valleys.levels[own] for job, own in zip(jobs, rows, strict=True)])
    first, inverse = kernels.unique_rows(states)
    clusters, targets = _clusters(states[first], levels[first], jobs[0], apart)
    for job, own, numbers in zip(
        jobs, rows, np.split(clusters[inverse], np.cumsum(list(map(len, rows)))), strict=False
    ):
        hits = np.sort(np.bincount(numbers + 1, job.valleys.counts[own], targets + 1)[1:])
        chance = hits[targets // 2] / (job.stats["reads"] + job.stats["discarded"]) if targets else 0.0
        yield Row(
            "diversity",
            job,
            gap=gap,
            targets=targets,
            reached=np.count_nonzero(hits),
            ttd99=float(times_to_solution(seconds_per_read(job), chance)),
            capped=len(first) > _POOLED,
        )

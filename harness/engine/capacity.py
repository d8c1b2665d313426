"""What a plan will take in time and memory, before it is sampled."""

import itertools
from collections.abc import Sequence

from harness.api.jobs import Job
from harness.base import limits
from harness.base.arrays import words
from harness.base.errors import PLUGIN_FAULTS
from harness.engine.reads import ReadsService


def expected_seconds(jobs: Sequence[Job]) -> list[float | None]:
    """Each job's sampling and descent on one core, if its sampler can tell. Landscapes of one size count as alike."""
    per_read: dict[tuple[object, ...], float | None] = {}

    def estimate(job: Job) -> float | None:
        landscape = job.landscape
        alike = job.sampler, job.problem_label.section, len(landscape.model), len(landscape.clamps)
        if alike not in per_read:
            try:
                own = job.plugin.seconds_per_read(landscape)
            except PLUGIN_FAULTS:  # a guess must not stop a run
                own = None
            per_read[alike] = None if own is None else own + landscape.descender.cost * 1e-9
        return None if (each := per_read[alike]) is None else each * job.plugin.count()

    return list(map(estimate, jobs))


def check_reads_fit(jobs: Sequence[Job], service: ReadsService) -> None:
    """Metrics hold all the distinct reads and valleys of a landscape at once."""
    for landscape, group in itertools.groupby(jobs, lambda job: job.landscape):
        size = len(landscape.model) - len(landscape.clamps)
        most = {job: min(job.plugin.count(), 1 << min(size, 62)) for job in group}
        each = 32 * words(size) + 40
        if each * sum(most.values()) > limits.memory() / 2:
            distinct = sum(min(count, job.plugin.count() * service.novelty(job)) for job, count in most.items())
            what = (
                f"{service.suite.source}: comparing up to {distinct:,.0f} distinct reads on {next(iter(most)).problem}"
            )
            limits.check_memory(each * distinct, what)

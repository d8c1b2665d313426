"""The sampling stage: each job's chunks are drawn, admitted and descended."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness.arrays import Array
from harness.errors import HarnessError, InputError
from harness.gate import admit
from harness.jobs import Chunk, Job
from harness.keys import digest
from harness.landscape import Landscape
from harness.plugin import Request, Sampler
from harness.states import Reads, Valleys, pool_notes
from harness.store import Record
from harness.tasks import Context, Task


def admitted(landscape: Landscape, returned: Any, asked: int | None) -> Reads:
    """`admit`, where a fault is the sampler's and not the suite's."""
    try:
        return admit(landscape, returned, asked)
    except InputError as error:
        raise HarnessError(f"the sampler returned bad reads: {error}") from None


def draw(sampler: Sampler, request: Request) -> Record:
    from harness import timing

    sampler.warm_up(request)

    def sample() -> Any:
        returned = sampler.sample(request)
        getattr(returned, "record", None)  # a SampleSet may be a promise until it is read
        return returned

    returned, seconds = timing.timed(sample)
    reads = admitted(request.landscape, returned, request.reads if sampler.repeatable else None)
    if reads.seconds is None:
        reads = dataclasses.replace(reads, seconds=seconds, clock=timing.CLOCK, machine=timing.machine())
    elif not math.isnan(reads.seconds):
        reads = dataclasses.replace(reads, clock="device")
    return reads.to_record()


def _descend(landscape: Landscape, states: Array, counts: Array) -> Record:
    return Valleys.of(landscape, states, counts).to_record()


def free_tasks(job: Job) -> Iterator[Task]:
    """A job's chunks. They depend on the job alone, never on the workers."""
    sampler, landscape = job.cell.plugin, job.landscape
    if sampler.repeatable:
        total, size = sampler.reads, max(1, sampler.chunk_size(landscape))
    else:
        total, size = sampler.calls(), 1
    key = digest("timed reads", landscape.key, _labels_key(landscape.model), sampler.identity(), job.seed, job.prepared)
    for first in range(0, total, size):
        request = Request(landscape, min(size, total - first), first, job.seed, job.repeat, job.prepared)
        yield Task(digest(key, first, request.reads), draw, (sampler, request), on_driver=not sampler.repeatable)


@functools.lru_cache(maxsize=4)
def _labels_key(model: Any) -> str:
    return digest(repr(model.variables))


def run_jobs(jobs: Sequence[Job], tasks_of: Callable[[Job], Iterator[Task]], context: Context) -> None:
    """Fill in each job's chunks and notes, or mark it failed."""
    context.progress("Reads", more=sum(job.cell.plugin.reads or 0 for job in jobs))

    def pieces() -> Iterator[tuple[Job, Context, Task]]:
        for job in jobs:
            view = context.for_plugin(job.cell.plugin)
            try:
                for task in tasks_of(job):
                    if job.failed:
                        break
                    yield job, view, task
            except Exception as error:
                job.fail(context, error)

    def run(piece: tuple[Job, Context, Task]) -> tuple[Job, Chunk, dict[str, Any]] | None:
        job, view, task = piece
        try:
            reads = Reads(job.landscape, **view.run(task))
            # Keyed by content, so valleys always belong to the reads that are stored.
            key = digest("valleys", job.landscape.valley_key, reads.states, reads.counts)
            context.run(Task(key, _descend, (job.landscape, reads.states, reads.counts)))
        except Exception as error:
            job.fail(context, error)
            return None
        notes = reads.notes()
        if job.cell.plugin.repeatable:
            context.progress("Reads", done=notes["reads"] + notes["discarded"])
        return job, Chunk(view.name(task.key), context.name(key)), notes

    found: dict[Job, list[dict[str, Any]]] = {}
    for job, chunk, notes in filter(None, context.workers.each(run, pieces(), context.workers.width)):
        job.chunks.append(chunk)
        found.setdefault(job, []).append(notes)
    for job, parts in found.items():
        job.notes = pool_notes(parts)

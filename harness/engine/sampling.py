"""A job's chunks as tasks. They depend on the job alone, never on the workers."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from harness.api.jobs import Job
from harness.api.sampler import Request, Sampler
from harness.base.arrays import Array
from harness.base.errors import HarnessError, InputError
from harness.base.keys import digest
from harness.compute.tasks import Task
from harness.engine.starts import Inherited, chained_chunks
from harness.models.gate import admit
from harness.models.landscape import Landscape
from harness.models.model import Model
from harness.models.states import Reads, Valleys
from harness.storage.store import Record


class Piece(NamedTuple):
    """A chunk that is still to be fetched."""

    task: Task
    call: int


def admitted(landscape: Landscape, returned: Any, asked: int) -> Reads:
    """`admit`, where a fault is the sampler's and not the suite's."""
    try:
        return admit(landscape, returned, asked)
    except InputError as error:
        raise HarnessError(f"the sampler returned bad reads: {error}") from None


def draw(sampler: Sampler, request: Request) -> Reads:
    """Sample, time and admit one chunk."""
    from harness.compute import clock

    sampler.warm_up(request)

    def sample() -> Any:
        returned = sampler.sample(request)
        getattr(returned, "record", None)  # a SampleSet may be a promise until it is read
        return returned

    returned, seconds = clock.timed(sample)
    reads = admitted(request.landscape, returned, request.reads)
    if reads.seconds is None:
        return dataclasses.replace(reads, seconds=seconds, clock=clock.CLOCK, machine=clock.machine())
    return reads if math.isnan(reads.seconds) else dataclasses.replace(reads, clock="device")


def draw_record(sampler: Sampler, request: Request) -> Record:
    return draw(sampler, request).to_record()


def _draw_after(sampler: Sampler, request: Request, inherited: Inherited) -> Record:
    if request.reads:
        return inherited.added_to(draw(sampler, request))
    return inherited.added_to(dataclasses.replace(request.packed(np.asarray(request.packed_starts)), seconds=0))


@functools.lru_cache(maxsize=4)
def _labels_key(model: Model) -> str:
    return digest(repr(model.variables))


def free_pieces(job: Job) -> Iterator[Piece]:
    """The chunks of a job that costs nothing. Its source must be finished."""
    sampler, landscape = job.plugin, job.landscape
    # The seed stands for the settings that differ from their defaults.
    key = digest("reads", landscape.key, _labels_key(landscape.model), job.seed, sampler.defaults(), job.prepared)
    if job.source is None:
        for call, span in enumerate(sampler.chunks(landscape, range(sampler.count()))):
            request = Request(landscape, len(span), span.start, job.seed, job.repeat, job.prepared)
            yield Piece(
                Task(digest(key, span.start, len(span)), draw_record, (sampler, request), sampler.on_driver), call
            )
        return
    for request, inherited, call in chained_chunks(job, job.source):
        chunk_key = digest(key, request.stream, request.first, request.packed_starts, inherited)
        yield Piece(Task(chunk_key, _draw_after, (sampler, request, inherited), sampler.on_driver), call)


def _descend(landscape: Landscape, states: Array, counts: Array) -> Record:
    return Valleys.of(landscape, states, counts).to_record()


def descent_task(reads: Reads) -> Task:
    """Keyed by content, so valleys always belong to the reads that are stored."""
    key = digest("valleys", reads.landscape.valley_key, reads.states, reads.counts)
    return Task(key, _descend, (reads.landscape, reads.states, reads.counts))

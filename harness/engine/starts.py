"""Where the reads of a job with `after` start, and what they inherit from their source."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.api.jobs import Job
from harness.api.sampler import Request, shared_starts
from harness.base.arrays import Array
from harness.base.errors import HarnessError
from harness.base.keys import seed_from
from harness.models.states import Reads, ReadStats, join_words
from harness.storage.store import Record


class Inherited(NamedTuple):
    """A chunk's share of what its source spent and dropped."""

    discarded: int
    seconds: float
    clock: str | None
    machine: str | None

    @classmethod
    def of(cls, source: ReadStats, reads: float, discarded: int = 0) -> "Inherited":
        seconds = math.nan if source["seconds"] is None else source["seconds"]
        share = reads / (source["reads"] + source["discarded"])
        return cls(discarded, seconds * share, source["clock"], source["machine"])

    def added_to(self, reads: Reads) -> Record:
        return reads.to_record() | {
            "discarded": reads.discarded + self.discarded,
            "seconds": (reads.seconds or 0) + self.seconds,
            "clock": join_words([reads.clock, self.clock]),
            "machine": join_words([reads.machine, self.machine]),
        }


def rows_of_reads(reads: Reads) -> Array:
    """For each read, its row; a discarded one has the row after the last."""
    return np.repeat(np.arange(len(reads) + 1), np.append(reads.counts, reads.discarded))


def few_starts(source: Job, count: int, seed: int) -> Array:
    """A random few of a job's reads. A larger count extends a smaller one."""
    reads = source.reads
    source.unload()
    if not reads.total:
        raise HarnessError(f"every read of {source.sampler} was discarded, so there is none to start from")
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(reads)), reads.counts))
    return reads.states[np.resize(rows, count)]


def _from_few(job: Job, source: Job, count: int) -> Iterator[tuple[Request, Inherited, int]]:
    for index, start in enumerate(few_starts(source, count, job.seed)):
        reads, stream = len(range(index, job.plugin.count(), count)), seed_from(job.seed, index)
        for span in job.plugin.chunks(job.landscape, range(reads)):
            starts = np.tile(start, (len(span), 1))
            request = Request(job.landscape, len(span), span.start, stream, job.repeat, job.prepared, starts)
            yield request, Inherited.of(source.stats, 0 if span.start else 1), index


def chained_chunks(job: Job, source: Job) -> Iterator[tuple[Request, Inherited, int]]:
    """Each chunk, and the call that it rests on. They are cut where the source's are too."""
    if count := shared_starts(job.plugin):
        yield from _from_few(job, source, count)
        return
    first, total = 0, job.plugin.count()
    for part in source.parts:
        if first >= total:
            return
        reads = Reads(job.landscape, **job.store.require(part.chunk.reads))
        rows = rows_of_reads(reads)
        if first + len(rows) > total:  # a file may be sorted by energy, so a share of it is taken at random
            rows = np.random.default_rng(job.seed).permutation(rows)
        for span in job.plugin.chunks(job.landscape, range(first, min(total, first + len(rows)))):
            chosen = rows[span.start - first : span.stop - first]
            starts = reads.states[chosen[chosen < len(reads)]]
            request = Request(job.landscape, len(starts), span.start, job.seed, job.repeat, job.prepared, starts)
            yield request, Inherited.of(part.stats, len(span), len(span) - len(starts)), part.call
        first += len(rows)

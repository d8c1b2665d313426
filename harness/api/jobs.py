"""A job: one sampler on one landscape, once."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.api.sampler import Sampler, shared_starts
from harness.base.labels import Label
from harness.models.landscape import Landscape
from harness.models.states import Reads, ReadStats, Valleys, pool_stats
from harness.storage.chunks import Chunk, load_reads, load_valleys
from harness.storage.store import Record, Store


class Part(NamedTuple):
    """One finished chunk of a job."""

    chunk: Chunk
    stats: ReadStats
    call: int
    """Equal for parts that rest on one call of a device."""


class Site(NamedTuple):
    """A landscape with its label, for a metric that needs no reads."""

    landscape: Landscape
    problem_label: Label

    @property
    def simulated(self) -> bool:
        """Whether it was made with simulated hardware, as its fact `simulated` says."""
        return bool(self.landscape.facts.get("simulated"))


@dataclass(eq=False)
class Job:
    """What a metric sees. Reads and valleys load when first used."""

    landscape: Landscape
    problem_label: Label
    plugin: Sampler
    sampler_label: Label
    repeat: int
    seed: int
    store: Store
    prepared: Record | None = None
    source: Job | None = None
    """The job from whose reads this one starts."""
    like: Job | None = None
    """The job that this one is tuned to."""
    parts: list[Part] = field(default_factory=list)
    paid_calls: frozenset[str] = frozenset()
    """The labels of the calls that its reads were bought in."""
    failed: bool = False
    _reads: Reads | None = None
    _valleys: Valleys | None = None

    def __str__(self) -> str:
        return f"{self.sampler} (plugin '{self.plugin.name}') on {self.problem}, repeat {self.repeat}"

    @property
    def problem(self) -> str:
        return self.problem_label.text

    @property
    def sampler(self) -> str:
        return self.sampler_label.text

    @property
    def lineage(self) -> list[Job]:
        """This job, its source, and so on."""
        return [self, *self.source.lineage] if self.source else [self]

    @property
    def upstream(self) -> list[Job]:
        """This job, and all that must be finished before it."""
        return [self, *(job for one in (self.source, self.like) if one for job in one.upstream)]

    @property
    def simulated(self) -> bool:
        return any(job.plugin.simulated or (job.parts and job.stats["info"].get("simulated")) for job in self.lineage)

    @property
    def drifts(self) -> bool:
        return any(job.plugin.drifts for job in self.lineage)

    @functools.cached_property
    def stats(self) -> ReadStats:
        return pool_stats([part.stats for part in self.parts])

    @functools.cached_property
    def _origins(self) -> set[tuple[str, int]]:
        first = self.lineage[-1]
        if first.like:  # equal settings are then not enough to make reads equal
            return {(str(first.seed), first.repeat)}
        return {(origin, first.repeat) for origin in first.paid_calls or first.plugin.origins()}

    @property
    def clustered(self) -> bool:
        """Whether some of its reads have the same start, and so are not independent of each other."""
        return any((shared_starts(job.plugin) or math.inf) < job.plugin.count() for job in self.lineage if job.source)

    def depends_on(self, other: Job) -> bool:
        """Whether the two share reads or starts, or one starts from the other. No test of chance then holds."""
        return not self._origins.isdisjoint(other._origins)

    @property
    def reads(self) -> Reads:
        if self._reads is None:
            self._reads = load_reads(self.store, self.landscape, (part.chunk for part in self.parts))
        return self._reads

    @property
    def valleys(self) -> Valleys:
        if self._valleys is None:
            self._valleys = load_valleys(self.store, self.landscape, (part.chunk for part in self.parts))
        return self._valleys

    def calls(self) -> Iterator[Reads]:
        """The reads that rest on each call of a device; for other samplers, those of each chunk."""
        for _, parts in itertools.groupby(self.parts, lambda part: part.call):
            yield load_reads(self.store, self.landscape, (part.chunk for part in parts))

    def unload(self) -> None:
        """Free the reads and valleys; they load again when next used."""
        self._reads = self._valleys = None


def pairs(jobs: Sequence[Job]) -> Iterator[tuple[Job, Job]]:
    """Each two samplers' jobs of one landscape and repeat, once. Recorded reads meet every repeat."""
    by_repeat: dict[int, list[Job]] = {}
    fixed = [job for job in jobs if not job.plugin.repeatable]
    for job in jobs:
        if job.plugin.repeatable:
            by_repeat.setdefault(job.repeat, []).append(job)
    yield from itertools.combinations(fixed, 2)
    for group in by_repeat.values():
        yield from itertools.product(fixed, group)
        yield from itertools.combinations(group, 2)

"""A job: one sampler on one landscape, once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.errors import HarnessError
from harness.landscape import Landscape
from harness.plugin import Problem, Sampler
from harness.states import Reads, Valleys
from harness.store import Record, Store
from harness.suite import Cell, label
from harness.tasks import Context


@dataclass(frozen=True, eq=False)
class Site:
    """A landscape in its place in the suite."""

    cell: Cell[Problem]
    landscape: Landscape
    context: Context
    """The view that built it, which knows the tasks that it rests on."""

    @property
    def varied(self) -> dict[str, Any]:
        return {**self.cell.varied, **self.landscape.labels}

    @property
    def label(self) -> str:
        return label(self.cell.table, self.varied)


class Chunk(NamedTuple):
    """The store's names for one chunk's results."""

    reads: str
    valleys: str


def stored(store: Store, name: str) -> Record:
    record = store.read(name)
    if record is None:
        raise HarnessError(f"{store.path(name)} is no longer in the store; run the suite again")
    return record


def load_reads(store: Store, landscape: Landscape, chunks: Sequence[Chunk]) -> Reads:
    return Reads.merge(landscape, (Reads(landscape, **stored(store, chunk.reads)) for chunk in chunks))


def load_valleys(store: Store, landscape: Landscape, chunks: Sequence[Chunk]) -> Valleys:
    return Valleys.merge(landscape, (Valleys(landscape, **stored(store, chunk.valleys)) for chunk in chunks))


@dataclass(eq=False)
class Job:
    """What a metric sees. Reads and valleys load when first used."""

    site: Site
    cell: Cell[Sampler]
    repeat: int
    seed: int
    prepared: Record | None = None
    chunks: list[Chunk] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    """All that `Reads` has besides its states, with their number as `reads`."""
    failed: bool = False
    _reads: Reads | None = None
    _valleys: Valleys | None = None

    @property
    def landscape(self) -> Landscape:
        return self.site.landscape

    @property
    def problem(self) -> str:
        return self.site.label

    @property
    def sampler(self) -> str:
        return self.cell.label

    @property
    def simulated(self) -> bool:
        return self.cell.plugin.simulated or bool(self.notes.get("info", {}).get("simulated"))

    @property
    def reads(self) -> Reads:
        if self._reads is None:
            self._reads = load_reads(self.site.context.store, self.landscape, self.chunks)
        return self._reads

    @property
    def valleys(self) -> Valleys:
        if self._valleys is None:
            self._valleys = load_valleys(self.site.context.store, self.landscape, self.chunks)
        return self._valleys

    def calls(self) -> Iterator[Reads]:
        """The reads of each chunk, which for hardware is one call."""
        return (load_reads(self.site.context.store, self.landscape, [chunk]) for chunk in self.chunks)

    def unload(self) -> None:
        """Free the reads and valleys; they load again when next used."""
        self._reads = self._valleys = None

    def fail(self, context: Context, error: Exception) -> None:
        if not self.failed:
            self.failed = True
            what = f"{self.sampler} (plugin '{self.cell.plugin.name}') on {self.problem}, repeat {self.repeat}"
            context.fail(what, error)


def pairs(jobs: Sequence[Job]) -> Iterator[tuple[Job, Job]]:
    """Each two samplers' jobs of one landscape and repeat, once. Recorded reads meet every repeat."""
    by_repeat: dict[int, list[Job]] = {}
    fixed = [job for job in jobs if not job.cell.plugin.repeatable]
    for job in jobs:
        if job.cell.plugin.repeatable:
            by_repeat.setdefault(job.repeat, []).append(job)
    yield from itertools.combinations(fixed, 2)
    for group in by_repeat.values():
        yield from itertools.product(fixed, group)
        yield from itertools.combinations(group, 2)

"""Reads for a model that changes at every step. Free ones leave no trace in the store; paid ones are ordinary jobs."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.api.context import Context
from harness.api.jobs import Job
from harness.api.paid import PaidSampler
from harness.api.sampler import Request, Sampler, shared_starts
from harness.base.errors import HarnessError, InputError
from harness.base.keys import digest, seed_from
from harness.compute.tasks import Cache, Task
from harness.engine.sampling import draw_record
from harness.engine.scratch import memory_store
from harness.engine.starts import Inherited
from harness.models.landscape import Landscape
from harness.models.states import Reads
from harness.storage.store import Record
from harness.suite.schema import Cell

if TYPE_CHECKING:
    from harness.engine.reads import ReadsService


def _chain(cell: Cell[Sampler]) -> list[Cell[Sampler]]:
    if not cell.plugin.repeatable or cell.sources.keys() - {"after"}:
        why = "is tuned to another sampler" if cell.plugin.repeatable else "has fixed reads"
        raise InputError(f"'{cell.label.text}' {why}, so it cannot follow a changing model")
    return [*_chain(cell.sources["after"]), cell] if cell.sources else [cell]


def _joined(landscape: Landscape, parts: list[Reads]) -> Reads:
    return parts[0] if len(parts) == 1 else Reads.merge(landscape, parts)


class SuiteStream:
    """Implements `Stream`."""

    def __init__(self, service: ReadsService, problem: Cell[Any], key: str) -> None:
        self._service, self._problem, self._cells = service, problem, _chain(problem.sources[key])
        self.name, self.stages = self._cells[-1].label.text, [cell.plugin.for_training() for cell in self._cells]
        for index in range(len(self.stages) - 1, 0, -1):  # a source makes as many reads as are needed
            needed = shared_starts(self.stages[index]) or self.stages[index].reads
            self.stages[index - 1] = self.stages[index - 1].model_copy(update={"reads": needed})
        self.paid = any(isinstance(stage, PaidSampler) for stage in self.stages)
        code = [] if self.paid else [(stage.code(), stage.defaults()) for stage in self.stages]
        self.key = digest(self._cells[-1].identity, self.stages[-1].reads, code)
        self.trail: list[str] = []
        self._tuned: dict[int, Record | None] = {}

    def _jobs(self, landscapes: Sequence[Landscape], seed: int) -> list[Job]:
        """The seed stands in for the repeat, so that each step's calls are filed apart."""
        service, jobs = self._service, list[Job]()
        for cell, stage, landscape in zip(self._cells, self.stages, landscapes, strict=True):
            prepared, own_seed = stage.prepare(landscape, service.context(cell)), seed_from(seed, cell.identity)
            job = Job(
                landscape, self._problem.label, stage, cell.label, seed, own_seed, service.services.store, prepared
            )
            job.source = jobs[-1] if jobs else None
            jobs.append(job)
        return jobs

    def reserve(self, example: Landscape, steps: int) -> bool:
        service = self._service
        for stage in self.stages:
            if not stage.select([example]):
                raise InputError(f"'{self.name}' does not take this model")
        if not steps or not service.rehearsing or (service.services.store.writable and not self.paid):
            return True
        with service.buying:
            jobs = self._jobs([example] * len(self.stages), 0)
            service.ledger.reserve(list(zip(jobs, self._cells, strict=True)), steps, self.trail)
        return False

    def _as_jobs(self, landscapes: Sequence[Landscape], seed: int) -> list[Reads]:
        service = self._service
        with service.buying:
            jobs = self._jobs(landscapes, seed)
            with service.ledger.step(
                list(zip(jobs, self._cells, strict=True)), service.context(self._problem), self.trail
            ):
                service.fetch(jobs)
        if any(job.failed for job in jobs):
            raise HarnessError(f"'{self.name}' failed, so training stopped. Run again to go on from its last step")
        return [job.reads for job in jobs]

    def _prepared(self, index: int, landscape: Landscape, retune: bool) -> Record | None:
        stage, services = self.stages[index], self._service.services
        if type(stage).tune is not Sampler.tune and (retune or index not in self._tuned):
            store = memory_store()
            passing = dataclasses.replace(services, store=store, cache=Cache(store, services.workers, services.log))
            self._tuned[index] = stage.tune(landscape, None, Context(passing, stage))
        return self._tuned.get(index) or stage.prepare(landscape, self._service.context(self._cells[index]))

    def _sample(self, index: int, landscape: Landscape, seed: int, retune: bool, source: Reads | None) -> Reads:
        stage, cell, services = self.stages[index], self._cells[index], self._service.services
        prepared, owner = self._prepared(index, landscape, retune), self._service.context(cell).owner
        starts = None if source is None else np.repeat(source.states, source.counts, axis=0)
        if source is not None and not source.total:
            raise HarnessError(f"every read that '{cell.label.text}' would start from was discarded")
        parts = []
        for span in stage.chunks(landscape, range(stage.reads if starts is None else len(starts))):
            some = None if starts is None else starts[span.start : span.stop]
            request = Request(landscape, len(span), span.start, seed_from(seed, cell.identity), 0, prepared, some)
            record = services.cache.compute(Task("", draw_record, (stage, request), stage.on_driver), owner)
            parts.append(Reads(landscape, **record))
        reads = _joined(landscape, parts)
        if source is None:
            return reads
        return Reads(landscape, **Inherited.of(source.stats(), stage.reads, source.discarded).added_to(reads))

    def draw(self, landscapes: Sequence[Landscape], seed: int, retune: bool) -> list[Reads]:
        if self.paid or any(map(shared_starts, self.stages)):
            return self._as_jobs(landscapes, seed)
        reads: list[Reads] = []
        for index, landscape in enumerate(landscapes):
            reads.append(self._sample(index, landscape, seed, retune, reads[-1] if reads else None))
        return reads

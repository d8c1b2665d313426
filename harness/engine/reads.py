"""The reads service: reads 0…n of a sampler on a landscape, from the store, or sampled or bought where missing."""

import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from harness.api.context import Context, Services
from harness.api.jobs import Job, Part
from harness.api.paid import PaidSampler
from harness.api.sampler import Sampler, shared_starts
from harness.base.errors import PLUGIN_FAULTS, HarnessError, InputError, suggest
from harness.base.labels import Label
from harness.compute.log import Log
from harness.compute.tasks import Cache, NotStoredError
from harness.compute.workers import Workers
from harness.engine.ledger import Ledger
from harness.engine.sampling import Piece, descent_task, free_pieces
from harness.engine.streams import SuiteStream
from harness.models.landscape import Landscape
from harness.models.states import Reads
from harness.storage.chunks import Chunk
from harness.storage.store import Record, Store
from harness.suite.schema import Cell, Suite


class Jobs:
    """Makes the jobs on one landscape, each once, with those that they start from."""

    def __init__(self, service: "ReadsService", landscape: Landscape, label: Label, basis: Context | None) -> None:
        """`basis` is the context that built the landscape."""
        self._service, self._landscape, self._label, self._basis = service, landscape, label, basis
        self._made: dict[tuple[Cell[Sampler], int, int], Job] = {}
        self._prepared: dict[Cell[Sampler], Record | None] = {}

    def job(self, cell: Cell[Sampler], repeat: int, reads: int | None = None) -> Job:
        sampler = cell.plugin
        if not sampler.repeatable:
            repeat = 0
        elif reads not in (None, sampler.reads):
            sampler = sampler.model_copy(update={"reads": reads})
        if (key := (cell, repeat, sampler.count())) not in self._made:
            self._made[key] = self._make(cell, sampler, repeat)
        return self._made[key]

    def _make(self, cell: Cell[Sampler], sampler: Sampler, repeat: int) -> Job:
        service, landscape, sources = self._service, self._landscape, {}
        for key, other in cell.sources.items():
            # A source that is compared too has its reads anyway; one that only serves makes those that are needed.
            needed = shared_starts(sampler) or sampler.reads
            as_it_is = key != "after" or (other.problems != [] and needed <= other.plugin.count())
            sources[key] = self.job(other, repeat, None if as_it_is else needed)
        context = service.context(cell)
        if cell not in self._prepared:
            self._prepared[cell] = sampler.prepare(landscape, context)
        seed = context.seed(landscape.key, cell.identity, repeat)
        store = service.services.store
        job = Job(landscape, self._label, sampler, cell.label, repeat, seed, store, self._prepared[cell])
        job.source, job.like = sources.get("after"), sources.get("like")
        service.admit(job, cell, self._basis)
        return job


class ReadsService:
    """The runner is its first caller; plugins reach it through `Context.sample`."""

    def __init__(self, suite: Suite, store: Store, workers: Workers, log: Log) -> None:
        self.suite = suite
        cache = Cache(store, workers, log)
        self.services = Services(suite.header.seed, store, workers, log, cache, self._on_demand, self._stream)
        self.ledger = Ledger(suite, self.services, self.fail, self._finish)
        self._contexts: dict[Cell[Any], Context] = {}
        self._by_label = {cell.label: cell for cell in suite.samplers}
        self._guard = threading.Lock()
        self.rehearsing = True
        """Whether streams that cost money are only counted, since the whole run has not been costed yet."""
        self.buying = threading.Lock()
        """Streams take turns with the ledger."""

    def context(self, cell: Cell[Any]) -> Context:
        with self._guard:
            if cell not in self._contexts:
                self._contexts[cell] = Context(self.services, cell.plugin)
            return self._contexts[cell]

    def admit(self, job: Job, cell: Cell[Sampler], basis: Context | None) -> None:
        """Enter a new job's cost in the ledger."""
        if isinstance(job.plugin, PaidSampler):
            if basis is None:
                raise HarnessError(f"'{job.sampler}' costs money, and these reads were not in the run's estimate")
            self.ledger.add(job, cell, basis)

    def fail(self, job: Job, error: BaseException) -> None:
        with self._guard:
            first, job.failed = not job.failed, True
        if first:
            self.services.log.fail(str(job), error)

    def _on_demand(self, name: str, landscape: Landscape, reads: int | None, repeat: int) -> Job:
        cells = {label.text: cell for label, cell in self._by_label.items()}
        if name not in cells:
            raise InputError(f"there is no sampler '{name}'; {suggest(name, cells)}")
        if not takes(cells[name], [landscape]):
            raise HarnessError(f"'{name}' does not take this landscape")
        job = Jobs(self, landscape, Label("a plugin's landscape", landscape.labels), None).job(
            cells[name], repeat, reads
        )
        self.fetch([job])
        if job.failed:
            raise HarnessError(f"{job} failed")
        return job

    def _stream(self, context: Context, key: str) -> SuiteStream:
        with self._guard:
            cell = next(cell for cell, one in self._contexts.items() if one is context)
        return SuiteStream(self, cell, key)

    def _pieces(self, job: Job) -> Iterator[Piece]:
        if job.source and job.source.failed:
            raise HarnessError(f"it starts from the reads of {job.source.sampler}, which failed")
        return self.ledger.purchase_of[job].pieces() if isinstance(job.plugin, PaidSampler) else free_pieces(job)

    @contextlib.contextmanager
    def _failing(self, job: Job) -> Iterator[None]:
        try:
            yield
        except PLUGIN_FAULTS as error:
            self.fail(job, error)

    def _tune(self, job: Job) -> None:
        if job.like and job.like.failed:
            raise HarnessError(f"it is tuned to {job.like.sampler}, which failed")
        context = self.context(self._by_label[job.sampler_label])
        job.prepared = job.plugin.tune(job.landscape, job.like, context) or job.prepared
        if job.like:
            job.like.unload()

    def _tune_or_fail(self, job: Job) -> None:
        with self._failing(job), self.services.log.doing(str(job)):
            self._tune(job)

    def _fetch_piece(self, work: tuple[Job, Piece]) -> tuple[Job, Part] | None:
        (job, piece), cache, log = work, self.services.cache, self.services.log
        with self._failing(job), log.doing(str(job)):
            record, name = cache.run(piece.task, self.context(self._by_label[job.sampler_label]).owner)
            reads = Reads(job.landscape, **record)
            _, valleys = cache.run(descent_task(reads))
            log.progress("Reads", done=reads.total + reads.discarded)
            return job, Part(Chunk(name, valleys), reads.stats(), piece.call)
        return None

    def _work(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Piece]]:
        for job in (job for job in jobs if not job.failed):
            with self._failing(job):
                for piece in self._pieces(job):
                    if job.failed:
                        break
                    yield job, piece

    def fetch(self, jobs: Sequence[Job]) -> None:
        """Fill in the parts of these jobs and of their sources, or mark them failed."""
        missing = [job for job in with_sources(jobs) if not job.failed and not job.parts]
        self.services.log.progress("Reads", more=sum(job.plugin.count() for job in missing))
        for _, group in itertools.groupby(missing, lambda job: len(job.upstream)):
            generation = list(group)
            self.services.workers.each(self._tune_or_fail, [job for job in generation if _is_tuned(job)])
            for job, part in filter(None, self.services.workers.each(self._fetch_piece, self._work(generation))):
                job.parts.append(part)

    def novelty(self, job: Job) -> float:
        """The share of its first chunk's reads that occur once, which bounds the chance that a later one is new."""
        if isinstance(job.plugin, PaidSampler) or job.upstream[1:] or _is_tuned(job):
            return 1
        with self._failing(job):
            owner = self.context(self._by_label[job.sampler_label]).owner
            counts = self.services.cache.run(next(self._pieces(job)).task, owner)[0]["counts"]
            return float((counts == 1).sum() / max(1, counts.sum()))
        return 0

    def _finish(self, job: Job) -> bool:
        """Get a job's reads if that needs no purchase and, in a dry run, no sampling."""
        paid = [self.ledger.purchase_of[one] for one in job.upstream if one in self.ledger.purchase_of]
        if not all(purchase.complete for purchase in paid) or not (self.services.store.writable or self.is_stored(job)):
            return False
        self.fetch([job])
        return not job.failed

    def is_stored(self, job: Job) -> bool:
        """Whether it needs no sampling and no purchase."""
        if job.failed or not all(map(self.is_stored, job.upstream[1:])):
            return False
        if isinstance(job.plugin, PaidSampler):
            return self.ledger.purchase_of[job].complete
        if job.upstream[1:]:
            self.fetch(job.upstream[1:])
        if _is_tuned(job):
            try:
                with self.services.cache.stored_only():
                    self._tune(job)
            except NotStoredError:
                return False
        owner = self.context(self._by_label[job.sampler_label]).owner
        return all(self.services.store.has(Cache.name(piece.task.key, owner)) for piece in self._pieces(job))


def _is_tuned(job: Job) -> bool:
    return type(job.plugin).tune is not Sampler.tune


def with_sources(jobs: Iterable[Job]) -> list[Job]:
    """The jobs and all that they start from, sources first."""
    return sorted(dict.fromkeys(one for job in jobs for one in job.upstream), key=lambda job: len(job.upstream))


def takes(cell: Cell[Any], landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
    """Those of the landscapes that a sampler or metric selects, and its sources too."""
    for source in cell.sources.values():
        landscapes = takes(source, landscapes)
    taken = set(cell.plugin.select(landscapes)) if landscapes else set()
    return [landscape for landscape in landscapes if landscape in taken]

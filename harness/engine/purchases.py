"""One job's paid reads: which calls serve it, which are still due, and which the service has already."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from harness.api.context import Context, Services
from harness.api.jobs import Job
from harness.api.paid import Answer, Call, Order, PaidSampler
from harness.api.sampler import shared_starts
from harness.base.arrays import Array
from harness.base.errors import HarnessError
from harness.base.keys import digest, seed_from
from harness.compute.tasks import Task
from harness.engine.journal import Entry, Shelf, State, already_bought, as_labelled, format_1_label, prefix_of
from harness.engine.sampling import Piece, admitted
from harness.engine.starts import Inherited, few_starts, rows_of_reads
from harness.models.landscape import Landscape
from harness.models.states import Reads
from harness.storage.store import Record

_USABLE = (State.ANSWERED, State.LISTED, State.DUE)


def shelf_key(landscape: Landscape, sampler: PaidSampler, repeat: int, seed: int) -> str:
    """Where a job's calls are filed. Changing this would make every user buy them again."""
    clamps = landscape.held if landscape.clamps else None
    return "s" + digest(
        "shelf", sampler.name, landscape.model.coefficient_key, clamps, sampler.grouping(), repeat, seed
    )


def _share(reads: Reads, count: int, seed: int) -> Reads:
    """A random `count` of a call's reads: its answer may be sorted by energy."""
    rows = rows_of_reads(reads)
    if count == len(rows):
        return reads
    counts = np.bincount(np.random.default_rng(seed).permutation(rows)[:count], minlength=len(reads) + 1)
    kept, part = np.flatnonzero(counts[:-1]), count / len(rows)
    return dataclasses.replace(
        reads,
        states=reads.states[kept],
        counts=counts[kept],
        discarded=int(counts[-1]),
        seconds=(reads.seconds or 0) * part,
        violations=round(reads.violations * part),
    )


@dataclass(eq=False)
class Purchase:
    job: Job
    sampler: PaidSampler
    place: str
    source: str | None
    """The identity of the sampler that it starts from."""
    services: Services
    context: Context
    basis: Context
    """The context that built its landscape."""
    shelf: Shelf = field(init=False)
    earlier: list[Entry] = field(default_factory=list)
    """Calls of format 1."""
    starts: Array | None = None
    taken: list[tuple[Entry, int]] = field(default_factory=list)
    """The calls that serve it, each with how many of its reads."""

    @property
    def entries(self) -> list[Entry]:
        return [*self.earlier, *self.shelf.entries]

    @property
    def due(self) -> list[Entry]:
        return [entry for entry, _ in self.taken if entry.state is State.DUE]

    @property
    def complete(self) -> bool:
        return sum(reads for entry, reads in self.taken if entry.state is State.ANSWERED) == self.sampler.reads

    @property
    def missing(self) -> int:
        return self.sampler.reads - sum(reads for _, reads in self.taken)

    def _order(self) -> Order:
        seed = seed_from(self.shelf.folder)
        return Order(self.job.landscape, self.sampler.reads, 0, seed, source=self.source, starts=self.starts)

    def _pick(self) -> None:
        usable = [entry for entry in self.entries if entry.state in _USABLE]
        counts = self.sampler.choose(self._order(), [entry.call for entry in usable])
        self.taken = [(entry, reads) for entry, reads in zip(usable, counts, strict=True) if reads]

    def choose(self, finish: Callable[[Job], bool]) -> None:
        """Take what is there. `finish` gets a job's reads, unless that has to wait for purchases."""
        self._pick()
        if self.missing and self.starts is None and (source := self.job.source) and finish(source):
            self.starts = few_starts(source, shared_starts(self.sampler) or self.sampler.reads, self._order().seed)
            self._pick()

    def _estimate(self, order: Order) -> list[Call]:
        calls = list(self.sampler.estimate(order, self.context))
        if sum(call.reads for call in calls) != order.reads or not all(call.seconds >= 0 for call in calls):
            raise HarnessError(f"estimate must give calls of {order.reads} reads in all, each with its seconds")
        return calls

    def calls_for_all(self) -> list[Call]:
        """What buying all its reads would take."""
        return self._estimate(self._order())

    def plan(self) -> None:
        """Add calls for the reads that are missing."""
        if self.missing:
            owned, have = [entry.call for entry, _ in self.taken], self.sampler.reads - self.missing
            rest = {"reads": self.missing, "first": have, "owned": owned, "previous": owned[-1] if owned else None}
            calls = self._estimate(dataclasses.replace(self._order(), **rest))  # type: ignore[arg-type]
            self.taken += [(self.shelf.add(call, self.sampler.name), call.reads) for call in calls]

    def journal(self, entry: Entry) -> None:
        for context in (self.basis, self.context):  # the checkpoints, and the embedding
            context.keep_results()
        entry.write()

    def _at_service(self, family: str, next_prefix: str) -> Iterator[tuple[str, Answer | None]]:
        """Labels that this store lacks, with their answers where finding one meant fetching it."""
        labels = self.sampler.listed(family)
        if labels is None and (answer := self.sampler.recover(next_prefix, None)):
            yield answer.label, answer
        known = {entry.label for entry in self.entries if entry.state in (State.ANSWERED, State.LISTED, State.OPEN)}
        yield from ((label, None) for label in labels or () if label not in known)

    def _adopt(self, call: Call, label: str, answer: Answer | None) -> bool:
        if not self.services.store.writable:
            self.shelf.add(call, self.sampler.name, label).state = State.LISTED
            return True
        if answer := answer or self.sampler.recover(label, None):
            self.journal(entry := self.shelf.add(call, self.sampler.name, label))
            entry.keep(answer)
        return answer is not None

    def look_up(self, format_1_key: str) -> bool:
        """Take calls like the due ones that were bought into another store; false if the service has none."""
        found, due = False, self.due
        for entry in due:
            for label, answer in self._at_service(self.shelf.family(entry.call), prefix_of(entry.label)):
                found |= self._adopt(as_labelled(entry.call, label), label, answer)
        if not due or self.source or self.earlier:
            return found
        family = f"harness-{format_1_key}-"
        calls: dict[str, Call] = {}
        adopted = sum(entry.label.startswith(family) for entry in self.shelf.entries)
        for label, answer in self._at_service(family, f"{family}{adopted}-"):
            if not calls:
                planned = self._estimate(dataclasses.replace(self._order(), seed=seed_from(format_1_key)))
                calls = {format_1_label(format_1_key, index, call): call for index, call in enumerate(planned)}
            if label not in calls:
                raise already_bought(label)
            found |= self._adopt(calls[label], label, answer)
        return found

    def _decode(self, entry: Entry, count: int, inherited: Inherited) -> Record:
        landscape, answer = self.job.landscape, entry.answer()
        reads = admitted(landscape, self.sampler.decode(landscape, entry.call, answer), entry.call.reads)
        reads = dataclasses.replace(reads, seconds=answer.seconds, clock="device")
        return inherited.added_to(_share(reads, count, seed_from(entry.label)))

    def pieces(self) -> Iterator[Piece]:
        """Decoding is free, so it may be done again with other settings."""
        if not self.complete:
            raise HarnessError("its reads were not bought")
        self.job.paid_calls = frozenset(entry.label for entry, _ in self.taken)
        for index, (entry, count) in enumerate(self.taken):
            inherited = Inherited(0, 0, None, None)
            if source := self.job.source:
                starts = shared_starts(self.sampler) or self.sampler.reads
                inherited = Inherited.of(source.stats, starts * count / self.sampler.reads)
            raw = self.services.store.path(entry.name("answer"))
            free = {key: value for key, value in self.sampler.changed().items() if key in self.sampler.free_keys}
            key = digest("decoded reads", entry.label, raw, count, free, inherited)
            yield Piece(Task(key, self._decode, (entry, count, inherited), on_driver=True), index)

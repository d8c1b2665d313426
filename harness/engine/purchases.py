"""One job's paid calls, and the journal that keeps them from being bought twice."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.api.context import Context, Services
from harness.api.jobs import Job
from harness.api.paid import Answer, Call, Order, PaidSampler
from harness.base.errors import PLUGIN_FAULTS, HarnessError, describe
from harness.base.keys import digest, seed_from
from harness.compute.tasks import Task
from harness.engine.sampling import Piece, admitted
from harness.models.landscape import Landscape
from harness.storage.store import DamagedError, Record


def purchase_key(landscape: Landscape, sampler: PaidSampler, repeat: int, seed: int) -> str:
    """Names a job's paid reads. Changing this would make every user buy them again."""
    clamps = landscape.held if landscape.clamps else None
    return digest("purchase", sampler.name, landscape.model.coefficient_key, clamps, sampler.physical(), repeat, seed)


def _flatten(value: Call | Answer, nested: str, **more: Any) -> Record:
    record = {name: getattr(value, name) for name in value.__dataclass_fields__}
    return {f"{nested}.{name}": item for name, item in record.pop(nested).items()} | record | more


def _restore(cls: Any, nested: str, record: Record) -> Any:
    inner = {name.removeprefix(f"{nested}."): item for name, item in record.items() if name.startswith(f"{nested}.")}
    return cls(**{name: record[name] for name in cls.__dataclass_fields__ if name != nested}, **{nested: inner})


@dataclass(eq=False)
class Purchase:
    """The calls of one purchase key. Jobs that differ in free settings share it."""

    key: str
    sampler: PaidSampler
    place: str
    services: Services
    context: Context
    basis: Context
    """The context that built its landscape."""
    jobs: list[Job] = field(default_factory=list)
    answered: int = 0
    """How many calls have a stored answer. They are made in order."""
    due: list[Call] = field(default_factory=list)

    def _name(self, index: int, part: str) -> str:
        return f"paid/calls/{self.key}/{index}-{part}"

    def _prefix(self, index: int) -> str:
        return f"harness-{self.key}-{index}-"

    def _label(self, index: int, call: Call) -> str:
        return self._prefix(index) + digest(call.reads, call.setup)[:8]

    def _journal(self, call: Call, receipt: str | None) -> None:
        for context in (self.basis, self.context):  # the checkpoints, and the embedding
            self.services.cache.pin(context.results)
            context.results.clear()
        record = _flatten(call, "setup", receipt=receipt, sent=time.time())
        self.services.store.write(self._name(self.answered, "call"), record)

    def _keep(self, call: Call, answer: Answer) -> None:
        if answer.label != self._label(self.answered, call):
            raise HarnessError(
                f"these reads were already bought as '{answer.label}', with a set-up (such as an embedding) that "
                "this store lacks. Use the results folder that bought them, or change the suite's seed to buy new ones"
            )
        self.services.store.write(self._name(self.answered, "answer"), _flatten(answer, "data"))
        self.answered += 1

    def _resume(self) -> Call | None:
        """The next journalled call, if it has an answer here or at the service."""
        store, index = self.services.store, self.answered
        try:
            entry = store.read(self._name(index, "call"))
        except DamagedError as error:
            raise HarnessError(f"{error}. It records a paid call, which is not bought again: restore it") from None
        had_answer = store.has(self._name(index, "answer"))
        if entry is None:
            if had_answer:
                raise HarnessError(f"{store.path(self._name(index, 'call'))} is missing; restore it from a backup")
            return None
        call: Call = _restore(Call, "setup", entry)
        damage = None
        try:
            if store.read(self._name(index, "answer")) is not None:
                self.answered += 1
                return call
        except DamagedError as error:
            damage = f"{error}. It holds paid reads"
        if entry["receipt"] is None:
            time.sleep(
                min(max(0, entry["sent"] + self.sampler.settle_seconds - time.time()), self.sampler.settle_seconds)
            )
        try:
            answer = self.sampler.recover(self._prefix(index), entry["receipt"])
        except HarnessError as error:
            raise (HarnessError(f"{damage}, which could not be fetched again: {error}") if damage else error) from None
        if answer is None:
            if damage:
                raise HarnessError(f"{damage} that the service no longer has; they are not bought again")
            return None
        self._keep(call, answer)
        self.context.note(f"{damage or 'A call was cut off'}; its answer was fetched again at no charge.")
        return call

    def quote(self) -> None:
        """Find what is bought already, and estimate the rest."""
        have, previous = 0, None
        while have < self.sampler.reads and (call := self._resume()) is not None:
            have, previous = have + call.reads, call
        if have < self.sampler.reads:
            order = Order(self.jobs[0].landscape, self.sampler.reads - have, have, seed_from(self.key), previous)
            due = list(self.sampler.estimate(order, self.context))
            if sum(call.reads for call in due) != order.reads or not all(call.seconds >= 0 for call in due):
                raise HarnessError(f"estimate must give calls of {order.reads} reads in all, each with its seconds")
            self.due = due

    def look_up(self) -> bool:
        """Take the next due call's answer from the service, if it was bought into another store."""
        answer = self.sampler.recover(self._prefix(self.answered), None)
        if answer is not None:
            call = self.due.pop(0)
            if answer.label == self._label(self.answered, call):
                self._journal(call, None)
            self._keep(call, answer)
        return answer is not None

    def buy_next(self) -> float:
        """Submit the next due call; returns its charge."""
        call = self.due[0]
        self._journal(call, None)
        label = self._label(self.answered, call)
        try:
            answer = self.sampler.submit(self.jobs[0].landscape, call, label, lambda id_: self._journal(call, id_))
        except PLUGIN_FAULTS as error:
            raise HarnessError(
                f"{describe(error)}. Run the suite again: if the call went through, its answer is fetched, not bought"
            ) from None
        self._keep(call, answer)
        self.due.pop(0)
        return answer.seconds

    def _decode(self, job: Job, index: int) -> Record:
        entry, raw = (self.services.store.read(self._name(index, part)) for part in ("call", "answer"))
        call, answer = _restore(Call, "setup", entry or {}), _restore(Answer, "data", raw or {})
        sampler: Any = job.plugin
        reads = admitted(job.landscape, sampler.decode(job.landscape, call, answer), call.reads)
        return dataclasses.replace(reads, seconds=answer.seconds, clock="device").to_record()

    def pieces(self, job: Job) -> Iterator[Piece]:
        """Decoding is free, so it may be done again with other settings."""
        for index in range(self.answered):
            raw = self.services.store.path(self._name(index, "answer"))
            key = digest("decoded reads", self.key, index, raw, job.plugin.identity())
            yield Piece(Task(key, self._decode, (job, index), on_driver=True), index)

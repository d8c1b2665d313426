"""Buying reads: never over the budget, and never twice."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError, InputError, describe
from harness.jobs import Job
from harness.keys import digest, seed_from
from harness.landscape import Landscape
from harness.paid import Answer, Call, Order, PaidSampler
from harness.sampling import admitted
from harness.store import DamagedError, Record
from harness.suite import Suite
from harness.tasks import Context, Task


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
    context: Context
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
        for view in (self.jobs[0].site.context, self.context):  # the checkpoints, and the embedding
            view.pin()
        record = _flatten(call, "setup", receipt=receipt, sent=time.time())
        self.context.store.write(self._name(self.answered, "call"), record)

    def _keep(self, call: Call, answer: Answer) -> None:
        if answer.label != self._label(self.answered, call):
            raise HarnessError(
                f"these reads were already bought as '{answer.label}', with a set-up (such as an embedding) that "
                "this store lacks. Use the results folder that bought them, or change the suite's seed to buy new ones"
            )
        self.context.store.write(self._name(self.answered, "answer"), _flatten(answer, "data"))
        self.answered += 1

    def _resume(self) -> Call | None:
        """The next journalled call, if it has an answer here or at the service."""
        store, index = self.context.store, self.answered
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
        except Exception as error:
            raise HarnessError(
                f"{describe(error)}. Run the suite again: if the call went through, its answer is fetched, not bought"
            ) from None
        self._keep(call, answer)
        self.due.pop(0)
        return answer.seconds

    def fail(self, error: Exception) -> None:
        self.due = []
        for job in self.jobs:
            job.fail(self.context, error)

    def _decode(self, job: Job, index: int) -> Record:
        entry, raw = (self.context.store.read(self._name(index, part)) for part in ("call", "answer"))
        call, answer = _restore(Call, "setup", entry or {}), _restore(Answer, "data", raw or {})
        sampler: Any = job.cell.plugin
        reads = admitted(job.landscape, sampler.decode(job.landscape, call, answer), call.reads)
        return dataclasses.replace(reads, seconds=answer.seconds, clock="device").to_record()

    def tasks(self, job: Job) -> Iterator[Task]:
        """Decoding is free, so it may be done again with other settings."""
        for index in range(self.answered):
            raw = self.context.store.path(self._name(index, "answer"))
            key = digest("decoded reads", self.key, index, raw, job.cell.plugin.identity())
            yield Task(key, self._decode, (job, index), on_driver=True)


class Ledger:
    """All the purchases of one run."""

    def __init__(self, suite: Suite, jobs: Sequence[Job], context: Context) -> None:
        self._suite, self._context = suite, context
        self.spent = 0.0
        self.of_job: dict[Job, Purchase] = {}
        by_key: dict[str, Purchase] = {}
        for job in jobs:
            if isinstance(sampler := job.cell.plugin, PaidSampler):
                key = purchase_key(job.landscape, sampler, job.repeat, suite.header.seed)
                self.of_job[job] = by_key.setdefault(key, Purchase(key, sampler, context.for_plugin(sampler)))
                by_key[key].jobs.append(job)
        self.purchases = list(by_key.values())

    @property
    def calls(self) -> int:
        return sum(len(purchase.due) for purchase in self.purchases)

    @property
    def seconds(self) -> float:
        return sum(call.seconds for purchase in self.purchases for call in purchase.due)

    def _each(self) -> Iterator[Purchase]:
        for purchase in self.purchases:
            self._context.workers.check()
            yield purchase

    def quote(self, always_look_up: bool) -> None:
        """Work out what this run would buy. Nothing is charged."""
        for step in (Purchase.quote, self._look_up_all):
            for purchase in self._each():
                try:
                    step(purchase)
                except InputError as error:
                    raise InputError(f"{self._suite.source}: {purchase.jobs[0].cell.place} {error}") from None
                except Exception as error:
                    purchase.fail(error)
            if not always_look_up and self.seconds <= self._suite.header.qpu_budget:
                break  # each call is looked up before it is sent anyway

    @staticmethod
    def _look_up_all(purchase: Purchase) -> None:
        while purchase.due and purchase.look_up():
            pass

    def shortfall(self) -> str | None:
        """What to tell the user if the budget does not cover the run."""
        budget = self._suite.header.qpu_budget
        if not self.calls or 0 < budget >= self.seconds:
            return None
        enough = max(0.01, round(self.seconds * 1.05 + 0.005, 2))
        return (
            f"{self._suite.source}: this run would buy {self.calls:,} calls, about {self.seconds:.3f} s of QPU time, "
            f"but qpu_budget is {budget:g} s. Nothing was submitted. To allow it, add --set qpu_budget={enough:g}"
        )

    def settle(self) -> None:
        """Buy what is missing, unless that would pass the budget."""
        with contextlib.closing(self):
            self.quote(always_look_up=False)
            if message := self.shortfall():
                raise InputError(message)
            self._buy()

    def _buy(self) -> None:
        budget, overrun = self._suite.header.qpu_budget, 1.0
        if self.calls:
            self._context.progress("Paid calls", more=self.calls)
        for purchase in self._each():
            try:
                while purchase.due:
                    self._context.workers.check()
                    estimate = purchase.due[0].seconds
                    if not purchase.look_up():
                        if self.spent >= budget or self.spent + estimate * overrun > budget * (1 + 1e-9):
                            raise HarnessError(
                                f"stopped at {self.spent:.3f} s, since the next call would pass qpu_budget = "
                                f"{budget:g}. What was bought is kept: run again to buy the rest"
                            )
                        self.spent += estimate  # it stands if the call's fate stays unknown
                        charge = purchase.buy_next()
                        self.spent += charge - estimate
                        overrun = max(overrun, charge / estimate if estimate else 1)
                    self._context.progress("Paid calls", done=1)
            except Exception as error:
                purchase.fail(error)

    def close(self) -> None:
        for sampler in {id(purchase.sampler): purchase.sampler for purchase in self.purchases}.values():
            sampler.close()

"""The one budget of a run, and all its purchases: never over the budget, and never twice."""

import contextlib
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import platformdirs

from harness.api.context import Context, Services
from harness.api.jobs import Job
from harness.api.paid import ForgottenError, PaidSampler, RefusedError
from harness.base.errors import PLUGIN_FAULTS, HarnessError, InputError, describe
from harness.engine.format_1 import Format1
from harness.engine.journal import Entry, Shelf, State, prefix_of, unsettled_folders
from harness.engine.purchases import Purchase, shelf_key
from harness.storage.files import locked
from harness.suite.schema import Cell, Suite

_MOST_CHANGES = 3  # of the device, without a call answered between them
Step = Sequence[tuple[Job, Cell[Any]]]
"""The jobs of one step of a stream."""


class Reservation(NamedTuple):
    """A job like those that a stream will have at each of its steps, with what one costs."""

    job: Job
    steps: int
    calls: int
    seconds: float
    device: str | None


class Ledger:
    """`fail` fails a job. `finish` gets a job's reads, and is false if that has to wait for purchases."""

    def __init__(
        self,
        suite: Suite,
        services: Services,
        fail: Callable[[Job, BaseException], None],
        finish: Callable[[Job], bool],
    ) -> None:
        self._suite, self._services, self._fail, self._finish = suite, services, fail, finish
        self.spent = 0.0
        self._overrun = 1.0  # the worst ratio so far of a charge to its estimate
        self.purchase_of: dict[Job, Purchase] = {}
        self._shelves: dict[str, Shelf] = {}
        self._format_1 = Format1(services.store, self._shelf, suite.header.seed)
        self._held = contextlib.ExitStack()
        self._in_session = False  # whether it has the lock, and has looked at the service
        self._stopped_by: BaseException | None = None
        self._used: dict[object, PaidSampler] = {}
        self._trail: Sequence[str] = ()
        self.reserved: list[Reservation] = []

    def add(self, job: Job, cell: Cell[Any], basis: Context) -> None:
        sampler: Any = job.plugin
        source = cell.sources["after"].identity if job.source else None
        context = Context(self._services, sampler)
        self.purchase_of[job] = Purchase(job, sampler, cell.place, source, self._services, context, basis)

    @property
    def purchases(self) -> list[Purchase]:
        """Those that have not failed, sources first."""
        alive = (purchase for job, purchase in self.purchase_of.items() if not job.failed)
        return sorted(alive, key=lambda purchase: len(purchase.job.upstream))

    @property
    def due(self) -> dict[Entry, Purchase]:
        """The calls to buy, each with the first job that needs it."""
        due: dict[Entry, Purchase] = {}
        for purchase in self.purchases:
            due |= {entry: purchase for entry in purchase.due if entry not in due}
        return due

    def _shelf(self, folder: str) -> Shelf:
        if folder not in self._shelves:
            self._shelves[folder] = Shelf(self._services.store, folder)
        return self._shelves[folder]

    @contextlib.contextmanager
    def _blame(self, *purchases: Purchase) -> Iterator[None]:
        """Until money is spent, bad input refuses the suite. Any other fault fails these jobs alone."""
        self._services.workers.check()
        try:
            with self._services.log.doing(str(purchases[0].job)):
                yield
        except PLUGIN_FAULTS as error:
            if isinstance(error, InputError) and not self.spent:
                raise InputError(f"{self._suite.source}: {purchases[0].place} {error}") from None
            for purchase in purchases:
                self._fail(purchase.job, error)

    def _stop(self, error: BaseException) -> None:
        self._stopped_by = error
        for purchase in self.purchases:
            if not purchase.complete:
                self._fail(purchase.job, error)

    def _read_journal(self) -> None:
        by_sampler: dict[object, list[Purchase]] = {}
        for purchase in self.purchases:
            job = purchase.job
            with self._blame(purchase):
                key = shelf_key(job.landscape, purchase.sampler, job.repeat, self._suite.header.seed)
                purchase.shelf = self._shelf(key)
                if not job.source:
                    purchase.earlier = self._format_1.find(job.landscape, purchase.sampler, job.repeat)
                by_sampler.setdefault(job.sampler_label, []).append(purchase)
        for label, group in by_sampler.items():
            with self._blame(*group):
                calls = [entry.call for one in group for entry in one.entries if entry.state is not State.VOID]
                calls += [entry.call for folder in self._trail for entry in self._shelf(folder).entries]
                self._used[label] = group[0].sampler  # to be closed, even if this fails
                self._used[label] = bound = group[0].sampler.bind(calls)
                for purchase in group:
                    purchase.sampler = bound.model_copy(update={"reads": purchase.sampler.reads})

    def _trace(self, entry: Entry, sampler: PaidSampler) -> float | None:
        """Fetch a call's answer and return its charge, or None if the service certainly has none."""
        if entry.receipt is None:
            time.sleep(min(max(0, entry.sent + sampler.settle_seconds - time.time()), sampler.settle_seconds))
        try:
            answer = sampler.trace(entry.call, prefix_of(entry.label), entry.receipt, entry.sent)
            if answer is None and entry.damage:
                raise ForgottenError("the service has no such call")
        except ForgottenError as error:
            lost = f"{entry.damage}, and cannot be fetched again" if entry.damage else "it has no answer here"
            out = shlex.quote(str(self._services.store.root.parent))
            raise ForgottenError(
                f"the call '{entry.label}' may have been charged, but {lost}: {error}. Nothing was bought in its "
                f"place. Restore the store from a backup or, to buy its {entry.call.reads:,} reads again, run: "
                f"harness store write-off {entry.folder}/{entry.index} {out}"
            ) from None
        if answer is None:
            return None
        entry.keep(answer)
        self._services.log.note(f"{entry.damage or 'A call was cut off'}; its answer was fetched again at no charge.")
        return answer.seconds

    def _settle_open_calls(self) -> None:
        """Other suites' too, since each new call pushes an old one out of the service's memory."""
        wanting = [purchase for purchase in self.purchases if purchase.missing]
        ours = {entry: purchase.sampler for purchase in wanting for entry in purchase.entries}
        samplers = {purchase.sampler.name: purchase.sampler for purchase in wanting}
        others = []
        for folder in () if self._in_session else unsettled_folders(self._services.store):
            with contextlib.suppress(HarnessError):  # damage is reported by the suite that needs it
                others += [entry for entry in self._shelf(folder).entries if entry not in ours]
        for entry in others:
            for sampler in (one for name, one in samplers.items() if entry.plugin in (name, None)):
                with contextlib.suppress(ForgottenError):
                    if entry.state is State.OPEN and self._trace(entry, sampler) is None and entry.plugin:
                        entry.make_void("the service has no such call")
        forgotten = []
        for entry, sampler in ours.items():
            try:
                if entry.state is State.OPEN and self._trace(entry, sampler) is None:
                    entry.make_void("the service has no such call")
            except ForgottenError as error:
                forgotten.append(error)
        if forgotten:
            self._choose(plan=False)
            raise forgotten[0]

    def _choose(self, plan: bool) -> None:
        for shelf in self._shelves.values():
            shelf.drop_plans()
        for purchase in self.purchases:
            with self._blame(purchase):
                purchase.choose(self._finish)
                if plan:
                    purchase.plan()

    def _plan(self) -> None:
        """Work out the due calls, less those that the service still has from another store."""
        found = True
        while found:
            found = False
            self._choose(plan=True)
            for purchase in self.purchases:
                with self._blame(purchase):
                    job = purchase.job
                    found |= purchase.look_up(self._format_1.key(job.landscape, purchase.sampler, job.repeat))

    def quote(self) -> None:
        """Work out what this run would buy. Nothing is charged, and a finished suite needs no service."""
        self._read_journal()
        self._choose(plan=False)
        if not any(purchase.missing for purchase in self.purchases):
            return
        if self._services.store.writable and not self._in_session:
            path = platformdirs.user_state_path("sampler-harness") / "buying.lock"
            self._held.enter_context(
                locked(path, lambda: self._services.log.say("Waiting for another run that is buying."))
            )
        for purchase in () if self._in_session else self.purchases:
            purchase.sampler.refresh()
        try:
            self._settle_open_calls()
        except InputError as error:
            raise InputError(f"{self._suite.source}: {error}") from None
        except PLUGIN_FAULTS as error:
            self._stop(error)
        self._in_session = True
        self._plan()

    def shortfall(self) -> str | None:
        """What to tell the user if the budget does not cover the run."""
        budget, due = self._suite.header.qpu_budget, self.due
        calls = len(due) + sum(one.steps * one.calls for one in self.reserved)
        seconds = sum(entry.call.seconds for entry in due) + sum(one.steps * one.seconds for one in self.reserved)
        if not calls or 0 < budget >= seconds:
            return None
        enough = max(0.01, round(seconds * 1.05 + 0.005, 2))
        return (
            f"{self._suite.source}: this run would buy {calls:,} calls, about {seconds:.3f} s of QPU time, "
            f"but qpu_budget is {budget:g} s. Nothing was submitted. To allow it, add --set qpu_budget={enough:g}"
        )

    def _buy(self, entry: Entry, purchase: Purchase) -> None:
        budget, estimate, sampler = self._suite.header.qpu_budget, entry.call.seconds, purchase.sampler
        if self.spent >= budget or self.spent + estimate * self._overrun > budget * (1 + 1e-9):
            raise HarnessError(
                f"stopped at {self.spent:.3f} s, since the next call would pass qpu_budget = {budget:g}. "
                "What was bought is kept: run again to buy the rest"
            )
        entry.call = sampler.about_to_send(entry.call)
        purchase.journal(entry)
        self.spent += estimate  # it stands if the call's fate stays unknown
        charge: float | None
        try:
            answer = sampler.submit(purchase.job.landscape, entry.call, entry.label, entry.write)
        except RefusedError as error:
            self.spent -= estimate
            entry.make_void(str(error))
            raise
        except PLUGIN_FAULTS as error:
            charge = None
            with contextlib.suppress(*PLUGIN_FAULTS):
                charge = None if entry.receipt else self._trace(entry, sampler)
            if charge is None:
                raise HarnessError(
                    f"{describe(error)}. Run the suite again soon: if the call went through, its answer is fetched, "
                    "not bought"
                ) from None
        else:
            entry.keep(answer)
            charge = answer.seconds
        self.spent += charge - estimate
        self._overrun = max(self._overrun, charge / estimate if estimate else 1)

    def _buy_all(self) -> None:
        """Generation by generation, since a job with `after` needs its source's reads."""
        log, changes, counted = self._services.log, 0, 0
        while due := self.due:
            log.progress("Paid calls", more=len(due) - counted)
            counted, depth = len(due), min(len(purchase.job.upstream) for purchase in due.values())
            for entry, purchase in due.items():
                if len(purchase.job.upstream) > depth:
                    break
                self._services.workers.check()
                if purchase.job.source and purchase.starts is None:
                    self._fail(
                        purchase.job, HarnessError(f"it starts from {purchase.job.source.sampler}, which failed")
                    )
                    continue
                try:
                    with log.doing(f"the call '{entry.label}' of {purchase.job}"):
                        self._buy(entry, purchase)
                except RefusedError as error:
                    if not error.plan_again or (changes := changes + 1) > _MOST_CHANGES:
                        raise
                    log.note(str(error))
                    break
                changes, counted = 0, counted - 1
                log.progress("Paid calls", done=1)
            self._plan()

    def _buy_due(self) -> None:
        if self._stopped_by:  # in another stream, whose open call must not be pushed off the service's list
            self._stop(self._stopped_by)
        try:
            self._buy_all()
        except PLUGIN_FAULTS as error:
            self._stop(error)

    def check_budget(self) -> None:
        self.quote()
        if message := self.shortfall():
            raise InputError(message)

    def settle(self) -> None:
        """Buy what is missing, unless that would pass the budget. A call that fails ends the buying."""
        with contextlib.closing(self):
            if self.spent:  # by streams, after the whole run was costed
                self.quote()
            else:
                self.check_budget()
            self._buy_due()

    @contextlib.contextmanager
    def _only(self, step: Step, basis: Context, trail: Sequence[str]) -> Iterator[None]:
        """Streams run while the landscapes are built, before any other job is entered."""
        for job, cell in step:
            if isinstance(job.plugin, PaidSampler):
                self.add(job, cell, basis)
        self._trail = list(trail)
        try:
            yield
        finally:
            self.forget_jobs()

    def forget_jobs(self) -> None:
        self.purchase_of, self._shelves, self._trail = {}, {}, ()

    def reserve(self, step: Step, steps: int, trail: Sequence[str]) -> None:
        """Count so many steps like this one in the run's estimate."""
        with self._only(step, Context(self._services, step[0][0].plugin), trail):
            self._read_journal()
            for job, _ in step:
                if job.failed:
                    raise HarnessError(f"{job.sampler} cannot be costed")
                purchase = self.purchase_of.get(job)
                calls, device = (purchase.calls_for_all(), purchase.sampler.device_name()) if purchase else ([], None)
                self.reserved.append(Reservation(job, steps, len(calls), sum(call.seconds for call in calls), device))

    @contextlib.contextmanager
    def step(self, step: Step, basis: Context, trail: list[str]) -> Iterator[None]:
        """Buy one step's reads, which can be fetched inside. `trail` names the last step's calls, and then these."""
        with self._only(step, basis, trail):
            self.quote()
            self._buy_due()
            trail[:] = [purchase.shelf.folder for purchase in self.purchases]
            yield

    def close(self) -> None:
        self._in_session = False
        with self._held:
            while self._used:
                self._used.popitem()[1].close()

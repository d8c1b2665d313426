"""The one budget of a run, and all its purchases."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from harness.api.context import Context, Services
from harness.api.jobs import Job
from harness.base.errors import PLUGIN_FAULTS, HarnessError, InputError
from harness.engine.purchases import Purchase, purchase_key
from harness.engine.sampling import Piece
from harness.suite.schema import Suite


class Ledger:
    """All the purchases of one run."""

    def __init__(self, suite: Suite, services: Services, fail: Callable[[Job, BaseException], None]) -> None:
        self._suite, self._services, self._fail_job = suite, services, fail
        self.spent = 0.0
        self.purchase_of: dict[Job, Purchase] = {}
        self._by_key: dict[str, Purchase] = {}

    def add(self, job: Job, place: str, basis: Context) -> None:
        sampler: Any = job.plugin
        key = purchase_key(job.landscape, sampler, job.repeat, self._suite.header.seed)
        if key not in self._by_key:
            self._by_key[key] = Purchase(key, sampler, place, self._services, Context(self._services, sampler), basis)
        self.purchase_of[job] = self._by_key[key]
        self._by_key[key].jobs.append(job)

    def pieces(self, job: Job) -> Iterator[Piece]:
        return self.purchase_of[job].pieces(job)

    def _fail(self, purchase: Purchase, error: BaseException) -> None:
        purchase.due = []
        for job in purchase.jobs:
            self._fail_job(job, error)

    @property
    def purchases(self) -> list[Purchase]:
        return list(self._by_key.values())

    @property
    def calls(self) -> int:
        return sum(len(purchase.due) for purchase in self.purchases)

    @property
    def seconds(self) -> float:
        return sum(call.seconds for purchase in self.purchases for call in purchase.due)

    def _each(self) -> Iterator[Purchase]:
        for purchase in self.purchases:
            self._services.workers.check()
            yield purchase

    def quote(self, always_look_up: bool) -> None:
        """Work out what this run would buy. Nothing is charged."""
        for step in (Purchase.quote, self._look_up_all):
            for purchase in self._each():
                try:
                    step(purchase)
                except InputError as error:
                    raise InputError(f"{self._suite.source}: {purchase.place} {error}") from None
                except PLUGIN_FAULTS as error:
                    self._fail(purchase, error)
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
            self._services.log.progress("Paid calls", more=self.calls)
        for purchase in self._each():
            try:
                while purchase.due:
                    self._services.workers.check()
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
                    self._services.log.progress("Paid calls", done=1)
            except PLUGIN_FAULTS as error:
                self._fail(purchase, error)

    def close(self) -> None:
        for sampler in {id(purchase.sampler): purchase.sampler for purchase in self.purchases}.values():
            sampler.close()

"""A dry run. It builds the landscapes in memory, and writes and buys nothing."""

import contextlib
from dataclasses import dataclass

from harness.api.registry import Registry
from harness.compute.log import Failure
from harness.engine.capacity import expected_seconds
from harness.engine.ledger import Ledger
from harness.engine.plan import make_plan
from harness.engine.reads import with_sources
from harness.engine.runner import Options, open_service
from harness.storage.store import Store
from harness.suite.schema import Suite

_STEP = 0.002  # seconds that a step of training adds


@dataclass
class Forecast:
    """What one sampler would do."""

    simulated: bool
    jobs: int = 0
    reads: int = 0
    stored: int = 0
    """Jobs that need no sampling."""
    calls: int = 0
    seconds: float = 0.0
    device: str | None = None
    work: float | None = 0.0
    """Seconds of one core for the jobs that are not stored, if the sampler can tell."""


def forecast(suite: Suite, registry: Registry, options: Options) -> tuple[dict[str, Forecast], list[Failure]]:
    with open_service(suite, registry, Store(options.out / "store", writable=False), options) as service:
        with contextlib.closing(ledger := service.ledger):
            (plan,) = service.services.workers.each(make_plan, [service])
            service.services.workers.each(Ledger.quote, [ledger])
            devices = {purchase.job.sampler: purchase.sampler.device_name() for purchase in ledger.purchases}
        lines: dict[str, Forecast] = {}
        jobs = with_sources(plan.jobs)
        for job, work in zip(jobs, expected_seconds(jobs), strict=True):
            line = lines.setdefault(job.sampler, Forecast(job.simulated, device=devices.get(job.sampler)))
            line.jobs += 1
            line.reads += job.plugin.count()
            if service.is_stored(job):
                line.stored += 1
            elif line.work is not None:
                line.work = None if work is None else line.work + work
        for job, steps, calls, seconds, device in ledger.reserved:
            line = lines.setdefault(f"{job.sampler}, in training", Forecast(job.simulated, device=device))
            line.jobs += steps
            line.reads += steps * job.plugin.count()
            line.calls += steps * calls
            line.seconds += steps * seconds
            each = job.plugin.seconds_per_read(job.landscape)
            line.work = None if each is None else (line.work or 0) + steps * (each * job.plugin.count() + _STEP)
        for entry, purchase in ledger.due.items():
            lines[purchase.job.sampler].calls += 1
            lines[purchase.job.sampler].seconds += entry.call.seconds
        if message := ledger.shortfall():
            service.services.log.note(message)
        return lines, service.services.log.failures

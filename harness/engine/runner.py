"""A whole run: plan, buy, sample, measure, write."""

import contextlib
import datetime
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.api.jobs import Job
from harness.api.registry import Registry, installed_versions
from harness.base.errors import HarnessError, InputError
from harness.base.labels import duration
from harness.compute.log import Log
from harness.compute.workers import Workers
from harness.engine.capacity import check_reads_fit, expected_seconds
from harness.engine.ledger import Ledger
from harness.engine.measuring import measure
from harness.engine.plan import Plan, make_plan
from harness.engine.provenance import make_manifest
from harness.engine.reads import ReadsService, with_sources
from harness.report.results import DrawableResults
from harness.results.folder import claim, folder_name, write_run
from harness.results.manifest import MANIFEST, Manifest, from_json, to_json
from harness.results.results import Results
from harness.results.tables import make_tables
from harness.storage.store import Store
from harness.suite.loading import SuiteLike, load_suite
from harness.suite.schema import Suite

_LONG = 300  # seconds


@dataclass(frozen=True)
class Options:
    out: Path
    workers: int | None = None
    scheduler: Any = None
    report: bool = True
    when_written: Callable[[Results], None] = lambda _: None
    """Called before the figures are drawn."""


@contextlib.contextmanager
def open_service(suite: Suite, registry: Registry, store: Store, options: Options) -> Iterator[ReadsService]:
    log = Log(registry.manager.hook)
    if options.workers is not None and options.workers < 1:
        raise InputError(f"workers must be at least 1, not {options.workers}")
    if options.scheduler is None:
        workers = Workers(options.workers, log.name_slow_work)
    else:
        from harness.compute.cluster import Cluster

        workers = Cluster(options.scheduler, options.workers, log.name_slow_work, installed_versions)
    with workers:
        try:
            claim(options.out / folder_name(suite.header.name))
            store.require_format(1)
        except HarnessError as error:
            raise InputError(str(error)) from None
        yield ReadsService(suite, store, workers, log)


def _look_ahead(jobs: list[Job], service: ReadsService) -> None:
    seconds = sum(filter(None, expected_seconds(with_sources(jobs)))) / service.services.workers.count
    if seconds > _LONG:
        service.services.log.say(f"Sampling takes about {duration(seconds)}, less whatever the store has.")
    check_reads_fit(jobs, service)


def _train_for_real(service: ReadsService) -> Plan:
    """The first plan had stand-ins for the landscapes that cost money. If the budget covers it all, make them."""
    service.ledger.check_budget()
    service.ledger.reserved.clear()
    service.ledger.forget_jobs()
    service.rehearsing = False
    service.services.log.failures.clear()  # they will happen again
    return make_plan(service)


def _compute(service: ReadsService, out: Path, waiting: Callable[[], None]) -> tuple[Manifest, dict[str, bytes]]:
    started, timings = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"), {}

    @contextlib.contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[name] = time.perf_counter() - start

    # Planning and buying are on the pool too, so that Ctrl-C need not wait for them and slow work is named.
    workers, ledger = service.services.workers, service.ledger
    with contextlib.ExitStack() as held:
        held.callback(ledger.close)
        with stage("plan"):
            (plan,) = workers.each(make_plan, [service])
            workers.each(lambda jobs: _look_ahead(jobs, service), [plan.jobs])
        if ledger.purchase_of or ledger.reserved:
            with stage("buy"):
                held.enter_context(service.services.store.lock("paid", waiting))
                if ledger.reserved:
                    (plan,) = workers.each(_train_for_real, [service])
                workers.each(Ledger.settle, [ledger])
    with stage("sample"):
        service.fetch(plan.jobs)
    with stage("measure"):
        tables = make_tables(measure(plan, service))
    manifest = make_manifest(plan, service, out, started, timings)
    manifest["tables"] = {name: entry for name, (_, entry) in tables.items()}
    return from_json(to_json(manifest), Path(MANIFEST)), {name: csv for name, (csv, _) in tables.items()}


def execute(suite: Suite, registry: Registry, options: Options) -> DrawableResults:
    store, folder = Store(options.out / "store"), options.out / folder_name(suite.header.name)
    with open_service(suite, registry, store, options) as service:
        log = service.services.log

        def waiting() -> None:
            log.say(f"Waiting for another run that is using {store.root}.")

        with store.lock(f"run-{folder.name}", waiting):
            manifest, csvs = _compute(service, options.out, waiting)
            results = DrawableResults(folder, manifest, csvs, registry)
            results.work_out_findings()
            try:
                results.folder = write_run(folder, manifest, csvs)
            except HarnessError as error:
                raise HarnessError(f"{error}. Finished work is in the store: run the suite again") from None
            for text in manifest["notes"]:
                log.note(text)
            options.when_written(results)
            if options.report:
                results.report()
    registry.manager.hook.harness_finished(results=results)
    return results


def warn_of_failures(results: Results) -> None:
    if results.failures:
        first = results.failures[0]
        message = f"{len(results.failures)} failed, and the tables lack them. {first['what']}: {first['error']}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def run(
    suite: SuiteLike,
    out: str | Path = "results",
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    report: bool = True,
    plugins: Iterable[Any] = (),
) -> DrawableResults:
    """Run a suite, given as a TOML file or a dict, and return its results.

    `overrides` maps dotted keys to values, as `--set` does. `scheduler` is a Dask client or a
    scheduler's address. `plugins` are further modules or objects that implement hooks.
    Bad input raises `InputError`. Failed jobs give a warning and are listed in `results.failures`.
    """
    registry = Registry(plugins)
    checked = load_suite(suite, overrides or {}, registry)
    results = execute(checked, registry, Options(Path(out), workers, scheduler, report))
    warn_of_failures(results)
    return results

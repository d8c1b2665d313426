"""A whole run: plan, buy, sample, measure, write."""

import contextlib
import datetime
import json
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, InputError
from harness.jobs import Job
from harness.keys import digest
from harness.manifest import make_manifest
from harness.measuring import measure
from harness.plan import make_plan
from harness.purchases import Ledger
from harness.registry import Registry
from harness.results import MANIFEST, Results
from harness.sampling import free_tasks, run_jobs
from harness.store import Store, write_atomically
from harness.suite import Suite, load_suite
from harness.tables import make_tables
from harness.tasks import Context, Task
from harness.workers import Workers

SuiteLike = str | Path | Mapping[str, Any]


def folder_name(name: str) -> str:
    """A suite's folder: its name, unless that could lead elsewhere or upset a file system."""
    if re.fullmatch(r"\w([\w .+-]{0,58}\w)?", name) and name.lower() != "store":
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:40] or 'suite'}-{digest(name)[:8]}"


@contextlib.contextmanager
def _open(suite: Suite, registry: Registry, store: Store, workers: int | None, scheduler: Any) -> Iterator[Context]:
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    if scheduler is None:
        pool = Workers(workers)
    else:
        from harness.cluster import Cluster

        pool = Cluster(scheduler, workers)
    with contextlib.closing(pool):
        try:
            store.create()
        except HarnessError as error:
            raise InputError(str(error)) from None
        yield Context(store, pool, registry.manager.hook, suite.header.seed)


def _write(folder: Path, tables: dict[str, tuple[bytes, dict[str, Any]]], manifest: dict[str, Any]) -> None:
    """Replace an earlier run's output, and remove what of it would now be stale."""
    stale = [folder / "report.html"]
    with contextlib.suppress(HarnessError):
        earlier = Results(folder)
        stale += [folder / "tables" / f"{Path(name).name}.csv" for name in earlier.tables if name not in tables]
        stale += earlier.figure_files()
    for name, (data, _) in tables.items():
        write_atomically(folder / "tables" / f"{name}.csv", data)
    manifest["tables"] = {name: layout for name, (_, layout) in tables.items()}
    # Indented for people, except for the long lists, which take one line for each entry.
    bulk = {name: manifest.pop(name) for name in ("jobs", "stored")}
    text = json.dumps(manifest, indent=1, default=str).removesuffix("\n}")
    for name, entries in bulk.items():
        text += f',\n "{name}": [\n  ' + ",\n  ".join(json.dumps(entry, default=str) for entry in entries) + "\n ]"
    write_atomically(folder / MANIFEST, f"{text}\n}}\n".encode())
    for path in stale:
        path.unlink(missing_ok=True)


def execute(suite: Suite, registry: Registry, out: Path, workers: int | None, scheduler: Any, report: bool) -> Results:
    started, timings = datetime.datetime.now(datetime.UTC), {}

    @contextlib.contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[name] = time.perf_counter() - start

    store, folder = Store(out / "store"), out / folder_name(suite.header.name)
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(_open(suite, registry, store, workers, scheduler))

        def waiting() -> None:
            registry.manager.hook.harness_note(text=f"Waiting for another run that is using {store.root}.")

        stack.enter_context(store.lock(f"run-{folder.name}", waiting))
        with stage("plan"):
            plan = make_plan(suite, context)
        ledger = Ledger(suite, plan.jobs, context)
        if ledger.purchases:
            with stage("buy"), store.lock("paid", waiting):
                # On a thread, so that Ctrl-C need not wait for the service.
                context.workers.each(Ledger.settle, [ledger], 1)

        def tasks_of(job: Job) -> Iterator[Task]:
            return ledger.of_job[job].tasks(job) if job in ledger.of_job else free_tasks(job)

        with stage("sample"):
            run_jobs([job for job in plan.jobs if not job.failed], tasks_of, context)
        with stage("measure"):
            tables = make_tables(measure(plan, context))
        run = {"started": started.isoformat(timespec="seconds"), "timings": timings, "qpu_seconds": ledger.spent}
        try:
            _write(folder, tables, make_manifest(suite, plan, context) | run)
        except HarnessError as error:
            raise HarnessError(f"{error}. Finished work is in the store: run the suite again") from None
        results = Results(folder, registry)
        if report:
            results.report()
    registry.manager.hook.harness_finished(results=results)
    return results


def run(
    suite: SuiteLike,
    out: str | Path = "results",
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    report: bool = True,
    plugins: Iterable[Any] = (),
) -> Results:
    """Run a suite, given as a TOML file or a dict, and return its results.

    `overrides` maps dotted keys to values, as `--set` does. `scheduler` is a Dask client or a
    scheduler's address. `plugins` are further modules or objects that implement hooks.
    Bad input raises `InputError`. Failed jobs give a warning and are listed in `results.failures`.
    """
    registry = Registry(plugins)
    results = execute(load_suite(suite, overrides or {}, registry), registry, Path(out), workers, scheduler, report)
    if results.failures:
        first = results.failures[0]
        message = f"{len(results.failures)} failed, and the tables lack them. {first['what']}: {first['error']}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results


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


def forecast(suite: Suite, registry: Registry, out: Path, workers: int | None) -> tuple[dict[str, Forecast], Context]:
    """A dry run. It builds the landscapes in memory, and writes and buys nothing."""
    store = Store(out / "store", writable=False)
    with _open(suite, registry, store, workers, None) as context:
        plan = make_plan(suite, context)
        ledger = Ledger(suite, plan.jobs, context)
        with contextlib.closing(ledger):
            ledger.quote(always_look_up=True)
        lines: dict[str, Forecast] = {}
        for job in plan.jobs:
            line = lines.setdefault(job.sampler, Forecast(job.simulated))
            line.jobs += 1
            line.reads += job.cell.plugin.reads or 0
            if purchase := ledger.of_job.get(job):
                line.stored += not purchase.due and not job.failed
                if job is purchase.jobs[0]:
                    line.calls += len(purchase.due)
                    line.seconds += sum(call.seconds for call in purchase.due)
            else:
                view = context.for_plugin(job.cell.plugin)
                line.stored += all(store.has(view.name(task.key)) for task in free_tasks(job))
        if message := ledger.shortfall():
            context.note(message)
        return lines, context

"""The measuring stage: metrics see the finished jobs, a landscape at a time."""

import contextlib
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness.api.context import Context
from harness.api.jobs import Job, Site
from harness.api.plugin import LandscapeMetric, Metric
from harness.api.rows import Row
from harness.base.errors import PLUGIN_FAULTS
from harness.engine.plan import Plan
from harness.engine.reads import ReadsService
from harness.results.tables import Batch, batches
from harness.suite.schema import Cell


def _job_row(job: Job) -> Row:
    """`jobs.csv`: what is known of a job without any metric."""
    values: dict[str, Any] = {name: value for name, value in job.stats.items() if name != "info"}
    if job.source:
        values["source"] = job.source.sampler
    # Plugins choose these names, so they may not replace the harness's own.
    values |= {
        f"info_{name}": one for name, one in sorted(job.stats["info"].items()) if type(one) in (int, float, str, bool)
    }
    return Row("jobs", job, plugin=job.plugin.name, seed=str(job.seed), **values)


def _landscape_row(site: Site) -> Row:
    """`landscapes.csv`: each landscape's size, and its problem's facts that are numbers."""
    landscape = site.landscape
    facts: dict[str, Any] = {name: value for name, value in landscape.facts.items() if type(value) in (int, float)}
    sizes = {
        "variables": len(landscape.model),
        "couplings": len(landscape.model.couplings),
        "clamps": len(landscape.clamps),
    }
    values: dict[str, Any] = {**facts, **sizes, "rule": landscape.rule}
    row = Row("landscapes", site, **values)
    if not site.simulated:
        del row.place["simulated"]
    return row


def measure(plan: Plan, service: ReadsService) -> list[tuple[str, Batch]]:
    """Every metric's rows, in an order that does not depend on the workers."""
    jobs = [job for job in plan.jobs if not job.failed]
    log, workers = service.services.log, service.services.workers
    uses = Counter(cell.plugin.name for cell in plan.measured)
    one_at_a_time = threading.Lock()

    def apply(cell: Cell[Metric], method: Callable[[Any, Context], Iterable[Row]], subject: Any, on: str) -> list[Row]:
        metric, what = cell.plugin, f"{cell} on {on}"
        try:
            with contextlib.nullcontext() if metric.thread_safe else one_at_a_time, log.doing(what):
                rows = list(method(subject, Context(service.services, metric)))
            for row in rows:
                if not isinstance(row, Row):
                    raise TypeError(f"measure must yield harness.Row objects, not {type(row).__name__}")
                if uses[metric.name] > 1:
                    row.place["metric"] = cell.label.text
        except PLUGIN_FAULTS as error:
            log.fail(what, error)
            return []
        return rows

    def step(work: tuple[Sequence[str], list[Job]]) -> list[tuple[str, Batch]]:
        scopes, group = work
        rows = []
        for cell in plan.measured:
            chosen = [job for job in group if job.landscape in plan.measured[cell]]
            if chosen and cell.plugin.scope in scopes and not isinstance(cell.plugin, LandscapeMetric):
                for part in [[job] for job in chosen] if cell.plugin.scope == "job" else [chosen]:
                    rows += apply(cell, cell.plugin.measure, part, part[0].problem)
        for job in group:
            job.unload()
        log.progress("Metrics", done=1)
        return batches(rows)

    def survey(work: tuple[Cell[Any], Site]) -> list[tuple[str, Batch]]:
        cell, site = work
        rows = apply(cell, cell.plugin.measure_landscape, site, site.problem_label.text)
        log.progress("Metrics", done=1)
        return batches(rows)

    stages = [[(("job", "landscape"), list(group)) for _, group in itertools.groupby(jobs, lambda job: job.landscape)]]
    wider: dict[str, Callable[[Job], object]] = {
        "problem": lambda job: plan.problems[job.landscape],
        "section": lambda job: job.problem_label.section,
    }
    for scope, key in wider.items():
        if any(cell.plugin.scope == scope for cell in plan.measured):
            stages.append([((scope, ""), list(group)) for _, group in itertools.groupby(jobs, key)])
    sites = list(itertools.starmap(Site, plan.labels.items()))
    surveys = [
        (cell, site)
        for cell, chosen in plan.measured.items()
        for site in sites
        if isinstance(cell.plugin, LandscapeMetric) and site.landscape in chosen
    ]
    log.progress("Metrics", more=sum(map(len, stages)) + len(surveys))
    used = {job.landscape for job in jobs} | {site.landscape for _, site in surveys}
    parts = batches([*map(_job_row, jobs), *(_landscape_row(site) for site in sites if site.landscape in used)])
    parts += itertools.chain.from_iterable(workers.each(survey, surveys, workers.count))
    for stage in stages:
        parts += itertools.chain.from_iterable(workers.each(step, stage, workers.count))
    return parts

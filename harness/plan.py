"""From a checked suite to its landscapes and jobs."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness import limits
from harness.errors import InputError, suggest
from harness.jobs import Job, Site
from harness.keys import digest
from harness.plugin import Metric, Problem
from harness.suite import Cell, Suite
from harness.tasks import Context


@dataclass
class Plan:
    sites: list[Site]
    jobs: list[Job]
    """By site, then sampler, then repeat."""
    measured: dict[Cell[Metric], set[Site]]


@contextlib.contextmanager
def blame(suite: Suite, cell: Cell[Any], context: Context) -> Iterator[None]:
    """Bad input refuses the suite, naming the table. Any other fault fails this table alone."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{suite.source}: {cell.place} {error}") from None
    except Exception as error:
        context.fail(f"{cell.label} (plugin '{cell.plugin.name}')", error)


def _sites(suite: Suite, cell: Cell[Problem], context: Context) -> list[Site]:
    problem, view = cell.plugin, context.for_plugin(cell.plugin)
    sites: list[Site] = []
    with blame(suite, cell, context):
        landscapes = []
        for landscape in problem.landscapes(view):
            landscapes.append(landscape)
            limits.check(len(landscapes), limits.JOBS, "landscapes")
        if not landscapes:
            raise InputError("the problem has no landscape")
        given = problem.ground_energy
        grounds = [None] * len(landscapes) if given is None else given if isinstance(given, list) else [given]
        if len(grounds) != len(landscapes):
            raise InputError(f"ground_energy: list one value for each of the {len(landscapes)} landscapes")
        for landscape, ground in zip(landscapes, grounds, strict=True):
            changes: dict[str, Any] = {"descent": problem.descent, "ground_energy": ground}
            if changes := {key: value for key, value in changes.items() if value is not None}:
                landscape = dataclasses.replace(landscape, **changes)
            sites.append(Site(cell, landscape, view))
    context.progress("Landscapes", done=1)
    return sites


def _select(suite: Suite, cell: Cell[Any], sites: list[Site], context: Context) -> list[Site]:
    """The sites that pass a table's `problems` filter and that its plugin takes."""
    with blame(suite, cell, context):
        if cell.problems is not None:
            tables = {site.cell.table for site in sites}
            labels = {name for site in sites for name in (site.label, site.cell.label)}
            for name in cell.problems:
                built = name not in suite.header.problems and name.partition("[")[0] in tables
                if built and name not in labels:
                    raise InputError(f"problems: there is no landscape '{name}'; {suggest(name, labels)}")
            sites = [site for site in sites if {site.cell.table, site.cell.label, site.label} & set(cell.problems)]
        taken = set(cell.plugin.select([site.landscape for site in sites])) if sites else set()
        return [site for site in sites if site.landscape in taken]
    return []  # the plugin failed


def make_plan(suite: Suite, context: Context) -> Plan:
    context.progress("Landscapes", more=len(suite.problems))
    threads = context.workers.count if all(cell.plugin.thread_safe for cell in suite.problems) else 1
    built = context.workers.each(
        lambda cell: _sites(suite, cell, context), suite.problems, min(threads, len(suite.problems))
    )
    sites = [site for group in built for site in group]
    for labels in (site.label for site in sites), (cell.label for cell in suite.samplers):
        for name, count in Counter(labels).items():
            if count > 1:
                raise InputError(f"{suite.source}: {count} landscapes or samplers have the label '{name}'")

    measured = {cell: set(_select(suite, cell, sites, context)) for cell in suite.metrics}
    sampled = {cell: _select(suite, cell, sites, context) for cell in suite.samplers}

    def repeats(cell: Cell[Any], site: Site) -> int:
        return (site.cell.repeats or suite.header.repeats) if cell.plugin.repeatable else 1

    total = sum(repeats(cell, site) for cell, chosen in sampled.items() for site in chosen)
    limits.check(total, limits.JOBS, f"jobs in {suite.source}")
    by_site: dict[Site, list[Job]] = {site: [] for site in sites}
    for cell, chosen in sampled.items():
        view, identity = context.for_plugin(cell.plugin), digest(cell.plugin.identity())
        for site in chosen:
            with blame(suite, cell, context):
                prepared = cell.plugin.prepare(site.landscape, view)
                for repeat in range(repeats(cell, site)):
                    seed = context.seed(site.landscape.key, identity, repeat)
                    by_site[site].append(Job(site, cell, repeat, seed, prepared))
    return Plan(sites, [job for jobs in by_site.values() for job in jobs], measured)

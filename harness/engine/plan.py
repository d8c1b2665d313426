"""From a checked suite to its landscapes and jobs."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.api.jobs import Job
from harness.api.plugin import Metric, Problem
from harness.base import limits
from harness.base.errors import PLUGIN_FAULTS, InputError, suggest
from harness.base.labels import Label
from harness.engine.reads import Jobs, ReadsService, takes
from harness.engine.shelving import ModelShelf
from harness.models.landscape import Landscape
from harness.suite.schema import Cell


@dataclass
class Plan:
    problems: dict[Landscape, Cell[Problem]]
    labels: dict[Landscape, Label]
    jobs: list[Job] = dataclasses.field(default_factory=list)
    """Those that are compared: by landscape, then sampler, then repeat."""
    measured: dict[Cell[Metric], set[Landscape]] = dataclasses.field(default_factory=dict)


@contextlib.contextmanager
def _blame(cell: Cell[Any], service: ReadsService) -> Iterator[None]:
    """Until money is spent, bad input refuses the suite, naming the section. Any other fault fails this cell alone."""
    try:
        with service.services.log.doing(str(cell)):
            yield
    except PLUGIN_FAULTS as error:
        if isinstance(error, InputError) and not service.ledger.spent:
            place = f"{service.suite.source}: "
            raise (error if str(error).startswith(place) else InputError(f"{place}{cell.place} {error}")) from None
        service.services.log.fail(str(cell), error)


def _landscapes(cell: Cell[Problem], service: ReadsService, shelf: ModelShelf) -> list[Landscape]:
    problem = cell.plugin
    with _blame(cell, service):
        built = []
        for landscape in problem.landscapes(service.context(cell)):
            built.append(dataclasses.replace(landscape, model=shelf.keep(landscape.model)))
            limits.check(len(built), limits.JOBS, "landscapes")
        if not built:
            raise InputError("the problem has no landscape")
        given = problem.ground_energy
        if given is None:
            grounds = [landscape.ground_energy for landscape in built]
        elif len(grounds := [*given] if isinstance(given, list) else [given]) != len(built):
            raise InputError(f"ground_energy: list one value for each of the {len(built)} landscapes")
        service.services.log.progress("Landscapes", done=1)
        return [
            dataclasses.replace(
                landscape,
                descent=problem.descent or landscape.descent,
                ground_energy=ground,
                symmetry=problem.symmetry or landscape.symmetry,
            )
            for landscape, ground in zip(built, grounds, strict=True)
        ]
    return []  # the plugin failed


def _select(cell: Cell[Any], plan: Plan, service: ReadsService) -> list[Landscape]:
    """The landscapes that pass a section's `problems` filter and that its plugin takes."""
    with _blame(cell, service):
        if cell.problems is None:
            return list(takes(cell, list(plan.problems)))
        names = {one: {label.section, plan.problems[one].label.text, label.text} for one, label in plan.labels.items()}
        known = set().union(*names.values())
        for name in cell.problems:
            if name not in known and name not in service.suite.header.problems and name.partition("[")[0] in known:
                raise InputError(f"problems: there is no landscape '{name}'; {suggest(name, known)}")
        return list(takes(cell, [one for one in names if not names[one].isdisjoint(cell.problems)]))
    return []  # the plugin failed


def _build(service: ReadsService) -> Plan:
    suite = service.suite
    service.services.log.progress("Landscapes", more=len(suite.problems))
    threads = service.services.workers.count if all(cell.plugin.thread_safe for cell in suite.problems) else 1
    shelf = ModelShelf(service.services)
    built = service.services.workers.each(lambda cell: _landscapes(cell, service, shelf), suite.problems, threads)
    problems = {landscape: cell for cell, group in zip(suite.problems, built, strict=True) for landscape in group}
    labels = {one: Label(cell.label.section, {**cell.label.varied, **one.labels}) for one, cell in problems.items()}
    for group in labels.values(), [cell.label for cell in suite.samplers]:
        for text, count in Counter(label.text for label in group).items():
            if count > 1:
                raise InputError(f"{suite.source}: {count} landscapes or samplers have the label '{text}'")
    return Plan(problems, labels)


def make_plan(service: ReadsService) -> Plan:
    suite, plan = service.suite, _build(service)
    plan.measured = {cell: set(_select(cell, plan, service)) for cell in suite.metrics}
    # Sources first, so that a fault of theirs is blamed on their own section.
    ordered = sorted(suite.samplers, key=lambda cell: bool(cell.sources))
    sampled = {cell: _select(cell, plan, service) for cell in ordered}

    def repeats(cell: Cell[Any], landscape: Landscape) -> int:
        return (plan.problems[landscape].repeats or suite.header.repeats) if cell.plugin.repeatable else 1

    total = sum(repeats(cell, landscape) for cell, chosen in sampled.items() for landscape in chosen)
    limits.check(total, limits.JOBS, f"jobs in {suite.source}")
    makers = {one: Jobs(service, one, plan.labels[one], service.context(cell)) for one, cell in plan.problems.items()}
    made: dict[Landscape, dict[Cell[Any], list[Job]]] = {landscape: {} for landscape in plan.problems}
    for cell, chosen in sampled.items():
        for landscape in chosen:
            with _blame(cell, service):
                made[landscape][cell] = [makers[landscape].job(cell, r) for r in range(repeats(cell, landscape))]
    plan.jobs = [job for by_cell in made.values() for cell in suite.samplers for job in by_cell.get(cell, ())]
    return plan

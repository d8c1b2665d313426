"""Makes a run's manifest."""

import os
import platform
from pathlib import Path
from typing import Any

from harness.api.context import Services
from harness.base.code_hashes import version_of
from harness.engine.plan import Plan
from harness.engine.reads import ReadsService, with_sources
from harness.engine.shelving import store_model
from harness.models.landscape import Landscape
from harness.results.manifest import FORMAT, CellEntry, JobEntry, LandscapeEntry, Manifest, SamplerEntry, SuiteEntry
from harness.suite.schema import Cell, Suite

_PACKAGES = ("sampler-harness", "numpy", "numba", "scipy", "dimod", "dwave-samplers", "dwave-system", "minorminer")


def _cell(cell: Cell[Any]) -> CellEntry:
    plugin = cell.plugin
    return CellEntry(
        label=cell.label.text,
        table=cell.label.section,
        varied=dict(cell.label.varied),
        plugin=plugin.name,
        version=str(plugin.version),
        settings=plugin.model_dump(mode="json", by_alias=True),
        problems=cell.problems,
        repeats=cell.repeats,
        pooled=list(plugin.pooled),
        axis_titles=plugin.axis_titles,
    )


def _is_simulated(cell: Cell[Any]) -> bool:
    return bool(cell.plugin.simulated or ("after" in cell.sources and _is_simulated(cell.sources["after"])))


def _suite(suite: Suite, plan: Plan, out: Path) -> SuiteEntry:
    header, simulated = suite.header, {job.sampler_label for job in plan.jobs if job.simulated}
    return SuiteEntry(
        file=suite.source,
        origin=None if suite.path is None else os.path.relpath(suite.path.resolve(), out.resolve()),
        text=suite.text,
        seed=header.seed,
        repeats=header.repeats,
        qpu_budget=header.qpu_budget,
        plugins=list(map(str, header.plugins)),
        problems=list(map(_cell, suite.problems)),
        samplers=[
            SamplerEntry(
                **_cell(cell), simulated=_is_simulated(cell) or cell.label in simulated, hardware=cell.plugin.hardware
            )
            for cell in suite.samplers
        ],
        metrics=list(map(_cell, suite.metrics)),
    )


def _landscape(landscape: Landscape, plan: Plan, services: Services) -> LandscapeEntry:
    label = plan.labels[landscape]
    clamps = "".join(".10"[sign] for sign in landscape.held) if landscape.clamps else ""
    return LandscapeEntry(
        table=label.section,
        varied=dict(label.varied),
        model=store_model(landscape.model, services),
        clamps=clamps,
        descent=landscape.rule,
        symmetry=landscape.symmetry,
    )


def make_manifest(plan: Plan, service: ReadsService, out: Path, started: str, timings: dict[str, float]) -> Manifest:
    """All but the tables and what is made from them."""
    from llvmlite import binding

    log, cache = service.services.log, service.services.cache
    chunks = {part.chunk.reads for job in with_sources(plan.jobs) for part in job.parts}
    return Manifest(
        format=FORMAT,
        name=service.suite.header.name,
        suite=_suite(service.suite, plan, out),
        versions={"python": platform.python_version()} | {name: version_of(name) for name in _PACKAGES},
        machine={
            "cpu": binding.get_host_cpu_name(),
            "system": platform.platform(),
            "workers": service.services.workers.count,
        },
        started=started,
        timings=timings,
        qpu_seconds=service.ledger.spent,
        chunks={"total": len(chunks), "sampled": len(chunks & cache.computed)},
        notes=sorted(log.notes),
        failures=sorted(log.failures, key=lambda failure: failure["what"]),
        tables={},
        landscapes={
            label.text: _landscape(landscape, plan, service.services) for landscape, label in plan.labels.items()
        },
        jobs=[
            JobEntry(
                problem=job.problem,
                sampler=job.sampler,
                repeat=job.repeat,
                seed=job.seed,
                simulated=job.simulated,
                **job.stats,
                chunks=[part.chunk for part in job.parts],
            )
            for job in plan.jobs
            if not job.failed
        ],
        stored=sorted(cache.used),
    )

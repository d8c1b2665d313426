"""The manifest: what was run, on what, and where its results are stored."""

import math
import platform
from typing import Any

from harness.code_hashes import version_of
from harness.keys import digest
from harness.model import Model
from harness.paid import PaidSampler
from harness.plan import Plan
from harness.store import FORMAT
from harness.suite import Cell, Suite
from harness.tasks import Context, Task

_PACKAGES = ("sampler-harness", "numpy", "numba", "scipy", "dimod", "dwave-samplers", "dwave-system", "minorminer")


def _strict(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _strict(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(cell: Cell[Any]) -> dict[str, Any]:
    plugin = cell.plugin
    return {
        "label": cell.label,
        "table": cell.table,
        "varied": cell.varied,
        "plugin": plugin.name,
        "version": plugin.version,
        "settings": plugin.model_dump(mode="json", by_alias=True),
        "problems": cell.problems,
        "repeats": cell.repeats,
    }


def _store_model(model: Model, context: Context) -> str:
    key = digest("model", model.full_key)
    if context.name(key) not in context.used:
        context.run(Task(key, model.to_record, on_driver=True))
    return context.name(key)


def make_manifest(suite: Suite, plan: Plan, context: Context) -> dict[str, Any]:
    from llvmlite import binding

    header = suite.header
    simulated = {job.cell for job in plan.jobs if job.simulated}
    hardware = {cell for cell in suite.samplers if isinstance(cell.plugin, PaidSampler) or not cell.plugin.repeatable}
    chunks = {chunk.reads for job in plan.jobs for chunk in job.chunks}
    landscapes = {
        site.label: {
            "table": site.cell.table,
            "varied": site.varied,
            "model": _store_model(site.landscape.model, context),
            "clamps": "".join(".10"[sign] for sign in site.landscape.held) if site.landscape.clamps else "",
            "descent": site.landscape.rule,
        }
        for site in plan.sites
    }
    jobs = [
        {"problem": job.problem, "sampler": job.sampler, "repeat": job.repeat, "seed": job.seed}
        | {"simulated": job.simulated, **_strict(job.notes), "chunks": job.chunks}
        for job in plan.jobs
        if not job.failed
    ]
    return {
        "format": FORMAT,
        "name": header.name,
        "suite": {
            "file": suite.source,
            **header.model_dump(mode="json", include={"seed", "repeats", "qpu_budget", "plugins"}),
            "problems": [_cell(cell) for cell in suite.problems],
            "samplers": [
                _cell(cell) | {"simulated": cell in simulated, "hardware": cell in hardware} for cell in suite.samplers
            ],
            "metrics": [_cell(cell) for cell in suite.metrics],
        },
        "versions": {"python": platform.python_version()} | {name: version_of(name) for name in _PACKAGES},
        "machine": {
            "cpu": binding.get_host_cpu_name(),
            "system": platform.platform(),
            "workers": context.workers.count,
        },
        "chunks": {"total": len(chunks), "sampled": len(chunks & context.computed)},
        "notes": sorted(context.notes),
        "failures": sorted(context.failures, key=lambda failure: failure["what"]),
        "landscapes": landscapes,
        "jobs": jobs,
        "stored": sorted(context.used),
    }

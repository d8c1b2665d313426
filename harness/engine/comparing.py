"""`compare`: a run from a model and samplers that are in memory."""

import contextlib
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from harness.api.context import Context
from harness.api.paid import PaidSampler
from harness.api.plugin import Plugin, Problem
from harness.api.registry import Registry
from harness.api.sampler import Sampler
from harness.base.errors import InputError
from harness.engine.runner import Options, execute, warn_of_failures
from harness.models.landscape import Landscape
from harness.models.model import Model
from harness.report.results import DrawableResults
from harness.suite.loading import load_suite

_METRICS = ("valleys", "misses", "energies", "ground_state")
_PROBLEM, _TWINS = "model", "twin"


class _Given(Problem):
    name = "given"
    thread_safe = True

    landscape: Any = Field(exclude=True)

    def landscapes(self, context: Context) -> list[Landscape]:
        return [self.landscape]


def _as_landscape(model: Any) -> Landscape:
    if isinstance(model, Landscape):
        return model
    if isinstance(model, Model):
        return Landscape(model)
    if not hasattr(model, "to_numpy_vectors"):
        raise InputError(f"compare needs a dimod.BinaryQuadraticModel or a Landscape, not a {type(model).__name__}")
    return Landscape(Model.from_bqm(model))


def _adapt(name: str, value: Any, reads: int, registry: Registry) -> Sampler:
    if isinstance(value, Sampler):
        return value if "reads" in value.model_fields_set else value.model_copy(update={"reads": reads})
    try:
        sampler = registry.manager.hook.harness_adapt(name=name, value=value, reads=reads)
    except InputError as error:
        raise InputError(f"'{name}': {error}") from None
    if sampler is None:
        raise InputError(f"'{name}' is a {type(value).__name__}; give a SampleSet, a dimod sampler or a dict of keys")
    return sampler


def _section(name: str, keys: Mapping[str, Any], reads: int, registry: Registry) -> Mapping[str, Any]:
    """A sampler's keys, with `reads` unless it has them from elsewhere."""
    with contextlib.suppress(InputError):  # loading the suite names it
        cls = registry.find("samplers", str(keys.get("plugin", name)))
        if cls.repeatable and {*keys, *keys.get("grid", ())}.isdisjoint({"reads", *cls.references}):
            return {**keys, "reads": reads}
    return keys


def compare(
    model: Any,
    samplers: Mapping[str, Any],
    *,
    reads: int | None = None,
    metrics: Iterable[str] | Mapping[str, Mapping[str, Any]] = _METRICS,
    verdict: bool | None = None,
    repeats: int = 1,
    seed: int = 0,
    out: str | Path | None = None,
    name: str = "compare",
    workers: int | None = None,
    plugins: Iterable[Any] = (),
) -> DrawableResults:
    """Compare samplers on a dimod model or a `Landscape`, which the results call `model`.

    A sampler is a SampleSet, a dimod sampler, or a dict of a sampler table's keys. `reads` defaults to the size
    of the largest SampleSet, or 1,000. With `verdict`, which is the default unless `metrics` are named, each sampler
    gets a thermal twin. Without `out`, the files are deleted with the results.

    >>> import dimod
    >>> bqm = dimod.generators.ran_r(1, 8, seed=1)
    >>> results = compare(bqm, {"all": dimod.ExactSolver().sample(bqm), "sa": {"sweeps": 10}})
    >>> results.table("verdicts")[["sampler", "reads"]].to_numpy().tolist()
    [['all', 256], ['sa', 256]]
    """
    if not isinstance(samplers, Mapping) or not samplers:
        raise InputError('name each sampler, as in {"qpu": sampleset, "sa": {"sweeps": 100}}')
    registry = Registry(plugins)
    objects = {label: value for label, value in samplers.items() if not isinstance(value, Mapping)}
    if reads is None:
        sizes = [int(value.record.num_occurrences.sum()) for value in objects.values() if hasattr(value, "record")]
        reads = max(sizes, default=0) or 1000
    ready: dict[tuple[str, str], Plugin] = {("problems", _PROBLEM): _Given(landscape=_as_landscape(model))}
    ready |= {("samplers", label): _adapt(label, value, reads, registry) for label, value in objects.items()}
    verdict = metrics is _METRICS if verdict is None else verdict
    metrics = [metrics] if isinstance(metrics, str) else metrics
    given: dict[str, Any] = {
        "name": name,
        "seed": seed,
        "repeats": repeats,
        "problems": {_PROBLEM: {}},
        "samplers": {
            label: {} if label in objects else _section(label, keys, reads, registry)
            for label, keys in samplers.items()
        },
        "metrics": metrics if isinstance(metrics, Mapping) else {metric: {} for metric in metrics},
    }
    suite = load_suite(given, {}, registry, ready)
    if verdict and not any(cell.plugin.metrics() for cell in suite.samplers) and _TWINS not in samplers:
        twinned = [cell.label.text for cell in suite.samplers if cell.problems != []]
        given["samplers"][_TWINS] = {"plugin": "thermal", "grid": {"like": twinned}}
        suite = load_suite(given, {}, registry, ready)
    for cell in suite.samplers:
        if isinstance(cell.plugin, PaidSampler):
            raise InputError(f"'{cell.label.text}' costs money; buy its reads with harness.run and a qpu_budget")
    if out is None:
        folder = tempfile.TemporaryDirectory(prefix="harness-")
        results = execute(suite, registry, Options(Path(folder.name), workers, report=False))
        results.own(folder)
    else:
        results = execute(suite, registry, Options(Path(out), workers))
    warn_of_failures(results)
    return results

"""Conformance checks for plugins, for your own tests and for `harness check-plugin`."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness.api.context import Context
from harness.api.hookspecs import hookimpl
from harness.api.paid import PaidSampler
from harness.api.plugin import Metric, Plugin, Problem
from harness.api.sampler import ChainedSampler, Request, Sampler
from harness.base.arrays import Array, pack
from harness.base.errors import PLUGIN_FAULTS, describe
from harness.base.keys import digest
from harness.engine.runner import run
from harness.engine.sampling import draw
from harness.engine.scratch import scratch
from harness.models.landscape import Landscape
from harness.models.model import Model, Vartype
from harness.models.states import Reads

Outcome = tuple[str, str | None]
"""A check's name, and what to fix if it failed."""

_READS = 24


def _require(condition: object, advice: str) -> None:
    if not condition:
        raise AssertionError(advice)


def _model(vartype: Vartype, fields: Any, pairs: int, labels: Any = None) -> Model:
    """A spin model in the form of `vartype`, whose first `pairs` pairs of variables are coupled."""
    ends = 2 * np.arange(pairs)
    return Model.from_arrays("SPIN", fields, (ends, ends + 1, -np.ones(pairs)), 0, labels).with_vartype(vartype)


class _SamplerChecks:
    def __init__(self, sampler: Sampler, context: Context, reads: int = 2 * _READS) -> None:
        self.sampler, self.context = sampler.model_copy(update={"reads": reads}), context
        # 2²⁴ equal ground states: independent reads of any sampler all differ.
        self.degenerate = Landscape(_model("SPIN", np.zeros(48), 24))

    def _draw(
        self, landscape: Landscape, reads: int = _READS, first: int = 0, stream: int = 1, starts: Array | None = None
    ) -> Reads:
        prepared = self.sampler.tune(landscape, None, self.context) or self.sampler.prepare(landscape, self.context)
        return draw(self.sampler, Request(landscape, reads, first, stream, 0, prepared, starts))

    def _follows_fields(self, landscape: Landscape, advice: str) -> None:
        """Either the variables follow their fields, or (like `uniform`) none is biased at all."""
        reads = self._draw(landscape, 2 * _READS)
        free = landscape.held == 0
        wanted = landscape.model.with_vartype("SPIN").linear[free] < 0
        agreement = np.average((reads.values()[:, free] > 0) == wanted, axis=0, weights=reads.counts)
        _require(agreement.min() > 0.1, advice)

    def labels(self) -> None:
        advice = "variables oppose their strong fields: order the columns as request.model.variables"
        fields = np.array([4, -4, -4, 4, 4, 4, -4, 4, -4, -4, -4])
        for labels in (
            [f"v{i}" for i in range(11)],
            [30, 2, 11, 7, 100, 5, 9, 64, 1, 3, 20],
            [(i % 3, i) for i in range(11)],
        ):
            self._follows_fields(Landscape(_model("SPIN", fields, 2, labels)), advice)

    def vartypes(self) -> None:
        for vartype in ("SPIN", "BINARY"):
            landscape = Landscape(_model(vartype, [4, -4, 4, 4, -4], 2))
            self._follows_fields(
                landscape, f"variables of a {vartype} model oppose their strong fields: lower energy is better"
            )

    def small_models(self) -> None:
        for fields in [1.0], [1.0, 0.0, -1.0]:
            self._draw(Landscape(_model("SPIN", fields, 0)))

    def read_counts(self) -> None:
        for reads in (1, 7, 33):
            self._draw(self.degenerate, reads)

    def _states(self, **request: Any) -> set[bytes]:
        return {state.tobytes() for state in self._draw(self.degenerate, **request).states}

    def seeds(self) -> None:
        if self.sampler.seeded:
            _require(
                self._states() == self._states(),
                "equal requests gave different reads: use request.seed, or set seeded = False",
            )
        _require(
            len(self._states() & self._states(stream=2)) < 2, "different jobs gave the same reads: use request.seed"
        )

    def distinct_reads(self) -> None:
        reads = self._draw(self.degenerate)
        _require(len(reads) >= reads.total - 1, "reads of one chunk repeat: seed each with request.seed_of(index)")

    def distinct_chunks(self) -> None:
        repeated = self._states() & self._states(first=_READS)
        _require(
            len(repeated) < 2, "two chunks gave the same reads: use request.seed, or request.stream with request.first"
        )

    def more_reads(self) -> None:
        larger = _SamplerChecks(self.sampler, self.context, 1000 * _READS)
        _require(
            not self.sampler.seeded or self._states() == larger._states(),
            "a chunk changes with the job's size, so more reads could not extend it: use request.reads, not self.reads",
        )

    def starts(self) -> None:
        """Pairs so stiff that a chain at a fixed temperature keeps them; a start is which way each one points."""
        ends, rng = 2 * np.arange(24), np.random.default_rng(0)
        landscape = Landscape(Model.from_arrays("SPIN", np.zeros(48), (ends, ends + 1, np.full(24, -50))))
        values = np.repeat(rng.choice([-1, 1], (_READS, 24)), 2, axis=1)
        found = [self._draw(landscape, first=_READS // 2, starts=pack(values)).states]
        for row in (0, -1) if self.sampler.seeded else ():
            values[row] *= -1
            found.append(self._draw(landscape, first=_READS // 2, starts=pack(values)).states)
            _require(
                not np.array_equal(found[-1], found[-2]),
                "another start gave the same reads: start read i at request.starts[i] (or check colder settings)",
            )

    def clamps(self) -> None:
        landscape = Landscape(_model("BINARY", [4, -4, 4, 4, -4, -4], 3), clamps={0: 1, 5: 0})
        self._follows_fields(
            landscape, "free variables oppose their fields: sample request.model, in which clamps are eliminated"
        )
        _require(
            not self.sampler.holds_clamps() or not self._draw(landscape).violations,
            "clamped variables changed: sample request.model or request.bqm",
        )


class _Examples(Problem):
    name = "examples"
    thread_safe = True

    def landscapes(self, context: Context) -> Iterator[Landscape]:
        rng = np.random.default_rng(0)
        weights, patterns = rng.normal(size=(6, 4)), rng.integers(2, size=(5, 6))
        model = Model.from_rbm(weights, np.zeros(6), np.zeros(4), patterns=patterns)
        yield Landscape(model, {"instance": 0})
        facts = {"task": "reconstruct", "shape": (2, 2), "classes": [0, 1], "true_class": 1, "pixels": np.ones(4, bool)}
        yield Landscape(model, {"image": 0}, {0: 1, 1: 1}, facts)
        yield Landscape(_model("SPIN", np.zeros(6), 3, list("abcdef")), {"instance": 1})


class _Coin(Sampler):
    name = "coin"
    thread_safe = True

    def sample(self, request: Request) -> Any:
        return np.random.default_rng(request.seed).choice([request.model.low, 1], (request.reads, len(request.model)))


def _metric_runs(metric: Metric) -> None:
    class Tried(type(metric)):  # type: ignore[misc]
        name = "tried"

    class Hooks:
        harness_problems = hookimpl(lambda self: [_Examples], specname="harness_problems")
        harness_samplers = hookimpl(lambda self: [_Coin], specname="harness_samplers")
        harness_metrics = hookimpl(lambda self: [Tried], specname="harness_metrics")

    suite = {
        "repeats": 2,
        "problems": {"examples": {}},
        "samplers": {"coin": {"grid": {"reads": [1, 50]}}} | metric.example_samplers,
        "metrics": {"tried": metric.model_dump(exclude_unset=True, by_alias=True)},
    }
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        results = run(suite, folder, plugins=[Hooks()])
        faults = [failure["error"] for failure in results.failures] + results.faults
        _require(not faults, "; ".join(dict.fromkeys(faults)))
        _require(set(results.tables) - {"jobs", "landscapes"}, "measure yielded no rows")


def _problem_repeats(problem: Problem) -> None:
    builds = []
    for _ in range(2):
        with scratch(problem) as (context, _):
            builds.append([(digest(dict(one.labels)), one.key) for one in problem.landscapes(context)])
    _require(builds[0], "landscapes yielded nothing")
    _require(builds[0] == builds[1], "two builds differ: take seeds from context.seed")
    _require(len(dict(builds[0])) == len(builds[0]), "two landscapes have the same labels")


def _protocol_is_complete(sampler: PaidSampler) -> None:
    for method in ("estimate", "submit", "recover", "decode"):
        _require(getattr(type(sampler), method) is not getattr(PaidSampler, method), f"implement {method}")
    _require(sampler.free_keys <= type(sampler).model_fields.keys(), "free_keys names a setting that does not exist")
    digest(sampler.physical())


def _fixed_reads_pass(sampler: Sampler) -> None:
    again = type(sampler).model_validate(sampler.model_dump(exclude_unset=True, by_alias=True))
    _require(digest(sampler.identity()) == digest(again.identity()), "equal settings must give an equal identity")
    _require(type(sampler).select is not Sampler.select, "implement select, to tie the fixed reads to their landscape")


def outcomes(plugin: Plugin) -> Iterator[Outcome]:
    """Run every check that applies. A paid sampler is never asked to buy anything."""
    with scratch(plugin) as (context, _):
        checks: dict[str, Callable[[], object]]
        if isinstance(plugin, PaidSampler):
            checks = {"protocol (nothing is sampled, since that costs money)": lambda: _protocol_is_complete(plugin)}
        elif isinstance(plugin, Sampler) and not plugin.repeatable:
            checks = {
                "protocol (its reads are fixed, and checked when a suite names them)": lambda: _fixed_reads_pass(plugin)
            }
        elif isinstance(plugin, Sampler):
            suite = _SamplerChecks(plugin, context)
            checks = {name.replace("_", " "): getattr(suite, name) for name in vars(_SamplerChecks) if name[0] != "_"}
            if not isinstance(plugin, ChainedSampler) or not plugin.takes_starts():
                del checks["starts"]
        elif isinstance(plugin, Metric):
            checks = {"rows, summary, findings and figures": lambda: _metric_runs(plugin)}
        elif isinstance(plugin, Problem):
            checks = {"repeatable landscapes with distinct labels": lambda: _problem_repeats(plugin)}
        for name, check in checks.items():
            try:
                check()
                yield name, None
            except PLUGIN_FAULTS as error:
                yield name, str(error) if isinstance(error, AssertionError) else describe(error)


def check(plugin: Plugin) -> None:
    """Raise `AssertionError`, saying what to fix, unless the plugin conforms."""
    faults = [f"{name}: {fault}" for name, fault in outcomes(plugin) if fault]
    _require(not faults, "\n".join([f"'{plugin.name}' does not conform", *faults]))

"""`likelihood`: how probable an RBM makes its patterns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import Field

import harness
from harness import Array, Context, Landscape, Model, Results, Row, Site, Task, digest, limits, report
from harness_plugins import exact
from harness_plugins.metrics.likelihood import ais, presenting

_WORK = 4e9  # steps × couplings in the longest default run: about ten seconds
_ROWS = 4096  # patterns at a time


def mean_log_weight(model: Model, patterns: Array) -> float:
    """Minus the mean free energy: the hidden units are summed out."""
    (weights, visible, hidden), total = model.rbm_arrays(), 0.0
    for first in range(0, len(patterns), _ROWS):
        values = np.where(patterns[first : first + _ROWS] > 0, 1.0, model.low)
        drives = values @ weights + hidden
        total += (values @ visible).sum() + np.logaddexp(drives, model.low * drives).sum()
    return float(total / len(patterns) - model.offset)


def _pattern_sets(landscape: Landscape) -> dict[str, Array]:
    sets = {"train": landscape.model.patterns, "test": landscape.facts.get("test_patterns")}
    return {name: patterns for name, patterns in sets.items() if patterns is not None and len(patterns)}


class Likelihood(harness.LandscapeMetric):
    """The mean log-likelihood of an RBM's training and test patterns, and how the ways of training it compare."""

    name = "likelihood"
    thread_safe = True

    exact: bool | None = None
    """Sum over the smaller layer. By default up to 20 units; true refuses more than 24, and false always uses AIS."""
    steps: int | None = Field(None, ge=10, le=limits.SWEEPS)
    """The most steps in a run of annealed importance sampling. By default as many as take about ten seconds."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """A task's clamped landscapes share their model, which is measured once."""
        first: dict[Any, Landscape] = {}
        for one in landscapes:
            if one.model.visible is not None and _pattern_sets(one):
                first.setdefault((one.model, one.labels.get("epoch")) if one.clamps else one, one)
        exact.require([Landscape(one.model) for one in first.values() if self.exact], exact.enumerable, exact.LIMIT)
        return list(first.values())

    def _log_z(self, model: Model, patterns: Array, context: Context) -> dict[str, Any]:
        whole = Landscape(model)
        quick = exact.enumerable(whole) and exact.enumerated_set(whole).sum() <= 20
        if quick if self.exact is None else self.exact:
            return {"log_z": exact.equilibrium(whole, context)[0], "log_z_error": 0.0, "method": "exact"}
        most = self.steps or int(np.clip(_WORK / max(1, len(model.couplings)), 1000, 256_000))
        seed = context.seed("ais", model.full_key, patterns)
        return context.run(Task(digest(seed, most), ais.log_z, (model, patterns, most, seed))) | {"method": "ais"}

    def measure_landscape(self, site: Site, context: Context) -> Iterator[Row]:
        model, sets = site.landscape.model, _pattern_sets(site.landscape)
        found = self._log_z(model, next(iter(sets.values())), context)
        if np.isnan(found["log_z"]):
            context.note("likelihood: where forward and reverse AIS disagree, it is left empty. Raise steps.")
        values: dict[str, Any] = dict.fromkeys(["train", "test"])
        values |= {name: mean_log_weight(model, patterns) - found["log_z"] for name, patterns in sets.items()}
        values |= found | site.landscape.facts.get("training", {})
        yield Row("likelihood", site, pooled=("image", "class"), **values, patterns_key=f"p{digest(sets)[:8]}")

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        return presenting.summary(results)

    def findings(self, results: Results) -> Iterator[str]:
        return presenting.findings(results)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        return presenting.figures(results)

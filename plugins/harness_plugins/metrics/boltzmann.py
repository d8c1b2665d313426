"""`boltzmann`: a sample's effective temperature, and its distance from the exact distribution."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import harness
from harness import Array, Context, Job, Reads, Results, Row, report
from harness.report import number, spread, summarize
from harness_plugins import exact

if TYPE_CHECKING:
    import pandas as pd

_CELLS = 1 << 23  # states × variables that are held at once


def effective_beta(reads: Reads, seed: int) -> tuple[float, int]:
    """The maximum pseudo-likelihood β, and how many reads it rests on: a random share, if there are very many."""
    from scipy import optimize, sparse, special

    model, states, counts = reads.landscape.free, reads.states, reads.counts
    if len(states) * len(model) > _CELLS:
        counts = np.random.default_rng(seed).binomial(counts, min(1, _CELLS / len(model) / reads.total))
        states, counts = states[counts > 0], counts[counts > 0]
    values = harness.unpack(states, len(model), model.low).astype(np.float64)
    upper = sparse.csr_array((model.couplings, (model.rows, model.cols)), shape=(len(model),) * 2)
    costs = (values @ (upper + upper.T) + model.linear) * (1 + model.low - 2 * values)
    margin = reads.landscape.descender.margin
    uphill, downhill = (costs > margin).any(), (costs < -margin).any()
    if not (uphill and downhill):  # the likelihood has no maximum
        return math.inf if uphill else -math.inf if downhill else math.nan, int(counts.sum())
    unit = np.abs(costs).mean()

    def slope(beta: float) -> float:
        return float(counts @ (costs * special.expit(costs * (-beta / unit))).sum(axis=1))

    bound = math.copysign(1, slope(0))
    while slope(bound) * bound > 0:
        bound *= 4
    return optimize.brentq(slope, 0, bound, rtol=1e-10) / unit, int(counts.sum())


def _moments(reads: Reads) -> tuple[Array, Array]:
    model = reads.landscape.free
    means, products = np.zeros(len(model)), np.zeros(len(model.rows))
    step = max(1, _CELLS // (len(model) + len(model.rows)))
    for first in range(0, len(reads), step):
        values = harness.unpack(reads.states[first : first + step], len(model), model.low)
        shares = reads.counts[first : first + step] / reads.total
        means += shares @ values
        products += shares @ (values[:, model.rows] * values[:, model.cols])
    return means, products


def _rms(squares: Array) -> float | None:
    return math.sqrt(max(0, squares.mean())) if len(squares) else None


def _beside_perfect(column: str, rows: pd.DataFrame) -> str:
    return f"{number(rows[column].mean(), 2)} ({number(rows[f'{column}_null'].mean(), 2)})"


class Boltzmann(exact.EnumeratingMetric):
    """β within valleys; and, where exact values exist, the error of ⟨xᵢ⟩ and ⟨xᵢxⱼ⟩ at β = 1."""

    name = "boltzmann"

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        landscape = jobs[0].landscape
        known = exact.equilibrium(landscape, context) if self.enumerates(landscape) else None
        for job in jobs:
            if not job.reads.total:
                continue
            beta, used = effective_beta(job.reads, context.seed(job.seed))
            errors: dict[str, Any] = {}
            if known is not None:
                errors["log_z"] = known[0]
                for name, true, found in zip(("mean", "correlation"), known[1:], _moments(job.reads), strict=True):
                    variance = (1 if landscape.model.low else true) - true**2
                    if name == "mean" and landscape.symmetry:
                        continue  # a state and its mirror image are one, so no variable has a mean of its own
                    errors[f"{name}_error"] = _rms((found - true) ** 2)
                    errors[f"{name}_error_null"] = _rms(variance / job.reads.total)
            yield Row("boltzmann", job, beta=beta, reads_used=used, **errors)

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        if "boltzmann" not in results.tables:
            return
        columns: dict[str, Any] = {"within-valley β": lambda rows: spread(rows.beta)}
        for name in ("mean", "correlation"):
            if f"{name}_error" in results.table("boltzmann"):
                columns[f"{name} error"] = functools.partial(_beside_perfect, f"{name}_error")
        footnote = "β sees single flips only: reads can have β = 1 and still weigh the valleys wrongly. " + (
            "The errors at β = 1 show that; in brackets, a perfect sampler's."
            if len(columns) > 1
            else "These landscapes have no exact values to show that."
        )
        yield from summarize(results, "boltzmann", "Temperature and errors", columns, footnote)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        yield from report.curves(results, "boltzmann", "beta", "Inverse temperature within valleys", "β")
        title = "Error of ⟨xᵢxⱼ⟩ at β = 1, beside a perfect sampler's"
        yield from report.curves(
            results, "boltzmann", "correlation_error", title, "RMS error", null="correlation_error_null", log=True
        )

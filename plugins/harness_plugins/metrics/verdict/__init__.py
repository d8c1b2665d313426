"""`verdict`: does a sampler do anything that heat alone would not? A suite with a thermal twin gets it unasked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import harness
from harness import Context, Job, Results, Row, report
from harness_plugins.metrics.comparable import why_unusable
from harness_plugins.metrics.null import expected_valleys
from harness_plugins.metrics.verdict import evidence, presenting
from harness_plugins.samplers.thermal import Thermal

_COLUMNS = [
    *("verdict", "beta", "reads", "n_lv", "n_lv_twin", "rival", "n_lv_rival", "lead_explained", "mass", "mass_beta"),
    *("basis", "radius", "missed", "missed_null", "twin_missed", "valley_gap", "p_value", "test"),
    *("unseen_excess", "unseen_valley", "note"),
]


def _valleys_in(job: Job, reads: int) -> float:
    """The number expected in so many of its reads."""
    return expected_valleys(job.valleys.counts, [reads])[0]


def _mean_level(job: Job) -> float:
    return float(np.average(job.valleys.levels, weights=job.valleys.counts))


def _lead(own: Job, twin: Job, others: Sequence[Job]) -> dict[str, Any]:
    """Its valleys, its twin's, and those of the colder sampler that comes closest, all at equal reads."""
    if own.valleys.unresolved_share or twin.valleys.unresolved_share:
        return {}  # counts that are only bounds are not compared
    reads = min(own.valleys.total, twin.valleys.total)
    found, by_heat = _valleys_in(own, reads), _valleys_in(twin, reads)
    colder = [job for job in others if job.valleys.total >= reads and _mean_level(job) < _mean_level(own)]
    behind = {job.sampler: _valleys_in(job, reads) for job in colder if not job.valleys.unresolved_share}
    # A lead within the noise of a count has no share to explain.
    behind = {name: count for name, count in behind.items() if count < found - 6 * np.sqrt(found)}
    values: dict[str, Any] = {"n_lv": found, "n_lv_twin": by_heat}
    if behind:
        rival = max(behind, key=behind.__getitem__)
        explained = (by_heat - behind[rival]) / (found - behind[rival])
        values |= {"rival": rival, "n_lv_rival": behind[rival], "lead_explained": explained}
    return values


def _mass(own: Job, twin: Job, others: Sequence[Job]) -> dict[str, Any]:
    """The Boltzmann probability of its valleys: at β = 1 if the suite has such reads, else at its own β."""
    thermal = (job for job in others if isinstance(job.plugin, Thermal) and job.stats["info"]["equilibrated"])
    weigher = next((job for job in thermal if job.stats["info"]["beta"] == 1), twin)
    if why_unusable(own, weigher):
        return {}
    valleys = weigher.valleys.certain
    mass = valleys.counts[valleys.rows_in(own.valleys.certain) >= 0].sum() / valleys.total
    return {"mass": mass, "mass_beta": weigher.stats["info"]["beta"]}


class Verdict(harness.Metric):
    """For each sampler with a thermal twin: whether it differs from heat alone, and by how much."""

    name = "verdict"
    scope = "landscape"
    thread_safe = True
    example_samplers = {"thermal": {"like": "coin"}}

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        for twin in jobs:
            if (own := twin.like) is None or not isinstance(twin.plugin, Thermal):
                continue
            values: dict[str, Any] = dict.fromkeys(_COLUMNS) | {"reads": own.valleys.total}
            if not twin.stats["info"]["equilibrated"]:
                values |= {
                    "verdict": "none",
                    "note": "its thermal twin did not reach equilibrium; raise the twin's effort",
                }
            elif own.clustered:
                values |= {"verdict": "none", "note": "its reads share starts, so they are not independent"}
            else:
                others = [job for job in jobs if job.repeat == twin.repeat or not job.plugin.repeatable]
                values |= {
                    "beta": twin.stats["info"]["beta"],
                    **evidence.weigh(own, twin, context),
                    **_mass(own, twin, others),
                }
                values |= _lead(own, twin, [job for job in others if job.like is None and job.valleys.total])
            yield Row("verdicts", own, other=twin, **values)

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        return presenting.summary(results)

    def findings(self, results: Results) -> Iterator[str]:
        return presenting.findings(results)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        return presenting.figures(results)

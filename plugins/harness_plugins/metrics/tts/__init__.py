"""`tts`: time to a target, each sampler at its best setting, scaling, quality at equal time, and diversity."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

import harness
from harness import Context, Job, Results, Row, report
from harness_plugins.metrics.comparable import note_unlike_machines
from harness_plugins.metrics.ground import Ground, ground_of
from harness_plugins.metrics.tts import figures, instance, presenting
from harness_plugins.metrics.tts.family import Family, Instance, axes_of, scaling

_SOLVED_UNASKED = 24  # variables


class TimeToTarget(harness.Metric):
    """Who is fastest at each size, with bounds over instances; and what each sampler finds in equal time."""

    name = "tts"
    scope = "section"
    thread_safe = True

    gap: NonNegativeFloat | Annotated[list[NonNegativeFloat], Field(min_length=1)] = 0.0
    """A read hits if E ≤ E₀ + gap × |E₀|. A list gives rows for each."""
    target: float | None = None
    """Instead: a read hits if its energy is at most this."""
    distance: float = Field(0.125, ge=0, le=1)
    """For diversity: valleys count as different if more than this share of the variables differ."""
    exact: bool | None = None
    """Take E₀ from an exact solution, where there can be one. By default up to 24 variables."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.target is not None and self.gap:
            raise ValueError("target: set it or gap, not both")
        return self

    def _ground(self, jobs: Sequence[Job], context: Context) -> tuple[Ground, float, str]:
        solve = len(jobs[0].landscape.free) <= _SOLVED_UNASKED if self.exact is None else self.exact
        return ground_of(jobs, solve, context)

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        gaps = sorted(set(np.atleast_1d(self.gap).tolist())) if self.target is None else [None]
        families: dict[float | None, dict[str, Family]] = {gap: {} for gap in gaps}
        note_unlike_machines(jobs, context)
        for _, grouped in itertools.groupby(jobs, lambda job: job.landscape):
            group = list(grouped)
            ground, energy, source = self._ground(group, context)
            for job in group:
                yield from instance.progress(job, ground)
            for gap in gaps:
                slack = (self.target or 0) - energy if gap is None else gap * abs(energy)
                hits = {
                    job: int(job.reads.counts[instance.rows_within(job.reads, ground, slack)].sum()) for job in group
                }
                family = families[gap].setdefault(repr(axes_of(group[0])), Family(gap))
                family.instances.append(Instance(hits, "target" if gap is None else source))
                yield from instance.diversity(group, ground, slack, self.distance, gap)
            for job in group:
                job.unload()
        for of_gap in families.values():
            for family in of_gap.values():
                yield from family.rows(lambda *parts: np.random.default_rng(context.seed("tts", *parts)))
            yield from scaling(list(of_gap.values()))

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        return presenting.summary(results)

    def findings(self, results: Results) -> Iterator[str]:
        return presenting.findings(results)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        return figures.charts(results)

"""`basins`: the shape and size of basins of attraction (Koshka and Novotny), with exact values where they exist."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from pydantic import Field

import harness
from harness import Array, Context, Job, Landscape, Record, Results, Row, Task, Valleys, digest, kernels, report
from harness_plugins import exact
from harness_plugins.metrics.basins import comparisons, effort, presenting, shape, volume
from harness_plugins.metrics.comparable import ordered_pairs, why_unusable

_STARTS_PER_TASK = 1 << 16


def _choose(jobs: Sequence[Job], limit: int, context: Context) -> tuple[Array, Array]:
    """A random `limit` of each sampler's valleys, lowest first, and each one's chance of being among them."""
    landscape = jobs[0].landscape
    by_sampler: dict[object, list[Job]] = {}
    for job in jobs:
        by_sampler.setdefault(job.sampler, []).append(job)
    pools, picks = [], []
    for group in by_sampler.values():
        pools.append(Valleys.merge(landscape, (job.valleys.certain for job in group)).states)
        rng = np.random.default_rng(context.seed("basins", group[0].seed, group[0].valleys.total))
        picks.append(pools[-1][rng.choice(len(pools[-1]), min(limit, len(pools[-1])), replace=False)])
    states = np.unique(np.concatenate(picks), axis=0)
    states = states[np.argsort(landscape.free.energies(states), kind="stable")]
    # Sorted, so that the order of the samplers cannot change the product's last digit.
    left_out = np.sort(
        [1 - min(1, limit / len(pool)) * (kernels.find_rows(states, pool) >= 0) for pool in pools], axis=0
    )
    return states, 1 - left_out.prod(axis=0)


class Basins(harness.Metric):
    """Barriers, simulated warming and volumes of basins, and how they bear on which valleys are missed."""

    name = "basins"
    version = "3"
    scope = "landscape"
    thread_safe = True

    limit: int | None = Field(None, ge=1, le=1_000_000)
    """Valleys to measure for each sampler, chosen at random where it has more. By default up to 100."""
    flips: int = Field(20_000, ge=8, le=10_000_000)
    """Flips spent in every valley on counting its states."""
    band: float = Field(1.0, gt=0)
    """The dE above the bottom within which `dos` counts states."""
    flood_states: int = Field(5000, ge=1, le=10_000_000)
    """States to flood before a barrier is given as a lower bound."""
    volume: bool = True
    """Measure volumes, which takes most of the time."""
    starts: int | None = Field(None, ge=1, le=harness.limits.READS)
    """Uniform starts that are descended to count the large basins. By default up to 2²⁰."""
    particles: int | None = Field(None, ge=0, le=100_000)
    """Particles in each of the eight replicates that estimate a rare basin; 0 leaves those empty. By default 64."""
    exact: bool | None = None
    """Count volumes over all states. By default where that is quick; true refuses more than 28 variables."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        exact.require(
            landscapes if self.exact else (), lambda one: len(one.free) <= exact.VARIABLES, f"{exact.VARIABLES}"
        )
        return landscapes

    def _for_each(
        self,
        stage: str,
        function: Callable[..., Record],
        landscape: Landscape,
        states: Array,
        settings: tuple[float, ...],
        context: Context,
    ) -> Sequence[Record]:
        """One task for each valley, so that it is measured once, whoever finds it and whenever."""
        seeds = [context.seed(stage, landscape.valley_key, state) for state in states]
        tasks = (
            Task(digest(seed, settings), function, (landscape, state, *settings, seed))
            for state, seed in zip(states, seeds, strict=True)
        )
        return context.map(tasks, stage)

    def _shapes(self, landscape: Landscape, states: Array, context: Context) -> list[Record]:
        settings = self.flips, self.flood_states, self.band
        return list(self._for_each("Basins", shape.measure_shape, landscape, states, settings, context))

    def _limit(self, jobs: Sequence[Job], allowed: effort.Effort, context: Context) -> int:
        """By default, a few valleys show what one costs."""
        if self.limit:
            return self.limit
        trials, _ = _choose(jobs, 1, context)
        trials = trials[:: 1 + len(trials) // 5]
        each = np.mean([record["work"] for record in self._shapes(jobs[0].landscape, trials, context)])
        return allowed.limit(float(each), len({job.sampler for job in jobs}))

    def _volumes(self, landscape: Landscape, states: Array, allowed: effort.Effort, context: Context) -> list[Record]:
        size, starts = len(landscape.free), self.starts or allowed.starts
        if allowed.enumerates if self.exact is None else self.exact:
            counts = exact.all_basins(landscape, context).counts_of(states)
            return [
                {"log10_volume": math.log10(count / 2**size), "volume_error": 0.0, "volume_method": "exact"}
                for count in counts
            ]
        pieces = [
            (min(_STARTS_PER_TASK, starts - first), context.seed("starts", landscape.valley_key, first))
            for first in range(0, starts, _STARTS_PER_TASK)
        ]
        records = context.map(
            (Task(digest(piece), volume.count_uniform, (landscape, *piece)) for piece in pieces), "Uniform starts"
        )
        counts = np.sum([Valleys(landscape, **record).counts_of(states) for record in records], axis=0)
        rare = np.flatnonzero(counts < volume.ENOUGH_HITS) if self.particles != 0 else np.zeros(0, int)
        if self.particles is None and len(rare) > allowed.annealed:
            context.note(
                "basins: annealing every rare basin would take long, so some have no volume. Set particles to do all."
            )
            rare = np.random.default_rng(context.seed("rare", states)).permutation(rare)[: allowed.annealed]
        settings = (self.particles or effort.PARTICLES,)
        records = self._for_each("Rare basins", volume.anneal_inward, landscape, states[rare], settings, context)
        annealed = dict(zip(rare.tolist(), records, strict=True))
        return [volume.best_estimate(count, starts, annealed.get(row, {})) for row, count in enumerate(counts.tolist())]

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        landscape = jobs[0].landscape
        for job in jobs:
            if reason := why_unusable(job):
                yield Row("basins", [job], found_by=job.sampler, unresolved=job.valleys.unresolved_share, note=reason)
        jobs = [job for job in jobs if not why_unusable(job)]
        if not jobs:
            return
        allowed = effort.Effort(landscape)
        if self.limit is None and not allowed.allows_walks(self.flips):
            yield Row("basins", jobs, note="a single valley would take long; set limit to measure some")
            return
        states, inclusion = _choose(jobs, self._limit(jobs, allowed, context), context)
        shapes = self._shapes(landscape, states, context)
        records = [{name: value for name, value in record.items() if name != "work"} for record in shapes]
        if self.volume:
            volumes = self._volumes(landscape, states, allowed, context)
            records = [one | two for one, two in zip(records, volumes, strict=True)]
        hits = {job: job.valleys.certain.counts_of(states) for job in jobs}
        energies = landscape.free.energies(states) + landscape.free.offset
        for index, record in enumerate(records):
            finders = [job for job in jobs if hits[job][index]]
            yield Row(
                "basins",
                finders,
                valley=digest(states[index])[:12],
                energy=energies[index],
                found_by="; ".join(dict.fromkeys(job.sampler for job in finders)),
                hits=sum(int(hits[job][index]) for job in finders),
                inclusion=inclusion[index],
                **record,
            )

        numeric = ("e_act", "n_states", "n_low", "n_up", "width", "dos", "log10_volume")
        columns = {name: np.array([record.get(name) for record in records], float) for name in numeric}
        measured = comparisons.Measured(columns, 1 / inclusion, hits)
        for job, other in ordered_pairs(jobs):
            yield from comparisons.histograms(measured, job, other)
            if other is not None:
                yield from comparisons.ratios(measured, job, other, context.seed(job.seed, other.seed))
        for job in jobs:
            elsewhere = np.zeros(len(states), bool)
            for other in jobs:
                if not other.depends_on(job):
                    elsewhere |= hits[other] > 0
                elif other.seed == job.seed:  # more reads of the same sampler: those beyond this job's count
                    elsewhere |= hits[other] > hits[job]
            yield from comparisons.hit_rates(measured, job, elsewhere, context.seed("halves", job.seed))

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        return presenting.summary(results)

    def findings(self, results: Results) -> Iterator[str]:
        return presenting.findings(results)

    def figures(self, results: Results) -> Iterator[report.Chart]:
        return presenting.figures(results)

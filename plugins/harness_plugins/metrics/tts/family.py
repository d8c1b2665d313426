"""The tables of `tts` that pool instances: `tts`, `tts_best` and `scaling`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from harness import Job, Row
from harness_plugins.metrics.tts.estimates import Estimate, Tally, best_of, slope
from harness_plugins.metrics.tts.instance import seconds_per_read

POOLED = ("instance", "file", "image", "class", "seed")
_FEW_HITS = 5
_LEAST_SIZES = 3
Rngs = Callable[..., np.random.Generator]


class Instance(NamedTuple):
    hits: dict[Job, int]
    source: str
    """Of its ground energy."""


class Best(NamedTuple):
    job: Job
    variables: float
    estimate: Estimate
    at_edge: bool


def axes_of(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.problem_label.varied.items() if key not in POOLED}


def _row(table: str, job: Job, pooled: Sequence[str] = (), **values: Any) -> Row:
    row = Row(table, job, pooled=(*POOLED, *pooled), **values)
    del row.place["repeat"]
    return row


def _at_edge(best: Job, settings: Sequence[Job]) -> bool:
    for key, value in best.sampler_label.varied.items():
        values = [job.sampler_label.varied[key] for job in settings]
        is_numeric = key != "reads" and all(type(one) in (int, float) for one in values)
        if is_numeric and value in (min(values), max(values)):
            return True
    return False


@dataclass
class Family:
    """The instances of one problem cell, at one gap."""

    gap: float | None
    instances: list[Instance] = field(default_factory=list)
    best: list[Best] = field(default_factory=list)

    def _tallies(self) -> dict[Job, Tally]:
        """By each sampler's first job. Repeats are more reads, and an instance without a job is unsolved."""
        first: dict[str, Job] = {}
        sums: dict[str, Any] = {}
        for index, instance in enumerate(self.instances):
            for job, hits in instance.hits.items():
                if first.setdefault(job.sampler, job) is job:
                    sums[job.sampler] = np.zeros((3, len(self.instances)))
                trials = job.stats["reads"] + job.stats["discarded"]
                sums[job.sampler][:, index] += hits, trials, trials * seconds_per_read(job)
        return {
            first[name]: Tally(hits.astype(int), trials.astype(int), np.where(trials, seconds / trials.clip(1), np.inf))
            for name, (hits, trials, seconds) in sums.items()
        }

    def rows(self, rng: Rngs) -> Iterator[Row]:
        jobs = [next(iter(instance.hits)) for instance in self.instances]
        doubtful = (one.source == "best_found" and sum(one.hits.values()) < _FEW_HITS for one in self.instances)
        common: dict[str, Any] = {
            "gap": self.gap,
            "variables": float(np.mean([len(job.landscape.model) - len(job.landscape.clamps) for job in jobs])),
            "instances": len(jobs),
            "source": "; ".join(sorted({instance.source for instance in self.instances})),
            "few_hits": sum(doubtful),
        }
        tallies, tables = self._tallies(), dict[str, list[Job]]()
        for job, tally in tallies.items():
            each = float(np.median(tally.seconds_per_read[tally.trials > 0]))
            times: dict[str, Any] = dict.fromkeys(["tts99", "tts99_low", "tts99_high"])
            if not np.isnan(tally.seconds_per_read).any():  # recorded reads may have no time
                times = Estimate.of(tally, rng(job.seed)).columns()
                tables.setdefault(job.sampler_label.section, []).append(job)
            yield _row("tts", job, **common, **times, solved=np.count_nonzero(tally.hits), seconds_per_read=each)
        for name, settings in tables.items():
            own = rng([job.seed for job in settings])
            index, tally = best_of([tallies[job] for job in settings], own)
            job = settings[index]
            self.best.append(best := Best(job, common["variables"], Estimate.of(tally, own), _at_edge(job, settings)))
            values: dict[str, Any] = common | best.estimate.columns() | {"solved": np.count_nonzero(tally.hits)}
            yield _row("tts_best", job, sampler_table=name, **values, settings=len(settings), at_edge=best.at_edge)


def _size_keys(points: Sequence[Best]) -> set[str]:
    """The problem's keys that, by themselves, change the number of variables."""
    keys = set()
    for one, two in itertools.combinations(points, 2):
        differing = [key for key, value in axes_of(one.job).items() if axes_of(two.job).get(key) != value]
        if len(differing) == 1 and one.variables != two.variables:
            keys.add(differing[0])
    return keys


def scaling(families: Sequence[Family]) -> Iterator[Row]:
    """For the families of one gap. Other keys of the problem than its size each get a line of their own."""
    sizes, lines = _size_keys([family.best[0] for family in families if family.best]), dict[str, list[Best]]()
    for best in (best for family in families for best in family.best):
        rest = [value for key, value in axes_of(best.job).items() if key not in sizes]
        lines.setdefault(repr([best.job.sampler_label.section, rest]), []).append(best)
    for points in lines.values():
        if len({point.variables for point in points}) < _LEAST_SIZES:
            continue
        sound = [point for point in points if not point.at_edge and 0 < point.estimate.median < np.inf]
        fitted, fit = (
            [point.variables for point in sound],
            dict.fromkeys(["slope", "slope_low", "slope_high", "intercept"]),
        )
        if len(set(fitted)) >= _LEAST_SIZES:
            fit = dict(slope(fitted, [point.estimate for point in sound]))
        row = _row(
            "scaling",
            points[0].job,
            sorted(sizes),
            sampler_table=points[0].job.sampler_label.section,
            gap=families[0].gap,
            **fit,
            sizes=len(sound),
            left_out=len(points) - len(sound),
            smallest=min(fitted, default=None),
            largest=max(fitted, default=None),
        )
        del row.place["sampler"]
        row.varied = {key: value for key, value in row.varied.items() if key[0] == "problem"}
        yield row

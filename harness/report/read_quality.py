"""About the reads themselves: their devices, and broken chains, discards and clamps that gave way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.report.summaries import percent, spread, summarize
from harness.results.manifest import Summary

if TYPE_CHECKING:
    import pandas as pd

    from harness.results.results import Results

_WORTH_A_FINDING = 0.01
_MEANINGS = {
    "broken chains": "of chains break, so its reads are partly made by the vote or by discarding",
    "discarded": "of reads are discarded",
    "clamps violated": "of reads break a clamp, which was then restored",
}


def _shares(results: Results) -> pd.DataFrame | None:
    """The jobs to which any of it happened; None if there are none."""
    if "jobs" not in results.tables:
        return None
    jobs = results.table("jobs")
    asked = jobs.reads + jobs.discarded
    shares = jobs.chain_breaks.astype(float), jobs.discarded / asked, jobs.violations / asked
    jobs = jobs[["problem", "sampler"]].assign(**dict(zip(_MEANINGS, shares, strict=True)))
    affected = jobs[list(_MEANINGS)].max(axis=1).groupby([jobs.problem, jobs.sampler]).transform("max") > 0
    return jobs[affected] if affected.any() else None


def _solvers(results: Results) -> Iterator[Summary]:
    solvers: dict[str, dict[str, None]] = {}
    for job in results.manifest["jobs"]:
        if (
            results.samplers[job["sampler"]]["hardware"]
            and not job["simulated"]
            and (names := job["info"].get("solver"))
        ):
            solvers.setdefault(job["sampler"], {}).update(
                dict.fromkeys(map(str, names if isinstance(names, list) else [names]))
            )
    if solvers:
        rows = [[", later ".join(names), sampler] for sampler, names in solvers.items()]
        yield Summary("Hardware", ["solver", "sampler"], sorted(rows))


def summary(results: Results) -> Iterator[Summary]:
    yield from _solvers(results)
    if (jobs := _shares(results)) is not None:
        columns = {name: lambda rows, name=name: spread(rows[name], percent) for name in _MEANINGS if jobs[name].any()}
        yield from summarize(results, "jobs", "Faults in the reads", columns, rows=jobs)


def findings(results: Results) -> Iterator[str]:
    if (jobs := _shares(results)) is None:
        return
    means = jobs.groupby(["problem", "sampler"], sort=False).mean()
    for name, meaning in _MEANINGS.items():
        if means[name].max() >= _WORTH_A_FINDING:
            problem, sampler = means[name].idxmax()
            others = int((means[name] >= _WORTH_A_FINDING).sum()) - 1
            more = f" It passes 1% in {others:,} more of the cases in jobs.csv." if others else ""
            yield f"With {results.shown(sampler)} on {problem}, {percent(means[name].max())} {meaning}.{more}"

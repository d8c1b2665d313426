"""`ground_state`: the chance of a ground state in one read, and the time to solution."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

import harness
from harness import Context, Job, Landscape, Results, Row, report
from harness.report import number, percent, spread, summarize
from harness_plugins import exact
from harness_plugins.metrics.comparable import note_unlike_machines
from harness_plugins.metrics.ground import ground_of, times_to_solution
from harness_plugins.metrics.intervals import bounds_over_calls, wilson

if TYPE_CHECKING:
    import pandas as pd


def _fastest(results: Results, where: str, rows: pd.DataFrame) -> str:
    """By the median time or, where no times are known, by the reads that it takes. Overlapping bounds tie."""
    names = {"exact": "exact ground state", "given": "given ground energy", "best_found": "lowest energy found"}
    target = names[rows.source.iloc[0]] if rows.source.nunique() == 1 else "lowest known energy"
    if not rows.p_gs.any():
        return f"On {where}, no raw read reaches the {target}."
    is_timed = bool(rows.seconds.notna().all())
    jobs = rows[["problem", "sampler", "repeat"]].merge(results.table("jobs"), how="left")
    each = (jobs.seconds / (jobs.reads + jobs.discarded)).to_numpy(float) if is_timed else 1.0
    columns = {"time": "p_gs", "low": "p_gs_high", "high": "p_gs_low"}
    times = rows.assign(**{name: times_to_solution(each, rows[column].to_numpy()) for name, column in columns.items()})
    medians = times.groupby("sampler")[list(columns)].median().sort_values("time", kind="stable")
    best, solved = medians.iloc[0], medians[medians.time < math.inf]
    if not len(solved):
        return f"On {where}, no sampler reaches the {target} in most of its jobs."
    tied = [results.shown(name) for name in solved.index[solved.low <= best.high]]
    who = f"{report.listed(tied)} tie as the" if tied[1:] else f"{tied[0]} is the"
    cost, share = (
        report.brief(best.time) if is_timed else f"{number(best.time)} reads",
        rows.p_gs[rows.sampler == best.name].mean(),
    )
    return (
        f"On {where}, {who} fastest to reach the {target} 99 times in 100: {cost}, with {percent(share)} of the raw "
        f"reads{' of the first' if tied[1:] else ''} at it."
    )


class GroundState(harness.Metric):
    """P_GS (El Yazizi et al., eq. 12) before and after descent, and the time to solution."""

    name = "ground_state"
    scope = "landscape"
    thread_safe = True

    exact: bool | None = None
    """Solve the landscape exactly. By default where it allows; true refuses the others."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        def solvable(landscape: Landscape) -> bool:
            return exact.enumerable(landscape) or exact.elimination_order(landscape.free) is not None

        exact.require(landscapes if self.exact else (), solvable, f"{exact.LIMIT}, or a graph of low treewidth")
        return landscapes

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        ground, energy, source = ground_of(jobs, self.exact is not False, context)
        note_unlike_machines(jobs, context)
        for job in jobs:
            reads = job.reads
            trials, hits = reads.total + reads.discarded, ground.hits(reads)
            low, high = wilson(hits, trials)
            if job.drifts:
                calls = np.array([(ground.hits(call), call.total + call.discarded) for call in job.calls()])
                low, high = bounds_over_calls(*calls.T)
            seconds = math.nan if reads.seconds is None else reads.seconds
            yield Row(
                "ground_state",
                job,
                e_ground=energy,
                source=source,
                e_best=reads.energies.min() if len(reads) else None,
                e_mean=np.average(reads.levels, weights=reads.counts) + job.landscape.free.offset
                if len(reads)
                else None,
                p_gs=hits / trials,
                p_gs_low=low,
                p_gs_high=high,
                p_gs_relaxed=ground.hits(job.valleys) / reads.total if len(reads) else None,
                unresolved=job.valleys.unresolved_share,
                seconds=seconds,
                clock=reads.clock,
                tts99=float(times_to_solution(seconds / trials, hits / trials)),
            )

    def summary(self, results: Results) -> Iterator[harness.Summary]:
        yield from summarize(
            results,
            "ground_state",
            "Ground states",
            {
                "ground": lambda rows: f"{rows.e_ground.iloc[0]:.7g} {rows.source.iloc[0].replace('_', ' ')}",
                "p_gs": lambda rows: spread(rows.p_gs, percent),
                "descended": lambda rows: ("≥ " if rows.unresolved.any() else "") + spread(rows.p_gs_relaxed, percent),
                "tts99 (s)": lambda rows: number(rows.tts99.median(), 2),
                "clock": lambda rows: "; ".join(rows.clock.dropna().unique()) if "clock" in rows else "",
            },
            "p_gs is of raw reads; tts99 is the median over repeats.",
        )

    def findings(self, results: Results) -> Iterator[str]:
        if "tts_best" in results.tables:  # that says it better
            return
        for problem, rows in report.by_problem(results, "ground_state"):
            sizes = results.table("landscapes").drop_duplicates("problem").set_index("problem").variables
            groups = [
                report.at_last(results, "ground_state", part) for _, part in rows.groupby(rows.problem.map(sizes))
            ]
            for part in report.evenly(groups, 6):
                text = _fastest(results, report.place(problem, part), part)
                yield report.Finding(text, f"ground-state-tts99-{problem}")

    def figures(self, results: Results) -> Iterator[report.Chart]:
        yield from report.curves(results, "ground_state", "p_gs", "Reads at the ground energy", "P_GS", share=True)
        title = "Time to solution (99%)"
        yield from report.curves(results, "ground_state", "tts99", title, "seconds", log=True, median=True)

"""`ground_state`: the chance of a ground state in one read, and the time to solution."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

import harness
from harness import Context, Job, Landscape, Results, Row, report
from harness.report import number, percent, spread, summarize
from harness_plugins import exact
from harness_plugins.metrics.comparable import note_unlike_machines
from harness_plugins.metrics.ground import ground_of, times_to_solution
from harness_plugins.metrics.intervals import bounds_over_calls, wilson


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
        for problem, rows in report.by_problem(results, "ground_state"):
            rows = report.at_last(results, "ground_state", rows)
            target = {"exact": "exact ground state", "given": "given ground energy"}.get(
                rows.source.iloc[0], "lowest energy found"
            )
            target = target if rows.source.nunique() == 1 else "lowest known energy"
            chance, where = rows.groupby("sampler", sort=False).p_gs.mean(), report.place(problem, rows)
            if chance.max() > 0:
                yield (
                    f"On {where}, {results.shown(chance.idxmax())} reaches the {target} most often: "
                    f"in {percent(chance.max())} of its raw reads."
                )
            else:
                yield f"On {where}, no raw read reaches the {target}."

    def figures(self, results: Results) -> Iterator[report.Chart]:
        yield from report.curves(results, "ground_state", "p_gs", "Reads at the ground energy", "P_GS", share=True)
        yield from report.curves(results, "ground_state", "tts99", "Time to solution (99%)", "seconds", log=True)

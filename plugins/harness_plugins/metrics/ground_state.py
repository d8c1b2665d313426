"""`ground_state`: the chance of a ground state in one read, and the time to solution."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

import harness
from harness import Array, Context, Job, Landscape, Results, Row, States, kernels, report
from harness.report import number, percent, spread, summarize
from harness_plugins import exact
from harness_plugins.metrics.intervals import bounds_over_calls, wilson

_NEAR = 1e-3  # of a given energy; a miss by less is pointed out


def time_to_solution(seconds_per_read: float, p_gs: float) -> float:
    """The time to see a ground state with 99% confidence."""
    if p_gs == 0:
        return math.inf
    return seconds_per_read * (1 if p_gs == 1 else max(1, math.log(0.01) / math.log1p(-p_gs)))


@dataclass(frozen=True)
class Ground:
    level: float
    """Without the offset."""
    tolerance: float
    state: Array | None
    """None for a given energy that nothing has reached."""

    def rows(self, states: States) -> Array:
        """Those at the ground energy."""
        if self.state is None:
            return np.empty(0, np.int64)
        near = np.flatnonzero(states.levels <= self.level + self.tolerance)
        gap, margin = _gaps(states.landscape, states.states[near], self.state)
        return near[gap <= margin]

    def hits(self, states: States) -> int:
        return int(states.counts[self.rows(states)].sum())


def _gaps(landscape: Landscape, states: Array, base: Array) -> Array:
    """The whole model's tolerance only shortlists: a large term that two states share must not hide a small gap."""
    return kernels.energy_gaps(landscape.descender.graph, landscape.descender.margin, states, base)


def lowest(landscape: Landscape, groups: list[States]) -> Ground:
    model, groups = landscape.free, [states for states in groups if len(states)]
    tolerance = 1e-12 * float(np.abs(model.linear).sum() + np.abs(model.couplings).sum())
    if not groups:
        return Ground(math.inf, tolerance, None)
    level = min(states.levels.min() for states in groups)
    near = np.concatenate([states.states[states.levels <= level + tolerance] for states in groups])
    return Ground(float(level), tolerance, near[_gaps(landscape, near, near[0])[0].argmin()])


def _half_digit(given: float) -> float:
    """Half a unit of the last decimal that was given."""
    return 0.5 * 10.0 ** min(0, int(Decimal(repr(given)).normalize().as_tuple().exponent))


def is_rounded(given: float, energy: float) -> bool:
    """Whether `given` is `energy`, written to fewer digits. It takes three significant ones to say so."""
    if given.is_integer() and math.isclose(energy, round(energy, 4), rel_tol=1e-12):
        return False  # a model with such energies is likely to have whole ones too
    return abs(energy - given) <= _half_digit(given) * (1 + 1e-6) and abs(given) >= 200 * _half_digit(given)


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

    def _ground(self, jobs: Sequence[Job], context: Context) -> tuple[Ground, float, str]:
        landscape, given = jobs[0].landscape, jobs[0].landscape.ground_energy
        proved = None if self.exact is False else exact.ground_states(landscape, context)
        groups: list[States] = [job.valleys for job in jobs]
        if proved is not None:
            groups.append(States(landscape, proved, np.ones(len(proved), np.int64)))
        ground, offset = lowest(landscape, groups), landscape.free.offset
        energy, source = ground.level + offset, "best_found" if proved is None else "exact"
        if given is None:
            return ground, energy, source
        given = float(given)
        excess, slack = ground.level - (given - offset), ground.tolerance + 4 * math.ulp(given)
        told = f"{jobs[0].problem}: the given ground_energy {given:.15g}"
        if abs(excess) <= slack:
            return (ground, given, "given") if proved is None else (ground, energy, source)
        if is_rounded(given, energy):
            context.note(f"{told} is taken to be {energy:.15g}, rounded.")
            return ground, energy, "given" if proved is None else source
        if excess < 0 or proved is not None:
            how = "was beaten by" if proved is None else "is not the exact value,"
            context.note(f"{told} {how} {energy:.15g}, which replaces it.")
            return ground, energy, source
        if excess <= max(_NEAR * abs(given), 0 if given.is_integer() else 4 * _half_digit(given)):
            context.note(
                f"{told} is nearly reached, at {energy:.15g}. If that is the ground state, give that value; "
                "until then, no read counts as a hit."
            )
        return Ground(given - offset, 0, None), given, "given"

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterator[Row]:
        ground, energy, source = self._ground(jobs, context)
        machines = {machine for job in jobs for machine in (job.stats["machine"] or "").split("; ") if machine}
        if len(machines) > 1:
            context.note(
                f"Times come from unlike machines ({'; '.join(sorted(machines))}); jobs.csv says which. "
                "To compare them, run the suite into a new results folder."
            )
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
                tts99=time_to_solution(seconds / trials, hits / trials),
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

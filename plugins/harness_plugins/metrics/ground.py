"""A landscape's lowest energy: exact, given, or the best that was found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from harness import Array, Context, Job, Landscape, States, kernels
from harness_plugins import exact

_NEAR = 1e-3  # of a given energy; a miss by less is pointed out


def times_to_solution(seconds_per_read: Array | float, chances: Array | float) -> Array:
    """The time to see a hit with 99% confidence; infinite without a chance of one."""
    with np.errstate(divide="ignore", invalid="ignore"):
        reads = np.maximum(1, math.log(0.01) / np.log1p(np.negative(chances)))
        return np.where(np.greater(chances, 0), seconds_per_read * reads, np.inf)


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


def ground_of(jobs: Sequence[Job], solve: bool, context: Context) -> tuple[Ground, float, str]:
    """With its energy, and where that comes from. `solve` looks for an exact solution."""
    landscape, given = jobs[0].landscape, jobs[0].landscape.ground_energy
    proved = exact.ground_states(landscape, context) if solve else None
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

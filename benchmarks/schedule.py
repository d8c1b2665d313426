"""Print the default schedule beside neal's on the zoo, as a Markdown table: `python -m benchmarks.schedule [SEED]`.

Leads are in standard errors, and positive where ours is better. The ground state is the lowest energy that any
of the samplers found.
"""

import sys

import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import harness
from benchmarks import zoo
from harness_plugins import AnnealingSampler
from harness_plugins.samplers.tempering import Tempering

READS = {100: 2000, 1000: 500}


def lead(ours, theirs, floor=1e-12):
    """How far our mean is above theirs, in standard errors."""
    return (ours.mean() - theirs.mean()) / (np.sqrt(ours.var() / len(ours) + theirs.var() / len(theirs)) + floor)


def anneal(bqm, sweeps, reads):
    """Our energies and neal's, with all other defaults."""
    samplers = AnnealingSampler(), SimulatedAnnealingSampler()
    return [bqm.energies(sampler.sample(bqm, num_reads=reads, num_sweeps=sweeps, seed=1)) for sampler in samplers]


def temper(bqm, reads):
    return Tempering().sample(harness.Request(harness.Landscape(harness.Model.from_bqm(bqm)), reads)).energies


def tolerance(bqm):
    return 1e-12 * sum(map(abs, [*bqm.linear.values(), *bqm.quadratic.values()]))


def row(name, bqm):
    runs, tempered = [anneal(bqm, *setting) for setting in READS.items()], temper(bqm, 500)
    ground = min(tempered.min(), np.concatenate([*runs[0], *runs[1]]).min()) + tolerance(bqm)
    cells = [name, "tuning" if name in zoo.TUNING else "judging", len(bqm)]
    for ours, theirs in runs:
        hits = ours <= ground, theirs <= ground
        cells += [f"{lead(-ours, -theirs, tolerance(bqm)):+.1f}", f"{hits[0].mean():.3f} / {hits[1].mean():.3f}"]
    print("| " + " | ".join(map(str, [*cells, f"{np.mean(tempered <= ground):.3f}"])) + " |", flush=True)


if __name__ == "__main__":
    columns = [f"{sweeps:,} sweeps: {what}" for sweeps in READS for what in ("lead in energy", "P_GS, ours / neal")]
    print("| " + " | ".join(["Family", "Half", "Variables", *columns, "P_GS, `tempering`"]) + " |\n|" + "---|" * 8)
    for name, family in (zoo.TUNING | zoo.JUDGING).items():
        row(name, family(np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 0)))

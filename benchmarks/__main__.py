"""Print the comparison with peers as a Markdown table: `python -m benchmarks [SECTION ...]`.

Both sides go through their public interfaces, conversion included, after a warm-up. They take
turns, and each one's best of three counts.
"""

import functools
import importlib.util
import math
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dimod
import numpy as np
from dwave.samplers import RotorModelAnnealingSampler, SimulatedAnnealingSampler, SteepestDescentSolver

import harness
from benchmarks import learning, numpy_peers
from benchmarks.racing import energies, race, row
from benchmarks.workloads import (
    PUBLIC,
    MissingDataError,
    annealed,
    in_fresh_folder,
    layers,
    model,
    random_values,
    save_rbm,
    valleys_of,
)
from harness import kernels
from harness.engine.scratch import scratch
from harness_plugins import AnnealingSampler, GibbsSampler
from harness_plugins.metrics import ground, reach

RNG = np.random.default_rng(0)
NEAL = SimulatedAnnealingSampler()


def gibbs(name):
    from sklearn.neural_network import BernoulliRBM

    rbm, reads = model(name), 1024
    bqm, parts, start = rbm.to_bqm(), layers(rbm), random_values(rbm, reads)[:, : rbm.visible].astype(np.float32)
    learned = BernoulliRBM()
    learned.components_, learned.intercept_visible_, learned.intercept_hidden_ = parts[0].T.copy(), *parts[1:]
    times, _ = race(
        lambda: GibbsSampler().sample(bqm, num_reads=reads, num_sweeps=1000),
        lambda: numpy_peers.gibbs(parts, start, 1000, RNG),
        lambda: functools.reduce(lambda v, _: learned.gibbs(v), range(1000), start),
        rounds=2,
    )
    for peer, seconds in zip(("float32 NumPy", "scikit-learn"), times[1:], strict=True):
        row(f"Gibbs step, {name}", peer, times[0] / reads / 1000, seconds / reads / 1000)


def annealing(name, reads=1024, sweeps=1000, label="Annealing"):
    bqm = model(name).to_bqm()
    options = {"num_sweeps": sweeps, "beta_range": NEAL.sample(bqm, num_sweeps=1).info["beta_range"]}
    # neal makes one read after another, so a share of them gives its time for each.
    fewer = min(reads, max(32, int(2e9 / sweeps / (10 * len(bqm) + bqm.num_interactions))))
    times, results = race(
        lambda: AnnealingSampler().sample(bqm, num_reads=reads, **options),
        lambda: NEAL.sample(bqm, num_reads=fewer, **options),
        rounds=9 if reads < 100 else 2,
    )
    updates, times[1] = reads * sweeps * len(bqm), times[1] * reads / fewer
    row(
        f"{label}, {name}, per update",
        "neal",
        *(seconds / updates for seconds in times),
        energies(*results) * (reads > 99),
    )
    if name == "RBM 74×74" and reads > 99 and importlib.util.find_spec("openjij"):
        import openjij

        limits = dict(zip(("beta_min", "beta_max"), options["beta_range"], strict=True))
        (seconds,), _ = race(
            lambda: openjij.SASampler().sample(bqm, num_reads=reads, num_sweeps=sweeps, **limits), rounds=1
        )
        row(f"{label}, {name}, per update", "OpenJij", times[0] / updates, seconds / updates)


def few_reads(name):
    for reads in (1, 10):
        annealing(name, reads, 1000, f"Annealing, {reads} read{'s' * (reads > 1)}")


def best_known(name):
    """Each side has its own default β range. A pilot picks its sweep count; fresh runs then give the figure."""
    bqm, best, found = model(name).to_bqm(), PUBLIC[name][2], []

    def measure(sampler, sweeps, hits_wanted, seconds_allowed):
        hits = reads = seconds = 0
        batch = 16 if sampler is NEAL else 1024
        while hits < hits_wanted and seconds < seconds_allowed:
            start = time.perf_counter()
            levels = sampler.sample(bqm, num_reads=batch, num_sweeps=sweeps).record.energy
            spent = time.perf_counter() - start
            if spent < 0.5:  # too short to spread the cost of converting the model
                batch *= 4
                continue
            hits, reads, seconds = hits + (levels <= best).sum(), reads + batch, seconds + spent
        return float(ground.times_to_solution(seconds / reads, hits / reads)), sweeps, hits

    for sampler, allowed in (AnnealingSampler(), 2), (NEAL, 10):
        pilots = [measure(sampler, sweeps, 30, allowed) for sweeps in (30, 100, 300, 1000, 3000, 10_000)]
        found.append(min(measure(sampler, sweeps, 50, math.inf) for _, sweeps, _ in sorted(pilots)[:2]))
    note = ", against ".join(f"{sweeps:,} sweeps and {hits} hits" for _, sweeps, hits in found)
    row(f"Time to the best known value, {name}", "neal", found[0][0], found[1][0], note)


def descent(name):
    one = model(name)
    bqm, values = one.to_bqm(), random_values(one, 10_000 if one.visible else 1000)
    reads = dimod.SampleSet.from_samples_bqm((values, list(one.variables)), bqm)
    times, _ = race(
        lambda: harness.descend(bqm, reads), lambda: SteepestDescentSolver().sample(bqm, initial_states=reads)
    )
    row(f"Steepest descent, {name}", "`SteepestDescentSolver`", *(seconds / len(values) for seconds in times))
    if one.visible:
        parts = layers(one)
        batches, ones = np.split(values[:, : one.visible], 10), np.ones(len(values), int)
        times, _ = race(
            lambda: harness.Valleys.of(harness.Landscape(one), harness.pack(values), ones),
            lambda: numpy_peers.valleys(parts, batches),
        )
        row(
            f"Block descent to distinct valleys, {name}", "float32 NumPy", *(seconds / len(values) for seconds in times)
        )


def compare(name):
    import pandas as pd

    bqm = model(name).to_bqm()
    sets = {label: GibbsSampler().sample(bqm, num_reads=10_000, num_sweeps=5) for label in "ab"}

    def script():
        ends = (SteepestDescentSolver().sample(bqm, initial_states=reads).record.sample for reads in sets.values())
        one, two = (pd.DataFrame(values).drop_duplicates() for values in ends)
        return len(one.merge(two))

    times, _ = race(
        lambda: harness.compare(bqm, sets, verdict=False, workers=1),
        script,
        lambda: [harness.descend(bqm, one) for one in sets.values()],
    )
    for peer, seconds in zip(("`SteepestDescentSolver` and pandas", "our descent alone"), times[1:], strict=True):
        row(f"`harness.compare`, two SampleSets of 10,000 reads, {name}", peer, times[0], seconds)


def reaching(name):
    one, ends = model(name), annealed(name, 8000)
    values = harness.unpack(ends, len(one), -1).astype(np.float32)
    times, _ = race(lambda: reach.curves(harness.Landscape(one), *np.split(ends, 2), 1), lambda: values @ values.T)
    work = f"`reach` with p-values, 2 × 4,000 reads, {name}"
    row(work, "a float32 matrix product", *times, "the peer gives only the distances")


def command(folder, sampler, workers):
    """A whole `harness run` on the saved RBM, into an empty results folder."""
    Path(folder, "suite.toml").write_text(f'[problems.file]\npath = "rbm.npz"\n[metrics.valleys]\n{sampler}')
    shutil.rmtree(Path(folder, "results"), ignore_errors=True)
    arguments = ["-m", "harness", "run", "suite.toml", "--no-report", f"--workers={workers}"]
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def whole_runs(name):
    with tempfile.TemporaryDirectory() as folder:
        save_rbm(model(name), path := Path(folder, "rbm.npz"))
        for reads, shown in (10**6, "10⁶"), (10**7, "10⁷"):
            script = [sys.executable, numpy_peers.__file__, path, str(reads)]
            times, _ = race(
                functools.partial(command, folder, f"[samplers.gibbs]\nreads = {reads}", 1),
                functools.partial(subprocess.run, script, check=True, stdout=subprocess.DEVNULL),
                rounds=2,
            )
            work = f"`harness run`: {shown} Gibbs reads at k=1 to a valley count"
            row(work, "a NumPy script", *times, "both as commands")
        suite = {
            "problems": {"file": {"path": str(path)}},
            "samplers": {"gibbs": {"reads": 10**6}},
            "metrics": {"valleys": {}},
        }
        times, _ = race(lambda: in_fresh_folder(suite), lambda: numpy_peers.count_valleys(path, 10**6))
        row("`harness.run`: the same, 10⁶ reads", "its function", *times, "both without start-up")


def campaign(name):
    bqm = model(name).to_bqm()
    with tempfile.TemporaryDirectory() as folder:
        save_rbm(model(name), Path(folder, "rbm.npz"))
        command(folder, "[samplers.sa]", 1)
        times = []
        for workers in (2, 1):
            start = time.perf_counter()
            command(folder, "[samplers.sa]\nsweeps = 100\nreads = 10_000_000", workers)
            times.append(time.perf_counter() - start)
    (peers,), _ = race(
        lambda: (
            SteepestDescentSolver()
            .sample(bqm, initial_states=NEAL.sample(bqm, num_reads=10**4, num_sweeps=100))
            .aggregate()
        ),
        rounds=2,
    )
    work = "`harness run`: 10⁷ anneals of 100 sweeps to a valley count, two workers"
    row(work, "one worker", *times)
    row(
        work,
        "neal and `SteepestDescentSolver`",
        times[0],
        peers * 1000,
        "the peers on one core, scaled up from 10⁴ reads",
    )


def simulated_qpu(name):
    from harness_plugins.samplers.qpu_sim import SimulatedQpu

    sampler, landscape = (
        SimulatedQpu(scale=2, anneal_time=100, simulation={"noise_h": 0, "noise_j": 0}),
        harness.Landscape(model(name)),
    )
    with scratch(sampler) as (context, _):
        embedding = sampler.prepare(landscape, context)
    program, *_ = sampler.program(landscape, embedding, 0)
    physical = dimod.BQM.from_numpy_vectors(program.h, (*program.couplers.T, program.j), 0, "SPIN")
    driver, problem = sampler.fields()
    options = {"num_reads": 200, "beta_schedule_type": "custom", "Hp_field": problem, "Hd_field": driver}

    def oceans():
        up = RotorModelAnnealingSampler().sample(physical, **options).record.sample > 0
        return program.unembed(landscape, up, np.ones(len(up), int), False)

    times, results = race(
        lambda: sampler.sample(harness.Request(landscape, 1000, prepared=embedding)), oceans, rounds=2
    )
    note = energies(*(reads.sampleset() for reads in results))
    row(
        f"`qpu-sim`, embedded {name}, a read of 1,000 sweeps",
        "`RotorModelAnnealingSampler`",
        times[0] / 1000,
        times[1] / 200,
        note,
    )


def warming(name):
    landscape, minima = valleys_of(model(name), 4)
    cold = [(minimum, kernels.barrier(landscape.descender, minimum, 5000)[0] / 5) for minimum in minima]
    parts = layers(landscape.model)
    times, results = race(
        lambda: [
            kernels.Warming(landscape.descender, minimum, 0).walk(heat, 100, 10**9, math.inf, 1)[1] / 100
            for minimum, heat in cold
        ],
        lambda: [numpy_peers.warm(parts, landscape.expand(minimum[None])[0], heat, 100, RNG) for minimum, heat in cold],
        rounds=1,
    )
    note = "mean escape time {:.0f} sweeps, against {:.0f}".format(*map(np.mean, results))
    row(
        f"Warming, {name}, 100 escapes from a valley",
        "batched NumPy",
        *(seconds / len(minima) for seconds in times),
        note,
    )


def loading(_name):
    from harness_plugins.problems.file import File

    with tempfile.TemporaryDirectory() as folder:
        pairs = np.column_stack(np.triu_indices(1415, 1))
        np.savetxt(
            path := Path(folder, "model.coo"), np.column_stack([pairs, RNG.normal(size=len(pairs))]), "%d %d %.12g"
        )
        times, _ = race(lambda: list(File(path=str(path), vartype="SPIN").landscapes(None)), lambda: np.loadtxt(path))
    row("Loading 10⁶ couplings", "`numpy.loadtxt`", *times)


RBM = ["RBM 74×74"]
SECTIONS = {
    gibbs: [*RBM, "RBM 154×72", "RBM 794×500"],
    annealing: [
        *(*RBM, "3D lattice", "Pegasus 16", "G22", "complete 256", "complete 1,000"),
        *(f"Gaussian {graph}" for graph in ("lattice", "Zephyr 12", "complete 190", "complete 1,000")),
    ],
    best_known: ["G1", "G11", "bqp500-1"],
    few_reads: [*RBM, "3D lattice", "complete 256"],
    descent: [*RBM, "Gaussian lattice", "3D lattice", "G1"],
    compare: ["Gaussian lattice"],
    reaching: ["Pegasus 16"],
    learning.training: RBM,
    learning.sampled_training: RBM,
    learning.likelihood: [*RBM, "RBM 154×72"],
    whole_runs: RBM,
    campaign: RBM,
    simulated_qpu: RBM,
    warming: RBM,
    loading: [""],
}

if __name__ == "__main__":
    by_name = {section.__name__: section for section in SECTIONS}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"unknown section {unknown.pop()}; choose from {', '.join(by_name)}")
    print("| Work | Peer | Ours | Theirs | Ratio | Check |\n|---|---|---|---|---|---|")
    for section in map(by_name.get, sys.argv[1:] or by_name):
        for name in SECTIONS[section]:
            try:
                section(name)
            except MissingDataError as error:
                print(f"skipped: {error}", file=sys.stderr)

"""Annealed basin volumes beside brute force, on a trained RBM: `python -m benchmarks.volumes [SEED [EPOCH]]`."""

import math
import sys
import tempfile

import numpy as np

import harness
from harness_plugins.metrics.basins import volume

VALLEYS = 250
BATCH, BATCHES = 1 << 20, 128
RARE = volume.ENOUGH_HITS * BATCHES


def hits_among(states, valleys):
    return np.append(valleys["counts"], 0)[harness.kernels.find_rows(states, valleys["states"])]


if __name__ == "__main__":
    seed, epoch = (int(word) for word in [*sys.argv[1:], *(1, 1400)[len(sys.argv) - 1 :]])
    suite = {"seed": seed, "problems": {"rbm": {"epochs": epoch}}, "samplers": {"gibbs": {"reads": 10_000}}}
    with tempfile.TemporaryDirectory() as folder:
        results = harness.run(suite, folder, report=False)
        problem = results.table("jobs").problem[0]
        landscape, states = results.landscape(problem), harness.pack(results.minima(problem, "gibbs").record.sample)
    hits = sum(hits_among(states, volume.count_uniform(landscape, BATCH, batch)) for batch in range(BATCHES))
    deviations, errors = [], []
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(hits < RARE))[:VALLEYS]
    for index in chosen:
        annealed = volume.anneal_inward(landscape, states[index], 64, index)
        if not math.isnan(annealed["log10_volume"]):
            counted = volume.from_hits(max(1, hits[index]), BATCH * BATCHES)
            deviations.append(abs(annealed["log10_volume"] - counted["log10_volume"]))
            errors.append(annealed["volume_error"])
    within = np.mean(np.less_equal(deviations, 2 * np.array(errors)))
    print(
        f"{len(errors)} of {len(chosen)} rare valleys get a volume. {within:.0%} of them lie within 2σ of brute force; "
        f"the median σ is {np.median(errors):.2f} decades, and the median deviation {np.median(deviations):.2f}."
    )

"""The rows of the table of peers for training and the likelihood."""

import tempfile
import time

import numpy as np

import harness
from benchmarks import numpy_peers
from benchmarks.racing import race, row
from benchmarks.workloads import in_fresh_folder, layers, model
from harness_plugins.metrics.likelihood import ais


def training(name):
    patterns, rng = model(name).patterns.astype(np.float32), np.random.default_rng(0)
    suite = {"problems": {"rbm": {}}, "samplers": {"uniform": {"reads": 1}}}
    times, _ = race(lambda: in_fresh_folder(suite), lambda: numpy_peers.train(patterns, 1400, rng), rounds=1)
    row(f"CD-5 training, {name}, 1,400 epochs", "float32 NumPy", *times)


def sampled_training(name):
    """The run's time for its landscapes, beside the time that its sampler is charged."""
    problem, steps = {"negative": "gibbs", "epochs": 40}, 2000
    suite = {"problems": {"rbm": problem}, "samplers": {"gibbs": {"k": 20, "reads": 100, "problems": []}}}
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            results = harness.run(suite, folder, workers=1, report=False)
    whole, sampling = results.manifest["timings"]["plan"], results.table("likelihood").seconds[0]
    row(f"A step of training on 100 `gibbs` reads, {name}", "its sampling alone", whole / steps, sampling / steps)


def likelihood(name):
    rbm, rng = model(name), np.random.default_rng(0)
    times, (ours, theirs) = race(
        lambda: ais.forward(rbm, 4000, time.time_ns())[0],
        lambda: numpy_peers.log_z(layers(rbm), 4000, ais.CHAINS, rng),
        rounds=2,
    )
    note = f"log Z {ours:.2f}, against {theirs:.2f}"
    row(f"AIS, 256 chains of 4,000 steps, {name}", "float32 NumPy", *times, note)

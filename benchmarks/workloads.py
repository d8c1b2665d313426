"""The models that are timed, built through the harness's own problems."""

import functools
import os
import tempfile
from pathlib import Path

import numpy as np

import harness
from harness_plugins.chains import chains_of
from harness_plugins.schedule import default_beta_range, spaced

PROBLEMS = {
    "RBM 74×74": {"plugin": "rbm"},
    "RBM 154×72": {"plugin": "rbm", "size": 12, "hidden": 72, "epochs": 200},
    "RBM 794×500": {"plugin": "rbm", "size": 28, "hidden": 500, "epochs": 20},
    "3D lattice": {"plugin": "spin-glass", "size": 12},
    "Gaussian lattice": {"plugin": "spin-glass", "size": 12, "couplings": "gaussian"},
    "Pegasus 16": {"plugin": "spin-glass", "graph": "pegasus", "size": 16},
    "Gaussian Zephyr 12": {"plugin": "spin-glass", "graph": "zephyr", "size": 12, "couplings": "gaussian"},
    "Gaussian complete 190": {"plugin": "spin-glass", "graph": "complete", "size": 190, "couplings": "gaussian"},
    "Gaussian complete 1,000": {"plugin": "spin-glass", "graph": "complete", "size": 1000, "couplings": "gaussian"},
    "complete 256": {"plugin": "spin-glass", "graph": "complete", "size": 256},
    "complete 1,000": {"plugin": "spin-glass", "graph": "complete", "size": 1000},
}
PUBLIC = {
    "G1": ("gset/G1.txt", "gset", -11624),
    "G11": ("gset/G11.txt", "gset", -564),
    "G22": ("gset/G22.txt", "gset", -13359),
    "bqp500-1": ("biqmac/bqp500-1.sparse", "biqmac", -116586),
}


class MissingDataError(Exception):
    pass


def built(problem):
    with tempfile.TemporaryDirectory() as folder:
        suite = {"problems": {"one": problem}, "samplers": {"uniform": {"reads": 1}}}
        results = harness.run(suite, folder, report=False)
        return [results.landscape(label).model for label in results.manifest["landscapes"]]


@functools.cache
def model(name):
    if name in PUBLIC:
        if "HARNESS_TEST_DATA" not in os.environ:
            raise MissingDataError(f"{name} needs HARNESS_TEST_DATA")
        path = Path(os.environ["HARNESS_TEST_DATA"], "instances", PUBLIC[name][0])
        problem = {"plugin": "file", "path": str(path), "format": PUBLIC[name][1]}
    else:
        problem = PROBLEMS[name]
    return built(problem)[0]


def layers(rbm):
    """An RBM's float32 weights, visible biases and hidden biases."""
    weights = np.zeros((rbm.visible, len(rbm) - rbm.visible), np.float32)
    weights[rbm.rows, rbm.cols - rbm.visible] = -rbm.couplings
    return weights, *np.split(-rbm.linear.astype(np.float32), [rbm.visible])


def save_rbm(rbm, path):
    weights, visible, hidden = layers(rbm)
    np.savez(path, weights=weights, visible_bias=visible, hidden_bias=hidden, patterns=rbm.patterns)


def random_values(one, reads):
    return np.random.default_rng(0).choice(np.array([one.low, 1], np.int8), (reads, len(one)))


def valleys_of(rbm, count):
    """The landscape, and up to `count` of its valleys."""
    landscape, states = harness.Landscape(rbm), harness.pack(random_values(rbm, 2 * count))
    return landscape, harness.Valleys.of(landscape, states, np.ones(len(states), int)).states[:count]


def annealed(name, reads):
    """Packed reads of a quick anneal."""
    one = model(name)
    return chains_of(one).run(spaced(default_beta_range(one), 30), 1, range(reads), reads, heat_bath=False)


def in_fresh_folder(suite):
    with tempfile.TemporaryDirectory() as folder:
        return harness.run(suite, folder, workers=1, report=False).manifest

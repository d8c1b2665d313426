"""Builders of models, suites and plugins for the tests."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dimod
import numpy as np
import pandas as pd
from scipy import stats

import harness
from harness import Model

HARNESS = [sys.executable, "-m", "harness"]
SUITES = Path(__file__).parents[1] / "suites"
GLASS = {"glass": {"plugin": "spin-glass", "graph": "complete", "size": 30, "couplings": "gaussian"}}


def cli(*arguments, **options):
    return subprocess.run([*HARNESS, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def hooks(*classes):
    def offering(base):
        return harness.hookimpl(lambda: [cls for cls in classes if issubclass(cls, base)])

    kinds = {"problems": harness.Problem, "samplers": harness.Sampler, "metrics": harness.Metric}
    return type("Hooks", (), {f"harness_{kind}": staticmethod(offering(base)) for kind, base in kinds.items()})()


def random_model(size, density=1.0, seed=0, vartype="SPIN", values=None):
    """Gaussian coefficients, or draws from `values` for a degenerate model."""
    rng = np.random.default_rng(seed)
    rows, cols = np.triu_indices(size, 1)
    keep = rng.random(len(rows)) < density

    def draw(count):
        return rng.normal(size=count) if values is None else rng.choice(values, count)

    return Model.from_arrays(vartype, draw(size), (rows[keep], cols[keep], draw(keep.sum())))


def random_rbm(visible, hidden, seed=0, vartype="BINARY", scale=1.0, values=None):
    rng = np.random.default_rng(seed)
    shapes = (visible, hidden), visible, hidden
    parts = [rng.normal(size=shape) if values is None else rng.choice(values, shape) for shape in shapes]
    if values is None and vartype == "BINARY":  # centred, which gives many valleys
        parts[1], parts[2] = parts[1] / 4 - parts[0].sum(axis=1) / 2, parts[2] / 4 - parts[0].sum(axis=0) / 2
    return Model.from_rbm(*(scale * part for part in parts), vartype)


def in_gauge(model, signs):
    """The spin model with the two values swapped wherever `signs` is −1."""
    couplings = model.couplings * signs[model.rows] * signs[model.cols]
    return dataclasses.replace(model, linear=model.linear * signs, couplings=couplings)


def as_problem(model, name="model", **keys):
    """Save a model or a BQM, and give the suite's `problems` table for it."""
    if isinstance(model, Model) and model.visible is not None:
        weights = np.zeros((model.visible, len(model) - model.visible))
        weights[model.rows, model.cols - model.visible] = -model.couplings
        visible, hidden = np.split(-model.linear, [model.visible])
        np.savez(path := f"{name}.npz", weights=weights, visible_bias=visible, hidden_bias=hidden)
        keys["vartype"] = model.vartype
    else:
        bqm = model.to_bqm() if isinstance(model, Model) else model
        Path(path := f"{name}.json").write_text(json.dumps(bqm.to_serializable()))
    return {name: {"plugin": "file", "path": path, **keys}}


def every_state(model):
    """All states, in the order of their packed words, with dimod's energies."""
    values = harness.unpack(np.arange(2 ** len(model), dtype=np.uint64)[:, None], len(model), model.low)
    return SimpleNamespace(values=values, energies=model.to_bqm().energies((values, list(model.variables))))


def boltzmann(model, beta=1.0):
    energies = every_state(model).energies
    weights = np.exp(-beta * (energies - energies.min()))
    return weights / weights.sum()


def fit(values, chances):
    """The chi-square p-value of rows of values against the chance of each state, rare states pooled."""
    seen = np.bincount(harness.pack(np.asarray(values))[:, 0].astype(int), minlength=len(chances))
    expected = chances * seen.sum()
    order = np.argsort(expected)
    cells = (np.cumsum(expected[order]) // 20).astype(int)  # the rarest states share cells of about 20 reads
    seen, expected = (np.bincount(cells, counts[order]) for counts in (seen, expected))
    return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue


def rows_of(sampleset):
    return np.repeat(sampleset.record.sample, sampleset.record.num_occurrences, axis=0)


def assert_same_tables(one, two):
    """Timings aside, and the tables that rest on them."""
    assert one.tables == two.tables
    times = ["seconds", "seconds_per_read", "tts99", "tts99_low", "tts99_high", "ttd99"]
    for name in set(one.tables) - {"tts_best", "scaling", "progress"}:
        left, right = (results.table(name).drop(columns=times, errors="ignore") for results in (one, two))
        pd.testing.assert_frame_equal(left, right, check_exact=True, obj=name)


def exact_sampleset(model, beta, reads, seed=0):
    counts = np.random.default_rng(seed).multinomial(reads, boltzmann(model, beta))
    values = every_state(model).values[counts > 0], list(model.variables)
    return dimod.SampleSet.from_samples_bqm(values, model.to_bqm(), num_occurrences=counts[counts > 0])

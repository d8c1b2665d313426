"""Suites are checked whole, and mistakes are named."""

import re
import resource
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import InputError
from harness.api.registry import Registry
from harness.suite import overrides
from harness.suite.loading import load_suite
from helpers import SUITES, cli

BASE = '[problems.glass]\nplugin = "spin-glass"\n[samplers.gibbs]\nreads = 10\n'
NEAL = 'class = "dwave.samplers:SimulatedAnnealingSampler"'


def load(text, *changes):
    Path("suite.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_suite("suite.toml", dict(map(overrides.parse, changes)), Registry())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[samplers.neal]\nnum_read = 7", "[samplers.neal] num_read: unknown key; did you mean 'reads'?"),
        ("[samplers.gibs]", "there is no sampler plugin 'gibs'; did you mean 'gibbs'?"),
        ("[sampler.sa]", "sampler: unknown key; did you mean 'samplers'?"),
        ("K = 3", "K: unknown key; did you mean 'k'?"),
        ("k = [1, 10]", "to vary it, write grid = { k = [...] }"),
        ("k = true", "k: true or false is not a value"),
        ("k = 1.5", "k: Input should be a valid integer"),
        ("beta = nan", "beta: Input should be a finite number"),
        ("grid = { k = 3 }", "grid.k: give a list"),
        ("grid = { k = [1, 1] }", "listed twice"),
        ("grid = { reads = [1, 2] }", "both as a key and in the grid"),
        ("grid = { kk = [1, 2] }", "kk: unknown key; did you mean 'k'?"),
        ('problems = ["glas"]', "there is no problem 'glas'; did you mean 'glass'?"),
        ('[samplers.again]\nplugin = "gibbs"\nreads = 10\nk = 1', "for independent runs, set repeats"),
        ("[samplers.sa]\nbeta_range = [0, 1]", "beta_range: Input should be greater than 0"),
        ("[samplers.qpu-sim]\nsimulation = { sise = 3 }", "simulation.sise: unknown key; did you mean 'size'?"),
        ("[samplers.recorded]", "path: this key is required"),
        ('[samplers.recorded]\npath = "suite.toml"\nreads = 5', "remove this key"),
        ('[problems.file]\npath = "*.qubo"', "path: no file matches"),
        (f"[samplers.dimod]\n{NEAL}\nparams = {{ num_sweep = 7 }}", "did you mean 'num_sweeps'?"),
        (f"[samplers.dimod]\n{NEAL}\nparams = {{ num_read = 7 }}", "params.num_read: "),
        (f"[samplers.dimod]\n{NEAL}\nparams = {{ seed = 7 }}", "params.seed: the harness derives seeds"),
        (f"[samplers.dimod]\n{NEAL}\nparams = {{ num_reads = 7 }}", "params.num_reads: set reads"),
        ('[samplers.dimod]\nclass = "dwave.system:DWaveSampler"', "outside qpu_budget"),
        ('[samplers.dimod]\nclass = "dwave.system:LeapHybridSampler"', "outside qpu_budget"),
        ('[samplers.dimod]\nclass = "nowhere:Sampler"', "cannot be imported"),
        (f"[samplers.dimod]\n{NEAL}\nparams = {{ num_sweeps = 2020-01-01 }}", "a date cannot be part of a key"),
        ("k = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=rf"^suite\.toml: .*{re.escape(message)}"):
        load(BASE + text)


def test_every_fault_is_listed_at_once_without_a_traceback():
    Path("suite.toml").write_text(BASE + "kk = 1\n[metrics.valey]\n")
    done = cli("run", "suite.toml")
    assert (done.returncode, done.stderr.count("did you mean"), "Traceback" in done.stderr) == (2, 2, False)
    assert not Path("results").exists()


def test_a_suite_as_people_save_it():
    typed = BASE.replace('"spin-glass"', '"Spin-Glass"\ngraph = "LATTICE"').replace("10", "1e1").replace("\n", "\r\n")
    assert load(typed.encode("utf-8-sig")).samplers[0].plugin == load(BASE).samplers[0].plugin
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(BASE.encode("utf-16"))


def test_set_replaces_grids_and_takes_patterns():
    text = BASE + "grid = { k = [10, 2] }\n[samplers.sa]\n[samplers.sa-slow]\nplugin = 'sa'\nsweeps = 5000"
    assert [cell.label.text for cell in load(text).samplers] == ["gibbs[k=2]", "gibbs[k=10]", "sa", "sa-slow"]
    changes = ["samplers.gibbs.k=7", "samplers.gibbs.grid.reads=[1, 2]", "samplers.sa*.reads=3", "name=a b"]
    suite = load(text, *changes, "samplers.sa.enabled=false")
    assert [(cell.label.text, cell.plugin.reads) for cell in suite.samplers] == [
        ("gibbs[reads=1]", 1),
        ("gibbs[reads=2]", 2),
        ("sa-slow", 3),
    ]
    assert (suite.samplers[0].plugin.k, suite.header.name) == (7, "a b")


@pytest.mark.parametrize("path", sorted(SUITES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_ready_suites_are_valid_and_buy_nothing(path):
    suite = load_suite(path, {}, Registry())
    assert suite.header.qpu_budget == 0
    assert "dwave" not in {cell.plugin.name for cell in suite.samplers}


@pytest.mark.parametrize(
    "text",
    [
        BASE.replace("10", "1_000_000_000_000"),
        BASE + "grid = {" + ", ".join(f"{key} = {list(range(1, 1001))}" for key in ("k", "beta", "x")) + "}",
        BASE + '[problems.file]\npath = "huge.txt"\nformat = "gset"',
        BASE + '[problems.big]\nplugin = "spin-glass"\nsize = 100_000',
    ],
    ids=["reads", "grid", "header", "lattice"],
)
def test_huge_requests_are_refused_in_little_memory(text, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    Path("huge.txt").write_text("1000000000000 1\n1 2 1\n")
    Path("suite.toml").write_text(text)
    done = cli("run", "suite.toml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)))
    assert done.returncode == 2
    assert re.search("more than the limit|less than or equal to", done.stderr)


KEYS = st.sampled_from(
    [
        "reads",
        "k",
        "grid",
        "plugin",
        "problems",
        "sweeps",
        "size",
        "epochs",
        "path",
        "beta_range",
        "repeats",
        "params",
        "class",
        "enabled",
    ]
)
VALUES = st.recursive(
    st.integers(-2, 40) | st.floats() | st.booleans() | st.sampled_from(["", "sa", "rbm", "glass", "a.b", "["]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["problems.glass", "problems.rbm", "samplers.sa", "samplers.gibbs.grid", "metrics.valleys"]),
    KEYS,
    VALUES,
    st.booleans(),
)
def test_any_suite_loads_or_is_refused_cleanly(table, key, value, whole):
    base = {"problems": {"glass": {"plugin": "spin-glass"}}, "samplers": {"gibbs": {}}}
    try:
        outcome = load_suite(base, {table.partition(".")[0] if whole else f"{table}.{key}": value}, REGISTRY).source
    except InputError as error:
        outcome = str(error)
    assert outcome.startswith("suite")


REGISTRY = Registry()


@pytest.mark.parametrize("values", [np.array([1, 2]), range(1, 3), (1, 2), [np.int64(1), np.int64(2)]], ids=repr)
def test_a_grid_may_be_any_python_sequence(values):
    problems = {"spin-glass": {}}
    direct = load_suite({"problems": problems, "samplers": {"gibbs": {"grid": {"k": values}}}}, {}, REGISTRY)
    changed = load_suite({"problems": problems}, {"samplers.gibbs.grid.k": values}, REGISTRY)
    for suite in (direct, changed):
        assert [cell.label.text for cell in suite.samplers] == ["gibbs[k=1]", "gibbs[k=2]"]

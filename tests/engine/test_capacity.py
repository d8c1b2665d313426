"""What a run takes: time, memory and the size of its tables."""

import pickle

import pytest
from typer.testing import CliRunner

import harness
from harness.base import limits
from harness.cli import app
from harness.engine import shelving
from harness_plugins.metrics.basins import effort
from helpers import random_model

GLASSES = {"glass": {"plugin": "spin-glass", "graph": "complete", "size": 40, "couplings": "gaussian", "instances": 5}}


def test_models_that_wait_in_the_store_give_the_same_tables(tmp_path, monkeypatch):
    samplers = {"sa": {"reads": 20}, "tabu": {"plugin": "dimod", "class": "dimod:RandomSampler", "reads": 5}}
    suite = {"problems": GLASSES, "samplers": samplers, "metrics": {"valleys": {}, "energies": {}}}
    held = harness.run(suite, tmp_path / "held", report=False)
    monkeypatch.setattr(shelving, "_HELD", 0)
    shelved = harness.run(suite, tmp_path / "shelved", report=False)
    assert shelved.manifest["landscapes"] == held.manifest["landscapes"]
    for name in ("valleys", "energies", "landscapes"):
        assert shelved.table(name).equals(held.table(name))


def test_a_shelved_model_holds_no_couplings_and_travels_whole():
    model = random_model(9)
    light = model.shelved(lambda: model)
    assert "couplings" not in vars(light)
    assert (pickle.loads(pickle.dumps(light)).couplings == model.couplings).all()
    assert light.with_vartype("BINARY") == model.with_vartype("BINARY")


@pytest.mark.parametrize(
    "problem",
    [
        {"plugin": "spin-glass", "graph": "complete", "size": 10_000},
        {"plugin": "spin-glass", "graph": "pegasus", "size": 450},
        {"plugin": "rbm", "hidden": 600_000},
    ],
)
def test_a_model_that_does_not_fit_is_refused(problem, run, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 4 * 10**9)
    with pytest.raises(harness.InputError, match=r"GB of memory, but there are 4\.0 GB"):
        run(problems={"huge": problem}, samplers={"sa": {}})


def test_reads_that_cannot_fit_are_refused_by_their_first_chunk(run, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10**8)
    problems = {"glass": GLASSES["glass"] | {"instances": 1}}
    with pytest.raises(harness.InputError, match="distinct reads on glass"):
        run(problems=problems, samplers={"uniform": {"reads": 10**9}})
    few = run(problems=problems, samplers={"sa": {"reads": 2 * 10**6, "sweeps": 2}})
    assert few.table("jobs").reads[0] == 2 * 10**6


def test_a_dry_run_says_how_long_sampling_takes(tmp_path):
    suite = tmp_path / "long.toml"
    suite.write_text("[problems.spin-glass]\n[samplers.sa]\nreads = 1_000_000_000\nsweeps = 10_000_000\n")
    output = CliRunner().invoke(app, ["run", str(suite), "--dry-run", "--out", str(tmp_path / "out")]).output
    assert "years of one core" in output


def test_energies_of_many_samplers_have_no_row_for_each_pair(run):
    samplers = {"gibbs": {"reads": 20, "grid": {"k": list(range(1, 14))}}}
    results = run(problems=GLASSES, samplers=samplers, metrics={"energies": {}})
    assert len(results.table("energies")) <= 5 * 13 * 2 * 30
    assert "Raise samplers" in results.manifest["notes"][0]


def test_the_default_effort_of_basins_shrinks_as_descents_get_dear():
    quick, slow = (effort.Effort(harness.Landscape(random_model(size))) for size in (20, 1200))
    assert quick.enumerates
    assert quick.starts == effort.STARTS > slow.starts
    assert quick.annealed > slow.annealed == 0
    assert quick.limit(0.01, 4) == 100 > quick.limit(1, 4) >= 1

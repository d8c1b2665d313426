"""`compare` and `as_dimod`."""

import gc
import tempfile
from pathlib import Path

import dimod
import dimod.testing
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler, SteepestDescentSolver

import harness
from harness import InputError
from helpers import boltzmann, fit, random_model, random_rbm

BQM = random_model(40, 0.3).to_bqm().relabel_variables({i: f"v{i}" for i in range(0, 40, 2)})


class Counting(dimod.RandomSampler):
    def __init__(self):
        super().__init__()
        self.calls, self.unpicklable = 0, (one for one in ())

    def sample(self, bqm, num_reads):
        self.calls += 1
        return super().sample(bqm, num_reads=num_reads)


def test_it_agrees_with_a_script_of_ocean_and_sets():
    sets = {name: SimulatedAnnealingSampler().sample(BQM, num_reads=300, num_sweeps=2, seed=ord(name)) for name in "ab"}
    found = {
        name: set(map(bytes, SteepestDescentSolver().sample(BQM, initial_states=reads).record.sample))
        for name, reads in sets.items()
    }
    results = harness.compare(BQM, sets, verdict=False)
    assert results.table("valleys").n_lv.tolist() == [len(found["a"]), len(found["b"])]
    assert results.table("misses").n_missed.tolist() == [len(found["a"] - found["b"]), len(found["b"] - found["a"])]
    assert results.bqm("model") == BQM
    assert results.findings()


def test_every_kind_of_sampler_gets_as_many_reads_as_the_sampleset():
    mine = Counting()
    samplers = {
        "given": dimod.RandomSampler().sample(BQM, num_reads=70),
        "mine": mine,
        "mine too": Counting(),
        "sa": {"sweeps": 5},
        "hybrid": {"plugin": "gibbs", "after": "mine"},
    }
    results = harness.compare(BQM, samplers, metrics=["valleys"])
    assert results.table("valleys").reads.tolist() == [70] * 5
    assert (mine.calls, results.tables) == (1, ["discovery", "jobs", "landscapes", "valleys"])


def test_no_file_outlives_the_results(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    results = harness.compare(harness.Landscape(random_rbm(6, 6), clamps={0: 1}), {"gibbs": {}, "uniform": {}}, reads=9)
    assert results._repr_html_().count("data:image/png") == len(results.figures()) > 3
    del results
    gc.collect()
    assert [path.name for path in Path().iterdir()] == ["dwave.conf"]


def test_with_out_it_is_an_ordinary_run_and_an_object_is_asked_again():
    mine = Counting()
    for _ in range(2):
        harness.compare(BQM, {"mine": mine}, reads=5, metrics="valleys", out="here")
    assert (mine.calls, harness.load("here/compare").table("valleys").reads[0]) == (2, 5)
    assert Path("here/compare/report.html").exists()


def test_mistakes_are_named():
    other = dimod.RandomSampler().sample(2 * BQM, num_reads=9)
    for model, samplers, message in [
        (BQM, {"x": other}, "belong to another problem"),
        (BQM, {"x": 3}, "'x' is a int"),
        (BQM, {"x": dimod.RandomSampler}, r"such as RandomSampler\(\)"),
        (BQM, [other], "name each sampler"),
        (BQM, {"dwave": {}}, "costs money"),
        ({(0, 1): 1}, {"sa": {}}, "not a dict"),
    ]:
        with pytest.raises(InputError, match=message):
            harness.compare(model, samplers)


def test_a_cloud_sampler_is_refused_inside_a_composite():
    from dwave.system import DWaveSampler

    class Composite:
        children = (DWaveSampler.__new__(DWaveSampler),)
        sample = None

    with pytest.raises(InputError, match="outside qpu_budget"):
        harness.compare(BQM, {"qpu": Composite()})


@pytest.mark.parametrize("name", ["tempering", "sa", "gibbs", "uniform", "neal"])
@pytest.mark.parametrize("bqm", [BQM, dimod.BQM("BINARY"), dimod.BQM({("a", 1): 1}, {}, 2, "BINARY")], ids=len)
def test_a_plugin_is_a_dimod_sampler(name, bqm):
    sampler = harness.as_dimod(name)
    dimod.testing.assert_sampler_api(sampler)
    reads = sampler.sample(bqm, num_reads=7, seed=1)
    dimod.testing.assert_sampleset_energies(reads, bqm)
    assert len(reads) == reads.record.num_occurrences.sum() == 7
    assert reads == sampler.sample(bqm, num_reads=7, seed=1, threads=2)


def test_its_keys_and_starts_reach_the_plugin():
    model, gibbs = random_model(6), harness.as_dimod("gibbs", k=30)
    reads = gibbs.sample(model.to_bqm(), num_reads=5000, seed=1, beta=0.5)
    assert fit(reads.record.sample, boltzmann(model, 0.5)) > 1e-3
    starts = dimod.RandomSampler().sample(BQM, num_reads=20)
    np.testing.assert_allclose(gibbs.sample(BQM, k=0, initial_states=starts).record.energy, starts.record.energy)
    with pytest.raises(InputError, match="did you mean 'beta'"):
        gibbs.sample(BQM, betta=1)


def test_simulated_reads_are_marked_and_paid_ones_refused():
    simulator = harness.as_dimod("qpu-sim", simulation={"size": 3})
    assert simulator.sample(random_model(5).to_bqm(), num_reads=3).info["simulated"]
    with pytest.raises(InputError, match="costs money"):
        harness.as_dimod("dwave")

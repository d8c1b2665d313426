import dimod
import numpy as np
import pytest

import harness
from harness import kernels
from harness_plugins import equilibrium
from helpers import as_problem, boltzmann, exact_sampleset, random_model, random_rbm

MODELS = {
    "dense": random_model(16, seed=4),
    "sparse": random_model(16, 0.25, seed=6, values=[-1, 1]),
    "rbm": random_rbm(9, 7, seed=5),
}
TWIN = {"plugin": "thermal", "like": "enumerated"}


class Enumerated(harness.Sampler):
    """Boltzmann reads by enumeration, with the faults that a test asks for."""

    name = "enumerated"
    thread_safe = True
    beta: float
    descended: bool = False
    loses_a_valley: bool = False

    def sample(self, request):
        chances = boltzmann(request.model, self.beta)
        states = np.arange(len(chances), dtype=np.uint64)[:, None]
        ends = kernels.descend(request.landscape.descender, states)[0]
        if self.loses_a_valley:
            second = np.argsort(np.bincount(ends[:, 0].astype(int), chances))[-2]
            chances = np.where(ends[:, 0] == second, 0, chances)
        picks = np.random.default_rng(request.seed).choice(len(chances), request.reads, p=chances / chances.sum())
        return request.packed((ends if self.descended else states)[picks])


def verdicts(run, model, repeats, **keys):
    samplers = {"enumerated": {"reads": 1000, **keys}, "twin": TWIN}
    return run(problems=as_problem(model), samplers=samplers, repeats=repeats, classes=[Enumerated])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["exact", "tempering"])
@pytest.mark.parametrize("name", MODELS)
def test_boltzmann_samples_are_thermal(run, monkeypatch, name, method):
    if method == "tempering":
        monkeypatch.setattr(equilibrium, "_summable", lambda model: None)
    tables = [
        verdicts(run, MODELS[name], 10, beta=beta, descended=descended).table("verdicts")
        for beta, descended in [(0.0, False), (0.15, True), (0.5, False), (1.0, True), (3.0, False)]
    ]
    assert np.mean([table.verdict == "thermal" for table in tables]) >= 0.9


@pytest.mark.parametrize("name", MODELS)
def test_a_sampler_that_loses_a_heavy_valley_is_not(run, name):
    results = verdicts(run, MODELS[name], 3, beta=0.4, loses_a_valley=True)
    assert set(results.table("verdicts").verdict) == {"not thermal"}
    assert results.findings()[0].startswith("Verdict on model: enumerated is not thermal.")


def test_mass_is_the_boltzmann_probability_of_the_valleys_found(run):
    model = random_rbm(9, 7, seed=5, scale=0.8)
    samplers = {"uniform": {"reads": 3}, "twin": TWIN | {"like": "uniform"}, "thermal": {"reads": 40_000}}
    results = run(problems=as_problem(model), samplers=samplers)
    ends = kernels.descend(results.landscape("model").descender, np.arange(2**16, dtype=np.uint64)[:, None])[0]
    found = np.isin(ends[:, 0], harness.pack(results.minima("model", "uniform").record.sample))
    row = results.table("verdicts").iloc[0]
    assert (row.mass, row.mass_beta) == pytest.approx((boltzmann(model)[found].sum(), 1), abs=0.01)


def test_compare_gives_a_verdict_first():
    model = random_rbm(9, 8, seed=1, scale=3)
    reads = {"hot": exact_sampleset(model, 0.05, 2000), "cold": exact_sampleset(model, 1, 2000)}
    results = harness.compare(harness.Landscape(model), reads)
    rows = results.table("verdicts").set_index("sampler")
    assert rows.verdict.tolist() == ["thermal", "thermal"]
    assert [finding.split(":")[0] for finding in results.findings()[:2]] == ["Verdict on model"] * 2
    assert "could have gone unseen" in results.findings()[0]
    assert results.figures()[0].name == "verdict-model"


def test_where_no_two_reads_share_a_valley_the_verdict_rests_on_reach():
    bqm = random_model(600, 0.01).to_bqm()
    hot = {"plugin": "gibbs", "beta": 0.2, "k": 50, "start": "random"}
    rng, start = np.random.default_rng(0), np.random.default_rng(1).choice([-1, 1], 600)
    near_one_state = dimod.SampleSet.from_samples_bqm(start * np.where(rng.random((500, 600)) < 0.25, -1, 1), bqm)
    rows = harness.compare(bqm, {"hot": hot, "local": near_one_state}).table("verdicts").set_index("sampler")
    assert rows.basis.tolist() == ["reach", "reach"]
    assert rows.verdict.to_dict() == {"hot": "thermal", "local": "not thermal"}

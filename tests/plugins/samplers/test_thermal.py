import numpy as np
import pytest

import harness
from harness_plugins import equilibrium
from helpers import GLASS, as_problem, boltzmann, fit, random_model, random_rbm, rows_of

MODELS = {
    "dense": random_model(10, seed=3),
    "degenerate": random_model(11, 0.5, seed=1, vartype="BINARY", values=[-1, 0, 1]),
    "rbm": random_rbm(6, 5, seed=2),
}
TRAINED = {"digits": {"plugin": "rbm", "epochs": [1400]}}


@pytest.fixture(params=["exact", "tempering"])
def method(request, monkeypatch):
    if request.param == "tempering":
        monkeypatch.setattr(equilibrium, "_summable", lambda model: None)
    return request.param


def twinned(**sampler):
    return {"own": sampler, "twin": {"plugin": "thermal", "like": "own"}}


@pytest.mark.parametrize("name", MODELS)
def test_reads_follow_the_exact_distribution_from_infinite_heat_to_frost(run, name, method):
    betas = [0.0, 0.2, 1.0, 3.0, 8.0]
    samplers = {f"b{i}": {"plugin": "thermal", "beta": beta, "reads": 8000} for i, beta in enumerate(betas)}
    results = run(problems=as_problem(MODELS[name]), samplers=samplers, metrics={"valleys": {}})
    jobs = results.table("jobs")
    assert (jobs.info_beta.tolist(), set(jobs.info_method), jobs.info_equilibrated.all()) == (betas, {method}, True)
    for sampler, beta in zip(samplers, betas, strict=True):
        assert not fit(rows_of(results.sampleset("model", sampler)), boltzmann(MODELS[name], beta)) < 1e-3


@pytest.mark.slow
def test_tempering_weighs_two_deep_valleys_that_no_chain_crosses(run):
    size, beta = 50, 2.5
    rows, cols = np.triu_indices(size, 1)
    magnet = harness.Model.from_arrays("SPIN", np.full(size, -0.004), (rows, cols, np.full(len(rows), -1 / size)))
    results = run(problems=as_problem(magnet), samplers={"thermal": {"beta": beta, "reads": 4000}})
    up = (rows_of(results.sampleset("model", "thermal")).sum(axis=1) > 0).mean()
    assert results.table("jobs").info_equilibrated.all()
    assert up == pytest.approx(1 / (1 + np.exp(-2 * beta * 0.004 * size)), abs=0.025)


def test_too_little_effort_is_admitted_and_supports_no_verdict(run):
    problems = {"glass": GLASS["glass"] | {"size": 200}}
    samplers = twinned(plugin="sa", reads=100, sweeps=300)
    samplers["twin"]["effort"] = 1e5
    results = run(problems=problems, samplers=samplers, metrics={"valleys": {}})
    row = results.table("verdicts").iloc[0]
    assert not results.table("jobs").set_index("sampler").info_equilibrated["twin"]
    assert (row.verdict, row[["beta", "n_lv_twin", "p_value", "mass"]].isna().all()) == ("none", True)
    assert results.findings()[0] == (
        "No verdict on own on glass: its thermal twin did not reach equilibrium; raise the twin's effort."
    )


def test_the_twin_of_coin_flips_is_infinitely_hot_and_a_rerun_fits_nothing(run):
    suite = {"problems": GLASS, "samplers": twinned(plugin="uniform", reads=4000), "repeats": 3}
    first = run(**suite)
    assert first.table("verdicts").beta.max() < 0.1
    assert run(**suite).manifest["chunks"]["sampled"] == 0


def test_two_twins_are_independent_of_each_other(run):
    samplers = {"sa": {"grid": {"sweeps": [2, 5]}, "reads": 200}}
    samplers["thermal"] = {"grid": {"like": ["sa[sweeps=2]", "sa[sweeps=5]"]}}
    misses = run(problems=as_problem(random_model(16)), samplers=samplers, metrics={"misses": {}}).table("misses")
    assert misses.p_value.notna().all()


@pytest.mark.parametrize(
    ("twin", "message"),
    [({"beta": 1, "like": "sa"}, "not both"), ({"like": "as"}, "as"), ({"like": "thermal"}, "thermal")],
)
def test_a_twin_of_nothing_is_refused(run, twin, message):
    with pytest.raises(harness.InputError, match=message):
        run(problems=GLASS, samplers={"sa": {}, "thermal": twin})


@pytest.mark.slow
def test_twins_on_the_trained_rbm(run):
    betas = {"warm": 0.5, "one": 1.0, "cold": 1.2}
    samplers = {name: {"plugin": "gibbs", "beta": beta, "k": 5000, "reads": 10_000} for name, beta in betas.items()}
    samplers["sa"] = {"sweeps": 100, "reads": 10_000}
    samplers["thermal"] = {"grid": {"like": list(samplers)}}
    results = run(problems=TRAINED, samplers=samplers, metrics={"valleys": {}}, workers=2, seed=1)
    verdicts = results.table("verdicts").set_index("sampler")
    assert verdicts.beta[list(betas)].tolist() == pytest.approx(list(betas.values()), rel=0.05)
    assert verdicts.verdict[["warm", "one", "sa"]].tolist() == ["thermal", "thermal", "not thermal"]
    assert verdicts.n_lv_twin["sa"] > 4 * verdicts.n_lv["sa"]
    assert verdicts.n_lv_twin["one"] == pytest.approx(3650, rel=0.04)

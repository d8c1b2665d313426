"""Training on any negative phase, and its calibration."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import kernels
from harness_plugins.chains import Chains
from helpers import HARNESS, cli

DIGITS = {"hidden": 16, "label_units": False, "batch": 100, "rate": 0.2, "epochs": 150}
SMALL = {"data": "patterns.npy", "hidden": 4, "batch": 6, "rate": 0.3}


class OffTemperature(harness.Sampler):
    """Equilibrium at its own β, whatever the model."""

    name = "off"
    thread_safe = True
    beta: float

    def sample(self, request):
        betas = self.beta * np.r_[np.linspace(0, 1, 100), np.ones(50)]
        return request.packed(Chains(request.model).run(betas, request.stream, request.indices, 100, heat_bath=True))


class Coins(harness.Sampler):
    name = "coins"

    def sample(self, request):
        return np.random.default_rng(request.seed).integers(2, size=(request.reads, len(request.model)))


@pytest.fixture(autouse=True)
def _patterns():
    np.save("patterns.npy", np.random.default_rng(0).integers(2, size=(30, 6)))


def weights(results, label):
    return results.landscape(label).model.rbm_arrays()[0]


@pytest.mark.parametrize("low", [0.0, -1.0])
@pytest.mark.parametrize("count", [3, 40])
def test_a_step_on_given_states_is_the_naive_gradient(low, count):
    rng = np.random.default_rng(0)
    w, _, c = start = rng.normal(size=(19, 5)), rng.normal(size=19), rng.normal(size=5)
    data, states = rng.choice([low, 1], (7, 19)), rng.choice([low, 1], (count, 24))

    def statistics(v):
        h = low + (1 - low) / (1 + np.exp(-(1 - low) * (v @ w + c)))
        return v.T @ h / len(v), v.mean(axis=0), h.mean(axis=0)

    recipe = kernels.Recipe(0, 7, 0.5, 0.0, 99.0, low)
    after = kernels.train(start, harness.pack(data), recipe, 1, range(1), harness.pack(states))
    for new, old, positive, negative in zip(after, start, statistics(data), statistics(states[:, :19]), strict=True):
        np.testing.assert_allclose(new, old + 0.5 * (positive - negative), atol=1e-5)


def test_calibration_rescues_a_hot_and_a_cold_sampler(run):
    problems = {
        "own": {"plugin": "rbm", **DIGITS, "grid": {"negative": ["cd", "pcd"]}},
        "rbm": {**DIGITS, "negative": "off", "grid": {"calibrate": [False, True]}},
    }
    samplers = {"off": {"reads": 100, "problems": [], "grid": {"beta": [0.4, 2.5]}}}
    results = run(problems=problems, samplers=samplers, classes=[OffTemperature], workers=2)
    table = results.table("likelihood")
    (cd, pcd), plain, calibrated = table.test[:2], table[2:4], table[4:]
    assert cd == pytest.approx(-19.3, abs=0.5)
    assert pcd == pytest.approx(-19.4, abs=0.5)
    assert (calibrated.test > cd - 1).all()
    assert (plain.test < cd - 3).all()
    assert calibrated.beta.tolist() == pytest.approx([0.4, 2.5], rel=0.1)
    assert plain.beta.tolist() == pytest.approx([0.4, 2.5], rel=0.1)
    assert not results.manifest["notes"]


@pytest.mark.parametrize("negative", ["pcd", "coins", "hybrid", "thermal"])
def test_a_checkpoint_does_not_depend_on_the_others_and_steps_leave_no_file(run, negative):
    samplers = {"coins": {"reads": 9}, "hybrid": {"plugin": "gibbs", "after": "coins"}, "thermal": {"reads": 20}}
    suite = {"samplers": {name: keys | {"problems": []} for name, keys in samplers.items()}, "classes": [Coins]}
    one, two = (
        run(
            out=out,
            problems={"rbm": SMALL | {"negative": negative, "epochs": epochs}},
            metrics={"likelihood": {}},
            **suite,
        )
        for out, epochs in (("one", 9), ("two", [0, 2, 9]))
    )
    assert (weights(one, "rbm[epoch=9]") == weights(two, "rbm[epoch=9]")).all()
    assert len(list(Path("one/store/free").rglob("*.zip"))) == 3  # the patterns, the checkpoint and its model


def test_what_prevents_calibration_is_said(run):
    samplers = {
        "sa": {"reads": 30, "sweeps": 20, "problems": []},
        "qpu-sim": {"reads": 30, "problems": [], "simulation": {"size": 3, "temperature": 3000}},
    }
    results = run(problems={"rbm": SMALL | {"epochs": 30, "grid": {"negative": ["sa", "qpu-sim"]}}}, samplers=samplers)
    simulated, annealer = results.manifest["notes"]
    assert "'qpu-sim' (simulated)" in simulated
    assert "chains" in simulated
    assert "fixed beta_range" in annealer
    assert results.table("likelihood").simulated.tolist() == [True, False]
    assert "(simulated)" in str(results.summaries())


@pytest.mark.parametrize(
    ("samplers", "message"),
    [
        ({"gibs": {"plugin": "gibbs"}}, "negative: there is no sampler 'gibbs'; did you mean 'gibs'"),
        ({"sa": {}, "gibbs": {"plugin": "thermal", "like": "sa"}}, "cannot follow a changing model"),
    ],
)
def test_a_sampler_that_cannot_train_is_refused(run, samplers, message):
    with pytest.raises(harness.InputError, match=message):
        run(problems={"rbm": SMALL | {"negative": "gibbs"}}, samplers=samplers)


def write_paid_suite(budget=5, negative="dwave", compared="[]"):
    """Fifty steps."""
    Path("suite.toml").write_text(f"""qpu_budget = {budget}
[problems.rbm]
data = "patterns.npy"
hidden = 4
batch = 6
epochs = [4, 10]
negative = "{negative}"
[samplers.dwave]
reads = 20
problems = {compared}
[samplers.gibbs]
after = "dwave"
problems = []
""")


@pytest.mark.parametrize(("negative", "when"), [("dwave", "during"), ("dwave", "before"), ("gibbs", "after")])
def test_a_killed_training_pays_for_each_step_once(serve, server, negative, when):
    write_paid_suite(negative=negative)
    unbroken = harness.run("suite.toml", "unbroken", report=False)
    assert len(server.charged) == 50
    assert len({tuple(problem["h"]) for problem in server.charged}) == 1  # one embedding

    server = serve(server.solver)
    server.faults[23] = when, lambda: process.kill()
    process = subprocess.Popen([*HARNESS, "run", "suite.toml", "--no-report"])
    assert process.wait(300) == -9
    server.held = False
    resumed = harness.run("suite.toml", report=False)
    assert not resumed.failures
    assert len(server.charged) == len({problem["label"] for problem in server.charged}) == 50
    assert (weights(resumed, "rbm[epoch=10]") == weights(unbroken, "rbm[epoch=10]")).all()
    assert resumed.table("likelihood").seconds[1] >= server.seconds * 0.999

    assert cli("store", "prune", "--all").returncode == 0
    requests = server.requests
    again = harness.run("suite.toml", overrides={"qpu_budget": 0}, report=False)
    assert (weights(again, "rbm[epoch=10]") == weights(unbroken, "rbm[epoch=10]")).all()
    assert server.requests == requests


def test_the_whole_cost_is_known_before_the_first_step(server):
    """The two trained landscapes are then sampled on the QPU too."""
    write_paid_suite(budget=1, compared='["rbm"]')
    assert "It would buy 52 QPU calls, about 1.030 s" in cli("run", "suite.toml", "--dry-run").stdout
    with pytest.raises(harness.InputError, match=r"52 calls, about 1\.030 s"):
        harness.run("suite.toml", report=False)
    assert not server.submissions
    results = harness.run("suite.toml", overrides={"qpu_budget": 1.04}, report=False)
    assert not results.failures
    assert (len(server.charged), results.manifest["qpu_seconds"]) == (52, pytest.approx(server.seconds))


def test_the_budget_stops_training_and_the_next_run_goes_on(server):
    write_paid_suite(budget=1)
    server.surcharge = 1.5
    with pytest.warns(RuntimeWarning, match="the next call would pass qpu_budget"):
        harness.run("suite.toml", report=False)
    assert server.seconds <= 1
    assert f"buy {50 - len(server.charged)} QPU calls" in cli("run", "suite.toml", "--dry-run").stdout
    assert not harness.run("suite.toml", report=False).failures
    assert len(server.charged) == 50


def test_paid_steps_are_found_again_from_another_results_folder(server):
    write_paid_suite()
    one, two = (harness.run("suite.toml", out, report=False) for out in ("one", "two"))
    assert len(server.charged) == 50
    assert (weights(one, "rbm[epoch=10]") == weights(two, "rbm[epoch=10]")).all()


def test_a_call_that_fails_ends_the_buying_of_every_training(server):
    write_paid_suite()
    server.faults[7], seeds = 503, {"problems.rbm.grid.seed": [0, 1, 2]}
    with pytest.warns(RuntimeWarning, match="failed"):
        harness.run("suite.toml", overrides=seeds, report=False)
    assert server.submissions == 8
    assert not harness.run("suite.toml", overrides=seeds, report=False).failures
    assert len(server.charged) == 150

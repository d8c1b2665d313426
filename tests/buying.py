"""Fixtures and checks for tests that buy from the solver API on loopback."""

from pathlib import Path

import numpy as np
import pytest

import sapi
from harness_plugins.samplers.dwave import DWave
from helpers import as_problem, random_rbm

THREE_CALLS = {"reads": 1000, "anneal_time": 2000}
RBM = {"digits": {"plugin": "rbm", "data": "patterns.npy", "hidden": 4, "epochs": [2, 6]}}


@pytest.fixture
def serve(monkeypatch):
    servers = []

    def serve(*solvers):
        servers.append(sapi.Server(*solvers))
        monkeypatch.setenv("DWAVE_API_ENDPOINT", servers[-1].url)
        monkeypatch.setenv("DWAVE_API_TOKEN", sapi.TOKEN)
        return servers[-1]

    monkeypatch.setattr(DWave, "settle_seconds", 0.02)
    monkeypatch.setattr("harness_plugins.qpu.service.RETRY_PAUSES", (0.01,) * 3)
    np.save("patterns.npy", np.random.default_rng(0).integers(2, size=(30, 6)))
    yield serve
    for server in servers:
        server.close()


@pytest.fixture
def server(serve):
    return serve(sapi.pegasus())


@pytest.fixture
def buy(run):
    def buy(qpu=THREE_CALLS, problems=None, name="qpu", qpu_budget=100, **more):
        samplers = {name: {"plugin": "dwave", **qpu}}
        problems = problems or as_problem(random_rbm(6, 5))
        return run(problems=problems, samplers=samplers, metrics={"valleys": {}}, qpu_budget=qpu_budget, **more)

    return buy


def write_suite(budget=100):
    as_problem(random_rbm(6, 5))
    Path("suite.toml").write_text(
        f'qpu_budget = {budget}\n[problems.file]\npath = "model.npz"\n'
        "[samplers.dwave]\nreads = 1000\nanneal_time = 2000\n[metrics.valleys]\n"
    )


def assert_bought_once(server, results, reads=1000):
    assert not results.failures
    assert results.table("valleys").reads.tolist() == [reads]
    assert sum(problem["params"]["num_reads"] for problem in server.charged) == reads

"""Reverse annealing."""

import re

import numpy as np
import pytest

from harness import InputError
from harness.storage.store import Store
from helpers import as_problem, random_model, random_rbm

SHALLOW = [[0, 1], [2, 0.8], [12, 0.8], [14, 1]]
REVERSE = {"plugin": "dwave", "after": "source", "anneal_schedule": SHALLOW, "reads": 60, "starts": 3}


def states(results, sampler):
    return set(map(bytes, results.sampleset("model", sampler).record.sample))


@pytest.mark.parametrize("gauges", [0, 2, 6])
def test_the_server_sees_each_start_in_its_gauge_and_charges_the_estimate(server, run, tmp_path, gauges):
    suite = {
        "problems": as_problem(random_model(9, vartype="BINARY")),
        "samplers": {"source": {"plugin": "uniform", "reads": 3}, "back": REVERSE | {"gauges": gauges}},
    }
    results, store = run(**suite, qpu_budget=1), Store(tmp_path / "results/store")
    calls = {call["label"]: call for call in (store.read(name) for name in store.names() if name.endswith("call"))}
    assert len(server.charged) == max(3, gauges)
    assert sum(call["seconds"] for call in calls.values()) == pytest.approx(server.seconds, rel=1e-9)
    for problem in server.charged:
        call = calls[problem["label"]]
        spins = np.array(problem["params"]["initial_state"])[call["setup.qubits"]] * call["setup.gauge"]
        values = np.array([np.unique(spins[call["setup.owner"] == variable]).item() for variable in range(9)])
        assert bytes((values > 0).astype(np.int8)) in states(results, "source")
    assert states(results, "back") == states(results, "source")  # this server's reverse anneals stay where they start


def test_a_reverse_anneal_after_a_paid_one_is_costed_first_and_bought_once(server, run, monkeypatch):
    def go(source=None, budget=1, **keys):
        samplers = {"source": {"plugin": "dwave", "reads": 40} | (source or {}), "back": REVERSE | keys}
        return run(problems=as_problem(random_rbm(6, 5)), samplers=samplers, metrics={"misses": {}}, qpu_budget=budget)

    with pytest.raises(InputError, match="would buy 4 calls") as refusal:
        go(budget=0)
    first = go()
    assert f"about {server.seconds:.3f} s" in str(refusal.value)
    assert states(first, "back") <= states(first, "source")
    assert first.table("misses").p_value.isna().all()
    go(reads=90)
    assert [problem["params"]["num_reads"] for problem in server.charged] == [40, 20, 20, 20, 10, 10, 10]
    monkeypatch.delenv("DWAVE_API_TOKEN")
    assert go({"anneal_time": 20}).sampleset("model", "back") == first.sampleset("model", "back")


def test_paid_reads_keep_their_starts_when_the_source_is_sampled_again(server, run):
    def go(reads):
        samplers = {"source": {"plugin": "uniform", "reads": reads}, "back": REVERSE}
        return run(problems=as_problem(random_model(9)), samplers=samplers, qpu_budget=1).sampleset("model", "back")

    assert go(100) == go(500)
    assert len(server.charged) == 3


@pytest.mark.parametrize("gauges", [0, 3])
def test_a_shallow_simulated_anneal_stays_in_its_valley_and_a_deep_one_forgets_it(run, gauges):
    def reverse(depth):
        schedule = [[0, 1], [2, depth], [12, depth], [14, 1]]
        keys = {"plugin": "qpu-sim", "starts": 1, "reads": 300, "gauges": gauges, "simulation": {"size": 6}}
        return REVERSE | keys | {"anneal_schedule": schedule}

    samplers = {"source": {"plugin": "sa", "sweeps": 1, "reads": 1}, "shallow": reverse(0.9), "deep": reverse(0.05)}
    results = run(problems=as_problem(random_rbm(16, 16)), samplers=samplers, metrics={"misses": {}})
    left = results.table("misses").query("other == 'source'").set_index("sampler").missed_reads
    assert left["shallow"] < 0.3
    assert left["deep"] > 0.8


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"anneal_schedule": None}, "after: it needs a reverse anneal_schedule"),
        ({"after": None}, "it needs reads to start from"),
        ({"anneal_schedule": [[0, 1], [0.1, 0.2], [9, 1]]}, "s changes by at most 2"),
        ({"anneal_schedule": [[0, 1], [5, 0.5]]}, "from [0, 1] to s = 1"),
    ],
)
def test_a_bad_reverse_anneal_is_refused(run, keys, message):
    samplers = {"source": {"plugin": "uniform"}, "back": REVERSE | {"plugin": "qpu-sim"} | keys}
    with pytest.raises(InputError, match=re.escape(message)):
        run(problems=as_problem(random_model(4)), samplers=samplers)


def test_a_paid_sampler_gets_a_verdict_and_its_twin_can_start_another(server, run, monkeypatch):
    samplers = {
        "qpu": {"plugin": "dwave", "reads": 200},
        "source": {"plugin": "thermal", "like": "qpu"},
        "back": REVERSE,
    }
    suite = {"problems": as_problem(random_rbm(6, 5)), "samplers": samplers}
    with pytest.raises(InputError, match="would buy 4 calls"):
        run(**suite)
    first = run(**suite, qpu_budget=1)
    assert (first.table("verdicts").reads.tolist(), len(server.charged)) == ([200], 4)
    assert states(first, "back") <= states(first, "source")
    monkeypatch.delenv("DWAVE_API_TOKEN")
    assert run(**suite).table("verdicts").equals(first.table("verdicts"))

"""The real DWaveSampler against a solver API on loopback."""

import json
import logging
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import harness
import sapi
from buying import RBM, THREE_CALLS, assert_bought_once, write_suite
from harness import InputError, Landscape, Model
from harness.api.registry import Registry
from harness.engine import format_1, purchases
from harness.storage.store import Store
from harness_plugins.samplers.dwave import DWave
from helpers import HARNESS, as_problem, assert_same_tables, cli, random_model, random_rbm

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")


def test_reads_are_split_recorded_and_complete(server, buy):
    results = buy()
    assert_bought_once(server, results)
    (job,) = results.manifest["jobs"]
    assert job["info"]["problem_id"] == list(server.problems)
    assert (job["info"]["solver"], job["info"]["graph_id"], job["info"]["embedding"]) == (
        "Mock_system1",
        "01aa",
        "biclique",
    )
    assert job["info"]["qubits"] == len(server.charged[0]["h"])
    assert job["seconds"] == results.manifest["qpu_seconds"] == pytest.approx(server.seconds)
    assert len(server.charged) == 3
    assert not job["simulated"]


@pytest.mark.parametrize("gauges", [0, 3])
@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("kind", ["biclique", "clique", "minorminer", "native"])
def test_the_submitted_problem_has_the_models_energies(server, buy, kind, vartype, gauges):
    bqm = {"biclique": random_rbm(9, 7, vartype=vartype), "clique": random_model(9, vartype=vartype)}.get(
        kind, random_model(30, 0.1, vartype=vartype)
    ).to_bqm()
    if kind == "native":
        bqm.clear()
        bqm.add_quadratic_from((*pair, (-1) ** sum(pair)) for pair in server.solver["properties"]["couplers"][:30])
    elif kind == "minorminer":
        bqm.add_linear("alone", 0.5)
    results = buy({"reads": 30, "gauges": gauges}, as_problem(bqm))
    info, variables = results.manifest["jobs"][0]["info"], list(results.landscape("model").model.variables)
    assert (info["embedding"], len(server.charged)) == (kind, max(1, gauges))
    assert set(results.sampleset("model", "qpu").variables) == set(bqm.variables)
    spins = np.random.default_rng(0).choice([-1, 1], (20, len(variables)))
    logical = bqm.energies((spins if vartype == "SPIN" else (spins + 1) // 2, variables))
    store = Store(Path("results/store"))
    for problem, name in zip(server.charged, [name for name in store.names() if name.endswith("call")], strict=True):
        call = store.read(name)
        value = dict(zip(call["setup.qubits"], (spins[:, call["setup.owner"]] * call["setup.gauge"]).T, strict=True))
        physical = sum(bias * value[q] for q, bias in problem["h"].items())
        physical = physical + sum(j * value[p] * value[q] for (p, q), j in problem["j"].items())
        assert np.ptp(physical * info["scale"] - logical) < 1e-9
        assert (call["setup.gauge"] < 0).any() == bool(gauges)


def test_gauged_reads_come_back_the_right_way_up(server, buy):
    model = Model.from_arrays(
        "SPIN", [3, -3] * 5, (*np.triu_indices(10, 1), np.full(45, 0.01)), 0, [f"v{i}" for i in range(10)]
    )
    reads = buy({"reads": 400, "gauges": 4, "scale": 1}, as_problem(model)).sampleset("model", "qpu")
    best = reads.record.sample[reads.record.num_occurrences.argmax()]
    assert dict(zip(reads.variables, best, strict=True)) == {f"v{i}": (-1, 1)[i % 2] for i in range(10)}


def test_over_budget_submits_nothing_and_says_what_to_set(server):
    write_suite(budget=1)
    refused, dry = cli("run", "suite.toml"), cli("run", "suite.toml", "--dry-run", "--out", "unused")
    assert (refused.returncode, dry.returncode, server.submissions) == (2, 0, 0)
    assert "3 QPU calls, about 2.265 s" in dry.stdout
    assert not Path("unused").exists()
    assert cli("run", "suite.toml", "--no-report", "--set", refused.stderr.split()[-1]).returncode == 0
    assert server.seconds == pytest.approx(2.265)


def test_the_default_budget_is_zero(server, run):
    with pytest.raises(InputError, match="qpu_budget is 0"):
        run(problems=as_problem(random_model(4)), samplers={"dwave": {"reads": 1}})
    assert not server.submissions


def test_real_charges_stop_a_run_within_its_budget(server, buy):
    server.surcharge = 1.5
    assert "would pass qpu_budget" in buy(qpu_budget=2.5).failures[0]["error"]
    assert 0 < server.seconds <= 2.5
    assert_bought_once(server, buy())


@pytest.mark.parametrize("fault", ["drop", 500])
def test_a_lost_reply_is_settled_before_anything_else_is_bought(server, buy, fault):
    server.faults[0], server.kept = fault, 1
    results = buy()
    assert_bought_once(server, results)
    assert results.manifest["qpu_seconds"] == pytest.approx(server.seconds)


@pytest.mark.parametrize(("fault", "message"), [(429, "refused a call"), (503, "Run the suite again")])
def test_a_submission_that_was_not_taken_stops_the_run_and_is_sent_once_more(server, buy, fault, message):
    server.faults[1] = fault
    assert message in buy().failures[0]["error"]
    assert server.submissions == 2
    assert_bought_once(server, buy())


@pytest.mark.parametrize("when", ["before", "during", "after"])
def test_a_killed_run_is_charged_once(server, when):
    write_suite()
    server.faults[1] = when, lambda: process.kill()
    process = subprocess.Popen([*HARNESS, "run", "suite.toml", "--no-report"])
    assert process.wait(300) == -9
    server.held = False
    assert_bought_once(server, harness.run("suite.toml", report=False))


def test_a_changed_graph_keeps_what_was_bought(server, buy):
    server.faults[2] = 503
    assert buy().failures
    server.change_graph(lost_qubit=min(server.charged[0]["h"]))
    results = buy()
    assert_bought_once(server, results)
    assert results.manifest["jobs"][0]["info"]["graph_id"] == ["01aa", "01aa", "02bb"]


@pytest.mark.slow
def test_two_runs_at_once_buy_each_call_once(server):
    write_suite()
    commands = [[*HARNESS, "run", "suite.toml", "--no-report", "--set", f"name={name}"] for name in "ab"]
    processes = [subprocess.Popen(command) for command in commands]
    assert [process.wait(300) for process in processes] == [0, 0]
    assert_bought_once(server, harness.load("results/a"))
    assert_same_tables(harness.load("results/a"), harness.load("results/b"))


def test_free_changes_need_no_token_and_no_network(server, buy, monkeypatch):
    problems = {"digits": RBM["digits"] | {"hidden": 14}}  # wide enough to need chains
    first = buy({"reads": 50, "chain_strength": 0.3, "scale": 0.1}, problems)
    bought, requests = len(server.charged), server.requests
    monkeypatch.delenv("DWAVE_API_TOKEN")
    for entries in Registry().entries.values():
        monkeypatch.setattr(entries[0].cls, "version", "raised")
    monkeypatch.setattr(
        "harness_plugins.problems.training.Course._by_chains", None
    )  # a checkpoint made again would differ
    qpu = {"reads": 50, "chain_strength": 0.3, "scale": 0.1, "gauges": 0, "simulation": {"size": 3}}
    qpu["grid"] = {"chain_break": ["majority", "discard"]}
    again = buy(qpu, {"renamed": problems["digits"] | {"descent": "steepest"}}, name="other", qpu_budget=0)
    assert (again.failures, len(server.charged), server.requests) == ([], bought, requests)
    jobs = again.table("jobs").set_index("chain_break")
    assert jobs.reads["majority"].tolist() == first.table("jobs").reads.tolist() == [50, 50]
    store = Store(Path("results/store"))
    broken = []
    for name in (name for name in store.names() if name.endswith("call")):
        call, answer = store.read(name), store.read(name.replace("-call", "-answer"))
        up = np.unpackbits(answer["data.up"], axis=1)[:, np.searchsorted(answer["data.qubits"], call["setup.qubits"])]
        split = [np.ptp(up[:, call["setup.owner"] == owner], axis=1) for owner in set(call["setup.owner"])]
        broken.append(answer["data.counts"] @ np.any(split, axis=0))
    assert sorted(jobs.discarded["discard"]) == sorted(broken)
    assert min(broken) > 0
    assert (jobs.reads["discard"] + jobs.discarded["discard"]).tolist() == [50, 50]


def test_an_added_epoch_buys_only_itself_even_after_pruning(server, buy):
    before = buy({"reads": 20}, RBM).sampleset("digits[epoch=6]", "qpu")
    assert cli("store", "prune", "--all").returncode == 0
    assert not list(Path("results/store/free").rglob("*.zip"))
    after = buy({"reads": 20}, {"digits": RBM["digits"] | {"epochs": [2, 4, 6]}})
    assert len(server.charged) == 3
    assert after.sampleset("digits[epoch=6]", "qpu") == before


def test_an_empty_results_folder_finds_its_reads_at_the_service(server, buy):
    first = buy(THREE_CALLS | {"gauges": 2})
    assert_same_tables(first, buy(THREE_CALLS | {"gauges": 2}, out="elsewhere", qpu_budget=0))
    assert_bought_once(server, first)


def test_reads_bought_on_a_lost_embedding_are_neither_misread_nor_bought_again(server, buy):
    buy()
    server.change_graph(lost_qubit=min(server.charged[0]["h"]))
    assert "already bought" in buy(out="elsewhere").failures[0]["error"]
    assert len(server.charged) == 3


def test_nothing_is_sent_if_the_look_up_fails(server, buy):
    server.lookups_fail = True
    assert "looking for earlier submissions" in buy().failures[0]["error"]
    assert not server.submissions


def test_damaged_paid_records_are_never_bought_again(server, buy):
    first = buy({"reads": 20}, RBM).table("valleys")
    shutil.copytree("results/store/paid", "backup")
    answer = next(Path("results/store/paid").rglob("0-answer.zip"))
    answer.write_bytes(answer.read_bytes()[:-30])
    assert "PAID" in cli("store", "verify").stdout
    repaired = buy({"reads": 20}, RBM)
    assert "is damaged" in repaired.manifest["notes"][0]
    assert repaired.table("valleys").equals(first)
    server.forgotten.update(server.history)  # the service has forgotten them
    for pattern in ("0-answer.zip", "0-call.zip", "pinned/*.zip"):
        for path in Path("results/store/paid").rglob(pattern):
            path.write_bytes(b"PK")
        assert "is damaged" in buy({"reads": 20}, RBM).failures[0]["error"]
        shutil.copytree("backup", "results/store/paid", dirs_exist_ok=True)
    assert server.submissions == 2


@pytest.mark.parametrize(
    ("qpu", "message"),
    [
        ({"anneal_time": 5000}, "anneals for 0.5 to 2000 µs"),
        ({"scale": 0.01}, "scale: 0.01 puts h or J outside"),
        ({"chain_strength": 3}, "lower chain_strength"),
        ({"chain_strength": 1.5, "gauges": 2}, "gauges flip"),
        ({"anneal_schedule": [[0, 0], [0.1, 0.9], [5, 1]]}, "s changes by at most 2"),
        ({"anneal_schedule": [[0, 1], [5, 0.5], [10, 1]]}, "it needs reads to start from"),
        ({"anneal_schedule": [[0, 0], [5, 0.5], [5.004, 0.5], [9, 1]]}, "times must rise by at least 0.01"),
        ({"readout_thermalization": 20_000}, "waits for at most 10000"),
        ({"anneal_schedule": [[t, t / 13] for t in range(14)]}, "at most 12 points"),
        ({"solver": "Advantage_system9"}, "'Advantage_system9' is offline or not available"),
    ],
)
def test_limits_are_checked_before_anything_is_sent(server, buy, qpu, message):
    with pytest.raises(InputError, match=message):
        buy(qpu, as_problem(random_model(12)))
    assert not server.submissions


def test_a_schedule_is_sent_as_written(server, buy):
    schedule = [[0, 0], [5, 0.4], [55, 0.4], [60, 1]]
    assert_bought_once(server, buy({"reads": 5, "anneal_schedule": schedule}), 5)
    assert server.charged[0]["params"]["anneal_schedule"] == schedule


def test_plain_messages(server, buy, monkeypatch):
    with pytest.raises(InputError, match="no embedding was found for 90 variables"):
        buy(problems=as_problem(random_model(90)))
    server.offline.add("Mock_system1")
    with pytest.raises(InputError, match="offline"):
        buy()
    monkeypatch.setenv("DWAVE_API_TOKEN", "wrong")
    with pytest.raises(InputError, match="refused the API token"):
        buy()
    monkeypatch.delenv("DWAVE_API_TOKEN")
    with pytest.raises(InputError, match="no D-Wave API token"):
        buy()


def test_the_token_never_shows(server, buy, caplog, capfd):
    caplog.set_level(logging.NOTSET)
    server.faults[1] = 503
    results = buy(report=True)
    assert "<token>" in results.failures[0]["error"]
    written = b"".join(path.read_bytes() for path in Path("results").rglob("*") if path.is_file())
    assert sapi.TOKEN not in caplog.text + "".join(capfd.readouterr()) + written.decode("latin-1")


@pytest.mark.parametrize("clamp", ["eliminate", "field"])
def test_clamped_images_share_an_embedding(server, buy, clamp):
    problem = RBM["digits"] | {"epochs": 2, "task": "reconstruct", "tests": 3, "clamped": 0.5}
    results = buy({"reads": 10, "clamp": clamp}, {"digits": problem})
    assert len({frozenset(problem["h"]) for problem in server.charged}) == 1
    store = Store(Path("results/store"))
    calls = {store.read(name)["label"]: store.read(name) for name in store.names() if name.endswith("call")}
    for image, sent in enumerate(server.charged):
        landscape, call = results.landscape(f"digits[epoch=2,image={image}]"), calls[sent["label"]]
        qubits, owners = call["setup.qubits"], call["setup.owner"]
        held = {(owner, sent["h"][qubit]) for qubit, owner in zip(qubits, owners, strict=True) if owner < 3}
        assert held == {(unit, -4 if on else 4) for unit, on in landscape.clamps.items() if clamp == "field"}
        states = harness.States(landscape, harness.random_states(7, 20, np.random.default_rng(0)), np.ones(20, int))
        value = dict(zip(qubits, 2.0 * states.values()[:, owners].T - 1, strict=True))
        physical = sum(bias * value[q] for q, bias in sent["h"].items())
        physical += sum(j * value[p] * value[q] for (p, q), j in sent["j"].items())
        assert np.ptp(physical * results.manifest["jobs"][image]["info"]["scale"] - states.energies) < 1e-9


def test_purchase_keys_are_frozen():
    """If this fails, users would pay again for reads that they own."""
    model = Model.from_arrays("BINARY", [1, -0.5, 0], ([0, 1], [1, 2], [0.25, -2]))
    plain, rich = DWave(), DWave(reads=10, solver="Advantage_system4", anneal_time=20, scale=2, gauges=2, clamp="field")
    jobs = (Landscape(model), plain, 0, 0), (Landscape(model, clamps={1: 0}), rich, 2, 7)
    assert [format_1.Format1(None, None, seed).key(*job) for *job, seed in jobs] == [
        "fec62c11b2999aeac47b03ab48f9558c",
        "41dd7837fa8d12c490556078d9569484",
    ]
    assert [purchases.shelf_key(*job) for job in jobs] == [
        "s2c203d4c55bf9516b7dba72743559095",
        "s4d56d27156092e448382d9e2025e3c72",
    ]


@pytest.mark.parametrize(("graph", "shapes"), [("advantage2", [(74, 74)]), ("pegasus", [(74, 74), (154, 72)])])
@pytest.mark.slow
def test_the_papers_rbms_on_full_size_graphs(serve, buy, request, graph, shapes):
    if graph == "advantage2":
        path = request.getfixturevalue("data") / "solvers/Advantage2_system1.5.sapi.json"
        server = serve(json.loads(path.read_text())[0])
    else:
        server = serve(sapi.pegasus(16, missing=0.0023))
    problems = {
        name: table
        for shape in shapes
        for name, table in as_problem(random_rbm(*shape, scale=0.3), f"k{shape[0]}").items()
    }
    results = buy({"reads": 10_000, "grid": {"anneal_time": [20, 2000]}}, problems, workers=2)
    assert results.table("valleys").reads.tolist() == [10_000] * 2 * len(shapes)
    assert len(server.charged) == server.submissions

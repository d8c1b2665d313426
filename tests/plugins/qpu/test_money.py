"""Paid once, however the suite is spelt and whatever the service does."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import harness
import sapi
from buying import THREE_CALLS, assert_bought_once, write_suite
from harness import InputError
from harness.engine import journal
from harness.storage.store import Store
from helpers import HARNESS, SUITES, as_problem, cli, random_model, random_rbm

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
FIXTURES = Path(__file__).parents[2] / "fixtures"
SPELLINGS = [
    {"anneal_time": 20},
    {"anneal_time": 20.001},
    {"anneal_schedule": [[0, 0], [20, 1]]},
    {"anneal_schedule": [[0, 0], [5, 0.25], [20, 1]]},
    {"solver": "Mock_system1"},
    {"solver": "Mock_system1;graph_id=01aa"},
    {"clamp": "field"},
    {"chain_strength": 0.5},  # these models have no chains
    {"programming_thermalization": 1000, "readout_thermalization": 0, "reduce_intersample_correlation": False},
]


def reads_sent(server):
    return [problem["params"]["num_reads"] for problem in server.charged]


def test_no_spelling_of_the_same_call_is_bought_again(server, buy, monkeypatch):
    problems = as_problem(random_rbm(3, 3))
    first = buy({"reads": 30}, problems)
    monkeypatch.delenv("DWAVE_API_TOKEN")
    for keys in [*SPELLINGS, {"scale": first.table("jobs").info_scale[0]}]:
        assert buy({"reads": 30} | keys, problems).sampleset("model", "qpu") == first.sampleset("model", "qpu")


@pytest.mark.parametrize(
    "keys",
    [
        {"anneal_time": 21},
        {"anneal_schedule": [[0, 0], [5, 0.3], [20, 1]]},
        {"scale": 50},
        {"chain_strength": 0.5},
        {"gauges": 1},
        {"programming_thermalization": 0},
        {"readout_thermalization": 10},
        {"reduce_intersample_correlation": True},
    ],
    ids=str,
)
def test_another_call_is_bought_at_its_estimate(server, buy, keys):
    problems = as_problem(random_model(8))
    buy({"reads": 300}, problems)
    before = server.seconds
    with pytest.raises(InputError, match="would buy 1 calls") as refusal:
        buy({"reads": 300} | keys, problems, qpu_budget=0)
    buy({"reads": 300} | keys, problems)
    assert float(re.search(r"about (\S+) s", str(refusal.value))[1]) == pytest.approx(server.seconds - before, abs=6e-4)


@pytest.mark.parametrize("gauges", [0, 4])
def test_more_reads_buy_the_difference_and_fewer_take_a_fair_share(server, buy, gauges):
    def energies(reads, **more):
        record = buy({"reads": reads, "gauges": gauges, "scale": 20}, **more).sampleset("model", "qpu").record
        return np.repeat(record.energy, record.num_occurrences)

    first, doubled, fewer = energies(1000), energies(2000), energies(300)
    assert (sum(reads_sent(server)), len(doubled), len(fewer)) == (2000, 2000, 300)
    assert abs(fewer.mean() - first.mean()) < 3 * first.std() / np.sqrt(300)
    assert sorted(energies(1000)) == sorted(first)
    assert sorted(energies(2000, out="elsewhere", qpu_budget=0)) == sorted(doubled)


def test_samplers_that_share_calls_pay_once_and_get_no_p_value(server, run):
    samplers = {"a": {"plugin": "dwave", "reads": 50}, "b": {"plugin": "dwave", "reads": 80, "anneal_time": 20}}
    results = run(problems=as_problem(random_model(8)), samplers=samplers, metrics={"misses": {}}, qpu_budget=1)
    assert reads_sent(server) == [50, 30]
    assert results.table("misses").p_value.isna().all()


@pytest.fixture
def two_qpus(serve):
    return serve(sapi.pegasus(), sapi.pegasus(3, name="Mock_system2"))


def solvers(results):
    return set(results.table("jobs").info_solver)


def test_the_configured_qpu_is_never_ignored(two_qpus, buy, monkeypatch):
    assert solvers(buy({"reads": 5})) == {"Mock_system1"}
    monkeypatch.setenv("DWAVE_API_SOLVER", "Mock_system2")
    assert solvers(buy({"reads": 5})) == solvers(buy({"reads": 5}, out="empty", qpu_budget=0)) == {"Mock_system2"}
    assert buy({"reads": 5}).summaries()[-1].rows == [["Mock_system2", "qpu"]]
    monkeypatch.setenv("DWAVE_API_SOLVER", '{"num_qubits__gt": 200}')
    assert solvers(buy({"reads": 5})) == {"Mock_system1"}
    assert len(two_qpus.charged) == 2


def test_a_sampler_waits_for_its_qpu_while_that_is_offline(two_qpus, buy):
    buy({"reads": 5})
    two_qpus.offline.add("Mock_system1")
    with pytest.raises(InputError, match="'Mock_system1' is offline"):
        buy({"reads": 5}, repeats=2)
    assert len(two_qpus.charged) == 1


@pytest.mark.parametrize("name", ["Mock_system1.2", "Other_name"])
@pytest.mark.parametrize("solver", [None, "Mock_system1", "Mock_system1;graph_id=01aa"])
def test_a_renamed_solver_keeps_its_finished_jobs_and_goes_on(server, buy, name, solver):
    buy({"reads": 5, "solver": solver})
    server.rename(name)
    assert solvers(buy({"reads": 5, "solver": name}, qpu_budget=0)) == {"Mock_system1"}
    assert solvers(buy({"reads": 5, "solver": solver}, repeats=2)) == {"Mock_system1", name}
    assert not buy({"reads": 5, "solver": name}, repeats=2, qpu_budget=0).failures


def test_a_run_goes_on_when_the_solver_changes_under_it(server, buy):
    server.faults[1] = "first", lambda: server.change_graph(min(server.charged[0]["h"]))
    server.faults[3] = "first", lambda: server.rename("Mock_system1.1")
    results = buy()
    assert_bought_once(server, results)
    assert results.manifest["qpu_seconds"] == pytest.approx(server.seconds)


def test_a_new_folder_takes_all_that_is_listed_before_it_buys(server, buy):
    server.kept = 5
    buy({"reads": 5}, repeats=8)
    buy({"reads": 5}, repeats=8, out="new")
    assert len(server.charged) == 8 + 3


def test_errors_while_polling_are_retried(server, buy):
    server.get_errors = [502, 500, 502]
    assert_bought_once(server, buy())
    assert not server.get_errors


def test_oceans_polling_timeout_holds(server, buy):
    Path("dwave.conf").write_text("[defaults]\npolling_timeout = 0.3\n")
    server.held = True
    assert "polling_timeout" in buy().failures[0]["error"]
    server.held = False
    assert_bought_once(server, buy())


@pytest.mark.parametrize("how", [404, 410, "no id"])
def test_a_forgotten_call_stops_the_run_with_a_way_on(server, buy, how):
    if how == "no id":
        server.faults[1] = "during", lambda: server.add_strangers(5)
    else:
        server.faults[1], server.gone_status = ("first", lambda: server.get_errors.extend([502] * 99)), how
    server.kept = 5
    assert buy().failures
    server.get_errors.clear()
    server.add_strangers(5)
    error = buy().failures[0]["error"]
    assert len(server.charged) == 2
    assert cli(*shlex.split(error.partition("run: harness ")[2])).returncode == 0
    assert buy().table("valleys").reads[0] == 1000
    assert len(server.charged) == 4


def test_another_suites_lost_reply_is_saved_before_it_is_pushed_out(server, buy):
    server.kept, server.held = 2, True
    Path("dwave.conf").write_text("[defaults]\npolling_timeout = 0.05\n")
    assert buy({"reads": 5}).failures
    server.held = False
    assert not buy(THREE_CALLS, seed=1).failures
    assert not buy({"reads": 5}, qpu_budget=0).failures


@pytest.mark.slow
def test_two_runs_into_two_folders_buy_once(server):
    write_suite()
    command = [*HARNESS, "run", "suite.toml", "--no-report", "--set", "repeats=3", "--out"]
    assert [process.wait(300) for process in [subprocess.Popen([*command, out]) for out in "ab"]] == [0, 0]
    assert len(server.charged) == 9


def test_a_sampler_that_imports_the_cloud_late_sends_nothing(server):
    Path("late.py").write_text(
        "class Late:\n    def sample(self, bqm):\n        from dwave.system import DWaveSampler, EmbeddingComposite\n"
        "        return EmbeddingComposite(DWaveSampler()).sample(bqm)"
    )
    Path("suite.toml").write_text('[problems.spin-glass]\nsize = 2\n[samplers.dimod]\nclass = "late:Late"\nreads = 1')
    done = cli("run", "suite.toml", "--no-report")
    assert (done.returncode, "outside qpu_budget" in done.stderr, server.requests) == (1, True, 0)


def test_an_exhausted_account_stops_at_the_first_call_and_counts_nothing(server, buy):
    server.seconds_left = 0
    results = buy(repeats=4)
    assert (len(results.failures), server.submissions, results.manifest["qpu_seconds"]) == (4, 1, 0)
    assert "insufficient remaining" in results.failures[0]["error"]


def test_one_region_and_profile_serve_every_request(serve, buy, monkeypatch):
    europe, usual = serve(sapi.pegasus()), serve(sapi.pegasus())
    for name in ("DWAVE_API_ENDPOINT", "DWAVE_LEAP_API_ENDPOINT", "DWAVE_API_TOKEN"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("DWAVE_METADATA_API_ENDPOINT", usual.url)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    monkeypatch.setattr("dwave.cloud.regions.DEFAULT_SOLVER_API_ENDPOINT", usual.url)
    monkeypatch.setattr("dwave.cloud.config.constants.DEFAULT_SOLVER_API_ENDPOINT", usual.url)
    Path("dwave.conf").write_text(f"[defaults]\n[lab]\ntoken = {sapi.TOKEN}\n")
    keys = {"reads": 5, "region": "eu-central-1", "profile": "lab"}
    problems = as_problem(random_rbm(3, 3))
    with pytest.raises(InputError, match="did not say where the region"):
        buy(keys, problems)
    usual.regions = {"eu-central-1": europe.url}
    jobs = buy(keys, problems).table("jobs")
    assert (jobs.info_region[0], jobs.info_profile[0], europe.submissions, usual.submissions) == (
        "eu-central-1",
        "lab",
        1,
        0,
    )


@pytest.mark.parametrize("plugin", ["dwave", "qpu-sim"])
def test_the_users_embedding_is_used_and_checked(server, run, plugin):
    from minorminer import busclique

    graph = sapi.dwave.graphs.pegasus_graph(4)
    chains = {str(i): list(chain) for i, chain in busclique.find_clique_embedding(6, graph, use_cache=False).items()}

    def go(embedding):
        keys = {"plugin": plugin, "reads": 5, "embedding": embedding, "simulation": {"size": 4}}
        return run(problems=as_problem(random_model(6)), samplers={"qpu": keys}, qpu_budget=1)

    Path("mine.json").write_text(json.dumps(chains))
    for spelling in ("mine.json", chains):
        assert go(spelling).table("jobs").info_embedding[0] == "given"
    if plugin == "dwave":
        assert [set(problem["h"]) for problem in server.charged] == [{q for chain in chains.values() for q in chain}]
    near = {qubit for chain in chains.values() for own in chain for qubit in graph[own]}
    far = next(qubit for qubit in graph if qubit not in near)
    for change, message in [
        ({"0": []}, "'0' has no qubits"),
        ({"x": [far]}, "no variable 'x'"),
        ({"0": [9999]}, "has no qubit 9999"),
        ({"0": chains["1"]}, "used twice"),
        ({"0": [*chains["0"], far]}, "chain of '0' is not connected"),
        ({"0": [far]}, "joins '0' and '1'"),
    ]:
        with pytest.raises(InputError, match=message):
            go(chains | change)


def test_a_search_that_overruns_is_stopped(server, buy, monkeypatch):
    monkeypatch.setattr("harness_plugins.qpu.embedding._GRACE", 0.01)
    with pytest.raises(InputError, match=r"no embedding was found .* embedding_seconds = 0\.01"):
        buy({"embedding_seconds": 0.01}, as_problem(random_model(12)))


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_a_purchase_of_each_format_is_found_under_any_spelling_and_topped_up(server, monkeypatch, fixture):
    """Every later release must pass this, with the fixtures unchanged."""
    shutil.copytree(FIXTURES / fixture, "kept")
    before = harness.load("kept/results/suite").sampleset("rbm[epoch=5]", "dwave")

    def rerun(**keys):
        changes = {f"samplers.dwave.{key}": value for key, value in keys.items()} | {"qpu_budget": 1}
        results = harness.run("kept/suite.toml", "kept/results", overrides=changes, report=False)
        return results.sampleset("rbm[epoch=5]", "dwave")

    with monkeypatch.context() as patch:
        patch.delenv("DWAVE_API_TOKEN")
        assert all(rerun(**keys) == before for keys in [{}, *SPELLINGS[:-2], SPELLINGS[-1]])
        assert rerun(reads=8).record.num_occurrences.sum() == 8
    assert rerun(reads=30, anneal_time=20).record.num_occurrences.sum() == 30
    assert reads_sent(server) == [5] * 4
    assert json.loads(Path("kept/results/store/format.json").read_text()) == {"format": 2}


def test_a_new_folder_finds_what_format_1_bought_at_the_service(serve):
    """The fixture's labels are put on a new purchase's problems, as if that release had sent them."""
    server = serve(sapi.pegasus(2))
    shutil.copytree(FIXTURES / "format-1", "kept")
    harness.run("kept/suite.toml", "scrap", overrides={"qpu_budget": 1}, report=False)
    store = Store(Path("kept/results/store"))
    entries = [entry for folder in store.inside(journal.CALLS) for entry in journal.Shelf(store, folder).entries]
    for problem in server.charged:
        entry = next(entry for entry in entries if set(entry.call.setup["qubits"]) == set(problem["h"]))
        problem["label"] = entries.pop(entries.index(entry)).label
    shutil.rmtree("kept/results/store/paid/calls")
    assert not harness.run("kept/suite.toml", "kept/results", report=False).failures


@pytest.mark.slow
def test_a_dry_run_of_the_first_paper_makes_a_handful_of_requests(server):
    small = ["problems.*.hidden=4", "problems.*.size=2", "problems.*.epochs=[20, 1400]", "problems.*.tests=100"]
    changes = [
        "samplers.qpu*.plugin=dwave",
        *small,
        "samplers.qpu-scale.grid.scale=[4, 8]",
        "samplers.qpu-time.scale=4",
    ]
    done = cli("run", SUITES / "qpu-vs-gibbs.toml", "--dry-run", *(word for one in changes for word in ("--set", one)))
    assert int(re.search(r"buy ([\d,]+) QPU calls", done.stdout)[1].replace(",", "")) > 150
    assert "On Mock_system1: qpu" in done.stdout
    assert server.requests <= 6

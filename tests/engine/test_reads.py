"""The reads service: more reads, seeds, and samplers that start from others' reads."""

import json
import re
import subprocess
import time
from pathlib import Path

import dimod
import numpy as np
import pytest

import harness
from harness import InputError
from helpers import GLASS, HARNESS, as_problem, assert_same_tables, cli, exact_sampleset, random_model, random_rbm

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
METRICS = {"valleys": {}, "misses": {}, "energies": {}, "ground_state": {}}
FROZEN = {"beta_range": [1e6, 1e6], "sweeps": 1}
NEAL = "dwave.samplers:SimulatedAnnealingSampler"


def counts(sampleset):
    record = sampleset.aggregate().record
    order = [sampleset.variables.index(variable) for variable in sorted(sampleset.variables)]
    return {tuple(row[order]): count for row, count in zip(record.sample, record.num_occurrences, strict=True)}


def record(sampleset, name="reads.json"):
    Path(name).write_text(json.dumps(sampleset.to_serializable()))
    return {"plugin": "recorded", "path": name}


@pytest.mark.parametrize(
    "sampler", [{"plugin": "gibbs"}, {"plugin": "sa", "sweeps": [1, 3]}, {"plugin": "uniform"}], ids=str
)
def test_doubling_the_reads_samples_half_and_equals_a_cold_run(run, sampler):
    def suite(reads):
        samplers = {"a": sampler | {"reads": reads}, "b": {"plugin": "gibbs", "after": "a"}}
        return {"problems": as_problem(random_rbm(12, 12)), "samplers": samplers, "metrics": METRICS}

    run(**suite(100_000))
    grown = run(**suite(200_000))
    assert grown.manifest["chunks"]["sampled"] == grown.manifest["chunks"]["total"] / 2
    assert_same_tables(grown, run(**suite(200_000), out="cold"))


@pytest.mark.parametrize(
    "sampler",
    [
        {"plugin": "neal", "sweeps": 2},
        {"plugin": "tempering", "sweeps": 2},
        {"plugin": "dimod", "class": NEAL, "params": {"num_sweeps": 2}},
        {"plugin": "qpu-sim", "gauges": 3, "anneal_time": 1, "simulation": {"size": 3}},
    ],
    ids=lambda sampler: sampler["plugin"],
)
def test_any_sampler_grows_to_the_tables_of_a_cold_run(run, sampler):
    def grow(reads, out):
        return run(problems=as_problem(random_model(8)), samplers={"a": sampler | {"reads": reads}}, out=out)

    grow(4001, "results")
    assert grow(4500, "results").sampleset("model", "a") == grow(4500, "cold").sampleset("model", "a")


def test_writing_out_defaults_or_adding_a_key_moves_nothing(run):
    simulation = {"size": 3}
    plain = {"plugin": "qpu-sim", "reads": 20, "anneal_time": 1, "simulation": simulation}
    spelt = plain | {"gauges": 0, "chain_strength": 1, "simulation": simulation | {"missing": 0, "sweeps_per_us": 10.0}}
    first, second = (run(problems=as_problem(random_model(6)), samplers={"a": keys}) for keys in (plain, spelt))
    assert second.manifest["chunks"]["sampled"] == 0
    assert_same_tables(first, second)

    class Before(harness.Sampler):
        name = "coins"
        thread_safe = True

        def sample(self, request):
            return np.random.default_rng(request.seed).choice([-1, 1], (request.reads, 30))

    class After(Before):
        new: tuple[float, float] = [1, 2]

    assert_same_tables(
        run(problems=GLASS, samplers={"coins": {}}, classes=[Before]),
        run(problems=GLASS, samplers={"coins": {"new": [1.0, 2]}}, classes=[After], out="other"),
    )


def test_a_changed_default_samples_again(run):
    def constant(default):
        class Constant(harness.Sampler):
            name = "constant"
            thread_safe = True
            value: int = default

            def sample(self, request):
                return np.full((request.reads, 30), self.value)

        return run(problems=GLASS, samplers={"constant": {}}, classes=[Constant]).sampleset("glass", "constant")

    assert [constant(value).first.sample[0] for value in (1, -1)] == [1, -1]


@pytest.mark.parametrize("model", [random_model(9), random_model(12, 0.2), random_rbm(5, 4)], ids=repr)
def test_gibbs_of_no_steps_after_a_file_returns_its_reads(run, model):
    reads = exact_sampleset(model, 0.3, 777)
    samplers = {"file": record(reads), "same": {"plugin": "gibbs", "k": 0, "after": "file"}}
    results = run(problems=as_problem(model), samplers=samplers, metrics=METRICS, repeats=2)
    assert counts(results.sampleset("model", "same", 1)) == counts(reads)
    for table in ("misses", "self_misses"):
        rows = results.table(table)
        assert (rows.missed == 0).all()
        assert rows[["missed_null", "p_value", "excess"]].isna().all(axis=None)
    assert results.table("ground_state").seconds.isna().all()  # the file has no time


@pytest.mark.parametrize(
    "keys",
    [
        {"plugin": "gibbs", "beta": 1e6},
        {"plugin": "sa", **FROZEN},
        {"plugin": "sa", **FROZEN, "sweeps": [1, 2, 3]},
        {"plugin": "neal", **FROZEN},
        {"plugin": "dimod", "class": "dwave.samplers:SteepestDescentSolver"},
        {"plugin": "dimod", "class": NEAL, "seeding": "read", "params": {"beta_range": [1e6, 1e6], "num_sweeps": 1}},
    ],
    ids=str,
)
def test_a_frozen_chain_stays_at_each_local_minimum_that_it_starts_from(run, keys, monkeypatch):
    sizes = iter([32] + [16] * 99)
    monkeypatch.setattr("harness_plugins.chains.chunk_size", lambda *_: next(sizes))
    samplers = {"quench": {"plugin": "sa", "sweeps": 1, "reads": 70}, "chain": keys | {"after": "quench"}}
    results = run(problems=GLASS, samplers=samplers)
    assert len(results.sampleset("glass", "quench")) > 10
    assert counts(results.sampleset("glass", "chain")) == counts(results.sampleset("glass", "quench"))


def test_a_chain_inherits_time_discards_and_the_mark_of_simulation(run):
    class Device(harness.Sampler):
        name = "device"
        thread_safe = simulated = True

        def sample(self, request):
            kept = request.reads // 2 if request.first else 0
            info = {"discarded": request.reads - kept, "timing": {"qpu_access_time": 1e8}}
            return dimod.SampleSet.from_samples_bqm((np.ones((kept, 30)), range(30)), request.bqm, info=info)

    samplers = {
        "device": {"reads": 2000, "problems": []},
        "one": {"plugin": "gibbs", "after": "device"},
        "two": {"plugin": "gibbs", "after": "one"},
    }
    results = run(problems=GLASS, samplers=samplers, classes=[Device])
    jobs = results.table("jobs")
    assert jobs[["sampler", "source", "reads", "discarded", "simulated"]].to_numpy().tolist() == [
        ["one", "device", 500, 1500, True],
        ["two", "one", 500, 1500, True],
    ]
    assert jobs.clock.str.contains("device").all()
    assert 200 < jobs.seconds[0] < jobs.seconds[1] < 210
    assert results.shown("two") == "two (simulated)"


def test_a_share_of_a_sorted_file_is_unbiased(run):
    model = random_model(10)
    reads = exact_sampleset(model, 0.2, 4000).truncate(2**10)  # sorted by energy
    samplers = {"file": record(reads), "share": {"plugin": "gibbs", "k": 0, "after": "file", "reads": 1000}}
    table = run(problems=as_problem(model), samplers=samplers, metrics=METRICS).table("ground_state")
    assert table.e_mean[1] == pytest.approx(table.e_mean[0], abs=0.7)


def test_a_grid_gives_a_chain_for_each_cell_and_names_do_not_matter(run):
    samplers = {"sa": {"reads": 50, "grid": {"sweeps": [1, 5]}}, "gibbs": {"after": "sa"}}
    results = run(problems=GLASS, samplers=samplers, metrics=METRICS)
    assert list(results.samplers)[:2] == ["gibbs[after.sweeps=1]", "gibbs[after.sweeps=5]"]
    independent = results.table("misses").dropna(subset="p_value")
    assert len(independent) == 8
    renamed = {"b": samplers["sa"] | {"plugin": "sa"}, "a": {"plugin": "gibbs", "after": "b[sweeps=5]"}}
    again = run(problems=GLASS, samplers=renamed)
    assert again.manifest["chunks"]["sampled"] == 0
    assert again.sampleset("glass", "a") == results.sampleset("glass", "gibbs[after.sweeps=5]")


def test_more_reads_of_one_sampler_get_no_test_against_fewer(run):
    table = run(problems=GLASS, samplers={"gibbs": {"grid": {"reads": [50, 500]}}}, metrics=METRICS).table("misses")
    assert table.missed[0] == 0
    assert table.p_value.isna().all()


def test_a_chain_asks_its_source_for_the_reads_that_it_lacks(run):
    samplers = {"uniform": {"reads": 10}, "gibbs": {"after": "uniform", "reads": 30, "k": 0}}
    chained = run(problems=GLASS, samplers=samplers).sampleset("glass", "gibbs")
    assert counts(chained) == counts(
        run(problems=GLASS, samplers={"uniform": {"reads": 30}}).sampleset("glass", "uniform")
    )


def test_a_failed_source_fails_its_chain(run):
    class Broken(harness.Sampler):
        name = "broken"
        thread_safe = True

    failures = run(problems=GLASS, samplers={"broken": {}, "gibbs": {"after": "broken"}}, classes=[Broken]).failures
    assert failures[1]["error"] == "it starts from the reads of broken, which failed"


@pytest.mark.parametrize(
    ("samplers", "message"),
    [
        ({"gibbs": {"after": "gibbs"}}, "in a circle: gibbs → gibbs"),
        ({"gibbs": {"after": "sa"}, "sa": {"after": "neal"}, "neal": {"after": "sa"}}, "circle: sa → neal → sa"),
        ({"gibbs": {"after": "nael"}, "neal": {}}, "[samplers.gibbs] after: there is no sampler 'nael'; did you mean"),
        ({"gibbs": {"after": "sa[sweeps=3]"}, "sa": {"grid": {"sweeps": [2]}}}, "did you mean 'sa[sweeps=2]'"),
        ({"gibbs": {"after": "sa"}, "sa": {"enabled": False}}, "'sa' is not enabled"),
        ({"gibbs": {"after": "sa", "start": "random"}, "sa": {}}, "set it or after"),
        ({"uniform": {"after": "sa"}, "sa": {}}, "after: unknown key"),
        ({"dimod": {"class": "dimod:RandomSampler", "after": "sa"}, "sa": {}}, "cannot start from given states"),
        ({"gibbs": {"after": "recorded", "reads": 3}, "recorded": {"path": "two.txt"}}, "has only 2 to start from"),
    ],
)
def test_bad_references_are_refused_before_any_work(run, samplers, message):
    Path("two.txt").write_text("1 0 1\n0 0 1\n")
    with pytest.raises(InputError, match=re.escape(message)):
        run(problems=GLASS, samplers=samplers)
    assert not Path("results").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_problem_can_ask_for_reads(run, workers):
    class Pinned(harness.Problem):
        """A model whose first spin is held as a sampler left it."""

        name = "pinned"

        def landscapes(self, context):
            model = random_model(10)
            reads = context.sample("sa", harness.Landscape(model), reads=40).reads
            yield harness.Landscape(model, {"asked": reads.total}, {0: int(reads.values()[reads.levels.argmin(), 0])})

    suite = {"problems": {"pinned": {}}, "samplers": {"sa": {"problems": []}, "uniform": {}}}
    results = run(**suite, classes=[Pinned], workers=workers)
    best = dimod.ExactSolver().sample(random_model(10).to_bqm()).first.sample
    assert results.landscape("pinned[asked=40]").clamps == {0: best[0]}


CHAINS = """
repeats = 12
[problems.rbm]
epochs = 5
[samplers.sa]
reads = 3000
sweeps = 30
problems = []
[samplers.gibbs]
after = "sa"
k = 30
[samplers.neal]
after = "gibbs"
reads = 200
sweeps = 3
beta_range = [2, 3]
[metrics.misses]
"""


@pytest.mark.slow
def test_chains_give_the_same_tables_on_any_workers_and_after_kills():
    Path("suite.toml").write_text(CHAINS)
    alone = harness.run("suite.toml", "alone", workers=1, report=False)
    assert re.search(r"sa +12 +0 +36,000", cli("run", "suite.toml", "--dry-run").stdout)
    for stored in (10, 30, 55):
        with subprocess.Popen([*HARNESS, "run", "suite.toml", "--no-report", "--workers", "2"]) as process:
            while len(list(Path("results").rglob("*.zip"))) < stored and process.poll() is None:
                time.sleep(0.002)
            process.kill()
    assert_same_tables(alone, harness.run("suite.toml", workers=2, report=False))
    assert re.search(r"neal +12 +12 +2,400", cli("run", "suite.toml", "--dry-run").stdout)

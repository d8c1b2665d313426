"""Whole runs: keys, the store, failures and the Python API."""

import csv
import json
from pathlib import Path

import dimod
import numpy as np
import pytest

import harness
from harness import InputError, Request
from helpers import GLASS, as_problem, assert_same_tables, cli, random_model, random_rbm

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
METRICS = {"valleys": {}, "misses": {}, "energies": {}, "ground_state": {}}
DIGITS = {"digits": {"plugin": "rbm", "epochs": [3, 8], "patterns": 100, "hidden": 30}}
SAMPLERS = {
    "gibbs": {"reads": 300, "grid": {"k": [1, 10]}},
    "sa": {"reads": 70_000, "sweeps": [1, 2, 5]},
    "neal": {"reads": 40, "sweeps": 10},
    "tempering": {"reads": 20, "sweeps": 10},
    "uniform": {"reads": 100},
}


def sampled(results):
    return results.manifest["chunks"]["sampled"]


def backwards(tables):
    return {name: backwards(table) if isinstance(table, dict) else table for name, table in reversed(tables.items())}


def test_tables_do_not_depend_on_workers_or_order(run):
    metrics = METRICS | {"boltzmann": {}, "basins": {"limit": 2, "starts": 2000, "particles": 4, "flips": 200}}
    suite = {"repeats": 2, "problems": DIGITS | GLASS, "samplers": SAMPLERS, "metrics": metrics}
    one = run(**suite)
    assert not one.failures
    reordered = backwards(suite)
    reordered["samplers"]["gibbs"]["grid"]["k"] = [10, 1]
    assert_same_tables(one, run(**reordered, out="other", workers=2))


def test_only_what_changed_is_sampled_again(run):
    model = random_model(12)
    samplers = {"sa": {"reads": 50, "sweeps": 5}, "gibbs": {"reads": 50}}
    first = run(problems=as_problem(model), samplers=samplers, metrics=METRICS)
    assert (sampled(first), sampled(run(problems=as_problem(model), samplers=samplers))) == (2, 0)
    renamed = {
        "b": {"plugin": "sa", "reads": 50, "sweeps": 5},
        "a": {"plugin": "gibbs", "reads": 50, "k": 1},
        "uniform": {},
    }
    assert sampled(run(problems=as_problem(model, "moved", ground_energy=-99), samplers=renamed)) == 1
    changed = model.to_bqm()
    changed.add_linear(3, 1e-9)
    assert sampled(run(problems=as_problem(changed), samplers=samplers)) == 2
    assert sampled(run(problems=as_problem(model), samplers=samplers, seed=1)) == 2


def test_changing_descent_keeps_the_reads(run):
    model, samplers = random_rbm(20, 20), {"gibbs": {"reads": 200}}
    by_block = run(problems=as_problem(model), samplers=samplers).minima("model", "gibbs")
    steepest = run(problems=as_problem(model, descent="steepest"), samplers=samplers)
    assert sampled(steepest) == 0
    expected = harness.descend(model.to_bqm(), steepest.sampleset("model", "gibbs"))
    assert steepest.minima("model", "gibbs").record.tobytes() == expected.record.tobytes() != by_block.record.tobytes()


def test_a_checkpoint_does_not_depend_on_the_other_epochs(run):
    both = run(problems=DIGITS, samplers={"uniform": {}})
    alone = run(problems={"digits": DIGITS["digits"] | {"epochs": 8}}, samplers={"uniform": {}}, out="other")
    assert alone.bqm("digits[epoch=8]") == both.bqm("digits[epoch=8]")


def test_results_keep_their_own_tables_after_a_rerun(run):
    first, second = (run(problems=GLASS, samplers={"uniform": {"reads": reads}}) for reads in (5, 6))
    assert (first.table("jobs").reads[0], second.table("jobs").reads[0]) == (5, 6)


def test_neal_is_as_thread_safe_as_it_declares(run):
    suite = {"problems": GLASS, "samplers": {"neal": {"reads": 3000, "sweeps": 50}}, "metrics": METRICS, "repeats": 6}
    assert_same_tables(run(**suite), run(**suite, out="other", workers=4))


def test_equal_models_give_equal_reads_however_they_were_built(run):
    bqm = random_model(9).to_bqm()
    shuffled = dimod.BQM("SPIN")
    shuffled.add_quadratic_from((v, u, bias) for u, v, bias in reversed(list(bqm.iter_quadratic())))
    shuffled.add_linear_from(bqm.linear)
    results = run(
        problems=as_problem(bqm, "a") | as_problem(shuffled, "b"), samplers={"neal": {"reads": 20, "sweeps": 2}}
    )
    assert results.sampleset("a", "neal") == results.sampleset("b", "neal")


def test_the_python_api_agrees_with_dimod(run):
    bqm = random_model(11, 0.5).to_bqm()
    bqm.relabel_variables({i: f"v{i}" if i % 2 else (i, "x") for i in range(11)})
    bqm.offset = 2.5
    run(
        name="api",
        problems=as_problem(bqm),
        samplers={"gibbs": {"reads": 500, "beta": 0.2}},
        metrics=METRICS,
        repeats=2,
    )
    results = harness.load("results/api")
    reads, minima = results.sampleset("model", "gibbs", repeat=1), results.minima("model", "gibbs", repeat=1)
    assert results.bqm("model") == bqm
    for found in (reads, minima):
        np.testing.assert_allclose(found.record.energy, bqm.energies(found), atol=1e-12)
        assert found.record.num_occurrences.sum() == 500
    assert (harness.descend(bqm, reads).record == minima.record).all()
    assert results.table("valleys").loc[1, ["distinct", "n_lv"]].tolist() == [len(reads), len(minima)]
    assert reads.record.tobytes() != results.sampleset("model", "gibbs").record.tobytes()
    with pytest.raises(InputError, match="did you mean 'gibbs'"):
        results.sampleset("model", "gibs")


def test_varied_keys_get_columns(run):
    samplers = {"gibbs": {"grid": {"reads": [5, 6], "beta": [0.5]}}}
    results = run(problems=DIGITS, samplers=samplers, metrics=METRICS | {"boltzmann": {}})
    assert " ".join(results.table("valleys")).startswith(
        "problem sampler repeat simulated epoch beta param_reads reads"
    )
    assert {"epoch", "reads", "other_reads"} <= set(results.table("misses"))
    assert results.table("boltzmann").param_beta.tolist() == [0.5] * 4
    assert results.table("valleys").sampler[0] == "gibbs[beta=0.5,reads=5]"


def faulty(fault):
    class Faulty(harness.Sampler):
        name = "faulty"
        thread_safe = True

        def sample(self, request):
            return fault(request)

    return Faulty


def ones(request, reads=None, labels=None, **options):
    labels = list(request.model.variables) if labels is None else labels
    values = np.ones((reads or request.reads, len(labels)), np.int8)
    return dimod.SampleSet.from_samples((values, labels), "SPIN", energy=np.zeros(len(values)), **options)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda request: np.zeros((request.reads, 30)), "is 0.0 in a read, but must be -1 or 1"),
        (lambda request: np.ones((request.reads, 29)), "not one row of 30 values"),
        (lambda request: ones(request, reads=3), "3 reads came back and 0 were reported"),
        (lambda request: ones(request, labels=list(range(1, 30))), "lack 1 of the model's variables, such as 0"),
        (lambda request: ones(request, labels=list(range(31))), "a variable 30 that the model lacks"),
        (lambda request: None, "the result is a NoneType"),
        (lambda request: request.model.linear.fill(0), "read-only"),
        (lambda request: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_sampler_fails_alone(run, fault, message):
    results = run(
        problems=GLASS, samplers={"faulty": {"reads": 5}, "uniform": {}}, metrics=METRICS, classes=[faulty(fault)]
    )
    (failure,) = results.failures
    assert "plugin 'faulty'" in failure["what"]
    assert message in failure["error"]
    assert results.table("valleys").sampler.tolist() == ["uniform"]


def test_training_patterns_are_read_only(run):
    with pytest.warns(RuntimeWarning, match="read-only"):
        run(problems=DIGITS, samplers={"faulty": {}}, classes=[faulty(lambda request: request.model.patterns.fill(0))])


def test_discards_count_against_p_gs_alone(run):
    sampler = faulty(lambda request: ones(request, reads=3, info={"discarded": 1}))
    problem = as_problem(dimod.BQM({0: -1, 1: -1}, {}, 0, "SPIN"))
    results = run(problems=problem, samplers={"faulty": {"reads": 4}}, metrics=METRICS, classes=[sampler])
    assert results.table("ground_state").loc[0, ["p_gs", "p_gs_relaxed"]].tolist() == [0.75, 1]
    assert results.table("valleys").reads[0] == 3


@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
def test_columns_are_aligned_by_label_whatever_their_type(dtype):
    labels = [f"v{i}" for i in (10, 2, 0, 1)]
    bqm = dimod.BQM(dict(zip(labels, [1, 2, 4, 8], strict=True)), {}, 0, "BINARY")
    landscape = harness.Landscape(harness.Model.from_bqm(bqm), clamps={"v1": 1})
    values = np.array([[1, 0, 0, 1], [0, 1, 1, 0]], dtype)
    reads = harness.admit(
        landscape, dimod.SampleSet.from_samples((values, labels), "BINARY", [0, 0], sort_labels=False), 2
    )
    assert (reads.energies.tolist(), reads.violations) == ([9, 14], 1)


def test_seeds_fit_neal_and_never_repeat_within_a_job():
    seeds = [Request(None, 1, first, stream=2**63 - 1).seed for first in range(0, 10**8, 1000)]
    assert len(set(seeds)) == len(seeds)
    assert 0 <= min(seeds) <= max(seeds) < 2**31


def test_names_stay_text_and_inside_the_results_folder(run, tmp_path):
    names = ["=1+1", "<script>alert(1)</script>", "../../up", "@x", "'quoted", "NA", "007", "[red]$\\frac$"]
    samplers = {name: {"plugin": "uniform", "reads": 10 + index} for index, name in enumerate(names)}
    results = run(
        name="../..", problems={"../-1": GLASS["glass"]}, samplers=samplers, metrics=METRICS, report=True, out="in/here"
    )
    assert not results.faults
    assert {path.parts[0] for path in Path().rglob("*")} == {"in", "dwave.conf"}
    assert results.folder.resolve().parent == tmp_path / "in/here"
    assert set(results.table("valleys").sampler) == set(names)
    cells = {
        cell for row in csv.reader((results.folder / "tables/misses.csv").read_text().splitlines()) for cell in row
    }
    assert {"'=1+1", "'@x"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert "<script>alert" not in (results.folder / "report.html").read_text() + results._repr_html_()


def test_a_suite_named_store_does_not_land_in_the_store(run):
    assert run(name="Store", problems=GLASS, samplers={"uniform": {}}).folder.name.lower() != "store"


def test_a_rerun_leaves_no_stale_output(run):
    suite = {"problems": GLASS, "samplers": {"uniform": {}, "gibbs": {}}}
    folder = run(**suite, metrics=METRICS, report=True).folder
    (folder / "figures/mine.png").write_text("")
    run(**suite, metrics={"valleys": {}})
    left = {path.name for path in folder.rglob("*.*")}
    assert left == {"manifest.json", "valleys.csv", "discovery.csv", "jobs.csv", "landscapes.csv", "mine.png"}


@pytest.mark.slow
def test_the_command_line_from_init_to_report():
    assert cli("init").returncode == 0
    assert cli("init").returncode == 2
    small = ["--set", "problems.digits.epochs=[2, 4]", "--set", "samplers.*.reads=50", "--set", "repeats=2"]
    assert "Nothing was sampled" in cli("run", "quickstart.toml", *small, "--dry-run").stdout
    assert not Path("results").exists()
    first, second = (cli("run", "quickstart.toml", *small, "--no-report") for _ in range(2))
    assert (first.returncode, first.stderr) == (0, "")
    assert "Is it more than heat?" in first.stdout
    assert " 0 chunks sampled" in second.stdout
    assert cli("report", "results/quickstart").returncode == 0
    assert list(Path("results/quickstart/figures").glob("*.pdf"))
    manifest = json.loads(Path("results/quickstart/manifest.json").read_text(), parse_constant=pytest.fail)
    assert {"suite", "versions", "machine", "timings", "jobs"} <= manifest.keys()


@pytest.mark.slow
def test_the_digits_rbm_lands_near_the_reference(run):
    problems = {"digits": {"plugin": "rbm", "grid": {"seed": list(range(5))}}}
    problems["tests"] = problems["digits"] | {"task": "classify"}
    samplers = {
        "gibbs": {"reads": 10_000, "problems": "digits"},
        "vote": {"plugin": "gibbs", "reads": 100, "k": 400, "problems": "tests"},
    }
    results = run(
        problems=problems,
        samplers=samplers,
        metrics={"valleys": {"problems": "digits"}, "classification": {}},
        workers=2,
    )
    assert results.table("valleys").n_lv.between(2500, 7000).all()
    errors = results.table("classification")
    assert (len(errors), errors.images[0]) == (5, 300)
    assert errors.error_exact.mean() <= 0.08
    assert errors.error_vote.mean() <= 0.08


def test_gibbs_starts_read_r_of_the_job_at_pattern_r_mod_n(run, monkeypatch):
    """Each hidden unit copies a visible one, so a cold chain stays on its pattern."""
    monkeypatch.setattr("harness_plugins.chains.chunk_size", lambda *_: 16)
    patterns = np.eye(7, dtype=int)
    np.savez(
        "copy.npz", weights=4 * np.eye(7), visible_bias=np.full(7, -2), hidden_bias=np.full(7, -2), patterns=patterns
    )
    reads = run(problems={"file": {"path": "copy.npz"}}, samplers={"gibbs": {"reads": 45, "beta": 50}}).sampleset(
        "file", "gibbs"
    )
    assert (reads.record.num_occurrences @ reads.record.sample[:, :7]).tolist() == [7, 7, 7, 6, 6, 6, 6]


def test_the_default_beta_range_follows_the_scale(run):
    results = run(
        problems=as_problem(dimod.BQM(np.full(100, 0.001), {}, 0, "SPIN")),
        samplers={"sa": {"reads": 100}},
        metrics=METRICS,
    )
    assert results.table("ground_state").e_mean[0] == pytest.approx(-0.1, rel=1e-3)
    assert results.table("jobs").info_beta_cold[0] > 1000


def test_a_list_of_sweeps_is_used_in_rotation(run):
    grid = {"sweeps": [1, 200, [1, 200, 200]]}
    results = run(
        problems=as_problem(random_rbm(20, 20)),
        samplers={"sa": {"reads": 6000, "grid": grid}},
        metrics={"ground_state": {"exact": False}},
    )
    fast, slow, mixed = results.table("ground_state").e_mean
    assert (mixed - slow) / (fast - slow) == pytest.approx(1 / 3, abs=0.03)

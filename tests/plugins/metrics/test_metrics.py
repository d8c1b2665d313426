"""valleys, misses, energies, ground_state and boltzmann against enumeration and brute force."""

import itertools
import json
import math
from collections import Counter
from pathlib import Path

import dimod
import numpy as np
import pytest
from scipy import special, stats

import harness
import naive
from harness import InputError, Model
from harness_plugins.metrics.ground import times_to_solution
from harness_plugins.metrics.intervals import bounds_over_calls, wilson
from harness_plugins.metrics.null import controls
from harness_plugins.metrics.valleys import rarefaction
from helpers import as_problem, boltzmann, every_state, exact_sampleset, in_gauge, random_model, random_rbm


def recorded(sampleset, name="reads"):
    Path(f"{name}.json").write_text(json.dumps(sampleset.to_serializable()))
    return {name: {"plugin": "recorded", "path": f"{name}.json"}}


def miss_test(left, right, seed=0, **options):
    missed = np.mean(right[left > 0] == 0), np.mean(left[right > 0] == 0)
    pooled = left + right
    return missed, controls(pooled[pooled > 0], (int(left.sum()), int(right.sum())), missed, seed, **options)


def test_the_null_is_the_mean_over_every_deal():
    reads = [0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4]
    missed, found = [], []
    for dealt in itertools.combinations(range(11), 4):
        own, other = {reads[i] for i in dealt}, {reads[i] for i in range(11) if i not in dealt}
        missed.append(len(own - other))
        found.append(len(own))
    control = controls(np.bincount(reads), (4, 7), (0.5, 0.5), 0)[0]
    assert control.missed_null == pytest.approx(sum(missed) / sum(found), abs=1e-12)
    assert control.p_value == pytest.approx(np.mean(np.divide(missed, found) >= 0.5), abs=0.05)


@pytest.mark.parametrize(("valleys", "sizes"), [(600, (500, 500)), (3000, (300, 6000)), (20_000, (10_000, 10_000))])
def test_one_sampler_on_both_sides_is_calibrated(valleys, sizes):
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(3, valleys + 3)
    trials = [
        miss_test(*(rng.multinomial(size, chances / chances.sum()) for size in sizes), seed) for seed in range(1000)
    ]
    for side in (0, 1):
        assert abs(np.mean([missed[side] - found[side].missed_null for missed, found in trials])) < 0.01
        assert 0.02 <= np.mean([found[side].p_value < 0.05 for _, found in trials]) <= 0.08


@pytest.mark.parametrize("sizes", [(10_000, 10_000), (4000, 50_000)])
def test_the_normal_approximation_agrees_with_deals(sizes):
    rng, chances = np.random.default_rng(1), 1 / np.arange(3, 20_003)
    gaps = []
    for seed in range(25):
        samples = [rng.multinomial(size, chances / chances.sum()) for size in sizes]
        quick, dealt = (miss_test(*samples, seed, always_deal=always)[1] for always in (False, True))
        gaps += [one.p_value - two.p_value for one, two in zip(quick, dealt, strict=True)]
    assert 0 < np.abs(gaps).max() < 0.055  # 999 deals have a standard error of up to 0.016
    assert abs(np.mean(gaps)) < 0.01


def test_gibbs_against_itself_and_against_a_slow_anneal(run):
    samplers = {"gibbs": {"reads": 500, "k": 20, "start": "random"}, "sa": {"reads": 500, "sweeps": 1000}}
    problem = {"rbm": {"epochs": 90}}
    slow = run(problems=problem, samplers=samplers, metrics={"misses": {}}).table("misses")
    assert slow.p_value[slow.sampler == "gibbs"].item() < 0.01
    own = run(problems=problem, samplers={"gibbs": samplers["gibbs"]}, metrics={"misses": {}}, repeats=1001, workers=2)
    table = own.table("self_misses")
    assert len(table) == 1000
    assert abs((table.missed - table.missed_null).mean()) < 0.01
    assert 0.02 <= (table.p_value < 0.05).mean() <= 0.08
    assert 0.90 <= ((table.excess_low <= 0) & (table.excess_high >= 0)).mean() <= 0.99


def test_small_formulas():
    hits = np.array([3, 1, 1, 2])
    reads = np.repeat(range(4), hits)
    for size, expected in zip(*rarefaction(hits), strict=True):
        assert expected == pytest.approx(np.mean([len(set(part)) for part in itertools.combinations(reads, size)]))
    for successes in (0, 7, 50):
        assert wilson(successes, 50) == pytest.approx(
            tuple(stats.binomtest(successes, 50).proportion_ci(method="wilson"))
        )
    assert [times_to_solution(2, p) for p in (0, 0.9, 0.999, 1)] == [math.inf, pytest.approx(4), 2, 2]


@pytest.mark.parametrize(
    "model", [random_model(12, 0.4, 3, values=[-1, 0, 1]), random_model(12, seed=2), random_rbm(7, 6, 1)]
)
def test_every_table_agrees_with_sets_in_python(run, model):
    samplers = {"uniform": {"reads": 25}, "gibbs": {"reads": 60, "k": 3}}
    metrics = {"valleys": {}, "misses": {}, "energies": {}, "ground_state": {}}
    results = run(problems=as_problem(model), samplers=samplers, metrics=metrics)
    twin, states = naive.Terrain(model, "block" if model.visible else "steepest"), every_state(model)
    every, ground = {twin.valley(state)[0] for state in states.values}, states.energies.min()
    reads = {name: results.sampleset("model", name).record for name in samplers}
    hits = {
        name: Counter(twin.valley(row.sample)[0] for row in rows for _ in range(row.num_occurrences))
        for name, rows in reads.items()
    }
    for name, other in itertools.permutations(samplers):
        own, total = hits[name], samplers[name]["reads"]
        valleys, misses, lowest = (
            results.table(table).set_index("sampler").loc[name] for table in ("valleys", "misses", "ground_state")
        )
        once, twice = (list(own.values()).count(count) for count in (1, 2))
        assert (valleys.n_lv, valleys.n_lv_exact, valleys.recall) == (len(own), len(every), len(own) / len(every))
        assert (valleys.coverage, valleys.chao1) == (1 - once / total, len(own) + once * (once - 1) / (2 * twice + 2))
        only = own.keys() - hits[other].keys()
        assert (misses.missed, misses.missed_reads) == (len(only) / len(own), sum(map(own.get, only)) / total)
        assert (lowest.source, lowest.e_ground) == ("exact", pytest.approx(ground))
        assert lowest.p_gs == reads[name].num_occurrences[reads[name].energy < ground + 1e-9].sum() / total
        assert (
            lowest.p_gs_relaxed
            == sum(count for state, count in own.items() if twin.energy(state) < ground + 1e-9) / total
        )
        bins = results.table("energies").query("sampler == @name and kind == 'valleys'")
        edges = [bins.bin_low.iloc[0] - 1e-9, *bins.bin_low[1:], bins.bin_high.iloc[-1] + 1e-9]
        assert bins.only.tolist() == np.histogram([twin.energy(state) for state in only], edges)[0].tolist()
        assert results.table("energies").query("sampler == @name and kind == 'reads'")["all"].sum() == total


def test_only_true_ground_states_count(run):
    bqm = dimod.BQM({0: 0.9e-6, 1: 0.5e-6, 2: 1e6}, {(0, 1): 0.4e-6}, 1e9, "BINARY")
    samplers = recorded(dimod.ExactSolver().sample(bqm))
    row = run(problems=as_problem(bqm, ground_energy=1e9), samplers=samplers, metrics={"ground_state": {}}).table(
        "ground_state"
    )
    assert row.loc[0, ["e_ground", "p_gs", "p_gs_relaxed"]].tolist() == [1e9, 1 / 8, 1]


@pytest.mark.parametrize(
    ("shift", "source", "told"), [(0, "given", False), (-1, "given", False), (1, "best_found", True)]
)
def test_a_given_ground_energy(run, shift, source, told):
    model = random_model(10)
    ground = every_state(model).energies.min()
    results = run(
        problems=as_problem(model, ground_energy=ground + shift),
        samplers={"sa": {}},
        metrics={"ground_state": {"exact": False}},
    )
    row = results.table("ground_state").iloc[0]
    assert (row.source, bool(results.manifest["notes"])) == (source, told)
    assert row.e_ground == pytest.approx(ground + min(shift, 0))
    assert (row.p_gs == 0, row.tts99 == math.inf) == (shift < 0,) * 2


@pytest.mark.parametrize("metric", ["valleys", "ground_state", "boltzmann", "basins"])
def test_an_exact_answer_for_a_large_rbm_is_refused_before_sampling(run, metric):
    with pytest.raises(InputError, match="148 variables is too large"):
        run(
            problems=as_problem(random_rbm(74, 74)),
            samplers={"sa": {"reads": 10**9}},
            metrics={metric: {"exact": True}},
        )


def test_low_treewidth_and_planted_ground_states(run):
    flat = {"plugin": "spin-glass", "dimensions": 2, "size": 8, "couplings": "planted", "loops": 1}
    problems = {"flat": flat, "solid": flat | {"dimensions": 3, "size": 6, "loops": 0.2}} | as_problem(random_model(60))
    results = run(problems=problems, samplers={"sa": {"reads": 200}}, metrics={"ground_state": {}})
    table = results.table("ground_state")
    assert table.source.tolist() == ["exact", "best_found", "given"]
    assert (table.p_gs > 0).all()
    assert not results.manifest["notes"]


def test_a_wide_rbm_is_solved_through_its_small_layer(run):
    model = random_rbm(40, 14, scale=0.7)
    metrics = {"valleys": {}, "ground_state": {}, "boltzmann": {}}
    results = run(problems=as_problem(model), samplers={"uniform": {}}, metrics=metrics)
    weights, hidden = -model.couplings.reshape(40, 14), every_state(random_model(14, vartype="BINARY")).values
    drives, own = hidden @ weights.T - model.linear[:40], hidden @ -model.linear[40:]
    stable = (((drives > 0) @ weights - model.linear[40:] > 0) == hidden).all(axis=1)
    assert results.table("valleys").n_lv_exact[0] == stable.sum()
    assert results.table("ground_state").e_ground[0] == pytest.approx(
        -(own + drives.clip(0).sum(axis=1)).max(), abs=1e-9
    )
    assert results.table("boltzmann").log_z[0] == pytest.approx(
        special.logsumexp(own + np.logaddexp(0, drives).sum(axis=1)), abs=1e-9
    )


def test_unresolved_reads_make_bounds_and_empty_comparisons(run):
    star = Model.from_arrays("BINARY", [0] * 41, ([0] * 40, range(1, 41), [1] * 40))
    metrics = {"valleys": {}, "misses": {}, "basins": {}, "energies": {}, "ground_state": {}}
    results = run(
        problems=as_problem(star),
        samplers={"uniform": {"reads": 50}, "sa": {"reads": 50}},
        metrics=metrics,
        report=True,
    )
    valleys, misses = results.table("valleys"), results.table("misses")
    assert (valleys.n_lv.tolist(), valleys.unresolved.tolist()) == ([50, 50], [1, 1])
    assert valleys[["coverage", "chao1"]].isna().all(axis=None)
    assert misses[["missed", "missed_null", "p_value"]].isna().all(axis=None)
    assert all("unresolved" in results.table(name).note[0] for name in ("valleys", "misses", "basins"))
    assert (results.summaries()[1].rows[0][3], results.faults) == ("≤ 50", [])
    assert "are not ranked" in results.findings()[1]
    assert "Most valleys" not in " ".join(results.findings())


@pytest.mark.parametrize("beta", [0.5, 1, 2])
@pytest.mark.parametrize("model", [random_rbm(8, 6), random_model(13, 0.3)], ids=["rbm", "glass"])
def test_boltzmann_recovers_beta_and_the_exact_moments(run, model, beta):
    from dwave.system.temperatures import maximum_pseudolikelihood_temperature

    reads = exact_sampleset(model, beta, 100_000)
    row = (
        run(problems=as_problem(model), samplers=recorded(reads), metrics={"boltzmann": {}}).table("boltzmann").iloc[0]
    )
    counts, states = reads.record.num_occurrences, every_state(model)
    assert row.beta == pytest.approx(beta, rel=0.03)
    oceans = maximum_pseudolikelihood_temperature(
        model.to_bqm(), reads, sample_weights=counts, optimize_method="bisect"
    )[0]
    assert row.beta == pytest.approx(1 / oceans, rel=1e-4)
    assert row.log_z == pytest.approx(special.logsumexp(-states.energies), abs=1e-9)
    products = [values[:, model.rows] * values[:, model.cols] for values in (reads.record.sample, states.values)]
    error = np.average(products[0], axis=0, weights=counts) - boltzmann(model) @ products[1]
    assert row.correlation_error == pytest.approx(np.sqrt(np.mean(error**2)))
    assert (row.correlation_error < 2.5 * row.correlation_error_null) == (beta == 1)


def test_the_errors_stand_beside_beta(run):
    results = run(problems=as_problem(random_rbm(8, 6)), samplers={"gibbs": {}}, metrics={"boltzmann": {}})
    (summary,), row = results.summaries(), results.table("boltzmann").iloc[0]
    assert summary.columns[2:] == ["within-valley β", "mean error", "correlation error"]
    assert summary.rows[0][3] == f"{row.mean_error:.2g} ({row.mean_error_null:.2g})"


@pytest.mark.parametrize("exact", [False, None])
@pytest.mark.parametrize(
    ("given", "hit", "note"),
    [
        (-16.666667, True, "rounded"),
        (-16.67, True, "rounded"),
        (-16.7, True, "rounded"),
        (-16.666669, False, "nearly reached"),
        (-16.68, False, "nearly reached"),
        (-17, False, None),
    ],
)
def test_a_published_ground_energy(run, exact, given, hit, note):
    chain = Model.from_arrays("SPIN", np.zeros(51), (range(50), range(1, 51), np.full(50, -0.33333333)))
    metrics = {"ground_state": {} if exact is None else {"exact": exact}}
    results = run(problems=as_problem(chain, ground_energy=given), samplers={"sa": {"reads": 50}}, metrics=metrics)
    row, notes = results.table("ground_state").iloc[0], " ".join(results.manifest["notes"])
    if exact is None and not hit:
        hit, note = True, "is not the exact value"
    assert (row.p_gs > 0.9, row.e_ground) == (hit, pytest.approx(-16.6666665 if hit else given, abs=1e-9))
    assert note in notes if note else not notes


def test_a_whole_ground_energy_is_not_taken_for_a_rounded_one(run):
    problem = as_problem(dimod.BQM({0: -999.75}, {}, 0, "BINARY"), ground_energy=-1000)
    results = run(problems=problem, samplers={"sa": {}}, metrics={"ground_state": {"exact": False}})
    assert results.table("ground_state").p_gs[0] == 0


@pytest.mark.parametrize("calls", [2, 3, 10])
@pytest.mark.parametrize("spread", [0.02, 0.1])
def test_bounds_cover_the_mean_of_calls_that_differ(calls, spread):
    rng, trials = np.random.default_rng(0), np.full(calls, 1000)
    bounds = [bounds_over_calls(rng.binomial(trials, rng.normal(0.5, spread, calls)), trials) for _ in range(1000)]
    assert 0.92 <= np.mean([low <= 0.5 <= high for low, high in bounds]) <= 0.99


def test_pooled_files_have_bounds_that_hold_each_of_them(run):
    bqm = dimod.BQM({0: -1}, {}, 0, "BINARY")
    for hits in (577, 818):
        recorded(dimod.SampleSet.from_samples_bqm([[1], [0]], bqm, num_occurrences=[hits, 1000 - hits]), f"run{hits}")
    samplers = {"both": {"plugin": "recorded", "path": "run*.json"}, "one": {"plugin": "recorded", "path": "run5*"}}
    both, one = (
        run(problems=as_problem(bqm), samplers=samplers, metrics={"ground_state": {}}).table("ground_state").iloc
    )
    assert both.p_gs_low < 0.577 < both.p_gs == 0.6975 < 0.818 < both.p_gs_high
    assert (one.p_gs_low, one.p_gs_high) == wilson(577, 1000)


def test_a_cube_has_eight_valleys(run):
    samplers = {name: {"reads": 10_000} for name in ("gibbs", "uniform")}
    table = run(seed=1, problems={"spin-glass": {"size": 3}}, samplers=samplers, metrics={"valleys": {}}).table(
        "valleys"
    )
    assert table[["n_lv", "n_lv_exact", "unresolved"]].to_numpy().tolist() == [[8, 8, 0]] * 2


@pytest.mark.parametrize("seed", range(4))
def test_a_gauge_changes_no_count_volume_or_miss_rate(run, seed):
    rng = np.random.default_rng(seed)
    model = [random_model(14, 0.3, seed, values=[-1, 0, 1]), random_rbm(7, 7, seed, "SPIN", values=[-1, 1])][seed % 2]
    reads, tables = rng.choice([-1, 1], (2, 40, 14)), []
    for signs in (np.ones(14, int), rng.choice([-1, 1], 14)):
        samplers = {}
        for name, values in zip("ab", reads, strict=True):
            samplers |= recorded(
                dimod.SampleSet.from_samples_bqm(values * signs, in_gauge(model, signs).to_bqm()), name
            )
        metrics = {"valleys": {}, "misses": {}, "basins": {"flips": 8}}
        results = run(problems=as_problem(in_gauge(model, signs)), samplers=samplers, metrics=metrics)
        basins = results.table("basins")[["energy", "log10_volume", "hits", "barrier"]]
        tables.append(
            [
                *(
                    results.table(name).drop(columns="p_value", errors="ignore").to_csv()
                    for name in ("valleys", "misses")
                ),
                sorted(basins.to_numpy().tolist()),
            ]
        )
    assert tables[0] == tables[1]


def test_a_new_descent_rule_leaves_no_old_answer(run, monkeypatch):
    """The stand-in rule ends every descent on one state."""
    suite = {"problems": as_problem(random_model(18)), "samplers": {"uniform": {}}, "metrics": {"valleys": {}}}
    assert run(**suite).table("valleys").n_lv_exact[0] > 1
    valley = harness.pack(harness.load("results/suite").minima("model", "uniform").record.sample[:1])
    monkeypatch.setattr("harness.models.landscape.DESCENT_VERSION", -1)
    monkeypatch.setattr(
        harness.kernels, "descend", lambda _, states: (valley.repeat(len(states), 0), np.ones(len(states), bool))
    )
    results = run(**suite)
    assert results.table("valleys").loc[0, ["n_lv", "n_lv_exact"]].tolist() == [1, 1]
    assert results.manifest["chunks"]["sampled"] == 0

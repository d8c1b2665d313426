"""Times to a target against known chances, and order statistics against resampling."""

import itertools
import math

import dimod
import numpy as np
import pytest

import harness
from harness_plugins.metrics.ground import times_to_solution
from harness_plugins.metrics.tts import estimates, instance
from helpers import as_problem, every_state, random_model

LENGTHS = [1, 3, 10, 30, 100, 300]


class Fields(harness.Problem):
    """Free spins, whose one valley is all down."""

    name = "fields"
    size: int

    def landscapes(self, context):
        for index in range(9):
            model = harness.Model.from_arrays("SPIN", np.full(self.size, 1.0 + index), ([], [], []))
            yield harness.Landscape(model, {"instance": index}, ground_energy=-self.size * (1.0 + index))


def chance(size, length, hardness=5):
    """Best at a length of 30, where the time grows by about 0.05 decades for each variable."""
    return 10 ** (-0.05 * size) * length**2 / (length**2 + 30**2) * 0.5 ** (hardness / 5)


class Known(harness.Sampler):
    name = "known"
    thread_safe = True
    length: float = 30
    slowness: float = 1

    def chunk_size(self, landscape):
        return 10**9

    def sample(self, request):
        model = request.model
        hits = np.random.default_rng(request.seed).binomial(
            request.reads, chance(len(model), self.length, model.linear[0])
        )
        states = harness.pack(np.array([[0], [1]]) * np.ones(len(model)))
        seconds = 1e-6 * self.length * self.slowness * request.reads
        return harness.Reads(request.landscape, states, np.array([hits, request.reads - hits]), seconds=seconds)


@pytest.fixture
def study(run):
    def study(samplers, sizes=(10, 20, 30, 40), **keys):
        samplers = {name: {"plugin": "known", "reads": 10**6} | own for name, own in samplers.items()}
        problems = {"fields": {"grid": {"size": list(sizes)}}}
        return run(problems=problems, samplers=samplers, metrics={"tts": keys}, classes=[Fields, Known])

    return study


def test_medians_best_settings_and_slopes_are_recovered(study):
    results = study({"wide": {"grid": {"length": LENGTHS}}, "short": {"slowness": 5, "grid": {"length": [1, 3, 10]}}})
    for row in results.table("tts").query("length >= 10 and sampler.str.startswith('wide')").itertuples():
        assert row.tts99 == pytest.approx(times_to_solution(1e-6 * row.length, chance(row.size, row.length)), rel=0.2)
        assert row.tts99_low < row.tts99 < row.tts99_high
    best, scaling = (results.table(name).set_index("sampler_table") for name in ("tts_best", "scaling"))
    assert best.length["wide"].tolist() == [30] * 4
    assert (best.at_edge == (best.index == "short")).all()
    assert scaling.slope["wide"] == pytest.approx(0.05, rel=0.05)
    assert scaling.slope_low["wide"] < 0.05 < scaling.slope_high["wide"]
    assert math.isnan(scaling.slope["short"])
    fastest, slopes, edges = results.findings()
    assert fastest.count("wide[length=30]") == fastest.count("as fast as short") == 4
    assert "No slope is claimed for short" in slopes
    assert "may be faster: short on fields[size=10]" in edges


def test_equals_tie_and_unsolved_instances_count_as_infinite(study):
    results = study({"one": {}, "two": {"slowness": 1.01}}, sizes=[10, 200])
    assert "fields[size=10]: a tie of" in results.findings()[0]
    assert "fields[size=200]: no sampler solves" in results.findings()[0]
    unsolved = results.table("tts").query("size == 200")
    assert np.isinf(unsolved.tts99).all()
    assert ((unsolved.tts99_low > 30) & (unsolved.tts99_low < math.inf) & (unsolved.solved == 0)).all()
    by_size, *_ = results.figures()
    drawn = {height for line in by_size.figure.axes[0].lines for height in line.get_ydata()}
    assert set(results.table("tts_best").query("size == 200").tts99_low) <= drawn


def tally(rng, typical, instances, reads, spread=1.0):
    chances = np.minimum(1, typical * rng.lognormal(0, spread, instances))
    return estimates.Tally(rng.binomial(reads, chances), np.full(instances, reads), np.ones(instances))


@pytest.mark.parametrize(
    ("typical", "instances", "reads", "spread"),
    [(0.05, 30, 1000, 1), (0.01, 15, 1000, 2), (0.1, 100, 100, 1), (0.02, 1, 1000, 0), (0.01, 50, 500, 1.5)],
)
def test_the_bounds_of_a_median_cover(typical, instances, reads, spread):
    rng, truth = np.random.default_rng(1), times_to_solution(1.0, typical)
    found = [estimates.Estimate.of(tally(rng, typical, instances, reads, spread), rng) for _ in range(400)]
    assert 0.9 <= np.mean([one.low <= truth <= one.high for one in found]) <= 0.99


def test_the_bounds_of_a_slope_cover():
    rng, sizes, covered = np.random.default_rng(2), np.array([10, 20, 30, 40]), []
    typical = 0.1 * 10 ** (-0.03 * sizes)
    truth = np.polyfit(sizes, np.log10(times_to_solution(1.0, typical)), 1)[0]
    for _ in range(300):
        fit = estimates.slope(sizes, [estimates.Estimate.of(tally(rng, one, 25, 5000), rng) for one in typical])
        covered.append(fit["slope_low"] <= truth <= fit["slope_high"])
    assert 0.9 <= np.mean(covered) <= 0.99


def test_choosing_among_equal_settings_shows_no_gain():
    rng, truth, honest, naive = np.random.default_rng(3), times_to_solution(1.0, 0.1), [], []
    for _ in range(300):
        settings = [tally(rng, 0.1, 5, 200, 0) for _ in range(20)]
        honest.append(estimates.best_of(settings, rng)[1].median())
        naive.append(min(one.median() for one in settings))
    assert np.mean(honest) == pytest.approx(truth, rel=0.06)
    assert np.mean(naive) < 0.85 * truth


def test_the_expected_best_energy_is_that_of_every_subset():
    model = random_model(5)
    reads = harness.States(harness.Landscape(model), np.array([[3], [9], [20], [7]], np.uint64), np.array([3, 1, 2, 4]))
    levels = np.repeat(reads.levels, reads.counts)
    truth = [np.mean(list(map(min, itertools.combinations(levels, size)))) for size in range(1, 11)]
    assert instance.expected_best(reads, range(1, 11)) == pytest.approx(truth)


def test_progress_agrees_with_resampling(run):
    results = run(problems=as_problem(random_model(14)), samplers={"gibbs": {"reads": 300}}, metrics={"tts": {}})
    record, rng = results.sampleset("model", "gibbs").record, np.random.default_rng(0)
    energies, seconds = np.repeat(record.energy, record.num_occurrences), results.table("jobs").seconds[0]
    assert len(results.table("progress")) >= 7
    for row in results.table("progress").itertuples():
        best = rng.permuted(np.tile(energies, (4000, 1)), axis=1)[:, : row.reads].min(axis=1)
        assert row.reads == pytest.approx(300 * row.seconds / seconds, abs=1)
        assert row.e_best == pytest.approx(best.mean(), abs=4 * best.std() / math.sqrt(4000) + 1e-3)


def test_diversity_counts_only_valleys_that_are_far_apart(run):
    """A block of 10 spins and one of 2, each with two equal states; a weak bond to a held spin breaks the mirror."""
    bonds = dict.fromkeys([*itertools.combinations(range(10), 2), (10, 11)], -1)
    problems = as_problem(dimod.BQM({12: 1}, bonds, 0, "SPIN"))
    for distance, targets in (0.1, 4), (0.5, 2):
        samplers = {"uniform": {}, "sa": {"reads": 1}}
        table = run(problems=problems, samplers=samplers, metrics={"tts": {"distance": distance}}).table("diversity")
        assert (table.targets.tolist(), table.reached.tolist()) == ([targets] * 2, [1, targets])
        assert np.isinf(table.ttd99).tolist() == [targets > 2, False]


def test_a_target_is_an_energy_with_its_offset(run):
    bqm = random_model(8).to_bqm()
    bqm.offset = 100
    results = run(problems=as_problem(bqm), samplers={"uniform": {}}, metrics={"tts": {"target": 95}})
    record, (row,) = results.sampleset("model", "uniform").record, results.table("tts").itertuples()
    share = record.num_occurrences[record.energy <= 95].sum() / 1000
    assert row.tts99 == pytest.approx(times_to_solution(row.seconds_per_read, share))


def test_a_best_found_energy_on_few_hits_is_pointed_out(run):
    results = run(problems=as_problem(random_model(90)), samplers={"uniform": {"reads": 5}}, metrics={"tts": {}})
    assert "only the best found" in results.findings()[-1]


def test_a_gap_gives_times_on_gset_where_the_optimum_is_out_of_reach(run, data):
    problems = {
        name: {
            "plugin": "file",
            "path": str(data / f"instances/gset/{name}.txt"),
            "format": "gset",
            "ground_energy": -cut,
        }
        for name, cut in {"G22": 13359, "G81": 14060}.items()
    }
    samplers = {"sa": {"reads": 16, "sweeps": 3000}}
    table = run(problems=problems, samplers=samplers, metrics={"tts": {"gap": [0, 0.01]}}).table("tts")
    assert np.isfinite(table.tts99).tolist() == (table.gap > 0).tolist()


@pytest.mark.parametrize("alpha", [0.2, 0.75, 2])
def test_a_wishart_model_has_its_stated_ground_energy(run, alpha):
    problem = {"graph": "complete", "couplings": "wishart", "size": 12, "alpha": alpha}
    results = run(problems={"spin-glass": problem}, samplers={"sa": {}}, metrics={"ground_state": {"exact": False}})
    (row,) = results.table("ground_state").itertuples()
    assert row.source == "given"
    assert row.e_ground == pytest.approx(every_state(results.landscape("spin-glass").model).energies.min())


def test_wishart_models_get_harder_as_alpha_falls(run):
    problem = {
        "graph": "complete",
        "couplings": "wishart",
        "size": 32,
        "instances": 5,
        "grid": {"alpha": [0.3, 0.75, 2]},
    }
    results = run(problems={"spin-glass": problem}, samplers={"sa": {"sweeps": 100}}, metrics={"ground_state": {}})
    hard, middling, easy = results.table("ground_state").groupby("alpha").p_gs.mean()
    assert 3 * hard < middling < easy

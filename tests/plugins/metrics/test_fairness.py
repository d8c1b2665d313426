import dimod
import numpy as np
import pytest

import harness
from harness_plugins.metrics.fairness import evenness
from helpers import as_problem, every_state, random_model, rows_of

_RANDOM = random_model(12, 0.5, seed=2, values=[-1, 1])
GLASS = harness.Model.from_arrays("SPIN", np.zeros(12), (_RANDOM.rows, _RANDOM.cols, _RANDOM.couplings))
STATES = every_state(GLASS)
GROUND = STATES.values[STATES.energies == STATES.energies.min()]


def sampleset(values):
    return dimod.SampleSet.from_samples_bqm(values, GLASS.to_bqm())


def test_an_exact_sampler_passes_and_a_biased_one_is_flagged():
    chances = np.r_[0, np.ones(len(GROUND) - 1)] / (len(GROUND) - 1)
    biased = sampleset(np.random.default_rng(0).choice(GROUND, 2000, p=chances))
    results = harness.compare(GLASS, {"biased": biased, "thermal": {"beta": 3}}, metrics=["fairness"])
    rows = results.table("fairness").set_index("sampler")
    assert (set(rows.ground_states), set(rows.source)) == ({len(GROUND)}, {"exact"})
    assert rows.found.tolist() == [len(GROUND) - 1, len(GROUND)]
    assert rows.p_value["biased"] < 1e-6 < 0.05 < rows.p_value["thermal"]
    assert ["favours" in finding for finding in results.findings()] == [True, False]


@pytest.mark.parametrize(("states", "hits"), [(5, 1000), (40, 60)])
def test_fair_hits_give_even_p_values_and_the_fair_variation(states, hits):
    draws = np.random.default_rng(1).multinomial(hits, np.full(states, 1 / states), 200)
    rows = [evenness(draw, seed) for seed, draw in enumerate(draws)]
    assert 0.02 <= np.mean([row["p_value"] < 0.1 for row in rows]) <= 0.15
    assert np.mean([row["total_variation"] for row in rows]) == pytest.approx(rows[0]["total_variation_fair"], rel=0.07)


def test_overlaps_are_those_of_all_pairs(run):
    results = run(problems=as_problem(GLASS), samplers={"thermal": {"reads": 300}}, metrics={"fairness": {}})
    reads, table = rows_of(results.sampleset("model", "thermal")).astype(int), results.table("overlaps")
    overlaps = (reads @ reads.T / 12)[np.triu_indices(300, 1)]
    shares = np.histogram(overlaps, [*table.bin_low, table.bin_high.iloc[-1]])[0] / len(overlaps)
    assert table["all"].tolist() == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_under_symmetry_mirror_images_are_one_in_every_metric(run, vartype):
    model = random_model(12, seed=3)
    model = harness.Model.from_arrays("SPIN", np.zeros(12), (model.rows, model.cols, model.couplings))
    metrics = {"valleys": {}, "fairness": {}, "boltzmann": {}}
    apart, one = (
        run(
            problems=as_problem(model.with_vartype(vartype), **keys), samplers={"uniform": {}}, metrics=metrics, out=out
        )
        for out, keys in (("apart", {}), ("one", {"symmetry": "flip"}))
    )
    for table, column in ("valleys", "n_lv_exact"), ("fairness", "ground_states"):
        assert apart.table(table)[column].item() == 2 * one.table(table)[column].item()
    minima = one.minima("model", "uniform").record.sample > 0
    assert not {row.tobytes() for row in minima} & {row.tobytes() for row in ~minima}
    assert one.table("overlaps").query("bin_high < 0")["all"].sum() == 0
    assert "mean_error" not in one.table("boltzmann")


def test_a_sampler_of_mirror_images_misses_nothing_under_symmetry():
    reads = {"one": sampleset(STATES.values[::7]), "mirror": sampleset(-STATES.values[::7])}
    results = harness.compare(harness.Landscape(GLASS, symmetry="flip"), reads, metrics=["misses"])
    assert results.table("misses").missed.tolist() == [0, 0]


def test_symmetry_is_refused_where_there_are_fields(run):
    with pytest.raises(harness.InputError, match="without fields"):
        run(problems=as_problem(random_model(8), symmetry="flip"), samplers={"sa": {}})

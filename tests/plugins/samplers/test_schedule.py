"""The default schedule against neal's, on the zoo."""

import dimod
import numpy as np
import pytest

import harness
from benchmarks import zoo
from benchmarks.schedule import anneal, lead, temper, tolerance
from harness import Model
from harness_plugins import AnnealingSampler
from harness_plugins.schedule import default_beta_range
from helpers import as_problem, random_model

FAMILIES = zoo.TUNING | zoo.JUDGING
NOISE = 3  # standard errors


def downhill_flips(bqm, sampleset):
    spin = bqm.change_vartype("SPIN", inplace=False)
    h, (rows, cols, values), _ = spin.to_numpy_vectors(list(sampleset.variables))
    j = np.zeros((len(h), len(h)))
    j[rows, cols] = j[cols, rows] = values
    spins = np.where(sampleset.record.sample > 0, 1, -1)
    return int((spins * (h + spins @ j) > 1e-11 * (abs(h) + abs(j).sum(axis=1))).sum())


@pytest.mark.parametrize(("sweeps", "reads"), [(100, 500), (1000, 150)])
@pytest.mark.parametrize("name", FAMILIES)
def test_the_defaults_are_no_worse_than_neals(name, sweeps, reads):
    bqm = FAMILIES[name](np.random.default_rng(11))
    ours, theirs = anneal(bqm, sweeps, reads)
    ground = min(ours.min(), theirs.min()) + tolerance(bqm)
    assert lead(-ours, -theirs, tolerance(bqm)) > -NOISE
    assert lead(ours <= ground, theirs <= ground) > -NOISE
    assert not downhill_flips(bqm, AnnealingSampler().sample(bqm, num_reads=50, num_sweeps=sweeps, seed=1))


@pytest.mark.parametrize("name", zoo.PENALTY)
def test_tempering_is_as_low_as_neal_on_penalty_models(name):
    bqm = FAMILIES[name](np.random.default_rng(11))
    assert temper(bqm, 500).min() <= anneal(bqm, 1000, 200)[1].min() + tolerance(bqm)


def test_every_read_of_a_twelve_city_tour_is_a_tour(run):
    bqm = zoo.tour(np.random.default_rng(0), 12)
    results = run(problems=as_problem(bqm), samplers={"sa": {"reads": 100}, "tempering": {"reads": 20}})
    for reads in (
        AnnealingSampler().sample(bqm, num_reads=100, seed=1),
        *(results.sampleset("model", name) for name in ("sa", "tempering")),
    ):
        tours = reads.record.sample.reshape(-1, 12, 12)
        assert (tours.sum(axis=1) == 1).all()
        assert (tours.sum(axis=2) == 1).all()
        assert not downhill_flips(bqm, reads)


@pytest.mark.parametrize("term", ["coupling", "field", "pair", "pin"])
@pytest.mark.parametrize("size", [1e-40, 1e-12])
def test_negligible_terms_do_not_set_the_schedule(term, size):
    bqm = random_model(30).to_bqm()
    plain = default_beta_range(Model.from_bqm(bqm))
    for i in range(5):
        if term == "coupling":
            bqm.add_quadratic(i, 30 + i, size**0.25 / 1000)
        elif term == "pair":
            bqm.add_quadratic(30 + i, 40 + i, size)
        else:
            bqm.add_linear(30 + i, size if term == "field" else 1 / size)
    assert default_beta_range(Model.from_bqm(bqm)) == pytest.approx(plain, rel=0.5)


def test_a_given_range_is_not_quenched():
    bqm = random_model(30).to_bqm()
    assert downhill_flips(bqm, AnnealingSampler().sample(bqm, beta_range=[0.01, 0.1], num_reads=10, seed=1))


def test_a_model_without_terms_has_a_schedule():
    assert len(AnnealingSampler().sample(dimod.BQM({"a": 0}, {}, 0, "SPIN"), num_reads=3)) == 3


def test_tempering_keeps_small_terms_beside_huge_ones(run):
    """Two frozen spins' huge couplings cancel on a third, which then follows its small bias."""
    model = Model.from_arrays("SPIN", [1, -1e10, 1e10], ([0, 0], [1, 2], [1e9, 1e9]))
    sampler = {"reads": 4000, "sweeps": 20, "beta_range": [0.5, 1]}
    reads = run(problems=as_problem(model), samplers={"tempering": sampler}).sampleset("model", "tempering").record
    assert np.average(reads.sample[:, 0], weights=reads.num_occurrences) == pytest.approx(-np.tanh(1), abs=0.04)


def test_equal_models_have_equal_schedules():
    model = random_model(40, 0.3)
    scaled = harness.Model.from_arrays("SPIN", 1024 * model.linear, (model.rows, model.cols, 1024 * model.couplings))
    assert default_beta_range(model.with_vartype("BINARY")) == pytest.approx(default_beta_range(model))
    assert 1024 * np.array(default_beta_range(scaled)) == pytest.approx(default_beta_range(model))

"""The dimod samplers, against dimod's own checks and neal."""

import unittest

import dimod
import dimod.testing
import numpy as np
import pytest
from dwave.preprocessing import ScaleComposite, SpinReversalTransformComposite
from dwave.samplers import SimulatedAnnealingSampler
from scipy import stats

from harness import Model
from harness_plugins import AnnealingSampler, GibbsSampler
from harness_plugins.chains import Chains
from helpers import boltzmann, fit, random_model, random_rbm

BOTH = pytest.mark.parametrize("sampler", [AnnealingSampler(), GibbsSampler()], ids=["annealing", "gibbs"])
BQM = random_model(20, 0.3).to_bqm()


@dimod.testing.load_sampler_bqm_tests(AnnealingSampler)
@dimod.testing.load_sampler_bqm_tests(GibbsSampler)
class TestDimodsChecks(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(AnnealingSampler())
        dimod.testing.assert_sampler_api(GibbsSampler())


@BOTH
def test_inside_composites(sampler):
    composite = dimod.TruncateComposite(SpinReversalTransformComposite(ScaleComposite(sampler)), 3)
    dimod.testing.assert_sampleset_energies(composite.sample(BQM, num_reads=5, num_sweeps=10), BQM)


@BOTH
def test_seeds_and_threads(sampler):
    def reads(**options):
        return sampler.sample(BQM, num_reads=100, num_sweeps=2, **options).record.sample

    assert (reads(seed=1) == reads(seed=1, threads=3)).all()
    assert (reads(seed=1) != reads(seed=2)).any()
    assert (reads() != reads()).any()


@BOTH
@pytest.mark.parametrize("model", [random_model(20, 0.3), random_rbm(9, 5)])
def test_initial_states(sampler, model):
    bqm = model.to_bqm().relabel_variables({0: "z", 3: "a"}, inplace=False)
    given = dimod.RandomSampler().sample(bqm, num_reads=3, seed=1)
    kept = sampler.sample(bqm, num_sweeps=0, initial_states=given, num_reads=7, initial_states_generator="tile")
    assert list(kept.samples(sorted_by=None)) == (list(given.samples(sorted_by=None)) * 3)[:7]
    assert len(sampler.sample(bqm, num_sweeps=1, initial_states=given)) == 3
    with pytest.raises(ValueError, match="insufficient"):
        sampler.sample(bqm, initial_states=given, num_reads=7, initial_states_generator="none")


@pytest.mark.parametrize(
    "options",
    [
        {"beta_range": [0.1, 2], "num_sweeps": 4},
        {"beta_range": [0.1, 2], "num_sweeps": 1},
        {"beta_range": [0, 2], "num_sweeps": 6, "beta_schedule_type": "linear", "num_sweeps_per_beta": 3},
        {"beta_schedule": [3, 0.2, 0.7], "beta_schedule_type": "custom"},
        {"beta_range": [0.1, 1], "num_sweeps": 3, "proposal_acceptance_criteria": "Gibbs"},
    ],
)
def test_arguments_have_neals_meaning(options):
    """Far from equilibrium, the distribution depends on every sweep."""
    bqm = random_model(6, vartype="BINARY").to_bqm()
    counts = [
        np.bincount(
            sampler.sample(bqm, num_reads=50_000, seed=1, **options).record.sample @ 2 ** np.arange(6), minlength=64
        )
        for sampler in (AnnealingSampler(), SimulatedAnnealingSampler())
    ]
    assert stats.chi2_contingency(np.compress(sum(counts) > 20, counts, axis=1)).pvalue > 1e-3


def test_an_interrupt_is_asked_after_each_read():
    for sampler in AnnealingSampler(), SimulatedAnnealingSampler():
        answers = iter([False, False, True])
        assert len(sampler.sample(BQM, num_reads=50, interrupt_function=answers.__next__)) == 3


def test_a_deadline_keeps_the_reads_made_before_it(monkeypatch):
    """The clock counts reads that the kernel has made."""
    made, run = [], Chains.run
    monkeypatch.setattr(Chains, "run", lambda *given, **keys: made.extend(given[3]) or run(*given, **keys))
    for deadline in (40, 5000):
        made.clear()
        reads = AnnealingSampler().sample(
            BQM, num_reads=10**6, num_sweeps=2, interrupt_function=lambda deadline=deadline: len(made) > deadline
        )
        assert 0.8 * deadline <= len(reads) <= deadline + 1


@BOTH
@pytest.mark.parametrize("name", ["label", "chain_strength", "annealing_time", "answer_mode"])
def test_other_samplers_arguments_are_set_aside_as_neal_does(sampler, name):
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning, match=name):
        assert len(sampler.sample(BQM, num_reads=3, **{name: 1})) == 3


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"randomize_order": True}, "randomize_order"),
        ({"num_read": 7}, "'num_read'; did you mean 'num_reads'"),
        ({"num_reads": 0}, "num_reads"),
        ({"num_sweeps": 10, "num_sweeps_per_beta": 3}, "divisible"),
        ({"beta_range": [0, 1]}, "beta_range"),
        ({"beta_schedule": [1]}, "beta_schedule"),
        ({"seed": -1}, "seed"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(options, name):
    with pytest.raises((TypeError, ValueError), match=name):
        AnnealingSampler().sample(BQM, **options)


@pytest.mark.parametrize("kind", ["interleaved layers", "sparse bipartite", "odd cycles"])
def test_gibbs_on_any_graph(kind):
    bqm = random_model(8).to_bqm()
    if kind != "odd cycles":
        bqm.remove_interactions_from([(i, j) for i, j in bqm.quadratic if (i + j) % 2 == 0])
    if kind == "sparse bipartite":
        bqm.add_linear_from((i, 0.1) for i in range(8, 60))
        bqm.add_quadratic_from((i, i + 1, 1) for i in range(8, 59))
    reads = GibbsSampler().sample(bqm, num_reads=30_000, num_sweeps=60, beta=0.6, seed=1)
    bqm.remove_variables_from(range(8, len(bqm)))
    assert fit(reads.record.sample[:, :8], boltzmann(Model.from_bqm(bqm), 0.6)) > 1e-3

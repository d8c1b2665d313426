"""`missed_self` and `excess`, against their exact values and against direct repeats."""

import itertools

import numpy as np
import pytest

from harness import Landscape, Model, Valleys
from harness_plugins.metrics.self_miss import Pool
from helpers import GLASS

ANY = Landscape(Model.from_arrays("SPIN", np.ones(40), ([], [], [])))
CHANCES = {
    "long tail": 1 / np.arange(3, 20_003),
    "steep": np.arange(1, 3000.0) ** -2,
    "even": np.ones(700),
    "log-normal": np.exp(2.5 * np.random.default_rng(1).normal(size=3000)),
}


def valleys(hits):
    found = np.flatnonzero(hits)
    return Valleys(ANY, found.astype(np.uint64)[:, None], hits[found], np.ones(len(found), bool))


def baseline(repeats, other):
    own = [valleys(hits) for hits in repeats]
    return Pool(own).baseline(own[0], other[repeats[0] > 0], valleys(other))


def test_pooled_repeats_give_the_mean_over_every_deal():
    repeats = np.array([[2, 1, 0, 0], [1, 0, 2, 0], [1, 1, 0, 1]])
    reads, missed, found = np.repeat(range(4), repeats.sum(axis=0)), 0, 0
    for first in itertools.combinations(range(9), 3):
        for second in itertools.combinations(set(range(9)) - set(first), 4):
            missed += len(set(reads[list(first)]) - set(reads[list(second)]))
            found += len(set(reads[list(first)]))
    result = baseline(repeats, np.array([4, 0, 0, 0]))
    assert (result.missed_self, result.excess) == pytest.approx((missed / found, 0.5 - missed / found))


@pytest.mark.parametrize(("repeats", "n", "m"), [(1, 1000, 1000), (1, 1000, 300), (3, 1000, 1000), (3, 500, 1000)])
@pytest.mark.parametrize("family", CHANCES)
def test_the_bounds_hold_zero_for_one_sampler_on_both_sides(family, repeats, n, m):
    rng, p = np.random.default_rng(0), CHANCES[family] / CHANCES[family].sum()
    trials = [baseline(rng.multinomial(n, p, repeats), rng.multinomial(m, p)) for _ in range(500)]
    in_n = 1 - (1 - p) ** n
    assert np.mean([one.missed_self for one in trials]) == pytest.approx(in_n @ (1 - p) ** m / in_n.sum(), abs=0.015)
    assert 0.90 <= np.mean([one.excess_low <= 0 <= one.excess_high for one in trials]) <= 0.99


def test_it_is_empty_beyond_what_the_reads_can_tell(run):
    samplers = {"gibbs": {"reads": 100, "beta": 0}, "uniform": {"reads": 150}}
    for repeats, known in (1, [False, True]), (2, [False, True]), (3, [True, True]):
        table = run(problems=GLASS, samplers=samplers, metrics={"misses": {}}, repeats=repeats).table("misses")
        assert table[["missed_self", "excess", "excess_low", "excess_high"]][:2].notna().all(axis=1).tolist() == known


def test_it_agrees_with_direct_repeats_on_the_trained_rbm(run):
    suite = {"seed": 1, "problems": {"rbm": {}}, "samplers": {"gibbs": {"reads": 10_000}, "uniform": {"reads": 10_000}}}
    three, one = (run(**suite, metrics={"misses": {}}, repeats=repeats) for repeats in (3, 1))
    direct = three.table("self_misses").groupby("sampler").missed.mean()
    for results in (three, one):
        table = results.table("misses").groupby("sampler")
        assert (table.missed_self.mean() - direct).abs().max() < 0.02
    gibbs = one.table("misses").iloc[0]
    assert gibbs.excess_low > 0
    assert gibbs.missed_null - gibbs.missed_self > 0.1  # pooling with a hotter sampler raises the null

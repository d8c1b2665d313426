import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness import kernels
from harness_plugins.metrics import reach
from helpers import random_model

LATTICE = {"plugin": "spin-glass", "graph": "lattice", "size": 12}


def naive_distances(first, second, mirrored):
    flips = (first[:, None] != second[None]).sum(axis=2)
    return np.minimum(flips, first.shape[1] - flips) if mirrored else flips


@given(st.integers(1, 200), st.integers(1, 20), st.integers(1, 300), st.booleans())
def test_distances_equal_a_naive_count(size, rows, columns, mirrored):
    first, second = (np.random.default_rng(count).random((count, size)) < 0.5 for count in (rows, columns))
    found = kernels.distances(harness.pack(first), harness.pack(second), size, mirrored)
    assert found.tolist() == naive_distances(first, second, mirrored).tolist()


@pytest.mark.parametrize("fields", [0, 1])
def test_curves_equal_a_naive_twin_over_every_deal(fields):
    model = random_model(20)
    model = harness.Model.from_arrays("SPIN", fields * model.linear, (model.rows, model.cols, model.couplings))
    pool = np.random.default_rng(fields).random((13, 20)) < np.repeat([0.2, 0.5], [5, 8])[:, None]
    flips = naive_distances(pool, pool, not fields)

    def missed(side, radius):
        return np.mean(np.delete(flips[list(side)], side, axis=1).min(axis=1) > radius)

    curves = reach.curves(harness.Landscape(model), harness.pack(pool[:5]), harness.pack(pool[5:]), 1)
    for curve, side in zip(curves, (range(5), range(5, 13)), strict=True):
        deals = np.array(
            [[missed(deal, r) for r in curve.radius] for deal in itertools.combinations(range(13), len(side))]
        )
        assert curve.radius[curve.headline] == np.median((flips + 99 * np.eye(13)).min(axis=1))
        assert curve.missed == pytest.approx([missed(side, radius) for radius in curve.radius])
        assert curve.missed_null == pytest.approx(deals.mean(axis=0))
        exact_p = (deals[:, curve.headline] >= curve.missed[curve.headline] - 1e-12).mean()
        assert curve.p_value == pytest.approx(exact_p, abs=0.05)


def test_one_sampler_on_both_sides_is_rarely_told_from_itself(run):
    problems = {"glass": {"plugin": "spin-glass", "graph": "lattice", "size": 6, "couplings": "gaussian"}}
    results = run(problems=problems, samplers={"sa": {"reads": 20_000, "sweeps": 20}})
    landscape, record = results.landscape("glass"), results.minima("glass", "sa").record
    ends, rng = harness.pack(np.repeat(record.sample, record.num_occurrences, axis=0)), np.random.default_rng(0)
    trials = (np.split(ends[rng.choice(len(ends), 600, replace=False)], 2) for _ in range(300))
    p_values = [curve.p_value for seed, pair in enumerate(trials) for curve in reach.curves(landscape, *pair, seed)]
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.08


@pytest.mark.slow
@pytest.mark.parametrize("graph", [LATTICE, LATTICE | {"graph": "pegasus", "size": 16}], ids=["cubic", "pegasus"])
def test_100_sweeps_are_told_from_200_where_no_valley_is_shared(run, graph):
    samplers = {"sa": {"reads": 1000, "grid": {"sweeps": [100, 200]}}}
    results = run(problems={"glass": graph}, samplers=samplers, metrics={"reach": {}}, workers=2, report=True)
    table = results.table("reach")
    row = table[table.headline & (table.sweeps == 100)].iloc[0]
    assert (table.missed[table.radius == 0] == 1).all()
    assert (row.p_value < 0.01, row.missed > row.missed_null) == (True, True)
    assert "of the reads of sa[sweeps=100] end more than" in results.findings()[0]


def test_the_next_repeat_gives_the_miss_rate_of_a_sampler_by_itself(run):
    problems = {"glass": LATTICE | {"size": 6, "couplings": "gaussian"}}
    samplers = {"sa": {"reads": 1500, "grid": {"sweeps": [30, 31]}}}
    table = run(problems=problems, samplers=samplers, metrics={"reach": {"reads": 1000}}, repeats=2).table("reach")
    assert set(table.reads) == {1000}
    assert table.missed_self.tolist() == pytest.approx(table.missed_null.tolist(), abs=0.07)

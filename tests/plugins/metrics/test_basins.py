"""Basins against a naive twin and exact volumes."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import linalg

import harness
import naive
from benchmarks.volumes import hits_among
from harness import Landscape, Model, Valleys, kernels
from harness_plugins.metrics.basins import volume
from helpers import as_problem, every_state, random_model, random_rbm

EVERY_VALLEY = {"uniform": {"reads": 200_000}}


@pytest.mark.parametrize(
    "model",
    [
        random_rbm(7, 6, 1),
        random_rbm(6, 6, 2, "SPIN"),
        random_model(13, seed=2),
        random_model(12, 0.4, 3, values=[-1, 1]),
    ],
)
@pytest.mark.slow
def test_minima_volumes_and_barriers_are_exact(run, model):
    table = (
        run(problems=as_problem(model), samplers=EVERY_VALLEY, metrics={"basins": {}})
        .table("basins")
        .set_index("valley")
    )
    twin = naive.Terrain(model, "block" if model.visible else "steepest")
    basins = {}
    for state in map(tuple, (every_state(model).values > 0).astype(int).tolist()):
        basins.setdefault(twin.valley(state)[0], []).append(twin.energy(state))
    assert len(table) == len(basins) > 1
    for minimum, energies in basins.items():
        row, heights = (
            table.loc[harness.digest(harness.pack(np.array([minimum]))[0])[:12]],
            np.array(energies) - twin.energy(minimum),
        )
        assert row.energy == pytest.approx(twin.energy(minimum), abs=1e-9)
        assert (row.barrier, row.barrier_exact) == (pytest.approx(twin.barrier(minimum), abs=1e-9), True)
        assert 10**row.log10_volume == pytest.approx(len(heights) / 2 ** len(model))
        assert row.n_states <= len(heights)
        assert row.n_low <= (heights < row.e_act).sum()
        assert row.n_up <= (heights >= row.e_act).sum()
        assert row.dos <= (heights <= 1 + 1e-9).sum()
        assert row.e_max <= heights.max() + 1e-9


@pytest.mark.parametrize("model", [random_rbm(5, 4, 1, scale=0.5), random_model(8, seed=3)], ids=["rbm", "glass"])
def test_long_warming_counts_every_state_that_it_can_reach(run, model):
    metrics = {"basins": {"flips": 4_000_000, "band": 2.5}}
    table = run(problems=as_problem(model), samplers=EVERY_VALLEY, metrics=metrics).table("basins").set_index("valley")
    twin = naive.Terrain(model, "block" if model.visible else "steepest")
    minima = {twin.valley(state)[0] for state in every_state(model).values}
    assert len(table) == len(minima) > 1
    for minimum in minima:
        inside = [minimum]
        for state in inside:
            near = {twin.flipped(state, unit) for unit in range(len(model))} - set(inside)
            inside += [one for one in near if twin.valley(one)[0] == minimum]
        heights = np.array([twin.energy(state) for state in inside]) - twin.energy(minimum)
        row = table.loc[harness.digest(harness.pack(np.array([minimum]))[0])[:12]]
        low = (heights < row.e_act).sum()
        assert row[["n_states", "n_low", "n_up"]].tolist() == [len(heights), low, len(heights) - low]
        expected = [(heights <= 2.5).sum() / 2.5, low / row.e_act, heights.max()]
        assert row[["dos", "width", "e_max"]].tolist() == pytest.approx(expected)


def test_mirror_valleys_have_equal_volumes(run):
    problems = {"spin-glass": {"size": 4, "dimensions": 2, "instances": 4}}
    table = run(problems=problems, samplers=EVERY_VALLEY, metrics={"basins": {"flips": 8}}).table("basins")
    for _, valleys in table.groupby("instance"):
        assert (10**valleys.log10_volume).sum() == pytest.approx(1)
        # A valley without a twin is its own mirror image.
        assert len(valleys) == 1 or (valleys.groupby("log10_volume").size() % 2 == 0).all()


@pytest.mark.parametrize("others", [{}, {"gibbs": {"reads": 3000}}], ids=["alone", "beside gibbs"])
@pytest.mark.slow
def test_uniform_lies_on_the_diagonal_down_to_the_smallest_volume(run, others):
    metrics = {"basins": {"limit": 1500, "flips": 8, "flood_states": 1, "particles": 0, "starts": 4_000_000}}
    samplers = {"uniform": {"reads": 3000}} | others
    results = run(problems=as_problem(random_rbm(34, 34)), samplers=samplers, metrics=metrics, workers=2)
    rates = results.table("basin_hits").query("sampler == 'uniform'")
    shown = rates.dropna(subset="hit_rate")
    assert rates.volume.min() < shown.volume.min() < 1 / 3000  # smaller than one read's share
    assert (np.abs(shown.hit_rate / shown.volume - 1) < 4 / np.sqrt(shown.hits)).all()


@pytest.mark.slow
def test_the_errors_of_annealed_volumes_cover_on_a_trained_rbm(run):
    results = run(seed=3, problems={"rbm": {}}, samplers={"gibbs": {"reads": 3000}})
    problem = results.table("jobs").problem[0]
    landscape, states = results.landscape(problem), harness.pack(results.minima(problem, "gibbs").record.sample)
    hits = sum(hits_among(states, volume.count_uniform(landscape, 2**20, seed)) for seed in range(24))
    covered = []
    for index in np.flatnonzero((hits >= 100) & (hits < 24 * volume.ENOUGH_HITS))[:50]:
        annealed = volume.anneal_inward(landscape, states[index], 64, index)
        if not math.isnan(annealed["log10_volume"]):
            covered.append(
                abs(annealed["log10_volume"] - math.log10(hits[index] / 24 / 2**20)) < 2 * annealed["volume_error"]
            )
    assert len(covered) >= 15
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("family", ["rbm", "glass"])
@pytest.mark.slow
def test_estimates_are_close_for_95_percent_of_valleys(run, family):
    models = [random_rbm(11, 10, seed) if family == "rbm" else random_model(20, seed=seed) for seed in range(8)]
    problems = {name: table for i, model in enumerate(models) for name, table in as_problem(model, f"m{i}").items()}
    known, counted, annealed = (
        run(problems=problems, samplers=EVERY_VALLEY, metrics={"basins": keys}, workers=2).table("basins")
        for keys in ({}, {"exact": False, "starts": 50_000}, {"exact": False, "starts": 1})
    )
    assert len(known) > 100
    assert ((known.e_act / known.barrier - 1).abs() <= 0.25).mean() >= 0.95
    for estimate in (counted, annealed):
        assert ((estimate.log10_volume - known.log10_volume).abs() <= 0.2).mean() >= 0.95
    assert set(annealed.volume_method.dropna()) == {"annealed"}


def test_a_barrier_past_the_cap_is_a_marked_lower_bound():
    ferromagnet = Landscape(Model.from_arrays("SPIN", np.zeros(11), (*np.triu_indices(11, 1), -np.ones(55))))
    assert kernels.barrier(ferromagnet.descender, np.zeros(1, np.uint64), 20) == (36, False)
    assert kernels.barrier(ferromagnet.descender, np.zeros(1, np.uint64), 5000) == (60, True)
    bowl = Landscape(Model.from_arrays("BINARY", [1, 2], ([], [], [])))
    assert kernels.barrier(bowl.descender, np.zeros(1, np.uint64), 20) == (math.inf, True)


@pytest.mark.slow
def test_a_basin_of_1e_minus_10_in_a_block_diagonal_rbm():
    """Volumes of independent blocks multiply."""
    blocks = [random_rbm(size, size, seed) for seed, size in enumerate([7] * 8 + [6] * 3)]
    states, expected = [], 1.0
    for index, block in enumerate(blocks):
        every = np.arange(2 ** len(block), dtype=np.uint64)[:, None]
        basins = Valleys.of(Landscape(block), every, np.ones(len(every), int))
        shares = basins.counts / len(every)
        pick = np.abs(np.log10(expected * shares) + 10 * (index + 1) / len(blocks)).argmin()
        states.append(np.split(basins.values()[pick], 2))
        expected *= shares[pick]
    weights = linalg.block_diag(*(-block.couplings.reshape(block.visible, -1) for block in blocks))
    biases = np.hstack([-block.linear.reshape(2, -1) for block in blocks])
    landscape, minimum = Landscape(Model.from_rbm(weights, *biases)), harness.pack(np.hstack(states).reshape(1, 148))[0]
    assert 3e-11 < expected < 3e-10
    estimates = [volume.anneal_inward(landscape, minimum, 64, seed)["replicates"] for seed in range(20)]
    assert np.mean(estimates) == pytest.approx(expected, rel=0.2)


@pytest.mark.slow
def test_a_weighted_subset_agrees_with_measuring_every_valley(run):
    suite = {
        "problems": as_problem(random_rbm(30, 30)),
        "samplers": {"uniform": {"reads": 3000}, "sa": {"reads": 3000, "sweeps": 3}},
    }
    whole, part, *others = (
        [results.table(name) for name in ("basins", "basin_ratios", "basin_histograms")]
        for limit in (100_000, 250, *range(100, 280, 20))
        for results in [run(**suite, metrics={"basins": {"limit": limit, "volume": False, "flips": 2000}}, workers=2)]
    )
    assert len(part[0]) < 0.6 * len(whole[0])
    assert (whole[0].inclusion == 1).all()
    assert (1 / part[0].inclusion).sum() == pytest.approx(len(whole[0]), rel=0.05)
    assert np.average(part[0].n_up.fillna(0), weights=1 / part[0].inclusion) == pytest.approx(
        whole[0].n_up.fillna(0).mean(), rel=0.1
    )
    true, estimated = (tables[1].query("by == 'all'").reset_index() for tables in (whole, part))
    bounds = [tables[1].query("by == 'all'").reset_index() for tables in (part, *others)]
    assert np.mean([true.ratio.between(one.ratio_low, one.ratio_high) for one in bounds]) >= 0.85
    np.testing.assert_allclose(estimated.ratio_null, true.ratio_null, rtol=0.2)


def test_a_sampler_against_itself_has_the_null_ratio(run):
    samplers = {"uniform": {"reads": 1500}, "gibbs": {"reads": 1500, "beta": 0}}
    metrics = {"basins": {"limit": 10_000, "flips": 2000, "particles": 0, "starts": 200_000}}
    results = run(problems=as_problem(random_rbm(24, 24)), samplers=samplers, metrics=metrics, workers=2)
    ratios, rates = (
        results.table("basin_ratios").query("by == 'all'"),
        results.table("basin_hits").query("volume > 1e-3"),
    )
    assert (ratios.ratio > 1.2).all()
    assert ratios.ratio_null.between(ratios.ratio_low, ratios.ratio_high).all()
    np.testing.assert_allclose(rates.hit_rate, rates.volume, rtol=0.3)
    assert max(Counter(results.table("basins").valley).values()) == 1

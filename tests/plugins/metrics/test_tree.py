"""The tree against brute force."""

import numpy as np
import pytest

import harness
import naive
from harness_plugins.metrics.tree.merges import merges
from helpers import as_problem, every_state, random_model, random_rbm

MODELS = {
    "dense": random_model(12, seed=3),
    "sparse": random_model(13, 0.3, seed=1),
    "degenerate": random_model(11, 0.5, seed=4, values=[-1, 1]),
    "qubo": random_model(12, seed=7, values=[-3, -1, 2, 4]).with_vartype("BINARY"),
    "rbm": random_rbm(7, 6, seed=2),
}


def valleys_of(landscape):
    states = np.arange(2 ** len(landscape.free), dtype=np.uint64)[:, None]
    valleys = harness.Valleys.of(landscape, states, np.ones(len(states), int)).certain
    return valleys.states[np.lexsort([valleys.states[:, 0], valleys.levels])]


@pytest.mark.parametrize("name", MODELS)
def test_the_tree_is_that_of_brute_force(run, name):
    model = MODELS[name]
    results = run(problems=as_problem(model), samplers={"sa": {"reads": 3}}, metrics={"tree": {}})
    tree, minima, energies = (
        results.table("tree"),
        valleys_of(harness.Landscape(model))[:, 0],
        every_state(model).energies,
    )
    levels, parents = naive.merges(energies, minima.tolist())
    assert len(tree) == len(minima) > 2
    assert tree.energy.tolist() == pytest.approx(energies[minima])
    assert tree.merge_energy[1:].tolist() == pytest.approx(levels)
    assert tree.parent[1:].tolist() == tree.valley[parents].tolist()
    assert tree.exact.all()
    found = harness.pack(results.minima("model", "sa").record.sample)[:, 0]
    assert tree.found_by.notna().tolist() == np.isin(minima, found).tolist()
    assert results.table("tree_hits").hits.sum() == 3
    (chart,) = results.figures()
    assert len(chart.figure.axes[0].lines) == 2 * len(tree) - 1


@pytest.mark.parametrize("flooded", [0, 30, 300])
@pytest.mark.parametrize("symmetry", [None, "flip"])
@pytest.mark.parametrize("seed", range(6))
def test_bounds_are_never_below_the_exact_merge_and_equal_it_where_they_say_so(seed, symmetry, flooded):
    model = random_model(13, 0.3 + seed / 10, seed)
    model = harness.Model.from_arrays("SPIN", np.zeros(13), (model.rows, model.cols, model.couplings))
    landscape = harness.Landscape(model, symmetry=symmetry)
    minima = valleys_of(landscape)[:: 1 + seed % 2]  # lakes also join through valleys that are not listed
    truth = np.array(naive.merges(every_state(model).energies, minima[:, 0].tolist(), bool(symmetry))[0])
    found = merges(landscape, minima, flooded, seed)
    levels, exact = found["level"][1:], found["exact"][1:]
    assert (levels >= truth - 1e-9).all()
    assert levels[exact] == pytest.approx(truth[exact])


def test_a_large_model_gets_the_lowest_valleys_that_were_found(run):
    samplers = {"sa": {"reads": 50, "sweeps": 10}, "gibbs": {"reads": 50}}
    results = run(
        problems=as_problem(random_model(150, 0.1)),
        samplers=samplers,
        metrics={"tree": {"limit": 20, "flood_states": 500}},
    )
    tree, found = (
        results.table("tree"),
        np.concatenate([results.minima("model", name).record.energy for name in samplers]),
    )
    assert tree.energy.tolist() == pytest.approx(np.unique(found)[:20])
    assert (tree.merge_energy > tree.energy)[1:].all()
    assert not tree.exact.all()
    assert "Of the 20 lowest known valleys" in results.findings()[0]

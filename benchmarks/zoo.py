"""Families of models for judging a default schedule. Each takes a NumPy generator and gives a dimod model.

The schedule's constants are tuned on `TUNING` alone, and judged on `JUDGING`.
"""

import itertools

import dimod
import dwave.graphs
import networkx as nx
import numpy as np

from benchmarks.workloads import model


def _glass(graph, draw, field=None):
    graph = nx.convert_node_labels_to_integers(graph)
    linear = np.zeros(len(graph)) if field is None else field(len(graph))
    return dimod.BQM(dict(enumerate(linear)), dict(zip(graph.edges, draw(len(graph.edges)), strict=True)), 0, "SPIN")


def _normal(rng, scale=1.0):
    return lambda count: rng.normal(0, scale, count)


def _signs(rng):
    return lambda count: rng.choice([-1.0, 1.0], count)


def _lattice(*sides):
    return nx.grid_graph(sides, periodic=True)


def _random_graph(rng, nodes, density):
    return nx.gnp_random_graph(nodes, density, int(rng.integers(2**31)))


def _choose(bqm, groups, penalty, count=1):
    for group in groups:
        bqm.add_linear_equality_constraint([(variable, 1) for variable in group], penalty, -count)
    return bqm


def _permutation(bqm, size, penalty):
    table = np.arange(size * size).reshape(size, size)
    return _choose(bqm, [*table.tolist(), *table.T.tolist()], penalty)


def tour(rng, cities=8):
    distances, bqm = np.triu(rng.integers(1, 51, (cities, cities)), 1), dimod.BQM("BINARY")
    for (a, b), step in itertools.product(itertools.permutations(range(cities), 2), range(cities)):
        bqm.add_quadratic(a * cities + step, b * cities + (step + 1) % cities, distances[a, b] + distances[b, a])
    return _permutation(bqm, cities, 100)


def assignment(rng, size=7):
    return _permutation(dimod.BQM(rng.random(size * size), {}, 0, "BINARY"), size, 1.5)


def knapsack(rng, items=20):
    weights, values = rng.integers(1, 30, (2, items))
    bqm = dimod.BQM(-values.astype(float), {}, 0, "BINARY")
    bqm.add_linear_inequality_constraint(list(enumerate(weights.tolist())), 5.0, "room", ub=int(weights.sum() // 3))
    return bqm


def number_partition(rng, numbers=30):
    sizes = rng.integers(1, 1000, numbers).astype(float)
    return dimod.BQM(np.zeros(numbers), np.triu(2 * np.outer(sizes, sizes), 1), sizes @ sizes, "SPIN")


def graph_partition(rng, nodes=80):
    bqm = _glass(_random_graph(rng, nodes, 0.1), lambda count: np.full(count, -0.5))
    return _choose(bqm.change_vartype("BINARY", inplace=False), [range(nodes)], 2.0, nodes // 2)


def independent_set(rng, nodes=150):
    graph = _random_graph(rng, nodes, 0.05)
    return dimod.BQM(dict.fromkeys(graph, -1), dict.fromkeys(graph.edges, 20), 0, "BINARY")


def colouring(rng, nodes=40, colours=4):
    graph, table = _random_graph(rng, nodes, 0.17), np.arange(nodes * colours).reshape(nodes, colours)
    clashes = {pair: 1.0 for a, b in graph.edges for pair in zip(table[a].tolist(), table[b].tolist(), strict=True)}
    return _choose(dimod.BQM({}, clashes, 0, "BINARY"), table.tolist(), 2.0)


def choose_k(rng, items=50):
    returns = rng.normal(size=(items, 10))
    return _choose(
        dimod.BQM(-rng.random(items), np.triu(returns @ returns.T, 1) / 10, 0, "BINARY"), [range(items)], 3, 10
    )


def six_decades(rng):
    return _glass(_lattice(10, 10), lambda count: _signs(rng)(count) * 10 ** rng.uniform(-3, 3, count))


def heavy_tails(rng):
    return _glass(_random_graph(rng, 120, 0.06), rng.standard_cauchy)


def tiny_couplings(rng):
    bqm = _glass(nx.complete_graph(30), _normal(rng))
    bqm.add_quadratic_from((spin, 30 + spin, 1e-40) for spin in range(5))
    return bqm


def huge_fields(rng):
    bqm = _glass(_lattice(5, 5, 5), _normal(rng, 1e-9))
    bqm.add_linear_from((spin, 1e-3) for spin in range(0, 125, 12))
    return bqm


def weak_fields(rng):
    return _glass(_lattice(8, 8), _signs(rng), _normal(rng, 0.01))


def ferromagnet(rng):
    return _glass(_lattice(16, 16), lambda count: -np.ones(count), _normal(rng, 0.05))


def strong_cluster(rng):
    """A few tightly bound spins, with weak fields, in a glass."""
    bqm = _glass(_lattice(5, 5, 5), _normal(rng))
    bqm.add_quadratic_from((a, b, -10) for a, b in itertools.combinations(range(125, 135), 2))
    bqm.add_linear_from((spin, 3) for spin in range(125, 135))
    return bqm


def embedded(rng, spins=16):
    """A complete graph on chains of qubits."""
    from dwave.embedding import chimera, embed_bqm

    chains = chimera.find_clique_embedding(spins, 4)
    return embed_bqm(_glass(nx.complete_graph(spins), _normal(rng)), chains, dwave.graphs.chimera_graph(4), 5.0)


def planted_loops(rng):
    return dimod.generators.frustrated_loop(dwave.graphs.chimera_graph(5), 50, seed=int(rng.integers(2**31)))


def planted_wishart(rng, spins=40):
    vectors = rng.normal(size=(spins, 30))
    vectors -= vectors.mean(axis=0)
    return dimod.BQM(np.zeros(spins), np.triu(vectors @ vectors.T, 1) / spins, 0, "SPIN")


def random_rbm(rng):
    return _glass(nx.complete_bipartite_graph(60, 30), _normal(rng), _normal(rng)).change_vartype("BINARY", False)


TUNING = {
    "tour": tour,
    "knapsack": knapsack,
    "independent set": independent_set,
    "graph partition": graph_partition,
    "six decades": six_decades,
    "tiny couplings": tiny_couplings,
    "weak fields": weak_fields,
    "strong cluster": strong_cluster,
    "planted loops": planted_loops,
    "Gaussian 3D": lambda rng: _glass(_lattice(6, 6, 6), _normal(rng)),
    "±1 complete": lambda rng: _glass(nx.complete_graph(120), _signs(rng)),
    "±1 2D": lambda rng: _glass(_lattice(16, 16), _signs(rng)),
    "trained RBM": lambda _rng: model("RBM 74×74").to_bqm(),
}
JUDGING = {
    "assignment": assignment,
    "number partition": number_partition,
    "colouring": colouring,
    "choose k": choose_k,
    "heavy tails": heavy_tails,
    "huge fields": huge_fields,
    "ferromagnet": ferromagnet,
    "embedded": embedded,
    "planted Wishart": planted_wishart,
    "Gaussian complete": lambda rng: _glass(nx.complete_graph(120), _normal(rng)),
    "±1 Pegasus": lambda rng: _glass(dwave.graphs.pegasus_graph(4), _signs(rng)),
    "max-cut": lambda rng: _glass(_random_graph(rng, 250, 0.02), np.ones),
    "random RBM": random_rbm,
}
PENALTY = (
    "tour",
    "knapsack",
    "independent set",
    "graph partition",
    "assignment",
    "number partition",
    "colouring",
    "choose k",
)

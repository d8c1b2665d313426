"""Every sampling kernel against exact distributions."""

import numpy as np
import pytest
from scipy import stats

import harness
from harness import Model, kernels
from harness.kernels import layer_chains
from harness_plugins.chains import Chains
from helpers import boltzmann, every_state, fit, random_model, random_rbm

READS = 40_000


def graph_of(model, dtype=np.float32):
    return kernels.make_graph(model.linear, model.rows, model.cols, model.couplings, dtype)


def run_kernel(name, graph, betas, heat_bath, seed, reads):
    arguments = graph, betas, heat_bath, np.empty((0, harness.words(graph.size)), np.uint64), seed, range(reads)
    return kernels.sweep_many(*arguments, reads) if name == "many" else kernels.sweep_single(*arguments)


def copies_of(small, copies):
    shift = np.repeat(len(small) * np.arange(copies), len(small.rows))
    edges = np.tile(small.rows, copies) + shift, np.tile(small.cols, copies) + shift, np.tile(small.couplings, copies)
    return Model.from_arrays("SPIN", np.tile(small.linear, copies), edges)


@pytest.mark.parametrize("heat_bath", [True, False])
@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("shape", [(5, 3), (1, 1), (3, 7), (17, 2)])
def test_layers_reach_the_boltzmann_distribution(shape, vartype, heat_bath):
    model = random_rbm(*shape, vartype=vartype, scale=0.6)
    states = Chains(model).run(np.full(150, 0.9), 1, range(READS + 3), READS + 3, heat_bath=heat_bath)
    assert fit(harness.unpack(states, len(model)), boltzmann(model, 0.9)) > 1e-3


@pytest.mark.parametrize("heat_bath", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sweep", ["many", "single"])
@pytest.mark.parametrize(("size", "density"), [(7, 1), (18, 0.2)], ids=["tiles", "sparse"])
def test_single_flips_reach_the_boltzmann_distribution(size, density, sweep, dtype, heat_bath):
    model = random_model(size, density)
    states = run_kernel(sweep, graph_of(model, dtype), np.full(150, 0.5), heat_bath, 2, READS + 3)
    assert fit(harness.unpack(states, size), boltzmann(model, 0.5)) > 1e-3


@pytest.mark.parametrize("heat_bath", [True, False])
@pytest.mark.parametrize(
    ("model", "beta"),
    [
        (random_model(7, 0.6, values=[-1, 1]), 0.4),
        (random_model(9, 0.8, seed=1, values=[-0.3, 0, 0.2]), 2.0),
        (random_model(8, 0.7, seed=2, vartype="BINARY", values=[-2, -1, 1, 3]), 0.8),
    ],
    ids=["odd and even degrees", "multiples of a tenth", "qubo"],
)
def test_bits_reach_the_boltzmann_distribution(model, beta, heat_bath):
    chains, reads = Chains(model), 5 * READS + 3
    states = chains.run(np.full(200, beta), 2, range(reads), reads, heat_bath=heat_bath)
    assert chains.step(reads) == kernels.BIT_CHAINS
    assert fit(harness.unpack(states, len(model)), boltzmann(model, beta)) > 1e-3


@pytest.mark.parametrize("heat_bath", [True, False])
@pytest.mark.parametrize("beta", [0.01, 0.7, 1.4, 1.8])
def test_bits_make_even_rare_flips_at_their_exact_rate(beta, heat_bath):
    """One sweep of free spins in fields of 1 to 3: the chances go down to 2 × 10⁻⁵, past the bits compared at once."""
    fields = np.tile([1, -2, 3], 70)
    model, ground, reads = Model.from_arrays("SPIN", fields, ([], [], [])), fields < 0, 2**17
    chains = Chains(model)
    states = chains.run(
        np.array([beta]), 3, range(reads), reads, heat_bath=heat_bath, starts=harness.pack(ground[None])
    )
    flips = (harness.unpack(states, len(model)) != ground).reshape(-1, 3).sum(axis=0)
    odds = np.exp(-2 * beta * np.arange(1, 4))
    assert chains.step(reads) == kernels.BIT_CHAINS
    for count, chance in zip(flips, odds / (1 + odds) if heat_bath else odds, strict=True):
        assert stats.binomtest(int(count), 70 * reads, chance).pvalue > 1e-3


@pytest.mark.parametrize(
    "model",
    [
        random_model(130, 0.1, values=[-1, 1]),
        random_model(150, values=[-1, 0, 1]),
        random_model(70, 0.1),
        random_model(141),
        random_model(99, 0.2),
    ],
    ids=["sparse bits", "dense bits", "sparse", "tiles, then single", "packed"],
)
def test_cold_sweeps_follow_a_naive_twin_from_each_start(model):
    """Metropolis at β = ∞ makes exactly the flips that are not uphill."""
    values = np.random.default_rng(0).choice([-1, 1], (600, len(model)))
    states = Chains(model).run(np.full(40, np.inf), 1, range(600), 600, heat_bath=False, starts=harness.pack(values))
    matrix = np.zeros((len(model),) * 2)
    matrix[model.rows, model.cols] = matrix[model.cols, model.rows] = model.couplings
    for i in np.tile(np.arange(len(model)), 40):
        values[values[:, i] * (values @ matrix[i] + model.linear[i]) >= 0, i] *= -1
    assert (harness.unpack(states, len(model), -1) == values).all(axis=1).mean() > 0.99  # float32 can tip a near tie


@pytest.mark.parametrize("sweep", ["many", "single"])
def test_a_large_sparse_graph_of_copies_gives_each_copy_its_distribution(sweep):
    small = random_model(5)
    states = run_kernel(sweep, graph_of(copies_of(small, 41)), np.full(100, 0.5), False, 3, 900)
    assert fit(harness.unpack(states, 5 * 41).reshape(-1, 5), boltzmann(small, 0.5)) > 1e-3


@pytest.mark.parametrize("heat_bath", [True, False])
@pytest.mark.parametrize("size", [11, 12])
def test_packed_chains_reach_the_boltzmann_distribution(size, heat_bath):
    small = random_model(size)
    states = run_kernel("many", graph_of(copies_of(small, 7)), np.full(150, 0.3), heat_bath, 3, 20_003)
    assert fit(harness.unpack(states, 7 * size).reshape(-1, size), boltzmann(small, 0.3)) > 1e-3


@pytest.mark.parametrize("heat_bath", [True, False])
def test_adding_the_rows_of_flips_gives_the_reads_of_looking_up(heat_bath, monkeypatch):
    """From hot, where chains flip too much to add rows, to cold. Rounding can tip a draw in a rare chain."""
    chains, betas = Chains(random_rbm(261, 173, scale=0.3)), np.geomspace(0.05, 5, 150)
    added = chains.run(betas, 1, range(300), 300, heat_bath=heat_bath)
    assert (added[7:] == chains.run(betas, 1, range(7, 300), 300, heat_bath=heat_bath)).all()
    monkeypatch.setattr(layer_chains, "_LARGE", np.inf)
    assert (added == chains.run(betas, 1, range(300), 300, heat_bath=heat_bath)).all(axis=1).mean() > 0.95


def test_one_step_of_a_wide_rbm_follows_the_conditionals():
    """More inputs than one piece of the tables holds, and layers that start in mid-word."""
    rng = np.random.default_rng(0)
    weights, biases, start = rng.normal(0, 0.2, (203, 37)), rng.normal(size=240), rng.integers(2, size=(1, 240))
    model = Model.from_rbm(weights, biases[:203], biases[203:])
    states = Chains(model).run(np.ones(1), 4, range(READS), READS, heat_bath=True, starts=harness.pack(start))
    visible, hidden = np.split(harness.unpack(states, 240), [203], axis=1)
    for units, drive in (hidden, start[:, :203] @ weights + biases[203:]), (visible, hidden @ weights.T + biases[:203]):
        chance = np.broadcast_to(1 / (1 + np.exp(-drive)), units.shape)
        z = (units - chance).sum(axis=0) / np.sqrt((chance * (1 - chance)).sum(axis=0))
        assert stats.chi2.sf(z @ z, len(z)) > 1e-3


@pytest.mark.parametrize("replicas", [16, 32])
@pytest.mark.parametrize("values", [None, [-1, 0, 1]])
def test_tempering_reaches_a_cold_distribution(replicas, values):
    model = random_model(8, seed=5, values=values)
    states = kernels.temper(graph_of(model), np.geomspace(0.1, 1.5, replicas), 1500, 5, range(3000))
    assert fit(harness.unpack(states, 8), boltzmann(model, 1.5)) > 1e-3


@pytest.mark.parametrize(
    "model",
    [random_rbm(9, 8, scale=1e-9), random_model(17, 0.5, values=[0]), random_model(17, 0.5, values=[-1e-9, 1e-9])],
    ids=["layers", "many", "bits"],
)
def test_chains_units_and_seeds_are_uncorrelated(model):
    one, two = (
        harness.unpack(Chains(model).run(np.ones(2), seed, range(READS), READS, heat_bath=True), 17, -1).astype(float)
        for seed in (1, 2)
    )
    pairs = [(one[lag:], one[:-lag]) for lag in (1, 8, 16, 32, 128, 512)] + [(one, two)]
    z = np.concatenate([(left.T @ right).ravel() / np.sqrt(len(left)) for left, right in pairs])
    z = np.append(z, (one.T @ one)[np.triu_indices(17, 1)] / np.sqrt(READS))
    assert stats.kstest(z, "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    "model",
    [
        random_rbm(20, 9),
        random_model(70, 0.05),
        random_model(70, 0.3),
        random_model(200),
        random_model(70, 0.2, values=[-1, 1]),
    ],
)
def test_reads_do_not_depend_on_the_batch(model):
    def reads(first, stop):
        return Chains(model).run(np.full(40, 0.3), 7, range(first, stop), 700, heat_bath=False)

    assert (reads(0, 700) == np.concatenate([reads(0, 1), reads(1, 150), reads(150, 700)])).all()


@pytest.mark.parametrize("heat_bath", [True, False])
@pytest.mark.parametrize("model", [random_rbm(6, 5), random_model(11), random_model(6, values=[-1, -2])])
def test_no_draw_forces_an_uphill_flip(model, heat_bath):
    ground = np.array([[every_state(model).energies.argmin()]], np.uint64)
    states = Chains(model).run(np.full(2000, np.inf), 1, range(4000), 4000, heat_bath=heat_bath, starts=ground)
    assert (states == ground).all()


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scale_of_a_model_changes_nothing(scale):
    model = random_rbm(4, 3, scale=scale)
    states = Chains(model).run(np.full(50, 1 / scale), 1, range(READS), READS, heat_bath=True)
    assert fit(harness.unpack(states, 7), boltzmann(random_rbm(4, 3))) > 1e-3


def test_small_terms_survive_beside_huge_ones():
    """Two frozen spins' huge couplings cancel on a third, which then follows its small bias."""
    model = Model.from_arrays("SPIN", [1, -1e10, 1e10, 0], ([0, 0, 0, 1], [1, 2, 3, 3], [1e9, 1e9, 0.5, 0.25]))
    states = Chains(model).run(np.ones(30), 1, range(READS), READS, heat_bath=True)
    assert fit(harness.unpack(states, 4), boltzmann(model)) > 1e-3


def test_rotors_reach_their_equilibrium():
    model = Model.from_arrays("SPIN", [0.4, -0.2], ([0], [1], [-0.8]))
    states = kernels.sweep_rotors(graph_of(model), np.full(200, 1.5), np.full(200, 2.0), 1, range(READS), False)
    angles = (np.arange(600) + 0.5) * np.pi / 600
    first, second = np.meshgrid(angles, angles)
    energy = 2 * (0.4 * np.cos(first) - 0.2 * np.cos(second) - 0.8 * np.cos(first) * np.cos(second))
    weights = np.exp(1.5 * (np.sin(first) + np.sin(second)) - energy)
    chances = np.bincount(((np.cos(first) > 0) + 2 * (np.cos(second) > 0)).ravel(), weights.ravel())
    assert fit(harness.unpack(states, 2), chances / chances.sum()) > 1e-3

"""Descent, energies and set operations against naive twins and dimod."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
import naive
from harness import Landscape, Model, kernels
from harness_plugins.problems.spin_glass import SpinGlass
from helpers import in_gauge, random_model, random_rbm

VALUES = st.sampled_from([None, [-1, 1], [-1, 0, 1], [-0.3, -0.1, 0, 0.1, 0.2], [-1e6, -1e-7, 0, 3e-7, 1, 1e6]])
VARTYPES = st.sampled_from(["SPIN", "BINARY"])
SEEDS = st.integers(0, 10**6)


def assert_agrees(model, rule, reads=30, starts=None):
    # Converted once, since whether a bias cancels to zero exactly depends on the order of the sum.
    model = model.with_vartype("BINARY")
    starts = np.random.default_rng(0).integers(2, size=(reads, len(model))) if starts is None else starts
    ends, resolved = kernels.descend(Landscape(model, descent=rule).descender, harness.pack(starts))
    twin = naive.Terrain(model, rule)
    found = list(zip(map(tuple, harness.unpack(ends, len(model)).tolist()), resolved.tolist(), strict=True))
    assert found == [twin.valley(start) for start in starts]
    return resolved


@given(st.integers(1, 20), st.sampled_from([0.15, 0.4, 1]), SEEDS, VARTYPES, VALUES)
def test_steepest_agrees_with_its_twin(size, density, seed, vartype, values):
    assert_agrees(random_model(size, density, seed, vartype, values), "steepest")


@given(st.integers(1, 19), st.integers(1, 19), SEEDS, VARTYPES, VALUES, st.sampled_from(["block", "steepest"]))
def test_rbm_descent_agrees_with_its_twin(visible, hidden, seed, vartype, values, rule):
    assert_agrees(random_rbm(visible, hidden, seed, vartype, values=values), rule)


@pytest.mark.parametrize("values", [None, [-1, 1], [-0.3, -0.1, 0.1, 0.2]])
@pytest.mark.parametrize(("size", "density"), [(90, 0.04), (300, 0.005), (700, 0.2), (700, 0.05)])
def test_large_graphs_agree_with_the_twin(size, density, values):
    assert_agrees(random_model(size, density, values=values), "steepest", reads=2)


@pytest.mark.parametrize("shape", [(74, 74), (64, 64), (130, 65)])
def test_large_rbms_agree_with_the_twin(shape):
    assert_agrees(random_rbm(*shape), "block", reads=200)


def lattice(side, dimensions, seed):
    """±1 couplings and no fields."""
    return Model.from_record(SpinGlass(size=side, dimensions=dimensions)._generate(seed))


@pytest.mark.parametrize(("side", "dimensions", "reads"), [(4, 2, 200), (3, 3, 200), (7, 2, 30), (5, 3, 8), (24, 2, 2)])
def test_lattices_agree_with_the_twin(side, dimensions, reads):
    assert_agrees(lattice(side, dimensions, 1), "steepest", reads)


def test_a_crowded_plateau_agrees_with_the_twin():
    """Sixty small models side by side: hundreds of flat variables, in pieces that all close."""
    parts = [random_model(7, 0.45, seed, values=[-1, 0, 1]) for seed in range(60)]
    rows, cols = ([getattr(part, end) + 7 * i for i, part in enumerate(parts)] for end in ("rows", "cols"))
    edges = np.concatenate(rows), np.concatenate(cols), np.concatenate([part.couplings for part in parts])
    model = Model.from_arrays("SPIN", np.concatenate([part.linear for part in parts]), edges)
    assert assert_agrees(model, "steepest", reads=6).all()


@given(st.integers(2, 12), st.sampled_from([0.2, 0.4]), SEEDS, VARTYPES, st.sampled_from([[-1, 1], [-1, 0, 0, 1]]))
def test_valleys_are_the_closed_plateaus_of_brute_force(size, density, seed, vartype, values):
    model = random_model(size, density, seed, vartype, values)
    ends, resolved = kernels.descend(Landscape(model).descender, np.arange(2**size, dtype=np.uint64)[:, None])
    twin, closed, met = naive.Terrain(model), set(), set()
    for state in itertools.product(*([0, 1] if margin else [0] for margin in twin.margin)):
        if state not in met and not twin.downhill(state).any():
            met |= (plateau := twin.plateau(state))
            if not any(twin.downhill(one).any() for one in plateau):
                closed.add(min(plateau))
    assert resolved.all()
    assert set(map(tuple, harness.unpack(ends, size).tolist())) == closed


def comb(teeth):
    """Variable 0 is off and flat while the teeth are all off. It ties them into one piece of 2^teeth + 1 states."""
    return Model.from_arrays("BINARY", np.zeros(teeth + 1), ([0] * teeth, range(1, teeth + 1), [1] * teeth))


@pytest.mark.parametrize(("teeth", "resolved"), [(11, True), (12, False)])
def test_a_piece_is_explored_up_to_4096_states(teeth, resolved):
    assert assert_agrees(comb(teeth), "steepest", starts=np.zeros((1, teeth + 1), int)).tolist() == [resolved]


def test_the_limit_is_on_a_piece_and_not_on_the_plateau():
    """Forty pairs, each with three flat states."""
    model = Model.from_arrays("BINARY", np.zeros(80), (range(0, 80, 2), range(1, 80, 2), np.ones(40)))
    ends, resolved = kernels.descend(Landscape(model).descender, harness.pack(np.eye(80)))
    assert (resolved.all(), ends.any()) == (True, False)


def test_an_exit_one_flip_away_is_taken_beside_a_piece_that_is_too_large():
    bqm = comb(14).to_bqm()
    bqm.add_quadratic(15, 16, -2)
    bqm.add_linear(16, 1)
    ends, _ = kernels.descend(Landscape(Model.from_bqm(bqm)).descender, np.zeros((1, 1), np.uint64))
    assert harness.unpack(ends, 17)[0, 15:].tolist() == [1, 1]


def test_two_pieces_open_an_exit_that_neither_opens_alone():
    model = Model.from_arrays("BINARY", [0, 0, 3], ([0, 1], [2, 2], [-2, -2]))
    assert kernels.descend(Landscape(model).descender, np.zeros((1, 1), np.uint64))[0].tolist() == [[7]]


def test_distant_domain_walls_meet():
    ring = Model.from_arrays("SPIN", np.zeros(900), (range(900), np.roll(range(900), 1), -np.ones(900)))
    ends, resolved = kernels.descend(Landscape(ring).descender, harness.pack(np.arange(900)[None] < 400))
    assert (resolved.all(), ring.energies(ends).tolist()) == (True, [-900])


@given(
    st.one_of(
        st.builds(random_model, st.integers(1, 40), st.sampled_from([0.1, 0.3]), SEEDS, VARTYPES, VALUES),
        st.builds(random_rbm, st.integers(1, 9), st.integers(1, 9), SEEDS, VARTYPES, values=st.just([-1, 0, 1])),
        st.builds(lattice, st.integers(3, 8), st.integers(1, 3), SEEDS),
    ),
    SEEDS,
)
def test_descent_commutes_with_every_gauge(model, seed):
    """The same reads share a valley, of the same energy, and unresolved ones stop on the same states."""
    rng = np.random.default_rng(seed)
    signs, starts = rng.choice([-1, 1], len(model)), rng.choice([-1, 1], (40, len(model)))
    model = model.with_vartype("SPIN")
    descender = Landscape(model).descender
    plain, resolved = kernels.descend(descender, harness.pack(starts))
    gauged, also_resolved = kernels.descend(Landscape(in_gauge(model, signs)).descender, harness.pack(starts * signs))
    back = (gauged ^ harness.pack(-signs[None])) & descender.active
    assert (resolved == also_resolved).all()
    assert (kernels.unique_rows(plain)[1] == kernels.unique_rows(gauged)[1]).all()
    assert (kernels.descend(descender, back)[0] == plain)[resolved].all()
    assert (back == plain)[~resolved].all()


def test_tolerances_are_each_variables_own():
    model = Model.from_arrays("BINARY", [0.9e-6, 0.5e-6, 1e6], ([0], [1], [0.4e-6]), 1e9)
    ends, resolved = kernels.descend(Landscape(model).descender, np.arange(8, dtype=np.uint64)[:, None])
    assert not ends.any()
    assert resolved.all()


@given(st.integers(1, 150), st.sampled_from([0, 0.03, 1]), SEEDS, VARTYPES)
def test_energies_agree_with_dimod(size, density, seed, vartype):
    model = random_model(size, density, seed, vartype)
    values = np.random.default_rng(seed).choice([model.low, 1], (19, size))
    expected = model.to_bqm().energies((values, range(size)))
    for form in model, model.with_vartype("SPIN"), model.with_vartype("BINARY"):
        np.testing.assert_allclose(form.energies(harness.pack(values)) + form.offset, expected, rtol=0, atol=1e-10)


@given(st.integers(2, 40), SEEDS, VARTYPES)
def test_clamping_keeps_energies(size, seed, vartype):
    model, rng = random_model(size, 0.5, seed, vartype), np.random.default_rng(seed)
    clamps = {int(i): int(rng.choice([model.low, 1])) for i in rng.choice(size, rng.integers(1, size), replace=False)}
    landscape = Landscape(model, clamps=clamps)
    states = harness.States(landscape, harness.pack(rng.integers(2, size=(5, size - len(clamps)))), np.ones(5, int))
    assert all((states.values()[:, i] == value).all() for i, value in clamps.items())
    np.testing.assert_allclose(states.energies, model.to_bqm().energies((states.values(), range(size))), atol=1e-10)


ROWS = st.lists(st.tuples(st.sampled_from([0, 1, 2**63, 2**64 - 1]), st.integers(0, 3)))


@given(ROWS, ROWS)
def test_set_operations_agree_with_python_sets(left, right):
    def packed(rows):
        return np.array(rows, np.uint64).reshape(-1, 2)

    first, inverse = kernels.unique_rows(packed(left))
    distinct, others = list(dict.fromkeys(left)), list(dict.fromkeys(right))
    assert [left[row] for row in first] == distinct
    assert [distinct[index] for index in inverse] == left
    expected = [others.index(row) if row in others else -1 for row in distinct]
    assert kernels.find_rows(packed(distinct), packed(others)).tolist() == expected

"""Descent, energies and set operations against naive twins and dimod."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
import naive
from harness import Landscape, Model, kernels
from helpers import random_model, random_rbm

VALUES = st.sampled_from([None, [-1, 1], [-1, 0, 1], [-0.3, -0.1, 0, 0.1, 0.2], [-1e6, -1e-7, 0, 3e-7, 1, 1e6]])
VARTYPES = st.sampled_from(["SPIN", "BINARY"])
SEEDS = st.integers(0, 10**6)


def assert_agrees(model, rule, reads=30, starts=None):
    # Converted once, since whether a bias cancels to zero exactly depends on the order of the sum.
    model = model.with_vartype("BINARY")
    starts = np.random.default_rng(0).integers(2, size=(reads, len(model))) if starts is None else starts
    ends, resolved = kernels.descend(Landscape(model, descent=rule).terrain, harness.pack(starts))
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


@pytest.mark.parametrize(("free", "resolved"), [(12, True), (13, False)])
def test_a_plateau_is_explored_up_to_4096_states(free, resolved):
    """Variable 0 is held off by its bias, which leaves the others flat."""
    model = Model.from_arrays("BINARY", [100] + [0] * free, ([0] * free, range(1, free + 1), [1] * free))
    assert assert_agrees(model, "steepest", starts=np.ones((1, free + 1), int)).tolist() == [resolved]


def test_a_plateau_of_coupled_flat_units_is_unresolved_once_counted():
    """Eight pairs, each with three flat states: too few uncoupled units for the quick proof, but 6,561 states."""
    model = Model.from_arrays("BINARY", np.zeros(16), (range(0, 16, 2), range(1, 16, 2), np.ones(8)))
    assert not assert_agrees(model, "steepest", reads=1).any()


def test_tolerances_are_each_variables_own():
    model = Model.from_arrays("BINARY", [0.9e-6, 0.5e-6, 1e6], ([0], [1], [0.4e-6]), 1e9)
    ends, resolved = kernels.descend(Landscape(model).terrain, np.arange(8, dtype=np.uint64)[:, None])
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

"""The public builders handle an argument rightly, or refuse it."""

import dimod
import numpy as np
import pytest

import harness
from harness import InputError, Landscape, Model

PAIR = [0], [1], [1.0]


@pytest.mark.parametrize("vartype", ["SPIN", "spin", "Spin", dimod.SPIN])
def test_any_spelling_of_a_vartype(vartype):
    both_down = np.zeros((1, 1), np.uint64)
    assert Model.from_arrays(vartype, [1, 2], PAIR).energies(both_down).tolist() == [-2]
    assert Model.from_rbm([[1]], [1], [3], vartype).energies(both_down).tolist() == [3]
    assert Model.from_arrays("binary", [1, 2], PAIR).with_vartype(vartype).linear.tolist() == [0.75, 1.25]
    reads = dimod.SampleSet.from_samples([[-1, 1]], "SPIN", 0)
    landscape = Landscape(Model.from_arrays("SPIN", [1, 2], PAIR))
    assert harness.from_sampleset(landscape, reads, vartype).energies.tolist() == [0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Model.from_arrays("ising", [1, 2], PAIR), "'SPIN' or 'BINARY', not 'ising'"),
        (lambda: Model.from_arrays("SPIN", [1, 2], PAIR).with_vartype("qubo"), "not 'qubo'"),
        (lambda: Model.from_arrays("SPIN", [1, 2, 3], ([0, 1], [1, 2], [1])), "2 rows, 2 columns and 1 couplings"),
        (lambda: Model.from_arrays("SPIN", [1, 2, 3], ([0], [1, 2], [1, 1])), "1 rows, 2 columns"),
        (lambda: Model.from_arrays("SPIN", [1, 2], ([0.5], [1], [1])), "not whole"),
        (lambda: Model.from_arrays("SPIN", [1, 2], ([0], [2], [1])), "outside 0 … 1"),
        (lambda: Model.from_arrays("SPIN", [1, 2], ([0], [1], [1j])), "real numbers"),
        (lambda: Model.from_arrays("SPIN", [[1, 2]], PAIR), "1-dimensional"),
        (lambda: Model.from_arrays("SPIN", [1, 2], {(0, 1): 1}), "three arrays"),
        (lambda: Model.from_arrays("SPIN", [1, 2, 3], PAIR, 0, [0, 2, 2]), "the label 2 is repeated"),
        (lambda: Model.from_arrays("SPIN", [1, 2, 3], PAIR, 0, "ab"), "2 labels for 3 biases"),
        (lambda: Model.from_rbm(np.ones((2, 3)), np.ones(3), np.ones(2)), "2×3, but the biases are 3 and 2"),
        (lambda: Model.from_rbm(np.ones((2, 3)), np.ones(2), np.ones(3), patterns=np.ones((4, 3))), "rows of 2"),
        (lambda: Model.from_rbm(np.ones((2, 3)), np.ones(2), np.ones(3), patterns=[[0.5, 1]]), "0/1 or ±1"),
        (lambda: Model("ab", "SPIN", [1, 2], [0], [5], [1]), "outside 0 … 1"),
        (lambda: Model("ab", "SPIN", [1, 2], [1], [0], [1]), "canonical order"),
        (lambda: Model("abc", "SPIN", [1, 2, 3], *PAIR, visible=2), "visible variable to a hidden one"),
        (lambda: Model.from_arrays("SPIN", [1, 2], PAIR).energies(np.ones((1, 2), np.int8)), "pack"),
        (lambda: Landscape(Model.from_arrays("SPIN", [1, 2], PAIR), descent="Block"), "not 'Block'"),
    ],
)
def test_what_would_mislead_a_kernel_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_spin_patterns_keep_their_meaning():
    assert Model.from_rbm(np.ones((2, 1)), [0, 0], [0], "SPIN", np.array([[-1, 1]])).patterns.tolist() == [[0, 1]]

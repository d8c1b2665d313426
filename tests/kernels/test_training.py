import numpy as np
import pytest

import harness
from harness import kernels


def start(visible, hidden):
    rng = np.random.default_rng(0)
    return rng.normal(0, 0.5, (visible, hidden)), rng.normal(size=visible), rng.normal(size=hidden)


@pytest.mark.parametrize("low", [0.0, -1.0])
def test_one_large_batch_climbs_the_exact_cd1_gradient(low):
    weights, visible_bias, hidden_bias = before = start(5, 3)
    pattern = np.array([1, low, 1, 1, low])

    def chance(drive):
        return 1 / (1 + np.exp(-(1 - low) * drive))

    def outcomes(drive):
        on = harness.unpack(np.arange(2 ** len(drive), dtype=np.uint64)[:, None], len(drive)) > 0
        return zip(np.where(on, 1, low), np.where(on, chance(drive), 1 - chance(drive)).prod(axis=1), strict=True)

    def statistics(v):
        h = low + (1 - low) * chance(v @ weights + hidden_bias)
        return np.concatenate([np.outer(v, h).ravel(), v, h])

    model = sum(
        p * q * statistics(v)
        for h, p in outcomes(pattern @ weights + hidden_bias)
        for v, q in outcomes(weights @ h + visible_bias)
    )
    patterns = harness.pack(np.tile(pattern, (50_000, 1)))
    after = kernels.train(before, patterns, kernels.Recipe(1, 50_000, 1.0, 0.1, 9.0, low), 1, range(1))
    change = np.concatenate([(after[0] - 0.9 * weights).ravel(), after[1] - visible_bias, after[2] - hidden_bias])
    np.testing.assert_allclose(change, statistics(pattern) - model, atol=0.015)


def test_training_continues_from_a_checkpoint_exactly_and_clips():
    patterns = harness.pack(np.random.default_rng(1).integers(2, size=(47, 21)))
    recipe = kernels.Recipe(2, 10, 0.5, 0.001, 0.25, 0.0)
    whole = kernels.train(start(21, 18), patterns, recipe, 3, range(45))
    halves = kernels.train(
        kernels.train(start(21, 18), patterns, recipe, 3, range(20)), patterns, recipe, 3, range(20, 45)
    )
    assert all((one == two).all() for one, two in zip(whole, halves, strict=True))
    assert np.abs(whole[0]).max() == 0.25

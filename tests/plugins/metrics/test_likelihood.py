"""The likelihood against brute force, and AIS against exact sums."""

import numpy as np
import pytest
from scipy.special import logsumexp

import harness
from harness_plugins.metrics.likelihood import ais
from helpers import every_state, random_rbm

METRIC = {"likelihood": {}}


@pytest.mark.parametrize("exact", [None, False])
@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("shape", [(6, 4), (3, 9)])
def test_an_imported_machine_has_the_likelihood_of_brute_force(run, shape, vartype, exact):
    model, rng = random_rbm(*shape, vartype=vartype, scale=0.7), np.random.default_rng(0)
    sets = {"train": rng.integers(2, size=(11, shape[0])), "test": rng.integers(2, size=(5, shape[0]))}
    parts = dict(zip(("weights", "visible_bias", "hidden_bias"), model.rbm_arrays(), strict=True))
    np.savez("rbm.npz", **parts, patterns=sets["train"], test_patterns=sets["test"])
    results = run(problems={"file": {"path": "rbm.npz", "vartype": vartype}}, metrics={"likelihood": {"exact": exact}})
    (row,) = results.table("likelihood").itertuples()
    logs = logsumexp(-every_state(model).energies.reshape(-1, 2 ** shape[0]), axis=0)
    tolerance = 1e-9 + 4 * row.log_z_error
    assert row.method == ("exact" if exact is None else "ais")
    assert row.log_z == pytest.approx(logsumexp(logs), abs=tolerance)
    for name, patterns in sets.items():
        truth = logs[harness.pack(patterns)[:, 0]].mean() - logsumexp(logs)
        assert getattr(row, name) == pytest.approx(truth, abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, {"units": "spin"}, {"negative": "pcd", "clip": 5}, {"cd_steps": 1, "size": 12}])
def test_ais_is_within_a_tenth_of_a_nat_and_its_error_covers(run, keys):
    results = run(problems={"rbm": {"hidden": 20, "epochs": [20, 300], **keys}}, metrics=METRIC, workers=2)
    gaps, errors = [], []
    for row in results.table("likelihood").itertuples():
        model = results.landscape(row.problem).model
        for found in (ais.log_z(model, model.patterns, 256_000, seed) for seed in range(12)):
            gaps.append(abs(found["log_z"] - row.log_z))
            errors.append(found["log_z_error"])
    assert np.max(gaps) < 0.1
    assert np.mean(np.array(gaps) < 2 * np.array(errors)) >= 0.8


def test_a_valley_that_annealing_misses_leaves_the_likelihood_empty():
    """Nearly all the mass has the hidden unit on, which takes 80 of the 100 visible ones at once."""
    model = harness.Model.from_rbm(np.full((100, 1), 4.0), np.zeros(100), np.array([-320.0]))
    assert ais.forward(model, 4000, 1)[0] < 100 * np.logaddexp(0, 4) - 320 - 5
    assert np.isnan(ais.log_z(model, np.ones((1, 100)), 4000, 1)["log_z"])


def test_findings_tell_real_differences_from_the_spread_over_seeds(run):
    problem = {"hidden": 8, "epochs": [1, 20], "grid": {"rate": [0.001, 0.05, 0.0501], "seed": [0, 1, 2, 3]}}
    _, worse, tied = run(problems={"rbm": problem}, metrics=METRIC).findings()
    assert "more than the spread over 4 seeds" in worse
    assert "rate=0.001" in worse
    assert "rate=0.05" in tied


def test_only_a_metric_of_reads_needs_a_sampler(run):
    problems = {"rbm": {"hidden": 3, "epochs": 1, "task": "generate"}}
    assert run(problems=problems, metrics=METRIC).table("likelihood").problem.tolist() == ["rbm[epoch=1]"]
    with pytest.raises(harness.InputError, match=r"no \[samplers.NAME\]"):
        run(problems=problems, metrics=METRIC | {"valleys": {}})

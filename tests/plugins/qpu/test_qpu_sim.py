import json

import numpy as np
import pytest
from dwave.samplers import RotorModelAnnealingSampler
from scipy import stats

from harness import Landscape, kernels
from harness.report import percent
from harness_plugins.qpu.program import Program
from harness_plugins.samplers.qpu_sim import SimulatedQpu
from helpers import as_problem, random_model, random_rbm


def test_the_kernel_agrees_with_oceans_rotor_sampler():
    model = random_model(60, 0.1)
    driver, problem = SimulatedQpu(anneal_time=5).fields()
    graph = kernels.make_graph(model.linear, model.rows, model.cols, model.couplings, np.float32)
    ours = kernels.sweep_rotors(graph, driver, problem, 1, range(3000), True)
    theirs = RotorModelAnnealingSampler().sample(
        model.to_bqm(), num_reads=3000, beta_schedule_type="custom", Hp_field=problem, Hd_field=driver, seed=1
    )
    assert stats.ks_2samp(model.energies(ours), model.to_bqm().energies(theirs)).pvalue > 1e-3


def test_votes_ties_discards_and_violations():
    landscape = Landscape(random_model(3), clamps={2: 1})
    gauge = np.array([1, -1, 1, 1, 1, -1])
    program = Program(np.arange(6), np.array([0, 0, 0, 1, 1, 2]), None, None, None, gauge)
    up = np.array([[1, 1, 1, 0, 0, 1], [0, 1, 1, 1, 0, 1], [0, 0, 1, 0, 1, 0]], bool) ^ (gauge < 0)
    counts = np.array([1, 2, 5])
    voted, strict = (program.unembed(landscape, up, counts, discard) for discard in (False, True))
    assert voted.values().tolist() == [[1, -1, 1], [1, 1, 1], [-1, -1, 1]]
    assert (voted.violations, voted.chain_breaks) == (5, pytest.approx(7 / 8 * 2 / 3))
    assert (strict.total, strict.discarded, strict.violations) == (1, 7, 0)


@pytest.mark.parametrize("topology", ["pegasus", "zephyr", "chimera"])
def test_longer_anneals_do_better_and_everything_says_simulated(run, topology):
    simulation = {"topology": topology, "size": 4, "missing": 0.01}
    samplers = {
        "qpu": {
            "plugin": "qpu-sim",
            "reads": 500,
            "gauges": 2,
            "simulation": simulation,
            "grid": {"anneal_time": [1, 200]},
        },
        "sa": {},
    }
    metrics = {"valleys": {}, "misses": {}, "energies": {}, "ground_state": {}}
    results = run(problems=as_problem(random_rbm(8, 8)), samplers=samplers, metrics=metrics)
    short, long, _ = results.table("ground_state").e_mean
    assert long < short
    for name in set(results.tables) - {"landscapes"}:
        table = results.table(name)
        involved = table.filter(["sampler", "other"]).map(lambda label: "qpu" in str(label)).any(axis=1)
        assert (table.simulated == involved).all()
    shown = [
        *results.findings(),
        *(cell for summary in results.summaries() for row in [summary.columns, *summary.rows] for cell in row),
    ]
    assert all(text.count("qpu[") == text.count("] (simulated)") for text in shown)
    reads = results.sampleset("model", "qpu[anneal_time=1]")
    assert reads.info["simulated"]
    with open("again.json", "w") as file:
        json.dump(reads.to_serializable(), file)
    again = run(problems=as_problem(random_rbm(8, 8)), samplers={"recorded": {"path": "again.json"}})
    assert again.table("jobs").simulated.all()


def test_broken_chains_show_in_the_summary_and_the_findings(run):
    qpu = {"plugin": "qpu-sim", "reads": 100, "chain_strength": 0.1, "simulation": {"size": 4}}
    results = run(problems=as_problem(random_rbm(14, 14)), samplers={"qpu": qpu, "sa": {}})
    share = percent(results.table("jobs").chain_breaks[0])
    assert results.summaries()[0].rows == [["model", "qpu (simulated)", share]]
    assert f"{share} of chains break" in results.findings()[0]

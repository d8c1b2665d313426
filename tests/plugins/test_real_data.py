"""Published reads and instances, whose right answers are known."""

from collections import Counter

import numpy as np
import pytest

import naive
from harness_plugins.readers import digits
from harness_plugins.readers.patterns import PatternFile

METRICS = {"valleys": {}, "misses": {}, "energies": {}, "ground_state": {}}
BQP50 = [2098, 3702, 4626, 3544, 4012, 3693, 4520, 4216, 3780, 3507]
HARDWARE = {  # reads, distinct, valleys, reads at ground, and after descent
    "n16": {
        "Advantage_6.4_010us": (2000, 367, 15, 347, 1305),
        "Advantage_6.4_500us": (2000, 205, 12, 758, 1427),
        "Advantage2_1.6_010us": (2000, 87, 10, 1395, 1867),
        "Advantage2_1.6_500us": (2000, 24, 6, 1836, 1926),
    },
    "n64": {
        "Advantage_6.4_500us": (1000, 973, 240, 6, 253),
        "Advantage2_1.6_010us": (1000, 359, 38, 301, 752),
        "Advantage2_1.6_500us": (1000, 129, 25, 645, 877),
    },
}


@pytest.mark.parametrize("problem", HARDWARE)
def test_real_qpu_reads(run, data, problem):
    folder = data / "qpu" / problem
    samplers = {name: {"plugin": "recorded", "path": str(folder / f"{name}*.json")} for name in HARDWARE[problem]}
    results = run(problems={"file": {"path": str(folder / "bqm.json")}}, samplers=samplers, metrics=METRICS)
    valleys, ground = (results.table(name).set_index("sampler") for name in ("valleys", "ground_state"))
    for name, (reads, distinct, n_lv, at_ground, descended) in HARDWARE[problem].items():
        twin, record = naive.Terrain(results.landscape("file").model), results.sampleset("file", name).record
        hits = Counter()
        for state, count in zip(record.sample, record.num_occurrences, strict=True):
            hits[twin.valley(state)[0]] += count
        relaxed = sum(count for state, count in hits.items() if abs(twin.energy(np.array(state))) < 1e-9)
        assert valleys.loc[name, ["reads", "distinct", "n_lv"]].tolist() == [reads, distinct, len(hits)]
        assert ground.loc[name, ["e_ground", "p_gs", "p_gs_relaxed"]].tolist() == [
            0,
            at_ground / reads,
            relaxed / reads,
        ]
        # These two were counted under another rule for leaving plateaus.
        assert (len(hits), relaxed) == pytest.approx((n_lv, descended), rel=0.06)
    assert ground.seconds.between(0.05, 2).all()
    if problem == "n16":
        misses = results.table("misses").set_index(["sampler", "other"])
        old, new = "Advantage_6.4_010us", "Advantage2_1.6_010us"
        assert misses.loc[(old, new), ["missed", "missed_null"]].tolist() == pytest.approx([0.3333, 0.0715], abs=5e-5)
        assert (misses.missed[new, old], valleys.n_lv_exact[old]) == (0, 16)


@pytest.mark.parametrize(
    ("path", "keys", "best"),
    [
        ("instances/gset/G1.txt", {"format": "gset"}, [-11624]),
        ("instances/gset/G11.txt", {"format": "gset"}, [-564]),
        ("instances/orlib/bqp50.txt", {}, [-value for value in BQP50]),
        ("instances/biqmac/*", {"format": "biqmac"}, [-2098, -116586, -3414]),
        ("instances/qbsolv/*.qubo", {"maximize": True}, [-2098, -116586]),
        ("instances/bqpjson/00[012]b.json", {}, [-0.7, -36.625]),
        ("instances/bqpjson/002s.json", {}, [-6.669]),
        ("instances/bqpjson/Pegasus-Lattice_Size-3_00001.json", {}, [-189]),
        ("qpu/*/ising.coo", {"vartype": "SPIN"}, [-9, -33]),
    ],
)
def test_sa_reaches_the_best_known_values(run, data, path, keys, best):
    problem = {"file": {"path": str(data / path), **keys}}
    results = run(
        problems=problem,
        samplers={"sa": {"reads": 256, "sweeps": 4000}},
        metrics={"ground_state": {"exact": False}},
        workers=2,
    )
    assert results.table("ground_state").e_best.tolist() == pytest.approx(best)


def test_large_degenerate_instances_report_their_plateaus(run, data):
    problems = {
        "g81": {"plugin": "file", "path": str(data / "instances/gset/G81.txt"), "format": "gset"},
        "pegasus": {"plugin": "file", "path": str(data / "instances/bqpjson/Pegasus-Lattice_Size-16_00001.json")},
        "zipped": {"plugin": "file", "path": str(data / "instances/orlib/bqp500.gz")},
    }
    results = run(
        problems=problems, samplers={"sa": {"reads": 32, "grid": {"sweeps": [100, 1000]}}}, metrics=METRICS, workers=2
    )
    assert not results.failures
    assert len(results.manifest["landscapes"]) == 12
    assert results.table("valleys").query("problem == 'g81'").unresolved.tolist() == [1, 1]
    assert results.table("misses").query("problem == 'g81'").missed.isna().all()
    assert -14060 <= results.table("ground_state").e_ground[0] < -13800


def test_the_uci_digits(data):
    rows = PatternFile().read(data / "optdigits/optdigits.tes")
    assert (rows.pixels == digits.bundled(None).pixels).all()
    path = data / "optdigits/optdigits-orig.tra"
    full, small, middle = (PatternFile((side, side)).read(path) for side in (32, 8, 12))
    assert (small.pixels == (full.pixels.reshape(1934, 8, 4, 8, 4).sum(axis=(2, 4)) >= 8)).all()
    assert (middle.pixels.shape, middle.note) == ((1934, 12, 12), "")
    assert np.bincount(full.labels).min() >= 180


def test_twins_of_real_qpu_reads_have_the_reference_temperatures(run, data):
    folder, names = data / "qpu" / "n64", list(HARDWARE["n64"])
    samplers = {name: {"plugin": "recorded", "path": str(folder / f"{name}*.json")} for name in names}
    samplers["thermal"] = {"grid": {"like": names}}
    results = run(problems={"file": {"path": str(folder / "bqm.json")}}, samplers=samplers)
    verdicts = results.table("verdicts").set_index("sampler").loc[names]
    assert verdicts.beta.tolist() == pytest.approx([4.5, 8.0, 9.4], rel=0.05)
    assert (abs(verdicts.n_lv_twin - [249, 44, 26]) <= 3 * np.array([9, 4, 2])).all()

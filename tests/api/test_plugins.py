"""The plugin path: conformance, local files, broken packages, and any dimod sampler."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import harness
import harness.testing
from harness import Model
from harness.api.registry import Registry
from helpers import GLASS, as_problem, cli

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
BUILT_IN = [
    entries[0].cls for entries in Registry().entries.values() if entries[0].origin.startswith("sampler-harness")
]
LOCAL = """
import os
import numpy as np
import harness

class Mine(harness.Sampler):
    name = "mine"

    def sample(self, request):
        {body}
        return np.full((request.reads, len(request.model)), {value})

@harness.hookimpl
def harness_samplers():
    return [Mine]
"""


@pytest.mark.parametrize("cls", BUILT_IN, ids=lambda cls: cls.name)
def test_every_built_in_conforms(cls):
    harness.testing.check(cls(**cls.example))


def greedy(request, seed):
    spin = request.model.with_vartype("SPIN")
    coins = np.random.default_rng(seed).random((request.reads, len(spin))) < 0.5
    return np.where(np.where(spin.linear == 0, coins, spin.linear < 0), 1, request.model.low)


@pytest.mark.parametrize(
    ("sample", "check"),
    [
        (lambda request: greedy(request, request.seed)[:, ::-1], "labels"),
        (lambda request: np.where(greedy(request, request.seed) > 0, 1, -1), "vartypes"),
        (lambda request: greedy(request, request.seed)[:32], "read counts"),
        (lambda request: greedy(request, None), "seeds"),
        (lambda request: greedy(request, request.stream), "distinct chunks"),
        (lambda request: greedy(request, request.seed)[[0] * request.reads], "distinct reads"),
        (lambda request: np.ones((request.reads, len(request.landscape.model))), "clamps"),
    ],
)
def test_each_fault_fails_its_check(sample, check):
    class Flawed(harness.Sampler):
        name = "flawed"

        def sample(self, request):
            return sample(request)

    with pytest.raises(AssertionError, match=f"\n{check}: "):
        harness.testing.check(Flawed())


def test_fixed_reads_need_a_lasting_identity():
    class Restless(harness.Sampler):
        name = "restless"
        repeatable = False

        def identity(self):
            return {"object": id(self)}

    with pytest.raises(AssertionError, match="equal identity"):
        harness.testing.check(Restless())


@pytest.mark.parametrize("edited", ["wrapped.py", "its_helper.py"])
@pytest.mark.slow
def test_editing_a_wrapped_class_samples_again(edited):
    Path("its_helper.py").write_text("VALUE = 1")
    Path("wrapped.py").write_text(
        "import dimod, its_helper\nSIGN = 1\nclass Mine:\n    def sample(self, bqm):\n"
        "        return dimod.SampleSet.from_samples_bqm(dict.fromkeys(bqm.variables, SIGN * its_helper.VALUE), bqm)"
    )
    Path("suite.toml").write_text('[problems.spin-glass]\n[samplers.dimod]\nclass = "wrapped:Mine"\nreads = 2')
    found = []
    for change in ("= 1", "= 1", "= -1"):
        Path(edited).write_text(Path(edited).read_text().replace("= 1", change))
        assert cli("run", "suite.toml", "--no-report", env=os.environ | {"PYTHONPATH": "."}).returncode == 0
        results = harness.load("results/suite")
        found.append((results.manifest["chunks"]["sampled"], results.sampleset("spin-glass", "dimod").first.sample[0]))
    assert found == [(1, 1), (0, 1), (1, -1)]


def test_another_release_of_a_library_samples_again(run, monkeypatch):
    suite = {"problems": GLASS, "samplers": {"neal": {"reads": 5}, "uniform": {}}}
    first = run(**suite)
    monkeypatch.setattr("harness.api.plugin.version_of", lambda _: "99")
    second = run(**suite)
    assert second.manifest["chunks"]["sampled"] == 1
    assert second.sampleset("glass", "neal") == first.sampleset("glass", "neal")  # the seeds stay


def test_a_local_plugin_is_versioned_by_its_source(run):
    energies = []
    for value in (1, 1, -1):
        Path("mine.py").write_text(LOCAL.format(body="", value=value))
        results = run(plugins=["mine.py"], problems=GLASS, samplers={"mine": {"reads": 3}})
        energies.append((results.manifest["chunks"]["sampled"], results.sampleset("glass", "mine").record.sample[0, 0]))
    assert energies == [(1, 1), (0, 1), (1, -1)]


def test_a_crashing_plugin_takes_no_other_job_with_it(run):
    Path("mine.py").write_text(LOCAL.format(body="assert request.repeat or os._exit(3)", value=1))
    results = run(plugins=["mine.py"], problems=GLASS, samplers={"mine": {}}, repeats=3, workers=2)
    assert [failure["error"] for failure in results.failures] == ["its worker process died"]
    assert results.table("jobs").repeat.tolist() == [1, 2]


def test_a_plugin_that_is_not_thread_safe_has_a_process_to_itself(run):
    class Lonely(harness.Sampler):
        name = "lonely"

        def sample(self, request):
            states = harness.pack(np.ones((request.reads, len(request.model))))
            return request.packed(
                states, process=os.getpid(), main=threading.current_thread() is threading.main_thread()
            )

    results = run(problems=GLASS, samplers={"lonely": {}}, repeats=4, workers=2, classes=[Lonely])
    assert results.failures == []
    jobs = results.manifest["jobs"]
    assert all(job["info"]["main"] and job["info"]["process"] != os.getpid() for job in jobs)
    assert len(jobs) == 4


def test_a_broken_package_leaves_the_others_working(monkeypatch, tmp_path):
    for name, source in {
        "broken": "import not_there",
        "misspelt": LOCAL.format(body="", value=1).replace("_samplers", "_sampler"),
    }.items():
        Path(f"{name}.py").write_text(source)
        Path(f"{name}-1.0.dist-info").mkdir()
        Path(f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        Path(f"{name}-1.0.dist-info/entry_points.txt").write_text(f"[harness]\n{name} = {name}\n")
    listing = cli("plugins")
    assert listing.returncode == 0
    assert all(
        text in listing.stdout for text in ("gibbs", "No module named 'not_there'", "unknown hook 'harness_sampler'")
    )


def test_plugins_shows_keys():
    assert "simulation.sweeps_per_us" in cli("plugins", "qpu-sim").stdout
    assert "did you mean 'gibbs'" in cli("plugins", "gibs").stderr


def test_a_new_plugin_conforms_and_is_short():
    assert cli("new-plugin", "my-annealer").returncode == 0
    source = Path("harness-my-annealer/harness_my_annealer.py")
    assert len(source.read_text().splitlines()) <= 25
    checked = cli("check-plugin", "my-annealer", "--file", source, "--set", "tries=2")
    assert (checked.returncode, checked.stdout.count("ok ")) == (0, 9)
    assert [cli("new-plugin", name).returncode for name in ("my-annealer", "../out", "gibbs")] == [2, 2, 2]


@pytest.mark.parametrize("name", ["SASampler", "SQASampler"])
def test_seeded_openjij_gives_distinct_reads(run, name):
    pytest.importorskip("openjij")
    pairs = Model.from_arrays("SPIN", np.zeros(80), (range(0, 80, 2), range(1, 80, 2), np.ones(40)))
    sampler = {"class": f"openjij:{name}", "reads": 1020, "params": {"num_sweeps": 10}}
    assert len(run(problems=as_problem(pairs), samplers={"dimod": sampler}).sampleset("model", "dimod")) == 1020


def test_a_dimod_sampler_takes_a_grid_of_params(run):
    sampler = {
        "class": "dwave.samplers:SimulatedAnnealingSampler",
        "reads": 50,
        "grid": {"params": {"num_sweeps": [1, 100]}},
    }
    table = run(problems=GLASS, samplers={"dimod": sampler}, metrics={"ground_state": {}}).table("ground_state")
    assert table["params.num_sweeps"].tolist() == [1, 100]
    assert table.e_mean[1] < table.e_mean[0]


def test_a_cloud_sampler_hidden_in_a_wrapper_is_refused(run, monkeypatch, tmp_path):
    Path("wrapper.py").write_text(
        "from dwave.system import DWaveSampler\n"
        "class Wrapper:\n    def __init__(self): self.child = DWaveSampler()\n    def sample(self, bqm): ..."
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(harness.InputError, match="outside qpu_budget"):
        run(problems=GLASS, samplers={"dimod": {"class": "wrapper:Wrapper"}})


@pytest.mark.parametrize(
    ("sample", "check"),
    [
        (lambda self, request: greedy(request, request.seed), "starts"),
        (lambda self, request: greedy(request, request.seed + self.reads), "more reads"),
    ],
)
def test_a_sampler_that_cannot_chain_or_grow_fails_its_check(sample, check):
    flawed = type("Flawed", (harness.ChainedSampler,), {"name": "flawed", "sample": sample, "__module__": __name__})
    with pytest.raises(AssertionError, match=f"\n{check}: "):
        harness.testing.check(flawed())


def test_a_class_from_the_script_itself_reaches_the_workers():
    Path("script.py").write_text(
        "import dimod, harness\n"
        "class Mine:\n"
        "    def sample(self, bqm): return dimod.SampleSet.from_samples_bqm(dict.fromkeys(bqm.variables, 1), bqm)\n"
        "samplers = {'dimod': {'class': '__main__:Mine', 'reads': 3}}\n"
        "results = harness.run({'problems': {'spin-glass': {}}, 'samplers': samplers}, report=False)\n"
        "print(results.table('jobs').reads[0])"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "3\n"

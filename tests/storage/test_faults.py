"""Long campaigns: kills, full disks, damage, concurrent runs and store care."""

import errno
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from helpers import GLASS, HARNESS, assert_same_tables, cli

SUITE = """
repeats = 40
[problems.rbm]
epochs = [5, 30]
[samplers.gibbs]
reads = 2000
k = 60
[samplers.sa]
reads = 2000
sweeps = 100
[metrics.valleys]
[metrics.misses]
"""
COMMAND = [*HARNESS, "run", "suite.toml", "--no-report"]


def records(folder="results"):
    return {path: path.stat().st_mtime_ns for path in Path(folder, "store/free").rglob("*.zip")}


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.005)


@pytest.fixture
def undisturbed():
    Path("suite.toml").write_text(SUITE)
    return harness.run("suite.toml", "undisturbed", report=False)


@pytest.mark.slow
def test_twenty_kills_lose_and_repeat_nothing(undisturbed):
    rng, kept = random.Random(0), {}
    for _ in range(20):
        with subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL) as process:
            goal = len(kept) + rng.randrange(10)
            wait_for(lambda goal=goal: len(records()) >= goal, process)
            time.sleep(rng.random() / 50)
            process.kill()
        before, kept = kept, records()
        assert before.items() <= kept.items()
    assert_same_tables(undisturbed, harness.run("suite.toml", report=False))
    assert kept.items() < records().items()


@pytest.mark.slow
def test_two_runs_at_once(undisturbed):
    processes = [subprocess.Popen([*COMMAND, "--set", f"name={name}"], stdout=subprocess.DEVNULL) for name in "aab"]
    assert [process.wait(600) for process in processes] == [0, 0, 0]
    for name in "ab":
        assert_same_tables(undisturbed, harness.load(f"results/{name}"))


@pytest.mark.parametrize("stuck", ["neal", "spinner"])
def test_ctrl_c_does_not_wait_for_a_sampler_that_would_never_return(stuck):
    Path("spinner.py").write_text(
        "import harness, itertools\n"
        "class Spinner(harness.Sampler):\n    name = 'spinner'\n    sweeps: int\n"
        "    def sample(self, request): max(itertools.repeat(0))  # holds the GIL\n"
        "@harness.hookimpl\ndef harness_samplers(): return [Spinner]"
    )
    Path("suite.toml").write_text(
        "plugins = ['spinner.py']\n[problems.spin-glass]\nsize = 20\n"
        f"[samplers.gibbs]\nreads = 5\n[samplers.{stuck}]\nsweeps = 10_000_000"
    )
    with subprocess.Popen([*COMMAND, "--workers", "1"], stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(records()) >= 3, process)
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert "Finished work is kept" in process.communicate(timeout=60)[1]  # no child holds the pipe open
    assert process.returncode == 130
    assert (
        " 0 chunks sampled"
        in cli("run", "suite.toml", "--no-report", "--set", f"samplers.{stuck}.enabled=false").stdout
    )


@pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
def test_a_full_disk_and_damaged_files(undisturbed, monkeypatch):
    room, replace = iter(range(50)), Path.replace

    def fill_up(path, target):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fill_up)
        with pytest.raises(harness.HarnessError, match=r"cannot write .*No space left on device"):
            harness.run("suite.toml", report=False)
    assert not list(Path("results").rglob("*.partial"))
    kept = sorted(records())
    for index, path in enumerate(kept[::2]):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes([data, data[:-40], b""][index % 3])
    assert cli("store", "verify").returncode == 1
    intact = {path: changed for path, changed in records().items() if path in kept[1::2]}
    assert_same_tables(undisturbed, harness.run("suite.toml", report=False))
    assert intact.items() < records().items()
    assert cli("store", "verify").returncode == 0


def test_prune_keeps_what_finished_runs_use(run):
    run(problems=GLASS, samplers={"sa": {}, "uniform": {}})
    results = run(problems=GLASS, samplers={"sa": {}})
    assert "used by no finished run" in cli("store", "list").stdout
    assert "Would remove 2 " in cli("store", "prune", "--dry-run").stdout
    assert "Removed 2 " in cli("store", "prune").stdout
    assert results.minima("glass", "sa").record.num_occurrences.sum() == 1000
    assert run(problems=GLASS, samplers={"sa": {}, "uniform": {}}).manifest["chunks"] == {"total": 2, "sampled": 1}


def test_a_newer_store_is_refused_untouched():
    Path("results/store").mkdir(parents=True)
    Path("results/store/format.json").write_text('{"format": 99}')
    Path("suite.toml").write_text(SUITE)
    for command in ["run", "suite.toml"], ["store", "prune", "--all"]:
        done = cli(*command)
        assert (done.returncode, "format 99" in done.stderr) == (2, True)
    assert [path.name for path in Path("results").rglob("*")] == ["store", "format.json"]


def test_a_store_of_format_1_opens_whole():
    """Every later release must pass this, with the fixture unchanged. Its paid reads came from the test server."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", "kept")
    assert cli("store", "verify", "kept/results").returncode == 0
    before = harness.load("kept/results/suite")
    stored = {
        (job["problem"], job["sampler"]): before.sampleset(job["problem"], job["sampler"])
        for job in before.manifest["jobs"]
    }
    for (problem, sampler), reads in stored.items():
        assert reads.record.energy == pytest.approx(before.bqm(problem).energies(reads))
        assert before.minima(problem, sampler).record.num_occurrences.sum() == 20
    assert before.table("valleys").reads.tolist() == [20] * 4
    assert cli("store", "prune", "--all", "kept/results").returncode == 0
    after = harness.run("kept/suite.toml", "kept/results", report=False)  # with no token and no budget
    assert all(after.sampleset(*job) == reads for job, reads in stored.items() if job[1] == "dwave")

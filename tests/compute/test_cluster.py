"""A Dask scheduler and two workers, on loopback."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest

import harness
from helpers import GLASS, assert_same_tables, cli

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")

LOCAL = """
import time
import numpy as np
import harness

class Slow(harness.Sampler):
    name = "slow"

    def sample(self, request):
        time.sleep(0.1)
        return np.random.default_rng(request.seed).choice([request.model.low, 1], (request.reads, len(request.model)))

@harness.hookimpl
def harness_samplers():
    return [Slow]
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(os.chdir, tmp_path_factory.mktemp("elsewhere"))
        yield client


@pytest.mark.slow
def test_dask_gives_the_local_tables_even_if_a_worker_is_killed(run, client):
    Path("slow.py").write_text(LOCAL)
    suite = {
        "plugins": ["slow.py"],
        "repeats": 6,
        "problems": {"rbm": {"epochs": [2, 4], "hidden": 14}} | GLASS,
        "samplers": {"gibbs": {}, "neal": {"sweeps": 5}, "slow": {}, "sa": {"after": "slow", "sweeps": 2}},
        "metrics": {"valleys": {}, "misses": {}, "ground_state": {}, "basins": {"limit": 2, "volume": False}},
    }
    victim = next(iter(client.run(os.getpid).values()))

    def kill_midway():
        while len(list(Path("cluster/store").rglob("*.zip"))) < 30:
            time.sleep(0.01)
        os.kill(victim, signal.SIGKILL)

    threading.Thread(target=kill_midway, daemon=True).start()
    remote = run(**suite, scheduler=client, out="cluster")
    assert not remote.failures
    assert victim not in client.run(os.getpid).values()
    assert_same_tables(run(**suite, workers=2), remote)


def test_the_command_takes_an_address(client):
    Path("suite.toml").write_text("[problems.spin-glass]\n[samplers.sa]\n[metrics.valleys]")
    with distributed.get_task_stream(client) as stream:
        assert cli("run", "suite.toml", "--no-report", "--scheduler", client.scheduler.address).returncode == 0
    assert any(task["key"].startswith("model-") for task in stream.data)


def test_a_worker_with_another_version_or_without_the_plugin(run, client, monkeypatch):
    from harness_plugins.samplers.uniform import Uniform

    monkeypatch.setattr(Uniform, "version", "2")
    failures = run(problems=GLASS, samplers={"uniform": {}}, scheduler=client).failures
    assert "has version 1 of the plugin 'uniform'" in failures[0]["error"]
    Path("extra.py").write_text(LOCAL)
    Path("extra-1.0.dist-info").mkdir()
    Path("extra-1.0.dist-info/METADATA").write_text("Name: extra\nVersion: 1.0\n")
    Path("extra-1.0.dist-info/entry_points.txt").write_text("[harness]\nextra = extra\n")
    Path("suite.toml").write_text("[problems.spin-glass]\n[samplers.slow]")
    done = cli("run", "suite.toml", "--no-report", "--scheduler", client.scheduler.address)
    assert (done.returncode, "lacks the plugin 'slow'" in done.stderr) == (1, True)


@pytest.mark.slow
def test_no_scheduler_is_a_plain_error(run):
    with pytest.raises(harness.InputError, match="no Dask scheduler answers"):
        run(problems=GLASS, samplers={"uniform": {}}, scheduler="tcp://127.0.0.1:9")

"""Tasks and workers: what they return, how they fail, and how they stop."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import Task, Workers
from harness.engine.scratch import scratch
from harness_plugins.problems.spin_glass import SpinGlass
from helpers import GLASS

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")


def test_a_result_is_the_same_computed_or_stored():
    record = {
        "pair": (1, 2),
        "map": {1: 2},
        3: np.float32(0.5),
        "array": np.arange(6).reshape(2, 3).T,
        "0d": np.array(1),
    }
    with scratch(SpinGlass()) as (context, _):
        first, second = (context.run(Task("key", lambda: record, on_driver=True)) for _ in range(2))
        with pytest.raises(harness.HarnessError, match=r"must return a dict .* not a tuple"):
            context.run(Task("other", lambda: (1, 2), on_driver=True))
    assert repr(first) == repr(second)
    assert (first["map"], first["array"].flags.writeable) == ({"1": 2}, False)


@pytest.mark.parametrize("safe", [True, False])
@pytest.mark.parametrize("method", ["landscapes", "select", "prepare", "sample", "measure", "findings"])
def test_sys_exit_fails_only_its_plugin(run, method, safe):
    kind, base = {"landscapes": ("problems", harness.Problem)}.get(method) or (
        ("metrics", harness.Metric) if method in ("measure", "findings") else ("samplers", harness.Sampler)
    )
    body = {"name": "exits", "thread_safe": safe, "__module__": __name__, "measure": lambda *_: ()}
    plugin = type("Exits", (base,), body | {method: lambda *_: sys.exit(0)})
    suite = {"problems": dict(GLASS), "samplers": {"uniform": {}}, "metrics": {"valleys": {}}}
    suite[kind]["exits"] = {}
    results = run(**suite, classes=[plugin])
    (fault,) = [failure["error"] for failure in results.failures] + results.faults
    assert fault.endswith("it called sys.exit(0)")
    assert results.table("valleys").sampler.tolist() == ["uniform"]


def test_a_job_that_takes_long_is_named(run, monkeypatch, caplog):
    class Stuck(harness.Sampler):
        name = "stuck"
        thread_safe = True

        def sample(self, request):
            for _ in range(3000):
                if "stuck (plugin 'stuck') on glass, repeat 0" in caplog.text:
                    return np.ones((request.reads, 30))
                time.sleep(0.01)
            return None

    monkeypatch.setattr("harness.compute.log.PATIENCE", 0.1)
    assert not run(problems=GLASS, samplers={"stuck": {}}, classes=[Stuck]).failures


@pytest.mark.parametrize("count", [1, 3])
def test_nested_work_shares_one_pool(count):
    threads = set()

    def inner(item):
        threads.add(threading.get_ident())
        time.sleep(0.002)
        return item

    with Workers(count) as workers:
        assert workers.each(lambda n: sum(workers.each(inner, range(n))), [100, 3, 0]) == [4950, 3, 0]
        with pytest.raises(ZeroDivisionError):
            workers.each(lambda n: workers.each(lambda m: 1 / m, range(n)), [1, 2])
    assert len(threads) == count


ENDLESS = {
    "run": "harness.run({'problems': {'spin-glass': {'size': 20}}, 'samplers': "
    "{'sa': {'sweeps': sweeps, 'reads': 16}}}, report=False)",
    "drop-in": "AnnealingSampler().sample(bqm, num_sweeps=sweeps, num_reads=16)",
    "as_dimod": "harness.as_dimod('sa', sweeps=sweeps).sample(bqm, num_reads=16)",
}


@pytest.mark.slow
@pytest.mark.parametrize("call", ENDLESS)
def test_ctrl_c_ends_a_program_in_the_middle_of_a_chunk_of_many_minutes(call):
    Path("script.py").write_text(
        "import dimod, harness\nfrom harness_plugins import AnnealingSampler\n"
        "bqm = dimod.generators.gnm_random_bqm(8000, 8000, 'SPIN')\n"
        f"for sweeps in (1, 10**7):\n    {ENDLESS[call]}\n    print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(2)
        os.kill(process.pid, signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT

"""What a sampler is charged. Each stand-in spends a known time, however fast or busy the machine is."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import harness
from harness.compute import clock as timing
from helpers import GLASS, as_problem, random_model

SPENT = 0.3
pytestmark = pytest.mark.skipif(timing.CLOCK != "active", reason="only Linux tells waiting for a core from sleeping")


def spender(how, safe):
    class Spender(harness.Sampler):
        name = "spender"
        thread_safe = safe

        def sample(self, request):
            def spin(seconds):
                stop = time.thread_time() + seconds
                while time.thread_time() < stop:
                    pass

            if how == "spin":
                spin(SPENT)
            elif how == "sleep":
                time.sleep(SPENT)
            else:
                with ThreadPoolExecutor(1) as pool:
                    for _ in range(100):
                        pool.submit(spin, SPENT / 100).result()
            return np.ones((request.reads, len(request.model)))

    return Spender


def seconds(run, how, safe):
    results = run(problems=GLASS, samplers={"spender": {}}, repeats=4, workers=4, classes=[spender(how, safe)])
    jobs = results.table("jobs")
    assert (set(jobs.clock), set(jobs.machine)) == ({"active"}, {timing.machine()})
    return jobs.seconds.to_numpy()


@pytest.mark.parametrize("safe", [True, False])
@pytest.mark.parametrize("how", ["spin", "sleep"])
def test_equal_code_gets_equal_time_beside_other_workers(run, how, safe):
    assert seconds(run, how, safe) == pytest.approx(SPENT, rel=0.25)


@pytest.mark.parametrize("safe", [True, False])
def test_threads_of_its_own_are_charged(run, safe):
    assert (seconds(run, "threads", safe) > 0.75 * SPENT).all()


def test_stored_times_keep_their_machine(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(timing, "machine", lambda: "another")
        first = run(problems=GLASS, samplers={"sa": {}}).table("jobs")
    results = run(problems=GLASS, samplers={"sa": {}, "uniform": {}}, metrics={"ground_state": {}})
    assert results.table("jobs").machine.tolist() == ["another", timing.machine()]
    assert "unlike machines" in results.manifest["notes"][0]
    row = results.table("ground_state").iloc[0]
    assert (row.seconds, row.clock) == (first.seconds[0], "active")
    assert row.tts99 == pytest.approx(row.seconds / 1000 * max(1, np.log(0.01) / np.log1p(-row.p_gs)))


def test_neal_is_called_once_where_its_set_up_is_dear(run):
    neal = {"class": "dwave.samplers:SimulatedAnnealingSampler", "reads": 1200, "params": {"num_sweeps": 1}}
    results = run(
        problems=as_problem(random_model(300)), samplers={"neal": {"reads": 160, "sweeps": 100}, "dimod": neal}
    )
    assert results.manifest["chunks"]["total"] == 2

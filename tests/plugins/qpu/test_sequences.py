"""Random sequences of edits, reruns, kills and service faults, against a server that keeps five problems."""

import random
from collections import Counter
from pathlib import Path

import pytest

import sapi
from harness import InputError
from harness.engine import journal
from harness.storage.store import Store
from harness_plugins.qpu.device import machine_of
from harness_plugins.samplers.dwave import DWave
from helpers import as_problem, random_rbm

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
EDITS = {
    "reads": [4, 6, 10, 16],
    "anneal_time": [None, 20, 50],
    "solver": [None, None, "Mock_system1", "Mock_system2"],
    "clamp": ["eliminate", "field"],
    "chain_break": ["majority", "discard"],
}
FAULTS = ["drop", 429, 500, 503]


class Killed(BaseException):
    """Nothing catches it, so the store is left as kill -9 would leave it."""


class Story:
    def __init__(self, seed, server, run, monkeypatch):
        self.rng, self.server, self.run, self.monkeypatch = random.Random(seed), server, run, monkeypatch
        self.keys, self.repeats = {"plugin": "dwave", "reads": 6, "gauges": seed % 2 * 2}, 1
        self.store, self.written_off, self.most = Path("results/store"), Counter(), Counter()

    def disturb(self):
        rng, server = self.rng, self.server
        event = rng.choice(
            ["edit"] * 4 + ["fault"] * 3 + ["repeats", "poll", "strangers", "rename", "graph", "offline"]
        )
        soon = server.submissions + rng.randrange(3)
        if event == "edit":
            key = rng.choice(list(EDITS))
            self.keys[key] = rng.choice(EDITS[key])
        elif event == "repeats":
            self.repeats = rng.randint(1, 4)
        elif event == "fault":
            server.faults[soon] = rng.choice([*FAULTS, ("during", lambda: server.add_strangers(rng.choice([1, 5])))])
        elif event == "poll":
            server.get_errors = [502] * rng.choice([1, 6])
        elif event == "strangers":
            server.add_strangers(rng.randint(1, 6))
        elif event == "rename":
            server.faults[soon] = "first", lambda: server.rename(f"Mock_system1.{soon}")
        elif event == "graph":
            server.change_graph(server.solver["properties"]["qubits"][-1], f"0{soon}cc")
        else:
            server.offline ^= {rng.choice(server.solvers)["identity"]["name"]}

    def attempt(self, budget, kill_at=None):
        """Run once; the run is killed before or after one of its paid writes."""
        write, left = Store.write, iter(range(kill_at or 10**9))

        def dying(store, name, record):
            for step in (lambda: None, lambda: write(store, name, record)):
                result = step()
                if name.startswith("paid/calls") and next(left, None) is None:
                    raise Killed
            return result

        before = self.server.seconds
        with self.monkeypatch.context() as patch:
            patch.setattr(Store, "write", dying)
            try:
                suite = {"problems": self.problems, "samplers": {"qpu": self.keys}, "repeats": self.repeats}
                results = self.run(**suite, qpu_budget=budget)
            except (Killed, InputError):
                results = None
        assert self.server.seconds - before <= budget
        return results

    def check(self, results):
        entries = [
            entry
            for store in [Store(self.store)]
            for folder in store.inside(journal.CALLS)
            for entry in journal.Shelf(store, folder).entries
        ]
        alive = {entry.label for entry in entries if entry.state is not journal.State.VOID}
        for label, times in Counter(problem["label"] for problem in self.server.charged).items():
            assert times <= (label in alive) + self.written_off[label]  # neither charged twice, nor lost
        # What the server itself saw: never more reads of one kind than the most that were asked for.
        sent = Counter()
        for problem in self.server.charged:
            kind = machine_of(problem["solver"]["name"]), problem["params"].get("annealing_time", 20)
            sent[kind] += problem["params"]["num_reads"]
        for (_, time), reads in sent.items():
            asked = sum(most for (its_time, _), most in self.most.items() if its_time == time)
            assert reads <= asked + 16 * self.written_off.total()
        if results is not None:
            names = [job["info"]["solver"] for job in results.manifest["jobs"]]
            machines = {machine_of(one) for name in names for one in ([name] if isinstance(name, str) else name)}
            assert len(machines) <= 1
            assert machines <= {self.keys.get("solver") or next(iter(machines), None)}
            assert all(job["reads"] + job["discarded"] == self.keys["reads"] for job in results.manifest["jobs"])
        return entries

    def step(self, budget, kill_at=None):
        for repeat in range(self.repeats):
            kind = self.keys.get("anneal_time") or 20, repeat
            self.most[kind] = max(self.most[kind], self.keys["reads"])
        results = self.attempt(budget, kill_at)
        self.check(results)
        advice = (
            [failure["error"] for failure in results.failures if "write-off" in failure["error"]] if results else []
        )
        if advice:
            entry = journal.write_off(Store(self.store), advice[0].partition("write-off ")[2].split()[0])
            assert entry.label not in {problem["label"] for problem in self.server.problems.values()}
            self.written_off[entry.label] += 1
        return results

    def play(self):
        self.problems = as_problem(random_rbm(2, 2))
        for _ in range(6):
            self.disturb()
            self.step(self.rng.choice([0.04, 1, 1, 1]), self.rng.choice([None, None, self.rng.randint(1, 12)]))
        self.server.faults.clear()
        self.server.get_errors, self.server.offline = [], set()
        assert any(not self.step(1).failures for _ in range(4))
        bought = len(self.server.charged)
        self.monkeypatch.delenv("DWAVE_API_TOKEN")
        assert (self.step(0).failures, len(self.server.charged)) == ([], bought)


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 200))])
def test_nothing_is_charged_twice_or_lost(serve, run, monkeypatch, seed):
    monkeypatch.setattr(DWave, "thread_safe", True)  # worker processes would take most of the time
    monkeypatch.setattr("harness.compute.workers.Workers._in_process", lambda _, function, args, __: function(*args))
    server = serve(sapi.pegasus(2), sapi.pegasus(2, missing=0.05, name="Mock_system2", graph_id="01zz"))
    server.kept = 5
    Story(seed, server, run, monkeypatch).play()

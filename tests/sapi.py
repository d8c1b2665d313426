"""A solver API on loopback that enforces a QPU's limits, counts charges and injects faults."""

import base64
import json
import threading
import uuid
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import dwave.graphs
import numpy as np
from dwave.system.coupling_groups import coupling_groups
from dwave.system.samplers.dwave_sampler import qpu_graph

from harness import Model, unpack
from harness_plugins.chains import Chains

TOKEN = "TEST-0123456789abcdef-secret"
PROGRAMMING, READOUT, DELAY = 15_000, 200, 20  # µs


def pegasus(size=4, missing=0.0):
    """A solver with Advantage's limits."""
    graph = dwave.graphs.pegasus_graph(size)
    graph.remove_nodes_from(np.random.default_rng(1).permutation(sorted(graph))[: round(missing * len(graph))].tolist())
    timing = dict.fromkeys(
        [
            f"reverse_annealing_{how}_reinit_{what}_time_delta"
            for how in ("with", "without")
            for what in ("prog", "delay")
        ],
        0,
    )
    timing |= {
        "version": "1.0.0",
        "typical_programming_time": PROGRAMMING - 1000,
        "default_programming_thermalization": 1000,
        "default_annealing_time": 20,
        "readout_time_model": "pwl_linear",
        "readout_time_model_parameters": [0, 6000, READOUT, READOUT],
        "qpu_delay_time_per_sample": DELAY,
        "default_readout_thermalization": 0,
        "decorrelation_max_nominal_anneal_time": 2000,
        "decorrelation_time_range": [500, 10000],
    }
    properties = {
        "category": "qpu",
        "num_qubits": 24 * size * (size - 1),
        "qubits": sorted(graph),
        "couplers": sorted(map(sorted, graph.edges)),
        "topology": {"type": "pegasus", "shape": [size]},
        "supported_problem_types": ["ising", "qubo"],
        "parameters": dict.fromkeys(
            ["num_reads", "annealing_time", "anneal_schedule", "auto_scale", "answer_mode"], ""
        ),
        "h_range": [-4, 4],
        "j_range": [-1, 1],
        "extended_j_range": [-2, 1],
        "per_qubit_coupling_range": [-18, 15],
        "num_reads_range": [1, 10_000],
        "annealing_time_range": [0.5, 2000],
        "default_annealing_time": 20,
        "max_anneal_schedule_points": 12,
        "problem_run_duration_range": [0, 1_000_000],
        "problem_timing_data": timing,
    }
    return {
        "identity": {"name": "Mock_system1", "version": {"graph_id": "01aa"}},
        "description": "",
        "properties": properties,
    }


def _encoded(values, dtype):
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


class Server:
    def __init__(self, solver):
        self.solver, self.problems, self.requests = solver, {}, 0
        self.online, self.surcharge, self.lookups_fail, self.held = True, 1.0, False, False
        self.faults = {}
        """For the nth submission, from 0: an HTTP status, "drop", or (when, function) to call."""
        self.submissions = 0
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"api": self}))
        self.url = f"http://127.0.0.1:{self._http.server_port}/"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    @property
    def charged(self):
        return [problem for problem in self.problems.values() if problem["status"] == "COMPLETED"]

    @property
    def seconds(self):
        return sum(problem["answer"]["timing"]["qpu_access_time"] for problem in self.charged) / 1e6

    def change_graph(self, lost_qubit):
        properties = self.solver["properties"]
        properties["qubits"] = [qubit for qubit in properties["qubits"] if qubit != lost_qubit]
        properties["couplers"] = [pair for pair in properties["couplers"] if lost_qubit not in pair]
        self.solver["identity"] = {"name": self.solver["identity"]["name"], "version": {"graph_id": "02bb"}}

    def _access_time(self, qubits, params):
        data = self.solver["properties"]["problem_timing_data"]
        knots = np.reshape(data["readout_time_model_parameters"], (2, -1))
        linear = data["readout_time_model"] == "pwl_linear"
        readout = np.interp(qubits, *knots) if linear else 10 ** np.interp(np.log10(qubits), *knots)
        anneal = params["anneal_schedule"][-1][0] if "anneal_schedule" in params else params.get("annealing_time", 20)
        each = anneal + readout + data["qpu_delay_time_per_sample"]
        return anneal, data["typical_programming_time"] + 1000 + params["num_reads"] * each

    def _violation(self, submitted, h, j):
        properties, params = self.solver["properties"], submitted["params"]
        anneal, access = self._access_time(len(h), params)
        if "per_group_coupling_range" in properties:
            graph = qpu_graph("zephyr", properties["topology"]["shape"], properties["qubits"], properties["couplers"])
            sums = [sum(j.get(tuple(sorted(pair)), 0) for pair in group) for group in coupling_groups(graph)]
        else:
            sums = np.bincount(np.ravel(list(j)).astype(int), np.repeat(list(j.values()), 2))
        for name, values in {
            "h_range": list(h.values()),
            "extended_j_range": list(j.values()),
            "per_group_coupling_range": sums,
            "per_qubit_coupling_range": sums,
            "num_reads_range": [params["num_reads"]],
            "annealing_time_range": [anneal],
            "problem_run_duration_range": [access],
        }.items():
            low, high = properties.get(name, (-np.inf, np.inf))
            if not all(low <= value <= high for value in values):
                return f"outside {name}"
        return None if params.get("auto_scale") is False else "these tests expect auto_scale off"

    def accept(self, submitted):
        if submitted["solver"] != self.solver["identity"]:
            return {"error_code": 404, "error_msg": "Solver does not exist"}
        properties = self.solver["properties"]
        lin, quad = (np.frombuffer(base64.b64decode(submitted["data"][part])) for part in ("lin", "quad"))
        h = {qubit: bias for qubit, bias in zip(properties["qubits"], lin, strict=True) if not np.isnan(bias)}
        pairs = [tuple(sorted(pair)) for pair in properties["couplers"] if pair[0] in h and pair[1] in h]
        j = dict(zip(pairs, quad, strict=True))
        problem = {
            "id": str(uuid.uuid4()),
            "type": submitted["type"],
            "solver": submitted["solver"],
            "label": submitted.get("label"),
            "submitted_on": "2026-01-01T00:00:00Z",
            "status": "COMPLETED",
        }
        if fault := self._violation(submitted, h, j):
            problem |= {"status": "FAILED", "error_message": fault}
        else:
            problem |= {
                "answer": self._anneal(h, j, submitted["params"]),
                "h": h,
                "j": j,
                "params": submitted["params"],
            }
        self.problems[problem["id"]] = problem
        return self.status(problem)

    def _anneal(self, h, j, params):
        qubits, reads = sorted(h), params["num_reads"]
        ends = np.searchsorted(qubits, np.reshape(list(j), (-1, 2))).T
        model = Model.from_arrays("SPIN", [h[qubit] for qubit in qubits], (*ends, list(j.values())))
        states = Chains(model).run(np.geomspace(0.3, 4, 30), len(self.problems), range(reads), reads, heat_bath=True)
        states, counts = np.unique(states, axis=0, return_counts=True)
        return {
            "format": "qp",
            "num_variables": self.solver["properties"]["num_qubits"],
            "active_variables": _encoded(qubits, "<i4"),
            "num_occurrences": _encoded(counts, "<i4"),
            "energies": _encoded(model.energies(states), "<f8"),
            "solutions": _encoded(np.packbits(unpack(states, len(qubits)), axis=1), "u1"),
            "timing": {"qpu_access_time": self._access_time(len(h), params)[1] * self.surcharge},
        }

    def status(self, problem, answer=False):
        hidden = {"h", "j", "params"} | ({"answer"} if self.held or not answer else set())
        return {key: value for key, value in problem.items() if key not in hidden} | (
            {"status": "PENDING"} if self.held else {}
        )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, body, kind="problems", code=200):
        data = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", f"application/vnd.dwave.sapi.{kind}+json; version=3.0.0")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _error(self, code):
        # A careless service, which repeats the token in its error.
        self._reply({"error_code": code, "error_msg": f"refused {self.headers['X-Auth-Token']}"}, code=code)

    def do_GET(self):
        api, url = self.api, urlsplit(self.path)
        api.requests += 1
        parts, query = unquote(url.path).strip("/").split("/"), parse_qs(url.query)
        solver = api.solver | {"status": "ONLINE" if api.online else "OFFLINE", "avg_load": 0}
        if self.headers["X-Auth-Token"] != TOKEN:
            self._error(401)
        elif parts == ["solvers", "remote"]:
            self._reply([solver], "solver-definition-list")
        elif parts[0] == "solvers" and parts[2].partition(";")[0] == solver["identity"]["name"]:
            self._reply(solver, "solver-definition")
        elif parts == ["problems"] and "label" in query:
            if api.lookups_fail:
                self._error(403)
            else:
                self._reply([api.status(one) for one in api.problems.values() if query["label"][0] in one["label"]])
        elif parts == ["problems"] and set(ids := query["id"][0].split(",")) <= api.problems.keys():
            self._reply([api.status(api.problems[one]) for one in ids])
        elif parts[0] == "problems" and parts[-1] in api.problems:
            self._reply(api.status(api.problems[parts[1]], answer=True), "problem")
        else:
            self._error(404)

    def do_POST(self):
        api = self.api
        body = json.loads(zlib.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
        fault = api.faults.pop(api.submissions, None)
        api.submissions += 1
        when, action = fault if isinstance(fault, tuple) else (None, None)
        if when == "before":
            action()
            return
        if fault == 429:
            self._error(429)
            return
        statuses = [api.accept(submitted) for submitted in body]
        if when == "during":
            action()
        elif fault == 500:  # the worse case: it was taken all the same
            self._error(500)
        elif fault != "drop":
            api.held |= when == "after"
            self._reply(statuses)
            if when == "after":
                threading.Timer(0.5, action).start()

"""A solver API on loopback that enforces a QPU's limits, counts charges and injects faults."""

import base64
import datetime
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

from harness import Model, pack, unpack
from harness_plugins.chains import Chains

TOKEN = "TEST-0123456789abcdef-secret"
PROGRAMMING, READOUT, DELAY = 15_000, 200, 20  # µs
PARAMETERS = ["num_reads", "annealing_time", "anneal_schedule", "auto_scale", "initial_state", "reinitialize_state"]
PARAMETERS += ["programming_thermalization", "readout_thermalization", "reduce_intersample_correlation"]


def pegasus(size=4, missing=0.0, name="Mock_system1", graph_id="01aa"):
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
        "reverse_annealing_with_reinit_prog_time_delta": 300,
        "reverse_annealing_with_reinit_delay_time_delta": 7,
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
        "parameters": dict.fromkeys(PARAMETERS, ""),
        "programming_thermalization_range": [0, 10_000],
        "readout_thermalization_range": [0, 10_000],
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
        "identity": {"name": name, "version": {"graph_id": graph_id}},
        "description": "",
        "properties": properties,
    }


def now():
    return datetime.datetime.now(datetime.UTC).isoformat()


def _encoded(values, dtype):
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


class Server:
    def __init__(self, *solvers):
        self.solvers, self.offline = list(solvers), set()
        self.history, self.kept, self.forgotten = {}, 1000, set()
        self.requests, self.surcharge, self.lookups_fail, self.held = 0, 1.0, False, False
        self.seconds_left, self.gone_status, self.regions = np.inf, 404, {}
        self.get_errors = []
        """HTTP statuses with which the next requests for a problem are answered."""
        self.faults = {}
        """For the nth submission, from 0: an HTTP status, "drop", or (when, function) to call.

        The request dies if the function is called "before" or "during" it, but not "first" or "after".
        """
        self.submissions = 0
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"api": self}))
        self.url = f"http://127.0.0.1:{self._http.server_port}/"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    @property
    def solver(self):
        return self.solvers[0]

    @property
    def problems(self):
        """Those that it still has."""
        return {id_: one for id_, one in list(self.history.items())[-self.kept :] if id_ not in self.forgotten}

    @property
    def charged(self):
        return [problem for problem in self.history.values() if problem["status"] == "COMPLETED" and "h" in problem]

    def add_strangers(self, count):
        """Problems from the user's other programs."""
        for _ in range(count):
            problem = {"id": str(uuid.uuid4()), "type": "ising", "solver": self.solver["identity"], "label": None}
            self.history[problem["id"]] = problem | {"status": "COMPLETED", "submitted_on": now()}

    def rename(self, name):
        self.solver["identity"] = self.solver["identity"] | {"name": name}

    @property
    def seconds(self):
        return sum(problem["answer"]["timing"]["qpu_access_time"] for problem in self.charged) / 1e6

    def change_graph(self, lost_qubit, graph_id="02bb"):
        properties = self.solver["properties"]
        properties["qubits"] = [qubit for qubit in properties["qubits"] if qubit != lost_qubit]
        properties["couplers"] = [pair for pair in properties["couplers"] if lost_qubit not in pair]
        self.solver["identity"] = {"name": self.solver["identity"]["name"], "version": {"graph_id": graph_id}}

    def _access_time(self, solver, qubits, params):
        data = solver["properties"]["problem_timing_data"]
        knots = np.reshape(data["readout_time_model_parameters"], (2, -1))
        linear = data["readout_time_model"] == "pwl_linear"
        readout = np.interp(qubits, *knots) if linear else 10 ** np.interp(np.log10(qubits), *knots)
        anneal = params["anneal_schedule"][-1][0] if "anneal_schedule" in params else params.get("annealing_time", 20)
        wait = params.get("readout_thermalization", 0)
        if params.get("reduce_intersample_correlation"):
            wait = max(wait, 500 + anneal * (10_000 - 500) / 2000)
        once = data["typical_programming_time"] + params.get("programming_thermalization", 1000)
        each = anneal + readout + data["qpu_delay_time_per_sample"] + wait
        if "initial_state" in params:
            how = "with" if params.get("reinitialize_state", True) else "without"
            once += data[f"reverse_annealing_{how}_reinit_prog_time_delta"]
            each += data[f"reverse_annealing_{how}_reinit_delay_time_delta"]
        return anneal, once + params["num_reads"] * each

    def _violation(self, solver, params, h, j):
        properties = solver["properties"]
        anneal, access = self._access_time(solver, len(h), params)
        schedule, state = params.get("anneal_schedule", [[0, 0]]), params.get("initial_state")
        if any(time != round(time, 2) for time, _ in schedule) or (schedule[0][1] == 1) != (state is not None):
            return "a bad schedule"
        if state and [value in (-1, 1) for value in state] != [q in h for q in range(properties["num_qubits"])]:
            return "a bad initial_state"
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
        solver = next((one for one in self.solvers if one["identity"] == submitted["solver"]), None)
        if self.seconds >= self.seconds_left:
            return {"error_code": 403, "error_msg": "Problem not accepted: insufficient remaining solver access time"}
        if solver is None or solver["identity"]["name"] in self.offline:
            return {"error_code": 404, "error_msg": "Solver does not exist"}
        properties = solver["properties"]
        lin, quad = (np.frombuffer(base64.b64decode(submitted["data"][part])) for part in ("lin", "quad"))
        h = {qubit: bias for qubit, bias in zip(properties["qubits"], lin, strict=True) if not np.isnan(bias)}
        pairs = [tuple(sorted(pair)) for pair in properties["couplers"] if pair[0] in h and pair[1] in h]
        j = dict(zip(pairs, quad, strict=True))
        problem = {
            "id": str(uuid.uuid4()),
            "type": submitted["type"],
            "solver": submitted["solver"],
            "label": submitted.get("label"),
            "submitted_on": now(),
            "status": "COMPLETED",
        }
        if fault := self._violation(solver, submitted["params"], h, j):
            problem |= {"status": "FAILED", "error_message": fault}
        else:
            problem |= {
                "answer": self._anneal(solver, h, j, submitted["params"]),
                "h": h,
                "j": j,
                "params": submitted["params"],
            }
        self.history[problem["id"]] = problem
        return self.status(problem)

    def _anneal(self, solver, h, j, params):
        qubits, reads = sorted(h), params["num_reads"]
        ends = np.searchsorted(qubits, np.reshape(list(j), (-1, 2))).T
        model = Model.from_arrays("SPIN", [h[qubit] for qubit in qubits], (*ends, list(j.values())))
        states = Chains(model).run(np.geomspace(0.3, 4, 30), len(self.history), range(reads), reads, heat_bath=True)
        states, counts = np.unique(states, axis=0, return_counts=True)
        order = np.argsort(model.energies(states))
        states, counts = states[order], counts[order]
        if "initial_state" in params:  # it stays where it starts, and answers with raw rows
            states = pack(np.tile([params["initial_state"][qubit] for qubit in qubits], (reads, 1)))
        answer = {
            "format": "qp",
            "num_variables": solver["properties"]["num_qubits"],
            "active_variables": _encoded(qubits, "<i4"),
            "num_occurrences": _encoded(counts, "<i4"),
            "energies": _encoded(model.energies(states), "<f8"),
            "solutions": _encoded(np.packbits(unpack(states, len(qubits)), axis=1), "u1"),
            "timing": {"qpu_access_time": self._access_time(solver, len(h), params)[1] * self.surcharge},
        }
        if "initial_state" in params:
            del answer["num_occurrences"]
        return answer

    def status(self, problem, answer=False):
        hidden = {"h", "j", "params"} | ({"answer"} if self.held or not answer else set())
        return {key: value for key, value in problem.items() if key not in hidden} | (
            {"status": "PENDING"} if self.held else {}
        )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, body, kind="problems", code=200, media=None):
        data = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/vnd.dwave." + (media or f"sapi.{kind}+json; version=3.0.0"))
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
        solvers = {
            name: one | {"status": "OFFLINE" if name in api.offline else "ONLINE", "avg_load": 0}
            for one in api.solvers
            for name in [one["identity"]["name"]]
        }
        problems, ids = api.problems, query["id"][0].split(",") if "id" in query else parts[1:]
        if parts == ["regions"] and api.regions:
            regions = [{"code": code, "name": code, "endpoint": url} for code, url in api.regions.items()]
            self._reply(regions, "regions", media="metadata.regions+json; version=1.0.0")
        elif self.headers["X-Auth-Token"] != TOKEN:
            self._error(401)
        elif parts == ["solvers", "remote"]:
            self._reply(list(solvers.values()), "solver-definition-list")
        elif parts[0] == "solvers" and (name := parts[2].partition(";")[0]) in solvers:
            self._reply(solvers[name], "solver-definition")
        elif parts[0] != "problems":
            self._error(404)
        elif not ids and api.lookups_fail:
            self._error(403)
        elif not ids:
            self._reply(
                [api.status(one) for one in problems.values() if query.get("label", [""])[0] in (one["label"] or "")]
            )
        elif api.get_errors and "timeout" not in query:  # Ocean's own polling has a timeout, and is left alone
            self._error(api.get_errors.pop())
        elif not set(ids) <= problems.keys():
            self._error(api.gone_status)
        elif "id" in query:
            self._reply([api.status(problems[one]) for one in ids])
        else:
            self._reply(api.status(problems[parts[1]], answer=True), "problem")

    def do_POST(self):
        api = self.api
        body = json.loads(zlib.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
        fault = api.faults.pop(api.submissions, None)
        api.submissions += 1
        when, action = fault if isinstance(fault, tuple) else (None, None)
        if when in ("before", "first"):
            action()
            if when == "before":
                return
        if fault in (429, 503):
            self._error(fault)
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

"""`qpu-sim`: a simulated annealer behind the same embedding, scaling and unembedding as `dwave`."""

import dataclasses
import functools

import numpy as np

import harness
from harness import Array, Context, Landscape, Model, Reads, Record, Request, Task, kernels
from harness_plugins import chains
from harness_plugins.qpu import programming
from harness_plugins.qpu.device import Device
from harness_plugins.qpu.embedding import embed, given_embedding
from harness_plugins.qpu.program import Program
from harness_plugins.qpu.settings import QpuSampler

_MK_PER_GHZ = 47.9924

# A(s) and B(s) in GHz at s = 0, 0.05 … 1, from D-Wave's published standard-anneal schedules.
# fmt: off
_ADVANTAGE_SYSTEM4 = (
    [9.84, 6.42, 4.46, 3.21, 2.33, 1.68, 1.19, 0.809, 0.509, 0.292, 0.147,
     0.0629, 0.0223, 0.00639, 0.00152, 2.9e-4, 4.28e-5, 4.84e-6, 4.16e-7, 2.62e-8, 1.24e-9],
    [0.259, 0.396, 0.562, 0.756, 0.979, 1.23, 1.51, 1.82, 2.16, 2.53, 2.93,
     3.35, 3.8, 4.29, 4.8, 5.34, 5.91, 6.51, 7.14, 7.79, 8.48],
)
_ADVANTAGE2_SYSTEM1 = (
    [11.3, 7.81, 5.71, 4.3, 3.28, 2.51, 1.89, 1.38, 0.964, 0.627, 0.372,
     0.195, 0.0892, 0.035, 0.0117, 0.00331, 7.84e-4, 1.54e-4, 2.48e-5, 3.22e-6, 3.3e-7],
    [0.558, 0.805, 1.09, 1.41, 1.77, 2.17, 2.62, 3.13, 3.7, 4.34, 5.04,
     5.8, 6.61, 7.46, 8.36, 9.3, 10.3, 11.3, 12.4, 13.6, 14.7],
)
# fmt: on


def _working_graph(topology: str, size: int, missing: float) -> Record:
    import dwave.graphs

    graph = getattr(dwave.graphs, f"{topology}_graph")(size)
    qubits = np.random.default_rng(0).permutation(sorted(graph))
    graph.remove_nodes_from(qubits[: round(missing * len(qubits))].tolist())
    return {"qubits": np.array(graph.nodes), "couplers": np.array(graph.edges)}


def _device(topology: str, size: int, graph: Record) -> Device:
    """The limits of Advantage2 for Zephyr, else of Advantage."""
    zephyr = topology == "zephyr"
    properties = {
        "topology": {
            "type": topology,
            "shape": {"pegasus": [size], "zephyr": [size, 4], "chimera": [size, size, 4]}[topology],
        },
        "h_range": [-6, 6] if zephyr else [-4, 4],
        "extended_j_range": [-2, 1],
        "per_group_coupling_range" if zephyr else "per_qubit_coupling_range": [-13, 10] if zephyr else [-18, 15],
        "annealing_time_range": [0.5, 2000],
        "default_annealing_time": 20,
        "max_anneal_schedule_points": 12,
        "programming_thermalization_range": [0, 10_000],
        "readout_thermalization_range": [0, 10_000],
    }
    return Device(f"the simulated {topology.capitalize()} {size}", properties | graph)


@functools.lru_cache(maxsize=1)
def _whole_device(topology: str, size: int, missing: float, context: Context) -> Device:
    arguments = topology, size, missing
    return _device(
        topology, size, context.run(Task(harness.digest("working graph", arguments), _working_graph, arguments))
    )


_embed = functools.lru_cache(maxsize=1)(embed)  # clamped images follow one another, and share a model


class SimulatedQpu(QpuSampler):
    """A simulated QPU: classical spin-vector Monte Carlo on the embedded problem. It needs no account."""

    name = "qpu-sim"
    thread_safe = True
    simulated = True
    drifts = True
    example = {"simulation": {"size": 4}}

    @property
    def _shape(self) -> tuple[str, int]:
        solver = (self.solver or "").lower()
        named = (
            "zephyr" if solver.startswith("advantage2") else "chimera" if solver.startswith("dw_2000q") else "pegasus"
        )
        topology = self.simulation.topology or named
        return topology, self.simulation.size or (12 if topology == "zephyr" else 16)

    @property
    def device(self) -> Device:
        """The device without its graph, which only the embedding needs."""
        return _device(*self._shape, {})

    def fields(self) -> tuple[Array, Array]:
        """A(s) / 2kT and B(s) / 2kT for each sweep."""
        times, points = np.transpose(programming.checked_schedule(self, self.device))
        sweeps = max(1, round(times[-1] * self.simulation.sweeps_per_us))
        s = np.interp(np.linspace(0, times[-1], sweeps + 1)[1:], times, points)
        zephyr = self._shape[0] == "zephyr"
        beta = _MK_PER_GHZ / (self.simulation.temperature or (20 if zephyr else 15.4))
        driver, problem = (
            np.exp(np.interp(s, np.linspace(0, 1, len(curve)), np.log(curve))) * beta / 2
            for curve in (_ADVANTAGE2_SYSTEM1 if zephyr else _ADVANTAGE_SYSTEM4)
        )
        return driver, problem

    def program(self, landscape: Landscape, embedding: Record, seed: int) -> tuple[Program, list[Array], float]:
        """With its gauges and its scale."""
        layout = programming.lay_out(self, landscape, embedding)
        gauges = programming.gauges_of(self, len(layout.qubits), seed)
        scale = self.scale or programming.default_scale(self, layout, self.device, gauges)
        return programming.checked_program(layout, self.device, gauges, scale), gauges, scale

    def prepare(self, landscape: Landscape, context: Context) -> Record:
        programming.checked_schedule(self, self.device)
        device = _whole_device(*self._shape, self.simulation.missing, context)
        if self.embedding is None:
            embedding = _embed(landscape.model, device, context, self.embedding_seconds)
        else:
            embedding = given_embedding(landscape.model, device, self.embedding)
        self.program(landscape, embedding, 0)  # refuses now what a QPU would refuse
        return embedding

    def chunk_size(self, landscape: Landscape) -> int:
        return min(4000, chains.chunk_size(landscape.free, 10 * len(self.fields()[0])))

    def seconds_per_read(self, landscape: Landscape) -> float:
        model = landscape.free  # its qubits grow with the couplings
        return len(self.fields()[0]) * 1e-9 * (len(model) + 0.15 * len(model.couplings))

    def sample(self, request: Request) -> Reads:
        embedding, noise = request.prepared or {}, self.simulation
        program, gauges, scale = self.program(request.landscape, embedding, request.stream)
        parts, first = [], 0
        for turn, count in enumerate(programming.shares(request.reads, len(gauges))):
            if not count:
                continue
            span, programmed = (
                request.indices[first : first + count],
                program.in_gauge(gauges[(request.first + turn) % len(gauges)]),
            )
            starts = request.packed_starts
            if starts is not None:
                starts = harness.pack(programmed.spread(request.landscape, starts[first : first + count]))
            first += count
            rng = np.random.default_rng([request.stream, span.start])
            h, j = programmed.gauged()
            noisy = Model.from_arrays(
                "SPIN",
                rng.normal(h, noise.noise_h),
                (program.couplers[:, 0], program.couplers[:, 1], rng.normal(j, noise.noise_j)),
            )
            graph = kernels.make_graph(noisy.linear, noisy.rows, noisy.cols, noisy.couplings, np.float32)
            states = kernels.sweep_rotors(
                graph, *self.fields(), request.stream, span, noise.readout == "projection", starts
            )
            up = harness.unpack(states, len(h)) > 0
            parts.append(
                programmed.unembed(request.landscape, up, np.ones(len(span), np.int64), self.chain_break == "discard")
            )
        facts = {
            "solver": self.device.name,
            "scale": scale,
            **programming.shrinking(self, scale),
            "embedding": embedding["method"],
            "sweeps": len(self.fields()[0]),
        }
        return dataclasses.replace(Reads.merge(request.landscape, parts), info=facts | program.facts())

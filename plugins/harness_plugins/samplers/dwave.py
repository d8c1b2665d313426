"""`dwave`: a real D-Wave QPU, through the paid-sampler protocol."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import harness
from harness import Answer, Call, Context, HarnessError, InputError, Landscape, Order, Reads
from harness_plugins.qpu.device import Device
from harness_plugins.qpu.embedding import embed
from harness_plugins.qpu.program import Program
from harness_plugins.qpu.service import Service
from harness_plugins.qpu.settings import QpuSampler

_RUN_TIME_SHARE = 0.99  # of the solver's limit on one call

_service = functools.cache(Service)


def _still_fits(program: Program, device: Device) -> bool:
    span = max(device.qubits[-1], program.qubits.max()) + 1
    couplers = np.sort(program.qubits[program.couplers], axis=1) @ [span, 1]
    return bool(np.isin(program.qubits, device.qubits).all() and np.isin(couplers, device.couplers @ [span, 1]).all())


class DWave(QpuSampler, harness.PaidSampler):
    """A D-Wave QPU, with your ordinary Ocean configuration. It spends from `qpu_budget`."""

    name = "dwave"
    free_keys = frozenset({"chain_break", "simulation"})

    @property
    def _anneal(self) -> dict[str, Any]:
        given = {"annealing_time": self.anneal_time, "anneal_schedule": self.anneal_schedule}
        return {name: value for name, value in given.items() if value is not None}

    def _reads_per_call(self, solver: str | None, qubits: int) -> int:
        device = _service().device(solver)
        one, two = (_service().seconds(solver, qubits, reads, self._anneal) for reads in (1, 2))
        limit = 1e-6 * device.limits("problem_run_duration_range")[1] * _RUN_TIME_SHARE
        if one > limit:
            raise InputError(f"one read takes {one:.3f} s, more than {device.name} allows for a call")
        return int(min(1 + (limit - one) / (two - one), device.limits("num_reads_range")[1]))

    def estimate(self, order: Order, context: Context) -> list[Call]:
        previous = order.previous
        # A job stays on the solver and the scale that it began with.
        solver = self.solver or (previous.resolved["solver"] if previous else None)
        device = _service().device(solver)
        self.schedule(device)
        if previous and _still_fits(Program(**previous.setup), device):
            program, resolved = Program(**previous.setup), previous.resolved
        else:
            embedding = embed(order.landscape.model, device, context)
            pinned = previous.resolved["scale"] if previous else None
            program, scale = self.program(order.landscape, device, embedding, order.seed, pinned)
            resolved = {"solver": device.name, "scale": scale, "embedding": embedding["method"]}
        qubits = len(program.qubits)
        most, calls = self._reads_per_call(solver, qubits), []
        for span, gauge in self.spans(range(order.first, self.reads), qubits, order.seed, range(self.reads)):
            for first in span[::most]:
                reads = min(most, span.stop - first)
                seconds = _service().seconds(solver, qubits, reads, self._anneal)
                calls.append(Call(reads, seconds, vars(program.in_gauge(gauge)), resolved))
        return calls

    def submit(self, landscape: Landscape, call: Call, label: str, accepted: Callable[[str], None]) -> Answer:
        solver = self.solver or call.resolved["solver"]
        return _service().submit(
            solver, Program(**call.setup), accepted, num_reads=call.reads, label=label, **self._anneal
        )

    def recover(self, prefix: str, receipt: str | None) -> Answer | None:
        return (_service().fetch(receipt, prefix) if receipt else None) or _service().find(prefix)

    def decode(self, landscape: Landscape, call: Call, answer: Answer) -> Reads:
        program, data = Program(**call.setup), answer.data
        column = {qubit: index for index, qubit in enumerate(data["qubits"].tolist())}
        if missing := set(program.qubits.tolist()) - column.keys():
            raise HarnessError(f"the answer to problem {data['problem_id']} lacks qubit {min(missing)}")
        up = np.unpackbits(data["up"], axis=1)[:, [column[qubit] for qubit in program.qubits.tolist()]] > 0
        reads = program.unembed(landscape, up, data["counts"].astype(np.int64), self.chain_break == "discard")
        provenance = {name: data[name] for name in ("solver", "graph_id", "problem_id", "timing")}
        return dataclasses.replace(reads, info=call.resolved | program.facts() | provenance)

    def close(self) -> None:
        if _service.cache_info().currsize:
            _service().close()
            _service.cache_clear()

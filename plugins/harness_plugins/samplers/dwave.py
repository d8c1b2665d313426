"""`dwave`: a real D-Wave QPU, through the paid-sampler protocol."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

import harness
from harness import Answer, Call, Context, ForgottenError, HarnessError, InputError, Landscape, Order, Reads
from harness_plugins.qpu import matching, programming
from harness_plugins.qpu.calls import parameters, plan_calls
from harness_plugins.qpu.choice import Choice, choose_qpu
from harness_plugins.qpu.program import Program
from harness_plugins.qpu.service import Service, configuration
from harness_plugins.qpu.settings import QpuSampler

_SHOWN = ("scale", "embedding", "region", "profile")
_services: dict[tuple[str | None, str | None], Service] = {}


def _connect(profile: str | None, region: str | None) -> Service:
    if (profile, region) not in _services:
        _services[profile, region] = Service(profile, region)
    return _services[profile, region]


class DWave(QpuSampler, harness.PaidSampler):
    """A D-Wave QPU, with your ordinary Ocean configuration. It spends from `qpu_budget`."""

    name = "dwave"
    free_keys = frozenset({"chain_break", "simulation", "region", "profile", "embedding_seconds"})
    _choice: Choice

    def _service(self) -> Service:
        return _connect(self.profile, self.region)

    def grouping(self) -> dict[str, Any]:
        return {}  # `choose` tells calls apart, by what they sent

    def bind(self, calls: Sequence[Call]) -> Self:
        bound, asked = self.model_copy(), self.solver
        with contextlib.suppress(InputError):  # a finished suite needs no configuration
            asked = asked or configuration(self.profile).get("solver") or None
        bound._choice = choose_qpu(asked, calls, self._service)
        return bound

    def device_name(self) -> str:
        if (self.profile, self.region) in _services:
            with contextlib.suppress(InputError):
                return self._service().find(self._choice.name, self._choice.graph_id).name
        return self._choice.name

    def choose(self, order: Order, calls: Sequence[Call]) -> list[int]:
        machine = self._choice.machine
        fitting = [call if matching.matches(self, machine, order.landscape, call) else None for call in calls]
        return matching.allot(self, order, fitting)[0]

    def estimate(self, order: Order, context: Context) -> list[Call]:
        service, choice = self._service(), self._choice
        device = service.find(choice.name, choice.graph_id)
        pinned = (choice.asked or "").partition(";graph_id=")[2]
        if device.name != choice.name or pinned not in ("", device.graph_id):
            context.note(
                f"{choice.name} is now {device.name}, graph {device.graph_id}; the missing reads come from that."
            )
        where = {
            "asked": choice.asked,
            "machine": choice.machine,
            "region": service.region,
            "profile": self.profile or os.environ.get("DWAVE_PROFILE"),
            "account": service.account,
        }
        return list(plan_calls(self, order, service, device, context, where))

    def about_to_send(self, call: Call) -> Call:
        return dataclasses.replace(call, resolved=call.resolved | {"witnesses": self._service().witnesses()})

    def submit(self, landscape: Landscape, call: Call, label: str, accepted: Callable[[str], None]) -> Answer:
        program = Program.of(call.setup)
        params = parameters(self, program, call.setup.get("start"))
        return self._service().submit(
            call.resolved["solver"], program, accepted, num_reads=call.reads, label=label, **params
        )

    def refresh(self) -> None:
        for service in _services.values():
            service.refresh()

    def listed(self, prefix: str) -> list[str]:
        return list(dict.fromkeys(status["label"] for status in self._service().listed(prefix)))

    def recover(self, prefix: str, receipt: str | None) -> Answer | None:
        return self._service().fetch(receipt, prefix) if receipt else self._service().recover(prefix)

    def trace(self, call: Call, prefix: str, receipt: str | None, sent: float) -> Answer | None:
        resolved, service = call.resolved, self._service()
        if resolved.get("account", service.account) != service.account:
            with contextlib.suppress(InputError):
                service = _connect(resolved["profile"], resolved["region"])
        if receipt:
            return service.fetch(receipt, prefix)
        service.refresh()
        answer = service.recover(prefix)
        if answer is None and not service.remembers(sent, resolved.get("witnesses"), resolved.get("account")):
            raise ForgottenError("D-Wave's list of your problems does not reach back to it")
        return answer

    def spellings(self, samples: Sequence[tuple[Call, Answer | None]]) -> list[Self]:
        spelt = [self.model_copy(update=changes) for changes in matching.spellings(self, samples)]
        return list({harness.digest(one.physical()): one for one in spelt}.values())

    def recall(self, calls: Sequence[Call], first: Answer | None) -> list[Call]:
        return list(matching.recall(self, calls, first))

    def decode(self, landscape: Landscape, call: Call, answer: Answer) -> Reads:
        program, data = Program.of(call.setup), answer.data
        column = {qubit: index for index, qubit in enumerate(data["qubits"].tolist())}
        if missing := set(program.qubits.tolist()) - column.keys():
            raise HarnessError(f"the answer to problem {data['problem_id']} lacks qubit {min(missing)}")
        up = np.unpackbits(data["up"], axis=1)[:, [column[qubit] for qubit in program.qubits.tolist()]] > 0
        reads = program.unembed(landscape, up, data["counts"].astype(np.int64), self.chain_break == "discard")
        provenance = {name: data[name] for name in ("solver", "graph_id", "problem_id", "timing")}
        chosen = {name: call.resolved[name] for name in _SHOWN if call.resolved.get(name) is not None}
        chosen |= programming.shrinking(self, call.resolved["scale"])
        return dataclasses.replace(reads, info=chosen | program.facts() | provenance)

    def close(self) -> None:
        while _services:
            _services.popitem()[1].close()

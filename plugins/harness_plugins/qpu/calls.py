"""The calls that buy what a job lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness import Array, Call, Context, InputError, Order, Record, digest
from harness_plugins.qpu import matching, programming
from harness_plugins.qpu.device import Device
from harness_plugins.qpu.embedding import embed, given_embedding, of_chains
from harness_plugins.qpu.program import Program
from harness_plugins.qpu.service import Service
from harness_plugins.qpu.settings import QpuSampler

_RUN_TIME_SHARE = 0.99  # of the solver's limit on one call


def parameters(keys: QpuSampler, program: Program, start: Array | None) -> dict[str, Any]:
    """What is sent beside the problem and its number of reads. `start` says which qubits begin up."""
    params = {key: getattr(keys, key) for key in programming.WAITS if getattr(keys, key) is not None}
    if points := keys.points():
        params |= {"anneal_schedule": points} if keys.anneal_schedule else {"annealing_time": points[-1][0]}
    if keys.reduce_intersample_correlation:
        params["reduce_intersample_correlation"] = True
    if start is not None:
        spins = dict(zip(program.qubits.tolist(), np.where(start, 1, -1).tolist(), strict=True))
        params |= {"initial_state": spins, "reinitialize_state": True}
    return params


def _still_fits(program: Program, device: Device) -> bool:
    span = max(device.qubits[-1], program.qubits.max()) + 1
    couplers = np.sort(program.qubits[program.couplers], axis=1) @ [span, 1]
    return bool(np.isin(program.qubits, device.qubits).all() and np.isin(couplers, device.couplers @ [span, 1]).all())


def _embedding(keys: QpuSampler, order: Order, device: Device, context: Context) -> Record:
    """A job keeps its chains for as long as the working graph has them."""
    model = order.landscape.model
    if keys.embedding is not None:
        return given_embedding(model, device, keys.embedding)
    if order.previous and _still_fits(program := Program.of(order.previous.setup), device):
        chains = np.split(program.qubits, np.searchsorted(program.owner, np.arange(1, len(model))))
        return of_chains(device, order.previous.resolved["embedding"], [chain.tolist() for chain in chains])
    return embed(model, device, context, keys.embedding_seconds)


def _most_reads(service: Service, device: Device, qubits: int, params: dict[str, Any]) -> int:
    one, two = (service.seconds(device, qubits, reads, params) for reads in (1, 2))
    limit = 1e-6 * device.limits("problem_run_duration_range")[1] * _RUN_TIME_SHARE
    if one > limit:
        raise InputError(f"one read takes {one:.3f} s, more than {device.name} allows for a call")
    return int(min(1 + (limit - one) / (two - one), device.limits("num_reads_range")[1]))


def plan_calls(
    keys: QpuSampler, order: Order, service: Service, device: Device, context: Context, where: dict[str, Any]
) -> Iterator[Call]:
    """`where` says which machine and account they go to."""
    programming.checked_schedule(keys, device)
    landscape, embedding = order.landscape, _embedding(keys, order, device, context)
    layout = programming.lay_out(keys, landscape, embedding)
    gauges = programming.gauges_of(keys, len(layout.qubits), order.seed)
    for call in order.owned:
        if np.array_equal(call.setup["qubits"], layout.qubits):
            gauges[call.resolved["gauge"]] = call.setup["gauge"]
    if order.previous:  # a job stays on the scale that it began with
        default_scale, scale = order.previous.resolved["default_scale"], order.previous.resolved["scale"]
    else:
        default_scale = programming.default_scale(keys, layout, device, gauges)
        scale = keys.scale or default_scale
    program = programming.checked_program(layout, device, gauges, scale)
    defaults = {key: device.properties.get(f"default_{key}", one) for key, one in matching.FORMAT_1_DEFAULTS.items()}
    resolved = where | {
        "solver": device.name,
        "graph_id": device.graph_id,
        "embedding": embedding["method"],
        "scale": scale,
        "default_scale": default_scale,
        "defaults": defaults,
        "sent": matching.as_sent(keys, defaults, bool(landscape.clamps), matching.has_chains(program.owner)),
        "source": order.source,
    }
    kind = where["machine"], resolved["sent"], None if scale == default_scale else scale, keys.embedding
    qubits = len(program.qubits)
    params = parameters(keys, program, np.zeros(qubits) if keys.after else None)
    most = _most_reads(service, device, qubits, params)
    for gauge, start, reads in matching.allot(keys, order, order.owned)[1]:
        gauged, start_key = program.in_gauge(gauges[gauge]), None
        setup = dict(vars(gauged))
        if start is not None and order.starts is not None:
            setup["start"], start_key = gauged.spread(landscape, order.starts[[start]])[0], digest(order.starts[start])
        own = resolved | {"gauge": gauge, "start": start, "start_key": start_key}
        for first in range(0, reads, most):
            count = min(most, reads - first)
            yield Call(
                count, service.seconds(device, qubits, count, params), setup, own, digest(kind, gauge, start, start_key)
            )

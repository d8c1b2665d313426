"""Whether a call that was bought is what a job would send, however the suite spells it. It needs no network."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from harness import Answer, Call, Landscape, Order, digest
from harness_plugins.qpu.device import machine_of
from harness_plugins.qpu.programming import WAITS, shares
from harness_plugins.qpu.settings import Points, QpuSampler

FORMAT_1_DEFAULTS = {"annealing_time": 20.0, "programming_thermalization": 1000.0, "readout_thermalization": 0.0}
"""Format 1 does not record the solver's defaults. These are those of every solver that it can have used."""


def _corners(points: Points) -> list[list[float]]:
    """A schedule without the points that lie on a straight line between their neighbours."""
    slopes = [(s1 - s0) / (t1 - t0) for (t0, s0), (t1, s1) in itertools.pairwise(points)]
    bends = [True, *(not math.isclose(one, two, abs_tol=1e-12) for one, two in itertools.pairwise(slopes)), True]
    return [[float(time), float(s)] for time, s in itertools.compress(points, bends)]


def as_sent(keys: QpuSampler, defaults: dict[str, float], landscape_clamped: bool, chained: bool) -> dict[str, Any]:
    """The keys as the solver sees them: defaults filled in, and those that do nothing here left out."""
    return {
        "schedule": _corners(keys.points() or [(0, 0), (defaults["annealing_time"], 1)]),
        **{key: float(defaults[key] if getattr(keys, key) is None else getattr(keys, key)) for key in WAITS},
        "reduce_intersample_correlation": keys.reduce_intersample_correlation,
        "chain_strength": float(keys.chain_strength) if chained else None,
        "clamp": keys.clamp if landscape_clamped else None,
        "gauges": keys.gauges,
        **({"least_scale": keys.least_scale} if keys.least_scale else {}),
    }


def has_chains(owner: Any) -> bool:
    return bool((np.diff(owner) == 0).any())


def _same_embedding(keys: QpuSampler, landscape: Landscape, call: Call) -> bool:
    if keys.embedding is None:
        return bool(call.resolved["embedding"] != "given")
    variables = landscape.model.variables
    if len(keys.embedding) != len(variables):
        return False
    chains = [sorted(keys.embedding.get(str(variables[index]), ())) for index in np.unique(call.setup["owner"])]
    return [*itertools.chain(*chains)] == call.setup["qubits"].tolist() and all(chains)


def matches(keys: QpuSampler, machine: str, landscape: Landscape, call: Call) -> bool:
    """All but the gauge and the start."""
    resolved, scale = call.resolved, keys.scale or call.resolved["default_scale"]
    sent = as_sent(keys, resolved["defaults"], bool(landscape.clamps), has_chains(call.setup["owner"]))
    if not landscape.clamps:
        sent["clamp"] = resolved["sent"]["clamp"]  # format 1 does not say whether there were any
    return (
        resolved["machine"] == machine
        and resolved["sent"] == sent
        and scale is not None
        and math.isclose(scale, resolved["scale"], rel_tol=1e-12)
        and _same_embedding(keys, landscape, call)
    )


class Strand(NamedTuple):
    """A job's reads in one gauge and from one start."""

    gauge: int
    start: int | None
    reads: int


def _starts_alike(order: Order, start: int | None, call: Call) -> bool:
    """A call keeps its start even if its source is sampled again, and its source may be spelt another way."""
    if start is None:
        return True
    same_state = order.starts is not None and call.resolved["start_key"] == digest(order.starts[start])
    return call.resolved["start"] == start and (call.resolved["source"] == order.source or same_state)


def allot(keys: QpuSampler, order: Order, calls: Sequence[Call | None]) -> tuple[list[int], list[Strand]]:
    """How many reads the job takes from each matching call, and what its strands then lack."""
    gauges, starts = max(1, keys.gauges), keys.shared_starts()
    counts = shares(keys.reads, max(gauges, starts or 1))
    strands = [Strand(index % gauges, index % starts if starts else None, reads) for index, reads in enumerate(counts)]
    taken = [0] * len(calls)
    for position, call in enumerate(calls):
        for index, (gauge, start, reads) in enumerate(strands):
            if call and reads and call.resolved["gauge"] == gauge and _starts_alike(order, start, call):
                taken[position] = min(reads, call.reads)
                strands[index] = Strand(gauge, start, reads - taken[position])
                break
    return taken, [strand for strand in strands if strand.reads]


def spellings(keys: QpuSampler, samples: Sequence[tuple[Call, Answer | None]]) -> Iterator[dict[str, Any]]:
    """Changes of the keys that may send the same. `matches` weeds out those that do not."""
    solvers = {None, keys.solver, *(call.resolved.get("solver") for call, _ in samples)}
    solvers |= {f"{one.data.get('solver')};graph_id={one.data.get('graph_id')}" for _, one in samples if one}
    corners = _corners(keys.points() or [(0, 0), (FORMAT_1_DEFAULTS["annealing_time"], 1)])
    anneals: list[tuple[Any, Any]] = [(keys.anneal_time, keys.anneal_schedule), (None, None)]
    anneals += [(corners[-1][0], None), (None, list(map(tuple, corners)))]
    for solver, (time, schedule), scale, clamp, strength in itertools.product(
        sorted(solvers, key=str), anneals, {keys.scale, None}, ("eliminate", "field"), {keys.chain_strength, 1.0}
    ):
        yield {
            "solver": solver,
            "anneal_time": time,
            "anneal_schedule": schedule,
            "scale": scale,
            "clamp": clamp,
            "chain_strength": strength,
            "embedding": None,
        } | dict.fromkeys(WAITS)


def recall(keys: QpuSampler, calls: Sequence[Call], first: Answer | None) -> Iterator[Call]:
    """The calls that these keys bought in format 1, described as new ones are."""
    counts = shares(keys.reads, max(1, keys.gauges))
    done = 0
    for call in calls:
        resolved = {
            "machine": machine_of(call.resolved["solver"]),
            "graph_id": first.data.get("graph_id") if first else None,
            "defaults": FORMAT_1_DEFAULTS,
            "sent": as_sent(keys, FORMAT_1_DEFAULTS, True, has_chains(call.setup["owner"])),
            "default_scale": None if keys.scale else call.resolved["scale"],
            "gauge": int(np.searchsorted(np.cumsum(counts), done, side="right")),
        }
        done += call.reads
        yield dataclasses.replace(call, resolved=call.resolved | resolved)

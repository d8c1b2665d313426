"""Spin-vector Monte Carlo: each qubit is a planar rotor, with 16 reads in the lanes.

βE = −driver × Σ sin θᵢ + problem × (Σ hᵢ cos θᵢ + Σ Jᵢⱼ cos θᵢ cos θⱼ). Each rotor in
turn is offered a new angle, uniform on [0, π], under the Metropolis rule.
"""

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.bits import bit
from harness.kernels.graph import Graph
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.many_chains import collect, local_field
from harness.kernels.random import LOG2_E, STATE, Streams, draw, load_streams, seed_streams, threshold
from harness.kernels.vector import LANES, Vec, fma, load, select, splat, store, to_float, to_mask


@inlined
def _propose(streams: Streams) -> tuple[Vec, Vec, Streams]:
    """cos θ and sin θ of a uniform angle, to 1e-5."""
    number, streams = draw(streams)
    x = fma(to_float(number), 2.0**-31, -0.5)
    y = x * x
    along = fma(fma(fma(y, -0.554636196, 2.54189903), y, -5.1671428), y, 3.14158202) * x
    across = fma(fma(fma(y, -1.22212706, 4.04128382), y, -4.93393801), y, 0.999993295)
    return along, across, streams


@kernel
def _run(
    graph: Graph,
    schedule: Array,
    project: bool,
    starts: Array,
    seed: int,
    first: int,
    rotors: Array,
    rng: Array,
    out: Array,
) -> None:
    cosines, sines = rotors[0], rotors[1]
    for done in range(0, len(out), LANES):
        seed_streams(rng, 0, seed, first + done)
        streams = load_streams(rng, 0)
        for i in range(graph.size):
            along, across, streams = _propose(streams)
            if len(starts):
                column = 0
                for lane in range(min(LANES, len(out) - done)):
                    column |= bit(starts[done + lane], i) << lane
                along, across = select(to_mask(column), splat(np.float32(1)), -1.0), splat(np.float32(0))
            store(cosines, i * LANES, along)
            store(sines, i * LANES, across)
        for step in range(len(schedule)):
            driver, problem = schedule[step, 0], schedule[step, 1]
            for i in range(graph.size):
                along, across, streams = _propose(streams)
                level, streams = threshold(streams, False)
                cosine, sine = load(cosines, i * LANES), load(sines, i * LANES)
                field = local_field(graph, cosines, i)
                moves = level <= fma(field, (cosine - along) * problem, (across - sine) * driver)
                store(cosines, i * LANES, select(moves, along, cosine))
                store(sines, i * LANES, select(moves, across, sine))
        for i in range(graph.size * project):
            number, streams = draw(streams)
            store(cosines, i * LANES, load(cosines, i * LANES) - fma(to_float(number), 2.0**-30, -1.0))
        collect(cosines, out[done : done + LANES])


def sweep_rotors(
    graph: Graph, driver: Array, problem: Array, seed: int, reads: range, project: bool, starts: Array | None = None
) -> Array:
    """Anneal a float32 spin graph, one sweep per pair of fields, from a packed start for each read or at random.

    A qubit reads up with the chance (1 + cos θ) / 2 if `project`, else where cos θ > 0.
    """
    schedule = (LOG2_E * np.column_stack([driver, problem])).astype(np.float32)
    out = np.empty((len(reads), words(graph.size)), np.uint64)
    rotors = aligned((2, graph.size, LANES), np.float32)
    starts = frozen(out[:0] if starts is None else starts)
    _run(graph, schedule, project, starts, seed, reads.start, rotors, aligned((STATE,), np.uint32), out)
    return out

"""Single-spin updates on any graph, with 16 independent chains in the vector lanes."""

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.bits import bit, fill
from harness.kernels.graph import Graph
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.random import (
    STATE,
    Streams,
    coin,
    load_streams,
    seed_streams,
    store_streams,
    temperatures,
    threshold,
)
from harness.kernels.vector import LANES, Vec, at, fma, load, select, splat, store, to_bits, to_mask, widen


@inlined
def local_field(graph: Graph, spins: Array, i: int) -> Vec:
    """hᵢ + Σ Jᵢⱼsⱼ in each lane of `spins[variable, lane]`."""
    entry, stop = at(graph.start, i), at(graph.start, i + 1)
    # Two sums, so that one multiply-add need not wait for the last.
    even, odd = splat(at(graph.linear, i)), widen(splat(np.float32(0)), spins)
    while entry + 1 < stop:
        even = fma(load(spins, at(graph.neighbour, entry) * LANES), at(graph.weight, entry), even)
        odd = fma(load(spins, at(graph.neighbour, entry + 1) * LANES), at(graph.weight, entry + 1), odd)
        entry += 2
    if entry < stop:
        even = fma(load(spins, at(graph.neighbour, entry) * LANES), at(graph.weight, entry), even)
    return even + odd


@inlined
def sweep(graph: Graph, spins: Array, streams: Streams, temperature: Vec, heat_bath: bool) -> Streams:
    """Offer each spin one flip, in order; `temperature` is halved, since ΔE = −2 × spin × field."""
    for i in range(graph.size):
        level, streams = threshold(streams, heat_bath)
        spin = load(spins, i * LANES)
        flips = widen(level * temperature, spins) <= spin * local_field(graph, spins, i)
        store(spins, i * LANES, select(flips, spin * -1.0, spin))
    return streams


@routine
def scatter(spins: Array, rng: Array) -> None:
    """Set every spin at random."""
    streams = load_streams(rng, 0)
    for i in range(len(spins)):
        heads, streams = coin(streams)
        store(spins, i * LANES, select(heads, widen(splat(np.float32(1)), spins), -1.0))
    store_streams(rng, 0, streams)


@routine
def collect(spins: Array, out: Array) -> None:
    """Pack the signs of the first `len(out)` lanes."""
    for lane in range(len(out)):
        fill(out[lane], 0)
    for i in range(len(spins)):
        column = to_bits(load(spins, i * LANES) > 0.0)
        for lane in range(len(out)):
            out[lane, i >> 6] |= np.uint64((column >> lane) & 1) << np.uint64(i & 63)


@kernel
def _run(
    graph: Graph,
    schedule: Array,
    heat_bath: bool,
    starts: Array,
    seed: int,
    first: int,
    spins: Array,
    rng: Array,
    out: Array,
) -> None:
    for done in range(0, len(out), LANES):
        seed_streams(rng, 0, seed, first + done)
        if len(starts):
            for i in range(graph.size):
                column = 0
                for lane in range(LANES):
                    column |= bit(starts[(first + done + lane) % len(starts)], i) << lane
                store(spins, i * LANES, select(to_mask(column), widen(splat(np.float32(1)), spins), -1.0))
        else:
            scatter(spins, rng)
        streams = load_streams(rng, 0)
        for temperature in schedule:
            if heat_bath:  # a constant rule compiles to a loop without the test
                streams = sweep(graph, spins, streams, splat(temperature), True)
            else:
                streams = sweep(graph, spins, streams, splat(temperature), False)
        collect(spins, out[done : done + LANES])


def sweep_many(graph: Graph, betas: Array, heat_bath: bool, starts: Array, seed: int, reads: range) -> Array:
    """Run one chain per read on a float32 or float64 spin graph; otherwise as `sweep_layers`."""
    out = np.empty((len(reads), words(graph.size)), np.uint64)
    spins, rng = aligned((graph.size, LANES), graph.linear.dtype), aligned((STATE,), np.uint32)
    _run(graph, temperatures(2 * betas), heat_bath, frozen(starts), seed, reads.start, spins, rng, out)
    return out

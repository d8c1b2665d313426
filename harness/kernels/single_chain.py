"""Single-spin updates of one chain at a time, for dense graphs and for a few reads.

Fields are kept up to date, so only an accepted flip costs a row of couplings, and
the lanes test 16 spins at once for the next one.
"""

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.bits import copy, fill, get16, put16
from harness.kernels.graph import Graph, add_row
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.random import STATE, Streams, coin, load_streams, seed_streams, temperatures, threshold
from harness.kernels.vector import (
    LANES,
    at,
    load,
    lowest_bit,
    select,
    splat,
    store,
    to_bits,
    to_mask,
    widen,
)

_FLIPS_PER_REFRESH = 64  # per spin; bounds the rounding that running sums gather


@inlined
def _sweep(
    graph: Graph, spins: Array, fields: Array, streams: Streams, temperature: float, heat_bath: bool
) -> tuple[int, Streams]:
    flips = 0
    for first in range(0, graph.size, LANES):
        level, streams = threshold(streams, heat_bath)
        level = widen(level * temperature, fields)
        before = load(spins, first)
        waiting = (1 << min(LANES, graph.size - first)) - 1
        accepted = to_bits(level <= before * load(fields, first)) & waiting
        while accepted:
            lane = lowest_bit(accepted)
            spin = at(spins, first + lane)
            spins[first + lane] = -spin
            add_row(graph, first + lane, -(spin + spin), fields)
            flips += 1
            accepted = to_bits(level <= before * load(fields, first)) & waiting & (-2 << lane)
    return flips, streams


@kernel
def _run(
    graph: Graph,
    schedule: Array,
    heat_bath: bool,
    starts: Array,
    seed: int,
    first: int,
    work: Array,
    rng: Array,
    out: Array,
) -> None:
    spins, fields = work[0], work[1]
    up = widen(splat(np.float32(1)), spins)
    for row in range(len(out)):
        seed_streams(rng, 0, seed, (first + row) * LANES)
        streams = load_streams(rng, 0)
        for i in range(0, graph.size, LANES):
            heads, streams = coin(streams)
            if len(starts):
                heads = to_mask(get16(starts[(first + row) % len(starts)], i))
            store(spins, i, select(heads, up, -1.0))
        allowance = 0
        for temperature in schedule:
            if allowance <= 0:
                allowance = _FLIPS_PER_REFRESH * graph.size
                copy(fields, graph.linear)
                for i in range(graph.size):
                    add_row(graph, i, spins[i], fields)
            flips, streams = _sweep(graph, spins, fields, streams, temperature, heat_bath)
            allowance -= flips
        fill(out[row], 0)
        for i in range(0, graph.size, LANES):
            put16(out[row], i, graph.size, to_bits(load(spins, i) > 0.0))


def sweep_single(graph: Graph, betas: Array, heat_bath: bool, starts: Array, seed: int, reads: range) -> Array:
    """Run one chain per read on a float32 or float64 spin graph; otherwise as `sweep_layers`."""
    out = np.empty((len(reads), words(graph.size)), np.uint64)
    work, rng = aligned((2, len(graph.linear)), graph.linear.dtype), aligned((STATE,), np.uint32)
    _run(graph, temperatures(2 * betas), heat_bath, frozen(starts), seed, reads.start, work, rng, out)
    return out

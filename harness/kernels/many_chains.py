"""Single-spin updates on any graph, with independent chains in the lanes of one vector or several.

`spins` is [variable, chain], and the length of the tuple `width` is the number of vectors. They share each load of an
index and a weight. A chain's sums and random numbers do not depend on that number.
"""

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.bits import bit, fill
from harness.kernels.graph import Graph
from harness.kernels.jit import HAS_AVX512, aligned, inlined, kernel, routine
from harness.kernels.packed_chains import PACKED, for_packed, run_packed
from harness.kernels.random import STATE, coin, load_streams, seed_streams, store_streams, temperatures, threshold
from harness.kernels.vector import LANES, Vec, at, fma, load, registers, select, splat, store, to_bits, to_mask, widen

Width = tuple[int, ...]
_TILE = 4  # rows of a dense model that share each load of a spin
_MANY_NEIGHBOURS = 10  # from here on, the spins' trip from the cache is the limit
_MOST_WIDE = 2**19  # variables: 128 MB of spins in four vectors


@inlined
def _local_fields(graph: Graph, spins: Array, i: int, width: Width, out: Array) -> None:
    """hᵢ + Σ Jᵢⱼsⱼ for each chain."""
    entry, stop, chains = at(graph.start, i), at(graph.start, i + 1), len(width) * LANES
    odd = registers(spins, width)  # two sums, so that one multiply-add need not wait for the last
    for v in range(0, chains, LANES):
        store(out, v, at(graph.linear, i))
        store(odd, v, 0.0)
    while entry + 1 < stop:
        one, two = at(graph.neighbour, entry) * chains, at(graph.neighbour, entry + 1) * chains
        for v in range(0, chains, LANES):
            store(out, v, fma(load(spins, one + v), at(graph.weight, entry), load(out, v)))
            store(odd, v, fma(load(spins, two + v), at(graph.weight, entry + 1), load(odd, v)))
        entry += 2
    if entry < stop:
        for v in range(0, chains, LANES):
            other = load(spins, at(graph.neighbour, entry) * chains + v)
            store(out, v, fma(other, at(graph.weight, entry), load(out, v)))
    for v in range(0, chains, LANES):
        store(out, v, load(out, v) + load(odd, v))


@inlined
def local_field(graph: Graph, spins: Array, i: int) -> Vec:
    """For one vector of chains."""
    field = registers(spins, (0,))
    _local_fields(graph, spins, i, (0,), field)
    return load(field, 0)


@inlined
def _offer(spins: Array, place: int, field: Vec, rng: Array, lane: int, heat: Vec, heat_bath: bool) -> Vec:
    """Offer a flip to the vector of chains from `lane`, and give its change."""
    level, streams = threshold(load_streams(rng, 4 * lane), heat_bath)
    store_streams(rng, 4 * lane, streams)
    spin = load(spins, place + lane)
    after = select(widen(level * heat, spins) <= spin * field, spin * -1.0, spin)
    store(spins, place + lane, after)
    return after - spin


@routine
def sweep(graph: Graph, spins: Array, rng: Array, heat: Vec, heat_bath: bool, width: Width) -> None:
    """Offer each spin one flip, in order. `heat` is half the temperature, since ΔE = −2 × spin × field."""
    fields, held, chains = registers(spins, width), registers(rng, width + width + width + width), len(width) * LANES
    for v in range(0, 4 * chains, LANES):
        store(held, v, load(rng, v))
    for i in range(graph.size):
        _local_fields(graph, spins, i, width, fields)
        for v in range(0, chains, LANES):
            _offer(spins, i * chains, load(fields, v), held, v, heat, heat_bath)
    for v in range(0, 4 * chains, LANES):
        store(rng, v, load(held, v))


@routine
def _sweep_tiles(graph: Graph, spins: Array, rng: Array, heat: Vec, heat_bath: bool, width: Width) -> None:
    """The same on a dense model: a few rows' fields at once, then their updates, each correcting the later ones."""
    fields, chains, stride = registers(spins, width + width + width + width), len(width) * LANES, len(graph.linear)
    for first in range(0, graph.size, _TILE):
        for row in range(_TILE):
            for v in range(0, chains, LANES):
                store(fields, row * chains + v, at(graph.linear, first + row))
        for j in range(graph.size):
            for row in range(_TILE):
                weight = at(graph.matrix, min(first + row, graph.size - 1) * stride + j)
                for v in range(0, chains, LANES):
                    store(
                        fields,
                        row * chains + v,
                        fma(load(spins, j * chains + v), weight, load(fields, row * chains + v)),
                    )
        for row in range(_TILE):
            if first + row < graph.size:
                for v in range(0, chains, LANES):
                    change = _offer(
                        spins, (first + row) * chains, load(fields, row * chains + v), rng, v, heat, heat_bath
                    )
                    for later in range(row + 1, _TILE):
                        weight = at(graph.matrix, (first + row) * stride + first + later)
                        store(fields, later * chains + v, fma(change, weight, load(fields, later * chains + v)))


@routine
def scatter(spins: Array, rng: Array) -> None:
    """Set every spin at random."""
    for vector in range(spins.shape[1] // LANES):
        streams = load_streams(rng, vector * STATE)
        for i in range(len(spins)):
            heads, streams = coin(streams)
            store(spins[i], vector * LANES, select(heads, widen(splat(np.float32(1)), spins), -1.0))
        store_streams(rng, vector * STATE, streams)


@routine
def collect(spins: Array, out: Array) -> None:
    """Pack the signs of the first `len(out)` chains."""
    for chain in range(len(out)):
        fill(out[chain], 0)
    for first in range(0, len(out), LANES):
        for i in range(len(spins)):
            column = to_bits(load(spins[i], first) > 0.0)
            for lane in range(min(LANES, len(out) - first)):
                out[first + lane, i >> 6] |= np.uint64((column >> lane) & 1) << np.uint64(i & 63)


@kernel
def _run(
    graph: Graph,
    width: Width,
    tiled: Width,
    packed: Width,
    schedule: Array,
    heat_bath: bool,
    starts: Array,
    seed: int,
    first: int,
    spins: Array,
    bits: Array,
    rng: Array,
    out: Array,
) -> None:
    for done in range(0, len(out), len(width) * LANES):
        for vector in range(len(width)):
            read = first + done + vector * LANES
            seed_streams(rng, vector * STATE, seed, read)
            for i in range(graph.size if len(starts) else 0):
                column = 0
                for lane in range(LANES):
                    column |= bit(starts[(read + lane) % len(starts)], i) << lane
                store(spins[i], vector * LANES, select(to_mask(column), widen(splat(np.float32(1)), spins), -1.0))
        if not len(starts):
            scatter(spins, rng)
        # Which of these holds is known when compiling, so only that one is compiled.
        if len(packed) == 1:
            run_packed(graph, spins, bits, rng, schedule, heat_bath)
        elif len(tiled) == 1:
            for temperature in schedule:
                _sweep_tiles(graph, spins, rng, splat(temperature), heat_bath, width)
        else:
            for temperature in schedule:
                sweep(graph, spins, rng, splat(temperature), heat_bath, width)
        collect(spins, out[done : done + len(width) * LANES])


def sweep_many(
    graph: Graph, betas: Array, heat_bath: bool, starts: Array, seed: int, reads: range, total: int
) -> Array:
    """Run one chain per read, out of `total`, on a float32 or float64 spin graph; otherwise as `sweep_layers`."""
    tiled, wide = len(graph.weight) > graph.size**2 / 2, graph.size <= _MOST_WIDE
    crowded = len(graph.weight) >= _MANY_NEIGHBOURS * graph.size
    packed = crowded and wide and not tiled and total > 2 * LANES and graph.linear.dtype == np.float32
    if packed:
        graph, vectors = for_packed(graph), len(PACKED)
    elif len(reads) <= LANES or not wide or (tiled and not HAS_AVX512):  # a tile must fit the registers
        vectors = 1
    else:
        vectors = 4 if tiled or (HAS_AVX512 and not crowded) else 2
    out = np.empty((len(reads), words(graph.size)), np.uint64)
    spins = aligned((graph.size, vectors * LANES), graph.linear.dtype)
    bits, rng = aligned((graph.size * packed, LANES), np.uint32), aligned((vectors * STATE,), np.uint32)
    layout, schedule = ((0,) * vectors, (0,) * tiled, (0,) * packed), temperatures(2 * betas)
    _run(graph, *layout, schedule, heat_bath, frozen(starts), seed, reads.start, spins, bits, rng, out)
    return out

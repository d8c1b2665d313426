"""Block updates of a two-layer model, by table look-up.

A layer's state is a row of 16-bit masks. For every four input units, a table holds
the 16 possible contributions to 16 output units, so one load and one add do the
work of 64 multiply-adds. A unit's *drive* is the energy saved by switching it on.
"""

from typing import NamedTuple

import numpy as np

from harness.arrays import Array, frozen, words
from harness.kernels.bits import fill, get16, put16
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.noise import (
    STATE,
    coin,
    load_streams,
    seed_streams,
    store_streams,
    temperatures,
    threshold,
)
from harness.kernels.vector import LANES, Vec, at, load, padded, select, splat, store, to_bits, to_mask

_MASK_TABLES = 4 * 16 * LANES  # floats that serve one input mask
_CACHED_MASKS = 5  # so many masks' tables fit the first-level cache
_BLOCK = 128  # chains that share one pass over the tables


class Layer(NamedTuple):
    """What gives one layer's drives from the other's masks."""

    size: int
    bias: Array
    tables: Array  # [output vector, input mask, nibble × value × lane]


def empty_layer(inputs: int, size: int) -> Layer:
    shape = (padded(size) // LANES, padded(inputs) // LANES, _MASK_TABLES)
    return Layer(size, aligned((padded(size),), np.float32), aligned(shape, np.float32))


@kernel
def tabulate(layer: Layer, weights: Array, bias: Array, low: float) -> None:
    """Fill a layer from padded float32 weights [input, output]; units are `low` or 1."""
    width, gap = weights.shape[1], 1.0 - low
    entry = 0
    for j in range(0, width, LANES):
        start = load(bias, j)
        for i in range(0, len(weights), 4):
            a, b = load(weights, i * width + j), load(weights, (i + 1) * width + j)
            c, d = load(weights, (i + 2) * width + j), load(weights, (i + 3) * width + j)
            start += ((a + b) + (c + d)) * low
            a, b, c, d = a * (gap * gap), b * (gap * gap), c * (gap * gap), d * (gap * gap)
            for high in (splat(np.float32(0)), c, d, c + d):
                store(layer.tables, entry, high)
                store(layer.tables, entry + LANES, high + a)
                store(layer.tables, entry + 2 * LANES, high + b)
                store(layer.tables, entry + 3 * LANES, high + (a + b))
                entry += 4 * LANES
        store(layer.bias, j, start * gap)


def make_layer(weights: Array, bias: Array, low: int) -> Layer:
    """The layer whose energy is −(inputs · weights + bias) · units."""
    inputs, size = weights.shape
    layer = empty_layer(inputs, size)
    wide = np.zeros((padded(inputs) + 1, padded(size)), np.float32)
    wide[:inputs, :size], wide[-1, :size] = weights, bias
    tabulate(layer, wide[:-1], wide[-1], float(low))
    return layer


@inlined
def look_up(tables: Array, offset: int, mask: int) -> Vec:
    """What the 16 inputs in `mask` add to 16 drives."""
    a = load(tables, offset + ((mask << 4) & 0xF0))
    b = load(tables, offset + 256 + (mask & 0xF0))
    c = load(tables, offset + 512 + ((mask >> 4) & 0xF0))
    d = load(tables, offset + 768 + ((mask >> 8) & 0xF0))
    return (a + b) + (c + d)


@inlined
def drive(layer: Layer, vector: int, inputs: Array) -> Vec:
    """One vector of one chain's drives."""
    count = layer.tables.shape[1]
    value = load(layer.bias, vector * LANES)
    for index in range(count):
        value += look_up(layer.tables, (vector * count + index) * _MASK_TABLES, at(inputs, index))
    return value


@routine
def drives(layer: Layer, inputs: Array, chains: int, out: Array) -> None:
    """The drives of many chains, a cache-sized piece of the tables at a time."""
    vectors, count = layer.tables.shape[:2]
    width = out.shape[1]
    for vector in range(vectors):
        bias = load(layer.bias, vector * LANES)
        for first in range(0, count, _CACHED_MASKS):
            base = (vector * count + first) * _MASK_TABLES
            piece = min(_CACHED_MASKS, count - first)
            for chain in range(chains):
                place = chain * width + vector * LANES
                value = load(out, place) if first else bias
                for index in range(_CACHED_MASKS):  # a constant bound unrolls
                    if index < piece:
                        mask = at(inputs, chain * count + first + index)
                        value += look_up(layer.tables, base + index * _MASK_TABLES, mask)
                store(out, place, value)


@routine
def resample(pushes: Array, masks: Array, chains: int, rng: Array, temperature: float, heat_bath: bool) -> None:
    """Update one layer of each chain from its drives."""
    width = pushes.shape[1]
    for chain in range(chains):
        streams = load_streams(rng, chain * STATE)
        row = masks[chain]
        if heat_bath:
            for vector in range(len(row)):
                level, streams = threshold(streams, True)
                row[vector] = to_bits(level * temperature < load(pushes, chain * width + vector * LANES))
        else:
            for vector in range(len(row)):
                level, streams = threshold(streams, False)
                push = load(pushes, chain * width + vector * LANES)
                saving = select(to_mask(row[vector]), push * -1.0, push)
                row[vector] ^= to_bits(level * temperature <= saving)
        store_streams(rng, chain * STATE, streams)


@inlined
def split(state: Array, first: int, masks: Array) -> None:
    """Take a layer's masks from a packed state. Spare bits meet zero weights."""
    for index in range(len(masks)):
        masks[index] = get16(state, first + index * LANES)


@inlined
def join(visible: Layer, hidden: Layer, v: Array, h: Array, state: Array) -> None:
    fill(state, 0)
    for index in range(len(v)):
        put16(state, index * LANES, visible.size, v[index])
    for index in range(len(h)):
        put16(state, visible.size + index * LANES, visible.size + hidden.size, h[index])


class Block(NamedTuple):
    """Working memory for a block of chains."""

    v: Array
    h: Array
    pushes: Array
    rng: Array


def make_block(chains: int, visible: int, hidden: int) -> Block:
    return Block(
        np.zeros((chains, padded(visible) // LANES), np.uint16),
        np.zeros((chains, padded(hidden) // LANES), np.uint16),
        aligned((chains, padded(max(visible, hidden))), np.float32),
        aligned((chains * STATE,), np.uint32),
    )


@kernel
def _run(
    visible: Layer,
    hidden: Layer,
    schedule: Array,
    heat_bath: bool,
    starts: Array,
    seed: int,
    first: int,
    block: Block,
    out: Array,
) -> None:
    v, h, pushes, rng = block
    for done in range(0, len(out), len(v)):
        chains = min(len(v), len(out) - done)
        for chain in range(chains):
            read = first + done + chain
            seed_streams(rng, chain * STATE, seed, read * LANES)
            if len(starts):
                split(starts[read % len(starts)], 0, v[chain])
                split(starts[read % len(starts)], visible.size, h[chain])
                continue
            streams = load_streams(rng, chain * STATE)
            for masks in (v[chain], h[chain]):
                for index in range(len(masks)):
                    heads, streams = coin(streams)
                    masks[index] = to_bits(heads)
            store_streams(rng, chain * STATE, streams)
        for temperature in schedule:
            drives(hidden, v, chains, pushes)
            resample(pushes, h, chains, rng, temperature, heat_bath)
            drives(visible, h, chains, pushes)
            resample(pushes, v, chains, rng, temperature, heat_bath)
        for chain in range(chains):
            join(visible, hidden, v[chain], h[chain], out[done + chain])


def sweep_layers(
    layers: tuple[Layer, Layer], betas: Array, heat_bath: bool, starts: Array, seed: int, reads: range
) -> Array:
    """Run one chain per read: at each β the hidden layer, then the visible one.

    Read r starts at `starts[r % len(starts)]`, or at random if there are none.
    """
    visible, hidden = layers
    out = np.empty((len(reads), words(visible.size + hidden.size)), np.uint64)
    block = make_block(min(_BLOCK, len(reads)), visible.size, hidden.size)
    _run(visible, hidden, temperatures(betas), heat_bath, frozen(starts), seed, reads.start, block, out)
    return out

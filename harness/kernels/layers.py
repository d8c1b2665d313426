"""Block updates of a two-layer model, by table look-up.

A layer's state is a row of 16-bit masks. For every four input units, a table holds
the 16 possible contributions to 16 output units, so one load and one add do the
work of 64 multiply-adds. A unit's *drive* is the energy saved by switching it on.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.bits import fill, get16, put16
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.random import (
    STATE,
    coin,
    draw,
    load_streams,
    seed_streams,
    store_streams,
    temperatures,
    to_threshold,
)
from harness.kernels.vector import LANES, Vec, at, load, padded, reinterpret, splat, store, to_bits

_MASK_TABLES = 4 * 16 * LANES  # floats that serve one input mask
_CACHED_MASKS = 5  # so many masks' tables fit the first-level cache
_DRAWN = 8  # chains whose random numbers are drawn together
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
def _look_up(tables: Array, offset: int, mask: int) -> Vec:
    """What the 16 inputs in `mask` add to 16 drives."""
    a = load(tables, offset + ((mask << 4) & 0xF0))
    b = load(tables, offset + 256 + (mask & 0xF0))
    c = load(tables, offset + 512 + ((mask >> 4) & 0xF0))
    d = load(tables, offset + 768 + ((mask >> 8) & 0xF0))
    return (a + b) + (c + d)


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
                        value += _look_up(layer.tables, base + index * _MASK_TABLES, mask)
                store(out, place, value)


class Block(NamedTuple):
    """Working memory for a block of chains."""

    v: Array
    h: Array
    pushes: Array
    rng: Array
    draws: Array


def make_block(chains: int, visible: int, hidden: int) -> Block:
    return Block(
        np.zeros((chains, padded(visible) // LANES), np.uint16),
        np.zeros((chains, padded(hidden) // LANES), np.uint16),
        aligned((chains, padded(max(visible, hidden))), np.float32),
        aligned((chains * STATE,), np.uint32),
        aligned((_DRAWN * padded(max(visible, hidden)),), np.uint32),
    )


@routine
def resample(block: Block, masks: Array, chains: int, temperature: float, heat_bath: bool) -> None:
    """Update one layer of each chain from its drives."""
    pushes, draws, vectors = block.pushes, block.draws, masks.shape[1]
    width = pushes.shape[1]
    # Three short loops, since one long one runs out of registers and leaves the CPU waiting on itself.
    for first in range(0, chains, _DRAWN):
        count = min(_DRAWN, chains - first)
        for chain in range(count):
            streams = load_streams(block.rng, (first + chain) * STATE)
            for vector in range(chain * vectors, (chain + 1) * vectors):
                number, streams = draw(streams)
                store(draws, vector * LANES, number)
            store_streams(block.rng, (first + chain) * STATE, streams)
        for place in range(0, count * vectors * LANES, LANES):
            level = to_threshold(load(draws, place), heat_bath) * temperature
            store(draws, place, reinterpret(level, np.uint32))
        for chain in range(count):
            row = masks[first + chain]
            for vector in range(vectors):
                level = reinterpret(load(draws, (chain * vectors + vector) * LANES), np.float32)
                push = load(pushes, (first + chain) * width + vector * LANES)
                if heat_bath:
                    row[vector] = to_bits(level < push)
                else:  # a unit that is on stays if leaving costs too much; one that is off comes on if it may
                    on = at(row, vector)
                    row[vector] = (on & to_bits(push * -1.0 < level)) | (~on & to_bits(level <= push))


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
    v, h, pushes, rng, _ = block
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
            resample(block, h, chains, temperature, heat_bath)
            drives(visible, h, chains, pushes)
            resample(block, v, chains, temperature, heat_bath)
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

"""Block updates of a two-layer model, by table look-up.

A layer's state is a row of 16-bit masks. For every four input units, a table holds
the 16 possible contributions to 16 output units, so one load and one add do the
work of 64 multiply-adds. A unit's *drive* is the energy saved by switching it on.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.kernels.bits import fill, get16, put16
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.random import (
    STATE,
    draw,
    load_streams,
    log_odds,
    store_streams,
    to_odds,
)
from harness.kernels.vector import LANES, Vec, at, load, padded, splat, store, to_bits

_MASK_TABLES = 4 * 16 * LANES  # floats that serve one input mask
_CACHED_MASKS = 5  # so many masks' tables fit the first-level cache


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


@inlined
def _add_piece(layer: Layer, inputs: Array, chain: int, vector: int, first: int, stop: int, sums: Array) -> Vec:
    """16 drives with the masks from `first` to `stop` added. `sums` holds what the earlier masks give."""
    count = layer.tables.shape[1]
    value = load(sums, chain * sums.shape[1] + vector * LANES) if first else load(layer.bias, vector * LANES)
    base, place = (vector * count + first) * _MASK_TABLES, chain * count + first
    if stop - first >= _CACHED_MASKS:  # a constant bound unrolls
        for index in range(_CACHED_MASKS):
            value += _look_up(layer.tables, base + index * _MASK_TABLES, at(inputs, place + index))
    else:
        for index in range(stop - first):
            value += _look_up(layer.tables, base + index * _MASK_TABLES, at(inputs, place + index))
    return value


@routine
def drives(layer: Layer, inputs: Array, chains: Array, masks: int, out: Array) -> None:
    """The listed chains' drives from the first so many masks, a cache-sized piece of the tables at a time."""
    for vector in range(len(layer.tables)):
        for first in range(0, masks, _CACHED_MASKS):
            for chain in chains:
                value = _add_piece(layer, inputs, chain, vector, first, masks, out)
                store(out, chain * out.shape[1] + vector * LANES, value)


class Block(NamedTuple):
    """Working memory for a block of chains."""

    v: Array
    h: Array
    pushes: Array
    rng: Array
    chains: Array  # 0, 1, 2 …


def make_block(chains: int, visible: int, hidden: int) -> Block:
    return Block(
        np.zeros((chains, padded(visible) // LANES), np.uint16),
        np.zeros((chains, padded(hidden) // LANES), np.uint16),
        aligned((chains, padded(max(visible, hidden))), np.float32),
        aligned(((chains + 2) * STATE,), np.uint32),  # `resample` draws for two chains too many
        np.arange(chains),
    )


@inlined
def _draw_odds(rng: Array, chain: int, heat_bath: bool) -> Vec:
    number, streams = draw(load_streams(rng, chain * STATE))
    store_streams(rng, chain * STATE, streams)
    return to_odds(number, heat_bath)


@inlined
def _resample(
    layer: Layer, inputs: Array, summed: int, pushes: Array, masks: Array, rng: Array, heat: float, heat_bath: bool
) -> None:
    chains, vectors = masks.shape
    for vector in range(vectors):
        # Each chain's threshold is begun two turns ahead, since the CPU cannot see past so long a calculation.
        level, odds = log_odds(_draw_odds(rng, 0, heat_bath), heat_bath) * heat, _draw_odds(rng, 1, heat_bath)
        for chain in range(chains):
            push = _add_piece(layer, inputs, chain, vector, summed, inputs.shape[1], pushes)
            if heat_bath:
                on = to_bits(level < push)
            else:  # a unit that is on stays if leaving costs too much; one that is off comes on if it may
                on = at(masks, chain * vectors + vector)
                on = (on & to_bits(push * -1.0 < level)) | (~on & to_bits(level <= push))
            masks[np.uint64(chain), np.uint64(vector)] = on
            level, odds = log_odds(odds, heat_bath) * heat, _draw_odds(rng, chain + 2, heat_bath)


@routine
def resample(
    layer: Layer, inputs: Array, summed: int, pushes: Array, masks: Array, rng: Array, heat: float, heat_bath: bool
) -> None:
    """Update one layer of each chain, where `pushes` has the drives from the first `summed` masks of `inputs`.

    The rest is looked up here: that waits for loads, and the random numbers for arithmetic, so the two overlap.
    """
    if (heat_bath and inputs.shape[1] - summed == _CACHED_MASKS) or heat_bath:  # each case gets a loop of its own
        _resample(layer, inputs, summed, pushes, masks, rng, heat, heat_bath)
    else:
        _resample(layer, inputs, summed, pushes, masks, rng, heat, heat_bath)


@inlined
def respond(layer: Layer, inputs: Array, masks: Array, block: Block, heat: float, heat_bath: bool) -> None:
    """Update one layer of each chain from the other."""
    summed = (inputs.shape[1] - 1) // _CACHED_MASKS * _CACHED_MASKS
    drives(layer, inputs, block.chains[: len(masks)], summed, block.pushes)
    resample(layer, inputs, summed, block.pushes, masks, block.rng, heat, heat_bath)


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

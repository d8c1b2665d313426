"""Chains on a two-layer model: at each β the hidden layer, then the visible one.

A large, trained machine flips few units in a step. A chain then adds those units' rows to its last drives, which is
less work than looking all of them up. It chooses by its own flips alone, so no read depends on its batch.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.bits import copy
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.layers import Block, Layer, drives, join, make_block, make_layer, resample, respond, split
from harness.kernels.random import STATE, coin, load_streams, seed_streams, store_streams, temperatures
from harness.kernels.vector import LANES, at, bit_count, fma, load, lowest_bit, padded, registers, store, to_bits

_BLOCK = 256  # chains that share one pass over the weights
_STRIP = 5 * LANES  # drives that stay in registers while rows are added
_LARGE = 40_000  # weights, from which adding rows pays for finding the flips
_FRESH = 64  # steps after which drives are looked up, so that rounding does not build up


class LaidOut(NamedTuple):
    """What gives one layer's drives."""

    layer: Layer
    rows: Array  # [strip, input, unit]: what switching an input on adds


class _Running(NamedTuple):
    """One layer's drives, for a block of chains."""

    pushes: Array
    inputs: Array  # the masks that they stand for
    flipped: Array  # [chain, flip]: twice the input, plus 1 if it came on
    counts: Array
    stale: Array  # the chains whose drives are looked up


def lay_out(weights: Array, bias: Array) -> LaidOut:
    """The ±1 layer whose energy is −(inputs · weights + bias) · units."""
    inputs, size = weights.shape
    rows = aligned((-(-size // _STRIP), padded(inputs), _STRIP), np.float32)
    for strip, first in zip(rows, range(0, size, _STRIP), strict=True):
        strip[:inputs, : size - first] = 4 * weights[:, first : first + _STRIP]
    return LaidOut(make_layer(weights, bias, -1), rows)


@inlined
def _list_flips(running: _Running, inputs: Array, chain: int) -> int:
    count, masks = 0, inputs.shape[1]
    flipped = running.flipped[np.uint64(chain)]
    for first in range(0, masks, 4):
        now = before = np.int64(0)
        for index in range(min(4, masks - first)):
            now |= np.int64(at(inputs, chain * masks + first + index)) << LANES * index
            before |= np.int64(at(running.inputs, chain * masks + first + index)) << LANES * index
        changed = now ^ before
        while changed:
            position = lowest_bit(changed)
            flipped[np.uint64(count)] = 2 * (first * LANES + position) + ((now >> position) & 1)
            count += 1
            changed &= changed - 1
    return count


@routine
def _refresh(side: LaidOut, running: _Running, inputs: Array, chains: int, afresh: bool) -> None:
    """Bring the drives up to date with `inputs`."""
    stale, pushes, rows = 0, running.pushes, side.rows
    for chain in range(chains):
        flips = 0
        for index in range(0 if afresh else inputs.shape[1]):
            flips += bit_count(np.int64(inputs[chain, index] ^ running.inputs[chain, index]))
        if afresh or flips > 3 * inputs.shape[1]:
            running.stale[stale], running.counts[chain] = chain, 0
            stale += 1
        else:
            running.counts[chain] = _list_flips(running, inputs, chain)
        copy(running.inputs[chain], inputs[chain])
    drives(side.layer, inputs, running.stale[:stale], inputs.shape[1], pushes)
    sums = registers(pushes, (0, 0, 0, 0, 0))
    for strip in range(len(rows) if stale < chains else 0):
        for chain in range(chains):
            place = chain * pushes.shape[1] + strip * _STRIP
            for unit in range(0, _STRIP, LANES):
                store(sums, unit, load(pushes, place + unit))
            for index in range(at(running.counts, chain)):
                entry = at(running.flipped, chain * running.flipped.shape[1] + index)
                row, sign = (strip * rows.shape[1] + (entry >> 1)) * _STRIP, np.float32(2 * (entry & 1) - 1)
                for unit in range(0, _STRIP, LANES):
                    store(sums, unit, fma(load(rows, row + unit), sign, load(sums, unit)))
            for unit in range(0, _STRIP, LANES):
                store(pushes, place + unit, load(sums, unit))


@inlined
def _start(block: Block, chain: int, visible: int, starts: Array, seed: int, read: int) -> None:
    seed_streams(block.rng, chain * STATE, seed, read * LANES)
    if len(starts):
        split(starts[read % len(starts)], 0, block.v[chain])
        split(starts[read % len(starts)], visible, block.h[chain])
        return
    streams = load_streams(block.rng, chain * STATE)
    for masks in (block.v[chain], block.h[chain]):
        for index in range(len(masks)):
            heads, streams = coin(streams)
            masks[index] = to_bits(heads)
    store_streams(block.rng, chain * STATE, streams)


@kernel
def _run(
    sides: tuple[LaidOut, LaidOut],
    schedule: Array,
    heat_bath: bool,
    starts: Array,
    seed: int,
    first: int,
    block: Block,
    running: tuple[_Running, _Running] | None,
    out: Array,
) -> None:
    masks, visible, hidden = (block.v, block.h), sides[0].layer, sides[1].layer
    for done in range(0, len(out), len(block.v)):
        chains = min(len(block.v), len(out) - done)
        for chain in range(chains):
            _start(block, chain, visible.size, starts, seed, first + done + chain)
        for step, temperature in enumerate(schedule):
            for side in range(1, -1, -1):
                layer, inputs, own = sides[side].layer, masks[1 - side], masks[side][:chains]
                if running is None:
                    respond(layer, inputs, own, block, temperature, heat_bath)
                else:
                    _refresh(sides[side], running[side], inputs, chains, step % _FRESH == 0)
                    pushes = running[side].pushes
                    resample(layer, inputs, inputs.shape[1], pushes, own, block.rng, temperature, heat_bath)
        for chain in range(chains):
            join(visible, hidden, block.v[chain], block.h[chain], out[done + chain])


def _make_running(side: LaidOut, inputs: Array) -> _Running:
    chains, masks = inputs.shape
    pushes = aligned((chains, len(side.rows) * _STRIP), np.float32)
    return _Running(pushes, inputs.copy(), np.empty((chains, 3 * masks), np.int32), *np.empty((2, chains), np.int64))


def sweep_layers(
    sides: tuple[LaidOut, LaidOut], betas: Array, heat_bath: bool, starts: Array, seed: int, reads: range
) -> Array:
    """Run one chain per read. Read r starts at `starts[r % len(starts)]`, or at random if there are none."""
    visible, hidden = (side.layer.size for side in sides)
    out = np.empty((len(reads), words(visible + hidden)), np.uint64)
    block = make_block(min(_BLOCK, len(reads)), visible, hidden)
    large = visible * hidden >= _LARGE
    running = (_make_running(sides[0], block.h), _make_running(sides[1], block.v)) if large else None
    _run(sides, temperatures(betas), heat_bath, frozen(starts), seed, reads.start, block, running, out)
    return out

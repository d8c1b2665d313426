"""The `block` rule: every downhill hidden flip, then every downhill visible flip, until none is left."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, words
from harness.kernels.bits import copy, flip
from harness.kernels.graph import Graph, flip_cost
from harness.kernels.jit import inlined, routine
from harness.kernels.layers import Block, Layer, drives, join, make_block, make_layer, split
from harness.kernels.vector import LANES, at, load, padded, reinterpret, select, splat, to_bits

_FLAT, _UNCHANGED, _CHANGED = -1, 0, 1
_BATCH = 128


class Side(NamedTuple):
    """One layer in float32. Only signs matter, so each unit's coefficients are scaled to sum to 1."""

    layer: Layer
    guard: float  # a drive within this of zero is in doubt
    first: int  # its first variable


class BlockWork(NamedTuple):
    block: Block
    rows: Array  # of the states that are in the block
    one: Array  # a single state, as a batch
    is_flat: Array


def make_work(sides: tuple[Side, Side]) -> BlockWork:
    sizes = [side.layer.size for side in sides]
    one = np.empty((1, words(sum(sizes))), np.uint64)
    return BlockWork(make_block(_BATCH, *sizes), np.empty(_BATCH, np.int64), one, np.empty(1, np.bool_))


def make_side(weights: Array, linear: Array, margin: Array, first: int) -> Side:
    """The side with couplings `weights[other, own]` and biases `linear`, in 0/1 form."""
    scale = np.where(margin > 0, np.abs(linear) + np.abs(weights).sum(axis=0), 1)
    layer = make_layer(-weights / scale, np.where(margin > 0, -linear / scale, -1), 0)
    layer.bias[len(linear) :] = -1
    return Side(layer, (padded(len(weights)) // LANES + 8) * 2.0**-23, first)


@routine
def _decide(graph: Graph, margin: Array, unit: int, inputs: Array, first_input: int) -> int:
    """A unit's best value by a fresh float64 sum, or -1 if its flip is flat."""
    field = graph.linear[unit]
    for entry in range(graph.start[unit], graph.start[unit + 1]):
        other = at(graph.neighbour, entry) - first_input
        field += at(graph.weight, entry) * ((at(inputs, other >> 4) >> (other & 15)) & 1)
    return -1 if abs(field) <= margin[unit] else int(field < 0)


@inlined
def _respond(
    graph: Graph, margin: Array, side: Side, pushes: Array, masks: Array, inputs: Array, first_input: int
) -> int:
    """Put a layer in its best state, unless a flip is flat."""
    changed, nearest = 0, splat(np.float32(1))
    for vector in range(len(masks)):
        size = reinterpret(reinterpret(load(pushes, vector * LANES), np.int32) & 0x7FFFFFFF, np.float32)
        nearest = select(size < nearest, size, nearest)
    if to_bits(nearest <= side.guard):
        for unit in range(side.layer.size):
            if abs(pushes[unit]) <= np.float32(side.guard):
                value = _decide(graph, margin, side.first + unit, inputs, first_input)
                if value < 0:
                    return _FLAT
                pushes[unit] = value
    for vector in range(len(masks)):
        on = to_bits(load(pushes, vector * LANES) > 0.0)
        changed |= on ^ at(masks, vector)
        masks[np.uint64(vector)] = on
    return _CHANGED if changed else _UNCHANGED


@routine
def _descend_afresh(graph: Graph, margin: Array, visible: int, state: Array) -> bool:
    while True:
        moved = flat = False
        for first, stop in ((visible, graph.size), (np.int64(0), visible)):
            for i in range(first, stop):
                cost = flip_cost(graph, state, i)
                flat |= margin[i] > 0 and abs(cost) <= margin[i]
                if cost < -margin[i]:
                    flip(state, i)
                    moved = True
        if not moved:
            return flat


@routine
def descend_block(
    graph: Graph, margin: Array, sides: tuple[Side, Side], work: BlockWork, states: Array, flat: Array
) -> None:
    """Descend states in place until no flip is downhill, and mark those that then have a flat one.

    A few states are `active` at a time, and share each pass over a layer's tables; `rows` says which. One that is
    finished gives its place to the last, and the free places are filled before the next round.
    """
    (visible, hidden), block, rows = sides, work.block, work.rows
    v, h, pushes = block.v, block.h, block.pushes
    active = taken = 0
    while active or taken < len(states):
        newest = taken  # from this row on, the visible layer has not had its turn
        while active < len(rows) and taken < len(states):
            rows[active] = taken
            split(states[taken], 0, v[active])
            active, taken = active + 1, taken + 1
        for visible_turn in range(2):
            if visible_turn:
                drives(visible.layer, h, block.chains[:active], h.shape[1], pushes)
            else:
                drives(hidden.layer, v, block.chains[:active], v.shape[1], pushes)
            for chain in range(active - 1, -1, -1):
                own = np.uint64(chain)
                if visible_turn:
                    outcome = _respond(graph, margin, visible, pushes[own], v[own], h[own], hidden.first)
                else:
                    outcome = _respond(graph, margin, hidden, pushes[own], h[own], v[own], 0)
                row = at(rows, chain)
                both_had_a_turn = visible_turn or row < newest
                if outcome == _CHANGED or (outcome == _UNCHANGED and not both_had_a_turn):
                    continue
                if outcome == _FLAT:  # a flat unit keeps its value, which the tables do not know: start from the read
                    flat[row] = _descend_afresh(graph, margin, hidden.first, states[row])
                else:
                    join(visible.layer, hidden.layer, v[own], h[own], states[row])
                    flat[row] = False
                active -= 1
                copy(v[own], v[active])
                copy(h[own], h[active])
                rows[own] = rows[active]

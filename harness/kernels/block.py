"""The `block` rule: every downhill hidden flip, then every downhill visible flip, until none is left."""

from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.kernels.bits import flip
from harness.kernels.graph import Graph, flip_cost
from harness.kernels.jit import aligned, inlined, routine
from harness.kernels.layers import Layer, drive, join, make_layer, split
from harness.kernels.steepest import MARGIN
from harness.kernels.vector import LANES, load, padded, to_bits


class Side(NamedTuple):
    """One layer in float32, with the band of drives that rounding leaves in doubt."""

    layer: Layer
    guard: Array


def make_side(weights: Array, linear: Array, margin: Array) -> Side:
    """The side with couplings `weights[other, own]` and biases `linear`, in 0/1 form."""
    # Only signs matter, so each unit gets its own scale and none under- or overflows.
    scale = np.where(margin > 0, margin / MARGIN, 1)
    layer = make_layer(-weights / scale, np.where(margin > 0, -linear / scale, -1), 0)
    guard = aligned((padded(len(linear)),), np.float32)
    guard[:] = (padded(len(weights)) // LANES + 8) * 2.0**-23
    layer.bias[len(linear) :] = -1
    return Side(layer, guard)


@inlined
def _respond(side: Side, inputs: Array, masks: Array) -> tuple[bool, bool]:
    """Put a layer in its best state; returns (it changed, some unit is in doubt)."""
    changed = doubtful = 0
    for vector in range(len(masks)):
        push, guard = drive(side.layer, vector, inputs), load(side.guard, vector * LANES)
        on = to_bits(push > guard)
        doubtful |= on ^ to_bits(push > guard * -1.0)
        changed |= on ^ masks[vector]
        masks[vector] = on
    return changed != 0, doubtful != 0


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
    graph: Graph, margin: Array, sides: tuple[Side, Side], masks: tuple[Array, Array], state: Array
) -> bool:
    """Descend in place until no flip is downhill; true if one is then flat."""
    (visible, hidden), (v, h) = sides, masks
    split(state, 0, v)
    _, doubtful = _respond(hidden, v, h)
    changed = True
    _, doubt = _respond(visible, h, v)
    doubtful |= doubt
    while changed and not doubtful:
        changed, doubtful = _respond(hidden, v, h)
        if changed and not doubtful:
            changed, doubtful = _respond(visible, h, v)
    if doubtful:  # start again from the read, on fresh float64 sums
        return _descend_afresh(graph, margin, visible.layer.size, state)
    join(visible.layer, hidden.layer, v, h, state)
    return False

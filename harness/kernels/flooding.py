"""A valley's exact barrier, by flooding it lowest energy first."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.kernels.bits import bit, copy, flip, hash_slots, locate, same
from harness.kernels.descent import Descender, Scratch, make_scratch, settle
from harness.kernels.graph import sum_fields
from harness.kernels.heap import Heap, make_heap, pop, push
from harness.kernels.jit import aligned, kernel

_SHORE = 1 << 24  # the most entries that wait to be flooded


class _Flood(NamedTuple):
    states: Array  # flooded so far
    slots: Array
    shore: Heap  # origins are flooded state × variables + flip
    fields: Array
    probe: Array


@kernel
def _flood(descender: Descender, scratch: Scratch, flood: _Flood) -> tuple[float, bool]:
    graph, states = descender.graph, flood.states
    level = height = 0.0
    shore = 0
    for count in range(len(states) - 1):
        flood.slots[locate(flood.slots, states, states[count])] = count
        sum_fields(graph, states[count], flood.fields)
        for i in range(graph.size):
            if descender.margin[i] > 0:
                cost = flood.fields[i] * (1 - 2 * bit(states[count], i))
                push(flood.shore, shore, height + cost, count * graph.size + i)
                shore += 1
        state = states[count + 1]
        while True:
            if not shore:
                return np.inf, True
            shore -= 1
            height, origin = pop(flood.shore, shore)
            copy(state, states[origin // graph.size])
            flip(state, origin % graph.size)
            if flood.slots[locate(flood.slots, states, state)] < 0:
                break
        level = max(level, height)
        copy(flood.probe, state)
        if not (settle(descender, scratch, flood.probe) and same(flood.probe, states[0])):
            return level, True
    return level, False


def barrier(descender: Descender, minimum: Array, most: int) -> tuple[float, bool]:
    """The least climb to a state that descends elsewhere (∞ if none does), and whether it is exact.

    After flooding `most` states it is a lower bound.
    """
    size = descender.graph.size
    most = max(1, min(most, _SHORE // size))
    flood = _Flood(
        np.empty((most + 1, len(minimum)), np.uint64),
        hash_slots(most),
        make_heap(most * size),
        aligned(descender.graph.linear.shape, np.float64),
        minimum.copy(),
    )
    flood.states[0] = minimum
    return _flood(descender, make_scratch(descender), flood)

"""A valley's exact barrier, by flooding it lowest energy first."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.kernels.bits import bit, copy, flip, hash_slots, locate, same
from harness.kernels.descent import Descender, Scratch, make_scratch, settle
from harness.kernels.graph import sum_fields
from harness.kernels.jit import aligned, inlined, kernel

_SHORE = 1 << 24  # the most entries that wait to be flooded


class _Flood(NamedTuple):
    states: Array  # flooded so far
    slots: Array
    heights: Array  # a binary heap of the shore
    origins: Array  # for each: flooded state × variables + flip
    fields: Array
    probe: Array


@inlined
def _push(flood: _Flood, size: int, height: float, origin: int) -> None:
    while size and flood.heights[(size - 1) // 2] > height:
        flood.heights[size], flood.origins[size] = flood.heights[(size - 1) // 2], flood.origins[(size - 1) // 2]
        size = (size - 1) // 2
    flood.heights[size], flood.origins[size] = height, origin


@inlined
def _drop_lowest(flood: _Flood, size: int) -> None:
    """`size` is the number of entries that remain."""
    place, child = 0, 1
    while child < size:
        child += child + 1 < size and flood.heights[child + 1] < flood.heights[child]
        if flood.heights[child] >= flood.heights[size]:
            break
        flood.heights[place], flood.origins[place] = flood.heights[child], flood.origins[child]
        place, child = child, 2 * child + 1
    flood.heights[place], flood.origins[place] = flood.heights[size], flood.origins[size]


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
                _push(flood, shore, height + cost, count * graph.size + i)
                shore += 1
        state = states[count + 1]
        while True:
            if not shore:
                return np.inf, True
            height, origin = flood.heights[0], flood.origins[0]
            shore -= 1
            _drop_lowest(flood, shore)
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
        np.empty(most * size + 1),
        np.empty(most * size + 1, np.int64),
        aligned(descender.graph.linear.shape, np.float64),
        minimum.copy(),
    )
    flood.states[0] = minimum
    return _flood(descender, make_scratch(descender), flood)

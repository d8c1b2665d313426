"""Plateaus: the states joined by flat flips, explored depth first."""

from typing import NamedTuple

import numpy as np

from harness.arrays import Array, words
from harness.kernels.bits import bit, copy, fill, flip, next_set, precedes
from harness.kernels.graph import Graph, flip_cost, sum_fields
from harness.kernels.jit import aligned, inlined, routine
from harness.kernels.noise import hashed
from harness.kernels.vector import at

PLATEAU_LIMIT = 4096
VALLEY, EXIT, UNRESOLVED = range(3)
_PROOF = 13  # so many mutually uncoupled flat units give more states than the limit
_NEAR = 1024  # margins; far more than one walk's running sums can drift
_SLOTS = 4 * PLATEAU_LIMIT


class Walk(NamedTuple):
    fields: Array
    flat: Array  # packed, like the next three
    downhill: Array
    state: Array
    best: Array
    path: Array  # the flip that led to each depth
    seen: Array  # a hash set of 128-bit state signatures, each with the walk that wrote it
    walks: Array


def make_walk(graph: Graph) -> Walk:
    flat, downhill, state, best = np.zeros((4, words(graph.size)), np.uint64)
    path, seen = np.empty(PLATEAU_LIMIT + 1, np.int64), np.zeros((_SLOTS, 3), np.uint64)
    fields = aligned(graph.linear.shape, np.float64)
    return Walk(fields, flat, downhill, state, best, path, seen, np.zeros(1, np.uint64))


@inlined
def _classify(graph: Graph, margin: Array, walk: Walk, i: int, fresh: bool) -> int:
    """Mark variable i flat, downhill or neither; returns the change in the downhill count."""
    sign = 1 - 2 * bit(walk.state, i)
    cost, width = at(walk.fields, i) * sign, at(margin, i)
    if not fresh and abs(cost) <= _NEAR * width:
        cost = flip_cost(graph, walk.state, i)
        walk.fields[i] = cost * sign
    if bit(walk.flat, i) != (width > 0 and abs(cost) <= width):
        flip(walk.flat, i)
    change = int(cost < -width) - bit(walk.downhill, i)
    if change:
        flip(walk.downhill, i)
    return change


@inlined
def _move(graph: Graph, margin: Array, walk: Walk, i: int) -> int:
    flip(walk.state, i)
    sign, change = 2 * bit(walk.state, i) - 1, 0
    for entry in range(graph.start[i], graph.start[i + 1]):
        j = at(graph.neighbour, entry)
        old = at(walk.fields, j)
        walk.fields[np.uint64(j)] = new = old + sign * at(graph.weight, entry)
        near = _NEAR * at(margin, j)
        if (min(old, new) <= near) & (max(old, new) >= -near):  # else it is on the same side as before
            change += _classify(graph, margin, walk, j, False)
    return change


@inlined
def _is_new(walk: Walk, low: np.uint64, high: np.uint64) -> bool:
    seen, slot = walk.seen, np.int64(low) & (_SLOTS - 1)
    while seen[slot, 2] == walk.walks[0]:
        if seen[slot, 0] == low and seen[slot, 1] == high:
            return False
        slot = (slot + 1) & (_SLOTS - 1)
    seen[slot, 0], seen[slot, 1], seen[slot, 2] = low, high, walk.walks[0]
    return True


@inlined
def _surely_too_large(graph: Graph, walk: Walk) -> bool:
    free, count = walk.best, 0
    copy(free, walk.flat)
    i = next_set(free, 0)
    while i >= 0 and count < _PROOF:
        count += 1
        for entry in range(graph.start[i], graph.start[i + 1]):
            if bit(free, graph.neighbour[entry]):
                flip(free, graph.neighbour[entry])
        i = next_set(free, i + 1)
    return count >= _PROOF


@routine
def explore(graph: Graph, margin: Array, walk: Walk, state: Array) -> int:
    """Explore the plateau of a state that has no downhill flip.

    VALLEY: `state` becomes the plateau's smallest state. EXIT: it becomes the smallest
    that has a downhill flip. UNRESOLVED: the plateau is too large, and `state` stays.
    """
    copy(walk.state, state)
    sum_fields(graph, state, walk.fields)
    fill(walk.downhill, 0)
    for i in range(graph.size):
        _classify(graph, margin, walk, i, True)
    if _surely_too_large(graph, walk):
        return UNRESOLVED
    copy(walk.best, state)
    walk.walks[0] += np.uint64(1)
    low = high = np.uint64(0)
    _is_new(walk, low, high)
    outcome, count, depth, downhill, cursor = VALLEY, 1, 0, 0, 0
    while True:
        i = next_set(walk.flat, cursor)
        while i >= 0 and not _is_new(walk, low ^ hashed(1, i), high ^ hashed(2, i)):
            i = next_set(walk.flat, i + 1)
        onward = i >= 0
        if onward:
            count += 1
            if count > PLATEAU_LIMIT:
                return UNRESOLVED
            walk.path[depth] = i
            depth, cursor = depth + 1, 0
        elif depth:
            depth -= 1
            i = walk.path[depth]
            cursor = i + 1
        else:
            copy(state, walk.best)
            return outcome
        low, high = low ^ hashed(1, i), high ^ hashed(2, i)
        downhill += _move(graph, margin, walk, i)
        if onward:
            kind = EXIT if downhill else VALLEY
            if kind > outcome or (kind == outcome and precedes(walk.state, walk.best)):
                outcome = kind
                copy(walk.best, walk.state)

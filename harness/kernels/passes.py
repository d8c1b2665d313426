"""The passes between valleys: exactly, by flooding from all of them at once, or bounded by paths."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.bits import bit, copy, flip, hash_slots, locate, next_set
from harness.kernels.descent import Descender
from harness.kernels.graph import Graph, add_row, sum_fields
from harness.kernels.heap import Heap, make_heap, pop, push
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.random import fraction, hashed

_SHORE = 1 << 24  # the most entries that wait to be flooded


class _Water(NamedTuple):
    states: Array  # flooded so far, the valleys first
    heights: Array
    valleys: Array  # from which each was reached
    slots: Array
    shore: Heap  # origins are flooded state × variables + flip
    fields: Array
    lakes: Array  # each valley's; equal once they have met


@inlined
def _fold(descender: Descender, state: Array) -> None:
    """Of two mirror images that count as one, take that whose first variable is off."""
    first = next_set(descender.active, 0) if descender.mirrored else -1
    if first >= 0 and bit(state, first):
        for word in range(len(state)):
            state[word] ^= descender.active[word]


@kernel
def _flood(descender: Descender, water: _Water, ceiling: float, alone: bool, passes: Array) -> float:
    graph, states, lakes = descender.graph, water.states, water.lakes
    count, expanded, waiting, apart, level = (
        len(lakes),
        (len(lakes) - 1) * alone,
        0,
        2 if alone else len(lakes),
        -np.inf,
    )
    for valley in range(count):
        _fold(descender, states[valley])
        water.slots[locate(water.slots, states, states[valley])] = valley
    while apart > 1:
        while expanded < count:
            if waiting + graph.size >= len(water.shore.heights) or count + 1 >= len(states):
                return level
            sum_fields(graph, states[expanded], water.fields)
            for i in range(graph.size):
                height = water.heights[expanded] + water.fields[i] * (1 - 2 * bit(states[expanded], i))
                if descender.margin[i] > 0 and height <= ceiling:
                    push(water.shore, waiting, height, expanded * graph.size + i)
                    waiting += 1
            expanded += 1
        if not waiting:
            break
        waiting -= 1
        height, origin = pop(water.shore, waiting)
        level, own = max(level, height), water.valleys[origin // graph.size]
        copy(states[count], states[origin // graph.size])
        flip(states[count], origin % graph.size)
        _fold(descender, states[count])
        slot = locate(water.slots, states, states[count])
        if water.slots[slot] < 0:
            water.slots[slot], water.heights[count], water.valleys[count] = count, height, own
            count += 1
            continue
        other = water.valleys[water.slots[slot]]
        kept, drowned = lakes[own], lakes[other]
        if kept != drowned:
            passes[own, other], apart = level, apart - 1
            for valley in range(len(lakes)):
                if lakes[valley] == drowned:
                    lakes[valley] = kept
    return np.inf


def flood_passes(
    descender: Descender, minima: Array, levels: Array, ceiling: float, most: int, alone: bool = False
) -> tuple[Array, float]:
    """A matrix with the energy at which two valleys' lakes met, elsewhere ∞; and the level up to which that is all.

    No pass lies above `ceiling`. At most `most` further states are flooded. If `alone`, only the last valley
    is flooded, until it meets another.
    """
    count, room = len(minima), len(minima) + most + 2
    water = _Water(
        np.empty((room, minima.shape[1]), np.uint64),
        np.empty(room),
        np.arange(room, dtype=np.int32),
        hash_slots(room),
        make_heap(min(_SHORE, room * descender.graph.size)),
        aligned(descender.graph.linear.shape, np.float64),
        np.arange(count),
    )
    water.states[:count], water.heights[:count], passes = minima, levels, np.full((count, count), np.inf)
    return passes, _flood(descender, water, ceiling, alone, passes)


@kernel
def _climbs(
    graph: Graph, starts: Array, ends: Array, tries: int, seed: int, work: Array, left: Array, out: Array
) -> None:
    home, fields, signs, noise = work[0], work[1], work[2], work[3]
    for pair in range(len(starts)):
        sum_fields(graph, starts[pair], home)
        for attempt in range(tries):
            copy(fields, home)
            count, height, highest = 0, 0.0, 0.0
            for i in range(graph.size):
                if bit(starts[pair], i) != bit(ends[pair], i):
                    left[count], signs[count] = i, 1 - 2 * bit(starts[pair], i)
                    noise[count] = abs(home[i]) * fraction(hashed(seed + attempt, i)) * (attempt % 4) / 2
                    count += 1
            while count and highest < out[pair]:
                best, lowest = 0, np.inf
                for index in range(count):
                    cost = signs[index] * fields[np.uint64(left[index])] + noise[index]
                    best, lowest = (index, cost) if cost < lowest else (best, lowest)
                height += signs[best] * fields[left[best]]
                highest, count = max(highest, height), count - 1
                add_row(graph, left[best], signs[best], fields)
                left[best], signs[best], noise[best] = left[count], signs[count], noise[count]
            out[pair] = min(out[pair], highest)


def path_climbs(graph: Graph, starts: Array, ends: Array, tries: int, seed: int) -> Array:
    """For each pair, the least climb above its start among so many shortest paths to its end.

    A path makes the cheapest of the flips that remain; most tries judge that through some noise.
    """
    out, work = np.full(len(starts), np.inf), aligned((4, len(graph.linear)), np.float64)
    _climbs(graph, frozen(starts), frozen(ends), tries, seed, work, np.empty(graph.size, np.int64), out)
    return out

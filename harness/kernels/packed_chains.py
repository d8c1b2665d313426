"""Sweeps of 64 chains on a float32 graph with many neighbours, where loading the spins would be the limit.

Four vectors of chains share one vector of words, a bit each. These bits lie in a float32's exponent, so a word with
the others cleared is, as a float, zero or a power of two, and can be multiplied by a weight as it is.
"""

import numpy as np

from harness.base.arrays import Array
from harness.kernels.graph import Graph
from harness.kernels.jit import HAS_AVX512, inlined, routine
from harness.kernels.random import load_streams, store_streams, threshold
from harness.kernels.vector import LANES, Vec, at, fma, load, registers, reinterpret, select, splat, store

PACKED = (0, 0, 0, 0)
_CHAINS = len(PACKED) * LANES
_TOGETHER = PACKED if HAS_AVX512 else (0, 0)  # vectors whose sums fit the registers
_DRAWN = 16  # spins whose thresholds are drawn together
_LEVELS = PACKED * _DRAWN
_FIRST_BIT = 1 << 30
_GAIN = 2.0**100  # keeps the products within float32's range
_TO_FIELD = tuple(2 / (_GAIN * float(np.uint32(_FIRST_BIT >> v).view(np.float32))) for v in range(len(PACKED)))


def for_packed(graph: Graph) -> Graph:
    """The spin graph with the fields of the state in which all spins are down, and amplified weights."""
    linear, owners = graph.linear.copy(), np.repeat(np.arange(graph.size), np.diff(graph.start))
    linear -= np.bincount(owners, graph.weight, len(linear))
    return graph._replace(linear=linear, weight=graph.weight * np.float32(_GAIN))


@inlined
def _add_neighbour(graph: Graph, bits: Array, entry: int, first_bit: int, sums: Array) -> None:
    word = load(bits, at(graph.neighbour, entry) * LANES)
    for v in range(len(_TOGETHER)):
        value = reinterpret(word & (first_bit >> v), np.float32)
        store(sums, v * LANES, fma(value, at(graph.weight, entry), load(sums, v * LANES)))


@inlined
def _draw_levels(rng: Array, spins: int, heat: Vec, heat_bath: bool, levels: Array) -> None:
    """The bits of `heat` × `threshold`, as [spin, chain]. Drawn among the sums, they would leave those no registers."""
    for lane in range(0, _CHAINS, LANES):
        streams = load_streams(rng, 4 * lane)
        for i in range(spins):
            level, streams = threshold(streams, heat_bath)
            store(levels, i * _CHAINS + lane, reinterpret(level * heat, np.uint32))
        store_streams(rng, 4 * lane, streams)


@inlined
def _update(graph: Graph, bits: Array, first: int, count: int, group: int, levels: Array) -> None:
    """Offer flips to the vectors from `group` on."""
    even, odd, first_bit = registers(graph.weight, _TOGETHER), registers(graph.weight, _TOGETHER), _FIRST_BIT >> group
    for i in range(first, first + count):
        for v in range(len(_TOGETHER)):
            store(even, v * LANES, 0.0)
            store(odd, v * LANES, 0.0)
        entry, stop = at(graph.start, i), at(graph.start, i + 1)
        while entry + 1 < stop:
            _add_neighbour(graph, bits, entry, first_bit, even)
            _add_neighbour(graph, bits, entry + 1, first_bit, odd)
            entry += 2
        if entry < stop:
            _add_neighbour(graph, bits, entry, first_bit, even)
        word = load(bits, i * LANES)
        for v in range(len(_TOGETHER)):
            field = fma(load(even, v * LANES) + load(odd, v * LANES), _TO_FIELD[group + v], at(graph.linear, i))
            aligned = select((word & (first_bit >> v)) > 0, field, field * -1.0)
            level = reinterpret(load(levels, (i - first) * _CHAINS + (group + v) * LANES), np.float32)
            word = select(level <= aligned, word ^ (first_bit >> v), word)
        store(bits, i * LANES, word)


@routine
def run_packed(graph: Graph, spins: Array, bits: Array, rng: Array, schedule: Array, heat_bath: bool) -> None:
    """Take `spins` through half these temperatures, as `many_chains.sweep` would."""
    for i in range(graph.size):
        word = splat(np.uint32(0))
        for v in range(len(PACKED)):
            word = select(load(spins, i * _CHAINS + v * LANES) > 0.0, word | (_FIRST_BIT >> v), word)
        store(bits, i * LANES, word)
    levels = registers(rng, _LEVELS)
    for heat in schedule:
        for first in range(0, graph.size, _DRAWN):
            count = min(_DRAWN, graph.size - first)
            _draw_levels(rng, count, splat(heat), heat_bath, levels)
            for group in range(0, len(PACKED), len(_TOGETHER)):
                _update(graph, bits, first, count, group, levels)
    for i in range(graph.size):
        for v in range(len(PACKED)):
            is_up = (load(bits, i * LANES) & (_FIRST_BIT >> v)) > 0
            store(spins, i * _CHAINS + v * LANES, select(is_up, splat(np.float32(1)), -1.0))

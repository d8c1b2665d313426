"""Simulated warming (Koshka and Novotny, section III C): Metropolis walks from a valley's bottom until they escape.

The walk is rejection-free. Each step makes one flip, chosen by its acceptance rate, and
counts the sweeps that the rejections before it would have taken on average.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.kernels.bits import bit, copy, flip, hash_slots, locate, same
from harness.kernels.descent import Descender, Scratch, make_scratch, settle
from harness.kernels.graph import add_row, sum_fields
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.random import LOG2_E, exp2, fraction, hashed
from harness.kernels.vector import LANES, at, load, narrow, select, store, total

_MEMORY = 1 << 16  # states whose valley is remembered, beyond those that are counted


class _Memory(NamedTuple):
    """The states met so far. The first is the bottom."""

    states: Array
    slots: Array
    heights: Array  # above the bottom; NaN for a state that descends elsewhere
    filled: Array


class _Walker(NamedTuple):
    state: Array
    probe: Array
    fields: Array
    signs: Array  # +1 where off, −1 where on, 0 for a variable that takes no part
    home: Array  # the fields and signs at the bottom
    rates: Array
    sums: Array  # of each vector of rates


@inlined
def _choose(walker: _Walker, temperature: float, draw: float) -> tuple[int, float]:
    """A flip, in proportion to its rate, and the summed rate per sweep."""
    rate = 0.0
    for block in range(len(walker.sums)):
        sign = load(walker.signs, block * LANES)
        power = narrow(load(walker.fields, block * LANES) * sign * (-LOG2_E / temperature))
        rates = select(sign == 0.0, 0.0, exp2(select(power < 0.0, power, 0.0)))
        store(walker.rates, block * LANES, rates)
        walker.sums[block] = total(rates)
        rate += at(walker.sums, block)
    target, block = draw * rate, 0
    while block < len(walker.sums) - 1 and target >= at(walker.sums, block):
        target -= at(walker.sums, block)
        block += 1
    i = block * LANES
    while i % LANES < LANES - 1 and target >= at(walker.rates, i):
        target -= at(walker.rates, i)
        i += 1
    while i and not at(walker.rates, i):  # rounding can carry the search past the last flip
        i -= 1
    return i, rate


@inlined
def _is_inside(descender: Descender, scratch: Scratch, memory: _Memory, walker: _Walker, height: float) -> bool:
    slot = locate(memory.slots, memory.states, walker.state)
    if memory.slots[slot] >= 0:
        return not np.isnan(memory.heights[memory.slots[slot]])
    copy(walker.probe, walker.state)
    inside = settle(descender, scratch, walker.probe) and same(walker.probe, memory.states[0])
    row = memory.filled[0]
    if row < len(memory.states):
        copy(memory.states[row], walker.state)
        memory.slots[slot], memory.heights[row], memory.filled[0] = row, height if inside else np.nan, row + 1
    return inside


@kernel
def _prepare(descender: Descender, memory: _Memory, walker: _Walker) -> None:
    bottom = memory.states[0]
    memory.slots[locate(memory.slots, memory.states, bottom)] = 0
    sum_fields(descender.graph, bottom, walker.home[0])
    for i in range(descender.graph.size):
        walker.home[1, i] = (1 - 2 * bit(bottom, i)) * (descender.margin[i] > 0)


@kernel
def _walk(
    descender: Descender,
    scratch: Scratch,
    memory: _Memory,
    walker: _Walker,
    temperature: float,
    limits: tuple[int, int, float, float],
    seed: int,
) -> tuple[int, float]:
    most_escapes, most_flips, most_sweeps, most_work = limits
    escapes, sweeps, height, inside = 0, 0.0, 0.0, False
    for step in range(most_flips):
        if not inside:
            copy(walker.state, memory.states[0])
            copy(walker.fields, walker.home[0])
            copy(walker.signs, walker.home[1])
            height = 0.0
        i, rate = _choose(walker, temperature, fraction(hashed(seed, step)))
        sweeps += 1 / rate
        scratch.walk.spent[0] += 60 + descender.graph.size / 2
        if sweeps > most_sweeps or scratch.walk.spent[0] > most_work:
            break
        sign = walker.signs[i]
        height += sign * walker.fields[i]
        flip(walker.state, i)
        walker.signs[i] = -sign
        add_row(descender.graph, i, sign, walker.fields)
        inside = _is_inside(descender, scratch, memory, walker, height)
        escapes += not inside
        if escapes == most_escapes:
            break
    return escapes, sweeps


class Warming:
    """Walks in one valley. An escape is a flip to a state that descends elsewhere; the walk then starts again."""

    def __init__(self, descender: Descender, minimum: Array, counted: int) -> None:
        """`counted` is how many flips `heights` must be complete for."""
        rows, width = 1 + counted + _MEMORY // len(minimum), len(descender.graph.linear)
        memory = _Memory(
            np.empty((rows, len(minimum)), np.uint64), hash_slots(rows), np.zeros(rows), np.ones(1, np.int64)
        )
        memory.states[0] = minimum
        fields, signs = aligned((2, width), np.float64)
        home, rates = aligned((2, width), np.float64), aligned((width,), np.float32)
        walker = _Walker(minimum.copy(), minimum.copy(), fields, signs, home, rates, np.zeros(width // LANES))
        _prepare(descender, memory, walker)
        self._arguments = descender, make_scratch(descender), memory, walker
        self.allowance = np.inf
        """Walks end when `spent` passes it."""

    @property
    def spent(self) -> float:
        """The work of the walks so far, in the seconds of `descent_seconds`."""
        return float(self._arguments[1].walk.spent[0]) * 1e-9

    def walk(self, temperature: float, escapes: int, flips: int, sweeps: float, seed: int) -> tuple[int, float]:
        """Walk until one of the three limits; returns the escapes made and the sweeps spent."""
        return _walk(*self._arguments, float(temperature), (escapes, flips, float(sweeps), self.allowance * 1e9), seed)

    @property
    def heights(self) -> Array:
        """The energy above the bottom of each distinct in-valley state met so far."""
        memory = self._arguments[2]
        heights = memory.heights[: memory.filled[0]]
        return heights[~np.isnan(heights)]

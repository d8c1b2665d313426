"""Operations on bit-packed states."""

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.jit import inlined, kernel
from harness.kernels.random import mix
from harness.kernels.vector import at, lowest_bit, prefetch

_ONE = np.uint64(1)
_AHEAD = 16  # rows whose slots are on their way from memory


@inlined
def bit(state: Array, index: int) -> int:
    return int(np.int64((at(state, index >> 6) >> np.uint64(index & 63)) & _ONE))


@inlined
def flip(state: Array, index: int) -> None:
    state[np.uint64(index >> 6)] ^= _ONE << np.uint64(index & 63)


@inlined
def get16(state: Array, start: int) -> int:
    """The 16 bits from `start`; zeros past the last word."""
    word, shift = start >> 6, start & 63
    if word >= len(state):
        return 0
    value = at(state, word) >> np.uint64(shift)
    if shift > 48 and word + 1 < len(state):
        value |= at(state, word + 1) << np.uint64(64 - shift)
    return int(np.int64(value) & 0xFFFF)


@inlined
def put16(state: Array, start: int, stop: int, bits: int) -> None:
    """Set up to 16 bits from `start`, none from `stop` on, in a state where they are clear."""
    if start < stop:
        value = np.uint64(bits & ((1 << min(16, stop - start)) - 1))
        word, shift = start >> 6, start & 63
        state[word] |= value << np.uint64(shift)
        if shift > 48 and word + 1 < len(state):
            state[word + 1] |= value >> np.uint64(64 - shift)


@inlined
def next_difference(one: Array, two: Array, start: int) -> int:
    """The first variable in which two states differ, or -1. They must agree before `start`."""
    for word in range(start >> 6, len(one)):
        if one[word] != two[word]:
            return 64 * word + int(lowest_bit(one[word] ^ two[word]))
    return -1


@inlined
def next_set(state: Array, start: int) -> int:
    """The first set bit from `start` on, or -1."""
    keep = ~np.uint64(0) << np.uint64(start & 63)
    for word in range(start >> 6, len(state)):
        value = at(state, word) & keep
        if value:
            return int(64 * word + lowest_bit(value))
        keep = ~np.uint64(0)
    return -1


@inlined
def fill(target: Array, value: float) -> None:
    for index in range(len(target)):
        target[index] = value


@inlined
def copy(target: Array, source: Array) -> None:
    for index in range(len(target)):
        target[index] = at(source, index)


@inlined
def same(a: Array, b: Array) -> bool:
    differing = np.uint64(0)
    for word in range(len(a)):
        differing |= at(a, word) ^ at(b, word)
    return not differing


@inlined
def state_hash(state: Array) -> int:
    """A hash that is not negative."""
    value = np.uint64(0)
    for word in range(len(state)):
        value = mix(value + at(state, word) + _ONE)
    return int(np.int64(value >> _ONE))


def hash_slots(rows: int) -> Array:
    """An empty hash table for `locate`, at most half full with `rows` entries."""
    return np.full(1 << (2 * rows).bit_length(), -1, np.int32)


@inlined
def locate(slots: Array, rows: Array, state: Array) -> int:
    """The slot that holds the row number of `state`, or the empty one (-1) where it belongs."""
    mask = len(slots) - 1
    slot = state_hash(state) & mask
    while at(slots, slot) >= 0 and not same(rows[at(slots, slot)], state):
        slot = (slot + 1) & mask
    return slot


@kernel
def _number_rows(states: Array, slots: Array, first: Array, inverse: Array) -> int:
    found, mask = 0, len(slots) - 1
    for row in range(len(states)):
        if len(slots) > 1 << 18 and row + 2 * _AHEAD < len(states):
            prefetch(slots, state_hash(states[row + 2 * _AHEAD]) & mask)
            prefetch(states, max(0, at(slots, state_hash(states[row + _AHEAD]) & mask)) * states.shape[1])
        slot = locate(slots, states, states[row])
        if slots[slot] < 0:
            slots[slot] = row
            first[found] = row
            inverse[row] = found
            found += 1
        else:
            inverse[row] = inverse[slots[slot]]
    return found


def unique_rows(states: Array) -> tuple[Array, Array]:
    """Each distinct state's first row, in order of appearance, and each row's number among them."""
    first, inverse = np.empty((2, len(states)), np.int32)
    found = _number_rows(frozen(states), hash_slots(len(states)), first, inverse)
    return first[:found], inverse


@kernel
def _find_rows(states: Array, among: Array, slots: Array, found: Array) -> None:
    for row in range(len(states)):
        slots[locate(slots, states, states[row])] = row
    for row in range(len(among)):
        match = slots[locate(slots, states, among[row])]
        if match >= 0:
            found[match] = row


def find_rows(states: Array, among: Array) -> Array:
    """For each of the distinct `states`, its row in the distinct `among`, or -1."""
    found = np.full(len(states), -1, np.int64)
    if len(states) <= len(among):
        _find_rows(frozen(states), frozen(among), hash_slots(len(states)), found)
    else:  # hash the smaller side, which stays in cache
        back = find_rows(among, states)
        found[back[back >= 0]] = np.flatnonzero(back >= 0)
    return found

"""Single-spin updates with one bit for each of 512 chains, where all coefficients are small multiples of one unit.

A coupling of k units is k bonds, and a field is bonds to a spin that is always up. Carry-save adders count each
chain's satisfied bonds, one bit plane in each vector. The count picks the chance of the less likely outcome, which
is compared with the chain's own uniform number, top bit first. No two chains share a random bit.
"""

import math
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen, words
from harness.kernels.graph import Graph
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.random import STATE, Streams, draw_bits, load_streams, seed_streams
from harness.kernels.vector import LANES, Vec, any_bit, at, load, registers, select, splat, store, to_mask

BIT_CHAINS = 32 * LANES
_GROUP = 8  # bonds that are added at once
_TOP = (0,) * 12  # a chance's bits that every update compares; they leave one chain in 4,096 undecided
_REST = 31  # its further bits
_ROW = 2 * LANES  # of a table of chances: masks of the top bits and, last of the 16, the rest; masks of the count
_ONES = np.uint32(0xFFFFFFFF)


class Bonds(NamedTuple):
    size: int
    most: int
    """The bonds of the variable that has most."""
    start: Array  # variable i owns entries start[i] to start[i + 1], padded with bonds to itself
    neighbour: Array  # as offsets into the spins
    agrees: Array  # all ones where equal spins satisfy the bond
    number: Array  # of each variable, without the padding


def make_bonds(graph: Graph, unit: float) -> Bonds:
    """From a spin graph whose weights and fields are whole multiples of `unit`."""
    size, own = graph.size, np.arange(graph.size, dtype=np.int32)
    weights = np.insert(graph.weight, graph.start[1:], graph.linear[:size])
    times = np.rint(np.abs(weights) / unit).astype(np.int32)
    ends = graph.start[1:] + own + 1
    count = np.add.reduceat(times, np.append(0, ends[:-1]))
    times = np.insert(times, ends, -count % _GROUP)
    neighbour = np.insert(np.insert(graph.neighbour, graph.start[1:], 64 * words(size)), ends, own)
    agrees = np.insert(weights < 0, ends, False) * _ONES
    start = np.append(0, np.cumsum(count + -count % _GROUP, dtype=np.int64))
    return Bonds(size, int(count.max()), start, np.repeat(neighbour * LANES, times), np.repeat(agrees, times), count)


@inlined
def _add(total: Vec, one: Vec, two: Vec) -> tuple[Vec, Vec]:
    """The sum of three bits, and its carry."""
    odd = one ^ two
    return total ^ odd, (one & two) | (total & odd)


@inlined
def _add_pair(total: Vec, bonds: Bonds, spins: Array, spin: Vec, entry: int) -> tuple[Vec, Vec]:
    one = load(spins, at(bonds.neighbour, entry)) ^ at(bonds.agrees, entry) ^ spin
    return _add(total, one, load(spins, at(bonds.neighbour, entry + 1)) ^ at(bonds.agrees, entry + 1) ^ spin)


@inlined
def _count(bonds: Bonds, spins: Array, i: int, planes: tuple[int, ...], count: Array) -> None:
    """The satisfied bonds, from a start such that the top plane is set where a flip is uphill."""
    spin, start = load(spins, i * LANES), (1 << (len(planes) - 1)) - 1 - at(bonds.number, i) // 2
    for plane in range(len(planes)):
        store(count, plane * LANES, -((start >> plane) & 1))
    for entry in range(at(bonds.start, i), at(bonds.start, i + 1), _GROUP):
        ones, twos = load(count, 0), load(count, LANES)
        ones, two_a = _add_pair(ones, bonds, spins, spin, entry)
        ones, two_b = _add_pair(ones, bonds, spins, spin, entry + 2)
        twos, four_a = _add(twos, two_a, two_b)
        ones, two_a = _add_pair(ones, bonds, spins, spin, entry + 4)
        ones, two_b = _add_pair(ones, bonds, spins, spin, entry + 6)
        twos, four_b = _add(twos, two_a, two_b)
        fours, carry = _add(load(count, 2 * LANES), four_a, four_b)
        store(count, 0, ones)
        store(count, LANES, twos)
        store(count, 2 * LANES, fours)
        for plane in range(3, len(planes)):
            before = load(count, plane * LANES)
            store(count, plane * LANES, before ^ carry)
            carry &= before


@routine
def _tabulate(beta: float, heat_bath: bool, most: int, planes: int, table: Array, rows: Array) -> None:
    """For even and for odd numbers of bonds: a row for each count whose less likely outcome can happen, likeliest
    first. `rows` gets how many have a top bit set, and how many there are."""
    for odd in range(2):
        rows[odd, 0] = rows[odd, 1] = 0
        for gap in range(odd if heat_bath else 2 - odd, most + 1, 2):  # |ΔE| / 2
            chance = math.exp(-2 * beta * gap)
            scaled = int((chance / (1 + chance) if heat_bath else chance) * 2.0 ** (len(_TOP) + _REST))
            scaled = min(scaled, (1 << (len(_TOP) + _REST)) - 1)
            if not scaled:
                break
            for side in range(2 if heat_bath and gap else 1):
                row = table[odd, rows[odd, 1]]
                count = (1 << (planes - 1)) - 1 + ((-gap if side else gap) + odd) // 2
                store(row, 0, select(to_mask(scaled >> _REST), splat(_ONES), 0))
                store(row, LANES, select(to_mask(count), 0, splat(_ONES)))
                row[LANES - 1] = scaled & ((1 << _REST) - 1)
                rows[odd, 0] += scaled >> _REST > 0
                rows[odd, 1] += 1


@inlined
def _matching(chains: Vec, count: Array, planes: tuple[int, ...], table: Array, row: int) -> Vec:
    """Those of `chains` whose count is this row's."""
    for plane in range(len(planes)):
        chains &= load(count, plane * LANES) ^ at(table, row + LANES + plane)
    return chains


@inlined
def _sweep(
    bonds: Bonds,
    planes: tuple[int, ...],
    spins: Array,
    heat_bath: bool,
    chances: tuple[Array, Array],
    streams: tuple[Streams, Streams],
) -> tuple[Streams, Streams]:
    table, rows = chances
    count, chance = registers(spins, planes), registers(spins, _TOP)
    ours, spare = streams  # used in turn, so that neither waits for itself
    for i in range(bonds.size):
        _count(bonds, spins, i, planes, count)
        odd, possible = at(bonds.number, i) & 1, (at(bonds.number, i) + 1) >> (not heat_bath)
        first = odd * table.shape[1] * _ROW
        for place in range(len(_TOP)):
            store(chance, place * LANES, 0)
        for row in range(first, first + min(possible, at(rows, 2 * odd)) * _ROW, _ROW):
            chains = _matching(splat(_ONES), count, planes, table, row)
            for place in range(len(_TOP)):
                store(chance, place * LANES, load(chance, place * LANES) | (chains & at(table, row + place)))
        unlikely, undecided = splat(np.uint32(0)), splat(_ONES)
        for place in range(len(_TOP)):
            bits, advanced = draw_bits(ours)
            ours, spare = spare, advanced
            wanted = load(chance, place * LANES)  # lowest place first: a higher one overrules it
            unlikely = (wanted & bits) | (unlikely & (wanted | bits))
            undecided &= wanted ^ bits
        while any_bit(undecided):  # one chain of each lane at a time
            chains, rest = undecided & (0 - undecided), splat(np.uint32(0))
            for row in range(first, first + min(possible, at(rows, 2 * odd + 1)) * _ROW, _ROW):
                rest = select(_matching(chains, count, planes, table, row) == 0, rest, at(table, row + LANES - 1))
            bits, ours = draw_bits(ours)
            unlikely |= select((bits >> 1) < rest, chains, 0)
            undecided ^= chains
        uphill = load(count, (len(planes) - 1) * LANES)
        store(spins, i * LANES, load(spins, i * LANES) ^ unlikely ^ uphill ^ _ONES)
    return ours, spare


@routine
def _transpose(spins: Array) -> None:
    """In each lane of each 32 vectors, swap bit b of vector v with bit v of vector b."""
    for first in range(0, (len(spins) - 1) * LANES, 32 * LANES):
        step, mask = 16, 0xFFFF
        while step:
            for vector in range(32):
                if not vector & step:
                    low, high = first + vector * LANES, first + (vector + step) * LANES
                    moved = ((load(spins, low) >> step) ^ load(spins, high)) & mask
                    store(spins, low, load(spins, low) ^ (moved << step))
                    store(spins, high, load(spins, high) ^ moved)
            step >>= 1
            mask ^= mask << step


@kernel
def _run(
    bonds: Bonds,
    planes: tuple[int, ...],
    betas: Array,
    heat_bath: bool,
    starts: Array,
    seed: int,
    first: int,
    work: tuple[Array, Array, Array, Array],
    out: Array,
) -> None:
    spins, table, rows, rng = work
    for block in range(first - first % BIT_CHAINS, first + len(out), BIT_CHAINS):
        seed_streams(rng, 0, seed, block)
        seed_streams(rng, STATE, seed, block + LANES)
        streams = load_streams(rng, 0)
        if len(starts):
            for chain in range(BIT_CHAINS):
                start = starts[(block + chain) % len(starts)]
                for word in range(len(start)):
                    spins[32 * word + chain // LANES, chain % LANES] = start[word]
            _transpose(spins)
        else:
            for i in range(len(spins) - 1):
                bits, streams = draw_bits(streams)
                store(spins, i * LANES, bits & (_ONES if i < bonds.size else 0))
        both = streams, load_streams(rng, STATE)
        for sweep in range(len(betas)):
            if not sweep or betas[sweep] != betas[sweep - 1]:
                _tabulate(betas[sweep], heat_bath, bonds.most, len(planes), table, rows)
            both = _sweep(bonds, planes, spins, heat_bath, (table, rows), both)
        _transpose(spins)
        for chain in range(max(0, first - block), min(BIT_CHAINS, first + len(out) - block)):
            for word in range(out.shape[1]):
                out[block + chain - first, word] = spins[32 * word + chain // LANES, chain % LANES]


def sweep_bits(bonds: Bonds, betas: Array, heat_bath: bool, starts: Array, seed: int, reads: range) -> Array:
    """Run one chain per read, with β in units of a bond; otherwise as `sweep_layers`. Whole vectors are always run."""
    out, planes = np.empty((len(reads), words(bonds.size)), np.uint64), (0,) * max(3, bonds.most.bit_length())
    spins, table = aligned((64 * out.shape[1] + 1, LANES), np.uint32), aligned((2, bonds.most + 1, _ROW), np.uint32)
    spins[-1] = _ONES
    work = spins, table, np.zeros((2, 2), np.int64), aligned((2 * STATE,), np.uint32)
    halves = frozen(starts).view(np.uint32)
    _run(bonds, planes, frozen(betas, np.float64), heat_bath, halves, seed, reads.start, work, out.view(np.uint32))
    return out

"""Exact answers by enumeration.

Variables that share no coupling (an RBM's larger layer) are not enumerated: given the
rest, each has its own best value and its own factor in the partition function.
"""

import math
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, words
from harness.kernels.bits import copy, fill, flip
from harness.kernels.descent import Descender
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.vector import LANES, at, fma, load, lowest_bit, padded, select, splat, store, total

_REFRESH = 256  # steps between fresh sums


class Split(NamedTuple):
    """Columns hold the enumerated variables, then, from `rest`, the others; both parts are padded."""

    variables: Array  # by column; −1 for padding
    rest: int
    linear: Array
    couplings: Array  # [enumerated variable, column]
    margin: Array


def make_split(descender: Descender, enumerated: Array) -> Split:
    """No two variables outside the mask `enumerated` may be coupled."""
    graph, own, others = descender.graph, np.flatnonzero(enumerated), np.flatnonzero(~enumerated)
    rest = padded(len(own))
    variables = np.full(rest + padded(len(others)), -1)
    variables[: len(own)], variables[rest : rest + len(others)] = own, others
    column = np.argsort(variables)[-graph.size :]
    linear, margin = aligned((2, len(variables)), np.float64)
    linear[column], margin[column] = graph.linear[: graph.size], descender.margin
    couplings = aligned((len(own), len(variables)), np.float64)
    for row, i in enumerate(own):
        entries = slice(graph.start[i], graph.start[i + 1])
        couplings[row, column[graph.neighbour[entries]]] = graph.weight[entries]
    return Split(variables, rest, linear, couplings, margin)


@inlined
def _switch(split: Split, fields: Array, row: int, sign: float) -> float:
    for j in range(0, len(fields), LANES):
        store(fields, j, fma(load(split.couplings, row * len(fields) + j), sign, load(fields, j)))
    return float(sign * at(fields, row))


@inlined
def _advance(split: Split, fields: Array, step: int, fresh: bool, energy: float) -> tuple[int, float]:
    """Move to the Gray code of `step`; returns it, and the energy of the enumerated part."""
    code = step ^ (step >> 1)
    if fresh or step % _REFRESH == 0:
        copy(fields, split.linear)
        energy = 0.0
        for row in range(len(split.couplings)):
            if (code >> row) & 1:
                energy += _switch(split, fields, row, 1.0)
        return code, energy
    row = lowest_bit(step)
    return code, energy + _switch(split, fields, row, 2.0 * ((code >> row) & 1) - 1)


@inlined
def _write(split: Split, code: int, on: Array, state: Array) -> None:
    fill(state, 0)
    for column in range(len(on)):
        if on[column] > 0 or (column < split.rest and (code >> column) & 1):
            flip(state, split.variables[column])


@kernel
def _search(split: Split, first: int, stop: int, work: Array, lowest: Array, found: Array) -> int:
    fields, on = work[0], work[1]
    width, count, energy, best = len(fields), 0, 0.0, np.inf
    for step in range(first, stop):
        code, energy = _advance(split, fields, step, step == first, energy)
        saved = splat(0.0)
        for j in range(split.rest, width, LANES):
            field = load(fields, j)
            store(on, j, select(field < load(split.margin, j) * -1.0, splat(1.0), 0.0))
            saved += select(field < 0.0, field, 0.0)
        if energy + total(saved) < best:
            best = energy + total(saved)
            _write(split, code, on, lowest)
        for row in range(len(split.couplings)):
            pull = splat(0.0)
            for j in range(split.rest, width, LANES):
                pull = fma(load(split.couplings, row * width + j), load(on, j), pull)
            field, margin = at(fields, row) + total(pull), at(split.margin, row)
            # A valley's smallest state has no downhill flip, and no flat one that switches a unit off.
            if field > -margin / 2 if (code >> row) & 1 else field < -2 * margin:
                break
        else:
            if count < len(found):
                _write(split, code, on, found[count])
            count += 1
    return count


def search(split: Split, steps: range, most: int) -> tuple[Array, Array | None]:
    """Over these steps: the lowest state, and every state that could name a valley (None past `most`)."""
    width = words(int(split.variables.max()) + 1)
    lowest, found = np.zeros(width, np.uint64), np.empty((min(most, len(steps)), width), np.uint64)
    count = _search(split, steps.start, steps.stop, aligned((2, len(split.linear)), np.float64), lowest, found)
    return lowest, found[:count].copy() if count <= most else None


@kernel
def _weigh(split: Split, first: int, stop: int, work: Array, sums: Array) -> tuple[float, float]:
    fields, on = work[0], work[1]
    rows, width = len(split.couplings), len(fields)
    energy, shift, mass = 0.0, -np.inf, 0.0
    for step in range(first, stop):
        code, energy = _advance(split, fields, step, step == first, energy)
        log_weight, product = -energy, 1.0
        for j in range(split.rest, width):
            if at(split.variables, j) >= 0:
                field = at(fields, j)
                odds = math.exp(-abs(field))
                on[j] = (1.0 if field < 0 else odds) / (1 + odds)
                log_weight -= min(field, 0.0)
                product *= 1 + odds
                if product > 1e300:
                    log_weight, product = log_weight + math.log(product), 1.0
        log_weight += math.log(product)
        if log_weight > shift:
            factor, shift = math.exp(shift - log_weight), log_weight
            mass *= factor
            for j in range(0, sums.size, LANES):
                store(sums, j, load(sums, j) * factor)
        if log_weight > shift - 60:
            weight = math.exp(log_weight - shift)
            mass += weight
            for row in range(rows):
                on[row] = (code >> row) & 1
            for row in range(rows + 1):
                if row == rows or on[row]:
                    for j in range(0, width, LANES):
                        store(sums, row * width + j, fma(load(on, j), weight, load(sums, row * width + j)))
    return shift, mass


def weigh(split: Split, steps: range) -> tuple[float, Array]:
    """Over these steps, at β = 1: log Z, and ⟨xᵢxⱼ⟩ by row and column with ⟨xⱼ⟩ as a last row."""
    sums = aligned((len(split.couplings) + 1, len(split.linear)), np.float64)
    shift, mass = _weigh(split, steps.start, steps.stop, aligned((2, len(split.linear)), np.float64), sums)
    return shift + math.log(mass), sums / mass

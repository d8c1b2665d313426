"""A quadratic model laid out for kernels, with its energies and flip costs."""

from typing import Any, NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.bits import bit, copy, fill, flip, get16, next_set
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.vector import LANES, at, fma, load, lowest_bit, padded, select, splat, store, to_mask, total


class Graph(NamedTuple):
    """Each variable's neighbours in ascending order and, for a dense model, its full row."""

    size: int
    linear: Array  # padded to whole vectors
    start: Array  # variable i owns entries start[i] to start[i + 1]
    neighbour: Array
    weight: Array
    matrix: Array  # no rows for a sparse model
    span: Array  # the whole vectors of row i that hold its couplings


@kernel
def _spread(rows: Array, cols: Array, couplings: Array, graph: Graph, cursor: Array) -> None:
    for edge in range(len(rows)):
        for i, j in ((rows[edge], cols[edge]), (cols[edge], rows[edge])):
            graph.neighbour[cursor[i]] = j
            graph.weight[cursor[i]] = couplings[edge]
            cursor[i] += 1
    for i in range(len(graph.matrix)):
        first, stop = graph.start[i], graph.start[i + 1]
        for entry in range(first, stop):
            graph.matrix[i, graph.neighbour[entry]] = graph.weight[entry]
        if stop > first:
            graph.span[i, 0] = graph.neighbour[first] // LANES * LANES
            graph.span[i, 1] = graph.neighbour[stop - 1] // LANES * LANES + LANES


def make_graph(linear: Array, rows: Array, cols: Array, couplings: Array, dtype: Any = np.float64) -> Graph:
    """Lay out a model whose couplings are sorted by (row, column), with row < column."""
    size = len(linear)
    dense = size <= 64 or 2 * len(rows) >= size * size / 10
    start = np.zeros(size + 1, np.int64)
    np.cumsum(np.bincount(rows, minlength=size) + np.bincount(cols, minlength=size), out=start[1:])
    graph = Graph(
        size,
        aligned((padded(size),), dtype),
        start,
        np.empty(start[-1], np.int32),
        np.empty(start[-1], dtype),
        aligned((size * dense, padded(size)), dtype),
        np.zeros((size * dense, 2), np.int64),
    )
    graph.linear[:size] = linear
    _spread(frozen(rows, np.int32), frozen(cols, np.int32), frozen(couplings), graph, start.copy())
    return graph


@inlined
def add_row(graph: Graph, variable: int, factor: float, fields: Array) -> None:
    """fields += factor × the couplings of `variable`."""
    if len(graph.matrix):
        row = variable * len(graph.linear)
        for j in range(at(graph.span, 2 * variable), at(graph.span, 2 * variable + 1), LANES):
            store(fields, j, fma(load(graph.matrix, row + j), factor, load(fields, j)))
    else:
        for entry in range(at(graph.start, variable), at(graph.start, variable + 1)):
            fields[np.uint64(at(graph.neighbour, entry))] += factor * at(graph.weight, entry)


@inlined
def sum_fields(graph: Graph, state: Array, fields: Array) -> None:
    """Every variable's field in a 0/1 model, each summed in the order that `flip_cost` uses."""
    copy(fields, graph.linear)
    for word in range(len(state)):
        remaining = at(state, word)
        while remaining:
            add_row(graph, 64 * word + lowest_bit(remaining), 1.0, fields)
            remaining &= remaining - np.uint64(1)


@inlined
def flip_cost(graph: Graph, state: Array, variable: int) -> float:
    """ΔE of one flip in a 0/1 model, freshly summed: the value that every decision rests on."""
    field: float = at(graph.linear, variable)
    for entry in range(at(graph.start, variable), at(graph.start, variable + 1)):
        field += at(graph.weight, entry) * bit(state, at(graph.neighbour, entry))
    return -field if bit(state, variable) else field


@kernel
def _flip_costs(graph: Graph, states: Array, out: Array) -> None:
    for row in range(len(states)):
        sum_fields(graph, states[row], out[row])
        for i in range(graph.size):
            out[row, i] *= 1 - 2 * bit(states[row], i)


def flip_costs(graph: Graph, states: Array) -> Array:
    """ΔE of every flip of each packed state of a 0/1 model."""
    out = np.empty((len(states), len(graph.linear)))
    _flip_costs(graph, frozen(states), out)
    return out[:, : graph.size]


@kernel
def _dense_energies(graph: Graph, states: Array, low: float, values: Array, out: Array) -> None:
    width = len(graph.linear)
    for row in range(len(states)):
        state = states[row]
        energy = splat(0.0)
        for j in range(0, width, LANES):
            store(values, j, select(to_mask(get16(state, j)), splat(1.0), low))
            energy = fma(load(values, j), load(graph.linear, j), energy)
        i = 0 if low else next_set(state, 0)
        while 0 <= i < graph.size:
            pairs = splat(0.0)
            # Only the upper triangle counts; the diagonal's vector holds each pair twice.
            diagonal = i // LANES * LANES
            first, stop = at(graph.span, 2 * i), at(graph.span, 2 * i + 1)
            if first <= diagonal < stop:
                pairs = load(graph.matrix, i * width + diagonal) * load(values, diagonal) * 0.5
            for j in range(max(first, diagonal + LANES), stop, LANES):
                pairs = fma(load(graph.matrix, i * width + j), load(values, j), pairs)
            energy = fma(pairs, at(values, i), energy)
            i = i + 1 if low else next_set(state, i + 1)
        out[row] = total(energy)


@kernel
def _sparse_energies(graph: Graph, states: Array, low: float, values: Array, out: Array) -> None:
    for first in range(0, len(states), LANES):  # one state per lane
        count = min(LANES, len(states) - first)
        for i in range(graph.size):
            column = 0
            for lane in range(count):
                column |= bit(states[first + lane], i) << lane
            store(values, i * LANES, select(to_mask(column), splat(1.0), low))
        energy = splat(0.0)
        for i in range(graph.size):
            field = splat(graph.linear[i])
            entry = graph.start[i + 1] - 1
            while entry >= at(graph.start, i) and at(graph.neighbour, entry) > i:
                other = load(values, at(graph.neighbour, entry) * LANES)
                field = fma(other, at(graph.weight, entry), field)
                entry -= 1
            energy = fma(field, load(values, i * LANES), energy)
        store(values, 0, energy)
        copy(out[first : first + count], values)


def energies(graph: Graph, states: Array, low: int) -> Array:
    """The energies of packed states, without an offset; clear bits have the value `low`."""
    out = np.empty(len(states))
    dense = len(graph.matrix) > 0
    values = aligned((len(graph.linear) * (1 if dense else LANES),), np.float64)
    (_dense_energies if dense else _sparse_energies)(graph, frozen(states), float(low), values, out)
    return out


@kernel
def _gaps(graph: Graph, margin: Array, states: Array, base: Array, walk: Array, out: Array) -> None:
    for row in range(len(states)):
        copy(walk, base)
        for i in range(graph.size):
            if bit(states[row], i) != bit(base, i):
                out[0, row] += flip_cost(graph, walk, i)
                out[1, row] += margin[i]
                flip(walk, i)


def energy_gaps(graph: Graph, margin: Array, states: Array, base: Array) -> Array:
    """Two rows: E(state) − E(base) in a 0/1 model, and the summed margins of the flips between.

    Terms that the two states share play no part, so they cannot drown a small gap.
    """
    out = np.zeros((2, len(states)))
    _gaps(graph, frozen(margin), frozen(states), frozen(base), base.copy(), out)
    return out


@kernel
def _colour(graph: Graph, side: Array, queue: Array) -> bool:
    fill(side, -1)
    for root in range(graph.size):
        if side[root] >= 0:
            continue
        side[root], queue[0], head, tail = 0, root, 0, 1
        while head < tail:
            i = queue[head]
            head += 1
            for j in graph.neighbour[graph.start[i] : graph.start[i + 1]]:
                if side[j] == side[i]:
                    return False
                if side[j] < 0:
                    side[j], queue[tail] = 1 - side[i], j
                    tail += 1
    return True


def two_colouring(graph: Graph) -> Array | None:
    """True on one side of a bipartite graph (not that of variable 0); None for any other graph."""
    side, queue = np.empty((2, graph.size), np.int64)
    return side == 1 if _colour(graph, side, queue) else None


@kernel
def _merge_pairs(rows: Array, cols: Array, values: Array, cursors: Array, order: Array, out: Array) -> int:
    for edge in range(len(rows)):  # two stable counting sorts: by column, then by row
        order[0, cursors[0, cols[edge]]] = edge
        cursors[0, cols[edge]] += 1
    for edge in order[0]:
        order[1, cursors[1, rows[edge]]] = edge
        cursors[1, rows[edge]] += 1
    count = 0
    for edge in order[1]:
        last = order[0, count - 1]
        if count and rows[edge] == rows[last] and cols[edge] == cols[last]:
            out[count - 1] += values[edge]
        else:
            order[0, count], out[count] = edge, values[edge]
            count += 1
    return count


def merge_pairs(size: int, rows: Array, cols: Array, values: Array) -> tuple[Array, Array, Array]:
    """Sort couplings by (row, column), and add up those of the same pair."""
    counts = np.array([np.bincount(cols, minlength=size), np.bincount(rows, minlength=size)])
    order, out = np.zeros((2, len(rows)), np.int32), np.empty(len(rows))
    rows, cols = frozen(rows, np.int32), frozen(cols, np.int32)
    count = _merge_pairs(rows, cols, frozen(values), counts.cumsum(axis=1) - counts, order, out)
    return rows[order[0, :count]], cols[order[0, :count]], out[:count]

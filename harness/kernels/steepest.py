"""The `steepest` rule: make the most downhill flip, the lowest index among near ties.

Running flip costs sit in a 16-way tree of minima. They only filter: a decision that
their rounding could change is made on fresh sums.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, words
from harness.kernels.bits import copy, fill, flip, get16, next_difference
from harness.kernels.graph import Graph, flip_cost, sum_fields
from harness.kernels.jit import aligned, inlined, pasted, routine
from harness.kernels.vector import (
    LANES,
    at,
    bit_count,
    fma,
    least,
    load,
    lowest_bit,
    padded,
    reinterpret,
    select,
    splat,
    store,
    to_bits,
    to_mask,
)

MARGIN = 1e-12
"""A flip is flat when |ΔE| is at most this share of the variable's summed |coefficients|."""

_PATIENCE = 3  # ties after which a descent stops looking for clear winners
_TAG = (1 << 16) - 1
_REFRESH = 256  # updates of a running cost between fresh sums


class Costs(NamedTuple):
    tree: Array  # level 0 is each variable's ΔE; each further level the minima of 16
    levels: Array  # where each level starts, and where the last ends
    signs: Array  # +1 where a variable is off, −1 where it is on
    age: Array
    tags: Array  # for `_clear_winner`: each variable's index, counted backwards
    widest: float  # the largest margin
    drift: float  # bounds a running cost's rounding, in margins
    rounds: bool  # whether sums of the coefficients can be rounded at all
    state: Array  # where the last descent ended


def make_costs(graph: Graph, margin: Array, rounds: bool) -> Costs:
    sizes = [len(graph.linear)]
    # Scanning every cost is quicker than a tree while a flip changes a fair share of them.
    scanned = len(graph.matrix) or graph.size**2 < 32 * len(graph.weight)
    while not scanned and sizes[-1] > 4 * LANES:
        sizes.append(padded(sizes[-1] // LANES))
    tree = aligned((sum(sizes),), np.float64)
    tree[:] = np.inf
    degree = np.diff(graph.start).max(initial=0)
    drift = float(2 * degree + _REFRESH) * 2.0**-53 / MARGIN
    signs, age = aligned((sizes[0],), np.float64), np.zeros(sizes[0], np.int32)
    tags = aligned((sizes[0],), np.int64)
    tags[:] = ~np.arange(sizes[0]) & _TAG
    widest, state = float(margin.max(initial=0)), np.zeros(words(graph.size), np.uint64)
    return Costs(tree, np.cumsum([0, *sizes]), signs, age, tags, widest, drift, rounds, state)


@routine
def _reset(graph: Graph, costs: Costs, state: Array) -> None:
    tree, levels = costs.tree, costs.levels
    sum_fields(graph, state, tree[: levels[1]])
    for i in range(0, levels[1], LANES):
        sign = select(to_mask(get16(state, i)), splat(-1.0), 1.0)
        store(costs.signs, i, sign)
        store(tree, i, load(tree, i) * sign)
    for level in range(1, len(levels) - 1):
        for node in range((levels[level] - levels[level - 1]) // LANES):
            tree[levels[level] + node] = least(load(tree, levels[level - 1] + node * LANES))
    fill(costs.age, 0)


@inlined
def _lowest(costs: Costs) -> float:
    best = splat(np.inf)
    for i in range(costs.levels[-2], costs.levels[-1], LANES):
        value = load(costs.tree, i)
        best = select(value < best, value, best)
    return float(least(best))


@inlined
def _clear_winner(costs: Costs, window: float) -> int:
    """The variable that is far more downhill than all others, if there is one, else -1.

    Each cost carries its index in its lowest bits, so one pass finds it without a branch.
    """
    tree, best, second = costs.tree, splat(np.inf), splat(np.inf)
    for i in range(0, len(tree), LANES):
        value = reinterpret((reinterpret(load(tree, i), np.int64) & ~_TAG) | load(costs.tags, i), np.float64)
        loser = select(value > best, value, best)
        best, second = select(value < best, value, best), select(loser < second, loser, second)
    lowest = np.float64(least(best))
    winner = int(~lowest.view(np.int64) & _TAG)
    if not costs.rounds:  # ties are exact, and the tags break them by the rule
        return winner if lowest < -2 * window else -1
    bound = lowest * (1 - 2.0**-34) + window  # the tags have moved each cost a little
    rivals = bit_count(to_bits(best <= bound) | to_bits(second <= bound) << LANES)
    return winner if rivals == 1 and bound < -2 * window else -1


@inlined
def _first_at_most(costs: Costs, position: int, bound: float) -> int:
    """The first variable from `position` on whose running cost is at most `bound`, or -1."""
    levels, top = costs.levels, len(costs.levels) - 2
    level = 0 if position else top
    while True:
        block = position & -LANES
        if at(levels, level) + block >= at(levels, level + 1):
            return -1
        found = to_bits(load(costs.tree, at(levels, level) + block) <= bound) >> (position - block)
        if found:
            position += lowest_bit(found)
            if level == 0:
                return position
            level, position = level - 1, position * LANES
        elif level == top:
            position = block + LANES
        else:
            level, position = level + 1, block // LANES + 1


@inlined
def _set(costs: Costs, node: int, value: float) -> None:
    tree, levels = costs.tree, costs.levels
    old = at(tree, node)
    tree[np.uint64(node)] = value
    for level in range(1, len(levels) - 1):
        node >>= 4
        parent = at(tree, at(levels, level) + node)
        if value >= parent:
            if old != parent:
                return
            value = least(load(tree, at(levels, level - 1) + node * LANES))
        tree[np.uint64(at(levels, level) + node)] = value
        old = parent


@inlined
def _flip(graph: Graph, costs: Costs, state: Array, i: int) -> None:
    tree, signs = costs.tree, costs.signs
    sign, cost = at(signs, i), at(tree, i)
    flip(state, i)
    if len(graph.matrix):
        row = i * len(signs)
        for j in range(at(graph.span, 2 * i), at(graph.span, 2 * i + 1), LANES):
            store(tree, j, fma(load(graph.matrix, row + j) * load(signs, j), sign, load(tree, j)))
        # Whole vectors, since the next vector load would have to wait for a scalar store.
        block, lane = i & -LANES, to_mask(1 << (i & (LANES - 1)))
        store(tree, block, select(lane, -cost, load(tree, block)))
        store(signs, block, select(lane, -sign, load(signs, block)))
        return
    signs[i] = -sign
    if not costs.rounds and len(costs.levels) == 2:
        tree[i] = -cost
        for entry in range(at(graph.start, i), at(graph.start, i + 1)):
            j = at(graph.neighbour, entry)
            tree[np.uint64(j)] += sign * at(signs, j) * at(graph.weight, entry)
        return
    _set(costs, i, -cost)
    for entry in range(at(graph.start, i), at(graph.start, i + 1)):
        j = at(graph.neighbour, entry)
        costs.age[np.uint64(j)] += 1
        if at(costs.age, j) % _REFRESH:
            _set(costs, j, at(tree, j) + sign * at(signs, j) * at(graph.weight, entry))
        else:
            _set(costs, j, flip_cost(graph, state, j))


@inlined
def _fresh(graph: Graph, costs: Costs, state: Array, i: int) -> float:
    return flip_cost(graph, state, i) if costs.rounds else float(at(costs.tree, i))


@routine
def _choose_afresh(graph: Graph, margin: Array, costs: Costs, state: Array, bound: float) -> tuple[int, bool]:
    """Apply the rule to the variables with a running cost up to `bound`.

    Returns the flip to make, or -1 and whether any flip is flat.
    """
    best, flat = np.inf, False
    i = _first_at_most(costs, 0, bound)
    while i >= 0:
        if i < graph.size and margin[i] > 0:
            cost = _fresh(graph, costs, state, i)
            flat |= abs(cost) <= margin[i]
            if cost < -margin[i]:
                best = min(best, cost)
        i = _first_at_most(costs, i + 1, bound)
    i = _first_at_most(costs, 0, bound) if best < np.inf else -1
    while i >= 0:
        if i < graph.size:
            cost = _fresh(graph, costs, state, i)
            if cost < -margin[i] and cost - best <= margin[i]:
                break
        i = _first_at_most(costs, i + 1, bound)
    return i, flat


@pasted
def _choose_near_tie(graph: Graph, margin: Array, costs: Costs, state: Array, window: float) -> tuple[int, bool]:
    """As `_choose_afresh`, but from the running costs alone where their drift cannot change the choice."""
    best = _lowest(costs)
    if best > window:
        return -1, False
    if best >= -3 * window:  # the best flip may be flat
        return _choose_afresh(graph, margin, costs, state, window)
    first = _first_at_most(costs, 0, best + window)
    surely_tied = at(costs.tree, first) - best + 2 * costs.drift * costs.widest <= at(margin, first)
    if surely_tied or _first_at_most(costs, first + 1, best + window) < 0:
        return first, False
    return _choose_afresh(graph, margin, costs, state, best + window)


@inlined
def copy_fields(costs: Costs, state: Array, fields: Array) -> None:
    """Where the last descent ended, and its running fields."""
    copy(state, costs.state)
    for i in range(0, len(fields), LANES):
        store(fields, i, load(costs.tree, i) * load(costs.signs, i))


@routine
def descend_steepest(graph: Graph, margin: Array, costs: Costs, state: Array, resumes: bool) -> bool:
    """Descend in place until no flip is downhill; true if one is then flat.

    With `resumes`, the state is near where the last descent ended, and exact costs carry over.
    """
    window = costs.widest * (1 + 2 * costs.drift)  # running costs this close may be tied
    # The search for a clear winner serves small models, until ties show that it is wasted.
    tries_left = _PATIENCE if len(costs.levels) == 2 and graph.size <= _TAG else 0
    flips, here = 0, costs.state
    if costs.rounds or not resumes:
        copy(here, state)
        _reset(graph, costs, here)
    i = next_difference(here, state, 0)
    while i >= 0:
        _flip(graph, costs, here, i)
        i = next_difference(here, state, i)
    while True:
        i = _clear_winner(costs, window) if tries_left > 0 else -1
        if i < 0:
            tries_left -= 1
            i, flat = _choose_near_tie(graph, margin, costs, here, window)
            if i < 0:
                copy(state, here)
                return flat
        _flip(graph, costs, here, i)
        flips += 1
        if costs.rounds and len(graph.matrix) and flips % _REFRESH == 0:
            _reset(graph, costs, here)

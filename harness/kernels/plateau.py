"""Plateaus: the states joined by flat flips, searched breadth first, one piece at a time.

Every choice rests on ΔE and the order of the variables, never on their values, so descent
commutes with gauges. `docs/metrics.md` has the rule.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, words
from harness.kernels.bits import bit, copy, fill, flip, next_difference
from harness.kernels.graph import Graph, add_row, flip_cost, sum_fields
from harness.kernels.jit import aligned, inlined, pasted, routine
from harness.kernels.random import hashed
from harness.kernels.vector import at

PIECE_LIMIT = 4096
"""The most states of one piece."""
CROWDED = 64
"""With more flat variables than this, a stop takes many exits at once: a descent for each would take quadratic time."""

VALLEY, EXIT, UNRESOLVED = range(3)
_FIXED, _WAITING, _SEARCHED, _IN_PIECE = range(4)
_NEAR = 1024  # margins; far more than one plateau's running sums can drift
_SLOTS = 4 * PIECE_LIMIT


class _Tree(NamedTuple):
    """One piece's states in the order of their discovery. Each is its parent with one variable flipped."""

    parent: Array
    flipped: Array
    signature: Array
    seen: Array  # a hash set of signatures, each with the number of the search that wrote it
    searches: Array


class Walk(NamedTuple):
    """Working memory for one plateau."""

    margin: Array
    rounds: bool  # whether sums of the coefficients can be rounded
    state: Array
    smallest: Array
    fields: Array  # of `state`
    role: Array
    piece: Array  # its variables
    lowest: Array  # each variable's least ΔE over the current piece's states
    relief: Array  # by entry of the graph: how far a searched piece can lower a neighbour's ΔE
    tree: _Tree
    spent: Array  # the work so far, in nanoseconds of the core on which it was gauged


def make_walk(graph: Graph, margin: Array, rounds: bool) -> Walk:
    state, smallest = np.zeros((2, words(graph.size)), np.uint64)
    parent, flipped = np.zeros((2, PIECE_LIMIT), np.int64)
    tree = _Tree(
        parent, flipped, np.zeros(PIECE_LIMIT, np.uint64), np.zeros((_SLOTS, 2), np.uint64), np.zeros(1, np.uint64)
    )
    fields = aligned(graph.linear.shape, np.float64)
    fields[:] = graph.linear
    return Walk(
        margin,
        rounds,
        state,
        smallest,
        fields,
        role=np.empty(graph.size, np.int8),
        piece=np.empty(graph.size, np.int64),
        lowest=np.empty(graph.size),
        relief=np.empty(len(graph.weight)),
        tree=tree,
        spent=np.zeros(1),
    )


@inlined
def _cost(graph: Graph, walk: Walk, i: int, field: float) -> float:
    """ΔE from a running field, or from a fresh sum where rounding could matter."""
    if walk.rounds and abs(field) <= _NEAR * at(walk.margin, i):
        return flip_cost(graph, walk.state, i)
    return field * (1 - 2 * bit(walk.state, i))


@inlined
def _is_flat(graph: Graph, walk: Walk, i: int) -> bool:
    margin = at(walk.margin, i)
    return bool(margin > 0 and abs(_cost(graph, walk, i, at(walk.fields, i))) <= margin)


@inlined
def _move(graph: Graph, walk: Walk, i: int) -> None:
    flip(walk.state, i)
    add_row(graph, i, 2.0 * bit(walk.state, i) - 1, walk.fields)


@inlined
def _try_flip(graph: Graph, walk: Walk, i: int, size: int) -> tuple[bool, int]:
    """Whether flipping i would leave a neighbour downhill, and the piece's new size.

    Fixed neighbours that it would make flat join the piece, unless there is none (`size` is 0).
    """
    flip(walk.state, i)
    sign, is_exit = 2 * bit(walk.state, i) - 1, False
    for entry in range(at(graph.start, i), at(graph.start, i + 1)):
        j = at(graph.neighbour, entry)
        cost = _cost(graph, walk, j, at(walk.fields, j) + sign * at(graph.weight, entry))
        is_exit |= cost < -at(walk.margin, j)
        if size:
            walk.lowest[np.uint64(j)] = min(at(walk.lowest, j), cost)
            if (at(walk.role, j) == _FIXED) & (abs(cost) <= at(walk.margin, j)):
                walk.role[j], walk.piece[size] = _IN_PIECE, j
                size += 1
    flip(walk.state, i)
    return is_exit, size


@inlined
def _is_new(tree: _Tree, signature: np.uint64) -> bool:
    seen, slot = tree.seen, signature % np.uint64(_SLOTS)
    while seen[slot, 1] == tree.searches[0]:
        if seen[slot, 0] == signature:
            return False
        slot = (slot + np.uint64(1)) % np.uint64(_SLOTS)
    seen[slot, 0], seen[slot, 1] = signature, tree.searches[0]
    return True


@inlined
def _travel(graph: Graph, walk: Walk, here: int, there: int) -> None:
    """Go between two states of the tree, through their common ancestor."""
    while here != there:
        later = max(here, there)
        _move(graph, walk, at(walk.tree.flipped, later))
        here, there = min(here, there), at(walk.tree.parent, later)


@routine
def _sort(values: Array, size: int) -> None:
    """Shell's sort, since NumPy's allocates."""
    gap = size
    while gap > 1:
        gap = (gap + 1) // 3
        for index in range(gap, size):
            value, place = values[index], index
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@pasted
def _gather(graph: Graph, walk: Walk, first: int) -> int:
    """Make the piece of the movable variables that couplings connect to `first`; returns its size."""
    walk.role[first], walk.piece[0] = _IN_PIECE, first
    size, done = int(np.int64(1)), 0  # a constant would have `_search` compiled for it too
    while done < size:
        i = walk.piece[done]
        done += 1
        for entry in range(graph.start[i], graph.start[i + 1]):
            j = graph.neighbour[entry]
            if walk.role[j] == _WAITING or walk.role[j] == _SEARCHED:
                walk.role[j], walk.piece[size] = _IN_PIECE, j
                size += 1
    return size


@inlined
def _keep_smallest(walk: Walk, size: int, regardless: bool) -> None:
    """Remember the piece's values if they precede the smallest so far."""
    for index in range(size):
        i = at(walk.piece, index)
        if bit(walk.state, i) != bit(walk.smallest, i):
            if bit(walk.state, i) and not regardless:
                return
            regardless = True
            flip(walk.smallest, i)


@routine
def _search(graph: Graph, walk: Walk, size: int) -> tuple[int, int]:
    """Search the piece, and give the outcome and its final size. At an EXIT the walk stays there."""
    tree = walk.tree
    tree.searches[0] += np.uint64(1)
    _is_new(tree, tree.signature[0])
    found, node, ordered = 1, 0, 0
    while True:
        if ordered < size:
            _sort(walk.piece, size)
            ordered = size
        _keep_smallest(walk, size, node == 0)
        walk.spent[0] += 100 + 6 * size
        for index in range(ordered):
            i = at(walk.piece, index)
            if not _is_flat(graph, walk, i):
                continue
            signature = at(tree.signature, node) ^ hashed(1, i)
            if not _is_new(tree, signature):
                continue
            if found == PIECE_LIMIT:
                _travel(graph, walk, node, 0)
                return UNRESOLVED, size
            is_exit, size = _try_flip(graph, walk, i, size)
            if is_exit:
                _move(graph, walk, i)
                return EXIT, size
            tree.parent[found], tree.flipped[found], tree.signature[found] = node, i, signature
            found += 1
        _travel(graph, walk, node, (node + 1) % found)
        node += 1
        if node == found:
            return VALLEY, size


@pasted
def _record_relief(graph: Graph, walk: Walk, size: int) -> bool:
    """Note the piece's most favourable effect on each neighbour; true if it has grown to touch another piece."""
    touches = False
    for i in walk.piece[:size]:
        for entry in range(graph.start[i], graph.start[i + 1]):
            j = graph.neighbour[entry]
            touches |= walk.role[j] == _WAITING or walk.role[j] == _SEARCHED
            walk.relief[entry] = min(0.0, walk.lowest[j] - walk.fields[j] * (1 - 2 * bit(walk.state, j)))
            walk.lowest[j] = np.inf  # so that a second coupling to this piece adds nothing
    return touches


@pasted
def _join(graph: Graph, walk: Walk) -> bool:
    """Free the fixed variables that their neighbouring pieces together can make flat or downhill; true if any."""
    for i in range(graph.size):
        walk.lowest[i] = walk.fields[i] * (1 - 2 * bit(walk.state, i))
    for i in range(graph.size):
        if walk.role[i] == _SEARCHED:
            for entry in range(graph.start[i], graph.start[i + 1]):
                walk.lowest[graph.neighbour[entry]] += walk.relief[entry]
    joined = False
    for i in range(graph.size):
        # Twice the margin, since this sum is not fresh, and a variable too many does no harm.
        if walk.role[i] == _FIXED and walk.margin[i] > 0 and walk.lowest[i] <= 2 * walk.margin[i]:
            walk.role[i], joined = _WAITING, True
    return joined


@pasted
def _search_waiting(graph: Graph, walk: Walk, crowded: bool) -> int:
    """Search each piece that has a waiting variable, in the order of those variables."""
    fill(walk.lowest, np.inf)
    outcome = VALLEY
    for first in range(graph.size):
        while walk.role[first] == _WAITING:
            found, size = _search(graph, walk, _gather(graph, walk, first))
            if found == UNRESOLVED:
                return EXIT if outcome == EXIT else UNRESOLVED
            if found == EXIT:
                if not crowded:
                    return EXIT
                outcome, role = EXIT, _FIXED
            else:
                role = _WAITING if _record_relief(graph, walk, size) else _SEARCHED
            for i in walk.piece[:size]:
                walk.role[i] = role
    return outcome


@pasted
def _leave_by_one_flip(graph: Graph, walk: Walk, crowded: bool) -> bool:
    left = False
    for i in range(graph.size):
        if walk.role[i] == _WAITING and _is_flat(graph, walk, i) and _try_flip(graph, walk, i, 0)[0]:
            _move(graph, walk, i)
            left = True
            if not crowded:
                break
    return left


@routine
def explore(graph: Graph, walk: Walk, state: Array) -> int:
    """Explore the plateau of a state that has no downhill flip.

    VALLEY: `state` becomes the plateau's smallest state. EXIT: it becomes one that has a
    downhill flip. UNRESOLVED: a piece is too large, and `state` stays.
    """
    if walk.rounds:
        copy(walk.state, state)
        sum_fields(graph, state, walk.fields)
    i = next_difference(walk.state, state, 0)
    while i >= 0:  # exact sums carry over from the last plateau, which is often near
        _move(graph, walk, i)
        i = next_difference(walk.state, state, i)
    copy(walk.smallest, state)
    walk.spent[0] += 200 + 5 * graph.size
    flat, margin, fields, role = 0, walk.margin, walk.fields, walk.role
    for i in range(len(role)):
        is_flat = (at(margin, i) > 0) & (abs(at(fields, i)) <= at(margin, i))
        role[i] = _WAITING if is_flat else _FIXED
        flat += is_flat
    outcome = EXIT if _leave_by_one_flip(graph, walk, flat > CROWDED) else VALLEY
    while outcome == VALLEY:
        outcome = _search_waiting(graph, walk, flat > CROWDED)
        if outcome == VALLEY and not _join(graph, walk):
            copy(state, walk.smallest)
            return VALLEY
    if outcome == EXIT:
        copy(state, walk.state)
    return outcome

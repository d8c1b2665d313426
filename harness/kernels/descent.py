"""From a state to its valley: a descent rule, then plateaus, until the state settles."""

import math
from typing import Any, NamedTuple

import numpy as np

from harness.base.arrays import Array, pack, words
from harness.kernels.bits import copy, same, state_hash
from harness.kernels.block import BlockWork, Side, descend_block, make_side, make_work
from harness.kernels.graph import Graph, make_graph
from harness.kernels.jit import inlined, kernel, pasted
from harness.kernels.plateau import EXIT, VALLEY, Walk, explore, make_walk
from harness.kernels.steepest import MARGIN, Costs, copy_fields, descend_steepest, make_costs

_MEMORY = 1 << 15  # words kept of recent plateaus' outcomes
_STOPS = 1 << 16  # plateaus that one descent may cross


class Descender(NamedTuple):
    """A model in 0/1 form with its descent rule. Threads may share it."""

    graph: Graph
    margin: Array  # εᵢ
    rounds: bool  # whether sums of the coefficients can be rounded
    active: Array  # packed: the variables that have a bias or a coupling
    sides: tuple[Side, Side] | None  # for the block rule
    cost: float  # of a descent without plateaus, as `Walk.spent` counts
    mirrored: bool = False  # whether a valley and its mirror image are one


class Scratch(NamedTuple):
    """One thread's working memory for descents."""

    block: BlockWork | None
    costs: Costs | None
    walk: Walk
    recent: Array  # [slot, stop or result, word]
    outcomes: Array
    stops: Array
    mirror: Array


def make_descender(linear: Array, rows: Array, cols: Array, couplings: Array, visible: int | None) -> Descender:
    """Prepare a 0/1 model for the block rule on its first `visible` variables, or else steepest."""
    size = len(linear)

    def summed(values: Array) -> Array:
        return np.bincount(rows, values, size) + np.bincount(cols, values, size)

    # The field at x = ½ and the couplings' sizes are the same in every gauge, which the bias is not.
    reach = np.abs(linear + summed(couplings) / 2) + summed(np.abs(couplings))
    margin = MARGIN * reach
    grain = 2.0**22 * math.ulp(8 * reach.max(initial=0))  # with room to spare, in which `steepest` puts an index
    rounds = any((np.rint(values / grain) * grain != values).any() for values in (linear, couplings))
    sides = None
    if visible is not None:
        weights = np.zeros((visible, size - visible))
        weights[rows, cols - visible] = couplings
        sides = (
            make_side(weights.T, linear[:visible], margin[:visible], 0),
            make_side(weights, linear[visible:], margin[visible:], visible),
        )
    graph = make_graph(linear, rows, cols, couplings)
    if sides:
        cost = 50 + 0.08 * sides[0].layer.size * sides[1].layer.size
    else:
        cost = 300 + (0.15 * size**2 if len(graph.matrix) else 20 * size + 0.6 * len(graph.weight))
    return Descender(graph, margin, rounds, pack(margin[None])[0], sides, cost)


def make_scratch(descender: Descender) -> Scratch:
    width = words(descender.graph.size)
    slots = max(1, _MEMORY // width)
    return Scratch(
        make_work(descender.sides) if descender.sides else None,
        None if descender.sides else make_costs(descender.graph, descender.margin, descender.rounds),
        make_walk(descender.graph, descender.margin, descender.rounds),
        np.empty((slots, 2, width), np.uint64),
        np.full(slots, -1, np.int8),
        np.empty(_STOPS, np.int64),
        np.empty(width, np.uint64),
    )


@pasted
def _cross(descender: Descender, scratch: Scratch, state: Array, signature: int) -> int:
    """`explore`, remembered: on a small model many reads stop on the same few states."""
    slot = signature % len(scratch.outcomes)
    stop, result = scratch.recent[slot, 0], scratch.recent[slot, 1]
    if scratch.outcomes[slot] < 0 or not same(stop, state):
        copy(stop, state)
        copy(result, state)
        scratch.outcomes[slot] = explore(descender.graph, scratch.walk, result)
    copy(state, result)
    return int(scratch.outcomes[slot])


@inlined
def _clear_idle(descender: Descender, state: Array) -> None:
    for word in range(len(state)):
        state[word] &= descender.active[word]


@inlined
def _stop(
    graph: Graph, sides: Any, block: BlockWork | None, costs: Costs | None, walk: Walk, state: Array, resumes: bool
) -> bool:
    """Descend by the rule whose memory is given, which alone is compiled; true if a flip is then flat."""
    is_flat = False
    if block is not None:
        copy(block.one[0], state)
        descend_block(graph, walk.margin, sides, block, block.one, block.is_flat)
        copy(state, block.one[0])
        is_flat = block.is_flat[0]
    if costs is not None:
        is_flat = descend_steepest(graph, walk.margin, costs, state, resumes)
        if is_flat and not walk.rounds:  # exact, so the search of the plateau need not sum them again
            copy_fields(costs, walk.state, walk.fields)
    return is_flat


@pasted
def _settle_one(descender: Descender, scratch: Scratch, state: Array) -> bool:
    _clear_idle(descender, state)
    scratch.walk.spent[0] += descender.cost / 2  # most of these start near a minimum
    for crossed in range(len(scratch.stops)):
        if not _stop(descender.graph, descender.sides, scratch.block, scratch.costs, scratch.walk, state, crossed > 0):
            return True
        signature = state_hash(state)
        for earlier in range(crossed):
            if scratch.stops[earlier] == signature:
                return False
        scratch.stops[crossed] = signature
        outcome = _cross(descender, scratch, state, signature)
        if outcome != EXIT:
            return outcome == VALLEY
    return False


@pasted
def settle(descender: Descender, scratch: Scratch, state: Array) -> bool:
    """Move a state to its valley; false if it is unresolved. Of two mirror images, the smaller names both."""
    resolved, mirror = False, scratch.mirror
    for turn in range(1 + descender.mirrored):  # one call, so that it is compiled once
        if turn:
            for word in range(len(state)):
                mirror[word] = ~state[word]
        outcome = _settle_one(descender, scratch, mirror if turn else state)
        resolved = resolved if turn else outcome
    if descender.mirrored:
        word = 0
        while word < len(state) - 1 and mirror[word] == state[word]:
            word += 1
        if mirror[word] < state[word]:
            copy(state, mirror)
    return resolved


@kernel
def _settle_all(descender: Descender, scratch: Scratch, states: Array, resolved: Array) -> None:
    for row in range(len(states)):
        resolved[row] = settle(descender, scratch, states[row])


@kernel
def _stop_by_block(
    graph: Graph, margin: Array, sides: tuple[Side, Side], work: Any, states: Array, flat: Array
) -> None:
    descend_block(graph, margin, sides, work, states, flat)


@kernel
def _stop_steepest(graph: Graph, margin: Array, costs: Any, states: Array, flat: Array) -> None:
    for row in range(len(states)):  # a constant False would have the descent compiled again for it
        flat[row] = descend_steepest(graph, margin, costs, states[row], row < 0)


def descend(descender: Descender, states: Array, scratch: Scratch | None = None) -> tuple[Array, Array]:
    """Where each packed state's descent ends, and whether that is a resolved valley.

    Real weights seldom give a flat flip, so the search of plateaus is compiled only when a descent stops on one.
    """
    ends, unsettled = np.bitwise_and(states, descender.active, order="C"), np.ones(len(states), np.bool_)
    scratch = scratch or make_scratch(descender)
    if descender.sides:
        _stop_by_block(descender.graph, descender.margin, descender.sides, scratch.block, ends, unsettled)
    elif descender.rounds:
        _stop_steepest(descender.graph, descender.margin, scratch.costs, ends, unsettled)
    resolved = np.ones(len(states), np.bool_)
    if len(rows := np.flatnonzero(unsettled | descender.mirrored)):
        stops, settled = ends[rows], resolved[rows]
        _settle_all(descender, scratch, stops, settled)
        ends[rows], resolved[rows] = stops, settled
    return ends, resolved


def quench(descender: Descender, states: Array) -> Array:
    """Steepest descent to the first state without a downhill flip. Plateaus are not explored."""
    ends, graph, margin = np.array(states, order="C"), descender.graph, descender.margin
    _stop_steepest(graph, margin, make_costs(graph, margin, descender.rounds), ends, np.empty(len(ends), np.bool_))
    return ends


def descent_seconds(descender: Descender, states: Array) -> float:
    """About how long a descent from one such state takes. It is counted, not timed, and so the same everywhere."""
    scratch = make_scratch(descender)
    descend(descender, states, scratch)
    return max(descender.cost, float(scratch.walk.spent[0]) / len(states)) * 1e-9

"""Exact truth, where the landscape allows it."""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import harness
from harness import Array, Context, InputError, Landscape, Model, Record, Task, Valleys, digest, kernels

VARIABLES = 28
"""Any model up to this size is enumerated."""
LAYER = 24
"""So is an RBM whose smaller layer is up to this size."""
_STEPS = 1 << 20  # in one task
_MINIMA = 1 << 22
_TREE_CELLS = 1 << 25  # in all the tables of a tree decomposition
_TREE_VARIABLES = 50_000
_WORK = 1 << 34  # enumerated states × variables


def _layer_sizes(model: Model) -> tuple[int, int]:
    return (len(model),) * 2 if model.visible is None else (model.visible, len(model) - model.visible)


def enumerable(landscape: Landscape) -> bool:
    """Whether every minimum, the ground state and log Z can be found."""
    model = landscape.free
    smaller = min(_layer_sizes(model))
    return len(model) <= VARIABLES or (smaller <= LAYER and len(model) << smaller <= _WORK)


def require(landscapes: Sequence[Landscape], allows: Callable[[Landscape], bool], limit: str) -> None:
    for landscape in landscapes:
        if not allows(landscape):
            raise InputError(
                f"exact: a landscape of {len(landscape.free):,} variables is too large; the limit is {limit}"
            )


LIMIT = f"{VARIABLES} variables, or an RBM whose smaller layer has {LAYER} units"


class EnumeratingMetric(harness.Metric):
    """A metric that adds exact values where the landscape can be enumerated."""

    scope = "landscape"
    thread_safe = True

    exact: bool | None = None
    """Add exact values. By default where the landscape allows; true refuses the others."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        require(landscapes if self.exact else (), enumerable, LIMIT)
        return landscapes

    def enumerates(self, landscape: Landscape) -> bool:
        return self.exact is not False and enumerable(landscape)


def enumerated_set(landscape: Landscape) -> Array:
    """The variables to enumerate: all but a set with no couplings between its members."""
    model = landscape.free
    if model.visible is not None:
        chosen = (np.arange(len(model)) < model.visible) == (2 * model.visible <= len(model))
    else:
        chosen = np.zeros(len(model), bool)
        for i in np.argsort(model.sum_by_variable(np.ones(len(model.rows))), kind="stable"):
            if not chosen[i]:
                chosen[model.cols[model.rows == i]] = chosen[model.rows[model.cols == i]] = True
    return chosen & (model.sum_by_variable(np.abs(model.couplings)) > 0)


def _in_pieces(function: Callable[..., Record], landscape: Landscape, bits: int, context: Context) -> Sequence[Record]:
    pieces = (range(first, min(first + _STEPS, 1 << bits)) for first in range(0, 1 << bits, _STEPS))
    tasks = [
        Task(digest(function.__name__, landscape.valley_key, steps.start), function, (landscape, steps))
        for steps in pieces
    ]
    # A small piece takes less time to compute than to store.
    return [function(*tasks[0].args)] if bits <= 12 else context.map(tasks, "Exact answers")


def _search(landscape: Landscape, steps: range) -> Record:
    split = kernels.make_split(landscape.descender, enumerated_set(landscape))
    lowest, candidates = kernels.search(split, steps, _MINIMA // 16)
    if candidates is None:
        return {"lowest": lowest, "minima": None}
    ends, resolved = kernels.descend(landscape.descender, candidates)
    return {"lowest": lowest, "minima": candidates[resolved & (ends == candidates).all(axis=1)]}


class Truth(NamedTuple):
    lowest: Array
    """Packed states among which is a ground state."""
    minima: Array | None
    """Every resolved valley; None if there are too many to list."""


def truth(landscape: Landscape, context: Context) -> Truth:
    pieces = _in_pieces(_search, landscape, int(enumerated_set(landscape).sum()), context)
    lowest, minima = np.array([piece["lowest"] for piece in pieces]), [piece["minima"] for piece in pieces]
    if any(part is None for part in minima) or sum(map(len, minima)) > _MINIMA:
        return Truth(lowest, None)
    return Truth(np.concatenate([lowest, *minima]), np.concatenate(minima))


def _descend_all(landscape: Landscape, steps: range) -> Record:
    states = np.arange(steps.start, steps.stop, dtype=np.uint64)[:, None]
    return Valleys.of(landscape, states, np.ones(len(steps), np.int64)).to_record()


def all_basins(landscape: Landscape, context: Context) -> Valleys:
    """Every valley, with the number of states that descend to it as its hits."""
    pieces = _in_pieces(_descend_all, landscape, len(landscape.free), context)
    return Valleys.merge(landscape, (Valleys(landscape, **piece) for piece in pieces))


def weigh(landscape: Landscape, steps: range) -> Record:
    model, enumerated = landscape.free, enumerated_set(landscape)
    split = kernels.make_split(landscape.descender, enumerated)
    log_z, sums = kernels.weigh(split, steps)
    column = np.argsort(split.variables)[-len(model) :]
    ends = column[model.rows], column[model.cols]
    return {"log_z": log_z, "means": sums[-1, column], "products": sums[np.minimum(*ends), np.maximum(*ends)]}


def equilibrium(landscape: Landscape, context: Context) -> tuple[float, Array, Array]:
    """At β = 1: log Z, ⟨xᵢ⟩, and ⟨xᵢxⱼ⟩ for each coupling, in the model's own units."""
    return moments(landscape, _in_pieces(weigh, landscape, int(enumerated_set(landscape).sum()), context))


def moments(landscape: Landscape, pieces: Sequence[Record]) -> tuple[float, Array, Array]:
    model = landscape.free
    logs = np.array([piece["log_z"] for piece in pieces])
    log_z = np.logaddexp.reduce(logs)
    means, products = (np.exp(logs - log_z) @ [piece[name] for piece in pieces] for name in ("means", "products"))
    if model.vartype == "SPIN":
        means, products = 2 * means - 1, 4 * products - 2 * (means[model.rows] + means[model.cols]) + 1
    return float(log_z - model.with_vartype("BINARY").offset), means, products


def elimination_order(model: Model) -> list[int] | None:
    """Fewest neighbours first; None as soon as the tree decomposition's tables grow too large."""
    if len(model) > _TREE_VARIABLES or len(model.rows) > 20 * len(model):
        return None
    neighbours: dict[int, set[int]] = {i: set() for i in range(len(model))}
    for i, j in zip(model.rows.tolist(), model.cols.tolist(), strict=True):
        neighbours[i].add(j)
        neighbours[j].add(i)
    heap, order, cells = sorted((len(others), i) for i, others in neighbours.items()), [], 0
    while heap:
        degree, i = heapq.heappop(heap)
        if i not in neighbours or degree != len(neighbours[i]):
            continue
        cells += 1 << degree
        if cells > _TREE_CELLS or degree > 22:
            return None
        order.append(i)
        others = neighbours.pop(i)
        for j in others:
            neighbours[j] |= others
            neighbours[j] -= {i, j}
            heapq.heappush(heap, (len(neighbours[j]), j))
    return order


def _solve_by_tree(model: Model) -> Record:
    order = elimination_order(model)
    if order is None:
        return {"lowest": None}
    from dwave.samplers import TreeDecompositionSolver

    bqm = Model.from_arrays(model.vartype, model.linear, (model.rows, model.cols, model.couplings)).to_bqm()
    best = TreeDecompositionSolver().sample(bqm, elimination_order=order).first.sample
    return {"lowest": harness.pack(np.array([[best[i] for i in range(len(model))]]))}


def ground_states(landscape: Landscape, context: Context) -> Array | None:
    """Packed states among which is a ground state, by enumeration or tree decomposition; else None."""
    if enumerable(landscape):
        return truth(landscape, context).lowest
    model = landscape.free
    lowest: Array | None = context.run(Task(digest("tree", model.coefficient_key), _solve_by_tree, (model,)))["lowest"]
    return lowest

"""Gradient steps for a restricted Boltzmann machine, whatever supplies the negative phase."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.layers import Block, Layer, drives, empty_layer, join, make_block, respond, split, tabulate
from harness.kernels.random import LOG2_E, STATE, exp2, fraction, hashed, seed_streams
from harness.kernels.vector import LANES, at, fma, load, padded, select, splat, store, to_mask


class Recipe(NamedTuple):
    k: int
    batch: int
    rate: float
    decay: float
    clip: float
    low: float  # the value of a unit that is off


class _Machine(NamedTuple):
    weights: Array  # [visible, hidden], padded with zeros
    transposed: Array
    visible_bias: Array
    hidden_bias: Array
    visible: Layer
    hidden: Layer


@routine
def _record(machine: _Machine, block: Block, chains: int, low: float, sign: float, v: Array, h: Array) -> None:
    """Write each chain's visible values times `sign`, which weighs them, and its hidden units' expected values."""
    for chain in range(chains):
        for j in range(0, v.shape[1], LANES):
            values = select(to_mask(block.v[chain, j // LANES]), splat(np.float32(sign)), low * sign)
            store(v[chain], j, select(to_mask((1 << min(LANES, machine.visible.size - j)) - 1), values, 0.0))
        for j in range(0, h.shape[1], LANES):
            values = (1.0 - low) / (exp2(load(block.pushes[chain], j) * -LOG2_E) + 1.0) + low
            store(h[chain], j, select(to_mask((1 << min(LANES, machine.hidden.size - j)) - 1), values, 0.0))


@inlined
def _step(weights: Array, place: int, gradient: Array, rate: float, recipe: Recipe) -> None:
    value = fma(gradient, rate, load(weights, place) * (1.0 - recipe.rate * recipe.decay))
    value = select(value < recipe.clip, value, recipe.clip)
    store(weights, place, select(value > -recipe.clip, value, -recipe.clip))


@routine
def _update(machine: _Machine, v: Array, h: Array, data: int, recipe: Recipe) -> None:
    """Climb the gradient vᵀh. The first `data` rows are patterns, and the rest are states of the model."""
    weights, rows = machine.weights, len(v)
    height, width = weights.shape
    rate = recipe.rate / data
    for j in range(0, width, LANES):
        for i in range(0, machine.visible.size, 4):
            a = b = c = d = splat(np.float32(0))
            for row in range(rows):
                hidden, place = load(h, row * width + j), row * height + i
                a, b = fma(hidden, at(v, place), a), fma(hidden, at(v, place + 1), b)
                c, d = fma(hidden, at(v, place + 2), c), fma(hidden, at(v, place + 3), d)
            for offset, gradient in enumerate((a, b, c, d)):
                _step(weights, (i + offset) * width + j, gradient, rate, recipe)
        change = splat(np.float32(0))
        for row in range(max(data, rows - data)):
            positive = load(h[row], j) if row < data else splat(np.float32(0))
            change += positive - load(h[data + row], j) * (data / (rows - data)) if data + row < rows else positive
        store(machine.hidden_bias, j, fma(change, rate, load(machine.hidden_bias, j)))
    for i in range(0, height, LANES):
        change = splat(np.float32(0))
        for row in range(rows):
            change += load(v[row], i)
        store(machine.visible_bias, i, fma(change, rate, load(machine.visible_bias, i)))


@inlined
def _tabulate(machine: _Machine, low: float) -> None:
    for j in range(machine.hidden.size):
        row = machine.transposed[j]
        for i in range(machine.visible.size):
            row[i] = at(machine.weights, i * len(machine.hidden_bias) + j)
    tabulate(machine.hidden, machine.weights, machine.hidden_bias, low)
    tabulate(machine.visible, machine.transposed, machine.visible_bias, low)


@inlined
def _begin_epoch(order: Array, rng: Array, chains: int, seed: np.int64) -> None:
    for index in range(len(order)):  # an inside-out shuffle
        other = int(fraction(hashed(~seed, index)) * (index + 1))
        order[index] = order[other]
        order[other] = index
    for chain in range(chains):
        seed_streams(rng, chain * STATE, seed, chain * LANES)


@kernel
def _train(
    machine: _Machine,
    patterns: Array,
    negatives: Array,
    recipe: Recipe,
    seed: int,
    steps: tuple[int, int],
    block: Block,
    work: tuple[Array, Array, Array],
) -> None:
    order, v, h = work
    temperature, seen, per_epoch = 1 / LOG2_E, block.v.shape[1], -(-len(order) // recipe.batch)
    for step in range(steps[0], steps[1]):
        first = step % per_epoch * recipe.batch
        if step == steps[0] or not first:
            _begin_epoch(order, block.rng, len(block.v) if recipe.k else 0, np.int64(hashed(seed, step // per_epoch)))
        _tabulate(machine, recipe.low)
        data = min(recipe.batch, len(order) - first)
        for chain in range(data):
            split(patterns[order[first + chain]], 0, block.v[chain])
        drives(machine.hidden, block.v, block.chains[:data], seen, block.pushes)
        _record(machine, block, data, recipe.low, 1.0, v, h)
        chains = len(negatives) or data
        for chain in range(len(negatives)):
            split(negatives[chain], 0, block.v[chain])
        for _ in range(recipe.k):
            respond(machine.hidden, block.v, block.h[:chains], block, temperature, True)
            respond(machine.visible, block.h, block.v[:chains], block, temperature, True)
        for chain in range(len(negatives) if recipe.k else 0):
            join(machine.visible, machine.hidden, block.v[chain], block.h[chain], negatives[chain])
        drives(machine.hidden, block.v, block.chains[:chains], seen, block.pushes)
        _record(machine, block, chains, recipe.low, -data / chains, v[data:], h[data:])
        _update(machine, v[: data + chains], h[: data + chains], data, recipe)


def train(
    start: tuple[Array, Array, Array],
    patterns: Array,
    recipe: Recipe,
    seed: int,
    steps: range,
    negatives: Array | None = None,
) -> tuple[Array, Array, Array]:
    """Take (weights, visible bias, hidden bias) through these `steps`, each on a batch of packed patterns.

    The negative phase is `recipe.k` Gibbs steps from the batch or else from `negatives`: packed states of both layers,
    which move on in place. Each epoch has its own random streams, so a run that continues from the end of one gives the
    same float32 weights as one that never stopped. With k = 0, that holds after any step.
    """
    nv, nh = start[0].shape
    height, width = padded(nv), padded(nh)
    arrays = [aligned(shape, np.float32) for shape in [(height, width), (width, height), (height,), (width,)]]
    machine = _Machine(arrays[0], arrays[1], arrays[2], arrays[3], empty_layer(nh, nv), empty_layer(nv, nh))
    result = machine.weights[:nv, :nh], machine.visible_bias[:nv], machine.hidden_bias[:nh]
    for target, values in zip(result, start, strict=True):
        target[...] = values
    recipe = recipe._replace(batch=min(recipe.batch, len(patterns)))
    negatives = np.empty((0, 1), np.uint64) if negatives is None else negatives
    chains = max(recipe.batch, len(negatives))
    work = (
        np.zeros(len(patterns), np.int64),
        aligned((recipe.batch + chains, height), np.float32),
        aligned((recipe.batch + chains, width), np.float32),
    )
    block = make_block(chains, nv, nh)
    _train(machine, frozen(patterns), negatives, recipe, seed, (steps.start, steps.stop), block, work)
    return result

"""Contrastive divergence (CD-k) for a restricted Boltzmann machine."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.jit import aligned, inlined, kernel, routine
from harness.kernels.layers import Block, Layer, drives, empty_layer, make_block, respond, split, tabulate
from harness.kernels.random import LOG2_E, STATE, exp2, fraction, hashed, seed_streams
from harness.kernels.vector import LANES, at, fma, load, padded, select, splat, store, to_mask

_POSITIVE, _NEGATIVE = 1.0, -1.0  # the phases' signs in the gradient ⟨vh⟩ of the data − ⟨vh⟩ of the model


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
    """Write each chain's visible values times `sign`, and its hidden units' expected values."""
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
def _update(machine: _Machine, v: Array, h: Array, recipe: Recipe) -> None:
    """Climb the gradient vᵀh; the first half of the rows is the data, the second the model."""
    weights, rows = machine.weights, len(v)
    height, width = weights.shape
    rate = recipe.rate / (rows // 2)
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
        for row in range(rows // 2):
            change += load(h[row], j) - load(h[rows // 2 + row], j)
        store(machine.hidden_bias, j, fma(change, rate, load(machine.hidden_bias, j)))
    for i in range(0, height, LANES):
        change = splat(np.float32(0))
        for row in range(rows):
            change += load(v[row], i)
        store(machine.visible_bias, i, fma(change, rate, load(machine.visible_bias, i)))


@kernel
def _train(
    machine: _Machine,
    patterns: Array,
    recipe: Recipe,
    seed: int,
    epochs: tuple[int, int],
    block: Block,
    work: tuple[Array, Array, Array],
) -> None:
    order, v, h = work
    temperature = 1 / LOG2_E
    for epoch in range(epochs[0], epochs[1]):
        epoch_seed = np.int64(hashed(seed, epoch))
        for index in range(len(order)):  # an inside-out shuffle
            other = int(fraction(hashed(~epoch_seed, index)) * (index + 1))
            order[index] = order[other]
            order[other] = index
        for chain in range(recipe.batch):
            seed_streams(block.rng, chain * STATE, epoch_seed, chain * LANES)
        for first in range(0, len(order), recipe.batch):
            chains = min(recipe.batch, len(order) - first)
            for j in range(machine.hidden.size):
                row = machine.transposed[j]
                for i in range(machine.visible.size):
                    row[i] = at(machine.weights, i * len(machine.hidden_bias) + j)
            tabulate(machine.hidden, machine.weights, machine.hidden_bias, recipe.low)
            tabulate(machine.visible, machine.transposed, machine.visible_bias, recipe.low)
            for chain in range(chains):
                split(patterns[order[first + chain]], 0, block.v[chain])
            listed, seen = block.chains[:chains], block.v.shape[1]
            drives(machine.hidden, block.v, listed, seen, block.pushes)
            v_data, h_data, v_model, h_model = v[:chains], h[:chains], v[chains:], h[chains:]
            _record(machine, block, chains, recipe.low, _POSITIVE, v_data, h_data)
            for _ in range(recipe.k):
                respond(machine.hidden, block.v, block.h[:chains], block, temperature, True)
                respond(machine.visible, block.h, block.v[:chains], block, temperature, True)
            drives(machine.hidden, block.v, listed, seen, block.pushes)
            _record(machine, block, chains, recipe.low, _NEGATIVE, v_model, h_model)
            _update(machine, v[: 2 * chains], h[: 2 * chains], recipe)


def train(
    start: tuple[Array, Array, Array], patterns: Array, recipe: Recipe, seed: int, epochs: range
) -> tuple[Array, Array, Array]:
    """Take (weights, visible bias, hidden bias) through `epochs` on packed patterns.

    Each epoch has its own random streams, so a run that continues from a checkpoint
    gives the same float32 weights as one that never stopped.
    """
    nv, nh = start[0].shape
    height, width = padded(nv), padded(nh)
    arrays = [aligned(shape, np.float32) for shape in [(height, width), (width, height), (height,), (width,)]]
    machine = _Machine(arrays[0], arrays[1], arrays[2], arrays[3], empty_layer(nh, nv), empty_layer(nv, nh))
    result = machine.weights[:nv, :nh], machine.visible_bias[:nv], machine.hidden_bias[:nh]
    for target, values in zip(result, start, strict=True):
        target[...] = values
    recipe = recipe._replace(batch=min(recipe.batch, len(patterns)))
    work = (
        np.zeros(len(patterns), np.int64),
        aligned((2 * recipe.batch, height), np.float32),
        aligned((2 * recipe.batch, width), np.float32),
    )
    block = make_block(recipe.batch, nv, nh)
    _train(machine, frozen(patterns), recipe, seed, (epochs.start, epochs.stop), block, work)
    return result

"""Annealed importance sampling (Neal, 2001) on a two-layer model."""

import numpy as np

from harness.base.arrays import Array, frozen
from harness.kernels.jit import inlined, kernel
from harness.kernels.layers import Block, Layer, drives, make_block, make_layer, resample, respond, split
from harness.kernels.random import STATE, seed_streams, temperatures
from harness.kernels.vector import LANES, Vec, at, load, select, splat, to_mask, total


@inlined
def _add_where_on(sums: Vec, values: Array, first: int, masks: Array, chain: int) -> Vec:
    for index in range(masks.shape[1]):
        on = to_mask(at(masks, chain * masks.shape[1] + index))
        sums = select(on, sums + load(values, first + index * LANES), sums)
    return sums


@kernel
def _anneal(
    visible: Layer, hidden: Layer, betas: Array, heats: Array, starts: Array, seed: int, block: Block, logs: Array
) -> None:
    v, h, pushes = block.v, block.h, block.pushes
    for chain in range(len(starts)):
        seed_streams(block.rng, chain * STATE, seed, chain * LANES)
        split(starts[chain], 0, v[chain])
        split(starts[chain], visible.size, h[chain])
    for step in range(1, len(betas)):
        drives(hidden, v, block.chains, v.shape[1], pushes)
        if betas[step] != betas[step - 1]:
            for chain in range(len(starts)):
                gains = _add_where_on(splat(np.float32(0)), visible.bias, 0, v, chain)
                gains = _add_where_on(gains, pushes, chain * pushes.shape[1], h, chain)
                logs[chain] += (betas[step] - betas[step - 1]) * total(gains)
        resample(hidden, v, v.shape[1], pushes, h, block.rng, heats[step], True)
        respond(visible, h, v, block, heats[step], True)


def importance_weights(machine: tuple[Array, Array, Array], betas: Array, starts: Array, seed: int) -> Array:
    """Each chain's log weight, for 0/1 units with these (weights, visible bias, hidden bias).

    If the packed `starts` follow the first β, the mean weight is Z at the last β over Z at the first.
    """
    weights, visible, hidden = machine
    layers = make_layer(weights.T, visible, 0), make_layer(weights, hidden, 0)
    logs, block = np.zeros(len(starts)), make_block(len(starts), *weights.shape)
    _anneal(*layers, betas, temperatures(betas), frozen(starts), seed, block, logs)
    return logs

"""Parallel tempering: the replicas of one read fill the lanes, and exchange temperatures."""

import math
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, words
from harness.kernels.bits import fill, flip
from harness.kernels.graph import Graph
from harness.kernels.jit import aligned, inlined, kernel
from harness.kernels.many_chains import local_field, scatter, sweep
from harness.kernels.random import STATE, fraction, hashed, seed_streams, temperatures
from harness.kernels.vector import LANES, Vec, fma, load, splat, store, widen

SWEEPS_PER_EXCHANGE = 4
"""An exchange needs fresh energies, which cost about half a sweep."""


class _Ladder(NamedTuple):
    betas: Array  # by rung, the coldest last
    temperatures: Array  # by rung
    replica: Array  # by rung
    heat: Array  # by replica
    energy: Array  # by replica


@inlined
def _energies(graph: Graph, spins: Array, precise: Array) -> Vec:
    twice = splat(0.0)
    for i in range(graph.size):
        field = widen(local_field(graph, spins, i) + graph.linear[i], precise)
        twice = fma(field, widen(load(spins, i * LANES), precise), twice)
    return twice * 0.5


@kernel
def _run(
    graph: Graph, ladder: _Ladder, sweeps: int, seed: int, first: int, spins: Array, rng: Array, out: Array
) -> None:
    rungs, replica = len(ladder.betas), ladder.replica
    for row in range(len(out)):
        swap_seed = np.int64(hashed(~seed, first + row))
        for block in range(len(spins)):
            seed_streams(rng[block], 0, seed, (first + row) * rungs + block * LANES)
            scatter(spins[block], rng[block])
        for rung in range(rungs):
            replica[rung] = rung
        for step, done in enumerate(range(0, sweeps, SWEEPS_PER_EXCHANGE)):
            for rung in range(rungs):
                ladder.heat[replica[rung]] = ladder.temperatures[rung]
            for block in range(len(spins)):
                heat, count = load(ladder.heat, block * LANES), min(SWEEPS_PER_EXCHANGE, sweeps - done)
                for left in range(count, 0, -1):
                    # End with a heat bath: Metropolis always makes a flat flip, so alone it can cycle on a plateau.
                    sweep(graph, spins[block], rng[block], heat, left == 1, (0,))
                store(ladder.energy, block * LANES, _energies(graph, spins[block], ladder.energy))
            for rung in range(step % 2, rungs - 1, 2):
                hot, cold = replica[rung], replica[rung + 1]
                gain = (ladder.betas[rung + 1] - ladder.betas[rung]) * (ladder.energy[cold] - ladder.energy[hot])
                if gain >= 0 or fraction(hashed(swap_seed, step * rungs + rung)) < math.exp(gain):
                    replica[rung], replica[rung + 1] = cold, hot
        fill(out[row], 0)
        for i in range(graph.size):
            if spins[replica[-1] // LANES, i, replica[-1] % LANES] > 0:
                flip(out[row], i)


def temper(graph: Graph, betas: Array, sweeps: int, seed: int, reads: range) -> Array:
    """For each read, the final state at the last β of an independent run.

    `graph` is a float32 or float64 spin graph, and the number of `betas` a multiple of 16.
    """
    rungs = len(betas)
    ladder = _Ladder(
        betas, temperatures(2 * betas), np.empty(rungs, np.int64), np.empty(rungs, np.float32), np.empty(rungs)
    )
    spins = aligned((rungs // LANES, graph.size, LANES), graph.linear.dtype)
    out = np.empty((len(reads), words(graph.size)), np.uint64)
    _run(graph, ladder, sweeps, seed, reads.start, spins, aligned((len(spins), STATE), np.uint32), out)
    return out

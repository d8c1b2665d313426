"""Independent reads at one temperature: exact where a model can be summed, otherwise by parallel tempering.

Each read has a ladder of its own. The ladders of all the reads are swept together, a rung at a time, so they use
whichever kernel is fastest for the model.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, Landscape, Model, pack, random_states, seed_from, unpack
from harness_plugins import chains, exact

_EXACT_CELLS = 1 << 23  # enumerated states × variables
_BETWEEN_EXCHANGES = 8  # sweeps; an exchange costs about as much
_MOST_RUNGS = 32
_PROBES, _FORGETTING_SWEEPS, _COOLING = 512, 32, 0.8
_SPACING = 1.3  # Δβ × the spread of the energy, at which about a third of the exchanges are made
_Sums = tuple[Array, Array, Array, Array]


def sweep_cost(model: Model) -> float:
    """In units of about half a nanosecond."""
    return len(model) + len(model.couplings) / 20


@functools.lru_cache(maxsize=2)
def _summable(model: Model) -> _Sums | None:
    """The enumerated variables, their states' own energies, and the cost of switching on each other variable."""
    if min(len(model), model.visible or len(model), len(model) - (model.visible or 0)) > 40:
        return None
    chosen = exact.enumerated_set(Landscape(model))
    if len(model) << int(chosen.sum()) > _EXACT_CELLS:
        return None
    binary, count = model.with_vartype("BINARY"), int(chosen.sum())
    rows = np.zeros((count, len(model)))
    for own, other in (binary.rows, binary.cols), (binary.cols, binary.rows):
        rows[(np.cumsum(chosen) - 1)[own[chosen[own]]], other[chosen[own]]] = binary.couplings[chosen[own]]
    values = unpack(np.arange(2**count, dtype=np.uint64)[:, None], count).astype(float)
    energies = ((values @ rows[:, chosen] / 2 + binary.linear[chosen]) * values).sum(axis=1)
    return chosen, values, energies, values @ rows[:, ~chosen] + binary.linear[~chosen]


def is_exact(model: Model) -> bool:
    return _summable(model) is not None


def _draw_exactly(sums: _Sums, beta: float, count: int, rng: np.random.Generator) -> Array:
    chosen, values, energies, costs = sums
    logs = np.logaddexp(0, -beta * costs).sum(axis=1) - beta * energies
    weights = np.exp(logs - logs.max())
    picks, reads = rng.choice(len(weights), count, p=weights / weights.sum()), np.empty((count, len(chosen)), bool)
    reads[:, chosen] = values[picks]
    reads[:, ~chosen] = rng.logistic(size=(count, costs.shape[1])) > beta * costs[picks]
    return pack(reads)


def sweep(model: Model, states: Array, betas: Array, seed: int) -> Array:
    """Heat-bath sweeps of each state."""
    return chains.chains_of(model).run(betas, seed, range(len(states)), len(states), heat_bath=True, starts=states)


def has_forgotten(model: Model, before: Array, after: Array) -> bool:
    """Whether chains end about as far from where they were as from where another chain was."""
    others, own = (np.bitwise_count(after ^ one).sum(axis=1, dtype=float) for one in (np.roll(before, 1, 0), before))
    if Landscape(model).mirrors:  # random starts have already chosen fairly between mirror images
        others, own = (np.minimum(flips, len(model) - flips) for flips in (others, own))
    return bool((others - own).mean() <= 0.2 * (others - own).std())


def _mixes(model: Model, beta: float, seed: int) -> bool:
    start = random_states(len(model), _PROBES, np.random.default_rng(seed))
    before = sweep(model, start, np.linspace(beta / 2, beta, 2 * _FORGETTING_SWEEPS), seed)
    return has_forgotten(model, before, sweep(model, before, np.full(_FORGETTING_SWEEPS, beta), seed_from(seed)))


def ladder(model: Model, beta: float, seed: int) -> list[float]:
    """From a β at which chains mix by themselves, to this one."""
    if beta == 0 or is_exact(model):
        return [beta]
    rungs = [beta]
    while not _mixes(model, rungs[0], seed):
        rungs = [rungs[0] * _COOLING]
    states = random_states(len(model), _PROBES, np.random.default_rng(seed))
    while rungs[-1] < beta:
        states = sweep(model, states, np.full(_FORGETTING_SWEEPS, rungs[-1]), seed_from(seed, len(rungs)))
        spread = model.energies(states).std()
        rungs.append(min(2 * rungs[-1], rungs[-1] + _SPACING / spread if spread else math.inf))
    # Equal steps along that path, ending at β itself.
    end = np.interp(beta, rungs, np.arange(len(rungs)))
    return np.interp(np.linspace(0, end, min(_MOST_RUNGS, math.ceil(end) + 1)), np.arange(len(rungs)), rungs).tolist()


class Draw(NamedTuple):
    rungs: list[Array]
    """Packed reads at each β."""
    halfway: Array | None = None
    """Where the chains that end on the last rung were halfway through the run."""


def draw(model: Model, betas: Sequence[float], sweeps: int, count: int, seed: int) -> Draw:
    """Each rung of a `ladder` is annealed to its β in half of the sweeps, and exchanges states in the rest."""
    rng = np.random.default_rng(seed)
    if betas[-1] == 0:
        return Draw([random_states(len(model), count, rng)])
    if sums := _summable(model):
        return Draw([_draw_exactly(sums, betas[-1], count, rng)])
    halfway = []
    for beta in betas:
        cooling = np.geomspace(0.8 * betas[0], beta, sweeps // 2)
        halfway.append(sweep(model, random_states(len(model), count, rng), cooling, seed_from(seed, beta)))
    rungs, origins = [states.copy() for states in halfway], [np.full(count, rung) for rung in range(len(betas))]
    rounds = sweeps // 2 // _BETWEEN_EXCHANGES if len(betas) > 1 else 1
    for step in range(rounds):
        for hot in range(step % 2, len(betas) - 1, 2):
            gain = (betas[hot + 1] - betas[hot]) * (model.energies(rungs[hot + 1]) - model.energies(rungs[hot]))
            swapped = gain > -rng.standard_exponential(count)
            for held in rungs, origins:
                held[hot][swapped], held[hot + 1][swapped] = held[hot + 1][swapped], held[hot][swapped]
        rungs = [
            sweep(model, states, np.full(sweeps // 2 // rounds, beta), seed_from(seed, step, beta))
            for states, beta in zip(rungs, betas, strict=True)
        ]
    return Draw(rungs, np.array(halfway)[origins[-1], np.arange(count)])


def exact_energy(model: Model, beta: float) -> float | None:
    """The mean energy without the offset, where it takes seconds to sum."""
    landscape = Landscape(dataclasses.replace(model, linear=beta * model.linear, couplings=beta * model.couplings))
    if not exact.enumerable(landscape) or (bits := int(exact.enumerated_set(landscape).sum())) > 20:
        return None
    _, means, products = exact.moments(landscape, [exact.weigh(landscape, range(2**bits))])
    return float(means @ model.linear + products @ model.couplings)

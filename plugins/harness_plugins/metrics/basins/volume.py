"""A basin's volume: the share of all states that descend to its valley."""

import math

import numpy as np

from harness import Array, Landscape, Record, Valleys, kernels
from harness_plugins.samplers.uniform import random_states

ENOUGH_HITS = 25
"""From so many uniform starts in a basin, counting is good to 0.09 decades."""
REPLICATES = 4
_MOVES = 12  # for each particle at each λ
_KEPT_SHARE = 0.6  # of the particles' effective number, at each step of λ
_MOST_LEVELS = 60
_AGREEMENT = 10  # the largest ratio between replicates for which a volume is given


def count_uniform(landscape: Landscape, starts: int, seed: int) -> Record:
    states = random_states(len(landscape.free), starts, np.random.default_rng(seed))
    return Valleys.of(landscape, states, np.ones(starts, np.int64)).to_record()


def from_hits(hits: int, starts: int) -> Record:
    return {
        "log10_volume": math.log10(hits / starts),
        "volume_error": math.sqrt((1 - hits / starts) / hits) / math.log(10),
    }


class _Swarm:
    """Independent populations that follow exp(−λ × the Hamming distance from a state's valley to the minimum)."""

    def __init__(self, landscape: Landscape, minimum: Array, shape: tuple[int, int], rng: np.random.Generator) -> None:
        self._terrain, self._minimum, self._shape, self._rng = landscape.terrain, minimum, shape, rng
        self._states = random_states(len(landscape.free), math.prod(shape), rng)
        self._distances = self._measure(self._states)

    def _measure(self, states: Array) -> Array:
        ends, _ = kernels.descend(self._terrain, states)
        return np.bitwise_count(ends ^ self._minimum).sum(axis=1, dtype=np.int64)

    @property
    def distances(self) -> Array:
        return self._distances.reshape(self._shape)

    def reweigh(self, step: float) -> Array:
        """Raise λ by `step` and resample; returns each population's log mean weight."""
        nearest = self.distances.min(axis=1, keepdims=True)
        running = np.exp(-step * (self.distances - nearest)).cumsum(axis=1)
        populations, size = self._shape
        marks = (np.arange(size) + self._rng.random((populations, 1))) / size * running[:, -1:]
        picks = np.concatenate([np.searchsorted(running[i], marks[i]) + i * size for i in range(populations)])
        self._states, self._distances = self._states[picks], self._distances[picks]
        return np.log(running[:, -1] / size) - step * nearest[:, 0]

    def move(self, strength: float, reach: int) -> float:
        """Metropolis moves of 1 to `reach` random flips at λ = `strength`; returns the share accepted."""
        rows, accepted = np.arange(len(self._states)), 0.0
        for _ in range(_MOVES):
            proposal = self._states.copy()
            for bits in self._rng.integers(self._terrain.graph.size, size=(self._rng.integers(reach) + 1, len(rows))):
                proposal[rows, bits >> 6] ^= np.uint64(1) << (bits & 63).astype(np.uint64)
            distances = self._measure(proposal)
            taken = self._rng.exponential(size=len(rows)) >= strength * (distances - self._distances)
            self._states[taken], self._distances[taken] = proposal[taken], distances[taken]
            accepted += taken.mean() / _MOVES
        return accepted


def _ladder(swarm: _Swarm, variables: int) -> list[tuple[float, int]] | None:
    """A pilot run's steps of λ, each with the reach of its moves; None if it never arrives."""
    ladder: list[tuple[float, int]] = []
    steps, reach = np.geomspace(1e-3, 1, 40), max(1.0, variables / 4)
    while (swarm.distances == 0).mean() < 0.5:
        if len(ladder) == _MOST_LEVELS:
            return None
        weights = np.exp(-steps[:, None] * (swarm.distances - swarm.distances.min()))
        kept = weights.mean(axis=1) ** 2 / (weights**2).mean(axis=1)
        step = float(steps[max(0, int((kept >= _KEPT_SHARE).sum()) - 1)])
        ladder.append((step, round(reach)))
        swarm.reweigh(step)
        accepted = swarm.move(sum(step for step, _ in ladder), round(reach))
        reach = float(np.clip(reach * math.exp(2 * (accepted - 0.4)), 1, variables))
    return ladder


def anneal_inward(landscape: Landscape, minimum: Array, particles: int, seed: int) -> Record:
    """Sequential Monte Carlo from uniform states. With the ladder fixed beforehand, each replicate is unbiased."""
    rng = np.random.default_rng(seed)
    ladder = _ladder(_Swarm(landscape, minimum, (1, particles), rng), len(landscape.free))
    if ladder is None:
        return {"log10_volume": math.nan, "volume_error": math.nan, "replicates": np.zeros(0)}
    swarm, logs, strength = _Swarm(landscape, minimum, (REPLICATES, particles), rng), np.zeros(REPLICATES), 0.0
    for step, reach in ladder:
        logs += swarm.reweigh(step)
        strength += step
        swarm.move(strength, reach)
    scaled = np.exp(logs - logs.max()) * (swarm.distances == 0).mean(axis=1)
    record = {"log10_volume": math.nan, "volume_error": math.nan, "replicates": scaled * math.exp(logs.max())}
    if scaled.min() > 0 and scaled.max() <= _AGREEMENT * scaled.min():
        record["log10_volume"] = (logs.max() + math.log(scaled.mean())) / math.log(10)
        record["volume_error"] = scaled.std(ddof=1) / scaled.mean() / math.sqrt(REPLICATES) / math.log(10)
    return record

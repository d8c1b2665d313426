"""A basin's volume: the share of all states that descend to its valley."""

import math

import numpy as np

from harness import Array, Landscape, Record, Valleys, kernels, random_states

ENOUGH_HITS = 25
"""From so many uniform starts in a basin, counting is good to 0.09 decades."""
FEWEST_HITS = 10
"""From so many it is good to 0.14, which serves where annealing does no better."""
REPLICATES = 8
_MOVES = 50  # for each particle at each λ
_KEPT_SHARE = 0.9  # of the particles' effective number, at each step of λ
_MOST_LEVELS = 150
_MOST_SCATTER = 0.5  # decades, between replicates for which a volume is given
# Much of a basin can lie in thin arms that most replicates never enter. Against brute force, the error of their
# mean is about this share of their scatter: twice what independent, light-tailed replicates would have.
_ERROR_SHARE = 0.75
_LEAST_ERROR = 0.03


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
        self._descender, self._minimum, self._shape, self._rng = landscape.descender, minimum, shape, rng
        self._scratch = kernels.make_scratch(self._descender)
        # The block rule overwrites the hidden layer first, so it is the visible one that needs mixing.
        size, visible = len(landscape.free), landscape.free.visible
        self.movable = visible if landscape.rule == "block" and visible else size
        self._states = random_states(len(landscape.free), math.prod(shape), rng)
        self._distances = self._measure(self._states)

    def _measure(self, states: Array) -> Array:
        ends, _ = kernels.descend(self._descender, states, self._scratch)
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
        rng, count = self._rng, len(self._states)
        shape, accepted = (_MOVES, count), 0
        flips = np.zeros((*shape, self._states.shape[1]), np.uint64)
        cells, lengths = np.arange(_MOVES * count) * flips.shape[2], rng.integers(1, reach + 1, _MOVES * count)
        draws = [(rng.integers(self.movable, size=len(cells)), lengths > index) for index in range(reach)]
        if self.movable < self._descender.graph.size:  # a flat hidden unit does keep its value
            draws.append((rng.integers(self.movable, self._descender.graph.size, len(cells)), lengths > 0))
        for bits, made in draws:
            flips.reshape(-1)[cells + (bits >> 6)] ^= made.astype(np.uint64) << (bits & 63).astype(np.uint64)
        for change, allowance in zip(flips, rng.exponential(1 / strength, shape), strict=True):
            distances = self._measure(self._states ^ change)
            taken = distances - self._distances <= allowance
            self._states ^= change * taken[:, None]
            np.copyto(self._distances, distances, where=taken)
            accepted += int(taken.sum())
        return accepted / math.prod(shape)


def _ladder(swarm: _Swarm) -> list[tuple[float, int]] | None:
    """A pilot run's steps of λ, each with the reach of its moves; None if it never arrives."""
    ladder: list[tuple[float, int]] = []
    steps, reach = np.geomspace(1e-3, 1, 40), max(1.0, swarm.movable / 4)
    while (swarm.distances == 0).mean() < 0.5:
        if len(ladder) == _MOST_LEVELS:
            return None
        weights = np.exp(-steps[:, None] * (swarm.distances - swarm.distances.min()))
        kept = weights.mean(axis=1) ** 2 / (weights**2).mean(axis=1)
        step = float(steps[max(0, int((kept >= _KEPT_SHARE).sum()) - 1)])
        ladder.append((step, round(reach)))
        swarm.reweigh(step)
        accepted = swarm.move(sum(step for step, _ in ladder), round(reach))
        reach = float(np.clip(reach * math.exp(2 * (accepted - 0.4)), 1, swarm.movable / 2 + 1))
    return ladder


def expected_descents(size: int, particles: int) -> float:
    """For one rare basin of a model of this size."""
    return min(_MOST_LEVELS, max(25, size / 8)) * _MOVES * (REPLICATES + 2) * particles


def anneal_inward(landscape: Landscape, minimum: Array, particles: int, seed: int) -> Record:
    """Sequential Monte Carlo from uniform states. With the ladder fixed beforehand, each replicate is unbiased."""
    rng = np.random.default_rng(seed)
    ladder = _ladder(_Swarm(landscape, minimum, (1, 2 * particles), rng))
    if ladder is None:
        return {"log10_volume": math.nan, "volume_error": math.nan, "replicates": np.zeros(0)}
    swarm, logs, strength = _Swarm(landscape, minimum, (REPLICATES, particles), rng), np.zeros(REPLICATES), 0.0
    for step, reach in ladder:
        logs += swarm.reweigh(step)
        strength += step
        swarm.move(strength, reach)
    scaled = np.exp(logs - logs.max()) * (swarm.distances == 0).mean(axis=1)
    record = {"log10_volume": math.nan, "volume_error": math.nan, "replicates": scaled * math.exp(logs.max())}
    if scaled.min() > 0 and (scatter := np.log10(scaled).std(ddof=1)) <= _MOST_SCATTER:
        record["log10_volume"] = (logs.max() + math.log(scaled.mean())) / math.log(10)
        record["volume_error"] = math.hypot(_ERROR_SHARE * scatter, _LEAST_ERROR)
    return record


def best_estimate(hits: int, starts: int, annealed: Record) -> Record:
    """The counted or the annealed volume, whichever has the smaller error; neither if both are in doubt."""
    estimates = []
    if hits >= FEWEST_HITS:
        estimates.append(from_hits(hits, starts) | {"volume_method": "counted"})
    if not math.isnan(annealed.get("log10_volume", math.nan)):
        estimates.append({name: annealed[name] for name in ("log10_volume", "volume_error")})
        estimates[-1]["volume_method"] = "annealed"
    unknown = {"log10_volume": math.nan, "volume_error": math.nan, "volume_method": None}
    return min(estimates, key=lambda estimate: estimate["volume_error"], default=unknown)

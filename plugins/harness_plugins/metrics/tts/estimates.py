"""Times to a target over instances: medians, their bounds, the best setting, and the slope with size."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from harness import Array
from harness_plugins.metrics.ground import times_to_solution

_DRAWS = 500
_TAILS = (0.025, 0.975)


class Tally(NamedTuple):
    """One sampler on a family: an entry for each instance."""

    hits: Array
    trials: Array
    seconds_per_read: Array

    @property
    def chances(self) -> Array:
        return np.asarray(self.hits / np.maximum(1, self.trials))

    def median(self) -> float:
        return float(np.median(times_to_solution(self.seconds_per_read, self.chances)))

    def halves(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """The reads, dealt at random into two."""
        trials = self.trials // 2
        hits = rng.hypergeometric(self.hits, self.trials - self.hits, trials)
        return self._replace(hits=hits, trials=trials), self._replace(
            hits=self.hits - hits, trials=self.trials - trials
        )

    def bootstrap(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Medians of instances drawn again, with chances from Jeffreys's posterior (Rønnow et al., 2014).

        In the second array an instance without a hit stays infinite, so that it cannot lower an upper bound.
        """
        chosen = rng.integers(len(self.hits), size=(_DRAWS, len(self.hits)))
        hits, trials = self.hits[chosen], self.trials[chosen]
        times = times_to_solution(self.seconds_per_read[chosen], rng.beta(hits + 0.5, trials - hits + 0.5))
        return np.median(times, axis=1), np.median(np.where(hits > 0, times, np.inf), axis=1)


class Estimate(NamedTuple):
    median: float
    low: float
    high: float
    draws: Array

    @classmethod
    def of(cls, tally: Tally, rng: np.random.Generator) -> Self:
        median, (hopeful, wary) = tally.median(), tally.bootstrap(rng)
        low, high = np.quantile(hopeful, _TAILS[0], method="lower"), np.quantile(wary, _TAILS[1], method="higher")
        return cls(median, min(median, float(low)), max(median, float(high)), hopeful)

    def columns(self) -> dict[str, float]:
        return {"tts99": self.median, "tts99_low": self.low, "tts99_high": self.high}


def best_of(settings: Sequence[Tally], rng: np.random.Generator) -> tuple[int, Tally]:
    """The setting that is quickest on half of the reads, and its other half: luck in choosing must not count."""
    if len(settings) == 1:
        return 0, settings[0]
    halves = [tally.halves(rng) for tally in settings]
    # Where nothing is solved, the longest run is the most hopeful.
    ranks = [
        (first.median(), -np.count_nonzero(first.hits), -first.chances.sum(), -first.seconds_per_read.sum())
        for first, _ in halves
    ]
    best = ranks.index(min(ranks))
    return best, halves[best][1]


def slope(sizes: Sequence[float], estimates: Sequence[Estimate]) -> dict[str, float]:
    """The line through log₁₀ of the medians, with 95% bounds of its slope."""
    rise, intercept = np.polyfit(sizes, np.log10([one.median for one in estimates]), 1)
    with np.errstate(invalid="ignore"):
        centred = np.subtract(sizes, np.mean(sizes))
        rises = centred @ np.log10([one.draws for one in estimates]) / (centred @ centred)
    low, high = np.quantile(np.nan_to_num(rises, posinf=np.inf, neginf=-np.inf), _TAILS, method="nearest")
    return {"slope": float(rise), "slope_low": float(low), "slope_high": float(high), "intercept": float(intercept)}

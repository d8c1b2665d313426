"""Finds how long equilibrium takes at a temperature, and the temperature at which valleys are as low as a sampler's."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from harness import Array, Landscape, Record, Valleys, kernels, random_states, seed_from
from harness_plugins import equilibrium, schedule

_FIRST_SWEEPS, _LONGER = 16, 4
_CHECKED_READS, _FEWEST_READS, _MOST_READS = 2000, 256, 40_000
_NOISE, _MATCH = 2.5, 2.0  # standard errors
_COLDEST = 4  # × the end of the default annealing schedule
_REFITS = 16
_BINS = 16


class Target(NamedTuple):
    """The energies of a sampler's valleys, each as often as it was hit."""

    reads: int
    mean: float
    variance: float
    edges: list[float]
    shares: list[float]

    @classmethod
    def of(cls, valleys: Valleys) -> Self:
        levels = np.repeat(valleys.levels, valleys.counts)
        quantiles = np.quantile(levels, np.arange(1, _BINS) / _BINS, method="lower")
        edges = np.unique(quantiles) + 1e-9 * np.abs(levels).max()
        shares = np.bincount(np.searchsorted(edges, levels), minlength=len(edges) + 1) / len(levels)
        return cls(len(levels), float(levels.mean()), float(levels.var()), edges.tolist(), shares.tolist())


class _Fit(NamedTuple):
    """Better fits are smaller. The mean decides; the shape only chooses among temperatures whose means match.

    There can be several, since descent from very hot states may end lower than from warm ones.
    """

    mean_gap: float
    shape_gap: float
    beta: float
    near: bool
    """Whether the pilot was close enough to this β to show that it is the best."""


class _Pilot(NamedTuple):
    beta: float
    raw: Array
    descended: Array
    """The energies of reads, and of their valleys."""
    forgot: bool

    def fit(self, target: Target, span: tuple[float, float]) -> _Fit:
        """Reweights the reads to the temperatures around their own. Frozen reads say little of any other."""
        hot, coldest = span
        reach = min(0.7 / (self.raw.std() or 1e-300), max(self.beta / 4, hot / 2))
        betas = np.linspace(max(0, self.beta - reach), min(coldest, self.beta + reach), 81)
        error = math.sqrt(self.descended.var() / len(self.raw) + target.variance / target.reads)
        allowed, bins = _MATCH * error + 1e-9 * abs(target.mean), np.searchsorted(target.edges, self.descended)
        fits = []
        for beta in betas.tolist():
            logs = (self.beta - beta) * self.raw
            weights = np.exp(logs - logs.max())
            shares = np.bincount(bins, weights / weights.sum(), len(target.shares))
            mean_gap = max(0, abs(np.average(self.descended, weights=weights) - target.mean) - allowed)
            shape_gap = round(((shares - target.shares) ** 2 / (shares + target.shares + 1e-300)).sum(), 12)
            fits.append(_Fit(mean_gap, shape_gap, beta, betas[0] < beta < betas[-1] or beta in (0, coldest)))
        return min(fits, key=lambda fit: (fit.mean_gap, fit.shape_gap, abs(fit.beta - self.beta)))


def _differ(one: Array, two: Array) -> bool:
    error = math.sqrt(one.var() / len(one) + two.var() / len(two))
    return bool(abs(one.mean() - two.mean()) > _NOISE * error + 1e-12 * abs(one.mean()))


@dataclass
class Calibration:
    landscape: Landscape
    effort: float
    """The most updates for a read."""
    seed: int
    sweeps: int = _FIRST_SWEEPS
    runs: int = 0

    @functools.cached_property
    def _span(self) -> tuple[float, float]:
        """A β at which the model is hot, and the coldest that a twin may have."""
        hot, cold = schedule.default_beta_range(self.landscape.free)
        return hot, _COLDEST * cold

    def _pilot(self, beta: float, states: Array, halfway: Array | None = None) -> _Pilot:
        model, ends = self.landscape.free, kernels.descend(self.landscape.descender, states)[0]
        forgot = halfway is None or equilibrium.has_forgotten(model, halfway, states)
        return _Pilot(beta, model.energies(states), model.energies(ends), forgot)

    def _run(self, betas: Sequence[float], sweeps: int, reads: int) -> Iterator[_Pilot]:
        """The rungs of a new run, coldest first."""
        self.runs += 1
        rungs, halfway = equilibrium.draw(self.landscape.free, betas, sweeps, reads, seed_from(self.seed, self.runs))
        yield self._pilot(betas[-1], rungs[-1], halfway)
        yield from map(self._pilot, betas[-2::-1], rungs[-2::-1])

    def _needs_no_sweeps(self, betas: Sequence[float]) -> bool:
        return betas[-1] == 0 or equilibrium.is_exact(self.landscape.free)

    def _can_lengthen(self, betas: Sequence[float]) -> bool:
        return _LONGER * self.sweeps * len(betas) * equilibrium.sweep_cost(self.landscape.free) <= self.effort

    def _settled(self, short: _Pilot, long: _Pilot) -> bool:
        """Whether chains forget their past, longer runs change nothing, and the energy is the exact one if known."""
        if not short.forgot or _differ(short.raw, long.raw) or _differ(short.descended, long.descended):
            return False
        known = equilibrium.exact_energy(self.landscape.free, long.beta)
        unseen = 25 / long.beta / len(long.raw)  # what states too rare to be drawn can add to the mean
        return known is None or abs(long.raw.mean() - known) < unseen or not _differ(long.raw, np.array([known]))

    def _record(self, betas: list[float], equilibrated: bool) -> Record:
        return {"betas": betas, "sweeps": self.sweeps * (2 if equilibrated else 1), "equilibrated": equilibrated}

    def at(self, beta: float) -> Record:
        betas = equilibrium.ladder(self.landscape.free, beta, self.seed)
        if self._needs_no_sweeps(betas):
            return self._record(betas, True)
        short = next(self._run(betas, self.sweeps, _CHECKED_READS))
        while self._can_lengthen(betas):
            long = next(self._run(betas, _LONGER * self.sweeps, _CHECKED_READS))
            if self._settled(short, long):
                return self._record(betas, True)
            self.sweeps, short = _LONGER * self.sweeps, long
        return self._record(betas, False)

    def _first_guess(self, target: Target) -> float:
        """The best fit along a quick anneal. It stops once its reads, before any descent, are below the target."""
        model, beta = self.landscape.free, self._span[0] / 4
        reads = min(_CHECKED_READS, max(32, 2**17 // len(model)))
        states = random_states(len(model), reads, np.random.default_rng(self.seed))
        pilots = [self._pilot(0, states)]
        while beta < self._span[1] and pilots[-1].raw.mean() > target.mean:
            seed = seed_from(self.seed, beta)
            if equilibrium.is_exact(model):
                (states,) = equilibrium.draw(model, [beta], 0, reads, seed).rungs
            else:
                states = equilibrium.sweep(model, states, np.full(_FIRST_SWEEPS, beta), seed)
            pilots.append(self._pilot(beta, states))
            beta *= 1.2
        means = [pilot.descended.mean() for pilot in pilots]
        if min(means) > target.mean:  # only equilibrium gets there: start where the anneal froze
            cooling = pilots[int(np.argmax(means)) :]
            return next(pilot.beta for pilot in cooling if not _differ(pilot.descended, pilots[-1].descended))
        return min(pilot.fit(target, self._span) for pilot in pilots).beta

    def _fit(self, betas: Sequence[float], sweeps: int, reads: int, target: Target) -> tuple[_Fit, _Pilot]:
        """From a new run: at its last rung or, while valleys are too low, at a hotter one. Also gives the last."""
        pilots = []
        for pilot in self._run(betas, sweeps, reads):
            pilots.append(pilot)
            if pilot.descended.mean() >= target.mean:
                break
        fits = [pilot.fit(target, self._span) for pilot in pilots]
        best = fits[0] if fits[0].near else min(fits)
        return best._replace(near=fits[0].near), pilots[0]

    def like(self, target: Target) -> Record:
        """Fits β and lengthens the runs in turn, since runs that are too short ask for too cold a β."""
        model, reads = self.landscape.free, min(_CHECKED_READS, max(_FEWEST_READS, target.reads))
        beta, equilibrated = self._first_guess(target), False
        for _ in range(_REFITS):
            betas = equilibrium.ladder(model, beta, self.seed)
            fit, short = self._fit(betas, self.sweeps, reads, target)
            if self._needs_no_sweeps(betas):
                beta, equilibrated = fit.beta, fit.near and self._needs_no_sweeps([fit.beta])
            elif self._can_lengthen(betas):
                fit, long = self._fit(betas, _LONGER * self.sweeps, reads, target)
                beta, settled = fit.beta, self._settled(short, long)
                equilibrated = settled and fit.near
                self.sweeps *= 1 if settled else _LONGER
            else:
                beta = fit.beta
                break
            if equilibrated:
                break
        betas = equilibrium.ladder(model, beta, self.seed)
        if equilibrated:  # a last fit, as precise as the reads that it is for
            is_quick = self.sweeps * len(betas) <= _LONGER * _FIRST_SWEEPS
            reads = min(_MOST_READS, max(reads, target.reads * (4 if is_quick else 1)))
            fitted = next(self._run(betas, 2 * self.sweeps, reads)).fit(target, self._span).beta
            betas = [rung * fitted / beta for rung in betas] if beta else equilibrium.ladder(model, fitted, self.seed)
        return self._record(betas, equilibrated)

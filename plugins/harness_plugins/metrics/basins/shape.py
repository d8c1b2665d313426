"""One valley's barrier, and Koshka and Novotny's quantities from simulated warming."""

from __future__ import annotations

import math

import numpy as np

from harness import Array, Landscape, Record, kernels, seed_from

_COOLING = 0.84
_ESCAPES = 100
_FITTED = (30, 3000)  # mean escape times, in sweeps, that enter the Arrhenius fit
_LONG_ENOUGH = 700
_TRIAL = 8
_MOST_FLIPS = 30_000  # for each escape
_MOST_STEPS = 250
_PATIENCE = 2.5e-4  # seconds of work on the ladder, for each flip of the census; it is fitted as far as it got
_CENSUS = np.geomspace(1 / 16, 1, 8)  # temperatures, as shares of the first


def first_temperature(landscape: Landscape) -> float:
    """Twice the RMS local field: about 2 for the papers' RBMs, and right at any other scale."""
    spin = landscape.free.with_vartype("SPIN")
    return 2 * math.sqrt((np.sum(spin.linear**2) + 2 * np.sum(spin.couplings**2)) / len(spin)) or 1.0


def activation_energy(warming: kernels.Warming, temperature: float, seed: int) -> float:
    """The slope of ln(escape time) against 1/T, on a ladder that cools until escapes are slow."""
    times: dict[int, float] = {}

    def measure(step: int) -> float:
        if step not in times:
            escapes, sweeps = 0, 0.0
            for wanted in (_TRIAL, _ESCAPES - _TRIAL):  # a trial first, to give up early on a valley that holds
                limits = wanted, wanted * _MOST_FLIPS, 2 * wanted * _FITTED[1]
                made, spent = warming.walk(temperature * _COOLING**step, *limits, seed_from(seed, step, wanted))
                escapes, sweeps = escapes + made, sweeps + spent
                if made < wanted:
                    break
            times[step] = sweeps / escapes if escapes >= _TRIAL and warming.spent <= warming.allowance else math.inf
        return times[step]

    # A deep valley needs a hotter start.
    step = next((step for step in (0, -4, -8) if measure(step) <= _FITTED[0]), -8)
    while measure(step) <= _LONG_ENOUGH and step < _MOST_STEPS:
        step += 1
    fitted = {step: time for step, time in times.items() if _FITTED[0] <= time <= _FITTED[1]}
    if len(fitted) < 2:
        return math.nan
    slope = np.polyfit([_COOLING**-step for step in fitted], np.log(list(fitted.values())), 1)[0]
    return float(slope * temperature) if slope > 0 else math.nan


def measure_shape(
    landscape: Landscape, minimum: Array, flips: int, flood_states: int, band: float, seed: int
) -> Record:
    descender, temperature = landscape.descender, first_temperature(landscape)
    barrier, is_exact = kernels.barrier(descender, minimum, flood_states)
    warming = kernels.Warming(descender, minimum, flips)
    # The census comes first, with the same temperatures and flips for every valley.
    for index, share in enumerate(_CENSUS if descender.margin.any() else ()):
        warming.walk(share * temperature, -1, flips // len(_CENSUS), math.inf, seed_from(seed, "census", index))
    heights, warming.allowance = warming.heights, warming.spent + _PATIENCE * max(flips, 20_000)
    e_act = math.nan if math.isinf(barrier) else activation_energy(warming, temperature, seed)
    n_low = None if math.isnan(e_act) else int((heights < e_act).sum())
    return {
        "work": warming.spent,
        "barrier": barrier,
        "barrier_exact": is_exact,
        "e_act": e_act,
        "n_states": len(heights),
        "n_low": n_low,
        "n_up": None if n_low is None else len(heights) - n_low,
        "e_max": float(heights.max()),
        "width": math.nan if n_low is None else n_low / e_act,
        "dos": int((heights <= band).sum()) / band,
    }

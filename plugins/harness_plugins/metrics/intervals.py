"""95% bounds of shares."""

import math

import numpy as np

import harness

Z95 = 1.959963984540054


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share. Unlike SciPy's, it takes counts that are not whole."""
    centre = (successes + Z95**2 / 2) / (trials + Z95**2)
    half = Z95 * math.sqrt(successes * (trials - successes) / trials + Z95**2 / 4) / (trials + Z95**2)
    return max(0.0, centre - half) if successes else 0.0, min(1.0, centre + half) if successes < trials else 1.0


def bounds_over_calls(successes: harness.Array, trials: harness.Array) -> tuple[float, float]:
    """95% bounds of a share that is pooled over calls whose chances may differ.

    They are Wilson's, for as many independent reads as the spread between calls is worth (Korn and Graubard, 1998).
    """
    from scipy import special

    calls, total, share = np.count_nonzero(trials), float(trials.sum()), float(successes.sum() / trials.sum())
    squares = float(np.sum((successes - share * trials) ** 2))
    if calls > 1 and squares > 0:
        variance = squares / total**2 * calls / (calls - 1)
        total = min(total, share * (1 - share) / variance * (Z95 / special.stdtrit(calls - 1, 0.975)) ** 2)
    return wilson(share * total, total)

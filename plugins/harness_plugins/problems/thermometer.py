"""A running pseudo-likelihood estimate of the β at which a sampler treats the RBM that it is given."""

import math
from typing import NamedTuple, Self

import numpy as np

from harness import Array, Reads, unpack

_ROWS = 128  # reads that are looked at in a step
_GAIN = 0.2
_PRECISE = 25  # the Fisher information at which a step's estimate gets half the gain
_WIDEST = math.log(1000)


def _measure(machine: tuple[Array, Array, Array], low: int, reads: Reads, guess: float) -> tuple[float, float]:
    """A few Newton steps in log β from `guess`, and the information there."""
    weights, visible, hidden = machine
    rows = np.repeat(np.arange(len(reads)), reads.counts)[:: -(-reads.total // _ROWS)]
    values = unpack(reads.states[rows], len(visible) + len(hidden), low).astype(np.float32)
    v, h = values[:, : len(visible)], values[:, len(visible) :]
    costs = np.hstack([h @ weights.T + visible, v @ weights + hidden]) * (2 * values - (1 + low))  # ΔE of each flip
    beta, information = guess, 0.0
    for _ in range(3):
        scaled = costs * np.float32(beta)
        chances = 0.5 - 0.5 * np.tanh(scaled / 2)
        slopes = scaled * chances
        information = float(np.vdot(slopes, scaled - slopes))
        beta *= math.exp(max(-0.7, min(0.7, float(slopes.sum()) / (information + 1e-9))))
    return beta, information


class Thermometer(NamedTuple):
    beta: float = 1.0
    """The sampler's own."""
    beta_reads: float = 1.0
    """Of its reads, on the true model. Calibration should hold it at 1."""
    shrunk: float = 1.0
    """By how much a device has lately had to weaken the model."""
    chain_breaks: float = 0.0

    @property
    def divisor(self) -> float:
        """β in steps of 0.3%, so that a machine's own rounding seldom changes the models that follow."""
        return float(2 ** (round(256 * math.log2(self.beta)) / 256))

    def after(self, machine: tuple[Array, Array, Array], low: int, reads: Reads, divisor: float) -> Self:
        """With one more step's reads, of the model divided by `divisor`."""
        shrunk = float(np.mean(reads.info.get("shrunk", 1.0)))
        expected = self.beta / (divisor * shrunk)
        found, information = _measure(machine, low, reads, expected)
        gain = _GAIN * max(0.05, information / (information + _PRECISE))
        log_beta = math.log(self.beta) + gain * math.log(found / expected)
        return type(self)(
            math.exp(max(-_WIDEST, min(_WIDEST, log_beta))),
            self.beta_reads * (found / self.beta_reads) ** gain,
            self.shrunk + _GAIN * (shrunk - self.shrunk),
            self.chain_breaks + _GAIN * ((reads.chain_breaks or 0) - self.chain_breaks),
        )

    def obstacle(self) -> str | None:
        """What keeps calibration from working, if anything does."""
        if self.shrunk > 1.1:
            return "the device's ranges, or the strength of its chains, allow no stronger couplings"
        if self.chain_breaks > 0.05:
            return "over 5% of its chains break"
        if not 2 / 3 < self.beta_reads < 1.5:
            return "its temperature does not follow the scale of the model; an annealer needs a fixed beta_range"
        return None

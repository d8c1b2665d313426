"""Deal pooled reads to two samplers again, and count the valleys that each gets alone."""

import numpy as np

from harness.base.arrays import Array
from harness.kernels.jit import kernel
from harness.kernels.random import fraction, hashed


@kernel
def _deal(hits: Array, owner: Array, picks: Array, seed: int, dealt: Array, out: Array) -> None:
    draws = 0
    for deal in range(len(picks)):
        for pick in range(picks[deal]):  # the start of a Fisher-Yates shuffle
            other = pick + int(fraction(hashed(seed, draws + pick)) * (len(owner) - pick))
            valley = owner[other]
            owner[other], owner[pick] = owner[pick], valley
            dealt[valley] += 1
        draws += picks[deal]
        whole = touched = 0
        for valley in owner[: picks[deal]]:
            touched += dealt[valley] > 0
            whole += dealt[valley] == hits[valley]
            dealt[valley] = 0
        out[0, deal], out[1, deal] = whole, touched


def deal(hits: Array, picks: Array, seed: int) -> Array:
    """Two rows: in each deal of `picks[i]` reads, the valleys that go wholly, and at all, to the picker."""
    owner = np.repeat(np.arange(len(hits), dtype=np.int32), hits)
    out = np.empty((2, len(picks)), np.int64)
    _deal(hits.astype(np.int32), owner, picks.astype(np.int64), seed, np.zeros(len(hits), np.int32), out)
    return out

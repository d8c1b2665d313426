"""The defaults of `basins`: as much as fits into about two minutes of one core, for each landscape.

Work is counted and not timed, so that every machine makes the same choices.
"""

import numpy as np

from harness import Landscape, kernels, random_states
from harness_plugins import exact
from harness_plugins.metrics.basins import volume

LIMIT, STARTS, PARTICLES = 100, 1 << 20, 64
_SHAPES, _COUNTING, _ANNEALING = 30.0, 20.0, 70.0  # seconds


class Effort:
    def __init__(self, landscape: Landscape) -> None:
        self._size, descender = len(landscape.free), landscape.descender
        self._descent = descender.cost * 1e-9
        if trials := min(64, int(0.1 / self._descent)):
            states = random_states(self._size, trials, np.random.default_rng(0))
            self._descent = kernels.descent_seconds(descender, states)

    def allows_walks(self, flips: int) -> bool:
        """Whether a single valley's census is within reach."""
        return flips * self._descent / 4 <= _SHAPES

    def limit(self, each: float, samplers: int) -> int:
        """Valleys for each sampler, if one takes `each` seconds."""
        return max(1, min(LIMIT, int(_SHAPES / max(1e-9, each * samplers))))

    @property
    def enumerates(self) -> bool:
        return self._size <= exact.VARIABLES and 2**self._size * self._descent <= _COUNTING + _ANNEALING

    @property
    def starts(self) -> int:
        return min(STARTS, 1 << int(max(1, _COUNTING / self._descent)).bit_length() - 1)

    @property
    def annealed(self) -> int:
        """How many rare basins can be annealed."""
        return int(_ANNEALING / (volume.expected_descents(self._size, PARTICLES) * self._descent))

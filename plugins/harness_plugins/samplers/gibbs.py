"""`gibbs`: the chains of CD-k training."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

import harness
from harness import Landscape, Reads, Request, limits
from harness_plugins import chains


class Gibbs(harness.Sampler):
    """Short heat-bath chains at one temperature; on an RBM, hidden then visible in blocks."""

    name = "gibbs"
    version = "2"
    thread_safe = True

    k: int = Field(1, ge=1, le=limits.SWEEPS)
    """Steps in each chain."""
    beta: float = Field(1.0, ge=0)
    """The inverse temperature."""
    start: Literal["patterns", "random"] | None = None
    """Read r starts at training pattern r mod N, or at random. By default patterns, where there are any."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        if self.start == "patterns" and any(one.clamps or one.model.patterns is None for one in landscapes):
            raise harness.InputError("start = 'patterns' needs unclamped RBMs with training patterns")
        return landscapes

    def chunk_size(self, landscape: Landscape) -> int:
        return chains.chunk_size(landscape.free, self.k)

    def sample(self, request: Request) -> Reads:
        model, starts = request.model, None
        if model.patterns is not None and self.start != "random":
            starts = harness.pack(np.pad(model.patterns, [(0, 0), (0, len(model) - model.patterns.shape[1])]))
        betas = np.full(self.k, self.beta)
        states = chains.chains_of(model).run(
            betas, request.stream, request.indices, self.reads, heat_bath=True, starts=starts
        )
        return request.packed(states, start="random" if starts is None else "patterns")

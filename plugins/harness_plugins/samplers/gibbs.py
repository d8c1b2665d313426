"""`gibbs`: the chains of CD-k training."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

import harness
from harness import Landscape, Reads, Request, limits
from harness_plugins import chains


class Gibbs(harness.ChainedSampler):
    """Short heat-bath chains at one temperature; on an RBM, hidden then visible in blocks."""

    name = "gibbs"
    version = "4"
    thread_safe = True

    k: int = Field(1, ge=0, le=limits.SWEEPS)
    """Steps in each chain."""
    beta: float = Field(1.0, ge=0)
    """The inverse temperature."""
    start: Literal["patterns", "random"] | None = None
    """Read r starts at training pattern r mod N, or at random. By default patterns, where there are any."""

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.start and self.after:
            raise ValueError("start: set it or after, not both")
        return self

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        if self.start == "patterns" and any(one.clamps or one.model.patterns is None for one in landscapes):
            raise harness.InputError("start = 'patterns' needs unclamped RBMs with training patterns")
        return landscapes

    def chunk_size(self, landscape: Landscape) -> int:
        return chains.chains_of(landscape.free).chunk_size(self.k)

    def seconds_per_read(self, landscape: Landscape) -> float:
        return (self.k + 2) * chains.chains_of(landscape.free).seconds_per_sweep(self.reads)

    def sample(self, request: Request) -> Reads:
        model, starts, start = request.model, None, "random"
        if request.packed_starts is not None:
            starts, start = chains.by_index(request.packed_starts, request.indices), "reads"
        elif model.patterns is not None and self.start != "random":
            hidden = len(model) - model.patterns.shape[1]
            starts, start = harness.pack(np.pad(model.patterns, [(0, 0), (0, hidden)])), "patterns"
        betas = np.full(self.k, self.beta)
        states = chains.chains_of(model).run(
            betas, request.stream, request.indices, request.reads, heat_bath=True, starts=starts
        )
        return request.packed(states, start=start)

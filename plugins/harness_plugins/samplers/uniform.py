"""`uniform`: the control that knows nothing."""

import numpy as np

import harness
from harness import Landscape, Reads, Request, random_states
from harness_plugins import chains


class Uniform(harness.Sampler):
    """Uniformly random states, which hit each valley in proportion to its basin's volume."""

    name = "uniform"
    thread_safe = True

    def chunk_size(self, landscape: Landscape) -> int:
        return chains.chunk_size(landscape.free, 50)  # the descent is the work

    def seconds_per_read(self, landscape: Landscape) -> float:
        return 1e-7

    def sample(self, request: Request) -> Reads:
        rng = np.random.default_rng([request.stream, request.first])
        return request.packed(random_states(len(request.model), request.reads, rng))

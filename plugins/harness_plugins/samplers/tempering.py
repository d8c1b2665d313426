"""`tempering`: parallel tempering, the strong classical baseline."""

from pydantic import Field

import harness
from harness import Landscape, Reads, Request, kernels
from harness_plugins import chains
from harness_plugins.samplers.annealing import BetaRange, Sweeps


class Tempering(harness.Sampler):
    """Parallel tempering. Each read is the coldest replica of a run of its own, so reads are independent."""

    name = "tempering"
    thread_safe = True

    sweeps: Sweeps = 1000
    """Sweeps of each replica in one run."""
    replicas: int = Field(16, ge=16, le=1024, multiple_of=16)
    """Temperatures, spaced geometrically; a multiple of 16."""
    beta_range: BetaRange | None = None
    """The hottest and the coldest β; reads follow the second. By default as for `sa`."""

    def chunk_size(self, landscape: Landscape) -> int:
        return max(1, chains.chunk_size(landscape.free, self.sweeps) // self.replicas // 2)

    def sample(self, request: Request) -> Reads:
        laid_out = chains.chains_of(request.model)
        beta_range = self.beta_range or chains.default_beta_range(request.model)
        betas = chains.schedule(beta_range, self.replicas) * laid_out.unit
        states = kernels.temper(laid_out.graph, betas, self.sweeps, request.stream, request.indices)
        return request.packed(states, beta_hot=beta_range[0], beta_cold=beta_range[1])

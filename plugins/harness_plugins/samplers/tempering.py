"""`tempering`: parallel tempering, the strong classical baseline."""

from pydantic import Field

import harness
from harness import Landscape, Reads, Request, kernels
from harness_plugins import chains, schedule
from harness_plugins.samplers.annealing import BetaRange, Sweeps


class Tempering(harness.Sampler):
    """Parallel tempering. Each read is the coldest replica of a run of its own, so reads are independent."""

    name = "tempering"
    version = "2"
    thread_safe = True

    sweeps: Sweeps = 1000
    """Sweeps of each replica in one run."""
    replicas: int = Field(16, ge=16, le=1024, multiple_of=16)
    """Temperatures, spaced geometrically; a multiple of 16."""
    beta_range: BetaRange | None = None
    """The hottest and the coldest β; reads follow the second. By default as for `sa`, with its quench."""

    def chunk_size(self, landscape: Landscape) -> int:
        return max(1, chains.chunk_size(landscape.free, self.sweeps) // self.replicas // 2)

    def seconds_per_read(self, landscape: Landscape) -> float:
        return self.sweeps * self.replicas * 1e-9 * (0.5 * len(landscape.free) + 0.08 * len(landscape.free.couplings))

    def sample(self, request: Request) -> Reads:
        laid_out = chains.chains_of(request.model)
        beta_range = self.beta_range or schedule.default_beta_range(request.model)
        betas = schedule.spaced(beta_range, self.replicas) * laid_out.unit
        states = kernels.temper(laid_out.graph, betas, self.sweeps, request.stream, request.indices)
        if self.beta_range is None:
            states = schedule.quench(request.model, states)
        return request.packed(states, beta_hot=beta_range[0], beta_cold=beta_range[1])

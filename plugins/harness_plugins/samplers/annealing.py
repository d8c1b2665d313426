"""`sa` and `neal`: simulated annealing, ours and D-Wave's, with the same keys."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, PositiveFloat

import harness
from harness import Landscape, Reads, Request, limits
from harness_plugins import chains, schedule

if TYPE_CHECKING:
    import dimod

Sweeps = Annotated[int, Field(ge=1, le=limits.SWEEPS)]
BetaRange = tuple[PositiveFloat, PositiveFloat]


class Annealing(harness.Sampler):
    """Vectorised simulated annealing: Metropolis sweeps from random states, with β rising geometrically."""

    name = "sa"
    version = "2"
    thread_safe = True

    sweeps: Sweeps | Annotated[list[Sweeps], Field(min_length=1)] = 1000
    """Sweeps in each anneal. The reads use a list in rotation, which mixes fast and slow cooling."""
    beta_range: BetaRange | None = None
    """The first and last β. By default they are measured from the model, and each read is then quenched."""

    def chunk_size(self, landscape: Landscape) -> int:
        return np.size(self.sweeps) * chains.chunk_size(landscape.free, float(np.sum(self.sweeps)))

    def sample(self, request: Request) -> Reads:
        model, rotation = request.model, np.atleast_1d(self.sweeps).tolist()
        beta_range = self.beta_range or schedule.default_beta_range(model)
        parts = []
        for turn, sweeps in enumerate(rotation):
            # Read r is number r // len(rotation) of the reads that have its turn.
            first, stop, total = (
                len(range(turn, end, len(rotation))) for end in (request.first, request.indices.stop, self.reads)
            )
            if stop > first:
                betas, seed = schedule.spaced(beta_range, sweeps), harness.seed_from(request.stream, turn)
                parts.append(
                    chains.chains_of(model).run(betas, seed, range(first, stop), max(total, 1), heat_bath=False)
                )
        states = np.concatenate(parts)
        if self.beta_range is None:
            states = schedule.quench(model, states)
        return request.packed(states, beta_hot=beta_range[0], beta_cold=beta_range[1])


class Neal(harness.Sampler):
    """D-Wave's simulated annealer, `dwave.samplers.SimulatedAnnealingSampler`."""

    name = "neal"
    libraries = ("dwave-samplers",)
    thread_safe = True  # it releases the GIL, and keeps its generator for each thread

    sweeps: Sweeps = 1000
    """Sweeps in each anneal."""
    beta_range: BetaRange | None = None
    """The first and last β. By default neal's own."""

    def chunk_size(self, landscape: Landscape) -> int:
        model = landscape.free
        # Each call first spends about a µs on each coupling, which must stay a small share of its time.
        seconds_per_read = self.sweeps * (10e-9 * len(model) + 0.1e-9 * len(model.couplings))
        worth_a_call = int(min(15e-6 * len(model.couplings) / seconds_per_read, 2**28 / len(model)))
        return max(16, chains.chunk_size(model, self.sweeps) // 8, worth_a_call)

    def warm_up(self, request: Request) -> None:
        importlib.import_module("dwave.samplers")

    def sample(self, request: Request) -> dimod.SampleSet:
        from dwave.samplers import SimulatedAnnealingSampler

        reads = SimulatedAnnealingSampler().sample(
            request.bqm, self.beta_range, num_reads=request.reads, num_sweeps=self.sweeps, seed=request.seed
        )
        reads.info["beta_hot"], reads.info["beta_cold"] = reads.info.pop("beta_range")
        return reads

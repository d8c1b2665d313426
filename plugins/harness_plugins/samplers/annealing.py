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


class _Annealer(harness.ChainedSampler):
    beta_range: BetaRange | None = None

    def prepare(self, landscape: Landscape, context: harness.Context) -> None:
        if self.after and self.beta_range is None:
            context.note(
                f"'{self.name}' after '{self.after}': the default schedule begins hot, and forgets most of a start. "
                "To stay near it, give a colder beta_range."
            )


class Annealing(_Annealer):
    """Vectorised simulated annealing: Metropolis sweeps from random states, with β rising geometrically."""

    name = "sa"
    version = "4"
    thread_safe = True

    sweeps: Sweeps | Annotated[list[Sweeps], Field(min_length=1)] = 1000
    """Sweeps in each anneal. The reads use a list in rotation, which mixes fast and slow cooling."""
    beta_range: BetaRange | None = None
    """The first and last β. By default they are measured from the model, and each read is then quenched."""

    def chunk_size(self, landscape: Landscape) -> int:
        return np.size(self.sweeps) * chains.chains_of(landscape.free).chunk_size(float(np.sum(self.sweeps)))

    def seconds_per_read(self, landscape: Landscape) -> float:
        return float(np.mean(self.sweeps)) * chains.chains_of(landscape.free).seconds_per_sweep(self.reads)

    def sample(self, request: Request) -> Reads:
        model, rotation = request.model, np.atleast_1d(self.sweeps).tolist()
        beta_range = self.beta_range or schedule.default_beta_range(model)
        parts = []
        for turn, sweeps in enumerate(rotation):
            # Read r is number r // len(rotation) of the reads that have its turn.
            reads = range(*(len(range(turn, end, len(rotation))) for end in (request.first, request.indices.stop)))
            if not reads:
                continue
            starts = request.packed_starts
            if starts is not None:
                starts = chains.by_index(starts[(turn - request.first) % len(rotation) :: len(rotation)], reads)
            betas, seed = schedule.spaced(beta_range, sweeps), harness.seed_from(request.stream, turn)
            parts.append(chains.chains_of(model).run(betas, seed, reads, len(reads), heat_bath=False, starts=starts))
        states = np.concatenate(parts)
        if self.beta_range is None:
            states = schedule.quench(model, states)
        return request.packed(states, beta_hot=beta_range[0], beta_cold=beta_range[1])


class Neal(_Annealer):
    """D-Wave's simulated annealer, `dwave.samplers.SimulatedAnnealingSampler`."""

    name = "neal"
    libraries = ("dwave-samplers",)
    thread_safe = True  # it releases the GIL, and keeps its generator for each thread

    sweeps: Sweeps = 1000
    """Sweeps in each anneal."""
    beta_range: BetaRange | None = None
    """The first and last β. By default neal's own."""

    def seconds_per_read(self, landscape: Landscape) -> float:
        return self.sweeps * (10e-9 * len(landscape.free) + 0.1e-9 * len(landscape.free.couplings))

    def chunk_size(self, landscape: Landscape) -> int:
        model, seconds_per_read = landscape.free, self.seconds_per_read(landscape)
        # Each call first spends about a µs on each coupling, which must stay a small share of its time.
        worth_a_call = int(min(15e-6 * len(model.couplings) / seconds_per_read, 2**28 / len(model)))
        return chains.round_size(max(chains.chunk_size(model, self.sweeps) / 5, 2 * worth_a_call))

    def warm_up(self, request: Request) -> None:
        importlib.import_module("dwave.samplers")

    def sample(self, request: Request) -> dimod.SampleSet:
        from dwave.samplers import SimulatedAnnealingSampler

        starts = request.starts
        reads = SimulatedAnnealingSampler().sample(
            request.bqm,
            self.beta_range,
            num_reads=request.reads,
            num_sweeps=self.sweeps,
            seed=request.seed,
            initial_states=None if starts is None else (starts, list(request.model.variables)),
        )
        reads.info["beta_hot"], reads.info["beta_cold"] = reads.info.pop("beta_range")
        return reads

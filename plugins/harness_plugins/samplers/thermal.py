"""`thermal`: what heat alone would give."""

from typing import Self

from pydantic import Field, model_validator

import harness
from harness import Context, Job, Landscape, Reads, Record, Request, Task, digest
from harness_plugins import chains, equilibrium
from harness_plugins.calibration import Calibration, Target


class Thermal(harness.Sampler):
    """Independent equilibrium reads, at a given temperature or at that of another sampler: its thermal twin."""

    name = "thermal"
    version = "2"
    thread_safe = True
    references = ("like",)
    example = {"beta": 0.5}

    beta: float | None = Field(None, ge=0)
    """The inverse temperature; by default 1."""
    like: str | None = None
    """Instead: a sampler, which then gets a verdict. β is where valleys have the same mean energy as its own."""
    effort: float = Field(2e7, ge=1, le=1e12)
    """The most updates of variables in a read. Runs are lengthened up to this, until that changes nothing."""

    @model_validator(mode="after")
    def _one_temperature(self) -> Self:
        if self.beta is not None and self.like is not None:
            raise ValueError("beta: set it or like, not both")
        return self

    def metrics(self) -> list[str]:
        return ["verdict"] if self.like else []

    def tune(self, landscape: Landscape, like: Job | None, context: Context) -> Record:
        if like is None:
            beta = 1.0 if self.beta is None else self.beta
            seed = context.seed("equilibrium", landscape.valley_key, beta, self.effort)
            return context.run(Task(digest(seed), Calibration(landscape, self.effort, seed).at, (beta,)))
        if not like.valleys.total:
            raise harness.HarnessError(f"every read of {like.sampler} was discarded, so it has no temperature")
        target = Target.of(like.valleys)
        seed = context.seed("twin", landscape.valley_key, list(target), self.effort)
        return context.run(Task(digest(seed), Calibration(landscape, self.effort, seed).like, (target,)))

    def chunk_size(self, landscape: Landscape) -> int:
        return max(400, chains.chains_of(landscape.free).chunk_size(500))

    def sample(self, request: Request) -> Reads:
        tuned = request.prepared or {}
        seed = harness.seed_from(request.stream, request.first)
        states = equilibrium.draw(request.model, tuned["betas"], tuned["sweeps"], request.reads, seed).rungs[-1]
        how = (
            {"method": "exact"}
            if equilibrium.is_exact(request.model)
            else {"method": "tempering", "sweeps": tuned["sweeps"], "replicas": len(tuned["betas"])}
        )
        return request.packed(states, beta=tuned["betas"][-1], equilibrated=tuned["equilibrated"], **how)

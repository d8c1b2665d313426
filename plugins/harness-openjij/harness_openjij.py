"""OpenJij's annealers as harness plugins: the worked example of a separately installed package."""

import importlib
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import harness


class _OpenJij(harness.Sampler):
    libraries = ("openjij",)
    sampler_class: ClassVar[str]

    sweeps: PositiveInt = 1000
    """Sweeps in each anneal."""

    def warm_up(self, request: harness.Request) -> None:
        importlib.import_module("openjij")

    def sample(self, request: harness.Request) -> harness.Array:
        import openjij

        model = request.model.with_vartype("SPIN")
        # Numbered variables, so that the columns come back in the model's order.
        quadratic = dict(
            zip(zip(model.rows.tolist(), model.cols.tolist(), strict=True), model.couplings.tolist(), strict=True)
        )
        bqm = openjij.BinaryQuadraticModel(dict(enumerate(model.linear.tolist())), quadratic, 0.0, "SPIN", sparse=True)
        sampler = getattr(openjij, self.sampler_class)()
        settings: dict[str, Any] = self.model_dump(exclude={"reads", "sweeps"}, exclude_none=True)
        reads = np.empty((request.reads, len(model)), np.int8)
        for row, index in enumerate(request.indices):
            # One call for each read: within a call, OpenJij gives every read the same random numbers.
            result = sampler.sample(bqm, num_sweeps=self.sweeps, seed=request.seed_of(index), **settings)
            reads[row, list(result.variables)] = result.record.sample[0]
        return np.where(reads > 0, 1, request.model.low)


class Annealing(_OpenJij):
    """OpenJij's simulated annealing."""

    name = "openjij-sa"
    sampler_class = "SASampler"

    beta_min: PositiveFloat | None = None
    """The first β; by default OpenJij's own."""
    beta_max: PositiveFloat | None = None
    """The last β; by default OpenJij's own."""


class QuantumAnnealing(_OpenJij):
    """OpenJij's simulated quantum annealing, by path-integral Monte Carlo."""

    name = "openjij-sqa"
    sampler_class = "SQASampler"
    simulated = True

    beta: PositiveFloat = 5.0
    """The inverse temperature."""
    gamma: PositiveFloat = 1.0
    """The transverse field."""
    trotter: int = Field(4, ge=2)
    """Trotter slices."""


@harness.hookimpl
def harness_samplers() -> list[type[harness.Sampler]]:
    return [Annealing, QuantumAnnealing]

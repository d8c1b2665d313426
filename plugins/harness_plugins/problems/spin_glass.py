"""`spin-glass`: seeded families of Ising models."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

import harness
from harness import Array, InputError, Landscape, Model, Record, Task, limits

_GRAPH_BYTES = 500  # for each coupling of a NetworkX graph
_AT_ONCE = 1 << 22  # couplings that are drawn together


class SpinGlass(harness.Problem):
    """Random couplings on a lattice, a complete graph or a D-Wave graph."""

    name = "spin-glass"
    thread_safe = True

    graph: Literal["lattice", "complete", "chimera", "pegasus", "zephyr"] = "lattice"
    """The graph. D-Wave graphs keep their qubit numbers, so an ideal solver takes them unembedded."""
    size: int = Field(4, ge=1, le=limits.VARIABLES)
    """The lattice's side, the complete graph's spins, or the m of a D-Wave graph."""
    dimensions: int = Field(3, ge=1, le=16)
    """Of a lattice."""
    periodic: bool = True
    """Whether a lattice wraps around."""
    couplings: Literal["pm1", "gaussian", "planted", "wishart"] = "pm1"
    """±1, standard normal, or with a hidden ground state: by frustrated loops or, on a complete graph, Wishart's."""
    loops: float = Field(0.3, gt=0, le=100)
    """Loops for each spin of a planted model."""
    alpha: float = Field(0.75, gt=0, le=100)
    """Constraints for each spin of a Wishart model. Above 1 it is easy, and it gets much harder below."""
    instances: int = Field(1, ge=1, le=limits.JOBS)
    """How many models to draw."""

    def _shape(self) -> tuple[int, int]:
        """The spins and, at most, the couplings."""
        m = self.size
        spins, degree = {
            "lattice": (m**self.dimensions, 2 * self.dimensions),
            "complete": (m, m - 1),
            "chimera": (8 * m * m, 6),
            "pegasus": (24 * m * (m - 1), 15),
            "zephyr": (16 * m * (2 * m + 1), 20),
        }[self.graph]
        return spins, spins * degree // 2

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        spins, couplings = self._shape()
        if spins < 2:
            raise ValueError("size: this graph needs a size of at least 2")
        if self.couplings == "wishart" and self.graph != "complete":
            raise ValueError("couplings: 'wishart' needs graph = 'complete'")
        limits.check_model(spins, couplings)
        if self.graph not in ("lattice", "complete") or self.couplings == "planted":
            limits.check_memory(_GRAPH_BYTES * couplings, f"building a graph of {couplings:,} couplings")
        limits.check(self.instances * couplings, 10 * limits.COUPLINGS, "couplings in all the instances")
        return self

    def _edges(self) -> Array:
        if self.graph == "complete":
            return np.column_stack(np.triu_indices(self.size, 1))
        if self.graph == "lattice":
            sites = np.arange(self.size**self.dimensions).reshape([self.size] * self.dimensions)
            starts = range(self.size if self.periodic and self.size > 2 else self.size - 1)
            ends = [
                [grid.take(starts, axis).ravel() for grid in (sites, np.roll(sites, -1, axis))]
                for axis in range(sites.ndim)
            ]
            return np.hstack(ends).T
        import dwave.graphs

        return np.array(sorted(map(sorted, getattr(dwave.graphs, f"{self.graph}_graph")(self.size).edges)))

    def _wishart(self, rng: np.random.Generator) -> Record:
        """Hamze et al., Phys. Rev. E 101, 052102: E is a sum of squares, all of which the hidden state makes zero."""
        size, (rows, cols) = self.size, self._edges().T
        signs, vectors = rng.choice([-1, 1], size), rng.normal(size=(size, max(1, round(self.alpha * size))))
        vectors -= vectors.mean(axis=0)
        plain = (vectors @ vectors.T)[rows, cols] / (size - 1)
        model = Model.from_arrays("SPIN", np.zeros(size), (rows, cols, plain * signs[rows] * signs[cols]))
        return model.to_record() | {"ground_energy": float(plain.sum())}

    def _generate(self, seed: int) -> Record:
        import dimod

        if self.couplings == "wishart":
            return self._wishart(np.random.default_rng(seed))
        edges, rng = self._edges(), np.random.default_rng(seed)
        spins = np.unique(edges)
        if self.couplings != "planted":
            values = rng.normal(size=len(edges)) if self.couplings == "gaussian" else rng.choice([-1, 1], len(edges))
            rows, cols = np.searchsorted(spins, edges.T)
            return Model.from_arrays("SPIN", np.zeros(len(spins)), (rows, cols, values), 0, spins.tolist()).to_record()
        graph, loops = (spins.tolist(), list(map(tuple, edges.tolist()))), max(1, round(self.loops * len(spins)))
        try:
            bqm = dimod.generators.frustrated_loop(graph, loops, seed=seed % 2**32)
        except RuntimeError:
            raise InputError("couplings = 'planted' needs a graph with loops") from None
        # dimod plants the state with every spin up; a random gauge hides it.
        plain, signs = Model.from_bqm(bqm), rng.choice([-1, 1], len(bqm))
        hidden = replace(plain, couplings=plain.couplings * signs[plain.rows] * signs[plain.cols])
        return hidden.to_record() | {"ground_energy": float(plain.couplings.sum())}

    def landscapes(self, context: harness.Context) -> Iterator[Landscape]:
        unused = {"descent", "ground_energy", "symmetry", "instances"}
        family = self.model_dump(exclude=unused, exclude_defaults=True)
        seeds = [context.seed(self.name, family, instance) for instance in range(self.instances)]
        tasks = [Task(harness.digest("instance", seed), self._generate, (seed,)) for seed in seeds]
        step = max(1, _AT_ONCE // self._shape()[1])
        groups = (context.map(tasks[first : first + step], "Instances") for first in range(0, len(tasks), step))
        for instance, record in enumerate(itertools.chain.from_iterable(groups)):
            ground = record.pop("ground_energy", None)
            labels = {"instance": instance} if self.instances > 1 else {}
            yield Landscape(Model.from_record(record), labels, ground_energy=ground)

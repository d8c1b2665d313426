"""A finished run as plain data. Nothing here runs a plugin."""

from __future__ import annotations

import functools
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.errors import InputError, suggest
from harness.compute.log import Failure
from harness.models.landscape import Landscape
from harness.models.model import Model
from harness.results.manifest import JobEntry, Manifest, SamplerEntry, Summary
from harness.results.tables import read_table
from harness.storage.chunks import Chunk, load_reads, load_valleys
from harness.storage.store import Store

if TYPE_CHECKING:
    import dimod
    import pandas as pd


class Results:
    """Findings, tables, models and reads of one suite. Arguments are the labels that the tables use.

    For example: `harness.load("results/quickstart").minima("digits[epoch=20]", "gibbs[k=1]")`.
    """

    def __init__(self, folder: Path, manifest: Manifest, csvs: dict[str, bytes]) -> None:
        self.folder, self.manifest = folder, manifest
        self.faults = list(manifest.get("faults", ()))
        """Why a metric's summary, findings or figures are missing."""
        self._csv = csvs
        self._frames: dict[str, pd.DataFrame] = {}
        self._store_root = folder.resolve().parent / "store"

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def tables(self) -> list[str]:
        return list(self.manifest["tables"])

    @property
    def failures(self) -> list[Failure]:
        """For each failure: `what`, `error` and, for an unexpected one, its `traceback`."""
        return list(self.manifest["failures"])

    def csv(self, name: str) -> bytes:
        """A table as it is saved."""
        if name not in self.tables:
            raise InputError(f"there is no table '{name}'; {suggest(name, self.tables)}")
        if name not in self._csv:
            raise InputError(f"{self.folder / 'tables' / name}.csv is missing; run the suite again to rewrite it")
        return self._csv[name]

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            self._frames[name] = read_table(self.csv(name), self.manifest["tables"][name])
        return self._frames[name].copy()

    def axes(self, table: str, role: str) -> list[str]:
        """The columns of `table` that hold varied keys of the `problem`, `sampler` or `other`."""
        return list(self.manifest["tables"][table]["axes"][role])

    @functools.cached_property
    def samplers(self) -> dict[str, SamplerEntry]:
        """The manifest's entry for each sampler label."""
        return {entry["label"]: entry for entry in self.manifest["suite"]["samplers"]}

    def shown(self, sampler: str) -> str:
        """A sampler's label for people: simulated hardware says that it is."""
        simulated = sampler in self.samplers and self.samplers[sampler]["simulated"]
        return f"{sampler} (simulated)" if simulated else sampler

    @functools.cached_property
    def _store(self) -> Store:
        return Store(self._store_root, writable=False)

    def landscape(self, problem: str) -> Landscape:
        landscapes = self.manifest["landscapes"]
        if problem not in landscapes:
            raise InputError(f"there is no problem '{problem}'; {suggest(problem, landscapes)}")
        entry = landscapes[problem]
        model = Model.from_record(self._store.require(entry["model"]))
        marks = zip(model.variables, entry["clamps"], strict=False)
        clamps = {variable: int(mark) or model.low for variable, mark in marks if mark != "."}
        return Landscape(model, entry["varied"], clamps, descent=entry["descent"], symmetry=entry.get("symmetry"))

    @functools.cached_property
    def _jobs(self) -> dict[str, list[JobEntry]]:
        by_problem = itertools.groupby(self.manifest["jobs"], lambda job: job["problem"])
        return {problem: list(jobs) for problem, jobs in by_problem}

    def _job(self, problem: str, sampler: str, repeat: int) -> tuple[Landscape, list[Chunk], bool]:
        landscape = self.landscape(problem)
        jobs = self._jobs.get(problem, [])
        for job in jobs:
            if (job["sampler"], job["repeat"]) == (sampler, repeat):
                return landscape, job["chunks"], job["simulated"]
        if repeats := [job["repeat"] for job in jobs if job["sampler"] == sampler]:
            raise InputError(f"'{sampler}' on '{problem}' has no repeat {repeat}, only {repeats}")
        raise InputError(f"'{problem}' has no reads by '{sampler}'; {suggest(sampler, {j['sampler'] for j in jobs})}")

    def bqm(self, problem: str) -> dimod.BinaryQuadraticModel:
        """The whole model; `landscape(problem).clamps` are the variables that were held."""
        return self.landscape(problem).model.to_bqm()

    def sampleset(self, problem: str, sampler: str, repeat: int = 0) -> dimod.SampleSet:
        """The reads, equal ones merged."""
        landscape, chunks, simulated = self._job(problem, sampler, repeat)
        reads = load_reads(self._store, landscape, chunks).sampleset()
        reads.info["simulated"] = simulated
        return reads

    def minima(self, problem: str, sampler: str, repeat: int = 0) -> dimod.SampleSet:
        """The reads' valleys, with the hits as `num_occurrences`, and a `resolved` vector."""
        landscape, chunks, simulated = self._job(problem, sampler, repeat)
        return load_valleys(self._store, landscape, chunks).sampleset(simulated=simulated)

    def summaries(self) -> list[Summary]:
        return list(self.manifest.get("summaries", ()))

    def findings(self) -> list[str]:
        return list(self.manifest.get("findings", ()))

    def __repr__(self) -> str:
        return f"<Results of {self.name!r}: {', '.join(self.tables)}>"

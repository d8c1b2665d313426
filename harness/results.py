"""A finished run, read back from its folder."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from harness import read_quality
from harness.errors import InputError, describe, suggest
from harness.jobs import Chunk, load_reads, load_valleys, stored
from harness.landscape import Landscape
from harness.model import Model
from harness.plugin import Metric
from harness.registry import Registry
from harness.store import FORMAT, Store
from harness.tables import read_table

if TYPE_CHECKING:
    import dimod
    import pandas as pd

    from harness.summary import Summary

T = TypeVar("T")
MANIFEST = "manifest.json"


class Results:
    """Tables, models and reads of one suite. Arguments are the labels that the tables use."""

    def __init__(self, folder: str | Path, registry: Registry | None = None) -> None:
        self.folder = Path(folder)
        self._registry = registry
        self._frames: dict[str, pd.DataFrame] = {}
        self.faults: list[str] = []
        """Why a metric's summary, findings or figures are missing."""
        path = self.folder / MANIFEST
        try:
            self.manifest: dict[str, Any] = json.loads(path.read_bytes())
            found = self.manifest["format"]
        except OSError:
            inside = sorted(str(manifest.parent) for manifest in self.folder.glob(f"*/{MANIFEST}"))
            hint = f"; {suggest('', inside)}" if inside else ""
            raise InputError(f"{self.folder} is not a run's folder: it has no {MANIFEST}{hint}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged; run the suite again to rewrite it") from None
        if found != FORMAT:
            raise InputError(f"{path} has format {found}, but this release reads {FORMAT}; upgrade sampler-harness")
        # Read now, since a later run of the same suite replaces the files.
        paths = {name: self.folder / "tables" / f"{name}.csv" for name in self.tables}
        self._csv = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}

    @property
    def name(self) -> str:
        return str(self.manifest["name"])

    @property
    def tables(self) -> list[str]:
        return list(self.manifest["tables"])

    @property
    def failures(self) -> list[dict[str, Any]]:
        """For each failure: `what`, `error` and, for an unexpected one, its `traceback`."""
        return list(self.manifest["failures"])

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            if name not in self.tables:
                raise InputError(f"there is no table '{name}'; {suggest(name, self.tables)}")
            if name not in self._csv:
                raise InputError(f"{self.folder / 'tables' / name}.csv is missing; run the suite again to rewrite it")
            self._frames[name] = read_table(self._csv[name], self.manifest["tables"][name])
        return self._frames[name].copy()

    def axes(self, table: str, role: str) -> list[str]:
        """The columns of `table` that hold varied keys of the `problem`, `sampler` or `other`."""
        return list(self.manifest["tables"][table]["axes"][role])

    @functools.cached_property
    def samplers(self) -> dict[str, dict[str, Any]]:
        """The manifest's entry for each sampler label."""
        return {entry["label"]: entry for entry in self.manifest["suite"]["samplers"]}

    def shown(self, sampler: str) -> str:
        """A sampler's label for people: simulated hardware says that it is."""
        return f"{sampler} (simulated)" if self.samplers.get(sampler, {}).get("simulated") else sampler

    @functools.cached_property
    def _store(self) -> Store:
        return Store(self.folder.resolve().parent / "store", writable=False)

    def landscape(self, problem: str) -> Landscape:
        landscapes = self.manifest["landscapes"]
        if problem not in landscapes:
            raise InputError(f"there is no problem '{problem}'; {suggest(problem, landscapes)}")
        entry = landscapes[problem]
        model = Model.from_record(stored(self._store, entry["model"]))
        marks = zip(model.variables, entry["clamps"], strict=False)
        clamps = {variable: int(mark) or model.low for variable, mark in marks if mark != "."}
        return Landscape(model, entry["varied"], clamps, descent=entry["descent"])

    @functools.cached_property
    def _jobs(self) -> dict[str, list[dict[str, Any]]]:
        by_problem = itertools.groupby(self.manifest["jobs"], lambda job: job["problem"])
        return {problem: list(jobs) for problem, jobs in by_problem}

    def _job(self, problem: str, sampler: str, repeat: int) -> tuple[Landscape, list[Chunk], bool]:
        landscape = self.landscape(problem)
        jobs = self._jobs.get(problem, [])
        for job in jobs:
            if (job["sampler"], job["repeat"]) == (sampler, repeat):
                return landscape, [Chunk(*names) for names in job["chunks"]], job["simulated"]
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

    @functools.cached_property
    def _metrics(self) -> list[Metric]:
        """One instance of each metric plugin, in the order of the registry."""
        registry = self._registry or Registry()
        entries = {entry["plugin"]: entry for entry in self.manifest["suite"]["metrics"]}
        if any(("metrics", name) not in registry.entries for name in entries):
            for file in self.manifest["suite"]["plugins"]:
                with contextlib.suppress(InputError):
                    registry.add_file(Path(file))
        known = [name for kind, name in registry.entries if kind == "metrics" and name in entries]
        self.faults += [f"The metric plugin '{name}' is not installed." for name in entries if name not in known]
        return [registry.find("metrics", name).model_construct(**entries[name]["settings"]) for name in known]

    def gather(self, ask: Callable[[Metric], Iterable[T]]) -> list[T]:
        """What every metric answers. One that fails is listed in `faults`, and the others go on."""
        answers: list[T] = []
        for metric in self._metrics:
            try:
                answers += ask(metric)
            except Exception as error:
                fault = f"The metric '{metric.name}' could not present its results: {describe(error)}"
                self.faults += [fault] * (fault not in self.faults)
        return answers

    def summaries(self) -> list[Summary]:
        return [*self.gather(lambda metric: metric.summary(self)), *read_quality.summary(self)]

    def findings(self) -> list[str]:
        return [*self.gather(lambda metric: metric.findings(self)), *read_quality.findings(self)]

    def figure_files(self) -> list[Path]:
        """The figures that the last report saved."""
        index = self.folder / "figures" / "index.txt"
        names = index.read_text(encoding="utf-8").split() if index.is_file() else []
        return [index.with_name(Path(name).name) for name in names]

    def report(self) -> Path:
        """Draw the figures and `report.html` from the tables; returns the report's path."""
        from harness.report.page import write_report

        return write_report(self)

    def _repr_html_(self) -> str:
        from harness.report.page import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Results of {self.name!r}: {', '.join(self.tables)}>"


def load(folder: str | Path) -> Results:
    """Reopen a run, such as `results/quickstart`."""
    return Results(folder)

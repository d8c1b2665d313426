"""`manifest.json`: what was run, on what, what was found, and where the results are stored."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NotRequired

import pydantic
import pydantic_core
from typing_extensions import TypedDict  # pydantic cannot check typing's before Python 3.12

from harness.base.errors import InputError
from harness.compute.log import Failure
from harness.storage.chunks import Chunk

FORMAT = 1
MANIFEST = "manifest.json"
TABLE_NAME = r"^[A-Za-z][A-Za-z0-9_]{0,99}$"


@dataclass(frozen=True)
class Summary:
    """A table of text for people. The first `labels` columns name things, the rest are numbers.

    >>> summary = Summary("Valleys", ["problem", "sampler", "valleys"], [["glass", "sa", "12"]])
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    omitted: int = 0
    labels: int = 2
    footnote: str = ""


class CellEntry(TypedDict):
    label: str
    table: str
    """The name of its section of the suite."""
    varied: dict[str, Any]
    plugin: str
    version: str
    settings: dict[str, Any]
    problems: list[str] | None
    repeats: int | None
    # The defaults are those of the folders that lack these entries.
    pooled: Annotated[list[str], pydantic.Field(default=["instance", "image", "class", "file", "path", "seed"])]
    axis_titles: Annotated[dict[str, str], pydantic.Field(default={})]


class SamplerEntry(CellEntry):
    simulated: bool
    hardware: bool


class SuiteEntry(TypedDict):
    file: str
    origin: NotRequired[str | None]
    """The file's path from the results folder; None for a dict."""
    text: NotRequired[str | None]
    """As TOML, with the overrides; None if it holds Python objects."""
    seed: int
    repeats: int
    qpu_budget: float
    plugins: list[str]
    problems: list[CellEntry]
    samplers: list[SamplerEntry]
    metrics: list[CellEntry]


class LandscapeEntry(TypedDict):
    table: str
    varied: dict[str, Any]
    model: str
    clamps: str
    """For each variable: `1` or `0` where it is held, else `.`; empty without clamps."""
    descent: Any
    symmetry: NotRequired[Any]


class JobEntry(TypedDict):
    problem: str
    sampler: str
    repeat: int
    seed: int
    simulated: bool
    reads: int
    discarded: int
    seconds: float | None
    violations: int
    chain_breaks: float | None
    info: dict[str, Any]
    clock: NotRequired[str | None]
    machine: NotRequired[str | None]
    chunks: list[Chunk]


class TableEntry(TypedDict):
    rows: int
    text: list[str]
    """The columns that hold text."""
    axes: dict[str, list[str]]
    """For `problem`, `sampler` and `other`: the columns of their varied keys."""
    digest: NotRequired[str]


class Machine(TypedDict):
    cpu: str
    system: str
    workers: int


class ChunkCounts(TypedDict):
    total: int
    sampled: int


class Manifest(TypedDict):
    format: int
    name: str
    findings: NotRequired[list[str]]
    figures_of: NotRequired[dict[str, tuple[str, str]]]
    """For each finding: its metric, and the name of its figure."""
    summaries: NotRequired[list[Summary]]
    faults: NotRequired[list[str]]
    """Why a metric's summary or findings are missing."""
    suite: SuiteEntry
    versions: dict[str, str]
    machine: Machine
    started: str
    timings: dict[str, float]
    qpu_seconds: float
    chunks: ChunkCounts
    notes: list[str]
    failures: list[Failure]
    tables: dict[Annotated[str, pydantic.Field(pattern=TABLE_NAME)], TableEntry]
    landscapes: dict[str, LandscapeEntry]
    jobs: list[JobEntry]
    stored: list[str]
    """Every record that the run rests on."""


class NoRunError(InputError):
    """A folder has no manifest that the harness wrote."""


@functools.cache
def _checker() -> pydantic.TypeAdapter[Manifest]:
    return pydantic.TypeAdapter(Manifest)


def to_json(manifest: Manifest) -> bytes:
    return pydantic_core.to_json(manifest, indent=1, inf_nan_mode="null", fallback=str) + b"\n"


def from_json(data: bytes, path: Path) -> Manifest:
    try:
        document = json.loads(data)
        if "suite" in document and document["format"] > FORMAT:
            found = document["format"]
            raise InputError(f"{path} has format {found}, but this release reads {FORMAT}; upgrade sampler-harness")
        return _checker().validate_python(document)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise NoRunError(f"{path} is damaged, or is not a run's manifest") from None

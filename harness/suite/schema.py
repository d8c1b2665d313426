"""A checked suite: its header, and a cell for each point of each section's grid."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field

from harness.api.plugin import Metric, Plugin, Problem
from harness.api.sampler import Sampler
from harness.api.settings import Files, Settings
from harness.base import limits
from harness.base.keys import digest
from harness.base.labels import Label

P = TypeVar("P", bound=Plugin)


class Header(Settings):
    name: str = Field(min_length=1)
    seed: int = 0
    repeats: int = Field(1, ge=1, le=limits.JOBS)
    qpu_budget: float = Field(0, ge=0)
    plugins: Files = ()
    problems: dict[str, dict[str, Any]] = {}
    samplers: dict[str, dict[str, Any]] = {}
    metrics: dict[str, dict[str, Any]] = {}


class Section(Settings):
    """The keys of a section that are not its plugin's."""

    plugin: str
    grid: dict[str, Any] = {}
    enabled: bool = True


class ProblemSection(Section):
    repeats: int | None = Field(None, ge=1, le=limits.JOBS)


class FilteredSection(Section):
    problems: str | list[str] | None = None


@dataclass(frozen=True, eq=False)
class Cell(Generic[P]):
    kind: str
    label: Label
    plugin: P
    problems: list[str] | None = None
    repeats: int | None = None
    sources: dict[str, Cell[Sampler]] = field(default_factory=dict)
    """The sampler that each of its plugin's `references` names."""

    @property
    def place(self) -> str:
        return f"[{self.kind}.{self.label.section}]"

    @functools.cached_property
    def identity(self: Cell[Any]) -> str:
        """Of a sampler: hashes its settings and its sources', and no name."""
        return digest(self.plugin.identity(), {key: source.identity for key, source in self.sources.items()})

    def __str__(self) -> str:
        return f"{self.label.text} (plugin '{self.plugin.name}')"


@dataclass(frozen=True)
class Suite:
    """Cells are sorted by name and value, so that the order of the file changes nothing."""

    path: Path | None
    """None for a dict."""
    header: Header
    problems: list[Cell[Problem]]
    samplers: list[Cell[Sampler]]
    metrics: list[Cell[Metric]]
    text: str | None = None
    """TOML that gives the same tables, if there is any."""

    @property
    def source(self) -> str:
        """What messages call it."""
        return str(self.path or "suite")

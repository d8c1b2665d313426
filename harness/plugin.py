"""The three kinds of plugin. Each is one class, whose typed fields are its TOML keys."""

from __future__ import annotations

import glob
import typing
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from harness import limits
from harness.code_hashes import version_of
from harness.keys import natural
from harness.landscape import Landscape, Rule
from harness.model import Model
from harness.states import Reads

if TYPE_CHECKING:
    import dimod

    from harness.arrays import Array
    from harness.jobs import Job
    from harness.report import Chart
    from harness.results import Results
    from harness.store import Record
    from harness.summary import Summary
    from harness.tables import Row
    from harness.tasks import Context


def _find_files(value: Any, info: ValidationInfo) -> tuple[Path, ...]:
    folder = Path((info.context or {}).get("folder", "."))
    found: set[Path] = set()
    for pattern in value if isinstance(value, list | tuple) and value else [value]:
        if not isinstance(pattern, str | Path):
            raise ValueError("give a path, a glob or a list of them")
        path = Path(pattern).expanduser()
        names = [path] if (folder / path).is_file() else glob.glob(str(path), root_dir=folder, recursive=True)
        matches = {(folder / name).absolute() for name in names if (folder / name).is_file()}
        if not matches:
            raise ValueError(f"no file matches {folder / path}")
        found |= matches
    for path in found:
        limits.check(path.stat().st_size, limits.FILE_BYTES, f"bytes in {path}")
    return tuple(sorted(found, key=natural))


Files = Annotated[tuple[Path, ...], BeforeValidator(_find_files)]
"""A field for a path, a glob or a list of them, relative to the suite. Keys hash the content."""


def _leaves(annotation: Any) -> list[Any]:
    inner = typing.get_args(annotation)
    return [leaf for part in inner for leaf in _leaves(part)] if inner else [annotation]


class Settings(BaseModel):
    """A table of keys. Unknown keys are refused, and choices match in any letter case."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        leaves = _leaves(cls.model_fields[info.field_name or ""].annotation)
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, bool) for item in items) and bool not in leaves and Any not in leaves:
            raise ValueError("true or false is not a value for this key")
        if isinstance(value, str):
            return next((leaf for leaf in leaves if isinstance(leaf, str) and leaf.lower() == value.lower()), value)
        return value


class Plugin(Settings):
    name: ClassVar[str]
    """What a suite calls it."""
    version: ClassVar[str] = "1"
    """Change it when results change: free results of another version are computed again."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The installed packages that do its work. Free results of other releases of them are computed again too."""
    thread_safe: ClassVar[bool] = False
    """Whether two threads of one process may run it at once."""
    example: ClassVar[dict[str, Any]] = {}
    """The settings that `harness check-plugin` starts from."""

    def identity(self) -> dict[str, Any]:
        """What keys and seeds hash: the plugin's name and its settings."""
        return {"plugin": self.name, "settings": self.model_dump(exclude_none=True)}

    def code(self) -> list[str]:
        """What keys hash, and seeds do not: the versions of the code that runs."""
        return [self.version, *map(version_of, self.libraries)]


class Problem(Plugin):
    """Yields landscapes."""

    descent: Rule | None = None
    """The descent rule: `block` (the default for RBMs) or `steepest`."""
    ground_energy: float | list[float] | None = None
    """The lowest known energy, or a list with one for each landscape."""

    def landscapes(self, context: Context) -> Iterable[Landscape]:
        """Build the landscapes. Run anything slow or random as a task of `context`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Request:
    """One chunk of a job."""

    landscape: Landscape
    reads: int
    """How many reads to return."""
    first: int = 0
    """The index of this chunk's first read within the job."""
    stream: int = 0
    """The job's 63-bit seed, the same for all its chunks."""
    repeat: int = 0
    prepared: Record | None = None
    """What the sampler's `prepare` returned."""

    @property
    def seed(self) -> int:
        """A seed below 2³¹ that differs between the chunks of a job, and between jobs."""
        return self.seed_of(self.first)

    def seed_of(self, read: int) -> int:
        """A seed below 2³¹ for the read with this index in the job; no two are equal."""
        return (self.stream + read * 0x4F1BBCDD) % 2**31

    @property
    def indices(self) -> range:
        return range(self.first, self.first + self.reads)

    @property
    def model(self) -> Model:
        """The model to sample, with clamped variables eliminated."""
        return self.landscape.free

    @property
    def bqm(self) -> dimod.BinaryQuadraticModel:
        """`model` as a new dimod model."""
        return self.model.to_bqm()

    def packed(self, states: Array, **info: Any) -> Reads:
        """Wrap one packed state for each read, as the kernels return them, with notes for the manifest."""
        return Reads(self.landscape, states, np.ones(len(states), np.int64), info=info)


class Sampler(Plugin):
    """Draws reads from a landscape."""

    simulated: ClassVar[bool] = False
    """Whether it imitates hardware. Its reads are then marked wherever they show."""
    repeatable: ClassVar[bool] = True
    """False for a fixed set of reads: it makes one job, which is compared with every repeat."""
    seeded: ClassVar[bool] = True
    """Whether an equal request gives equal reads."""
    drifts: ClassVar[bool] = False
    """Whether its chunks may differ by more than chance, as a QPU's calls do. Bounds on P_GS allow for that."""

    reads: int = Field(1000, ge=1, le=limits.READS)
    """Reads per job."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """Before any sampling: the landscapes to sample. Raise `InputError` to refuse the suite."""
        return landscapes

    def chunk_size(self, landscape: Landscape) -> int:
        """The most reads in one request. A chunk is the unit of parallel work and of resuming."""
        return 1000

    def calls(self) -> int:
        """For a fixed set of reads: how many calls made it. Each is one request, which `request.first` numbers."""
        return 1

    def prepare(self, landscape: Landscape, context: Context) -> Record | None:
        """Once per landscape, on the driver, before any sampling: work that chunks share."""
        return None

    def warm_up(self, request: Request) -> None:
        """Before each `sample`, untimed: import libraries here."""

    def sample(self, request: Request) -> dimod.SampleSet | Array | Reads:
        """Return `request.reads` reads: a SampleSet, or rows in the order of `request.model.variables`."""
        raise NotImplementedError


class Metric(Plugin):
    """Turns jobs into rows of tables, and tables into findings and figures."""

    scope: ClassVar[Literal["job", "landscape", "problem"]] = "job"
    """Which jobs one call of `measure` sees."""

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """Before any sampling: the landscapes to measure. Raise `InputError` to refuse the suite."""
        return landscapes

    def measure(self, jobs: Sequence[Job], context: Context) -> Iterable[Row]:
        raise NotImplementedError

    def summary(self, results: Results) -> Iterable[Summary]:
        """Short tables for the terminal, the report and notebooks."""
        return ()

    def findings(self, results: Results) -> Iterable[str]:
        """Plain sentences that lead the report."""
        return ()

    def figures(self, results: Results) -> Iterable[Chart]:
        return ()

"""Samplers, and the requests that they answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from harness.api.plugin import Plugin
from harness.base import limits
from harness.base.arrays import Array, unpack
from harness.base.keys import digest
from harness.models.landscape import Landscape
from harness.models.model import Model
from harness.models.states import Reads

if TYPE_CHECKING:
    import dimod

    from harness.api.context import Context
    from harness.api.jobs import Job
    from harness.storage.store import Record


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
    """What the sampler's `prepare` or `tune` returned."""
    packed_starts: Array | None = None

    @property
    def starts(self) -> Array | None:
        """For a sampler with `after`: a row of values for each read to start from, in the order of `model`."""
        return None if self.packed_starts is None else unpack(self.packed_starts, len(self.model), self.model.low)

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
    """Draws reads from a landscape. What it returns for a request must not depend on `reads`.

    >>> class AllOn(Sampler):
    ...     name = "all-on"
    ...
    ...     def sample(self, request):
    ...         return np.ones((request.reads, len(request.model)))
    """

    simulated: ClassVar[bool] = False
    """Whether it imitates hardware. Its reads are then marked wherever they show."""
    repeatable: ClassVar[bool] = True
    """False for a fixed set of reads: it makes one job, which is compared with every repeat."""
    hardware: ClassVar[bool] = False
    """Whether its reads come from a device. Figures then lead with it."""
    on_driver: ClassVar[bool] = False
    """Whether it must run in the driver's process, which has the user's files and objects."""
    seeded: ClassVar[bool] = True
    """Whether an equal request gives equal reads."""
    drifts: ClassVar[bool] = False
    """Whether its chunks may differ by more than chance, as a QPU's calls do. Bounds on P_GS allow for that."""

    reads: int = Field(1000, ge=1, le=limits.READS)
    """Reads per job."""

    def identity(self) -> dict[str, Any]:
        """What seeds and keys hash. It leaves out `reads`, so that more reads extend a job, and others' names."""
        settings = {key: value for key, value in self.changed().items() if key not in ("reads", *self.references)}
        return {"plugin": self.name, "settings": settings}

    def origins(self) -> list[str]:
        """Keys of where its reads come from. Jobs of one repeat that have one in common are not independent."""
        return [digest(self.identity())]

    def holds_clamps(self) -> bool:
        """False if clamped variables can give way, as qubits that are held by a field do."""
        return True

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """Before any sampling: the landscapes to sample. Raise `InputError` to refuse the suite."""
        return landscapes

    def chunk_size(self, landscape: Landscape) -> int:
        """The most reads in one request. A chunk is the unit of parallel work and of resuming."""
        return 1000

    def seconds_per_read(self, landscape: Landscape) -> float | None:
        """Roughly what a read takes on one core, for `--dry-run`; None if that is not known."""
        return None

    def count(self) -> int:
        """The reads in a job."""
        return self.reads

    def chunks(self, landscape: Landscape, reads: range) -> Iterator[range]:
        """Split some of a job's reads into requests, at boundaries that do not depend on their number."""
        size = max(1, self.chunk_size(landscape))
        for first in range(reads.start - reads.start % size, reads.stop, size):
            yield range(max(first, reads.start), min(first + size, reads.stop))

    def prepare(self, landscape: Landscape, context: Context) -> Record | None:
        """Once per landscape, on the driver, before any sampling: work that chunks share."""
        return None

    def tune(self, landscape: Landscape, like: Job | None, context: Context) -> Record | None:
        """Once per job, when the job that its reference `like` names is finished. A record replaces `prepare`'s."""
        return None

    def for_training(self) -> Self:
        """This sampler as it is given a changing model. To be calibrated, it must not undo a scaling of the model."""
        return self

    def warm_up(self, request: Request) -> None:
        """Before each `sample`, untimed: import libraries here."""

    def sample(self, request: Request) -> dimod.SampleSet | Array | Reads:
        """Return `request.reads` reads: a SampleSet, or rows in the order of `request.model.variables`."""
        raise NotImplementedError


class ChainedSampler(Sampler):
    """A sampler that can go on from another's reads. With `after`, it must start read i at `request.starts[i]`.

    >>> class Unchanged(ChainedSampler):
    ...     name = "unchanged"
    ...
    ...     def sample(self, request):
    ...         return request.starts
    """

    references = ("after",)

    after: str | None = None
    """Another sampler of the suite, from whose reads these start. `reads` then defaults to as many as it has."""

    def takes_starts(self) -> bool:
        """False if, with these settings, it cannot start from given states. `after` is then refused."""
        return True

    def needs_starts(self) -> bool:
        """True if, with these settings, it is refused without `after`."""
        return False

    def shared_starts(self) -> int | None:
        """Where a start is dear: how many starts share a job's reads. Each request then has a single one."""
        return None


def shared_starts(sampler: Sampler) -> int | None:
    return sampler.shared_starts() if isinstance(sampler, ChainedSampler) else None

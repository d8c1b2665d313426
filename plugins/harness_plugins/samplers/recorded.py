"""`recorded`: reads that you already have."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

import harness
from harness import InputError, Landscape, Reads, Request
from harness_plugins.readers.placing import place
from harness_plugins.readers.reads import Recording, from_sampleset, read_recordings


class _FixedReads(harness.Sampler):
    name = "recorded"
    thread_safe = True
    version = "2"
    repeatable = False
    hardware = True
    on_driver = True
    drifts = True

    reads: Any = None
    """Not set: every read is used."""
    labels: dict[str, Any] | list[Any] | None = None
    """The model's variables: a list in the order of the columns, or a table from columns' names to them."""

    @field_validator("reads")
    @classmethod
    def _all_of_them(cls, reads: Any) -> None:
        if reads is not None:
            raise ValueError("recorded reads are used as they are; remove this key")

    def _load(self) -> list[Recording]:
        raise NotImplementedError

    @functools.cached_property
    def _recordings(self) -> dict[int, Recording]:
        """By the index of their first reads."""
        loaded = self._load()
        if not any(recording.counts.any() for recording in loaded):
            raise InputError(f"{loaded[0].path}: there are no reads in it" if loaded else "there are no reads")
        loaded = [recording for recording in loaded if recording.total]
        return dict(zip(itertools.accumulate((one.total for one in loaded), initial=0), loaded, strict=False))

    @functools.cached_property
    def _placed(self) -> dict[tuple[int, Landscape], tuple[Reads, list[str]]]:
        return {}

    def identity(self) -> dict[str, Any]:
        return {"plugin": self.name, "files": self.origins(), "labels": self.labels}

    def count(self) -> int:
        return sum(recording.total for recording in self._recordings.values())

    def chunks(self, landscape: Landscape, reads: range) -> Iterator[range]:
        """Each recording is a call of its own."""
        return (range(first, first + recording.total) for first, recording in self._recordings.items())

    def _call(self, first: int, landscape: Landscape) -> tuple[Reads, list[str]]:
        try:
            if (first, landscape) not in self._placed:
                self._placed[first, landscape] = place(self._recordings[first], landscape, self.labels)
            return self._placed[first, landscape]
        except InputError as error:
            raise InputError(f"{self._recordings[first].path}: {error}") from None

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """The one model that the reads belong to."""
        blind = [recording.path for recording in self._recordings.values() if "energy" not in recording.vectors]
        if blind and len({landscape.key for landscape in landscapes}) > 1:
            raise InputError(
                f"{blind[0]}: reads without energies cannot show which of the {len(landscapes)} landscapes they "
                'belong to; name one, as in problems = ["digits[epoch=20]"]'
            )
        fits, faults = [], []
        for landscape in landscapes:
            try:
                for first in self._recordings:
                    self._call(first, landscape)
                fits.append(landscape)
            except InputError as error:
                faults.append(error)
        if not fits:
            raise faults[0] if len(faults) == 1 else InputError(f"the reads fit no landscape. The first: {faults[0]}")
        if len({landscape.key for landscape in fits}) > 1:
            raise InputError(f"the reads fit {len(fits)} different landscapes; name one under problems")
        return fits

    def prepare(self, landscape: Landscape, context: harness.Context) -> None:
        said = {text: one.path for first, one in self._recordings.items() for text in self._call(first, landscape)[1]}
        for text, path in said.items():
            context.note(f"{path}: {text}.")

    def sample(self, request: Request) -> Reads:
        return self._call(request.first, request.landscape)[0]


class Recorded(_FixedReads):
    """Reads from files: dimod's exports, dwisc's JSON, or rows of states. One set, compared with every repeat."""

    example = {"path": str(Path(__file__).parents[1] / "examples" / "reads.csv")}

    path: harness.Files
    """A file, a glob or a list of them; their reads are pooled."""

    @model_validator(mode="after")
    def _no_copies(self) -> Self:
        seen: dict[str, Path] = {}
        for path in self.path:
            if (twin := seen.setdefault(harness.digest(path), path)) != path:
                raise ValueError(f"path: {path} is a copy of {twin}, and would count its reads twice")
        return self

    def origins(self) -> list[str]:
        return sorted(map(harness.digest, self.path))

    def _load(self) -> list[Recording]:
        return [one for path in sorted(self.path, key=harness.digest) for one in read_recordings(path)]


class GivenReads(_FixedReads):
    """A SampleSet that was handed to `compare`."""

    sampleset: Any = Field(exclude=True)

    @functools.cached_property
    def _content(self) -> str:
        given = self.sampleset
        notes = repr([given.info.get(name) for name in ("timing", "discarded", "simulated")])
        return harness.digest(
            [given.record[name] for name in given.record.dtype.names], repr(list(given.variables)), notes
        )

    def origins(self) -> list[str]:
        return [self._content]

    def _load(self) -> list[Recording]:
        return [from_sampleset("its SampleSet", self.sampleset)]

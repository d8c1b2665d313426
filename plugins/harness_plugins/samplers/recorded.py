"""`recorded`: reads that you already have."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import field_validator, model_validator

import harness
from harness import InputError, Landscape, Reads, Request
from harness_plugins.read_files import Recording, read_recordings


def _place(recording: Recording, landscape: Landscape) -> Reads:
    """The recording's reads on this landscape, row for row, if they belong to it."""
    model = landscape.model
    reads = harness.from_sampleset(landscape, recording.sampleset(model, landscape.free))
    if recording.energies is not None and len(reads) and not reads.violations:
        shift = recording.energies - reads.levels
        scale = np.abs(model.linear).sum() + np.abs(model.couplings).sum()
        slack = 1e-9 * scale + recording.rounding
        if np.ptp(shift) > slack:
            low, high = shift.argmin(), shift.argmax()
            raise InputError(
                f"its energies belong to another problem: reads {low + 1} and {high + 1} are "
                f"{recording.energies[high] - recording.energies[low]:.10g} apart in the file, "
                f"but {reads.levels[high] - reads.levels[low]:.10g} here"
            )
    return reads if reads.seconds is not None else dataclasses.replace(reads, seconds=math.nan)


class Recorded(harness.Sampler):
    """Reads from files: serialised dimod SampleSets, CSV or NPY. One set, compared with every repeat."""

    name = "recorded"
    thread_safe = True
    repeatable = False
    drifts = True
    example = {"path": str(Path(__file__).parents[1] / "examples" / "reads.csv")}

    reads: Any = None
    """Not set: every read in the files is used."""
    path: harness.Files
    """A file, a glob or a list of them; their reads are pooled."""

    @field_validator("reads")
    @classmethod
    def _all_of_them(cls, reads: Any) -> None:
        if reads is not None:
            raise ValueError("recorded reads are used as they are; remove this key")

    @model_validator(mode="after")
    def _no_copies(self) -> Self:
        seen: dict[str, Path] = {}
        for path in self.path:
            if (twin := seen.setdefault(harness.digest(path), path)) != path:
                raise ValueError(f"path: {path} is a copy of {twin}, and would count its reads twice")
        return self

    def identity(self) -> dict[str, Any]:
        return {"plugin": self.name, "files": self._content}

    @functools.cached_property
    def _content(self) -> list[str]:
        return sorted(map(harness.digest, self.path))

    @functools.cached_property
    def _recordings(self) -> list[Recording]:
        return [one for path in sorted(self.path, key=harness.digest) for one in read_recordings(path)]

    def calls(self) -> int:
        return len(self._recordings)

    def _call(self, index: int, landscape: Landscape) -> Reads:
        try:
            return _place(self._recordings[index], landscape)
        except InputError as error:
            raise InputError(f"{self._recordings[index].path}: {error}") from None

    def select(self, landscapes: Sequence[Landscape]) -> Sequence[Landscape]:
        """The one model that the reads belong to."""
        if not sum(recording.counts.sum() for recording in self._recordings):
            raise InputError(f"{self.path[0]}: there are no reads in it")
        blind = [recording.path for recording in self._recordings if recording.energies is None]
        if blind and len({landscape.key for landscape in landscapes}) > 1:
            raise InputError(
                f"{blind[0]}: reads without energies cannot show which of the {len(landscapes)} landscapes they "
                'belong to; name one, as in problems = ["digits[epoch=20]"]'
            )
        fits, faults = [], []
        for landscape in landscapes:
            try:
                for index in range(self.calls()):
                    self._call(index, landscape)
                fits.append(landscape)
            except InputError as error:
                faults.append(error)
        if not fits:
            raise faults[0] if len(faults) == 1 else InputError(f"the reads fit no landscape. The first: {faults[0]}")
        if len({landscape.key for landscape in fits}) > 1:
            raise InputError(f"the reads fit {len(fits)} different landscapes; name one under problems")
        return fits

    def sample(self, request: Request) -> Reads:
        return self._call(request.first, request.landscape)

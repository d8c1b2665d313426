"""`file`: models from users' files."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

import harness
from harness import InputError, Landscape, Model
from harness_plugins.problems.tasks import RbmProblem
from harness_plugins.readers import structured
from harness_plugins.readers.files import reading
from harness_plugins.readers.models import Format, ModelFile, negated


class File(RbmProblem):
    """Ising, QUBO, max-cut and RBM models from files, compressed or not."""

    name = "file"
    thread_safe = True
    pooled = ("instance", "file", "path", "image", "class")
    example = {"path": str(Path(__file__).parents[1] / "examples" / "ring.coo")}

    path: harness.Files
    """A file, a glob or a list of them. Each model in them is a landscape."""
    format: Format | None = None
    """Needed where the content cannot settle it: for `gset`, `qubist` and `biqmac`."""
    vartype: harness.Vartype | None = None
    """`SPIN` or `BINARY`, for a matrix, a COO file without a vartype line, or an RBM with ±1 units."""
    maximize: bool | None = None
    """Negate the objective on loading. By default true for `gset` and `orlib` alone."""
    pairs: Literal["twice", "once"] | None = None
    """Whether a symmetric matrix counts each pair twice, as xᵀQx does. It must be set for spins."""
    classes: int | None = Field(None, ge=2)
    """For an RBM without an array of labels: how many of its last visible units are one-hot labels."""
    tests: int = Field(300, ge=1)
    """The most test patterns that an RBM's task uses."""

    def _rbm(self, model: Model, archive: Any, labels: dict[str, Any], context: harness.Context) -> Iterator[Landscape]:
        visible, classes = model.visible or 0, structured.classes_of(archive) or list(range(self.classes or 0))
        held_out = structured.labelled(archive, "test_", visible, self.vartype)
        tests = np.empty((0, visible), bool) if held_out is None else held_out
        if self.task in ("classify", "generate") and not classes:
            raise InputError(
                f"task = '{self.task}' needs labels: save an array `labels` beside `patterns`, or set classes"
            )
        if self.task in ("classify", "reconstruct") and held_out is None:
            if model.patterns is None:
                raise InputError(f"task = '{self.task}' needs an array `test_patterns`")
            context.note("The RBM's file has no test_patterns, so its task is on training patterns.")
            tests = model.patterns > 0
        if len(classes) >= visible or (classes and (tests[:, -len(classes) :].sum(axis=1) != 1).any()):
            raise InputError(f"the last {len(classes)} visible units of its patterns are not one-hot labels")
        pixels, patterns = visible - len(classes), archive.get("patterns", archive.get("test_patterns", np.empty(0)))
        square = (math.isqrt(pixels),) * 2
        shape = next(
            one
            for one in (patterns.shape[1:] if patterns.ndim == 3 else (), square, (pixels,))
            if one and math.prod(one) == pixels
        )
        if len(tests) > self.tests:  # a file may be sorted by class
            tests = tests[np.sort(np.random.default_rng(0).permutation(len(tests))[: self.tests])]
        yield from self.put_to_task(model, labels, shape, classes, tests, {"test_patterns": held_out})

    def _landscapes(self, path: Path, labels: dict[str, Any], context: harness.Context) -> Iterator[Landscape]:
        with reading(path) as data:
            found = ModelFile(path, self.format, self.vartype, self.pairs).read(data)
            maximize = found.maximizes if self.maximize is None else self.maximize
            if maximize and "as_written" in found.facts:
                found.facts["as_written"] = negated(found.facts["as_written"])
            for number, model in enumerate(map(negated, found.models) if maximize else found.models, 1):
                if self.vartype not in (None, model.vartype):
                    raise InputError(f"the file holds a {model.vartype} model, but vartype is {self.vartype}")
                if found.archive is not None:
                    yield from self._rbm(model, found.archive, labels, context)
                elif self.task != "sample":
                    raise InputError(f"task = '{self.task}' needs an RBM")
                else:
                    yield Landscape(
                        model, labels | ({"instance": number} if len(found.models) > 1 else {}), facts=found.facts
                    )

    def landscapes(self, context: harness.Context) -> Iterator[Landscape]:
        shared = Path(os.path.commonpath(self.path))
        for path in self.path:
            yield from self._landscapes(
                path, {"file": path.relative_to(shared).as_posix()} if path != shared else {}, context
            )

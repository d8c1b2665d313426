"""`rbm`: a restricted Boltzmann machine trained by contrastive divergence, or on any sampler."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt, field_validator

import harness
from harness import Context, InputError, Landscape, Model, Record, Task, digest, limits
from harness_plugins.problems.tasks import RbmProblem
from harness_plugins.problems.training import BySampler, Course
from harness_plugins.readers import digits
from harness_plugins.readers.patterns import PatternFile, read_labels

_Epoch = Annotated[int, Field(ge=0, le=limits.SWEEPS)]
_Side = Annotated[int, Field(ge=1, le=1024)]
_DIGITS_TRAINED, _DIGITS_TESTED = 1000, 300


class Rbm(RbmProblem):
    """An RBM trained on handwritten digits or your own patterns; one landscape for each epoch."""

    name = "rbm"
    version = "2"
    thread_safe = True
    pooled = ("image", "class", "seed")
    references = ("negative",)
    example = {"epochs": [1, 2]}

    epochs: _Epoch | Annotated[list[_Epoch], Field(min_length=1)] = 1400
    """The checkpoints to keep, from one training run."""
    hidden: PositiveInt | None = None
    """Hidden units; by default as many as visible ones."""
    units: Literal["binary", "spin"] = "binary"
    """0/1 units (El Yazizi et al.) or ±1 units (Koshka and Novotny)."""
    data: harness.Files | None = None
    """A UCI OptDigits file, or your patterns as CSV, NPY or IDX. By default scikit-learn's 8×8 digits."""
    size: _Side | tuple[_Side, _Side] | None = None
    """Digits are scaled to this: 8 (the default), 12, or [8, 7], which drops the first column of 8×8."""
    classes: PositiveInt | Annotated[list[int], Field(min_length=1)] | None = None
    """The classes to use, or a count of the first ones. Each adds a one-hot label unit."""
    label_units: bool = True
    """False leaves those units out."""
    patterns: PositiveInt | None = None
    """Training patterns; by default 1,000 digits, or all of your own that are not held out."""
    tests: int | None = Field(None, ge=0)
    """Patterns held out for testing; by default 300 digits, or none of your own."""
    threshold: float | None = None
    """For your own data that are not 0/1 or ±1: the value from which a unit is on."""
    label_column: int | str | list[int | str] | None = None
    """For your own data: the name or position (from 0; -1 is the last) of a column of classes, or a one-hot list."""
    label_file: harness.Files | None = None
    """Instead: a file with each pattern's class, such as MNIST's."""
    skip_columns: list[int | str] = []
    """Columns of your own data to leave out."""
    negative: str = "cd"
    """The negative phase: `cd`, `pcd` (persistent chains), or the name of a sampler of the suite."""
    calibrate: bool = True
    """Divide the model that this sampler is given by a running estimate of its β."""
    cd_steps: int = Field(5, ge=1, le=100_000)
    """The Gibbs steps of `cd` and `pcd`."""
    rate: float = Field(0.05, gt=0, le=100)
    """The learning rate."""
    batch: int = Field(20, ge=1, le=limits.VARIABLES)
    """Patterns in a batch."""
    decay: float = Field(0.001, ge=0, le=1)
    """Weight decay."""
    clip: float = Field(1.0, gt=0, le=1e6)
    """Weights are kept within ± this."""
    seed: int = 0
    """Joins the suite's seed, so that a grid over it trains independent machines."""

    @field_validator("data", "label_file")
    @classmethod
    def _one_file(cls, files: harness.Files | None) -> harness.Files | None:
        if files is not None and len(files) != 1:
            raise ValueError(f"{len(files)} files match; name one")
        return files

    def referenced(self) -> list[str]:
        return [] if self.negative.lower() in ("cd", "pcd") else ["negative"]

    def metrics(self) -> list[str]:
        return ["likelihood"] if self.referenced() else []

    def _load(self, seed: int) -> Record:
        """The patterns in a seeded order; `labels` index `classes`."""
        size = (self.size, self.size) if isinstance(self.size, int) else self.size
        if self.data is not None:
            found = PatternFile(size, self.threshold, self.label_column, self.skip_columns).read(self.data[0])
        elif self.threshold is not None or self.label_column is not None or self.label_file or self.skip_columns:
            raise InputError(
                "threshold, label_column, label_file and skip_columns describe your own data; set data too"
            )
        else:
            found = digits.bundled(size)
        if self.label_file:
            found = found._replace(labels=(given := read_labels(self.label_file[0])))
            if len(given) != len(found.pixels):
                raise InputError(
                    f"{self.label_file[0]}: it has {len(given):,} labels for {len(found.pixels):,} patterns"
                )
        rows = np.arange(len(found.pixels))
        classes: list[int] = []
        if found.labels is not None:
            present = np.unique(found.labels).tolist()
            classes = sorted(set(self.classes)) if isinstance(self.classes, list) else present[: self.classes]
            if set(classes) - set(present) or (isinstance(self.classes, int) and self.classes > len(present)):
                raise InputError(f"classes: the data have only the classes {present}")
            rows = rows[np.isin(found.labels, classes)]
        elif self.classes is not None:
            raise InputError("classes: the data have no labels; set label_column")
        rows = np.random.default_rng(seed).permutation(rows)
        labels = np.zeros(len(rows), int) if found.labels is None else np.searchsorted(classes, found.labels[rows])
        return {
            "pixels": found.pixels[rows],
            "labels": labels,
            "classes": classes,
            "digits": found.digits,
            "note": found.note,
        }

    def _split(self, data: Record) -> tuple[slice, slice]:
        """Training takes from the front and testing from the back, so that neither count moves the other."""
        total, are_digits = len(data["pixels"]), data["digits"]
        spare = total - (self.tests or 0)
        trained = self.patterns or (min(_DIGITS_TRAINED, spare) if are_digits else spare)
        tested = (
            self.tests if self.tests is not None else min(_DIGITS_TESTED if are_digits else 0, max(0, total - trained))
        )
        if trained < 1 or trained + tested > total:
            raise InputError(f"patterns and tests come to {max(1, trained) + tested:,}, but the data hold {total:,}")
        if self.task in ("classify", "reconstruct") and not tested:
            raise InputError(f"task = '{self.task}' needs patterns that are held out: set tests")
        if self.task in ("classify", "generate") and not (data["classes"] and self.label_units):
            raise InputError(f"task = '{self.task}' needs labels: set label_column or label_file, and keep label_units")
        return slice(trained), slice(total - 1, total - 1 - tested, -1)

    def _checkpoints(self, patterns: harness.Array, context: Context) -> Iterator[tuple[int, Model, dict[str, Any]]]:
        """Each epoch, with its model and facts."""
        shape = patterns.shape[1], self.hidden or patterns.shape[1]
        limits.check_model(sum(shape), shape[0] * shape[1])
        recipe = {"k": self.cd_steps, "batch": self.batch, "rate": self.rate, "decay": self.decay, "clip": self.clip}
        if self.referenced():
            recipe["k"] = 5  # it plays no part; at the default's seed, both start from the same weights
        recipe["low"] = -1.0 if self.units == "spin" else 0.0
        # Paid reads find their pinned checkpoint by this key, so it must stay as it is.
        seed = context.seed("training", patterns, shape, recipe, self.seed)
        epochs = sorted({self.epochs} if isinstance(self.epochs, int) else set(self.epochs))
        course = Course(harness.pack(patterns), shape, recipe, seed)
        trainer = BySampler(course, context.stream("negative"), self.calibrate, context) if self.referenced() else None
        persistent = self.negative.lower() == "pcd"
        states = trainer.checkpoints(epochs) if trainer else course.by_chains(epochs, persistent, context)
        for epoch, state in zip(epochs, states, strict=True):
            facts = trainer.facts(state) if trainer else {"training": {}}
            facts["training"] |= {"negative": self.negative, "seconds": state.get("seconds")}
            yield epoch, course.model(state, patterns=patterns), facts

    def landscapes(self, context: Context) -> Iterator[Landscape]:
        seed = context.seed("patterns", self.seed)
        settings = self.model_dump(include={"data", "size", "classes", "threshold", "label_column"})
        settings["size"] = [self.size] * 2 if isinstance(self.size, int) else self.size
        settings |= self.model_dump(include={"label_file", "skip_columns"}, exclude_defaults=True)
        data = context.run(Task(digest("patterns", settings, seed), self._load, (seed,), on_driver=True))
        if data["note"]:
            context.note(data["note"])
        trained, tested = self._split(data)
        classes = data["classes"] if self.label_units else []
        one_hot = data["labels"][:, None] == np.arange(len(classes))
        units = np.hstack([data["pixels"].reshape(len(one_hot), -1), one_hot])
        for epoch, model, facts in self._checkpoints(units[trained].astype(np.uint8), context):
            facts["test_patterns"] = units[tested]
            yield from self.put_to_task(
                model, {"epoch": epoch}, data["pixels"].shape[1:], classes, units[tested], facts
            )

"""The clamped tasks of El Yazizi et al., and the test error that an exact classifier would have."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

import harness
from harness import Array, Landscape, Model


class RbmProblem(harness.Problem):
    """A problem whose RBMs can be put to a task."""

    task: Literal["sample", "classify", "reconstruct", "generate"] = "sample"
    """For an RBM: clamp nothing, each test image, part of each, or each label."""
    clamped: float = Field(0.54, gt=0, le=1)
    """The share of pixels, from the top, that `reconstruct` clamps."""

    def put_to_task(
        self,
        model: Model,
        labels: Mapping[str, Any],
        shape: Sequence[int],
        classes: list[int],
        tests: Array,
        facts: dict[str, Any],
    ) -> Iterator[Landscape]:
        """`tests` are rows of visible units: the pixels, then a one-hot unit for each class."""
        pixels = tests.shape[1] - len(classes)
        images, truth = tests[:, :pixels], tests[:, pixels:].argmax(axis=1) if classes else None
        facts = facts | {"task": self.task, "shape": shape, "classes": classes}
        if truth is not None and len(truth):
            facts["test_error"] = free_energy_error(*model.rbm_arrays(), model.low, images, truth)
        base = Landscape(model, labels, facts=facts)
        if self.task == "sample":
            yield base
        elif self.task == "generate":
            yield from clamp_labels(base, pixels)
        else:
            yield from clamp_images(
                base, images, truth, round((1 if self.task == "classify" else self.clamped) * pixels)
            )


def free_energy_error(weights: Array, visible: Array, hidden: Array, low: int, images: Array, labels: Array) -> float:
    """The share of images whose most probable one-hot label, with the hidden units summed out, is wrong."""
    pixels = images.shape[1]
    choices = np.where(np.eye(len(weights) - pixels), 1.0, low)
    from_image = np.where(images, 1.0, low) @ weights[:pixels] + hidden
    scores = []
    for choice in choices:
        drive = from_image + choice @ weights[pixels:]
        scores.append(np.logaddexp(drive, low * drive).sum(axis=1) + choice @ visible[pixels:])
    return float(np.mean(np.argmax(scores, axis=0) != labels))


def clamp_images(base: Landscape, images: Array, labels: Array | None, held: int) -> Iterator[Landscape]:
    """One landscape for each test image, with its first `held` pixels clamped."""
    for index, image in enumerate(images):
        clamps = dict(enumerate(np.where(image[:held], 1, base.model.low).tolist()))
        facts: dict[str, Any] = {**base.facts, "pixels": image}
        if labels is not None:
            facts["true_class"] = base.facts["classes"][labels[index]]
        yield Landscape(base.model, {**base.labels, "image": index}, clamps, facts)


def clamp_labels(base: Landscape, pixels: int) -> Iterator[Landscape]:
    """One landscape for each class, with the label units clamped to it."""
    classes = base.facts["classes"]
    for name in classes:
        clamps = {pixels + unit: 1 if other == name else base.model.low for unit, other in enumerate(classes)}
        yield Landscape(base.model, {**base.labels, "class": name}, clamps, {**base.facts, "true_class": name})

"""The clamped tasks of El Yazizi et al., and the test error that an exact classifier would have."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness import Array, Landscape


def free_energy_error(weights: Array, biases: tuple[Array, Array], low: int, images: Array, labels: Array) -> float:
    """The share of images whose most probable one-hot label, with the hidden units summed out, is wrong."""
    pixels = images.shape[1]
    choices = np.where(np.eye(len(weights) - pixels), 1.0, low)
    from_image = np.where(images, 1.0, low) @ weights[:pixels] + biases[1]
    scores = []
    for choice in choices:
        drive = from_image + choice @ weights[pixels:]
        scores.append(np.logaddexp(drive, low * drive).sum(axis=1) + choice @ biases[0][pixels:])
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

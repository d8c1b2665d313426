"""Classification and images, from reads whose right answers are plain."""

import numpy as np
import pytest

import harness
from harness import Landscape, Model

PIXELS = np.array([1, 0, 1, 1], bool)
# Each image's reads of its two free pixels, three labels and the hidden unit, and its class. Fewer units on is lower.
READS = [
    ([[1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 1], [1, 1, 1, 0, 0, 1]], 0),
    ([[0, 1, 0, 0, 1, 0], [1, 1, 0, 1, 0, 1], [1, 1, 0, 1, 0, 1]], 2),
    ([[0, 0, 0, 0, 0, 0]] * 3, 0),
    ([[1, 1, 0, 1, 0, 0]] * 3, 1),
]


class Images(harness.Problem):
    name = "images"

    def landscapes(self, context):
        for image, (_, true_class) in enumerate(READS):
            model = Model.from_rbm(np.zeros((7, 1)), -np.ones(7), [-1 - image])
            facts = {"task": "reconstruct", "shape": (2, 2), "classes": [0, 1, 2], "pixels": PIXELS}
            yield Landscape(model, {"image": image}, {0: 1, 1: 0}, facts | {"true_class": true_class})


class Scripted(harness.Sampler):
    name = "scripted"
    thread_safe = True

    def sample(self, request):
        return np.array(READS[request.landscape.labels["image"]][0])


@pytest.fixture
def results(run):
    suite = {"problems": {"images": {}}, "samplers": {"scripted": {"reads": 3}}}
    return run(**suite, metrics={"classification": {}, "images": {}}, classes=[Images, Scripted])


def test_a_read_without_a_label_is_an_error_and_counted_apart(results):
    predictions, row = results.table("predictions").fillna(-1), results.table("classification").iloc[0]
    assert (predictions.lowest.tolist(), predictions.vote.tolist()) == ([-1, 2, -1, 1], [0, 1, -1, 1])
    assert row[["error_lowest", "undecided_lowest", "error_vote", "undecided_vote"]].tolist() == [0.5, 0.5, 0.5, 0.25]
    assert "50% (25% undecided)" in results.summaries()[0].rows[0]


def test_the_pixel_error_is_over_the_free_pixels(results):
    table = results.table("images")
    assert table.pixels.tolist() == ["#./##", "#./.#", "#./##", "#./..", "#./##"]
    assert table.pixel_error.tolist() == [0, 0.5, 0, 1, 0]
    assert (table.given[0], table.original[0]) == ("#./??", "#./##")

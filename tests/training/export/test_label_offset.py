import math
from dataclasses import replace

import numpy as np
import pytest

from partsight.data.reading import read_dataset
from partsight.detections import Detections
from partsight.models.restoring import restore
from partsight.runtime.model_folder import read_card
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.export.finalise import Finaliser
from partsight.training.export.label_offset import label_offset


@pytest.fixture(scope="module")
def images(unseen):
    dataset = read_dataset(unseen)
    return dataset.with_samples(dataset.samples * math.ceil(60 / dataset.class_counts().sum()))


@pytest.mark.parametrize(
    ("shift", "score", "count", "expected"),
    [
        ((-0.5, 0), 0.9, None, (1, 0)),
        ((0, 0), 0.9, None, (0, 0)),
        ((1, 1), 0.1, None, (0, 0)),
        ((1, 1), 0.9, 2, (0, 0)),
    ],
)
def test_an_offset_needs_many_sure_boxes_and_is_in_the_network_s_pixels(
    images, shift, score, count, expected
):
    rng, some = np.random.default_rng(0), images.with_samples(images.samples[:count])
    found = [
        Detections(
            each.boxes + np.tile(shift, 2) + rng.normal(0, 0.3, each.boxes.shape),
            np.full(len(each.boxes), score),
            each.labels,
            images.classes,
        )
        for each in some.samples
    ]
    assert label_offset(some, found, Preprocessing(scale=2)) == pytest.approx(expected, rel=0.15)


def test_an_offset_that_makes_the_boxes_worse_is_dropped(learnt, images, monkeypatch):
    monkeypatch.setattr(
        "partsight.training.export.label_offset.label_offset", lambda *_: np.array([5.0, 5.0])
    )
    card = read_card(learnt).model_copy(update={"int8": False})
    network = restore(learnt, card)
    Finaliser(card, images, None).finalise(network, math.inf)
    assert network.box_offset.abs().max() < 2


def test_the_delivered_graph_follows_labels_that_lie_to_one_side(learnt, images):
    card = read_card(learnt).model_copy(update={"int8": False})
    results = [
        Finaliser(
            card, images.with_samples(replace(s, boxes=s.boxes + shift) for s in images.samples), None
        ).finalise(restore(learnt, card), math.inf)
        for shift in (np.array([1.5, -1.5, 1.5, -1.5]), np.array([-1.5, 1.5, -1.5, 1.5]))
    ]
    first, second = (result.detector.detect(images.samples[0].path).boxes[0] for result in results)
    assert first - second == pytest.approx([3, -3, 3, -3], abs=0.3)
    assert results[0].found[0].boxes[0] == pytest.approx(first, abs=0.01)

import math

import numpy as np
import onnx
import pytest

from partsight.data.reading import read_dataset
from partsight.evaluation.metrics.scoring import score
from partsight.images import read_rgb
from partsight.models.restoring import restore
from partsight.runtime.detector import Detector
from partsight.runtime.exposure import Light
from partsight.runtime.model_folder import GRAPH, INT8_GRAPH, read_card
from partsight.runtime.session import open_graph
from partsight.training.engine import validation
from partsight.training.export import finalise
from partsight.training.export.int8.quantise import quantise


@pytest.fixture(scope="module")
def card(learnt):
    return read_card(learnt).model_copy(update={"int8": False})


@pytest.fixture(scope="module")
def images(unseen):
    return read_dataset(unseen)


@pytest.fixture(scope="module")
def frames(card, images):
    return [card.preprocessing.apply(read_rgb(sample.path)) for sample in images.samples]


@pytest.fixture(scope="module")
def int8(learnt, frames):
    return quantise((learnt / GRAPH).read_bytes(), frames[:4])


def test_int8_finds_what_float_finds_on_frames_that_did_not_calibrate_it(learnt, int8, frames):
    exact, quick = open_graph((learnt / GRAPH).read_bytes()), open_graph(int8)
    for frame in frames[4:]:
        (boxes, scores), (quick_boxes, quick_scores) = exact(frame[:-3, 5:]), quick(frame[:-3, 5:])
        sure = scores.max(axis=1) > 0.5
        assert sure.any()
        assert np.abs(quick_scores - scores).max() < 0.2
        assert np.abs(quick_boxes - boxes)[sure].mean() < 0.5


def test_no_pair_of_products_can_overflow_16_bits_on_a_cpu_without_vnni(int8):
    graph = onnx.load_from_string(int8).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = [stored[node.input[3]].astype(int) for node in graph.node if node.op_type == "QLinearConv"]
    assert len(weights) > 20
    assert 2 * 255 * max(np.abs(each).max() for each in weights) < 2**15


@pytest.mark.parametrize("spoilt", [False, True])
def test_int8_is_delivered_only_where_accuracy_holds(learnt, card, images, frames, int8, monkeypatch, spoilt):
    graph = (learnt / GRAPH).read_bytes()
    stand_in = quantise(graph, [np.full_like(frames[0], 116)[:4, :4]]) if spoilt else graph
    monkeypatch.setattr(finalise, "quantise", lambda *_: stand_in)
    result = finalise.Finaliser(card, images, list).finalise(restore(learnt, card), math.inf)
    assert result.detector.card.int8 == (INT8_GRAPH in result.graphs) == (not spoilt)
    assert score(result.seen, result.found).ap50 > 95


def test_a_fault_in_quantising_is_not_taken_for_an_unusual_backbone(learnt, card, images, monkeypatch):
    monkeypatch.setattr(finalise, "quantise", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        finalise.Finaliser(card, images, list).finalise(restore(learnt, card), math.inf)


@pytest.mark.parametrize(("share", "brightened"), [(1, True), (0.3, False)])
def test_only_a_whole_frame_is_judged_to_lack_light(learnt, card, images, frames, share, brightened):
    graph, means = open_graph((learnt / GRAPH).read_bytes()), []
    detector = Detector(
        card.model_copy(update={"light": Light(255, 255)}),
        lambda frame: means.append(frame.mean()) or graph(frame),
    )
    validation.validate(detector, images, most_pixels=share * frames[0][..., 0].size)
    assert (np.mean(means) > 1.3 * np.mean(frames)) == brightened


def test_a_pass_over_part_of_each_frame_demands_only_the_objects_in_that_part(learnt, card, images):
    detector = Detector(card, open_graph((learnt / GRAPH).read_bytes()))
    seen, found = validation.validate(
        detector, images, most_pixels=validation.frame_pixels(detector, images.samples[0]) / 3
    )
    scores = score(seen, found, card.thresholds)
    assert len(images) <= scores.objects < images.class_counts().sum() / 2
    assert scores.recall >= 90

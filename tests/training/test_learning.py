"""Train, export and detect, as a user does."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

import partsight
from partsight.boxes import iou
from partsight.data.reading import read_dataset
from partsight.images import read_rgb
from partsight.runtime.card import Suppression
from partsight.runtime.model_folder import (
    ALLOWANCES,
    BACKBONE_GRAPHS,
    FALSE_ALARMS,
    FILES,
    INT8_GRAPH,
    PIECE_FINDER,
    REFERENCES,
    SCENE_GRAPH,
)
from partsight.runtime.session import open_graph
from tests.training.shapes import write_shapes


def test_a_model_finds_the_objects_in_images_that_it_never_saw(learnt, unseen):
    scores = partsight.evaluate(learnt, unseen)
    assert scores.ap50 > 95
    assert scores.ap > 55
    assert min(scores.precision, scores.recall) >= 90


def test_a_path_a_pil_image_and_an_array_give_the_same_objects(learnt, unseen):
    detector, path = partsight.load(learnt), read_dataset(unseen).samples[0].path
    with Image.open(path) as image:
        records = [detector.detect(source).to_records() for source in (str(path), image, read_rgb(path))]
    assert records[0]
    assert records[0] == records[1] == records[2]


def test_the_default_is_pruned_and_its_boxes_are_voted_on_alike_at_any_least_score(learnt, unseen):
    detector, path = partsight.load(learnt), read_dataset(unseen).samples[0].path
    assert detector.card.architecture["pruned"]
    many = detector.detect(path, min_score=0.01)
    best = detector.detect(path, min_score=many.scores[0])
    assert best.boxes[0] == pytest.approx(many.boxes[0])
    alone = detector.card.model_copy(update={"suppression": Suppression(iou=0.55)})
    assert 0.7 < iou(best.boxes[:1], replace(detector, card=alone).detect(path).boxes[:1]).item() < 1


def test_the_network_gets_an_ordinary_frame_as_it_is_and_a_dark_one_brightened(learnt, unseen):
    detector, seen = partsight.load(learnt), []
    watched = replace(detector, graph=lambda frame: seen.append(frame) or detector.graph(frame))
    rgb = read_rgb(read_dataset(learnt.parent / "data").samples[0].path)
    assert watched.detect(rgb).counts() == watched.detect(rgb // 3).counts()
    np.testing.assert_array_equal(seen[0], detector.card.preprocessing.apply(rgb))
    assert 0.7 < seen[1].mean() / seen[0].mean() < 1.1


def test_the_export_reads_a_far_larger_frame_with_no_cap_on_objects(learnt, unseen):
    detector, rgb = partsight.load(learnt), read_rgb(read_dataset(unseen).samples[0].path)
    assert len(detector.detect(np.tile(rgb, (10, 9, 1)))) == pytest.approx(90 * 4, rel=0.05)


@pytest.mark.parametrize("shift", [0, 37, 71])
def test_tiles_find_what_the_whole_frame_finds_on_seams_and_corners(learnt, unseen, shift):
    detector, rgb = partsight.load(learnt), read_rgb(read_dataset(unseen).samples[0].path)
    large, tiling = np.tile(rgb, (5, 4, 1))[shift:, shift:], replace(detector, tile_pixels=100_000)
    whole, tiled = detector.detect(large), tiling.detect(large)
    assert len(tiling._tiles(detector.card.preprocessing.apply(large))) >= 6
    assert tiled.counts() == whole.counts()
    assert iou(whole.boxes, tiled.boxes).max(axis=1).min() > 0.9


def test_training_delivers_an_int8_graph_and_that_is_the_one_that_runs(learnt, unseen):
    kinds = [node.op_type for node in onnx.load(learnt / INT8_GRAPH).graph.node]
    assert kinds.count("QLinearConv") > 3 * kinds.count("Conv")
    detector = partsight.load(learnt)
    frame = detector.card.frame(read_rgb(read_dataset(unseen).samples[0].path))
    int8 = open_graph((learnt / INT8_GRAPH).read_bytes())
    np.testing.assert_array_equal(detector.graph(frame)[1], int8(frame)[1])


def test_the_folder_is_whole_and_names_no_place_on_this_machine(learnt):
    names = sorted(path.name for path in learnt.iterdir())
    unneeded = {BACKBONE_GRAPHS["vit"], ALLOWANCES, FALSE_ALARMS, PIECE_FINDER, REFERENCES, SCENE_GRAPH}
    assert names == sorted(set(FILES) - unneeded)
    assert not any(str(learnt.parent).encode() in path.read_bytes() for path in learnt.iterdir())
    assert not list(learnt.parent.glob("*model.*"))
    losses = [
        row["class_loss"] for row in json.loads((learnt / "history.json").read_bytes()) if "class_loss" in row
    ]
    assert len(losses) == 14
    assert losses[-1] < losses[0] / 2


def test_an_earlier_model_keeps_its_classes_when_one_is_added(learnt, unseen, tmp_path):
    data = write_shapes(tmp_path / "data", classes=("cross", "block", "ring"))
    later = partsight.train(data, out=tmp_path / "model", steps=1, batch=2, start_from=learnt)
    assert later.classes == ("cross", "block", "ring")
    assert partsight.evaluate(later, unseen).ap50 > 90

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import partsight
from partsight.boxes import iou
from partsight.errors import DatasetError, ImageError, ModelError, TrainingError
from partsight.geometry.difference import compare
from partsight.images import save_image
from partsight.inspection.inspector import Inspector
from partsight.runtime.session import open_graph
from partsight.training.export.int8.quantise import quantise
from partsight.training.inputs import gather
from partsight.training.options import Options
from tests.geometry.pieces import grain, photograph
from tests.training.anomaly.plates import Heard
from tests.training.designs import design, piece, write_good, write_labelled, write_references
from tests.training.test_run import ctrl_c_at, weights

KNOWN, NEW = range(6), 20


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")
    write_labelled(folder / "data", KNOWN)
    write_references(folder / "references", KNOWN)
    write_references(folder / "new", [NEW])
    write_good(folder / "good", 0, 4)
    (folder / "rules.toml").write_text('[[rule]]\nlabel = "stray"\nmax = 0\n')
    return folder


@pytest.fixture(scope="module")
def model(job, random_weights):
    options = {"steps": 110, "batch": 6, "backbone_weights": random_weights("resnet18")}
    return partsight.train(job / "data", job / "model", reference=job / "references", **options).folder


@pytest.fixture
def train(job, tiny, tmp_path):
    usual = {"data": job / "data", "reference": job / "references", "out": tmp_path / "m", "steps": 4}
    return lambda **options: partsight.train(**usual | tiny | options)


def finds_exactly(found, boxes):
    return len(found) == len(boxes) and (iou(boxes, found.boxes).max(axis=1) > 0.4).all()


def stained(number):
    rgb = piece(number, 0, seed=9)[0]
    return cv2.circle(rgb, (150, 128), 9, (230, 40, 200), -1)


@pytest.mark.parametrize("degrees", [2, 180])
def test_a_new_design_needs_one_photograph_and_no_training(model, job, degrees):
    rgb, strays = piece(NEW, degrees=degrees)
    assert finds_exactly(partsight.load(model, reference=job / "new").detect(rgb), strays)
    inspector = partsight.load_inspector(model, job / "rules.toml", reference=job / "new")
    assert inspector.inspect(rgb).verdict == "fail"
    assert inspector.inspect(piece(NEW, 0, degrees=degrees)[0]).verdict == "pass"


def test_the_model_stores_its_references(model, job):
    result = partsight.load_inspector(model, job / "rules.toml").inspect(piece(3, seed=8)[0])
    assert (result.verdict, result.reference) == ("fail", "design-3.png")


def test_damaged_references_are_refused(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "m")
    (copy / "references.zip").write_bytes(b"")
    with pytest.raises(ModelError, match="damaged"):
        partsight.load(copy)


def test_a_piece_that_matches_no_reference_is_never_an_empty_result(model, job, tmp_path, cli):
    save_image(other := tmp_path / "other.png", grain(0))
    with pytest.raises(ImageError, match="matches no reference"):
        partsight.load(model).detect(other)
    ran = cli("detect", model, other, "--json", "-")
    assert ran.status == 2
    assert "matches no reference" in json.loads(ran.out)["error"]
    assert partsight.load_inspector(model, job / "rules.toml").inspect(other).verdict == "uninspected"


def test_the_commands_take_other_references(model, job, tmp_path, cli):
    data = write_labelled(tmp_path / "test", [NEW], each=2)
    assert "matches no reference" in cli("evaluate", model, data).err
    assert (
        json.loads(cli("evaluate", model, data, "--reference", job / "new", "--json", "-").out)["ap50"] > 90
    )
    lines = cli("detect", model, tmp_path / "test-drawn", "--reference", job / "new", "--json", "-").out
    assert [len(json.loads(line)["detections"]) for line in lines.splitlines()] == [2, 2]


def test_explain_shows_the_levels_of_a_pair(model, job, tmp_path, cli):
    save_image(tmp_path / "a.png", piece(NEW)[0])
    ran = cli("explain", model, tmp_path / "a.png", "--reference", job / "new", "--out", tmp_path / "levels")
    assert (ran.status, "stride 8" in ran.out) == (0, True)


def test_pairs_work_in_tiles_and_in_int8(model):
    detector, (rgb, strays) = partsight.load(model), piece(1, seed=8)
    frame = detector.card.frame(rgb, detector.locate(rgb))
    graph = open_graph(quantise((model / "model.onnx").read_bytes(), [frame]))
    assert finds_exactly(replace(detector, graph=graph).detect(rgb[:-1, :-3]), strays)
    tiled = replace(detector, tile_pixels=1)
    assert len(tiled._tiles(frame)) > 1
    assert finds_exactly(tiled.detect(rgb), strays)


def test_each_rival_fit_gets_its_own_detection(model, job, tmp_path):
    half = design(2)[0][:96]
    symmetric = np.vstack([half, half[::-1, ::-1]])
    save_image(tmp_path / "symmetric.png", symmetric)
    inspector = partsight.load_inspector(model, job / "rules.toml", reference=tmp_path / "symmetric.png")
    graph, frames = inspector.detector.graph, []
    watched = replace(inspector.detector, graph=lambda frame: frames.append(frame) or graph(frame))
    observation = Inspector.of(watched, inspector.rule_set).observe(symmetric)
    assert len(frames) == 1 + len(observation.alternatives) == 2


def test_validation_holds_out_whole_designs(job):
    split = gather(Options(data=job / "data", reference=job / "references", out=job / "unused"))
    trained, held = ({s.name.partition("-of-")[2] for s in side.samples} for side in (split.train, split.val))
    assert held
    assert not trained & held


def test_a_resumed_run_ends_as_an_unbroken_one_and_needs_the_same_references(train, job, tmp_path):
    train(out=tmp_path / "whole")
    train(listener=ctrl_c_at(2))
    with pytest.raises(TrainingError, match="--reference"):
        train(resume=True, reference=[job / "references", job / "new"])
    train(resume=True)
    assert weights(tmp_path / "m") == weights(tmp_path / "whole")


def test_training_from_a_paired_model_takes_its_references(model, job, tmp_path):
    again = partsight.train(job / "data", tmp_path / "m", start_from=model, steps=1)
    assert again.card.is_paired
    assert len(again.locator.references) == len(KNOWN)
    taught = partsight.train(out=tmp_path / "n", good=job / "good", start_from=model)
    assert finds_exactly(taught.detect(piece(0, seed=8)[0]), piece(0, seed=8)[1])


@pytest.mark.parametrize(
    ("options", "message"), [({"model": "ssd300"}, "cannot read a reference"), ({"ace": True}, "--ace")]
)
def test_what_cannot_be_paired_is_refused(train, options, message):
    with pytest.raises(TrainingError, match=message):
        train(**options)


def test_the_wrong_references_are_refused(train, job):
    with pytest.raises(DatasetError, match="match no reference"):
        train(reference=job / "new")


def test_a_reference_and_a_few_good_pieces_make_a_model(job, tmp_path):
    partsight.train(out=tmp_path / "m", good=job / "good", reference=job / "references" / "design-0.png")
    inspector = partsight.load_inspector(tmp_path / "m")
    assert inspector.inspect(piece(0, 0, seed=9)[0]).verdict == "pass"
    assert inspector.inspect(stained(0)).verdict == "fail"
    assert inspector.detector.detect(stained(0)).names == ["anomaly"]

    # Nothing is known of how much another design's pieces differ.
    other = partsight.load_inspector(tmp_path / "m", reference=job / "new").inspect(
        cv2.circle(piece(NEW, 0, seed=9)[0], (150, 128), 3, (230, 40, 200), -1)
    )
    assert (other.verdict, "only large differences" in other.notes[0]) == ("pass", True)

    save_image(tmp_path / "also" / "a.png", stained(0))
    partsight.train(out=tmp_path / "n", good=tmp_path / "also", start_from=tmp_path / "m")
    assert partsight.load_inspector(tmp_path / "n").inspect(stained(0)).verdict == "pass"


def test_ten_good_pieces_are_remembered_in_the_references_pose(job, tmp_path, random_weights):
    options = {"reference": job / "references", "backbone_weights": random_weights("resnet18"), "size": 112}
    detector = partsight.train(out=tmp_path / "m", good=write_good(tmp_path / "good", 0, 12), **options)

    def memory(rgb):
        rgb = detector.read(rgb)
        return detector.toolbox.tools["anomaly memory"](detector.toolbox.view(rgb, detector.locate(rgb)))

    good, faulty = (memory(np.rot90(rgb)) for rgb in (piece(0, 0, seed=9)[0], stained(0)))
    assert good.anomalies.peak < 1 < faulty.anomalies.peak
    other = memory(piece(1, 0)[0])
    assert (good.note, other.anomalies.peak < 1) == (None, True)
    assert "unlike the training images" in other.note


def test_a_model_of_good_pieces_keeps_its_map_when_it_is_given_a_reference(tmp_path, random_weights):
    options = {"backbone_weights": random_weights("resnet18"), "size": 112}
    alone = partsight.train(out=tmp_path / "m", good=write_good(tmp_path / "good", 0, 12), **options)
    save_image(tmp_path / "reference.png", piece(0, 0, seed=5)[0])
    detector = partsight.load(alone.folder, reference=tmp_path / "reference.png")
    for rgb in piece(0, 0, seed=9)[0], stained(0):
        for turns in range(4):
            turned = alone.read(np.rot90(rgb, turns))
            found = detector.toolbox.tools["anomaly memory"](
                detector.toolbox.view(turned, detector.locate(turned))
            )
            np.testing.assert_array_equal(found.anomalies.heat, np.rot90(alone.anomaly_map(rgb).heat, turns))


@pytest.fixture(scope="module")
def few(job):
    """A model of a reference and four good pieces."""
    return partsight.train(
        out=job / "few", good=job / "good", reference=job / "references" / "design-0.png"
    ).folder


@pytest.mark.parametrize("name", ["again.bmp", "again.jpg", "cropped.png", "retaken.png"])
def test_what_good_pieces_taught_holds_for_any_photograph_of_their_design(few, tmp_path, name):
    original = design(0)[0]
    others = {"cropped.png": original[16:-8, 8:-24], "retaken.png": piece(0, 0, seed=4)[0]}
    save_image(tmp_path / name, others.get(name, original))
    inspector = partsight.load_inspector(few, reference=tmp_path / name)
    faint = cv2.circle(piece(0, 0, seed=9)[0], (150, 128), 3, (230, 40, 200), -1)
    assert compare(faint, inspector.detector.locate(faint)).heat().max() < 1  # under the default limits
    assert [inspector.inspect(rgb).verdict for rgb in (piece(0, 0, seed=9)[0], faint)] == ["pass", "fail"]


@pytest.mark.parametrize("zoom", [(0.9, 0.9), (1.1, 1.1), (1, 0.92)])
def test_a_piece_of_another_size_or_shape_than_the_good_ones_fails(few, zoom):
    result = partsight.load_inspector(few).inspect(
        cv2.resize(piece(0, 0, seed=9)[0], None, fx=zoom[0], fy=zoom[1])
    )
    assert (result.verdict, "size of the piece" in result.causes) == ("fail", True)


ODD = {
    "cut": lambda rgb: np.hstack([rgb[:, 110:], np.full_like(rgb[:, :110], 30)]),
    "small": lambda rgb: cv2.resize(rgb, None, fx=0.88, fy=0.88),
    "blurred": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3),
    "faulty": lambda rgb: cv2.circle(rgb, (150, 128), 20, (230, 40, 200), -1),
}


@pytest.mark.parametrize("kind", ODD)
def test_one_odd_photograph_is_named_and_widens_no_limit(few, job, tmp_path, kind):
    good, heard = shutil.copytree(job / "good", tmp_path / "good"), Heard()
    save_image(good / "odd.png", ODD[kind](piece(0, 0, seed=7)[0]))
    model = partsight.train(
        out=tmp_path / "m", good=good, reference=job / "references" / "design-0.png", listener=heard
    )
    assert "'odd.png': " in heard.text
    assert model.card.references == partsight.load(few).card.references


@pytest.mark.parametrize("kind", ["cut", "small", "blurred"])
def test_such_a_photograph_cannot_be_taught_either(few, tmp_path, kind):
    save_image(tmp_path / "more" / "odd.png", ODD[kind](piece(0, 0, seed=7)[0]))
    with pytest.raises(DatasetError, match="cannot be taught"):
        partsight.train(out=tmp_path / "m", good=tmp_path / "more", start_from=few)


def test_teaching_with_a_reference_lets_no_caught_piece_pass(few, tmp_path):
    for folder in "more", "bad":
        save_image(tmp_path / folder / f"{folder}.png", cv2.add(stained(0), (int(folder == "bad"),) * 3))
    with pytest.raises(DatasetError, match=r"would pass the faulty 'bad\.png'"):
        partsight.train(out=tmp_path / "m", good=tmp_path / "more", bad=tmp_path / "bad", start_from=few)
    assert not (tmp_path / "m").exists()


def test_a_mark_that_is_taught_as_good_is_allowed_in_its_own_place_alone(few, tmp_path):
    def marked(place, seed):
        rgb = cv2.circle(design(0)[0].copy(), place, 9, (230, 40, 200), -1)
        return photograph(rgb, seed, (seed, 0), margin=32, seed=seed)[0]

    save_image(tmp_path / "more" / "a.png", marked((120, 66), 1))
    partsight.train(out=tmp_path / "m", good=tmp_path / "more", start_from=few)
    inspector = partsight.load_inspector(tmp_path / "m")
    assert [inspector.inspect(marked(place, 2)).verdict for place in [(120, 66), (64, 126)]] == [
        "pass",
        "fail",
    ]

import json

import pytest

from partsight.evaluation import evaluating
from partsight.images import save_image
from partsight.runtime.detector import Detector, load
from tests.inspection.pieces import edit_card
from tests.runtime.fake_model import CELL, picture, write_fake_model

# The fake model finds a nut in each red cell and a bolt in each green one, scored by their brightness.
CELLS = {(0, 0): (250, 0), (2, 0): (100, 0), (4, 0): (200, 0), (6, 2): (0, 220)}
OBJECTS = [("nut", 0, 0), ("nut", 2, 0), ("bolt", 6, 2)]


def write_labelled(folder, name="a", objects=OBJECTS, cells=CELLS):
    folder.mkdir(parents=True, exist_ok=True)
    save_image(folder / f"{name}.png", picture(cells))
    tags = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x * CELL + 1}</xmin><ymin>{y * CELL + 1}</ymin>"
        f"<xmax>{(x + 1) * CELL}</xmax><ymax>{(y + 1) * CELL}</ymax></bndbox></object>"
        for label, x, y in objects
    )
    size = "<size><width>160</width><height>96</height></size>"
    (folder / f"{name}.xml").write_text(f"<annotation>{size}{tags}</annotation>", encoding="utf-8")
    return folder


def write_detections(path, model, *images):
    detector = load(model)
    lines = [
        {"image": str(image), "detections": detector.detect(image, min_score=0.001).to_records()}
        for image in images
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def model(tmp_path):
    return write_fake_model(tmp_path / "model")


@pytest.fixture
def data(tmp_path):
    return write_labelled(tmp_path / "data")


@pytest.fixture
def figures(cli):
    def run(*arguments):
        ran = cli("evaluate", *arguments, "--json", "-")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    return run


def row(text, name):
    return next(line.split()[1:] for line in text.splitlines() if line.split()[:1] == [name])


def test_a_model_gets_a_table_a_json_file_and_its_speed(cli, model, data, tmp_path):
    ran = cli("evaluate", model, data, "--json", tmp_path / "scores.json")
    assert ran.status == 0
    # The nut under its threshold counts for AP, but not for recall.
    assert row(ran.out, "nut") == ["2", "83.5", "83.5", "83.3", "0.500", "50.0", "50.0"]
    assert row(ran.out, "bolt") == ["1", "100.0", "100.0", "100.0", "0.500", "100.0", "100.0"]
    assert "Objects found: 2, missed: 1. False alarms: 1." in ran.out
    assert "exact in 100.0% of the images" in ran.out  # the false nut makes up for the missed one
    assert "frames per second" in ran.out
    written = json.loads((tmp_path / "scores.json").read_text())
    assert written["voc_map"] == pytest.approx(100 * (5 / 6 + 1) / 2)
    assert written["ap_large"] is None


def test_a_model_and_its_output_get_the_very_same_figures(figures, data, tmp_path):
    model = write_fake_model(tmp_path / "model", scale=1.07)
    found = write_detections(tmp_path / "found.jsonl", model, data / "a.png")
    of_model, of_file = figures(model, data), figures(found, data, "--min-score", 0.5)
    assert 0 < of_model["ap"] < of_model["ap50"]
    assert of_model | {"fps": None, "known_images": None} == of_file


def test_min_score_moves_precision_and_recall_but_not_ap(figures, model, data, tmp_path):
    found = write_detections(tmp_path / "found.jsonl", model, data / "a.png")
    everything = figures(found, data)
    assert (everything["precision"], everything["recall"]) == (75, 100)
    for subject in (model, found):
        strict = figures(subject, data, "--min-score", 0.8)
        assert (strict["precision"], strict["hits"], strict["ap"]) == (100, 2, everything["ap"])


def test_speed_is_of_detect_at_the_stored_thresholds_on_a_few_decoded_images(model, data, monkeypatch):
    for name in "bcde":
        write_labelled(data, name)
    clock, timed, detect, read = [0.0], [], Detector.detect, Detector.read

    def slow_read(self, source):
        clock[0] += 0 if hasattr(source, "shape") else 100
        return read(self, source)

    def slow_detect(self, source, *, min_score=None):
        clock[0] += 0.25 if min_score is None else 10
        timed.append(min_score is None)
        return detect(self, source, min_score=min_score)

    monkeypatch.setattr(Detector, "read", slow_read)
    monkeypatch.setattr(Detector, "detect", slow_detect)
    monkeypatch.setattr(
        Detector, "detect_for_scoring", lambda self, rgb, low: self.detect(rgb, min_score=low)
    )
    monkeypatch.setattr(evaluating, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(evaluating, "TIMED_IMAGES", 2)
    assert evaluating.evaluate(load(model), str(data)).fps == 4
    assert (timed[0], sum(timed)) == (False, 2)


@pytest.mark.parametrize(
    ("splits", "options", "scored"),
    [
        (["train", "val", "test"], [], "test"),
        (["train", "val"], [], "val"),
        (["train", "val", "test"], ["--split", "train"], "train"),
    ],
)
def test_the_test_split_is_scored_or_else_val(figures, model, tmp_path, splits, options, scored):
    for split in splits:
        write_labelled(tmp_path / "data" / split, objects=OBJECTS if split == scored else OBJECTS[:1])
    found = write_detections(tmp_path / "found.jsonl", model, *(tmp_path / "data").glob("*/a.png"))
    for subject in (model, found):
        result = figures(subject, tmp_path / "data", *options)
        assert (result["split"], result["images"], result["objects"]) == (scored, 1, 3)
        assert any(f"the {scored} split" in note for note in result["notes"]) == (not options)


def test_the_output_counts_images_that_the_file_leaves_out(cli, model, data, tmp_path):
    write_labelled(data, "b")
    ran = cli("evaluate", write_detections(tmp_path / "found.jsonl", model, data / "a.png"), data)
    assert "leaves out 1 image" in ran.out
    assert "missed: 3" in ran.out
    assert "frames per second" not in ran.out


def test_unlabelled_images_are_counted_or_scored_as_good_parts(figures, model, data):
    save_image(data / "good.png", picture({(1, 1): (255, 0)}))
    assert figures(model, data, "--unlabelled-good")["false_alarms"] == 1  # a good piece may hold a part
    edit_card(model, roles=["defect", "defect"])
    left_out, good = figures(model, data), figures(model, data, "--unlabelled-good")
    assert (left_out["images"], left_out["false_alarms"], len(left_out["notes"])) == (1, 1, 1)
    assert (good["images"], good["false_alarms"]) == (2, 2)


def test_a_bad_image_stops_the_command_unless_it_is_skipped(cli, figures, model, data):
    write_labelled(data, "b")
    (data / "b.png").write_bytes(b"not a picture")
    assert cli("evaluate", model, data).status == 2
    skipped = figures(model, data, "--skip-bad")
    assert (skipped["images"], len(skipped["notes"])) == (1, 1)


def test_classes_that_one_side_lacks_are_shown_as_they_are_spelled(cli, data, tmp_path):
    ran = cli("evaluate", write_fake_model(tmp_path / "model", classes=("nut", "[red]:nut:")), data)
    assert row(ran.out, "[red]:nut:") == ["0", "-", "-", "-", "0.500", "0.0", "-"]
    assert row(ran.out, "bolt") == ["1", "0.0", "0.0", "0.0", "-", "-", "0.0"]
    assert "never names ['bolt']" in ran.out


def test_a_coco_results_list_is_scored_against_its_annotation_file(figures, tmp_path):
    save_image(tmp_path / "a.png", picture({}))
    box = {"image_id": 5, "category_id": 9, "bbox": [10, 10, 20, 20]}
    truth = {
        "images": [{"id": 5, "file_name": "a.png", "width": 160, "height": 96}],
        "categories": [{"id": 9, "name": "nut"}],
        "annotations": [box | {"id": 1}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps([box | {"score": 0.9}]))
    assert figures(tmp_path / "results.json", tmp_path / "truth.json")["ap"] == 100


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["nowhere", "data"], "nowhere does not exist"),
        (["data", "model"], "data is not a model"),
        (["model/model.onnx", "data"], "Give the whole folder"),
        (["other", "data"], "No class is shared"),
        (["model", "--good", "data"], "use qualify"),
        (["model", "data", "--report", "model/x.html", "--json", "model/x.html"], "Two outputs"),
        (["model", "data", "--min-score", "50"], "from 0 to 1, not 50"),
        (["model", "data", "--min-score", "nan"], "from 0 to 1, not nan"),
        (["found.jsonl", "data", "--json", "found.jsonl"], "found.jsonl"),
        (["model", "data", "--json", "model/model.json"], "model.json"),
        (["model", "data", "--json", "data/a.xml"], "is an input"),
    ],
)
def test_bad_usage_gets_one_message(cli, model, data, tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    write_fake_model(tmp_path / "other", classes=("cat", "dog"))
    write_detections(tmp_path / "found.jsonl", model, data / "a.png")
    ran = cli("evaluate", *arguments)
    assert (ran.status, ran.out) == (2, "")
    assert complaint in ran.err

"""What Ultralytics and other detectors write, matched with the labels."""

import pytest

from partsight.errors import DatasetError
from partsight.evaluation.alignment import read_detections
from partsight.evaluation.detections_file import is_detections
from tests.data.label_sets import BOLT, BOLT_ROW, CLASSES, NUT, NUT_ROW, PHOTO, coco, read, write

OBJECTS = {"0001.jpg": [NUT], "0002.jpg": [BOLT], "0003.jpg": [NUT, BOLT]}
PERFECT = list(OBJECTS.values())
IMAGES = dict.fromkeys(OBJECTS, PHOTO)
COCO = IMAGES | {"truth.json": coco(OBJECTS)}
ROWS = {"0001.txt": NUT_ROW, "0002.txt": BOLT_ROW, "0003.txt": NUT_ROW + BOLT_ROW}
YOLO = IMAGES | ROWS | {"classes.txt": CLASSES}


def results(image_ids, category_ids=(1, 2), **extras):
    rows = []
    for key, (file, objects) in zip(image_ids, OBJECTS.items(), strict=False):
        for name, (left, top, right, bottom) in objects:
            box, given = [left, top, right - left, bottom - top], {"file": file, "name": name}
            row = {"image_id": key, "category_id": category_ids[name == "bolt"], "bbox": box, "score": 0.9}
            rows.append(row | {field: given[what] for field, what in extras.items()})
    return {"found": rows}


def matched(tmp_path, labels, files):
    dataset = read(tmp_path / "set", labels)
    found, notes = read_detections(write(tmp_path, files) / "found", dataset, tmp_path / "set/truth.json")
    return [list(zip(each.names, each.boxes.round(2).tolist(), strict=True)) for each in found], notes


@pytest.mark.parametrize(
    ("labels", "files", "departures"),
    [
        (COCO, results([0, "1", 2]), 0),
        (COCO, results([1, 2, 3], file_name="file"), 0),
        (COCO, results([0, 1, 2], (0, 1), category_name="name"), 0),
        (COCO, results(["0001", "0002", "0003"]), 1),
        (COCO, results([1, 2, 3]), 1),
        (COCO, results([0, 1, 2], (0, 1)), 1),
        (YOLO, results([1, 2, 3], (0, 1)), 2),
        (YOLO, results([1, 2, 3], (1, 2)), 2),
    ],
)
def test_perfect_results_are_perfect_however_they_are_numbered(tmp_path, labels, files, departures):
    found, notes = matched(tmp_path, labels, files)
    assert (found, len(notes)) == (PERFECT, departures)


def test_ids_that_could_be_meant_are_never_replaced_by_better_ones(tmp_path):
    with pytest.raises(DatasetError, match="far better with each image_id as the image's file name"):
        matched(tmp_path, COCO, results([1, 2]) | {"found": results([1, 2])["found"][:1]})


def test_unknown_ids_are_kept_apart(tmp_path):
    found, notes = matched(tmp_path, COCO, results([0, 1, 88], (1, 7)))
    assert found == [[NUT], [("category_id 7", BOLT[1])], []]
    assert "image_id 88" in notes[-1]


def test_numbers_that_nothing_defines_are_refused(tmp_path):
    with pytest.raises(DatasetError, match="give the COCO annotation file"):
        matched(tmp_path, YOLO, results([70, 80]))


@pytest.mark.parametrize("folder", ["found", "found/labels"])
@pytest.mark.parametrize("ending", [" 0.9\n", " 0.9 1\n"])
def test_a_folder_of_yolo_text(tmp_path, folder, ending):
    files = {f"{folder}/{name}": rows.replace("\n", ending) for name, rows in ROWS.items()}
    assert matched(tmp_path, YOLO, files) == (PERFECT, [])
    assert is_detections(tmp_path / "found")
    assert not is_detections(write(tmp_path / "found", {"model.json": "{}"}))


@pytest.mark.parametrize(
    ("labels", "message"), [(YOLO, "line 1: it has no confidence"), (COCO, "classes.txt")]
)
def test_yolo_text_needs_confidences_and_class_names(tmp_path, labels, message):
    with pytest.raises(DatasetError, match=message):
        matched(tmp_path, labels, {"found/0001.txt": NUT_ROW})

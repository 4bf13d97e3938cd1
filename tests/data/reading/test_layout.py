import pytest

from partsight._utils.guard import Kind, guard_outputs
from partsight.data.reading.layout import places_of
from partsight.errors import PartsightError
from tests.data.label_sets import CLASSES, NUT, NUT_ROW, PHOTO, coco, voc, write

TRUTH = coco({"a.jpg": [NUT]})
FILES = {
    **{f"{folder}/a.jpg": PHOTO for folder in ("voc/JPEGImages", "yolo/images", "coco/images", "home/shots")},
    "voc/Annotations/a.xml": voc(NUT),
    "yolo/labels/a.txt": NUT_ROW,
    "yolo/classes.txt": CLASSES,
    **dict.fromkeys(("coco/all.json", "home/all.json", "home/other.json"), TRUTH),
    "home/scores.json": {"ap": 50, "images": 1},
    "home/labels/a.txt": NUT_ROW,
}


def guard(root, target, source, images):
    inputs = places_of(root / source, images and root / images)
    return guard_outputs((root / target, Kind("anything", lambda _: True, is_folder=True)), inputs=inputs)


@pytest.fixture(autouse=True)
def _sets(tmp_path, monkeypatch):
    write(tmp_path, FILES)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))


@pytest.mark.parametrize(
    ("source", "images", "target"),
    [
        ("yolo", None, "yolo/new/out"),
        ("yolo/labels", None, "yolo/classes.txt"),
        ("yolo/images", None, "yolo/labels/a.txt"),
        ("yolo/classes.txt", None, "yolo/out"),
        ("yolo/labels", "home/shots", "yolo/classes.txt"),
        ("voc/Annotations", "voc/JPEGImages", "voc/out"),
        ("coco/all.json", None, "coco/out"),
        ("home/all.json", "coco/images", "home/all.json"),
        ("home/all.json", "coco/images", "home/other.json"),
        ("home/all.json", "coco/images", "coco/images/out"),
    ],
)
def test_what_is_inside_a_set(tmp_path, source, images, target):
    with pytest.raises(PartsightError, match="is an input"):
        guard(tmp_path, target, source, images)


@pytest.mark.parametrize(
    ("source", "images", "target"),
    [
        ("yolo", None, "yolo-out"),
        ("home/all.json", "coco/images", "home/model"),
        ("home/all.json", "home/shots", "home/model"),
        ("home/all.json", "home/shots", "home/scores.json"),
        ("home/labels", "home/shots", "home/model"),
        ("yolo/labels", "home/shots", "yolo/model"),
    ],
)
def test_a_general_folder_is_not_part_of_a_set(tmp_path, source, images, target):
    assert guard(tmp_path, target, source, images) is None

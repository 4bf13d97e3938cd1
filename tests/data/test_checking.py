import json
from dataclasses import replace

import pytest

from partsight.data.checking import Member, SplitFacts, check_dataset
from partsight.data.dataset import Dataset, Note
from tests.data.photographs import PhotoSet, scene


@pytest.fixture
def photos(tmp_path):
    return PhotoSet(tmp_path)


def test_counts_and_sizes(photos):
    photos.add("a.jpg", scene(0), [[0, 0, 10, 10], [50, 50, 60, 90], [9, 9, 12, 12]], [0, 0, 1], "train")
    photos.add("b.jpg", scene(1), [[0, 0, 60, 60]], [0], "val")
    photos.add("c.jpg", scene(2, 96, 48), split="val")
    notes = (
        Note("boxes clipped", "a.txt:1"),
        Note("images left out", "d.jpg"),
        Note("boxes clipped", "a.txt:2"),
    )
    findings = check_dataset(replace(photos.dataset(), notes=notes))

    nut, bolt, washer = findings.classes
    assert (nut.objects, nut.images, nut.by_split) == (3, 2, {"train": 2, "val": 1})
    assert [nut.size_px[percentile] for percentile in (0, 50, 100)] == [10, 20, 60]
    assert (bolt.objects, washer.objects, washer.size_px) == (1, 0, {})
    assert (findings.images, findings.objects, findings.good_parts) == (3, 4, 1)
    assert findings.splits == [SplitFacts("train", 1, 3, 0), SplitFacts("val", 2, 1, 1)]
    assert findings.image_sizes == {"256x192": 2, "96x48": 1}
    assert findings.notes == {"boxes clipped": ["a.txt:1", "a.txt:2"], "images left out": ["d.jpg"]}
    assert json.loads(json.dumps(findings.to_json()))["classes"][0]["size_px"]["50"] == 20


def test_only_what_crosses_splits_is_a_fault(photos):
    for name, seed, split in [("a1", 0, "train"), ("b1", 0, "test"), ("c1", 1, "train"), ("c2", 1, None)]:
        photos.add_photograph(f"{name}.jpg", seed, split=split)
    photos.add_photograph("c3.jpg", 2, split="val")
    findings = check_dataset(photos.dataset(), group="^.")
    assert (findings.photographs, len(findings.duplicates)) == (3, 2)
    assert findings.duplicates_across_splits == [[Member("a1.jpg", "train"), Member("b1.jpg", "test")]]
    assert [[it.image for it in lot] for lot in findings.lots_across_splits] == [
        ["c1.jpg", "c2.jpg", "c3.jpg"]
    ]


def test_frames_across_a_cut_are_listed(photos):
    photos.add_video("", seed=0, frames=30, splits=["train"] * 20 + ["val"] * 10)
    pairs = [(one.image, other.image) for one, other in check_dataset(photos.dataset()).frames_across_splits]
    assert pairs == [("18.jpg", "20.jpg"), ("19.jpg", "20.jpg"), ("19.jpg", "21.jpg")]


def test_names_that_differ_by_accident():
    classes = ("hex nut", "Hex_Nut", "hexnut ", "bolt", "M3-10", "M-310", "\uff4d3-10", "é", "e\u0301")
    assert check_dataset(Dataset(classes, (), "test")).similar_class_names == [
        ["hex nut", "Hex_Nut", "hexnut "],
        ["M3-10", "\uff4d3-10"],
        ["é", "e\u0301"],
    ]


def test_copies_do_not_make_a_rare_class_common(photos):
    for number in range(10):
        photos.add_photograph(f"nut{number}.jpg", number, labels=[0])
        photos.add_photograph(f"bolt{number}.jpg", 20 + number // 2, labels=[1, 1])
    assert check_dataset(photos.dataset()).rare_classes == ["bolt", "washer"]

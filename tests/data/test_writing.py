import json
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.data.reading import read_dataset, read_pieces
from partsight.data.writing import write_dataset
from partsight.errors import DatasetError, PartsightError
from tests.data.label_sets import BOLT, NUT, PHOTO, objects, photo, write

FORMATS = ["voc", "yolo", "coco", "labelme"]
AWKWARD_NAMES = ["a", "A", "a.png", "classes", "train", "con", "부품 1", "x/a", "../a", "a%20b", "a:b?", ".a"]
AWKWARD_CLASSES = ["nut", "Nut", "no", "010", "螺母", "M6 <bolt> & 'co'", "a: b", "#1", "0"]


def sample(path, name, rows, split=None):
    """Rows are label, left, top, right, bottom."""
    rows = np.array(rows, float).reshape(-1, 5)
    boxes, neither = rows[:, 1:], np.zeros(len(rows), bool)
    return Sample(path, name, 160, 100, boxes, rows[:, 0].astype(int), neither, neither, areas(boxes), split)


@pytest.fixture
def dataset(tmp_path):
    write(tmp_path, {"shots/a.jpg": PHOTO, "shots/night/a.jpg": PHOTO, "shots/night/a.png": PHOTO})
    rows = {"a.jpg": [[0, *NUT[1]], [1, *BOLT[1]]], "night/a.jpg": [[1, *BOLT[1]]], "night/a.png": []}
    samples = tuple(sample(tmp_path / "shots" / name, name, rows[name]) for name in rows)
    return Dataset(("nut", "bolt"), samples, "made up")


def boxes_of(number):
    corners = st.tuples(st.integers(0, 2), number(1, 100), number(0, 60), number(1, 60), number(1, 40))
    return corners.map(lambda row: (*row[:3], row[1] + row[3], row[2] + row[4]))


IMAGES = st.tuples(
    st.sampled_from(AWKWARD_NAMES),
    st.lists(boxes_of(st.integers), max_size=3) | st.lists(boxes_of(st.floats), max_size=3),
    st.sampled_from(["train", "val", "test", None]),
)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=25)
@given(images=st.lists(IMAGES, min_size=1, max_size=5), classes=st.permutations(AWKWARD_CLASSES))
def test_what_is_written_reads_back_the_same(format, images, classes):
    with TemporaryDirectory() as folder:
        photos = {f"{number}.jpg": photo(shade=40 * number) for number in range(len(images))}
        frames = write(Path(folder, "shots"), photos)
        samples = [
            sample(frames / file, f"{name}.jpg", rows, split)
            for file, (name, rows, split) in zip(photos, images, strict=True)
        ]
        losses = write_dataset(Dataset(tuple(classes[:3]), tuple(samples), ""), Path(folder, "out"), format)
        again = read_dataset(Path(folder, "out"))

        by_image = {each.path.read_bytes(): each for each in again.samples}
        assert len(again) == len(samples)
        assert again.notes == ()
        for before in samples:
            after = by_image[before.path.read_bytes()]
            np.testing.assert_allclose(after.boxes, before.boxes, atol=0.01)
            assert [again.classes[n] for n in after.labels] == [classes[n] for n in before.labels]
            becomes_train = before.split is None and any("gives them as train" in loss for loss in losses)
            assert after.split == ("train" if becomes_train else before.split)


@pytest.mark.parametrize("format", FORMATS)
def test_labels_alone_read_back_beside_their_images(tmp_path, dataset, format):
    write_dataset(dataset, tmp_path / "out", format, copy_images=False)
    assert not [path for path in (tmp_path / "out").rglob("*") if path.suffix in (".jpg", ".png")]
    again = read_dataset(tmp_path / "out", images=tmp_path / "shots")
    assert [each.path for each in again.samples] == [each.path for each in dataset.samples]
    assert list(objects(again).values()) == list(objects(dataset).values())


def test_labelme_files_point_at_the_real_images(tmp_path, dataset):
    write_dataset(dataset, tmp_path / "out", "labelme", copy_images=False)
    files = sorted((tmp_path / "out").rglob("*.json"))
    reached = {(path.parent / json.loads(path.read_bytes())["imagePath"]).resolve() for path in files}
    assert reached == {each.path.resolve() for each in dataset.samples}


@pytest.mark.parametrize("copy_images", [True, False])
@pytest.mark.parametrize("format", FORMATS)
def test_no_name_escapes_the_folder(tmp_path, dataset, format, copy_images):
    names = ["../one.jpg", str(tmp_path / "two.jpg"), "..\\..\\C:three.jpg"]
    hostile = dataset.with_samples(
        replace(each, name=name) for each, name in zip(dataset.samples, names, strict=True)
    )
    write_dataset(hostile, tmp_path / "new/out", format, copy_images=copy_images)
    assert {path.name for path in tmp_path.iterdir()} == {"shots", "new"}
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["out"]


def test_nothing_is_written_over_or_into_the_source(tmp_path, dataset):
    write(tmp_path, {"out/mine.txt": "keep"})
    with pytest.raises(PartsightError, match="there already"):
        write_dataset(dataset, tmp_path / "out", "voc")
    with pytest.raises(PartsightError, match="is an input"):
        write_dataset(dataset, tmp_path / "shots/out", "voc")
    assert (tmp_path / "out/mine.txt").read_text() == "keep"


def test_a_failure_leaves_nothing_behind(tmp_path, dataset):
    dataset.samples[-1].path.unlink()
    with pytest.raises(FileNotFoundError):
        write_dataset(dataset, tmp_path / "out", "yolo")
    assert [path.name for path in tmp_path.iterdir()] == ["shots"]


@pytest.mark.parametrize(
    ("format", "lost", "difficult", "crowd"),
    [
        ("coco", ["difficult"], [True, False], [False, True]),
        ("voc", ["crowd", "mask areas", "washer"], [True, True], [False, False]),
        ("labelme", ["crowd", "mask areas", "washer"], [True, True], [False, False]),
        ("yolo", ["difficult", "crowd", "mask areas", "validation"], [False], [False]),
    ],
)
def test_what_a_format_cannot_hold_is_said(tmp_path, dataset, format, lost, difficult, crowd):
    flags = np.array([True, False])
    rich = replace(dataset.samples[0], difficult=flags, crowd=~flags, areas=np.array([900.0, 1200]))
    losses = write_dataset(Dataset(("nut", "bolt", "washer"), (rich,), ""), tmp_path / "out", format)
    assert all(words in loss for words, loss in zip(lost, losses, strict=True))
    (again,) = read_dataset(tmp_path / "out").samples
    assert (again.difficult.tolist(), again.crowd.tolist()) == (difficult, crowd)


def test_other_tools_find_what_they_expect(tmp_path, dataset):
    write_dataset(dataset, tmp_path / "coco", "coco")
    truth = COCO(tmp_path / "coco/annotations/instances_default.json")
    assert [each["bbox"] for each in truth.imgToAnns[1]] == [[10, 20, 40, 40], [80, 30, 60, 20]]
    write_dataset(dataset, tmp_path / "voc", "voc")
    assert "<xmin>11</xmin>" in (tmp_path / "voc/Annotations/a.xml").read_text()


def test_a_faulty_piece_without_boxes_is_never_written_as_an_empty_label(tmp_path):
    pieces = read_pieces(bad=write(tmp_path / "scrap", {"a.jpg": PHOTO}))
    with pytest.raises(DatasetError, match="would read back as good"):
        write_dataset(pieces, tmp_path / "out", "yolo")


def test_a_file_put_into_the_folder_meanwhile_is_kept(tmp_path, dataset, monkeypatch):
    (tmp_path / "out").mkdir()
    copy = shutil.copyfile
    monkeypatch.setattr(
        shutil, "copyfile", lambda *paths: (write(tmp_path, {"out/mine.txt": "keep"}), copy(*paths))
    )
    write_dataset(dataset, tmp_path / "out", "voc")
    assert (tmp_path / "out/mine.txt").read_text() == "keep"
    assert len(read_dataset(tmp_path / "out")) == len(dataset)

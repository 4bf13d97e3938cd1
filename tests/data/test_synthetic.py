import numpy as np
import pytest
from lxml import etree

from partsight.boxes import intersections
from partsight.data.reading import read_dataset
from partsight.data.synthetic import CLASSES, draw_piece, draw_workpiece_set, parts, tracing
from partsight.errors import DatasetError
from partsight.images import read_rgb

SEED = 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("synthetic") / "set"
    draw_workpiece_set(out, count=15, seed=SEED)
    return out


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_set_is_laid_out_as_voc_2007_and_says_that_it_is_synthetic(folder):
    lists = {path.stem: path.read_text().split() for path in (folder / "ImageSets/Main").iterdir()}
    assert {name: len(stems) for name, stems in lists.items()} == {
        "train": 11,
        "val": 1,
        "trainval": 12,
        "test": 3,
    }
    assert lists["trainval"] == lists["train"] + lists["val"]
    for files in ("JPEGImages/*.jpg", "Annotations/*.xml"):
        assert sorted(path.stem for path in folder.glob(files)) == lists["trainval"] + lists["test"]
    assert "synthetic" in (folder / "README.txt").read_text()


def test_the_files_hold_the_drawn_piece_with_corners_counted_from_one(folder):
    piece = draw_piece((SEED, 0))
    objects = etree.parse(folder / "Annotations/synthetic_000000.xml").findall("object")
    corners = [[int(corner.text) for corner in item.find("bndbox")] for item in objects]
    assert np.array_equal(corners, piece.boxes + np.array([1, 1, 0, 0]))
    assert [item.findtext("name") for item in objects] == [CLASSES[label] for label in piece.labels]
    assert abs(read_rgb(folder / "JPEGImages/synthetic_000000.jpg").astype(int) - piece.rgb).mean() < 3


def test_the_set_reads_back_with_nothing_to_mend_and_one_bare_plate(folder):
    dataset = read_dataset(folder)
    assert dataset.notes == ()
    assert sorted(dataset.classes) == sorted(CLASSES)
    assert sorted(len(set(sample.labels)) for sample in dataset.samples) == [0] + [5] * 14
    for sample in dataset.samples:
        assert (sample.width, sample.height) == (800, 600)
        assert np.count_nonzero(intersections(sample.boxes, sample.boxes)) == len(sample.boxes)


@pytest.mark.parametrize("variant", range(tracing.VARIANTS))
@pytest.mark.parametrize("kind", CLASSES)
def test_every_part_is_30x40_to_60x80_and_fills_its_box_exactly(kind, variant):
    rng = np.random.default_rng(0)
    sizes = np.array([parts.random_size(kind, variant, rng) for _ in range(200)])
    assert (np.sort(sizes) >= (30, 40)).all()
    assert (np.sort(sizes) <= (60, 80)).all()

    width, height = sizes[0].tolist()
    picture = np.full((3, 100, 100), 0.3, np.float32)
    parts.paint(picture, parts.Part(kind, variant, (7, 11, 7 + width, 11 + height)), 0, np.ones(3), rng)
    rows, columns = np.nonzero(abs(picture - 0.3).max(axis=0) > 0.01)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (7, 11, 6 + width, 10 + height)


def test_each_box_lies_on_something_that_the_bare_plate_lacks():
    piece, bare = draw_piece(1), draw_piece(1, bare=True)
    assert bare.boxes.shape == (0, 4)
    change = abs(piece.rgb.astype(int) - bare.rgb).mean(axis=2)
    assert np.median(change) == 0
    for left, top, right, bottom in piece.boxes.astype(int):
        assert change[top:bottom, left:right].mean() > 10


def test_a_seed_repeats_exactly_and_a_new_set_replaces_an_old_one(tmp_path):
    draw_workpiece_set(tmp_path / "a", count=3, seed=1)
    draw_workpiece_set(tmp_path / "b", count=4, seed=2)
    assert not set(contents(tmp_path / "a/JPEGImages").values()) & set(contents(tmp_path / "b").values())
    draw_workpiece_set(tmp_path / "b", count=3, seed=1)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("name", ["JPEGImages/mine.jpg", "README.txt", "ImageSets/Main/train.txt"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(DatasetError, match="would be lost"):
        draw_workpiece_set(tmp_path, count=3)
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_a_photograph_added_to_an_earlier_set_is_not_lost(tmp_path):
    draw_workpiece_set(tmp_path, count=3)
    (tmp_path / "JPEGImages/mine.jpg").write_text("mine")
    with pytest.raises(DatasetError, match=r"mine\.jpg"):
        draw_workpiece_set(tmp_path, count=3)


@pytest.mark.parametrize("request_", [{"count": 2}, {"seed": -1}])
def test_an_impossible_set_is_refused(tmp_path, request_):
    with pytest.raises(DatasetError, match="3 or more"):
        draw_workpiece_set(tmp_path, **request_)

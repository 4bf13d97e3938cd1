import pytest

from partsight.data.reading import read_dataset
from tests.data.label_sets import CLASSES, NUT, NUT_ROW, PHOTO, objects, splits, write

FILES = {"classes.txt": CLASSES, "train/a.jpg": PHOTO, "train/a.txt": NUT_ROW}
FILES |= {"test/b.jpg": PHOTO, "test/b.txt": "", "test/c.jpg": PHOTO}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("format", ["coco", "voc", "YOLO"])
def test_converting_keeps_boxes_and_splits_and_leaves_the_source_alone(cli, tmp_path, format):
    before = contents(data := write(tmp_path / "data", FILES))
    ran = cli("convert", data, tmp_path / "out", "--format", format)
    assert ran.status == 0
    assert "unlabelled images left out: 1" in ran.err
    again = read_dataset(tmp_path / "out")
    assert objects(again) == {"a.jpg": [NUT], "b.jpg": []}
    assert splits(again) == {"a.jpg": "train", "b.jpg": "test"}
    assert contents(data) == before


def test_the_shared_options(cli, tmp_path):
    data = write(tmp_path / "data", FILES | {"test/b.txt": "9 0.5 0.5 0.1 0.1"})
    command = ["convert", data, tmp_path / "out", "--format", "voc", "--split", "test", "--unlabelled-good"]
    ran = cli(*command)
    assert (ran.status, (tmp_path / "out").exists()) == (2, False)
    assert "test/b.txt, line 1" in ran.err
    assert cli(*command, "--skip-bad").status == 0
    assert objects(read_dataset(tmp_path / "out")) == {"c.jpg": []}


@pytest.mark.parametrize("source", ["", "classes.txt"])
def test_the_output_may_not_be_inside_the_data_set(cli, tmp_path, source):
    ran = cli("convert", write(tmp_path, FILES) / source, tmp_path / "out", "--format", "voc")
    assert (ran.status, (tmp_path / "out").exists()) == (2, False)
    assert "inside the data set" in ran.err

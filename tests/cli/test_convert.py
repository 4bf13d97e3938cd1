import pytest

from partsight.data.reading import read_dataset
from tests.data.label_sets import CLASSES, NUT, NUT_ROW, PHOTO, coco, objects, splits, write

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


def outlined_coco():
    document = coco({"a.jpg": [NUT, NUT]})
    document["annotations"][0]["segmentation"] = [[10, 20, 50, 20, 50, 60]]
    return {"all.json": document}


@pytest.mark.parametrize("labels", [{"a.txt": NUT_ROW + "0 0.1 0.2 0.3 0.3 0.1 0.6"}, outlined_coco()])
def test_it_says_that_outlines_are_lost(cli, tmp_path, labels):
    data = write(tmp_path / "data", {"a.jpg": PHOTO, **labels})
    ran = cli("convert", data, tmp_path / "out", "--format", "coco")
    assert "key points of 1 object are lost" in " ".join(ran.out.split())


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
    assert "is an input" in ran.err

import numpy as np
import pytest
from PIL import Image

from partsight.data.merging import merge
from partsight.data.reading import read_pieces
from partsight.data.splitting import split_for_training
from partsight.errors import DatasetError
from tests.data.label_sets import (
    NUT,
    NUT_ROW,
    PHOTO,
    coco,
    cvat,
    encoded,
    labelme,
    notes,
    objects,
    photo,
    read,
    voc,
    write,
)


def truths(dataset):
    return {sample.name: sample.truth for sample in dataset.samples}


def test_each_folder_states_the_truth_of_its_pieces(tmp_path):
    write(tmp_path, dict.fromkeys(["day/a.jpg", "night/a.jpg", "scrap/b.jpg"], PHOTO))
    pieces = read_pieces([tmp_path / "day", str(tmp_path / "night"), tmp_path / "day"], tmp_path / "scrap")
    assert truths(pieces) == {"day/a.jpg": "good", "night/a.jpg": "good", "b.jpg": "faulty"}
    assert not any(sample.labelled for sample in pieces.samples)


def test_an_inner_folder_speaks_for_its_own_pieces(tmp_path):
    write(tmp_path, dict.fromkeys(["good/a.jpg", "scratch/b.jpg"], PHOTO))
    assert truths(read_pieces(tmp_path / "good", tmp_path)) == {"a.jpg": "good", "b.jpg": "faulty"}


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ([], ["lot"], "given as --bad, but holds a folder named 'OK'"),
        (["lot"], [], "given as --good, but holds a folder named 'NG'"),
        (["kinds"], [], "holds 'dent' beside a folder of good pieces"),
        (["lot/OK"], ["lot/NG/../OK"], "both --good and --bad"),
        ([], ["test/dent"], "in a test split"),
        ([], ["nowhere"], "not a folder with images"),
        ([], [], "no pieces"),
    ],
)
def test_a_doubtful_truth_is_refused(tmp_path, good, bad, message):
    write(tmp_path, dict.fromkeys(["lot/OK/a.jpg", "lot/NG/b.jpg", "test/dent/c.jpg"], PHOTO))
    write(tmp_path, dict.fromkeys(["kinds/good/a.jpg", "kinds/dent/b.jpg"], PHOTO))
    with pytest.raises(DatasetError, match=message):
        read_pieces([tmp_path / name for name in good], [tmp_path / name for name in bad])


@pytest.mark.parametrize("order", [1, -1])
def test_an_image_in_both_kinds_of_set_has_its_boxes_and_its_truth(tmp_path, order):
    labelled = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT)})
    both = merge([labelled, read_pieces(bad=tmp_path)][::order])
    assert (objects(both), truths(both)) == ({"a.jpg": [NUT]}, {"a.jpg": "faulty"})
    assert both.samples[0].labelled


def test_only_a_statement_makes_a_piece_good(tmp_path):
    files = {"a.jpg": PHOTO, "a.xml": voc(NUT), "b.jpg": PHOTO, "b.xml": voc(), "c.jpg": PHOTO}
    dataset = read(tmp_path, files, unlabelled_good=True)
    assert truths(dataset) == {"a.jpg": None, "b.jpg": None, "c.jpg": "good"}
    with pytest.raises(DatasetError, match="both a good and a faulty piece"):
        merge([dataset, read_pieces(bad=tmp_path)])


def marks(dataset):
    return {sample.name: sample.marks.round(2).tolist() for sample in dataset.samples}


def mask(shade=255, scale=1):
    pixels = np.zeros((100, 160), np.uint8)
    pixels[20:60, 10:50] = shade
    return encoded(Image.fromarray(pixels[::scale, ::scale]), "PNG")


def tap(*points):
    return {"label": "here", "shape_type": "point", "points": points}


MARKED = {
    "mvtec": ({"ground_truth/dent/a_mask.png": mask(), "ground_truth/dent/b_mask.png": mask(0)}, [NUT[1]]),
    "small mask beside": ({"dent/a_mask.png": mask(scale=2)}, [NUT[1]]),
    "voc": ({"dent/a.xml": voc(NUT, ("__ignore__", [0, 0, 9, 9]))}, [NUT[1]]),
    "yolo": ({"dent/a.txt": NUT_ROW}, [NUT[1]]),
    "coco of a larger set": ({"all.json": coco({"a.jpg": [NUT], "gone.jpg": [NUT]})}, [NUT[1]]),
    "labelme point": ({"dent/a.json": labelme(tap([5, 7]))}, [[5, 7, 5, 7]]),
    "cvat points": (
        {"all.xml": cvat('<image name="a.jpg"><points label="nut" points="5,7;30,9"/></image>')},
        [[5, 7, 5, 7], [30, 9, 30, 9]],
    ),
    "two kinds": ({"dent/a.json": labelme(tap([5, 7])), "dent/a_gt.png": mask()}, [[5, 7, 5, 7], NUT[1]]),
    "no labels": ({"dent/a.json": {"exposure": 3}, "dent/a.txt": "dent on the left"}, []),
}


@pytest.mark.parametrize("kind", MARKED)
def test_labels_of_faulty_pieces_are_marks_and_no_objects(tmp_path, kind):
    files, expected = MARKED[kind]
    pieces = read_pieces(bad=write(tmp_path, {"dent/a.jpg": PHOTO, "dent/b.jpg": PHOTO, **files}))
    assert marks(pieces) == {"a.jpg": expected, "b.jpg": []}
    assert (objects(pieces), pieces.classes) == ({"a.jpg": [], "b.jpg": []}, ())
    for sample in pieces.samples:
        assert (sample.marks.shape[1], sample.marks.dtype, sample.labelled) == (4, np.float64, False)


def test_marks_are_not_sought_outside_the_folder(tmp_path):
    write(tmp_path, {"train/dent/a.jpg": PHOTO, "ground_truth/dent/a_mask.png": mask()})
    assert marks(read_pieces(bad=tmp_path / "train/dent")) == {"a.jpg": []}
    assert marks(read_pieces(bad=tmp_path / "train")) == {"a.jpg": []}
    assert marks(read_pieces(bad=[tmp_path / "train/dent", tmp_path])) == {"a.jpg": [NUT[1]]}


def test_a_point_is_turned_upright_with_its_photograph(tmp_path):
    write(tmp_path, {"a.jpg": photo(orientation=6), "a.json": labelme(tap([150, 7]))})
    assert marks(read_pieces(bad=tmp_path)) == {"a.jpg": [[93, 150, 93, 150]]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"shapes": ['),
        ("a.json", labelme(tap([5]))),
        ("a.json", labelme(tap([900, 7]))),
        ("a_mask.png", mask()[:60]),
    ],
    ids=["cut", "half a point", "stray point", "cut mask"],
)
def test_damaged_marks_stop_only_training(tmp_path, name, content):
    write(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, name: content})
    with pytest.raises(DatasetError, match=f"(?s){name}.*--skip-bad"):
        read_pieces(bad=tmp_path)
    assert notes(read_pieces(bad=tmp_path, skip_bad=True)) == {"bad images or label files skipped": 1}
    assert marks(read_pieces(bad=tmp_path, to_train=False)) == {"a.jpg": [], "b.jpg": []}


def test_masks_that_lost_their_photographs_are_no_pieces(tmp_path):
    write(tmp_path, {"a.jpg": PHOTO, **{f"{stem}_mask.png": mask() for stem in "abc"}})
    assert marks(read_pieces(bad=tmp_path, skip_bad=True)) == {"a.jpg": [NUT[1]]}


@pytest.mark.parametrize("order", [1, -1])
def test_marks_survive_merging_and_splitting(tmp_path, order):
    labelled = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT)})
    both = merge([labelled, read_pieces(bad=tmp_path)][::order])
    assert marks(split_for_training(both).train) == {"a.jpg": [NUT[1]]}

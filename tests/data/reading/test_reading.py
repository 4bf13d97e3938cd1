import unicodedata

import numpy as np
import pytest
from PIL import Image

from partsight.data.reading import read_dataset, read_pieces
from partsight.errors import DatasetError
from tests.data.label_sets import (
    BOLT,
    BOLT_ROW,
    CLASSES,
    NUT,
    NUT_ROW,
    PHOTO,
    coco,
    encoded,
    labelme,
    notes,
    objects,
    photo,
    read,
    refusal,
    splits,
    voc,
    write,
)

ONE_GOOD_FILE = {"classes.txt": CLASSES, "a.jpg": PHOTO, "a.txt": NUT_ROW}
FAULTY = ONE_GOOD_FILE | {
    "b.jpg": PHOTO,
    "b.txt": f"1 50 50 20 80\n{NUT_ROW}7 0.5 0.5 0.1 0.1",
    "c.jpg": PHOTO[:-40],
    "c.txt": NUT_ROW,
    "d.txt": NUT_ROW,
}


def test_one_message_names_every_bad_file_and_line(tmp_path):
    message = refusal(tmp_path, FAULTY)
    for words in (
        "4 faults",
        "b.txt, line 1",
        "b.txt, line 3",
        "c.jpg",
        "d.txt: its image is missing",
        "--skip-bad",
    ):
        assert words in message


def test_skipping_leaves_out_whole_images_and_never_calls_them_good(tmp_path):
    dataset = read(tmp_path, FAULTY, skip_bad=True, unlabelled_good=True)
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert notes(dataset) == {"bad images or label files skipped": 3}


def test_images_of_a_skipped_coco_file_are_not_good_parts(tmp_path):
    files = {"a.jpg": PHOTO, "b.jpg": PHOTO, "one.json": coco({"a.jpg": [NUT]}), "two.json": '{"images": ['}
    assert "two.json" in refusal(tmp_path, files)
    assert list(objects(read(tmp_path, files, skip_bad=True, unlabelled_good=True))) == ["a.jpg"]


@pytest.mark.parametrize("images", [None, "images"])
def test_images_of_the_other_annotation_files_are_not_good_parts(tmp_path, images):
    files = {f"images/{stem}.jpg": PHOTO for stem in "abc"}
    files |= {"ann/one.json": coco({"a.jpg": [NUT]}), "ann/two.json": coco({"b.jpg": [BOLT]})}
    options = {"source": "ann/one.json", "images": images and tmp_path / images, "unlabelled_good": True}
    assert objects(read(tmp_path, files, **options)) == {"a.jpg": [NUT], "c.jpg": []}
    assert objects(read(tmp_path, {"ann/two.json": '{"images": ['}, **options)) == {"a.jpg": [NUT]}


def test_an_empty_file_is_a_good_part_and_a_missing_one_only_when_told(tmp_path):
    files = ONE_GOOD_FILE | {"b.jpg": PHOTO, "b.txt": "", "c.jpg": PHOTO}
    dataset = read(tmp_path, files)
    assert objects(dataset) == {"a.jpg": [NUT], "b.jpg": []}
    assert notes(dataset) == {"unlabelled images left out": 1}
    assert objects(read(tmp_path, files, unlabelled_good=True))["c.jpg"] == []


@pytest.mark.parametrize(
    ("image", "label_file"),
    [
        ("lot.2024.05.01.jpg", "lot.2024.05.01.txt"),
        ("IMG_1.JPG", "img_1.TXT"),
        (unicodedata.normalize("NFD", "부품 é.jpg"), "부품 é.txt"),
        ("a.jpg", "a.jpg.txt"),
        ("part 1.jpg", "0a1b2c3d__part%201.txt"),
        ("0a1b2c3d-a.jpg", "0a1b2c3d-a.txt"),
    ],
)
def test_a_label_file_finds_the_image_with_its_stem(tmp_path, image, label_file):
    files = {"classes.txt": CLASSES, f"images/{image}": PHOTO, f"labels/{label_file}": NUT_ROW}
    assert list(objects(read(tmp_path, files)).values()) == [[NUT]]


def test_the_name_inside_a_label_file_only_breaks_ties(tmp_path):
    files = {"a.jpg": PHOTO, "a.png": PHOTO, "b.jpg": PHOTO}
    files |= {"a.xml": voc(NUT, filename="a.png"), "b.xml": voc(BOLT, filename="a.jpg")}
    assert objects(read(tmp_path, files)) == {"a.png": [NUT], "b.jpg": [BOLT]}
    assert refusal(tmp_path, {"a.xml": voc(NUT)}).count("these labels may be for") == 1


@pytest.mark.parametrize("pattern", ["{lot}/{kind}", "{kind}/{lot}", "{lot}", "{kind}_v2/{lot}"])
def test_namesakes_in_different_folders_stay_apart(tmp_path, pattern):
    files = {"classes.txt": CLASSES}
    for lot, row in [("mon", NUT_ROW), ("tue", BOLT_ROW)]:
        files[pattern.format(lot=lot, kind="images") + "/a.jpg"] = PHOTO
        files[pattern.format(lot=lot, kind="labels") + "/a.txt"] = row
    found = objects(read(tmp_path, files))
    assert {name.split("/")[0]: found[name] for name in found} == {"mon": [NUT], "tue": [BOLT]}


def test_labels_that_lost_their_image_do_not_take_a_namesake(tmp_path):
    files = {"mon/a.xml": voc(NUT), "tue/a.jpg": PHOTO}
    files |= {
        f"{lot}/b.{suffix}": data
        for lot in ("mon", "tue")
        for suffix, data in [("jpg", PHOTO), ("xml", voc())]
    }
    assert "mon/a.xml: its image is missing" in refusal(tmp_path, files)


@pytest.mark.parametrize(
    ("labels", "images"), [("defect/", "defect/"), ("", ""), ("Annotations/defect/", "images/defect/")]
)
def test_nor_do_they_take_an_unlabelled_good_part(tmp_path, labels, images):
    files = {f"{labels}1.xml": voc(NUT), f"{labels}2.xml": voc(NUT), f"{images}2.jpg": PHOTO}
    assert "1.xml: its image is missing" in refusal(tmp_path, files | {"good/1.jpg": PHOTO})


@pytest.mark.parametrize(("images", "labels"), [("_images", "_labels"), ("Images", "Labels"), ("", "_truth")])
def test_folders_named_after_split_and_contents_are_paired(tmp_path, images, labels):
    files = {"classes.txt": CLASSES}
    for split, row in [("train", NUT_ROW), ("test", BOLT_ROW)]:
        files |= {f"{split}{images}/001.jpg": PHOTO, f"{split}{labels}/001.txt": row}
    dataset = read(tmp_path, files)
    assert dict(zip(splits(dataset).values(), objects(dataset).values(), strict=True)) == {
        "train": [NUT],
        "test": [BOLT],
    }


@pytest.mark.parametrize(
    "labels", [{"Annotations/a.xml": voc(NUT)}, {"labels/a.txt": NUT_ROW, "obj.names": "nut"}]
)
def test_a_cameras_calibration_is_not_labels(tmp_path, labels):
    files = {"images/a.jpg": PHOTO, "calibration.txt": "-0.28 0.07 0.001 0.002 0.0", **labels}
    files["camera.yml"] = "%YAML:1.0\n---\nmatrix: !!opencv-matrix\n  rows: 3"
    dataset = read(tmp_path, files)
    assert (objects(dataset), dataset.notes) == ({"a.jpg": [NUT]}, ())


def test_litter_is_passed_over(tmp_path):
    litter = {
        "._a.xml": b"\0\5",
        "._a.jpg": b"\0\5",
        "__MACOSX/a.xml": b"\0\5",
        ".ipynb_checkpoints/a.xml": voc(),
    }
    litter |= {
        "a.txt": "exposure: 3 ms",
        "a.json": {"gain": 2},
        "settings.xml": "<camera/>",
        "Thumbs.db": b"\0",
    }
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT), **litter})
    assert (objects(dataset), dataset.notes) == ({"a.jpg": [NUT]}, ())


def test_linked_folders_are_read_once(tmp_path):
    write(tmp_path, {"shots/a.jpg": PHOTO, "set/Annotations/a.xml": voc(NUT)})
    try:
        for link, target in [("JPEGImages", "shots"), ("images", "shots"), ("loop", "set")]:
            (tmp_path / "set" / link).symlink_to(tmp_path / target, target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    assert objects(read_dataset(tmp_path / "set")) == {"a.jpg": [NUT]}


@pytest.mark.parametrize(
    "others",
    [
        {"labels/a.txt": NUT_ROW, "labels/b.txt": "", "classes.txt": CLASSES},
        {"truth.json": coco({"a.jpg": [NUT], "b.jpg": []})},
        {"marked/a.json": labelme(NUT), "marked/b.json": labelme()},
        {"second/a.xml": voc(NUT), "second/b.xml": voc()},
    ],
)
def test_several_sets_are_refused_with_choices_that_work(tmp_path, others):
    files = {"JPEGImages/a.jpg": PHOTO, "JPEGImages/b.jpg": PHOTO}
    files |= {"Annotations/a.xml": voc(NUT), "Annotations/b.xml": voc()}
    heading, *lines = refusal(tmp_path, files | others).splitlines()
    assert "several sets" in heading
    assert len(lines) == 2
    for line in lines:
        source, _, images = line.strip().rpartition("  (")[0].partition(" --images ")
        assert objects(read_dataset(source, images=images or None)) == {"a.jpg": [NUT], "b.jpg": []}


@pytest.mark.parametrize(
    "others",
    [
        {"a.txt": NUT_ROW, "b.txt": ""},
        {"a.json": labelme(NUT), "b.json": labelme(), "all.json": coco({"a.jpg": [NUT], "b.jpg": []})},
    ],
)
def test_sets_side_by_side_in_one_folder_can_each_be_chosen(tmp_path, others):
    files = {"a.jpg": PHOTO, "b.jpg": PHOTO, "a.xml": voc(NUT), "b.xml": voc(), **others}
    choices = [line.strip().rpartition("  (") for line in refusal(tmp_path, files).splitlines()[1:]]
    assert len(choices) == len(others)
    for source, _, format in choices:
        dataset = read_dataset(source)
        assert [each.boxes.round(2).tolist() for each in dataset.samples] == [[NUT[1]], []]
        assert f"{dataset.format})" == format


def test_images_elsewhere(tmp_path):
    files = {"shots/a.jpg": PHOTO, "marked/a.xml": voc(NUT)}
    assert "--images" in refusal(tmp_path, files, "marked")
    assert objects(read(tmp_path, files, "marked", images=tmp_path / "shots")) == {"a.jpg": [NUT]}


@pytest.mark.parametrize(
    ("source", "words"), [("nowhere", "does not exist"), ("set.zip", "unpack"), ("", "holds no labels")]
)
def test_what_is_not_a_data_set_is_said_so(tmp_path, source, words):
    assert words in refusal(tmp_path, {"set.zip": b"PK", "a.jpg": PHOTO}, source)


def test_the_bit_depth_is_the_deepest_images(tmp_path):
    deep = encoded(Image.fromarray(np.full((100, 160), 3000, np.uint16)), "PNG")
    assert read(tmp_path, ONE_GOOD_FILE | {"b.png": deep, "b.txt": ""}).bit_depth == 12


def deep_files(*brightest):
    images = (encoded(Image.fromarray(np.full((100, 160), value, np.uint16)), "PNG") for value in brightest)
    return {
        f"{number}{suffix}": data
        for number, image in enumerate(images)
        for suffix, data in [(".png", image), (".txt", NUT_ROW)]
    }


def test_one_full_range_image_does_not_darken_the_rest(tmp_path):
    assert "3.png: it uses 16 bits and the other images 12" in refusal(
        tmp_path, deep_files(900, 3000, 4000, 60000)
    )
    dataset = read(tmp_path, {}, skip_bad=True)
    assert (len(dataset), dataset.bit_depth) == (3, 12)


@pytest.mark.parametrize("brightest", [(900, 50000, 60000), (3000, 3000, 3000, 9000, 60000)])
def test_dark_and_bright_images_of_one_camera_are_one_set(tmp_path, brightest):
    assert read(tmp_path, deep_files(*brightest)).bit_depth == 16


def test_good_parts(tmp_path):
    write(tmp_path, {"mon/a.jpg": PHOTO, "tue/a.jpg": photo((30, 20)), "cut.jpg": PHOTO[:-40]})
    with pytest.raises(DatasetError, match=r"cut\.jpg"):
        read_pieces(tmp_path)
    dataset = read_pieces(tmp_path, classes=["nut"], skip_bad=True)
    assert (objects(dataset), dataset.classes) == ({"mon/a.jpg": [], "tue/a.jpg": []}, ("nut",))


def test_labelled_objects_do_not_pass_as_good_parts(tmp_path):
    with pytest.raises(DatasetError, match=r"a\.txt marks objects"):
        read_pieces(write(tmp_path, ONE_GOOD_FILE))


@pytest.mark.parametrize(
    "labels",
    [
        {"a.xml": voc(), "a.txt": NUT_ROW},
        {"a.txt": "0 50 50 20 80"},
        {"a.txt": "0 0.5 0.5"},
        {"a.xml": voc(NUT)[:-30]},
        {"a.json": labelme({"label": "nut", "shape_type": "point", "points": [[5, 5]]})},
    ],
)
def test_nor_do_labels_that_are_faulty_or_in_several_sets(tmp_path, labels):
    with pytest.raises(DatasetError, match=r"marks? objects"):
        read_pieces(write(tmp_path, {"a.jpg": PHOTO, **labels}))


def test_good_parts_may_have_empty_labels_and_notes(tmp_path):
    files = {"a.jpg": PHOTO, "a.xml": "", "a.txt": "exposure: 3 ms", "a.json": {"gain": 2}}
    assert objects(read_pieces(write(tmp_path, files))) == {"a.jpg": []}


def test_good_parts_keep_their_test_split(tmp_path):
    write(tmp_path, {"train/a.jpg": PHOTO, "val/b.jpg": PHOTO, "test/c.jpg": PHOTO})
    assert splits(read_pieces(tmp_path)) == {"a.jpg": None, "b.jpg": None, "c.jpg": "test"}


@pytest.mark.parametrize("folder", ["test/good", "test/good/images", "good/test", "good_test"])
def test_good_parts_that_are_all_for_testing_are_refused(tmp_path, folder):
    with pytest.raises(DatasetError, match="in a test split"):
        read_pieces(write(tmp_path / folder, {"a.jpg": PHOTO}))


def test_a_name_in_very_many_folders_needs_its_path(tmp_path):
    images = {f"lot{number}/camera/a.jpg": PHOTO for number in range(101)}
    dataset = read(tmp_path, images | {"all.json": coco({"D:/shots/lot7/camera/a.jpg": [NUT]})})
    assert dataset.samples[0].path == tmp_path / "lot7/camera/a.jpg"
    assert "more than 100 images" in refusal(tmp_path, {"all.json": coco({"a.jpg": [NUT]})})

import unicodedata

import numpy as np
import pytest
from PIL import Image

from partsight.data.reading import read_dataset, read_good_parts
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


def test_good_parts(tmp_path):
    write(tmp_path, {"mon/a.jpg": PHOTO, "tue/a.jpg": photo((30, 20)), "cut.jpg": PHOTO[:-40]})
    with pytest.raises(DatasetError, match=r"cut\.jpg"):
        read_good_parts(tmp_path, ("nut",))
    dataset = read_good_parts(tmp_path, ("nut",), skip_bad=True)
    assert (objects(dataset), dataset.classes) == ({"mon/a.jpg": [], "tue/a.jpg": []}, ("nut",))


def test_labelled_objects_do_not_pass_as_good_parts(tmp_path):
    with pytest.raises(DatasetError, match=r"a\.txt marks objects"):
        read_good_parts(write(tmp_path, ONE_GOOD_FILE), ("nut",))


def test_a_name_in_very_many_folders_needs_its_path(tmp_path):
    images = {f"lot{number}/camera/a.jpg": PHOTO for number in range(101)}
    dataset = read(tmp_path, images | {"all.json": coco({"D:/shots/lot7/camera/a.jpg": [NUT]})})
    assert dataset.samples[0].path == tmp_path / "lot7/camera/a.jpg"
    assert "more than 100 images" in refusal(tmp_path, {"all.json": coco({"a.jpg": [NUT]})})

import base64

import pytest

from tests.data.label_sets import (
    CLASSES,
    NUT,
    NUT_ROW,
    PHOTO,
    coco,
    labelme,
    notes,
    read,
    refusal,
    splits,
    voc,
)

ALL_THREE = {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}
NAMES = "names: [nut, bolt]\n"


def yolo_files(*stems):
    """A star in a path stands for "images" or "labels"."""
    images = {f"{stem.replace('*', 'images')}.jpg": PHOTO for stem in stems}
    return images | {f"{stem.replace('*', 'labels')}.txt": NUT_ROW for stem in stems}


def voc_files(root, stems, **lists):
    files = {f"{root}/JPEGImages/{stem}.jpg": PHOTO for stem in stems}
    files |= {f"{root}/Annotations/{stem}.xml": voc(NUT) for stem in stems}
    return files | {f"{root}/ImageSets/Main/{name}.txt": text for name, text in lists.items()}


LAYOUTS = {
    "roboflow": yolo_files("train/*/a", "valid/*/b", "test/*/c")
    | {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images\ntest: ../test/images"},
    "ultralytics": yolo_files("*/Training/a", "*/val2017/b", "*/test-dev2017/c"),
    "yaml alone": yolo_files("mon/*/a", "tue/*/b", "wed/*/c")
    | {"data.yaml": NAMES + "train: [mon/images]\nval: C:\\sets\\tue\\images\ntest: /content/wed"},
    "yaml calls test val": yolo_files("train/*/a", "valid/*/b", "test/*/c")
    | {"data.yaml": NAMES + "train: train/images\nval: [valid/images, test/images]"},
    "darknet": yolo_files("obj/a", "obj/b", "obj/c")
    | {"obj.data": "train = data/train.txt\nvalid = data/held.txt", "train.txt": "data/obj/a.jpg"}
    | {"held.txt": "data\\obj\\b.jpg\r\n", "test.txt": "/home/me/obj/c.jpg"},
    "an export in each": yolo_files("train/obj_train_data/a", "val/obj_train_data/b", "test/obj_train_data/c")
    | {"test/train.txt": "data/obj_train_data/c.jpg", "val/train.txt": "data/obj_train_data/b.jpg"},
    "named folders": yolo_files("bolts_train/a", "boltsVal/b", "bolts test/c"),
    "inside a split": yolo_files("train/stress_test/a", "validation/b", "testing/c"),
    "words run together": yolo_files("traindata/a", "valimages/b", "testdataset/c"),
    "lists of label files": yolo_files("*/a", "*/b", "*/c")
    | {"train.txt": "a.txt", "val.txt": "b.XML", "test.txt": "labels/c.txt"},
    "yaml with a path": yolo_files("all/mon/*/a", "all/tue/*/b", "all/wed/*/c")
    | {"data.yaml": NAMES + "path: all/mon\ntrain: images\nval: ../tue/images\ntest: ../wed"},
    "embedded images": {
        f"{stem}.json": labelme(NUT, imageData=base64.b64encode(PHOTO).decode()) for stem in "abc"
    }
    | {"train.txt": "a.jpg", "val.txt": "b.json", "test.txt": "c"},
    "coco files": {f"images/{name}": PHOTO for name in ALL_THREE}
    | {f"pcb_{split}.json": coco({name: [NUT]}) for name, split in ALL_THREE.items()},
    "voc lists": voc_files(".", "abc", trainval="a\r\nb\r\n", val="b.jpg", test="\ufeffc"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_splits(tmp_path, layout):
    assert splits(read(tmp_path, LAYOUTS[layout])) == ALL_THREE
    assert splits(read(tmp_path, {}, split="Validation")) == {"b.jpg": "val"}
    assert set(splits(read(tmp_path, {}, split="trainval"))) == {"a.jpg", "b.jpg"}


@pytest.mark.parametrize(
    ("source", "split"),
    [("train", "train"), ("valid/labels", "val"), ("test", "test"), ("test/images", "test")],
)
def test_one_folder_of_a_set_keeps_its_split_and_the_sets_classes(tmp_path, source, split):
    dataset = read(tmp_path, LAYOUTS["roboflow"], source)
    assert (list(splits(dataset).values()), dataset.classes) == ([split], ("nut", "bolt"))


@pytest.mark.parametrize(
    ("stems", "source", "expected"),
    [
        (["test/mine/*/a"], "test/mine", [None]),
        (["test_rig/a", "line/b"], "", [None, None]),
        (["photos/a", "test_photos/b"], "", [None, "test"]),
        (["bolts/a", "bolts_test/b"], "", [None, "test"]),
        (["contest/a", "trainers/b"], "", [None, None]),
        (["test/obj_train_data/a"], "test", ["test"]),
        (["test/train/a", "test/valid/b"], "test", ["train", "val"]),
        (["test/*/train/a", "test/*/val/b"], "test/images/train", ["train"]),
    ],
)
def test_which_folder_names_count(tmp_path, stems, source, expected):
    assert list(splits(read(tmp_path, yolo_files(*stems), source)).values()) == expected


def test_a_yaml_that_repeats_or_invents_folders_says_nothing(tmp_path):
    described = {"data.yaml": NAMES + "train: images\nval: images\ntest: ../test/images"}
    assert splits(read(tmp_path, yolo_files("*/a") | described)) == {"a.jpg": None}


@pytest.mark.parametrize("entry", ["../customer/images", "../customer/images/val", "/gone/customer/images"])
def test_a_yaml_entry_outside_the_set_claims_nothing_and_is_counted(tmp_path, entry):
    files = yolo_files("set/*/train/a", "set/*/val/b", "customer/*/val/c")
    files["set/data.yaml"] = f"{NAMES}train: images/train\nval: images/val\ntest: {entry}"
    dataset = read(tmp_path, files, "set")
    assert splits(dataset) == {"a.jpg": "train", "b.jpg": "val"}
    assert [note.place for note in dataset.notes] == [f"data.yaml, test: {entry}"]


def test_roboflows_entries_stay_in_the_set_even_with_another_beside_it(tmp_path):
    files = {f"set/{name}": content for name, content in LAYOUTS["roboflow"].items()}
    dataset = read(tmp_path, files | yolo_files("train/*/d"), "set")
    assert (splits(dataset), dataset.notes) == (ALL_THREE, ())


def test_a_list_finds_images_outside_the_folder(tmp_path):
    files = {f"shots/{stem}.jpg": PHOTO for stem in "ab"} | {"marked/test.txt": "b.jpg"}
    files |= {f"marked/{stem}.json": labelme(NUT, imagePath=f"../shots/{stem}.jpg") for stem in "ab"}
    assert splits(read(tmp_path, files, "marked")) == {"a.jpg": None, "b.jpg": "test"}


def test_a_test_list_that_matches_nothing_is_refused(tmp_path):
    assert "test.txt matches an image" in refusal(tmp_path, voc_files(".", ["007", "008"], test="8"))


def test_a_file_that_cannot_be_read_matters_only_if_it_is_a_list(tmp_path):
    files = voc_files(".", "ab") | {"Test report.txt": "Prüfung".encode("cp1252"), "net.data": b"\x80\x81"}
    assert splits(read(tmp_path, files)) == {"a.jpg": None, "b.jpg": None}
    assert "UTF-8" in refusal(tmp_path, {"bolts_test.txt": "b.jpg\nü.jpg".encode("cp1252")})


def test_an_image_in_two_lists_is_never_trained_on(tmp_path):
    dataset = read(tmp_path, voc_files(".", "abc", train="a\nb\nc", val="b", test="c"))
    assert splits(dataset) == ALL_THREE
    assert list(notes(dataset).values()) == [2]


def test_pascal_voc_as_distributed(tmp_path):
    root = "VOCdevkit/VOC2007"
    lists = {"train": "a", "val": "b", "trainval": "a\nb", "test": "c", "nut_test": "a -1\nc  1"}
    files = voc_files(root, "abcd", **lists)
    files |= {f"{root}/SegmentationClass/a.png": PHOTO, f"{root}/ImageSets/Segmentation/test.txt": "a"}
    for source in ("", "VOCdevkit", root, f"{root}/Annotations"):
        dataset = read(tmp_path, files, source, unlabelled_good=True)
        assert splits(dataset) == ALL_THREE
        assert notes(dataset) == {"labelled images left out, as no split lists them": 1}
    assert "Choose from: test, train, trainval, val." in refusal(tmp_path, {}, split="nut_test")

    message = refusal(tmp_path, voc_files("VOCdevkit/VOC2012", "e", train="e"))
    assert f"{tmp_path / 'VOCdevkit' / 'VOC2012'}  (VOC2012)" in message
    assert "VOC2007" in message


def test_a_test_list_alone_leaves_the_rest_for_training(tmp_path):
    assert splits(read(tmp_path, voc_files(".", "ab", test="b"))) == {"a.jpg": None, "b.jpg": "test"}


def test_faults_in_another_split_do_not_stop_this_one(tmp_path):
    files = yolo_files("train/a", "test/c") | {
        "classes.txt": CLASSES,
        "train/a.txt": "9",
        "train/b.txt": NUT_ROW,
    }
    assert splits(read(tmp_path, files, split="test")) == {"c.jpg": "test"}
    assert "2 faults" in refusal(tmp_path, {}, split="train")


def test_a_listed_name_without_an_image_is_counted(tmp_path):
    dataset = read(tmp_path, voc_files(".", ["007", "008"], train="007", test="8"))
    assert splits(dataset) == {"007.jpg": "train"}
    assert "ImageSets/Main/test.txt, line 1" in [note.place for note in dataset.notes]

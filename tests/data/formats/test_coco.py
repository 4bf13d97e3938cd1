import pytest

from tests.data.label_sets import BOLT, NUT, PHOTO, coco, objects, read, refusal, splits


def changed(**fields):
    document = coco({"a.jpg": [NUT]})
    document["annotations"][0] |= fields
    return {"images/a.jpg": PHOTO, "annotations.json": document}


@pytest.mark.parametrize(
    "fields",
    [
        {"image_id": "0", "category_id": 1.0},
        {"bbox": ["10", "20", "40.0", "40"]},
        {"bbox": [50, 60, -40, -40]},
        {"bbox": [], "segmentation": [[10, 20, 30, 20, 30, 30], [40, 40, 50, 60, 45, 60]]},
        {"attributes": {"occluded": False, "rotation": 90.0}},
        {"area": None, "iscrowd": False},
    ],
)
def test_each_way_of_giving_an_annotation(tmp_path, fields):
    (sample,) = (dataset := read(tmp_path, changed(**fields))).samples
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert sample.areas == pytest.approx([1600])


def test_a_turned_box_from_cvat_becomes_its_enclosing_box(tmp_path):
    dataset = read(tmp_path, changed(attributes={"rotation": 45}))
    assert objects(dataset) == {"a.jpg": [("nut", [1.72, 11.72, 58.28, 68.28])]}


def test_crowds_and_mask_areas_are_kept(tmp_path):
    (sample,) = read(tmp_path, changed(iscrowd=1, area=900)).samples
    assert (sample.crowd.tolist(), sample.areas.tolist()) == ([True], [900])


@pytest.mark.parametrize(
    "name",
    [
        "images\\1/a.jpg",
        "..\\..\\label-studio\\media\\upload\\4\\cb0618f6-a.jpg",
        "/data/local-files/?d=shots%2Fa.jpg",
        "https://example.com/shots/a.jpg?signature=1",
        "C:\\Users\\me\\A.JPG",
        "a.png",
    ],
)
def test_file_names_from_other_machines_find_their_image(tmp_path, name):
    dataset = read(tmp_path, {"images/a.jpg": PHOTO, "result.json": coco({name: [NUT]})})
    assert objects(dataset) == {"a.jpg": [NUT]}


def test_classes_follow_their_ids_without_roboflows_placeholder(tmp_path):
    document = coco({"a.jpg": [NUT]})
    document["categories"] = [
        {"id": 10, "name": "washer", "supercategory": "parts"},
        {"id": 0, "name": "parts", "supercategory": "none"},
        {"id": 2, "name": "bolt", "supercategory": "parts"},
        {"id": 1, "name": "nut", "supercategory": "parts"},
    ]
    assert read(tmp_path, {"a.jpg": PHOTO, "a.json": document}).classes == ("nut", "bolt", "washer")


def test_coco_as_distributed(tmp_path):
    files = {
        **{f"{folder}2017/a.jpg": PHOTO for folder in ("train", "val", "test")},
        "annotations/instances_train2017.json": coco({"a.jpg": [NUT]}),
        "annotations/instances_val2017.json": coco({"a.jpg": [BOLT]}),
        "annotations/person_keypoints_val2017.json": coco({"a.jpg": []}),
        "annotations/captions_val2017.json": {"images": [], "annotations": []},
    }
    whole = read(tmp_path, files)
    assert objects(whole) == {"train2017/a.jpg": [NUT], "val2017/a.jpg": [BOLT]}
    assert list(splits(whole).values()) == ["train", "val"]
    (sample,) = read(tmp_path, {}, "annotations/instances_val2017.json", unlabelled_good=True).samples
    assert (sample.path.parent.name, sample.split) == ("val2017", "val")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"category_id": 9}, "a.jpg, annotations[0]: the category_id 9"),
        ({"image_id": 9}, "annotations[0]: no image has the id 9"),
        ({"bbox": [10, 20, 40]}, "bbox is [10, 20, 40]"),
        ({"bbox": [10, 20, 40, float("nan")]}, "nan"),
        ({"bbox": [80, 30, 140, 50]}, "far outside"),  # corners, where sides belong
        ({"bbox": [0.1, 0.2, 0.25, 0.4]}, "fractions"),
    ],
)
def test_refusals_name_the_annotation(tmp_path, fields, words):
    assert words in refusal(tmp_path, changed(**fields))


def test_every_bad_image_entry_is_named_and_the_rest_can_be_read(tmp_path):
    document = coco({f"{stem}.jpg": [NUT] for stem in "abcd"})
    del document["images"][1]["file_name"]
    document["images"][3]["id"] = 2
    document["images"].append(None)
    message = refusal(tmp_path, {f"{stem}.jpg": PHOTO for stem in "abcd"} | {"all.json": document})
    assert all(f"images[{index}]" in message for index in (1, 3, 4))
    assert objects(read(tmp_path, {}, skip_bad=True, unlabelled_good=True)) == {"a.jpg": [NUT]}


def test_ids_that_mean_two_things_are_refused(tmp_path):
    document = coco({"a.jpg": [NUT], "b.jpg": []})
    document["images"][1]["id"] = 0
    assert "share the image id 0" in refusal(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "x.json": document})
    document = coco({"a.jpg": [NUT]})
    document["categories"][1]["id"] = 1
    assert "both 'nut' and 'bolt'" in refusal(tmp_path, {"x.json": document})

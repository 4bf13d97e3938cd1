import numpy as np
import pytest
from PIL import Image

from partsight.images import read_rgb
from tests.data.label_sets import (
    BOLT,
    NUT,
    NUT_ROW,
    PHOTO,
    coco,
    encoded,
    notes,
    objects,
    photo,
    read,
    refusal,
    voc,
)


@pytest.mark.parametrize(
    ("box", "repaired", "kind"),
    [
        ([-1, 20, 50, 103], [[0, 20, 50, 100]], "boxes clipped to the image"),
        ([150, 20, 172, 60], [[150, 20, 160, 60]], "boxes clipped to the image"),
        ([50, 20, 10, 60], [[10, 20, 50, 60]], "boxes with swapped corners put right"),
        ([10, 20, 10, 60], [], "boxes without area dropped"),
        ([160, 20, 165, 60], [], "boxes without area dropped"),
    ],
)
def test_what_has_one_reading_is_repaired_and_counted(tmp_path, box, repaired, kind):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "all.json": coco({"a.jpg": [("nut", box), BOLT]})})
    assert dataset.samples[0].boxes.tolist() == [*repaired, BOLT[1]]
    assert [(note.kind, note.place) for note in dataset.notes] == [(kind, "all.json, a.jpg, annotations[0]")]


def test_an_image_that_lost_all_its_marks_is_not_a_good_part(tmp_path):
    document = coco({"a.jpg": [NUT], "b.jpg": [("nut", [10, 20, 10, 60])]})
    dataset = read(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "all.json": document}, unlabelled_good=True)
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert notes(dataset)["images left out, as all their marks were dropped"] == 1


@pytest.mark.parametrize("box", [[168, 20, 172, 60], [100, 20, 240, 60], [-90, -50, -10, -10]])
def test_a_box_far_outside_is_refused(tmp_path, box):
    assert "far outside" in refusal(tmp_path, {"a.jpg": PHOTO, "all.json": coco({"a.jpg": [("nut", box)]})})


@pytest.mark.parametrize("size", [(0, 0), ("", ""), (100, 160), (161, 101), (640, 480), (80, 50), (320, 200)])
def test_a_wrong_size_tag_is_corrected(tmp_path, size):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT, BOLT, NUT, size=size)})
    assert objects(dataset) == {"a.jpg": [NUT, BOLT, NUT]}
    assert notes(dataset) == {"wrong or missing image sizes corrected": 1}


def test_a_plainly_wrong_tag_needs_few_boxes_to_show_it(tmp_path):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT, BOLT, size=(1600, 1000))})
    assert objects(dataset) == {"a.jpg": [NUT, BOLT]}


def test_a_stray_box_does_not_rescale_the_others(tmp_path):
    def files(right):
        labels = {"a.jpg": [NUT] * 9, "b.jpg": [("bolt", [80, 30, right, 50])]}
        return {"a.jpg": PHOTO, "b.jpg": PHOTO, "all.json": coco(labels, (320, 200))}

    assert objects(read(tmp_path, files(164))) == {"a.jpg": [NUT] * 9, "b.jpg": [("bolt", [80, 30, 160, 50])]}
    assert "1 fault" in refusal(tmp_path, files(240))
    assert objects(read(tmp_path, {}, skip_bad=True)) == {"a.jpg": [NUT] * 9}


def test_labels_for_a_larger_copy_are_scaled_even_where_they_happen_to_fit(tmp_path):
    document = coco(
        {"a.jpg": [("bolt", [160, 60, 280, 100])], "b.jpg": [("nut", [20, 20, 60, 60])]}, (320, 200)
    )
    document["annotations"][0]["area"] = 4000
    dataset = read(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "all.json": document})
    assert objects(dataset) == {"a.jpg": [BOLT], "b.jpg": [("nut", [10, 10, 30, 30])]}
    assert dataset.samples[0].areas.tolist() == [1000]


@pytest.mark.parametrize(
    ("size", "boxes"),
    [
        ((80, 50), [[5, 10, 25, 30]]),  # a smaller copy, or a wrong tag
        ((200, 125), [[10, 20, 50, 60]] * 20),  # a larger copy with objects in the middle, or a wrong tag
        ((640, 640), [[300, 300, 400, 400]]),  # stretched, cropped or padded
        ((64, 64), [[10, 20, 50, 60]] * 10),
    ],
)
def test_labels_that_may_be_for_another_size_are_refused(tmp_path, size, boxes):
    message = refusal(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(*[("nut", box) for box in boxes], size=size)})
    assert f"labels are for {size[0]}x{size[1]} pixels, but a.jpg is 160x100" in message


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_on_unrotated_pixels_end_up_on_their_object(tmp_path, orientation, format):
    stored = np.zeros((100, 160), np.uint8)
    stored[20:60, 10:40] = 255
    image = encoded(Image.fromarray(stored), format, orientation)
    files = {f"a.{format.lower()}": image, "a.xml": voc(("nut", [10, 20, 40, 60]), size=(160, 100))}
    (sample,) = read(tmp_path, files).samples
    rows, columns = np.nonzero(read_rgb(sample.path)[..., 0] > 127)
    assert sample.boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


@pytest.mark.parametrize(("orientation", "width"), [(2, 160), (3, 160), (4, 160), (6, 100)])
def test_other_photographs_show_whether_the_tool_ignored_exif(tmp_path, orientation, width):
    stored = np.zeros((100, width), np.uint8)
    stored[20:60, 10:40] = 255
    drawn = [10, 20, 40, 60]
    files = {"a.jpg": encoded(Image.fromarray(stored), "JPEG", orientation), "b.jpg": photo(orientation=6)}
    files |= {"a.xml": voc(("nut", drawn), size=(width, 100)), "b.xml": voc(NUT, size=(160, 100))}
    sample = read(tmp_path, files).samples[0]
    rows, columns = np.nonzero(read_rgb(sample.path)[..., 0] > 127)
    assert sample.boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    assert read(tmp_path, {"b.xml": voc(NUT, size=(100, 160))}).samples[0].boxes.tolist() == [drawn]


@pytest.mark.parametrize("size", [(160, 100), (100, 160), (0, 0)])
def test_boxes_that_fit_only_the_upright_image_stay(tmp_path, size):
    files = {"a.jpg": photo((100, 160), orientation=6), "a.xml": voc(BOLT, size=size)}
    assert objects(read(tmp_path, files)) == {"a.jpg": [BOLT]}


def test_rotation_that_the_labels_cannot_confirm_is_counted(tmp_path):
    dataset = read(
        tmp_path, {"a.jpg": photo((100, 160), orientation=6), "a.txt": NUT_ROW, "obj.names": "nut"}
    )
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert notes(dataset) == {"images with EXIF rotation whose boxes were taken as drawn upright": 1}

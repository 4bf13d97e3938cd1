import io

import numpy as np
import pytest
from PIL import Image

from partsight.data.reading import read_pieces
from partsight.errors import DatasetError
from tests.data.label_sets import BOLT, NUT, PHOTO, encoded, notes, objects, read, refusal, splits, voc, write
from tests.data.photographs import scene

DEFECTS = [("defect", NUT[1]), ("defect", BOLT[1])]
LABEL_MAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nnut:128,0,0::\nbolt:0,128,0::\n"


def mask(*boxes, value=255, dtype=np.uint8, format="PNG", change=lambda image: image):
    values = value if isinstance(value, list) else [value] * len(boxes)
    pixels = np.zeros((100, 160, *np.shape(values[0] if values else 0)), dtype)
    for (left, top, right, bottom), each in zip(boxes, values, strict=True):
        pixels[top:bottom, left:right] = each
    file = io.BytesIO()
    change(Image.fromarray(pixels)).save(file, format)
    return file.getvalue()


def truths(dataset):
    return {sample.name: sample.truth for sample in dataset.samples}


BOTH = mask(NUT[1], BOLT[1])
MVTEC = {
    **dict.fromkeys(["train/good/0.png", "test/good/0.png", "test/dent/0.png", "test/crack/0.png"], PHOTO),
    "ground_truth/dent/0_mask.png": mask(NUT[1]),
    "ground_truth/crack/0_mask.png": mask(BOLT[1]),
    "readme.txt": "About this set",
}


def test_mvtec_folders_give_classes_truth_and_splits(tmp_path):
    dataset = read(tmp_path, MVTEC)
    faulty = {"crack/0.png": [("crack", BOLT[1])], "dent/0.png": [("dent", NUT[1])]}
    assert objects(dataset) == faulty | {"test/good/0.png": [], "train/good/0.png": []}
    assert list(truths(dataset).values()) == ["faulty", "faulty", "good", "good"]
    assert list(splits(dataset).values()) == ["test", "test", "test", "train"]
    assert objects(read(tmp_path, {}, "test")) == faulty | {"good/0.png": []}


def test_a_folder_of_masks_for_each_image(tmp_path):
    files = {f"ground_truth/dent/7/{n}.png": mask(box) for n, box in enumerate([NUT[1], BOLT[1]])}
    dataset = read(tmp_path, files | {"test/dent/7.png": PHOTO})
    assert objects(dataset) == {"7.png": [("dent", NUT[1]), ("dent", BOLT[1])]}


@pytest.mark.parametrize("content", [None, mask()])
def test_a_faulty_piece_without_a_marked_mask_is_never_good(tmp_path, content):
    files = (
        MVTEC | {"test/dent/1.png": PHOTO} | ({"ground_truth/dent/1_mask.png": content} if content else {})
    )
    assert "1.png" not in objects(read(tmp_path, files, unlabelled_good=True))


def test_a_mask_whose_image_is_gone_takes_no_namesake(tmp_path):
    files = {name: content for name, content in MVTEC.items() if name != "test/dent/0.png"}
    assert "dent/0_mask.png: this mask has no image" in refusal(tmp_path, files)


@pytest.mark.parametrize(
    ("image", "name", "source"),
    [
        ("images/a.jpg", "masks/a.png", ""),
        ("images/a.jpg", "masks/a.png", "images"),
        ("images/a.jpg", "masks/a.png", "masks"),
        ("train/images/a.jpg", "train/Masks/a_mask.PNG", ""),
        ("images/val/a.jpg", "masks/val/a.jpg.png", ""),
        ("images/a.jpg", "labels/a.png", ""),
        ("lot/a.jpg", "lot/a_GT.png", ""),
    ],
)
def test_masks_beside_images_mark_defects(tmp_path, image, name, source):
    assert objects(read(tmp_path, {image: PHOTO, name: BOTH}, source)) == {"a.jpg": DEFECTS}


def in_alpha(image):
    return Image.merge("RGBA", [*Image.new("RGB", image.size).split(), image])


@pytest.mark.parametrize(
    "options",
    [
        {"value": 1},
        {"value": [1, 200]},
        {"value": 3, "dtype": np.uint16},
        {"value": (0, 0, 1)},
        {"change": in_alpha},
        {"change": lambda image: image.convert("1")},
        {"change": lambda image: image.convert("P")},
        {"change": lambda image: image.reduce(2)},
        {"format": "JPEG"},
    ],
)
def test_a_mask_reads_the_same_however_it_was_saved(tmp_path, options):
    files = {"images/a.jpg": PHOTO, "masks/a.png": mask(NUT[1], BOLT[1], **options)}
    assert objects(read(tmp_path, files)) == {"a.jpg": DEFECTS}


def test_an_empty_mask_is_a_good_piece_and_no_mask_is_unlabelled(tmp_path):
    files = {f"images/{stem}.jpg": PHOTO for stem in "abc"} | {"masks/a.png": BOTH, "masks/b.png": mask()}
    dataset = read(tmp_path, files)
    assert truths(dataset) == {"a.jpg": "faulty", "b.jpg": "good"}
    assert notes(dataset) == {"unlabelled images left out": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (mask([0, 0, 160, 95]), "invert them"),
        (BOTH[:60], "masks/a.png: the image is damaged"),
        (mask(NUT[1], change=lambda image: image.crop((0, 0, 100, 100))), "labels are for 100x100 pixels"),
    ],
    ids=["inverted", "cut", "square"],
)
def test_a_doubtful_mask_is_refused(tmp_path, content, message):
    assert message in refusal(tmp_path, {"images/a.jpg": PHOTO, "masks/a.png": content})


def test_photographs_of_masks_are_photographs(tmp_path):
    picture = encoded(Image.fromarray(scene(0, 160, 100)))
    files = {"masks/a.jpg": picture, "masks/a.xml": voc(NUT), "caps/a.jpg": picture, "caps/a.xml": voc(BOLT)}
    assert objects(read(tmp_path, files)) == {"caps/a.jpg": [BOLT], "masks/a.jpg": [NUT]}


def test_masks_are_no_pieces(tmp_path):
    write(tmp_path, {"images/a.jpg": PHOTO, "masks/a.png": BOTH})
    assert truths(read_pieces(bad=tmp_path)) == {"a.jpg": "faulty"}
    with pytest.raises(DatasetError, match="marks a defect"):
        read_pieces(good=tmp_path)


PAINTED = {
    "JPEGImages/a.jpg": PHOTO,
    "SegmentationClass/a.png": mask(NUT[1], BOLT[1], value=[(128, 0, 0), (0, 128, 0)]),
    "labelmap.txt": LABEL_MAP,
}


@pytest.mark.parametrize("xml", [{}, {"Annotations/a.xml": voc()}, {"Annotations/a.xml": voc(NUT)}])
def test_cvats_painted_objects_join_its_boxes(tmp_path, xml):
    assert sorted(objects(read(tmp_path, PAINTED | xml))["a.jpg"]) == [BOLT, NUT]


def test_touching_objects_are_told_apart_by_the_instance_mask(tmp_path):
    halves = [[10, 20, 30, 60], [30, 20, 50, 60]]
    files = PAINTED | {"SegmentationObject/a.png": mask(*halves, BOLT[1], value=[1, 2, 3])}
    assert sorted(objects(read(tmp_path, files))["a.jpg"]) == [BOLT, *(("nut", box) for box in halves)]


def test_a_painted_object_without_a_name_is_no_good_piece(tmp_path):
    files = PAINTED | {"Annotations/a.xml": voc(), "labelmap.txt": ""}
    assert "SegmentationClass/a.png: it marks objects that the XML lacks" in refusal(tmp_path, files)


def with_palette(*colours):
    def change(image):
        image.putpalette([value for colour in colours for value in colour])
        return image

    return change


@pytest.mark.parametrize(
    ("background", "marked"),
    [((0, 0, 0), (0, 0, 0)), ((68, 1, 84), (253, 231, 37)), ((0, 0, 0), (128, 0, 0))],
)
def test_the_first_colour_of_a_palette_is_the_background(tmp_path, background, marked):
    change = with_palette(background, marked)
    files = {"masks/a.png": mask(NUT[1], value=1, change=change), "masks/b.png": mask(change=change)}
    dataset = read(tmp_path, files | {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO})
    assert objects(dataset) == {"a.jpg": DEFECTS[:1], "b.jpg": []}


def test_a_mask_in_a_format_that_is_not_read_leaves_no_good_piece(tmp_path):
    files = {"masks/a.gif": mask(NUT[1], format="GIF"), "masks/b.png": BOTH}
    assert "masks/a.gif: not a JPEG" in refusal(
        tmp_path, files | {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO}
    )


def test_labelmes_converted_masks_keep_their_classes(tmp_path):
    change = with_palette((0, 0, 0), (128, 0, 0), (0, 128, 0))
    files = {
        "class_names.txt": "_background_\nnut\nbolt",
        "SegmentationClass/a.png": mask(NUT[1], BOLT[1], value=[1, 2], change=change),
        **dict.fromkeys(["JPEGImages/a.jpg", "SegmentationClassVisualization/a.jpg"], PHOTO),
    }
    dataset = read(tmp_path, files)
    assert (dataset.classes, sorted(objects(dataset)["a.jpg"])) == (("nut", "bolt"), [BOLT, NUT])

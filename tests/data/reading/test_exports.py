"""Sets as labelling tools and detectors really leave them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as reference

from partsight.data.formats import rle
from partsight.data.reading import read_pieces
from partsight.errors import DatasetError
from tests.data.label_sets import (
    BOLT,
    BOLT_ROW,
    CLASSES,
    NUT,
    NUT_ROW,
    PHOTO,
    coco,
    cvat,
    labelme,
    objects,
    read,
    refusal,
    voc,
    write,
)

YOLO = {"classes.txt": CLASSES, "images/a.jpg": PHOTO}
NUT_MASK = {"size": [100, 160], "counts": [1020, *[40, 60] * 39, 40, 11040]}
CREATE_ML = [{"image": "b.jpg", "annotations": [{"label": "nut", "coordinates": {"x": 1}}]}]


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.integers(0, 1)))
def test_the_box_of_a_run_length_mask_is_that_of_its_pixels(pixels):
    packed = reference.encode(np.asfortranarray(pixels))
    rows, columns = pixels.nonzero()
    box = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if len(rows) else (0, 0, 0, 0)
    assert rle.box_of(packed | {"counts": packed["counts"].decode()}) == box


@pytest.mark.parametrize(
    ("fields", "is_crowd"),
    [
        ({"iscrowd": 1, "attributes": {"occluded": False}}, False),
        ({"iscrowd": 1, "attributes": {"is_crowd": True}}, True),
        ({"iscrowd": 1}, True),
        ({"bbox": []}, False),
    ],
)
def test_a_painted_object_is_no_crowd(tmp_path, fields, is_crowd):
    document = coco({"a.jpg": [NUT, BOLT]})
    document["annotations"][0] |= {"segmentation": NUT_MASK, **fields}
    dataset = read(tmp_path, {"a.jpg": PHOTO, "all.json": document})
    assert (objects(dataset), dataset.samples[0].crowd[0]) == ({"a.jpg": [NUT, BOLT]}, is_crowd)


@pytest.mark.parametrize(
    "endings", [(" 1", " 27"), (" 0.91 1", " 0.8 27"), (" 0.91 1", " 0.8"), (" 0.5", " 1")]
)
def test_confidences_and_track_ids_bend_no_box(tmp_path, endings):
    rows = "".join(row.strip() + end + "\n" for row, end in zip((NUT_ROW, BOLT_ROW), endings, strict=True))
    assert objects(read(tmp_path, YOLO | {"labels/a.txt": rows})) == {"a.jpg": [NUT, BOLT]}


def test_a_triangle_that_ends_on_the_edge_is_no_tracked_box(tmp_path):
    dataset = read(tmp_path, YOLO | {"labels/a.txt": NUT_ROW + "1 0.25 0.5 0.75 0.5 0.5 1"})
    assert objects(dataset) == {"a.jpg": [NUT, ("bolt", [40, 50, 120, 100])]}


def test_a_column_of_angles_is_not_taken_for_track_ids(tmp_path):
    assert "no track id" in refusal(tmp_path, YOLO | {"labels/a.txt": f"{NUT_ROW.strip()} 90\n" * 2})


def test_predictions_left_in_the_set_are_passed_over(tmp_path):
    run = {"runs/detect/predict2/a.jpg": PHOTO, "runs/detect/predict2/labels/a.txt": BOLT_ROW}
    assert objects(read(tmp_path, YOLO | run | {"labels/a.txt": NUT_ROW})) == {"a.jpg": [NUT]}


def test_names_as_label_studio_stores_them(tmp_path):
    files = {"classes.txt": CLASSES, "images/part (1).jpg": PHOTO, "labels/80488f11-part_1.txt": NUT_ROW}
    assert objects(read(tmp_path, files)) == {"part (1).jpg": [NUT]}


def in_cvat(body):
    return {"a.jpg": PHOTO, "all.xml": cvat(f'<image name="a.jpg" width="160" height="100">{body}</image>')}


def test_grouped_outlines_are_one_object_and_grouped_boxes_are_not(tmp_path):
    left = '<polygon label="nut" group_id="1" points="10,20;25,20;25,60"/>'
    right = '<mask label="nut" group_id="1" left="35" top="20" width="15" height="40"/>'
    box = '<box label="bolt" group_id="1" xtl="80" ytl="30" xbr="140" ybr="50"/>'
    assert objects(read(tmp_path, in_cvat(left + box + right + box))) == {"a.jpg": [NUT, BOLT, BOLT]}


def test_each_video_of_a_project_has_its_own_size(tmp_path):
    task = "<task><id>{}</id><original_size><width>{}</width><height>{}</height></original_size></task>"
    meta = (
        f"<meta><project><tasks>{task.format(1, 240, 150)}{task.format(2, 160, 100)}</tasks></project></meta>"
    )
    track = '<track label="nut" task_id="2"><box frame="1" xtl="10" ytl="20" xbr="50" ybr="60"/></track>'
    files = {"frame_000001.png": PHOTO, "all.xml": f"<annotations>{meta}{track}</annotations>"}
    assert objects(read(tmp_path, files)) == {"frame_000001.png": [NUT]}


def tagged(format, tag):
    other = {"b.jpg": PHOTO, "a.jpg": PHOTO}
    return (
        other
        | {
            "CVAT": {
                "all.xml": cvat(f'<image name="a.jpg"><tag label="{tag}"/></image><image name="b.jpg"/>')
            },
            "LabelMe": {"a.json": labelme(flags={tag: True}), "b.json": labelme(flags={tag: False})},
            "VOC": {"a.xml": voc(), "b.xml": voc(), f"ImageSets/Main/{tag}_default.txt": "a  1\nb -1\n"},
        }[format]
    )


@pytest.mark.parametrize("format", ["CVAT", "LabelMe", "VOC"])
@pytest.mark.parametrize(("tag", "kept"), [("scratched", ["b.jpg"]), ("OK", ["a.jpg", "b.jpg"])])
def test_a_tag_alone_makes_no_good_piece_unless_it_says_so(tmp_path, format, tag, kept):
    assert list(objects(read(tmp_path, tagged(format, tag), unlabelled_good=True))) == kept


def test_an_ignore_region_is_no_class_and_no_object(tmp_path):
    shapes = labelme(NUT, ("__ignore__", BOLT[1]), ("_background_", [20, 30, 25, 35]))
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.json": shapes})
    assert (dataset.classes, dataset.class_counts().tolist()) == (("nut",), [1])
    assert dataset.samples[0].boxes[dataset.samples[0].ignored].tolist() == [BOLT[1]]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("b.json", CREATE_ML, "CreateML"),
        ("export.json", [{"label": [{"rectanglelabels": ["nut"]}]}], "Label Studio"),
        ("via.json", {"b": {"regions": [{"shape_attributes": {}}]}}, "VIA"),
        ("bounding_boxes.labels", {"boundingBoxes": {}}, "Edge Impulse"),
        ("boxes.csv", "filename;class;xmin;ymin;xmax;ymax\n", "table"),
        ("boxes.csv", "b.jpg,10,20,50,60,nut\n", "table"),
        ("_annotations.txt", "b.jpg 10,20,50,60,0\n", "table"),
        ("b.txt", "10 20 50 20 50 60 10 60 nut 0\n", "DOTA"),
        ("b.txt", "nut 0.00 0 0.0 10 20 50 60 0 0 0 0 0 0 0\n", "KITTI"),
        ("parts.zip", "PK", "Unpack"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, words):
    message = refusal(tmp_path, {"b.jpg": PHOTO, name: content})
    assert name in message
    assert words in message


def test_labels_in_an_unread_format_never_make_good_pieces(tmp_path):
    files = {"a.jpg": PHOTO, "a.xml": voc(NUT), "b.jpg": PHOTO}
    assert "b.json: its labels are in CreateML" in refusal(tmp_path / "1", files | {"b.json": CREATE_ML})
    dataset = read(tmp_path / "2", files | {"rest.json": CREATE_ML}, unlabelled_good=True)
    assert list(objects(dataset)) == ["a.jpg"]


def test_an_image_in_an_unread_format_is_named(tmp_path):
    files = YOLO | {"labels/a.txt": NUT_ROW, "images/b.heic": "picture", "labels/b.txt": NUT_ROW}
    assert "images/b.heic is not JPEG" in refusal(tmp_path / "set", files)
    with pytest.raises(DatasetError, match=r"b\.pgm: not a JPEG"):
        read_pieces(bad=write(tmp_path / "lot", {"a.jpg": PHOTO, "b.pgm": "P5"}))


def test_a_tagged_video_frame_is_no_good_piece(tmp_path):
    track = '<track label="nut"><box frame="0" xtl="10" ytl="20" xbr="50" ybr="60"/></track>'
    files = {f"frame_00000{n}.png": PHOTO for n in (0, 1)} | {
        "all.xml": cvat(f'{track}<tag label="dent" frame="1"/>')
    }
    assert objects(read(tmp_path, files, unlabelled_good=True)) == {"frame_000000.png": [NUT]}


def test_a_trainings_plots_are_no_pieces_but_a_users_runs_are(tmp_path):
    training = {"mine/args.yaml": "epochs: 3", "mine/weights/best.pt": "", "mine/results.png": PHOTO}
    files = YOLO | training | {"labels/a.txt": NUT_ROW, "runs/train/b.jpg": PHOTO}
    assert list(objects(read(tmp_path, files, unlabelled_good=True))) == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize("shape", [NUT_ROW.strip(), "0 0.0625 0.2 0.3125 0.2 0.3125 0.6 0.0625 0.6"])
def test_the_track_id_of_a_lone_object_is_no_corner(tmp_path, shape):
    files = {"images/b.jpg": PHOTO, "labels/a.txt": f"{shape} 0.91 1", "labels/b.txt": f"{shape} 1 1"}
    assert objects(read(tmp_path, YOLO | files)) == {"a.jpg": [NUT], "b.jpg": [NUT]}


def test_polygons_along_the_lower_edge_keep_their_last_corner(tmp_path):
    files = dict.fromkeys(["labels/a.txt", "labels/b.txt"], "0 0.25 1 0.25 0.5 0.3 0.2 0.4 0.5 0.5 1")
    assert objects(read(tmp_path, YOLO | files | {"images/b.jpg": PHOTO}))["b.jpg"] == [
        ("nut", [40, 20, 80, 100])
    ]


@pytest.mark.parametrize("run", ["predict", "runs/predict2"])
def test_predictions_in_any_project_folder_are_no_labels(tmp_path, run):
    files = {"labels/a.txt": NUT_ROW, f"{run}/a.jpg": PHOTO, f"{run}/labels/a.txt": BOLT_ROW}
    assert objects(read(tmp_path, YOLO | files)) == {"a.jpg": [NUT]}


def test_detectron2s_corners_are_no_size(tmp_path):
    document = coco({"a.jpg": [NUT]})
    document["annotations"][0] |= {"bbox": NUT[1], "bbox_mode": 0}
    assert objects(read(tmp_path, {"a.jpg": PHOTO, "all.json": document})) == {"a.jpg": [NUT]}


def test_a_piece_that_was_sorted_as_faulty_is_not_good_for_want_of_a_box(tmp_path):
    files = dict.fromkeys(["NG/a.jpg", "NG/b.jpg", "NG/c.jpg", "OK/d.jpg"], PHOTO)
    dataset = read(tmp_path, files | {"NG/a.xml": voc(NUT), "NG/b.xml": voc()}, unlabelled_good=True)
    assert objects(dataset) == {"a.jpg": [NUT], "d.jpg": []}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gt/gt.txt", "1,1,10,20,40,40,1,1,1.0"),
        ("wider_face_train_bbx_gt.txt", "a.jpg\n1\n10 20 40 40 0 0 0 0 0 0"),
        ("metadata.jsonl", '{"file_name": "a.jpg", "objects": {}}'),
        ("labels.json", {"classes": ["nut"], "labels": {}}),
        ("labels.xlsx", "PK"),
    ],
)
def test_whatever_may_hold_the_labels_is_named(tmp_path, name, content):
    message = refusal(tmp_path, {"a.jpg": PHOTO, name: content})
    assert name in message.replace("\\", "/")
    assert "Export the labels as COCO" in message

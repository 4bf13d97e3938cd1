import base64

import pytest

from partsight.images import read_rgb
from tests.data.label_sets import NUT, PHOTO, labelme, notes, objects, read, refusal


def shape(kind, *points, **fields):
    return {"label": "nut", "shape_type": kind, "points": points, **fields}


@pytest.mark.parametrize(
    "shapes",
    [
        [shape("rectangle", (50, 20), (10, 60))],
        [shape("rectangle", (10, 20), (50, 20), (50, 60), (10, 60))],
        [shape("circle", (30, 40), (42, 56))],
        [shape(None, (10, 20), (50, 30), (20, 60))],
        [shape("linestrip", (10, 20), (50, 30), (20, 60))],
        [shape("mask", (10, 20), (50, 60))],
        [
            shape("polygon", (10, 20), (20, 20), (20, 30), group_id=0),
            shape("polygon", (40, 50), (50, 50), (50, 60), group_id=0),
        ],
    ],
)
def test_each_shape_becomes_its_enclosing_box(tmp_path, shapes):
    assert objects(read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(*shapes)})) == {"a.jpg": [NUT]}


def test_a_circle_may_reach_well_past_the_edge(tmp_path):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(shape("circle", (5, 50), (45, 50)))})
    assert objects(dataset) == {"a.jpg": [("nut", [0, 10, 45, 90])]}


def test_an_image_marked_only_with_points_is_not_a_good_part(tmp_path):
    point = shape("point", (5, 5))
    files = {"a.jpg": PHOTO, "a.json": labelme(NUT, point), "b.jpg": PHOTO, "b.json": labelme(point)}
    dataset = read(tmp_path, files)
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert notes(dataset)["images left out, as all their marks were dropped"] == 1


@pytest.mark.parametrize("kind", ["line", "linestrip"])
def test_a_level_line_is_a_pixel_thick(tmp_path, kind):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(shape(kind, (10, 20), (50, 20)))})
    assert objects(dataset) == {"a.jpg": [("nut", [10, 19.5, 50, 20.5])]}


def test_an_embedded_image_serves_where_the_file_is_missing(tmp_path):
    dataset = read(tmp_path, {"a.json": labelme(NUT, imageData=base64.b64encode(PHOTO).decode())})
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert read_rgb(dataset.samples[0].path).shape == (100, 160, 3)
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


def test_a_windows_path_reaches_photographs_outside_the_folder(tmp_path):
    files = {"shots/a.jpg": PHOTO, "marked/a.json": labelme(NUT, imagePath="..\\shots\\a.jpg")}
    assert read(tmp_path, files, "marked").samples[0].path == tmp_path / "shots/a.jpg"


def test_an_unknown_shape_is_refused(tmp_path):
    message = refusal(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(NUT, shape("star", (1, 1), (9, 9)))})
    assert "a.json, shapes[1]: a 'star'" in message

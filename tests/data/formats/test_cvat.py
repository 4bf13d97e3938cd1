import pytest

from tests.data.label_sets import NUT, PHOTO, cvat, objects, read, refusal, splits

BOX = 'xtl="10.00" ytl="20.00" xbr="50.00" ybr="60.00"'
CUBOID = " ".join(
    f'x{corner}{face}="{x + 10 * face}" y{corner}{face}="{y + 10 * face}"'
    for face in (1, 2)
    for corner, x, y in [("tl", 0, 10), ("bl", 0, 40), ("tr", 30, 10), ("br", 30, 40)]
)


def image(body, extra=""):
    return f'<image name="a.jpg" width="160" height="100" {extra}>{body}</image>'


@pytest.mark.parametrize(
    ("element", "box"),
    [
        (f'<box label="nut" {BOX}/><tag label="checked"/>', NUT[1]),
        ('<box label="nut" xtl="10" ytl="30" xbr="50" ybr="50" rotation="90"/>', [20, 20, 40, 60]),
        ('<ellipse label="nut" cx="30" cy="40" rx="20" ry="10"/>', [10, 30, 50, 50]),
        ('<ellipse label="nut" cx="30" cy="40" rx="20" ry="20" rotation="45"/>', NUT[1]),
        ('<polygon label="nut" points="10.0,20.0;50.0,30.0;20.0,60.0"/>', NUT[1]),
        ('<polyline label="nut" points="10,20;50,60"/>', NUT[1]),
        ('<polyline label="nut" points="10,20;10,60"/>', [9.5, 20, 10.5, 60]),
        ('<box label="nut" xtl="10,250" ytl="20" xbr="50" ybr="60"/>', [10.25, 20, 50, 60]),
        ('<mask label="nut" rle="0, 1600" left="10" top="20" width="40" height="40"/>', NUT[1]),
        (f'<cuboid label="nut" {CUBOID}/>', NUT[1]),
        (
            '<skeleton label="nut"><points points="10,20"/><points points="50,60"/>'
            '<points outside="1" points="0,0"/></skeleton>',
            NUT[1],
        ),
    ],
)
def test_each_shape_becomes_its_enclosing_box(tmp_path, element, box):
    dataset = read(tmp_path, {"images/a.jpg": PHOTO, "annotations.xml": cvat(image(element))})
    assert objects(dataset) == {"a.jpg": [("nut", box)]}
    assert dataset.classes == ("nut", "bolt")


def test_tracks_become_boxes_on_their_frames(tmp_path):
    track = f'<track label="nut"><box frame="0" outside="0" {BOX}/><box frame="1" outside="1" {BOX}/></track>'
    files = {f"images/frame_00000{frame}.PNG": PHOTO for frame in (0, 1)}
    dataset = read(tmp_path, {**files, "annotations.xml": cvat(track)})
    assert objects(dataset) == {"frame_000000.PNG": [NUT], "frame_000001.PNG": []}


def test_a_project_keeps_its_subsets_apart(tmp_path):
    subsets = ("Test", "Validation", "night")
    body = "".join(image(f'<box label="nut" {BOX}/>', f'subset="{name}"') for name in subsets)
    dataset = read(
        tmp_path, {"annotations.xml": cvat(body)} | {f"images/{name}/a.jpg": PHOTO for name in subsets}
    )
    assert splits(dataset) == {"Test/a.jpg": "test", "Validation/a.jpg": "val", "night/a.jpg": None}


def test_a_bad_shape_is_named_by_its_line(tmp_path):
    files = {"a.jpg": PHOTO, "annotations.xml": cvat(image('\n<box label="nut" xtl="1"/>'))}
    assert "annotations.xml, a.jpg, line 3: ytl is missing" in refusal(tmp_path, files)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.detections import Detections
from partsight.drawing.boxes import RED, class_colour, draw_detections, draw_text, figure
from tests.drawing.block_fonts import only_fonts_in

GREY = 90


def frame(width=400, height=300):
    return np.full((height, width, 3), GREY, np.uint8)


def found(boxes, labels=None, classes=("nut", "bolt", "rivet"), scores=None):
    count = len(boxes)
    scores = np.linspace(0.9, 0.5, count) if scores is None else np.array(scores)
    labels = np.zeros(count, int) if labels is None else np.array(labels)
    return Detections(np.array(boxes, float).reshape(-1, 4), scores, labels, classes)


def coloured(picture, label):
    return (picture == class_colour(label)).all(axis=2)


def lettering(picture):
    """The pixels that blend ink with a label's colour, which says how much text can be seen."""
    plain = np.isin(picture[..., 1], [GREY, 18, *(class_colour(label)[1] for label in range(3))])
    return np.count_nonzero(~plain)


def test_the_line_hugs_the_box_and_leaves_the_object_and_the_original_alone():
    rgb = frame()
    picture = draw_detections(rgb, found([[100, 120, 104, 125]], [1]))
    assert (rgb == GREY).all()
    assert (picture[120:125, 100:104] == GREY).all()
    assert coloured(picture, 1)[119:126, 99:105].sum() == 7 * 6 - 5 * 4


def test_nothing_found_or_nothing_in_the_frame_gives_a_plain_copy():
    rgb = frame()
    for boxes in ([], [[500, 10, 600, 20], [np.nan] * 4]):
        picture = draw_detections(rgb, found(boxes))
        assert picture is not rgb
        assert (picture == GREY).all()


def test_a_hundred_classes_have_a_colour_each():
    assert len({class_colour(label) for label in range(100)}) == 100


@pytest.mark.parametrize("box", [[0, 0, 9, 9], [391, 0, 400, 9], [391, 291, 400, 300], [-50, -50, 999, 999]])
def test_a_label_at_the_edge_is_whole(box):
    in_the_open = draw_detections(frame(), found([[100, 100, 120, 120]]))
    assert lettering(draw_detections(frame(), found([box]))) == lettering(in_the_open) > 0


def test_labels_keep_off_small_neighbours_and_each_other():
    boxes = [[100, 100, 110, 110], [104, 84, 114, 94], [120, 100, 130, 110]]
    picture = draw_detections(frame(), found(boxes, [0, 1, 2], scores=[0.9] * 3))
    for left, top, right, bottom in boxes:
        assert (picture[top:bottom, left:right] == GREY).all()
    alone = [draw_detections(frame(), found([box], [label])) for label, box in enumerate(boxes)]
    assert lettering(picture) == sum(map(lettering, alone))


def test_in_a_crowd_the_objects_stay_visible_and_the_class_is_still_named():
    corners = np.mgrid[2:800:14, 2:600:14].reshape(2, -1).T
    picture = draw_detections(frame(810, 610), found(np.hstack([corners, corners + 8])))
    visible = (picture[corners[:, 1] + 4, corners[:, 0] + 4] == GREY).all(axis=1)
    assert visible.mean() > 0.99
    assert lettering(picture) > 0


@pytest.mark.parametrize(("width", "lines"), [(200, (2, 2)), (1920, (3, 5)), (5400, (8, 14))])
def test_lines_grow_with_the_frame(width, lines):
    side = width // 10
    picture = draw_detections(frame(width, width * 2 // 3), found([[side, 2 * side, 3 * side, 4 * side]]))
    row = picture[None, 3 * side, : 2 * side]
    assert lines[0] <= coloured(row, 0).sum() <= lines[1]


def test_emphasis_follows_its_rows_and_is_red_and_twice_as_heavy():
    boxes = [[900, 0, 910, 10], [100, 100, 140, 140], [250, 100, 290, 140]]
    picture = draw_detections(
        frame(), found(boxes, scores=[0.9, 0.2, 0.5]), emphasis=np.array([0, 1, 0], bool)
    )
    red, plain = (picture[120] == RED).all(axis=1), coloured(picture, 0)[120]
    assert (red[:200].sum(), plain[:200].sum(), red[200:].sum(), plain[200:].sum()) == (8, 0, 0, 4)


def test_scores_can_be_left_out():
    high, low = (found([[50, 50, 90, 90]], scores=[score]) for score in (0.9, 0.3))
    assert not np.array_equal(draw_detections(frame(), high), draw_detections(frame(), low))
    assert np.array_equal(*(draw_detections(frame(), each, scores=False) for each in (high, low)))


def test_without_fonts_a_name_is_spelled_out_behind_its_class_number(tmp_path):
    def drawn(name):
        return draw_detections(frame(), found([[50, 50, 90, 90]], [1], ("nut", name)))

    with only_fonts_in(tmp_path):
        assert np.array_equal(drawn("螺母"), drawn("#1 <87BA><6BCD>"))
        assert not np.array_equal(drawn("côté"), drawn("cote"))


@given(
    st.integers(1, 80), st.integers(1, 80), st.lists(st.lists(st.floats(-99, 199), min_size=4, max_size=4))
)
def test_any_boxes_can_be_drawn_on_any_frame(width, height, boxes):
    picture = draw_detections(frame(width, height), found(boxes))
    inside = any(min(r, width) > max(x, 0) and min(b, height) > max(y, 0) for x, y, r, b in boxes)
    assert picture.shape == (height, width, 3)
    assert (picture != GREY).any() == inside


def test_text_stays_within_its_line_and_width():
    picture = frame()
    draw_text(picture, "a long caption " * 9, (20, 30), size=10, background=(0, 0, 0), max_width=100)
    rows, columns = np.nonzero((picture != GREY).any(axis=2))
    assert (rows.min(), rows.max(), columns.min()) == (30, 43, 20)
    assert 100 < columns.max() < 120
    assert picture.max() > 200


@pytest.mark.parametrize("corner", [(-7, -5), (10, 290), (10, -60), (10, 400)])
def test_text_over_the_edge_is_cut_off(corner):
    picture, roomy = frame(), frame(600, 600)
    draw_text(picture, "caption", corner)
    draw_text(roomy, "caption", (corner[0] + 100, corner[1] + 100))
    assert np.array_equal(picture, roomy[100:400, 100:500])


@pytest.mark.parametrize(("strength", "text"), [(0.996, "0.99"), (1, "1.00"), (33.44, "33.4"), (1e6, "99+")])
def test_a_strength_is_short_and_never_rounded_up_to_the_limit(strength, text):
    assert figure(strength) == text


def test_a_box_is_labelled_with_its_strength():
    rgb, boxes = np.zeros((200, 300, 3), np.uint8), np.array([[60.0, 60, 120, 120]])
    found, plain = (Detections(boxes, np.array([score]), np.array([0]), ("a",)) for score in (0.2, 0.25))
    assert np.array_equal(draw_detections(rgb, found.against({"a": 0.5})), draw_detections(rgb, plain))

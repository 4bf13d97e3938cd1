import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.drawing.text import has_fonts_for, line_height, render_text
from tests.drawing.block_fonts import only_fonts_in, write_font

ALEF, BET, GIMEL = "\u0710\u0712\u0713"  # Syriac, which reads leftwards and which Matplotlib's font lacks
BEH, DAL, MEEM = "\u0628\u062f\u0645"  # Arabic; dal never joins the letter after it
KA, SHORT_I = "\u0915\u093f"  # Devanagari


@pytest.fixture(autouse=True, scope="module")
def block_fonts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fonts")
    write_font(folder / "han.ttf", {"螺": 1, "母": 2})
    write_font(folder / "rare han.ttf", {"栓": 3})
    write_font(folder / "hangul.ttf", {"너": 4})
    write_font(folder / "syriac.ttf", {ALEF: 5, BET: 6, GIMEL: 7})
    write_font(folder / "NotoSansThai-Regular.ttf", {"น": 8})
    write_font(folder / "NotoSansThai-Bold.ttf", {"น": 9})
    write_font(folder / "LastResort.otf", {"钉": 9})
    (folder / "cut.ttf").write_bytes((folder / "han.ttf").read_bytes()[:200])
    with only_fonts_in(folder):
        yield


def blocks(text):
    """The heights of the blocks that were drawn, from left to right."""
    columns = (render_text(text, 100) > 127).sum(axis=0)
    return [round(height / 10) for height, _ in itertools.groupby(columns) if height]


@pytest.mark.parametrize(
    ("text", "heights"),
    [
        ("螺母", [1, 2]),
        ("母栓 너螺", [2, 3, 4, 1]),
        ("\u1102\u1165", [4]),  # as macOS spells Korean in file names
        ("\ufeff螺\ufe0f\n母", [1, 2]),
        (ALEF + BET, [6, 5]),
        (f"螺 {ALEF}{BET} {GIMEL} 母", [1, 7, 6, 5, 2]),
        (f"{ALEF} 螺母 {BET}", [6, 1, 2, 5]),
    ],
)
def test_each_letter_comes_from_a_font_that_has_it_in_reading_order(text, heights):
    assert has_fonts_for(text)
    assert blocks(text) == heights


def test_arabic_letters_are_joined():
    def strokes(text):
        return cv2.connectedComponents((render_text(text, 40) > 127).astype(np.uint8))[0] - 1

    assert (strokes(MEEM + DAL), strokes(DAL + MEEM)) == (1, 2)


def test_text_in_any_script_stands_on_one_baseline():
    lowest = [np.flatnonzero((render_text(text, 40) > 127).any(axis=1))[-1] for text in ("H", "Ш", "螺")]
    assert np.ptp(lowest) <= 1


def test_plain_fonts_come_before_decorated_damaged_and_placeholder_ones():
    assert blocks("น") == [8]


@pytest.mark.parametrize(
    ("text", "stand_in"),
    [("钉 M8", "<9489> M8"), ("螺钉", "螺<9489>"), ("\udce9", "<DCE9>")],
)
def test_a_letter_without_a_font_is_spelled_out(text, stand_in):
    assert not has_fonts_for(text)
    assert np.array_equal(render_text(text, 20), render_text(stand_in, 20))


def test_long_text_keeps_both_ends():
    first, second = (render_text(f"tray 7 {'x' * 5000} {end}", 14, 150) for end in ("left", "right"))
    assert 120 < first.shape[1] <= 150
    assert not np.array_equal(first, second)
    assert np.array_equal(first[:, :30], render_text("tray 7", 14)[:, :30])


@given(
    st.text(st.characters() | st.sampled_from(f"螺 (){ALEF}{BEH}{SHORT_I}\u200d"), max_size=30),
    st.integers(1, 200),
)
def test_any_text_gives_one_line_within_its_width(text, max_width):
    height, width = render_text(text, 13, max_width).shape
    assert height == line_height(13)
    assert width <= max_width

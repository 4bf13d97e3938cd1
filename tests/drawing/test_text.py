import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageFont

from partsight.drawing import fonts
from partsight.drawing.text import has_fonts_for, joined_forms, line_height, render_text, runs
from tests.drawing.block_fonts import only_fonts_in, write_font

ALEF, BET, GIMEL = "\u05d0\u05d1\u05d2"  # Hebrew
BEH, DAL, MEEM = "\u0628\u062f\u0645"  # Arabic; dal never joins the letter after it
KA, SHORT_I = "\u0915\u093f"  # Devanagari


@pytest.fixture(autouse=True, scope="module")
def block_fonts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fonts")
    write_font(folder / "han.ttf", {"螺": 1, "母": 2})
    write_font(folder / "rare han.ttf", {"栓": 3})
    write_font(folder / "hangul.ttf", {"너": 4})
    write_font(folder / "hebrew.ttf", {ALEF: 5, BET: 6, GIMEL: 7})
    write_font(folder / "indic.ttf", {KA: 1, SHORT_I: 2})
    write_font(folder / "arabic.ttf", {BEH: 1, MEEM: 2, "\ufe91": 3, "\ufee2": 4})
    with only_fonts_in(folder):
        yield


@pytest.fixture
def without_fribidi(monkeypatch):
    monkeypatch.setattr(
        ImageFont, "truetype", functools.partial(ImageFont.truetype, layout_engine=ImageFont.Layout.BASIC)
    )
    for cached in (fonts._open, render_text):
        cached.cache_clear()
    yield
    for cached in (fonts._open, render_text):
        cached.cache_clear()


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


@pytest.mark.usefixtures("without_fribidi")
@pytest.mark.parametrize(
    ("text", "heights"), [(ALEF + BET, [6, 5]), (BEH + MEEM, [4, 3]), (KA + SHORT_I, [2, 1])]
)
def test_letters_are_ordered_and_joined_where_pillow_cannot_do_it(text, heights):
    assert blocks(text) == heights


def test_arabic_letters_take_their_initial_medial_and_final_forms():
    assert joined_forms([BEH, MEEM, DAL, BEH]) == ["\ufe91", "\ufee4", "\ufeaa", BEH]
    assert joined_forms([BEH + "\u200c", MEEM]) == [BEH, MEEM]


def test_both_of_a_pair_of_brackets_follow_the_line():
    assert runs(list(f"{ALEF} (M) 8"), 10) == [
        ("8", False),
        (") ", True),
        ("M", False),
        (" (", True),
        (ALEF, True),
    ]


@pytest.mark.parametrize(
    ("text", "stand_in"),
    [("钉 M8", "<9489> M8"), ("Größe", "Grosse"), ("螺钉", "螺<9489>"), ("\udce9", "<DCE9>")],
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

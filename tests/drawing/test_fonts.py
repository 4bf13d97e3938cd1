import sys
from pathlib import Path

import pytest
from fontTools.ttLib import TTCollection, TTFont

from partsight.drawing.fonts import font_folders, font_for
from tests.drawing.block_fonts import only_fonts_in, write_font


@pytest.fixture(autouse=True)
def no_other_fonts(tmp_path):
    with only_fonts_in(tmp_path):
        yield


def chosen(text):
    return Path(font_for(text, 12).path).name


def test_ascii_needs_no_installed_font_and_other_scripts_do():
    assert font_for("M8 nut", 17).size == 17
    assert font_for("螺", 17) is None


def test_the_font_has_every_character_asked_for(tmp_path):
    write_font(tmp_path / "a.ttf", {"螺": 1})
    write_font(tmp_path / "deep/字体/B.TTF", {"螺": 1, "母": 2})
    assert (chosen("螺"), chosen("螺母")) == ("a.ttf", "B.TTF")
    assert font_for("螺栓", 12) is None


def test_plain_faces_come_before_decorated_and_unknown_ones(tmp_path):
    for name in ("Alien.ttf", "NotoSansThai-Bold.ttf", "NotoSansThai-Regular.ttf"):
        write_font(tmp_path / name, {"น": 1})
    assert chosen("น") == "NotoSansThai-Regular.ttf"


def test_collections_are_searched(tmp_path):
    write_font(tmp_path / "member", {"너": 1})
    with TTFont(tmp_path / "member") as member:
        collection = TTCollection()
        collection.fonts = [member]
        collection.save(tmp_path / "korean.ttc")
    assert chosen("너") == "korean.ttc"


def test_damaged_and_placeholder_fonts_are_passed_over(tmp_path):
    for name in ("LastResort.otf", "good.ttf"):
        write_font(tmp_path / name, {"螺": 1, "母": 1} if name.startswith("Last") else {"螺": 1})
    (tmp_path / "cut.ttf").write_bytes((tmp_path / "good.ttf").read_bytes()[:200])
    (tmp_path / "empty.otf").touch()
    assert chosen("螺") == "good.ttf"
    assert font_for("母", 12) is None


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("win32", "D:/Win/Fonts"), ("darwin", "/System/Library/Fonts"), ("linux", "/usr/share/fonts")],
)
def test_each_system_is_searched_where_it_keeps_fonts(monkeypatch, platform, folder):
    monkeypatch.setenv("WINDIR", "D:/Win")
    monkeypatch.setenv("XDG_DATA_DIRS", "/opt/share")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        folders = font_folders()
    assert Path(folder) in folders

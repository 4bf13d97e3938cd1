"""Finding an installed font that has the characters of a name.

Fonts are opened one at a time, likeliest first, and only for text that Pillow's own font lacks.
"""

import os
import sys
from functools import cache, lru_cache
from pathlib import Path

from fontTools import unicodedata as scripts
from fontTools.ttLib import TTFont
from PIL import ImageFont

FONT_SUFFIXES = frozenset({".ttf", ".otf", ".ttc", ".otc"})

# How the files of plain, wide-ranging faces begin: on Linux, Windows and macOS in turn.
FAVOURITES = (
    *("notosans-regular", "notosanscjk", "dejavusans.", "wqy-"),
    *("segoeui.", "msyh.", "yugothr", "malgun.", "nirmala.", "leelawui"),
    *("helvetica.", "pingfang", "hiragino sans", "applesdgothicneo", "geezapro", "thonburi", "kohinoor."),
)
DECORATED = ("bold", "italic", "oblique", "light", "thin", "black", "condensed", "mono")

# These claim every character and draw a placeholder for each.
PLACEHOLDERS = ("lastresort", "adobeblank")


def font_folders() -> list[Path]:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises for a service without a home)
    if sys.platform == "win32":
        windows = Path(os.environ.get("WINDIR", "C:/Windows"))
        local = Path(os.environ.get("LOCALAPPDATA", home / "AppData/Local"))
        return [windows / "Fonts", local / "Microsoft/Windows/Fonts"]
    if sys.platform == "darwin":
        return [Path("/System/Library/Fonts"), Path("/Library/Fonts"), home / "Library/Fonts"]
    own = os.environ.get("XDG_DATA_HOME") or str(home / ".local/share")
    roots = [own, "/usr/local/share", "/usr/share", *os.environ.get("XDG_DATA_DIRS", "").split(":")]
    return [home / ".fonts", *(Path(root, "fonts") for root in dict.fromkeys(roots) if root)]


@cache
def installed_fonts() -> tuple[Path, ...]:
    return tuple(
        Path(folder, name)
        for root in font_folders()
        for folder, _, names in os.walk(root)
        for name in names
        if Path(name).suffix.lower() in FONT_SUFFIXES and not name.lower().startswith(PLACEHOLDERS)
    )


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont | None:
    """A font of `size` pixels that has every character of `text`, if this machine has one."""
    if text.isascii():
        return _open(None, size)
    file = _file_for(text)
    return None if file is None else _open(file, size)


@lru_cache(maxsize=4096)
def _file_for(text: str) -> Path | None:
    wanted = set(map(ord, text))
    script = scripts.script_name(scripts.script(text[0])).lower().replace(" ", "")
    files = sorted(installed_fonts(), key=lambda file: _rank(file.name.lower(), script))
    return next((file for file in files if wanted <= _characters(file)), None)


def _rank(name: str, script: str) -> tuple[bool, bool, int, bool, str]:
    favourite = next((place for place, start in enumerate(FAVOURITES) if name.startswith(start)), 99)
    made_for_script = f"sans{script}-" in name
    return any(word in name for word in DECORATED), not made_for_script, favourite, "sans" not in name, name


@cache
def _characters(file: Path) -> frozenset[int]:
    try:
        with file.open("rb") as stream:
            font = TTFont(stream, fontNumber=0, lazy=True)
            if "sbix" in font or "CBDT" in font:  # colour bitmaps, which come in fixed sizes only
                return frozenset()
            # Numbered glyphs spare fontTools reading their names, which takes a second for a Chinese font.
            font.setGlyphOrder([str(glyph) for glyph in range(font["maxp"].numGlyphs)])
            characters = frozenset(font.getBestCmap())
        ImageFont.truetype(file)
    except Exception:  # A damaged font fails in any way at all, and must not cost the user a picture.
        return frozenset()
    return characters


@lru_cache(maxsize=64)
def _open(file: Path | None, size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(size) if file is None else ImageFont.truetype(file, size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font

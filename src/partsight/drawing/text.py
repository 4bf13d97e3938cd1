"""One line of text as pixels.

Pillow draws ASCII. Anything else goes to Matplotlib, which shapes text and falls back from font to font,
but takes a third of a second to import.
"""

import math
import re
import unicodedata
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

# In units of the type size. They leave room for the stacked marks of Thai and the tails of Arabic.
LINE_HEIGHT = 1.4
BASELINE = 1.04

LONGEST_LINE = 300  # characters
VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # which few fonts list


def line_height(size: int) -> int:
    return round(LINE_HEIGHT * size)


@lru_cache(maxsize=1024)
def render_text(text: str, size: int, max_width: int | None = None) -> np.ndarray:
    """How much of each pixel `text` covers, as read-only uint8 of shape (line_height, width).

    Text wider than `max_width` loses its middle, since names tend to differ at their ends.
    """
    text = _printable(text)
    kept = min(len(text), LONGEST_LINE)
    line = _render(_shortened(text, kept), size)
    while max_width is not None and line.shape[1] > max_width and kept > 0:
        kept = min(kept - 1, kept * max_width // line.shape[1] + 1)
        line = _render(_shortened(text, kept), size)
    return line[:, :max_width]


def has_fonts_for(text: str) -> bool:
    """Whether `text` is drawn as it is written, with no code point in place of a character."""
    return text.isascii() or all(map(_font_with, _printable(text)))


def _printable(text: str) -> str:
    text = unicodedata.normalize("NFC", VARIATION_SELECTORS.sub("", text))
    return "".join(" " if unicodedata.category(each) in ("Cc", "Zl", "Zp") else each for each in text)


def _shortened(text: str, kept: int) -> str:
    return text if kept == len(text) else f"{text[: kept - kept // 2]}...{text[len(text) - kept // 2 :]}"


def _render(text: str, size: int) -> np.ndarray:
    if not has_fonts_for(text):
        text = "".join(each if _font_with(each) else f"<{ord(each):04X}>" for each in text)
    baseline = round(BASELINE * size)
    if text.isascii():
        font = _ascii_font(size)
        line = Image.new("L", (math.ceil(font.getlength(text)) + 1, line_height(size)))
        ImageDraw.Draw(line).text((0, baseline), text, 255, font, anchor="ls")
        return np.asarray(line)

    from matplotlib.font_manager import get_font

    fonts = get_font([file for file in dict.fromkeys(map(_font_with, text)) if file])
    fonts.set_size(size, 72)
    fonts.set_text(text)
    fonts.draw_glyphs_to_bitmap()
    glyphs = Image.fromarray(np.asarray(fonts.get_image()))
    line = Image.new("L", (glyphs.width, line_height(size)))
    line.paste(glyphs, (0, baseline + 1 + fonts.get_descent() // 64 - glyphs.height))
    return np.asarray(line)


_ascii_font = lru_cache(maxsize=64)(ImageFont.load_default)


@lru_cache(maxsize=4096)
def _font_with(character: str) -> str | None:
    """Matplotlib's own DejaVu Sans, or else the plainest installed font that has `character`."""
    import matplotlib

    own = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf"
    if ord(character) in _code_points(own):
        return own
    return next((file for file in _installed_fonts() if ord(character) in _code_points(file)), None)


@cache
def _installed_fonts() -> list[str]:
    # Not Matplotlib's cached list, which misses whatever was installed after it was made.
    from matplotlib.font_manager import findSystemFonts

    def rank(file: str) -> tuple[bool, bool, int, str]:
        return "Sans" not in file, "Regular" not in file, len(file), file

    # The last resort claims every character, and draws one sign for a whole script.
    return sorted((file for file in findSystemFonts() if "LastResort" not in file), key=rank)


@cache
def _code_points(file: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(file)
    except (OSError, RuntimeError):  # a damaged font must not cost the user a picture
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())

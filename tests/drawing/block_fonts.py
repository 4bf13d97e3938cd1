"""Small fonts for tests, whose every letter is a solid block and whose missing letter is a full one."""

from contextlib import contextmanager
from unittest import mock

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from partsight.drawing import text


def block(height):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    for corner in ((100, height), (900, height), (900, 0)):
        pen.lineTo(corner)
    pen.closePath()
    return pen.glyph()


def write_font(path, heights):
    """`heights` gives each character's block, in tenths of the type size."""
    names = {character: f"u{ord(character):04X}" for character in heights}
    glyphs = {".notdef": block(1000), **{names[each]: block(100 * heights[each]) for each in heights}}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): name for character, name in names.items()})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=1000, descent=-200)
    builder.setupNameTable({"familyName": "Blocks", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    path.parent.mkdir(parents=True, exist_ok=True)
    builder.save(path)


@contextmanager
def only_fonts_in(folder):
    def forget():
        for cached in (text._installed_fonts, text._font_with, text.render_text):
            cached.cache_clear()

    files = font_manager.findSystemFonts([str(folder)])
    forget()
    try:
        with mock.patch.object(font_manager, "findSystemFonts", return_value=files):
            yield
    finally:
        forget()

"""One line of text in any script, or in several, as pixels.

Pillow draws with one font at a time, so a line is cut into runs of one script and direction,
and each run gets a font of its own.
"""

import itertools
import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from fontTools.unicodedata import script
from PIL import Image, ImageDraw, ImageFont

from partsight.drawing.fonts import font_for

# In units of the type size. They leave room for the stacked marks of Thai and the tails of Arabic.
LINE_HEIGHT = 1.4
BASELINE = 1.04

LONGEST_LINE = 300  # characters
JOINERS = "\u200c\u200d"
VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Vowels of Indian scripts that are typed after their consonant and written before it.
LEFT_VOWELS = re.compile(
    "(.[\u093c\u09bc]?)([\u093f\u09bf\u09c7\u09c8\u0a3f\u0abf\u0bc6-\u0bc8\u0d46-\u0d48])"
)
MIRRORED = str.maketrans("()[]{}<>", ")(][}{><")


class Run(NamedTuple):
    text: str
    right_to_left: bool


def line_height(size: int) -> int:
    return round(LINE_HEIGHT * size)


@lru_cache(maxsize=1024)
def render_text(text: str, size: int, max_width: int | None = None) -> np.ndarray:
    """How much of each pixel `text` covers, as read-only uint8 of shape (line_height, width).

    Text wider than `max_width` loses its middle, since names tend to differ at their ends.
    """
    letters = _letters(text)
    kept = min(len(letters), LONGEST_LINE)
    line = _set(_shortened(letters, kept), size)
    while max_width is not None and line.shape[1] > max_width and kept > 0:
        kept = min(kept - 1, kept * max_width // line.shape[1] + 1)
        line = _set(_shortened(letters, kept), size)
    return line[:, :max_width]


def has_fonts_for(text: str) -> bool:
    """Whether `text` is drawn as it is written, with no stand-in for any character."""
    return all(font_for(letter, 10) for letter in _letters(text))


def _letters(text: str) -> list[str]:
    """The visible characters, each with the marks that sit on it."""
    letters: list[str] = []
    for character in unicodedata.normalize("NFC", VARIATION_SELECTORS.sub("", text)):
        category = unicodedata.category(character)
        if category == "Cc" or category.startswith("Z"):
            letters.append(" ")
        elif letters and (category.startswith("M") or character in JOINERS):
            letters[-1] += character
        elif category != "Cf":
            letters.append(character)
    return letters


def _shortened(letters: list[str], kept: int) -> list[str]:
    if kept == len(letters):
        return letters
    return [*letters[: kept - kept // 2], *"...", *letters[len(letters) - kept // 2 :]]


def _set(letters: list[str], size: int) -> np.ndarray:
    pieces = [
        _laid_out(run, font)
        for run in runs([letter if font_for(letter, size) else _stand_in(letter) for letter in letters], size)
        if (font := font_for(run.text, size))
    ]
    starts = [0, *itertools.accumulate(font.getlength(text) for text, font in pieces)]
    line = Image.new("L", (math.ceil(starts[-1]) + 1, line_height(size)))
    for start, (text, font) in zip(starts, pieces, strict=False):
        ImageDraw.Draw(line).text((round(start), round(BASELINE * size)), text, 255, font, anchor="ls")
    return np.asarray(line)


def _stand_in(letter: str) -> str:
    """ASCII for a letter that no font has: itself without accents, or else its code points."""
    plain = "".join(part for part in unicodedata.normalize("NFKD", letter) if not unicodedata.combining(part))
    for spelling in (plain, plain.casefold()):  # folding turns the German sharp s into ss
        if spelling and spelling.isascii():
            return spelling
    return "".join(f"<{ord(character):04X}>" for character in letter)


def runs(letters: list[str], size: int) -> list[Run]:
    """Stretches that one font can draw, from left to right: Unicode's bidirectional rules, unnested."""
    strong = [_reads_leftwards(letter) for letter in letters]
    line_leftwards = next((way for way in strong if way is not None), False)

    def leftwards(place: int) -> bool:
        # Spaces and punctuation follow their neighbours where those agree, and the line otherwise.
        before = next((way for way in strong[place::-1] if way is not None), line_leftwards)
        after = next((way for way in strong[place:] if way is not None), line_leftwards)
        return before if before == after else line_leftwards

    opened = []
    for place, letter in enumerate(letters):  # a pair of brackets must face the same way
        if letter in "([{":
            strong[place] = leftwards(place)
            opened.append(strong[place])
        elif letter in ")]}" and opened:
            strong[place] = opened.pop()

    stretches = []
    for way, places in itertools.groupby(range(len(letters)), leftwards):
        stretch = []
        for _, same_script in itertools.groupby(
            (letters[place] for place in places), lambda it: script(it[0])
        ):
            word = list(same_script)
            whole = "".join(word)
            stretch += [Run(text, way) for text in ([whole] if font_for(whole, size) else word)]
        stretches.append(stretch[::-1] if way else stretch)
    return list(itertools.chain(*(stretches[::-1] if line_leftwards else stretches)))


def _reads_leftwards(letter: str) -> bool | None:
    return {"R": True, "AL": True, "L": False, "EN": False, "AN": False}.get(
        unicodedata.bidirectional(letter[0])
    )


def _laid_out(run: Run, font: ImageFont.FreeTypeFont) -> tuple[str, ImageFont.FreeTypeFont]:
    """What to hand Pillow, which joins and orders letters only where FriBiDi is installed."""
    shapes_text = font.layout_engine == ImageFont.Layout.RAQM
    if not run.right_to_left:
        return (run.text if shapes_text else LEFT_VOWELS.sub(r"\2\1", run.text)), font
    if shapes_text and _reads_leftwards(run.text):
        return run.text, font
    letters = _letters(run.text)
    joined = "".join(reversed(joined_forms(letters))).translate(MIRRORED)
    if with_forms := font_for(joined, round(font.size)):
        return joined, with_forms
    return "".join(reversed(letters)), font


def joined_forms(letters: list[str]) -> list[str]:
    """Each Arabic letter in the shape that it takes beside its neighbours."""
    forms = _arabic_forms()
    links = [
        ("<initial>", first[0]) in forms and ("<final>", second[0]) in forms and "\u200c" not in first
        for first, second in itertools.pairwise(letters)
    ]
    names = {(True, True): "<medial>", (True, False): "<final>", (False, True): "<initial>"}
    return [
        forms.get((names.get(sides, ""), letter[0]), letter[0]) + letter[1:].strip(JOINERS)
        for letter, sides in zip(letters, itertools.pairwise([False, *links, False]), strict=True)
    ]


@cache
def _arabic_forms() -> dict[tuple[str, str], str]:
    shapes = {chr(code): unicodedata.decomposition(chr(code)).split() for code in range(0xFB50, 0xFF00)}
    return {(parts[0], chr(int(parts[1], 16))): shape for shape, parts in shapes.items() if len(parts) == 2}

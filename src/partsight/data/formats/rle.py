"""The box of a COCO run-length mask, found without drawing the mask."""

from typing import Any

import numpy as np

from partsight.data.formats.annotations import Box, Unreadable
from partsight.data.formats.parsing import as_list, number

DAMAGED = "the RLE mask does not fill its size. Export the labels again."


def box_of(mask: dict[str, Any]) -> Box:
    """The runs go down each column in turn, and alternate between background and object."""
    size = [int(number(side, "an RLE size")) for side in as_list(mask.get("size"), "the RLE size")]
    counts = mask.get("counts")
    runs = _unpacked(counts) if isinstance(counts, str) else as_list(counts, "the RLE counts")
    lengths = [int(number(run, "an RLE count")) for run in runs]
    if len(size) != 2 or not 0 < size[0] * size[1] == sum(lengths) < 2**62 or min(*size, *lengths) < 0:
        raise Unreadable(DAMAGED)
    height, ends = size[0], np.cumsum(lengths)
    first, last = ends[:-1:2], ends[1::2] - 1
    first, last = first[first <= last], last[first <= last]
    if not len(first):
        return 0, 0, 0, 0
    wraps = (first // height != last // height).any()
    top, bottom = (0, height) if wraps else ((first % height).min(), (last % height).max() + 1)
    return float(first[0] // height), float(top), float(last[-1] // height + 1), float(bottom)


def _unpacked(text: str) -> list[int]:
    """Each count is signed, five bits to a character, and from the fourth on relative to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        if not 0 <= bits < 64 or shift > 60:
            raise Unreadable(DAMAGED)
        value, shift = value | (bits & 0b11111) << shift, shift + 5
        if not bits & 0b100000:
            signed = value - (1 << shift) if bits & 0b10000 else value
            runs.append(signed + runs[-2] if len(runs) > 2 else signed)
            value = shift = 0
    return runs

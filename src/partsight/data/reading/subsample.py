"""Opening only as many images of a very large set as a time allows.

The time is reckoned from the files' sizes, not taken from a clock, so that a run that is resumed, and
every process of one, gets the same images.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from partsight.data.dataset import varied_order
from partsight.data.formats.annotations import Record
from partsight.errors import ImageError
from partsight.images import header_of

# What checking an image and comparing it with the others takes on two slow cores.
SECONDS_PER_FILE, SECONDS_PER_BYTE = 4e-3, 15e-9
SECONDS_PER_JPEG_PIXEL, SECONDS_PER_OTHER_PIXEL = 1.5e-9, 10e-9
FEW_IMAGES, LEAST_IMAGES = 30, 10  # read even if that takes twice the time, and whatever it takes


def too_many(records: Mapping[Path, Record], seconds: float, needed: Collection[Path]) -> list[Path]:
    """The images to leave out. Rare classes go last, and `needed` images never."""
    optional = [path for path in records if path not in needed]
    order = varied_order([{shape.name for _, shape in records[path].shapes} for path in optional])
    # Needed images may take half of the time from the others, but no more.
    spent = min(sum(map(_cost, needed)), seconds / 2)
    for taken, index in enumerate(order):
        spent += _cost(optional[index])
        if spent > seconds and taken >= (LEAST_IMAGES if spent > 2 * seconds else FEW_IMAGES):
            return [optional[index] for index in order[taken:]]
    return []


def _cost(path: Path) -> float:
    try:
        pixels, is_jpeg, size = header_of(path)
    except ImageError:
        return SECONDS_PER_FILE
    per_pixel = SECONDS_PER_JPEG_PIXEL if is_jpeg else SECONDS_PER_OTHER_PIXEL
    return SECONDS_PER_FILE + size * SECONDS_PER_BYTE + pixels * per_pixel

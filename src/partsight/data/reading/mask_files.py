"""Telling masks from photographs, by their names and then by their pixels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from partsight.data.formats.masks import is_mask

VOC_MASKS = ("segmentationclass", "segmentationobject")
MASK_FOLDER = re.compile(
    r"(?i)(.*[-_ ])?(masks?|ground[-_ ]?truths?|gt|segmentations?|labels?|annotations?)([-_ ].*)?"
)
MASK_ENDING = re.compile(r"(?i)[-_. ](masks?|gt|label|seg|segmentation)$")


def image_stem(mask: Path) -> str:
    return MASK_ENDING.sub("", mask.stem)


def masks_among(pictures: Sequence[Path], root: Path) -> list[Path]:
    """Those below `root` that are named as masks, where most of a folder's belong to another picture.

    A folder of photographs may be called "masks" too, so the first of each must also look like one.
    """
    found, named, stems = [], defaultdict(list), set()
    for path in pictures:
        folders = path.parts[len(root.parts) - 1 : -1] if path.is_relative_to(root) else ()
        holder = max((depth for depth, name in enumerate(folders) if MASK_FOLDER.fullmatch(name)), default=-1)
        if not {name.lower() for name in folders[1:]}.isdisjoint(VOC_MASKS):
            found.append(path)
        elif holder > 0 or MASK_ENDING.search(path.stem):
            named[folders[: holder + 1] if holder > 0 else ()].append(path)
        else:
            stems.add(path.stem.casefold())
    for paths in named.values():
        names = [
            {image_stem(path).casefold(), Path(path.stem).stem.casefold(), path.parent.name} for path in paths
        ]
        if 2 * sum(not stems.isdisjoint(each) for each in names) >= len(paths) and is_mask(paths[0]):
            found += paths
    return sorted(found)

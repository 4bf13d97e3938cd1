"""A synthetic set of metal workpieces, after the one that Zhou and Guo photographed."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from partsight._utils.files import atomic_write
from partsight.boxes import areas
from partsight.data.dataset import Dataset, Sample
from partsight.data.synthetic.workpiece import CLASSES, Workpiece, draw_piece
from partsight.data.writing import write_dataset
from partsight.errors import DatasetError
from partsight.images import save_image

__all__ = ["CLASSES", "Workpiece", "draw_piece", "draw_workpiece_set"]

BARE_EVERY = 20
OWN_FILES = ("README.txt", "*/synthetic_*", "ImageSets/Main/*.txt", ".DS_Store", "Thumbs.db")
README = """\
This data set is synthetic. Partsight drew its {count} metal plates from seed {seed}; none is a photograph.
It is for trying the tools: a score on it says nothing about real parts.

  hole      a small tapped hole
  bighole   a large plain bore
  nut       a screw fitted correctly, with its nut
  bolt      a screw fitted the wrong way round
  rivet     a domed rivet

The layout is PASCAL VOC 2007's. Corners count from 1 and include both ends.
"""


def draw_workpiece_set(out: Path, *, count: int = 160, seed: int = 0) -> None:
    """Write `count` labelled plates in VOC 2007 layout, a fifth for testing and an eighth for validation.

    One in twenty of each split has no parts. `out` may hold an earlier such set, and nothing else.
    """
    if count < 3 or seed < 0:
        raise DatasetError(
            f"{out}: cannot draw {count} plates from seed {seed}. Ask for 3 or more, from seed 0 up."
        )
    _refuse_to_replace_other_files(out)
    sizes = {"val": max(1, count // 8), "test": max(1, count // 5)}
    sizes = {"train": count - sum(sizes.values()), **sizes}
    places = [(split, place) for split, size in sizes.items() for place in range(1, size + 1)]

    earlier = [entry.name for entry in out.glob("*")]
    with atomic_write(out, replacing=earlier) as draft, TemporaryDirectory(dir=draft.parent) as photographs:

        def draw(number: int) -> Sample:
            split, place = places[number]
            piece = draw_piece((seed, number), bare=place % BARE_EVERY == BARE_EVERY // 2)
            return _saved(piece, Path(photographs, f"synthetic_{number:06d}.jpg"), split)

        with ThreadPoolExecutor(4) as pool:
            samples = tuple(pool.map(draw, range(count)))
        write_dataset(Dataset(CLASSES, samples, "voc"), draft, "voc")
        (draft / "README.txt").write_text(README.format(count=count, seed=seed), encoding="utf-8")


def _saved(piece: Workpiece, path: Path, split: str) -> Sample:
    save_image(path, piece.rgb)
    height, width = piece.rgb.shape[:2]
    neither = np.zeros(len(piece.labels), bool)
    return Sample(
        path, path.name, width, height, piece.boxes, piece.labels, neither, neither, areas(piece.boxes), split
    )


def _refuse_to_replace_other_files(out: Path) -> None:
    readme = out / "README.txt"
    drawn_before = readme.is_file() and readme.read_bytes().startswith(README.partition("{")[0].encode())
    for path in (out, *out.rglob("*")):
        if path.is_file() and not (drawn_before and any(map(path.relative_to(out).match, OWN_FILES))):
            raise DatasetError(
                f"{path} is not part of a synthetic set, and would be lost. Give a new folder."
            )

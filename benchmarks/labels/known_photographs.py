"""Show that a model knows its photographs after they are saved again, and takes no new piece for one.

    python -m benchmarks.labels.known_photographs FOLDER...

Every other image of a folder stands for the training set, and the rest for new pieces.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for, workplace
from partsight.data.dataset import Dataset
from partsight.data.reading import read_dataset, read_pieces
from partsight.data.splitting.groups import find_groups
from partsight.errors import DatasetError
from partsight.evaluation.provenance import Provenance

# Each change with the JPEG quality that it is saved at.
CHANGES: dict[str, tuple[Callable[[Image.Image], Image.Image], int]] = {
    "JPEG 90": (Image.Image.copy, 90),
    "JPEG 75": (Image.Image.copy, 75),
    "Half size": (lambda image: image.reduce(2), 90),
    "Brighter": (lambda image: image.point(lambda value: 1.1 * value), 90),
    "Mirrored": (ImageOps.mirror, 90),
}


def read(folder: Path, most: int) -> Dataset:
    try:
        dataset = read_dataset(folder, limit=most)
    except DatasetError:
        dataset = read_pieces(good=folder, limit=most, to_train=False)
    return dataset.with_samples(dataset.samples[:most])


def saved_again(dataset: Dataset, name: str, folder: Path) -> Dataset:
    """The copies have no labels, so their pictures must do alone."""
    change, quality = CHANGES[name]
    copies = []
    for number, sample in enumerate(dataset.samples):
        change(Image.open(sample.path).convert("RGB")).save(path := folder / f"{number}.jpg", quality=quality)
        copies.append(replace(sample.with_objects(sample.labels < 0), path=path))
    return dataset.with_samples(copies)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--images", type=int, default=100, help="at most, from each folder")
    parser.add_argument("--copies", type=int, default=20, help="at most, for each change")
    arguments = parser.parse_args()

    header("Set", "Pieces", "New but known", *CHANGES)
    for folder in arguments.folders:
        dataset = read(folder, arguments.images)
        groups = find_groups(dataset)
        trained, new = dataset.samples[::2], dataset.with_samples(dataset.samples[1::2])
        provenance = Provenance().adding(trained, (), groups.signatures_by_path())
        some = dataset.with_samples(trained[: arguments.copies])
        with workplace() as scratch:
            found = [len(provenance.sort(saved_again(some, name, scratch))[0]) for name in CHANGES]
        pieces = f"{len(set(groups.photograph))}/{len(dataset)}"
        mistaken = f"{len(provenance.sort(new)[0])}/{len(new)}"
        row("/".join(folder.parts[-3:]), pieces, mistaken, *(f"{n}/{len(some)}" for n in found))


if __name__ == "__main__":
    main()

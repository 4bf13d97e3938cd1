"""Which images belong together, and so must stay on one side of a split."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from partsight._utils.folders import below_common_folder
from partsight.boxes import centres
from partsight.data.dataset import Dataset, Sample
from partsight.data.side_by_side import side_by_side
from partsight.data.split_names import split_named
from partsight.data.splitting.descriptors import Descriptor, describe
from partsight.data.splitting.duplicates import MOST_COPIES, crowd_size, find_duplicates
from partsight.data.splitting.fingerprints import Fingerprint, fingerprint, twins
from partsight.data.splitting.turned_copies import turned_copies
from partsight.data.splitting.video_sequences import find_videos
from partsight.errors import DatasetError

Key = TypeVar("Key", bound=Hashable)

NEIGHBOURS = 2  # frames on each side of a video frame that count as the same view
_ALTERED = re.compile(r"(?i)([-_ (]+(aug(mented)?|copy|[hv]?flip(ped)?|mirrored|rot(ated)?)[-_ (]*\d*\)?)+$")


@dataclass(frozen=True, eq=False)
class Groups:
    """How N images are related. A photograph is numbered by the index of its first copy."""

    samples: tuple[Sample, ...]
    photograph: np.ndarray  # (N,) equal for copies of one photograph
    lot: list[Hashable | None]  # what the user's pattern found in each name
    videos: list[list[int]]  # photographs, first frame to last
    fingerprints: list[Fingerprint]

    def signatures_by_path(self) -> dict[Path, Fingerprint]:
        return {sample.path: each for sample, each in zip(self.samples, self.fingerprints, strict=True)}

    def with_lots_joined(self, keys: Sequence[Hashable | None]) -> "Groups":
        """These groups, with the images that share a key joined into one lot too."""
        images = range(len(self.samples))
        lots = joined(images, [*sharing(self.lot), *sharing(keys)])
        return replace(self, lot=[lots[image] for image in images])

    def copies(self) -> list[list[int]]:
        """The images of each photograph that has more than one."""
        return [images for images in indices_by(self.photograph.tolist()).values() if len(images) > 1]

    def neighbours(self) -> dict[int, set[int]]:
        """For each photograph in a video, the frames around it."""
        around: dict[int, set[int]] = defaultdict(set)
        for video in self.videos:
            for place, frame in enumerate(video):
                around[frame].update(video[max(0, place - NEIGHBOURS) : place + NEIGHBOURS + 1])
        return dict(around)


def find_groups(*datasets: Dataset, pattern: str | None = None, turned: bool = False) -> Groups:
    """Relate the images of the data sets, taken one after another. `pattern` finds lots in their names.

    `turned` also seeks slightly turned copies, for which some images are decoded again.
    """
    samples = tuple(sample for dataset in datasets for sample in dataset.samples)
    bit_depths = [dataset.bit_depth for dataset in datasets for _ in dataset.samples]
    lots = _lots(samples, pattern)
    descriptors = side_by_side(describe, samples, bit_depths)
    copies = joined(range(len(samples)), [*_roboflow_variants(descriptors), *twins(descriptors)])
    altered = [*_named_copies(samples), *(turned_copies(descriptors) if turned else ())]
    _join_copies(copies, altered, descriptors)
    photograph = np.zeros(len(samples), np.int64)
    for images in copies.subsets():
        photograph[list(images)] = min(images)
    videos = []
    for images in indices_by(_collection(sample.path) for sample in samples).values():
        in_order = sorted(images, key=lambda index: _natural(samples[index].path.name))
        videos += find_videos(descriptors, in_order, photograph)
    return Groups(samples, photograph, lots, videos, list(map(fingerprint, descriptors)))


def indices_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """Where each key occurs, in order of first appearance."""
    found = defaultdict(list)
    for index, key in enumerate(keys):
        found[key].append(index)
    return dict(found)


def sharing(keys: Iterable[Hashable | None]) -> list[list[int]]:
    """The indices that share each key. None is no key."""
    return [indices for key, indices in indices_by(keys).items() if key is not None]


def joined(images: Iterable[int], groups: Iterable[Sequence[int]]) -> DisjointSet:
    """The images in sets, which are as small as they can be without dividing any of the groups."""
    sets = DisjointSet(images)
    for group in groups:
        for image in group:
            sets.merge(group[0], image)
    return sets


def _lots(samples: Sequence[Sample], pattern: str | None) -> list[Hashable | None]:
    if pattern is None:
        return [None] * len(samples)
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise DatasetError(
            f"The group pattern '{pattern}' is not a regular expression: {error}. An example is 'lot(\\d+)'."
        ) from error

    def lot_in(text: str) -> Hashable | None:
        match = compiled.search(text)
        return (match.groups() or match[0]) if match and match[0] else None

    # The name comes first, so that "^[^_]+" means the same in train/ as in val/. A slash asks for folders.
    paths = below_common_folder([sample.path for sample in samples])
    lots = [(None if "/" in pattern else lot_in(path.rpartition("/")[2])) or lot_in(path) for path in paths]
    if samples and not any(lots):
        raise DatasetError(
            f"The group pattern '{pattern}' finds nothing in any image's path, such as {paths[0]}. "
            "Write one that finds the part or lot number, as 'lot(\\d+)' does in lot12_003.jpg."
        )
    return lots


def _join_copies(
    copies: DisjointSet, altered: list[tuple[int, int]], descriptors: Sequence[Descriptor]
) -> None:
    duplicates = find_duplicates(descriptors, known=copies)
    for pair in altered:
        copies.merge(*pair)
    in_family = {index for pair in altered for index in pair}
    for first, second in duplicates:
        # In a fixture two pieces that were turned alike look alike, which would chain all families into one.
        size = copies.subset_size(first) + copies.subset_size(second)
        chains = {first, second} <= in_family and size > crowd_size(len(descriptors))
        if not chains or descriptors[first].digest == descriptors[second].digest:
            copies.merge(first, second)


def _named_copies(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    """As a_aug3.png, a_rot90_flip.png and "a - Copy (2).png" are of a.png."""
    for images in indices_by((_collection(each.path), each.truth) for each in samples).values():
        stems = [samples[index].path.stem for index in images]
        originals = indices_by(_ALTERED.sub("", stem) for stem in stems)
        for original, rows in originals.items():
            # Where all or very many share the name, as in image_aug17.png, the number tells pieces apart.
            if (
                len(originals) > 1
                and len(rows) <= MOST_COPIES + 1
                and any(stems[r] != original for r in rows)
            ):
                yield from pairwise(images[row] for row in rows)


def upload_of(path: Path) -> str:
    """The name that Roboflow's altered copies share: "a_jpg" for each "a_jpg.rf.<hash>.jpg"."""
    return re.sub(r"[\W_]+", "_", path.name.partition(".rf.")[0])


def _roboflow_variants(descriptors: Sequence[Descriptor]) -> Iterator[tuple[int, int]]:
    paths = [descriptor.sample.path for descriptor in descriptors]
    for namesakes in indices_by(map(upload_of, paths)).values():
        if not any(".rf." in paths[index].name for index in namesakes):
            continue
        # A name that very many share, such as "image.jpg", says nothing.
        for within in indices_by(_collection(paths[index]) for index in namesakes).values():
            if len(within) <= MOST_COPIES:
                for first, second in combinations([namesakes[row] for row in within], 2):
                    same_folder = paths[first].parent == paths[second].parent
                    if same_folder or _share_a_class(descriptors[first], descriptors[second]):
                        yield first, second
        # Two exports may hold the same upload, or two uploads that merely share a name.
        if len(namesakes) <= MOST_COPIES:
            yield from (
                pair for pair in combinations(namesakes, 2) if _same_content(*(descriptors[i] for i in pair))
            )


def _share_a_class(first: Descriptor, second: Descriptor) -> bool:
    one, other = set(first.sample.labels), set(second.sample.labels)
    return one == other or not one.isdisjoint(other)


def _same_content(first: Descriptor, second: Descriptor) -> bool:
    """Whether two images share what any turn keeps: objects' radii, and the colour in the middle."""
    if sorted(first.sample.labels) != sorted(second.sample.labels):
        return False
    radii = [np.sort(np.linalg.norm(centres(each.boxes) - 0.5, axis=1)) for each in (first, second)]
    colours = [descriptor.layout[2:6, 2:6].mean(axis=(0, 1)) + 10 for descriptor in (first, second)]
    tints = [colour / colour.mean() for colour in colours]
    return np.allclose(radii[0], radii[1], atol=0.08) and np.allclose(tints[0], tints[1], atol=0.06)


def _collection(path: Path) -> tuple[str, ...]:
    """The folder that an image was in before it was dealt into train, val or test."""
    return tuple(part for part in path.absolute().parent.parts if not split_named(part))


def _natural(name: str) -> list[str | int]:
    """A sort key that puts frame9 before frame10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]

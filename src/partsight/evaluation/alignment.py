"""Give each labelled image its entry of a detections file, by file name."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from partsight.data.dataset import Dataset
from partsight.data.split_names import split_named
from partsight.detections import Detections
from partsight.errors import DatasetError
from partsight.evaluation.detections_file import Entry, refusal

Parts = tuple[str, ...]


def align(entries: Sequence[Entry], dataset: Dataset, source: Path) -> tuple[list[Detections], list[str]]:
    """One Detections for each sample, and sentences on all that had no partner. `source` is for messages."""
    owners = _assign(entries, dataset, source)
    if not owners:
        raise DatasetError(
            f"{source} names none of the {len(dataset)} labelled images: it has "
            f"{_examples([entry.image for entry in entries]) or 'no image at all'}, and the labels have "
            f"{_examples([sample.name for sample in dataset.samples])}. "
            "Images are matched by file name, so check DATA and --split."
        )

    found, left_out, failed, wrong_sizes = [], [], [], []
    for index, sample in enumerate(dataset.samples):
        entry = owners.get(index)
        found.append(entry.found if entry and entry.found is not None else Detections.empty(()))
        if entry is None:
            left_out.append(sample.name)
        elif entry.found is None:
            failed.append(sample.name)
        elif entry.width not in (None, sample.width) or entry.height not in (None, sample.height):
            wrong_sizes.append(
                f"{entry.place}: {entry.image} is said to be {entry.width}x{entry.height}, "
                f"but {sample.path} is {sample.width}x{sample.height}"
            )
    if wrong_sizes:
        raise refusal(source, wrong_sizes, "Give sizes and boxes in pixels of the upright original image.")

    used = {entry.place for entry in owners.values()}
    unlabelled = [entry.image for entry in entries if entry.place not in used]
    notes = [
        sentence.format(f"{len(names)} image{'s' * (len(names) != 1)}") + f" ({_examples(names)})."
        for sentence, names in (
            ("The file leaves out {}, scored as having no detections", left_out),
            ("The file reports an error for {}, scored as having no detections", failed),
            ("The labels lack {} of the file, left unscored", unlabelled),
        )
        if names
    ]
    return found, notes


def _assign(entries: Sequence[Entry], dataset: Dataset, source: Path) -> dict[int, Entry]:
    """The entry of each sample that has one: that whose path ends most like the sample's."""
    paths = [_parts(str(sample.path.absolute())) for sample in dataset.samples]
    by_name = {_parts(sample.name): index for index, sample in enumerate(dataset.samples)}
    by_ending = defaultdict(list)
    for index, path in enumerate(paths):
        for start in range(len(path)):
            by_ending[path[start:]].append(index)

    claims = []
    for entry in entries:
        path, length = _parts(entry.image), 0
        while length < len(path) and path[-length - 1 :] in by_ending:
            length += 1
        if length:
            claims.append((length, path, entry))

    owners: dict[int, Entry] = {}
    lengths: dict[int, int] = {}
    faults = []
    for length, path, entry in sorted(claims, key=lambda claim: -claim[0]):
        fitting = [by_name[path]] if path in by_name else by_ending[path[-length:]]
        if length < len(path):
            # The folders differ. That is a copy kept elsewhere, unless a namesake is the likelier reading.
            fitting = [
                index
                for index in fitting
                if lengths.get(index, 0) <= length and not _in_different_splits(path, paths[index], length)
            ]
        if len(fitting) > 1:
            choices = " or ".join(str(dataset.samples[index].path) for index in fitting[:2])
            faults.append(f"{entry.place}: {entry.image} could be {choices}")
        elif fitting and (first := owners.get(fitting[0])):
            faults.append(f"{entry.place}: {entry.image} repeats {first.place}: {first.image}")
        elif fitting:
            owners[fitting[0]], lengths[fitting[0]] = entry, length
    if faults:
        raise refusal(source, faults, "Give each image once, with enough of its folders to tell it apart.")
    return owners


def _in_different_splits(first: Parts, second: Parts, shared: int) -> bool:
    """Whether two paths part at folders such as train and test, which often reuse file names."""
    one, other = (split_named("".join(path[-shared - 1 : -shared])) for path in (first, second))
    return bool(one and other and one != other)


def _parts(path: str) -> Parts:
    # macOS stores an accented letter as two characters, and the other systems as one.
    tidy = posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))
    return tuple(part for part in tidy.split("/") if part not in ("", ".."))


def _examples(names: Sequence[str]) -> str:
    return ", ".join([*names[:3], "..."] if len(names) > 3 else names)

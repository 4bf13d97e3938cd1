"""The many spellings of train, val and test."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

SPLITS = ("train", "val", "test")
SPELLINGS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "minival"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "testdev"), "test"),
}
FILLERS = {
    *("image", "images", "img", "imgs", "photo", "photos", "picture", "pictures", "pics"),
    *("label", "labels", "annotation", "annotations", "data", "set", "obj", "dev"),
}
_FILLER = "|".join(sorted({*FILLERS, "dataset", "samples", "files", "list"}))
RUN_TOGETHER = re.compile(f"({_FILLER})?({'|'.join(SPELLINGS)})({_FILLER})?")


def _words(name: str) -> set[str]:
    """Of test_data, TestData and testdata alike."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    parts = (match.groups() if (match := RUN_TOGETHER.fullmatch(word)) else (word,) for word in words)
    return {part for each in parts for part in each if part}


def has_twins(names: Collection[str]) -> bool:
    """Whether one name is another with a split added, as bolts_test is to bolts."""
    plain = {frozenset(_words(name)) for name in names if not split_mentioned(name)} - {frozenset()}
    return any(frozenset(_words(name) - SPELLINGS.keys()) in plain for name in names if split_mentioned(name))


def latest(splits: Iterable[str | None]) -> str | None:
    """Where several splits claim an image, test beats val and val beats train, so that nothing leaks."""
    return max(filter(None, splits), key=SPLITS.index, default=None)


@lru_cache(maxsize=4096)
def split_mentioned(name: str) -> str | None:
    """The split that a name such as instances_val2017 or bolts_test speaks of."""
    splits = {SPELLINGS[word] for word in _words(name) if word in SPELLINGS}
    return "train" if splits == {"train", "val"} else latest(splits)


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that a name says and no more: valid, test2017 or train_images, but not test_rig."""
    return split_mentioned(name) if _words(name) - FILLERS <= SPELLINGS.keys() else None

"""The many spellings of train, val and test."""

import re
from collections.abc import Iterable
from functools import lru_cache

SPLITS = ("train", "val", "test")
SPELLINGS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "minival"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "testdev"), "test"),
}
FILLERS = {"image", "images", "img", "imgs", "label", "labels", "annotations", "data", "set", "obj", "dev"}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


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

"""Choosing validation images, in whole groups, where a data set names none.

A stratum is something that both sides should have their share of: a class, the pieces without objects,
the faulty ones without boxes, a long video.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partsight.data.dataset import Sample
from partsight.data.splitting.groups import Groups, indices_by, joined, sharing

SHARE = 0.12
MOST_IMAGES = 200  # validation runs during training, and takes its time from it
ENOUGH_IMAGES = 10  # a small set, or a rare class, gives up to a quarter of its images to reach this
ENOUGH_OBJECTS = 20  # and likewise this many of a class, or faulty pieces: its threshold rests on them

_NO_OBJECTS, _FAULTY = -1, -2  # strata, after the classes and before the videos
_RUN_LENGTHS = (5, 25)  # least and most frames held out at a stretch


@dataclass(frozen=True)
class HoldOut:
    """The indices of the images on each side. If nothing can be spared, all are in `train`."""

    train: list[int]
    val: list[int]
    at_cuts: list[int]  # frames between a held-out run and the rest of its video, on neither side


def hold_out(groups: Groups, pool: Sequence[int], seed: int) -> HoldOut:
    strata = {index: _kinds(groups.samples[index]) for index in pool}
    units, long_videos = units_of(groups, pool)
    for number, images in enumerate(long_videos):
        for index in images:
            strata[index].add(_FAULTY - 1 - number)
    around, images_of = groups.neighbours(), _images_of(groups, pool)
    beside = {
        index: [i for frame in around.get(groups.photograph[index], ()) for i in images_of.get(frame, ())]
        for index in pool
    }
    objects = Counter(label for index in pool for label in groups.samples[index].labels.tolist())
    shuffled = [units[row] for row in np.random.default_rng(seed).permutation(len(units))]
    return _Choice(strata, beside, _target(pool)).make(shuffled, objects)


def units_of(groups: Groups, pool: Sequence[int]) -> tuple[list[list[int]], list[list[int]]]:
    """The images that stay together, and those of each video that is long enough to be cut into runs."""
    images_of = _images_of(groups, pool)
    kinds = Counter(kind for index in pool for kind in _kinds(groups.samples[index]))
    lots = [[pool[row] for row in rows] for rows in sharing(groups.lot[index] for index in pool)]
    together = [*images_of.values(), *lots]
    long_videos = []
    for video in groups.videos:
        # A view that comes round again would chain all of its runs into one.
        frames = [images_of[photograph] for photograph in dict.fromkeys(video) if photograph in images_of]
        images = [index for frame in frames for index in frame]
        shown = Counter(kind for index in images for kind in _kinds(groups.samples[index]))
        short = len(images) <= max(_target(pool) / 2, 15)
        if short and all(3 * shown[kind] <= kinds[kind] for kind in shown):
            together.append(images)
        else:
            # Held out whole, it would be all of validation, or most of what a class has to teach.
            together += _runs(frames)
            long_videos.append(images)
    return sorted(map(sorted, joined(pool, together).subsets())), long_videos


def _images_of(groups: Groups, pool: Sequence[int]) -> dict[int, list[int]]:
    rows_of = indices_by(groups.photograph[list(pool)].tolist())
    return {photograph: [pool[row] for row in rows] for photograph, rows in rows_of.items()}


def _target(pool: Sequence[int]) -> int:
    return min(MOST_IMAGES, _wanted(len(pool), SHARE))


def _kinds(sample: Sample) -> set[int]:
    return set(sample.labels.tolist()) or {_FAULTY if sample.truth == "faulty" else _NO_OBJECTS}


def _wanted(count: int, share: float, enough: int = ENOUGH_IMAGES) -> int:
    return max(round(share * count), min(enough, round(count / 4)), 1)


def _runs(frames: list[list[int]]) -> Iterator[list[int]]:
    length = int(np.clip(round(SHARE * len(frames)), *_RUN_LENGTHS))
    length = max(1, min(length, len(frames) // 3))
    for start in range(0, len(frames), length):
        yield [index for frame in frames[start : start + length] for index in frame]


class _Choice:
    """Moves units to validation one by one, each time for the stratum that is furthest below its share."""

    def __init__(self, strata: dict[int, set[int]], beside: dict[int, list[int]], target: int) -> None:
        self.strata, self.beside, self.target = strata, beside, target
        self.train, self.val = set(strata), set[int]()
        self.total = self._count(self.train)
        self.in_train, self.in_val = self.total.copy(), Counter[int]()

    def make(self, units: list[list[int]], objects: Counter[int]) -> HoldOut:
        share = self.target / len(self.strata)
        wanted = {stratum: _wanted(count, share) for stratum, count in self.total.items()}
        for kind, count in (objects + Counter({_FAULTY: self.total[_FAULTY]})).items():
            enough = max(ENOUGH_IMAGES, round(ENOUGH_OBJECTS * self.total[kind] / count))
            wanted[kind] = _wanted(self.total[kind], share, enough)
        offers: dict[int, list[list[int]]] = {stratum: [] for stratum in wanted}
        for unit in units:
            for stratum in self._count(set(unit)):
                offers[stratum].append(unit)

        # First every class, rarest first, at the price of a unit that is too large if there is no other.
        for kind in sorted((s for s in wanted if s >= _FAULTY), key=lambda s: (self.total[s], s)):
            for unit in sorted(offers[kind], key=lambda unit: max(len(unit), self.target // 2)):
                if self.in_val[kind] or self._take(unit, room=len(self.strata) // 2):
                    break

        waiting = {stratum: iter(offer) for stratum, offer in offers.items()}
        while waiting and len(self.val) < self.target:
            neediest = min(waiting, key=lambda s: (self.in_val[s] / wanted[s], s))
            room = min(round(1.25 * self.target), len(self.strata) // 2)
            full = self.in_val[neediest] >= 2 * wanted[neediest]
            if full or not any(self._take(unit, room) for unit in waiting[neediest]):
                del waiting[neediest]

        # Good pieces, or one large unit, may have filled validation before the defects had their share.
        room = min(round(1.25 * MOST_IMAGES), len(self.strata) // 3)
        for kind in sorted((s for s in wanted if s >= 0 or s == _FAULTY), key=lambda s: (self.total[s], s)):
            for unit in offers[kind]:
                if self.in_val[kind] >= wanted[kind]:
                    break
                if self.in_val[kind] + self._count(set(unit))[kind] <= 1.25 * wanted[kind]:
                    self._take(unit, room)
        at_cuts = set(self.strata) - self.train - self.val
        return HoldOut(sorted(self.train), sorted(self.val), sorted(at_cuts))

    def _take(self, unit: list[int], room: int) -> bool:
        if unit[0] in self.val or len(self.val) + len(unit) > room:
            return False
        leaving = self.train & {*unit, *(other for index in unit for other in self.beside[index])}
        lost = self._count(leaving)
        if any(kind >= _FAULTY and lost[kind] == self.in_train[kind] for kind in lost):
            return False
        self.train -= leaving
        self.val.update(unit)
        self.in_train -= lost
        self.in_val += self._count(set(unit))
        return True

    def _count(self, images: set[int]) -> Counter[int]:
        return Counter(stratum for index in images for stratum in self.strata[index])

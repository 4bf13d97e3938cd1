"""Choosing validation images, in whole groups, where a data set names none.

A stratum is something that both sides should have their share of: a class, the good parts, a long video.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from partsight.data.dataset import Sample
from partsight.data.splitting.groups import Groups, indices_by

SHARE = 0.12
MOST_IMAGES = 200  # validation runs during training, and takes its time from it
ENOUGH_IMAGES = 10  # a small set, or a rare class, gives up to a quarter of its images to reach this

_NO_OBJECTS, _FAULTY = -1, -2  # strata, after the classes and before the videos
_RUN_LENGTHS = (5, 25)  # least and most frames held out at a stretch


@dataclass(frozen=True)
class HoldOut:
    """Indices of images. If nothing can be spared, all are in `train`."""

    train: list[int]
    val: list[int]
    at_cuts: list[int]  # frames between a held-out run and the rest of its video, on neither side


def hold_out(groups: Groups, pool: Sequence[int], seed: int) -> HoldOut:
    strata = {index: _kinds(groups.samples[index]) for index in pool}
    images_of = {
        photograph: [pool[row] for row in rows]
        for photograph, rows in indices_by(groups.photograph[list(pool)].tolist()).items()
    }
    target = min(MOST_IMAGES, _wanted(len(pool), SHARE))
    kinds = Counter(kind for index in pool for kind in strata[index])

    units = DisjointSet(pool)
    lots = indices_by(groups.lot[index] for index in pool)
    together = [*images_of.values(), *([pool[row] for row in lots[lot]] for lot in lots if lot is not None)]
    for number, video in enumerate(groups.videos):
        frames = [images_of[photograph] for photograph in video if photograph in images_of]
        images = [index for frame in frames for index in frame]
        shown = Counter(kind for index in images for kind in strata[index])
        if len(images) <= max(target / 2, 15) and all(3 * shown[kind] <= kinds[kind] for kind in shown):
            together.append(images)
            continue
        # Held out whole, a long video would be all of validation, or most of what a class has to teach.
        together += _runs(frames)
        for index in images:
            strata[index].add(_FAULTY - 1 - number)
    for images in together:
        for index in images:
            units.merge(images[0], index)

    around = groups.neighbours()
    beside = {
        index: [i for frame in around.get(groups.photograph[index], ()) for i in images_of.get(frame, ())]
        for index in pool
    }
    ordered = sorted(map(sorted, units.subsets()))
    shuffled = [ordered[row] for row in np.random.default_rng(seed).permutation(len(ordered))]
    return _Choice(strata, beside, target).make(shuffled)


def _kinds(sample: Sample) -> set[int]:
    return set(sample.labels.tolist()) or {_FAULTY if sample.truth == "faulty" else _NO_OBJECTS}


def _wanted(count: int, share: float) -> int:
    return max(round(share * count), min(ENOUGH_IMAGES, round(count / 4)), 1)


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

    def make(self, units: list[list[int]]) -> HoldOut:
        share = self.target / len(self.strata)
        wanted = {stratum: _wanted(count, share) for stratum, count in self.total.items()}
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

"""Knowing a photograph again without its pixels, among new pieces in the same fixture.

A signature is 14 low frequencies of the picture and 4 numbers on its labels. It finds the look-alikes.
A texture is 1024 bits of fine detail, in which grain and noise count as much as edges. A copy keeps most
of them, whereas a new piece is no nearer to one look-alike than to the next.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from partsight.boxes import centres, sides
from partsight.data.splitting.descriptors import TEXTURE_SIDE, Descriptor
from partsight.images.flips import ALL_FLIPS

SAME_LABELS = 0.01  # of the frame
TEXTURE_BYTES = TEXTURE_SIDE**2 // 8

_PICTURE, _LABELS = slice(0, -4), slice(-4, None)
_LOOK_ALIKES = 256  # whose textures are compared
_RIVALS = 3  # fewer may be copies that were overlooked
_CROWD = 8  # the look-alike at this rank is taken for another piece
# How far a picture's signature moves with another file format, size and exposure.
_SAVED_AGAIN, _RESIZED, _RETOUCHED = 0.004, 0.01, 0.05
# Shares of the bits that differ: between plain copies, at most, and between pieces where no crowd shows it.
_SAME_TEXTURE, _ALIKE_TEXTURE, _USUAL_TEXTURE = 0.03, 0.12, 0.2
_NOISE = 0.8  # grey levels
_NEARER, _FAR_NEARER = 0.8, 0.3  # of the crowd's distance in texture


class Fingerprint(NamedTuple):
    signature: np.ndarray  # (18,)
    texture: bytes | None = None  # older models stored none


def fingerprint(descriptor: Descriptor) -> Fingerprint:
    signature = np.concatenate([_picture_signature(descriptor), _label_signature(descriptor)])
    return Fingerprint(signature, np.packbits(descriptor.texture).tobytes())


def _picture_signature(descriptor: Descriptor) -> np.ndarray:
    """The strength of the lowest frequencies, which neither a turn nor the exposure changes."""
    thumbnail = descriptor.thumbnail.astype(np.float32)
    strengths = np.abs(cv2.dct(thumbnail)[:5, :5]) / (len(thumbnail) * max(thumbnail.std(), 2))
    return (strengths + strengths.T)[np.triu_indices(5)][1:]


def _label_signature(descriptor: Descriptor) -> np.ndarray:
    if not len(descriptor.boxes):
        return np.zeros(4)
    offsets = np.sort(np.abs(centres(descriptor.boxes) - 0.5), axis=1)
    return np.array([len(descriptor.boxes), *offsets.mean(axis=0), sides(descriptor.boxes).mean()])


def originals(prints: Sequence[Fingerprint], known: Sequence[Fingerprint]) -> list[list[int]]:
    """For each fingerprint, the indices of the known ones that it is a copy of."""
    if not known:
        return [[] for _ in prints]
    # The other new images belong to the crowd too: they may be the only look-alikes of a rare design.
    index = FingerprintIndex([*known, *prints])
    found = []
    for row in range(len(known), len(known) + len(prints)):
        rows, picture, labels, texture = index.look_alikes(row)
        # Many files of one photograph are not a crowd.
        distinct = np.unique(picture.round(6), return_index=True)[1]
        picture_crowd, labels_crowd, texture_crowd = (
            _crowd(each[distinct]) for each in (picture, labels, texture)
        )
        likeness = texture / (_USUAL_TEXTURE if np.isinf(texture_crowd) else max(texture_crowd, 1e-9))
        retouched = (picture <= _RETOUCHED) & (likeness <= _FAR_NEARER)
        resized = (picture <= _RESIZED) & (likeness <= _NEARER)
        # Where pieces share nearly all of their texture, or none was stored, the signature must do alone.
        rare_labels = (labels <= SAME_LABELS) & (labels_crowd > 2 * SAME_LABELS) & (index.objects[row] > 0)
        by_signature = rare_labels & (picture <= min(_RETOUCHED, 0.5 * picture_crowd))
        tolerance = np.where(np.isnan(texture), 2 * _RESIZED, _SAVED_AGAIN)
        by_signature |= picture <= np.minimum(tolerance, 0.1 * picture_crowd)
        copied = retouched | resized | (by_signature & ~(texture > _ALIKE_TEXTURE))
        found.append([other for other in rows[copied].tolist() if other < len(known)])
    return found


def twins(descriptors: Sequence[Descriptor]) -> Iterator[tuple[int, int]]:
    """Pairs with the very same labels and picture, which are copies however many there are."""
    labelled = [row for row, each in enumerate(descriptors) if len(each.boxes)]
    if len(labelled) < 2:
        return
    index = FingerprintIndex([fingerprint(descriptors[row]) for row in labelled], most=4 * _CROWD)
    for row, first in enumerate(labelled):
        rows, picture, labels, texture = index.look_alikes(row)
        alike = (picture <= _SAVED_AGAIN) & (labels <= 1e-4)
        yield from ((first, labelled[other]) for other in rows[alike & (texture <= _SAME_TEXTURE)])
        # A picture without grain gets its texture from JPEG, anew at each saving.
        for other in np.sort(rows[alike & (rows < row) & (texture > _SAME_TEXTURE)])[:1]:
            if _closer_than_noise(descriptors[first], descriptors[labelled[other]]):
                yield first, labelled[other]


def _closer_than_noise(first: Descriptor, second: Descriptor) -> bool:
    """Whether the pixels differ by less than those of two exposures would."""
    if cv2.absdiff(first.thumbnail, second.thumbnail).mean() > _NOISE / 2:
        return False
    one, other = (each.grey(max(each.sample.width, each.sample.height)) for each in (first, second))
    return one.shape == other.shape and bool(cv2.absdiff(one, other).mean() <= _NOISE)


def same_objects(signature: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of the other signatures have as many objects as far from the middle: what any turn keeps."""
    ours, theirs = signature[_LABELS], others[:, _LABELS]
    radii = np.linalg.norm(theirs[:, 1:3], axis=1) - np.linalg.norm(ours[1:3])
    return (ours[0] > 0) & (theirs[:, 0] == ours[0]) & (np.abs(radii) <= 0.05)


def _crowd(distances: np.ndarray) -> float:
    """How far off another piece is, or infinity where too few show it."""
    ranked = np.sort(distances[~np.isnan(distances)])
    return float(ranked[min(_CROWD, len(ranked) - 1)]) if len(ranked) > 2 else np.inf


def tree_of(points: np.ndarray) -> KDTree:
    """A tree of the points, slightly jittered: equal ones would make one leaf, and the search quadratic."""
    return KDTree(points + np.random.default_rng(0).normal(0, 1e-6, points.shape))


class FingerprintIndex:
    def __init__(self, prints: Sequence[Fingerprint], most: int = _LOOK_ALIKES) -> None:
        signatures = np.array([each.signature for each in prints])
        self.pictures, self.labels = signatures[:, _PICTURE], signatures[:, _LABELS]
        self.objects = self.labels[:, 0]
        self.textured = np.array([each.texture is not None for each in prints])
        packed = b"".join(each.texture or bytes(TEXTURE_BYTES) for each in prints)
        self.textures = np.frombuffer(packed, np.uint64).reshape(len(prints), -1)
        self.tree = tree_of(self.pictures)
        self.ranks = range(1, min(most, len(prints)) + 1)

    def look_alikes(self, row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The nearest others, and how far off their pictures, labels and textures are. No texture is NaN."""
        rows = np.asarray(self.tree.query(self.tree.data[row], self.ranks, eps=0.5)[1])
        rows = rows[rows != row]
        picture = np.linalg.norm(self.pictures[rows] - self.pictures[row], axis=1)
        labels = np.linalg.norm(self.labels[rows] - self.labels[row], axis=1)
        return rows, picture, labels, self._textures_apart(row, rows)

    def blends_in(self, row: int, supposed_copies: Collection[int]) -> bool:
        """Whether other pieces with the same labels are as near in texture as its supposed copies are."""
        rows, _, labels, texture = self.look_alikes(row)
        inside = np.isin(rows, list(supposed_copies))
        nearest = texture.min(where=inside, initial=1)
        return bool((~inside & (labels <= SAME_LABELS) & (_NEARER * texture <= nearest)).sum() >= _RIVALS)

    def _textures_apart(self, row: int, rows: np.ndarray) -> np.ndarray:
        bits = np.unpackbits(self.textures[row].view(np.uint8)).reshape(TEXTURE_SIDE, TEXTURE_SIDE)
        flipped = np.array([np.packbits(flip.image(bits)).view(np.uint64) for flip in ALL_FLIPS])
        differing = np.bitwise_count(self.textures[rows, None] ^ flipped).sum(axis=2).min(axis=1) / bits.size
        return np.where(self.textured[rows], differing, np.nan)

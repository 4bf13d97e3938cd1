"""How well a fit explains a photograph, and whether one fit explains it better than another."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.alignment import Template, template_of
from partsight.geometry.fit import Fit
from partsight.geometry.homography import coverage, sample
from partsight.geometry.pyramid import NOISE, Pyramid, band_of, beyond, detail_of

CELL = 16  # pixels of the working level
LEAST_IN_VIEW = 0.25  # a smaller part matches by chance
LEAST_DISPUTED = 8  # pixels of the working level
DECISIVE = 0.6


@dataclass(frozen=True)
class PoseCandidate:
    fit: Fit
    in_view: float  # share of the piece
    detail_in_view: float  # the same by contrast, to which a plain background adds nothing
    breadth: float  # share of the detailed cells in view that agree at all

    @property
    def merit(self) -> float:
        """The similarity, weighted so that of two references that agree equally the one seen whole wins."""
        return self.fit.similarity * self.in_view**0.3

    @property
    def whole(self) -> bool:
        return self.in_view >= 0.985

    @property
    def matches(self) -> bool:
        """Whether the design is this one. In other light it agrees weakly all over; others do in spots."""
        return self.merit >= 0.5 or (self.merit >= 0.3 and self.breadth >= 0.75)

    def rivals(self, best: "PoseCandidate") -> bool:
        """Whether this pose is as good as `best`. A repeating layout that hangs out of the frame is not."""
        if self.merit < 0.85 * best.merit or self.detail_in_view < best.detail_in_view - 0.03:
            return False
        return self.fit.reference is best.fit.reference or self.whole or not best.whole


def assess(template: Template, photo: Pyramid, homography: np.ndarray) -> PoseCandidate:
    """Judge a pose. Its similarity is a mean over small cells, so that a defect costs only its own."""
    level = template[template.working]
    grey, in_view = photo.view(homography @ level.to_reference, level.size)
    seen = _cells(in_view.astype(np.float32)) > 0.9
    (ours, our_energy), theirs = _band_and_energy(template), band_of(grey)
    energies = np.stack([our_energy, _cells(theirs * theirs)])
    correlations = (_cells(ours * theirs) / np.sqrt(energies.prod(axis=0) + 1e-3))[seen]

    # Cells count alike, so that faint grain outvotes a few bright screws; or else by their contrast, so that
    # a piece outvotes the faint belt around it. Each picture must have its own detail found in the other.
    detailed = energies / (energies + NOISE**2)
    fit, similarity = Fit(template.reference, homography, photo.size), 0.0
    detail_in_view = float((ours * ours)[in_view > 0].sum() / ((ours * ours).sum() + 1e-6))
    if min(fit.share_in_view(), detail_in_view) > LEAST_IN_VIEW:
        for weights in detailed[:, seen], (np.sqrt(energies[:, seen]) - NOISE).clip(0):
            shares = (weights @ correlations / (weights.sum(axis=1) + 1e-6)).clip(0, 1)
            similarity = max(similarity, float(np.sqrt(shares.prod())))
    return PoseCandidate(
        replace(fit, similarity=similarity),
        in_view=fit.share_in_view(),
        detail_in_view=detail_in_view,
        breadth=float(detailed[0, seen] @ (correlations > 0.2) / (detailed[0, seen].sum() + 1e-6)),
    )


def beats(first: Fit, second: Fit, photo: Pyramid) -> bool:
    """Whether the photograph clearly sides with the first fit where the two predict different things.

    This tells designs apart by one pad, which moves their similarities less than noise does.
    """
    ours, theirs = template_of(first.reference), template_of(second.reference)
    level, other = ours[ours.working], theirs[theirs.working]
    to_photo = first.homography @ level.to_reference
    to_other = np.linalg.inv(second.homography @ other.to_reference) @ to_photo
    grey, in_view = photo.view(to_photo, level.size)
    rival = sample(theirs.greys[theirs.working], to_other, level.size)
    shared = cv2.erode(in_view & coverage(other.size, to_other, level.size), np.ones((9, 9), np.uint8))

    floor = max(NOISE, 0.3 * float(np.sqrt(_band_and_energy(ours)[1].max())))  # noise decides nothing
    one, two, seen = (detail_of(each, floor) for each in (ours.greys[ours.working], rival, grey))
    disputed = (beyond(one, two) > 0.7) & (shared > 0)
    if disputed.sum() < LEAST_DISPUTED:
        return False
    one, two, seen = one[disputed], two[disputed], seen[disputed]
    return bool(((seen - two) ** 2 - (seen - one) ** 2).sum() > DECISIVE * ((one - two) ** 2).sum())


@lru_cache(maxsize=16)
def _band_and_energy(template: Template) -> tuple[np.ndarray, np.ndarray]:
    band = band_of(template.greys[template.working])
    return band, _cells(band * band)


def _cells(image: np.ndarray) -> np.ndarray:
    """The mean of each whole cell."""
    rows, columns = (max(1, side // CELL) for side in image.shape)
    return cv2.resize(image[: rows * CELL, : columns * CELL], (columns, rows), interpolation=cv2.INTER_AREA)

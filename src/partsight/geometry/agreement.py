"""How well a fit explains a photograph, and whether one fit explains it better than another."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partsight.geometry.alignment import Template, template_of
from partsight.geometry.fit import Fit
from partsight.geometry.homography import coverage, sample
from partsight.geometry.pyramid import NOISE, Pyramid, band_of, beyond, detail_of

CELL = 16  # pixels of the working level
LEAST_IN_VIEW = 0.25  # a smaller part matches by chance
LEAST_DISPUTED = 8  # pixels of the working level
DECISIVE = 0.6
PLAY = 4  # pixels of the working level by which a part may sit off its place
LEAST_RIGID, LEAST_WITH_PLAY = 0.25, 0.68  # merits; with play, a mirror image reaches about 0.64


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
    (ours, our_energy), theirs = _band_and_energy(template), band_of(grey) * template.zones[template.working]
    energies = np.stack([our_energy, _cells(theirs * theirs)])
    correlations = (_cells(ours * theirs) / np.sqrt(energies.prod(axis=0) + 1e-3))[seen]

    # Cells count alike, so that faint grain outvotes a few bright screws; or else by their contrast, so that
    # a piece outvotes the faint belt around it. Each picture must have its own detail found in the other.
    detailed = energies / (energies + NOISE**2)
    fit, similarity = Fit(template.reference, homography, photo.size), 0.0
    detail_in_view = float((ours * ours)[in_view > 0].sum() / ((ours * ours).sum() + 1e-6))
    if min(fit.share_in_view(), detail_in_view) > LEAST_IN_VIEW:
        for weights in detailed[:, seen], (np.sqrt(energies[:, seen]) - NOISE).clip(0):
            similarity = max(similarity, _similarity(weights, correlations))
    return PoseCandidate(
        replace(fit, similarity=similarity),
        in_view=fit.share_in_view(),
        detail_in_view=detail_in_view,
        breadth=float(detailed[0, seen] @ (correlations > 0.2) / (detailed[0, seen].sum() + 1e-6)),
    )


def matches_with_play(candidate: PoseCandidate, photo: Pyramid) -> bool:
    """Whether the design is this one if each cell may shift a little.

    The parts of an assembly never sit twice alike, and tall ones lean with the view. Fine detail that is
    two pixels off counts against a rigid fit, though it is all there.
    """
    if candidate.merit < LEAST_RIGID:
        return False
    template = template_of(candidate.fit.reference)
    level, (ours, our_energy) = template[template.working], _band_and_energy(template)
    grey, in_view = photo.view(candidate.fit.homography @ level.to_reference, level.size)
    seen, theirs = _cells(in_view.astype(np.float32)) > 0.9, band_of(grey) * template.zones[template.working]
    shifted = sliding_window_view(np.pad(theirs, PLAY, "reflect"), theirs.shape)
    correlations = np.max(
        [
            _cells(ours * each) / np.sqrt(our_energy * _cells(each**2) + 1e-3)
            for row in shifted
            for each in row
        ],
        axis=0,
    )
    # A straight edge finds its like in almost any piece, so the corners and print must agree by themselves.
    contrasts = np.sqrt([_cells(each**2)[seen] for each in (ours, theirs)])
    corners = 2 * np.sqrt([_least_slope_energy(each)[seen] for each in (ours, theirs)])
    similarity = min(_similarity((each - NOISE).clip(0), correlations[seen]) for each in (contrasts, corners))
    return replace(candidate, fit=replace(candidate.fit, similarity=similarity)).merit >= LEAST_WITH_PLAY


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
    # Beyond the one piece's zone, the other design may still have a part.
    shared[(ours.zones[ours.working] | sample(theirs.zones[theirs.working], to_other, level.size)) == 0] = 0

    floor = max(NOISE, 0.3 * float(np.sqrt(_band_and_energy(ours)[1].max())))  # noise decides nothing
    one, two, seen = (detail_of(each, floor) for each in (ours.greys[ours.working], rival, grey))
    disputed = (beyond(one, two) > 0.7) & (shared > 0)
    if disputed.sum() < LEAST_DISPUTED:
        return False
    one, two, seen = one[disputed], two[disputed], seen[disputed]
    return bool(((seen - two) ** 2 - (seen - one) ** 2).sum() > DECISIVE * ((one - two) ** 2).sum())


@lru_cache(maxsize=16)
def _band_and_energy(template: Template) -> tuple[np.ndarray, np.ndarray]:
    band = band_of(template.greys[template.working]) * template.zones[template.working]
    return band, _cells(band * band)


def _similarity(weights: np.ndarray, correlations: np.ndarray) -> float:
    """The cells' mean correlation under each picture's weights (2, N), and the geometric mean of the two."""
    return float(np.sqrt((weights @ correlations / (weights.sum(axis=1) + 1e-6)).clip(0, 1).prod()))


def _least_slope_energy(band: np.ndarray) -> np.ndarray:
    """For each cell, in the direction in which it changes least (Shi and Tomasi 1994)."""
    down, across = np.gradient(band)
    xx, yy, xy = _cells(across**2), _cells(down**2), _cells(across * down)
    return ((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)).clip(0)


def _cells(image: np.ndarray) -> np.ndarray:
    """The mean of each whole cell."""
    rows, columns = (max(1, side // CELL) for side in image.shape)
    return cv2.resize(image[: rows * CELL, : columns * CELL], (columns, rows), interpolation=cv2.INTER_AREA)

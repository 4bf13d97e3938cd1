"""Which reference a photograph shows, and where it lies."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.geometry.agreement import PoseCandidate, assess, beats, matches_with_play
from partsight.geometry.alignment import Template, align, template_of
from partsight.geometry.fit import Fit
from partsight.geometry.homography import resizing, scale_at, size_of, transform
from partsight.geometry.polygons import area
from partsight.geometry.pyramid import Pyramid
from partsight.geometry.references import LEAST_SIDE, Reference, References
from partsight.geometry.search import PoseSearch
from partsight.geometry.shortlist import Shortlist

FEW = 6  # references, which are all searched for; of more, a shortlist is
OTHER_SCALES = 0.92, 1.08, 0.85, 1.17
MOST_ANGLES = 24  # at which one reference is tried
# Merits at which the search stops: before other references' poses, other scales and keypoints.
PLAIN, GOOD, FAIR = 0.85, 0.7, 0.5
SECOND_IN_VIEW, SECOND_MERIT = 0.8, 0.7  # less in view is the next piece; less alike, an empty nest


class Locator:
    """Finds pieces. It remembers nothing of earlier photographs, and may be shared between threads."""

    def __init__(self, references: Sequence[Reference]) -> None:
        self.references = References(references)
        if not any(np.ptp(each.thumbnail) > 1 for each in references):
            names = ", ".join(each.name for each in references[:3]) or "The references"
            raise ImageError(
                f"{names}: blank, so no piece can be located. Give a photograph of a good piece."
            )
        self._shortlist = Shortlist(self.references)

    def locate(self, rgb: np.ndarray) -> list[Fit]:
        """The best fit and every other that is as good, such as a symmetric piece has. None if none fits."""
        return self._fits(rgb, settle_for=np.inf)

    def best(self, rgb: np.ndarray) -> Fit | None:
        """The best fit alone. Among many references this is quicker, as a plain match ends the search."""
        fits = self._fits(rgb, settle_for=PLAIN if len(self.references) > FEW else np.inf)
        return fits[0] if fits else None

    def _fits(self, rgb: np.ndarray, settle_for: float) -> list[Fit]:
        if min(size_of(rgb)) < LEAST_SIDE:
            return []
        photo = Pyramid(rgb)
        trials = _Trials(photo)
        in_place = self._shortlist.in_place(photo)
        for reference in _leading(in_place, 0.85):
            trials.add(template_of(reference), resizing(reference.size, photo.size))
        if trials.merit >= settle_for:
            return trials.winners()

        likely = possible = list(self.references)
        if len(self.references) > FEW:
            ranked = self._shortlist.in_any_pose(photo)
            likely = _leading(ranked, 0.85)
            possible = list(dict.fromkeys([*_leading(ranked, 0), *_leading(in_place, 0.85)]))
        search = PoseSearch(photo)
        trials.correlate(search, likely, [1])
        if trials.merit < PLAIN:
            trials.correlate(search, [each for each in possible if each not in likely], [1])
        if trials.merit < GOOD:
            trials.correlate(search, possible[:FEW], OTHER_SCALES)
        if trials.merit < FAIR:
            for template in map(template_of, possible[:FEW]):
                if (start := search.by_keypoints(template)) is not None:
                    trials.add(template, start, rough=False)
                    # Keypoints give one fit. At its scale, correlation gives a symmetric piece's others.
                    scale = scale_at(start, np.divide(template.reference.size, 2))
                    trials.correlate(search, [template.reference], [scale])
        if not trials.candidates:
            trials.allow_play()
        return trials.winners()


def second_piece(first: Fit, wipe: Callable[[np.ndarray], np.ndarray]) -> Fit | None:
    """Another piece of that design. `wipe` gives the photograph without what lies in an outline."""
    outline = first.to_photo(first.reference.extent)
    if np.prod(first.photo_size) < (first.share_in_view() + SECOND_IN_VIEW) * area(outline):
        return None
    trials = _Trials(Pyramid(wipe(outline)), SECOND_MERIT * first.similarity)
    trials.correlate(PoseSearch(trials.photo), [first.reference], [first.pose.scale])
    for each in trials.candidates:
        other = each.fit.to_photo(first.reference.extent)
        shared = cv2.intersectConvexConvex(outline.astype(np.float32), other.astype(np.float32))[0]
        if each.merit >= trials.least and each.in_view >= SECOND_IN_VIEW and shared < area(other) / 2:
            return each.fit
    return None


class _Trials:
    """The fits that have been tried on one photograph."""

    def __init__(self, photo: Pyramid, least: float = 0) -> None:
        self.photo, self.least = photo, least  # the merit that is sought
        self.candidates: list[PoseCandidate] = []
        self.rejected: list[PoseCandidate] = []

    @property
    def merit(self) -> float:
        return max((each.merit for each in self.candidates), default=0)

    def correlate(self, search: PoseSearch, references: list[Reference], scales: Sequence[float]) -> None:
        for template in map(template_of, references):
            places = [
                place for scale in scales for place in search.by_correlation(template, scale, self.least / 2)
            ]
            places.sort(key=lambda place: -place[0])
            for score, start in places[:MOST_ANGLES]:
                if score > 0.7 * places[0][0]:
                    self.add(template, start)

    def add(self, template: Template, start: np.ndarray, *, rough: bool = True) -> None:
        """Align from a start, but give up as soon as it leads to a known fit, or to a far worse one."""
        least = max(0.1, 0.6 * self.merit, 0.6 * self.least)
        homography: np.ndarray | None = start
        if rough and not self._is_known(template, start):
            homography = align(template, self.photo, start, [template.coarse], least / 2)
        if homography is None or self._is_known(template, homography):
            return
        levels = range(max(template.coarse - (1 if rough else 2), template.working), template.working - 1, -1)
        homography = align(template, self.photo, homography, levels, least)
        if homography is None or self._is_known(template, homography):
            return
        candidate = assess(template, self.photo, homography)
        (self.candidates if candidate.matches else self.rejected).append(candidate)

    def allow_play(self) -> None:
        """A last resort, since play blurs the difference between designs."""
        ranked = sorted(self.rejected, key=lambda each: -each.merit)
        for each in ranked:
            known = self._is_known(template_of(each.fit.reference), each.fit.homography)
            if not known and each.rivals(ranked[0]) and matches_with_play(each, self.photo):
                self.candidates.append(each)

    def winners(self) -> list[Fit]:
        ranked = sorted(self.candidates, key=lambda each: -each.merit)
        if not ranked:
            return []
        # Between near equals, one that is seen whole sets the standard.
        near_equals = [each for each in ranked if each.merit > 0.95 * ranked[0].merit]
        standard = next((each for each in near_equals if each.whole), ranked[0])
        fits = [each.fit for each in ranked if each.rivals(standard)]
        best = fits[0]
        for fit in fits[1:]:
            if beats(fit, best, self.photo):
                best = fit
        rivals = [fit for fit in fits if fit is not best and not beats(best, fit, self.photo)]
        return [self._polished(fit) for fit in (best, *rivals)]

    def _is_known(self, template: Template, homography: np.ndarray) -> bool:
        ends = transform(homography, template.box)
        near = 0.025 * np.linalg.norm(ends[1] - ends[0])
        return any(
            each.fit.reference is template.reference
            and abs(each.fit.to_photo(template.box) - ends).max() < near
            for each in self.candidates
        )

    def _polished(self, fit: Fit) -> Fit:
        template = template_of(fit.reference)
        levels = range(template.working - 1, template.finest - 1, -1)
        homography = align(template, self.photo, fit.homography, levels)
        return fit if homography is None else replace(fit, homography=homography)


def _leading(ranked: list[tuple[float, Reference]], share: float) -> list[Reference]:
    return [reference for score, reference in ranked if score >= share * ranked[0][0]]

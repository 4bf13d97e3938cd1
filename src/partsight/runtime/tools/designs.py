"""What good pieces taught of a design holds for every photograph of it, and not only for one file."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from partsight.geometry.difference import Allowance, DifferenceLimits, compare
from partsight.geometry.fit import Fit
from partsight.geometry.locator import Locator
from partsight.geometry.references import Reference, References
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.card import Designs
from partsight.runtime.tools.view import Design, Findings, View

EVERYWHERE = np.ones((1, 1), np.float32)
LEAST_SHARED = 0.5  # of a stored reference; with less, a given one is another design
REACH = np.ones((9, 9), np.uint8)  # cells around a change of design


class DesignFinder:
    def __init__(self, designs: Designs, stored: References) -> None:
        self.designs, self.measured = designs, [each for each in stored if each.sha256 in designs.measured]
        self._in_reference = lru_cache(1024)(self._look_up)

    def __call__(self, fit: Fit) -> Design | None:
        """The measured design that a located piece has, and where its stored reference lies."""
        if fit.reference.sha256 in self.designs.measured:
            return Design(fit, EVERYWHERE)
        if not self.measured or not (known := self._in_reference(fit.reference)):
            return None
        homography = fit.homography @ known.fit.homography
        return Design(replace(fit, reference=known.fit.reference, homography=homography), known.shared)

    def _look_up(self, given: Reference) -> Design | None:
        if (fit := Locator(self.measured).best(given.rgb)) is None:
            return None
        changed = compare(given.rgb, fit).over_reference(self.designs.limits) >= 1
        shared = 1 - cv2.dilate(changed.astype(np.float32), REACH)
        return Design(fit, shared) if shared.mean() >= LEAST_SHARED else None


def difference(allowances: Mapping[str, Allowance], view: View) -> Findings:
    """The difference from the reference, within what good pieces showed or else within the defaults."""

    def heat(fit: Fit, limits: DifferenceLimits, shared: np.ndarray = EVERYWHERE) -> AnomalyMap:
        cells = compare(view.rgb, fit, view.blanks).over_reference(
            limits, allowances.get(fit.reference.sha256)
        )
        return AnomalyMap(fit.map_to_photo(cells * shared), view.size)

    assert view.fit
    designs, maps, note = view.card.references or Designs(), [], None
    if view.design:
        maps.append(heat(view.design.fit, designs.limits, view.design.shared))
    if not (view.design and view.design.fit is view.fit):
        maps.append(heat(view.fit, designs.limits.or_looser(DifferenceLimits())))
    if designs.measured and not view.design:
        note = "No good piece of this design was learnt, so only large differences from its reference count."
    return Findings(anomalies=AnomalyMap.hottest(maps), note=note)

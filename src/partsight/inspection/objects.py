"""The objects of one photograph as rules see them: how sure, where on the piece, and how large."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from partsight.boxes import areas, centres, sides
from partsight.detections import Detections
from partsight.geometry.calibration import Calibration
from partsight.geometry.fit import Fit
from partsight.geometry.polygons import area, clipped
from partsight.inspection.regions import Region
from partsight.runtime.anomaly_map import ANOMALY

Unit = Literal["px", "mm"]
Side = Literal["longer", "shorter", "width", "height"]


@dataclass(frozen=True, eq=False)
class Objects:
    """N boxes, among them those that came near to being reported."""

    found: Detections  # with their strengths; one is reported from 1 up
    places: np.ndarray  # (N, 2) the centres, in the pixels that regions are given in
    limits: np.ndarray  # (N,) the factor on the model's limit that each strength already allows for
    gross: np.ndarray  # (N,) bool: far unlike anything that training showed
    fit: Fit | None
    calibration: Calibration | None

    @classmethod
    def of(
        cls,
        found: Detections,
        fit: Fit | None = None,
        calibration: Calibration | None = None,
        limits: Mapping[str, float] | None = None,
        gross: np.ndarray | None = None,
    ) -> Self:
        """Objects without strengths are certain, as labels are. `limits` are by class."""
        middles, factors = (
            centres(found.boxes),
            np.array([(limits or {}).get(name, 1) for name in found.classes]),
        )
        return cls(
            replace(found, strengths=np.full(len(found), np.inf)) if found.strengths is None else found,
            fit.to_reference(middles) if fit else middles,
            factors[found.labels],
            np.zeros(len(found), bool) if gross is None else gross,
            fit,
            calibration,
        )

    def __getitem__(self, mask: np.ndarray) -> Self:
        return replace(
            self, **{name: vars(self)[name][mask] for name in ("found", "places", "limits", "gross")}
        )

    @property
    def strengths(self) -> np.ndarray:
        assert self.found.strengths is not None
        return self.found.strengths

    def with_strengths(self, strengths: np.ndarray) -> Self:
        return replace(self, found=replace(self.found, strengths=strengths))

    def under(self, limit: float | None) -> Self:
        """As a rule with a limit of its own sees them."""
        return self.with_strengths(self.strengths * (self.limits / limit)) if limit else self

    @property
    def on_the_piece(self) -> np.ndarray:
        """A mask without what lies beside a located piece, and so stands in for none of its parts."""
        if self.fit is None:
            return np.ones(len(self.found), bool)
        return Region(tuple(map(tuple, self.fit.reference.extent))).contains(self.places)

    @property
    def reported(self) -> np.ndarray:
        return self.strengths >= 1

    def named(self, *names: str) -> np.ndarray:
        return np.array([name in names for name in self.found.classes], bool)[self.found.labels]

    def inside(self, region: Region, among: np.ndarray) -> np.ndarray:
        """Narrows a mask. An object is where its centre is, and an anomaly wherever it reaches."""
        inside = among & region.contains(self.places)
        for row in np.flatnonzero(among & self.named(ANOMALY) & ~inside):
            inside[row] = area(clipped(in_photograph(region, self.fit), self.found.boxes[row])) > 0
        return inside

    def confined_to(
        self, region: Region, among: np.ndarray, slack: float = 0, share: float = 0.99
    ) -> np.ndarray:
        """Narrows a mask to the boxes that have this share in a region, but for a rim of `slack` pixels."""
        middles, reach = centres(self.found.boxes), (sides(self.found.boxes) / 2 - slack).clip(min=0.5)
        cores, outline = np.hstack([middles - reach, middles + reach]), in_photograph(region, self.fit)
        confined, cores = among.copy(), cores[among]
        confined[among] = np.array([area(clipped(outline, core)) for core in cores]) >= share * areas(cores)
        return confined

    def sizes(self, unit: Unit, side: Side) -> np.ndarray:
        both = sides(self.found.boxes) if unit == "px" else self._measured()[0]
        if side in ("width", "height"):
            return both[:, int(side == "height")]
        return both.max(axis=1) if side == "longer" else both.min(axis=1)

    def centres(self, unit: Unit) -> np.ndarray:
        return centres(self.found.boxes) if unit == "px" else self._measured()[1]

    def _measured(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.calibration, "a rule in mm is refused without a calibration"
        return self.calibration.measure(self.found.boxes)


def in_photograph(region: Region, fit: Fit | None) -> np.ndarray:
    """A region's outline where the piece lies."""
    return fit.to_photo(region.within(fit.reference.size)) if fit else region.outline

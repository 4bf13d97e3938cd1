"""From trained weights to the graphs, thresholds and figures that are delivered."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.thresholds import choose_thresholds
from partsight.models.network import Network
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import GRAPH, INT8_GRAPH
from partsight.runtime.session import open_graph
from partsight.training.engine import validation
from partsight.training.export.int8.quantise import NotQuantisableError, quantise
from partsight.training.export.label_offset import follow_labels
from partsight.training.export.to_onnx import export, verify
from partsight.training.pairing import Fits

MOST_INT8_LOSS = 0.5  # AP
LEAST_AP_FOR_INT8 = 5  # a model that finds nothing loses nothing, which shows nothing
INT8_TIME = 0.6  # of the float graph's, at most
CALIBRATION_PIXELS = 4_500_000  # what quantising costs, as pixels of frames read in float
LEAST_IMAGES = 4  # that a validation pass should reach, if need be by reading only part of each
# Of each class, however short the time: too few would not show that a model finds nothing.
LEAST_OBJECTS = 8
LEAST_PART_PIXELS = 2_500_000


@dataclass(frozen=True)
class Result:
    detector: Detector  # with its thresholds, on the graph that a CPU will run
    graphs: dict[str, bytes]
    seen: Dataset  # the validation images that there was time for
    found: list[Detections]
    remarks: list[str]


class Finaliser:
    def __init__(
        self,
        card: ModelCard,
        val: Dataset,
        calibration: Callable[[], list[np.ndarray]] | None,
        fits: Fits | None = None,
    ) -> None:
        self.card, self.val, self.calibration, self.parts = card, val, calibration, card.with_role("part")
        self.fits, self.seconds_per_pixel = fits, 0.0

    def dry_run(self, network: Network, validation_seconds: float) -> float:
        """How long `finalise` will take. A network that cannot be exported fails here, before training."""
        began = time.monotonic()
        _, detector = self._verified_export(network)
        exporting = (time.monotonic() - began) * (1 if network.box_offset is None else 2)
        if math.isinf(validation_seconds):
            return math.inf
        self.seconds_per_pixel = validation.seconds_per_pixel(detector, self.val, self.fits)
        pixels = sum(validation.frame_pixels(detector, sample) for sample in self.val.samples)
        validating = 1.1 * pixels * self.seconds_per_pixel * self._passes
        quantising = CALIBRATION_PIXELS * self.seconds_per_pixel if self.calibration else 0
        return exporting + quantising + min(validating, validation_seconds)

    def most_pixels(self, seconds: float) -> float:
        """How much of each frame a validation pass of this length reads."""
        if math.isinf(seconds) or not self.seconds_per_pixel:
            return math.inf
        return max(LEAST_PART_PIXELS, seconds / LEAST_IMAGES / self.seconds_per_pixel)

    def finalise(self, network: Network, validation_seconds: float) -> Result:
        """This also sets the network's `box_offset`."""
        graph, detector = self._verified_export(network)
        graphs, seconds = {GRAPH: graph}, validation_seconds / self._passes
        remarks: list[str] = []
        seen, found = validation.validate(
            detector, self.val, seconds, self.most_pixels(seconds), LEAST_OBJECTS, self.fits
        )
        if moved := follow_labels(network, seen, found, self.card.preprocessing, self.parts):
            graph, detector = self._verified_export(network)
            graphs, found = {GRAPH: graph}, moved
        ap = score(seen, found, parts=self.parts).ap or 0
        if ap >= LEAST_AP_FOR_INT8 and (quantised := self._quantised(graph, remarks)):
            small, quick = quantised
            reached = {sample.path for sample in seen.samples}
            same = self.val.with_samples(sample for sample in self.val.samples if sample.path in reached)
            _, found_quickly = validation.validate(
                quick, same, most_pixels=self.most_pixels(seconds), fits=self.fits
            )
            quick_ap = score(seen, found_quickly, parts=self.parts).ap or 0
            if holds := quick_ap >= ap - MOST_INT8_LOSS:
                detector, found, graphs[INT8_GRAPH] = quick, found_quickly, small
            choice = "The model runs in INT8" if holds else "The model stays in float, which is slower"
            remarks.append(f"Validation AP is {ap:.1f} in float and {quick_ap:.1f} in INT8. {choice}.")
        if len(seen) < len(self.val):
            remarks.append(f"There was time for {len(seen)} of the {len(self.val)} validation images.")
        if (share := validation.share_read(detector, seen, self.most_pixels(seconds))) < 1:
            remarks.append(
                f"There was time for only {share:.0%} of each image. Whole ones may have more false alarms."
            )
        chosen = choose_thresholds(seen, found, self.card.with_role("part", "unknown"))
        card = detector.card.model_copy(
            update={"thresholds": {name: chosen[name] for name in self.card.classes}}
        )
        return Result(replace(detector, card=card), graphs, seen, found, remarks)

    def _quantised(self, graph: bytes, remarks: list[str]) -> tuple[bytes, Detector] | None:
        if not self.calibration:
            return None
        try:
            small = quantise(graph, self.calibration())
        except NotQuantisableError as error:
            remarks.append(f"This network cannot be quantised ({error}), so the model stays in float.")
            return None
        return small, Detector(self.card.model_copy(update={"int8": True}), open_graph(small))

    @property
    def _passes(self) -> float:
        return 1 + INT8_TIME if self.calibration else 1

    def _verified_export(self, network: Network) -> tuple[bytes, Detector]:
        graph = export(network, self.card.preprocessing.square)
        detector = Detector(self.card, opened := open_graph(graph))
        verify(network, opened, validation.non_square_frames(detector, self.val, self.fits))
        return graph, detector

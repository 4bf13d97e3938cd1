"""From a fitted model of any kind to its folder, with its figures, report and provenance."""

import json
from dataclasses import dataclass, field
from importlib.metadata import version

from partsight._utils.text import listed
from partsight.data.dataset import Dataset
from partsight.data.splitting import TrainingSplit
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.provenance import Provenance
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import Subject
from partsight.runtime.card import ModelCard
from partsight.runtime.model_folder import HISTORY, PHOTOGRAPHS, REPORT, write_model
from partsight.training.destination import Destination
from partsight.training.options import Options


@dataclass(frozen=True)
class Fitted:
    card: ModelCard  # with its thresholds, and in `training` what only the fitting knows
    parts: dict[str, bytes]  # graphs and weights, by file name
    seen: Dataset | None = None  # the validation images that there was time for
    found: list[Detections] = field(default_factory=list)  # in each of them
    history: list[dict[str, float]] = field(default_factory=list)
    report: bytes = b""  # of a model that has no such images


class Packager:
    """Made before fitting, so that reading the images' digests does not fall after the time is spent."""

    def __init__(
        self, split: TrainingSplit, options: Options, destination: Destination, earlier: Provenance
    ) -> None:
        self.split, self.options, self.destination = split, options, destination
        self.provenance = earlier.after(split)

    def write(self, fitted: Fitted) -> ModelCard:
        train = self.split.train
        record = {
            "finished": True,
            "seed": self.options.seed,
            "images": len(train),
            "good_parts": sum(not len(sample.labels) for sample in train.samples),
            "objects": dict(zip(train.classes, train.class_counts().tolist(), strict=True)),
            "versions": {name: version(name) for name in ("partsight", "torch", "timm")},
        }
        card, report = (
            fitted.card.model_copy(update={"training": record | fitted.card.training}),
            fitted.report,
        )
        if fitted.seen is not None:
            card, report = self._validated(card, fitted.seen, fitted)
        parts = fitted.parts | {
            HISTORY: json.dumps(fitted.history, indent=1).encode(),
            PHOTOGRAPHS: self.provenance.model_dump_json().encode(),
        }
        parts |= {REPORT: report} if report else {}
        return write_model(self.destination.folder, card, parts, overwrite=self.destination.may_replace)

    def _validated(self, card: ModelCard, seen: Dataset, fitted: Fitted) -> tuple[ModelCard, bytes]:
        """The card with its validation figures, and the report on them."""
        held, independent = card.training.get("held_by_good", ()), self.split.independent
        scores = score(seen, fitted.found, card.thresholds, held)
        figures = scores.to_json() | {"independent": independent} | card.validation
        card, trained_on = card.model_copy(update={"validation": figures}), 0 if independent else len(seen)
        subject = Subject(
            f"a {card.model} model", card, fitted.history, trained_on, len(seen), data=self._data(), held=held
        )
        return card, report_page(subject, seen, fitted.found, scores)

    def _data(self) -> str:
        """By name alone, since a model's folder is passed on and should not tell of this machine."""
        options = self.options
        sources = [options.val] if options.val else options.data or (*options.good, *options.bad)
        return f"the validation images of {listed([path.resolve().name for path in sources])}"

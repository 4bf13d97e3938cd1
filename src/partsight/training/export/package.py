"""From a fitted model of any kind to its folder, with its figures, report and provenance."""

import json
from dataclasses import dataclass, field
from importlib.metadata import version

from partsight._utils.text import listed
from partsight.data.dataset import Dataset, varied_order
from partsight.data.splitting import TrainingSplit
from partsight.detections import Detections
from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.provenance import Provenance
from partsight.evaluation.report.anomalies import ScoredPiece, anomaly_page
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import Subject
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector, start
from partsight.runtime.model_folder import HISTORY, PHOTOGRAPHS, REPORT, write_model
from partsight.training import guard
from partsight.training.destination import Destination
from partsight.training.inputs import given_pieces
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.pairing import Pairing

# A new model has learnt its good pieces, so a few show whether it works. Teaching is judged on all.
MOST_GOOD, MOST_FAULTY = 24, 200
EXIT_SECONDS = 3.0  # to write the report and the folder, and for Python to start and stop
SECONDS_PER_PIXEL = 4e-8  # of a photograph that the guard judges
HELD_OUT = "Each good piece was scored against the others, without its repeats. These pieces set the limit."
LEARNT = "The model has learnt these good pieces, so only qualify on new ones shows how many it rejects."


@dataclass(frozen=True)
class Fitted:
    card: ModelCard  # with its thresholds, and in `training` what only the fitting knows
    parts: dict[str, bytes]  # graphs and weights, by file name
    seen: Dataset | None = None  # the validation images that there was time for
    found: list[Detections] = field(default_factory=list)  # in each of them
    history: list[dict[str, float]] = field(default_factory=list)
    held_out: list[ScoredPiece] = field(default_factory=list)  # good pieces, each against the others
    earlier: Detector | None = None  # the model that was taught
    notes: list[str] = field(default_factory=list)  # for the report


class Packager:
    """Made before fitting, so that reading the images' digests does not fall after the time is spent."""

    def __init__(
        self,
        split: TrainingSplit,
        pairing: Pairing | None,
        options: Options,
        listener: Listener,
        destination: Destination,
        earlier: Provenance,
    ) -> None:
        self.split, self.options, self.listener, self.destination = split, options, listener, destination
        self.provenance, self.references = earlier.after(split), pairing.parts if pairing else {}
        good, faulty = given_pieces(split, "good"), given_pieces(split, "faulty")
        if split.train.classes or not options.start_from:
            good, faulty = (
                [good[row] for row in varied_order([()] * len(good))[:MOST_GOOD]],
                faulty[:MOST_FAULTY],
            )
        self.pieces = good + faulty

    @property
    def seconds(self) -> float:
        """About how long `write` will take."""
        return EXIT_SECONDS + SECONDS_PER_PIXEL * sum(sample.width * sample.height for sample in self.pieces)

    def write(self, fitted: Fitted) -> ModelCard:
        train, parts = self.split.train, fitted.parts | self.references
        record = {
            "finished": True,
            "seed": self.options.seed,
            "images": len(train),
            "good_parts": sum(not len(sample.labels) for sample in train.samples),
            "objects": dict(zip(train.classes, train.class_counts().tolist(), strict=True)),
            "versions": {name: version(name) for name in ("partsight", "torch", "timm")},
        }
        card = fitted.card.model_copy(
            update={"training": record | fitted.card.training, "sha256": dict.fromkeys(parts, "")}
        )
        model = start(card, parts.__getitem__, device="cpu")
        judged = guard.judge(model, self.pieces) if self.pieces else []
        if fitted.earlier:
            guard.refuse_new_escapes(fitted.earlier, judged)
        for sentence in (notes := list(guard.in_words(judged))):
            self.listener.say(sentence)
        notes = fitted.notes + notes

        if fitted.seen is None:
            pieces = {piece.sample.path: piece for piece in (*judged, *fitted.held_out)}.values()
            name = "a taught model" if fitted.earlier else "a model of good pieces"
            subject = Subject(
                name, card, data=self._data(), notes=[HELD_OUT if fitted.held_out else LEARNT, *notes]
            )
            expected = card.anomalies.expected_rejects if card.anomalies and fitted.held_out else None
            parts[REPORT] = anomaly_page(subject, list(pieces), model, expected)
        else:
            card, parts[REPORT] = self._validated(card, fitted.seen, fitted, notes)
        parts[HISTORY] = json.dumps(fitted.history, indent=1).encode()
        parts[PHOTOGRAPHS] = self.provenance.model_dump_json().encode()
        return write_model(self.destination.folder, card, parts, overwrite=self.destination.may_replace)

    def _validated(
        self, card: ModelCard, seen: Dataset, fitted: Fitted, notes: list[str]
    ) -> tuple[ModelCard, bytes]:
        """The card with its validation figures, and the report on them."""
        independent = self.split.independent
        scores = score(seen, fitted.found, card.thresholds, card.with_role("part"))
        figures = scores.to_json() | {"independent": independent} | card.validation
        card, trained_on = card.model_copy(update={"validation": figures}), 0 if independent else len(seen)
        data = f"the validation images of {self._data()}"
        subject = Subject(
            f"a {card.model} model", card, fitted.history, trained_on, len(seen), data=data, notes=notes
        )
        return card, report_page(subject, seen, fitted.found, scores)

    def _data(self) -> str:
        """By name alone, since a model's folder is passed on and should not tell of this machine."""
        options = self.options
        sources = [options.val] if options.val else options.data or (*options.good, *options.bad)
        return listed([path.resolve().name for path in sources])

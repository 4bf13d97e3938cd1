"""What training on good pieces tells its user, in sentences and in the report."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.evaluation.report.anomalies import Anomalies, Piece, anomaly_page
from partsight.evaluation.report.good_patches import GoodPatches
from partsight.evaluation.report.subject import Subject
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.card import ModelCard
from partsight.training.anomaly.learning import Describe, Knowledge

FEW_PIECES = 50
ODD = 1.15  # the score from which a good piece is named
HELD_OUT = "Each good piece was scored against the others, without its repeats. These pieces set the limit."


class Summary:
    def __init__(
        self, knowledge: Knowledge, good: Sequence[Sample], heats: Mapping[Sample, np.ndarray]
    ) -> None:
        """`heats` has the map of each good piece, and of any faulty ones."""
        self.knowledge, self.heats = knowledge, heats
        scores = {sample: float(heat.max()) for sample, heat in heats.items()}
        self.good = [Piece(sample, scores[sample], scores[sample] >= ODD) for sample in good]
        self.faulty = [Piece(sample, score) for sample, score in scores.items() if sample not in good]

    def in_words(self) -> Iterator[str]:
        knowledge, good, faulty = self.knowledge, self.good, self.faulty
        over = sum(piece.score >= 1 for piece in good)
        yield (
            f"Expect about {100 * knowledge.expected_rejects:.0f}% of good pieces to be rejected. "
            f"Over the limit, each scored without itself and its repeats: {over} of these {len(good)}."
        )
        if knowledge.pieces < FEW_PIECES:
            yield (
                f"That is a rough figure from {knowledge.pieces} pieces, and after a margin: the limit is "
                f"{1 / np.median(knowledge.scores) - 1:.0%} above the typical piece's score. "
                "Add good pieces that fail with --from MODEL --good DIR."
            )
        if odd := sorted((piece for piece in good if piece.odd), key=lambda piece: -piece.score):
            names = listed([piece.sample.name for piece in odd], most=10)
            yield (
                f"Unlike the others, and perhaps not good: {names}. "
                "Check them in the report. Whatever they show will pass."
            )
        if faulty:
            caught = sum(piece.score >= 1 for piece in faulty)
            yield f"The limit was placed with {counted(len(faulty), 'faulty piece')}, and fails {caught}."
            if caught < len(faulty):
                yield "The others look good at this scale. Give a larger --size, or label their defects."

    def report(self, card: ModelCard, data: str, backbones: Mapping[str, Describe]) -> bytes:
        knowledge, preprocessing, last = self.knowledge, card.preprocessing, max(backbones)
        samples = [piece.sample for piece in self.good]
        patches = GoodPatches(samples, knowledge.patches, knowledge.repeats, preprocessing.bit_depth)

        def patches_of(rgb: np.ndarray) -> np.ndarray:
            return knowledge.network.memories[last].whiten(backbones[last](preprocessing.apply(rgb))).numpy()

        shown = Anomalies(
            self.good + self.faulty,
            heat=lambda sample, rgb: AnomalyMap(self.heats[sample], (sample.width, sample.height)),
            nearest=lambda sample, rgb, window: patches.nearest(sample, patches_of(rgb), window),
            expected_rejects=100 * knowledge.expected_rejects,
        )
        return anomaly_page(Subject("a model of good pieces", card, data=data, notes=[HELD_OUT]), shown)

"""The last step of every training and teaching: the real inspector judges the pieces that were given."""

from collections.abc import Iterator, Sequence

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.errors import DatasetError
from partsight.evaluation.report.anomalies import ScoredPiece
from partsight.inspection.inspector import Inspector
from partsight.inspection.rule_set import RuleSet
from partsight.inspection.suitability import suited
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector

MOST_SHOWN = 10.0  # a score, which an uninspected piece gets too


def judge(model: Detector, pieces: Sequence[Sample]) -> list[ScoredPiece]:
    """As `inspect` does without rules. A class that may be a part is allowed."""
    inspector = Inspector.of(
        model, suited(RuleSet.ignoring(model.card.ignored), model, model.card.with_role("defect"))
    )

    def scored(sample: Sample) -> ScoredPiece:
        result = inspector.inspect(sample.path)
        heat = AnomalyMap(result.heat, result.size) if result.heat is not None and result.size else None
        score = MOST_SHOWN if result.score is None else min(result.score, MOST_SHOWN)
        return ScoredPiece(sample, score, heat, "" if result.passed else result.reasons[0])

    return side_by_side(scored, pieces) if inspector.counted_classes else []


def refuse_new_escapes(earlier: Detector, judged: Sequence[ScoredPiece]) -> None:
    escapes = [piece.sample for piece in judged if piece.sample.truth == "faulty" and piece.score < 1]
    refuse_lost([piece.sample.name for piece in judge(earlier, escapes) if piece.score >= 1])


def refuse_lost(lost: Sequence[str]) -> None:
    if lost:
        raise DatasetError(
            f"After learning these good pieces, the model would pass the faulty {listed(lost)}, so none was "
            "written. Check that the good pieces do not show the same fault."
        )


def in_words(judged: Sequence[ScoredPiece]) -> Iterator[str]:
    for truth, wrongly in ("good", "did not pass"), ("faulty", "passed"):
        own = [piece for piece in judged if piece.sample.truth == truth]
        wrong = [piece for piece in own if (piece.score < 1) == (truth == "faulty")]
        if own:
            names = f": {listed([piece.sample.name for piece in wrong], most=10)}" if wrong else ""
            pieces = counted(len(own), f"given {truth} piece")
            yield f"A last check inspected {pieces} without rules, and {len(wrong)} {wrongly}{names}."

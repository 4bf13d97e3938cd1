"""The report on a model without classes: its scores against the limit, and what it sees in each piece."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.drawing.boxes import figure
from partsight.drawing.heat import draw_heat
from partsight.evaluation import tradeoff
from partsight.evaluation.pieces import PieceScores, is_good, score_pieces
from partsight.evaluation.report import findings, gallery
from partsight.evaluation.report.charts import score_chart
from partsight.evaluation.report.good_patches import GoodPatches
from partsight.evaluation.report.rendering import render
from partsight.evaluation.report.subject import Subject
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.detector import Detector

SHOWN = 6  # pieces of each kind
HEAT_SIDE = 352
CONTEXT = 1.5
LEAST_CELLS = 4  # of the heat map across a find, since the network sees that far around each
FEW_GOOD_PIECES = 50


@dataclass(frozen=True)
class ScoredPiece:
    sample: Sample  # which says whether it is good
    score: float  # 1 is the limit
    heat: AnomalyMap | None
    reason: str = ""  # why the inspector did not pass it
    odd: bool = False  # given as good, but unlike the other good pieces


def anomaly_page(
    subject: Subject, scored: Sequence[ScoredPiece], model: Detector, expected_rejects: float | None = None
) -> bytes:
    """`expected_rejects` is training's forecast, in percent of new good pieces."""
    ranked = sorted(scored, key=lambda piece: piece.score, reverse=True)
    good = [piece for piece in ranked if is_good(piece.sample)]
    faulty = [piece for piece in reversed(ranked) if not is_good(piece.sample)]
    scores = [piece.score for piece in good], [piece.score for piece in faulty]
    pieces, odd = score_pieces(*scores), [piece for piece in good if piece.odd]
    kinds = {
        "Faulty pieces that pass": [piece for piece in faulty if piece.score < 1],
        "Odd pieces that may not be good": odd,
        "Good pieces that fail": [piece for piece in good if piece.score >= 1 and not piece.odd],
        "Faulty pieces that fail, faintest first": [piece for piece in faulty if piece.score >= 1],
        "Good pieces that pass, nearest to the limit first": [p for p in good if p.score < 1 and not p.odd],
    }
    verdicts = tradeoff.in_words(tradeoff.as_it_stands(pieces.tradeoff))
    return render(
        "anomalies.html",
        subject,
        pieces,
        headline=f"At its limit, {verdicts}.",
        unfit=findings.unfit_for_pieces(pieces),
        standing=[*_standing(pieces, expected_rejects), *subject.caveats()],
        advice=list(_advice(pieces, odd)) or [findings.NOTHING_STANDS_OUT],
        score_chart=score_chart(*scores),
        galleries=_pictured(model, kinds),
    )


def heat_galleries(scored: Sequence[ScoredPiece], model: Detector) -> list[gallery.Gallery]:
    """For the report on a model with classes, which knows its labelled defects as usual sights."""
    ranked = sorted(scored, key=lambda piece: piece.score, reverse=True)
    kinds = {
        "Over the limit": [piece for piece in ranked if piece.score >= 1],
        "Under the limit, nearest first": [piece for piece in ranked if piece.score < 1],
    }
    return _pictured(model, kinds)


def _pictured(model: Detector, kinds: dict[str, list[ScoredPiece]]) -> list[gallery.Gallery]:
    usual = [piece.sample for pieces in kinds.values() for piece in pieces if piece.score < 1]
    patches = GoodPatches(list(filter(is_good, usual)) or [s for s in usual if s.truth != "faulty"], model)
    depth = model.card.preprocessing.bit_depth
    return gallery.galleries(
        kinds, SHOWN, lambda piece: piece.sample, lambda *shown: _entry(patches, *shown), depth
    )


def _standing(pieces: PieceScores, expected_rejects: float | None) -> Iterator[str]:
    if expected_rejects is not None:
        yield f"Training expects about {expected_rejects:.2g}% of new good pieces to be rejected."
    if (escapes := pieces.escapes).of:
        yield f"With this many faulty pieces, the true share that escapes may be {escapes.bounds}%."
    else:
        yield "No piece here is faulty, so nothing shows yet which defects the model finds."
    if pieces.auroc is not None:
        yield f"A faulty piece scores above a good one {pieces.auroc:.1f}% of the time (AUROC)."


def _advice(pieces: PieceScores, odd: Sequence[ScoredPiece]) -> Iterator[str]:
    if odd:
        names = listed([piece.sample.name for piece in odd], most=3)
        yield f"Look at {names} below. Take out any that is not good, and train again."
    if not pieces.escapes.of:
        yield "Photograph some faulty pieces, and measure the escapes with qualify --bad."
    elif pieces.escapes.count:
        best = tradeoff.best_within(pieces.tradeoff, 0)
        if (best.false_rejects.rate or 0) <= tradeoff.BEARABLE:
            better = f"At {best.limit:.2f}, {tradeoff.in_words(best)}."
            yield f"Set a lower limit in the rules. {better}"
        else:
            yield "Some defects score like good pieces. Light them better, or label them and train again."
    if rejected := pieces.false_rejects.count - sum(piece.score >= 1 for piece in odd):
        yield (
            f"Check the {counted(rejected, 'good piece')} that failed. Teach the model more pieces like them "
            "with train --from and --good, or have the rules ignore that area."
        )
    if pieces.false_rejects.of < FEW_GOOD_PIECES:
        yield f"Add good pieces: {pieces.false_rejects.of} can show only roughly how many will be rejected."


def _entry(patches: GoodPatches, piece: ScoredPiece, rgb: np.ndarray | None) -> gallery.Entry:
    name, heat = piece.sample.name, piece.heat
    caption = piece.reason if heat is None and piece.reason else f"score {figure(piece.score)}"
    if rgb is None:
        return gallery.Entry(caption, name)
    if heat is None:
        return gallery.Entry(
            caption, name, views={"photograph": gallery.outlined(gallery.fitted(rgb, HEAT_SIDE), [])}
        )
    if piece.reason and heat.peak < 1:
        caption += f", {piece.reason}"
    peak = (np.array(np.unravel_index(heat.heat.argmax(), heat.heat.shape))[::-1] + 0.5) * heat.cell
    finds = heat.detections().boxes
    reach = max(LEAST_CELLS * heat.cell.max(), *(finds[:1, 2:] - finds[:1, :2]).ravel(), 1) / 2
    window = gallery.window_around(np.concatenate([peak - reach, peak + reach]), rgb, CONTEXT)

    small = draw_heat(gallery.fitted(rgb, HEAT_SIDE), heat.heat)
    boxes = [(box, gallery.FOUND) for box in finds[:1]]
    scale = small.shape[1] / rgb.shape[1]
    views = {
        "heat map": gallery.outlined(small, [(window * scale, gallery.WINDOW)]),
        "highest score": gallery.close_up(rgb, window, boxes),
    }
    if (look := patches.look(rgb)) and look.cut:
        views["the piece, as it is judged"] = gallery.outlined(gallery.fitted(look.picture, HEAT_SIDE), [])
    # At an edge the window has moved inwards, and its middle is no longer the peak.
    centred = window + np.tile(peak - (window[:2] + window[2:]) / 2, 2).round().astype(int)
    if nearest := patches.nearest(piece.sample, rgb, centred):
        views["nearest good patch"] = gallery.outlined(gallery.fitted(nearest[0]), [])
        caption += f", nearest to {nearest[1]}"
    return gallery.Entry(caption, name, gallery.place_of(np.tile(peak, 2)), views)

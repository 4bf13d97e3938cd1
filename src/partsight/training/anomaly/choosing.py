"""Choosing what the memory looks at, and with which backbones, on the good pieces and drawn faults."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from partsight.data.dataset import Sample
from partsight.data.side_by_side import side_by_side
from partsight.geometry.homography import Size, shrink, size_of, transform
from partsight.geometry.piece_finder import SECOND_PIECE, Piece, PieceFinder
from partsight.models.anomaly.features import CELL
from partsight.runtime.anomaly_memory import Look, Viewer
from partsight.runtime.card import PieceLimits
from partsight.training.anomaly.finding import learn_finder, odd_place, piece_limits, way_in_words
from partsight.training.anomaly.graphs import BackboneGraph
from partsight.training.anomaly.pictures import MOST_ENLARGEMENT, Reader, Shrunk, size_for
from partsight.training.anomaly.trial import PIECES, Drawn, Outcome, tried

FILLS = 0.75  # of the frame: the box around a piece that gains too little from being cut out
MOST_LOST = 0.1  # of the good pieces, that may lie as the others do not
# Shares of the drawn faults that must be gained. A second backbone gains some by chance, with its own limit.
WORTH_CUTTING, WORTH_A_BACKBONE = 0.06, 0.12
WHOLE = "The whole frame is judged"


@dataclass(frozen=True)
class Choice:
    viewer: Viewer
    sentence: str
    drawn: list[Drawn]
    outcome: Outcome  # of the CNN, on those
    odd: dict[Sample, str]  # the photographs that show no piece, or none that lies as the others do


def choose_view(
    frames: Mapping[Sample, Shrunk],
    groups: Mapping[Sample, int],
    reader: Reader,
    whole: Viewer,
    cnn: BackboneGraph,
    *,
    may_cut: bool,
) -> Choice:
    """The piece, cut out and upright, if it can be found and shows more drawn faults that way."""

    def whole_frame(why: str, odd: dict[Sample, str]) -> Choice:
        some = _some([each for each in frames if each not in odd])
        drawn = [Drawn.on(frames[each].pixels, groups[each]) for each in some]
        return Choice(whole, f"{WHOLE}{why}.", drawn, tried(drawn, whole, "cnn", cnn), odd)

    smalls = [frame.small for frame in frames.values()]
    if not may_cut:
        return whole_frame("", {})
    if len({each.shape for each in smalls}) > 1 or not (finder := learn_finder(smalls)):
        return whole_frame(", since the photographs show no single piece with table or belt around it", {})
    empty = {s: "It shows no piece" for s, frame in frames.items() if finder.sees_nothing(frame.small)}
    pieces = {each: finder.find(frames[each].small) for each in frames if each not in empty}
    limits = piece_limits(list(filter(None, pieces.values())), may_turn=reader.upright)
    odd = _misplaced(pieces, limits)
    if len(odd) > MOST_LOST * len(pieces) + 1:
        return whole_frame(", since the piece's outline varies too much to find it by", empty)
    usual = {sample: piece for sample, piece in pieces.items() if piece and sample not in odd}
    if (share := abs(np.linalg.det(next(iter(usual.values())).to_frame))) > FILLS:
        return whole_frame(", since the piece nearly fills it", empty)

    if len(hidden := _partly_ignored(finder, usual, frames, reader)) < len(usual) / 2:
        odd |= dict.fromkeys(hidden, "The piece lies partly in an ignored area")
        usual = {sample: piece for sample, piece in usual.items() if sample not in hidden}

    size, drawn = _cut_out(finder, usual, share, groups, reader, whole)
    cut = Viewer(size, whole.levelled, finder, limits)
    ours, theirs = tried(drawn, cut, "cnn", cnn), tried(drawn, whole, "cnn", cnn)
    figures = (
        f"a trial caught {ours.caught.mean():.0%} of drawn faults in the cut-out piece, and "
        f"{theirs.caught.mean():.0%} in the whole frame. {way_in_words(limits)}"
    )
    if ours.caught.mean() >= theirs.caught.mean() + WORTH_CUTTING:
        sentence = (
            f"The piece is found and turned upright, and judged with a margin around it: {figures} "
            "Small marks beyond the margin pass. If that surface belongs to the piece, give --whole-frame."
        )
        return Choice(cut, sentence, drawn, ours, empty | odd)
    # The finder still sees to it that there is one whole piece. Smaller things beside it are the memory's.
    limits = limits.model_copy(update={"cut_out": False, "stray": SECOND_PIECE})
    whole = whole if reader.upright else replace(whole, finder=finder, limits=limits)
    return Choice(whole, f"{WHOLE}: {figures}", drawn, theirs, empty | _misplaced(pieces, limits))


def second_backbone(
    choice: Choice, open_vit: Callable[[], BackboneGraph | None]
) -> tuple[BackboneGraph | None, str]:
    """DINOv2 takes three quarters of the time, so it runs only where it sees what the CNN does not."""
    if (vit := open_vit()) is None:
        return None, ""
    if not choice.outcome.repeats:
        return vit, "DINOv2 reads the pieces, since their texture is too rough for the CNN."
    gain = (tried(choice.drawn, choice.viewer, "vit", vit).caught & ~choice.outcome.caught).mean()
    if gain < WORTH_A_BACKBONE:
        return (
            None,
            f"DINOv2 is left out for speed: it added only {gain:.0%} to the drawn faults that were caught.",
        )
    return vit, f"DINOv2 reads the pieces too: it added {gain:.0%} to the drawn faults that were caught."


def moves(looks: Iterable[Look], size: Size) -> bool:
    """Whether two opposite corners of the piece tend to stray by over a cell, in a view of this size."""
    corners = [
        transform(look.piece.to_frame, np.eye(2)) * size for look in looks if look.piece and not look.cut
    ]
    return bool(corners and np.median(np.linalg.norm(corners - np.median(corners, axis=0), axis=2)) > CELL)


def _misplaced(pieces: Mapping[Sample, Piece | None], limits: PieceLimits) -> dict[Sample, str]:
    return {sample: why for sample, piece in pieces.items() if (why := odd_place(piece, limits))}


def _partly_ignored(
    finder: PieceFinder, pieces: Mapping[Sample, Piece], frames: Mapping[Sample, Shrunk], reader: Reader
) -> list[Sample]:
    """They look as if a part had broken off."""

    def is_hidden(sample: Sample) -> bool:
        size = size_of(frames[sample].small)
        covered = finder.covered(pieces[sample], size)
        outlines = reader.ignoring.ignored_for_anomalies(reader.fits.get(sample.path))
        scale, left = np.divide(size, (sample.width, sample.height)), covered.copy()
        for outline in filter(len, outlines):
            cv2.fillPoly(left, [(outline * scale).round().astype(np.int32)], (0,))
        return bool(left.sum() < covered.sum())

    return list(filter(is_hidden, pieces)) if reader.ignoring.ignores and not reader.upright else []


def _cut_out(
    finder: PieceFinder,
    pieces: Mapping[Sample, Piece],
    share: float,
    groups: Mapping[Sample, int],
    reader: Reader,
    whole: Viewer,
) -> tuple[Size, list[Drawn]]:
    """The size of a view of the piece, which takes up this `share` of the frame, and faults drawn on it."""
    some = _some(list(pieces))
    photograph = np.array(size_of(reader.photograph(some[0])))
    cells = min(np.prod(whole.size), share * np.prod(MOST_ENLARGEMENT * photograph)) / CELL**2
    size = size_for([np.linalg.norm(finder.window[:2, :2], axis=0).tolist()], float(cells))
    scale = min(1, np.sqrt(np.prod(size) / (share * photograph.prod())))
    working = round(scale * photograph[0]), round(scale * photograph[1])
    # Between the cells of the two views, so that the faults favour neither.
    unit = CELL * np.sqrt(np.prod(working) * np.sqrt(share / np.prod(size) / np.prod(whole.size)))

    def draw(sample: Sample) -> Drawn:
        on_piece = finder.covered(pieces[sample], working)
        return Drawn.on(shrink(reader.photograph(sample), working), groups[sample], unit, on_piece)

    return size, side_by_side(draw, some)


def _some(samples: Sequence[Sample]) -> list[Sample]:
    """The first are the most varied."""
    return list(samples[:PIECES])

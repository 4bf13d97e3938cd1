"""Learning how to find the piece, where good pieces lie one at a time on a table or belt."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from partsight.geometry.homography import Size, sample, scaling, shifting, size_of, transform, turning
from partsight.geometry.piece_finder import NOTHING, SECOND_PIECE, Piece, PieceFinder, placing
from partsight.geometry.silhouette import Silhouette, blobs, joined, main_centre
from partsight.geometry.template import Template
from partsight.runtime.card import PieceLimits

FIRST_SIDE, PIECE_SIDE = 192, 96  # px of the frame at first, and then of the piece
ROUGH = 0.4  # of those, in which a rough belt's grain evens out
MOST_FRAMES, ROUNDS = 48, 3
OF_OTSU = 0.6  # Otsu's threshold would part a piece's dull areas from its bright ones
MOST_OF_OTSU = 0.8  # to which a rough belt raises it
CLEAR = 3  # times the belt's own contrast, that the threshold must be
ALONE, MOST_ON_BORDER, LEAST_AREA = 0.85, 0.1, 0.002  # of all that stands out, the border and the frame
MOSTLY = 0.75  # of the frames
MARGIN = 0.06  # of the piece's length
SOMETIMES, FAINT = 0.15, 0.5  # of the pieces and of the threshold: a thin pin is part of the piece too
USUAL = 0.9  # the quantile of the good pieces that sets a limit on how they lie
ONE_WAY, LEAST_TURN = 45, 20  # degrees
LEAST_BEYOND, MOST_BEYOND, LEAST_STRAY = 0.015, 0.05, 0.05


def learn_finder(frames: Sequence[np.ndarray]) -> PieceFinder | None:
    """None for a texture, a piece that fills the frame, or several things in it."""
    frames = frames[:: 1 + len(frames) // MOST_FRAMES]
    size = _scaled(size_of(frames[0]), FIRST_SIDE / max(frames[0].shape))
    (silhouettes, threshold), fineness = _single_pieces(frames, size), 1.0
    if not silhouettes and threshold < _over_grain([Silhouette.of(frame, size) for frame in frames]):
        size, fineness = _scaled(size, ROUGH), ROUGH
        silhouettes, threshold = _single_pieces(frames, size)
    if not silhouettes:
        return None
    length = np.median([_length(each.mask(threshold)) for each in silhouettes])
    size = _scaled(size_of(frames[0]), min(1, fineness * PIECE_SIDE / length * size[0] / frames[0].shape[1]))
    silhouettes, threshold = _single_pieces(frames, size)
    if not silhouettes:
        return None

    masks, shapes = [each.mask(threshold) for each in silhouettes], [s.shape(threshold) for s in silhouettes]
    length = np.median([_length(mask) for mask in masks])
    canvas = (2 * round(0.85 * length),) * 2
    poses = np.array([[*main_centre(mask), 0] for mask in masks])  # type: ignore[misc]
    centres, typical = poses[:, :2].copy(), np.argsort([mask.sum() for mask in masks])[len(masks) // 2]
    aligned = [sample(shapes[typical], placing(poses[typical], canvas), canvas)]
    for _ in range(ROUNDS):
        template = Template(np.mean(aligned, axis=0), np.var(aligned, axis=0).sum(axis=2))
        poses = np.array([template.align(*each) for each in zip(shapes, centres, strict=True)])
        aligned = [sample(s, placing(pose, canvas), canvas) for s, pose in zip(shapes, poses, strict=True)]

    def share(masks: Iterable[np.ndarray]) -> np.ndarray:
        blank, places = np.zeros(canvas, np.uint8), zip(masks, poses, strict=True)
        return np.mean([sample(mask, placing(pose, canvas), canvas, blank) for mask, pose in places], axis=0)

    core = (share(masks) >= MOSTLY).astype(np.uint8)
    if not core.any():
        return None
    step = max(FAINT * threshold, _over_grain(silhouettes))
    edges = share(each.edges(step) for each in silhouettes)
    plain = share(each.mask(threshold / OF_OTSU) for each in silhouettes)
    body = _attached((edges >= 0.5) | (plain >= SOMETIMES) | (core > 0), core)
    hull = cv2.fillConvexPoly(body.copy(), cv2.convexHull(cv2.findNonZero(body)), 1)
    zone = (cv2.distanceTransform(1 - hull, cv2.DIST_L2, 5) <= MARGIN * length).astype(np.uint8)
    zone = np.pad(zone[1:-1, 1:-1], 1)
    mean, variance = np.mean(aligned, axis=0), np.var(aligned, axis=0).sum(axis=2)
    return PieceFinder(np.array(size), np.array(threshold), mean, variance, core, body, zone, _window(zone))


def piece_limits(pieces: Sequence[Piece], *, may_turn: bool) -> PieceLimits:
    """A few odd pieces have no say."""
    angles = np.radians([piece.degrees for piece in pieces])
    usual = float(np.degrees(np.angle(np.exp(1j * angles).sum())))
    turns = np.sort([piece.turn_from(usual) for piece in pieces])
    widest = turns[-2 - len(turns) // 10] if len(turns) > 1 else 180
    one_way = widest <= ONE_WAY and not may_turn
    beyond, strays = [piece.beyond for piece in pieces], [piece.strays.max() for piece in pieces]
    room = min(LEAST_BEYOND + 1.5 * np.quantile(beyond, USUAL), MOST_BEYOND + 1.5 * np.median(beyond))
    return PieceLimits(
        degrees=round(usual, 1) if widest <= ONE_WAY else 0,
        turn=round(LEAST_TURN + 1.5 * widest) if one_way else None,
        beyond=round(room, 3),
        stray=round(float(np.clip(2 * np.quantile(strays, USUAL), LEAST_STRAY, SECOND_PIECE)), 3),
    )


def way_in_words(limits: PieceLimits) -> str:
    if limits.turn:
        return f"A piece that is turned by over {limits.turn:.0f} degrees fails."
    return "A piece may lie any way round."


def odd_place(piece: Piece | None, limits: PieceLimits) -> str | None:
    """Why a piece must not be learnt as good, if it must not."""
    if piece is None:
        return "It shows no piece like the others"
    if piece.beyond > limits.beyond:
        return "The piece runs out of the frame"
    if piece.strays.max() >= limits.stray:
        return "Something lies beside the piece"
    if limits.turn and piece.turn_from(limits.degrees) >= limits.turn:
        return "The piece lies another way round"
    return None


def _single_pieces(frames: Sequence[np.ndarray], size: Size) -> tuple[list[Silhouette], float]:
    """The frames that show one thing with belt around it, if most do, and the contrast at which it ends."""
    silhouettes = [Silhouette.of(frame, size) for frame in frames]
    over_grain = _over_grain(silhouettes)
    # Beside a small piece, Otsu's threshold would otherwise part the grain itself.
    contrasts = [each.contrast.clip(over_grain / 2, 255).astype(np.uint8) for each in silhouettes]
    otsu = float(np.median([cv2.threshold(c, 0, 1, cv2.THRESH_OTSU)[0] for c in contrasts]))
    threshold = max(OF_OTSU * otsu, min(over_grain, MOST_OF_OTSU * otsu))

    def is_single(silhouette: Silhouette) -> bool:
        areas = blobs(mask := joined(silhouette.mask(threshold)))[0]
        return bool(
            areas.max(initial=0) > max(ALONE * areas.sum(), LEAST_AREA * mask.size)
            and _border(mask).mean() <= MOST_ON_BORDER
            and threshold > CLEAR * max(np.median(_border(silhouette.contrast)), 1)
        )

    single = list(filter(is_single, silhouettes))
    # An empty belt is no sign that pieces do not lie alone on it.
    areas = np.array([blobs(each.mask(threshold))[0].max(initial=0) for each in silhouettes])
    shown = np.sum(areas >= NOTHING * np.median(areas))
    return single if len(single) >= MOSTLY * shown else [], threshold


def _over_grain(silhouettes: Sequence[Silhouette]) -> float:
    """A contrast that the belt itself seldom reaches."""
    return 1.2 * CLEAR * float(np.median([_border(each.contrast) for each in silhouettes]))


def _attached(mask: np.ndarray, core: np.ndarray) -> np.ndarray:
    """Those parts of the mask that touch the core, without their holes."""
    labels = cv2.connectedComponents(joined(mask.astype(np.uint8)))[1]
    own = np.isin(labels, labels[core > 0]).astype(np.uint8)
    return cv2.fillPoly(own, cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (1,))


def _window(zone: np.ndarray) -> np.ndarray:
    """The zone's box: a turned one only if that is much smaller, since turning a picture blurs it."""
    points = cv2.findNonZero(zone).reshape(-1, 2) + 0.5
    _, sides, degrees = cv2.minAreaRect(points.astype(np.float32))
    turn = turning((degrees + 45) % 90 - 45 if np.prod(sides) < 0.85 * np.prod(np.ptp(points, axis=0)) else 0)
    upright = transform(turn.T, points)
    return turn @ shifting(*upright.min(axis=0)) @ scaling(*np.ptp(upright, axis=0))


def _length(mask: np.ndarray) -> float:
    _, labels, facts, _ = cv2.connectedComponentsWithStats(joined(mask))
    largest = labels == 1 + facts[1:, cv2.CC_STAT_AREA].argmax()
    return 2 * cv2.minEnclosingCircle(cv2.findNonZero(largest.astype(np.uint8)))[1]


def _border(image: np.ndarray) -> np.ndarray:
    return np.r_[image[[0, -1]].ravel(), image[:, [0, -1]].ravel()]


def _scaled(size: Size, scale: float) -> Size:
    return max(8, round(scale * size[0])), max(8, round(scale * size[1]))

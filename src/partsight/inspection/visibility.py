"""Whether what a check needs was seen. Nothing else decides that."""

from dataclasses import replace

import numpy as np

from partsight.boxes import intersections, sides
from partsight.geometry.homography import corners_of
from partsight.geometry.polygons import area, clipped
from partsight.inspection.checks import Check
from partsight.inspection.objects import Objects
from partsight.inspection.observation import Observation, Placement, Unknown
from partsight.inspection.record import Cause
from partsight.inspection.regions import Region
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.card import Designs, FrameLimits, PieceLimits
from partsight.runtime.tools.view import Findings, View

# The least share that a frame must show, unless good pieces showed less.
OF_OUTLINE = 0.99  # of a piece whose outline is known
OF_DRAWN = 0.95  # of a region or a cropped reference, which are drawn with some room
OF_FRAME = 0.8  # of a reference that is a whole frame, and so may be a window on a larger piece
WHOLE_FRAME = 0.9  # of the frame's area
# A box may stop short of the edge that cuts its object: by this share of its length, within these bounds.
EDGE_SHARE, LEAST_EDGE_PX, MOST_EDGE_OF_FRAME = 0.25, 3, 0.015
OUTWARDS = np.array([-1, -1, 1, 1])
ONE_CAMERA, SIZE_ROOM = 1.07, 1.2  # how far the limits of a frame's size lie apart, and beyond the largest


def placement_of(view: View, *, moved: bool) -> Placement | None:
    """`moved` says that the memory could not judge the frame as it lies, and so vouches for no window."""
    if view.fit is None:
        return None
    fit, designs = view.design.fit if view.design else view.fit, view.card.references or Designs()
    reference, stretch = fit.reference, designs.stretch
    is_whole_frame = area(fit.outline) > WHOLE_FRAME * np.prod(view.size)
    if not np.array_equal(reference.extent, corners_of(reference.size)):
        least = OF_OUTLINE
    elif is_whole_frame and view.as_trained and not (moved or view.design):
        least = OF_FRAME
    else:
        least = OF_DRAWN
    if stretch and not view.design:  # this reference is one more piece, which varies as they do
        stretch = stretch[0] / stretch[1], stretch[1] / stretch[0]
    return Placement(fit.share_in_view(), min(least, designs.limits.in_view), fit.stretches, stretch)


def unseen_piece(found: Findings, limits: PieceLimits | None) -> Unknown | None:
    """Why a piece that is sought on its belt cannot be judged."""
    if found.is_empty:
        return Unknown("No piece like the good ones was found in the frame.", Cause.NO_MATCH)
    if found.piece and limits and found.piece.beyond > limits.beyond:
        reason = f"The piece runs out of the frame, by {found.piece.beyond:.0%} of its length."
        return Unknown(reason, Cause.OUT_OF_VIEW)
    return None


def as_far_as_seen(check: Check, objects: Objects, seen: Observation, limits: FrameLimits | None) -> Check:
    """The check, made unknown if what the frame does not show could change its answer."""
    assert seen.size
    name = f"rule {check.cause}" if check.cause < Cause.ANOMALY else "a check"
    reason = next(filter(None, (_unseen(region, name, seen, limits) for region in check.needs)), None)
    boxes = objects.found.boxes
    halved = objects.named(ANOMALY) & intersections(boxes + seen.cell * OUTWARDS, seen.ignored).any(axis=1)
    cut = check.sized & (_at_the_edge(boxes, seen.size) | halved)
    # The edge of what is in view looks like an anomaly. A labelled object is evidence wherever it is.
    if (check.culprits & ~cut & ~(objects.named(ANOMALY) & bool(reason))).any():
        return check
    if not reason and cut.sum() > check.spare:
        reason = f"An object that {name} measures is cut off by the frame's edge or an ignored area."
    return replace(check, unknown=Unknown(reason, Cause.OUT_OF_VIEW)) if reason else check


def _unseen(region: Region | None, name: str, seen: Observation, limits: FrameLimits | None) -> str | None:
    """None stands for the whole piece. A rule goes by number, since a reason names only broken ones."""
    assert seen.size
    if region is None:
        share, least = (seen.placement.in_view, seen.placement.least_in_view) if seen.placement else (1, 1)
        return f"Only {int(100 * share)}% of the piece is in view." if share < least else None
    if seen.fit:
        share = seen.fit.share_in_view(region.within(seen.fit.reference.size))
    else:
        # A region may be drawn past the edge of a fixed view. What any training image showed of it counts.
        bounds = zip(seen.size, (limits.widths, limits.heights) if limits else (), strict=False)
        largest = [
            max(side, most / SIZE_ROOM * (most > ONE_CAMERA * least)) for side, (least, most) in bounds
        ]
        needed = clipped(region.outline, (0, 0, *(largest or seen.size)))
        share = area(region.within(seen.size)) / max(area(needed), 1e-9)
    return f"Only {int(100 * share)}% of the region of {name} is in view." if share < OF_DRAWN else None


def _at_the_edge(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    margins = np.minimum(EDGE_SHARE * sides(boxes).max(axis=1), MOST_EDGE_OF_FRAME * max(size))
    return np.hstack([boxes[:, :2], size - boxes[:, 2:]]).min(axis=1) <= margins.clip(min=LEAST_EDGE_PX)

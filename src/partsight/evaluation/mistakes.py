"""What a detector got wrong at its thresholds, one mistake at a time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from partsight.boxes import iou
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import MIN_OVERLAP, Outcome, Pairing

LEAST_TOUCH = 0.1  # IoU from which a false alarm is a badly placed box, not an object of its own


@dataclass(frozen=True)
class Mistake:
    kind: Literal["miss", "false alarm", "mix-up"]
    image: int
    labelled: int | None  # the class in the labels
    found: int | None  # the class that was reported
    score: float  # of what was reported; for a miss, of the best detection that fitted, or 0
    labelled_box: np.ndarray | None
    found_box: np.ndarray | None
    on_a_label: bool = False  # a false alarm that touches a labelled object

    @property
    def box(self) -> np.ndarray:
        """Where the mistake is: its labelled box, or else the reported one."""
        box = self.found_box if self.labelled_box is None else self.labelled_box
        assert box is not None
        return box


def find_mistakes(pairing: Pairing, thresholds: np.ndarray) -> list[Mistake]:
    """The mistakes, worst first. A miss under a false alarm of another class is one mistake, a mix-up."""
    best = voc.object_scores(pairing)
    missed = pairing.demanded & ~(best >= thresholds[pairing.object_labels])
    alarms = (voc.match(pairing) == Outcome.FALSE_ALARM) & (pairing.scores >= thresholds[pairing.labels])
    mistakes = []
    for row in np.flatnonzero(alarms):
        image, label = int(pairing.images[row]), int(pairing.labels[row])
        box, score = pairing.boxes[row], float(pairing.scores[row])
        objects = np.arange(*np.searchsorted(pairing.object_images, [image, image + 1]))
        overlaps = iou(box[None], pairing.object_boxes[objects])[0]
        fits = overlaps * (missed[objects] & (pairing.object_labels[objects] != label))
        if fits.max(initial=0) >= MIN_OVERLAP:
            taken = objects[fits.argmax()]
            missed[taken] = False
            labelled, labelled_box = int(pairing.object_labels[taken]), pairing.object_boxes[taken]
            mistakes.append(Mistake("mix-up", image, labelled, label, score, labelled_box, box))
        else:
            touches = bool(overlaps.max(initial=0) >= LEAST_TOUCH)
            mistakes.append(Mistake("false alarm", image, None, label, score, None, box, touches))
    best = np.nan_to_num(best)
    for row in sorted(np.flatnonzero(missed), key=lambda row: best[row]):
        image, label = int(pairing.object_images[row]), int(pairing.object_labels[row])
        box, score = pairing.object_boxes[row], float(best[row])
        mistakes.append(Mistake("miss", image, label, None, score, box, None))
    return mistakes


def confusion(mistakes: list[Mistake], hits: list[int]) -> np.ndarray:
    """Counts by labelled class (rows) and reported class (columns). The last of each is "nothing"."""
    counts, nothing = np.diag([*hits, 0]), len(hits)
    for each in mistakes:
        counts[tuple(nothing if label is None else label for label in (each.labelled, each.found))] += 1
    return counts

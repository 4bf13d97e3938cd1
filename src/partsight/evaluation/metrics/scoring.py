"""Score detections against labels. Figures are in percent, and one that is undefined is None."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from partsight._utils.text import counted
from partsight.data.dataset import Dataset
from partsight.detections import Detections
from partsight.evaluation.metrics import coco, voc
from partsight.evaluation.metrics.ap import all_point_ap, sampled_ap
from partsight.evaluation.metrics.matching import Outcome, Pairing, detector_classes, pair_up


@dataclass(frozen=True)
class ClassScores:
    name: str
    objects: int  # that have to be found: neither difficult nor a crowd
    ap: float | None
    ap50: float | None
    voc07_ap: float | None  # 11-point
    voc_ap: float | None  # all-point
    threshold: float | None  # from 0 to 1, for the figures below; without one, every detection counts
    hits: int
    false_alarms: int
    precision: float | None
    recall: float | None
    exact_counts: float | None = None  # of the labelled images, those with as many reported as labelled


@dataclass(frozen=True)
class Scores:
    """A detector's figures. Each AP is a mean over classes with objects; precision and recall pool all."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    voc07_map: float | None
    voc_map: float | None
    images: int
    objects: int
    hits: int
    false_alarms: int
    precision: float | None
    recall: float | None
    classes: tuple[ClassScores, ...]
    notes: tuple[str, ...]  # sentences on whatever bears on the figures
    exact_counts: float | None = field(default=None, kw_only=True)  # of every class at once
    # Only where COCO's cap of 100 detections for each image and class would leave out a hit.
    ap_uncapped: float | None = field(default=None, kw_only=True)
    ap50_uncapped: float | None = field(default=None, kw_only=True)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"classes": list(map(asdict, self.classes)), "notes": list(self.notes)}


def score(
    dataset: Dataset,
    found: Sequence[Detections],
    thresholds: Mapping[str, float] | None = None,
    parts: Collection[str] = (),
) -> Scores:
    """Score one Detections for each sample. Classes are matched by name.

    AP uses every detection. Precision and recall use those that reach their class's threshold.
    `parts` is as for `pair_up`.
    """
    pairing, thresholds = pair_up(dataset, found, parts), thresholds or {}
    coco_aps = coco.average_precisions(pairing)
    outcomes = voc.match(pairing)
    counts = voc.object_counts(pairing).tolist()
    labelled = np.array([sample.labelled for sample in dataset.samples], bool)
    miscounted_images, miscounted_labels = _miscounts(pairing, outcomes, thresholds, labelled)

    def score_class(label: int, detections: np.ndarray) -> ClassScores:
        name, objects, own = pairing.classes[label], counts[label], outcomes[detections]
        threshold = thresholds.get(name)
        reported = own if threshold is None else own[pairing.scores[detections] >= threshold]
        hits = int((reported == Outcome.HIT).sum())
        false_alarms = int((reported == Outcome.FALSE_ALARM).sum())
        return ClassScores(
            name=name,
            objects=objects,
            ap=_mean_percent(coco_aps[label, coco.ANY_SIZE]),
            ap50=_mean_percent(coco_aps[label, coco.ANY_SIZE, [coco.AT_50]]),
            voc07_ap=100 * sampled_ap(own, objects, voc.ELEVEN_RECALLS) if objects else None,
            voc_ap=100 * all_point_ap(own, objects) if objects else None,
            threshold=threshold,
            hits=hits,
            false_alarms=false_alarms,
            precision=_percent(hits, hits + false_alarms),
            recall=_percent(hits, objects),
            exact_counts=_share_without(miscounted_images[miscounted_labels == label], labelled),
        )

    rows = tuple(score_class(label, own) for label, own in enumerate(pairing.by_class(pairing.labels)))
    objects = sum(row.objects for row in rows)
    hits = sum(row.hits for row in rows)
    false_alarms = sum(row.false_alarms for row in rows)
    uncapped, notes = np.full_like(coco_aps, np.nan), _notes(dataset, detector_classes(found))
    if cut_off := int((coco.past_the_cap(pairing) & (outcomes == Outcome.HIT)).sum()):
        uncapped = coco.average_precisions(pairing, capped=False)
        notes.append(
            f"COCO's AP counts only the best {coco.MAX_DETECTIONS} detections of a class in an image, which "
            f"leaves out {counted(cut_off, 'hit')}. The uncapped AP and VOC's figures count them all."
        )
    return Scores(
        ap=_mean_percent(coco_aps[:, coco.ANY_SIZE]),
        ap50=_mean_percent(coco_aps[:, coco.ANY_SIZE, coco.AT_50]),
        ap75=_mean_percent(coco_aps[:, coco.ANY_SIZE, coco.AT_75]),
        ap_small=_mean_percent(coco_aps[:, coco.SMALL]),
        ap_medium=_mean_percent(coco_aps[:, coco.MEDIUM]),
        ap_large=_mean_percent(coco_aps[:, coco.LARGE]),
        voc07_map=_mean([row.voc07_ap for row in rows]),
        voc_map=_mean([row.voc_ap for row in rows]),
        images=len(dataset),
        objects=objects,
        hits=hits,
        false_alarms=false_alarms,
        precision=_percent(hits, hits + false_alarms),
        recall=_percent(hits, objects),
        classes=rows,
        notes=tuple(notes),
        exact_counts=_share_without(miscounted_images, labelled),
        ap_uncapped=_mean_percent(uncapped[:, coco.ANY_SIZE]),
        ap50_uncapped=_mean_percent(uncapped[:, coco.ANY_SIZE, coco.AT_50]),
    )


def _miscounts(
    pairing: Pairing, outcomes: np.ndarray, thresholds: Mapping[str, float], labelled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The image and class of each count that is wrong. Difficult objects and crowds count on neither side."""
    reported = (outcomes != Outcome.IGNORED) & (pairing.scores >= pairing.least(thresholds)[pairing.labels])
    classes = max(len(pairing.classes), 1)
    found = (pairing.images * classes + pairing.labels)[reported]
    wanted = (pairing.object_images * classes + pairing.object_labels)[pairing.demanded]
    cells, rows = np.unique(np.concatenate([found, wanted]), return_inverse=True)
    surplus = np.bincount(rows, np.repeat([1, -1], [len(found), len(wanted)]), len(cells))
    images, labels = np.divmod(cells[surplus != 0], classes)
    return images[labelled[images]], labels[labelled[images]]


def _share_without(images: np.ndarray, labelled: np.ndarray) -> float | None:
    return _percent(int(labelled.sum()) - len(np.unique(images)), int(labelled.sum()))


def _notes(dataset: Dataset, detectable: tuple[str, ...]) -> list[str]:
    notes = []
    present = [name for name, count in zip(dataset.classes, dataset.class_counts(), strict=True) if count]
    if missing := [name for name in present if name not in detectable]:
        notes.append(f"The detector never names {missing}, so all such objects count as missed.")
    if unknown := [name for name in detectable if name not in dataset.classes]:
        notes.append(f"The labels have no class {unknown}, so all such detections count as false alarms.")
    return notes


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def _mean_percent(aps: np.ndarray) -> float | None:
    return _mean((100 * aps[~np.isnan(aps)]).tolist())


def _mean(figures: Sequence[float | None]) -> float | None:
    defined = [figure for figure in figures if figure is not None]
    return sum(defined) / len(defined) if defined else None

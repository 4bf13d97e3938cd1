import math

import pytest
import torch
from torch.testing import assert_close

from partsight.models.anchor_free.assignment import assign, false_alarms
from partsight.models.anchor_free.head import Head
from partsight.models.anchor_free.loss import detection_loss
from partsight.models.network import IGNORED
from tests.models.by_hand import area, centre_form, iou, numbers, random_boxes, shared, targets_of


def predict(images):
    maps = [torch.randn(images, 4, 8, 8), torch.randn(images, 4, 4, 4)]
    made = Head(4, 3, (8, 16))(maps)
    boxes = made.boxes.detach() + 4 * torch.randn_like(made.boxes).clamp(-2, 2)
    return made._replace(logits=torch.randn_like(made.logits), boxes=boxes)


def holds(box, cell):
    x, y, width, height = centre_form(box)
    return abs(cell[0] - x) <= max(width, 8) / 2 and abs(cell[1] - y) <= max(height, 8) / 2


def assign_by_loop(logits, boxes, cells, objects):
    """The label, soft target and box of each cell that learns an object."""
    claims = {}
    for index, (label, box) in enumerate(objects):
        inside = [n for n, cell in enumerate(cells) if label != IGNORED and holds(box, cell)]
        aligned = {n: (1 + math.exp(-logits[n][label])) ** -0.5 * iou(box, boxes[n]) ** 6 for n in inside}
        for n in sorted(aligned, key=aligned.get, reverse=True)[:8]:
            claims.setdefault(n, []).append((iou(box, boxes[n]), aligned[n], index))
    owners, wanted = {n: max(rivals) for n, rivals in claims.items()}, {}
    for n, (_, alignment, index) in owners.items():
        overlaps, alignments, _ = zip(*(claim for claim in owners.values() if claim[2] == index), strict=True)
        wanted[n] = objects[index][0], alignment / max(alignments) * max(overlaps), objects[index][1]
    return wanted


def giou(a, b):
    hull, union = area([*map(min, a[:2], b[:2]), *map(max, a[2:], b[2:])]), area(a) + area(b) - shared(a, b)
    return iou(a, b) - (hull - union) / hull


@pytest.mark.parametrize("crowds", [[], [(IGNORED, [0, 0, 30, 50])]])
@pytest.mark.parametrize("counts", [(0,), (1,), (3, 0), (12, 2)])
def test_assignment_and_loss_agree_with_a_plain_loop(counts, crowds):
    images = [
        crowds + [(i % 3, box) for i, box in enumerate(random_boxes(n, 64, 3, 45).tolist())] for n in counts
    ]
    prediction, targets = predict(len(counts)), targets_of(*images)
    logits, boxes, cells = (part.tolist() for part in prediction)
    soft, class_loss, box_loss = torch.zeros_like(prediction.logits), 0, 0
    for image, objects in enumerate(images):
        wanted = assign_by_loop(logits[image], boxes[image], cells, objects)
        for n, cell in enumerate(cells):
            if n in wanted:
                label, quality, box = wanted[n]
                soft[image, n, label] = quality
                box_loss += 4 * quality * (1 - giou(boxes[image][n], box))
            elif any(holds(box, cell) for _, box in crowds):
                continue
            for logit, target in zip(logits[image][n], soft[image, n].tolist(), strict=True):
                class_loss += math.log(1 + math.exp(logit)) - target * logit
    total = max(soft.sum().item(), 1)
    assert_close(assign(prediction, targets).scores, soft)
    assert numbers(detection_loss(prediction, targets)) == pytest.approx(
        {"class": class_loss / total, "box": box_loss / total}, rel=1e-4
    )


@pytest.mark.parametrize("counts", [(0,), (3, 0), (12, 2)])
def test_the_second_stage_s_loss_agrees_with_a_plain_loop(counts):
    images = [[(i % 3, box) for i, box in enumerate(random_boxes(n, 64, 24, 45).tolist())] for n in counts]
    prediction, targets = predict(len(counts)), targets_of(*images)
    likely = torch.maximum(prediction.logits.sigmoid(), assign(prediction, targets).scores).amax(dim=2)
    class_loss = box_loss = qualities = weights = 0
    loudest = false_alarms(prediction, targets).flatten().argsort(descending=True)[:4].tolist()
    for row in list(dict.fromkeys(loudest + likely.flatten().argsort(descending=True).tolist()))[:16]:
        image, cell = divmod(row, likely.shape[1])
        box = prediction.boxes[image, cell].tolist()
        label, truth = max(images[image], key=lambda each: iou(box, each[1]), default=(None, None))
        better, quality = [side + 1 for side in box], 0
        if truth and iou(box, truth) >= 0.4:
            quality, weight = iou(better, truth), likely[image, cell].item()
            box_loss, weights = box_loss + 4 * weight * (1 - giou(better, truth)), weights + weight
        qualities += quality
        for own, logit in enumerate((2 * prediction.logits[image, cell]).tolist()):
            class_loss += math.log(1 + math.exp(logit)) - quality * (own == label) * logit
    first = numbers(detection_loss(prediction, targets))
    both = numbers(detection_loss(prediction, targets, lambda _, boxes, logits: (boxes + 1, 2 * logits)))
    assert both["class"] - first["class"] == pytest.approx(class_loss / max(qualities, 1), rel=1e-3)
    assert both["box"] - first["box"] == pytest.approx(box_loss / max(weights, 1), rel=1e-3)
    assert bool(weights) == bool(sum(counts))


@pytest.mark.parametrize("corner", [0, 7.5, 13, 63])
def test_a_speck_between_cell_centres_is_still_learnt(corner):
    speck = [corner, corner, corner + 1, corner + 1]
    assert assign(predict(1), targets_of([(2, speck)])).scores[..., 2].any()

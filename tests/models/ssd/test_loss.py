import pytest
import torch

from partsight.models.network import IGNORED
from partsight.models.ssd import loss
from partsight.models.ssd.default_boxes import default_boxes
from partsight.models.ssd.loss import match, multibox_loss
from tests.models.by_hand import (
    area,
    cross_entropy,
    encoded,
    iou,
    numbers,
    random_boxes,
    shared,
    smooth_l1,
    targets_of,
)


def match_by_loop(objects, defaults):
    owners = [-1] * len(defaults)
    pairs = [(iou(box, default), g, d) for g, box in enumerate(objects) for d, default in enumerate(defaults)]
    for _, g, d in sorted(pairs, key=lambda pair: -pair[0]):
        if owners[d] == -1 and g not in owners:
            owners[d] = g
    for d, default in enumerate(defaults):
        overlaps = [iou(box, default) for box in objects]
        if owners[d] == -1 and max(overlaps, default=0) >= 0.5:
            owners[d] = overlaps.index(max(overlaps))
    return owners


def loss_by_loop(logits, offsets, defaults, images, empty):
    confidence = location = total = 0
    for image, labelled in enumerate(images):
        objects = [(label, box) for label, box in labelled if label != IGNORED]
        crowds = [box for label, box in labelled if label == IGNORED]
        negatives, positives = [], 0
        for d, owner in enumerate(match_by_loop([box for _, box in objects], defaults)):
            if owner >= 0:
                label, box = objects[owner]
                confidence += cross_entropy(logits[image][d], label + 1)
                location += smooth_l1(offsets[image][d], encoded(box, defaults[d]), beta=1)
                positives += 1
            elif all(shared(defaults[d], crowd) < area(defaults[d]) / 2 for crowd in crowds):
                negatives.append(cross_entropy(logits[image][d], 0))
        positives = positives if objects else empty
        confidence += sum(sorted(negatives, reverse=True)[: 3 * positives])
        total += positives
    return {"class": confidence / max(total, 1), "box": location / max(total, 1)}


def match_alone(objects, defaults):
    return match(targets_of([(0, box) for box in objects.tolist()]), defaults)[0]


@pytest.mark.parametrize(("objects", "boxes"), [(0, 50), (1, 200), (12, 200), (30, 40), (9, 4)])
def test_matching_agrees_with_a_plain_loop(objects, boxes):
    objects, defaults = random_boxes(objects), random_boxes(boxes)
    assert match_alone(objects, defaults).tolist() == match_by_loop(objects.tolist(), defaults.tolist())


@pytest.mark.parametrize("most_pairs", [1, 2500, 10**6])
def test_a_batch_is_matched_as_its_images_are_alone(monkeypatch, most_pairs):
    monkeypatch.setattr(loss, "MOST_PAIRS", most_pairs)
    images, defaults = [random_boxes(count).tolist() for count in (3, 0, 12, 1, 5)], random_boxes(100)
    together = match(targets_of(*([(0, box) for box in boxes] for boxes in images)), defaults)
    assert together.tolist() == [match_by_loop(boxes, defaults.tolist()) for boxes in images]


def test_tiny_objects_in_one_place_each_get_a_box():
    owners = match_alone(torch.tensor([[100.0, 100, 104, 104]] * 3), default_boxes())
    assert sorted(owners[owners >= 0].tolist()) == [0, 1, 2]


def test_an_iou_of_exactly_a_half_matches():
    defaults = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 20], [0, 0, 10, 21]])
    assert match_alone(defaults[:1], defaults).tolist() == [0, 0, -1]


@pytest.mark.parametrize("crowds", [[], [(IGNORED, [0, 0, 60, 100])]])
@pytest.mark.parametrize(("setting", "empty"), [({}, 10), ({"empty_image_positives": 0}, 0)])
@pytest.mark.parametrize("counts", [(1,), (4, 1), (3, 0), (0, 0), (40,)])
def test_the_loss_agrees_with_a_plain_loop(counts, setting, empty, crowds):
    defaults = random_boxes(150)
    images = [crowds + [(i % 3, box) for i, box in enumerate(random_boxes(n).tolist())] for n in counts]
    logits, offsets = torch.randn(len(counts), 150, 4), torch.randn(len(counts), 150, 4)
    wanted = loss_by_loop(logits.tolist(), offsets.tolist(), defaults.tolist(), images, empty)
    losses = multibox_loss(logits, offsets, defaults, targets_of(*images), **setting)
    assert numbers(losses) == pytest.approx(wanted, rel=1e-4)

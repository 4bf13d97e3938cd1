import math

import pytest
import torch
from torch.testing import assert_close

from partsight.models.faster_rcnn.proposals import (
    TEST_COUNTS,
    TRAINING_COUNTS,
    Objectness,
    ProposalNetwork,
    label_anchors,
    proposal_loss,
)
from tests.models.by_hand import (
    NO_BOXES,
    centre_form,
    centred,
    cross_entropy,
    encoded,
    iou,
    noise,
    numbers,
    random_boxes,
    smooth_l1,
)

WIDTH, HEIGHT = 112, 96


@pytest.fixture
def proposer():
    return ProposalNetwork(2, (24, 48), least_side=16)


@pytest.fixture
def objectness(proposer):
    """252 anchors, which is fewer than are sampled."""
    made = proposer(torch.randn(1, 2, HEIGHT // 16, WIDTH // 16), noise(1, HEIGHT, WIDTH))
    offsets = (0.4 * torch.randn(252, 4)).requires_grad_()
    return made._replace(logits=torch.randn(252, 2), offsets=offsets)


def labels_by_loop(anchors, objects):
    """The object of each positive anchor, and the negative anchors."""
    inside = [a for a, box in enumerate(anchors) if min(box) >= 0 and box[2] <= WIDTH and box[3] <= HEIGHT]
    bests = [max(iou(box, anchors[a]) for a in inside) for box in objects]
    positives, negatives = {}, []
    for a in inside:
        overlaps = [iou(box, anchors[a]) for box in objects]
        tied = [0 < best < overlap * (1 + 1e-5) for overlap, best in zip(overlaps, bests, strict=True)]
        if any(tied) or max(overlaps, default=0) >= 0.7:
            positives[a] = overlaps.index(max(overlaps))
        elif max(overlaps, default=0) < 0.3:
            negatives.append(a)
    return positives, negatives


def test_anchors_sit_on_cell_centres_and_limits_are_the_images(objectness):
    assert_close(objectness.anchors[6 * (2 * 7 + 3) + 1], torch.tensor(centred(56, 40, 24, 24)))
    assert objectness.limits.tolist() == [WIDTH, HEIGHT, WIDTH, HEIGHT]


@pytest.mark.parametrize("count", [0, 1, 4, 25])
def test_labels_and_loss_agree_with_a_plain_loop(objectness, count):
    objects = random_boxes(count, HEIGHT, least=4, most=60)
    logits, offsets, anchors, _ = (part.tolist() for part in objectness)
    positives, negatives = labels_by_loop(anchors, objects.tolist())

    positive, negative, owners = label_anchors(objectness.anchors, objects, objectness.limits)
    assert {a: owners[a].item() for a in positive.nonzero()[:, 0].tolist()} == positives
    assert negative.nonzero()[:, 0].tolist() == negatives

    sampled = [*positives, *negatives]
    scores = sum(cross_entropy(logits[a], int(a in positives)) for a in sampled)
    boxes = sum(
        smooth_l1(offsets[a], encoded(objects[g].tolist(), anchors[a], 1, 1), 1 / 9)
        for a, g in positives.items()
    )
    wanted = {"proposal_class": scores / len(sampled), "proposal_box": boxes / len(sampled)}
    assert numbers(proposal_loss(objectness, objects, NO_BOXES)) == pytest.approx(wanted, rel=1e-4)


def test_an_object_that_no_whole_anchor_touches_makes_no_positives(objectness):
    small = objectness.anchors[1::6]
    positive, _, _ = label_anchors(small, torch.tensor([[0.0, 0, 2, 2]]), objectness.limits)
    assert not positive.any()


@pytest.mark.parametrize(("hits", "wanted"), [(300, (128, 128)), (20, (20, 236))])
def test_256_anchors_are_sampled_and_at_most_half_are_positive(hits, wanted):
    anchors = torch.tensor([[0.0, 0, 10, 10]] * hits + [[50, 50, 60, 60]] * 400)
    logits = torch.zeros(len(anchors), 2, requires_grad=True)
    objectness = Objectness(logits, torch.zeros_like(anchors), anchors, torch.full((4,), 99.0))
    proposal_loss(objectness, anchors[:1], NO_BOXES)["proposal_class"].backward()
    sampled = logits.grad.any(dim=1)
    assert (sampled[:hits].sum(), sampled[hits:].sum()) == wanted


def test_a_frame_smaller_than_every_anchor_has_no_loss(objectness):
    losses = proposal_loss(objectness._replace(limits=torch.full((4,), 5.0)), random_boxes(1), NO_BOXES)
    assert numbers(losses) == {"proposal_class": 0, "proposal_box": 0}


@pytest.mark.parametrize(("before", "after"), [(1000, 1000), (60, 1000), (200, 10)])
def test_proposals_agree_with_a_plain_loop(proposer, objectness, before, after):
    scored = []
    for logits, (tx, ty, tw, th), anchor in zip(*(part.tolist() for part in objectness[:3]), strict=True):
        x, y, width, height = centre_form(anchor)
        box = centred(x + tx * width, y + ty * height, width * math.exp(tw), height * math.exp(th))
        box = [min(max(value, 0), limit) for value, limit in zip(box, (WIDTH, HEIGHT) * 2, strict=True)]
        if min(centre_form(box)[2:]) >= 16:
            scored.append((cross_entropy(logits, 1), box))
    kept = []
    for _, box in sorted(scored)[:before]:
        if all(iou(box, other) <= 0.7 for other in kept):
            kept.append(box)
    proposals = proposer.propose(objectness, (before, after))
    assert_close(proposals, torch.tensor(kept[:after]), atol=1e-3, rtol=0)
    assert not proposals.requires_grad


def test_the_counts_are_the_papers():
    assert (TRAINING_COUNTS, TEST_COUNTS) == ((12_000, 2_000), (6_000, 300))

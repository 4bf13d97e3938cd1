import pytest
import torch
from torch.testing import assert_close

from partsight.models.faster_rcnn.regions import RegionHead, region_loss, sample_regions
from tests.models.by_hand import NO_BOXES, cross_entropy, encoded, iou, numbers, random_boxes, smooth_l1


@pytest.mark.parametrize(("proposed", "labelled"), [(0, 0), (0, 2), (50, 0), (60, 3), (500, 1), (900, 12)])
def test_sampling_and_loss_agree_with_a_plain_loop(proposed, labelled):
    proposals, objects, labels = random_boxes(proposed), random_boxes(labelled), torch.arange(labelled) % 3
    truths = {}
    for region in proposals.tolist() + objects.tolist():
        overlaps = [iou(region, box) for box in objects.tolist()]
        truths[tuple(region)] = overlaps.index(max(overlaps)) if max(overlaps, default=0) >= 0.5 else None
    background = list(truths.values()).count(None)
    foreground = min(32, len(truths) - background)

    regions, outputs, wanted = sample_regions(proposals, objects, labels, NO_BOXES)
    chosen = list(map(tuple, regions.tolist()))
    assert len(set(chosen)) == len(chosen) == foreground + min(background, 128 - foreground)
    assert sum(truths[region] is not None for region in chosen) == foreground

    logits, offsets = torch.randn(len(chosen), 4), torch.randn(len(chosen), 4, 4)
    scores = boxes = 0
    for r, region in enumerate(chosen):
        owner = truths[region]
        output = 0 if owner is None else labels[owner].item() + 1
        scores += cross_entropy(logits[r].tolist(), output) / len(chosen)
        if output:
            boxes += smooth_l1(
                offsets[r, output].tolist(), encoded(objects[owner].tolist(), region), 1
            ) / len(chosen)
    assert numbers(region_loss(logits, offsets, outputs, wanted)) == pytest.approx(
        {"class": scores, "box": boxes}, rel=1e-4
    )


def test_a_crowd_hides_background_regions_but_not_labelled_objects():
    proposals = torch.tensor([[0.0, 0, 10, 10], [44, 0, 54, 10], [46, 0, 56, 10]])
    objects, crowds = torch.tensor([[20.0, 20, 30, 30]]), torch.tensor([[0.0, 0, 50, 50]])
    regions, outputs, _ = sample_regions(proposals, objects, torch.tensor([0]), crowds)
    assert (regions.tolist(), outputs.tolist()) == ([[20, 20, 30, 30], [46, 0, 56, 10]], [1, 0])


def test_a_region_is_max_pooled_to_7x7_at_a_sixteenth():
    head, features, read = RegionHead(2, 8, 3, dropout=0), torch.randn(1, 2, 20, 20), []
    head.fc6.register_forward_pre_hook(lambda _, inputs: read.extend(inputs))
    logits, offsets = head(features, 16 * torch.tensor([[1.0, 3, 14, 16]]))
    assert_close(read[0], torch.max_pool2d(features[..., 3:17, 1:15], 2).flatten(1))
    assert (logits.shape, offsets.shape) == ((1, 4), (1, 4, 4))

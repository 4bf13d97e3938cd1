import numpy as np

from partsight.models.network import IGNORED
from partsight.training.batches import pairs
from partsight.training.batches.examples import Example

DEFECT, PART = 0, 1


def crop():
    """A defect, a part that differs from the reference's, and an object that does not."""
    pixels = np.full((64, 64, 6), 100, np.uint8)
    pixels[4:12, 4:12, :3] = pixels[24:32, 24:32, :3] = 200
    boxes = np.array([[2, 2, 14, 14], [22, 22, 34, 34], [44, 44, 56, 56]], float)
    return Example(pixels, boxes, np.array([DEFECT, PART, DEFECT]), "a.png")


def test_a_defect_that_the_reference_has_too_is_background(monkeypatch):
    monkeypatch.setattr(pairs, "SELF_SHARE", 1)
    varied = pairs.vary_pair(crop(), {PART}, np.random.default_rng(0))
    assert varied.pixels[8, 8, 3:].min() > 150
    assert (varied.boxes[:, 0].tolist(), varied.labels.tolist()) == ([22, 44], [IGNORED, IGNORED])


def test_a_repaired_defect_loses_its_pixels_with_its_label_and_a_part_keeps_both(monkeypatch):
    for name, share in {"SELF_SHARE": 0, "DISTURBED_SHARE": 0, "REPAIRED_SHARE": 1}.items():
        monkeypatch.setattr(pairs, name, share)
    varied = pairs.vary_pair(crop(), {PART}, np.random.default_rng(0))
    assert varied.pixels[[8, 28], [8, 28], 0].tolist() == [100, 200]
    assert (varied.boxes[:, 0].tolist(), varied.labels.tolist()) == ([22, 44], [PART, DEFECT])


def test_disturbing_the_reference_leaves_the_piece_under_its_boxes(monkeypatch):
    monkeypatch.setattr(pairs, "SELF_SHARE", 0)
    monkeypatch.setattr(pairs, "BLUR_SHARE", 0)
    monkeypatch.setattr(pairs, "REPAIRED_SHARE", 0)
    varied = [pairs.vary_pair(crop(), (), np.random.default_rng(seed)) for seed in range(10)]
    assert all((each.pixels[..., :3] == crop().pixels[..., :3]).all() for each in varied)
    assert all((each.labels == crop().labels).all() for each in varied)
    assert any((each.pixels != crop().pixels).any() for each in varied)

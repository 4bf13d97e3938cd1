"""Odd photographs among the good ones, and a sharp spot that seems to blur a frame."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import partsight
from partsight.data.reading import read_pieces
from partsight.data.writing import write_dataset
from partsight.images import save_image
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.anomaly.pictures import Reader, shrunk
from partsight.training.screening import without_odd_frames, without_odd_sizes
from tests.inspection.test_frame_check import SPOILT
from tests.training.anomaly.plates import Heard
from tests.training.shapes import draw_shapes


@pytest.mark.parametrize(
    "kind", ["capped lens", "white", "grey", "noise", "defocused", "grey camera", "thumbnail"]
)
def test_two_spoilt_frames_are_named_and_left_out(tmp_path, kind):
    for row, sample in enumerate(draw_shapes(tmp_path, 12).samples[:2]):
        spoilt = SPOILT[kind][0](cv2.imread(str(sample.path)))
        cv2.imwrite(str(tmp_path / f"odd-{row}x.png"), np.ascontiguousarray(spoilt))
    samples, heard = read_pieces(tmp_path).samples, Heard()
    kept = without_odd_frames(
        shrunk(without_odd_sizes(samples, heard), Reader(Preprocessing()), (64, 48)), heard
    )
    assert {sample.name for sample in samples if sample not in kept} == {"odd-0x.png", "odd-1x.png"}
    assert heard.text.count("'odd-") == 2


@pytest.mark.parametrize(("sound", "capped"), [(8, 2), (0, 6)])
def test_blank_frames_beside_labelled_images_let_no_blank_frame_pass(shapes, tiny, tmp_path, sound, capped):
    draw_shapes(tmp_path / "good", sound, objects=0, seed=3)
    black = [np.random.default_rng(seed).integers(2, 8, (144, 224, 3), np.uint8) for seed in range(7)]
    for row in range(capped):
        save_image(tmp_path / "good" / f"capped-{row}x.png", black[row])
    partsight.train(shapes, tmp_path / "m", good=tmp_path / "good", steps=1, **tiny)
    inspector = partsight.load_inspector(tmp_path / "m")
    assert "too dark" in inspector.inspect(black[6]).reasons[0]
    assert not [
        path for path in tmp_path.glob("good/piece*") if "focus" in inspector.inspect(path).reasons[0]
    ]


def test_a_spot_on_a_plain_sheet_fails_and_a_blurred_sheet_is_uninspected(tmp_path, random_weights):
    def sheet(seed):
        grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 12, (192, 256)), (0, 0), 0.8)
        return (140 + grain).astype(np.uint8)

    for seed in range(12):
        save_image(tmp_path / "good" / f"{seed}x.png", np.dstack([sheet(seed)] * 3))
    partsight.train(good=tmp_path / "good", out=tmp_path / "m", backbone_weights=random_weights("resnet18"))
    inspector, spotted = partsight.load_inspector(tmp_path / "m"), cv2.circle(sheet(50), (90, 90), 9, 40, -1)
    frame = inspector.detector.card.preprocessing.apply(np.dstack([spotted] * 3))
    assert "sharpness" in inspector.observer.frame_check._flaws(frame)
    assert inspector.inspect(spotted).causes == ["anomaly"]
    assert inspector.inspect(cv2.GaussianBlur(spotted, (0, 0), 3)).verdict == "uninspected"


def test_a_cut_photograph_with_boxes_widens_no_limit_of_size(tiny, tmp_path):
    drawn, heard = draw_shapes(tmp_path / "drawn", 12), Heard()
    cut = replace(drawn.samples[0].with_objects(drawn.samples[0].boxes[:, 3] < 72), height=72)
    cv2.imwrite(str(cut.path), cv2.imread(str(cut.path))[:72])
    write_dataset(drawn.with_samples([cut, *drawn.samples[1:]]), tmp_path / "data", "yolo")
    model = partsight.train(tmp_path / "data", tmp_path / "m", steps=1, listener=heard, **tiny)
    assert (len(cut.labels) > 0, cut.name in heard.text, model.card.familiar.heights) == (
        True,
        True,
        (141, 147),
    )

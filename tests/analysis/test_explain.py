from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.analysis.explain.feature_maps import draw_features, most_active, write_explanation
from partsight.analysis.explain.levels import LevelArrays, detect_alone
from partsight.analysis.explain.weight_scales import envelope
from partsight.errors import PartsightError
from partsight.runtime.card import Suppression
from tests.runtime.fake_model import fake_card, picture


def level(source=None, fused=None):
    boxes = np.array([[0, 0, 20, 10], [0, 0, 12, 10], [40, 0, 90, 10], [40, 20, 50, 30]], float)
    scores = np.array([[0.9, 0], [0.8, 0], [0, 0.11], [0, 0.09]])
    source = np.zeros((3, 6, 10)) if source is None else source
    return LevelArrays("stride 8", source, fused, np.zeros((3, 2, 1, 1)), boxes, scores)


def test_a_level_alone_has_the_papers_limits_and_the_images_pixels():
    card = fake_card(scale=0.5).model_copy(update={"suppression": Suppression(iou=0.9)})
    assert detect_alone(level(), card, picture({})).to_records() == [
        {"label": "nut", "score": 0.9, "box": [0, 0, 40, 20]},
        {"label": "bolt", "score": 0.11, "box": [80, 0, 160, 20]},
    ]


def test_a_channel_that_is_high_everywhere_is_not_lively():
    assert most_active(np.array([[[9, 9]], [[0, 1]], [[0, 3]]]), 2) == [2, 1]
    assert most_active(np.array([[[1]], [[5]], [[3]]]), 2) == [1, 2]


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=60), st.integers(1, 20))
def test_the_envelope_loses_no_extreme_weight(weights, columns):
    edges, (least, _, _, greatest) = envelope(np.array(weights), columns)
    assert (edges[0], edges[-1]) == (0, len(weights))
    runs = [weights[start:end] for start, end in pairwise(edges)]
    assert least.tolist() == list(map(min, runs))
    assert greatest.tolist() == list(map(max, runs))


def test_the_chosen_channel_is_drawn_the_right_way_up():
    def brightest(row, column):
        maps = np.zeros((3, 6, 10))
        maps[2, row, column] = 1
        drawn = draw_features(level(maps), picture({}), [2])
        return np.argwhere((drawn[..., 0] > 240) & (drawn[..., 2] < 180)).mean(axis=0)

    assert (brightest(1, 7) - brightest(0, 0)).tolist() == [32, 7 * 32]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (2000, 3)])
def test_flat_maps_odd_images_and_a_channel_that_only_one_map_has(tmp_path, size):
    levels = [level(fused=np.zeros((2, 6, 10)))]
    write_explanation(levels, fake_card(), np.zeros((*size, 3), np.uint8), tmp_path / "out", [2])
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["detections.png", "features-1-stride-8.png", "weights.png"]


@pytest.mark.parametrize(
    ("channels", "words"), [([3], "from 0 to 2"), ([-1], "no channel -1"), ([0] * 17, "up to 16")]
)
def test_impossible_channels_are_refused(tmp_path, channels, words):
    with pytest.raises(PartsightError, match=words):
        write_explanation([level()], fake_card(), picture({}), tmp_path / "out", channels)
    assert not list(tmp_path.iterdir())

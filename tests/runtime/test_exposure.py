import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from partsight.runtime.exposure import Light, lift_shadows, light_levels


def grey(columns, height=256):
    return np.broadcast_to(np.array(columns, np.uint8)[None, :, None], (height, len(columns), 3)).copy()


def test_light_levels_agree_with_a_blur_of_every_pixel():
    y, x = np.mgrid[:480, :640]
    light = 120 + 80 * np.sin(x / 150) * np.cos(y / 110)
    frame = np.random.default_rng(0).normal(light[..., None], 8, (480, 640, 3)).round().astype(np.uint8)
    slow = gaussian_filter(frame.mean(axis=2), 64)[16::32, 16::32]
    assert np.abs(light_levels(frame) - slow)[3:-3, 3:-3].max() < 3


@pytest.mark.parametrize("piece", [700, 500, 300, 0])
def test_a_dark_belt_is_left_alone_however_little_of_it_the_piece_covers(piece):
    frame = grey([200] * piece + [20] * (1000 - piece))
    np.testing.assert_array_equal(lift_shadows(frame, Light(195, 20)), frame)


def test_a_shadow_over_most_of_the_frame_is_lifted_and_the_lit_part_is_left():
    frame = grey([30] * 700 + [200] * 300)
    lifted = lift_shadows(frame, Light(90, 80))
    assert (lifted[0, 100, 0], lifted[0, -1, 0], frame[0, 100, 0]) == (90, 200, 30)


def test_a_small_dark_defect_keeps_its_contrast():
    frame = grey([40] * 256)
    frame[100:112, 100:112] = 20
    lifted = lift_shadows(frame, Light(100, 100))
    assert (lifted[106, 106, 0], lifted[106, 116, 0]) == pytest.approx((50, 100), abs=2)


@pytest.mark.parametrize("dimming", [0.95, 0.8, 0.5, 0.3, 0.1])
def test_a_black_belt_never_becomes_over_twice_as_bright_as_it_was(dimming):
    lifted = lift_shadows(grey(dimming * np.array([200] * 700 + [20] * 300)), Light(200, 20))
    assert 20 * dimming <= lifted[0, -1, 0] <= min(2, 1 / dimming) * 20 + 1


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (47, 3)])
@pytest.mark.parametrize(("level", "wanted"), [(0, 0), (10, 40), (50, 100)])
def test_any_frame_is_lifted_by_at_most_four(size, level, wanted):
    lifted = lift_shadows(np.full((*size, 3), level, np.uint8), Light(100, 100))
    np.testing.assert_array_equal(lifted, np.full((*size, 3), wanted))

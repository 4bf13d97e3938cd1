import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from partsight.errors import ImageError, PartsightError
from partsight.images.ace import ace


def response_by_definition(channel, slope, pixels):
    y, x = np.indices(channel.shape).reshape(2, -1)
    values = channel.ravel() / 255
    responses = []
    for pixel in pixels:
        distance = abs(y - y[pixel]) + abs(x - x[pixel])
        weights = (distance > 0) / np.maximum(distance, 1)
        responses.append(np.average(np.clip(slope * (values[pixel] - values), -1, 1), weights=weights))
    return np.array(responses)


def scaled(response, scaling):
    gain = 255 / np.ptp(response)
    result = 127.5 + gain * response if scaling == "paper" else gain * (response - response.min())
    return result.clip(0, 255).round()


def errors(channel, slope=5, scaling="paper"):
    """Against the definition, at every pixel."""
    expected = scaled(response_by_definition(channel, slope, range(channel.size)), scaling)
    return abs(ace(channel, slope, scaling=scaling).ravel() - expected)


def sampled_errors(channel):
    """At random pixels, and at the likely extremes, which set the scale."""
    rng = np.random.default_rng(0)
    stretched = ace(channel, scaling="min-max").ravel()
    extremes = [rng.permutation(np.flatnonzero(stretched == end))[:60] for end in (0, 255)]
    pixels = np.concatenate([rng.integers(channel.size, size=120), *extremes])
    return abs(ace(channel).ravel()[pixels] - scaled(response_by_definition(channel, 5, pixels), "paper"))


def scene(height, width, seed=0):
    """Blotches and sharp patches under a light that fades across the frame."""
    rng = np.random.default_rng(seed)
    blotches = cv2.resize(rng.random((5, 6)), (width, height), interpolation=cv2.INTER_CUBIC)
    patches = cv2.resize(rng.random((9, 13)), (width, height), interpolation=cv2.INTER_NEAREST)
    lit = (150 * blotches + 100 * patches) * np.linspace(0.3, 1, width) + rng.normal(0, 3, (height, width))
    return lit.clip(0, 255).astype(np.uint8)


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=7), fill=st.nothing()).filter(np.ptp),
    st.sampled_from([1e-3, 1, 2.5, 5, 20, 1e9]),
    st.sampled_from(["paper", "min-max"]),
)
def test_tiny_images_differ_from_the_definition_only_in_rounding(channel, slope, scaling):
    assert errors(channel, slope, scaling).max() <= 1


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (4, 1), (1, 4), (1, 900), (900, 1), (3, 500), (40, 56)])
@pytest.mark.parametrize(("slope", "scaling"), [(5, "paper"), (20, "min-max")])
def test_small_and_thin_images_follow_the_definition(shape, slope, scaling):
    assert errors(scene(*shape), slope, scaling).max() <= 1


@pytest.mark.parametrize("shape", [(145, 191), (433, 301), (2, 33_000), (33_000, 2)])
def test_large_and_long_images_stay_within_the_stated_error(shape):
    error = sampled_errors(scene(*shape))
    assert error.mean() <= 0.5
    assert error.max() <= 4


def test_a_strip_that_would_exhaust_memory_is_refused():
    with pytest.raises(ImageError, match="too long and thin"):
        ace(np.zeros((100, 60_000), np.uint8))


def test_a_plain_background_does_not_shift_the_greys_at_the_limit_of_saturation():
    channel = np.full((288, 400), 224, np.uint8)
    channel[100:140, :256] = np.arange(256)
    pixels = 120 * 400 + np.arange(256)
    expected = scaled(response_by_definition(channel, 5, pixels), "paper")
    assert abs(ace(channel).ravel()[pixels] - expected).max() <= 4


def test_fine_stripes_are_not_mistaken_for_one_grey():
    channel = scene(720, 730)
    channel[:, ::2] //= 4
    assert sampled_errors(channel).max() <= 4


def test_each_channel_is_treated_alone_and_a_constant_one_becomes_mid_grey():
    red, blue = scene(150, 170, seed=1), scene(150, 170, seed=2)
    result = ace(np.dstack([red, np.full_like(red, 9), blue]))
    assert np.array_equal(result, np.dstack([ace(red), np.full_like(red, 128), ace(blue)]))


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (1, 3), (4, 1, 3), (5, 4, 1), (200, 300, 3)])
def test_constant_images_keep_their_shape(shape):
    assert np.array_equal(ace(np.full(shape, 255, np.uint8)), np.full(shape, 128))


def test_the_same_pixels_give_the_same_result_however_they_lie_in_memory():
    rgb = np.dstack([scene(440, 450, seed) for seed in range(3)])
    turned = rgb.swapaxes(0, 1)[::-1, :, ::-1]
    turned.flags.writeable = False
    result = ace(turned)
    assert np.array_equal(result, ace(turned.copy()))
    assert result.dtype == np.uint8
    assert result.flags.c_contiguous


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((4, 4)),
        "a.jpg",
        *(np.zeros(shape, np.uint8) for shape in [(4,), (0, 4), (4, 4, 4), (2, 4, 4, 3)]),
    ],
)
def test_what_is_not_an_image_is_refused(image):
    with pytest.raises(ImageError, match="uint8 array"):
        ace(image)


@pytest.mark.parametrize(
    "setting", [{"slope": 0}, {"slope": -1}, {"slope": np.nan}, {"slope": np.inf}, {"scaling": "minmax"}]
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(PartsightError, match=next(iter(setting))):
        ace(scene(4, 4), **setting)

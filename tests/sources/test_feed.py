"""Images that a program hands over."""

import pickle
from itertools import cycle, islice

import numpy as np
import pytest

import partsight
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.sources.cameras import frames, write_video

pytestmark = pytest.mark.usefixtures("workplace")


def grabbed(pictures):
    """As a camera's library gives them: each in the same buffer."""
    buffer = np.empty_like(GOOD)
    for rgb in pictures:
        buffer[:] = rgb
        yield buffer


def test_each_frame_of_a_generator_is_judged_as_it_was_when_it_came():
    results = partsight.inspect("m", grabbed([STRAY_BOLT, GOOD]), "rules.toml")
    assert [result.verdict for result in results] == ["fail", "pass"]
    assert np.array_equal(results[0].rgb, STRAY_BOLT)


def test_a_generator_is_read_no_further_than_the_stream_of_results():
    pictures = islice(cycle([STRAY_BOLT, GOOD]), 10)
    with partsight.inspect("m", grabbed(pictures), "rules.toml", stream=True) as results:
        assert [result.verdict for result in islice(results, 3)] == ["fail", "pass", "fail"]
    assert len(list(pictures)) == 7


def test_a_failed_grab_is_uninspected():
    results = partsight.inspect("m", iter([GOOD, None]), "rules.toml")
    assert [result.verdict for result in results] == ["pass", "uninspected"]


def test_bytes_are_not_taken_for_numbers_of_cameras():
    with pytest.raises(partsight.PartsightError, match="not bytes"):
        partsight.detect("m", b"\xff\xd8")


def test_results_can_come_back_from_another_process(workplace):
    result = partsight.detect("m", write_video(workplace / "a.avi", frames(3)))[1]
    rgb = result.rgb
    assert np.array_equal(pickle.loads(pickle.dumps(result)).rgb, rgb)

"""The watch runs on a made-up clock, and a script of the camera's doings, so no test waits."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

from partsight.images import save_image
from partsight.sources import watch_folder as watching
from partsight.sources.feed import Feed
from partsight.sources.frame import Frame, ReadError

RGB = np.random.default_rng(0).integers(1, 256, (60, 80, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def content(tmp_path):
    def encoded(suffix, rgb=RGB):
        save_image(tmp_path / f"whole{suffix}", rgb)
        return (tmp_path / f"whole{suffix}").read_bytes()

    return encoded


@pytest.fixture
def watch(folder, monkeypatch):
    def run(script, until):
        """`script` has what happens at which second. Gives each shot with the second that it came at."""
        stop, clock = threading.Event(), SimpleNamespace(now=0.0)

        def sleep(seconds):
            clock.now += seconds
            for due in [at for at in script if at <= clock.now]:
                script.pop(due)()
            if clock.now > until:
                stop.set()

        monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
        feed = Feed([str(folder)], watch=True, leave_out=folder / "drawn")
        return [(int(clock.now), frame) for frame in feed.frames(8, stop)]

    return run


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
@pytest.mark.parametrize("sized_first", [False, True])
def test_a_file_whose_writer_pauses_is_read_once_and_whole(watch, folder, content, suffix, sized_first):
    whole, path = (
        content(suffix, RGB.repeat(3, axis=0).repeat(3, axis=1) ^ np.tile(RGB, (3, 3, 1))),
        folder / f"a{suffix}",
    )
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole) * sized_first, b"\0"))
    ((second, frame),) = watch({5: lambda: path.write_bytes(whole)}, until=20)
    assert (second, type(frame)) == (5, Frame)


def test_old_new_and_rewritten_files_are_each_read_and_drawn_ones_are_not(watch, folder, content):
    (folder / "old.png").write_bytes(content(".png"))
    script = {
        1: lambda: save_image(folder / "lot" / "new.png", RGB),
        2: lambda: save_image(folder / "drawn" / "new.png", RGB, software="Partsight"),
        3: lambda: (folder / "old.png").write_bytes(content(".png", RGB[:30])),
    }
    seen = [(frame.origin.name, len(frame.rgb)) for _, frame in watch(script, until=5)]
    assert seen == [("old.png", 60), ("lot/new.png", 60), ("old.png", 30)]


def test_a_file_that_stays_broken_vanishes_or_comes_too_late_is_reported(watch, folder, content):
    for name in ("broken.png", "vanishing.png"):
        (folder / name).write_bytes(content(".png")[:200])
    script = {2: (folder / "vanishing.png").unlink, 14.7: lambda: save_image(folder / "late.png", RGB)}
    errors = [(second, frame.origin.name) for second, frame in watch(script, until=15) if frame.error]
    assert errors == [(2, "vanishing.png"), (10, "broken.png"), (15, "late.png")]


def test_pictures_that_overwrite_each_other_too_fast_are_reported_as_lost(watch, folder):
    script = {0.3 * turn: lambda: save_image(folder / "latest.png", RGB) for turn in range(1, 6)}
    assert [type(frame) for _, frame in watch(script, until=4)] == [ReadError] * 4 + [Frame]


def test_a_bitmap_that_really_ends_in_black_is_read_late_but_read(watch, folder):
    save_image(folder / "a.bmp", RGB * (np.arange(60) >= 30)[:, None, None].astype(np.uint8))
    assert [(second, type(frame)) for second, frame in watch({}, until=12)] == [(10, Frame)]

"""The watch runs on a made-up clock, and a script of the camera's doings, so no test waits."""

import os
import random
import shutil
import threading
from itertools import count

import numpy as np
import pytest

from partsight.errors import PartsightError
from partsight.images import save_image
from partsight.sources import arrivals, image_files, watch_folder
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.freeze import FreezeCheck
from partsight.sources.watch_folder import Watcher, watch

SUFFIXES = [".jpg", ".png", ".bmp", ".tif", ".webp"]


def board(number):
    """Its height is 100 more than its number."""
    return np.random.default_rng(number).integers(1, 256, (100 + number, 120, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def content(tmp_path):
    def encoded(suffix, rgb):
        save_image(tmp_path / f"whole{suffix}", board(rgb) if isinstance(rgb, int) else rgb)
        return (tmp_path / f"whole{suffix}").read_bytes()

    return encoded


class Line:
    """A watch, and the camera that writes for it."""

    def __init__(self, folder, **options):
        self.folder, self.now, self.writes = folder, 1.0, count(1)
        self.watcher = Watcher(folder, 8, folder / "drawn", **options)
        self.watcher.look(self.now, at_start=True)

    def write(self, name, content, mode="wb"):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
        os.utime(path, (0, next(self.writes)))  # the real clock may not have ticked

    def wait(self, seconds):
        """While whoever takes the frames is busy."""
        for step in seconds / 2, seconds / 2:
            self.watcher.look(self.now)
            self.now += step

    def frames(self):
        self.watcher.look(self.now)
        frames = []
        while self.watcher.arrivals.take(self.now):
            frames.append(self.watcher.next_frame(self.now))
        return list(filter(None, frames))

    def boards(self):
        return [len(each.rgb) - 100 if isinstance(each, Frame) else each.error for each in self.frames()]


@pytest.fixture
def line(folder):
    return Line(folder)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("sized_first", [False, True])
def test_a_file_whose_writer_pauses_is_read_once_and_as_soon_as_it_is_whole(
    line, content, suffix, sized_first
):
    whole = content(suffix, 1)
    line.write(f"a{suffix}", whole[: len(whole) // 3].ljust(len(whole) * sized_first, b"\0"))
    line.wait(5)
    assert line.boards() == []
    line.write(f"a{suffix}", whole, "r+b")
    assert line.boards() == [1]
    line.wait(20)
    assert line.boards() == []


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(3))
def test_every_picture_is_judged_once_however_it_is_written_and_however_late(line, content, suffix, seed):
    chance, taken = random.Random(seed), []
    for number in range(12):
        whole, name = content(suffix, number), chance.choice(["a", "a", "lot/b", str(number)]) + suffix
        if chance.random() < 0.3:
            line.write(".draft", whole)
            (line.folder / name).parent.mkdir(exist_ok=True)
            (line.folder / ".draft").replace(line.folder / name)
        else:
            for end in [*sorted(chance.sample([0, 5, 900, len(whole) // 2, len(whole) - 3], 2)), len(whole)]:
                line.write(name, whole[:end])
                line.wait(0.03)
                taken += line.boards() if chance.random() < 0.3 else []
        line.wait(0.3)
        if chance.random() < 0.3:
            (line.folder / name).unlink()
            line.wait(0.1)
    assert taken + line.boards() == list(range(12))


def test_a_bitmap_that_is_half_written_over_is_not_judged(line, content):
    line.write("a.bmp", content(".bmp", 1))
    assert line.boards() == [1]
    other = content(".bmp", 255 - board(1))
    line.write("a.bmp", other[:9000], "r+b")
    line.wait(0.1)
    assert line.frames() == []
    line.write("a.bmp", other, "r+b")
    assert np.array_equal(line.frames()[-1].rgb, 255 - board(1))


def test_new_files_overtake_old_ones_and_those_that_are_done_or_drawn_are_left(folder, content):
    for number in 3, 1, 2:
        save_image(folder / f"{number}.png", board(number))
        os.utime(folder / f"{number}.png", (0, -number + 9))
    line = Line(folder, is_done=lambda origin: origin.name == "2.png")
    save_image(folder / "drawn" / "4.png", board(4), software="Partsight")
    line.write("lot/5.png", content(".png", 5))
    line.wait(0.3)
    assert line.boards() == [5, 3, 1]


def test_what_cannot_be_read_gets_a_line_and_holds_nothing_back(line, content):
    for name in "broken.png", "vanishing.png", "clip.mp4":
        line.write(name, content(".png", 0)[:200])
    line.write("sound.png", content(".png", 1))
    assert line.boards() == [1]
    (line.folder / "vanishing.png").unlink()
    assert ["moved or deleted" in error for error in line.boards()] == [True]
    line.wait(11)
    assert sorted((type(each), each.origin.name) for each in line.frames()) == [
        (ReadError, "broken.png"),
        (ReadError, "clip.mp4"),
    ]


def test_beyond_the_memory_for_waiting_files_a_lost_one_is_reported(line, content, monkeypatch):
    monkeypatch.setattr(arrivals, "MOST_BYTES", len(content(".bmp", 9)))
    for number in range(3):
        line.write("a.bmp", content(".bmp", number))
        line.wait(0.3)
    first, lost, last = line.boards()
    assert (first, "overwritten" in lost, last) == (0, True, 2)


def test_a_bitmap_that_really_ends_in_black_is_read_late_but_read(line, content):
    line.write("a.bmp", content(".bmp", board(0) * (np.arange(100) >= 30)[:, None, None].astype(np.uint8)))
    line.wait(9)
    assert line.boards() == []
    line.wait(2)
    assert line.boards() == [0]


def test_an_image_that_exhausts_memory_ends_nothing(line, content, monkeypatch):
    line.write("a.png", content(".png", 0))
    monkeypatch.setattr(watch_folder, "read_content", lambda *_: np.empty(2**60, np.uint8))
    line.wait(11)
    (error,) = line.boards()
    assert image_files.OUT_OF_MEMORY in error


@pytest.mark.parametrize("names", [["a.jpg"] * 3, ["a.jpg", "b.jpg", "c.jpg"]])
def test_a_picture_that_equals_the_last_is_a_frozen_cameras(line, content, names):
    for name in names:
        line.write(name, content(".jpg", 0))
        line.wait(0.3)
    assert [getattr(frame, "frozen", "sound") for frame in line.frames()] == ["sound", True, True]


def test_setting_a_files_time_or_rights_makes_no_new_piece(line, content):
    line.write("a.jpg", content(".jpg", 0))
    assert line.boards() == [0]
    line.wait(5)
    os.utime(line.folder / "a.jpg", (0, 0))
    assert line.boards() == []


def test_a_live_picture_may_stay_the_same_for_the_stated_time():
    check, changed = FreezeCheck(2).check, board(0)
    changed[0, 0, 0] ^= 1
    script = [(0, board(0)), (1.9, board(0)), (2.1, board(0)), (3, changed), (4, changed)]
    frames = [check(Frame(Origin("0", "live", seen=second), rgb)) for second, rgb in script]
    assert [isinstance(frame, Frame) for frame in frames] == [True, True, False, True, True]


def test_a_cleared_lot_is_no_fault_but_a_folder_that_has_gone_is(line, content):
    for number in range(2):
        line.write("lot/a.png", content(".png", number))
        line.wait(0.1)
        shutil.rmtree(line.folder / "lot")
        line.wait(0.1)
        assert line.boards() == [number]
    line.folder.rmdir()
    with pytest.raises(PartsightError, match="cannot be listed"):
        line.wait(10)


def test_what_waits_when_the_watch_ends_is_reported_as_never_judged(folder):
    stop = threading.Event()
    save_image(folder / "first.png", board(0))
    frames = watch(folder, lambda: 8, stop)
    first = next(frames)
    save_image(folder / "late.png", board(1))
    stop.set()
    (late,) = frames
    assert (first.content, bool(first.origin.written_at)) == ((folder / "first.png").read_bytes(), True)
    assert ("before the watch ended" in late.error, late.origin.written_at) == (True, None)


def test_a_frozen_camera_does_not_hide_between_another_cameras_pictures(line, content):
    for number in 1, 2, 3:
        line.write(f"left/{number}.png", content(".png", 0))
        line.wait(0.3)
        line.write(f"right/{number}.png", content(".png", number))
        line.wait(0.3)
    assert [isinstance(frame, Frame) for frame in line.frames()] == [True, True, False, True, False, True]


def test_nor_does_it_hide_between_old_files_or_behind_a_restart(folder, content):
    for number in 1, 2, 3:
        (folder / f"{number}.png").write_bytes(content(".png", number))
        os.utime(folder / f"{number}.png", (0, number))
    line, sound = Line(folder), []
    for name in "4.png", "5.png":
        line.write(name, content(".png", 3))
        line.wait(0.3)
        sound += [isinstance(line.watcher.next_frame(line.now), Frame) for _ in ("new", "old")]
    assert sound == [False, True, False, True]


@pytest.mark.parametrize("judged_first", [False, True])
@pytest.mark.parametrize("name", ["b.png", "done/a.png"])
def test_a_picture_that_is_moved_inside_the_folder_is_one_piece(line, content, name, judged_first):
    line.write("a.png", content(".png", 1))
    line.write("done/c.png", content(".png", 2))
    line.wait(0.3)
    taken = line.boards() if judged_first else []
    (line.folder / "a.png").rename(line.folder / name)
    line.wait(0.6)
    assert sorted(taken + line.boards()) == [1, 2]


@pytest.mark.parametrize("tidy", [lambda path: path.chmod(0o600), lambda path: path.rename("in/b.png")])
def test_tidying_makes_no_new_piece_of_a_file_from_before_the_start(folder, content, tidy, monkeypatch):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr(arrivals.time, "time", lambda: 1e12)  # long after it was written
    for number, name in enumerate(["a.png", "z.png"]):
        (folder / name).write_bytes(content(".png", number))
    line = Line(folder, is_done=lambda _: True)
    assert line.boards() == []
    before = image_files.stamp_of(folder / "a.png")
    while image_files.stamp_of(folder / "a.png") == before:  # until the clock has ticked
        tidy(folder / "a.png")
    line.wait(0.6)
    assert line.boards() == []


def on_black(number, rows=40):
    rgb = board(number)[:100]
    rgb[:rows] = rgb[-rows:] = 0
    return rgb


@pytest.mark.parametrize("suffix", [".bmp", ".tif"])
def test_uncompressed_pictures_on_a_black_ground_keep_up_with_the_line(line, content, suffix):
    taken = []
    for number in range(4):
        line.write(f"a{suffix}", content(suffix, on_black(number)))
        line.wait(0.3)
        taken += line.frames()
    line.wait(0.3)
    taken += line.frames()
    assert [frame.rgb.tobytes() for frame in taken] == [on_black(number).tobytes() for number in range(4)]
    line.write(f"b{suffix}", content(suffix, on_black(4, rows=45)))  # which may not be filled yet
    line.wait(5)
    assert line.frames() == []

import json
import struct
import threading
import time

import cv2
import pytest

from partsight.errors import PartsightError
from partsight.sources import feed
from partsight.sources.feed import Feed
from partsight.sources.frame import Frame, ReadError
from tests.runtime.fake_model import write_fake_model
from tests.sources.cameras import frames, network_camera, write_video


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fake_model(tmp_path / "m")


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("name", ["line.mp4", "ライン: 1.avi", "line.mkv"])
def test_every_frame_comes_with_its_number_and_time_and_is_drawn_into_a_video(cli, tmp_path, name):
    write_video(tmp_path / name, frames(8))
    ran = cli("detect", "m", name, "--json", "-", "--draw", "drawn")
    assert ran.status == 0
    assert [(each["frame"], each["time"], each["detections"][0]["box"][0]) for each in lines(ran.out)] == [
        (number, number / 10, 16 * number) for number in range(8)
    ]
    (drawn,) = (tmp_path / "drawn").iterdir()
    capture = cv2.VideoCapture(str(drawn))
    assert (capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)) == (8, 10)
    assert "is there already" in cli("detect", "m", name, "--draw", "drawn").err


@pytest.mark.parametrize(("name", "share"), [("a.avi", 0.7), ("a.mkv", 0.5), ("a.mp4", 0.7), ("a.avi", 0)])
def test_a_video_that_is_cut_short_says_so(cli, tmp_path, name, share):
    (tmp_path / "clips").mkdir()
    path = write_video(tmp_path / "clips" / name, frames(60))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    ran = cli("detect", "m", "clips", "--json", "-", "--draw", "drawn")
    assert ran.status == 2
    assert "damaged" in lines(ran.out)[-1]["error"]


def test_a_stream_that_outruns_us_counts_what_it_drops_and_one_that_dies_says_so():
    with network_camera(frames(150)) as place:
        taken = []
        for frame in Feed([f"http://{place}/video"]).frames(8, threading.Event()):
            taken.append(frame)
            time.sleep(0.05)
    *read, last = taken
    dropped = sum(frame.origin.dropped for frame in read)
    assert dropped > 0
    assert len(read) + dropped == last.origin.frame == 150
    assert all(frame.rgb[40, 16 * (frame.origin.frame % 10) + 8, 0] > 200 for frame in read)
    assert "stopped after 150 frames" in last.error


def test_a_stream_that_is_asked_to_stop_ends_without_an_error():
    stop = threading.Event()
    with network_camera(frames(600)) as place:
        taken = [(frame, stop.set())[0] for frame in Feed([f"http://{place}/video"]).frames(8, stop)]
    assert [type(frame) for frame in taken] == [Frame]


def test_a_streams_login_reaches_no_output_and_its_results_are_added_to(cli, tmp_path):
    for _ in range(2):
        with network_camera(frames(30)) as place:
            ran = cli("detect", "m", f"http://admin:hunter2@{place}/video?pwd=hunter2", "--json", "log.jsonl")
    log = (tmp_path / "log.jsonl").read_text()
    assert ran.status == 2
    assert lines(log)[-1]["image"] == f"http://{place}/video"
    assert sum("error" in each for each in lines(log)) == 2
    assert "hunter2" not in log + ran.out + ran.err


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:P@ss/w#rd@cam:554/live/1", "rtsp://cam:554/live/1"),
        ("http://cam/video.cgi?user=admin&pwd=P@ssw0rd", "http://cam"),
        ("rtsp://cam/user=admin&password=Adm@12345&channel=1", "rtsp://cam"),
        ("rtsp://cam:554/user=admin_password=secret_channel=1", "rtsp://cam:554"),
        ("rtsp://admin:a/b=c@cam/live", "rtsp://"),
    ],
)
def test_no_part_of_a_password_is_shown_wherever_it_stands(address, shown):
    assert feed.shown(address) == shown


def test_a_trimmed_mp4_is_whole_though_it_counts_frames_that_it_does_not_show(cli, tmp_path):
    content = bytearray(write_video(tmp_path / "a.mp4", frames(60)).read_bytes())
    struct.pack_into(">I", content, content.index(b"elst") + 12, 3000)  # the edit's length, in ms
    (tmp_path / "a.mp4").write_bytes(content)
    ran = cli("detect", "m", "a.mp4", "--json", "-")
    assert (ran.status, len(lines(ran.out))) == (0, 30)


def test_a_camera_that_cannot_be_opened_is_reported(monkeypatch):
    closed, asked = cv2.VideoCapture(), []
    monkeypatch.setattr(cv2, "VideoCapture", lambda address: (asked.append(address), closed)[1])
    (frame,) = Feed(["2"]).frames(8, threading.Event())
    assert (asked, type(frame)) == ([2], ReadError)


@pytest.mark.parametrize(("sources", "watching"), [(["0", "m"], False), (["m", "m"], True), (["gone"], True)])
def test_a_source_without_an_end_comes_alone(sources, watching):
    with pytest.raises(PartsightError, match="only source"):
        Feed(sources, watch=watching)

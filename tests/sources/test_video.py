import json
import struct
import threading
import time

import av
import cv2
import numpy as np
import pytest

import partsight
from partsight.errors import PartsightError
from partsight.sources import feed, live
from partsight.sources.feed import Feed
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.sources.video import Video, read_video
from tests.runtime.fake_model import write_fake_model
from tests.sources.cameras import encode, frames, network_camera, scenery, write_video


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


FORMATS = {
    "a.mp4": "libx264",
    "hevc.mp4": "libx265",
    "a.mkv": "libx264",
    "a.avi": "mpeg4",
    "a.mpg": "mpeg2video",
    "a.mts": "libx264",
    "a.ts": "mpeg2video",
    "a.wmv": "wmv2",
    "a.mjpeg": "mjpeg",
    "a.flv": "flv",
}


def read(path):
    return list(read_video(path, Origin(path.name, path.name)))


@pytest.mark.parametrize(("name", "codec"), FORMATS.items())
def test_no_frame_of_a_damaged_video_differs_from_the_sound_one_and_the_loss_is_reported(
    tmp_path, name, codec
):
    path = encode(tmp_path / name, codec, scenery(30))
    content, sound = path.read_bytes(), read(path)
    assert [type(frame) for frame in sound] == [Frame] * 30
    assert np.abs(cv2.VideoCapture(str(path)).read()[1][..., ::-1] - sound[0].rgb.astype(int)).mean() < 2
    pictures = {frame.rgb.tobytes() for frame in sound}
    for share in 0.3, 0.5, 0.8:
        place = int(share * len(content))
        cut, holed = content[:place], content[:place] + bytes(400) + content[place + 400 :]
        for damaged in (
            [cut] if name == "a.mjpeg" else [cut, holed]
        ):  # bare JPEGs do not say how many they are
            path.write_bytes(damaged)
            whole = [frame.rgb.tobytes() for frame in read(path) if isinstance(frame, Frame)]
            assert set(whole) <= pictures
            assert len(whole) == 30 or len(whole) < len(read(path))


@pytest.mark.parametrize("name", ["a.avi", "a.flv", "a.mkv", "a.mp4", "a.wmv"])
def test_a_video_that_is_cut_between_two_frames_says_so(tmp_path, name):
    path = encode(tmp_path / name, FORMATS[name], scenery(30))
    with av.open(str(path)) as container:
        place = [packet.pos for packet in container.demux()][20]
    path.write_bytes(path.read_bytes()[:place])
    assert "cut short" in read(path)[-1].error


def test_a_video_is_sound_again_from_the_key_frame_after_the_damage(tmp_path):
    path = encode(tmp_path / "a.avi", "mpeg4", scenery(30))
    with av.open(str(path)) as container:
        place = next(packet.pos + packet.size // 2 for packet in container.demux() if packet.dts == 13)
    content = path.read_bytes()
    path.write_bytes(content[:place] + bytes(30) + content[place + 30 :])
    assert [frame.origin.frame for frame in read(path) if isinstance(frame, Frame)] == [
        *range(13),
        *range(20, 30),
    ]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv"])
def test_a_sound_track_that_outlasts_the_pictures_is_no_loss(tmp_path, name):
    path = encode(tmp_path / name, "libx264", scenery(5), sound_seconds=3)
    assert [type(frame) for frame in read(path)] == [Frame] * 5


def test_a_phones_video_is_turned_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", frames(2))
    upright, content = np.rot90(read(path)[0].rgb, -1), bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)  # clockwise
    path.write_bytes(content)
    assert np.array_equal(read(path)[0].rgb, upright)


def test_reading_leaves_pyavs_log_as_it_was(tmp_path):
    read(write_video(tmp_path / "a.avi", frames(2)))
    assert (av.logging.get_level(), av.logging.get_skip_repeated()) == (None, True)


def test_a_recording_may_repeat_its_frames(tmp_path):
    assert [type(frame) for frame in read(write_video(tmp_path / "a.avi", frames(1) * 40))] == [Frame] * 40


def test_a_stream_that_stays_the_same_is_frozen(monkeypatch):
    monkeypatch.setattr(live, "LIVE_SECONDS", 0.05)
    with network_camera(frames(1) * 2000) as place:
        taken = Feed(f"http://{place}/").frames(8, threading.Event())
        assert isinstance(next(taken), Frame)
        assert next(frame for frame in taken if isinstance(frame, ReadError)).frozen
        taken.close()


def test_a_usb_camera_is_asked_for_the_size_that_the_model_knows(monkeypatch):
    class Camera(dict):
        set, isOpened, release = dict.__setitem__, lambda _: True, lambda _: None

        def get(self, _):
            return 0

        def read(self):
            return True, np.zeros(
                (self[cv2.CAP_PROP_FRAME_HEIGHT], self[cv2.CAP_PROP_FRAME_WIDTH], 3), np.uint8
            )

    monkeypatch.setattr(cv2, "VideoCapture", lambda _: Camera())
    with partsight.detect("m", 0, stream=True) as results:
        assert next(iter(results)).size == (160, 96)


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


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.ts", "libx264"), ("a.ts", "libx265"), ("a.hevc", "libx265"), ("a.y4m", "rawvideo")],
)
def test_a_last_frame_that_is_cut_off_is_never_taken_for_sound(tmp_path, name, codec):
    path = encode(tmp_path / name, codec, scenery(14))
    content, sound = path.read_bytes(), {frame.rgb.tobytes() for frame in read(path)}
    assert len(sound) == 14
    errors = 0
    for lost in range(188, 188 * 20, 188):  # whole transport packets, as a recorder writes them
        path.write_bytes(content[:-lost])
        frames = read(path)
        assert {frame.rgb.tobytes() for frame in frames if isinstance(frame, Frame)} <= sound
        errors += isinstance(frames[-1], ReadError)
    assert errors >= 5


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_a_frozen_picture_is_noticed_through_a_codec_that_keeps_refining_it(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(live, "LIVE_SECONDS", 0)
    moving = scenery(60)
    path = encode(tmp_path / "a.ts", codec, [*moving[:20], *[moving[20]] * 80, *moving[21:]])
    frames = [received(Origin("0", "live")) for received in live._from_stream(Video(str(path), {}))]
    sound = [isinstance(frame, Frame) for frame in frames]
    assert (all(sound[:30]), any(sound[70:90]), all(sound[-20:])) == (True, False, True)

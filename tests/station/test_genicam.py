"""Against GenICam's simulator. Its transport is the only one that is loaded, so nothing is broadcast."""

from pathlib import Path

import genicam
import numpy as np
import pytest
from harvesters.core import ImageAcquirer

from partsight.errors import PartsightError
from partsight.inspection.record import Cause
from partsight.station import running
from partsight.station.cameras.genicam import PRODUCERS, frames_lost, to_rgb
from partsight.station.handshake import Handshake, Request
from tests.station.lines import recorded, until

SIMULATOR = Path(genicam.__file__).with_name("TLSimu.cti")
simulated = pytest.mark.skipif(not SIMULATOR.exists(), reason="only genicam 1.4 has the simulator")


@pytest.fixture
def connect(start, monkeypatch):
    """A station on a simulated camera. Its `trigger` gives the piece that answered."""
    made = []
    monkeypatch.setattr(running, "Handshake", lambda *given: made.append(Handshake(*given)) or made[-1])

    def connect(more="", serial="SN_InterfaceA_0", link="[modbus]\nport = 0", timeout=30):
        camera = f"[genicam]\nproducer = '{SIMULATOR}'\n{more}"
        station = start(
            f"source = 'genicam:{serial}'\ntimeout = {timeout}\nstream_delay = 0\n{link}\n{camera}"
        )

        def trigger(number):
            until(lambda: made[-1].status("modbus").ready)
            made[-1].write("modbus", Request(1, number))
            until(lambda: made[-1].status("modbus").verdict)
            return made[-1].last_answer

        station.trigger = trigger
        return station

    return connect


@simulated
@pytest.mark.parametrize("format", ["Mono8", "BayerRG8", "Mono12Packed"])
def test_each_trigger_gives_one_frame(connect, format):
    station = connect(f"features = {{ Width = 160, Height = 96, PixelFormat = '{format}' }}")
    pieces = [station.trigger(number) for number in range(1, 6)]
    assert [(piece["frame"], piece["width"]) for piece in pieces] == [(number, 160) for number in range(5)]
    assert list(station.history.pieces()) == pieces


@simulated
def test_a_frame_that_is_overdue_can_answer_no_later_trigger(connect, monkeypatch):
    station = connect("features = { Width = 160, Height = 96 }", timeout=0.3)
    with monkeypatch.context() as patch:
        patch.setattr(ImageAcquirer, "try_fetch", lambda *_, **__: None)  # the frame stays in its buffer
        assert station.trigger(1)["cause"] == Cause.NO_FRAME
        until(lambda: station.health().ok)
    until(lambda: "frame" in station.trigger(len(station.history.search()) + 1))
    assert [
        piece["trigger"] for piece in station.history.pieces() if piece["cause"] == Cause.UNTRIGGERED
    ] == []


@simulated
def test_without_a_link_it_films_and_every_frame_is_a_piece(connect):
    first, second, *_ = recorded(connect("features = { Width = 160, Height = 96 }", link=""), 2)
    assert second["frame"] == first["frame"] + second["dropped"] + 1


@simulated
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"serial": "1234"}, "found: SN_InterfaceA_0"),
        ({"more": "trigger = 'Line1'"}, "refuses TriggerSource = 'Line1'"),
        ({"more": "features = { Exposure = 5 }"}, "refuses Exposure"),
    ],
)
def test_a_camera_that_is_missing_or_refuses_a_feature_says_so(connect, given, message):
    station = connect(**given)
    assert message in until(lambda: station.health().problems)[0]


def test_a_producer_is_asked_for(start, monkeypatch):
    monkeypatch.delenv(PRODUCERS, raising=False)
    with pytest.raises(PartsightError, match="no GenTL producer"):
        start("source = 'genicam:1234'")


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize(
    ("kind", "cell"),
    {"BayerRG": "RGGB", "BayerGR": "GRBG", "BayerGB": "GBRG", "BayerBG": "BGGR"}.items(),
)
def test_a_mosaic_gives_its_colour_back(kind, cell, bits):
    colour = {"R": 200, "G": 100, "B": 30}
    mosaic = np.tile(np.reshape([colour[letter] << (bits - 8) for letter in cell], (2, 2)), (3, 4))
    rgb = to_rgb(mosaic.astype(np.uint8 if bits == 8 else np.uint16).ravel(), f"{kind}{bits}", 8, 6)
    assert (rgb.shape, rgb.dtype) == ((6, 8, 3), np.uint8)
    assert (rgb == [200, 100, 30]).all()


def test_other_formats_and_padded_rows_become_rgb():
    values = np.arange(8, dtype=np.uint8)
    assert to_rgb(values, "BGR8", 1, 2).tolist() == [[[2, 1, 0]], [[6, 5, 4]]]
    assert not np.shares_memory(to_rgb(values[:6], "RGB8", 1, 2), values)  # the camera refills its buffer
    assert to_rgb(np.array([4095, 16], np.uint16), "Mono12p", 2, 1).tolist() == [[[255] * 3, [1] * 3]]
    with pytest.raises(PartsightError, match="YUV422"):
        to_rgb(values, "YUV422Packed", 2, 2)


def test_lost_frames_are_counted_across_the_wrap_of_their_numbers():
    assert [frames_lost(*pair) for pair in [(None, 9), (8, 9), (7, 9), (65535, 1), (65534, 1)]] == [
        0,
        0,
        1,
        0,
        1,
    ]

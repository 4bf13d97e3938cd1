"""The handshake, with the test in the place of the link, the camera and the clock."""

from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from partsight.inspection.record import Cause
from partsight.sources.frame import Frame, Origin
from partsight.station import handshake, station
from partsight.station.cameras import Camera
from partsight.station.handshake import Handshake, Request
from partsight.station.history import NotRecorded
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.station.lines import FAIL, PASS, UNINSPECTED, until


class Plant:
    def __init__(self, running, monkeypatch):
        self.station, self.now, self.answers = running, 1000.0, []
        clock = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now)
        for module in handshake, station:
            monkeypatch.setattr(module, "time", clock)
        self.camera = Camera()
        self.camera.is_connected = self.camera.is_fired_by_the_line = True
        self.camera.clock_step = 1e-9
        self.restart()

    def restart(self):
        self.handshake = Handshake(self.station, self.camera)
        self.handshake.on_answer.append(self.answers.append)

    def wait(self, seconds):
        self.now += seconds
        self.handshake.tick()

    def trigger(self, number, job=1, link="modbus"):
        self.wait(0.001)
        self.handshake.write(link, Request(job, number))

    def frame(self, rgb, name="a.png", seen=0.0, written=0.0):
        self.wait(0.001)
        origin = Origin(name, name, arrived=self.now + written, seen=self.now + seen)
        self.handshake.offer(Frame(origin, rgb))

    @property
    def shown(self):
        status = self.handshake.status("modbus")
        return status.ready, status.trigger, status.verdict, status.cause

    @property
    def history(self):
        return [(piece.get("trigger"), piece["cause"]) for piece in self.station.history.pieces()]


def full(*_, **__):
    raise NotRecorded("The disk is full.")


@pytest.fixture
def plant(start, monkeypatch):
    return Plant(start(), monkeypatch)


def test_a_trigger_is_answered_once_by_its_job_after_it_is_recorded(plant):
    plant.handshake.on_answer.append(lambda answer: plant.answers.append(plant.history[-1]))
    assert plant.shown == (1, 0, 0, 0)
    plant.trigger(7, job=2)
    plant.frame(STRAY_BOLT)
    assert (plant.shown, plant.answers[1]) == ((1, 7, PASS, 0), (7, 0))
    plant.trigger(7, job=1)  # a cyclic write
    assert (plant.shown, plant.handshake.status("modbus").job) == ((1, 7, PASS, 0), 2)
    plant.trigger(8)
    assert (plant.shown, plant.station.health().busy) == ((0, 7, 0, 0), True)
    plant.frame(STRAY_BOLT)
    assert (plant.shown, plant.station.health().busy) == ((1, 8, FAIL, 2), False)


def test_a_controller_may_toggle_between_0_and_one_number(plant):
    for rgb, verdict in (GOOD, PASS), (STRAY_BOLT, FAIL):
        plant.trigger(1)
        assert plant.shown[2] == 0
        plant.frame(rgb)
        plant.trigger(0)
        assert plant.shown[:3] == (1, 1, verdict)


def test_one_links_cyclic_write_is_not_made_new_by_another_link(plant):
    for link, number in ("modbus", 5), ("mqtt", 6):
        plant.trigger(number, link=link)
        plant.frame(GOOD)
    plant.trigger(5)
    assert plant.shown == (1, 6, PASS, 0)


def test_a_link_never_shows_another_links_answer_under_its_own_number(plant):
    for link, rgb in ("modbus", STRAY_BOLT), ("mqtt", GOOD):
        plant.trigger(5, link=link)
        plant.frame(rgb)
    assert [plant.handshake.status(link).verdict for link in ("modbus", "mqtt", "opcua")] == [
        FAIL,
        PASS,
        PASS,
    ]


@pytest.mark.parametrize("age", [{"seen": -0.01}, {"written": -0.01}])
def test_a_frame_from_before_the_trigger_is_not_taken(plant, age):
    plant.trigger(1)
    plant.frame(GOOD, **age)
    plant.frame(STRAY_BOLT)
    assert plant.history == [(None, Cause.UNTRIGGERED), (1, 2)]


def test_a_stream_is_given_time_to_deliver_what_it_filmed_before_the_trigger(plant):
    plant.camera.is_free_running, plant.camera.delay = True, 0.5
    plant.trigger(1)
    plant.frame(GOOD)
    plant.wait(0.5)
    plant.frame(STRAY_BOLT)
    plant.frame(GOOD)
    assert plant.history == [(1, 2)]


def test_after_a_timeout_it_is_not_ready_for_as_long_again_and_drops_the_late_frame(plant):
    plant.trigger(1)
    plant.wait(2.01)
    plant.frame(GOOD)
    plant.wait(1.9)
    assert plant.shown == (0, 1, UNINSPECTED, Cause.NO_FRAME)
    plant.wait(0.1)
    assert (plant.shown[0], plant.history) == (1, [(1, Cause.NO_FRAME), (None, Cause.UNTRIGGERED)])


@pytest.mark.parametrize(("seen", "cause"), [(-0.05, 0), (0, Cause.BUSY)])
def test_a_trigger_that_overtakes_another_is_refused_and_not_published_over(plant, seen, cause):
    plant.trigger(1)
    plant.wait(0.1)
    plant.trigger(2)
    plant.frame(GOOD, seen=seen)
    assert plant.shown == (0, 2, UNINSPECTED, Cause.BUSY)  # its own frame may still come
    assert (plant.history, len(plant.answers)) == ([(2, Cause.BUSY), (1, cause)], 1)
    assert plant.station.current["verdict"] == "uninspected"
    plant.restart()
    assert plant.shown == (0, 0, 0, 0)


def test_an_unknown_job_uses_up_its_frame(plant):
    plant.trigger(1, job=9)
    plant.frame(GOOD)
    assert (plant.shown, plant.history) == ((1, 1, UNINSPECTED, Cause.UNKNOWN_JOB), [(1, Cause.UNKNOWN_JOB)])


def test_a_pass_that_cannot_be_recorded_answers_3_and_stops_the_heartbeat(plant, monkeypatch):
    plant.trigger(1)
    with monkeypatch.context() as patch:
        patch.setattr(plant.station.history, "add", full)
        plant.frame(GOOD)
        beat = plant.handshake.status("modbus").heartbeat
        plant.wait(1)
        assert (plant.shown, plant.handshake.status("modbus").heartbeat) == (
            (0, 1, 3, Cause.NOT_RECORDED),
            beat,
        )
    until(lambda: plant.shown[0])
    plant.wait(0.5)
    assert (plant.history, plant.handshake.status("modbus").heartbeat) == (
        [(1, Cause.NOT_RECORDED)],
        beat + 1,
    )


def test_a_number_that_came_while_the_history_was_down_starts_nothing_after_a_restart(plant, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(plant.station.history, "remember", full)
        plant.trigger(1)
    until(lambda: plant.station.health().ok)
    plant.wait(1)
    plant.restart()
    plant.trigger(1)
    assert plant.history == [(1, Cause.NOT_RECORDED)]


def test_after_a_restart_the_same_number_starts_nothing_and_an_open_one_answers_3(plant):
    plant.trigger(1)
    plant.frame(GOOD)
    plant.trigger(1, job=2)
    plant.restart()
    assert plant.handshake.request("modbus") == (2, 1)
    plant.trigger(1, job=2)
    assert plant.shown == (1, 0, 0, 0)
    plant.trigger(2)
    plant.restart()
    plant.trigger(2)
    plant.frame(GOOD)
    assert plant.shown == (0, 2, UNINSPECTED, Cause.ERROR)
    plant.restart()
    assert plant.history == [(1, 0), (2, Cause.ERROR), (None, Cause.UNTRIGGERED)]


# Each piece's wait for the next, whether the PLC heeds Ready, and its frame's delay if it has a frame.
PIECES = st.tuples(st.floats(0.01, 3), st.booleans(), st.none() | st.floats(0.01, 3.9))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(PIECES, max_size=8))
def test_no_verdict_is_ever_of_another_pieces_frame(plant, pieces):
    plant.wait(10)
    plant.wait(10)
    plant.answers.clear()
    first, under_way = plant.handshake.request("modbus").trigger + 1, []

    def let_pass(seconds):
        for _ in range(round(seconds / 0.01)):
            plant.wait(0.01)
            while under_way and min(under_way)[0] <= plant.now:
                under_way.remove(arrival := min(under_way))
                plant.frame(GOOD, str(arrival[1]))

    for number, (gap, heeds_ready, delay) in enumerate(pieces, first):
        while heeds_ready and not plant.shown[0]:
            let_pass(0.01)
        plant.trigger(number)
        under_way += [(plant.now + delay, number)] if delay else []
        let_pass(gap)
    let_pass(5)
    own = [piece for piece in plant.station.history.search(limit=20) if piece.get("trigger", 0) >= first]
    assert sorted(piece["trigger"] for piece in own) == list(range(first, first + len(pieces)))
    assert all(piece["image"] == str(piece["trigger"]) for piece in own if piece["verdict"] == "pass")
    assert len({answer["trigger"] for answer in plant.answers}) == len(plant.answers)

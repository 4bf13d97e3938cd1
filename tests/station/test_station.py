"""Jobs, edits, cameras and health, without a PLC."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest

from partsight.inspection.inspector import Inspector
from partsight.inspection.record import Cause
from partsight.sources.frame import Frame, Origin, ReadError
from partsight.station import health
from partsight.station.cameras import stream
from partsight.station.cameras.folder import FolderCamera
from partsight.station.history import NotRecorded, writing
from partsight.station.history.writing import Recorder
from partsight.station.jobs import Jobs, UnknownJob
from partsight.station.settings import read_settings
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.runtime.fake_model import write_fake_model
from tests.station.lines import BOLTED, ONE_JOB, TWO_JOBS, expose, png, recorded, until


def verdict(station, rgb, job=None):
    return station.inspect(png(rgb), "a.png", job)["verdict"]


def test_each_piece_is_judged_by_its_own_job(start):
    station = start()
    assert [verdict(station, STRAY_BOLT, job) for job in (None, 2, "1", "bolted")] == ["fail", "pass"] * 2
    with pytest.raises(UnknownJob, match=r"1 \(flange\), 2 \(bolted\)"):
        verdict(station, GOOD, "B")
    assert [piece["job_name"] for piece in station.history.pieces()] == ["flange", "bolted"] * 2


def test_a_restart_keeps_the_job_and_the_shift_but_shows_no_old_piece(start):
    station = start()
    station.jobs.select("bolted")
    verdict(station, STRAY_BOLT)
    station = start()
    assert (station.jobs.current.number, station.current) == (2, None)
    assert station.history.statistics()["counts"]["pass"] == 1


def test_an_edit_is_taken_up_and_a_broken_one_leaves_the_old_job_running(start, workplace):
    station = start()
    (workplace / "rules.toml").write_text(BOLTED)
    until(lambda: verdict(station, STRAY_BOLT) == "pass")
    (workplace / "rules.toml").write_text(BOLTED.replace("bolt", "blot"))
    assert "'blot'" in until(lambda: station.health().warnings)[0]
    assert (verdict(station, STRAY_BOLT), station.health().ok) == ("pass", True)
    (workplace / "rules.toml").write_text(BOLTED)
    until(lambda: not station.health().warnings)


def test_jobs_are_added_changed_and_removed_in_the_stations_file(start, workplace):
    station, file = start(jobs=ONE_JOB), workplace / "station.toml"
    file.write_text(TWO_JOBS + "[[job")
    assert "old jobs go on" in until(lambda: station.health().warnings)[0]
    write_fake_model(workplace / "other", thresholds=(0.4, 0.4))
    file.write_text("timeout = 9\n" + TWO_JOBS.removeprefix(ONE_JOB).replace('"m"', '"other"'))
    until(lambda: len(list(station.jobs)) == 2 and "is running" in str(station.health().warnings))
    assert "timeout in station.toml waits for a restart" in str(station.health().warnings)
    station.jobs.select(2)
    until(lambda: [job.detector.thresholds["nut"] for job in station.jobs] == [0.4])


def test_rules_are_not_taken_up_while_they_are_being_written(workplace):
    (workplace / "station.toml").write_text(ONE_JOB)
    jobs = Jobs(read_settings("station.toml"))
    old = jobs.current
    for rules in range(1, 4):
        (workplace / "rules.toml").write_text(BOLTED * rules)
        jobs.take_up_edits()
        assert jobs.current is old
    jobs.take_up_edits()
    assert len(jobs.current.inspector.rule_set.rules) == 3


@pytest.mark.parametrize(
    ("classes", "roles"),
    [
        (("nut", "scratch"), ("part", "part")),
        (("nut", "scratch"), ("part", "defect")),
        (("nut", "bolt"), ("part", "part")),
    ],
)
def test_a_swap_that_adds_or_frees_a_class_which_no_rule_names_is_refused(workplace, classes, roles):
    def edited():
        for _ in range(2):
            jobs.take_up_edits()
        return jobs.current is not old

    (workplace / "station.toml").write_text(ONE_JOB)
    (workplace / "rules.toml").write_text(nuts := '[[rule]]\nlabel = "nut"\nmin = 2\n')
    jobs = Jobs(read_settings("station.toml"))
    old = jobs.current
    write_fake_model(workplace / "m", classes, card={"roles": roles})
    assert not edited()
    assert f"No rule names {classes[1]!r}" in jobs.refusals[0]
    (workplace / "rules.toml").write_text(f'{nuts}[[rule]]\nlabel = "{classes[1]}"\nmax = 0')
    assert (edited(), jobs.refusals) == (True, [])


def test_an_option_that_overrides_the_file_is_not_taken_for_an_edit(workplace):
    (workplace / "station.toml").write_text(ONE_JOB)
    jobs = Jobs(read_settings("station.toml").model_copy(update={"log": workplace / "log.csv"}))
    for _ in range(2):
        jobs.take_up_edits()
    assert jobs.refusals == []


def test_every_file_is_a_piece_once_also_across_a_restart(start):
    expose(GOOD, "before.png")
    station = start("source = 'camera'")
    recorded(station, 1)
    reject = expose(STRAY_BOLT, "during.png")
    recorded(station, 2)
    start.stop()
    expose(GOOD, "meanwhile.png")
    station = start("source = 'camera'")
    recorded(station, 3)
    expose(STRAY_BOLT, "before.png")
    assert [(piece["image"], piece["verdict"]) for piece in recorded(station, 4)] == [
        ("before.png", "pass"),
        ("during.png", "fail"),
        ("meanwhile.png", "pass"),
        ("before.png", "fail"),
    ]
    assert station.history.picture_file(2).read_bytes() == reject.read_bytes()


def test_a_folder_that_goes_is_an_uninspected_piece_and_is_watched_again_when_it_is_back(start, workplace):
    station = start("source = 'camera'")
    (workplace / "camera").rmdir()
    assert recorded(station, 1)[0]["cause"] == Cause.NO_FRAME
    assert not station.health().ok
    (workplace / "camera").mkdir()
    until(lambda: station.health().ok)
    expose(GOOD)
    assert [piece["verdict"] for piece in recorded(station, 2)] == ["uninspected", "pass"]


def test_a_stream_that_dies_or_freezes_is_recorded_once_and_reconnected(start, monkeypatch):
    origin = Origin("rtsp://127.0.0.1/a", "live", seen=0.0)
    good, dead = Frame(origin, GOOD), ReadError(origin, "stopped")
    frozen = ReadError(origin, "frozen", frozen=True)
    connections = iter([[good, dead], [dead], [dead], [good, frozen, frozen, good]])

    def read_live(address, origin, stop, **_):
        yield from (frames := next(connections))
        if frames[-1] is good:
            stop.wait()

    monkeypatch.setattr(stream, "read_live", read_live)
    station = start("source = 'rtsp://127.0.0.1/a'")
    assert [piece["cause"] for piece in recorded(station, 5)] == [0, Cause.NO_FRAME, 0, Cause.FROZEN, 0]
    assert station.health().ok


def test_what_cannot_be_recorded_has_no_verdict_and_is_entered_later_as_uninspected(start, monkeypatch):
    monkeypatch.setattr(writing, "PATIENCE_SECONDS", 0.01)
    station = start()
    verdict(station, GOOD)
    with closing(sqlite3.connect("history/history.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(NotRecorded):
            verdict(station, GOOD)
        assert (station.current, station.health().ok) == (None, False)
    until(lambda: station.health().ok)
    assert [piece["cause"] for piece in recorded(station, 2)] == [0, Cause.NOT_RECORDED]


def test_a_failed_commit_is_corrected_once_in_the_log_and_leaves_no_picture(start, workplace, monkeypatch):
    station, full, add = start("log = 'log.jsonl'"), [True], Recorder.add

    def add_to_a_full_disk(history, *given, also, **options):
        def then_fail(piece):
            also(piece)
            if full:
                raise sqlite3.OperationalError("database or disk is full")

        return add(history, *given, also=then_fail, **options)

    monkeypatch.setattr(Recorder, "add", add_to_a_full_disk)
    for rgb in STRAY_BOLT, GOOD:
        with pytest.raises(NotRecorded):
            verdict(station, rgb)
    full.clear()
    recorded(station, 2)
    lines = map(json.loads, (workplace / "log.jsonl").read_text().splitlines())
    assert [(line["piece"], line["verdict"]) for line in lines] == [
        (1, "fail"),
        (1, "uninspected"),
        (2, "uninspected"),
    ]
    assert list((workplace / "history").rglob("*.png")) == []


def test_a_slow_pass_does_not_take_the_screen_from_a_later_reject(start, monkeypatch):
    station, inspect = start(), Inspector.inspect_frame

    def overtaken(inspector, frame):
        monkeypatch.setattr(Inspector, "inspect_frame", inspect)
        verdict(station, STRAY_BOLT)
        return inspect(inspector, frame)

    monkeypatch.setattr(Inspector, "inspect_frame", overtaken)
    assert (verdict(station, GOOD), station.current["verdict"]) == ("pass", "fail")
    assert (verdict(station, GOOD), station.current["verdict"]) == ("pass", "pass")


def test_a_history_that_was_deleted_takes_no_verdict(start):
    station = start()
    shutil.rmtree("history")
    until(lambda: station.health().problems)
    with pytest.raises(NotRecorded, match="deleted"):
        verdict(station, GOOD)


def test_an_inspection_that_hangs_is_a_problem(start, monkeypatch):
    station, release, inspect = start(), threading.Event(), Inspector.inspect_frame
    monkeypatch.setattr(health, "STUCK_SECONDS", 0.01)
    monkeypatch.setattr(Inspector, "inspect_frame", lambda *given: release.wait(30) and inspect(*given))
    (upload := threading.Thread(target=verdict, args=(station, GOOD))).start()
    assert "in progress" in until(lambda: station.health().problems)[0]
    release.set()
    upload.join()
    assert station.health().ok


def test_a_file_that_ended_the_station_is_not_tried_at_every_start(start, monkeypatch):
    def die(*_):
        died.set()
        raise SystemExit

    monkeypatch.setattr(threading, "excepthook", lambda _: None)
    monkeypatch.setattr(FolderCamera, "clock_step", 0)
    died = threading.Event()
    expose(GOOD)
    with monkeypatch.context() as patch:
        patch.setattr(Inspector, "inspect_frame", die)
        start("source = 'camera'")
        assert died.wait(30)
    assert "not tried again" in recorded(start("source = 'camera'"), 1)[0]["reasons"][0]


def test_pictures_of_rejects_sampled_passes_and_marked_pieces_outlive_a_restart(start):
    station = start("keep_one_pass_in = 3")
    for rgb in (GOOD, GOOD, GOOD, GOOD, STRAY_BOLT):
        verdict(station, rgb)
    station.inspect(b"not an image", "../../evil.html")
    assert station.mark(2, "faulty")["mark"] == "faulty"
    drawn = station.picture(5)
    assert station.picture(3) is not None
    station = start()
    assert [piece["picture_kept"] for piece in station.history.pieces()] == [1, 1, 0, 1, 1, 1]
    assert station.history.picture_file(6).name == "6.bin"
    assert station.picture(3) is station.picture(6) is None
    assert np.array_equal(station.picture(5), drawn)
    assert np.array_equal(station.picture(5, drawn=False)[1:], STRAY_BOLT[1:])


@pytest.mark.parametrize(
    ("at", "start_", "end"),
    [((2, 5), (1, 22), (2, 6)), ((2, 6), (2, 6), (2, 14)), ((2, 23), (2, 22), (3, 6))],
)
def test_a_night_shift_spans_midnight(start, at, start_, end):
    wanted = [datetime(2026, 3, *each).astimezone() for each in (start_, end)]
    assert list(start().shift(datetime(2026, 3, *at))) == wanted

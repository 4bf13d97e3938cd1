import csv
import errno
import os
from contextlib import contextmanager
from pathlib import Path

import av
import pytest

from partsight.errors import PartsightError
from partsight.outputs.layouts import VERDICT_LINES, Csv
from partsight.outputs.result_files import recording
from partsight.outputs.video_writer import VideoWriter
from tests.sources.cameras import scenery

CSV = Csv("verdicts", ("image", "verdict", "reasons", "score"), lambda record: {})


def piece(name):
    return {"image": name, "verdict": "pass", "reasons": 'a "long"\nreason ' * 9, "score": 0.5}


def names(path, layout):
    return [record["image"] for record in layout.read(path)]


@contextmanager
def disk_full_at(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("layout", [CSV, VERDICT_LINES])
@pytest.mark.parametrize("keeping", ["log", "streamed"])
def test_a_full_disk_leaves_nothing_of_the_row_and_spares_the_next(tmp_path, layout, keeping):
    with recording(log := tmp_path / "log", keeping, layout) as write:
        write(piece("a"))
        before = log.read_bytes()
        with disk_full_at(len(before) + 90), pytest.raises(OSError, match="log"):
            write(piece("b"))
        assert log.read_bytes() == before
        write(piece("c"))
    assert names(log, layout) == ["a", "c"]


def test_a_row_that_could_not_be_synced_is_taken_back(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with recording(log := tmp_path / "log", "log", CSV) as write:
        monkeypatch.setattr(os, "fsync", refuse)
        with pytest.raises(OSError, match="space"):
            write(piece("a"))
    assert names(log, CSV) == []


@pytest.mark.parametrize("layout", [CSV, VERDICT_LINES])
def test_a_log_that_was_torn_at_any_byte_swallows_no_row(tmp_path, layout, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    with recording(log := tmp_path / "log", "log", layout) as write:
        write(piece("a"))
    whole = log.read_bytes()
    for end in range(len(whole)):
        log.write_bytes(whole[:end])
        with recording(log, "log", layout) as write:
            write(piece("b"))
        assert names(log, layout)[-1] == "b", end


def test_an_older_csv_log_keeps_its_columns(tmp_path):
    (log := tmp_path / "log.csv").write_text("logged_at,image,verdict,reasons\r\n", "utf-8-sig", newline="")
    with recording(log, "log", CSV) as write:
        write(piece("a"))
    with log.open(encoding="utf-8-sig", newline="") as file:
        assert [row[1:] for row in csv.reader(file)][1] == ["a", "pass", piece("a")["reasons"]]


def test_rows_wait_while_a_spreadsheet_holds_the_log(tmp_path, monkeypatch):
    log, held, usual = tmp_path / "log.csv", False, Path.open

    def open_unless_held(path, mode="r", *arguments, **options):
        if held and path == log and "a" in mode:
            raise PermissionError(errno.EACCES, "Permission denied")
        return usual(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_unless_held)
    with recording(log, "log", CSV) as write:
        write(piece("a"))
        held = True
        write(piece("=b"))
    with recording(log, "log", CSV) as write:
        write(piece("c"))
        assert names(log, CSV) == ["a"]
        held = False
        write(piece("d"))
    assert [(row["image"], row["reasons"]) for row in CSV.read(log)] == [
        (name, piece(name)["reasons"]) for name in ("a", "=b", "c", "d")
    ]
    assert list(tmp_path.iterdir()) == [log]


@pytest.mark.parametrize("count", [2, 60])
def test_a_video_that_does_not_fit_on_the_disk_is_an_error(tmp_path, count):
    def write():
        writer = VideoWriter(tmp_path / "a.mp4", 25, (160, 96))
        for rgb in scenery(count):
            writer.add(rgb)
        writer.close()

    with disk_full_at(2000), pytest.raises(PartsightError, match="cannot be written"):
        write()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rate", [0.2, 30000 / 1001, 83.123, 120000 / 1001, 240000 / 1001])
def test_a_video_is_written_at_any_rate(tmp_path, rate):
    writer = VideoWriter(tmp_path / "a.mp4", rate, (160, 96))
    for rgb in scenery(3):
        writer.add(rgb)
    writer.close()
    with av.open(tmp_path / "a.mp4") as container:
        assert float(container.streams.video[0].average_rate) == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_log_that_a_spreadsheet_saved_again_goes_on(tmp_path, mark, quote):
    header = ",".join(f"{quote}{name}{quote}" for name in ("logged_at", *CSV.columns))
    (log := tmp_path / "log.csv").write_bytes(f"{mark}{header}\nthen,a,pass,,1\n".encode())
    with recording(log, "log", CSV) as write:
        write(piece("b"))
    assert names(log, CSV) == ["a", "b"]


@pytest.mark.parametrize("layout", [CSV, VERDICT_LINES])
def test_no_row_is_lost_in_a_file_that_has_taken_the_logs_place(tmp_path, layout):
    other = b"logged_at;image;verdict;reasons;score\r\nthen;a;pass;;1\r\n"
    with recording(log := tmp_path / "log", "log", layout) as write:
        log.write_bytes(other)
        write(piece("b"))
        assert log.read_bytes() == other
        log.unlink()
        write(piece("c"))
    assert names(log, layout) == ["b", "c"]

import csv
import io
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from partsight.errors import PartsightError
from partsight.inspection.overlay import draw_overlay
from partsight.inspection.record import VERDICTS
from partsight.station.history import History, NotRecorded, Trigger, reading, schema, writing
from partsight.station.history.pictures import Picture
from partsight.station.history.writing import Recorder

VERSION_1 = Path(__file__).with_name("history-1.sql")
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def entry(name="a.png", verdict="fail", seconds=0, job=1, **more):
    at = (NOON + timedelta(seconds=seconds)).isoformat()
    return {"image": name, "verdict": verdict, "reasons": ["Why."], "inspected_at": at, "job": job, **more}


@pytest.fixture
def history(tmp_path):
    with closing(Recorder(tmp_path / "history", budget=1e6)) as history:
        yield history


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Its clock jumps back and forth."""
    rng, pieces = random.Random(0), []
    with closing(Recorder(tmp_path_factory.mktemp("filled"), budget=1e9)) as history:
        for _ in range(150):
            name, verdict = "".join(rng.choices("aAÄä%_ß1", k=4)), rng.choice(VERDICTS)
            causes = [] if verdict == "pass" else rng.sample("xyz", 2)
            more = {"score": rng.random(), "causes": causes}
            piece = history.add(entry(name, verdict, rng.randrange(1200), rng.choice([1, 2]), **more))
            pieces.append(history.mark(piece["piece"], rng.choice([None, "good", "faulty"])))
        yield history, pieces


def time_of(piece):
    return datetime.fromisoformat(piece["inspected_at"])


def test_a_search_finds_what_a_plain_loop_finds(filled, monkeypatch):
    (history, pieces), rng = filled, random.Random(1)
    monkeypatch.setattr(reading, "PAGE", 20)
    choices = {
        "name": (["ä", "%", "a_", "SS", "none"], lambda p, v: v.casefold() in p["image"].casefold()),
        "verdict": (VERDICTS, lambda p, v: p["verdict"] == v),
        "job": ([0, 1, 2], lambda p, v: p["job"] == v),
        "mark": (["good", "any"], lambda p, v: "mark" in p and v in (p["mark"], "any")),
        "since": ([time_of(p) for p in pieces], lambda p, v: time_of(p) >= v),
        "until": ([time_of(p) for p in pieces], lambda p, v: time_of(p) < v),
    }
    for _ in range(100):
        wanted = {key: rng.choice(choices[key][0]) for key in rng.sample(list(choices), rng.randrange(4))}
        found = [p for p in pieces if all(choices[key][1](p, value) for key, value in wanted.items())]
        before = rng.randrange(200)
        assert list(history.pieces(**wanted)) == found
        assert (
            history.search(before=before, limit=7, **wanted)
            == [piece for piece in found[::-1] if piece["piece"] < before][:7]
        )


def test_statistics_are_those_of_the_pieces(filled):
    history, pieces = filled
    since, until = NOON + timedelta(minutes=3), NOON + timedelta(minutes=25)
    result = history.statistics(since, until, job=2, steps=5)
    inside = [piece for piece in pieces if since <= time_of(piece) < until and piece["job"] == 2]
    assert result["counts"] == Counter(piece["verdict"] for piece in inside)
    causes = Counter(cause for piece in inside for cause in piece["causes"])
    assert [tuple(each.values()) for each in result["causes"]] == sorted(
        causes.items(), key=lambda each: (-each[1], each[0])
    )
    assert [step["seconds"] for step in result["steps"]] == [300, 300, 300, 300, 120]
    for step in result["steps"][:-1]:
        start = datetime.fromisoformat(step["start"])
        own = [piece for piece in inside if 0 <= (time_of(piece) - start).total_seconds() < 300]
        scores = [piece["score"] for piece in own if piece["verdict"] == "pass"]
        assert step["yield"] == pytest.approx(100 * len(scores) / len(own))
        assert step["score"] == (pytest.approx(sum(scores) / len(scores)) if scores else None)
        assert step["highest_score"] == max(scores, default=None)
    assert result["steps"][-1]["yield"] is None
    assert sum(history.statistics()["counts"].values()) == len(pieces)


def test_an_empty_history_has_nothing(history):
    assert (history.statistics()["yield"], history.search(), list(history.pieces())) == (None, [], [])
    assert history.get(10**30) is history.picture_file(10**30) is history.mark(1, "good") is None


def test_the_oldest_pictures_give_way_but_no_marked_one_and_no_verdict(history):
    for number in range(1, 31):
        history.add(entry(), Picture(bytes(100_000), ".png"))
        if number == 2:
            history.mark(2, "good")
    files = history.folder.rglob("*.png")
    kept = [piece["piece"] for piece in history.pieces() if piece["picture_kept"]]
    assert kept == sorted(int(file.stem) for file in files) == [2, *range(25, 31)]
    assert not history.add(entry(), Picture(bytes(2_000_000), ".png"))["picture_kept"]
    assert "no longer kept" in history.pictures.warning
    assert (len(list(history.pieces())), len(list(history.folder.rglob("*.png")))) == (31, 7)


@pytest.mark.parametrize(("forgets", "count"), [(False, 60), (True, 150)])
def test_the_folder_is_within_its_budget_after_every_piece(tmp_path, forgets, count):
    rng = random.Random(0)
    with closing(Recorder(tmp_path, 1e6, forgets=forgets)) as history:
        history.mark(history.add(entry())["piece"], "good")
        for number in range(count):
            picture = Picture(bytes(rng.randrange(90_000)), ".png", "o" * 2000) if number < 40 else None
            history.add(entry(reasons=["r" * 8000]), picture)
            assert sum(file.stat().st_size for file in tmp_path.rglob("*.*")) <= 1e6
        assert (history.get(1)["mark"], history.get(2) is None) == ("good", forgets)
        assert history.statistics()["counts"]["fail"] == count + 1


def test_pictures_leave_the_end_of_a_disk_to_verdicts(history, monkeypatch):
    history.add(entry(), Picture(bytes(10), ".png"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    history.add(entry(), Picture(bytes(10), ".png"))
    assert [piece["picture_kept"] for piece in history.pieces()] == [False, True]


def test_a_piece_is_recorded_whole_or_not_at_all(history):
    def refuse(piece):
        raise KeyboardInterrupt

    history.remember("modbus", [1, 7], awaiting=(trigger := Trigger("modbus", 7, 1, 0.5)))
    with pytest.raises(KeyboardInterrupt):
        history.add(entry(), Picture(b"x", ".png"), answers=trigger, also=refuse)
    assert (history.search(), len(history.unanswered())) == ([], 1)
    assert history.add(entry("\udcff.png"), answers=trigger)["image"] == "?.png"
    assert (history.unanswered(), list(history.folder.rglob("*.png"))) == ([], [])


def test_a_history_that_another_program_holds_is_waited_for_only_once(history, monkeypatch):
    with closing(sqlite3.connect(history.folder / schema.DATABASE)) as other:
        other.execute("BEGIN IMMEDIATE")
        for seconds in 0.01, 60:
            monkeypatch.setattr(writing, "PATIENCE_SECONDS", seconds)
            with pytest.raises(NotRecorded, match="locked"):
                history.add(entry())
    assert history._database.execute("PRAGMA busy_timeout").fetchone() == (0,)
    assert history.add(entry())["piece"] == 1


def test_two_stations_cannot_share_a_history(history):
    with pytest.raises(PartsightError, match="Another station"):
        Recorder(history.folder, 1e6)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "cannot be opened"),
        ("CREATE TABLE accounts (id)", "another program's"),
        (f"{VERSION_1.read_text()} PRAGMA user_version = 99", "Upgrade Partsight"),
    ],
    ids=["no database", "foreign", "newer"],
)
def test_a_database_that_is_not_ours_to_write_is_left_as_it_is(tmp_path, script, message):
    file = tmp_path / schema.DATABASE
    if script:
        with closing(sqlite3.connect(file)) as database:
            database.executescript(script)
    else:
        file.write_text("notes " * 100)
    before = file.read_bytes()
    with pytest.raises(PartsightError, match=message):
        Recorder(tmp_path, 1e6)
    assert file.read_bytes() == before


def test_a_history_of_format_version_1_opens_whole_and_goes_on(tmp_path):
    """The sample is never edited. A new format gets a new one, and a migration."""
    with closing(sqlite3.connect(tmp_path / schema.DATABASE)) as database:
        database.executescript(VERSION_1.read_text())
    first, second = History(tmp_path).pieces()
    assert (first["image"], first["verdict"], first["trigger"]) == ("SN-1.png", "pass", 7)
    assert (second["mark"], second["picture_kept"], second["cause"]) == ("good", True, 2)
    with closing(Recorder(tmp_path, 1e6)) as history:
        assert history.search(name="sn-2") == [second]
        assert (history.recall("modbus"), [each.number for each in history.unanswered()]) == ([1, 9], [9])
        assert history.has_file("SN-1.png", first["written_at"])
        assert draw_overlay(np.zeros((96, 160, 3), np.uint8), history.overlay(2))[12:36, 124:148].any()
        assert history.add(entry())["piece"] == 3
        assert history.statistics()["counts"] == {"pass": 1, "fail": 2, "uninspected": 0}


def test_a_new_history_has_the_tables_of_the_version_that_it_claims(history):
    def layout(database):
        version = database.execute("PRAGMA user_version").fetchone()
        return version, sorted(database.execute("SELECT name, sql FROM sqlite_master"))

    with closing(sqlite3.connect(":memory:")) as sample:
        sample.executescript(VERSION_1.read_text())
        with closing(sqlite3.connect(history.folder / schema.DATABASE)) as new:
            assert layout(new) == layout(sample)


def test_the_export_keeps_names_as_text_and_replaces_only_an_export(history, cli, tmp_path):
    history.add(entry("=1+1", trigger=7))
    history.add(entry("螺母,\n2.png", "pass"))
    for _ in range(2):
        assert cli("history", "export", history.folder, "--csv", tmp_path / "a.csv").status == 0
    rows = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_bytes().decode("utf-8-sig")))
    assert [(row["piece"], row["image"], row["trigger"]) for row in rows] == [
        ("1", "'=1+1", "7"),
        ("2", "螺母,\n2.png", ""),
    ]
    assert "Wrote 1 piece." in cli("history", "export", history.folder, "--verdict", "pass").err
    assert cli("history", "export", history.folder, "--csv", history.folder / schema.DATABASE).status == 2
    assert "not a history" in cli("history", "export", tmp_path).err

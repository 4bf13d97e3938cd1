import csv
import hashlib
import json
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest

import partsight
from partsight.cli import inspect as inspect_command
from partsight.images import read_rgb, save_image
from partsight.inspection.overlay import COLOURS
from tests.inspection.pieces import BLACK, GOOD, NUT_MISSING, STRAY_BOLT
from tests.runtime.fake_model import picture, write_fake_model, write_version_2
from tests.sources.cameras import network_camera, write_video


@pytest.fixture
def inspect(cli, workplace):
    def run(pictures, *options):
        for name, rgb in pictures.items():
            save_image(workplace / "in" / name, rgb)
        return cli("inspect", "m", "in", "--rules", "rules.toml", *options)

    return run


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("pictures", "status"),
    [([GOOD], 0), ([GOOD, STRAY_BOLT], 1), ([BLACK, GOOD], 3), ([BLACK, STRAY_BOLT], 3)],
)
def test_the_exit_status_is_that_of_the_worst_piece(inspect, pictures, status):
    assert inspect({f"{number}.png": rgb for number, rgb in enumerate(pictures)}).status == status


def test_each_record_has_its_reasons_time_and_hashes(inspect, workplace):
    before = datetime.now(UTC).replace(microsecond=0)
    records = lines(
        inspect(
            {"a.png": GOOD, "b.png": NUT_MISSING, "c.png": STRAY_BOLT, "d.png": GOOD[:48]}, "--json", "-"
        ).out
    )
    assert [(each["verdict"], each["reasons"]) for each in records] == [
        (
            "pass",
            [
                "two nuts on the flange: found 2, expected 2",
                "bolt: found 0, expected none",
                "anomaly: found 0, expected none",
            ],
        ),
        ("fail", ["two nuts on the flange: found 1, expected 2"]),
        ("fail", ["bolt: found 1, expected none"]),
        ("uninspected", ["It has the wrong size: 160x48, where the model knows 160x96 to 160x96."]),
    ]
    for record in records:
        assert before <= datetime.fromisoformat(record["inspected_at"]) <= datetime.now(UTC)
        for key, file in ("model_sha256", "m/model.json"), ("rules_sha256", "rules.toml"):
            assert record[key] == hashlib.sha256((workplace / file).read_bytes()).hexdigest()


def test_no_broken_or_foreign_file_passes_or_is_overlooked(inspect, workplace):
    inspect({"good.png": GOOD})
    whole = (workplace / "in" / "good.png").read_bytes()
    for name, content in {
        "empty.png": b"",
        "cut.png": whole[:-30],
        "phone.HEIC": b"ftyp",
        "clip.mp4": b"x",
    }.items():
        (workplace / "in" / name).write_bytes(content)
    cv2.imwritemulti("in/pages.tif", [GOOD[..., ::-1], STRAY_BOLT])
    ran = inspect({}, "--json", "-")
    assert sorted((each["verdict"], "error" in each) for each in lines(ran.out)) == [
        ("pass", False),
        *[("uninspected", True)] * 5,
    ]


@pytest.mark.parametrize(
    "outcome",
    [
        MemoryError(),
        ZeroDivisionError(),
        (np.full((1, 4), np.nan), np.ones((1, 2))),
        (np.ones((1, 4)), np.full((1, 2), np.nan)),
    ],
)
def test_no_fault_of_the_network_turns_into_a_pass(workplace, outcome):
    def broken(frame):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    (workplace / "none.toml").write_text('[[rule]]\nlabel = "bolt"\nmax = 0')
    inspector = partsight.load_inspector("m", "none.toml")
    assert inspector.inspect(GOOD)
    result = inspector.of(replace(inspector.detector, graph=broken), inspector.rule_set).inspect(GOOD)
    assert (result.verdict, bool(result)) == ("uninspected", False)


def test_a_crash_does_not_exit_like_a_run_that_was_whole(inspect, monkeypatch):
    monkeypatch.setattr(inspect_command, "following", None)
    assert inspect({"a.png": GOOD}).status == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda place: (place / "in" / "a.png").unlink(), "holds no images"),
        (lambda place: (place / "m" / "anomaly.onnx").unlink(), "anomaly.onnx is missing"),
        (lambda place: (write_version_2(place / "m") / "scene.onnx").unlink(), "scene.onnx is missing"),
        (
            lambda place: (place / "rules.toml").write_text(
                '[[rule]]\nlabel="nut"\nmax=0\nregion=[200,0,300,50]'
            ),
            "outside",
        ),
        (
            lambda place: (place / "m" / "model.json").write_text(
                json.dumps(json.loads((place / "m" / "model.json").read_bytes()) | {"familiar": None})
            ),
            "black frame would pass",
        ),
    ],
)
def test_what_would_let_pieces_through_unseen_is_an_error(inspect, workplace, change, message):
    assert inspect({"a.png": GOOD}).status == 0
    change(workplace)
    ran = inspect({})
    assert (ran.status, message in ran.err) == (2, True)


@pytest.mark.parametrize(
    "options",
    [
        ("--csv", "rules.toml"),
        ("--json", "m/model.json"),
        ("--json", "x", "--csv", "x"),
        ("--csv", "in/a.png"),
        ("--json", "in/labels.json"),
    ],
)
def test_results_overwrite_no_input(inspect, workplace, options):
    inspect({"a.png": GOOD})
    (workplace / "in" / "labels.json").write_text('{"images": []}')
    before = {path: path.read_bytes() for path in workplace.rglob("*.*")}
    assert inspect({}, *options).status == 2
    assert {path: path.read_bytes() for path in workplace.rglob("*.*")} == before


def test_names_stay_text_in_the_csv(cli, workplace):
    write_fake_model(workplace / "odd", classes=("=1+1", "螺栓"))
    (workplace / "odd.toml").write_text('[[rule]]\nname = "@SUM(A1),\\"x\\"\\n"\nlabel = "=1+1"\nmax = 0')
    save_image(workplace / "=1+1.png", GOOD)
    ran = cli("inspect", "odd", "=1+1.png", "--rules", "odd.toml", "--csv", "out.csv")
    with (workplace / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["image"], row["verdict"]) == ("'=1+1.png", "fail")
    assert row["reasons"].startswith('\'@SUM(A1),"x"\n: found 3 (=1+1), expected none')
    assert "No rule names '螺栓'" in ran.err


def test_a_drawn_verdict_never_outlives_its_piece(inspect, workplace):
    inspect({"a.png": GOOD}, "--draw", "drawn")
    assert tuple(read_rgb("drawn/a.png")[0, 0]) == COLOURS["pass"]
    (workplace / "in" / "a.png").write_bytes(b"")
    inspect({}, "--draw", "drawn")
    assert tuple(read_rgb("drawn/a.png")[0, 0]) == COLOURS["uninspected"]


def test_each_frame_of_a_video_gets_a_verdict(cli, workplace):
    write_video(workplace / "line.avi", [GOOD, STRAY_BOLT, BLACK, GOOD])
    ran = cli("inspect", "m", "line.avi", "--rules", "rules.toml", "--json", "-", "--draw", "drawn")
    assert [each["verdict"] for each in lines(ran.out)] == ["pass", "fail", "uninspected", "pass"]


def test_frames_that_a_stream_drops_count_as_uninspected(cli, workplace):
    with network_camera([GOOD] * 200, pause=0) as place:
        ran = cli("inspect", "m", f"http://{place}/", "--rules", "rules.toml", "--json", "-")
    passed = sum(each["verdict"] == "pass" for each in lines(ran.out))
    assert ran.status == 3
    assert f"Passed: {passed}. Failed: 0. Uninspected: {200 - passed + 1}." in ran.err


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught there")
def test_a_watch_answers_as_pieces_come_adds_to_its_log_and_ends_on_a_signal(workplace):
    (workplace / "in").mkdir()
    (workplace / "log.jsonl").write_text('{"logged_at": "torn by a power cu')
    command = [
        sys.executable,
        "-u",
        "-m",
        "partsight",
        "inspect",
        "m",
        "in",
        "--watch",
        "--rules",
        "rules.toml",
    ]
    with subprocess.Popen([*command, "--json", "log.jsonl"], stdout=subprocess.PIPE, text=True) as watch:
        try:
            for name, rgb in ("a.png", GOOD), ("b.png", picture({(0, 0): (0, 255)})):
                save_image(workplace / "in" / name, rgb)
                assert name in watch.stdout.readline()
                assert name in (workplace / "log.jsonl").read_text()
        finally:
            watch.send_signal(signal.SIGTERM)
            watch.communicate()
    torn, *whole = (workplace / "log.jsonl").read_text().splitlines()
    assert (watch.returncode, torn) == (1, '{"logged_at": "torn by a power cu')
    assert [json.loads(line)["verdict"] for line in whole] == ["pass", "fail"]

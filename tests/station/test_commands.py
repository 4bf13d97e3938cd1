"""`serve`, `simulate`, `history marked` and `history compare`."""

import csv
import hashlib
import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from partsight.data.reading import read_dataset
from partsight.runtime.model_folder import PHOTOGRAPHS, write_model
from partsight.station.history import History
from partsight.station.running import open_station
from partsight.station.simulation import simulated_line, write_demo_station
from tests.inspection.pieces import BLACK, GOOD, NUT_MISSING, NUTS, STRAY_BOLT
from tests.runtime.fake_model import fake_card, fake_parts, picture, write_fake_model, write_version_2
from tests.station.lines import ONE_JOB, png, recorded

FAINT_BOLT = picture(NUTS | {(8, 1): (0, 100)})  # under the running model's threshold


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "partsight", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            server.address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            yield server
        finally:
            server.kill()


def test_a_kill_loses_no_answered_verdict_and_a_termination_is_orderly(workplace):
    (workplace / "station.toml").write_text(ONE_JOB)
    for arguments in (("m", "--rules", "rules.toml", "--history", "history"), ("station.toml",)):
        with serving(*arguments, "--log", "log.csv") as server:
            url = f"{server.address}/inspect"
            httpx.post(url, params={"name": "=1+1"}, content=png(STRAY_BOLT), trust_env=False, timeout=30)
            if arguments == ("station.toml",):
                server.send_signal(signal.SIGTERM)
                assert server.wait(30) == 0
    with (workplace / "log.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["image"], row["verdict"]) for row in csv.DictReader(file)] == [("'=1+1", "fail")] * 2
    assert [piece["picture_kept"] for piece in History("station.toml").pieces()] == [True, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("m", "--host", "0.0.0.0"), "needs a token"),
        (("m", "--host", ""), "needs a token"),
        (("m", "--token", "short"), "16 or more"),
        (("old", "--log", "log.jsonl"), "need --rules"),
        (("m", "--rules", "rules.toml", "--log", "rules.toml"), "left as it is"),
        (("missing",), "is not a model"),
        (("missing.toml",), "cannot be read"),
        (("rules.toml",), "no jobs"),
        (("station.toml", "--rules", "rules.toml"), "Put rules in station.toml"),
    ],
)
def test_serve_refuses_to_start_wrongly(cli, workplace, monkeypatch, arguments, message):
    monkeypatch.setattr(socket, "create_server", None)
    write_version_2(workplace / "old")
    ran = cli("serve", *arguments)
    assert (ran.status, message in ran.err) == (2, True), ran.err


def test_the_simulated_line_feeds_the_demos_station_and_keeps_an_edit(tmp_path):
    write_fake_model(tmp_path / "model")
    rules = write_demo_station(tmp_path).with_name("rules.toml")
    rules.write_text(edited := rules.read_text() + "# mine")
    with open_station(write_demo_station(tmp_path)) as station, simulated_line(station, seconds=0.01, seed=0):
        assert [(piece["job_name"], piece["width"]) for piece in recorded(station, 2)[:2]] == [
            ("plate", 800)
        ] * 2
    assert rules.read_text() == edited


@pytest.fixture
def marked(start):
    station, contents = start("keep_one_pass_in = 0"), []
    for rgb, mark in (GOOD, "good"), (FAINT_BOLT, "faulty"), (STRAY_BOLT, "faulty"), (GOOD, None):
        contents.append(png(rgb))
        station.mark(station.inspect(contents[-1], "../cam 1.png")["piece"], mark)
    station.mark(station.inspect(b"damaged", "a.png")["piece"], "good")
    return station, contents


def test_marked_pieces_become_folders_of_originals_and_labels_that_can_be_read(marked, cli, workplace):
    ran = cli("history", "marked", "station.toml", "--out", "new")
    assert ("--good new/good --bad new/bad" in ran.out, "1 marked piece" in ran.err) == (True, True)
    files = "good/1-cam_1.png", "bad/2-cam_1.png", "bad/3-cam_1.png"
    assert [(workplace / "new" / file).read_bytes() for file in files] == marked[1][:3]
    assert [len(sample.labels) for sample in read_dataset(workplace / "new/labelled").samples] == [3, 3]
    assert "new/to-label has 1 faulty piece" in ran.out
    assert cli("history", "marked", "history", "--out", "new").status == 2


@pytest.mark.parametrize("format", ["labelme", "voc", "yolo", "coco"])
def test_no_faulty_piece_reads_back_with_only_the_boxes_of_a_good_one(start, cli, workplace, format):
    station = start()
    station.inspect(png(GOOD), "unmarked.png")
    pieces = {"escape": FAINT_BOLT, "missing": NUT_MISSING, "dark": BLACK, "bolt": STRAY_BOLT}
    for name, rgb in pieces.items():
        station.mark(station.inspect(png(rgb), name)["piece"], "faulty")
    assert cli("history", "marked", "history", "--out", "new", "--format", format).status == 0

    def read_back(folder):
        dataset = read_dataset(workplace / "new" / folder)
        return {each.path.stem: sorted(dataset.classes[n] for n in each.labels) for each in dataset.samples}

    assert read_back("labelled") == {"5-bolt": ["bolt", "nut", "nut"]}
    assert read_back("to-label") == {
        "2-escape": ["anomaly", "nut", "nut"],
        "3-missing": ["anomaly", "nut", "nut"],
        "4-dark": ["anomaly"],
    }
    assert len(list((workplace / "new/bad").iterdir())) == 4


def test_with_no_good_piece_to_go_by_any_class_may_be_a_part(start, cli, workplace):
    station = start()
    station.mark(station.inspect(png(NUT_MISSING), "a.png")["piece"], "faulty")
    ran = cli("history", "marked", "history", "--out", "new")
    assert sorted(path.name for path in (workplace / "new").iterdir()) == ["bad", "to-label"]
    assert "new/labelled" not in ran.out


def test_the_marks_of_two_products_are_never_mixed(marked, cli):
    station = marked[0]
    station.mark(station.inspect(png(STRAY_BOLT), "a.png", 2)["piece"], "good")
    assert "jobs 1, 2 are marked" in cli("history", "marked", "history", "--out", "new").err
    assert "1 good and 0 faulty" in cli("history", "marked", "history", "--out", "new", "--job", 2).out


def test_a_candidate_is_compared_and_what_it_has_learnt_from_is_set_apart(marked, cli, workplace):
    learnt = json.dumps({"trained_on": [hashlib.sha256(marked[1][1]).hexdigest()[:16]]}).encode()
    parts = fake_parts() | {PHOTOGRAPHS: learnt}
    write_model(workplace / "keen", fake_card(thresholds=(0.5, 0.3)), parts, overwrite=False)
    ran = cli("history", "compare", "history", "keen", "--json", "-")
    result = json.loads(ran.out)
    assert [result["all"][model]["escapes"] for model in ("running", "candidate")] == [1, 0]
    assert result["new_to_candidate"]["faulty"] < result["all"]["faulty"]
    assert (ran.status, "was faulty: pass -> fail" in ran.err) == (0, True)
    (workplace / "lax.toml").write_text('[[rule]]\nlabel = "bolt"\nmax = 1')
    assert cli("history", "compare", "history", "m", "--rules", "lax.toml").status == 1


def test_the_log_and_the_export_have_a_column_for_each_value_of_each_job(start, cli, workplace):
    (workplace / "bolted.toml").write_text('[[rule]]\nname = "job"\nlabel = "bolt"\ncount = 1')
    station = start('log = "log.csv"')
    for job in 1, 2:
        station.inspect(png(STRAY_BOLT), "a.png", job)

    def values(text):
        header, *rows = csv.reader(text.splitlines())
        return [row[header.index("other_values") + 1 :] for row in (header, *rows)]

    both = [["two nuts on the flange", "bolt", "values.job"], ["2", "1", ""], ["", "", "1"]]
    assert values((workplace / "log.csv").read_text("utf-8-sig")) == both
    assert values(cli("history", "export", "history").out) == both
    assert values(cli("history", "export", "history", "--job", 2).out) == [["values.job"], ["1"]]

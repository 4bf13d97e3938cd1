"""`partsight.detect`, `inspect`, `enhance` and `draw`, as a program calls them."""

import csv
import inspect
import io
import json
import threading
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

import partsight
from partsight import PartsightError
from partsight.cli.app import app
from partsight.images import read_rgb, save_image
from partsight.pipelines.inspecting import verdict_csv, verdict_log
from tests.inspection.pieces import GOOD, STRAY_BOLT, stained
from tests.runtime.fake_model import picture, write_fake_model
from tests.sources.cameras import frames, network_camera, write_video


@pytest.fixture(autouse=True)
def photos(workplace):
    for name, rgb in {"a.png": GOOD, "b.png": STRAY_BOLT, "c.png": picture({})}.items():
        save_image(workplace / "photos" / name, rgb)
    (workplace / "photos" / "d.png").write_bytes(b"")


@pytest.mark.parametrize("verb", ["detect", "inspect", "enhance"])
def test_a_function_has_each_option_of_its_command(verb):
    options = [each for each in typer.main.get_command(app).commands[verb].params if each.opts[0][0] == "-"]
    names = {option.opts[0][2:].replace("-", "_") for option in options}
    assert names <= set(inspect.signature(getattr(partsight, verb)).parameters)


def test_a_call_writes_what_the_command_writes(cli):
    cli("detect", "m", "photos", "--json", "command.jsonl", "--draw", "command")
    results = partsight.detect("m", "photos", json="call.jsonl", draw="call")
    assert Path("call.jsonl").read_text() == Path("command.jsonl").read_text()
    assert results.to_records() == [json.loads(line) for line in Path("call.jsonl").read_text().splitlines()]
    assert np.array_equal(results[1].draw(), read_rgb("command/b.png"))
    assert (len(results), results.errors, results.counts()["bolt"]) == (4, 1, 1)


def test_an_image_that_was_not_read_has_no_detections_to_be_taken_for_none():
    broken = partsight.detect("m", "photos")[3]
    for use in (lambda: broken.detections), broken.draw:
        with pytest.raises(PartsightError, match=r"d\.png"):
            use()


def test_a_table_has_a_row_for_each_object_and_loses_no_image():
    table = partsight.detect("m", ["photos/b.png", Path("photos/c.png"), "photos/d.png"]).to_pandas()
    assert list(table.columns) == ["image", "label", "score", "left", "top", "right", "bottom", "error"]
    assert table.groupby("image").label.count().tolist() == [
        len(partsight.load("m").detect(STRAY_BOLT)),
        0,
        0,
    ]
    assert table.dropna(subset="error").image.tolist() == ["photos/d.png"]


def test_verdicts_are_true_only_where_pieces_passed():
    results = partsight.inspect("m", "photos", "rules.toml")
    assert results.to_pandas().verdict.tolist() == ["pass", "fail", "uninspected", "uninspected"]
    assert [bool(result) for result in results] == [True, False, False, False]
    assert results.counts() == {"pass": 1, "fail": 1, "uninspected": 2}
    assert not results
    assert not partsight.inspect("m", GOOD, "rules.toml", stream=True)  # nothing has been inspected yet
    assert partsight.inspect(partsight.load_inspector("m", "rules.toml"), [GOOD, Image.fromarray(GOOD)])


def test_a_result_shows_in_a_notebook_as_it_is_drawn():
    inspector = partsight.load_inspector("m", "rules.toml")
    for results, alone in (
        (partsight.detect("m", "photos/b.png"), inspector.detector.detect(STRAY_BOLT)),
        (partsight.inspect(inspector, "photos/b.png"), inspector.inspect(STRAY_BOLT)),
    ):
        drawn = partsight.draw("photos/b.png", alone)
        assert np.array_equal(results[0].draw(), drawn)
        assert Image.open(io.BytesIO(results[0]._repr_jpeg_())).size == drawn.size
        assert not np.array_equal(drawn, STRAY_BOLT)


def test_kept_results_of_a_video_give_their_frames_in_any_order(workplace):
    results = partsight.detect("m", write_video(workplace / "line.avi", frames(8)))
    for number in 2, 5, 5, 0, 7:
        assert results[number].rgb[40, 16 * number + 8, 0] > 200


def test_a_result_is_not_drawn_on_another_picture():
    (result,) = partsight.detect("m", "photos/a.png")
    save_image(Path("photos/a.png"), STRAY_BOLT)
    with pytest.raises(PartsightError, match="has changed"):
        result.draw()


def test_a_stream_works_as_it_is_asked_and_can_be_left(workplace):
    write_video(workplace / "line.avi", frames(8))
    with partsight.detect("m", "line.avi", json="out.jsonl", stream=True) as results:
        assert [next(iter(results)).origin.frame for _ in range(3)] == [0, 1, 2]
    assert len(Path("out.jsonl").read_text().splitlines()) == results.counts()["nut"] == 3
    assert list(results) == []


def test_a_camera_is_followed_until_it_is_told_to_stop():
    stop = threading.Event()
    with network_camera(frames(600)) as place:
        for result in partsight.detect("m", f"http://{place}/", stream=True, stop=stop):
            assert result.detections.names == ["nut"]
            stop.set()
    assert stop.is_set()


def calibrated(size):
    facts = {"square_mm": 5, "corners": 20, "board_share": 1, "error_mm": 0, "worst_mm": 0}
    half = (0.5, 0, 0), (0, 0.5, 0), (0, 0, 1)
    partsight.Calibration(frame_size=size, homography=half, **facts).save("table.json")
    return "table.json"


def test_with_a_calibration_both_commands_give_the_same_millimetres(cli):
    options = "m", "photos/a.png", "--calibration", calibrated((160, 96)), "--json", "-"
    found = json.loads(cli("detect", *options).out)
    judged = json.loads(cli("inspect", *options, "--rules", "rules.toml").out)
    assert found.items() <= judged.items()
    assert {"size_mm": [8, 8], "centre_mm": [12, 12]}.items() <= found["detections"][0].items()
    table = partsight.detect("m", GOOD, calibration="table.json").to_pandas()
    assert table.loc[0, ["width_mm", "height_mm", "x_mm", "y_mm"]].tolist() == [8, 8, 12, 12]


def test_a_frame_of_another_size_than_the_calibrations_is_not_measured():
    (result,) = partsight.detect("m", GOOD, calibration=calibrated((320, 192)))
    assert "calibration is for 320x192" in result.error


def test_the_score_is_in_both_files_and_a_released_log_goes_on_without_it(cli):
    cli("inspect", "m", "photos/b.png", "--rules", "rules.toml", "--json", "out.jsonl", "--csv", "out.csv")
    (row,) = verdict_csv().read(Path("out.csv"))
    assert float(row["score"]) == json.loads(Path("out.jsonl").read_text())["score"] > 1
    released = "logged_at,image,verdict,reasons,inspected_at,frame,time,dropped,model_sha256,rules_sha256"
    Path("log.csv").write_bytes(f"{released}\r\n".encode("utf-8-sig"))
    with verdict_log(Path("log.csv")) as write:
        write(partsight.inspect("m", GOOD, "rules.toml")[0].to_json())
    assert [len(row) for row in csv.reader(Path("log.csv").read_text("utf-8-sig").splitlines())] == [10, 10]


def test_a_model_without_classes_draws_its_heat():
    model = write_fake_model(Path("a"), ("anomaly",), (0.5,), hot="blue", card={"model": "anomaly"})
    piece = stained(stained(GOOD, (100, 48, 120, 68)), (20, 40, 40, 60), blue=95)
    (result,) = partsight.detect(model, piece)
    assert result.detections["anomaly"].boxes.round(-1).tolist() == [[100, 50, 120, 70]]
    under_the_limit = (30, 50)
    assert result.draw().getpixel(under_the_limit) != partsight.draw(piece, result.detections).getpixel(
        under_the_limit
    )


def test_enhance_writes_at_once_and_reports_each_image():
    *written, broken = partsight.enhance("photos", "even", slope=9)
    assert [result.path for result in written] == sorted(Path("even").iterdir())
    assert np.array_equal(written[0].rgb, partsight.ace(GOOD, 9))
    assert "d.png" in broken.error


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: partsight.detect("m", "photos", watch=True), "stream=True"),
        (lambda: partsight.detect("m", []), "empty"),
        (lambda: partsight.detect("m", None), "not NoneType"),
        (lambda: partsight.detect("m", [GOOD, "photos"]), "not both"),
        (lambda: partsight.detect("m", GOOD, labels_out="out", format="voc"), "image files"),
        (lambda: partsight.detect("m", "photos", labels_out="out", format="kitti"), "voc|yolo"),
        (lambda: partsight.detect("m", "photos", json="m/model.json", stream=True), "left as it is"),
        (lambda: partsight.detect(partsight.load("m"), "photos", tile=300), "`tile`"),
        (lambda: partsight.draw(partsight.load("m").detect(GOOD), "photos/a.png"), "an image and then"),
    ],
)
def test_a_wrong_call_fails_at_once_with_a_way_forward(call, message):
    with pytest.raises(PartsightError, match=message):
        call()

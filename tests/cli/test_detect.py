import json

import pytest

from partsight.data.reading import read_dataset
from partsight.images import read_rgb, save_image
from tests.runtime.fake_model import picture, write_fake_model


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fake_model(tmp_path / "m", classes=("[red]nut", "螺栓"))
    save_image(tmp_path / "photos" / "a.png", picture({(1, 1): (255, 0), (4, 2): (0, 255), (6, 2): (0, 255)}))
    save_image(tmp_path / "photos" / "lot" / "b.png", picture({}))


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_json_lines_go_to_standard_output_and_the_counts_give_way(cli):
    ran = cli("detect", "m", "photos", "--json", "-")
    first, second = lines(ran.out)
    assert first["detections"][0] == {"label": "[red]nut", "score": 1, "box": [16, 16, 32, 32]}
    assert second == {"image": "photos/lot/b.png", "width": 160, "height": 96, "detections": []}
    assert ["[red]nut", "1", "1", "0", "1"] in [line.split() for line in ran.err.splitlines()]
    assert "Objects: 3. Images: 2 read, 1 of them with nothing found." in ran.err


def test_an_unreadable_image_is_reported_and_the_rest_go_on(cli, tmp_path):
    (tmp_path / "photos" / "0.png").write_bytes((tmp_path / "photos" / "a.png").read_bytes()[:-40])
    ran = cli("detect", "m", "gone.jpg", "photos", "--json", "out.jsonl")
    results = lines((tmp_path / "out.jsonl").read_text())
    assert ran.status == 2
    assert [sorted(result) for result in results[:2]] == [["error", "image"]] * 2
    assert [len(result["detections"]) for result in results[2:]] == [3, 0]
    assert "0.png" in ran.err
    assert "2 NOT READ" in ran.out


def test_pictures_of_same_named_images_stay_apart(cli, tmp_path):
    save_image(tmp_path / "more" / "a.png", picture({}, width=64))
    assert cli("detect", "m", "photos/a.png", "more/a.png", "--draw", "drawn").status == 0
    assert read_rgb("drawn/more/a.png").shape[1] == 64
    assert (read_rgb("drawn/photos/a.png") != read_rgb("photos/a.png")).any()


def test_pictures_drawn_inside_a_source_are_not_taken_for_photographs(cli):
    for _ in range(2):
        assert len(lines(cli("detect", "m", "photos", "--draw", "photos/drawn", "--json", "-").out)) == 2


@pytest.mark.parametrize(
    "options",
    [
        ("--draw", "photos"),
        ("--json", "photos/a.png"),
        ("--json", "m/model.json"),
        ("--json", "photos"),
        ("--json", "elsewhere/a.png"),
        ("--draw", "elsewhere"),
        ("--voc-results", "out", "--draw", "out"),
        ("--voc-results", "photos"),
        ("--labels-out", "labels"),
    ],
)
def test_nothing_of_the_users_is_overwritten(cli, tmp_path, options):
    save_image(tmp_path / "elsewhere" / "a.png", picture({}))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert cli("detect", "m", "photos", *options).status == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_folder_without_images_is_an_error(cli):
    ran = cli("detect", "m", "m")
    assert (ran.status, "holds no images" in ran.err) == (2, True)


@pytest.mark.parametrize("label_format", ["voc", "yolo", "coco", "labelme"])
def test_prelabels_read_back_as_the_detections(cli, tmp_path, label_format):
    assert cli("detect", "m", "photos", "--labels-out", "labels", "--format", label_format).status == 0
    dataset = read_dataset(tmp_path / "labels", images=tmp_path / "photos")
    first, second = dataset.samples
    assert [dataset.classes[label] for label in first.labels] == ["[red]nut", "螺栓", "螺栓"]
    assert first.boxes[0] == pytest.approx([16, 16, 32, 32], abs=0.01)
    assert len(second.boxes) == 0


def test_voc_result_files_have_one_based_corners_and_weak_detections(cli, tmp_path):
    write_fake_model(tmp_path / "plain")
    save_image(tmp_path / "photos" / "faint.png", picture({(0, 0): (51, 0)}))
    assert cli("detect", "plain", "photos", "--voc-results", "Main").status == 0
    assert (tmp_path / "Main" / "comp4_det_test_nut.txt").read_text().splitlines() == [
        "a 1.000000 17.0 17.0 32.0 32.0",
        "faint 0.200000 1.0 1.0 16.0 16.0",
    ]

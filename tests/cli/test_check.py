import json

import pytest

from partsight.images import probe, save_image
from tests.data.photographs import scene


@pytest.fixture
def data(tmp_path):
    root = tmp_path / "set"
    rows = {
        "train/a": (0, "0 0.5 0.5 0.25 0.25\n1 0.95 0.5 0.102 0.2"),
        "train/b": (1, ""),
        "val/c": (0, "2 .5 .5 .25 .25"),
    }
    for name, (seed, labels) in rows.items():
        save_image(root / f"images/{name}.jpg", scene(seed))
        (root / "labels" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"labels/{name}.txt").write_text(labels)
    save_image(root / "images/train/unlabelled.jpg", scene(2))
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [nut, '[red]bolt', Nut]\n")
    return root


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_summary_names_each_fault(cli, data):
    ran = cli("check", data)
    assert ran.status == 0
    for expected in [
        "3 images",
        "[red]bolt",
        "unlabelled.jpg",
        "a.txt",
        "'nut' and 'Nut'",
        "too rare to judge",
    ]:
        assert expected in ran.out
    assert "a.jpg (train), " in ran.out
    assert "c.jpg (val)" in ran.out


def test_json_has_standard_output_to_itself(cli, data):
    ran = cli("check", data, "--json", "-", "--unlabelled-good")
    findings = json.loads(ran.out)
    assert (findings["images"], findings["good_parts"]) == (4, 2)
    assert findings["similar_class_names"] == [["nut", "Nut"]]
    assert "4 images" in ran.err


def test_files_are_written_outside_the_data_set(cli, data, tmp_path):
    before = contents(data)
    assert (
        cli("check", data, "--sheet", tmp_path / "sheet.png", "--json", tmp_path / "check.json").status == 0
    )
    assert probe(tmp_path / "sheet.png").width == 1600
    assert json.loads((tmp_path / "check.json").read_text())["objects"] == 3
    assert contents(data) == before


@pytest.mark.parametrize("source", ["", "data.yaml", "labels"])
@pytest.mark.parametrize(
    ("option", "name"),
    [("--sheet", "images/train/sheet.png"), ("--json", "data.yaml"), ("--json", "labels/train/a.txt")],
)
def test_nothing_is_written_inside_it(cli, data, source, option, name):
    before = contents(data)
    ran = cli("check", data / source, option, data / name)
    assert (ran.status, contents(data)) == (2, before)
    assert "is an input" in ran.err


def test_a_damaged_image_stops_it_unless_skipped(cli, data):
    path = data / "images/train/b.jpg"
    path.write_bytes(path.read_bytes()[:2000])
    ran = cli("check", data)
    assert ran.status == 2
    assert "b.jpg" in ran.err
    ran = cli("check", data, "--skip-bad")
    assert ran.status == 0
    assert "b.jpg" in ran.out

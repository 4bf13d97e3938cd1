import json
import subprocess
import sys
from pathlib import Path

import pytest

import partsight
from partsight.analysis.compare.panels import chosen_images, side_by_side, write_comparison
from partsight.drawing.boxes import class_colour
from partsight.evaluation import evaluating, truth
from partsight.evaluation.provenance import Provenance, digest
from partsight.images import save_image
from partsight.runtime.model_folder import PHOTOGRAPHS, write_model
from tests.data.label_sets import coco, write
from tests.runtime.fake_model import fake_card, fake_parts, picture, write_fake_model

NUT, BOLT = ("nut", [0, 0, 16, 16]), ("bolt", [96, 32, 112, 48])


@pytest.fixture(autouse=True)
def _bench(tmp_path, monkeypatch):
    """A model that is right, one of the same name with its classes swapped, and a file that has the nut."""
    monkeypatch.chdir(tmp_path)
    results = [
        {"image_id": 0, "category_id": 1, "bbox": [left, 0, 16, 16], "score": score}
        for left, score in ((0, 0.9), (50, 0.1))
    ]
    labels = coco({"a.png": [NUT, BOLT], "good.png": []}, size=(160, 96))
    write(tmp_path, {"data/labels.json": labels, "[red]yolo.json": results})
    save_image(tmp_path / "data/a.png", picture({(0, 0): (250, 0), (6, 2): (0, 220), (3, 3): (60, 0)}))
    save_image(tmp_path / "data/good.png", picture({}))
    write_fake_model(tmp_path / "right/best")
    write_fake_model(tmp_path / "wrong/best", classes=("bolt", "nut"))


COMMAND = "compare", "right/best", "wrong/best", "[red]yolo.json", "--data", "data/labels.json"


def compared(tmp_path, *names, **options):
    return partsight.compare([tmp_path / name for name in names], "data/labels.json", **options)


def test_the_table_has_a_column_for_each_subject(cli):
    ran = cli(*COMMAND)
    rows = [line.split() for line in ran.out.splitlines()]
    assert ["class", "right/best", "wrong/best", "[red]yolo.json"] in rows
    assert ["nut", "100.0", "0.0", "100.0"] in rows
    assert ["bolt", "100.0", "0.0", "0.0"] in rows
    assert ["mAP", "100.0", "0.0", "50.0"] in rows
    *_, first, second, file = next(row for row in rows if row[:1] == ["frames"])
    assert (float(first) > 0, float(second) > 0, file) == (True, True, "-")
    assert "VOC all-point AP" in ran.out
    assert "11-point" in cli(*COMMAND, "--metric", "voc07").out


def test_the_figures_are_those_of_evaluate_from_one_reading(cli, monkeypatch):
    alone = [evaluating.evaluate(subject, "data/labels.json").to_json() for subject in COMMAND[1:4]]
    readings, read = [], truth.read_dataset
    monkeypatch.setattr(truth, "read_dataset", lambda *a, **k: readings.append(a) or read(*a, **k))
    subjects = json.loads(cli(*COMMAND, "--json", "-").out)["subjects"]
    unlike = {"name": None, "fps": None}
    assert [each | unlike for each in subjects] == [each | unlike for each in alone]
    assert len(readings) == 1


def test_a_model_that_has_seen_the_images_is_shown_up(cli):
    assert "seen in training" not in cli(*COMMAND).out
    samples = truth.read_truth("data/labels.json").dataset.samples
    provenance = Provenance(trained_on=[digest(samples[0])]).model_dump_json().encode()
    write_model(Path("leaky"), fake_card(), fake_parts() | {PHOTOGRAPHS: provenance}, overwrite=False)
    out = cli("compare", "leaky", *COMMAND[2:]).out
    assert "images seen in training 1 0 -" in " ".join(out.split())
    assert "leaky: Of the 2 images, 1 trained the model" in out


def test_the_folder_holds_curves_pictures_and_json_without_torch(tmp_path):
    write(tmp_path, {"right/best/history.json": [{"step": 10, "box_loss": 1}]})
    program = "import sys; sys.modules['torch'] = None; from partsight.cli.app import main; main()"
    arguments = [*COMMAND, "--out", "out", "--json", "out/scores.json"]
    ran = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=True)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"1-a.png", "training.png", "scores.json"}
    assert b"wrong/best: No training history" in ran.stdout


@pytest.mark.parametrize(("min_score", "counts"), [(None, [2, 1]), (0.05, [3, 2]), (0.95, [1, 0])])
def test_pictures_leave_out_low_scores(tmp_path, min_score, counts):
    comparison = compared(tmp_path, "right/best", "[red]yolo.json", min_score=min_score)
    assert [len(candidate.shown[0]) for candidate in comparison.candidates] == counts
    assert chosen_images(comparison) == [0]


def test_a_class_keeps_its_colour_whatever_its_number_in_a_model(tmp_path):
    write_fake_model(tmp_path / "bolts", classes=("bolt", "nut"), thresholds=(0.5, 1))
    drawn = side_by_side(compared(tmp_path, "bolts"), 0)
    panel = drawn[:, drawn.shape[1] // 2 :]
    assert [(panel == class_colour(label)).all(axis=2).any() for label in (0, 1)] == [False, True]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--out", "right"], "not an empty folder"),
        (["--json", "[red]yolo.json"], "is an input"),
        (["--json", "wrong/best/model.json"], "left as it is"),
        (["--json", "right"], "is a folder"),
        (["--json", "new", "--out", "new"], "name of a file"),
        (["--json", "data/labels.json"], "is an input"),
        (["--out", "data/out"], "is an input"),
        (["--min-score", "2"], "from 0 to 1"),
        (["nowhere"], "does not exist"),
        (["pets"], "pets cannot be compared. No class is shared"),
        (["broken.json"], "broken.json cannot be compared"),
    ],
)
def test_bad_input_is_refused_before_any_model_runs(cli, tmp_path, monkeypatch, more, words):
    write_fake_model(tmp_path / "pets", classes=("cat", "dog"))
    write(tmp_path, {"broken.json": "[{"})
    monkeypatch.delattr(evaluating, "_run")
    ran = cli(*COMMAND, *more)
    assert ran.status == 2
    assert words in ran.err


def test_a_folder_that_was_filled_meanwhile_loses_nothing(tmp_path):
    write_comparison(compared(tmp_path, "right/best"), {}, tmp_path / "data")
    assert {"a.png", "1-a.png"} <= {path.name for path in (tmp_path / "data").iterdir()}

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import partsight
from partsight.data.dataset import Dataset
from partsight.errors import PartsightError
from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.report.anomalies import ScoredPiece, anomaly_page
from partsight.evaluation.report.page import report_page
from partsight.evaluation.report.subject import Subject
from partsight.runtime.anomaly_map import AnomalyMap
from tests.evaluation.scenes import detections, row_of_boxes
from tests.runtime.fake_model import fake_card, write_fake_model
from tests.training.shapes import draw_shapes, sample

NUT, BOLT = "<script>alert(1)</script>", '"><img src=x onerror=alert(2)>螺栓'


@pytest.fixture
def report(tmp_path):
    """Three images of four objects. One is missed, one mixed up, and there is one false alarm."""
    drawn = draw_shapes(tmp_path, 3)
    first = drawn.samples[0]
    drawn = replace(
        drawn, classes=(NUT, BOLT), samples=(replace(first, name="<b>=1+1.png"), *drawn.samples[1:])
    )
    lines = [
        {
            "image": str(sample.path),
            "detections": [
                {"label": drawn.classes[label], "score": 0.9, "box": box.tolist()}
                for label, box in zip(sample.labels, sample.boxes, strict=True)
            ],
        }
        for sample in drawn.samples
    ]
    found = lines[0]["detections"]
    found[0]["score"] = 0.2
    found[1] |= {"label": drawn.classes[1 - first.labels[1]], "score": 0.6}
    found.append({"label": NUT, "score": 0.99, "box": [0, 0, 6, 6]})
    (tmp_path / "found.jsonl").write_text("\n".join(map(json.dumps, lines)))
    partsight.evaluate(tmp_path / "found.jsonl", drawn, min_score=0.5, report=tmp_path / "report.html")
    return tmp_path / "report.html"


def test_the_report_works_offline_says_what_went_wrong_and_keeps_names_as_text(page, report):
    page.goto(report.as_uri())
    assert page.inner_text("h1") == "It found 10 of 12 objects in 3 images, and raised 2 false alarms."
    assert "1 doubtful label" in page.inner_text(".advice")
    assert page.locator("#classes tbody th").all_inner_texts() == [NUT, BOLT]
    assert page.locator("#confusion td.wrong").all_inner_texts() == ["1"] * 3
    assert page.locator("h3").all_inner_texts() == ["Misses 1", "Doubtful labels 1", "Mix-ups 1"]
    places = page.locator(".crops small").all_inner_texts()
    assert ([text.partition(" at ")[0] for text in places], places[1]) == (
        ["<b>=1+1.png"] * 3,
        "<b>=1+1.png at 3, 3",
    )
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [176] * 6
    assert "The weakest class is" in page.inner_text("body")
    assert (page.locator("script").count(), page.locator(".charts svg").count()) == (0, 2)
    assert (page.faults, [url for url in page.requests if not url.startswith("data:")]) == (
        [],
        [report.as_uri()],
    )


def test_training_writes_one_with_its_curves_and_says_that_the_images_chose_the_thresholds(page, learnt):
    page.goto((learnt / "report.html").as_uri())
    assert "they chose the thresholds" in page.inner_text("body")
    assert "Loss" in page.locator("figcaption b").all_inner_texts()


def test_images_that_trained_the_model_are_not_passed_off_as_evidence(cli, learnt, unseen, tmp_path):
    for data, known in (learnt.parent / "data", True), (unseen, False):
        ran = cli("evaluate", learnt, data, "--report", tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text("utf-8")
        assert ("too good" in ran.out, "too good" in page) == (known, known)
        assert str(data) in page
        assert re.search(r", 2\d{3}-\d\d-\d\d<", page)
    assert partsight.evaluate(partsight.load(learnt), learnt.parent / "data").known_images == 40


def written(tmp_path, samples, found, held=()):
    pieces = Dataset(("ring", "block"), tuple(samples), "drawn")
    scores = score(pieces, found, dict.fromkeys(pieces.classes, 0.5), held)
    card = fake_card().model_copy(update={"classes": tuple(held), "roles": ("part",) * len(held)})
    (tmp_path / "r.html").write_bytes(report_page(Subject("m", card), pieces, found, scores))
    return (tmp_path / "r.html").as_uri()


def rings(boxes, scores):
    return detections(boxes, scores, classes=("ring", "block"))


def test_every_doubtful_label_is_listed_and_a_false_alarm_on_a_good_piece_is_none(page, tmp_path):
    drawn = draw_shapes(tmp_path, 1).samples[0]
    faulty = sample([(0, 150, 20, 170)], [0], path=drawn.path)
    good = replace(sample([], [], path=drawn.path), truth="good", labelled=False)
    alarms = row_of_boxes(10) + row_of_boxes(10, top=40)
    page.goto(written(tmp_path, [faulty, good], [rings(alarms, [0.9] * 20), rings(alarms[:3], [0.99] * 3)]))
    assert "Check the 20 doubtful labels" in page.inner_text(".advice")
    titles = ["Misses 1", "False alarms on good pieces 3", "Doubtful labels 20"]
    assert page.locator("h3").all_inner_texts() == titles
    assert page.locator(".crops").last.locator("figure").count() + page.locator(".list tr").count() == 20
    assert "unfit" in page.inner_text(".unfit")


def test_escapes_stand_against_false_rejects_but_an_assemblys_parts_are_no_defects(page, tmp_path):
    path, box = draw_shapes(tmp_path, 1).samples[0].path, [(0, 0, 20, 20)]
    good = replace(sample([], [], path=path), truth="good", labelled=False)
    pieces = [sample(box, [0], path=path)] * 3 + [good] * 2
    found = [rings(box, [each]) for each in (0.9, 0.9, 0.4, 0.1, 0.1)]
    page.goto(written(tmp_path, pieces, found))
    rows = [row.split("\t") for row in page.locator("#tradeoff tbody tr").all_inner_texts()]
    assert [(row[1], row[3]) for row in rows] == [("0 of 3", "0 of 2"), ("1 of 3", "0 of 2")]
    assert (rows[1][0], page.locator(".unfit").count()) == ("1 (in use)", 0)
    page.goto(written(tmp_path, pieces, found[:3] + found[:2], held=("ring",)))
    assert page.locator("#tradeoff").count() == 0
    assert "Of 2 good pieces, 0 had a false alarm" in page.inner_text("body")


def test_the_report_on_anomalies_shows_each_kind_of_piece_beside_its_nearest_good_patch(page, tmp_path):
    drawn = replace(draw_shapes(tmp_path, 1, objects=0).samples[0], labelled=False)
    truths = {
        "<i>odd": ("good", 1.4),
        "fine": ("good", 0.6),
        "escaped": ("faulty", 0.9),
        "caught": ("faulty", 2),
    }

    def scored(name, truth, peak):
        cells = np.zeros((8, 8), np.float32)
        cells[2, 7] = peak
        path = shutil.copy(drawn.path, tmp_path / f"{peak}.png")
        piece = replace(drawn, name=name, truth=truth, path=path)
        return ScoredPiece(piece, peak, AnomalyMap(cells, (drawn.width, drawn.height)), odd=name == "<i>odd")

    pieces, model = [scored(name, *facts) for name, facts in truths.items()], write_fake_model(tmp_path / "m")
    (tmp_path / "r.html").write_bytes(anomaly_page(Subject("m"), pieces, partsight.load(model), 2))
    page.goto((tmp_path / "r.html").as_uri())
    assert "1 of 2 faulty pieces would pass and 1 of 2 good pieces would fail" in page.inner_text("h1")
    assert "about 2% of new good pieces" in page.inner_text("body")
    assert "'<i>odd'" in page.inner_text(".advice")
    place = f"at {drawn.width * 7.5 / 8:.0f}, {drawn.height * 2.5 / 8:.0f}"
    names = ("escaped", "<i>odd", "caught", "fine")
    assert page.locator(".crops small").all_inner_texts() == [f"{name} {place}" for name in names]
    assert [page.get_by_alt_text(view).count() for view in ("heat map", "nearest good patch")] == [
        4,
        3,
    ]  # never its own


def test_good_parts_alone_give_a_report_and_only_a_web_page_is_written(tmp_path, learnt):
    good = draw_shapes(tmp_path, 2, objects=0)
    partsight.evaluate(learnt, good, report=tmp_path / "r.html")
    assert "in 2 images without objects" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(PartsightError, match=r"name in \.html"):
        partsight.evaluate(learnt, good, report=good.samples[0].path)

import json
from dataclasses import replace

import pytest

import partsight
from partsight.errors import PartsightError
from tests.training.shapes import draw_shapes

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
    assert page.locator("h3").all_inner_texts() == ["Misses 1", "Doubtful labels 1", "Other mix-ups 1"]
    assert page.locator(".crops small").all_inner_texts() == ["<b>=1+1.png"] * 3
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [176] * 3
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
        assert cli("evaluate", learnt, data, "--report", tmp_path / "r.html").status == 0
        assert ("trained or tuned the model" in (tmp_path / "r.html").read_text("utf-8")) == known


def test_a_loaded_model_knows_its_training_images_too(learnt, tmp_path):
    partsight.evaluate(partsight.load(learnt), learnt.parent / "data", report=tmp_path / "r.html")
    assert "40 of these images" in (tmp_path / "r.html").read_text("utf-8")


def test_good_parts_alone_give_a_report_and_only_a_web_page_is_written(tmp_path, learnt):
    good = draw_shapes(tmp_path, 2, objects=0)
    partsight.evaluate(learnt, good, report=tmp_path / "r.html")
    assert "in 2 images without objects" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(PartsightError, match=r"name in \.html"):
        partsight.evaluate(learnt, good, report=good.samples[0].path)

"""`qualify` and `evaluate` on models that know how good pieces look. Here heat is a cell's green over 100."""

import json
import re

import pytest

import partsight
from partsight.data.dataset import Dataset
from partsight.images import save_image
from tests.qualification.pieces import TWO_NUTS, counts, piece, with_bolts
from tests.runtime.fake_model import picture, write_fake_model, write_version_2

PIECES = "--good", "good", "--bad", "bad"


@pytest.fixture
def without_classes(workplace):
    write_fake_model(workplace / "a", ("anomaly",), (0.5,), hot="green", card={"model": "anomaly"})
    with_bolts(workplace / "good", [30, 40, 45])
    with_bolts(workplace / "bad", [80, 150, 250], 10)


@pytest.mark.usefixtures("without_classes")
def test_a_model_without_classes_needs_no_rules_and_its_stored_limit_is_the_one_that_inspect_uses(cli):
    result = json.loads(cli("qualify", "a", *PIECES, "--max-miss-rate", "1%", "--store", "--json", "-").out)
    assert counts(result, "escapes", "false_rejects") == [(1, 3), (0, 3)]
    assert counts(result["proposed"], "escapes", "false_rejects") == [(0, 3), (0, 3)]
    inspection = partsight.load_inspector("a").inspect("bad/10x.png")
    assert (inspection.verdict, inspection.score) == ("fail", pytest.approx(80 / 60, rel=0.02))


@pytest.mark.usefixtures("without_classes")
def test_evaluate_ranks_its_pieces_and_pictures_them_even_if_a_frame_is_black(cli, workplace):
    save_image(workplace / "bad" / "black.png", picture({}))
    pieces = json.loads(cli("evaluate", "a", *PIECES, "--report", "r.html", "--json", "-").out)["pieces"]
    assert (counts(pieces, "escapes", "false_rejects"), pieces["auroc"]) == ([(2, 4), (0, 3)], 75)
    page = (workplace / "r.html").read_text("utf-8")
    assert (page.count('alt="heat map"'), page.count('alt="nearest good patch"')) == (7, 7)
    assert "about 3% of new good pieces" in page
    pairs = re.findall(r"nearest to (\S+)<small>(\S+)", page)
    assert [source in {"0x.png", "1x.png", "2x.png"} - {name} for source, name in pairs] == [True] * 7


def test_with_classes_the_anomaly_check_is_part_of_the_verdicts_that_are_measured(workplace):
    write_version_2(workplace / "m")
    write_fake_model(workplace / "both", hot="green")
    (workplace / "rules.toml").write_text(TWO_NUTS)
    for seed, (folder, green) in enumerate([("good", None), ("good", 110), ("bad", 110)]):
        piece(workplace / folder, f"{seed}x.png", seed, green, nuts=(255, 255))
    plain, both = (partsight.qualify(m, rules="rules.toml", good="good", bad="bad") for m in ("m", "both"))
    assert [(each.escapes.count, each.false_rejects.count) for each in (plain, both)] == [(1, 0), (0, 1)]
    assert "Good pieces failed by: anomaly (1)." in both.notes


def test_the_report_on_a_model_with_classes_shows_what_is_unlike_its_training(workplace):
    write_version_2(workplace / "m")
    write_fake_model(workplace / "both", hot="green")
    samples = with_bolts(workplace / "photos", [30, 150, 40])
    for model in "m", "both":
        partsight.evaluate(model, Dataset(("nut", "bolt"), tuple(samples), "COCO"), report=f"{model}.html")
    assert "heat map" not in (workplace / "m.html").read_text("utf-8")
    over, under = (workplace / "both.html").read_text("utf-8").split("Over the limit")[1].split("Under the")
    assert (over.count('alt="heat map"'), under.count('alt="heat map"')) == (1, 2)
    assert re.search(r"score 1\.50, nearest to [02]x\.png<small>1x\.png at 40, 40", over)

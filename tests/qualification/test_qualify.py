import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import partsight
from partsight.data.dataset import Dataset
from partsight.data.reading import read_dataset, read_pieces
from partsight.data.splitting.groups import find_groups
from partsight.data.writing import write_dataset
from partsight.errors import DatasetError
from partsight.evaluation.provenance import read_provenance
from partsight.geometry.calibration import Calibration
from partsight.images import read_rgb, save_image
from partsight.qualification.targets import store_thresholds
from tests.qualification.pieces import (
    FAINT,
    NO_BOLTS,
    SURE,
    TWO_NUTS,
    UNSEEN,
    counts,
    piece,
    with_bolts,
    with_nuts,
)
from tests.runtime.fake_model import picture, write_version_2


@pytest.fixture
def qualify(cli, workplace):
    """Ten faulty pieces, of which two escape; five good ones, one rejected and one too dark to inspect."""
    (workplace / "rules.toml").write_text(NO_BOLTS)
    drawn = workplace / "drawn"
    faulty = with_bolts(drawn, [SURE] * 8 + [FAINT, UNSEEN])
    copies = [piece(drawn, f"copy{number}x.png", 9, UNSEEN) for number in range(3)]
    write_dataset(Dataset(("nut", "bolt"), (*faulty, *copies), "drawn"), workplace / "data", "coco")
    for seed, green in enumerate([None, None, None, SURE], start=20):
        piece(workplace / "test" / "good", f"{seed}y.png", seed, green, labelled=False)
    save_image(workplace / "test" / "good" / "dark.png", picture({}))
    return lambda *options: cli(
        "qualify", "m", "data", "--rules", "rules.toml", "--good", "test/good", *options
    )


def test_the_rates_count_copies_of_one_photograph_once(qualify):
    ran = qualify("--json", "-")
    result = json.loads(ran.out)
    assert (ran.status, result["images"], result["pieces"]) == (0, 18, 15)
    assert counts(result, "escapes", "false_rejects", "good_not_passed", "uninspected") == [
        (2, 10),
        (1, 5),
        (2, 5),
        (1, 15),
    ]
    assert (result["escapes"]["low"], result["escapes"]["high"]) == pytest.approx((2.521, 55.610), abs=1e-3)
    (bolt,) = result["classes"]
    assert counts(bolt, "missed") == [(2, 10)]
    assert result["more_needed"] == bolt["more_needed"] == 710
    assert result["fit"] is False
    assert "unfit for an escape rate under 1%: 2 of 10 faulty pieces passed. No threshold" in ran.err
    assert "710" not in ran.err
    assert "Rejected: '23y.png'" in ran.err


def test_proposed_thresholds_are_stored_only_when_asked_and_their_images_are_then_no_evidence(
    qualify, workplace
):
    (workplace / "m" / "notes.txt").write_text("kept")
    result = json.loads(qualify("--max-miss-rate", "20%", "--json", "-").out)
    assert counts(result, "escapes") + counts(result["proposed"], "escapes") == [(2, 10), (1, 10)]
    assert partsight.load("m").thresholds["bolt"] == 0.5
    assert "no evidence" in qualify("--max-miss-rate", "0.2", "--store").out
    assert partsight.load("m").thresholds == {"nut": 0.5, "bolt": pytest.approx(FAINT / 255, abs=1e-4)}
    assert (workplace / "m" / "notes.txt").exists()
    again = json.loads(qualify("--json", "-").out)
    assert (again["known_images"], again["escapes"]["of"], again["false_rejects"]["of"]) == (9, 1, 5)
    assert (again["escapes"]["count"], len(again["left_out"])) == (
        1,
        12,
    )  # the escape counts, and has 3 copies


def test_a_target_that_no_threshold_reaches_gets_the_one_that_misses_fewest(qualify):
    result = json.loads(qualify("--max-miss-rate", "1%", "--json", "-").out)
    assert "No threshold reaches the target for 'bolt'" in " ".join(result["notes"])
    assert counts(result["proposed"], "escapes") == [(1, 10)]


def test_good_and_bad_state_the_truth_whatever_the_rules_and_may_be_repeated(cli, workplace):
    (workplace / "rules.toml").write_text(TWO_NUTS)
    with_nuts(workplace / "good", [(SURE, SURE)] * 3)
    with_nuts(workplace / "more", [(SURE, SURE), (SURE, FAINT)], 10)
    with_nuts(workplace / "bad", [(SURE,), (SURE,) * 3, (SURE, 150)], 20)
    pieces = "--good", "good", "--good", "more", "--bad", "bad"
    result = json.loads(cli("qualify", "m", "--rules", "rules.toml", *pieces, "--json", "-").out)
    assert counts(result, "escapes", "false_rejects") == [(1, 3), (1, 5)]
    assert (result["escaped_images"], result["rejected_images"]) == (["22x.png"], ["11x.png"])
    assert partsight.qualify("m", rules="rules.toml", good="good").false_rejects.of == 3


def test_the_conclusion_asks_for_more_pieces_only_where_they_could_show_the_target(workplace):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    with_bolts(workplace / "caught", [SURE] * 6)
    with_bolts(workplace / "faint", [FAINT] * 3, 10)
    with_bolts(workplace / "clean", [None] * 6, 20)
    with_bolts(workplace / "alarming", [SURE] * 6, 30)

    def conclusion(**options):
        result = partsight.qualify("m", rules="rules.toml", **options)
        return result.fit, result.conclusion

    assert conclusion(good="clean", bad="caught") == (
        None,
        "To show an escape rate under 1% takes 362 more faulty pieces, none escaping.",
    )
    assert conclusion(good="clean", bad="caught", max_miss_rate=0.5)[0] is True
    fit, words = conclusion(good="clean", bad=["caught", "faint"])
    assert (fit, "0 of 9 faulty pieces would pass and 0 of 6 good" in words) == (False, True)
    fit, words = conclusion(good="alarming", bad="caught")
    assert (fit, "6 of 6 good pieces did not pass" in words) == (False, True)


def test_a_reference_is_no_evidence_and_what_differs_from_it_is_part_of_the_verdict(workplace):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    rng = np.random.default_rng(0)
    design = np.zeros((240, 320, 3), np.uint8)
    design[..., 2] = cv2.resize(rng.integers(0, 256, (24, 32), np.uint8), (320, 240))
    save_image(workplace / "good" / "design.png", design)
    for folder, shift in ("good", 9), ("bad", -14):
        rgb = np.roll(design, shift, axis=1)
        if folder == "bad":
            rgb[80:150, 120:200] = (110, 110, 255)  # too faint for a nut or a bolt
        save_image(workplace / folder / f"{folder}.png", rgb)
    result = partsight.qualify("m", rules="rules.toml", good="good", bad="bad", reference="good/design.png")
    assert (result.known_images, result.uninspected.count) == (1, 0)
    assert counts(result.to_json(), "escapes", "false_rejects") == [(0, 1), (0, 1)]


def test_with_a_calibration_the_labels_and_the_finds_are_both_measured_in_millimetres(workplace):
    facts = {"square_mm": 5, "corners": 20, "board_share": 1, "error_mm": 0, "worst_mm": 0}
    homography = (0.5, 0, 0), (0, 0.5, 0), (0, 0, 1)
    Calibration(frame_size=(160, 96), homography=homography, **facts).save("table.json")
    samples = with_bolts(workplace / "photos", [SURE, FAINT])  # of 16 px, and so 8 mm
    write_dataset(Dataset(("nut", "bolt"), tuple(samples), "COCO"), workplace / "set", "coco")
    for most, expected in (7, [(1, 2), (0, 0)]), (9, [(0, 0), (0, 2)]):
        (workplace / "rules.toml").write_text(f'[[rule]]\nlabel = "bolt"\nmax_size_mm = {most}')
        result = partsight.qualify("m", "set", "rules.toml", calibration="table.json")
        assert counts(result.to_json(), "escapes", "false_rejects") == expected
    assert result.calibration_sha256 == Calibration.load(workplace / "table.json").sha256


def test_json_replaces_only_an_earlier_result(qualify, workplace):
    (workplace / "verdicts.csv").write_text("image,verdict\n")
    for file in "verdicts.csv", "m/model.json", "test/good/new.json":
        assert qualify("--json", file).status == 2
    assert (workplace / "verdicts.csv").read_text() == "image,verdict\n"
    assert [qualify("--json", "m/result.json").status for _ in range(2)] == [0, 0]


def test_nothing_to_measure_on_and_no_rules_for_a_model_with_classes_are_refused(cli, workplace):
    assert "--good and --bad" in cli("qualify", "m", "--rules", "rules.toml").err
    with_bolts(workplace / "bad", [SURE])
    write_version_2(workplace / "m")
    assert "--rules" in cli("qualify", "m", "--bad", "bad").err


def test_pieces_that_were_not_inspected_and_many_copies_of_one_prove_no_escape_rate(workplace):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    first, copies = piece(workplace / "drawn", "a.png", 0, SURE), []
    for number in range(12):
        path = first.path.with_name(f"{number}x.jpg")
        cv2.imwrite(str(path), read_rgb(first.path)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 100 - number])
        copies.append(replace(first, path=path, name=path.name))
    small = piece(workplace / "drawn", "small.png", 1, UNSEEN)
    save_image(small.path, read_rgb(small.path)[:64])
    write_dataset(
        Dataset(("nut", "bolt"), (*copies, replace(small, height=64)), "drawn"), workplace / "data", "coco"
    )
    result = partsight.qualify("m", "data", "rules.toml")
    assert (result.pieces, result.escapes.of) == (2, 1)


@pytest.mark.parametrize(
    "options",
    [
        ("--store",),
        ("--max-miss-rate", "2"),
        ("--max-miss-rate", "nan"),
        ("--max-miss-rate", "few"),
        ("--json", "rules.toml"),
    ],
)
def test_bad_options_are_refused(qualify, options):
    assert qualify(*options).status == 2


def test_training_images_are_known_again_when_renamed_saved_anew_mirrored_or_relabelled(
    learnt, unseen, tmp_path
):
    (tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "ring"\nmax = 2')
    trained, new, disguised = read_dataset(learnt.parent / "data"), read_dataset(unseen), []
    for number, old in enumerate(trained.samples[:9]):
        path, boxes = tmp_path / "again" / f"{number}x{old.path.suffix if number < 3 else '.jpg'}", old.boxes
        save_image(path, read_rgb(old.path)[:, :: -1 if number >= 6 else 1])
        if number < 3:
            path, boxes = path.with_suffix(".bmp"), boxes + (-1, -1, 2, 2)  # noqa: RUF005
            save_image(path, read_rgb(old.path))
        if number >= 6:
            boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (224, 0, 224, 0)
        disguised.append(replace(old, path=path, name=path.name, boxes=boxes))
    write_dataset(new.with_samples([*new.samples, *disguised]), tmp_path / "mixed", "coco")
    result = partsight.qualify(learnt, tmp_path / "mixed", tmp_path / "rules.toml")
    assert (result.known_images, result.pieces) == (9, 10)
    with pytest.raises(DatasetError, match="trained or tuned"):
        partsight.qualify(learnt, learnt.parent / "data", tmp_path / "rules.toml")


def test_a_faulty_piece_that_passes_counts_although_it_resembles_a_known_one(cli, workplace):
    known = with_bolts(workplace / "known", [SURE, SURE])
    met = read_provenance(workplace / "m").adding(
        known, (), find_groups(read_pieces(bad="known")).signatures_by_path()
    )
    store_thresholds(workplace / "m", partsight.load("m").sha256, {}, met)
    for name, green in ("a", FAINT), ("b", FAINT + 1):  # two pieces that look alike
        piece(workplace / "known", f"{name}.png", 0, green)
    result = partsight.qualify("m", bad="known")
    assert (result.escapes.count, result.escapes.of) == (2, 2)
    assert result.left_out == {"0x.png": "fail", "1x.png": "fail"}
    assert "verdict fail: '0x.png' and '1x.png'" in " ".join(
        cli("qualify", "m", "--bad", "known").out.split()
    )


@pytest.mark.parametrize("in_use", [1, 0.5])
def test_each_row_of_the_table_is_what_that_limit_in_the_rules_does(workplace, in_use):
    def qualified(limit):
        (workplace / "rules.toml").write_text(f"limit = {limit}")
        return partsight.qualify("m", rules="rules.toml", good="good", bad="bad")

    with_bolts(workplace / "bad", [60, 110, 200])
    with_bolts(workplace / "good", [40, 100, 140], 10)
    table = qualified(in_use).tradeoff
    assert [point.limit for point in table if point.in_use] == [in_use]
    assert len(table) == 7
    for point in table:
        again = qualified(point.limit)
        assert (again.escapes, again.false_rejects) == (point.escapes, point.false_rejects)


def test_stored_thresholds_allow_for_the_limit_in_the_rules(workplace):
    (workplace / "rules.toml").write_text("limit = 2\n" + NO_BOLTS)
    with_bolts(workplace / "bad", [FAINT])
    proposed = partsight.qualify("m", rules="rules.toml", bad="bad", max_miss_rate=0.02, store=True).proposed
    assert partsight.load_inspector("m", "rules.toml").thresholds == pytest.approx(
        proposed.thresholds, abs=1e-5
    )
